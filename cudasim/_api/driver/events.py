"""Events, and waiting for them."""

from cudasim._api.arguments import Current, StreamHandle, find_event, find_stream
from cudasim._api.declarations import Needs, driver_call
from cudasim._model.context import Context
from cudasim._model.graphs.capture import (
    Capture,
    CapturedRecord,
    await_captured,
    refuse_captured,
    refuse_context_wide,
    refuse_unsafe_call,
)
from cudasim._model.operations import AwaitEvent, RecordEvent
from cudasim._model.process import Thread
from cudasim._model.sharing.ipc_events import INTERPROCESS, NO_TIMING, InterprocessEvent
from cudasim._model.status import CudaError, Status, in_place_of_crash, require
from cudasim._model.streams import Event, Stream, submit_apart
from cudasim._model.work import Blocking

_ALL_FLAGS = 0x07
_EXTERNAL = 1


@driver_call(twin="cudaEventCreateWithFlags")
def cuEventCreate(context: Current, flags: int) -> int:
    require(not flags & ~_ALL_FLAGS and (flags & NO_TIMING or not flags & INTERPROCESS))
    kind = InterprocessEvent if flags & INTERPROCESS else Event
    return context.process.handles.add(kind(context, flags), context).handle


@driver_call(twin="cudaEventDestroy")
def cuEventDestroy(event: Event) -> None:
    event.context.process.handles.destroy(event)


def _capture_for(stream: Stream, flags: int) -> Capture | None:
    """The one flag that there is has a meaning only during a capture."""
    require(flags <= _EXTERNAL)
    capture = stream.capturing()
    require(capture or not flags, Status.ILLEGAL_STATE)
    return capture


@driver_call(twin="cudaEventRecord")
def cuEventRecord(thread: Thread, event: int, stream: StreamHandle) -> None:
    cuEventRecordWithFlags(thread, event, stream, 0)


@driver_call(twin="cudaEventRecordWithFlags")
def cuEventRecordWithFlags(
    thread: Thread, handle: int, stream_handle: StreamHandle, flags: int
) -> None:
    stream = find_stream(thread, stream_handle)
    event = find_event(thread, handle)
    capture = _capture_for(stream, flags)
    require(flags or event.context is stream.context.home, Status.INVALID_HANDLE)
    if capture and not flags:
        event.captured = CapturedRecord(capture, dict(capture.frontiers[stream]))
    else:
        RecordEvent(event).perform(stream)


@driver_call(twin="cudaStreamWaitEvent")
def cuStreamWaitEvent(stream: Stream, event: Event, flags: int) -> None:
    owner, waiter = event.context, stream.context.home
    if event.flags & INTERPROCESS and owner is not waiter and owner.device is waiter.device:
        raise in_place_of_crash("another context's interprocess event")
    if flags == _EXTERNAL and event.captured and not event.captured.capture.is_active:
        flags = 0  # the stale record is refused before the flag is looked at
    capture = _capture_for(stream, flags)
    if not flags and event.captured:
        await_captured(stream, event.captured)
    elif flags or not capture:
        AwaitEvent(event).perform(stream)
    elif event.records():
        capture.spoil(Status.STREAM_CAPTURE_ISOLATION)


def _refuse_during_capture(thread: Thread, event: Event) -> None:
    refuse_captured(event)
    if thread.process.captures:
        refuse_unsafe_call(thread)


@driver_call(twin="cudaEventQuery", twin_needs=Needs.INIT)
def cuEventQuery(thread: Thread, event: Event) -> None:
    _refuse_during_capture(thread, event)
    event.poll()


@driver_call(twin="cudaEventSynchronize", twin_needs=Needs.INIT)
def cuEventSynchronize(thread: Thread, event: Event) -> Blocking[None]:
    _refuse_during_capture(thread, event)
    yield from event.context.wait_for(event.records(), event)


@driver_call(twin="cudaEventElapsedTime", twin_needs=Needs.INIT)
def cuEventElapsedTime(start: Event, end: Event) -> float:
    refuse_captured(start, spoils=False)
    refuse_captured(end, spoils=False)
    untimed = (start.flags | end.flags) & NO_TIMING
    if start.record is None or end.record is None or untimed or start.context is not end.context:
        raise CudaError(Status.INVALID_HANDLE)
    end.context.poll([start.record, end.record])
    return end.context.process.scheduler.elapsed(start.record, end.record) / 1e6


@driver_call()
def cuCtxRecordEvent(context: Context, event: Event) -> None:
    require(event.context is context.home, Status.INVALID_HANDLE)
    refuse_context_wide(context)
    event.captured = None
    event.record_in(submit_apart(context, context.unfinished_work()).stream)


@driver_call()
def cuCtxWaitEvent(context: Context, event: Event) -> None:
    refuse_context_wide(context)
    refuse_captured(event)
    context.barrier = submit_apart(context, event.records())
    context.process.pools.frees.wait(context.barrier.stream, event)
    for partition in context.partitions:
        partition.barrier = submit_apart(partition, event.records())
