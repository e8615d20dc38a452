"""The unified address space of a process: which block, if any, lies at each address."""

from __future__ import annotations

import itertools
import threading
from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import TYPE_CHECKING

from attrs import Factory, define

from cudasim._kernels import Window
from cudasim._locks import under
from cudasim._model.arena import Arena, Extent
from cudasim._model.host_memory import is_mapped
from cudasim._model.shadow import Shadow
from cudasim._model.status import CudaError, Status, require
from cudasim._model.units import DEVICE_PAGE, round_up

if TYPE_CHECKING:
    from cudasim._model.allocations import Allocation, Heap
    from cudasim._model.context import Context
    from cudasim._model.machine import Device

NO_ACCESS, READ, READ_WRITE = 0, 1, 3

DEVICE_ADDRESSES = range(0x3000_0000_0000, 0x5400_0000_0000)
"""Linux maps nothing here, so the host crashes on a device pointer as it does with a GPU."""


class _AddressCursor:
    """Shared by all machines, so that an address comes round again only after 36 TiB."""

    def __init__(self) -> None:
        self._next = DEVICE_ADDRESSES.start
        self._lock = threading.RLock()

    def take(self, space: AddressSpace, size: int, alignment: int) -> int:
        return under(self._lock, self._take, space, size, alignment)

    def extend(self, address: int, size: int) -> bool:
        """Take a range that starts in the gap after the last one taken, if that is where it is."""
        return under(self._lock, self._extend, address, size)

    def _take(self, space: AddressSpace, size: int, alignment: int) -> int:
        for start in (self._next, DEVICE_ADDRESSES.start):
            address = round_up(start, alignment)
            while taken := space.in_use(address, size):
                address = round_up(taken.stop, alignment)
            if address + size <= DEVICE_ADDRESSES.stop:
                self._next = address + size
                return address
        raise CudaError(Status.OUT_OF_MEMORY)

    def _extend(self, address: int, size: int) -> bool:
        if self._next != address + DEVICE_PAGE or self._next + size not in DEVICE_ADDRESSES:
            return False
        self._next += size
        return True


_cursor = _AddressCursor()
_start = attrgetter("start")


@define(eq=False)
class Storage:
    """Bytes that cost nothing until they are first used."""

    _arena: Arena
    size: int
    _extent: Extent | None = None
    is_lent: bool = False
    """Others may be using the bytes, so releasing it must leave them as they are."""
    is_exported: bool = False
    """Another process may open it at any time."""

    @classmethod
    def shareable(cls, size: int) -> Storage:
        """In a file of its own, which lasts until the last process has closed it."""
        return cls(Arena(step=0), size, is_lent=True)

    def extent(self) -> Extent:
        if self._extent is None:
            self._extent = self._arena.take(self.size)
        return self._extent

    def release(self) -> None:
        if self._extent is not None and not self.is_lent:
            self._extent.release()
        self._extent = None


@define(eq=False)
class Block:
    """A run of pages. A kernel faults only outside it, so a small overrun goes unseen."""

    address: int
    size: int
    storage: Storage | None
    """None for the program's own memory."""
    readable: bool = True
    writable: bool = True
    stays_mapped: bool = False
    """Whether kernels reach it even with no allocation in it, as they do a pool's."""
    starts: list[int] = Factory(list)
    """Of the allocations in it, in order."""
    ends: dict[int, int] = Factory(dict)
    """Of the same, by their starts. Queued work may still use one that the program has freed."""
    leaving: dict[object, range] = Factory(dict)
    """A pool's allocations whose frees are queued: earlier work may still use them."""
    shadow: Shadow | None = None
    heap: Heap | None = None
    owner: Context | None = None
    access: dict[Device, int] | None = None
    """For a mapping of virtual memory, what each device has been granted."""

    def host_address(self, address: int) -> int:
        if self.storage is None:
            return address
        return self.storage.extent().address + address - self.address

    def window(self, *, may_write: bool) -> Window | None:
        start, size = self.address, self.size
        if not (self.starts or self.stays_mapped) or not self.readable:
            return None
        if self.storage is None and not is_mapped(start, size):
            return None
        writable, shadow = self.writable and may_write, self.shadow.address if self.shadow else 0
        is_shared = self.storage is None or self.storage.is_lent or self.storage.is_exported
        is_private = start in DEVICE_ADDRESSES and not is_shared
        return Window(start, start + size, self.host_address(start), writable, shadow, is_private)

    def remove_allocation(self, address: int) -> None:
        del self.starts[bisect_left(self.starts, address)]
        del self.ends[address]

    def nearest_allocation(self, address: int) -> range | None:
        index = bisect_right(self.starts, address)
        around = [range(it, self.ends[it]) for it in self.starts[max(index - 1, 0) : index + 1]]
        for extent in chain(around, self.leaving.values()):
            if address in extent:
                return extent
        if len(around) > 1 and around[1].start - address <= address - around[0].stop:
            return around[1]
        return around[0] if around else None

    def granted(self, device: Device) -> int:
        return self.access.get(device, NO_ACCESS) if self.access else NO_ACCESS

    def grant(self, device: Device, flags: int) -> None:
        self.access = (self.access or {}) | {device: flags}
        most = max(self.access.values())
        self.readable, self.writable = most != NO_ACCESS, most == READ_WRITE


