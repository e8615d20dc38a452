"""From a texture's coordinates to its texels and their weights, and from those to a result."""

from collections.abc import Sequence
from typing import NamedTuple

from cudasim._kernels import cubemaps
from cudasim._kernels.blending import Footprint, passes_unchanged
from cudasim._kernels.ir import Value, join, outlined
from cudasim._kernels.layout import Record
from cudasim._kernels.texels import OUTSIDE, Unit, addressed, as_result, texel_at
from cudasim._kernels.textures import FINE_BITS, FRACTION_BITS, ONE, AddressMode, Level

# From here on every f32 is even, so all wrap and mirror alike.
_FARTHEST = 2.0**24
_FINE_STEPS = 2.0**FINE_BITS
_FARTHEST_LEVEL = 64.0
_SMALLEST_NORMAL = 2.0**-126
_GATHERED = ((0, 1), (1, 1), (1, 0), (0, 0))


class _Axis(NamedTuple):
    """The two texels around a coordinate, and the weight of the second."""

    indices: tuple[Value, Value]
    fraction: Value


def _bounded(number: Value, bound: float) -> Value:
    """A NaN or a subnormal counts as zero."""
    number = (number.intrinsic("fabs") >= _SMALLEST_NORMAL).select(number, 0.0)
    number = (number < bound).select(number, bound)
    return (number > -bound).select(number, -bound)


def _position(texture: Record, axis: int, size: Value, scaled: Value, linear: Value) -> Value:
    """In texels, in fixed point. For a filter it counts from the first centre, and is rounded."""
    fine = scaled.convert("fptosi", "i64") & texture.cell("coordinate_masks", axis).value
    dropped = FINE_BITS - FRACTION_BITS
    to_centre = linear.select(size.like((1 << dropped - 1) - (1 << FINE_BITS - 1)), 0)
    fine = fine * texture.normalised.ne(0).select(size, 1) + to_centre
    return fine.shift_right(dropped, signed=True)


def _axes(
    texture: Record,
    level: Value,
    layer: Value,
    coordinates: Sequence[Value],
    *,
    gathers: bool,
    seams: Value | None = None,
) -> list[_Axis]:
    """Where there are `seams` to cross, an index beyond the edge is `OUTSIDE`."""
    zero, linear = layer.like(0), texture.linear.ne(0) | gathers
    axes = [_Axis((index, index), zero.resize(32)) for index in (zero, zero, layer)]
    for axis, coordinate in enumerate(coordinates):
        size = Record(level, Level).cell("sizes", axis).value
        mode = texture.cell("address_modes", axis).value
        if seams is not None:
            mode = seams.select(AddressMode.BORDER, mode)
        scaled = (_bounded(coordinate, _FARTHEST) * _FINE_STEPS).intrinsic("floor")
        fixed = _position(texture, axis, size, scaled, linear)
        if not gathers:
            inside = fixed.max(0, signed=True).min(size - 1 << FRACTION_BITS, signed=True)
            fixed = mode.eq(AddressMode.CLAMP).select(inside, fixed)
        first = fixed.shift_right(FRACTION_BITS, signed=True)
        indices = addressed(first, size, mode), addressed(first + 1, size, mode)
        axes[axis] = _Axis(indices, linear.select(fixed & ONE - 1, 0).resize(32))
    return axes


def _share(total: Value, fraction: Value) -> Value:
    return total * fraction + ONE // 2 >> FRACTION_BITS


def _weight(total: Value, axes: Sequence[_Axis], x: Value, y: Value, z: Value) -> Value:
    """A corner's part of `total`. Each split is rounded, so the parts always add up."""
    first = _share(total, -axes[2].fraction + ONE)
    total = z.select(total - first, first)
    second = _share(total, axes[0].fraction)
    total = x.select(second, total - second)
    fraction = axes[1].fraction
    second = x.select(_share(total, fraction), total - _share(total, -fraction + ONE))
    return y.select(second, total - second)


def _add_corners(
    footprint: Footprint, unit: Unit, level: Value, axes: Sequence[_Axis], total: Value
) -> None:
    """A corner whose weight rounds to nothing still counts, if it is infinite or a NaN."""
    code = level.code
    counts = [axis.fraction.ne(0).resize(32) + 1 for axis in axes]
    with code.count(counts[2]) as z:
        footprint.start_square()
        with code.count(counts[1]) as y, code.count(counts[0]) as x:
            sides = [side.ne(0) for side in (x, y, z)]
            place = [s.select(a.indices[1], a.indices[0]) for s, a in zip(sides, axes, strict=True)]
            footprint.add(texel_at(unit, level, *place), _weight(total, axes, *sides))


