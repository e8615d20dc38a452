"""The backend on the model. Its threads and processes are the model's, not the system's."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cudasim import _host_code
from cudasim._abi.symbols import driver_symbols, versioned_symbol
from cudasim._api import Call, Session, Settings
from cudasim._api import Thread as ModelThread
from cudasim.backends._c_call import CCall
from cudasim.backends._interface import (
    Backend,
    BackendError,
    Capabilities,
    Pending,
    Thread,
    Unreachable,
)
from cudasim.backends._local import HostSymbol, LocalBackend
from cudasim.backends._shapes import find_signature
from cudasim.backends._values import Result


def open_simulated(choices: Mapping[str, object], notify: Callable[[str], None] | None) -> Backend:
    if unknown := sorted(choices.keys() - Settings._fields):
        raise BackendError(f"A simulated machine has no setting named {unknown[0]}.")
    settings = Settings().updated(**choices)
    session = Session(settings, notify=notify) if notify else Session(settings)
    capabilities = Capabilities(
        gpus=tuple(device.profile.name for device in session.machine.devices),
        cuda_version=session.machine.profile.driver_version,
        driver_release=None,
        mps=settings.mps,
        compute_mode=settings.compute_mode,
        hardware=False,
    )
    return SimulatedBackend(session, capabilities)


def sessions_of(backend: Backend) -> list[Session]:
    """That of its process, then those of the processes that it started."""
    if not isinstance(backend, SimulatedBackend):
        raise BackendError("Only a simulated backend has a state to show.")
    return [backend._session, *(it for child in backend._children for it in sessions_of(child))]


class SimulatedBackend(LocalBackend):
    def __init__(self, session: Session, capabilities: Capabilities) -> None:
        super().__init__(capabilities)
        self._session = session
        self._entry_points: dict[str, Any] = {}
        self._binaries: list[_host_code.Binary] = []
        session.find_symbol = self._find_symbol

    def call(self, name: str, *arguments: object) -> Result:
        caller = _SimulatedThread(self._session, self._session.calling_thread(), self._callbacks)
        return caller.call(name, *arguments)

    def thread(self) -> Thread:
        return _SimulatedThread(self._session, self._session.new_thread(), self._callbacks)

    def fork(self) -> Backend:
        return self._start(self._session.fork())

    def spawn(self) -> Backend:
        return self._start(self._session.spawn())

    def sleep(self, seconds: float) -> None:
        self._session.settle()

    def link_cudart(self, major: int) -> None:
        """The model has one runtime, with the calls of every version."""

    def register(self, image: int, symbols: Sequence[HostSymbol]) -> None:
        self._binaries.append(binary := _host_code.Binary(image))
        for address, name, size in symbols:
            table = _host_code.KERNELS if size is None else _host_code.VARIABLES
            _host_code.register(table, address, _host_code.Entry(binary, name))

    def set_visible_devices(self, text: str) -> None:
        if self._session.process.visible_devices is not None:
            raise Unreachable("CUDA_VISIBLE_DEVICES is set already")
        self._session.process.visible_devices = text

    def set_module_loading(self, text: str) -> None:
        self._session.process.module_loading = text

    def close(self) -> None:
        super().close()
        self._session.close()
        while self._binaries:
            _host_code.unregister(self._binaries.pop())

    def _start(self, child: Session) -> Backend:
        child.process.visible_devices = self._session.process.visible_devices
        child.process.module_loading = self._session.process.module_loading
        return self._adopt(SimulatedBackend(child, self.capabilities))

    def _find_symbol(self, base_name: str, version: int, per_thread: bool) -> int | None:
        """What cuGetProcAddress hands out: a C function that enters this simulated process."""
        found = versioned_symbol(base_name, version, per_thread)
        if not found:
            return None if found is None else 0
        if found not in self._entry_points:
            symbol = next(
                each
                for each in driver_symbols()
                if found in (each.name, each.name + each.per_thread_suffix)
            )
            name = symbol.signature_name
            types = [parameter.ctype for parameter in find_signature(name).parameters]
            function = self._session.c_function(name, per_thread_stream=found != symbol.name)
            self._entry_points[found] = ctypes.CFUNCTYPE(ctypes.c_uint64, *types)(function)
        return ctypes.cast(self._entry_points[found], ctypes.c_void_p).value


class _SimulatedThread(Thread):
    def __init__(self, session: Session, thread: ModelThread, callbacks: list[object]) -> None:
        self._session = session
        self._thread = thread
        self._callbacks = callbacks
        # The model writes into a blocked call's arguments even if the caller drops its Pending.
        self._latest: CCall | None = None

    def start(self, name: str, *arguments: object) -> Pending:
        c_call = CCall(find_signature(name), arguments, self._callbacks)
        self._latest = c_call
        call = self._session.begin(
            self._thread, name, *c_call.arguments, per_thread=c_call.is_per_thread
        )
        return _SimulatedPending(c_call, call)

    def end(self) -> None:
        self._session.end_thread(self._thread)


class _SimulatedPending(Pending):
    def __init__(self, c_call: CCall, call: Call) -> None:
        self._c_call = c_call
        self._call = call

    def finishes(self, within: float) -> bool:
        return self._call.poll()

    def result(self) -> Result:
        self._call.wait()
        return self._c_call.results(self._call.status)
