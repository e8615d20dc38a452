"""A graph's nodes and edges."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from attrs import Factory, define

from cudasim._model.graphs.memory import OnGraphMemory
from cudasim._model.handles import Handles, Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.operations import NodeType, Operation
from cudasim._model.status import CudaError, Status, in_place_of_crash, require

if TYPE_CHECKING:
    from cudasim._model.graphs.conditions import Condition

PLAIN_EDGE = bytes(8)
DEEPEST_NESTING = 64
_PROGRAMMATIC_PORT = 1

Edges = Mapping["Node", bytes]
"""Nodes to depend on, each with the ports and type of its edge."""


@define(eq=False)
class UserObject(Resource):
    """The program's own resource, which graphs keep alive by counting."""

    kind: ClassVar[Kind] = Kind.USER_OBJECT

    _handles: Handles
    _destroy: Callable[[], None]
    references: int

    def release(self, count: int) -> None:
        self.references -= count
        if self.references <= 0 and self.handle in self._handles.live:
            self._handles.destroy(self)
            self._destroy()


@define(eq=False)
class Node(Resource):
    kind: ClassVar[Kind] = Kind.GRAPH_NODE

    graph: Graph
    operation: Operation
    dependencies: dict[Node, bytes] = Factory(dict)
    dependents: dict[Node, None] = Factory(dict)

    def replace(self, operation: Operation) -> None:
        require(operation.node_type is self.operation.node_type)
        self.graph.admit(operation, self.dependencies)
        self.dispose()
        self.operation = operation

    def dispose(self) -> None:
        if isinstance(self.operation, Nested | OnGraphMemory):
            self.operation.leave_graph()


@define(eq=False)
class Graph(Resource):
    kind: ClassVar[Kind] = Kind.GRAPH

    handles: Handles
    nodes: dict[Node, None] = Factory(dict)
    user_objects: dict[UserObject, int] = Factory(dict)
    conditions: dict[int, Condition] = Factory(dict)
    """Those that were created for it, by handle."""
    clones: dict[int, Node] = Factory(dict)
    """If it is a clone: its nodes, by the handles of their originals."""
    parent: Graph | None = None
    is_body: bool = False
    """Whether a conditional node owns it."""
    is_being_captured: bool = False
    executables: int = 0
    """How many of those that were made from it are alive."""
    is_claimed: bool = False
    """Whether an executable has its memory."""
    _roots: dict[Node, None] = Factory(dict)
    _leaves: dict[Node, None] = Factory(dict)

    @classmethod
    def create(cls, handles: Handles) -> Graph:
        return handles.add(cls(handles))

    @property
    def has_memory_nodes(self) -> bool:
        return any(isinstance(node.operation, OnGraphMemory) for node in self.all_nodes())

    @property
    def has_conditionals(self) -> bool:
        return any(node.operation.node_type is NodeType.CONDITIONAL for node in self.all_nodes())

    def depth(self) -> int:
        return 1 + max((child.depth() for child in self._children()), default=0)

    def lineage(self) -> list[Graph]:
        """Itself, and then each graph that it is nested in."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def family(self) -> Iterator[Graph]:
        """Itself, and each graph that is nested in it."""
        yield self
        for child in self._children():
            yield from child.family()

    def all_nodes(self) -> Iterator[Node]:
        return (node for graph in self.family() for node in graph.nodes)

    def _children(self) -> Iterator[Graph]:
        for node in self.nodes:
            if isinstance(node.operation, Nested):
                yield from node.operation.graphs

    def roots(self) -> list[Node]:
        """The nodes with no dependencies, the latest to become one first."""
        return list(reversed(self._roots))

    def leaves(self) -> list[Node]:
        """Likewise, those with no dependents."""
        return list(reversed(self._leaves))

    def edges(self) -> list[tuple[Node, Node]]:
        return [(earlier, later) for earlier in self.nodes for later in earlier.dependents]

    def add(self, operation: Operation, dependencies: Edges) -> Node:
        for earlier, edge in dependencies.items():
            check_edge(earlier.operation, operation, edge)
        self.admit(operation, dependencies)
        node = self.handles.add(Node(self, operation))
        self.nodes[node] = self._roots[node] = self._leaves[node] = None
        for earlier, edge in dependencies.items():
            self.connect(earlier, node, edge)
        return node

    def admit(self, operation: Operation, dependencies: Edges) -> None:
        if isinstance(operation, OnGraphMemory):
            # A body's are refused only at instantiation.
            require(self.parent is None or self.is_body, Status.NOT_SUPPORTED)
            earlier = (node.operation for node in with_ancestors(dependencies))
            operation.enter_graph(self.handle, earlier)
        elif isinstance(operation, Nested):
            operation.enter(self)

    def remove(self, node: Node) -> None:
        require(not self.is_being_captured, Status.ILLEGAL_STATE)
        require(not self.has_memory_nodes, Status.NOT_SUPPORTED)
        for earlier in list(node.dependencies):
            self.disconnect(earlier, node)
        for later in list(node.dependents):
            self.disconnect(node, later)
        del self.nodes[node], self._roots[node], self._leaves[node]
        self.handles.destroy(node)

    def connect(self, earlier: Node, later: Node, edge: bytes) -> None:
        later.dependencies[earlier] = edge
        earlier.dependents[later] = None
        self._roots.pop(later, None)
        self._leaves.pop(earlier, None)

    def disconnect(self, earlier: Node, later: Node) -> None:
        del later.dependencies[earlier], earlier.dependents[later]
        if not later.dependencies:
            self._roots[later] = None
        if not earlier.dependents:
            self._leaves[earlier] = None

    def clone(self) -> Graph:
        """It keeps every order, so that it can update the original's executable."""
        is_unique = self.has_memory_nodes or self.has_conditionals
        require(not (is_unique or self.is_body), Status.NOT_SUPPORTED)
        require(not any(it.conditions for it in self.family()), Status.NOT_SUPPORTED)
        copy = Graph.create(self.handles)
        for node in self.nodes:
            operation = node.operation
            if isinstance(operation, Child):
                operation = Child(operation.graph)
            copy.clones[node.handle] = copy.add(operation, {})
        twins = {node: copy.clones[node.handle] for node in self.nodes}
        for node, twin in twins.items():
            twin.dependencies = {twins[it]: edge for it, edge in node.dependencies.items()}
            twin.dependents = {twins[it]: None for it in node.dependents}
        copy._roots = {twins[it]: None for it in self._roots}
        copy._leaves = {twins[it]: None for it in self._leaves}
        for user_object, count in self.user_objects.items():
            copy.retain(user_object, count)
        return copy

    def retain(self, user_object: UserObject, count: int) -> None:
        user_object.references += count
        self.user_objects[user_object] = self.user_objects.get(user_object, 0) + count

    def in_order(self) -> list[Node]:
        """Each node after those that it depends on. Those in or after a cycle are left out."""
        waiting = {node: len(node.dependencies) for node in self.nodes}
        ordered = [node for node, count in waiting.items() if not count]
        for node in ordered:
            for later in node.dependents:
                waiting[later] -= 1
                if not waiting[later]:
                    ordered.append(later)
        return ordered

    def dispose(self) -> None:
        for node in self.nodes:
            self.handles.destroy(node)
        for user_object, count in self.user_objects.items():
            user_object.release(count)
        for condition in self.conditions.values():
            condition.let_go()


