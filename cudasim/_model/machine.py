"""The hardware, which every process on a machine shares, and one process's view of a device."""

from __future__ import annotations

import hashlib
import os
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from attrs import Factory, define, field

from cudasim._model.profile import Profile
from cudasim._model.sharing.hardware import Gpu, divide, make_cards
from cudasim._model.sharing.ledger import Ledger
from cudasim._model.sharing.ledger_file import shared_ledger
from cudasim._model.status import Status, require
from cudasim._model.timing.timeline import Timeline
from cudasim._model.units import DEVICE_PAGE, MIB, round_up
from cudasim._settings import Settings

if TYPE_CHECKING:
    from cudasim._model.process import Process

COMPUTE_MODES = {"default": 0, "prohibited": 2, "exclusive": 3}
_STACK_OVERHEAD = 576  # bytes for each thread, beyond the limit: 150 MiB on an H100
_STACK_SIZE = "CU_LIMIT_STACK_SIZE"
ONCE_A_DEVICE = 3 * MIB  # of what the first context of any process takes


class Tenant(NamedTuple):
    """A process that has a context on a GPU."""

    pid: int
    used_memory: int


@define(eq=False)
class Machine:
    profile: Profile
    settings: Settings = Factory(Settings)
    processes: WeakKeyDictionary[Process, None] = Factory(WeakKeyDictionary)
    """The initialised ones that live in this OS process, oldest first."""
    timeline: Timeline = Factory(Timeline)
    cards: list[Gpu] = field(init=False)
    devices: list[Gpu] = field(init=False)
    """The cards, or in their place their MIG instances."""
    _identity: int | None = None
    _ledger: Ledger | None = None

    def __attrs_post_init__(self) -> None:
        self.cards = make_cards(self.profile, self.settings.devices)
        self.devices = divide(self.cards)

    @property
    def is_shared(self) -> bool:
        """Whether other OS processes can be on it."""
        return self.settings.machine_name is not None

    @property
    def identity(self) -> int:
        """The same in all of its processes. Each pytest-xdist worker is a machine of its own."""
        if self._identity is None:
            name = self.settings.machine_name or os.urandom(8).hex()
            worker = os.environ.get("PYTEST_XDIST_WORKER")
            digest = hashlib.sha256(os.fsencode(f"{name} {worker}")).digest()
            self._identity = int.from_bytes(digest[:7])
        return self._identity

    @property
    def ledger(self) -> Ledger:
        if self._ledger is None:
            count = len(self.devices)
            self._ledger = (
                shared_ledger(f"{self.identity:x}", count) if self.is_shared else Ledger(count)
            )
        return self._ledger

    @property
    def compute_mode(self) -> int:
        return COMPUTE_MODES[self.settings.compute_mode]

    def used_memory(self, gpu: Gpu) -> int:
        """For a divided card, that of all its instances."""
        ledger = self.ledger
        with ledger.settled():
            return sum(ledger.total(ledger.memory[part]) for part in self._parts(gpu))

    def tenants(self, gpu: Gpu) -> list[Tenant]:
        ledger, parts = self.ledger, self._parts(gpu)
        with ledger.settled():
            return [
                Tenant(ledger.pids[seat], sum(ledger.memory[part][seat] for part in parts))
                for seat in ledger.occupied()
                if any(ledger.contexts[part][seat] for part in parts)
            ]

    def _parts(self, gpu: Gpu) -> list[int]:
        return [device.index for device in self.devices if gpu in (device, device.card)]


