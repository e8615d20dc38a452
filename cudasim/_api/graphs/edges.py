"""Lists of nodes and edges, to and from the caller's arrays."""

import ctypes
from collections.abc import Mapping, Sequence

from cudasim._api.arguments import Struct, array_at
from cudasim._api.outputs import write_handles
from cudasim._model.graphs.graph import PLAIN_EDGE, Graph, Node
from cudasim._model.status import Status, require

_LARGEST_PORT, _LARGEST_TYPE = 2, 1


def read_nodes(graph: Graph, address: int, count: int) -> list[Node]:
    nodes = [graph.handles.find(Node, it) for it in array_at(ctypes.c_uint64, address, count)]
    require(all(node.graph is graph for node in nodes))
    return nodes


def read_edge_data(address: int, count: int) -> list[bytes]:
    if not address:
        return [PLAIN_EDGE] * count
    edges = [bytes(edge) for edge in array_at("CUgraphEdgeData", address, count)]
    for from_port, to_port, kind, *reserved in edges:
        require(
            from_port <= _LARGEST_PORT and kind <= _LARGEST_TYPE and not any((to_port, *reserved))
        )
    return edges


def read_dependencies(graph: Graph, nodes: int, data: int, count: int) -> dict[Node, bytes]:
    edges = dict(zip(read_nodes(graph, nodes, count), read_edge_data(data, count), strict=True))
    require(len(edges) == count)
    return edges


def write_lists(
    count: Struct, lists: Mapping[int, Sequence[Node]], data: int = 0, edges: Sequence[bytes] = ()
) -> None:
    """Fill each array that is given, padding it with nulls, or with none just give the count."""
    (total,) = {len(nodes) for nodes in lists.values()}
    if not any(lists):
        require(not data)
        count.value = total
        return
    capacity = count.value
    require(capacity)
    require(data or all(edge == PLAIN_EDGE for edge in edges[:capacity]), Status.LOSSY_QUERY)
    for address, nodes in lists.items():
        array_at(ctypes.c_uint64, address, capacity)
        write_handles(address, ([node.handle for node in nodes] + [0] * capacity)[:capacity])
    if data:
        content = b"".join(edges[:capacity])
        ctypes.memmove(data, content, len(content))
    count.value = min(total, capacity)
