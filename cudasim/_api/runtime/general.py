"""The last error, versions and entry points, and the calls that only supply a default."""

from cudasim._api.arguments import Current, OptionalOutAddress, OutAddress, Scope
from cudasim._api.declarations import Needs, runtime_call
from cudasim._api.driver.events import cuEventCreate
from cudasim._api.driver.general import cuGetProcAddress, known_errors
from cudasim._api.driver.streams import cuStreamCreate
from cudasim._api.outputs import lasting_string
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.process import Process, Thread

_UNKNOWN = "unrecognized error code"


@runtime_call(needs=Needs.INIT, in_callbacks=True)
def cudaGetLastError(thread: Thread) -> int:
    status, thread.last_error = thread.last_error, 0
    return status


@runtime_call(needs=Needs.INIT, in_callbacks=True)
def cudaPeekAtLastError(thread: Thread) -> int:
    return thread.last_error


@runtime_call(needs=Needs.NOTHING, in_callbacks=True)
def cudaGetErrorName(status: int) -> int:
    name, _ = known_errors("runtime").get(status, (_UNKNOWN, _UNKNOWN))
    return lasting_string(name)


@runtime_call(needs=Needs.NOTHING, in_callbacks=True)
def cudaGetErrorString(status: int) -> int:
    _, description = known_errors("runtime").get(status, (_UNKNOWN, _UNKNOWN))
    return lasting_string(description)


@runtime_call(needs=Needs.NOTHING, in_callbacks=True)
def cudaRuntimeGetVersion(process: Process) -> int:
    return process.machine.profile.driver_version


@runtime_call(needs=Needs.INIT)
def cudaGetDriverEntryPointByVersion(
    process: Process,
    name: str,
    function: OutAddress,
    version: int,
    flags: int,
    outcome: OptionalOutAddress,
) -> None:
    cuGetProcAddress(process, name, function, version, flags, outcome)


@runtime_call(needs=Needs.INIT)
def cudaGetDriverEntryPoint(
    process: Process,
    name: str,
    function: OutAddress,
    flags: int,
    outcome: OptionalOutAddress,
) -> None:
    cuGetProcAddress(process, name, function, cudaRuntimeGetVersion(process), flags, outcome)


@runtime_call(needs=Needs.NOTHING, in_callbacks=True)
def cudaProfilerStop(thread: Thread) -> None:
    """Without a live context it has nothing to stop, and succeeds."""
    if not thread.process.forked:
        thread.process.initialise()
    if thread.stack and thread.top().alive:
        thread.top().check()
        refuse_unsafe_call(thread)


@runtime_call()
def cudaStreamCreate(context: Scope) -> int:
    return cuStreamCreate(context, 0)


@runtime_call()
def cudaEventCreate(context: Current) -> int:
    return cuEventCreate(context, 0)
