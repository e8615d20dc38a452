"""Stream-ordered memory pools. They belong to a device, and outlive every context."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from attrs import Factory, define, field

from cudasim._model.address_space import DEVICE_ADDRESSES, NO_ACCESS, READ_WRITE, AddressSpace
from cudasim._model.allocations import ALIGNMENT, Allocation, Heap
from cudasim._model.frees import FreeOrder, QueuedFree, Tally, is_blocking
from cudasim._model.handles import Handles, Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.pool_layout import GROWTH, PoolLayout
from cudasim._model.slabs import Slabs
from cudasim._model.status import CudaError, Status, require
from cudasim._model.streams import Stream
from cudasim._model.units import round_up
from cudasim._model.work import CleanUp, Work

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.graphs.pool import GraphPool
    from cudasim._model.streams import Event

ON_DEVICE, ON_HOST, ON_HOST_NUMA, ON_CURRENT_HOST_NUMA = 1, 2, 3, 4
PINNED, MANAGED = 1, 2
_FOLLOW_EVENTS, _OPPORTUNISTIC, _INTERNAL_DEPENDENCIES = 1, 2, 3
REUSE_POLICIES = _FOLLOW_EVENTS, _OPPORTUNISTIC, _INTERNAL_DEPENDENCIES


class Placement(NamedTuple):
    """Where a pool's memory lies, in the driver's numbers."""

    location_type: int
    location_id: int
    allocation_type: int = PINNED

    @property
    def on_device(self) -> bool:
        return self.location_type == ON_DEVICE and self.allocation_type == PINNED


@define(eq=False)
class PoolHeap(Heap):
    pool: MemoryPool | None = None

    def is_managed(self) -> bool:
        return self.pool is not None and self.pool.placement.allocation_type == MANAGED

    def allocate_at(self, offset: int, size: int, reserved: int) -> Allocation:
        return self.allocate(size)

    def begin_free(self, allocation: Allocation) -> Callable[[], object]:
        """Returns what is left to do once the stream gets there."""
        return lambda: self.reclaim(allocation)

    def shrink(self, keep: int) -> None:
        """The pool has given back all but this much."""


@define(eq=False)
class _ReusingHeap(PoolHeap):
    """As on hardware. Under `--check` a pool does without, so that a stale pointer shows."""

    _slabs: Slabs = field(init=False, default=Factory(Slabs, takes_self=True))

    def allocate_at(self, offset: int, size: int, reserved: int) -> Allocation:
        return self._slabs.allocate(offset, size, reserved)

    def begin_free(self, allocation: Allocation) -> Callable[[], object]:
        leaving = allocation.block.leaving
        leaving[allocation] = range(allocation.address, allocation.end)
        self.reclaim(allocation)
        return lambda: leaving.pop(allocation)

    def reclaim(self, allocation: Allocation) -> None:
        allocation.block.remove_allocation(allocation.address)

    def shrink(self, keep: int) -> None:
        self._slabs.shrink(keep)


@define(eq=False)
class MemoryPool(Resource):
    kind: ClassVar[Kind] = Kind.MEMORY_POOL
    can_allocate: ClassVar[bool] = True

    heap: PoolHeap
    placement: Placement
    handle_types: int = 0
    largest: int = 0
    is_default: bool = False
    is_exported: bool = False
    release_threshold: int = 0
    reuse_policies: dict[int, bool] = Factory(lambda: dict.fromkeys(REUSE_POLICIES, True))
    access: dict[int, int] = Factory(dict)
    used: int = 0
    used_high: int = 0
    reserved: int = 0
    reserved_high: int = 0
    _footprint: int = 0
    _layout: PoolLayout = Factory(PoolLayout)
    _offsets: dict[Allocation, int] = Factory(dict)
    _destroyed: bool = False

    def access_of(self, device: Device) -> int:
        is_home = self.placement.on_device and self.heap.device is device
        if is_home or self.placement.allocation_type == MANAGED:
            return READ_WRITE
        return self.access.get(device.ordinal, NO_ACCESS)

    def allocate(self, size: int, stream: Stream) -> Allocation:
        require(self.can_allocate)
        require(size < len(DEVICE_ADDRESSES), Status.OUT_OF_MEMORY)
        span, pools = round_up(size, ALIGNMENT), stream.context.process.pools
        pools.frees.take_turn(stream)
        may_reuse = partial(self._may_reuse, stream)
        has_room = self._find_room(span, stream, may_reuse)
        self.lend(size)
        offset, reused = self._layout.take(span, may_reuse if has_room else lambda _: True)
        if not has_room:
            stream.submit(Work(), [free.tally.latest for free in reused if not may_reuse(free)])
        elif is_blocking(stream) and stream.context.busy_streams:
            is_own = reused and all(free.tally.stream is stream for free in reused)
            if not is_own:  # like work, it queues behind the legacy stream
                stream.submit(Work())
        allocation = self.heap.allocate_at(offset, size, self.reserved)
        self._offsets[allocation] = offset
        return allocation

    def queue_free(self, allocation: Allocation, stream: Stream) -> None:
        """It counts as unused at once, and its bytes last until the stream gets there."""
        assert isinstance(allocation.heap, PoolHeap)
        free = stream.context.process.pools.frees.add(stream)
        self.used -= allocation.size
        self._vacate(allocation, free)
        allocation.forget()
        reclaim = allocation.heap.begin_free(allocation)

        def complete() -> None:
            free.tally.ended = free.number
            reclaim()
            if self._destroyed or free.is_seen:
                self.release_surplus(only_if_more=True)

        free.tally.latest = work = CleanUp(complete)
        stream.submit(work)

    def free(self, allocation: Allocation) -> None:
        """As in the driver, only a queued free lowers the count of what is used."""
        self._vacate(allocation, None)
        allocation.free()
        self._trim_to_threshold()

    def lend(self, size: int) -> None:
        footprint = self._footprint + round_up(size, ALIGNMENT)
        if footprint > self.reserved:
            self._grow(round_up(footprint, GROWTH))
        self._footprint = footprint
        self.used += size
        self.used_high = max(self.used_high, self.used)

    def take_back(self, allocation: Allocation) -> None:
        self._footprint -= round_up(allocation.size, ALIGNMENT)

    def trim(self, keep: int) -> None:
        wanted = round_up(max(self._footprint, self._layout.needed, keep), GROWTH)
        if wanted < self.reserved:
            self._reserve(wanted)
            self.heap.shrink(wanted)

    def release_surplus(self, *, only_if_more: bool = False) -> None:
        if self._layout.settle(self._last_over) or not only_if_more:
            self._trim_to_threshold()

    def can_be_destroyed(self) -> bool:
        return not self.is_default

    def dispose(self) -> None:
        """Live allocations keep their memory until they are freed."""
        self._destroyed, self.release_threshold = True, 0
        self.heap.close()
        self.release_surplus()

    def _may_reuse(self, stream: Stream, free: QueuedFree) -> bool:
        order = stream.context.process.pools.frees
        return (
            free.tally.stream is stream
            or (self.reuse_policies[_OPPORTUNISTIC] and free.has_ended)
            or (self.reuse_policies[_FOLLOW_EVENTS] and order.follows(stream, free))
        )

    def _find_room(
        self, span: int, stream: Stream, may_reuse: Callable[[QueuedFree], bool]
    ) -> bool:
        """False if the pool cannot grow, so that the stream has to wait for another's frees.

        What the stream may use again counts wherever it lies, since a driver can map it elsewhere.
        """
        wanted = self._footprint + span
        if wanted + self._layout.unseen_bytes <= self.reserved:
            return True
        wanted = round_up(wanted + self._layout.closed_bytes(may_reuse), GROWTH)
        if wanted > self.reserved:
            if self.placement.on_device:
                stream.context.process.pools.make_room(self.heap.device, wanted - self.reserved)
            try:
                self._grow(wanted)
            except CudaError:
                require(self.reuse_policies[_INTERNAL_DEPENDENCIES], Status.OUT_OF_MEMORY)
                return False
        return True

    def _last_over(self, tally: Tally) -> int:
        """A pool that has been destroyed waits for no synchronise."""
        return tally.ended if self._destroyed else min(tally.ended, tally.seen)

    def _vacate(self, allocation: Allocation, free: QueuedFree | None) -> None:
        self.take_back(allocation)
        if (offset := self._offsets.pop(allocation, None)) is not None:
            self._layout.vacate(offset, offset + round_up(allocation.size, ALIGNMENT), free)

    def _trim_to_threshold(self) -> None:
        if self.reserved > self.release_threshold:
            self.trim(self.release_threshold - self.release_threshold % GROWTH)

    def _grow(self, size: int) -> None:
        require(not self.largest or size <= self.largest, Status.OUT_OF_MEMORY)
        self._reserve(size)

    def _reserve(self, size: int) -> None:
        if self.placement.on_device:
            self.heap.device.charge(size - self.reserved)
        self.reserved = size
        self.reserved_high = max(self.reserved_high, size)


def pool_of(allocation: Allocation) -> MemoryPool | None:
    return allocation.heap.pool if isinstance(allocation.heap, PoolHeap) else None


@define(eq=False)
class Pools:
    _handles: Handles
    _space: AddressSpace
    for_graphs: dict[Device, GraphPool] = Factory(dict)
    frees: FreeOrder = Factory(FreeOrder)
    _all: dict[MemoryPool, None] = Factory(dict)
    _defaults: dict[Placement, MemoryPool] = Factory(dict)
    _chosen: dict[Placement, MemoryPool] = Factory(dict)

    def create(
        self, device: Device, placement: Placement, handle_types: int = 0, largest: int = 0
    ) -> MemoryPool:
        heap_type = PoolHeap if self._space.is_checked else _ReusingHeap
        heap = heap_type(self._space, Kind.POOL_MEMORY, device, on_host=not placement.on_device)
        pool = heap.pool = MemoryPool(heap, placement, handle_types, round_up(largest, GROWTH))
        return self.adopt(pool)

    def adopt(self, pool: MemoryPool) -> MemoryPool:
        self._all[pool] = None
        return self._handles.add(pool)

    def destroy(self, pool: MemoryPool) -> None:
        require(pool.can_be_destroyed())
        if self._chosen.get(pool.placement) is pool:
            del self._chosen[pool.placement]
        del self._all[pool]
        self._handles.destroy(pool)

    def default(self, device: Device, placement: Placement) -> MemoryPool:
        if placement not in self._defaults:
            pool = self._defaults[placement] = self.create(device, placement)
            pool.is_default = True
        return self._defaults[placement]

    def current(self, device: Device, placement: Placement) -> MemoryPool:
        return self._chosen.get(placement) or self.default(device, placement)

    def choose(self, placement: Placement, pool: MemoryPool) -> None:
        require(pool.placement == placement and pool.can_allocate)
        self._chosen[placement] = pool

    def release_unused(self) -> None:
        """Whatever their thresholds: the card has run out."""
        for pool in (*self._all, *self.for_graphs.values()):
            pool.trim(0)

    def make_room(self, device: Device, size: int) -> None:
        if size > device.free_memory:
            self.release_unused()

    def release_surplus(self, awaited: Stream | Event | Context | None) -> None:
        """The program has synchronised with it. Any other wait shows a pool nothing."""
        if awaited is None:
            return
        if self.frees.before:
            self.frees.see(awaited)
        for pool in self._all:
            pool.release_surplus()

    def let_go(self, ended: Stream | Context) -> None:
        """Its end counts as a synchronise, but only for the pools whose frees it follows."""
        if self.frees.before:
            self.frees.see(ended)
            if isinstance(ended, Stream) or ended.home is ended:  # a green context trims nothing
                for pool in self._all:
                    pool.release_surplus(only_if_more=True)

    def clear(self) -> None:
        for allocation in list(self._space.allocations.values()):
            if pool := pool_of(allocation):
                pool.free(allocation)
