"""Which node an instantiation blames for a cycle."""

from cudasim._model.graphs.graph import Graph, Node
from cudasim._model.operations import NodeType


def node_on_a_cycle(graph: Graph) -> Node | None:
    if len(graph.in_order()) == len(graph.nodes):
        return None
    return _empty_node_that_follows_itself(graph) or _where_a_search_closes(graph)


def _empty_node_that_follows_itself(graph: Graph) -> Node | None:
    """The driver first takes empty nodes out, oldest first, unless they both join and fork."""
    before = {node: set(node.dependencies) for node in graph.nodes}
    after = {node: set(node.dependents) for node in graph.nodes}
    for node in graph.nodes:
        is_empty = node.operation.node_type is NodeType.EMPTY
        if is_empty and min(len(before[node]), len(after[node])) <= 1:
            if node in before[node]:
                return node
            for earlier in before[node]:
                after[earlier] = (after[earlier] - {node}) | after[node]
            for later in after[node]:
                before[later] = (before[later] - {node}) | before[node]
    return None


def _where_a_search_closes(graph: Graph) -> Node:
    """Depth first along the edges, from each node in turn."""
    path: dict[Node, None] = {}
    finished = set()
    choices = [iter(graph.nodes)]
    while (node := next(choices[-1], None)) not in path:
        if node is None:
            choices.pop()
            finished.add(path.popitem()[0])
        elif node not in finished:
            path[node] = None
            choices.append(iter(node.dependents))
    assert node
    return node
