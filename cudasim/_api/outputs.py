"""Writing results that are not plain numbers into the caller's memory."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from cudasim._model.allocations import Allocation
from cudasim._model.status import require


@cache
def _interned(text: str) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(text.encode(errors="surrogateescape"))


def lasting_string(text: str) -> int:
    """The address of a C string that is never freed."""
    return ctypes.addressof(_interned(text))


def write_string(address: int, capacity: int, text: str) -> int:
    """Cut the text to fit, NUL included. Returns its length as written."""
    content = text.encode(errors="replace")[: capacity - 1]
    ctypes.memmove(address, content + b"\0", len(content) + 1)
    return len(content)


def write_value(address: int, ctype: Any, value: int | float) -> None:
    ctype.from_address(address).value = value


def write_extent(start: Any, size: Any, find: Callable[[], Allocation]) -> None:
    """Either output may be null, but not both, which is checked first."""
    require(start is not None or size is not None)
    allocation = find()
    if start is not None:
        start.value = allocation.address
    if size is not None:
        size.value = allocation.size


def write_handles(address: int, handles: Sequence[int]) -> None:
    (ctypes.c_uint64 * len(handles)).from_address(address)[:] = list(handles)


def clear(struct: Any) -> None:
    ctypes.memset(ctypes.addressof(struct), 0, ctypes.sizeof(struct))


def overwrite(struct: Any, content: bytes) -> None:
    ctypes.memmove(ctypes.addressof(struct), content, min(len(content), ctypes.sizeof(struct)))
