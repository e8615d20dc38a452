"""Which node an instantiation blames for a cycle."""

from cudasim._model.graphs.graph import Child, Graph, Node
from cudasim._model.operations import NodeType


def node_on_a_cycle(graph: Graph) -> Node | None:
    if all(map(_is_bare_child, graph.nodes.keys() - graph.in_order())):
        return None
    return _empty_node_that_follows_itself(graph) or _where_a_search_closes(graph)


def _is_bare_child(node: Node) -> bool:
    """It vanishes when children are spliced in, and a ring of such nodes with it."""
    return isinstance(node.operation, Child) and not node.operation.graph.nodes


def _empty_node_that_follows_itself(graph: Graph) -> Node | None:
    """The driver first takes empty nodes out, oldest first, unless they both join and fork."""
    before = {node: set(node.dependencies) for node in graph.nodes}
    after = {node: set(node.dependents) for node in graph.nodes}

    def take_out(node: Node) -> None:
        for earlier in before[node]:
            after[earlier] = (after[earlier] - {node}) | after[node]
        for later in after[node]:
            before[later] = (before[later] - {node}) | before[node]

    for node in filter(_is_bare_child, graph.nodes):
        take_out(node)
    for node in graph.nodes:
        is_empty = node.operation.node_type is NodeType.EMPTY
        if is_empty and min(len(before[node]), len(after[node])) <= 1:
            if node in before[node]:
                return node
            take_out(node)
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
