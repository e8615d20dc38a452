"""Which queued frees a pool knows a stream to follow, or the program to have seen end.

That is less than the order of the work: a driver keeps this account apart from its queues.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from attrs import Factory, define

from cudasim._model.streams import NON_BLOCKING, Event, Stream

if TYPE_CHECKING:
    from cudasim._model.context import Context


@define(eq=False)
class Tally:
    """Counts one stream's frees."""

    stream: Stream
    queued: int = 0
    ended: int = 0
    seen: int = 0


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
    """The unseen frees that each stream follows, with its own."""
    _before_events: WeakKeyDictionary[Event, _Totals] = Factory(WeakKeyDictionary)

    def add(self, stream: Stream) -> QueuedFree:
        totals = self.before.setdefault(stream, {})
        for tally in totals:
            if tally.stream is stream:
                break
        else:
            tally = Tally(stream)
        totals[tally] = tally.queued = tally.queued + 1
        return QueuedFree(tally, tally.queued)

    def follows(self, stream: Stream, free: QueuedFree) -> bool:
        return self.before.get(stream, {}).get(free.tally, 0) >= free.number

    def take_turn(self, stream: Stream) -> None:
        """For work that queues behind the legacy stream, or in it behind the blocking ones."""
        if stream.legacy:
            for other in list(self.before):
                if other is not stream and other.context is stream.context and _blocks(other):
                    self._follow(stream, self.before[other])
        elif _blocks(stream):
            self.join(stream, [stream.context.legacy_stream])

    def join(self, stream: Stream, others: Iterable[Stream]) -> None:
        for other in others:
            self._follow(stream, self.before.get(other, {}))

    def merge(self, stream: Stream, lanes: Iterable[Stream]) -> None:
        """At the end of a graph's launch. Its lanes start the next one afresh."""
        for lane in lanes:
            self._follow(stream, self.before.pop(lane, {}))

    def record(self, event: Event, stream: Stream) -> None:
        if self.before:
            self.take_turn(stream)
            self._before_events[event] = dict(self.before.get(stream, {}))

    def wait(self, stream: Stream, event: Event) -> None:
        self._follow(stream, self._before_events.get(event, {}))

    def see(self, awaited: Stream | Event | Context) -> None:
        """A context does not stand for its green contexts."""
        if isinstance(awaited, Event):
            covered = [self._before_events.get(awaited, {})]
        else:
            if isinstance(awaited, Stream) and awaited.legacy:
                self.take_turn(awaited)
            covered = [self.before[stream] for stream in self._streams_of(awaited)]
        for totals in covered:
            for tally, total in totals.items():
                tally.seen = max(tally.seen, total)
        self._drop_seen()

    def close(self, owner: Stream | Context) -> None:
        """Its own frees need no synchronise from now on."""
        for stream in self._streams_of(owner):
            for tally in self.before.pop(stream):
                if tally.stream is stream:
                    tally.seen = tally.queued
        self._drop_seen()

    def _streams_of(self, owner: Stream | Context) -> list[Stream]:
        return [it for it in self.before if owner is it or owner is it.context]

    def _follow(self, stream: Stream, totals: _Totals) -> None:
        for tally, total in totals.items():
            if total > tally.seen:
                own = self.before.setdefault(stream, {})
                own[tally] = max(own.get(tally, total), total)

    def _drop_seen(self) -> None:
        before, self.before = self.before, {}
        for stream, totals in before.items():
            self._follow(stream, totals)


def _blocks(stream: Stream) -> bool:
    return not stream.flags & NON_BLOCKING
