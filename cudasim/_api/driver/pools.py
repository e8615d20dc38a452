"""Stream-ordered allocation."""

import ctypes
from functools import partial

from cudasim._api.arguments import OutAddress, Struct, array_at
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.driver.memory import FREED_BY_ADDRESS, starting_at
from cudasim._api.outputs import write_value
from cudasim._model.address_space import NO_ACCESS, READ, READ_WRITE
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.graphs.memory import Allocate, Free, buffer_of
from cudasim._model.graphs.pool import graph_pool
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.pools import (
    MANAGED,
    ON_DEVICE,
    ON_HOST,
    ON_HOST_NUMA,
    PINNED,
    REUSE_POLICIES,
    MemoryPool,
    Placement,
    pool_of,
)
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, require
from cudasim._model.streams import Stream
from cudasim._model.work import CleanUp

_THRESHOLD, _RESERVED_HIGH, _USED_HIGH = 4, 6, 8
_SIZES = {4: "release_threshold", 5: "reserved", 6: "reserved_high", 7: "used", 8: "used_high"}

# A pool belongs to a device, so the runtime binds no context for these calls.
_pool_call = partial(driver_call, twin_needs=Needs.INIT)


def _device_at(process: Process, ordinal: int) -> Device:
    """Here a missing device is an invalid value, not an invalid device."""
    require(0 <= ordinal < len(process.devices))
    return process.devices[ordinal]


def locate(process: Process, location: Struct, allocation_type: int) -> tuple[Device, Placement]:
    require(allocation_type in (PINNED, MANAGED))
    if location.type == ON_DEVICE:
        return _device_at(process, location.id), Placement(ON_DEVICE, location.id, allocation_type)
    is_anywhere = allocation_type == MANAGED and not location.type
    require(
        is_anywhere or location.type == ON_HOST or (location.type, location.id) == (ON_HOST_NUMA, 0)
    )
    return process.device(0), Placement(location.type, 0, allocation_type)


def _locate_current(
    process: Process, location: Struct, allocation_type: int
) -> tuple[Device, Placement]:
    """For the calls about a place's default pool and its current one."""
    require(location.type <= ON_HOST_NUMA, Status.NOT_SUPPORTED)
    return locate(process, location, allocation_type)


def _on(device: Device) -> Placement:
    return Placement(ON_DEVICE, device.ordinal)


@_pool_call(twin="cudaDeviceGetDefaultMemPool")
def cuDeviceGetDefaultMemPool(process: Process, device: Device) -> int:
    return process.pools.default(device, _on(device)).handle


@_pool_call(twin="cudaDeviceGetMemPool")
def cuDeviceGetMemPool(process: Process, ordinal: int) -> int:
    device = _device_at(process, ordinal)
    return process.pools.current(device, _on(device)).handle


@_pool_call(twin="cudaDeviceSetMemPool", unsafe_in_capture=True)
def cuDeviceSetMemPool(process: Process, ordinal: int, pool: MemoryPool) -> None:
    process.pools.choose(_on(_device_at(process, ordinal)), pool)


@_pool_call(twin="cudaMemGetDefaultMemPool")
def cuMemGetDefaultMemPool(process: Process, location: Struct, allocation_type: int) -> int:
    return process.pools.default(*_locate_current(process, location, allocation_type)).handle


@_pool_call(twin="cudaMemGetMemPool")
def cuMemGetMemPool(process: Process, location: Struct, allocation_type: int) -> int:
    return process.pools.current(*_locate_current(process, location, allocation_type)).handle


@_pool_call(twin="cudaMemSetMemPool", unsafe_in_capture=True)
def cuMemSetMemPool(
    process: Process, location: Struct, allocation_type: int, pool: MemoryPool
) -> None:
    process.pools.choose(_locate_current(process, location, allocation_type)[1], pool)


@_pool_call(twin="cudaMemPoolCreate", unsafe_in_capture=True)
def cuMemPoolCreate(process: Process, properties: Struct) -> int:
    device, placement = locate(process, properties.location, properties.allocType)
    handle_types = properties.handleTypes
    require(not handle_types & ~device.profile.attributes["MEMPOOL_SUPPORTED_HANDLE_TYPES"])
    require(not (handle_types and placement.location_type == ON_HOST))
    require(placement.allocation_type == PINNED or not (handle_types or properties.maxSize))
    return process.pools.create(device, placement, handle_types, properties.maxSize).handle


@_pool_call(twin="cudaMemPoolDestroy", unsafe_in_capture=True)
def cuMemPoolDestroy(process: Process, pool: MemoryPool) -> None:
    process.pools.destroy(pool)


@_pool_call(twin="cudaMemPoolTrimTo", unsafe_in_capture=True)
def cuMemPoolTrimTo(pool: MemoryPool, keep: int) -> None:
    require(pool.can_allocate)
    pool.trim(keep)


