"""The ledger as a file that OS processes share.

While a process lives it holds a lock on its seat's byte of the file. The kernel drops that when it
dies, and whoever looks next clears the seat.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import sys
import threading
from collections.abc import Iterator

from cudasim._locks import holding
from cudasim._model.sharing import rendezvous
from cudasim._model.sharing.ledger import SEATS, Ledger
from cudasim._model.status import CudaError, Status

if sys.platform == "linux":
    import fcntl

FORMAT = 2
_TABLE_LOCK = SEATS


class _SharedLedger(Ledger):
    """The file stays open for good: closing any descriptor of it would drop our locks."""

    def __init__(self, name: str, devices: int) -> None:
        self._file = rendezvous.find_or_create(name, self.size(devices))
        self._held: set[int] = set()
        super().__init__(devices, mmap.mmap(self._file, self.size(devices)))

    def renew_after_fork(self) -> None:
        """A child inherits no file lock, and so no seat."""
        self._held.clear()
        self._thread_lock = threading.RLock()

    @contextlib.contextmanager
    def settled(self) -> Iterator[None]:
        with holding(self._thread_lock):
            try:
                fcntl.lockf(self._file, fcntl.LOCK_EX, 1, _TABLE_LOCK)
                for seat in self.occupied():
                    if seat not in self._held and self._is_abandoned(seat):
                        self._clear(seat)
                yield
            finally:
                fcntl.lockf(self._file, fcntl.LOCK_UN, 1, _TABLE_LOCK)

    def _is_abandoned(self, seat: int) -> bool:
        try:
            self._hold(seat)
        except (BlockingIOError, PermissionError):
            return False
        self._let_go(seat)
        return True

    def _hold(self, seat: int) -> None:
        fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, seat)
        self._held.add(seat)

    def _let_go(self, seat: int) -> None:
        self._held.discard(seat)
        fcntl.lockf(self._file, fcntl.LOCK_UN, 1, seat)


_opened: dict[str, _SharedLedger] = {}
_opening = threading.Lock()


def shared_ledger(machine: str, devices: int) -> Ledger:
    """The one that all of this user's processes get for these arguments."""
    name = f"cudasim-ledger-{FORMAT}-{devices}-{machine}"
    with _opening:
        if name not in _opened:
            try:
                _opened[name] = _SharedLedger(name, devices)
            except OSError as error:
                notice = f"cannot find the other processes of this run: {error}"
                raise CudaError(Status.OPERATING_SYSTEM, notice) from None
        return _opened[name]


def _renew_after_fork() -> None:
    global _opening
    _opening = threading.Lock()
    for ledger in _opened.values():
        ledger.renew_after_fork()


if sys.platform == "linux":
    os.register_at_fork(after_in_child=_renew_after_fork)
