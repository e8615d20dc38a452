"""Streams."""

import ctypes

from cudasim._api.arguments import (
    PER_THREAD_STREAM,
    OptionalOutAddress,
    OutStruct,
    Scope,
    StreamHandle,
    Struct,
    find_stream,
)
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.driver.launch_attributes import check_hint
from cudasim._api.outputs import overwrite, write_value
from cudasim._model.context import Context
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.process import Thread
from cudasim._model.status import Status, require
from cudasim._model.streams import NON_BLOCKING, Stream
from cudasim._model.work import Blocking

_ACCESS_POLICY, _SYNCHRONISATION_POLICY, _PRIORITY, _DOMAIN_MAP, _DOMAIN = 1, 3, 8, 9, 10
_DEFAULT_ATTRIBUTES = {
    _ACCESS_POLICY: bytes(32),
    _SYNCHRONISATION_POLICY: bytes(ctypes.c_int(-1)),  # none, for which there is no enumerator
    _DOMAIN_MAP: bytes([0, 1]),
    _DOMAIN: bytes(4),
}


def _clamped(context: Context, priority: int) -> int:
    return min(max(priority, context.device.profile.greatest_stream_priority), 0)


@driver_call(twin="cudaStreamCreateWithPriority")
def cuStreamCreateWithPriority(context: Scope, flags: int, priority: int) -> int:
    require(not flags & ~NON_BLOCKING)
    if context.home is not context:
        flags = NON_BLOCKING  # as every stream of a green context is, asked for or not
    stream = Stream(context, next(context.process.ids), flags, _clamped(context, priority))
    return context.process.handles.add(stream, context.home).handle


@driver_call(twin="cudaStreamCreateWithFlags")
def cuStreamCreate(context: Scope, flags: int) -> int:
    return cuStreamCreateWithPriority(context, flags, 0)


@driver_call(twin="cudaStreamDestroy")
def cuStreamDestroy(thread: Thread, handle: int) -> None:
    """It does not wait: the work that is queued still runs."""
    require(handle > PER_THREAD_STREAM, Status.INVALID_HANDLE)
    stream = thread.process.handles.find(Stream, handle)
    stream.context.check_stream(to_destroy=True)
    thread.process.handles.destroy(stream)


def _refuse_during_capture(thread: Thread, stream: Stream) -> None:
    if thread.process.captures:
        stream.refuse_capture()
        refuse_unsafe_call(thread)


@driver_call(twin="cudaStreamSynchronize")
def cuStreamSynchronize(thread: Thread, stream: Stream) -> Blocking[None]:
    _refuse_during_capture(thread, stream)
    yield from stream.context.wait_for(stream.unfinished_work(), stream)


@driver_call(twin="cudaStreamQuery")
def cuStreamQuery(thread: Thread, stream: Stream) -> None:
    _refuse_during_capture(thread, stream)
    stream.context.poll(stream.unfinished_work())


@driver_call(twin="cudaStreamGetFlags")
def cuStreamGetFlags(stream: Stream) -> int:
    stream.refuse_capture()
    return stream.flags


@driver_call(twin="cudaStreamGetPriority")
def cuStreamGetPriority(stream: Stream) -> int:
    stream.capturing()
    return stream.priority


@driver_call(twin="cudaStreamGetId")
def cuStreamGetId(stream: Stream) -> int:
    stream.refuse_capture()
    return stream.id


@driver_call(twin="cudaStreamGetDevice", twin_needs=Needs.BINDING_FOR_DEFAULT_STREAM)
def cuStreamGetDevice(stream: Stream) -> int:
    stream.refuse_capture()
    return stream.context.device.ordinal


@driver_call()
def cuStreamGetCtx(stream: Stream) -> int:
    stream.capturing()
    stream.context.is_converted = True
    return stream.context.handle


@driver_call()
def cuStreamGetCtx_v2(stream: Stream, home: OptionalOutAddress, green: OptionalOutAddress) -> None:
    require(home or green)
    stream.capturing()
    context = stream.context
    if home:
        write_value(home, ctypes.c_uint64, context.home.handle)
    if green:
        write_value(green, ctypes.c_uint64, 0 if context.home is context else context.handle)


@driver_call(twin="cudaStreamGetAttribute")
def cuStreamGetAttribute(stream: Stream, attribute: int, value: OutStruct) -> None:
    stream.capturing()
    if attribute == _PRIORITY:
        value.priority = stream.priority
        return
    require(attribute in _DEFAULT_ATTRIBUTES)
    overwrite(value, stream.attributes.get(attribute, _DEFAULT_ATTRIBUTES[attribute]))


@driver_call(twin="cudaStreamSetAttribute")
def cuStreamSetAttribute(stream: Stream, attribute: int, value: Struct) -> None:
    stream.capturing()
    if attribute == _PRIORITY:
        stream.priority = _clamped(stream.context, value.priority)
        return
    require(attribute in _DEFAULT_ATTRIBUTES)
    require(attribute != _SYNCHRONISATION_POLICY or 1 <= value.syncPolicy <= 4)
    check_hint(stream.context.device, attribute, value)
    stream.attributes[attribute] = bytes(value)[: len(_DEFAULT_ATTRIBUTES[attribute])]


@driver_call(twin="cudaStreamCopyAttributes")
def cuStreamCopyAttributes(thread: Thread, target: Stream, handle: StreamHandle) -> None:
    """A green context counts as another than its primary."""
    target.capturing()
    source = find_stream(thread, handle)
    source.capturing()
    require(target.context is source.context)
    target.attributes, target.priority = dict(source.attributes), source.priority
