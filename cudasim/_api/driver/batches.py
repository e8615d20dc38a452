"""Many copies, prefetches or discards in one call. None can use the legacy stream."""

import ctypes
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from cudasim._api.arguments import (
    LEGACY_STREAM,
    OptionalOutAddress,
    StreamHandle,
    Struct,
    array_at,
    find_stream,
)
from cudasim._api.declarations import CUDA_13_2, driver_call
from cudasim._api.driver.copies import cuMemcpy, find_copied_array
from cudasim._api.driver.managed import prefetch, require_known_device
from cudasim._api.outputs import write_value
from cudasim._api.transfer_calls import CopyPlan, transfer
from cudasim._model.copy_ends import End, InArray, Linear, MemoryType
from cudasim._model.operations import Copy
from cudasim._model.process import Process, Thread
from cudasim._model.status import Status, require
from cudasim._model.streams import Stream
from cudasim._model.transfers import Box
from cudasim._model.work import Blocking

_ACCESS_ORDERS = (1, 2, 3)
_POINTER, _ARRAY = 1, 2


def _named_stream(thread: Thread, handle: int) -> Stream:
    require(handle > LEGACY_STREAM)
    return find_stream(thread, handle)


def _stream_for_copies(thread: Thread, handle: int) -> Stream:
    """Unlike other batches, these need a current context as well."""
    stream = _named_stream(thread, handle)
    require(thread.stack)
    thread.top().check()
    require(not stream.capturing(), Status.STREAM_CAPTURE_UNSUPPORTED)  # which spoils nothing
    return stream


def _for_each(count: int, struct: str, entries: int, first_uses: int, length: int) -> list[Any]:
    """Entries take over in turn, so one whose first use has gone by shuts out all after it."""
    require(0 < length <= count)
    starts = list(array_at(ctypes.c_size_t, first_uses, length))
    require(starts[0] == 0 and max(starts) < count)
    given, turn = array_at(struct, entries, length), 0
    served = [given[0]]
    for index in range(1, count):
        if turn + 1 < length and starts[turn + 1] == index:
            turn += 1
        served.append(given[turn])
    return served


def _rows(count: int, *columns: int) -> list[tuple[int, ...]]:
    return list(zip(*(array_at(ctypes.c_uint64, it, count) for it in columns), strict=True))


def _copy_all(stream: Stream, plans: Iterable[CopyPlan]) -> Blocking[None]:
    """The copies before a bad one still take place."""
    for plan in plans:
        copy = Copy(stream.context, *plan)
        copy.check()
        yield from transfer(stream, copy, wait=False)


def _blame_no_one_copy(failed: int) -> None:
    if failed:
        write_value(failed, ctypes.c_size_t, -1)


@driver_call(twin="cudaMemcpyBatchAsync")
def cuMemcpyBatchAsync(
    thread: Thread,
    targets: int,
    sources: int,
    sizes: int,
    count: int,
    attributes: int,
    first_uses: int,
    attribute_count: int,
    handle: StreamHandle,
) -> Blocking[None]:
    require(0 < attribute_count <= count)
    stream = _stream_for_copies(thread, handle)
    rows = _rows(count, targets, sources, sizes)
    for given in _for_each(count, "CUmemcpyAttributes", attributes, first_uses, attribute_count):
        require(given.srcAccessOrder in _ACCESS_ORDERS)
    # Unlike a batch of prefetches, it may have no entry that serves nothing.
    starts = array_at(ctypes.c_size_t, first_uses, attribute_count)
    require(all(start < following for start, following in pairwise(starts)))
    yield from _copy_all(stream, (cuMemcpy(*row) for row in rows))


@driver_call(twin="cudaMemcpyBatchAsync_12")
def cuMemcpyBatchAsync_v1(
    thread: Thread,
    targets: int,
    sources: int,
    sizes: int,
    count: int,
    attributes: int,
    first_uses: int,
    attribute_count: int,
    failed: OptionalOutAddress,
    handle: StreamHandle,
) -> Blocking[None]:
    _blame_no_one_copy(failed)
    yield from cuMemcpyBatchAsync(
        thread, targets, sources, sizes, count, attributes, first_uses, attribute_count, handle
    )


