"""What a texture or surface object reads, and where the texels of that lie."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, NamedTuple

from attrs import frozen

from cudasim._kernels.textures import Encoding
from cudasim._model.array_formats import (
    BLOCK_SIDE,
    FORMATS,
    PACKED_10_10_10_2,
    UNSIGNED_OF_BITS,
    VIDEO_FORMATS,
    Number,
)
from cudasim._model.arrays import CUBEMAP, LAYERED, Array, MipmappedArray
from cudasim._model.profile import Profile
from cudasim._model.status import Status, require, unsupported

if TYPE_CHECKING:
    from cudasim._model.context import Context

ARRAY, MIPMAPPED_ARRAY, LINEAR_MEMORY, PITCHED_MEMORY = range(4)

_ENCODINGS = {
    Number.UNSIGNED: Encoding.UNSIGNED,
    Number.SIGNED: Encoding.SIGNED,
    Number.UNSIGNED_NORMALISED: Encoding.UNORM,
    Number.SIGNED_NORMALISED: Encoding.SNORM,
    Number.FLOAT: Encoding.FLOAT,
}
_VIEW_FORMATS = dict(
    enumerate(itertools.product((0x01, 0x08, 0x02, 0x09, 0x03, 0x0A, 0x10, 0x20), (1, 2, 4)), 1)
)
_COMPRESSED_VIEWS, _WITH_SHORT_BLOCKS = range(25, 35), (25, 28, 29)
_MEMORY_FORMATS = {PACKED_10_10_10_2, *(it for it in FORMATS if not FORMATS[it].channels)}
FACES = 6
_WORD_BYTES, _WIDEST_TEXEL_BYTES = 4, 16


class Texel(NamedTuple):
    encoding: Encoding
    channel_bytes: int
    channels: int

    @property
    def size(self) -> int:
        return self.channel_bytes * self.channels


class Picture(NamedTuple):
    address: int
    texel: Texel
    extents: tuple[int, int, int]
    """Zero for an axis that it lacks. Layers count as depth, and a cube is one layer."""
    row_bytes: int
    dimensions: int
    """As in `Descriptor`."""
    is_cube: bool = False
    is_line: bool = False
    """As in `Descriptor`."""


@frozen
class Source:
    type: int
    place: int
    """The handle of an array or a mipmap, or an address."""


@frozen
class Memory(Source):
    format: int
    channels: int
    row_bytes: int


@frozen
class PitchedMemory(Memory):
    width: int
    height: int


@frozen
class View:
    format: int
    width: int
    height: int
    depth: int
    first_level: int
    last_level: int
    first_layer: int
    last_layer: int


def texel_of(number: int, channels: int, view: View | None) -> Texel:
    require(number in FORMATS and FORMATS[number].allows(channels))
    format = FORMATS[number]
    if view is not None and view.format not in _COMPRESSED_VIEWS:
        require(view.format in _VIEW_FORMATS and not format.block_bytes)
        viewed = texel_of(*_VIEW_FORMATS[view.format], None)
        require(viewed.size == format.element_bytes(channels))
        return viewed
    if view is not None:  # each element is to be a block
        require(number == UNSIGNED_OF_BITS[32] and channels > 1)
        require((channels == 2) == (view.format in _WITH_SHORT_BLOCKS))
    if view is not None or format.block_bytes:
        raise unsupported("a texture of compressed texels")
    encoding = _ENCODINGS[format.number]
    if number == PACKED_10_10_10_2:
        encoding = Encoding.PACKED
    elif encoding is Encoding.FLOAT and format.channel_bits == 16:
        encoding = Encoding.HALF
    return Texel(encoding, format.channel_bits // 8, channels)


def longest_linear_texture(profile: Profile, texel_bytes: int) -> int:
    """The attribute is for the widest texel. Narrower ones share its bytes, down to a word each."""
    most_bytes = profile.attributes["MAXIMUM_TEXTURE1D_LINEAR_WIDTH"] * _WIDEST_TEXEL_BYTES
    return most_bytes // max(texel_bytes, _WORD_BYTES)


def surface_of(context: Context, source: Source) -> tuple[Picture, tuple[int, int, int]]:
    """With the sizes that a kernel is told. The manual asks for a flag, and the driver does not."""
    require(source.type == ARRAY)
    (array,) = _levels_of(context, source)
    shape = array.shape
    require(not shape.encoding.block_bytes and not shape.encoding.planes)
    rest = (shape.height, shape.depth) if shape.height else (shape.depth, 0)
    return _of_array(array, None), (shape.width, *rest)


def pictures_of(context: Context, source: Source, view: View | None) -> list[Picture]:
    """One for each level."""
    if isinstance(source, Memory):
        return [_of_memory(context, source, view)]
    levels = _levels_of(context, source)
    shape = levels[0].shape
    require(shape.format not in VIDEO_FORMATS and not shape.is_plane)
    if view is not None:
        side = BLOCK_SIDE if view.format in _COMPRESSED_VIEWS else 1
        require((view.width, view.height) == (shape.width * side, shape.height * side))
        require(view.depth == shape.depth and view.first_level <= view.last_level)
        require(source.type == MIPMAPPED_ARRAY or not view.last_level)
        # Past the end, a GPU would read other memory.
        levels = levels[view.first_level : view.last_level + 1] or levels[-1:]
    return [_of_array(level, view) for level in levels]


def check_owner(context: Context, source: Source) -> None:
    """The driver does so last, and not for mipmaps or memory."""
    if source.type == ARRAY:
        owner = context.process.handles.find(Array, source.place).context
        is_reached = owner is context or context.process.peers.reaches(context, owner)
        require(is_reached, Status.PEER_ACCESS_NOT_ENABLED)


def _levels_of(context: Context, source: Source) -> list[Array]:
    require(source.place)
    if source.type == ARRAY:
        return [context.process.handles.find(Array, source.place)]
    return context.process.handles.find(MipmappedArray, source.place).levels


def _of_array(array: Array, view: View | None) -> Picture:
    shape, address = array.shape, array.memory.address
    texel, depth = texel_of(shape.format, shape.channels, view), shape.depth
    is_cube, is_layered = bool(shape.flags & CUBEMAP), shape.flags & LAYERED
    if is_cube:
        depth = depth // FACES if is_layered else 0
    if view is not None and is_layered:
        # It may leave the array. Of cubemaps, the start counts faces and the length cubes.
        require(view.first_layer <= view.last_layer)
        address += view.first_layer * shape.rows * shape.row_bytes
        depth = view.last_layer + 1 - view.first_layer
    elif view is not None:
        require(not view.first_layer and not view.last_layer)
    dimensions = 3 if depth and not is_layered else 2
    extents, is_line = (shape.width, shape.rows, depth), bool(is_layered and not shape.height)
    return Picture(address, texel, extents, shape.row_bytes, dimensions, is_cube, is_line)


def _of_memory(context: Context, source: Memory, view: View | None) -> Picture:
    """Nothing checks that the memory is there, or that a row fits its pitch."""
    limits = context.device.profile.attributes
    require(source.format in _MEMORY_FORMATS)
    require(source.place and not source.place % limits["TEXTURE_ALIGNMENT"])
    texel = texel_of(source.format, source.channels, view)
    if not isinstance(source, PitchedMemory):
        width = source.row_bytes // texel.size
        require(width <= longest_linear_texture(context.device.profile, texel.size))
        return Picture(
            source.place, texel, (width, 0, 0), source.row_bytes, dimensions=0, is_line=True
        )
    widest = limits["MAXIMUM_TEXTURE2D_LINEAR_WIDTH"]
    require(source.width <= widest and source.height <= limits["MAXIMUM_TEXTURE2D_LINEAR_HEIGHT"])
    require(source.row_bytes <= limits["MAXIMUM_TEXTURE2D_LINEAR_PITCH"])
    require(not source.row_bytes % limits["TEXTURE_PITCH_ALIGNMENT"])
    # With no width, a row has no end in sight.
    extents = source.width or widest, source.height or 1, 0
    return Picture(source.place, texel, extents, source.row_bytes, dimensions=2)
