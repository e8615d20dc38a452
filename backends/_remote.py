"""A backend in another process, reached over a pipe."""

import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

from cudasim.backends._interface import (
    Backend,
    BackendError,
    Capabilities,
    Pending,
    ProcessDied,
    Thread,
)
from cudasim.backends._values import Result

_THE_BACKEND = 0


class _Reference(NamedTuple):
    """Stands for a backend, thread or pending call that stays in the other process."""

    number: int


def fork(make: Callable[[], Backend], capabilities: Capabilities) -> Backend:
    near, far = Pipe()
    if not (pid := os.fork()):
        try:
            near.close()
            _serve(far, make())
        finally:
            os._exit(0)
    far.close()
    return RemoteBackend(_Proxy(near, _THE_BACKEND), capabilities, lambda: os.waitpid(pid, 0))


def spawn(make: Callable[[Capabilities], Backend], capabilities: Capabilities) -> Backend:
    near, far = Pipe()
    program = f"from {__name__} import serve_spawned; serve_spawned({far.fileno()})"
    process = subprocess.Popen([sys.executable, "-P", "-c", program], pass_fds=[far.fileno()])
    far.close()
    near.send((make, capabilities))
    return RemoteBackend(_Proxy(near, _THE_BACKEND), capabilities, process.wait)


def serve_spawned(descriptor: int) -> None:
    connection = Connection(descriptor)
    make, capabilities = connection.recv()
    _serve(connection, make(capabilities))


def _serve(connection: Any, backend: Backend) -> None:
    objects: list[object] = [backend]
    with suppress(EOFError, OSError):
        while True:
            number, method, arguments = connection.recv()
            try:
                reply = getattr(objects[number], method)(*arguments)
            except Exception as error:
                reply = error
            if isinstance(reply, Backend | Thread | Pending):
                objects.append(reply)
                reply = _Reference(len(objects) - 1)
            connection.send(reply)
            if (number, method) == (_THE_BACKEND, "close"):
                return


class _Proxy:
    def __init__(self, connection: Any, number: int) -> None:
        self.connection = connection
        self._number = number

    def ask(self, method: str, *arguments: object) -> Any:
        if any(map(callable, arguments)):
            raise BackendError("a callback is not supported in another process")
        try:
            self.connection.send((self._number, method, arguments))
            reply = self.connection.recv()
        except (EOFError, OSError):
            raise ProcessDied("the process has ended") from None
        if isinstance(reply, Exception):
            raise reply
        return _Proxy(self.connection, reply.number) if isinstance(reply, _Reference) else reply


class RemoteBackend(Backend):
    def __init__(
        self, proxy: _Proxy, capabilities: Capabilities, reap: Callable[[], object] | None = None
    ) -> None:
        self.capabilities = capabilities
        self._proxy = proxy
        self._reap = reap

    def call(self, name: str, *arguments: object) -> Result:
        return tuple(self._proxy.ask("call", name, *arguments))

    def thread(self) -> Thread:
        return _RemoteThread(self._proxy.ask("thread"))

    def fork(self) -> Backend:
        return RemoteBackend(self._proxy.ask("fork"), self.capabilities)

    def spawn(self) -> Backend:
        return RemoteBackend(self._proxy.ask("spawn"), self.capabilities)

    def allocate(self, size: int) -> int:
        return int(self._proxy.ask("allocate", size))

    def read(self, address: int, size: int) -> bytes:
        return bytes(self._proxy.ask("read", address, size))

    def write(self, address: int, data: bytes) -> None:
        self._proxy.ask("write", address, data)

    def sleep(self, seconds: float) -> None:
        self._proxy.ask("sleep", seconds)

    def set_visible_devices(self, text: str) -> None:
        self._proxy.ask("set_visible_devices", text)

    def set_module_loading(self, text: str) -> None:
        self._proxy.ask("set_module_loading", text)

    def close(self) -> None:
        with suppress(ProcessDied):
            self._proxy.ask("close")
        reap, self._reap = self._reap, None
        if reap:
            self._proxy.connection.close()
            reap()


class _RemoteThread(Thread):
    def __init__(self, proxy: _Proxy) -> None:
        self._proxy = proxy

    def start(self, name: str, *arguments: object) -> Pending:
        return _RemotePending(self._proxy.ask("start", name, *arguments))

    def end(self) -> None:
        self._proxy.ask("end")


class _RemotePending(Pending):
    def __init__(self, proxy: _Proxy) -> None:
        self._proxy = proxy

    def finishes(self, within: float) -> bool:
        return bool(self._proxy.ask("finishes", within))

    def result(self) -> Result:
        return tuple(self._proxy.ask("result"))
