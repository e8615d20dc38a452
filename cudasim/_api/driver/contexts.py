"""Creating and destroying contexts, and each thread's stack of them."""

from cudasim._api.arguments import (
    NamedOrCurrent,
    NamedOrTop,
    OptionalStruct,
    Scope,
    Top,
    array_at,
)
from cudasim._api.declarations import driver_call
from cudasim._api.driver.devices import SM_COUNT_AFFINITY
from cudasim._model.context import Context
from cudasim._model.graphs.capture import refuse_context_wide
from cudasim._model.handles import was_issued
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.policy import check_context_flags
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, require, unsupported
from cudasim._model.units import round_up
from cudasim._model.work import Blocking

_API_VERSION = 3020


@driver_call()
def cuCtxCreate_v2(thread: Thread, flags: int, device: Device) -> int:
    return _create(thread, flags, device, None)


def _create(thread: Thread, flags: int, device: Device, affinity: int | None) -> int:
    check_context_flags(flags)
    context = Context(thread.process, device, affinity=affinity)
    context.start(flags)
    thread.stack.append(thread.process.handles.add(context))
    return context.handle


@driver_call()
def cuCtxCreate_v3(thread: Thread, affinities: int, count: int, flags: int, device: Device) -> int:
    affinity = None
    for wanted in array_at("CUexecAffinityParam", affinities, count):
        is_offered = wanted.type == SM_COUNT_AFFINITY and device.attribute("MPS_ENABLED")
        require(is_offered, Status.UNSUPPORTED_EXEC_AFFINITY)
        require(wanted.param.smCount.val)
        # Multiprocessors come in pairs.
        affinity = min(round_up(wanted.param.smCount.val, 2), device.multiprocessors)
    return _create(thread, flags, device, affinity)


@driver_call()
def cuCtxCreate(thread: Thread, parameters: OptionalStruct, flags: int, device: Device) -> int:
    if parameters is None:
        return cuCtxCreate_v2(thread, flags, device)
    if parameters.cigParams:
        require(array_at("CUctxCigParam", parameters.cigParams, 1)[0].sharedData)
        raise unsupported("a context shared with a graphics client")
    affinities, count = parameters.execAffinityParams, parameters.numExecAffinityParams
    return cuCtxCreate_v3(thread, affinities, count, flags, device)


@driver_call()
def cuCtxDestroy(thread: Thread, handle: int) -> Blocking[None]:
    """It leaves the top of the caller's stack. Its other entries, on any thread, stay."""
    require(handle)
    is_live = isinstance(thread.process.handles.live.get(handle), Context)
    require(is_live or was_issued(Kind.CONTEXT, handle), Status.CONTEXT_IS_DESTROYED)
    context = thread.process.find_context(handle)
    require(type(context) is Context, Status.INVALID_CONTEXT)
    require(context.alive, Status.CONTEXT_IS_DESTROYED)
    yield from context.finish_and_end()
    thread.process.handles.destroy(context)
    if thread.stack and thread.stack[-1] is context:
        thread.stack.pop()


def _counted(thread: Thread) -> Context:
    """The usage count goes on working after a fault."""
    require(thread.top().alive, Status.CONTEXT_IS_DESTROYED)
    return thread.top().home


@driver_call()
def cuCtxAttach(thread: Thread, flags: int) -> int:
    context = _counted(thread)
    require(flags == 0)
    context.usage_count += 1
    return context.handle


@driver_call()
def cuCtxDetach(thread: Thread, handle: int) -> Blocking[None]:
    context = _counted(thread)
    require(context.handle == handle, Status.INVALID_CONTEXT)
    if context.usage_count > 1:
        context.usage_count -= 1
    elif type(context) is Context:  # only a release ends a primary
        yield from cuCtxDestroy(thread, handle)


@driver_call()
def cuCtxPushCurrent(thread: Thread, handle: int) -> None:
    if not handle:
        raise CudaError(Status.INVALID_VALUE)
    thread.stack.append(thread.process.find_context(handle))


@driver_call(optional_outputs=True)
def cuCtxPopCurrent(thread: Thread) -> int:
    if not thread.stack:
        raise CudaError(Status.INVALID_CONTEXT)
    return thread.stack.pop().handle


@driver_call()
def cuCtxSetCurrent(thread: Thread, handle: int) -> None:
    """It replaces the top, and NULL pops one entry."""
    thread.stack[-1:] = [thread.process.find_context(handle)] if handle else []


@driver_call()
def cuCtxGetCurrent(thread: Thread) -> int:
    return thread.stack[-1].handle if thread.stack else 0


@driver_call()
def cuCtxGetDevice(context: Top) -> int:
    return context.device.ordinal


@driver_call()
def cuCtxGetDevice_v2(context: NamedOrTop) -> int:
    return context.device.ordinal


@driver_call()
def cuCtxGetId(thread: Thread, handle: int) -> int:
    """A fault spoils only the lookup of the current context."""
    context = thread.process.find_context(handle) if handle else thread.scope()
    require(context.alive, Status.CONTEXT_IS_DESTROYED)
    return context.id


@driver_call()
def cuCtxGetApiVersion(thread: Thread, process: Process, handle: int) -> int:
    if handle:
        require(process.find_context(handle).alive, Status.INVALID_CONTEXT)
    else:
        thread.context()
    return _API_VERSION


@driver_call()
def cuCtxSynchronize(context: Scope) -> Blocking[None]:
    refuse_context_wide(context)
    yield from context.wait_for(context.unfinished_work(), context)


@driver_call()
def cuCtxSynchronize_v2(context: NamedOrCurrent) -> Blocking[None]:
    yield from cuCtxSynchronize(context)
