"""Texture and surface objects: how a kernel is to read an array, or memory."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, ClassVar, TypeVar

from attrs import Factory, define, frozen

from cudasim._kernels import srgb
from cudasim._kernels.textures import (
    ONE,
    AddressMode,
    Descriptor,
    Encoding,
    Level,
)
from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.status import require
from cudasim._model.texture_sources import (
    FACES,
    MIPMAPPED_ARRAY,
    Picture,
    Source,
    Texel,
    View,
    check_owner,
    pictures_of,
    surface_of,
)

if TYPE_CHECKING:
    from cudasim._model.context import Context
    from cudasim._model.work import Work

READ_AS_INTEGER, NORMALISED_COORDINATES, SRGB = 0x01, 0x02, 0x10
NO_TRILINEAR_OPTIMISATION, SEAMLESS_CUBEMAP = 0x20, 0x40
POINT, LINEAR = 0, 1
_FRACTIONS = {Encoding.UNSIGNED: Encoding.UNORM, Encoding.SIGNED: Encoding.SNORM}
_ALL_FLAGS = 0x7F
_FARTHEST_LEVEL = 15.0
_WIDEST_FOR_21_BITS, _WIDEST_FOR_22_BITS = 8192, 65536
_GUARD_STEPS = 16
_PACKED_BITS = 16  # of each channel, once it is loaded
_LARGEST_HALF = 65504.0
_REMEMBERED = 256


@frozen
class Sampling:
    address_modes: tuple[int, ...]
    filter: int
    flags: int
    anisotropy: int
    level_filter: int
    level_bias: float
    lowest_level: float
    highest_level: float
    border: tuple[float, ...]


@define(eq=False)
class _Object(Resource):
    context: Context
    source: Source
    descriptor: Descriptor

    def dispose(self) -> None:
        if self.context.environment:
            self.context.environment.textures.retire(self)


@define(eq=False)
class Texture(_Object):
    kind: ClassVar[Kind] = Kind.TEXTURE_OBJECT

    sampling: Sampling
    view: View | None


@define(eq=False)
class Surface(_Object):
    kind: ClassVar[Kind] = Kind.SURFACE_OBJECT


ObjectT = TypeVar("ObjectT", bound=_Object)


def find_object(context: Context, kind: type[ObjectT], handle: int) -> ObjectT | None:
    """A handle is an index into its context's table, and means nothing in another's."""
    found = context.process.handles.live.get(handle)
    return found if isinstance(found, kind) and found.context is context else None


@define(eq=False)
class TextureTable:
    """What a context's kernels see. As on hardware, an object still works after its destroy."""

    _retired: dict[int, tuple[Descriptor, list[Work]]] = Factory(dict)
    """Each with the work that was queued before the destroy, and so may rightly use it."""

    def find(self, context: Context, handle: int) -> Descriptor | None:
        if found := find_object(context, _Object, handle):
            return found.descriptor
        if handle not in self._retired:
            return None
        descriptor, earlier = self._retired[handle]
        descriptor.is_stale = all(work.done for work in earlier)
        return descriptor

    def retire(self, ended: _Object) -> None:
        self._retired[ended.handle] = ended.descriptor, ended.context.unfinished_work()
        while len(self._retired) > _REMEMBERED:
            oldest = next(iter(self._retired))
            if not all(work.done for work in self._retired[oldest][1]):
                break
            del self._retired[oldest]


def create_surface(context: Context, source: Source) -> Surface:
    picture, extents = surface_of(context, source)
    check_owner(context, source)
    descriptor = Descriptor(is_surface=True, extents=extents, levels=(_level(picture),))
    return context.process.handles.add(Surface(context, source, descriptor), context)


def create_texture(
    context: Context, source: Source, sampling: Sampling, view: View | None
) -> Texture:
    pictures, flags = pictures_of(context, source, view), sampling.flags
    require(all(mode in set(AddressMode) for mode in sampling.address_modes))
    require({sampling.filter, sampling.level_filter} <= {POINT, LINEAR})
    require(not flags & ~_ALL_FLAGS and (pictures[0].is_cube or not flags & SEAMLESS_CUBEMAP))
    check_owner(context, source)
    descriptor = _describe(pictures, sampling, is_mipmap=source.type == MIPMAPPED_ARRAY)
    texture = Texture(context, source, descriptor, sampling, view)
    return context.process.handles.add(texture, context)


