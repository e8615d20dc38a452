"""Reserved addresses, physical memory, and mappings of one to the other. None has a context."""

from __future__ import annotations

from typing import ClassVar

from attrs import define, field

from cudasim._model.address_space import AddressSpace, Block, Storage
from cudasim._model.allocations import Allocation, Heap
from cudasim._model.handles import Handles, Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.status import CudaError, Status, require
from cudasim._model.units import DEVICE_PAGE


@define(eq=False)
class PhysicalMemory(Resource):
    """Lives until its handle is released and its last mapping is gone."""

    kind: ClassVar[Kind] = Kind.PHYSICAL_MEMORY

    handles: Handles
    device: Device
    storage: Storage
    properties: bytes
    on_device: bool
    handle_types: int
    retains: int = 1
    mappings: int = 0

    def __attrs_post_init__(self) -> None:
        if self.on_device:
            self.device.charge(self.storage.size)

    def end_if_unused(self) -> None:
        if not self.retains and not self.mappings:
            self.handles.destroy(self)

    def dispose(self) -> None:
        self.storage.release()
        if self.on_device:
            self.device.charge(-self.storage.size)


@define(eq=False)
class Mapping(Heap):
    """The heap of one mapped range."""

    block: Block = field(kw_only=True)
    physical: PhysicalMemory = field(kw_only=True)

    def reclaim(self, allocation: Allocation) -> None:
        self.space.remove(allocation.block)
        self.physical.mappings -= 1
        self.physical.end_if_unused()


def mapping_of(allocation: Allocation) -> Mapping | None:
    return allocation.heap if isinstance(allocation.heap, Mapping) else None


@define(eq=False)
class Reservations:
    """What is mapped at the addresses that a program has reserved."""

    _space: AddressSpace

    def map(self, address: int, size: int, physical: PhysicalMemory) -> None:
        """Only its start must be reserved. The rest may lie on any addresses that are unused."""
        require(self._space.reservation(address))
        # On hardware no gap follows a reservation, so what was allocated next is in the way.
        gap = 0 if self._space.reservation(address + size - 1) else DEVICE_PAGE
        require(not self._space.overlapping(address, size + gap))
        block = Block(address, size, physical.storage, readable=False, writable=False)
        self._space.add(block)
        heap = Mapping(
            self._space, Kind.MAPPED_MEMORY, physical.device, block=block, physical=physical
        )
        heap.place(block, address, size)
        physical.mappings += 1

    def whole_mappings(self, address: int, size: int) -> list[Mapping]:
        """The mappings that make up a range exactly."""
        found, end = [], address + size
        while address < end:
            allocation = self._space.allocations.get(address)
            if allocation is None or allocation.end > end or not (it := mapping_of(allocation)):
                raise CudaError(Status.INVALID_VALUE)
            found.append(it)
            address = allocation.end
        require(found)
        return found

    def mappings_within(self, address: int, size: int) -> list[Allocation]:
        """The range must start in a reservation, and may not cut through a mapping."""
        found, end = [], address + size
        require(size and self._space.reservation(address))
        while block := self._space.overlapping(address, end - address):
            require(address <= block.address and block.address + block.size <= end)
            require(isinstance(block.heap, Mapping))
            found.append(self._space.allocations[block.address])
            end = block.address
        return found

    def clear(self) -> None:
        for allocation in list(self._space.allocations.values()):
            if mapping_of(allocation):
                allocation.free()
