"""What stands behind a 64-byte IPC handle: a page of the exporter's that importers map too.

The handle says where the page is. The page says what was exported, and whether it still exists.
"""

from __future__ import annotations

import ctypes
import mmap
import struct
from enum import IntEnum, auto
from typing import TYPE_CHECKING

from attrs import define

from cudasim._model.arena import Extent, Location
from cudasim._model.machine import Machine
from cudasim._model.status import CudaError, Status, require

if TYPE_CHECKING:
    from cudasim._model.process import Process

_FORMAT = b"cudasim\x01"
_HANDLE = struct.Struct("<8sQQQIiQQQ")
"""The format, subject, machine and exporter, where the page is, and a size or an event's slot."""
EVENT_SLOTS = 128


class Subject(IntEnum):
    MEMORY = auto()
    EVENT = auto()
    POOL_MEMORY = auto()


class Counters(ctypes.Structure):
    """Of one event."""

    _fields_ = (
        # Its records, begun and done:
        *((name, ctypes.c_int64) for name in ("recorded", "completed")),
        # The process that began the last, and whether one would never be done if that ended:
        *((name, ctypes.c_int32) for name in ("recorder", "is_lost")),
    )


class _Fields(ctypes.Structure):
    _fields_ = (
        ("handle", ctypes.c_ubyte * _HANDLE.size),
        *((name, ctypes.c_int64) for name in ("exporter", "importers", "gpu")),
        # Of memory:
        ("block", ctypes.c_int64 * len(Location._fields)),
        *((name, ctypes.c_int64) for name in ("offset", "size", "pool")),
        # Of a context's events:
        ("slots_taken", ctypes.c_int64),
        ("slots", Counters * EVENT_SLOTS),
    )


@define(eq=False)
class Note:
    handle: bytes
    _page: Extent
    fields: _Fields

    @classmethod
    def post(cls, process: Process, subject: Subject, gpu: int, size: int = 0) -> Note:
        page = process.memory.arena.take(mmap.PAGESIZE)
        pid, descriptor, inode, offset, _ = page.location()
        where = pid, descriptor, inode, offset // mmap.PAGESIZE
        who = process.machine.identity, process.serial
        handle = _HANDLE.pack(_FORMAT, subject, *who, *where, size)
        fields = _Fields.from_address(page.address)
        fields.handle[:], fields.exporter = handle, process.serial
        fields.gpu, fields.size = gpu, size
        return cls(handle, page, fields)

    @classmethod
    def find(cls, process: Process, subject: Subject, handle: bytes) -> Note:
        _, pid, descriptor, inode, number, last = _unpack(process, subject, handle)
        page = _mapped(Location(pid, descriptor, inode, number * mmap.PAGESIZE, mmap.PAGESIZE))
        fields = _Fields.from_address(page.address)
        issued = bytes(fields.handle)
        if subject is Subject.EVENT:
            require(last < fields.slots_taken)
            issued = _with_slot(issued, last)
        require(handle == issued)
        return cls(handle, page, fields)

    def map_block(self) -> Extent:
        return _mapped(Location(*self.fields.block))

    def take_slot(self) -> Note:
        """The same page, under a handle that names a new event."""
        handle = _with_slot(self.handle, self.fields.slots_taken)
        self.fields.slots_taken += 1
        return Note(handle, self._page, self.fields)

    def on_page(self, page: Note) -> bytes:
        """The handle of the same slot there."""
        return _with_slot(page.handle, _HANDLE.unpack(self.handle)[-1])

    def counters(self) -> Counters:
        slot: Counters = self.fields.slots[_HANDLE.unpack(self.handle)[-1]]
        return slot

    def withdraw(self) -> None:
        """Every field reads as zero from now on, to those who have it open too."""
        ctypes.memset(self._page.address, 0, ctypes.sizeof(_Fields))
        self._page.release()


def disown(pages: list[Note]) -> None:
    """A context ends. Its events can still be opened if another process has opened any."""
    if not any(page.fields.importers for page in pages):
        for page in pages:
            page.withdraw()
    pages.clear()


def _mapped(location: Location) -> Extent:
    extent = Extent.at(location)
    if extent is None:  # the exporter has ended
        raise CudaError(Status.INVALID_VALUE)
    return extent


def _with_slot(handle: bytes, slot: int) -> bytes:
    *rest, _ = _HANDLE.unpack(handle)
    return _HANDLE.pack(*rest, slot)


def _unpack(process: Process, subject: Subject, handle: bytes) -> list[int]:
    format_, given, identity, *rest = _HANDLE.unpack(handle)
    require((format_, given) == (_FORMAT, subject))
    require_same_machine(process.machine, identity)
    return rest


def exported_size(process: Process, subject: Subject, handle: bytes) -> int:
    """Known even when the memory has been freed."""
    return _unpack(process, subject, handle)[-1]


def require_same_machine(machine: Machine, identity: int) -> None:
    if identity != machine.identity:
        raise CudaError(
            Status.INVALID_VALUE,
            "this handle comes from another simulated machine; "
            "processes share one only if a single `cudasim run` started them all",
        )
