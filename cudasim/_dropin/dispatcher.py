"""Answers the generated library when it meets a new thread or an empty slot; shuts it at exit."""

import atexit
import ctypes
import os
import sys
import threading
from types import FunctionType
from typing import TYPE_CHECKING, cast

from cudasim._dropin import layout
from cudasim._dropin.environment import lend_dependencies
from cudasim._dropin.last_moment import call_after_finalisers
from cudasim._dropin.native import NativeLibrary
from cudasim._dropin.signals import came_from_a_signal, raise_shortly
from cudasim._errors import CudasimError
from cudasim._settings import Settings
from cudasim._signal_check import skip_first_signal_check

if TYPE_CHECKING:
    from cudasim._dropin.entry_points import EntryPoints


class Dispatcher:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.library = NativeLibrary()
        self._entry_points: EntryPoints | None = None
        self._renew_lock()
        os.register_at_fork(after_in_child=self._renew_lock)
        atexit.register(self._prepare_for_exit)
        if self.library.is_embedded:
            from cudasim._dropin.embedded import settle_in

            settle_in(self.library, self._report_findings)
        skip_first_signal_check(cast(FunctionType, Dispatcher._resolve))
        self.library.resolver.value = self.library.callback(self._resolve, [ctypes.c_uint64])

    @property
    def has_session(self) -> bool:
        return self._entry_points is not None

    def entry_points(self) -> "EntryPoints":
        if self._entry_points is None:
            with self._lock:
                lend_dependencies()
                from cudasim._dropin.entry_points import EntryPoints

                self._entry_points = self._entry_points or EntryPoints(self.library, self.settings)
        return self._entry_points

    def _renew_lock(self) -> None:
        self._lock = threading.RLock()

    def _bind(self, name: str) -> int:
        if name.startswith("__") and name != layout.PLACE_MANAGED:
            from cudasim._dropin.compiler_calls import COMPILER_CALLS

            return self.library.callback(*COMPILER_CALLS[name])
        return self.entry_points().bind(name)

    def _resolve(self, slot: int) -> int:
        """If the slot is left empty, the call fails with the library's refusal or "unknown"."""
        try:
            self.library.admit_this_thread()
            target = ctypes.c_uint64.from_address(slot)
            if not target.value:
                name = ctypes.string_at(slot + layout.SLOT_NAME_OFFSET).decode()
                target.value = self._bind(name)
        except BaseException as error:
            if came_from_a_signal(error):
                self._resolve(slot)
                raise_shortly(error)
                return 0
            if self.library.refusal.value:  # said already, or Python is too far gone to say it
                return 0
            if self.has_session:
                raise
            self.library.refuse(layout.NO_DEVICE)
            cause = error if isinstance(error, CudasimError) else repr(error)
            print(f"cudasim: this process sees no GPU: {cause}", file=sys.stderr)
        return 0

    def _report_findings(self) -> None:
        if self._entry_points and (watch := self._entry_points.session.watch):
            watch.close()

    def _prepare_for_exit(self) -> None:
        """Runs after the program's own exit handlers, since it was registered before them."""
        if self._entry_points is None:
            self.library.refuse(layout.DEINITIALIZED)
            return
        self.library.refuse(layout.DEINITIALIZED, except_this_thread=True)
        self._newest_module = call_after_finalisers(self._close)
        self._entry_points.session.prepare_for_exit()
        if watch := self._entry_points.session.watch:
            watch.prepare_for_exit()

    def _close(self) -> None:
        self.library.closed.value = 1  # a real driver is still there for the last finalisers
        self.library.refuse(layout.DEINITIALIZED)
        if self._entry_points and (watch := self._entry_points.session.watch):
            watch.close()
