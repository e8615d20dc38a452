"""From an image to code, with the JIT options that say where the log goes."""

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

from cudasim import _abi
from cudasim._api.arguments import array_at
from cudasim._api.outputs import write_string, write_value
from cudasim._images import ImageError, extract_ptx, kernel_alone, read_image
from cudasim._kernels import load_program
from cudasim._model.hollow import UnreadCode
from cudasim._model.host_memory import is_mapped
from cudasim._model.modules import Code
from cudasim._model.process import Process
from cudasim._model.status import CudaError, Status, require

_WALL_TIME, _INFO_LOG, _INFO_LOG_SIZE, _ERROR_LOG, _ERROR_LOG_SIZE = 2, 3, 4, 5, 6
_LOGS = (_INFO_LOG, _INFO_LOG_SIZE), (_ERROR_LOG, _ERROR_LOG_SIZE)
_THREADS_PER_BLOCK, _TARGET_FROM_CONTEXT, _TARGET, _CACHE_MODE, _MOST_THREADS = 1, 8, 9, 14, 32
_OF_A_WHOLE_LINK = {_WALL_TIME, _INFO_LOG, _ERROR_LOG, _TARGET_FROM_CONTEXT, _TARGET}
_OPTION_COUNT = 36
_OLDEST_TARGET = 50
_LARGEST_FILE = 1 << 31


class BadImage(CudaError):
    pass


class JitOptions:
    """The caller's arrays, which take results too. Options that only tune code are ignored."""

    def __init__(self, count: int = 0, options: int = 0, values: int = 0) -> None:
        given = array_at(ctypes.c_int, options, count)
        require(all(0 <= option < _OPTION_COUNT for option in given))
        self._values = dict(zip(given, array_at(ctypes.c_uint64, values, count), strict=True))
        for log, size in _LOGS:
            require(size in given if self._values.get(log) else not self._values.get(size))
        require(self.number(_CACHE_MODE) <= 2)
        require(_TARGET not in given or _THREADS_PER_BLOCK not in given)
        self._slots = {option: values + 8 * index for index, option in enumerate(given)}

    def number(self, option: int) -> int:
        return ctypes.c_uint32(self._values.get(option, 0)).value

    def check_for_one_input(self) -> None:
        require(_OF_A_WHOLE_LINK.isdisjoint(self._values))

    def misfit(self, capability: int) -> str:
        """Machine code runs only on its own generation of GPUs, from its target on."""
        if _TARGET not in self._values:
            return ""
        if (target := self.number(_TARGET)) < _OLDEST_TARGET:
            raise ImageError(Status.INVALID_IMAGE, f"no code can be made for sm_{target}")
        if target not in _abi.enum_names("CUjit_target"):
            raise ImageError(Status.INVALID_VALUE, f"{target} is not a CUjit_target")
        plain = target & 0xFFFF
        fits = capability // 10 * 10 <= plain <= capability
        return "" if fits else f"code for sm_{plain} does not fit this GPU"

    @contextlib.contextmanager
    def logging(self) -> Iterator[None]:
        """Turn a bad image into a status, and its message into the log and a notice."""
        try:
            yield
        except ImageError as error:
            self._write_logs(error.message)
            raise BadImage(error.status, error.message) from None
        self._write_logs("")

    def _write_logs(self, errors: str) -> None:
        for log, size in _LOGS:
            if not self._values.get(log):
                continue
            text = errors if log == _ERROR_LOG else ""
            buffer, capacity = self._values[log], self.number(size)
            room = max(capacity, 1)  # even a log of no size gets its NUL
            if is_mapped(buffer, room):
                written = write_string(buffer, room, text)
                self._report(size, min(len(text), capacity) if written else 0)
        self._report(_WALL_TIME, 0)

    def _report(self, option: int, value: int) -> None:
        if option in self._slots and is_mapped(self._slots[option], 8):
            write_value(self._slots[option], ctypes.c_uint64, value)


def read_file(path: str) -> bytes:
    require(path)
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            require(size < _LARGEST_FILE, Status.INVALID_IMAGE)
            return file.read(size)
    except IsADirectoryError:  # the driver takes a folder for a file of endless size
        raise CudaError(Status.OUT_OF_MEMORY, f"{path} is a folder") from None
    except OSError:
        raise CudaError(Status.FILE_NOT_FOUND) from None


def load_code_lazily(process: Process, source: int | str, options: JitOptions) -> Code:
    """For a library, whose bad image fails only the first call that needs its code."""
    try:
        return load_code(process, source, options)
    except BadImage as error:
        nothing = load_program((), process.machine.profile.compute_capability)
        return Code(nothing, {}, failure=(error.status, error.notice))


def load_code(process: Process, source: int | str, options: JitOptions) -> Code:
    """The source is an image's address, or a file's path."""
    capability = process.machine.profile.compute_capability
    if process.is_hollow:
        return UnreadCode(load_program((), capability), {})
    with options.logging():
        if isinstance(source, int):
            require(is_mapped(source, 1))
        image = read_image(source) if isinstance(source, int) else read_file(source)
        try:
            program = load_program(extract_ptx(image, capability), capability)
        except ImageError as error:
            stand_ins = dict(process.host.stand_ins)
            if error.status != Status.NO_BINARY_FOR_GPU or not stand_ins:
                raise
            kernels = {name: it.describe(name, capability) for name, it in stand_ins.items()}
            return Code(load_program((), capability), kernels, closed=error.message)
        misfit = options.misfit(capability)
    kernels = dict(program.kernels)
    if bound := options.number(_MOST_THREADS):
        for name, info in program.kernels.items():
            if not (info.max_threads or info.required_block):
                kernels[name] = info._replace(max_threads=bound)
    return Code(program, kernels, misfit=misfit)


def load_kernel_alone(image: int, name: str) -> Code:
    with JitOptions().logging():
        text, capability = kernel_alone(image, name)
        program = load_program([text], capability)
    return Code(program, dict(program.kernels))
