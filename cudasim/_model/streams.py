"""Streams and events, and the order that they put work in."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from attrs import Factory, define

from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.status import Status, require
from cudasim._model.work import HostCallback, Work

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.graphs.capture import Capture, CapturedRecord

NON_BLOCKING = 1


@define(eq=False)
class Stream(Resource):
    kind: ClassVar[Kind] = Kind.STREAM

    context: Context
    id: int
    flags: int = 0
    priority: int = 0
    legacy: bool = False
    queue: deque[Work] = Factory(deque)
    attributes: dict[int, bytes] = Factory(dict)
    """Hints that change no result, kept as they were given."""
    capture: Capture | None = None

    def captures_behind(self) -> list[Capture]:
        """Those that the legacy stream would have to wait for, were it used."""
        captures = self.context.process.captures
        return [it for it in captures if it.holds_up_legacy_stream(self)] if self.legacy else []

    def capturing(self) -> Capture | None:
        """The capture that new work would go into. Raises if new work can go nowhere."""
        if not self.context.process.captures:
            return None
        behind = self.captures_behind()
        for capture in behind:
            capture.invalidated = True
        require(not behind, Status.STREAM_CAPTURE_IMPLICIT)
        require(not (self.capture and self.capture.invalidated), Status.STREAM_CAPTURE_INVALIDATED)
        return self.capture

    def refuse_capture(self) -> None:
        if capture := self.capture or self.capturing():
            capture.spoil(Status.STREAM_CAPTURE_UNSUPPORTED)

    def dispose(self) -> None:
        if self.capture is not None:
            self.capture.leave(self)
        self.context.process.pools.let_go(self)

    def submit(self, work: Work, after: Sequence[Work] = ()) -> Work:
        context = self.context
        work.stream = self
        work.after = [*after, *self._implicit_predecessors()] if context.busy_streams else after
        # Neither a marker nor a callback orders any free.
        if context.process.pools.frees.before and type(work) not in (Work, HostCallback):
            context.process.pools.frees.take_turn(self)
        context.process.scheduler.enqueue(work)
        return work

    def unfinished_work(self) -> list[Work]:
        """What a synchronise waits for. An idle stream does not wait for the legacy one."""
        if self.legacy:
            return self._last_of_blocking_streams()
        return [self.queue[-1]] if self.queue else []

    def _implicit_predecessors(self) -> list[Work]:
        context = self.context
        if self.legacy:
            found = [work for work in self._last_of_blocking_streams() if work.stream is not self]
        elif context.legacy_stream.queue and not self.flags & NON_BLOCKING:
            found = [context.legacy_stream.queue[-1]]
        else:
            found = []
        return [*found, context.barrier] if context.barrier else found

    def _last_of_blocking_streams(self) -> list[Work]:
        streams = self.context.busy_streams
        return [stream.queue[-1] for stream in streams if not stream.flags & NON_BLOCKING]


@define(eq=False)
class Event(Resource):
    kind: ClassVar[Kind] = Kind.EVENT

    context: Context
    flags: int
    record: Work | None = None
    """The latest record. A wait keeps the one that it saw."""
    captured: CapturedRecord | None = None
    """If the latest record was made in a capture."""

    def record_in(self, stream: Stream) -> None:
        self.record = stream.submit(Work())
        stream.context.process.pools.frees.record(self, stream)

    def records(self) -> list[Work]:
        return [self.record] if self.record else []

    def poll(self) -> None:
        self.context.poll(self.records())


def submit_apart(context: Context, after: Sequence[Work], work: Work | None = None) -> Work:
    """Work, or a marker, that follows the given work and holds up none of the program's."""
    return Stream(context, id=0, flags=NON_BLOCKING).submit(work or Work(), after)