def _beside(first: Value, second: Value, is_second: Value, size: Value) -> Value:
    """One of two indices, where one that is `OUTSIDE` lies a step beyond its own edge."""
    return is_second.select(second.eq(OUTSIDE).select(size, second), first)


def _add_corners_across_seams(
    footprint: Footprint, unit: Unit, level: Value, axes: Sequence[_Axis], total: Value
) -> None:
    """Three faces meet at a cube's corner, and share the weight of the texel that is missing."""
    code, size = level.code, Record(level, Level).cell("sizes").value
    (left, right), (top, bottom), (face, _) = (axis.indices for axis in axes)
    front = code.constant("i1", 0)
    at_corner = (left | right).eq(OUTSIDE) & (top | bottom).eq(OUTSIDE)
    missing = at_corner.select(
        _weight(total, axes, right.eq(OUTSIDE), bottom.eq(OUTSIDE), front), 0
    )
    third = (missing + 1) // 3
    footprint.start_square()
    with code.count(total.like(2)) as y, code.count(total.like(2)) as x:
        column, row = _beside(left, right, x.ne(0), size), _beside(top, bottom, y.ne(0), size)
        beside, beyond = column >= size, row >= size
        with code.when(~(beside & beyond)):
            weight = _weight(total, axes, x.ne(0), y.ne(0), front)
            weight += (beside | beyond).select(third, missing - third * 2)
            footprint.add(texel_at(unit, level, *cubemaps.folded(column, row, face, size)), weight)


def sample(
    unit: Unit, detail: Value | None, layer: Value, coordinates: Sequence[Value], *, is_cube: bool
) -> Value:
    """`detail` is the level of detail that the kernel asks for. The bias applies only to that."""
    wanted = layer.code.constant("i32", 0)
    if detail is not None:
        wanted = (_bounded(detail, _FARTHEST_LEVEL) * ONE).convert("fptosi", "i32")
        wanted += unit.texture.level_bias
    return _sample_quickly(wanted, layer, is_cube, *unit, *coordinates)


@outlined
def _sample_quickly(detail: Value, layer: Value, is_cube: bool, *parts: Value) -> Value:
    """Most samples are one texel, inside a texture of one level."""
    code, unit, coordinates = layer.code, Unit(*parts[:5]), parts[5:]
    texture, indices = unit.texture, [layer.like(0), layer.like(0), layer]
    level, linear = texture.record("levels", 0), texture.linear.ne(0)
    harder = code.label()

    def give_up_if(condition: Value) -> None:
        with code.when(condition, rare=True):
            code.jump(harder)

    give_up_if(texture.level_count.ne(1))
    give_up_if(texture.dimensions.ne(len(coordinates)))
    for axis, coordinate in enumerate(coordinates):
        give_up_if(
            coordinate.as_integer() >= coordinate.like(_FARTHEST).as_integer()
        )  # or negative
        size = level.cell("sizes", axis).value
        fixed = _position(texture, axis, size, coordinate * _FINE_STEPS, linear)
        indices[axis] = fixed >> FRACTION_BITS
        give_up_if(indices[axis] >= size)
        give_up_if(linear & (fixed & ONE - 1).ne(0))
    texel = texel_at(unit, level.pointer, *indices)
    with code.when(linear):
        give_up_if(~passes_unchanged(texel, texture))
    code.ret(as_result(texel, unit.descriptor))
    code.place(harder)
    return _sample(detail, layer, is_cube, *parts)


def _out_of_line(unit: Unit, dimensions: int) -> None:
    """Starts a function that is too long to inline, and gives zero for another kind of texture."""
    code = unit.descriptor.code
    code.attributes = "nounwind noinline"
    with code.when(unit.texture.dimensions.ne(dimensions)):
        code.ret(code.constant("i128", 0))


