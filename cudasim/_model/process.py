"""One program's view of the driver, and of each of its threads."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from weakref import WeakSet

from attrs import Factory, define, field

from cudasim._host_code import Binary
from cudasim._model.address_space import AddressSpace
from cudasim._model.allocations import Allocation
from cudasim._model.context import Context, PrimaryContext
from cudasim._model.graphs.capture import Capture
from cudasim._model.handles import Handles
from cudasim._model.host import Host
from cudasim._model.machine import Device, Machine
from cudasim._model.modules import Library
from cudasim._model.pools import Pools
from cudasim._model.scheduler import Scheduler
from cudasim._model.sharing.membership import Membership, visible_devices_variable
from cudasim._model.sharing.peers import Peers
from cudasim._model.status import CudaError, Status
from cudasim._model.streams import Event, Stream
from cudasim._model.virtual_memory import Reservations
from cudasim._model.work import Work
from cudasim._settings import Settings


@define(eq=False)
class Thread:
    process: Process
    stack: list[Context] = Factory(list)
    in_callback: bool = False
    capture_mode: int = 0
    last_error: int = 0
    selected_device: int = 0
    """The runtime's device for when the stack is empty."""
    serial: int = Factory(itertools.count(1).__next__)
    name: str = ""
    """Given by whoever watches it."""

    def top(self) -> Context:
        """The current context, even if it has been destroyed."""
        if not self.stack:
            raise CudaError(Status.INVALID_CONTEXT)
        return self.stack[-1]

    def context(self) -> Context:
        """Where new memory, code and events go."""
        if self.stack and not (context := self.stack[-1]).error:
            return context.home
        return self.scope()

    def scope(self) -> Context:
        """The current context, fit for use. Unlike `context`, it may be a green one."""
        if not self.stack:
            raise CudaError(Status.NOT_PERMITTED if self.in_callback else Status.INVALID_CONTEXT)
        context = self.stack[-1]
        if context.error:
            raise CudaError(context.error)
        return context


