"""What the proxy library calls, before and after each call that it passes to the driver."""

import atexit
import contextlib
import ctypes
import gc
import os
import signal
import threading
import traceback
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from cudasim import _abi
from cudasim._abi.symbols import driver_symbols, versioned_symbol
from cudasim._api import console, interrupts
from cudasim._dropin import layout
from cudasim._dropin.last_moment import call_after_finalisers
from cudasim._dropin.native import NativeLibrary
from cudasim._dropin.signals import came_from_a_signal
from cudasim._errors import CudasimError
from cudasim._findings.places import here
from cudasim._follow import library
from cudasim._follow.call import Call
from cudasim._follow.driver import Driver, file_of
from cudasim._follow.mirror import Mirror
from cudasim._signal_check import skip_first_signal_check

_RUNTIME_TABLE = bytes.fromhex("6bd5fb6c5bf4e74a8987d93912fd9df9")
_PER_THREAD_FORM = 2
_LOOK_UPS = ("cuGetProcAddress", "cuGetProcAddress_v1")
_Words = ctypes.c_uint64 * 40
_starting = threading.RLock()


class _Function(NamedTuple):
    signature: _abi.Signature
    per_thread: bool
    was_looked_up: bool = False


def start() -> None:
    with _starting:
        if not ctypes.c_uint64.in_dll(ctypes.CDLL(layout.SONAME), library.BEFORE).value:
            native = NativeLibrary(os.path.dirname(_proxy_path()), [layout.SONAME])
            try:
                _Observer(native)
            except CudasimError as error:
                console.say(str(error))


@cache
def _proxy_path() -> str:
    marker = ctypes.c_uint64.in_dll(ctypes.CDLL(layout.SONAME), layout.PROXY_MARKER)
    return file_of(ctypes.addressof(marker))


@cache
def _functions() -> dict[str, _Function]:
    return {
        symbol.name + suffix: _Function(_abi.signature(symbol.signature_name), bool(suffix))
        for symbol in driver_symbols()
        for suffix in ("", symbol.per_thread_suffix)
    }


