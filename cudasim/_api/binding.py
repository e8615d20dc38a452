"""How the runtime finds a context: it uses the current one, and otherwise the primary."""

from cudasim._api.arguments import PER_THREAD_STREAM
from cudasim._model.context import Context, PrimaryContext
from cudasim._model.machine import Device
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, require
from cudasim._model.streams import Stream


def current_device(thread: Thread) -> Device:
    if thread.stack:
        return thread.stack[-1].device
    return thread.process.device(thread.selected_device)


def needs_binding(thread: Thread, stream_handle: int) -> bool:
    """For a call that tries the driver first: a live primary or green context is left as it is."""
    if stream_handle <= PER_THREAD_STREAM:
        top = thread.stack[-1] if thread.stack else None
        return not (top and top.alive and isinstance(top.home, PrimaryContext))
    stream = thread.process.handles.live.get(stream_handle)
    return isinstance(stream, Stream) and not stream.context.alive


def bind(thread: Thread) -> Context:
    process = thread.process
    if not thread.stack:
        require(not thread.in_callback, Status.NOT_PERMITTED)
        thread.stack.append(activate(process, current_device(thread)))
    context = thread.stack[-1]
    if isinstance(context, PrimaryContext):
        if not (context.alive and context.retained_by_runtime):
            activate(process, context.device)
    elif context.home is not context:
        activate(process, context.device)
        context.check()
    elif not context.alive:
        raise CudaError(Status.INVALID_CONTEXT)
    return context


def activate(process: Process, device: Device) -> PrimaryContext:
    """The runtime holds one retain for the whole process, and renews it after a reset."""
    primary = process.primary(device)
    if primary.alive and primary.retained_by_runtime:
        return primary
    if not primary.alive and process.fault:
        raise CudaError(Status.DEVICE_UNAVAILABLE)
    if primary.retained_by_runtime and primary.retains:
        primary.retains -= 1
        primary.retained_by_runtime = False
        if not primary.retains:  # as at any last release
            primary.requested_flags = 0
    primary.retain()
    primary.retained_by_runtime = True
    return primary
