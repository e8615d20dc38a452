"""What a program can put in a stream, described so that a graph can hold it and run it again."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from attrs import define

from cudasim._model import transfers
from cudasim._model.copy_ends import End, Linear
from cudasim._model.launches import Shape, submit_launch
from cudasim._model.lifetimes import Kind
from cudasim._model.modules import Function
from cudasim._model.regions import Region
from cudasim._model.status import CudaError, Status, require
from cudasim._model.streams import Event, Stream
from cudasim._model.transfers import Box, Side
from cudasim._model.work import Action, Gate, HostCallback, Work

if TYPE_CHECKING:
    from cudasim._model.context import Context

PRIORITY = 8
HostFunction = ctypes.CFUNCTYPE(None, ctypes.c_uint64)


class NodeType(IntEnum):
    KERNEL = 0
    COPY = 1
    SET = 2
    HOST = 3
    CHILD = 4
    EMPTY = 5
    EVENT_WAIT = 6
    EVENT_RECORD = 7
    ALLOCATE = 10
    FREE = 11
    WORDS = 12
    CONDITIONAL = 13


@define(eq=False)
class Operation:
    """By itself, nothing. Graphs share operations, so one does not change once it is in a node."""

    node_type: ClassVar[NodeType] = NodeType.EMPTY

    def context_to_run_in(self) -> Context | None:
        """None if any will do."""
        return None

    def check(self) -> None:
        """Raise what `submit` would."""

    def submit(self, stream: Stream) -> None:
        """Queue its work."""

    def perform(self, stream: Stream) -> None:
        """Queue it, or if the stream is capturing, add it to the graph."""
        if capture := stream.capturing():
            capture.add(stream, self)
        else:
            self.submit(stream)


@define(eq=False)
class InContext(Operation):
    context: Context

    def context_to_run_in(self) -> Context | None:
        return self.context


@define(eq=False)
class RunKernel(InContext):
    node_type: ClassVar[NodeType] = NodeType.KERNEL

    function: Function
    shape: Shape
    parameters: bytes
    hints: Mapping[int, bytes] = MappingProxyType({})
    """Launch attributes that a graph node keeps, by id."""

    @property
    def priority(self) -> int:
        return int.from_bytes(self.hints.get(PRIORITY, b""), "little", signed=True)

    def perform(self, stream: Stream) -> None:
        if stream.context.process.captures:
            priority = stream.priority.to_bytes(4, "little", signed=True)
            self.hints = {**stream.attributes, PRIORITY: priority, **self.hints}
            Operation.perform(self, stream)
        else:
            submit_launch(self.function, stream, self.shape, self.parameters)

    def check(self) -> None:
        require(self.function.handle in self.context.process.handles.live, Status.INVALID_HANDLE)

    def submit(self, stream: Stream) -> None:
        submit_launch(self.function, stream, self.shape, self.parameters)


@define(eq=False)
class Copy(InContext):
    node_type: ClassVar[NodeType] = NodeType.COPY

    target: End
    source: End
    box: Box

    def sides(self) -> tuple[Side, Side]:
        context, box = self.context, self.box
        target = self.target.side(context, box, write=True)
        return target, self.source.side(context, box, write=False)

    def check(self) -> None:
        require(self.box.volume)
        self.sides()

    def submit(self, stream: Stream) -> None:
        transfers.queue_copy(stream, *self.sides(), self.box)


@define(eq=False)
class Fill(InContext):
    node_type: ClassVar[NodeType] = NodeType.SET

    target: Linear
    pattern: bytes
    box: Box
    excess: int = 0
    """The bits of a node's value that do not fit in an element, which it still hands back."""

    def side(self) -> Side:
        return self.target.side(self.context, self.box, write=True)

    def check(self) -> None:
        require(self.box.volume)
        self.side()

    def submit(self, stream: Stream) -> None:
        transfers.queue_fill(stream, self.side(), self.box, self.pattern)


@define(eq=False)
class CallHost(Operation):
    node_type: ClassVar[NodeType] = NodeType.HOST

    address: int
    data: int

    def submit(self, stream: Stream) -> None:
        function = HostFunction(self.address)
        stream.submit(HostCallback(lambda _: function(self.data), runs_after_fault=False))


@define(eq=False)
class OnEvent(Operation):
    event: Event


class RecordEvent(OnEvent):
    node_type: ClassVar[NodeType] = NodeType.EVENT_RECORD

    def submit(self, stream: Stream) -> None:
        self.event.captured = None
        self.event.record_in(stream)


class AwaitEvent(OnEvent):
    node_type: ClassVar[NodeType] = NodeType.EVENT_WAIT

    def submit(self, stream: Stream) -> None:
        """Unlike work, a wait in a blocking stream does not queue behind the legacy stream."""
        stream.context.process.pools.frees.wait(stream, self.event)
        records = self.event.records()
        if records and stream.legacy:
            stream.submit(Work(), records)
        elif records:
            wait = Work()
            wait.stream, wait.after = stream, records
            stream.context.process.scheduler.enqueue(wait)


Condition = Callable[[int, int, int], object]
"""Given the word, the caller's value and a mask of the word's bits."""


@define(eq=False)
class _WordWait(Gate):
    _touch: Callable[[], None]

    def run(self) -> bool:
        self._touch()
        return True


class WordAccess(NamedTuple):
    address: int
    size: int
    value: int
    condition: Condition | None
    """What to wait for. With none, the value is written."""

    def work(self, context: Context) -> Work:
        address, size, value, condition = self
        process = context.process
        require(address % size == 0)
        allocation = process.memory.find(address)
        if allocation is None or allocation.kind in (Kind.MANAGED_MEMORY, Kind.POOL_MEMORY):
            raise CudaError(Status.INVALID_VALUE)
        word = Region.inside(allocation, address, 1, write=False)  # the rest may lie beyond it
        word.pieces[0] = word.pieces[0]._replace(size=size)
        is_writable = allocation.block.writable

        def is_lost() -> bool:
            return process.memory.overlapping(address) is None

        def touch() -> None:
            """Only the device finds out that it cannot."""
            cause = f"a stream used the word at {address:#x}"
            if is_lost():
                process.fail(Status.LAUNCH_FAILED, f"{cause}, which is no longer mapped")
            elif condition is None and not is_writable:
                process.fail(Status.LAUNCH_FAILED, f"{cause}, which it may only read")
            elif condition is None and word.still_exists():
                word.write(value.to_bytes(size, "little"))

        if condition is None:
            return Action(touch)

        def is_open() -> bool:
            if is_lost():
                return True
            return word.still_exists() and bool(
                condition(int.from_bytes(word.read(size), "little"), value, 256**size - 1)
            )

        description = f"a stream's wait for the word at {address:#x}, which nothing has set"
        return _WordWait(is_open, description, touch)


@define(eq=False)
class AccessWords(InContext):
    node_type: ClassVar[NodeType] = NodeType.WORDS

    accesses: list[WordAccess]
    count: int
    as_given: bytes
    """The caller's own description, which a graph node hands back."""

    def check(self) -> None:
        """The driver looks at a node's memory only when it is launched."""
        require(all(access.address % access.size == 0 for access in self.accesses))

    def submit(self, stream: Stream) -> None:
        """Even an empty batch takes a place in its stream."""
        for work in [access.work(self.context) for access in self.accesses] or [Work()]:
            stream.submit(work)
