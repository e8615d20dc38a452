"""Copies. Each has a form that takes a stream, and one that uses the default stream and waits."""

from functools import partial
from typing import Annotated, TypeAlias

from cudasim._api.arguments import NamedOrTop, OptionalStruct, Resolved, Struct
from cudasim._api.transfer_calls import NO_COPY, CopyPlan, copy_call
from cudasim._model.arrays import Array
from cudasim._model.context import Context
from cudasim._model.copy_ends import End, InArray, Linear, MemoryType
from cudasim._model.process import Process
from cudasim._model.status import Status, in_place_of_crash, require
from cudasim._model.transfers import Box

_host = partial(Linear, MemoryType.HOST)
_device = partial(Linear, MemoryType.DEVICE)
_anywhere = partial(Linear, MemoryType.UNIFIED)


def find_copied_array(process: Process, handle: int) -> Array:
    require(handle)
    return process.handles.find(Array, handle)


_CopiedArray: TypeAlias = Annotated[
    Array, Resolved(lambda thread, handle: find_copied_array(thread.process, handle))
]


@copy_call("cuMemcpyAsync")
def cuMemcpy(target: int, source: int, size: int) -> CopyPlan:
    return _anywhere(target), _anywhere(source), Box(size)


@copy_call("cuMemcpyHtoDAsync")
def cuMemcpyHtoD(target: int, source: int, size: int) -> CopyPlan:
    return _device(target), _host(source), Box(size)


@copy_call("cuMemcpyDtoHAsync")
def cuMemcpyDtoH(target: int, source: int, size: int) -> CopyPlan:
    return _host(target), _device(source), Box(size)


@copy_call("cuMemcpyDtoDAsync")
def cuMemcpyDtoD(target: int, source: int, size: int) -> CopyPlan:
    return _device(target), _device(source), Box(size)


def _check_peer(context: Context) -> None:
    if not context.alive:
        raise in_place_of_crash("a context that has ended", Status.CONTEXT_IS_DESTROYED)


@copy_call("cuMemcpyPeerAsync")
def cuMemcpyPeer(
    target: int, to: NamedOrTop, source: int, origin: NamedOrTop, size: int
) -> CopyPlan:
    _check_peer(to)
    _check_peer(origin)
    return cuMemcpyDtoD(target, source, size)


@copy_call("cuMemcpyHtoAAsync")
def cuMemcpyHtoA(target: _CopiedArray, offset: int, source: int, size: int) -> CopyPlan:
    return InArray(target, offset), _host(source), Box(size)


@copy_call("cuMemcpyAtoHAsync")
def cuMemcpyAtoH(target: int, source: _CopiedArray, offset: int, size: int) -> CopyPlan:
    return _host(target), InArray(source, offset), Box(size)


@copy_call()
def cuMemcpyDtoA(target: _CopiedArray, offset: int, source: int, size: int) -> CopyPlan:
    return InArray(target, offset), _device(source), Box(size)


@copy_call()
def cuMemcpyAtoD(target: int, source: _CopiedArray, offset: int, size: int) -> CopyPlan:
    return _device(target), InArray(source, offset), Box(size)


@copy_call()
def cuMemcpyAtoA(
    target: _CopiedArray, to: int, source: _CopiedArray, start: int, size: int
) -> CopyPlan:
    return InArray(target, to), InArray(source, start), Box(size)


def _described(process: Process, copy: Struct, prefix: str) -> End:
    def part(name: str) -> int:
        return int(getattr(copy, prefix + name, 0))

    memory_type, position = part("MemoryType"), (part("XInBytes"), part("Y"), part("Z"))
    require(MemoryType.HOST <= memory_type <= MemoryType.UNIFIED)
    if memory_type == MemoryType.ARRAY:
        return InArray(find_copied_array(process, part("Array")), *position)
    address = part("Host" if memory_type == MemoryType.HOST else "Device")
    return Linear(memory_type, address, part("Pitch"), part("Height"), *position)


@copy_call("cuMemcpy2DAsync", "cuMemcpy2DUnaligned", "cuMemcpy3D", "cuMemcpy3DAsync")
def cuMemcpy2D(process: Process, copy: Struct) -> CopyPlan:
    box = Box(copy.WidthInBytes, copy.Height, getattr(copy, "Depth", 1))
    if not box.volume:
        return NO_COPY
    return _described(process, copy, "dst"), _described(process, copy, "src"), box


@copy_call("cuMemcpy3DPeerAsync")
def cuMemcpy3DPeer(process: Process, copy: OptionalStruct) -> CopyPlan:
    if copy is None:
        raise in_place_of_crash("a null description of the copy")
    for handle in (copy.dstContext, copy.srcContext):
        if handle:
            _check_peer(process.find_context(handle))
    return cuMemcpy2D(process, copy)
