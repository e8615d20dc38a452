"""File descriptors that stand for memory or for a pool: files that end in a label."""

from __future__ import annotations

import os
import struct
from enum import IntEnum, auto
from typing import NamedTuple

from cudasim._model.status import CudaError, Status

POSIX_FILE_DESCRIPTOR, FABRIC = 1, 8
_FORMAT = b"cudasim\x01"
_LABEL = struct.Struct("<8s7q32s")


class Holds(IntEnum):
    MEMORY = auto()
    POOL = auto()


class Label(NamedTuple):
    holds: int
    machine: int
    gpu: int
    location_type: int
    handle_types: int
    size: int = 0
    """Of the memory, which comes before the label."""
    pool: int = 0
    properties: bytes = b""


def labelled_copy(descriptor: int, label: Label) -> int:
    """A new descriptor of the file, for the program to pass on and close."""
    try:
        os.pwrite(descriptor, _LABEL.pack(_FORMAT, *label), label.size)
        return os.dup(descriptor)
    except OSError as error:
        raise CudaError(Status.OPERATING_SYSTEM, f"cannot export a descriptor: {error}") from None


def read_label(descriptor: int) -> Label | None:
    try:
        start = os.fstat(descriptor).st_size - _LABEL.size
        format_, *parts = _LABEL.unpack(os.pread(descriptor, _LABEL.size, start))
    except (OSError, OverflowError, struct.error):
        return None
    label = Label(*parts)
    return label if format_ == _FORMAT and label.size == start else None
