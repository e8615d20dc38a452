"""Kernels, as the runtime names them: by a library's handle, or by a driver function's."""

import inspect
from typing import Annotated

from cudasim._api.arguments import (
    NullStream,
    OptionalStruct,
    OutStruct,
    Resolved,
    StreamHandle,
    Struct,
    array_at,
)
from cudasim._api.declarations import (
    CUDA_13_2,
    Body,
    Needs,
    amend,
    declare_with_parameters,
    runtime_call,
)
from cudasim._api.driver import functions
from cudasim._api.driver.functions import RuntimeFunction, RuntimeKernel
from cudasim._api.driver.launch_attributes import Attributes
from cudasim._api.driver.launches import launch
from cudasim._api.driver.occupancy import Occupant, active_clusters, largest_cluster
from cudasim._api.host_code import find_kernel
from cudasim._model.function_attributes import Attribute
from cudasim._model.launches import BeyondDevice, Shape
from cudasim._model.machine import Device
from cudasim._model.modules import Kernel
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, Status

_ERRORS_IN_12 = {BeyondDevice: Status.INVALID_CONFIGURATION}
_FIELDS = {
    "sharedSizeBytes": Attribute.SHARED_SIZE_BYTES,
    "constSizeBytes": Attribute.CONST_SIZE_BYTES,
    "localSizeBytes": Attribute.LOCAL_SIZE_BYTES,
    "maxThreadsPerBlock": Attribute.MAX_THREADS_PER_BLOCK,
    "numRegs": Attribute.NUM_REGS,
    "ptxVersion": Attribute.PTX_VERSION,
    "binaryVersion": Attribute.BINARY_VERSION,
    "cacheModeCA": Attribute.CACHE_MODE_CA,
    "maxDynamicSharedSizeBytes": Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES,
    "preferredShmemCarveout": Attribute.PREFERRED_SHARED_MEMORY_CARVEOUT,
    "clusterDimMustBeSet": Attribute.CLUSTER_SIZE_MUST_BE_SET,
    "requiredClusterWidth": Attribute.REQUIRED_CLUSTER_WIDTH,
    "requiredClusterHeight": Attribute.REQUIRED_CLUSTER_HEIGHT,
    "requiredClusterDepth": Attribute.REQUIRED_CLUSTER_DEPTH,
    "clusterSchedulingPolicyPreference": Attribute.CLUSTER_SCHEDULING_POLICY_PREFERENCE,
    "nonPortableClusterSizeAllowed": Attribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
}


@runtime_call()
def cudaFuncGetAttributes(attributes: OutStruct, function: RuntimeFunction) -> None:
    for field, attribute in _FIELDS.items():
        setattr(attributes, field, function.attributes.get(attribute))


@runtime_call()
def cudaFuncSetAttribute(function: RuntimeFunction, attribute: int, value: int) -> None:
    functions.cuFuncSetAttribute(function, attribute, value)


@runtime_call()
def cudaFuncSetCacheConfig(function: RuntimeFunction, preference: int) -> None:
    functions.cuFuncSetCacheConfig(function, preference)


@runtime_call()
def cudaFuncSetSharedMemConfig(function: RuntimeFunction, bank_size: int) -> None:
    functions.cuFuncSetSharedMemConfig(function, bank_size)


@runtime_call(needs=Needs.INIT)
def cudaFuncGetName(kernel: RuntimeKernel) -> int:
    return functions.cuKernelGetName(kernel)


@runtime_call()
def cudaFuncGetParamInfo(
    function: RuntimeFunction, index: int, offset: Struct, size: OptionalStruct
) -> None:
    functions.cuFuncGetParamInfo(function, index, offset, size)


@runtime_call(since=CUDA_13_2)
def cudaFuncGetParamCount(function: RuntimeFunction) -> int:
    return functions.cuFuncGetParamCount(function)


@runtime_call(needs=Needs.INIT)
def cudaKernelSetAttributeForDevice(
    kernel: Kernel, attribute: int, value: int, device: Device
) -> None:
    kernel.attributes(device).set(attribute, value)


def _attributes(config: Struct) -> Attributes:
    entries = array_at("cudaLaunchAttribute", config.attrs, config.numAttrs)
    return [(entry.id, entry.val) for entry in entries]


def _read_config(config: Struct) -> tuple[Shape, Attributes]:
    grid, block = ((it.x, it.y, it.z) for it in (config.gridDim, config.blockDim))
    return Shape(grid, block, config.dynamicSmemBytes), _attributes(config)


@runtime_call(errors=functions.BAD_FUNCTION)
def cudaOccupancyMaxPotentialClusterSize(thread: Thread, function: Occupant, config: Struct) -> int:
    return largest_cluster(thread, function, *_read_config(config))


@runtime_call(errors=functions.BAD_FUNCTION)
def cudaOccupancyMaxActiveClusters(thread: Thread, function: Occupant, config: Struct) -> int:
    return active_clusters(thread, function, *_read_config(config))


def _in_current_context(thread: Thread, value: int) -> int:
    kernel = find_kernel(thread.process, value)
    return kernel.function(thread.context()).handle if kernel else value


def _with_form_of_12(body: Body) -> Body:
    """That takes a kernel's function from the current context, and not from the stream's."""
    name, parameters = f"{body.__name__}_12", dict(inspect.signature(body).parameters)
    resolved = Annotated[int, Resolved(_in_current_context)]
    parameters["function"] = parameters["function"].replace(annotation=resolved)
    declare_with_parameters(name, body, list(parameters.values()))
    amend(name, errors=_ERRORS_IN_12)
    return body


def _launch(
    thread: Thread,
    function: int,
    grid: Struct,
    block: Struct,
    pointers: int,
    shared: int,
    stream: int,
    cooperative: bool = False,
    attributes: Attributes = (),
) -> None:
    if not function:
        raise CudaError(Status.INVALID_DEVICE_FUNCTION)
    shape = Shape((grid.x, grid.y, grid.z), (block.x, block.y, block.z), shared, cooperative)
    launch(thread, function, shape, stream, pointers, 0, attributes)


@_with_form_of_12
@runtime_call()
def cudaLaunchKernel(
    thread: Thread,
    function: int,
    grid: Struct,
    block: Struct,
    pointers: int,
    shared: int,
    stream: StreamHandle,
) -> None:
    _launch(thread, function, grid, block, pointers, shared, stream)


@_with_form_of_12
@runtime_call()
def cudaLaunchCooperativeKernel(
    thread: Thread,
    function: int,
    grid: Struct,
    block: Struct,
    pointers: int,
    shared: int,
    stream: StreamHandle,
) -> None:
    _launch(thread, function, grid, block, pointers, shared, stream, cooperative=True)


@_with_form_of_12
@runtime_call()
def cudaLaunchKernelExC(
    thread: Thread, null: NullStream, config: Struct, function: int, pointers: int
) -> None:
    sizes = config.gridDim, config.blockDim, pointers, config.dynamicSmemBytes
    _launch(thread, function, *sizes, config.stream or null, attributes=_attributes(config))
