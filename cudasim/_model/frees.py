"""Which queued frees a pool knows a stream to follow, or the program to have seen end.

That is less than the order of the work: a driver keeps this account apart from its queues.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from attrs import Factory, define, field

from cudasim._model.streams import NON_BLOCKING, Event, Stream

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.work import Work


@define(eq=False)
class Tally:
    """Counts one stream's frees."""

    stream: Stream
    queued: int = 0
    ended: int = 0
    seen: int = 0
    latest: Work = field(init=False)


class QueuedFree(NamedTuple):
    tally: Tally
    number: int

    @property
    def has_ended(self) -> bool:
        return self.number <= self.tally.ended

    @property
    def is_seen(self) -> bool:
        return self.number <= self.tally.seen


_Totals: TypeAlias = dict[Tally, int]


@define(eq=False)
class FreeOrder:
    before: dict[Stream, _Totals] = Factory(dict)
    """The frees that each stream follows, with its own. Those that have been seen may be gone."""
    _before_events: WeakKeyDictionary[Event, _Totals] = Factory(WeakKeyDictionary)
    _ahead: dict[Stream, None] = Factory(dict)
    """The blocking streams that may follow more than the legacy stream does."""

    def add(self, stream: Stream) -> QueuedFree:
        totals = self.before.setdefault(stream, {})
        for tally in totals:
            if tally.stream is stream:
                break
        else:
            tally = Tally(stream)
        totals[tally] = tally.queued = tally.queued + 1
        self._note_lead(stream)
        return QueuedFree(tally, tally.queued)

    def follows(self, stream: Stream, free: QueuedFree) -> bool:
        return self.before.get(stream, {}).get(free.tally, 0) >= free.number

    def take_turn(self, stream: Stream) -> None:
        """For work that queues behind the legacy stream, or in it behind the blocking ones."""
        if stream.legacy:
            for other in [it for it in self._ahead if it.context is stream.context]:
                self.join(stream, [other])
                del self._ahead[other]
        elif is_blocking(stream):
            self.join(stream, [stream.context.legacy_stream])

    def join(self, stream: Stream, others: Iterable[Stream]) -> None:
        for other in others:
            self._follow(stream, self.before.get(other, {}))

    def merge(self, stream: Stream, lanes: Iterable[Stream]) -> None:
        """At the end of a graph's launch. Its lanes start the next one afresh."""
        for lane in lanes:
            self._follow(stream, self.before.pop(lane, {}))
        self._note_lead(stream)

    def record(self, event: Event, stream: Stream) -> None:
        if self.before:
            self.take_turn(stream)
            self._before_events[event] = dict(self.before.get(stream, {}))

    def wait(self, stream: Stream, event: Event) -> None:
        self._follow(stream, self._before_events.get(event, {}))
        self._note_lead(stream)

    def see(self, awaited: Stream | Event | Context) -> None:
        """A context does not stand for its green contexts."""
        if isinstance(awaited, Event):
            covered = [self._before_events.get(awaited, {})]
        elif isinstance(awaited, Stream):
            if awaited.legacy:
                self.take_turn(awaited)
            covered = [self._remove(awaited)]
        else:
            covered = [self._remove(it) for it in list(self.before) if it.context is awaited]
        for totals in covered:
            for tally, total in totals.items():
                tally.seen = max(tally.seen, total)

    def _remove(self, stream: Stream) -> _Totals:
        self._ahead.pop(stream, None)
        return self.before.pop(stream, {})

    def _note_lead(self, stream: Stream) -> None:
        if is_blocking(stream) and not stream.legacy and stream in self.before:
            self._ahead[stream] = None

    def _follow(self, stream: Stream, totals: _Totals) -> None:
        own = self.before.get(stream, {})
        more = {it: total for it, total in totals.items() if total > own.get(it, it.seen)}
        if more:
            self.before[stream] = {it: total for it, total in own.items() if total > it.seen} | more


def is_blocking(stream: Stream) -> bool:
    return not stream.flags & NON_BLOCKING
