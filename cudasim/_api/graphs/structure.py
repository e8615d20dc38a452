"""Making graphs, and asking about and changing their edges."""

from pathlib import Path

from cudasim._api.arguments import OptionalOutAddress, Struct, array_at
from cudasim._api.declarations import driver_call
from cudasim._api.graphs.edges import read_edge_data, read_nodes, write_lists
from cudasim._model.graphs.graph import PLAIN_EDGE, Graph, Node, check_edge
from cudasim._model.operations import RunKernel
from cudasim._model.process import Process
from cudasim._model.status import CudaError, Status, require


@driver_call(twin="cudaGraphCreate")
def cuGraphCreate(process: Process, flags: int) -> int:
    require(flags == 0)
    return Graph.create(process.handles).handle


@driver_call(twin="cudaGraphDestroy")
def cuGraphDestroy(graph: Graph) -> None:
    require(graph.parent is None)
    require(not graph.is_being_captured, Status.ILLEGAL_STATE)
    graph.handles.destroy(graph)


@driver_call(twin="cudaGraphClone")
def cuGraphClone(graph: Graph) -> int:
    return graph.clone().handle


@driver_call(twin="cudaGraphNodeFindInClone")
def cuGraphNodeFindInClone(original: Node, clone: Graph) -> int:
    require(clone.clones.get(original.handle) in clone.nodes)
    return clone.clones[original.handle].handle


@driver_call(twin="cudaGraphDestroyNode")
def cuGraphDestroyNode(node: Node) -> None:
    node.graph.remove(node)


@driver_call(twin="cudaGraphNodeGetType")
def cuGraphNodeGetType(node: Node) -> int:
    return node.operation.node_type


@driver_call(twin="cudaGraphGetNodes")
def cuGraphGetNodes(graph: Graph, nodes: OptionalOutAddress, count: Struct) -> None:
    write_lists(count, {nodes: list(graph.nodes)})


@driver_call(twin="cudaGraphGetRootNodes")
def cuGraphGetRootNodes(graph: Graph, nodes: OptionalOutAddress, count: Struct) -> None:
    write_lists(count, {nodes: graph.roots()})


@driver_call(twin="cudaGraphGetEdges")
def cuGraphGetEdges(
    graph: Graph,
    sources: OptionalOutAddress,
    targets: OptionalOutAddress,
    data: OptionalOutAddress,
    count: Struct,
) -> None:
    pairs = graph.edges()
    lists = {sources: [pair[0] for pair in pairs], targets: [pair[1] for pair in pairs]}
    edges = [later.dependencies[earlier] for earlier, later in pairs]
    if data:  # only this call pads it
        edges += [PLAIN_EDGE] * len(array_at("CUgraphEdgeData", data, count.value))
    write_lists(count, lists, data, edges)


@driver_call(twin="cudaGraphGetEdges_12")
def cuGraphGetEdges_v1(
    graph: Graph, sources: OptionalOutAddress, targets: OptionalOutAddress, count: Struct
) -> None:
    cuGraphGetEdges(graph, sources, targets, 0, count)


@driver_call(twin="cudaGraphNodeGetDependencies")
def cuGraphNodeGetDependencies(
    node: Node, nodes: OptionalOutAddress, data: OptionalOutAddress, count: Struct
) -> None:
    write_lists(count, {nodes: list(node.dependencies)}, data, list(node.dependencies.values()))


@driver_call(twin="cudaGraphNodeGetDependencies_12")
def cuGraphNodeGetDependencies_v1(node: Node, nodes: OptionalOutAddress, count: Struct) -> None:
    cuGraphNodeGetDependencies(node, nodes, 0, count)


@driver_call(twin="cudaGraphNodeGetDependentNodes")
def cuGraphNodeGetDependentNodes(
    node: Node, nodes: OptionalOutAddress, data: OptionalOutAddress, count: Struct
) -> None:
    edges = [later.dependencies[node] for later in node.dependents]
    write_lists(count, {nodes: list(node.dependents)}, data, edges)


@driver_call(twin="cudaGraphNodeGetDependentNodes_12")
def cuGraphNodeGetDependentNodes_v1(node: Node, nodes: OptionalOutAddress, count: Struct) -> None:
    cuGraphNodeGetDependentNodes(node, nodes, 0, count)


def _edges(
    graph: Graph, sources: int, targets: int, data: int, count: int
) -> list[tuple[Node, Node, bytes]]:
    """They are then dealt with one by one, so those before a bad one take effect."""
    ends = read_nodes(graph, sources, count), read_nodes(graph, targets, count)
    return list(zip(*ends, read_edge_data(data, count), strict=True))


@driver_call(twin="cudaGraphAddDependencies")
def cuGraphAddDependencies(graph: Graph, sources: int, targets: int, data: int, count: int) -> None:
    """The driver checks each edge's own data, and then gives them all the first's."""
    edges = _edges(graph, sources, targets, data, count)
    for earlier, later, edge in edges:
        check_edge(earlier.operation, later.operation, edge)
    for earlier, later, _ in edges:
        require(earlier is not later and earlier not in later.dependencies)
        graph.connect(earlier, later, edges[0][2])


@driver_call(twin="cudaGraphAddDependencies_12")
def cuGraphAddDependencies_v1(graph: Graph, sources: int, targets: int, count: int) -> None:
    cuGraphAddDependencies(graph, sources, targets, 0, count)


@driver_call(twin="cudaGraphRemoveDependencies")
def cuGraphRemoveDependencies(
    graph: Graph, sources: int, targets: int, data: int, count: int
) -> None:
    edges = _edges(graph, sources, targets, data, count)
    require(not graph.has_memory_nodes, Status.NOT_SUPPORTED)
    for earlier, later, _ in edges:
        require(earlier in later.dependencies)
        graph.disconnect(earlier, later)


@driver_call(twin="cudaGraphRemoveDependencies_12")
def cuGraphRemoveDependencies_v1(graph: Graph, sources: int, targets: int, count: int) -> None:
    cuGraphRemoveDependencies(graph, sources, targets, 0, count)


@driver_call(twin="cudaGraphDebugDotPrint")
def cuGraphDebugDotPrint(graph: Graph, path: str, _detail: int) -> None:
    """The picture is ours: it has the driver's nodes and edges, but not its labels."""
    names = {node: f"node_{place}" for place, node in enumerate(graph.nodes)}
    lines = []
    for node, name in names.items():
        label = node.operation.node_type.name
        if isinstance(node.operation, RunKernel):
            label = node.operation.function.info.name
        lines.append(f'  {name} [label="{label}"];\n')
        lines += [f"  {names[earlier]} -> {name};\n" for earlier in node.dependencies]
    try:
        Path(path).write_text(f"digraph dot {{\n{''.join(lines)}}}\n")
    except OSError:
        raise CudaError(Status.OPERATING_SYSTEM) from None
