"""What a device has set aside for graphs' allocations."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from attrs import Factory, define, field

from cudasim._model.allocations import ALIGNMENT, Allocation
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.pool_layout import GROWTH
from cudasim._model.pools import ON_DEVICE, MemoryPool, Placement, PoolHeap
from cudasim._model.status import CudaError
from cudasim._model.streams import Stream, submit_apart
from cudasim._model.units import round_up
from cudasim._model.work import CleanUp, Work

if TYPE_CHECKING:
    from cudasim._model.graphs.memory import GraphBuffer
    from cudasim._model.process import Process


class _Share(NamedTuple):
    """One graph's. No other graph can have the rest of a step that it is using."""

    allocated: int = 0
    reserved: int = 0


@define(eq=False)
class GraphPool(MemoryPool):
    """It has no handle, and keeps what it has reserved until it is trimmed."""

    process: Process = field(kw_only=True)
    buffers: dict[int, GraphBuffer] = Factory(dict)
    mapped: int = 0
    """What the driver reports as used. A free does not lower it."""
    mapped_high: int = 0
    _shares: dict[int, _Share] = Factory(dict)
    _launches: dict[int, tuple[Work, int]] = Factory(dict)
    """By executable: the end of its latest launch, and the bytes that are freed by then."""

    def lend_to(self, graph: int, size: int) -> None:
        """What does not fit in the graph's share adds its whole size to it."""
        allocated, reserved = self._shares.get(graph, _Share())
        allocated += round_up(size, ALIGNMENT)
        growth = round_up(size, GROWTH) if allocated > reserved else 0
        self.lend(growth)
        self._shares[graph] = _Share(allocated, reserved + growth)
        self.mapped = max(self.mapped, self._steps_in_use())
        self.mapped_high = max(self.mapped_high, self.mapped)

    def take_back_from(self, graph: int, size: int) -> None:
        was = self._shares.pop(graph)
        allocated = was.allocated - round_up(size, ALIGNMENT)
        reserved = round_up(allocated, GROWTH)
        self._footprint -= was.reserved - reserved
        if allocated:
            self._shares[graph] = _Share(allocated, reserved)

    def keep_apart(self, executable: int, launch: Work, size: int) -> None:
        """Launches in one stream take turns with the memory. Unfinished ones in others cannot."""
        self._launches[executable] = launch, round_up(size, GROWTH)
        needs: dict[Stream, int] = {}
        for each, (end, need) in list(self._launches.items()):
            # Work that ran unasked stays in its queue, so the pump changes nothing here.
            if end in end.stream.queue:
                needs[end.stream] = max(needs.get(end.stream, need), need)
            else:
                del self._launches[each]
        if len(needs) > 1:
            with suppress(CudaError):  # on a full card, they have to take turns after all
                self.lend_to(executable, sum(needs.values()))
                self.take_back_from(executable, sum(needs.values()))

    def trim(self, keep: int) -> None:
        MemoryPool.trim(self, keep)
        self.mapped = self._steps_in_use()

    def _steps_in_use(self) -> int:
        return sum(round_up(share.allocated, GROWTH) for share in self._shares.values())

    def reclaim_after_queued_work(self, allocation: Allocation) -> None:
        heap = self.heap
        if queued := self.process.scheduler.everything():
            clean_up = CleanUp(lambda: heap.reclaim(allocation))
            submit_apart(queued[0].stream.context, queued, clean_up)
        else:
            heap.reclaim(allocation)


def graph_pool(process: Process, device: Device) -> GraphPool:
    pool = process.pools.for_graphs.get(device)
    if pool is None:
        heap = PoolHeap(process.memory, Kind.POOL_MEMORY, device)
        pool = GraphPool(heap, Placement(ON_DEVICE, device.ordinal), process=process)
        process.pools.for_graphs[device] = heap.pool = pool
    return pool
