"""The handles that steer conditional nodes."""

from cudasim._api.declarations import Needs, driver_call, runtime_call
from cudasim._api.graphs.parameters import context_named
from cudasim._model.graphs.conditions import Condition
from cudasim._model.graphs.graph import Graph
from cudasim._model.green import CUDA_13_0
from cudasim._model.process import Thread
from cudasim._model.status import Status, require

_ASSIGN_DEFAULT = 1


def _create(thread: Thread, graph: Graph, context: int, default: int, flags: int) -> int:
    require(flags <= _ASSIGN_DEFAULT)
    named = context_named(thread, context)
    return Condition.create(graph, named, default if flags else None).handle


@driver_call()
def cuGraphConditionalHandleCreate(
    thread: Thread, graph: Graph, context: int, default: int, flags: int
) -> int:
    require(context, Status.INVALID_CONTEXT)
    return _create(thread, graph, context, default, flags)


@runtime_call(needs=Needs.INIT)
def cudaGraphConditionalHandleCreate(thread: Thread, graph: Graph, default: int, flags: int) -> int:
    return _create(thread, graph, 0, default, flags)


@runtime_call(since=CUDA_13_0)
def cudaGraphConditionalHandleCreate_v2(
    thread: Thread, graph: Graph, context: int, default: int, flags: int
) -> int:
    return _create(thread, graph, context, default, flags)