def _encoding_of(texel: Texel, flags: int) -> Encoding:
    if flags & READ_AS_INTEGER or texel.channel_bytes == 4:
        return texel.encoding
    return _FRACTIONS.get(texel.encoding, texel.encoding)


def _describe(pictures: list[Picture], sampling: Sampling, *, is_mipmap: bool) -> Descriptor:
    first = pictures[0]
    _, size, channels = first.texel
    encoding = _encoding_of(first.texel, sampling.flags)
    is_srgb = sampling.flags & SRGB and encoding is Encoding.UNORM and size == 1
    colours = max(channels - 1, 1) if is_srgb else 0  # the last of several is opacity
    bits = _PACKED_BITS if encoding is Encoding.PACKED else 8 * size
    may_repeat = bool(sampling.flags & NORMALISED_COORDINATES) or first.is_cube
    last = (len(pictures) - 1) * ONE
    lowest = min(max(_fixed(sampling.lowest_level), 0), last)
    return Descriptor(
        dimensions=first.dimensions,
        is_line=first.is_line,
        encoding=encoding,
        channel_bytes=size,
        channels=channels,
        srgb_channels=colours,
        srgb_table=srgb.TABLE_ADDRESS,
        is_seamless=bool(sampling.flags & SEAMLESS_CUBEMAP),
        normalised=may_repeat or is_mipmap,
        coordinate_masks=tuple(map(_coordinate_mask, first.extents)),
        linear=sampling.filter == LINEAR,
        address_modes=tuple(
            mode if may_repeat or mode == AddressMode.BORDER else AddressMode.CLAMP
            for mode in sampling.address_modes
        ),
        border=(
            *(srgb.nearest(_within(value, 0, 1)) for value in sampling.border[:colours]),
            *(_border(value, encoding, bits) for value in sampling.border[colours:channels]),
        ),
        linear_levels=sampling.level_filter == LINEAR,
        level_bias=_fixed(sampling.level_bias),
        lowest_level=lowest,
        highest_level=min(max(_fixed(sampling.highest_level), lowest), last),
        level_count=len(pictures),
        extents=first.extents,
        levels=tuple(map(_level, pictures)),
    )


def _level(picture: Picture) -> Level:
    width, height, depth = picture.extents
    rows, slices = height or 1, (depth or 1) * (FACES if picture.is_cube else 1)
    strides = picture.texel.size, picture.row_bytes, picture.row_bytes * rows
    return Level(picture.address, strides, (width, rows, slices))


def _coordinate_mask(size: int) -> int:
    """A coordinate keeps all its 23 fractional bits only in the widest textures."""
    dropped = (size <= _WIDEST_FOR_21_BITS) + (size <= _WIDEST_FOR_22_BITS)
    return -1 << dropped


def _within(value: float, low: float, high: float) -> float:
    return 0.0 if math.isnan(value) else min(max(value, low), high)


def _fixed(level: float) -> int:
    return int(_within(level, -_FARTHEST_LEVEL, _FARTHEST_LEVEL) * ONE)


def _border(value: float, encoding: Encoding, bits: int) -> int:
    """A channel of the colour, cut down to the texture's format."""
    if encoding in (Encoding.UNORM, Encoding.SNORM, Encoding.PACKED):
        is_signed = encoding is Encoding.SNORM
        steps = 1 << bits - is_signed
        fine = int(abs(_within(value, -is_signed, 1)) * steps * _GUARD_STEPS)
        magnitude = math.ceil(fine * (steps - 1) / (steps * _GUARD_STEPS) - 0.5)
        return int(math.copysign(magnitude, value))
    if encoding is Encoding.HALF and math.isfinite(value):
        step = 2.0 ** (max(math.frexp(value)[1], -13) - 11)
        value = _within(value - math.fmod(value, step), -_LARGEST_HALF, _LARGEST_HALF)
    pattern = struct.pack("<f", value)
    if encoding is not Encoding.HALF:
        pattern = pattern[: bits // 8]
    return int.from_bytes(pattern, "little", signed=encoding is Encoding.SIGNED)
