"""Contexts: created ones, and the one primary of each device."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar
from weakref import WeakKeyDictionary

from attrs import Factory, define, field

from cudasim._model.allocations import Allocation, DeviceHeap, Heap
from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.policy import MAP_HOST, Policy
from cudasim._model.sharing.notes import Note, disown
from cudasim._model.status import CudaError, Status, require
from cudasim._model.streams import Event, Stream
from cudasim._model.work import Blocking, Work

if TYPE_CHECKING:
    from cudasim._model.launches import KernelEnvironment
    from cudasim._model.process import Process, Thread


@define(eq=False)
class Context(Resource):
    kind: ClassVar[Kind] = Kind.CONTEXT

    process: Process
    device: Device
    alive: bool = False
    error: int = Status.CONTEXT_IS_DESTROYED
    """What using the context answers: nothing, a fault, or that it is gone."""
    id: int = 0
    flags: int = 0
    usage_count: int = 1
    resources: dict[Resource, None] = Factory(dict)
    allocations: dict[Allocation, None] = Factory(dict)
    busy_streams: dict[Stream, None] = Factory(dict)
    barrier: Work | None = None
    """From cuCtxWaitEvent: all later work waits for it."""
    environment: KernelEnvironment | None = None
    policy: Policy = field(init=False)
    legacy_stream: Stream = field(init=False)
    partitions: dict[Context, None] = Factory(dict)
    """The green contexts that have this one as their home, and destroyed ones with work left."""
    is_converted: bool = True
    """A green context's handle is no CUcontext until a call has returned it as one."""
    multiprocessors: Sequence[int] = ()
    """The ids of those that its kernels run on."""
    workqueue_limit: int | None = None
    """How many of its streams are meant to run side by side, if it has queues of its own."""
    affinity: int | None = None
    """Under MPS, how many multiprocessors it asked for."""
    event_notes: list[Note] = Factory(list)
    """The pages that hold its interprocess events."""
    _per_thread_streams: WeakKeyDictionary[Thread, Stream] | None = None
    _heaps: dict[Kind, Heap] = Factory(dict)

    @property
    def home(self) -> Context:
        """Whose memory, code, events and policy it uses. For a green one, that is the primary."""
        return self

    def start(self, flags: int) -> None:
        process = self.process
        if process.fault:
            raise CudaError(process.fault)
        self.device.admit()
        try:
            self.policy = Policy(self.device)
        except CudaError:  # its threads' stacks do not fit
            self.device.dismiss()
            raise
        self.multiprocessors = range(self.affinity or self.device.multiprocessors)
        self.alive, self.error, self.flags = True, 0, flags
        self.id = next(process.ids)
        self.legacy_stream = Stream(self, next(process.ids), legacy=True)
        process.contexts[self] = None
        process.scheduler.context_started(self)
        process.load_libraries_into(self)

    def end(self) -> None:
        """Tear down the inventory. Entries on stacks stay, and name a destroyed context."""
        process = self.process
        for partition in list(self.partitions):
            partition.end()
        self.alive, self.error, self.flags = False, Status.CONTEXT_IS_DESTROYED, 0
        process.scheduler.abandon(self)
        process.pools.let_go(self)
        for capture in [it for it in process.captures if it.origin.context.home is self]:
            capture.close(keep_graph=False)
        for resource in list(self.resources):
            process.handles.destroy(resource)
        disown(self.event_notes)
        for allocation in list(self.allocations):
            allocation.free()
        for heap in self._heaps.values():
            heap.close()
        self._heaps.clear()
        del self.legacy_stream  # with no cycle left, the context goes without the collector
        self._per_thread_streams = self.barrier = self.environment = None
        self.device.charge(-self.policy.stack_memory)
        self.device.dismiss()
        del process.contexts[self]

    def finish_and_end(self) -> Blocking[None]:
        generation = self.id
        yield from self.drain()
        # Another thread may have ended it during the wait.
        if self.alive and self.id == generation:
            self.process.synchronised()
            self.end()

    def check(self) -> None:
        if self.error:
            raise CudaError(self.error)

    def check_stream(self, to_destroy: bool = False) -> None:
        """As `check`, for a call on one of its streams."""
        self.check()

    def unfinished_work(self) -> list[Work]:
        work = []
        for stream in self.busy_streams:  # quicker than a comprehension for the usual one or none
            work.append(stream.queue[-1])
        for partition in self.partitions:
            work += partition.unfinished_work()
        return work

    def drain(self) -> Blocking[None]:
        if work := self.unfinished_work():
            yield work

    def wait_for(
        self, work: list[Work], awaited: Stream | Event | Context | None = None
    ) -> Blocking[None]:
        """Synchronise: block until the work is done, then report any fault."""
        if work:
            yield work
        self.process.synchronised(awaited)
        self.check()

    def poll(self, work: list[Work]) -> None:
        """Query: give the work a turn, so that a loop of queries ends."""
        self.process.learn_of_faults()
        done = self.process.scheduler.advance(work)
        self.check()
        require(done, Status.NOT_READY)

    def per_thread_stream(self, thread: Thread) -> Stream:
        if self._per_thread_streams is None:
            self._per_thread_streams = WeakKeyDictionary()
        if thread not in self._per_thread_streams:
            self._per_thread_streams[thread] = Stream(self, next(self.process.ids))
        return self._per_thread_streams[thread]

    def allocate(self, kind: Kind, size: int, alignment: int = 1) -> Allocation:
        heap = self._heaps.get(kind)
        if heap is None:
            on_host = kind in (Kind.PINNED_MEMORY, Kind.MANAGED_MEMORY)
            heap_type = Heap if on_host else DeviceHeap
            heap = self._heaps[kind] = heap_type(self.process.memory, kind, self.device, on_host)
        try:
            allocation = heap.allocate(size, alignment=alignment)
        except CudaError:
            self.process.pools.release_unused()
            allocation = heap.allocate(size, alignment=alignment)
        allocation.belong_to(self)
        return allocation


@define(eq=False)
class PrimaryContext(Context):
    """One handle for the life of the process, with a new inventory at each revival."""

    retains: int = 0
    requested_flags: int = 0
    retained_by_runtime: bool = False

    def retain(self) -> None:
        if not self.alive:
            self.start(self.requested_flags | MAP_HOST)
        self.retains += 1

    def release(self) -> Blocking[None]:
        """The last one counts even if a green context forbids the end that should follow."""
        require(self.retains, Status.INVALID_CONTEXT)
        if self.retains == 1 and not self.has_partitions():
            yield from self.drain()
            require(self.retains, Status.INVALID_CONTEXT)
        self.retains -= 1
        if not self.retains:
            yield from self.reset()

    def reset(self) -> Blocking[None]:
        """The count of retains is left as it is."""
        require(not self.has_partitions(), Status.NOT_PERMITTED)
        yield from self.finish_and_end()
        self.requested_flags = 0

    def has_partitions(self) -> bool:
        return any(partition.alive for partition in self.partitions)

    def request_flags(self, flags: int) -> None:
        self.requested_flags = flags
        if self.alive:
            self.flags = flags | MAP_HOST
