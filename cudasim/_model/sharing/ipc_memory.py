"""One process's device memory, mapped into another."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import Factory, define, field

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
    """The notes that end with an allocation: its own, and those that freed neighbours left it."""

    _allocation: Allocation
    notes: dict[int, Note] = Factory(dict)
    """By address."""

    def withdraw(self) -> None:
        allocation = self._allocation
        block, live = allocation.block, allocation.heap.space.allocations
        heir = next((live[start] for start in block.starts if start in live), None)
        if heir and allocation.kind is Kind.DEVICE_MEMORY:  # its handle lasts as long as the block
            _export_of(heir).notes |= self.notes
            return
        for note in self.notes.values():
            if note.fields.importers:  # they keep the bytes
                _storage_of(allocation).is_lent = True
            note.withdraw()


def _export_of(allocation: Allocation) -> Export:
    allocation.export = allocation.export or Export(allocation)
    return allocation.export


def _storage_of(allocation: Allocation) -> Storage:
    assert allocation.block.storage is not None
    return allocation.block.storage


def export(process: Process, allocation: Allocation, subject: Subject) -> Note:
    notes = _export_of(allocation).notes
    if allocation.address not in notes:
        storage = _storage_of(allocation)
        note = Note.post(process, subject, allocation.heap.device.gpu.index, allocation.size)
        note.fields.block[:] = storage.extent().location()
        note.fields.offset = allocation.address - allocation.block.address
        allocation.count_as_written()
        storage.is_exported = True
        process.memory.outdate_windows()
        notes[allocation.address] = note
    return notes[allocation.address]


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