@define(eq=False)
class Device:
    """A GPU as one process sees it."""

    ordinal: int
    gpu: Gpu
    machine: Machine
    _seat: int
    profile: Profile = field(init=False)
    _ledger: Ledger = field(init=False)
    _memory: memoryview = field(init=False)
    _contexts: memoryview = field(init=False)
    _surcharge: int = 0
    """What it has paid for being the first on the device, until its last context goes."""

    def __attrs_post_init__(self) -> None:
        self.profile = self.gpu.profile
        self._ledger = self.machine.ledger
        self._memory = self._ledger.memory[self.gpu.index]
        self._contexts = self._ledger.contexts[self.gpu.index]

    @property
    def free_memory(self) -> int:
        return max(self.profile.total_memory - self.machine.used_memory(self.gpu), 0)

    @property
    def held_memory(self) -> int:
        """By this process."""
        return self._memory[self._seat]

    @property
    def uuid(self) -> bytes:
        return self.gpu.uuid

    @property
    def multiprocessors(self) -> int:
        return self.profile.attributes["MULTIPROCESSOR_COUNT"]

    def attribute(self, name: str) -> int | None:
        match name:
            case "PCI_BUS_ID":
                return self.gpu.pci_location[1]
            case "MULTI_GPU_BOARD_GROUP_ID":
                return (self.gpu.card or self.gpu).index
            case "COMPUTE_MODE":
                return self.machine.compute_mode
            case "MPS_ENABLED":
                return int(self.machine.settings.mps)
        return self.profile.attributes.get(name)

    def admit(self) -> None:
        with self._ledger.settled():  # so that of processes that start together, one is first
            clients = self._clients()
            self._check_access(clients)
            self._contexts[self._seat] += 1
        surcharge = 0 if clients else ONCE_A_DEVICE
        try:
            self.charge(self._cost_of_context() + surcharge)
        except BaseException:
            self._contexts[self._seat] -= 1
            raise
        self._surcharge += surcharge

    def dismiss(self) -> None:
        self._contexts[self._seat] -= 1
        self.charge(-self._cost_of_context())
        if not self._contexts[self._seat]:
            self.charge(-self._surcharge)
            self._surcharge = 0

    def _cost_of_context(self) -> int:
        """Of one more, without its threads' stacks."""
        profile = self.profile
        cost = profile.context_memory - self.stack_memory(profile.default_limits[_STACK_SIZE])
        return max(cost - ONCE_A_DEVICE, 0)

    def stack_memory(self, stack_bytes: int) -> int:
        """Every thread that can be resident has its stack set aside."""
        profile = self.profile
        threads = self.multiprocessors * profile.attributes["MAX_THREADS_PER_MULTIPROCESSOR"]
        return round_up((stack_bytes + _STACK_OVERHEAD) * threads, DEVICE_PAGE)

    def charge(self, size: int) -> None:
        """Take memory from the card, or with a negative size give it back."""
        if not self._take(size):
            with self._ledger.settled():  # the dead may have been counted
                require(self._take(size), Status.OUT_OF_MEMORY)

    def _take(self, size: int) -> bool:
        memory, limit = self._memory, self.profile.total_memory
        if size > limit:
            return False
        # Take first and look after: then two processes cannot both get the last of it.
        memory[self._seat] += size
        if size > 0 and self._ledger.total(memory) > limit:
            memory[self._seat] -= size
            return False
        return True

    def spread_fault(self, status: int) -> None:
        """Under MPS all clients work in the server's one context, and so share its fate."""
        if self._contexts[self._seat]:
            with self._ledger.settled():
                for seat in self._clients():
                    self._ledger.faults[seat] = self._ledger.faults[seat] or status

    def _check_access(self, clients: list[int]) -> None:
        mode, has_mps = self.machine.settings.compute_mode, self.machine.settings.mps
        require(mode != "prohibited", Status.DEVICE_UNAVAILABLE)
        if clients and self._seat not in clients:
            # An MPS server is the one process that exclusive mode lets in, for all its clients.
            require(has_mps or mode != "exclusive", Status.DEVICE_UNAVAILABLE)
            require(not any(self._ledger.faults[it] for it in clients), Status.MPS_SERVER_NOT_READY)

    def _clients(self) -> list[int]:
        return [seat for seat in self._ledger.occupied() if self._contexts[seat]]
