"""The program's own memory, made visible to the device."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import define

from cudasim._model.address_space import Block
from cudasim._model.allocations import Allocation, Heap
from cudasim._model.host_memory import is_accessible
from cudasim._model.lifetimes import Kind
from cudasim._model.status import CudaError, Status, require

if TYPE_CHECKING:
    from cudasim._model.context import Context

_IO_MEMORY, READ_ONLY = 0x04, 0x08


@define(eq=False)
class _Registration(Heap):
    def reclaim(self, allocation: Allocation) -> None:
        self.space.remove(allocation.block)


def register(context: Context, address: int, size: int, flags: int) -> None:
    space = context.process.memory
    if (taken := space.overlapping(address, size)) is not None:
        is_registered = taken.storage is None
        raise CudaError(
            Status.HOST_MEMORY_ALREADY_REGISTERED if is_registered else Status.INVALID_VALUE
        )
    require(not flags & _IO_MEMORY)  # which only another device's memory could be
    require(is_accessible(address, size, write=not flags & READ_ONLY))
    block = Block(address, size, None, writable=not flags & READ_ONLY)
    space.add(block)
    heap = _Registration(space, Kind.REGISTERED_MEMORY, context.device, on_host=True)
    allocation = heap.place(block, address, size)
    allocation.flags = flags
    allocation.belong_to(context)
