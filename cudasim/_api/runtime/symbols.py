"""The calls that name a __device__, __constant__ or __managed__ variable, or a host function."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, TypeAlias

from cudasim._api.arguments import Resolved
from cudasim._api.declarations import Needs, amend, runtime_call
from cudasim._api.driver.functions import BAD_FUNCTION, FunctionOrKernel
from cudasim._api.host_code import find_kernel, find_variable
from cudasim._api.runtime.copies import cudaMemcpy
from cudasim._api.transfer_calls import NO_COPY, CopyPlan, copy_call
from cudasim._model.allocations import Allocation
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, require

_Finder: TypeAlias = Callable[[], Allocation]


def _found_now(thread: Thread, value: int) -> _Finder:
    variable = find_variable(thread, value)
    return lambda: variable


Variable: TypeAlias = Annotated[Allocation, Resolved(find_variable)]
Symbol: TypeAlias = Annotated[_Finder, Resolved(_found_now)]
"""For a graph's copy."""
LateSymbol: TypeAlias = Annotated[
    _Finder, Resolved(lambda thread, value: partial(find_variable, thread, value))
]
"""For a copy in a stream, which does not look its variable up if it is empty."""

_TO_DEVICE, _FROM_DEVICE, _WITHIN_DEVICE, _INFERRED = 1, 2, 3, 4


@runtime_call()
def cudaGetSymbolAddress(variable: Variable) -> int:
    return variable.address


@runtime_call()
def cudaGetSymbolSize(variable: Variable) -> int:
    return variable.size


def _part(find: _Finder, size: int, offset: int, kind: int, natural_kind: int) -> int:
    variable = find()
    require(offset + size <= variable.size)
    require(kind in (natural_kind, _WITHIN_DEVICE, _INFERRED), Status.INVALID_MEMCPY_DIRECTION)
    return variable.address + offset


@copy_call("cudaMemcpyToSymbolAsync")
def cudaMemcpyToSymbol(
    target: LateSymbol, source: int, size: int, offset: int, kind: int
) -> CopyPlan:
    if not size:
        return NO_COPY
    return cudaMemcpy(_part(target, size, offset, kind, _TO_DEVICE), source, size, kind)


@copy_call("cudaMemcpyFromSymbolAsync")
def cudaMemcpyFromSymbol(
    target: int, source: LateSymbol, size: int, offset: int, kind: int
) -> CopyPlan:
    if not size:
        return NO_COPY
    return cudaMemcpy(target, _part(source, size, offset, kind, _FROM_DEVICE), size, kind)


for _way in "To", "From":
    for _name in f"cudaMemcpy{_way}Symbol", f"cudaMemcpy{_way}SymbolAsync":
        amend(_name, needs=Needs.BINDING_UNLESS_EMPTY)


@runtime_call(errors=BAD_FUNCTION)
def cudaGetFuncBySymbol(function: FunctionOrKernel) -> int:
    return function.handle


@runtime_call(needs=Needs.INIT)
def cudaGetKernel(process: Process, host_function: int) -> int:
    if not (kernel := find_kernel(process, host_function)):
        raise CudaError(Status.INVALID_DEVICE_FUNCTION)
    return kernel.handle
