"""The video library's context lock: a recursive mutex that lends its context to the holder."""

from collections import deque
from contextlib import suppress
from typing import ClassVar

from attrs import Factory, define

from cudasim._api.declarations import Needs, driver_call
from cudasim._model.context import Context, PrimaryContext
from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, in_place_of_crash, require
from cudasim._model.streams import Stream
from cudasim._model.work import Blocking, Work


@define(eq=False)
class _Turn(Work):
    """What a thread waits for. Its stream is known to no context, so it holds up nothing else."""

    thread: Thread

    def can_run(self) -> bool:
        return False


@define(eq=False)
class VideoLock(Resource):
    kind: ClassVar[Kind] = Kind.VIDEO_LOCK

    context: Context | None
    entries: int = 0
    """Locks less unlocks, whoever made them. The first lock pushes and the last unlock pops."""
    _depth: int = 0
    _turns: deque[_Turn] = Factory(deque)
    """The holder's, then the waiters' in order, so that a thread in a loop starves none."""

    @property
    def holder(self) -> Thread | None:
        return self._turns[0].thread if self._turns else None

    def acquire(self, thread: Thread) -> Blocking[None]:
        if self.holder is not thread:
            self._turns.append(turn := _Turn(thread))
            if self.holder is not thread:
                yield from self._wait(turn, thread.process)
        self._depth += 1

    def release(self) -> None:
        self._depth -= 1
        if not self._depth:
            self._end(self._turns[0])

    def dispose(self) -> None:
        for turn in self._turns:
            turn.done = True

    def _wait(self, turn: _Turn, process: Process) -> Blocking[None]:
        turn.stream = Stream(Context(process, process.device(0)), 0, queue=deque([turn]))
        try:
            yield [turn]
        except GeneratorExit:  # Ctrl-C, or a test's time limit
            self._end(turn)
            raise
        require(self.handle in process.handles.live)

    def _end(self, turn: _Turn) -> None:
        self._turns.remove(turn)
        if self._turns:
            self._turns[0].done = True


@driver_call(needs=Needs.NOTHING)
def cuvidCtxLockCreate(process: Process, handle: int) -> int:
    """It initialises CUDA, and takes any value for a context."""
    process.initialise()
    context = None
    with suppress(CudaError):
        context = process.find_context(handle)
    return process.handles.add(VideoLock(context)).handle


@driver_call(needs=Needs.NOTHING)
def cuvidCtxLockDestroy(process: Process, lock: VideoLock) -> None:
    process.handles.destroy(lock)


@driver_call()
def cuvidCtxLock(thread: Thread, lock: VideoLock, flags: int) -> Blocking[None]:
    yield from lock.acquire(thread)
    lock.entries += 1
    if lock.entries == 1 and lock.context:
        thread.stack.append(lock.context)


@driver_call()
def cuvidCtxUnlock(thread: Thread, lock: VideoLock, flags: int) -> None:
    lock.entries -= 1
    popped = thread.stack.pop() if not lock.entries and lock.context and thread.stack else None
    if lock.holder is thread:
        lock.release()
    if popped and not (popped.alive or isinstance(popped, PrimaryContext)):
        raise in_place_of_crash("a context that has been destroyed", Status.CONTEXT_IS_DESTROYED)