class _Observer:
    def __init__(self, native: NativeLibrary) -> None:
        self._native, self._frames = native, library.PROXIES[os.uname().machine]
        self._driver = Driver(os.fsdecode(ctypes.string_at(self._symbol(library.DRIVER_PATH))))
        self._mirror = Mirror(self._driver)
        self._slots: dict[int, _Function] = {}
        self._spares: dict[tuple[int, str], int] = {}
        self._runtimes: set[str] = set()
        """The files that have NVIDIA's runtime in them."""
        self._pending: dict[int, Call] = {}
        """By the address of its frame."""
        _functions()
        if native.is_embedded:
            self._settle_in()
        else:
            atexit.register(self._prepare_for_exit)
        after = ctypes.c_uint64.from_address(self._symbol(library.AFTER))
        after.value = self._callback(self._after, is_before=False)
        native.resolver.value = self._callback(self._before, is_before=True)

    def _symbol(self, name: str) -> int:
        return self._native.symbol(name) or 0

    def _callback(self, handle: Callable[..., None], *, is_before: bool) -> int:
        def callback(word: int, frame: int) -> int:
            try:
                collecting = gc.isenabled()
                try:
                    gc.disable()  # a finaliser's call must not land in the middle of this one
                    handle(word, frame, here("", "") if is_before else None)
                finally:
                    if collecting:
                        gc.enable()
            except BaseException as error:
                return self._survive(error, handle, word, frame)
            return 0

        skip_first_signal_check(callback)  # type: ignore[arg-type]
        return self._native.callback(callback, [ctypes.c_uint64, ctypes.c_uint64])

    def _before(self, slot: int, frame: int, site: Any) -> None:
        self._pending.pop(frame, None)
        words = _Words.from_address(frame)
        caller = file_of(words[self._frames.return_address])
        if caller == self._driver.file:
            return
        self._native.admit_this_thread()
        if slot not in self._slots:
            symbol = ctypes.string_at(slot + layout.SLOT_NAME_OFFSET).decode()
            self._slots[slot] = _functions()[symbol]
        signature, per_thread, was_looked_up = self._slots[slot]
        arguments = self._arguments(signature, words)
        is_table = signature.name == "cuGetExportTable" and arguments[1]
        if is_table and ctypes.string_at(arguments[1], len(_RUNTIME_TABLE)) == _RUNTIME_TABLE:
            self._runtimes.add(caller)
        by_runtime = was_looked_up and caller in self._runtimes
        call = self._pending[frame] = Call(signature, arguments, per_thread, by_runtime, site)
        if signature.name not in _LOOK_UPS:
            self._mirror.before(call)

    def _after(self, word: int, frame: int, _: object) -> None:
        if call := self._pending.pop(frame, None):
            status = ctypes.c_int(word).value
            if call.signature.name not in _LOOK_UPS:
                self._mirror.after(call, status)
            elif not status:
                self._stand_before(*call.arguments[:4])

    def _arguments(self, signature: _abi.Signature, words: Any) -> list[Any]:
        """A float is not read. Only obsolete calls take one."""
        registers, stack = list(self._frames.register_arguments), self._frames.stack_arguments
        arguments: list[Any] = []
        for parameter in signature.parameters:
            ctype = parameter.ctype
            if ctype in (ctypes.c_float, ctypes.c_double):
                arguments.append(0.0)
                continue
            is_large = ctypes.sizeof(ctype) > 16
            if registers and not (is_large and self._frames.passes_large_structs_on_stack):
                index = registers.pop(0)
            else:
                index = stack
                stack += -(-ctypes.sizeof(ctype) // 8)
            address = ctypes.addressof(words) + 8 * index
            if is_large and not self._frames.passes_large_structs_on_stack:
                address = words[index]
            value = ctype.from_address(address)
            is_struct = hasattr(ctype, "_fields_")
            arguments.append(ctype.from_buffer_copy(value) if is_struct else value.value)
        return arguments

    def _stand_before(self, name: int, result: int, version: int, flags: int) -> None:
        """Give the caller of cuGetProcAddress a stub that leads to the function that it found."""
        target = ctypes.c_uint64.from_address(result)
        if not target.value or file_of(target.value) == _proxy_path():
            return
        base = ctypes.string_at(name).decode(errors="replace")
        symbol = versioned_symbol(base, version, flags == _PER_THREAD_FORM)
        if not symbol:
            return
        if self._driver.address_of(symbol) != target.value:  # our table may be behind or ahead
            forms = (it for it in _functions() if it.startswith(base))
            symbol = next((it for it in forms if self._is_at(it, base, target.value)), symbol)
        index = self._spares.setdefault((target.value, symbol), len(self._spares))
        if index < library.SPARES:
            slot, first = self._symbol(library.SPARE_SLOTS) + 8 * index, library.SPARE_STUBS
            stride = self._symbol(library.SECOND_SPARE_STUB) - self._symbol(first)
            self._slots[slot] = _functions()[symbol]._replace(was_looked_up=True)
            ctypes.c_uint64.from_address(slot).value = target.value
            target.value = self._symbol(first) + stride * index

    def _is_at(self, symbol: str, base: str, address: int) -> bool:
        return symbol.partition("_")[0] == base and self._driver.address_of(symbol) == address

    def _survive(
        self, error: BaseException, handle: Callable[..., None], word: int, frame: int
    ) -> int:
        """A signal's exception belongs to the program. Any other is ours, and ends the findings."""
        if _is_the_programs(error):
            with contextlib.suppress(Exception):
                handle(word, frame, here("", ""))
            return interrupts.raise_on_return(error, 0)
        self._native.refuse(layout.DEINITIALIZED)
        self._mirror.abandon()
        report = "".join(traceback.format_exception(error)).rstrip()
        console.say(f"this process goes on with no findings, because of a bug of ours\n{report}")
        return 0

    def _settle_in(self) -> None:
        """In a Python that the library started, which is never finalised."""
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # importing signal set it
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        libc = ctypes.CDLL(None)
        handlers = (ctypes.c_void_p(self._symbol(name)) for name in layout.FORK_HANDLERS)
        libc["__register_atfork"](*handlers, None)
        libc["__cxa_atexit"](ctypes.c_void_p(self._native.callback(self._close, [])), None, None)

    def _prepare_for_exit(self) -> None:
        """This thread's finalisers are still followed, until Python clears its newest module."""
        if not self._native.refusal.value:
            self._native.refuse(layout.DEINITIALIZED, except_this_thread=True)
            self._mirror.prepare_for_exit()
            self._newest_module = call_after_finalisers(self._close)

    def _close(self) -> int:
        self._native.refuse(layout.DEINITIALIZED)
        self._mirror.close()
        return 0


def _is_the_programs(error: BaseException) -> bool:
    """One that was put off until a C call had returned has lost its handler's frame."""
    return came_from_a_signal(error) or len(list(traceback.walk_tb(error.__traceback__))) == 1