@define(eq=False)
class Process:
    machine: Machine
    host: Host
    settings: Settings
    initialised: bool = False
    has_runtime: bool = False
    """Whether a runtime call has been made. The first cannot be in a host callback."""
    forked: bool = False
    """Forked from a process that had initialised CUDA, so it can never do so itself."""
    is_hollow: bool = False
    """Whether it only follows a real driver: it then reads no code and moves no bytes."""
    visible_devices: str | None = None
    """CUDA_VISIBLE_DEVICES, for a process that has no environment of its own."""
    module_loading: str | None = None
    """Likewise CUDA_MODULE_LOADING."""
    loads_eagerly: bool = False
    fault: int = 0
    membership: Membership | None = None
    devices: list[Device] = Factory(list)
    """Those that it can see, from cuInit on."""
    handles: Handles = Factory(Handles)
    memory: AddressSpace = Factory(AddressSpace)
    threads: WeakSet[Thread] = Factory(WeakSet)
    contexts: dict[Context, None] = Factory(dict)
    """The live ones, oldest first."""
    ids: Iterator[int] = Factory(lambda: itertools.count(1))
    captures: list[Capture] = Factory(list)
    opened_memory: dict[tuple[Device, bytes], Allocation] = Factory(dict)
    """By the device whose context opened it, and its IPC handle."""
    built_in: dict[Binary, Library] = Factory(dict)
    """The program's own device code, as far as it has been used."""
    _primaries: dict[Device, PrimaryContext] = Factory(dict)
    scheduler: Scheduler = field(init=False)
    pools: Pools = field(init=False)
    reservations: Reservations = field(init=False)
    peers: Peers = field(init=False)

    def __attrs_post_init__(self) -> None:
        self.memory.is_checked = self.settings.check and not self.settings.timing_only
        self.scheduler = Scheduler(self.host, self.settings.seed, self.machine.timeline)
        self.pools = Pools(self.handles, self.memory)
        self.reservations = Reservations(self.memory)
        self.peers = Peers(self.memory)

    @property
    def serial(self) -> int:
        """Tells it from every other process of the machine."""
        return self.membership.serial if self.membership else 0

    def initialise(self) -> None:
        if self.forked:
            raise CudaError(Status.NOT_INITIALIZED)
        if not self.initialised:
            # A machine that a test made for itself is not the one that the variable is about.
            visible = visible_devices_variable() if self.machine.is_shared else self.visible_devices
            self.membership = Membership.join(self.machine, visible)
            self.devices = self.membership.devices
            loading = self.module_loading or os.environ.get("CUDA_MODULE_LOADING", "")
            self.loads_eagerly = loading.upper() == "EAGER"
            self.machine.processes[self] = None
            self.initialised = True

    def become_child_of(self, parent: Process) -> None:
        """The fork rule. After a real fork, a process is its own parent."""
        self.forked = parent.forked or parent.initialised
        self.initialised, self.membership = False, None
        self.machine.processes.pop(self, None)

    def new_thread(self) -> Thread:
        thread = Thread(self)
        self.threads.add(thread)
        return thread

    def device(self, ordinal: int) -> Device:
        if not 0 <= ordinal < len(self.devices):
            raise CudaError(Status.INVALID_DEVICE)
        return self.devices[ordinal]

    def primary(self, device: Device) -> PrimaryContext:
        if device not in self._primaries:
            self._primaries[device] = self.handles.add(PrimaryContext(self, device))
        return self._primaries[device]

    def load_libraries_into(self, context: Context) -> None:
        """If loading is eager, a new context gets them all, and ends if it lacks the room."""
        try:
            for resource in list(self.handles.live.values()) if self.loads_eagerly else ():
                if isinstance(resource, Library) and resource.code.can_load:
                    resource.load_into(context)
        except CudaError:
            context.end()
            raise

    def find_context(self, value: int) -> Context:
        """A destroyed context can be named for as long as some thread's stack holds it."""
        context = self.handles.live.get(value)
        if isinstance(context, Context):
            if not context.is_converted:
                raise CudaError(Status.INVALID_CONTEXT)
            return context
        for thread in self.threads:
            for held in thread.stack:
                if held.handle == value:
                    return held
        return self.handles.find(Context, value)

    def fail(self, status: int, cause: str, culprit: Work | None = None) -> None:
        """A fault poisons every context of the process, and each later one."""
        if self.machine.settings.mps:
            for device in self.devices:
                device.spread_fault(status)
        self._poison(status, cause, culprit)

    def learn_of_faults(self) -> None:
        """Another MPS client's fault shows when this one next waits or asks."""
        if self.membership and not self.fault and (status := self.membership.fault):
            self._poison(status, "a kernel of another MPS client failed on the same device")

    def _poison(self, status: int, cause: str, culprit: Work | None = None) -> None:
        if watcher := self.host.watcher:
            watcher.poisoned(cause, culprit)
        else:
            self.host.notify(cause)
        self.fault = self.fault or status
        for context in self.contexts:
            context.error = self.fault
        self.scheduler.abandon()

    def let_others_work(self) -> bool:
        """Whether the simulated processes beside it had work to run. That may unblock ours."""
        others = [other.scheduler for other in self.machine.processes if other is not self]
        able = [scheduler for scheduler in others if scheduler.can_progress()]
        for scheduler in able:
            scheduler.advance(scheduler.everything(), host_waits=False)
        return bool(able)

    def synchronised(self, awaited: Stream | Event | Context | None = None) -> None:
        """What happens whenever the program has waited for the device, or for one stream."""
        if self.machine.settings.mps:
            self.learn_of_faults()
        self.pools.release_surplus(awaited)

    def end(self) -> None:
        """Give the machine back everything that the process holds."""
        if self.membership is not None:  # else it holds nothing, or only what is its parent's
            self._release_all()
            self.membership.leave()
        self.machine.processes.pop(self, None)
        self.initialised, self.forked, self.membership = False, True, None

    def _release_all(self) -> None:
        self.scheduler.abandon()
        for context in list(self.contexts):
            if context.alive:
                context.end()
        self.reservations.clear()
        self.pools.clear()
        for resource in list(self.handles.live.values()):
            self.handles.destroy(resource)
