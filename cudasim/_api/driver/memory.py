"""Allocating and freeing device, pinned, registered and managed memory."""

from collections.abc import Container

from cudasim._api.arguments import Current
from cudasim._api.declarations import driver_call
from cudasim._model import registrations
from cudasim._model.allocations import Allocation
from cudasim._model.graphs.memory import buffer_of
from cudasim._model.lifetimes import Kind
from cudasim._model.pools import pool_of
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, Status, require
from cudasim._model.units import round_up
from cudasim._model.work import Blocking

ATTACH_GLOBAL, ATTACH_HOST, ATTACH_SINGLE = 1, 2, 4
_PORTABLE, _DEVICE_MAP, _WRITE_COMBINED = 0x01, 0x02, 0x04
_HOST_ALLOC_FLAGS = 0x07
_REGISTER_FLAGS = 0x0F
FREED_BY_ADDRESS = (Kind.DEVICE_MEMORY, Kind.MANAGED_MEMORY, Kind.POOL_MEMORY)
_PAGE_LOCKED = (Kind.PINNED_MEMORY, Kind.REGISTERED_MEMORY)
_REPORTED_FLAGS = {
    Kind.PINNED_MEMORY: _PORTABLE | _WRITE_COMBINED,
    Kind.REGISTERED_MEMORY: _PORTABLE,
    Kind.MANAGED_MEMORY: 0,
}


@driver_call(optional_outputs=True, twin="cudaMemGetInfo")
def cuMemGetInfo(context: Current) -> tuple[int, int]:
    return context.device.free_memory, context.device.profile.total_memory


@driver_call(unsafe_in_capture=True)
def cuMemAlloc(context: Current, size: int) -> int:
    require(size)
    return context.allocate(Kind.DEVICE_MEMORY, size).address


@driver_call(unsafe_in_capture=True)
def cuMemAllocPitch(context: Current, width: int, height: int, element: int) -> tuple[int, int]:
    require(element in (4, 8, 16))
    pitch = round_up(width, context.device.profile.attributes["TEXTURE_ALIGNMENT"])
    return cuMemAlloc(context, pitch * height), pitch


@driver_call(unsafe_in_capture=True)
def cuMemAllocManaged(context: Current, size: int, flags: int) -> int:
    require(size and flags in (ATTACH_GLOBAL, ATTACH_HOST))
    allocation = context.allocate(Kind.MANAGED_MEMORY, size)
    allocation.sync_memops = True
    return allocation.address


@driver_call(twin="cudaHostAlloc", unsafe_in_capture=True)
def cuMemHostAlloc(context: Current, size: int, flags: int) -> int:
    require(not flags & ~_HOST_ALLOC_FLAGS)
    if not size:
        return 0
    allocation = context.allocate(Kind.PINNED_MEMORY, size)
    allocation.flags = flags
    # The driver keeps flags by the block, and gives write-combined memory blocks of its own.
    sharers = (context.process.memory.allocations[it] for it in allocation.block.starts)
    allocation.flags = next(it.flags for it in sharers if not (it.flags ^ flags) & _WRITE_COMBINED)
    return allocation.address


@driver_call(twin="cudaMallocHost", unsafe_in_capture=True)
def cuMemAllocHost(context: Current, size: int) -> int:
    return cuMemHostAlloc(context, size, 0)


def starting_at(thread: Thread, address: int, kinds: tuple[Kind, ...]) -> Allocation:
    allocation = thread.process.memory.allocations.get(address)
    if allocation is None or allocation.heap.kind not in kinds or not allocation.freeable:
        raise CudaError(Status.INVALID_VALUE)
    return allocation


def _free(thread: Thread, address: int, kinds: tuple[Kind, ...]) -> Blocking[None]:
    """It needs no current context, but a destroyed or faulted one refuses."""
    if thread.stack:
        thread.stack[-1].check()
    if not address:
        return
    allocation = starting_at(thread, address, kinds)
    owner = allocation.context
    if owner is not None:
        if owner.busy_streams or owner.partitions:
            yield from owner.drain()  # which is no synchronise, so pools do not shrink
        if thread.stack and thread.stack[-1] is not owner:
            # It does not wait for these, but a GPU may well have run them by now.
            thread.process.scheduler.advance(thread.stack[-1].unfinished_work(), host_waits=False)
        require(thread.process.memory.allocations.get(address) is allocation)
        owner.check()
    elif buffer := buffer_of(allocation):
        buffer.end_use()
        return
    elif pool := pool_of(allocation):
        pool.free(allocation)
        return
    allocation.free()


@driver_call(twin="cudaFree", unsafe_in_capture=True)
def cuMemFree(thread: Thread, address: int) -> Blocking[None]:
    yield from _free(thread, address, FREED_BY_ADDRESS)


@driver_call(twin="cudaFreeHost", unsafe_in_capture=True)
def cuMemFreeHost(thread: Thread, address: int) -> Blocking[None]:
    yield from _free(thread, address, (Kind.PINNED_MEMORY,))


@driver_call(twin="cudaHostRegister", unsafe_in_capture=True)
def cuMemHostRegister(context: Current, address: int, size: int, flags: int) -> None:
    require(address and size and not flags & ~_REGISTER_FLAGS)
    registrations.register(context, address, size, flags)


@driver_call(twin="cudaHostUnregister", unsafe_in_capture=True)
def cuMemHostUnregister(thread: Thread, address: int) -> Blocking[None]:
    require(address)
    if thread.stack:
        thread.stack[-1].check()
    require(thread.process.memory.find(address), Status.HOST_MEMORY_NOT_REGISTERED)
    yield from _free(thread, address, (Kind.REGISTERED_MEMORY,))


def _holding(context: Current, address: int, kinds: Container[Kind]) -> Allocation:
    allocation = context.process.memory.find(address)
    if allocation is None or allocation.kind not in kinds:
        raise CudaError(Status.INVALID_VALUE)
    return allocation


@driver_call(twin="cudaHostGetFlags")
def cuMemHostGetFlags(context: Current, address: int) -> int:
    allocation = _holding(context, address, _REPORTED_FLAGS)
    return allocation.flags & _REPORTED_FLAGS[allocation.kind] | _DEVICE_MAP


@driver_call(twin="cudaHostGetDevicePointer")
def cuMemHostGetDevicePointer(context: Current, address: int, flags: int) -> int:
    require(flags == 0)
    _holding(context, address, _PAGE_LOCKED)
    return address


@driver_call(optional_outputs=True)
def cuMemGetAddressRange(context: Current, address: int) -> tuple[int, int]:
    allocation = context.process.memory.find(address)
    if allocation is None:
        raise CudaError(Status.NOT_FOUND)
    is_foreign = allocation.kind is Kind.INTERNAL_MEMORY and allocation.context is not context
    require(not is_foreign, Status.NOT_FOUND)  # a module's variable
    return allocation.address, allocation.size
