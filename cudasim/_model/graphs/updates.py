"""Which changes an executable can take."""

from __future__ import annotations

from collections.abc import Iterator
from enum import IntEnum
from typing import TYPE_CHECKING

from cudasim._model.copy_ends import End, InArray, Linear
from cudasim._model.graphs.conditions import Conditional
from cudasim._model.graphs.plan import Plan, Step
from cudasim._model.operations import AccessWords, Copy, Fill, Operation, RunKernel
from cudasim._model.status import CudaError, Status

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.process import Process


class Difference(IntEnum):
    """Why an update is refused, in the driver's numbers."""

    TOPOLOGY = 2
    NODE_TYPE = 3
    PARAMETERS = 5
    NOT_SUPPORTED = 6
    FUNCTION = 7
    ATTRIBUTES = 8


class Mismatch(CudaError):
    def __init__(self, difference: Difference, node: int = 0, from_node: int = 0) -> None:
        super().__init__(Status.GRAPH_EXEC_UPDATE_FAILURE)
        self.details = difference, node, from_node


def adopt(old: Plan, new: Plan, uses_node_priority: bool) -> None:
    """Each step takes its counterpart's operation, if all can."""
    pairs = list(_all_pairs(old, new))
    for was, now in pairs:
        if found := difference(was.operation, now.operation, uses_node_priority):
            raise Mismatch(found, now.node)
    old.user_objects = new.user_objects
    for was, now in pairs:
        was.operation = now.operation
        for plan, counterpart in zip(was.plans, now.plans, strict=True):
            plan.user_objects = counterpart.user_objects


def _all_pairs(old: Plan, new: Plan) -> Iterator[tuple[Step, Step]]:
    for was, now in _pairs(old, new):
        yield was, now
        if len(was.plans) == len(now.plans):  # or else the nodes themselves differ
            for plans in zip(was.plans, now.plans, strict=True):
                yield from _all_pairs(*plans)


def _pairs(old: Plan, new: Plan) -> list[tuple[Step, Step]]:
    """The leaves pair off in order, and from there, breadth first, each pair's dependencies."""
    if len(old.steps) != len(new.steps) or len(old.leaves) > len(new.leaves):
        raise Mismatch(Difference.TOPOLOGY)
    if len(new.leaves) > len(old.leaves):
        raise Mismatch(Difference.TOPOLOGY, new.steps[new.leaves[len(old.leaves)]].node)
    pairs = list(zip(old.leaves, new.leaves, strict=True))
    partners, taken = dict(pairs), set(new.leaves)
    for old_place, new_place in pairs:
        was, now = old.steps[old_place], new.steps[new_place]
        if len(was.after) != len(now.after):
            raise Mismatch(Difference.TOPOLOGY, now.node)
        for earlier, counterpart in zip(was.after, now.after, strict=True):
            if earlier not in partners and counterpart not in taken:
                partners[earlier] = counterpart
                taken.add(counterpart)
                pairs.append((earlier, counterpart))
            if partners.get(earlier) != counterpart or was.after[earlier] != now.after[counterpart]:
                raise Mismatch(Difference.TOPOLOGY, now.node, new.steps[counterpart].node)
    return [(old.steps[place], new.steps[partners[place]]) for place in old.order]


def difference(was: Operation, now: Operation, uses_node_priority: bool) -> Difference | None:
    if was.node_type is not now.node_type:
        return Difference.NODE_TYPE
    has_moved = _place(was) is not _place(now) and not _is_free_to_move(now)
    if not has_moved and _form(was, uses_node_priority) == _form(now, uses_node_priority):
        return None
    if isinstance(was, RunKernel):
        return Difference.FUNCTION if has_moved else Difference.ATTRIBUTES
    return Difference.NOT_SUPPORTED if isinstance(was, Conditional) else Difference.PARAMETERS


def _place(operation: Operation) -> Context | None:
    """Only to a kernel is a green context another than its primary."""
    if isinstance(operation, RunKernel):
        return operation.context
    context = operation.context_to_run_in()
    return context.home if context else None


def owner_of(process: Process, *ends: End) -> Context | None:
    """The first context that has the memory of one of a copy's or a set's ends."""
    found = (
        it.array.memory if isinstance(it, InArray) else process.memory.find(it.address)
        for it in ends
    )
    return next((it.context for it in found if it and it.context), None)


def _is_free_to_move(operation: Operation) -> bool:
    """A pool's memory ties its node to no context."""
    match operation:
        case Copy(context=context, target=target, source=source):
            return not owner_of(context.process, target, source)
        case Fill(context=context, target=target):
            return not owner_of(context.process, target)
    return False


def _form(operation: Operation, uses_node_priority: bool) -> object:
    """What an update may not change. One row can have any length."""
    match operation:
        case RunKernel(shape=shape):
            return shape.cooperative, operation.priority if uses_node_priority else None
        case Copy(target=target, source=source, box=box) if box.volume != box.width:
            return target, source, box
        case Copy(target=target, source=source):
            return [end.claimed if isinstance(end, Linear) else None for end in (target, source)]
        case Fill(target=target, pattern=pattern, box=box) if box.height > 1:
            return box, target.pitch, len(pattern)
        case AccessWords(count=count, accesses=accesses):
            return count, [(access.condition is None, access.size) for access in accesses]
        case Conditional(control=control, size=size):
            return control, size
    return None
