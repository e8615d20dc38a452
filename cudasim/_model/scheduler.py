"""Runs queued work when something needs it, and tells the virtual clock what the host did.

Work that nothing has asked for stays queued, and the order among the streams that may run is
drawn from a seed. Both make a missing synchronise show.
"""

from __future__ import annotations

import random
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from attrs import Factory, define, field

from cudasim._model.host import Host
from cudasim._model.streams import Stream
from cudasim._model.timing.costs import costs_of
from cudasim._model.timing.durations import run_for_timing
from cudasim._model.timing.timeline import Timeline
from cudasim._model.work import Gate, IncidentalWait, LateStart, Work

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.machine import Device
    from cudasim._model.modules import Module

# A program that never waits must not fill memory with queued work.
_BACKLOG = 4096
_MOST_UNCLAIMED = 256
_WATCHED_GATES = 32


@define(eq=False)
class Scheduler:
    _host: Host
    _seed: int
    _timeline: Timeline
    horizon: int = 0
    """The clock that kernels read: nanoseconds so far, had no two things overlapped."""
    activity: int = 0
    """Counts what has been submitted or run."""
    busy: dict[Stream, None] = Factory(dict)
    _unclaimed: dict[Stream, None] = Factory(dict)
    """Streams whose last work ran unasked. It stays in the queue until the host waits for it,
    so that virtual time does not depend on when it happened to be executed."""
    _gates: dict[Gate, None] = Factory(dict)
    """Those not yet seen open."""
    _touched: set[Device] = Factory(set)
    _queued: int = 0
    _random: random.Random = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._random = random.Random(self._seed)
        self._timeline.users += 1

    def keep_time_by(self, timeline: Timeline) -> None:
        """Before any work is submitted."""
        self._timeline = timeline

    def enqueue(self, work: Work) -> None:
        if watcher := self._host.watcher:
            watcher.submitted(work)
        stream = work.stream
        if stream in self._unclaimed:
            self._claim(stream)
        if self._gates:
            self._watch_gates(None)
        # In this order, `repair` can mend whatever an interrupt leaves.
        self.busy[stream] = stream.context.busy_streams[stream] = None
        stream.queue.append(work)
        if isinstance(work, Gate):
            self._gates[work] = None
        self._timeline.submitted(work)
        self.activity += 1
        self._queued += 1
        self._host.work_arrived()
        if self._queued % _BACKLOG == 0:
            self.advance(self.everything(), host_waits=False)

    def context_started(self, context: Context) -> None:
        device = context.device
        costs = costs_of(device.profile)
        self._spend(costs.create_context)
        if device not in self._touched:
            self._touched.add(device)
            self._spend(costs.first_touch)
            # The driver shuts down a card that no process uses, unless it is told to persist.
            persists = context.process.settings.persistence_mode
            if not persists and len(device.machine.tenants(device.gpu.card or device.gpu)) < 2:
                self._spend(costs.wake_device)

    def module_loaded(self, module: Module) -> None:
        self._spend(costs_of(module.context.device.profile).load_module)

    def _spend(self, nanoseconds: int) -> None:
        """The host is busy for this long."""
        self.horizon += nanoseconds
        self._timeline.host_spent(nanoseconds)

    def elapsed(self, start: Work, end: Work) -> int:
        """Nanoseconds between two finished markers."""
        return self._timeline.between(start, end, run_for_timing)

    def everything(self) -> list[Work]:
        return [stream.queue[-1] for stream in (*self.busy, *self._unclaimed)]

    def advance(self, goals: list[Work], host_waits: bool = True) -> bool:
        """Work towards the goals until they are done (True), stuck, or a slice has run out."""
        if type(goals) is IncidentalWait:
            host_waits = False
        if watcher := self._host.watcher:
            watcher.advancing(goals if host_waits else [])
        if self._gates:
            self._watch_gates(None)
        for goal in goals:
            while not goal.done:
                activity = self.activity
                unfinished = self._pursue(goals, host_waits)
                if (unfinished or self.activity == activity) and not self._run_others(unfinished):
                    return False
        if host_waits and goals:
            for goal in goals:
                if goal.stream in self._unclaimed and goal.stream.queue[0] is goal:
                    self._claim(goal.stream)
            self._timeline.host_waited(goals, not self.busy and not self._unclaimed)
        return True

    def can_progress(self) -> bool:
        return bool(self._runnable())

    def closed_gates(self) -> list[Gate]:
        heads = (stream.queue[0] for stream in self.busy)
        return [work for work in heads if isinstance(work, Gate) and not work.can_run()]

    def abandon(self, context: Context | None = None) -> None:
        """Drop all queued work, or one context's."""
        streams = (*self.busy, *self._unclaimed) if context is None else (*context.busy_streams,)
        for stream in streams:
            if stream in self._unclaimed:
                self._claim(stream)
            while stream.queue:
                work = stream.queue[0]
                self._retire(work, True)
                work.abandon()

    def repair(self, contexts: Iterable[Context]) -> None:
        """Rebuild the indexes from the queues, after an exception has cut a call short."""
        streams = {**self.busy, **self._unclaimed}
        for context in contexts:
            streams |= context.busy_streams
        self._queued = 0
        for stream in streams:
            queue = stream.queue
            while len(queue) > 1 and queue[0].done:
                queue.popleft()
            is_busy = bool(queue) and not queue[0].done
            for index, belongs in (
                (stream.context.busy_streams, bool(queue)),
                (self.busy, is_busy),
                (self._unclaimed, bool(queue) and not is_busy),
            ):
                if belongs:
                    index[stream] = None
                else:
                    index.pop(stream, None)
            self._queued += is_busy * len(queue)

    def _pursue(self, goals: list[Work], is_awaited: bool) -> set[Work]:
        """Take each stream that the goals need as far as they need it, or until it is held up.

        Gives the work that used up its slice.
        """
        if len(goals) == 1 and not (only := goals[0]).after and only.stream.queue[0] is only:
            is_left = only.can_run() and not self._run(only, is_awaited)  # the usual case
            return {only} if is_left else set()
        wanted: dict[Stream, list[Work]] = {}
        for goal in goals:
            if not goal.done:
                wanted.setdefault(goal.stream, []).append(goal)
        free, unfinished = list(wanted), set[Work]()
        held_by: dict[Work, list[Stream]] = {}
        draw = self._random.random
        late: list[Stream] = []
        while free or late:
            stream = free.pop(int(draw() * len(free))) if free else late.pop()
            marks = wanted[stream]
            while marks and marks[-1].done:
                marks.pop()
            if not marks:
                del wanted[stream]
                continue
            work = stream.queue[0]
            if work.after and (earlier := [each for each in work.after if not each.done]):
                held_by.setdefault(earlier[-1], []).append(stream)  # then it looks again
                for each in earlier:
                    if each.stream not in wanted:
                        free.append(each.stream)
                    wanted.setdefault(each.stream, []).append(each)
            elif free and type(work) is LateStart:
                late.append(stream)
            elif work.can_run():
                if self._run(work, is_awaited):
                    free += [stream, *held_by.pop(work, ())]
                else:
                    unfinished.add(work)
        return unfinished

    def _run_others(self, unfinished: set[Work]) -> bool:
        """The goals may be waiting on memory that any other work could write.

        True if it is worth pursuing them again at once.
        """
        others = [work for work in self._runnable() if work not in unfinished]
        # A fault in one of them abandons the rest.
        ended = [work.done or self._run(work, is_awaited=False) for work in others]
        return bool(others) and all(ended) and not unfinished

    def _runnable(self) -> list[Work]:
        heads = (stream.queue[0] for stream in self.busy)
        return [work for work in heads if all(it.done for it in work.after) and work.can_run()]

    def _run(self, work: Work, is_awaited: bool) -> bool:
        """False if it is left unfinished."""
        self.activity += 1
        if not work.run():
            return False
        if not work.done:
            self.horizon += work.duration()
            self._retire(work, is_awaited)
            if self._gates:
                self._watch_gates(work)
        return True

    def _retire(self, work: Work, is_awaited: bool) -> None:
        stream = work.stream
        if isinstance(work, Gate) and work in self._gates:
            self._note_open(work, None)
        work.done, work.after = True, ()
        self._queued -= 1
        if len(stream.queue) > 1:
            stream.queue.popleft()
            return
        del self.busy[stream]
        self._unclaimed[stream] = None
        if is_awaited:
            self._claim(stream)
        elif len(self._unclaimed) > _MOST_UNCLAIMED:
            self._claim(next(iter(self._unclaimed)))

    def _claim(self, stream: Stream) -> None:
        stream.queue.clear()
        del self._unclaimed[stream], stream.context.busy_streams[stream]

    def _watch_gates(self, cause: Work | None) -> None:
        """Tell the clock what opened each gate: the work that has just run, or else the host."""
        for gate in list(islice(self._gates, _WATCHED_GATES)):
            if gate.can_run():
                self._note_open(gate, cause)

    def _note_open(self, gate: Gate, cause: Work | None) -> None:
        self._timeline.opened(gate, cause)
        del self._gates[gate]