@_pool_call(twin="cudaMemPoolGetAttribute", unsafe_in_capture=True)
def cuMemPoolGetAttribute(pool: MemoryPool, attribute: int, value: OutAddress) -> None:
    require(pool.can_allocate)
    if attribute in REUSE_POLICIES:
        write_value(value, ctypes.c_int, pool.reuse_policies[attribute])
    else:
        require(attribute in _SIZES)
        write_value(value, ctypes.c_uint64, getattr(pool, _SIZES[attribute]))


@_pool_call(twin="cudaMemPoolSetAttribute", unsafe_in_capture=True)
def cuMemPoolSetAttribute(pool: MemoryPool, attribute: int, value: int) -> None:
    if attribute in REUSE_POLICIES:
        (allowed,) = array_at(ctypes.c_int, value, 1)
        pool.reuse_policies[attribute] = bool(allowed)
        return
    (size,) = array_at(ctypes.c_uint64, value, 1)
    if attribute == _THRESHOLD:
        pool.release_threshold = size
    elif attribute == _RESERVED_HIGH and size == 0:
        pool.reserved_high = pool.reserved
    elif attribute == _USED_HIGH and size == 0:
        pool.used_high = pool.used
    else:
        raise CudaError(Status.INVALID_VALUE)


@_pool_call(twin="cudaMemPoolSetAccess", unsafe_in_capture=True)
def cuMemPoolSetAccess(process: Process, pool: MemoryPool, descriptors: int, count: int) -> None:
    for wanted in array_at("CUmemAccessDesc", descriptors, count):
        require(wanted.flags in (NO_ACCESS, READ, READ_WRITE))
        if wanted.location.type != ON_DEVICE:
            require(not pool.placement.on_device, Status.NOT_SUPPORTED)
            require(wanted.location.type in (ON_HOST, ON_HOST_NUMA))
            require(wanted.flags == READ_WRITE, Status.NOT_SUPPORTED)  # which the host always has
            continue
        device = process.device(wanted.location.id)
        require(wanted.flags != READ, Status.NOT_SUPPORTED)
        require(pool.placement != _on(device) or wanted.flags == READ_WRITE, Status.INVALID_DEVICE)
        if pool.placement.on_device and wanted.flags:
            require(device.gpu.can_use(pool.heap.device.gpu), Status.INVALID_DEVICE)
        pool.access[device.ordinal] = wanted.flags
        process.memory.outdate_windows()


@_pool_call(twin="cudaMemPoolGetAccess", unsafe_in_capture=True)
def cuMemPoolGetAccess(process: Process, pool: MemoryPool, location: Struct) -> int:
    _, asked = locate(process, location, PINNED)
    if not asked.on_device:
        return NO_ACCESS if pool.placement.on_device else READ_WRITE
    return READ_WRITE if asked == pool.placement else pool.access.get(location.id, NO_ACCESS)


@driver_call(twin="cudaMallocFromPoolAsync", twin_needs=Needs.BINDING_ON_RETRY)
def cuMemAllocFromPoolAsync(thread: Thread, size: int, pool: MemoryPool, stream: Stream) -> int:
    capture = stream.capturing()
    if capture is None and thread.process.captures:
        refuse_unsafe_call(thread)
    if not size:
        return 0
    if capture is None:
        return pool.allocate(size, stream).address
    require(pool.can_allocate)
    require(
        pool.placement.location_type == ON_DEVICE and not pool.handle_types, Status.NOT_SUPPORTED
    )
    allocate = Allocate(graph_pool(thread.process, pool.heap.device), size)
    capture.add(stream, allocate)
    return allocate.buffer.allocation.address


@driver_call(twin="cudaMallocAsync", twin_needs=Needs.BINDING_ON_RETRY)
def cuMemAllocAsync(thread: Thread, size: int, stream: Stream) -> int:
    device = stream.context.device
    pool = thread.process.pools.current(device, _on(device))
    return cuMemAllocFromPoolAsync(thread, size, pool, stream)


@driver_call(twin="cudaFreeAsync", twin_needs=Needs.BINDING_ON_RETRY)
def cuMemFreeAsync(thread: Thread, address: int, stream: Stream) -> None:
    capture = stream.capturing()
    if capture is None and thread.process.captures:
        refuse_unsafe_call(thread)
    if not address:
        return
    if capture is not None:
        capture.add(stream, Free(thread.process, address))
        return
    allocation = starting_at(thread, address, FREED_BY_ADDRESS)
    require(allocation.kind is not Kind.MANAGED_MEMORY, Status.NOT_SUPPORTED)
    if buffer := buffer_of(allocation):
        buffer.end_use()
        return
    if pool := pool_of(allocation):
        pool.queue_free(allocation, stream)
        return
    allocation.forget()
    stream.submit(CleanUp(lambda: allocation.heap.reclaim(allocation)))
