"""Writes the code that stands between a C call and its body, when the call is first used.

A general dispatcher would cost several times what most bodies do.
"""

import ctypes
import inspect
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from types import CodeType
from typing import Any, NamedTuple

from cudasim import _abi
from cudasim._api.arguments import PER_THREAD_STREAM, Pointed, Resolved, Supplied, treatment
from cudasim._api.binding import bind, needs_binding
from cudasim._api.declarations import DECLARATIONS, Declaration, Needs
from cudasim._api.in_callbacks import status_in_callbacks
from cudasim._findings import hooks
from cudasim._findings.hooks import Moment
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.modules import StillLoading
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, Status, unsupported

# Re-entry is safe: the lock is reentrant, and only a signal handler can get in. It is not taken
# by `with`, which in Python 3.14 keeps a lock for good if a signal comes just as it is acquired.
_FOR_C = """
def entry({arguments}):
    try:
        try:
            thread = local.thread
        except AttributeError:
            thread = session.calling_thread()
        collecting = None
        try:
            acquire()
            collecting = is_collecting()
            try:
                stop_collecting()
{statements}
            except CudaError as error:
                status = refuse(thread, error, declaration, {is_runtime})
{refused}
                return status
            finally:
                if collecting:
                    resume_collecting()
        finally:
            try:
                release()
            except RuntimeError:
                if collecting is not None:  # else a signal ended the wait for it
                    raise
    except BaseException as error:
        return session.survive(error, {name!r})
"""

_AS_STEPS = """
def entry(thread, {arguments}):
            try:
{statements}
            except CudaError as error:
                status = refuse(thread, error, declaration, {is_runtime})
{refused}
                return status
            yield
"""


class Template(NamedTuple):
    code: CodeType
    names: dict[str, Any]


@cache
def template(name: str, per_thread: bool, for_c: bool, watched: bool) -> Template:
    """Defines `entry`, given the names that a session adds.

    For C, that is a function which finds its thread, locks and waits. Otherwise it is a generator,
    to be run under the lock, which yields the work that it waits for.
    """
    signature = _abi.signature(name)
    declaration = DECLARATIONS.get(name) or _refusal(name)
    writer = _Writer(signature, declaration, per_thread, watched, for_c)
    frame, waiting = (_FOR_C, "finish({}, collecting)") if for_c else (_AS_STEPS, "yield from {}")
    source = frame.format(
        name=name,
        arguments=", ".join(f"a{index}" for index in range(len(signature.parameters))),
        statements=_indented(writer.statements(waiting)),
        refused=_indented(writer.checks(Moment.REFUSED)),
        is_runtime=signature.api == "runtime",
    )
    return Template(compile(source, f"<{name}>", "exec"), writer.names)


def _indented(statements: Iterator[str]) -> str:
    return "\n".join(" " * 16 + statement for statement in statements)


def _refusal(name: str) -> Declaration:
    def body() -> None:
        raise unsupported(name)

    return Declaration(body, Needs.NOTHING, optional_outputs=True, in_callbacks=True)


def _refuse(thread: Thread, error: CudaError, declaration: Declaration, is_runtime: bool) -> int:
    if error.notice:
        thread.process.host.notify(error.notice)
    if thread.in_callback and error.status == Status.INVALID_CONTEXT:
        error = CudaError(Status.NOT_PERMITTED)
    errors = declaration.errors
    status = int(errors.get(type(error)) or errors.get(error.status, error.status))
    if is_runtime and status not in (Status.SUCCESS, Status.NOT_READY):
        thread.last_error = status
    return status


