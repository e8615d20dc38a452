"""Copies and sets of up to three dimensions, and which of them make the caller wait."""

from collections.abc import Iterator
from typing import NamedTuple

from cudasim._model.policy import SYNC_MEMOPS
from cudasim._model.regions import Place, Region
from cudasim._model.streams import Stream
from cudasim._model.timing.durations import transfer_nanoseconds
from cudasim._model.units import MIB
from cudasim._model.work import Action, Blocking, Work

_LARGEST_STAGED = 2 * MIB
_ON_HOST = (Place.PAGEABLE, Place.PINNED)


class Box(NamedTuple):
    width: int
    """In bytes."""
    height: int = 1
    depth: int = 1

    @property
    def volume(self) -> int:
        return self.width * self.height * self.depth

    def span(self, pitch: int, slice_pitch: int) -> int:
        """From the first byte to just past the last."""
        return (self.depth - 1) * slice_pitch + (self.height - 1) * pitch + self.width


class Side(NamedTuple):
    """One end of a transfer. The region starts at the box's first byte."""

    region: Region
    pitch: int
    slice_pitch: int

    def is_packed(self, box: Box) -> bool:
        return box.span(self.pitch, self.slice_pitch) == box.volume

    def rows(self, box: Box) -> Iterator[int]:
        for layer in range(box.depth):
            for row in range(box.height):
                yield layer * self.slice_pitch + row * self.pitch


def queue_copy(stream: Stream, target: Side, source: Side, box: Box) -> Work:
    on_device = source.region.place is target.region.place is Place.DEVICE
    duration = transfer_nanoseconds(box.volume, on_device)
    work = Action(lambda: _move(target, source, box), duration)
    return _submit(stream, work, target, source, box)


def queue_fill(stream: Stream, target: Side, box: Box, pattern: bytes) -> Work:
    def write() -> None:
        if not target.region.still_exists():
            return
        if target.is_packed(box):
            target.region.fill(0, box.volume, pattern)
        else:
            for offset in target.rows(box):
                target.region.fill(offset, box.width, pattern)

    duration = transfer_nanoseconds(box.volume, on_device=True)
    return _submit(stream, Action(write, duration), target, None, box)


def _submit(stream: Stream, work: Work, target: Side, source: Side | None, box: Box) -> Work:
    stream.submit(work)
    if watcher := stream.context.process.host.watcher:
        watcher.transferred(work, target, source, box)
    return work


def copy(stream: Stream, target: Side, source: Side, box: Box, *, wait: bool) -> Blocking[None]:
    """`wait` is for the calls without Async in their name, not all of which do."""
    origin, destination = source.region.place, target.region.place
    if origin is destination is Place.DEVICE:
        wait = wait and _must_synchronise(stream, target, source)
    elif destination is Place.PAGEABLE or (origin in _ON_HOST and destination in _ON_HOST):
        wait = True
    elif origin is Place.PAGEABLE and not wait:
        # The program may reuse pageable memory as soon as the call returns.
        if box.volume > _LARGEST_STAGED:
            wait = True
        else:
            staged = Side(Region.holding(box.volume), box.width, box.width * box.height)
            _move(staged, source, box)
            source = staged
    work = queue_copy(stream, target, source, box)
    if wait:
        yield from _finish(work)


def fill(stream: Stream, target: Side, box: Box, pattern: bytes, *, wait: bool) -> Blocking[None]:
    work = queue_fill(stream, target, box, pattern)
    if wait and (target.region.place is not Place.DEVICE or _must_synchronise(stream, target)):
        yield from _finish(work)


def _must_synchronise(stream: Stream, *sides: Side) -> bool:
    allocations = [side.region.allocation for side in sides]
    return bool(stream.context.home.flags & SYNC_MEMOPS) or any(
        allocation and allocation.sync_memops for allocation in allocations
    )


def _finish(work: Work) -> Blocking[None]:
    context = work.stream.context
    try:
        yield [work]
    finally:
        # After an interrupt the program's buffer may go, so the copy must not run later.
        work.abandon()
    context.process.learn_of_faults()
    context.check()


def _move(target: Side, source: Side, box: Box) -> None:
    if not (target.region.still_exists() and source.region.still_exists()):
        return
    if target.is_packed(box) and source.is_packed(box):
        target.region.copy_from(0, source.region, 0, box.volume)
        return
    for to, start in zip(target.rows(box), source.rows(box), strict=True):
        target.region.copy_from(to, source.region, start, box.width)
