"""Putting a plan's work in streams."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial

from attrs import Factory, define

from cudasim._model.address_space import DEVICE_ADDRESSES
from cudasim._model.copy_ends import InArray, Linear
from cudasim._model.graphs.conditions import Conditional, ConditionalRun
from cudasim._model.graphs.memory import graph_addresses
from cudasim._model.graphs.plan import Plan, Step
from cudasim._model.operations import Copy, Fill, Operation, RecordEvent, RunKernel
from cudasim._model.regions import Place, Region
from cudasim._model.status import CudaError, in_place_of_crash
from cudasim._model.streams import Stream
from cudasim._model.transfers import Box, Side, queue_copy, queue_fill
from cudasim._model.work import Work

_NOTHING = Operation()
_STAGED = (Place.PAGEABLE, Place.DEVICE), (Place.PAGEABLE, Place.MANAGED)


def addresses_in(operation: Operation) -> list[int]:
    """Those of a copy's or a set's ends that are not in arrays."""
    if isinstance(operation, Copy):
        return [it.address for it in (operation.target, operation.source) if isinstance(it, Linear)]
    return [operation.target.address] if isinstance(operation, Fill) else []


def has_array(copy: Copy) -> bool:
    return isinstance(copy.target, InArray) or isinstance(copy.source, InArray)


@define(eq=False)
class GraphLaunch:
    """Settles at once what each step will do, since a conditional node's body is queued later."""

    _uses_node_priority: bool
    freed_addresses: list[int] = Factory(list)
    """The driver launches a copy or a set of such memory all the same. Here it does nothing."""
    awaited: list[Work] = Factory(list)
    """What the launching thread has to wait for."""
    _operations: dict[Step, Operation] = Factory(dict)
    _sides: dict[Operation, tuple[Side, ...]] = Factory(dict)

    def prepare(self, steps: Iterable[Step]) -> None:
        """Raises before anything has been queued."""
        for step in steps:
            if context := step.operation.context_to_run_in():
                context.check()
            self._operations[step] = self._checked(step.operation) if step.enabled else _NOTHING

    def _checked(self, operation: Operation) -> Operation:
        if not isinstance(operation, Copy | Fill):
            operation.check()
            return operation
        try:
            sides = operation.sides() if isinstance(operation, Copy) else (operation.side(),)
        except CudaError:
            find = operation.context.process.memory.find
            freed = [
                it for it in addresses_in(operation) if it in DEVICE_ADDRESSES and not find(it)
            ]
            if not freed:
                raise
            if isinstance(operation, Copy) and has_array(operation):
                raise in_place_of_crash("a copy node with an array and freed memory") from None
            self.freed_addresses += freed
            return _NOTHING
        self._sides[operation] = sides
        return operation

    def submit(self, plan: Plan, stream: Stream) -> None:
        """Each chain of steps gets a stream of its own, so that the rest may run in any order."""
        start, frees = stream.submit(Work()), stream.context.process.pools.frees
        ends: dict[int, Work] = {}
        tails: dict[Stream, Work] = {}
        try:
            for place in plan.order:
                step = plan.steps[place]
                after = [ends[earlier] for earlier in step.after] or [start]
                lane = self._lane_for(step, stream, after[0], tails)
                if isinstance(step.operation, RecordEvent):
                    frees.take_turn(stream)
                frees.join(lane, [it.stream for it in after])
                last = lane.submit(Work(), after)
                try:
                    self._submit_step(step, lane)
                finally:  # a child may be refused half way
                    ends[place] = tails[lane] = lane.queue[-1] if lane.queue else last
        finally:
            stream.submit(Work(), list(tails.values()))
            frees.merge(stream, tails)

    def _lane_for(
        self, step: Step, stream: Stream, after: Work, tails: dict[Stream, Work]
    ) -> Stream:
        operation, priority, lane = self._operations[step], stream.priority, after.stream
        context = operation.context_to_run_in() or stream.context
        if self._uses_node_priority and isinstance(operation, RunKernel):
            priority = operation.priority
        if tails.get(lane) is after and (lane.context, lane.priority) == (context, priority):
            return lane
        return step.own_lane(context, priority)

    def _submit_step(self, step: Step, lane: Stream) -> None:
        operation = self._operations[step]
        if isinstance(operation, Conditional):
            bodies = [partial(self._submit_body, body) for body in step.plans]
            ConditionalRun(operation, bodies).submit(lane)
        elif step.plans:
            self.submit(step.plans[0], lane)
        elif isinstance(operation, Copy):
            target, source = self._sides[operation]
            self._submit_copy(lane, target, source, operation.box)
        elif isinstance(operation, Fill):
            queue_fill(lane, self._sides[operation][0], operation.box, operation.pattern)
        else:
            operation.submit(lane)

    def _submit_copy(self, lane: Stream, target: Side, source: Side, box: Box) -> None:
        """The launch reads pageable memory at once, unless an earlier copy may be writing it."""
        places = source.region.place, target.region.place
        if places in _STAGED and not self.awaited:
            size = box.span(source.pitch, source.slice_pitch)
            staged = Region.holding(size)
            staged.copy_from(0, source.region, 0, size)
            queue_copy(lane, target, source._replace(region=staged), box)
            return
        work = queue_copy(lane, target, source, box)
        if Place.PAGEABLE in places or places == (Place.PINNED, Place.PINNED):
            self.awaited.append(work)

    def _submit_body(self, body: Plan, lane: Stream) -> None:
        with graph_addresses(lane.context.process):
            self.submit(body, lane)