class _Writer:
    def __init__(
        self,
        signature: _abi.Signature,
        declaration: Declaration,
        per_thread: bool,
        watched: bool,
        for_c: bool,
    ) -> None:
        self._watched, self._for_c = watched, for_c
        self._signature, self._declaration, self._per_thread = signature, declaration, per_thread
        self._inputs, self._outputs = (
            [item for item in enumerate(signature.parameters) if item[1].is_output is is_output]
            for is_output in (False, True)
        )
        self.names: dict[str, Any] = {
            "CudaError": CudaError,
            "bind": bind,
            "body": declaration.body,
            "declaration": declaration,
            "needs_binding": needs_binding,
            "refuse": _refuse,
        }

    def statements(self, waiting: str) -> Iterator[str]:
        yield from self._preconditions()
        yield from self.checks(Moment.BEFORE)
        # Any call that names code may have to wait for it. Unlike a generator, this costs nothing.
        yield "while True:"
        yield "    try:"
        yield from (f"        {statement}" for statement in self._attempt(waiting))
        yield f"    except {self._name(StillLoading)} as loading:"
        yield "        steps = loading.steps"
        yield f"    {waiting.format('steps')}"

    def _attempt(self, waiting: str) -> Iterator[str]:
        body = self._declaration.body
        parameters = list(inspect.signature(body, eval_str=True).parameters.values())
        values = []
        for parameter in takewhile(self._comes_from_thread, parameters):
            values.append((yield from self._argument(parameter)))
        if self._declaration.unsafe_in_capture:
            yield f"if process.captures: {self._name(refuse_unsafe_call)}(thread)"
        for parameter in parameters[len(values) :]:
            if parameter.default is not parameter.empty and not self._inputs:
                break  # this form of the call lacks it
            values.append((yield from self._argument(parameter)))
        if self._inputs and self._signature.name in DECLARATIONS:
            untaken = ", ".join(parameter.name for _, parameter in self._inputs)
            raise TypeError(f"{self._signature.name} does not take {untaken}")
        if not self._declaration.optional_outputs:
            for index, _ in self._outputs:
                yield self._refuse_if(f"not a{index}", Status.INVALID_VALUE)
        call = f"body({', '.join(values)})"
        if inspect.isgeneratorfunction(body):
            call = waiting.format(call)
        yield from self._results(call)

    def checks(self, moment: Moment) -> Iterator[str]:
        if self._watched:
            yield from hooks.statements(moment, self._signature, self._name, self._for_c)

    def _preconditions(self) -> Iterator[str]:
        needs, since = self._declaration.needs, self._declaration.since
        if since is not None:
            too_old = f"process.machine.profile.driver_version < {since}"
            yield self._refuse_if(too_old, Status.CALL_REQUIRES_NEWER_DRIVER)
        if needs is not Needs.NOTHING:
            if self._signature.api == "driver":
                yield self._refuse_if("not process.initialised", Status.NOT_INITIALIZED)
            else:
                yield "if not process.initialised:"
                if needs is Needs.INIT and (context := self._input("cudaExecutionContext_t")):
                    is_null = f"process.forked and not {context}"
                    yield "    " + self._refuse_if(is_null, Status.INVALID_VALUE)
                yield from (f"    {check}" for check in self.checks(Moment.INITIALISING))
                yield "    process.initialise()"
        if not self._declaration.in_callbacks:
            yield from self._callback_checks()
        if self._signature.api == "runtime":
            yield "process.has_runtime = True"
        if must_bind := self._when_to_bind():
            yield f"if {must_bind}:"
            yield "    bind(thread)"
            yield from (f"    {check}" for check in self.checks(Moment.BOUND))

    def _when_to_bind(self) -> str | None:
        stream = self._input("cudaStream_t")
        return {
            Needs.BINDING: "True",
            Needs.BINDING_FOR_DEFAULT_STREAM: f"{stream} <= {PER_THREAD_STREAM}",
            Needs.BINDING_ON_RETRY: f"needs_binding(thread, {stream})",
            Needs.BINDING_UNLESS_EMPTY: self._input("size_t"),
        }.get(self._declaration.needs)

    def _input(self, type_name: str) -> str | None:
        return next((f"a{index}" for index, it in self._inputs if it.type_name == type_name), None)

    def _callback_checks(self) -> Iterator[str]:
        status = status_in_callbacks(self._signature.name)
        if self._signature.api == "runtime" and status is not Status.NOT_PERMITTED:
            cannot_start = "thread.in_callback and not process.has_runtime"
            yield self._refuse_if(cannot_start, Status.NOT_PERMITTED)
        if status is not Status.NOT_PERMITTED:
            yield from self.checks(Moment.TOLERATED)
        if status:
            yield self._refuse_if("thread.in_callback", status)

    def _comes_from_thread(self, parameter: inspect.Parameter) -> bool:
        kind = parameter.annotation
        return kind is Thread or isinstance(treatment(kind, self._per_thread), Supplied)

    def _argument(self, parameter: inspect.Parameter) -> Any:
        """Yields the statements that prepare it, and returns its name."""
        if parameter.annotation is Thread:
            return "thread"
        how = treatment(parameter.annotation, self._per_thread)
        value = f"_{parameter.name}"
        if isinstance(how, Supplied):
            yield f"{value} = {self._name(how.get)}(thread)"
            return value
        source = self._outputs if isinstance(how, Pointed) and how.is_output else self._inputs
        index, c_parameter = source.pop(0)
        raw = f"a{index}"
        if isinstance(how, Resolved):
            yield f"{value} = {self._name(how.resolve)}(thread, {raw})"
            return value
        if how is None or not c_parameter.pointer_depth:
            return raw
        if not how.nullable:
            yield self._refuse_if(f"not {raw}", Status.INVALID_VALUE)
        if not how.as_struct:
            return raw
        yield f"{value} = {self._at(c_parameter)}({raw}) if {raw} else None"
        return value

    def _results(self, call: str) -> Iterator[str]:
        if not self._outputs and inspect.signature(self._declaration.body).return_annotation is int:
            yield f"status = {call}"
            yield from self.checks(Moment.RETURNED)
            yield "return status"
            return
        targets = ", ".join(f"r{index}" for index, _ in self._outputs)
        yield f"{targets} = {call}" if targets else call
        for index, parameter in self._outputs:
            at = self._at(parameter)
            guard = f"if a{index}: " if self._declaration.optional_outputs else ""
            yield f"{guard}{at}(a{index}).value = r{index}"
        yield from self.checks(Moment.AFTER)
        yield "return 0"

    def _at(self, parameter: _abi.Parameter) -> str:
        return self._name((parameter.pointee or ctypes.c_uint64).from_address)

    def _name(self, value: object) -> str:
        name = f"f{len(self.names)}"
        self.names[name] = value
        return name

    @staticmethod
    def _refuse_if(condition: str, status: Status) -> str:
        return f"if {condition}: raise CudaError({status:d})"
