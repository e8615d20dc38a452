"""A simulated process, run by real threads: one lock, never held while waiting."""

from __future__ import annotations

import contextlib
import gc
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from cudasim._api import console, host_process, interrupts
from cudasim._api.background import CallbackRunner, Pump
from cudasim._api.call import Call
from cudasim._api.entries import Entries
from cudasim._locks import under
from cudasim._model.machine import Machine
from cudasim._model.process import Process, Thread
from cudasim._model.profile import load_profile
from cudasim._model.stand_ins import StandIn
from cudasim._model.status import Status, require
from cudasim._model.work import Blocking, IncidentalWait, Work
from cudasim._settings import Settings

if TYPE_CHECKING:
    from cudasim._findings.order import Order
    from cudasim._findings.watch import Watch

T = TypeVar("T")

_SHORTEST_NAP, _LONGEST_NAP = 50e-6, 2e-3
_WARN_AFTER_SECONDS = 10
_WHY_LOADING_WAITS = (
    ": the first use of code waits for all of its context's streams, "
    "unless CUDA_MODULE_LOADING is EAGER and the code needs no larger stacks"
)
_CALLBACK_PATIENCE_SECONDS = 0.5
_PACKAGE = str(Path(__file__).parents[1])
_DEFAULTS = Settings()


