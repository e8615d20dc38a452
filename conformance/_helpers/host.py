"""Helpers for host memory, blobs, files, the environment, time and callbacks."""

import ctypes
import mmap
import os
import struct
from collections.abc import Callable
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from cudasim.backends import Backend
from cudasim.backends._local import LocalBackend
from cudasim.backends._remote import RemoteBackend
from cudasim.conformance._helpers.registry import Host, helper
from cudasim.conformance._operations import checked_size
from cudasim.conformance._scenario import SUITE

_LONGEST_SLEEP_S = 10
_MOST_REPEATS = 65536
_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2


class Buffer(int):
    """The address of a block of host memory, which also reads like its bytes."""

    backend: Backend
    size: int

    def __bytes__(self) -> bytes:
        return self.backend.read(int(self), self.size)

    def __getitem__(self, index: Any) -> Any:
        return bytes(self)[index]

    def __len__(self) -> int:
        return self.size

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


# Host memory


@helper
def buffer(host: Host, content: int | bytes) -> Buffer:
    size = checked_size(len(content) if isinstance(content, bytes) else content)
    block = Buffer(host.backend.allocate(size))
    block.backend, block.size = host.backend, size
    if isinstance(content, bytes):
        host.backend.write(int(block), content)
    return block


@helper
def write(host: Host, address: int, data: bytes) -> None:
    host.backend.write(int(address), data)


@helper
def read(host: Host, address: int, size: int) -> bytes:
    return host.backend.read(int(address), checked_size(size))


@helper
def poke(host: Host, address: int, value: int) -> None:
    write(host, address, u32(host, value))


@helper
def peek(host: Host, address: int) -> int:
    return int.from_bytes(read(host, address, 4), "little")


@helper
def host_hex(host: Host, address: int, size: int) -> str:
    return str(read(host, address, size).hex(" ", -4))


@helper
def host_page(host: Host, protection: int = mmap.PROT_READ | mmap.PROT_WRITE) -> int:
    """Its neighbours cannot be used, and keep anything larger out of the hole that it leaves."""
    if protection not in (0, mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_WRITE):
        raise ValueError("a page's protection is 0 for none, 1 to read, or 3 to read and write")
    private = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    page: int = _libc().mmap(None, 3 * mmap.PAGESIZE, 0, private, -1, 0) + mmap.PAGESIZE
    if _libc().mprotect(page, mmap.PAGESIZE, protection):
        raise MemoryError("no page could be mapped")
    host.pages.add(page)
    return page


@helper
def unmap(host: Host, page: int) -> None:
    if page not in host.pages:
        raise ValueError("only a page from host_page can be unmapped, and only once")
    host.pages.remove(page)
    _libc().munmap(page, mmap.PAGESIZE)


@cache
def _libc() -> ctypes.CDLL:
    libc, extent, number = ctypes.CDLL(None), (ctypes.c_void_p, ctypes.c_size_t), ctypes.c_int
    libc.mmap.restype = ctypes.c_void_p
    libc.mmap.argtypes = (*extent, number, number, number, ctypes.c_long)
    libc.mprotect.argtypes = (*extent, number)
    libc.munmap.argtypes = extent
    return libc


# Blobs


@helper
def u32(host: Host, *values: int) -> bytes:
    return struct.pack(f"<{len(values)}I", *(value % 2**32 for value in values))


@helper
def u64(host: Host, *values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *(value % 2**64 for value in values))


@helper
def ramp(host: Host, size: int) -> bytes:
    return (bytes(range(256)) * (checked_size(size) // 256 + 1))[:size]


@helper
def path(host: Host, name: str) -> bytes:
    if Path(name).name != name:
        raise ValueError(f"{name} is not the name of a file beside the scenario")
    beside, in_suite = host.folder.resolve() / name, SUITE / name
    return os.fsencode(in_suite if in_suite.exists() and not beside.exists() else beside)


@helper
def file(host: Host, name: str) -> bytes:
    source = Path(os.fsdecode(path(host, name)))
    checked_size(source.stat().st_size)
    return source.read_bytes() + b"\0"


# File descriptors


@helper
def temporary_file(host: Host, content: bytes) -> int:
    with TemporaryFile() as unnamed:
        unnamed.write(content)
        unnamed.seek(0)
        return os.dup(unnamed.fileno())


@helper
def is_open(host: Host, descriptor: int) -> bool:
    try:
        os.fstat(descriptor)
    except OSError:
        return False
    return True


@helper
def close(host: Host, descriptor: int) -> None:
    if descriptor <= _STANDARD_ERROR:
        raise ValueError(f"descriptor {descriptor} is not the scenario's to close")
    os.close(descriptor)


@helper
def printed(host: Host, action: Callable[[], object], errors: bool = False) -> bytes:
    """What reaches the standard output, or error, of the case's main process during the action."""
    flush_all = partial(_libc().fflush, None)
    descriptor = _STANDARD_ERROR if errors else _STANDARD_OUTPUT
    with TemporaryFile() as sink, open(os.dup(descriptor), "wb") as original:
        flush_all()
        os.dup2(sink.fileno(), descriptor)
        try:
            action()
        finally:
            flush_all()
            os.dup2(original.fileno(), descriptor)
        sink.seek(0)
        return sink.read()


# The environment


@helper
def visible_devices(host: Host, text: str) -> None:
    assert isinstance(host.backend, LocalBackend | RemoteBackend)
    host.backend.set_visible_devices(_value_of("CUDA_VISIBLE_DEVICES", text))


@helper
def module_loading(host: Host, text: str) -> None:
    assert isinstance(host.backend, LocalBackend | RemoteBackend)
    host.backend.set_module_loading(_value_of("CUDA_MODULE_LOADING", text))


def _value_of(variable: str, text: object) -> str:
    if not isinstance(text, str) or "\0" in text:
        raise TypeError(f"the value of {variable} is a string with no NUL")
    return text


# Time and callbacks


@helper
def sleep(host: Host, seconds: float) -> None:
    if not 0 <= seconds <= _LONGEST_SLEEP_S:
        raise ValueError(f"a sleep lasts from 0 to {_LONGEST_SLEEP_S} seconds")
    host.backend.sleep(seconds)


@helper
def repeat(host: Host, count: int, action: Callable[[], object]) -> list[object]:
    """Gives each outcome that differs from the one before."""
    if not 0 <= count <= _MOST_REPEATS:
        raise ValueError(f"an action is repeated from 0 to {_MOST_REPEATS} times")
    return [outcome for outcome, _ in groupby(action() for _ in range(count))]


@helper
def note(host: Host, *values: Any) -> None:
    host.notes.append(" ".join(map(host.aliases.show_outcome, values)))


@helper
def notes(host: Host) -> list[str]:
    return [host.notes.pop(0) for _ in range(len(host.notes))]
