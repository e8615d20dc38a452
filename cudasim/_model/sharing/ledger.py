"""What the processes of a machine know of each other: a table with a seat for each.

A process writes only its own seat, one word at a time, so none can leave the table half changed,
and taking memory needs no lock until the card looks full.
"""

from __future__ import annotations

import mmap
import os
import threading
from contextlib import AbstractContextManager

from cudasim._locks import holding
from cudasim._model.status import CudaError, Status

SEATS = 1024
_SEATS_EVER_USED, _LAST_SERIAL = 0, 1
_FIXED_COLUMNS = 4


class Ledger:
    """As it stands, for simulated processes that all live in this OS process."""

    def __init__(self, devices: int, table: bytearray | mmap.mmap | None = None) -> None:
        words = memoryview(table or bytearray(self.size(devices))).cast("q")
        self._header, *self._columns = (
            words[start : start + SEATS] for start in range(0, len(words), SEATS)
        )
        self.pids, self._serials, self.faults, *of_devices = self._columns
        self.memory = of_devices[:devices]
        """For each device, the bytes that each seat has taken."""
        self.contexts = of_devices[devices:]
        self._thread_lock = threading.RLock()

    @staticmethod
    def size(devices: int) -> int:
        return (_FIXED_COLUMNS + 2 * devices) * SEATS * 8

    def join(self) -> int:
        with self.settled():
            seat = next((seat for seat in range(SEATS) if not self.pids[seat]), None)
            if seat is None:
                notice = f"a simulated machine serves at most {SEATS} processes at a time"
                raise CudaError(Status.OUT_OF_MEMORY, notice)
            self._hold(seat)
            self._header[_SEATS_EVER_USED] = max(self._header[_SEATS_EVER_USED], seat + 1)
            self._header[_LAST_SERIAL] += 1
            self.pids[seat] = os.getpid()
            self._serials[seat] = self._header[_LAST_SERIAL]
            return seat

    def leave(self, seat: int) -> None:
        with self.settled():
            self._clear(seat)
            self._let_go(seat)

    def serial(self, seat: int) -> int:
        """Tells a seat's occupant from all others before and after. 0 for an empty one."""
        return self._serials[seat]

    def is_alive(self, serial: int) -> bool:
        with self.settled():
            return serial in self._serials[: self._header[_SEATS_EVER_USED]]

    def occupied(self) -> list[int]:
        return [seat for seat in range(self._header[_SEATS_EVER_USED]) if self.pids[seat]]

    def total(self, column: memoryview) -> int:
        """Outside `settled`, it may still count the dead."""
        return sum(column[: self._header[_SEATS_EVER_USED]])

    def settled(self) -> AbstractContextManager[None]:
        """Nobody joins or leaves meanwhile, and the dead have been cleared."""
        return holding(self._thread_lock)

    def _clear(self, seat: int) -> None:
        # The process id goes last, so that if we die here the next to look starts again.
        for column in reversed(self._columns):
            column[seat] = 0

    def _hold(self, seat: int) -> None:
        """Show that the seat's occupant is alive."""

    def _let_go(self, seat: int) -> None:
        """Undo `_hold`."""
