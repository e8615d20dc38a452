"""CUDA arrays and mipmaps: opaque memory, known by a handle and reached only by copies."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from attrs import define, evolve, frozen

from cudasim._model.allocations import Allocation
from cudasim._model.array_formats import (
    BLOCK_SIDE,
    FORMATS,
    UNSIGNED_OF_BITS,
    VIDEO_FORMATS,
    Format,
)
from cudasim._model.handles import Resource
from cudasim._model.lifetimes import Kind
from cudasim._model.profile import Profile
from cudasim._model.status import CudaError, Status, require, unsupported

if TYPE_CHECKING:
    from cudasim._model.context import Context

LAYERED, SURFACE, CUBEMAP, GATHER = 0x01, 0x02, 0x04, 0x08
_COLOUR_TARGET = 0x20  # only for memory that a graphics API made
_SPARSE_OR_DEFERRED = 0xC0
_FOR_VIDEO = 0x100
_ALL_FLAGS = 0x1EF  # that for a depth texture is refused


@frozen
class Shape:
    """The elements lie packed, row after row. A compressed format's element is a block."""

    width: int
    height: int
    depth: int
    format: int
    channels: int
    flags: int
    is_plane: bool = False

    @property
    def encoding(self) -> Format:
        return FORMATS[self.format]

    @property
    def element_bytes(self) -> int:
        return self.encoding.element_bytes(self.channels)

    @property
    def row_bytes(self) -> int:
        """With several planes it has no rows of its own, and so no copy fits."""
        return 0 if self.encoding.planes else self.elements(self.width) * self.element_bytes

    @property
    def rows(self) -> int:
        return max(self.elements(self.height), 1)

    @property
    def slices(self) -> int:
        return max(self.depth, 1)

    @property
    def _is_stacked(self) -> bool:
        return bool(self.flags & (LAYERED | CUBEMAP))

    def elements(self, texels: int) -> int:
        """Along a width or a height."""
        return -(-texels // BLOCK_SIDE) if self.encoding.block_bytes else texels

    def check(self, profile: Profile, *, mipmapped: bool = False) -> None:
        require(self.format in FORMATS and self.encoding.allows(self.channels))
        require(self.width and not self.flags & ~_ALL_FLAGS)
        if self.flags & _SPARSE_OR_DEFERRED:
            raise unsupported("an array that is sparse or mapped later")
        if self.format in VIDEO_FORMATS:
            require(
                self.flags & _FOR_VIDEO and self.height and (self._is_stacked or not self.depth)
            )
            require(not self.width % 2 and not self.height % 2)
        if self.encoding.block_bytes:
            require(self.height)
            require(not self.flags & SURFACE, Status.NOT_SUPPORTED)
        if self.flags & CUBEMAP:
            faces = self.depth % 6 == 0 if self.flags & LAYERED else self.depth == 6
            require(self.width == self.height and faces)
        require(self.depth if self.flags & LAYERED else self.height or not self.depth)
        require(not self.flags & GATHER or (self.height and not self.depth))
        sizes = (self.width, self.height, self.depth)
        require(
            any(
                all(size <= bound for size, bound in zip(sizes, bounds, strict=True))
                for bounds in self._bounds(profile, mipmapped)
            )
        )

    def _most_levels(self) -> int:
        side = max(self.width, self.height)
        return (side if self._is_stacked else max(side, self.depth)).bit_length()

    def _at_level(self, level: int) -> Shape:
        def halved(size: int) -> int:
            return size and max(size >> level, 1)

        depth = self.depth if self._is_stacked else halved(self.depth)
        return evolve(self, width=halved(self.width), height=halved(self.height), depth=depth)

    def of_levels(self, profile: Profile, count: int) -> list[Shape]:
        """No more than there can be."""
        self.check(profile, mipmapped=True)
        require(count == 1 or self.format not in VIDEO_FORMATS)
        return [self._at_level(level) for level in range(min(count, self._most_levels()))]

    def of_planes(self) -> list[Shape]:
        return [
            evolve(
                self,
                width=self.width // plane.across,
                height=self.height // plane.down,
                format=UNSIGNED_OF_BITS[self.encoding.channel_bits],
                channels=plane.channels,
                is_plane=True,
            )
            for plane in self.encoding.planes
        ]

    def _bounds(self, profile: Profile, mipmapped: bool) -> list[tuple[int, int, int]]:
        """The largest widths, heights and depths, any one set of which will do."""
        use = "SURFACE" if self.flags & SURFACE else "TEXTURE"

        def bounds(family: str, depth: str = "", suffix: str = "") -> tuple[int, int, int]:
            width, height, deep = (
                profile.attributes.get(f"MAXIMUM_{family}_{axis}{suffix}", 0)
                for axis in ("WIDTH", "HEIGHT", depth)
            )
            return width, height, deep

        flat = "2D" if self.height else "1D"
        if self.flags & CUBEMAP:
            if self.flags & LAYERED:
                side, _, faces = bounds(f"{use}CUBEMAP_LAYERED", "LAYERS")
                return [(side, side, faces)]
            side, _, _ = bounds(f"{use}CUBEMAP")
            return [(side, side, self.depth)]
        if self.flags & LAYERED:
            return [bounds(f"{use}{flat}_LAYERED", "LAYERS")]
        if self.depth:
            return [bounds(f"{use}3D", "DEPTH"), bounds(f"{use}3D", "DEPTH", "_ALTERNATE")]
        if self.flags & GATHER:
            return [bounds("TEXTURE2D_GATHER")]
        return [bounds(f"TEXTURE{flat}_MIPMAPPED" if mipmapped else use + flat)]


@define(eq=False)
class Array(Resource):
    kind: ClassVar[Kind] = Kind.ARRAY

    context: Context
    shape: Shape
    memory: Allocation
    is_level: bool
    """Or a plane. Either ends only with what it is part of."""

    def dispose(self) -> None:
        self.memory.free()


@define(eq=False)
class PlanarArray(Array):
    """Its `memory` is the first plane's."""

    planes: list[Array]

    def dispose(self) -> None:
        _destroy_all(self.planes)


@define(eq=False)
class MipmappedArray(Resource):
    kind: ClassVar[Kind] = Kind.MIPMAPPED_ARRAY

    context: Context
    levels: list[Array]

    def dispose(self) -> None:
        _destroy_all(self.levels)


def create_array(context: Context, shape: Shape) -> Array:
    require(not shape.flags & _COLOUR_TARGET)
    shape.check(context.device.profile)
    return _new_array(context, shape, is_level=False)


def create_mipmapped_array(context: Context, shape: Shape, levels: int) -> MipmappedArray:
    require(not shape.flags & _COLOUR_TARGET)
    shapes = shape.of_levels(context.device.profile, max(levels, 1))
    mipmap = MipmappedArray(context, _new_parts(context, shapes))
    return context.process.handles.add(mipmap, context)


def _new_parts(context: Context, shapes: Iterable[Shape]) -> list[Array]:
    parts: list[Array] = []
    try:
        for shape in shapes:
            parts.append(_new_array(context, shape, is_level=True))
    except CudaError:
        _destroy_all(parts)
        raise
    return parts


def _destroy_all(parts: list[Array]) -> None:
    for part in parts:
        part.context.process.handles.destroy(part)


def _new_array(context: Context, shape: Shape, *, is_level: bool) -> Array:
    if planes := _new_parts(context, shape.of_planes()):
        whole = PlanarArray(context, shape, planes[0].memory, is_level, planes)
        return context.process.handles.add(whole, context)
    memory = context.allocate(Kind.INTERNAL_MEMORY, shape.row_bytes * shape.rows * shape.slices)
    return context.process.handles.add(Array(context, shape, memory, is_level), context)
