"""Memory that a graph allocates: one address, in use only from a launch until it is freed."""

from __future__ import annotations

from bisect import insort
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import TYPE_CHECKING, ClassVar

from attrs import Factory, define, evolve, field

from cudasim._model.allocations import ALIGNMENT, Allocation
from cudasim._model.graphs.pool import GraphPool
from cudasim._model.operations import NodeType, Operation
from cudasim._model.pool_layout import GROWTH
from cudasim._model.pools import PoolHeap
from cudasim._model.status import CudaError, Status, require
from cudasim._model.units import round_up

if TYPE_CHECKING:
    from cudasim._model.address_space import Block
    from cudasim._model.process import Process
    from cudasim._model.work import Work

_LARGEST_NODE_IN_CARDS = 2


@define(eq=False)
class Held:
    """Memory that lasts for as long as a graph or an executable needs it."""

    _holders: int = field(init=False, default=0)

    def hold(self) -> None:
        self._holders += 1

    def let_go(self) -> None:
        self._holders -= 1
        if not self._holders:
            self._release()

    def _release(self) -> None:
        """Nothing holds it any more."""


@define(eq=False)
class GraphBuffer(Held):
    """An address, which nodes of one graph may take in turn. Other calls know it only in use."""

    pool: GraphPool
    graph: int
    allocation: Allocation
    capacity: int = 0
    """How much of the block is its own. A part has none."""
    size_in_use: int = 0
    size_shown: int = 0
    tenants: list[Allocate] = Factory(list)
    """The nodes that allocate it or its parts."""
    within: GraphBuffer | None = None
    """If it is a part: the one that it starts inside, which earlier nodes have freed."""

    @classmethod
    def create(cls, pool: GraphPool, graph: int, size: int) -> GraphBuffer:
        largest = round_up(_LARGEST_NODE_IN_CARDS * pool.heap.device.profile.total_memory, GROWTH)
        require(size <= largest, Status.OUT_OF_MEMORY)
        buffer = cls(pool, graph, pool.heap.allocate(size), size)
        pool.buffers[buffer.allocation.address] = buffer
        buffer.show(0)
        return buffer

    @property
    def whole(self) -> GraphBuffer:
        return self.within or self

    def room_for(self, size: int, freed: Collection[Allocate]) -> int | None:
        """The lowest address in it that only those tenants have had."""
        address = self.allocation.address
        taken = [(it.buffer.allocation.address, it.size) for it in self.tenants if it not in freed]
        for start, length in sorted(taken):
            if address + size <= start:
                break
            address = max(address, start + round_up(length, ALIGNMENT))
        return address if address + size <= self.allocation.address + self.capacity else None

    def at(self, address: int) -> GraphBuffer:
        if address not in self.pool.buffers:
            buffer_id = next(self.pool.heap.space.buffer_ids)
            allocation = evolve(self.allocation, address=address, buffer_id=buffer_id)
            self.pool.buffers[address] = GraphBuffer(self.pool, self.graph, allocation, within=self)
            self.hold()
        return self.pool.buffers[address]

    def absorb(self, following: GraphBuffer) -> None:
        """Make a part of the one that starts where this ends."""
        block, address = self.allocation.block, following.allocation.address
        block.ends[self.allocation.address] = block.ends[address]
        self.capacity = address + following.capacity - self.allocation.address
        self.tenants += following.tenants
        following.capacity = 0
        # Its own parts move too, each with its hold, so that parts never nest.
        for part in {it.buffer for it in following.tenants}:
            self.hold()
            if part.within:
                following.let_go()
            part.within = self
        following.show(following.size_shown)

    def show(self, size: int) -> None:
        """Let calls find this much of it."""
        allocation, known = self.allocation, self.pool.heap.space.allocations
        self.size_shown = size
        if size:
            known[allocation.address], allocation.size = allocation, size
        else:
            known.pop(allocation.address, None)
        if self.within:
            self._show_in_block(size)

    def _show_in_block(self, size: int) -> None:
        """A part reaches to the whole's end there, since queued kernels may be using that."""
        block, address = self.allocation.block, self.allocation.address
        if address in block.ends:
            block.remove_allocation(address)
        if size:
            insort(block.starts, address)
            block.ends[address] = block.ends[self.whole.allocation.address]

    def use(self, size: int) -> None:
        """With a size of 0, it is freed."""
        self.hold()
        try:
            if self.size_in_use:
                self.pool.take_back_from(self.graph, self.size_in_use)
                self.size_in_use = 0
            if size:
                self.pool.lend_to(self.graph, size)
                self.size_in_use = size
        finally:
            self.show(self.size_in_use)
            self.let_go()

    def end_use(self) -> None:
        self.use(0)

    def _release(self) -> None:
        if self.size_in_use:
            return
        del self.pool.buffers[self.allocation.address]
        if self.within:
            self.within.let_go()
        else:
            self.pool.reclaim_after_queued_work(self.allocation)


def buffer_of(allocation: Allocation) -> GraphBuffer | None:
    heap = allocation.heap
    if isinstance(heap, PoolHeap) and isinstance(heap.pool, GraphPool):
        return heap.pool.buffers[allocation.address]
    return None


