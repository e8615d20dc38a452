"""Plays a case's steps on a backend."""

import ast
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar

from attrs import define

from cudasim import _abi
from cudasim.backends import Backend, Pending, ProcessDied, Result, Thread
from cudasim.backends._local import LocalBackend
from cudasim.conformance import _vocabulary
from cudasim.conformance._display import Aliases, is_call_result
from cudasim.conformance._evaluator import Evaluator, Names, describe_failure
from cudasim.conformance._helpers import Host, Request, buffer, file
from cudasim.conformance._scenario import (
    BLOCKS,
    CRASHES,
    DONE,
    EXIT,
    FORKED,
    HANGS,
    SPAWNED,
    Case,
    Step,
)

_PAGEABLE_BYTES = 4096
# These hand out a context that may have a name already. It keeps it, and the result says so.
_SHARING_CALLS = ("cuDevicePrimaryCtxRetain", "cuCtxFromGreenCtx", "cuCtxAttach")

Patience = Callable[[Step], float]
_Outcome = TypeVar("_Outcome")


class _Stuck(Exception):
    """A call that had to finish did not."""


def play(
    case: Case, steps: Sequence[Step], backend: Backend, time_limit: float, patience: Patience
) -> Iterator[str]:
    """Give each step's result. One marked `?` BLOCKS once its `patience`, in seconds, runs out."""
    player = Player(case, backend, time_limit)
    for step in steps:
        result = player.play(step, patience(step) if step.may_block else time_limit)
        yield result
        if result == HANGS:
            return


class Player:
    """Takes a case's steps one at a time. None may follow one that HANGS."""

    def __init__(self, case: Case, backend: Backend, time_limit: float) -> None:
        self._case, self._time_limit = case, time_limit
        if case.cudart and isinstance(backend, LocalBackend):
            backend.link_cudart(case.cudart)
        self._processes = {"": _Process.fresh(case, backend, time_limit)}

    def host_of(self, step: Step) -> Host:
        return self._process_of(step).host

    def value_of(self, name: str) -> Any:
        return self._processes[""].names.get(name)

    def names_for(self, step: Step) -> Names:
        return self._process_of(step).names

    def outputs_of(self, step: Step) -> Sequence[Any]:
        """Of the call that it has just made, if it gave them no names."""
        return self._process_of(step).unnamed

    def unfinished_calls(self) -> dict[str, str]:
        """By who is in each."""
        lanes = (lane for process in self._processes.values() for lane in process.lanes.items())
        return {who: it.latest.request.name for who, it in lanes if isinstance(it.latest, _Started)}

    def play(self, step: Step, patience: float) -> str:
        if step.who in self._processes and self._processes[step.who].has_ended:
            del self._processes[step.who]
        process, main = self._process_of(step), self._processes[""]
        if process is not main:
            process.receive_blobs(main)
        try:
            return process.play(step, patience)
        except _Stuck:
            return HANGS

    def _process_of(self, step: Step) -> "_Process":
        where, main = step.who if step.who in (FORKED, SPAWNED) else "", self._processes[""]
        if where not in self._processes:
            self._processes[where] = (
                main.fork()
                if where == FORKED
                else _Process.fresh(self._case, main.host.backend.spawn(), self._time_limit)
            )
        return self._processes[where]


@define
class _Started:
    step: Step
    request: Request
    pending: Pending


@define
class _Lane:
    """A thread, and its latest step: still running, or its result."""

    thread: Thread
    latest: _Started | str = DONE


class _Process:
    def __init__(self, host: Host, names: Names, time_limit: float) -> None:
        self.host = host
        self.names = names
        self.unnamed: Sequence[Any] = ()
        self._time_limit = time_limit
        self.lanes: dict[str, _Lane] = {}
        self.has_ended = False

    @classmethod
    def fresh(cls, case: Case, backend: Backend, time_limit: float) -> "_Process":
        host = Host(backend, case.path.parent, Aliases())
        given = {
            _vocabulary.PTX: file(host, "kernels.ptx"),
            _vocabulary.PAGEABLE: buffer(host, _PAGEABLE_BYTES),
            **_vocabulary.UNITS,
            **case.texts,
        }
        return cls(host, ChainMap({}, given, _constants()), time_limit)

    def fork(self) -> "_Process":
        aliases = Aliases(dict(self.host.aliases.names))
        host = Host(self.host.backend.fork(), self.host.folder, aliases)
        return _Process(host, self.names.copy(), self._time_limit)

    def receive_blobs(self, sender: "_Process") -> None:
        kept = sender.names.maps[0]
        self.names.update({name: blob for name, blob in kept.items() if isinstance(blob, bytes)})

    def play(self, step: Step, patience: float) -> str:
        try:
            if step.who not in self.lanes:
                self.lanes[step.who] = _Lane(self.host.backend.thread())
            lane = self.lanes[step.who]
            if isinstance(step.action, ast.expr):
                self._collect(lane, self._time_limit)
                lane.latest = self._start(step, step.action, lane.thread, patience)
            elif step.action == EXIT:
                self._collect(lane, self._time_limit)
                self.lanes.pop(step.who).thread.end()
                if step.who in (FORKED, SPAWNED):
                    self.host.backend.close()
                    self.has_ended = True
                return DONE
            return self._collect(lane, patience)
        except _Stuck:
            if step.may_block:
                return BLOCKS
            raise
        except ProcessDied:
            return CRASHES

    def _start(
        self, step: Step, expression: ast.expr, thread: Thread, patience: float
    ) -> _Started | str:
        def call(name: str, *arguments: object) -> Result:
            limit = patience if step.may_block else self._time_limit
            return _await(thread.start(name, *arguments), limit)

        def begin() -> _Started | str:
            value = Evaluator(self.host, self.names, call).prepare(expression)
            if isinstance(value, Request):
                return _Started(step, value, thread.start(value.name, *value.arguments))
            return self._conclude(step, "", value)

        return _or_failure(begin)

    def _collect(self, lane: _Lane, patience: float) -> str:
        started = lane.latest
        if isinstance(started, str):
            return started

        def finish() -> str:
            result = started.request.finish(_await(started.pending, patience))
            return self._conclude(started.step, started.request.name, result)

        lane.latest = result = _or_failure(finish)
        return result

    def _conclude(self, step: Step, call: str, value: Any) -> str:
        """Keep what the step names, and say how it went."""
        aliases = self.host.aliases
        self.unnamed = value[1:] if is_call_result(value) and not step.targets else ()
        if not step.targets or (is_call_result(value) and value[0]):
            return aliases.show_outcome(value)
        if not is_call_result(value):
            values = [value] if len(step.targets) == 1 else value
            for name, part in zip(step.targets, values, strict=True):
                self.names[name] = part
                if isinstance(part, int) and part not in aliases.names:
                    aliases.learn(name, part)
            return DONE
        status, *values = value
        known = aliases.names.get(values[0]) if call in _SHARING_CALLS else None
        for name, part in zip(step.targets, values, strict=False):
            self.names[name] = part
            if not known:
                aliases.learn(name, part)
        if known and known != step.targets[0]:
            return f"{status.name} {aliases.name_of(values[0])}"
        return str(status.name)


@cache
def _constants() -> dict[str, Any]:
    return dict(_abi.constants())


def _await(pending: Pending, patience: float) -> Result:
    if not pending.finishes(patience):
        raise _Stuck
    return pending.result()


def _or_failure(action: Callable[[], _Outcome]) -> _Outcome | str:
    """A mistake in a step is that step's result."""
    try:
        return action()
    except (_Stuck, ProcessDied):
        raise
    except Exception as error:
        return describe_failure(error)
