"""Instantiating, updating and launching graphs."""

import ctypes

from cudasim._api.arguments import Current, NullStream, OutStruct, Struct, find_stream
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.outputs import clear, write_value
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.graphs.executable import UPLOAD, Executable, Unfit, Verdict
from cudasim._model.graphs.graph import Graph, Node
from cudasim._model.graphs.plan import Step
from cudasim._model.graphs.updates import Mismatch
from cudasim._model.operations import NodeType
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, require
from cudasim._model.streams import Stream
from cudasim._model.work import Blocking


@driver_call(
    "cuGraphInstantiateWithFlags",
    twin="cudaGraphInstantiate cudaGraphInstantiateWithFlags",
    unsafe_in_capture=True,
)
def cuGraphInstantiate(context: Current, graph: Graph, flags: int) -> int:
    require(not flags & UPLOAD)
    return Executable.instantiate(context, graph, flags).handle


@driver_call(unsafe_in_capture=True)
def cuGraphInstantiate_v2(context: Current, graph: Graph, node: int, log: int, size: int) -> int:
    """It blames no node, and its log is empty."""
    if node:
        write_value(node, ctypes.c_uint64, 0)
    if log and size:
        write_value(log, ctypes.c_uint8, 0)
    return cuGraphInstantiate(context, graph, 0)


@driver_call(twin="cudaGraphInstantiateWithParams")
def cuGraphInstantiateWithParams(
    thread: Thread, context: Current, null: NullStream, graph: Graph, given: Struct
) -> int:
    if not given.flags & UPLOAD:  # with which a capture does not mind it
        refuse_unsafe_call(thread)
    (_flags, _), (stream, _), (error_node, _), (_result, _) = given._fields_
    setattr(given, error_node, 0)
    given.result_out = Verdict.ERROR
    uploader = find_stream(thread, getattr(given, stream) or null) if given.flags & UPLOAD else None
    try:
        executable = Executable.instantiate(context, graph, given.flags)
    except Unfit as refusal:
        setattr(given, error_node, refusal.node)
        given.result_out = refusal.verdict
        raise
    if uploader is not None:
        try:
            cuGraphUpload(executable, uploader)
        except CudaError:
            cuGraphExecDestroy(executable)
            raise
    given.result_out = Verdict.SUCCESS
    return executable.handle


@driver_call(twin="cudaGraphExecGetFlags")
def cuGraphExecGetFlags(executable: Executable) -> int:
    return executable.flags


@driver_call(twin="cudaGraphExecDestroy", unsafe_in_capture=True)
def cuGraphExecDestroy(executable: Executable) -> None:
    executable.graph.handles.destroy(executable)


@driver_call(twin="cudaGraphUpload")
def cuGraphUpload(executable: Executable, stream: Stream) -> None:
    stream.refuse_capture()
    executable.upload(stream)


@driver_call(twin="cudaGraphLaunch")
def cuGraphLaunch(executable: Executable, stream: Stream) -> Blocking[None]:
    stream.refuse_capture()
    yield from executable.launch(stream)


@driver_call(twin="cudaGraphExecUpdate")
def cuGraphExecUpdate(executable: Executable, graph: Graph, result: OutStruct) -> None:
    clear(result)
    try:
        executable.update(graph)
    except Mismatch as mismatch:
        result.result, result.errorNode, result.errorFromNode = mismatch.details
        raise


def _switchable(executable: Executable, node: Node) -> Step:
    step = executable.step_for(node)
    require(step.operation.node_type in (NodeType.KERNEL, NodeType.COPY, NodeType.SET))
    return step


@driver_call(twin="cudaGraphNodeSetEnabled", twin_needs=Needs.INIT)
def cuGraphNodeSetEnabled(executable: Executable, node: Node, enabled: int) -> None:
    _switchable(executable, node).enabled = bool(enabled)


@driver_call(twin="cudaGraphNodeGetEnabled", twin_needs=Needs.INIT)
def cuGraphNodeGetEnabled(executable: Executable, node: Node) -> int:
    return _switchable(executable, node).enabled
