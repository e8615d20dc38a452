"""A piece of work in a stream."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from attrs import define, field

if TYPE_CHECKING:
    from cudasim._model.streams import Stream
    from cudasim._model.timing.multiprocessors import Grid

T = TypeVar("T")

_MARKER_NANOSECONDS = 1000

Blocking: TypeAlias = Generator[list["Work"], None, T]
"""A call that may wait. It yields the work that must be done before it can go on."""


@define(eq=False)
class Work:
    """By itself, a marker that does nothing but take its place in the order."""

    stream: Stream = field(init=False)
    after: Sequence[Work] = field(init=False, default=())
    """Work in other streams that has to finish first."""
    done: bool = field(init=False, default=False)
    time: int | None = field(init=False, default=None)
    """When it ends on the virtual clock, once that has been worked out."""
    note: Any = field(init=False, default=None)
    """The watcher's own."""

    def can_run(self) -> bool:
        return True

    def run(self) -> bool:
        """Do the work, or a bounded slice of it. True when there is none left."""
        return True

    def duration(self) -> int:
        """In nanoseconds, with the device to itself."""
        return _MARKER_NANOSECONDS if self.stream.id else 0

    def abandon(self) -> None:
        """The work will never finish: let go of what it holds."""


class LateStart(Work):
    """A marker that lets whatever else is wanted go first, as far as that can."""


class IncidentalWait(list[Work]):
    """Work that a call happens to wait for. A program cannot count on that to order anything."""


@define(eq=False)
class Action(Work):
    """Work that is done in one step."""

    effect: Callable[[], object] | None
    nanoseconds: int = 1000

    def run(self) -> bool:
        effect, self.effect = self.effect, None
        if effect is not None:
            effect()
        return True

    def duration(self) -> int:
        return self.nanoseconds

    def abandon(self) -> None:
        self.effect = None


@define(eq=False)
class CleanUp(Action):
    """An action that takes effect even if a fault ends its stream."""

    def abandon(self) -> None:
        self.run()


@define(eq=False)
class Gate(Work):
    """Holds its stream until something that the host may do at any time has happened."""

    is_open: Callable[[], bool]
    description: str

    def can_run(self) -> bool:
        return self.is_open()


@define(eq=False)
class Computation(Work):
    """Work for the SMs, whose cost is known only once it has been executed."""

    priority: int

    @abstractmethod
    def blocks_run(self) -> int: ...

    @abstractmethod
    def grid(self) -> Grid: ...


@define(eq=False)
class HostCallback(Work):
    callback: Callable[[int], object]
    """Given the status of the work before it."""
    runs_after_fault: bool
    _started: bool = False
    _returned: bool = False

    def can_run(self) -> bool:
        return not self._started or self._returned

    def run(self) -> bool:
        if not self._started:
            self._start()
        return self._returned

    def abandon(self) -> None:
        if self.runs_after_fault and not self._started and self.stream.context.process.fault:
            self._start()

    def _start(self) -> None:
        process = self.stream.context.process
        status, self._started = process.fault, True
        process.host.start_callback(lambda: self.callback(status), self._note_return)

    def _note_return(self) -> None:
        self._returned = True
