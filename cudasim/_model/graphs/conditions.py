"""Conditional nodes, whose bodies run as often as a kernel's word tells them to."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar

from attrs import Factory, define, field

from cudasim._model.allocations import Allocation, Heap
from cudasim._model.graphs.graph import Graph, Nested, check_nesting
from cudasim._model.graphs.memory import Held
from cudasim._model.lifetimes import Kind
from cudasim._model.operations import NodeType
from cudasim._model.regions import Region
from cudasim._model.status import CudaError, require, unsupported
from cudasim._model.streams import NON_BLOCKING, Stream
from cudasim._model.work import Action, Gate, LateStart, Work

if TYPE_CHECKING:
    from cudasim._model.context import Context

_WORD_BYTES = 4
_MOST_BODIES = 1 << 20
_TURNS_IN_A_SLICE = 64


class Control(IntEnum):
    IF = 0
    WHILE = 1
    SWITCH = 2


@define(eq=False)
class Condition(Held):
    """A word on the device. Its address is its handle, so that a kernel sets it with a store."""

    context: Context
    default: int | None
    """What each launch starts it at. With none, it keeps its value."""
    _memory: Allocation
    _word: Region
    has_node: bool = False

    @classmethod
    def create(cls, graph: Graph, context: Context, default: int | None) -> Condition:
        # In a heap of its own, since it takes none of the device's free memory.
        heap = Heap(context.process.memory, Kind.INTERNAL_MEMORY, context.device)
        block = heap.new_block(_WORD_BYTES)
        memory = heap.place(block, block.address, _WORD_BYTES)
        memory.belong_to(context.home)
        word = Region.inside(memory, memory.address, _WORD_BYTES, write=True)
        word.write(bytes(_WORD_BYTES))
        condition = graph.conditions[memory.address] = cls(context, default, memory, word)
        condition.hold()
        return condition

    @property
    def handle(self) -> int:
        return self._memory.address

    def read(self) -> int:
        return int.from_bytes(self._word.read(_WORD_BYTES), "little")

    def reset(self) -> None:
        if self.default is not None:
            self._word.write(self.default.to_bytes(_WORD_BYTES, "little"))

    def _release(self) -> None:
        if self._memory in self.context.home.allocations:
            self._memory.free()


@define(eq=False)
class Conditional(Nested):
    node_type: ClassVar[NodeType] = NodeType.CONDITIONAL

    handle: int
    control: int
    size: int
    context: Context
    bodies: list[Graph] = Factory(list)
    condition: Condition = field(init=False)
    """Found when it enters a graph, which is also when it gets its bodies."""

    @property
    def graphs(self) -> Sequence[Graph]:
        return self.bodies

    def context_to_run_in(self) -> Context | None:
        return self.context

    def enter(self, parent: Graph) -> None:
        most: dict[int, int] = {Control.IF: 2, Control.WHILE: 1, Control.SWITCH: self.size}
        require(0 < self.size <= most.get(self.control, 0))
        if self.size > _MOST_BODIES:
            raise unsupported(f"a switch of more than {_MOST_BODIES} bodies")
        owners = [graph for graph in parent.lineage() if self.handle in graph.conditions]
        require(owners)
        self.condition = owners[0].conditions[self.handle]
        require(not self.condition.has_node and self.condition.context is self.context)
        check_nesting(parent, 1)
        self.condition.has_node = True
        self.bodies = [Graph.create(parent.handles) for _ in range(self.size)]
        for body in self.bodies:
            body.parent, body.is_body = parent, True

    def leave_graph(self) -> None:
        self.condition.has_node = False
        Nested.leave_graph(self)

    def choice(self) -> int | None:
        """The body to run now, if any."""
        value = self.condition.read()
        index = value if self.control == Control.SWITCH else int(not value)
        return index if index < self.size else None


@define(eq=False)
class ConditionalRun:
    """A body can be queued only once the word is known, so a gate holds the stream meanwhile."""

    _conditional: Conditional
    _bodies: Sequence[Callable[[Stream], None]]
    """Each queues one."""
    _lane: Stream = field(init=False)
    _gate: Gate = field(init=False)
    _turns: int = 0
    _is_over: bool = False

    def submit(self, stream: Stream) -> None:
        self._lane = Stream(stream.context, 0, NON_BLOCKING, stream.priority)
        self._gate = Gate(lambda: self._is_over, "a graph's conditional node")
        if not stream.context.process.settings.seed:
            # A GPU is slow to decide, so a short kernel beside the node goes first.
            stream.submit(LateStart())
        stream.submit(self._gate, [self._submit_decision(stream)])

    def _submit_decision(self, stream: Stream) -> Work:
        decision: Work = Action(lambda: self._decide(decision), nanoseconds=0)
        return stream.submit(decision)

    def _decide(self, decision: Work) -> None:
        conditional = self._conditional
        may_run = conditional.control == Control.WHILE or not self._turns
        body = conditional.choice() if may_run else None
        if body is None:
            self._is_over = True
            return
        self._turns += 1
        self._lane.submit(Work(), [decision])
        try:
            self._bodies[body](self._lane)
        except CudaError as error:
            cause = error.notice or "the body of a conditional node could not be run"
            self._lane.context.process.fail(error.status, cause, decision)
            return
        if self._turns % _TURNS_IN_A_SLICE == 0:  # the loop may be waiting for the host
            self._lane.submit(_Pause())
        self._gate.after = [self._submit_decision(self._lane)]


@define(eq=False)
class _Pause(Work):
    """Gives up one slice, so that the host and other streams get their turn."""

    _is_over: bool = False

    def run(self) -> bool:
        was_over, self._is_over = self._is_over, True
        return was_over
