"""The program's own resources, kept alive by the graphs that use them."""

from cudasim._api.declarations import Needs, driver_call
from cudasim._model.graphs.graph import Graph, UserObject
from cudasim._model.host_memory import is_mapped
from cudasim._model.operations import HostFunction
from cudasim._model.process import Process
from cudasim._model.status import require

_NO_DESTRUCTOR_SYNC = _MOVE = 1
_COUNTS = range(1, 1 << 31)


@driver_call(twin="cudaUserObjectCreate")
def cuUserObjectCreate(process: Process, data: int, destructor: int, count: int, flags: int) -> int:
    require(count and flags == _NO_DESTRUCTOR_SYNC and is_mapped(destructor, 1))

    def destroy() -> None:
        process.host.start_callback(lambda: HostFunction(destructor)(data), lambda: None)

    return process.handles.add(UserObject(process.handles, destroy, count)).handle


@driver_call(twin="cudaUserObjectRetain", twin_needs=Needs.INIT)
def cuUserObjectRetain(user_object: UserObject, count: int) -> None:
    require(count in _COUNTS)
    user_object.references += count


@driver_call(twin="cudaUserObjectRelease", twin_needs=Needs.INIT)
def cuUserObjectRelease(user_object: UserObject, count: int) -> None:
    require(count in _COUNTS)
    user_object.release(count)


@driver_call(twin="cudaGraphRetainUserObject", twin_needs=Needs.INIT)
def cuGraphRetainUserObject(graph: Graph, user_object: UserObject, count: int, flags: int) -> None:
    require(count in _COUNTS and flags <= _MOVE)
    graph.retain(user_object, count)
    if flags == _MOVE:
        user_object.release(count)


@driver_call(twin="cudaGraphReleaseUserObject", twin_needs=Needs.INIT)
def cuGraphReleaseUserObject(graph: Graph, user_object: UserObject, count: int) -> None:
    """If the graph holds some but too few, the rest come out of others' references."""
    require(count in _COUNTS)
    held = graph.user_objects.pop(user_object, 0)
    if held > count:
        graph.user_objects[user_object] = held - count
    if held:
        user_object.release(count)
