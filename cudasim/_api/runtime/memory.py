"""Allocating and setting memory. Unlike the driver, the runtime allows a size of zero."""

from collections.abc import Iterator

from cudasim._api.arguments import OutStruct, Struct
from cudasim._api.declarations import Needs, runtime_call
from cudasim._api.driver.memory import cuMemAlloc, cuMemAllocManaged, cuMemAllocPitch
from cudasim._api.driver.pointers import INVALID_DEVICE_ID, has_live_context, is_hosts
from cudasim._api.outputs import clear
from cudasim._api.transfer_calls import SetPlan, set_call
from cudasim._model.copy_ends import Filled, MemoryType
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.process import Thread
from cudasim._model.status import require
from cudasim._model.transfers import Box

_HOST, _DEVICE, _MANAGED = 1, 2, 3


@runtime_call()
def cudaMalloc(thread: Thread, size: int) -> int:
    if size and thread.process.captures:
        refuse_unsafe_call(thread)
    return cuMemAlloc(thread.context(), size) if size else 0


@runtime_call()
def cudaMallocManaged(thread: Thread, size: int, flags: int) -> int:
    if size and thread.process.captures:
        refuse_unsafe_call(thread)
    return cuMemAllocManaged(thread.context(), size, flags) if size else 0


@runtime_call()
def cudaMallocPitch(thread: Thread, width: int, height: int) -> tuple[int, int]:
    if not width * height:
        return 0, 0
    refuse_unsafe_call(thread)
    return cuMemAllocPitch(thread.context(), width, height, 4)


@runtime_call()
def cudaMalloc3D(thread: Thread, pointer: OutStruct, extent: Struct) -> None:
    rows = extent.height * extent.depth
    pointer.ptr, pointer.pitch = cudaMallocPitch(thread, extent.width, rows)
    pointer.xsize, pointer.ysize = extent.width, extent.height


@runtime_call("cudaPointerGetAttributes_12", needs=Needs.INIT)
def cudaPointerGetAttributes(thread: Thread, attributes: OutStruct, address: int) -> None:
    clear(attributes)
    allocation = thread.process.memory.find(address)
    if allocation is None:
        attributes.device, attributes.hostPointer = INVALID_DEVICE_ID, address
        return
    attributes.type = (
        _HOST if is_hosts(allocation) else _MANAGED if allocation.is_managed else _DEVICE
    )
    attributes.device = allocation.heap.device.ordinal
    attributes.devicePointer = address if has_live_context(thread) else 0
    attributes.hostPointer = address if allocation.heap.on_host else 0


@set_call("cudaMemsetAsync")
def cudaMemset(address: int, value: int, size: int) -> SetPlan:
    return cudaMemset2D(address, 0, value, size, 1)


@set_call("cudaMemset2DAsync")
def cudaMemset2D(address: int, pitch: int, value: int, width: int, height: int) -> SetPlan:
    return Filled(MemoryType.DEVICE, address, pitch), bytes([value & 0xFF]), Box(width, height)


@set_call("cudaMemset3DAsync")
def cudaMemset3D(pointer: Struct, value: int, extent: Struct) -> Iterator[SetPlan]:
    """It sets slice by slice, unless their rows follow on."""
    width, height, depth, pitch = extent.width, extent.height, extent.depth, pointer.pitch
    if not width * height * depth:
        return
    require(height <= pointer.ysize)  # even for a single slice
    require(width <= pitch or depth == 1)
    if height == pointer.ysize:
        height, depth = height * depth, 1
    for layer in range(depth):
        yield cudaMemset2D(pointer.ptr + layer * pitch * pointer.ysize, pitch, value, width, height)