def check_edge(earlier: Operation, later: Operation, edge: bytes) -> None:
    """Only a kernel has ports, and only a kernel can start before its dependency has ended."""
    from_port, _, is_programmatic = edge[:3]
    require(from_port if is_programmatic else from_port != _PROGRAMMATIC_PORT)
    require(not from_port or earlier.node_type is NodeType.KERNEL)
    require(not is_programmatic or later.node_type is NodeType.KERNEL)


def with_ancestors(nodes: Edges) -> Iterator[Node]:
    found, pending = set(nodes), list(nodes)
    while pending:
        yield (node := pending.pop())
        fresh = [earlier for earlier in node.dependencies if earlier not in found]
        found.update(fresh)
        pending += fresh


@define(eq=False)
class Nested(Operation):
    """That of a node which owns graphs."""

    @property
    def graphs(self) -> Sequence[Graph]:
        raise NotImplementedError

    def enter(self, parent: Graph) -> None:
        raise NotImplementedError

    def leave_graph(self) -> None:
        for graph in self.graphs:
            graph.handles.destroy(graph)


def check_nesting(parent: Graph, depth: int) -> None:
    if len(parent.lineage()) + depth > DEEPEST_NESTING:
        raise CudaError(Status.NOT_SUPPORTED, f"graphs may nest {DEEPEST_NESTING} deep at most")


@define(eq=False)
class Child(Nested):
    node_type: ClassVar[NodeType] = NodeType.CHILD

    graph: Graph
    """The caller's until it enters a graph, and then a clone, unless it is moved."""
    is_moved: bool = False

    @property
    def graphs(self) -> Sequence[Graph]:
        return (self.graph,)

    def enter(self, parent: Graph) -> None:
        if self.graph is parent:
            raise in_place_of_crash("a graph that is to be its own child")
        check_nesting(parent, self.graph.depth())
        if self.is_moved:
            require(self.graph.parent is None, Status.NOT_SUPPORTED)
            require(self.graph not in parent.lineage())
        else:
            self.graph = self.graph.clone()
        self.graph.parent = parent
