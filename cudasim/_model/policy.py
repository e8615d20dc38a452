"""A context's flags, limits and cache preference. The rounding is recorded in policy scenarios."""

from enum import IntEnum

from attrs import Factory, define

from cudasim._model.machine import Device
from cudasim._model.status import CudaError, Status, require
from cudasim._model.units import KIB, MIB, round_up

SCHEDULING_MASK = 0x07
MAP_HOST = 0x08
COREDUMPS = 0x60
SYNC_MEMOPS = 0x80
_ALL_FLAGS = 0xFF
_LARGEST_STACK = 512 * KIB
_NO_STACKS = -1
_LARGEST_PRINTF_BUFFER = 2048 * MIB
_LARGEST_HEAP = 17_681_179_680
_MOST_PENDING_LAUNCHES = 599_186


class Limit(IntEnum):
    STACK_SIZE = 0
    PRINTF_FIFO_SIZE = 1
    MALLOC_HEAP_SIZE = 2
    DEV_RUNTIME_SYNC_DEPTH = 3
    DEV_RUNTIME_PENDING_LAUNCH_COUNT = 4
    MAX_L2_FETCH_GRANULARITY = 5
    PERSISTING_L2_CACHE_SIZE = 6
    SHMEM_SIZE = 7
    CIG_ENABLED = 8
    CIG_SHMEM_FALLBACK_ENABLED = 9


_STACK_SIZE = Limit.STACK_SIZE


def check_context_flags(flags: int) -> None:
    require(not flags & ~_ALL_FLAGS and (flags & SCHEDULING_MASK).bit_count() <= 1)


def check_cache_preference(preference: int) -> None:
    require(0 <= preference <= 3)


@define(eq=False)
class Policy:
    device: Device
    cache_preference: int = 0
    stack_memory: int = 0
    """What is set aside for its threads' stacks."""
    stack_room: int = _NO_STACKS
    """The largest frame that those hold."""
    fixed_limits: set[Limit] = Factory(set)
    """Those that a kernel has used, which can no longer change."""
    _limits: dict[Limit, int] = Factory(dict)

    def __attrs_post_init__(self) -> None:
        self._charge_for_stacks(self.stack_bytes)

    @property
    def chosen_limits(self) -> dict[Limit, int]:
        return self._limits

    @property
    def stack_bytes(self) -> int:
        """Every launch asks, so this skips the checks of `limit`."""
        default = self.device.profile.default_limits["CU_LIMIT_STACK_SIZE"]
        return self._limits.get(_STACK_SIZE, default)

    def limit(self, which: int) -> int:
        limit = _known(which)
        profile = self.device.profile
        match limit:
            case Limit.SHMEM_SIZE:
                return profile.attributes["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"]
            case Limit.CIG_ENABLED:
                return 0
        if limit in self._limits:
            return self._limits[limit]
        return profile.default_limits[f"CU_LIMIT_{limit.name}"]

    def set_limit(self, which: int, value: int) -> None:
        limit = _known(which)
        require(limit not in self.fixed_limits)
        value = self._rounded(limit, value)
        if limit is Limit.STACK_SIZE:
            self._charge_for_stacks(value)
        self._limits[limit] = value

    def replaces_stacks(self, which: int, value: int) -> bool:
        return which == _STACK_SIZE and self._rounded(_STACK_SIZE, value) != self.stack_bytes

    def make_stack_room(self, frame_bytes: int) -> None:
        """For a launch. A limit that it raises stays so."""
        self.set_limit(_STACK_SIZE, max(frame_bytes, self.stack_bytes))

    def _rounded(self, limit: Limit, value: int) -> int:
        match limit:
            case Limit.STACK_SIZE:
                require(value < _LARGEST_STACK)
                return round_up(value, 16)
            case Limit.PRINTF_FIFO_SIZE:
                return min(max(round_up(value, 256), 512 * KIB), _LARGEST_PRINTF_BUFFER)
            case Limit.MALLOC_HEAP_SIZE:
                return min(max(round_up(value, 64 * KIB), 4 * MIB), _LARGEST_HEAP)
            case Limit.DEV_RUNTIME_PENDING_LAUNCH_COUNT:
                return min(max(value, 32), _MOST_PENDING_LAUNCHES)
            case Limit.MAX_L2_FETCH_GRANULARITY:
                require(value <= 128)
                return value
            case Limit.PERSISTING_L2_CACHE_SIZE:
                largest = self.device.profile.attributes["MAX_PERSISTING_L2_CACHE_SIZE"]
                require(value <= largest)
                return round_up(value, max(largest // 10, 1))
        raise CudaError(Status.NOT_PERMITTED)

    def _charge_for_stacks(self, stack_bytes: int) -> None:
        """The old stacks go first, and stay gone if the new ones do not fit."""
        self.device.charge(-self.stack_memory)
        self.stack_memory, self.stack_room = 0, _NO_STACKS
        wanted = self.device.stack_memory(stack_bytes)
        self.device.charge(wanted)
        self.stack_memory, self.stack_room = wanted, stack_bytes


def _known(which: int) -> Limit:
    require(0 <= which < len(Limit))
    absent = Limit.DEV_RUNTIME_SYNC_DEPTH, Limit.CIG_SHMEM_FALLBACK_ENABLED
    require(which not in absent, Status.UNSUPPORTED_LIMIT)
    return Limit(which)
