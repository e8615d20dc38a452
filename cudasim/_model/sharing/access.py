"""Which memory a context's kernels can reach. Copies need no such permission."""

from __future__ import annotations

from typing import TYPE_CHECKING

from attrs import define

from cudasim._kernels import Window
from cudasim._model.address_space import NO_ACCESS, READ_WRITE, Block
from cudasim._model.pools import PoolHeap
from cudasim._model.virtual_memory import Mapping

if TYPE_CHECKING:
    from cudasim._model.context import Context

_NEAR = 64 << 10


def access(context: Context, block: Block) -> int:
    heap, device = block.heap, context.device
    if isinstance(heap, Mapping):
        return block.granted(device)
    if isinstance(heap, PoolHeap) and heap.pool:
        return heap.pool.access_of(device)
    if heap is None or heap.on_host or heap.device is device:
        return READ_WRITE
    owner = block.owner
    is_peer = owner is context or (owner and context.process.peers.reaches(context, owner))
    return READ_WRITE if is_peer else NO_ACCESS


@define(eq=False)
class KernelView:
    """The address space, as the engine sees it from one context."""

    _context: Context

    @property
    def generation(self) -> int:
        return self._context.process.memory.generation

    def window(self, address: int) -> Window | None:
        block = self._context.process.memory.overlapping(address)
        if block is None or not (allowed := access(self._context, block)):
            return None
        return block.window(may_write=allowed == READ_WRITE)

    def nearest_allocation(self, address: int) -> range | None:
        space = self._context.process.memory
        block = space.overlapping(address) or space.overlapping(address - _NEAR, 2 * _NEAR)
        return block.nearest_allocation(address) if block else None
