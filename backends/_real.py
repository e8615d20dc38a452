"""The backend on this process's own driver: NVIDIA's, or ours under `cudasim run`."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue

from cudasim.backends import _bindings, _remote
from cudasim.backends._cudart import Cudart, find_cudart
from cudasim.backends._interface import Backend, Capabilities, Pending, Thread, Unreachable
from cudasim.backends._local import HostSymbol, LocalBackend
from cudasim.backends._values import Result

_TICK_S, _IDLE_CPU_S = 0.1, 0.005
_Job = tuple[Future[Result], str, tuple[object, ...]]


class RealBackend(LocalBackend):
    def __init__(self, capabilities: Capabilities, cudart_major: int | None = None) -> None:
        super().__init__(capabilities)
        self._cudart: Cudart | None = None
        if cudart_major:
            self.link_cudart(cudart_major)

    def call(self, name: str, *arguments: object) -> Result:
        if self._cudart and name.startswith("cuda"):
            return self._cudart.invoke(name, arguments, self._callbacks)
        return _bindings.invoke(name, arguments, self._callbacks)

    def link_cudart(self, major: int) -> None:
        self._cudart = find_cudart(major, self.capabilities.hardware)
        if not self._cudart:
            raise Unreachable(f"libcudart.so.{major} was not found")

    def register(self, image: int, symbols: Sequence[HostSymbol]) -> None:
        if not self._cudart:
            raise Unreachable("the runtime inside cuda-bindings takes no built-in code")
        self._cudart.register(image, symbols)

    def set_visible_devices(self, text: str) -> None:
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            raise Unreachable("CUDA_VISIBLE_DEVICES is set already")
        os.environ["CUDA_VISIBLE_DEVICES"] = text

    def set_module_loading(self, text: str) -> None:
        os.environ["CUDA_MODULE_LOADING"] = text

    def thread(self) -> Thread:
        return _RealThread(self.call)

    def fork(self) -> Backend:
        make = partial(self._make_child(), self.capabilities)
        return self._adopt(_remote.fork(make, self.capabilities))

    def spawn(self) -> Backend:
        return self._adopt(_remote.spawn(self._make_child(), self.capabilities))

    def sleep(self, seconds: float) -> None:
        """The simulator's work takes processor time, so on a busy host the sleep grows."""
        used = start = time.process_time()
        time.sleep(seconds)
        while not self.capabilities.hardware and (now := time.process_time()) - start < seconds:
            if now - used < _IDLE_CPU_S:
                break
            used = now
            time.sleep(_TICK_S)

    def _make_child(self) -> Callable[[Capabilities], Backend]:
        return partial(RealBackend, cudart_major=self._cudart.major if self._cudart else None)


class _RealThread(Thread):
    def __init__(self, call: Callable[..., Result]) -> None:
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        # An executor's thread would hold up the interpreter's exit while its call is blocked.
        self._worker = threading.Thread(target=self._work, args=(call,), daemon=True)
        self._worker.start()

    def start(self, name: str, *arguments: object) -> Pending:
        future: Future[Result] = Future()
        self._jobs.put((future, name, arguments))
        return _RealPending(future)

    def end(self) -> None:
        self._jobs.put(None)
        self._worker.join()

    def _work(self, call: Callable[..., Result]) -> None:
        for future, name, arguments in iter(self._jobs.get, None):
            try:
                future.set_result(call(name, *arguments))
            except Exception as error:
                future.set_exception(error)


class _RealPending(Pending):
    def __init__(self, future: Future[Result]) -> None:
        self._future = future

    def finishes(self, within: float) -> bool:
        return bool(wait([self._future], within).done)

    def result(self) -> Result:
        return self._future.result()
