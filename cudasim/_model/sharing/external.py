"""Memory and semaphores that another API made, imported from a file descriptor.

There is no Vulkan or OpenGL here, so a memfd with a certain name stands in for what they export.
"""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from attrs import define

from cudasim._model.allocations import Allocation, Heap
from cudasim._model.arena import Extent, Segment
from cudasim._model.arrays import Array, MipmappedArray, Shape
from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.sharing.descriptors import Holds, read_label
from cudasim._model.sharing.ipc_memory import map_extent
from cudasim._model.sharing.rendezvous import names_memfd
from cudasim._model.status import CudaError, Status, in_place_of_crash, require, unsupported
from cudasim._model.work import Action, Gate, Work

if TYPE_CHECKING:
    from cudasim._model.context import Context

STAND_IN = "cudasim-external"
_COUNTER_BYTES = 8
_STANDARD_ERROR = 2


def _bytes_behind(descriptor: int) -> int:
    """It may also be one that `cuMemExportToShareableHandle` gave, as on hardware."""
    if label := read_label(descriptor):
        require(label.holds == Holds.MEMORY, Status.NOT_SUPPORTED)
        return label.size
    with suppress(OSError):
        if names_memfd(f"/proc/self/fd/{descriptor}", STAND_IN):
            return os.fstat(descriptor).st_size
    notice = f'only a memfd named "{STAND_IN}" can stand in for what a graphics API exports'
    raise CudaError(Status.UNKNOWN, notice)


def _take_over(descriptor: int, size: int) -> Extent:
    """After an import that succeeds, the descriptor is the driver's to close."""
    extent = Segment.of(descriptor, size).whole()
    os.close(descriptor)
    return extent


@define(eq=False)
class ExternalMemory(Resource):
    """What has been mapped from it lasts until that is freed in its turn."""

    kind: ClassVar[Kind] = Kind.EXTERNAL_MEMORY

    context: Context
    _extent: Extent
    _is_dedicated: bool
    """It is one buffer or image, and so is mapped only from its start."""

    @classmethod
    def take(
        cls, context: Context, descriptor: int, size: int, *, is_dedicated: bool
    ) -> ExternalMemory:
        try:
            require(available := _bytes_behind(descriptor))
        except CudaError:
            # The driver closes it even so. The standard streams are spared, to carry the message.
            if descriptor > _STANDARD_ERROR:
                with suppress(OSError):
                    os.close(descriptor)
            raise
        # The driver accepts a size that is too large.
        return cls(context, _take_over(descriptor, min(size, available)), is_dedicated)

    def map_buffer(self, offset: int, size: int) -> Allocation:
        self._check_range(offset, size)
        return self._map(offset, size, Kind.DEVICE_MEMORY)

    def map_mipmap(self, offset: int, shape: Shape, levels: int) -> MipmappedArray:
        """The levels lie one after another, row by row. On hardware the layout is opaque."""
        context, handles = self.context, self.context.process.handles
        shapes = shape.of_levels(context.device.profile, levels)
        if shape.encoding.planes:
            raise unsupported("an external mipmap with several planes")
        if not levels:
            raise in_place_of_crash("a mipmap with no levels")
        sizes = [each.row_bytes * each.rows * each.slices for each in shapes]
        self._check_range(offset, sum(sizes))
        mipmap = MipmappedArray(context, [])
        for level, size in zip(shapes, sizes, strict=True):
            memory = self._map(offset, size, Kind.INTERNAL_MEMORY)
            mipmap.levels.append(handles.add(Array(context, level, memory, is_level=True), context))
            offset += size
        return handles.add(mipmap, context)

    def _check_range(self, offset: int, size: int) -> None:
        require(size and offset + size <= self._extent.size)
        require(not (offset and self._is_dedicated))

    def _map(self, offset: int, size: int, kind: Kind) -> Allocation:
        context = self.context
        heap = Heap(context.process.memory, kind, context.device)
        allocation = map_extent(heap, self._extent, offset, size)
        allocation.belong_to(context)
        return allocation


@define(eq=False)
class ExternalSemaphore(Resource):
    """Its state is the first 64-bit word of its file: a timeline's value, or else 0 or 1."""

    kind: ClassVar[Kind] = Kind.EXTERNAL_SEMAPHORE

    context: Context
    is_timeline: bool
    _extent: Extent

    @classmethod
    def take(cls, context: Context, descriptor: int, *, is_timeline: bool) -> ExternalSemaphore:
        require(_bytes_behind(descriptor) >= _COUNTER_BYTES)
        return cls(context, is_timeline, _take_over(descriptor, _COUNTER_BYTES))

    @property
    def word(self) -> ctypes.c_uint64:
        return ctypes.c_uint64.from_address(self._extent.address)

    def signal(self, value: int) -> Work:
        def write() -> None:
            self.word.value = value if self.is_timeline else 1

        return Action(write)

    def wait(self, value: int) -> Work:
        wanted = value if self.is_timeline else 1
        return _Wait(lambda: self.word.value >= wanted, "an external semaphore", self)


@define(eq=False)
class _Wait(Gate):
    _semaphore: ExternalSemaphore

    def run(self) -> bool:
        if self._semaphore.is_timeline:
            return True
        # Another stream may have taken the signal since this one was found able to run.
        signalled, self._semaphore.word.value = self.is_open(), 0
        return signalled
