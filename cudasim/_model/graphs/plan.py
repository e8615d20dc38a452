"""A snapshot of a graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from attrs import Factory, define

from cudasim._model.graphs.conditions import Condition
from cudasim._model.graphs.graph import Graph, Nested, Node, UserObject
from cudasim._model.operations import NodeType, Operation
from cudasim._model.streams import NON_BLOCKING, Stream

if TYPE_CHECKING:
    from cudasim._model.context import Context

_WITHOUT_WORK = NodeType.EMPTY, NodeType.CHILD


@define(eq=False)
class Step:
    node: int
    """The handle of the node that it was made from."""
    operation: Operation
    after: dict[int, bytes]
    """Places in the plan, each with its edge's data."""
    plans: list[Plan] = Factory(list)
    """Of the graphs that the node owns."""
    enabled: bool = True
    lane: Stream | None = None
    """For a step that starts a chain. Kept, so that many launches do not make many streams."""

    @classmethod
    def of(cls, node: Node, operation: Operation, after: dict[int, bytes]) -> Step:
        graphs = operation.graphs if isinstance(operation, Nested) else ()
        return cls(node.handle, operation, after, [Plan.of(graph) for graph in graphs])

    def own_lane(self, context: Context, priority: int) -> Stream:
        if self.lane is None or (self.lane.context, self.lane.priority) != (context, priority):
            self.lane = Stream(context, 0, NON_BLOCKING, priority)
        return self.lane


@define(eq=False)
class Plan:
    steps: list[Step] = Factory(list)
    """As the graph lists its nodes."""
    order: list[int] = Factory(list)
    leaves: list[int] = Factory(list)
    user_objects: list[UserObject] = Factory(list)
    conditions: list[Condition] = Factory(list)
    """These include those of the graphs in it."""

    @classmethod
    def of(cls, graph: Graph) -> Plan:
        places = {node: place for place, node in enumerate(graph.nodes)}
        order = [places[node] for node in graph.in_order()]
        steps = [
            Step.of(
                node, node.operation, {places[it]: edge for it, edge in node.dependencies.items()}
            )
            for node in graph.nodes
        ]
        leaves = [places[it] for it in graph.leaves()]
        conditions = [it for member in graph.family() for it in member.conditions.values()]
        return cls(steps, order, leaves, list(graph.user_objects), conditions)

    @property
    def is_empty(self) -> bool:
        """If so, a launch does not even take a place in its stream."""
        return all(
            not it.enabled or it.operation.node_type in _WITHOUT_WORK for it in self.all_steps()
        )

    def all_steps(self) -> Iterator[Step]:
        """In an order in which they could run."""
        for place in self.order:
            step = self.steps[place]
            yield step
            for plan in step.plans:
                yield from plan.all_steps()

    def all_user_objects(self) -> list[UserObject]:
        plans = [self, *(plan for step in self.all_steps() for plan in step.plans)]
        return [it for plan in plans for it in plan.user_objects]