@outlined
def _sample(detail: Value, layer: Value, is_cube: bool, *parts: Value) -> Value:
    code, unit, coordinates = layer.code, Unit(*parts[:5]), parts[5:]
    _out_of_line(unit, len(coordinates))
    texture, footprint = unit.texture, Footprint(code)
    detail = detail.max(texture.lowest_level, signed=True).min(texture.highest_level, signed=True)
    detail = texture.linear_levels.ne(0).select(detail, detail + ONE // 2 & -ONE)
    between = detail & ONE - 1
    seams = texture.is_seamless.ne(0) & texture.linear.ne(0) if is_cube else None
    with code.count(between.ne(0).resize(32) + 1) as step:
        level = texture.address("levels", (detail >> FRACTION_BITS) + step)
        axes = _axes(texture, level, layer, coordinates, gathers=False, seams=seams)
        with code.when((between | texture.linear).eq(0)):
            only = texel_at(unit, level, *(axis.indices[0] for axis in axes))
            code.ret(as_result(only, unit.descriptor))
        total = step.eq(0).select(-between + ONE, between)
        if seams is None:
            _add_corners(footprint, unit, level, axes, total)
        else:
            with code.when(seams):
                _add_corners_across_seams(footprint, unit, level, axes, total)
            with code.when(~seams):
                _add_corners(footprint, unit, level, axes, total)
    return footprint.blend(texture)


def gather(
    unit: Unit, channel: int, layer: Value, coordinates: Sequence[Value], *, is_cube: bool
) -> Value:
    """One channel of each of the four texels that a linear filter would blend."""
    return _gather(layer, channel, is_cube, *unit, *coordinates)


@outlined
def _gather(layer: Value, channel: int, is_cube: bool, *parts: Value) -> Value:
    code, unit = layer.code, Unit(*parts[:5])
    _out_of_line(unit, 2)
    level = unit.texture.address("levels")
    seams = unit.texture.is_seamless.ne(0) if is_cube else None
    across, down, _ = _axes(unit.texture, level, layer, parts[5:], gathers=True, seams=seams)
    if seams is not None:
        with code.when(seams):
            square = (*across.indices, *down.indices)
            sides = [(code.constant("i1", x), code.constant("i1", y)) for x, y in _GATHERED]
            results = [_across_seams(level, layer, *side, *square, *unit) for side in sides]
            code.ret(join([result.split(32)[channel] for result in results]))
    texels = [
        texel_at(unit, level, across.indices[x], down.indices[y], layer) for x, y in _GATHERED
    ]
    return join([as_result(texel, unit.descriptor, True).split(32)[channel] for texel in texels])


@outlined
def _across_seams(level: Value, face: Value, x: Value, y: Value, *parts: Value) -> Value:
    """One texel of a gather. That which a cube's corner lacks is a blend of the other three."""
    (left, right, top, bottom), unit = parts[:4], Unit(*parts[4:])
    code, size = level.code, Record(level, Level).cell("sizes").value
    code.attributes = "nounwind noinline"
    column, row = _beside(left, right, x, size), _beside(top, bottom, y, size)
    with code.when((column < size) | (row < size)):
        texel = texel_at(unit, level, *cubemaps.folded(column, row, face, size))
        code.ret(as_result(texel, unit.descriptor, True))
    footprint, whole = Footprint(code), code.constant("i32", ONE)
    axes = [
        _Axis((left, right), x.select(whole, 0)),
        _Axis((top, bottom), y.select(whole, 0)),
        _Axis((face, face), whole.like(0)),
    ]
    _add_corners_across_seams(footprint, unit, level, axes, whole)
    return footprint.blend(unit.texture)


def fetch(unit: Unit, layer: Value, indices: Sequence[Value]) -> Value:
    """The texel at whole coordinates. Outside the texture it is zero, whatever the address mode."""
    zero = layer.like(0)
    x, y, z = *indices, *(zero, zero, layer)[len(indices) :]
    return _fetch(x, y, z, len(indices), *unit)


@outlined
def _fetch(x: Value, y: Value, z: Value, count: int, *parts: Value) -> Value:
    code, unit = x.code, Unit(*parts)
    texture, level = unit.texture, unit.texture.record("levels", 0)
    with code.when(texture.is_line.ne(0).select(1, texture.dimensions).ne(count), rare=True):
        code.ret(code.constant("i128", 0))
    for axis, index in enumerate((x, y, z)):
        with code.when(index >= level.cell("sizes", axis).value):
            code.ret(code.constant("i128", 0))
    return as_result(texel_at(unit, level.pointer, x, y, z), unit.descriptor)