@define(eq=False)
class AddressSpace:
    is_checked: bool = False
    """Whether it leaves gaps between allocations, and knows which bytes have been written."""
    generation: int = 0
    arena: Arena = Factory(Arena)
    allocations: dict[int, Allocation] = Factory(dict)
    buffer_ids: Iterator[int] = Factory(lambda: itertools.count(1))
    _reserved: list[range] = Factory(list)
    """For virtual memory, in order."""
    _blocks: dict[int, Block] = Factory(dict)
    _starts: list[int] = Factory(list)

    def unused_addresses(self, size: int, alignment: int = DEVICE_PAGE) -> int:
        # The gap makes an overrun fault, whatever is allocated next.
        return _cursor.take(self, size + DEVICE_PAGE, alignment)

    def in_use(self, address: int, size: int) -> range | None:
        """A block or a reservation that has any part of the range."""
        if block := self.overlapping(address, size):
            return range(block.address, block.address + block.size)
        return self.reservation(address, size)

    def reserve(self, size: int, alignment: int, wanted: int) -> int:
        # A program grows a buffer by asking for the addresses just past its reservation.
        extends = not self.in_use(wanted, size) and _cursor.extend(wanted, size)
        address = wanted if extends else self.unused_addresses(size, alignment)
        insort(self._reserved, range(address, address + size), key=_start)
        return address

    def end_reservation(self, address: int, size: int) -> None:
        reserved = range(address, address + size)
        require(self.reservation(address) == reserved and not self.overlapping(address, size))
        self._reserved.remove(reserved)

    def reservation(self, address: int, size: int = 1) -> range | None:
        """The last one that has any part of the range."""
        if index := bisect_left(self._reserved, address + size, key=_start):
            found = self._reserved[index - 1]
            if address < found.stop:
                return found
        return None

    def add(self, block: Block) -> None:
        self._blocks[block.address] = block
        insort(self._starts, block.address)

    def remove(self, block: Block) -> None:
        # In this order, an interrupt leaves no start without its block.
        index = bisect_left(self._starts, block.address)
        self.outdate_windows()
        del self._starts[index], self._blocks[block.address]

    def note_write(self, block: Block, offset: int, size: int) -> None:
        """For any write but a kernel's."""
        if block.shadow and not block.shadow.mark(offset, size):
            self.outdate_windows()

    def outdate_windows(self) -> None:
        """Kernels must ask again what they can reach."""
        self.generation += 1

    def overlapping(self, address: int, size: int = 1) -> Block | None:
        """The last block that has any part of the range."""
        index = bisect_left(self._starts, address + size)
        if index:
            block = self._blocks[self._starts[index - 1]]
            if address < block.address + block.size:
                return block
        return None

    def find(self, address: int) -> Allocation | None:
        """The allocation that an address lies in."""
        allocation = self.allocations.get(address)
        if allocation is not None:
            return allocation
        block = self.overlapping(address)
        if block is None or not (index := bisect_right(block.starts, address)):
            return None
        allocation = self.allocations.get(block.starts[index - 1])
        return allocation if allocation and address < allocation.end else None
