"""What the simulated and the real backend share: they act in this process's memory."""

import ctypes
import mmap
import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from typing import Any, NamedTuple

from cudasim.backends._interface import Backend, BackendError, Capabilities

_PIPE_CAPACITY = 4096  # the least that any system gives


class HostSymbol(NamedTuple):
    """A kernel or a device variable, as the host code of a C++ program knows it."""

    address: int
    name: int  # the address of a C string
    size: int | None  # None for a kernel


class LocalBackend(Backend):
    def __init__(self, capabilities: Capabilities) -> None:
        self.capabilities = capabilities
        self._children: list[Backend] = []
        self._buffers: list[mmap.mmap] = []
        # The driver may call these long after the call that passed them has returned.
        self._callbacks: list[object] = []

    @abstractmethod
    def link_cudart(self, major: int) -> None:
        """From now on, make runtime calls as a C++ program that has this libcudart does."""

    @abstractmethod
    def register(self, image: int, symbols: Sequence[HostSymbol]) -> None:
        """Tell that runtime of device code, as the program's constructors do."""

    @abstractmethod
    def set_visible_devices(self, text: str) -> None:
        """Set CUDA_VISIBLE_DEVICES, unless it is set: that may be keeping us off another's GPU."""

    @abstractmethod
    def set_module_loading(self, text: str) -> None:
        """Set CUDA_MODULE_LOADING."""

    def allocate(self, size: int) -> int:
        try:
            pages = mmap.mmap(-1, max(size, 1), access=mmap.ACCESS_COPY)
        except (OSError, OverflowError) as error:
            raise BackendError(f"cannot allocate {size} bytes of host memory: {error}") from None
        self._buffers.append(pages)
        return ctypes.addressof(ctypes.c_char.from_buffer(pages))

    def read(self, address: int, size: int) -> bytes:
        pieces = []
        with _checked_access("read", address) as (outlet, inlet):
            for _, piece in _pieces(address, size):
                if inlet.write(piece) != len(piece):
                    raise OSError
                pieces.append(outlet.read(len(piece)))
        return b"".join(pieces)

    def write(self, address: int, data: bytes) -> None:
        with _checked_access("write", address) as (outlet, inlet):
            for offset, piece in _pieces(address, len(data)):
                inlet.write(data[offset : offset + len(piece)])
                if outlet.readinto(piece) != len(piece):
                    raise OSError

    def close(self) -> None:
        while self._children:
            self._children.pop().close()

    def _adopt(self, child: Backend) -> Backend:
        self._children.append(child)
        return child


@contextmanager
def _checked_access(verb: str, address: int) -> Iterator[tuple[FileIO, FileIO]]:
    """Bytes go through a pipe, so that the kernel refuses a bad address and we do not crash."""
    read_end, write_end = os.pipe()
    with FileIO(read_end, "r") as outlet, FileIO(write_end, "w") as inlet:
        try:
            yield outlet, inlet
        except (OSError, ValueError, OverflowError):
            raise BackendError(f"the host cannot {verb} the memory at {address:#x}") from None


def _pieces(address: int, size: int) -> Iterator[tuple[int, Any]]:
    for offset in range(0, size, _PIPE_CAPACITY):
        length = min(_PIPE_CAPACITY, size - offset)
        yield offset, (ctypes.c_char * length).from_address(address + offset)
