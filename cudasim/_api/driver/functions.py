"""Questions and settings about functions and kernels."""

from typing import Annotated, TypeAlias

from cudasim._api.arguments import (
    Current,
    OptionalOutStruct,
    OptionalStruct,
    OutStruct,
    Resolved,
    Struct,
)
from cudasim._api.declarations import CUDA_13_2, driver_call
from cudasim._api.host_code import find_kernel
from cudasim._api.outputs import lasting_string
from cudasim._kernels import KernelInfo
from cudasim._model.context import Context
from cudasim._model.function_attributes import Attribute
from cudasim._model.machine import Device
from cudasim._model.modules import Function, Kernel
from cudasim._model.policy import check_cache_preference
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, Status, require

BAD_FUNCTION: dict[int, int] = {Status.INVALID_HANDLE: Status.INVALID_DEVICE_FUNCTION}


def find_function(thread: Thread, value: int, context: Context | None = None) -> Function:
    """A library's kernel can stand for its function in the given context, or the current one."""
    if kernel := find_kernel(thread.process, value):
        return kernel.function(context or thread.context())
    return thread.process.handles.find(Function, value)


def _usable(function: Function) -> Function:
    function.module.context.check()
    return function


def _only_function(thread: Thread, value: int) -> Function:
    return _usable(thread.process.handles.find(Function, value))


def _function_by_value(thread: Thread, value: int) -> Function:
    require(value)
    return _only_function(thread, value)


def _kernel_by_value(thread: Thread, value: int) -> Kernel:
    require(value)
    return thread.process.handles.find(Kernel, value)


def _runtime_kernel(thread: Thread, value: int) -> Kernel:
    require(value, Status.INVALID_DEVICE_FUNCTION)
    if not (kernel := find_kernel(thread.process, value)):
        raise CudaError(Status.INVALID_HANDLE)
    return kernel


def _runtime_function(thread: Thread, value: int) -> Function:
    return _runtime_kernel(thread, value).function(thread.context())


FunctionOrKernel: TypeAlias = Annotated[Function, Resolved(find_function)]
OnlyFunction: TypeAlias = Annotated[Function, Resolved(_only_function)]
# To some calls, a null handle is an invalid value.
FunctionValue: TypeAlias = Annotated[Function, Resolved(_function_by_value)]
KernelValue: TypeAlias = Annotated[Kernel, Resolved(_kernel_by_value)]
RuntimeKernel: TypeAlias = Annotated[Kernel, Resolved(_runtime_kernel)]
RuntimeFunction: TypeAlias = Annotated[Function, Resolved(_runtime_function)]
"""A library's kernel or a host function. A driver's function will not do."""


def _write_parameter(info: KernelInfo, index: int, offset: Struct, size: OptionalStruct) -> None:
    require(index < len(info.parameters))
    offset.value, found = info.parameters[index]
    if size is not None:
        size.value = found


@driver_call()
def cuFuncGetAttribute(attribute: int, function: OnlyFunction) -> int:
    return function.attributes.get(attribute)


@driver_call()
def cuFuncSetAttribute(function: OnlyFunction, attribute: int, value: int) -> None:
    function.attributes.set(attribute, value)


@driver_call()
def cuFuncSetCacheConfig(function: OnlyFunction, preference: int) -> None:
    check_cache_preference(preference)
    function.attributes.cache_preference = preference


@driver_call()
def cuFuncSetSharedMemConfig(_: OnlyFunction, bank_size: int) -> None:
    require(0 <= bank_size <= 2)


@driver_call()
def cuFuncSetBlockShape(context: Current, function: OnlyFunction, x: int, y: int, z: int) -> None:
    """PyCUDA calls it before each launch. Only the obsolete cuLaunch calls would use the shape."""
    require(function.module.context is context, Status.INVALID_HANDLE)
    limit = function.attributes.get(Attribute.MAX_THREADS_PER_BLOCK)
    require(min(x, y, z) > 0 and x * y * z <= limit)


@driver_call()
def cuFuncGetModule(function: FunctionValue) -> int:
    return function.module.handle


@driver_call()
def cuFuncGetName(function: FunctionValue) -> int:
    return lasting_string(function.info.name)


@driver_call()
def cuFuncGetParamInfo(
    function: FunctionValue, index: int, offset: OutStruct, size: OptionalOutStruct
) -> None:
    _write_parameter(function.info, index, offset, size)


@driver_call(since=CUDA_13_2)
def cuFuncGetParamCount(function: FunctionValue) -> int:
    return len(function.info.parameters)


@driver_call()
def cuFuncIsLoaded(function: OnlyFunction) -> int:
    return function.loaded


@driver_call()
def cuFuncLoad(function: OnlyFunction) -> None:
    function.loaded = True


@driver_call()
def cuKernelGetAttribute(attribute: int, kernel: Kernel, device: Device) -> int:
    return kernel.attributes(device).get(attribute)


@driver_call()
def cuKernelSetAttribute(attribute: int, value: int, kernel: Kernel, device: Device) -> None:
    kernel.attributes(device).set(attribute, value)


@driver_call()
def cuKernelSetCacheConfig(kernel: Kernel, preference: int, device: Device) -> None:
    check_cache_preference(preference)
    kernel.attributes(device).cache_preference = preference


@driver_call()
def cuKernelGetName(kernel: KernelValue) -> int:
    return lasting_string(kernel.info.name)


@driver_call()
def cuKernelGetParamInfo(
    kernel: KernelValue, _: Current, index: int, offset: OutStruct, size: OptionalOutStruct
) -> None:
    _write_parameter(kernel.info, index, offset, size)


@driver_call(since=CUDA_13_2)
def cuKernelGetParamCount(kernel: KernelValue) -> int:
    return len(kernel.info.parameters)