class Session:
    def __init__(
        self,
        settings: Settings = _DEFAULTS,
        notify: Callable[[str], None] = console.notify_once,
        sibling: Session | None = None,
    ) -> None:
        profile = load_profile(settings.profile, settings.driver_version)
        self.machine: Machine = sibling.machine if sibling else Machine(profile, settings)
        self.notify = notify
        self.find_symbol: Callable[[str, int, bool], int | None] = lambda *_: None
        self.stand_ins: dict[str, StandIn] = {}
        self.watch: Watch | None = None
        self.watcher: Order | None = None
        self.process = Process(self.machine, self, settings)
        # The processes of one machine share a lock, since each may run the others' work.
        self._lock: threading.RLock = sibling._lock if sibling else threading.RLock()
        self._local = threading.local()
        self._entries = Entries(self._lock, self._scope)
        self._exiting = False
        self._renew_threads()
        host_process.enrol(self)

    def look_for_findings(self) -> None:
        """In C calls, as the environment's options say. Call it before asking for any."""
        from cudasim._findings.options import Options
        from cudasim._findings.watch import Watch

        options = Options.from_environment()
        if options.level != "off":
            self.watch = Watch(self.process, options, console.say)
            self.watcher = self.watch.order

    def restart(self, settings: Settings, start_watching: Callable[[Process], Watch]) -> None:
        """Become a new process on a new machine. The C functions given out stay good."""
        machine = Machine(load_profile(settings.profile, settings.driver_version), settings)
        with self.inside():
            self.process.end()
            self._changed.wait_for(
                lambda: not self._callbacks.unfinished, _CALLBACK_PATIENCE_SECONDS
            )
            self.machine, self.process = machine, Process(machine, self, settings)
            self.watch = start_watching(self.process)
            self.watcher, self._local = self.watch.order, threading.local()
            self._entries.rebind()

    def recompile(self) -> None:
        """Give the C functions that are in use the checks that were registered since."""
        self._entries.recompile()

    def c_function(self, name: str, *, per_thread_stream: bool = False) -> Callable[..., int]:
        return self._entries.get(name, per_thread_stream, for_c=True)

    def begin(
        self, thread: Thread, name: str, *arguments: object, per_thread: bool = False
    ) -> Call:
        return Call(self, self._entries.get(name, per_thread, for_c=False)(thread, *arguments))

    def calling_thread(self) -> Thread:
        if not hasattr(self._local, "thread"):
            new = self.new_thread()
            if self.watch:
                self._local.trail = self.watch.follow(new)
            self._local.thread = new
        thread: Thread = self._local.thread
        return thread

    def new_thread(self) -> Thread:
        return under(self._lock, self.process.new_thread)

    def end_thread(self, thread: Thread) -> None:
        under(self._lock, self.process.threads.discard, thread)

    def spawn(self) -> Session:
        return Session(self.process.settings, self.notify, self)

    def fork(self) -> Session:
        child = self.spawn()
        child.process.become_child_of(self.process)
        return child

    def settle(self) -> None:
        """Run all the work that can run."""
        with self.inside():
            self.run_while_possible(None)
            self._changed.wait_for(
                lambda: not self._callbacks.unfinished, _CALLBACK_PATIENCE_SECONDS
            )

    def stop_pump(self) -> None:
        """From now on, work runs only when a call needs it."""
        under(self._lock, self._pump.stop)

    def prepare_for_exit(self) -> None:
        """Python is about to freeze other threads, so keep them out for good.

        This thread's finalisers can still make calls, but none that waits for another thread.
        """
        self._lock.acquire()
        self._pump.stop()
        self._exiting = True

    def before_fork(self) -> None:
        self._lock.acquire()

    def after_fork(self, *, in_child: bool) -> None:
        if in_child:
            self.process.become_child_of(self.process)
            self._renew_threads()
            if self.watch:
                self.watch.become_child()
        self._lock.release()

    def close(self) -> None:
        with self.inside():
            self.process.end()

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """Hold the lock, and the collector too: it could run a finaliser that calls CUDA."""
        collecting = None
        try:  # as in `entry_points`
            self._lock.acquire()
            collecting = gc.isenabled()
            try:
                gc.disable()
                yield
            finally:
                if collecting:
                    gc.enable()
        finally:
            try:
                self._lock.release()
            except RuntimeError:
                if collecting is not None:
                    raise

    def finish(self, steps: Blocking[T], collecting: bool = False) -> T:
        """Run a blocking call to its end, under the lock except while it waits."""
        advance = self.process.scheduler.advance
        try:
            while True:
                goals = next(steps)
                if not advance(goals):
                    self._wait(goals, collecting)
        except StopIteration as end:
            result: T = end.value
            return result
        finally:
            steps.close()

    def run_while_possible(self, goals: list[Work] | None) -> bool:
        """Whether the goals, or with None all work, got done before it came to a stop."""
        scheduler = self.process.scheduler
        while not scheduler.advance(scheduler.everything() if goals is None else goals):
            if scheduler.can_progress():
                self._nap(0, collecting=False)
            elif self.process.let_others_work():
                continue
            elif not self._callbacks.unfinished or not self._changed.wait(
                _CALLBACK_PATIENCE_SECONDS
            ):
                return False
        return True

    def survive(self, error: BaseException, name: str) -> int:
        """The status for a C call that an exception cut short."""
        if self._exiting:
            return Status.DEINITIALIZED
        with self.inside():
            self.process.scheduler.repair(self.process.contexts)
        frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
        if isinstance(error, Exception) and frames[-1].f_code.co_filename.startswith(_PACKAGE):
            report = "".join(traceback.format_exception(error)).rstrip()
            self.notify(f"{name} failed inside the simulator, which is a bug of ours\n{report}")
            return Status.UNKNOWN
        return interrupts.raise_on_return(error, Status.UNKNOWN)

    # What the model asks of its host.

    def write_output(self, text: bytes, *, error: bool) -> None:
        console.write_kernel_output(text, error=error)

    def work_arrived(self) -> None:
        if not self._pump.running:
            self._pump.start()

    def start_callback(self, callback: Callable[[], object], done: Callable[[], None]) -> None:
        def task() -> None:
            try:
                self._become_callback_thread()
                callback()
            finally:
                with self._lock:
                    done()
                    self._callbacks.unfinished -= 1
                    self._changed.notify_all()

        if self._exiting:
            done()
        else:
            self._callbacks.submit(task)

    def stopwatch(self) -> float:
        return time.monotonic()

    def find_entry_point(self, name: str, version: int, per_thread: bool) -> int | None:
        return self.find_symbol(name, version, per_thread)

    def _scope(self) -> dict[str, Any]:
        """The names that a session gives its entry points."""
        return {
            "session": self,
            "process": self.process,
            "watch": self.watch,
            "local": self._local,
            "acquire": self._lock.acquire,
            "release": self._lock.release,
            "finish": self.finish,
        }

    def _wait(self, goals: list[Work], collecting: bool) -> None:
        scheduler = self.process.scheduler
        nap, warn_at = _SHORTEST_NAP, time.monotonic() + _WARN_AFTER_SECONDS
        while True:
            if scheduler.can_progress():
                self._nap(0, collecting)
            else:
                self._nap(nap, collecting)
                nap = min(2 * nap, _LONGEST_NAP)
                if time.monotonic() > warn_at:
                    for gate in scheduler.closed_gates():
                        message = f"a call has long been blocked behind {gate.description}"
                        if isinstance(goals, IncidentalWait):
                            message += _WHY_LOADING_WAITS
                        if self.watch:
                            self.watch.report_wait(gate, message)
                        else:
                            self.notify(message)
                    warn_at += _WARN_AFTER_SECONDS
            if scheduler.advance(goals):
                return

    def _nap(self, seconds: float, collecting: bool) -> None:
        """Let other threads in. Python's locks are not fair, so that takes a moment's sleep."""
        if self._exiting:
            require(not seconds, Status.DEINITIALIZED)
            return
        is_alone = len(self.process.threads) < 2 and len(self.machine.processes) < 2
        if not seconds and is_alone and not self._callbacks.unfinished:
            return
        if collecting:
            gc.enable()
        try:
            self._changed.wait(seconds or _SHORTEST_NAP)
        finally:
            gc.disable()

    def _renew_threads(self) -> None:
        self._changed = threading.Condition(self._lock)
        self._pump = Pump(self._lock, self._observe, self._pump_once)
        self._callbacks = CallbackRunner(self._lock)

    def _become_callback_thread(self) -> None:
        thread = self.calling_thread()
        thread.in_callback = True
        if self.watch:
            thread.name = "of host callbacks"

    def _observe(self) -> tuple[int, object]:
        scheduler = self.process.scheduler
        busy = scheduler.busy if self.process.initialised else {}
        return scheduler.activity, next((stream.queue[0] for stream in busy), None)

    def _pump_once(self) -> bool:
        with self.inside():
            scheduler = self.process.scheduler
            if not self.process.initialised or scheduler.advance(scheduler.everything(), False):
                return False
            more = scheduler.can_progress() or bool(self._callbacks.unfinished)
        time.sleep(4 * _SHORTEST_NAP)
        return more
