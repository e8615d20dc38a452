"""Green contexts: a share of a device's multiprocessors and queues, within its primary context."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, TypeAlias

from attrs import define, field

from cudasim._model.context import Context, PrimaryContext
from cudasim._model.handles import Resource, was_issued
from cudasim._model.lifetimes import Kind
from cudasim._model.machine import Device
from cudasim._model.process import Process, Thread
from cudasim._model.sm_resources import Grain, Origin, SmSet, sm_set
from cudasim._model.status import CudaError, Status, require
from cudasim._model.streams import NON_BLOCKING, Stream
from cudasim._model.work import Blocking

CUDA_13_0, CUDA_13_1 = 13000, 13010
_BAD_CONFIGURATION = Status.INVALID_RESOURCE_CONFIGURATION


class Workqueues(NamedTuple):
    """A configuration of queues or, with an owner, the queues that a context has already."""

    device: Device
    limit: int
    balanced: bool
    """Whether they are kept apart from those of other contexts."""
    owner: Context | None = None


DeviceResource: TypeAlias = SmSet | Workqueues


@define(eq=False)
class Descriptor(Resource):
    """What a green context is to have. CUDA has no call that destroys one."""

    kind: ClassVar[Kind] = Kind.RESOURCE_DESCRIPTOR

    sms: SmSet
    claimed: int
    """The sum of its parts' counts, in which an SM that was given twice counts twice."""
    workqueues: Workqueues | None


def describe(resources: Sequence[DeviceResource]) -> Descriptor:
    require(resources)
    device = resources[0].device
    parts = [each for each in resources if isinstance(each, SmSet)]
    queues = [each for each in resources if isinstance(each, Workqueues)]
    alignments = {part.alignment for part in parts if part.origin == Origin.GROUP}
    require(all(each.device is device for each in resources), _BAD_CONFIGURATION)
    require(len(queues) <= 1 and len(alignments) <= 1, _BAD_CONFIGURATION)
    ids = [each for part in parts for each in part.ids] or range(device.multiprocessors)
    grain = max((part.grain for part in parts), default=Grain.COSCHEDULED)
    if len(parts) > 1 and grain != Grain.COSCHEDULED:
        grain = Grain.LOOSE
    return Descriptor(sm_set(device, set(ids), grain), len(ids), queues[0] if queues else None)


@define(eq=False)
class GreenContext(Context):
    """It has streams of its own. Memory, code, events and limits are its primary context's."""

    home: PrimaryContext = field(init=False)
    descriptor: Descriptor = field(kw_only=True)
    workqueues: Workqueues | None = None
    _id_of_home: int = 0

    def start(self, flags: int = 0) -> None:
        """It has no flags of its own."""
        process = self.process
        self.home = home = process.primary(self.device)
        self.alive, self.error = True, 0
        self.id = next(process.ids)
        self.policy, self._id_of_home = home.policy, home.id
        self.legacy_stream = Stream(self, next(process.ids), NON_BLOCKING)
        home.partitions[self] = process.contexts[self] = None

    def retire(self) -> None:
        """Its queued work still runs. Its streams outlast the primary, but cannot be used."""
        process = self.process
        self.alive, self.error = False, Status.CONTEXT_IS_DESTROYED
        for resource in list(self.home.resources):
            if isinstance(resource, Stream) and resource.context is self:
                resource.owner = None
                del self.home.resources[resource]
        if self.device.profile.driver_version >= CUDA_13_1:
            for capture in process.captures:
                capture.invalidated |= bool(capture.streams_in(self))
        del process.contexts[self]
        process.pools.let_go(self)

    def end(self) -> None:
        if self.alive:
            self.retire()
        self.process.scheduler.abandon(self)
        self.barrier = None
        del self.legacy_stream, self.home.partitions[self]

    @property
    def is_freed(self) -> bool:
        """A driver frees it when the primary ends, though streams may still point at it."""
        return not (self.home.alive and self.home.id == self._id_of_home)

    def check_stream(self, to_destroy: bool = False) -> None:
        self.process.handles.strays += self.is_freed
        if self.alive or self.device.profile.driver_version < CUDA_13_1:
            is_overwritten = self.is_freed and any(it.id > self.id for it in self.process.contexts)
            require(not is_overwritten, Status.INVALID_HANDLE)
            self.check()
        else:
            require(to_destroy, Status.STREAM_DETACHED)

    def per_thread_stream(self, thread: Thread) -> Stream:
        raise CudaError(Status.INVALID_HANDLE)


def find_green(process: Process, handle: int) -> GreenContext:
    """Unlike other contexts, a destroyed one is still recognised."""
    green = process.handles.live.get(handle)
    if isinstance(green, GreenContext):
        return green
    is_gone = green is None and was_issued(Kind.CONTEXT, handle)
    raise CudaError(Status.CONTEXT_IS_DESTROYED if is_gone else Status.INVALID_CONTEXT)


def create_green(process: Process, handle: int, device: Device) -> Blocking[GreenContext]:
    """It retains the primary context, and waits for that one's work."""
    if handle:
        wanted = process.handles.find(Descriptor, handle)
    else:
        wanted = describe([sm_set(device, range(device.multiprocessors))])
    require(wanted.sms.device is device, _BAD_CONFIGURATION)
    primary = process.primary(device)
    yield from primary.drain()
    if process.fault:
        raise CudaError(process.fault)
    primary.retain()
    queues = wanted.workqueues
    green = GreenContext(
        process,
        device,
        descriptor=wanted,
        is_converted=False,
        multiprocessors=wanted.sms.ids,
        workqueues=queues,
        workqueue_limit=queues.limit if queues and queues.balanced else None,
    )
    green.start()
    return process.handles.add(green)


def destroy_green(green: GreenContext) -> Blocking[None]:
    """It waits for no work, unless the primary context ends with it."""
    home = green.home
    green.retire()
    green.process.handles.destroy(green)
    for spent in [each for each in home.partitions if not (each.alive or each.busy_streams)]:
        spent.end()
    # If the program has released a retain for one of them, the count runs out too early. The
    # primary cannot end then, and nothing ends it later.
    if home.retains == 1 and home.has_partitions():
        home.retains = 0
    elif home.retains:
        yield from home.release()
