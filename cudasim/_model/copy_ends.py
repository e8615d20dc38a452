"""The two ends of a copy, as the driver's and the runtime's many copy calls describe them."""

from enum import IntEnum
from typing import NamedTuple

from cudasim._model.arrays import Array
from cudasim._model.context import Context
from cudasim._model.lifetimes import Kind
from cudasim._model.regions import Place, Region
from cudasim._model.status import require
from cudasim._model.transfers import Box, Side


class MemoryType(IntEnum):
    HOST = 1
    DEVICE = 2
    ARRAY = 3
    UNIFIED = 4


class Linear(NamedTuple):
    claimed: int
    """The memory type that the caller says it has."""
    address: int
    pitch: int = 0
    rows: int = 0
    """In each slice."""
    x: int = 0
    y: int = 0
    z: int = 0

    def side(self, context: Context, box: Box, *, write: bool) -> Side:
        pitch, rows = self._layout(box)
        address = self.address + (self.z * rows + self.y) * pitch + self.x
        # Addresses are unified, so the driver looks up even one that is said to be the host's.
        find = Region.of_device if self.claimed == MemoryType.DEVICE else Region.of_any
        region = find(context.process.memory, address, box.span(pitch, pitch * rows), write=write)
        if region.place is Place.PINNED and self.claimed == MemoryType.DEVICE:
            self._check_pinned(region)
        return Side(region, pitch, pitch * rows)

    def _check_pinned(self, region: Region) -> None:
        """A pool on the host cannot be the device's end of a copy."""
        require(region.allocation and region.allocation.kind is not Kind.POOL_MEMORY)

    def _layout(self, box: Box) -> tuple[int, int]:
        """A pitch or a number of rows that is left at 0 means packed. MAX_PITCH is no limit."""
        right, bottom = self.x + box.width, self.y + box.height
        pitch, rows = self.pitch or right, self.rows or bottom
        require(right <= pitch and bottom <= rows)
        return pitch, rows


class Filled(Linear):
    """The target of a set, whose pitch has no default, and counts only if it is needed."""

    def _check_pinned(self, region: Region) -> None:
        """A set reaches any."""

    def _layout(self, box: Box) -> tuple[int, int]:
        require(box.width <= self.pitch or box.height == 1)
        return self.pitch, self.rows


class InArray(NamedTuple):
    array: Array
    x: int
    """In bytes."""
    y: int = 0
    z: int = 0

    def side(self, context: Context, box: Box, *, write: bool) -> Side:
        array, x, y, z = self
        shape, memory = array.shape, array.memory
        # A slice too many leaves the array's memory, which the region refuses.
        require(x + box.width <= shape.row_bytes and y + box.height <= shape.rows)
        pitch, slice_pitch = shape.row_bytes, shape.row_bytes * shape.rows
        address = memory.address + z * slice_pitch + y * pitch + x
        region = Region.inside(memory, address, box.span(pitch, slice_pitch), write=write)
        return Side(region, pitch, slice_pitch)


End = Linear | InArray
