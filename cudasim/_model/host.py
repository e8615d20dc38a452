"""What the model needs from the world around it."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Protocol

from cudasim._model.stand_ins import StandIn

if TYPE_CHECKING:
    from cudasim._kernels import Defect, KernelInfo, Span
    from cudasim._model.transfers import Box, Side
    from cudasim._model.work import Work


class Watcher(Protocol):
    """Is told of work, to find the program's mistakes. It changes nothing but `Work.note`."""

    def submitted(self, work: Work) -> None:
        """The work is about to join its stream's queue."""

    def transferred(self, work: Work, target: Side, source: Side | None, box: Box) -> None:
        """The work just submitted is a copy or, with no source, a set."""

    def skipped(self, address: int) -> None:
        """A graph's copy or set will do nothing, since this memory has been freed."""

    def wants_spans(self, work: Work, kernel: str, threads: int) -> bool:
        """Whether a kernel that is about to start is to run as checked code, for `touched`."""

    def launched(self, work: Work, kernel: KernelInfo, parameters: bytes, threads: int) -> None:
        """The work just submitted is a kernel."""

    def advancing(self, awaited: list[Work]) -> None:
        """Queued work is about to run, and the host is waiting for this much of it."""

    def found(self, work: Work, kernel: str, defect: Defect) -> None:
        """A kernel that has just ended made a mistake."""

    def touched(self, work: Work, kernel: str, spans: list[Span]) -> None:
        """A checked kernel has just ended."""

    def poisoned(self, cause: str, culprit: Work | None) -> None:
        """A fault is about to end all work of the process."""


class Host(Protocol):
    stand_ins: dict[str, StandIn]
    """By the name of the kernel that each replaces."""

    @property
    def watcher(self) -> Watcher | None: ...

    def inside(self) -> AbstractContextManager[None]:
        """For reading the model from outside any call."""

    def notify(self, message: str) -> None:
        """Tell the user something that a status code cannot."""

    def write_output(self, text: bytes, *, error: bool) -> None:
        """Print what a kernel printed."""

    def work_arrived(self) -> None:
        """See to it that queued work runs even if the program never asks for it."""

    def start_callback(self, callback: Callable[[], object], done: Callable[[], None]) -> None:
        """Run the program's callback on another thread, then call `done` inside the model."""

    def stopwatch(self) -> float:
        """Seconds from any start. Only the kernel time limit reads it."""

    def find_entry_point(self, name: str, version: int, per_thread: bool) -> int | None:
        """The address of a C function: 0 if that version lacks it, None if none has it."""
