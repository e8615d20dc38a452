"""Putting a plan's work in streams."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import partial

from attrs import Factory, define

from cudasim._model.address_space import DEVICE_ADDRESSES
from cudasim._model.copy_ends import Linear
from cudasim._model.graphs.conditions import Conditional, ConditionalRun
from cudasim._model.graphs.memory import graph_addresses
from cudasim._model.graphs.plan import Plan, Step
from cudasim._model.operations import Copy, Fill, Operation, RunKernel
from cudasim._model.regions import Place, Region
from cudasim._model.status import CudaError
from cudasim._model.streams import Stream
from cudasim._model.transfers import Box, Side, queue_copy, queue_fill
from cudasim._model.work import Work

_NOTHING = Operation()


def addresses_in(operation: Operation) -> list[int]:
    """Those of a copy's or a set's ends that are not in arrays."""
    if isinstance(operation, Copy):
        return [it.address for it in (operation.target, operation.source) if isinstance(it, Linear)]
    return [operation.target.address] if isinstance(operation, Fill) else []


@define(eq=False)
class GraphLaunch:
    """Settles at once what each step will do, since a conditional node's body is queued later."""

    _uses_node_priority: bool
    freed_addresses: list[int] = Factory(list)
    """The driver launches a copy or a set of such memory all the same. Here it does nothing."""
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
            self.freed_addresses += freed
            return _NOTHING
        self._sides[operation] = sides
        return operation

    def submit(self, plan: Plan, stream: Stream, is_outermost: bool = False) -> list[Work]:
        """Each chain of steps gets a stream of its own, so that the rest may run in any order.

        Gives the work that the launching thread has to wait for.
        """
        start = stream.submit(Work())
        ends: dict[int, Work] = {}
        tails: dict[Stream, Work] = {}
        awaited: list[Work] = []
        for place in plan.order:
            step = plan.steps[place]
            operation = self._operations[step]
            after = [ends[earlier] for earlier in step.after] or [start]
            if isinstance(operation, Conditional) and not stream.context.process.settings.seed:
                after += [ends[it] for it in ends if _may_set(plan.steps[it], operation)]
            context = operation.context_to_run_in() or stream.context
            priority, lane = stream.priority, after[0].stream
            if self._uses_node_priority and isinstance(operation, RunKernel):
                priority = operation.priority
            continues_chain = tails.get(lane) is after[0]
            if not continues_chain or (lane.context, lane.priority) != (context, priority):
                lane = step.own_lane(context, priority)
            last = lane.submit(Work(), after)
            awaited += self._submit_step(step, lane, is_outermost and not step.after)
            ends[place] = tails[lane] = lane.queue[-1] if lane.queue else last
        stream.submit(Work(), list(tails.values()))
        return awaited

    def _submit_step(self, step: Step, lane: Stream, is_first: bool) -> list[Work]:
        operation = self._operations[step]
        if isinstance(operation, Conditional):
            bodies = [partial(self._submit_body, body) for body in step.plans]
            ConditionalRun(operation, bodies).submit(lane)
        elif step.plans:
            return self.submit(step.plans[0], lane)
        elif isinstance(operation, Copy):
            target, source = self._sides[operation]
            return _submit_copy(lane, target, source, operation.box, is_first)
        elif isinstance(operation, Fill):
            queue_fill(lane, self._sides[operation][0], operation.box, operation.pattern)
        else:
            operation.submit(lane)
        return []

    def _submit_body(self, body: Plan, lane: Stream) -> None:
        with graph_addresses(lane.context.process):
            self.submit(body, lane)


def _may_set(step: Step, conditional: Conditional) -> bool:
    """Without an edge it is a race, which on a GPU the earlier kernel tends to win."""
    handle = struct.pack("Q", conditional.handle)
    return isinstance(step.operation, RunKernel) and handle in step.operation.parameters


def _submit_copy(lane: Stream, target: Side, source: Side, box: Box, is_first: bool) -> list[Work]:
    """As in a stream: the host waits if it goes to pageable memory, or stays within the host's."""
    destination, origin = target.region.place, source.region.place
    if origin is Place.PAGEABLE and destination is Place.DEVICE and is_first:
        # The launch reads it. For a later node, an earlier one may yet have to write it.
        size = box.span(source.pitch, source.slice_pitch)
        staged = Region.holding(size)
        staged.copy_from(0, source.region, 0, size)
        source = source._replace(region=staged)
    work = queue_copy(lane, target, source, box)
    on_host = {destination, origin} <= {Place.PAGEABLE, Place.PINNED}
    return [work] if on_host or destination is Place.PAGEABLE else []
