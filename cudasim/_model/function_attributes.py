"""What a program can ask and set about a kernel, and how many blocks fit a multiprocessor."""

from __future__ import annotations

from enum import IntEnum

from attrs import Factory, define, field

from cudasim._kernels import KernelInfo
from cudasim._model.policy import Policy
from cudasim._model.profile import Profile
from cudasim._model.status import CudaError, Status, require
from cudasim._model.units import KIB, round_up

_SHARED_UNIT = 128
_CARVEOUTS = tuple(size * KIB for size in (8, 16, 32, 64, 100, 132, 164, 196))
_PREFER_L1, _PREFER_EQUAL = 2, 3


class Attribute(IntEnum):
    MAX_THREADS_PER_BLOCK = 0
    SHARED_SIZE_BYTES = 1
    CONST_SIZE_BYTES = 2
    LOCAL_SIZE_BYTES = 3
    NUM_REGS = 4
    PTX_VERSION = 5
    BINARY_VERSION = 6
    CACHE_MODE_CA = 7
    MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
    PREFERRED_SHARED_MEMORY_CARVEOUT = 9
    CLUSTER_SIZE_MUST_BE_SET = 10
    REQUIRED_CLUSTER_WIDTH = 11
    REQUIRED_CLUSTER_HEIGHT = 12
    REQUIRED_CLUSTER_DEPTH = 13
    NON_PORTABLE_CLUSTER_SIZE_ALLOWED = 14
    CLUSTER_SCHEDULING_POLICY_PREFERENCE = 15


CLUSTER_AXES = (
    Attribute.REQUIRED_CLUSTER_WIDTH,
    Attribute.REQUIRED_CLUSTER_HEIGHT,
    Attribute.REQUIRED_CLUSTER_DEPTH,
)


@define(eq=False)
class FunctionAttributes:
    info: KernelInfo
    profile: Profile
    _of_kernel: FunctionAttributes | None = None
    """What was set on a library's kernel holds wherever its function has no setting."""
    _of_context: Policy | None = None
    _set: dict[int, int] = Factory(dict)
    cache_preference: int = 0
    _built_in: dict[int, int] = field(init=False)

    def __attrs_post_init__(self) -> None:
        self._built_in = self._from_code()

    def get(self, attribute: int) -> int:
        if attribute in self._set:
            return self._set[attribute]
        if self._of_kernel is not None:
            return self._of_kernel.get(attribute)
        try:
            return self._built_in[attribute]
        except KeyError:
            raise CudaError(Status.INVALID_VALUE) from None

    def set(self, attribute: int, value: int) -> None:
        match attribute:
            case Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES:
                largest = self.profile.attributes["MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"]
                require(0 <= value <= largest - self.info.static_shared_bytes)
            case Attribute.PREFERRED_SHARED_MEMORY_CARVEOUT:
                require(-1 <= value <= 100)
            case Attribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED:
                value = int(bool(value))
            case Attribute.CLUSTER_SCHEDULING_POLICY_PREFERENCE:
                require(0 <= value <= 2)
            case _:
                require(attribute in CLUSTER_AXES and value >= 0)
                require(not self.info.required_cluster)
        self._set[attribute] = value

    def required_cluster(self) -> tuple[int, int, int]:
        width, height, depth = map(self.get, CLUSTER_AXES)
        return width, height, depth

    def demands_cluster(self) -> bool:
        """A required width gives a launch its cluster. The other sizes alone only ask for one."""
        _, height, depth = CLUSTER_AXES
        return bool(self.info.needs_cluster or self.get(height) or self.get(depth))

    def resident_blocks(self, threads: int, dynamic_shared: int) -> int:
        """How many blocks of this size one multiprocessor holds at a time.

        A kernel reports so few registers that they never set the limit.
        """
        device = self.profile.attributes
        if threads > device["MAX_THREADS_PER_BLOCK"]:  # its own launch bounds do not count here
            return 0
        if dynamic_shared > self.get(Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES):
            return 0
        warps = -(-threads // device["WARP_SIZE"])
        most_warps = device["MAX_THREADS_PER_MULTIPROCESSOR"] // device["WARP_SIZE"]
        shared = self.info.static_shared_bytes + dynamic_shared
        shared = round_up(shared + device["RESERVED_SHARED_MEMORY_PER_BLOCK"], _SHARED_UNIT)
        return min(
            device["MAX_BLOCKS_PER_MULTIPROCESSOR"],
            most_warps // warps,
            self._shared_capacity(shared) // shared if shared else most_warps,
        )

    def spare_shared(self, blocks: int) -> int:
        """Like hardware, this forgets what each block reserves, so one block fewer may fit."""
        static, most = (
            self.info.static_shared_bytes,
            self.get(Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES),
        )
        each = self._shared_capacity(static) // blocks // _SHARED_UNIT * _SHARED_UNIT
        return min(each - static, most) if blocks > 1 else most

    def _shared_capacity(self, needed: int) -> int:
        """A multiprocessor's shared memory: the next step above the preference and the need."""
        whole = self.profile.attributes["MAX_SHARED_MEMORY_PER_MULTIPROCESSOR"]
        percent = self.get(Attribute.PREFERRED_SHARED_MEMORY_CARVEOUT)
        preferred = whole * percent // 100
        if percent < 0:
            preference = self.cache_preference
            for wider in self._of_kernel, self._of_context:
                preference = preference or (wider.cache_preference if wider else 0)
            preferred = {_PREFER_L1: needed, _PREFER_EQUAL: whole // 2}.get(preference, whole)
        wanted = max(preferred, needed)
        return min(next((step for step in _CARVEOUTS if step >= wanted), whole), whole)

    def _from_code(self) -> dict[int, int]:
        info, device = self.info, self.profile.attributes
        most_threads = device["MAX_THREADS_PER_BLOCK"]
        spare_shared = device["MAX_SHARED_MEMORY_PER_BLOCK"] - info.static_shared_bytes
        return {
            **dict.fromkeys(Attribute, 0),
            Attribute.MAX_THREADS_PER_BLOCK: min(most_threads, info.max_threads or most_threads),
            Attribute.SHARED_SIZE_BYTES: info.static_shared_bytes,
            Attribute.CONST_SIZE_BYTES: info.const_bytes,
            Attribute.LOCAL_SIZE_BYTES: info.local_bytes,
            Attribute.NUM_REGS: info.registers,
            Attribute.PTX_VERSION: info.ptx_target,
            Attribute.BINARY_VERSION: self.profile.compute_capability,
            Attribute.MAX_DYNAMIC_SHARED_SIZE_BYTES: max(spare_shared, 0),
            Attribute.PREFERRED_SHARED_MEMORY_CARVEOUT: -1,
            Attribute.CLUSTER_SIZE_MUST_BE_SET: int(info.needs_cluster),
            **dict(zip(CLUSTER_AXES, info.required_cluster or (0, 0, 0), strict=True)),
        }