@contextmanager
def graph_addresses(process: Process) -> Iterator[None]:
    """A node may name graph memory that no launch has allocated yet."""
    pools = process.pools.for_graphs.values()
    before = {it: it.size_shown for pool in pools for it in pool.buffers.values()}
    try:
        for buffer in before:
            buffer.show(buffer.capacity)
        yield
    finally:
        for buffer, size in before.items():
            buffer.show(size)


@define(eq=False)
class OnGraphMemory(Operation):
    """The accounts change when the graph is launched, as they do when a pool's calls are made."""

    buffer: GraphBuffer = field(init=False)
    """Found when it enters a graph."""
    growth: int = field(init=False)
    """Of the bytes in use, when it runs."""

    def enter_graph(self, graph: int, earlier: Iterable[Operation]) -> None:
        self.buffer = self._take_buffer(graph, earlier)
        self.buffer.hold()

    def leave_graph(self) -> None:
        self.buffer.let_go()

    def _take_buffer(self, graph: int, earlier: Iterable[Operation]) -> GraphBuffer:
        raise NotImplementedError


@define(eq=False)
class Allocate(OnGraphMemory):
    node_type: ClassVar[NodeType] = NodeType.ALLOCATE

    pool: GraphPool
    size: int
    properties: bytes = b""
    access: bytes = b""
    """These two are the caller's own descriptions, which the node hands back."""
    is_instantiated: bool = False
    freed_in: set[int] = Factory(set)
    """The graphs that have had a node to free it. Destroying one changes nothing."""

    def _take_buffer(self, graph: int, earlier: Iterable[Operation]) -> GraphBuffer:
        """Addresses come round again if the nodes before this one allocate and free them."""
        before = set(earlier)
        freed = {it.ends for it in before if isinstance(it, Free) and it.ends in before}
        spare = {it.buffer.whole for it in freed if it.pool is self.pool}
        buffer = (
            self._room_in(spare, freed)
            or self._room_in(_joined(spare), freed)
            or GraphBuffer.create(self.pool, graph, self.size)
        )
        buffer.whole.tenants.append(self)
        self.growth = self.size
        return buffer

    def _room_in(self, spare: Iterable[GraphBuffer], freed: set[Allocate]) -> GraphBuffer | None:
        for whole in sorted(spare, key=lambda it: (it.capacity, -it.allocation.address)):
            if address := whole.room_for(self.size, freed):
                return whole.at(address)
        return None


def _joined(buffers: set[GraphBuffer]) -> Iterable[GraphBuffer]:
    ends: dict[tuple[Block, int], GraphBuffer] = {}
    for buffer in sorted(buffers, key=lambda it: it.allocation.address):
        block, address = buffer.allocation.block, buffer.allocation.address
        end = address + round_up(buffer.capacity, ALIGNMENT)
        whole = ends[block, end] = ends.pop((block, address), buffer)
        if whole is not buffer:
            whole.absorb(buffer)
    return ends.values()


@define(eq=False)
class Free(OnGraphMemory):
    node_type: ClassVar[NodeType] = NodeType.FREE

    process: Process
    address: int
    ends: Allocate = field(init=False)
    """The node whose allocation it frees."""

    def _take_buffer(self, graph: int, earlier: Iterable[Operation]) -> GraphBuffer:
        """Either the graph that allocates it frees it, or any number of others do, once each."""
        for pool in self.process.pools.for_graphs.values():
            if buffer := pool.buffers.get(self.address):
                self.ends = next(it for it in reversed(buffer.whole.tenants) if it.buffer is buffer)
                others = self.ends.freed_in
                require(graph not in others)
                require(not (self.ends.is_instantiated and buffer.graph == graph))
                require(not (others and buffer.graph in {graph, *others}))
                others.add(graph)
                self.growth = -self.ends.size
                return buffer
        raise CudaError(Status.INVALID_VALUE)


def account_for_launch(operations: Sequence[OnGraphMemory], *, frees_first: bool) -> None:
    own = {it.buffer for it in operations if isinstance(it, Allocate)}
    require(frees_first or not any(buffer.size_in_use for buffer in own))
    require(all(it.buffer.size_in_use or it.buffer in own for it in operations))
    before = {it.buffer: it.buffer.size_in_use for it in operations}
    try:
        _play(operations)
    except CudaError:
        _restore(before)
        raise


def reserve_apart(operations: Sequence[OnGraphMemory], executable: int, launch: Work) -> None:
    """Tell each pool how much the launch needs beyond what it leaves allocated."""
    for pool in {it.buffer.pool for it in operations}:
        levels = list(accumulate(it.growth for it in operations if it.buffer.pool is pool))
        pool.keep_apart(executable, launch, max(levels) - levels[-1])


def reserve_for(operations: Sequence[OnGraphMemory]) -> None:
    """Take from the card what a launch would, and allocate nothing. Others' frees do not count."""
    own = {it.buffer for it in operations if isinstance(it, Allocate)}
    operations = [it for it in operations if it.buffer in own]
    before = {it.buffer: it.buffer.size_in_use for it in operations}
    try:
        _play(operations)
    finally:
        _restore(before)


def _play(operations: Sequence[OnGraphMemory]) -> None:
    for operation in operations:
        if isinstance(operation, Allocate):
            operation.buffer.end_use()
    for operation in operations:
        operation.buffer.use(operation.size if isinstance(operation, Allocate) else 0)


def _restore(sizes: dict[GraphBuffer, int]) -> None:
    for buffer in sizes:
        buffer.use(0)
    for buffer, size in sizes.items():
        buffer.use(size)