@driver_call(since=CUDA_13_2, twin="cudaMemcpyWithAttributesAsync")
def cuMemcpyWithAttributesAsync(
    target: int, source: int, size: int, attributes: Struct, stream: Stream
) -> Blocking[None]:
    """Its manual, unlike a batch's, does not rule out the legacy stream or a capture."""
    require(attributes.srcAccessOrder in _ACCESS_ORDERS)
    yield from _copy_all(stream, [cuMemcpy(target, source, size)])


def _plan_3d(process: Process, given: Struct) -> CopyPlan:
    """If either end is an array, lengths along a row count its elements, not bytes."""
    operands = given.dst, given.src
    require(all(operand.type in (_POINTER, _ARRAY) for operand in operands))
    arrays = [
        find_copied_array(process, operand.op.array.array) if operand.type == _ARRAY else None
        for operand in operands
    ]
    elements = {array.shape.element_bytes for array in arrays if array} or {1}
    require(len(elements) == 1)
    element, extent = elements.pop(), given.extent
    ends: list[End] = []
    for operand, array in zip(operands, arrays, strict=True):
        at, linear = operand.op.array.offset, operand.op.ptr
        ends.append(
            InArray(array, at.x * element, at.y, at.z)
            if array
            else Linear(
                MemoryType.UNIFIED, linear.ptr, linear.rowLength * element, linear.layerHeight
            )
        )
    return ends[0], ends[1], Box(extent.width * element, extent.height, extent.depth)


@driver_call(twin="cudaMemcpy3DBatchAsync")
def cuMemcpy3DBatchAsync(
    thread: Thread, count: int, copies: int, flags: int, handle: StreamHandle
) -> Blocking[None]:
    require(count and flags == 0)
    stream = _stream_for_copies(thread, handle)
    described = array_at("CUDA_MEMCPY3D_BATCH_OP", copies, count)
    require(all(it.srcAccessOrder in _ACCESS_ORDERS for it in described))
    yield from _copy_all(stream, (_plan_3d(stream.context.process, it) for it in described))


@driver_call(twin="cudaMemcpy3DBatchAsync_12")
def cuMemcpy3DBatchAsync_v1(
    thread: Thread,
    count: int,
    copies: int,
    failed: OptionalOutAddress,
    flags: int,
    handle: StreamHandle,
) -> Blocking[None]:
    _blame_no_one_copy(failed)
    yield from cuMemcpy3DBatchAsync(thread, count, copies, flags, handle)


@driver_call(
    "cuMemDiscardAndPrefetchBatchAsync",
    twin="cudaMemPrefetchBatchAsync cudaMemDiscardAndPrefetchBatchAsync",
)
def cuMemPrefetchBatchAsync(
    thread: Thread,
    addresses: int,
    sizes: int,
    count: int,
    locations: int,
    first_uses: int,
    location_count: int,
    flags: int,
    handle: StreamHandle,
) -> None:
    require(flags == 0)
    stream = _named_stream(thread, handle)
    places = _for_each(count, "CUmemLocation", locations, first_uses, location_count)
    for place in places:
        require_known_device(stream.context.process, place)
    for (address, size), place in zip(_rows(count, addresses, sizes), places, strict=True):
        prefetch(stream, address, size, place)


@driver_call(twin="cudaMemDiscardBatchAsync")
def cuMemDiscardBatchAsync(
    thread: Thread, addresses: int, sizes: int, count: int, flags: int, handle: StreamHandle
) -> None:
    """What a discarded range holds is undefined, so it may as well keep its bytes."""
    require(count and flags == 0)
    stream = _named_stream(thread, handle)
    for address, size in _rows(count, addresses, sizes):
        prefetch(stream, address, size, None)
