"""Physical memory and pools, exported and imported as file descriptors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar

from attrs import Factory, define, field

from cudasim import _abi
from cudasim._model.address_space import Storage
from cudasim._model.allocations import Allocation
from cudasim._model.arena import Segment
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.pools import ON_DEVICE, ON_HOST, MemoryPool, Placement, PoolHeap, pool_of
from cudasim._model.sharing import ipc_memory
from cudasim._model.sharing.descriptors import Holds, Label, labelled_copy, read_label
from cudasim._model.sharing.notes import Note, Subject, exported_size, require_same_machine
from cudasim._model.status import CudaError, Status, require
from cudasim._model.virtual_memory import PhysicalMemory

if TYPE_CHECKING:
    from cudasim._model.process import Process


@define(eq=False)
class _ImportedMemory(PhysicalMemory):
    """The exporter has paid for it."""

    def __attrs_post_init__(self) -> None:
        pass

    def dispose(self) -> None:
        self.storage.release()


def export_memory(physical: PhysicalMemory) -> int:
    device, storage = physical.device, physical.storage
    label = Label(
        Holds.MEMORY,
        device.machine.identity,
        device.gpu.index,
        ON_DEVICE if physical.on_device else ON_HOST,
        physical.handle_types,
        storage.size,
        properties=physical.properties,
    )
    return labelled_copy(storage.extent().segment.descriptor, label)


def import_memory(process: Process, descriptor: int) -> PhysicalMemory:
    label, device = _examine(process, descriptor, Holds.MEMORY)
    extent = Segment.of(descriptor, label.size).whole()
    storage = Storage(process.memory.arena, label.size, extent, is_lent=True)
    on_device = label.location_type == ON_DEVICE
    properties: Any = _abi.struct("CUmemAllocationProp").from_buffer_copy(label.properties)
    properties.requestedHandleTypes = 0  # so it cannot be passed on
    return process.handles.add(
        _ImportedMemory(process.handles, device, storage, bytes(properties), on_device, 0)
    )


@define(eq=False)
class ImportedPool(MemoryPool):
    """A way to another process's allocations. It makes none of its own."""

    can_allocate: ClassVar[bool] = False

    identity: int = field(kw_only=True)
    imports: dict[bytes, Allocation] = Factory(dict)
    _handles: dict[Allocation, bytes] = Factory(dict)

    def keep(self, handle: bytes, allocation: Allocation) -> Allocation:
        self.imports[handle], self._handles[allocation] = allocation, handle
        return allocation

    def can_be_destroyed(self) -> bool:
        return not self.imports

    def take_back(self, allocation: Allocation) -> None:
        del self.imports[self._handles.pop(allocation)]
        if isinstance(allocation.heap, _ImportedFromPool):
            allocation.heap.note.fields.importers -= 1


@define(eq=False)
class _ImportedFromPool(PoolHeap):
    note: Note = field(kw_only=True)


def _identity(process: Process, pool: MemoryPool) -> int:
    return hash((process.serial, pool.handle))


def export_pool(process: Process, pool: MemoryPool) -> int:
    label = Label(
        Holds.POOL,
        process.machine.identity,
        pool.heap.device.gpu.index,
        pool.placement.location_type,
        pool.handle_types,
        pool=_identity(process, pool),
    )
    pool.is_exported = True
    file = Segment.blank(1)
    return labelled_copy(file.descriptor, label)


def import_pool(process: Process, descriptor: int) -> MemoryPool:
    label, device = _examine(process, descriptor, Holds.POOL)
    placement = Placement(label.location_type, device.ordinal)
    heap = PoolHeap(process.memory, Kind.POOL_MEMORY, device, on_host=not placement.on_device)
    heap.pool = ImportedPool(heap, placement, identity=label.pool)
    return process.pools.adopt(heap.pool)


def export_pointer(process: Process, address: int) -> bytes:
    allocation = process.memory.allocations.get(address)
    if allocation is None or (pool := pool_of(allocation)) is None or not pool.is_exported:
        raise CudaError(Status.INVALID_VALUE)
    note = ipc_memory.export(process, allocation, Subject.POOL_MEMORY)
    note.fields.pool = _identity(process, pool)
    return note.handle


def import_pointer(process: Process, pool: MemoryPool, handle: bytes) -> Allocation:
    size = exported_size(process, Subject.POOL_MEMORY, handle)
    if not isinstance(pool, ImportedPool):
        raise CudaError(Status.INVALID_VALUE)
    if handle in pool.imports:
        require(pool.placement.on_device, Status.ALREADY_MAPPED)
        return pool.imports[handle]
    try:
        note = Note.find(process, Subject.POOL_MEMORY, handle)
    except CudaError:
        # The driver does not notice, and maps whatever the pool now has there.
        require(0 < size <= pool.heap.device.profile.total_memory)
        process.host.notify("the imported pool memory has already been freed by its exporter")
        return pool.keep(handle, pool.heap.allocate(size))
    require(note.fields.pool == pool.identity)
    like = pool.heap
    heap = _ImportedFromPool(like.space, like.kind, like.device, like.on_host, pool=pool, note=note)
    return pool.keep(handle, ipc_memory.map_export(heap, note))


def _examine(process: Process, descriptor: int, holds: Holds) -> tuple[Label, Device]:
    label = read_label(descriptor)
    if label is None:
        raise CudaError(Status.UNKNOWN)
    require(label.holds == holds, Status.NOT_SUPPORTED)
    require_same_machine(process.machine, label.machine)
    if label.location_type != ON_DEVICE:
        return label, process.devices[0]
    device = ipc_memory.visible_device(process, label.gpu)
    if device is None:
        raise CudaError(Status.INVALID_DEVICE)
    return label, device
