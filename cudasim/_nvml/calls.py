"""Declares NVML's calls, and carries their arguments and results.

A body has the name of a C function. Its annotations say what it makes of the first arguments, and
its result goes to those that remain: a number or a GPU through a pointer, each of a tuple's through
one, and text into a buffer with a size.
"""

import ctypes
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar, cast

from cudasim._api import Session
from cudasim._model.host_memory import is_mapped
from cudasim._model.machine import Machine
from cudasim._model.sharing.hardware import Gpu
from cudasim._model.status import CudaError
from cudasim._nvml import status
from cudasim._nvml.status import NvmlError, require
from cudasim._signal_check import skip_first_signal_check

Body = TypeVar("Body", bound=Callable[..., Any])

# Every modelled call takes at most this many words, and reading a register too many does no harm.
NVML_ARGUMENTS = [ctypes.c_uint64] * 4

Address: TypeAlias = Annotated[int, "a pointer that the body looks at by itself"]
Card: TypeAlias = Annotated[Gpu, "a whole card, not a MIG instance"]
Instance: TypeAlias = Annotated[Gpu, "a MIG instance"]

_FIRST_HANDLE, _HANDLE_STEP = 1 << 43, 0x100


class _Declaration(NamedTuple):
    body: Callable[..., Any]
    needs_init: bool


_DECLARATIONS: dict[str, _Declaration] = {}


def nvml_call(*also: str, needs_init: bool = True) -> Callable[[Body], Body]:
    def declare(body: Body) -> Body:
        for name in (body.__name__, *also):
            _DECLARATIONS[name] = _Declaration(body, needs_init)
        return body

    return declare


def at(kind: Any, address: int) -> Any:
    """The caller's object of a ctypes type."""
    require(address and is_mapped(address, ctypes.sizeof(kind)))
    return kind.from_address(address)


def versioned(kind: Any, address: int, version: int, otherwise: int) -> Any:
    """A struct whose first field tells which size and version the caller has."""
    require(at(ctypes.c_uint, address).value == version << 24 | ctypes.sizeof(kind), otherwise)
    return at(kind, address)


class Nvml:
    """One process's NVML. It shares the session's machine and lock, and never starts CUDA."""

    def __init__(self, session: Session, should_hide_gpus: Callable[[], bool]) -> None:
        self.should_hide_gpus = should_hide_gpus
        self._session = session
        self.initialisations = 0

    def c_function(self, name: str) -> Callable[..., int]:
        """To be given NVML_ARGUMENTS. An unmodelled name notifies and returns "not supported"."""
        if name == "nvmlErrorString":
            return _describe
        session = self._session

        def refuse() -> None:
            raise status.unsupported(name)

        body, needs_init = _DECLARATIONS.get(name, _Declaration(refuse, needs_init=True))
        kinds = [each.annotation for each in inspect.signature(body).parameters.values()]

        def entry(*words: int) -> int:
            try:
                session.calling_thread()  # a long kernel makes way only for threads that it knows
                with session.inside():
                    require(self.initialisations or not needs_init, status.UNINITIALIZED)
                    remaining = iter(words)
                    self._give(body(*(self._take(kind, remaining) for kind in kinds)), remaining)
            except NvmlError as error:
                if error.notice:
                    session.notify(error.notice)
                return error.status
            except CudaError as error:  # the machine's other processes cannot be found
                session.notify(error.notice)
                return status.UNKNOWN
            except BaseException as error:
                return session.survive(error, name)
            return status.SUCCESS

        skip_first_signal_check(cast(FunctionType, entry))
        return entry

    def _gpus(self) -> list[Gpu]:
        machine = self._session.machine
        return machine.cards + [each for each in machine.devices if each.card]

    def _take(self, kind: Any, words: Iterator[int]) -> object:
        if kind is Nvml or kind is Machine:
            return self if kind is Nvml else self._session.machine
        word = next(words)
        if kind is int or kind is Address:
            return word & 0xFFFFFFFF if kind is int else word
        if kind is str:
            at(ctypes.c_char, word)
            return ctypes.string_at(word).decode(errors="replace")
        gpus = self._gpus()
        index, excess = divmod(word - _FIRST_HANDLE, _HANDLE_STEP)
        require(0 <= index < len(gpus) and not excess)
        require(kind is not Instance or gpus[index].card)
        require(kind is not Card or not gpus[index].card, status.NOT_SUPPORTED)
        return gpus[index]

    def _give(self, result: object, words: Iterator[int]) -> None:
        match result:
            case tuple():
                for part in result:
                    self._give(part, words)
            case int():
                at(ctypes.c_uint, next(words)).value = result
            case Gpu():
                handle = _FIRST_HANDLE + _HANDLE_STEP * self._gpus().index(result)
                at(ctypes.c_uint64, next(words)).value = handle
            case str():
                text, address = result.encode(errors="surrogateescape"), next(words)
                require(address)
                require(len(text) < next(words) & 0xFFFFFFFF, status.INSUFFICIENT_SIZE)
                at(ctypes.c_char * (len(text) + 1), address).value = text


def _describe(number: int, *_: int) -> int:
    text = status.DESCRIPTIONS[min(number & 0xFFFFFFFF, len(status.DESCRIPTIONS) - 1)]
    return ctypes.c_uint64.from_buffer(ctypes.c_char_p(text)).value
