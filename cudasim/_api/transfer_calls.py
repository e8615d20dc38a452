"""Declares a copy or a set in both its forms, from one function that says what to transfer.

A name that ends in Async takes a stream after the other arguments. The rest use the default one.
A copy between peers cannot be captured. The runtime may make several transfers of one call.
"""

import inspect
from collections.abc import Callable
from typing import Any

from cudasim._api.arguments import DefaultStream, NullStream, StreamHandle, find_stream
from cudasim._api.declarations import Body, declare_with_parameters
from cudasim._model import transfers
from cudasim._model.copy_ends import End, Linear, MemoryType
from cudasim._model.operations import Copy, Fill
from cudasim._model.process import Thread
from cudasim._model.streams import Stream
from cudasim._model.transfers import Box
from cudasim._model.work import Blocking

CopyPlan = tuple[End, End, Box]
"""Target, source and size."""
SetPlan = tuple[Linear, bytes, Box]
"""Target, the pattern to repeat, and size."""
_NOWHERE = Linear(MemoryType.UNIFIED, 0)
NO_COPY: CopyPlan = _NOWHERE, _NOWHERE, Box(0)
"""An empty copy succeeds whatever else it is given."""
_TransferBody = Callable[..., Blocking[None]]


def copy_call(*also: str) -> Callable[[Body], Body]:
    return lambda plan: _declare(plan, also, Copy)


def set_call(*also: str) -> Callable[[Body], Body]:
    return lambda plan: _declare(plan, also, Fill)


def transfer(stream: Stream, operation: Copy | Fill, *, wait: bool) -> Blocking[None]:
    if not operation.box.volume:
        stream.capturing()
        return
    if wait:
        stream.refuse_capture()
    if stream.capturing():
        operation.perform(stream)
    elif stream.context.process.is_hollow:
        operation.check()
    elif isinstance(operation, Copy):
        yield from transfers.copy(stream, *operation.sides(), operation.box, wait=wait)
    else:
        yield from transfers.fill(
            stream, operation.side(), operation.box, operation.pattern, wait=wait
        )


def _declare(plan: Body, also: tuple[str, ...], kind: type[Copy | Fill]) -> Body:
    given = list(inspect.signature(plan).parameters.values())
    for name in (plan.__name__, *also):
        wait, can_capture = not name.endswith("Async"), "Peer" not in name
        if name.startswith("cuda"):
            body = _runtime_body(plan, kind, wait, can_capture)
            stream = _parameter("stream", NullStream if wait else StreamHandle)
        else:
            body = _driver_body(plan, kind, wait, can_capture)
            stream = _parameter("stream", DefaultStream if wait else Stream)
        rest = [stream, *given] if wait else [*given, stream]
        declare_with_parameters(name, body, [_parameter("thread", Thread), *rest])
    return plan


def _parameter(name: str, annotation: object) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD, annotation=annotation)


def _driver_body(
    plan: Callable[..., Any], kind: type[Copy | Fill], wait: bool, can_capture: bool
) -> _TransferBody:
    """A copy, unlike a set, minds a current context that has ended, whichever stream it names."""

    def body(thread: Thread, *arguments: Any) -> Blocking[None]:
        stream, given = (arguments[0], arguments[1:]) if wait else (arguments[-1], arguments[:-1])
        if kind is Copy and thread.stack:
            thread.stack[-1].check()
        if not can_capture:
            stream.refuse_capture()
        yield from transfer(stream, kind(stream.context, *plan(*given)), wait=wait)

    return body


def _runtime_body(
    plan: Callable[..., Any], kind: type[Copy | Fill], wait: bool, can_capture: bool
) -> _TransferBody:
    """The runtime answers an empty transfer itself, so not even a fault makes that fail."""

    def body(thread: Thread, *arguments: Any) -> Blocking[None]:
        handle, given = (arguments[0], arguments[1:]) if wait else (arguments[-1], arguments[:-1])
        planned = plan(*given)
        for part in (planned,) if isinstance(planned, tuple) else planned:
            if part[-1].volume:
                stream = find_stream(thread, handle)
                if not can_capture:
                    stream.refuse_capture()
                yield from transfer(stream, kind(stream.context, *part), wait=wait)

    return body
