"""Allocations, and the heaps that carve them out of blocks."""

from __future__ import annotations

from bisect import insort
from typing import TYPE_CHECKING

from attrs import define

from cudasim._model.address_space import AddressSpace, Block, Storage
from cudasim._model.lifetimes import DIES_WITH_CONTEXT, Kind
from cudasim._model.machine import Device
from cudasim._model.shadow import Shadow
from cudasim._model.status import CudaError
from cudasim._model.units import DEVICE_PAGE, KIB, round_up

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.managed import Advice
    from cudasim._model.sharing.ipc_memory import Export

ALIGNMENT = 512
_LARGEST_SHARER = DEVICE_PAGE // 2
# The driver's own data lies before a module's variables, so a small underrun does not fault.
_DRIVERS_OWN = {Kind.INTERNAL_MEMORY: 64 * KIB}
_UNWRITTEN_AT_FIRST = (Kind.DEVICE_MEMORY, Kind.POOL_MEMORY)


@define(eq=False)
class Allocation:
    heap: Heap
    block: Block
    address: int
    size: int
    flags: int
    buffer_id: int
    context: Context | None = None
    sync_memops: bool = False
    freeable: bool = True
    """False for a module's variables."""
    advice: Advice | None = None
    export: Export | None = None

    @property
    def kind(self) -> Kind:
        return self.heap.kind

    @property
    def is_managed(self) -> bool:
        return self.heap.is_managed()

    @property
    def end(self) -> int:
        return self.address + self.size

    def count_as_written(self) -> None:
        """For when it may be written in ways that cannot be followed."""
        self.heap.space.note_write(self.block, self.address - self.block.address, self.size)

    def belong_to(self, context: Context) -> None:
        if self.heap.kind in DIES_WITH_CONTEXT:
            self.context = self.block.owner = context
            context.allocations[self] = None

    def forget(self) -> None:
        """End it for the program. Queued work can use its bytes until the heap reclaims them."""
        del self.heap.space.allocations[self.address]
        if self.export is not None:
            self.export.withdraw()
        if self.context is not None:
            del self.context.allocations[self]

    def free(self) -> None:
        self.forget()
        self.heap.reclaim(self)


@define(eq=False)
class Heap:
    """Small allocations share a block, as on hardware, but no address is given out twice."""

    space: AddressSpace
    kind: Kind
    device: Device
    on_host: bool = False
    """Whether the host can use the addresses too."""
    _shared: Block | None = None
    _next: int = 0

    def allocate(self, size: int, alignment: int = ALIGNMENT) -> Allocation:
        if size > _LARGEST_SHARER:
            block = self.new_block(round_up(size, DEVICE_PAGE))
            return self.place(block, block.address, size)
        shared = self._shared
        self._next += -self._next % alignment
        if shared is None or self._next + size > shared.address + DEVICE_PAGE:
            self.close()
            shared = self._shared = self.new_block(DEVICE_PAGE)
            self._next = shared.address + round_up(_DRIVERS_OWN.get(self.kind, 0), alignment)
        address = self._next
        self._next += (size + ALIGNMENT - 1) & -ALIGNMENT
        if self.space.is_checked:
            self._next += ALIGNMENT  # so that an overrun does not land in the next allocation
        return self.place(shared, address, size)

    def is_managed(self) -> bool:
        return self.kind is Kind.MANAGED_MEMORY

    def place(self, block: Block, address: int, size: int) -> Allocation:
        allocation = Allocation(self, block, address, size, 0, next(self.space.buffer_ids))
        block.heap = self
        insort(block.starts, address)
        block.ends[address] = address + size
        self.space.allocations[address] = allocation
        return allocation

    def reclaim(self, allocation: Allocation) -> None:
        block = allocation.block
        block.remove_allocation(allocation.address)
        if block.starts or block is self._shared:
            self.space.outdate_windows()
        else:
            self.drop(block)

    def close(self) -> None:
        """Put no more allocations in the shared block."""
        if self._shared is not None and not self._shared.starts:
            self.drop(self._shared)
        self._shared = None

    def new_block(self, size: int) -> Block:
        storage = Storage(self.space.arena, size)
        address = storage.extent().address if self.on_host else self.space.unused_addresses(size)
        block = Block(address, size, storage)
        if self.space.is_checked and self.kind in _UNWRITTEN_AT_FIRST and not self.on_host:
            block.shadow = Shadow(size)
        self.space.add(block)
        return block

    def drop(self, block: Block) -> None:
        self.space.remove(block)
        assert block.storage is not None
        block.storage.release()


@define(eq=False)
class DeviceHeap(Heap):
    """Takes the card's memory as if small allocations were packed, as the driver's are."""

    _small_bytes: int = 0

    def allocate(self, size: int, alignment: int = ALIGNMENT) -> Allocation:
        self._account(size, 1)
        try:
            return Heap.allocate(self, size, alignment)
        except CudaError:
            self._account(size, -1)
            raise

    def reclaim(self, allocation: Allocation) -> None:
        Heap.reclaim(self, allocation)
        self._account(allocation.size, -1)

    def _account(self, size: int, sign: int) -> None:
        if size > _LARGEST_SHARER:
            self.device.charge(sign * round_up(size, DEVICE_PAGE))
            return
        before = self._small_bytes
        after = before + sign * ((size + ALIGNMENT - 1) & -ALIGNMENT)
        pages = -before // DEVICE_PAGE - -after // DEVICE_PAGE
        if pages:
            self.device.charge(pages * DEVICE_PAGE)
        self._small_bytes = after
