"""All that the checks remember of a process, and of each of its threads."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Callable
from functools import partial
from weakref import WeakSet

from cudasim._findings import catalogue, conditions, lifetime, process, refusals, stack  # noqa: F401  (hooks)
from cudasim._findings.log import Log
from cudasim._findings.options import Options
from cudasim._findings.order import Order
from cudasim._findings.places import Site, follow_executors, here
from cudasim._findings.records import Records
from cudasim._model.context import Context
from cudasim._model.graphs.capture import Capture
from cudasim._model.process import Process, Thread
from cudasim._model.work import Gate

_LAST_SLICES = 32


class Watch:
    def __init__(self, model: Process, options: Options, say: Callable[[str], None]) -> None:
        self.process = model
        self.log = Log(options, say)
        self.records = Records(self.log)
        self.order = Order(self.log, self.records, model.memory)
        self.trails: WeakSet[Trail] = WeakSet()
        self.initialised: Site | None = None
        self.imported: Site | None = None
        """The statement whose import initialised CUDA, if one did."""
        self.forked: Site | None = None
        self.in_callback: Site | None = None
        self.used_after_fork: Site | None = None
        self.retains: Counter[int] = Counter()
        """Of each device's primary context, by the driver's call."""
        self.released: dict[int, Site] = {}
        self.adopted: dict[Context, Site] = {}
        """The created contexts that the runtime has used."""
        self.captures: dict[Capture, Site] = {}
        self.has_shared_a_gpu = False
        """Whether it has ever had two contexts on one GPU. Until then no object is foreign."""
        self.pid = os.getpid()
        follow_executors()

    def follow(self, thread: Thread) -> Trail:
        """For the calling thread."""
        trail = Trail(self, thread)
        self.trails.add(trail)
        return trail

    def become_child(self) -> None:
        """The parent's stacks and objects are not the child's to answer for."""
        self.pid, self.used_after_fork = os.getpid(), None
        self.forked = here("fork", _thread_name())
        self.log.start_afresh()
        self.records.births.clear()
        for trail in self.trails:
            trail.entries.clear()

    def report_wait(self, gate: Gate, message: str) -> None:
        self.log.add(catalogue.ENDLESS_WAIT, message, show=True, waiting=gate.note[3])

    def run_unawaited_work(self) -> None:
        """A GPU would, and a kernel's mistakes show only then. An endless one is cut short."""
        scheduler = self.process.scheduler
        for _ in range(_LAST_SLICES if self.process.initialised else 0):
            if scheduler.advance(scheduler.everything(), host_waits=False):
                break

    def prepare_for_exit(self) -> None:
        """The program is over but for its finalisers. Its other threads will be cut short."""
        with self.process.host.inside():
            self.run_unawaited_work()
            for trail in list(self.trails):
                if trail.ident != threading.get_ident():
                    stack.check_balance(
                        self, trail, "the process", partial(stack.may_yet_pop, trail)
                    )
                    trail.entries.clear()

    def close(self) -> None:
        with self.process.host.inside():
            for trail in list(self.trails):
                stack.check_balance(self, trail, "the process")
            lifetime.report_leaks(self)
            self.log.close()


class Trail:
    """A thread-local holds it, so it goes when its thread ends."""

    __slots__ = ("__weakref__", "_watch", "bound", "entries", "ident", "tasks", "thread")

    def __init__(self, watch: Watch, thread: Thread) -> None:
        self._watch, self.thread = watch, thread
        self.ident, thread.name = threading.get_ident(), _thread_name()
        self.entries: dict[int, stack.Entry] = {}
        """By depth. An entry that the runtime made by itself is missing."""
        self.tasks: dict[int, tuple[object, Site]] = {}
        """By depth, the asyncio tasks that pushed over another context."""
        self.bound: Context | None = None
        """What the runtime used at the last call."""

    def __del__(self) -> None:
        # A fork ends the other threads before the child has heard of it.
        if any(push for _, push in self.entries.values()) and self._watch.pid == os.getpid():
            with self._watch.process.host.inside():
                stack.check_balance(self._watch, self, "its thread")


def _thread_name() -> str:
    """Asking for the current thread would add a foreign one to the program's list."""
    names = (it.name for it in threading.enumerate() if it.ident == threading.get_ident())
    return next(names, None) or str(threading.get_native_id())
