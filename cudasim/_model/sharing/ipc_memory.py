"""One process's device memory, mapped into another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import define, field

from cudasim._model.address_space import AddressSpace, Block, Storage
from cudasim._model.allocations import Allocation, Heap
from cudasim._model.arena import Extent
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.sharing.notes import Note, Subject
from cudasim._model.status import CudaError, Status, require

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.process import Process


@define(eq=False)
class Export:
    note: Note
    _storage: Storage

    def withdraw(self) -> None:
        """Whoever still has the memory open keeps its bytes."""
        if self.note.fields.importers:
            self._storage.is_lent = True
        self.note.withdraw()


def export(process: Process, allocation: Allocation, subject: Subject) -> Note:
    if allocation.export is None:
        block = allocation.block
        assert block.storage is not None
        note = Note.post(process, subject, allocation.heap.device.gpu.index, allocation.size)
        fields = note.fields
        fields.block[:] = block.storage.extent().location()
        fields.offset = allocation.address - block.address
        allocation.count_as_written()
        block.storage.is_exported = True
        process.memory.outdate_windows()
        allocation.export = Export(note, block.storage)
    return allocation.export.note


def map_extent(heap: Heap, extent: Extent, offset: int, size: int) -> Allocation:
    """An allocation over bytes that are someone else's."""
    space = heap.space
    address = extent.address if heap.on_host else space.unused_addresses(extent.size)
    block = Block(address, extent.size, Storage(space.arena, extent.size, extent, is_lent=True))
    space.add(block)
    return heap.place(block, address + offset, size)


def map_export(heap: Heap, note: Note) -> Allocation:
    """The whole block is mapped, and so a small allocation's neighbours too."""
    fields = note.fields
    extent, offset, size = note.map_block(), fields.offset, fields.size
    require(size)  # the exporter may have freed it just now
    fields.importers += 1
    return map_extent(heap, extent, offset, size)


def visible_device(process: Process, gpu: int) -> Device | None:
    return next((device for device in process.devices if device.gpu.index == gpu), None)


@define(eq=False)
class _Opened(Heap):
    note: Note = field(kw_only=True)
    opener: Context = field(kw_only=True)
    opens: int = 1

    def reclaim(self, allocation: Allocation) -> None:
        del self.opener.process.opened_memory[self.opener.device, self.note.handle]
        self.note.fields.importers -= 1
        Heap.reclaim(self, allocation)


def open_memory(context: Context, handle: bytes) -> Allocation:
    process = context.process
    allocation = process.opened_memory.get((context.device, handle))
    if allocation is not None and isinstance(allocation.heap, _Opened):
        # One context of each device may have it open.
        require(allocation.heap.opener is context, Status.INVALID_HANDLE)
        allocation.heap.opens += 1
        return allocation
    note = Note.find(process, Subject.MEMORY, handle)
    require(note.fields.exporter != process.serial, Status.INVALID_CONTEXT)
    ours, theirs = context.device.gpu, process.machine.devices[note.fields.gpu]
    require(ours.can_use(theirs), Status.PEER_ACCESS_UNSUPPORTED)
    device = visible_device(process, theirs.index) or context.device
    heap = _Opened(process.memory, Kind.IMPORTED_MEMORY, device, note=note, opener=context)
    allocation = process.opened_memory[context.device, handle] = map_export(heap, note)
    allocation.belong_to(context)
    return allocation


def close_memory(space: AddressSpace, address: int) -> None:
    allocation = space.allocations.get(address)
    if allocation is None or not isinstance(allocation.heap, _Opened):
        raise CudaError(Status.INVALID_VALUE)
    allocation.heap.opens -= 1
    if not allocation.heap.opens:
        allocation.free()
