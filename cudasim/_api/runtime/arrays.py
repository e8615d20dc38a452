"""Arrays and mipmaps, described by channel formats."""

from cudasim._api.arguments import Current, OptionalOutStruct, OutStruct, Struct
from cudasim._api.declarations import Needs, runtime_call
from cudasim._api.driver.arrays import UsableArray, cuArrayDestroy, destroy
from cudasim._model.array_formats import FORMATS, NV12, PACKED_10_10_10_2, VIDEO_FORMATS, Number
from cudasim._model.arrays import (
    CUBEMAP,
    LAYERED,
    Array,
    MipmappedArray,
    Shape,
    create_array,
    create_mipmapped_array,
)
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.process import Thread
from cudasim._model.status import Status, require
from cudasim._model.work import Blocking

_PLAIN_KINDS = {Number.SIGNED: 0, Number.UNSIGNED: 1, Number.FLOAT: 2}
# Each normalised or compressed format has a kind of its own, in the same order, after NV12's.
_WITH_OWN_KINDS = (NV12, *range(0xC0, 0xCC), *range(0x91, 0x9F), PACKED_10_10_10_2)
_OWN_KINDS = {number: kind for kind, number in enumerate(_WITH_OWN_KINDS, start=4)}


def _is_named(number: int) -> bool:
    return number == NV12 or number not in VIDEO_FORMATS


def _channel(number: int, channels: int) -> tuple[int, ...]:
    """The x, y, z, w and f of a cudaChannelFormatDesc."""
    encoding = FORMATS[number]
    bits = [encoding.channel_bits] * channels + [0] * (4 - channels)
    if number == PACKED_10_10_10_2:
        bits = [10, 10, 10, 2]
    return *bits, _OWN_KINDS.get(number) or _PLAIN_KINDS[encoding.number]


_BY_CHANNEL = {
    _channel(number, channels): (number, channels)
    for number, encoding in FORMATS.items()
    if _is_named(number)
    for channels in encoding.channel_counts
}


def format_of(channel: Struct) -> tuple[int, int]:
    """The driver's format, and how many channels it has."""
    described = channel.x, channel.y, channel.z, channel.w, channel.f
    require(described in _BY_CHANNEL, Status.INVALID_CHANNEL_DESCRIPTOR)
    return _BY_CHANNEL[described]


def describe_format(channel: OutStruct, number: int, channels: int) -> None:
    require(_is_named(number), Status.INVALID_CHANNEL_DESCRIPTOR)
    channel.x, channel.y, channel.z, channel.w, channel.f = _channel(number, channels)


def shape_of(channel: Struct, width: int, height: int, depth: int, flags: int) -> Shape:
    return Shape(width, height, depth, *format_of(channel), flags)


@runtime_call(unsafe_in_capture=True)
def cudaMallocArray(context: Current, channel: Struct, width: int, height: int, flags: int) -> int:
    require(not flags & (LAYERED | CUBEMAP))
    return create_array(context, shape_of(channel, width, height, 0, flags)).handle


@runtime_call(unsafe_in_capture=True)
def cudaMalloc3DArray(context: Current, channel: Struct, extent: Struct, flags: int) -> int:
    shape = shape_of(channel, extent.width, extent.height, extent.depth, flags)
    return create_array(context, shape).handle


@runtime_call(unsafe_in_capture=True)
def cudaMallocMipmappedArray(
    context: Current, channel: Struct, extent: Struct, levels: int, flags: int
) -> int:
    shape = shape_of(channel, extent.width, extent.height, extent.depth, flags)
    return create_mipmapped_array(context, shape, levels).handle


@runtime_call()
def cudaFreeArray(thread: Thread, handle: int) -> Blocking[None]:
    if handle:
        refuse_unsafe_call(thread)
        yield from cuArrayDestroy(thread.process.handles.find(Array, handle))


@runtime_call()
def cudaFreeMipmappedArray(thread: Thread, handle: int) -> Blocking[None]:
    if handle:
        refuse_unsafe_call(thread)
        yield from destroy(thread.process.handles.find(MipmappedArray, handle))


@runtime_call()
def cudaGetChannelDesc(channel: OutStruct, array: UsableArray) -> None:
    describe_format(channel, array.shape.format, array.shape.channels)


@runtime_call(needs=Needs.INIT, optional_outputs=True)
def cudaArrayGetInfo(
    channel: OptionalOutStruct, extent: OptionalOutStruct, array: UsableArray
) -> int:
    shape = array.shape
    if channel is not None:
        cudaGetChannelDesc(channel, array)
    if extent is not None:
        extent.width, extent.height, extent.depth = shape.width, shape.height, shape.depth
    return shape.flags
