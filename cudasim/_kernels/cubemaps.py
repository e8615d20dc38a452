"""From a direction to a cubemap's face, and from the edge of one face to the next."""

from cudasim._kernels.ir import Value
from cudasim._kernels.textures import FINE_BITS

FACES = 6


def _project(x: Value, y: Value, z: Value) -> tuple[Value, Value, Value, Value]:
    """The face that a direction points at, and how far it goes out, across and down."""
    size_x, size_y, size_z = (each.intrinsic("fabs") for each in (x, y, z))
    on_z = (size_z >= size_x) & (size_z >= size_y)
    on_y = ~on_z & (size_y >= size_x)
    major = on_z.select(z, on_y.select(y, x))
    back = major < 0.0
    across = on_z.select(back.select(-x, x), on_y.select(x, back.select(z, -z)))
    down = on_y.select(back.select(-z, z), -y)
    face = on_z.resize(64) * 4 + on_y.resize(64) * 2 + back.resize(64)
    return face, major.intrinsic("fabs"), across, down


def _direction(face: Value, out: Value, across: Value, down: Value) -> list[Value]:
    """The inverse of `_project`."""
    on_x, on_z, back = face < 2, face >= 4, (face & 1).ne(0)
    major, on_y = back.select(-out, out), ~(on_x | on_z)
    return [
        on_x.select(major, (on_z & back).select(-across, across)),
        on_y.select(major, -down),
        on_z.select(major, on_y.select(back.select(-down, down), back.select(across, -across))),
    ]


def face_and_place(x: Value, y: Value, z: Value) -> tuple[Value, list[Value]]:
    face, out, *place = _project(x, y, z)
    scale = out.eq(0.0).select(0.0, out.like(1.0) / out)
    # Cut to fixed point first, so that moving the origin rounds nothing.
    steps = [(each * scale * 2.0 ** (FINE_BITS - 1)).intrinsic("floor") for each in place]
    return face, [each * 2.0**-FINE_BITS + 0.5 for each in steps]


def folded(x: Value, y: Value, layer: Value, size: Value) -> list[Value]:
    """The column, row and slice of a texel that may lie one step beyond an edge of its face."""
    face = layer.binary("urem", FACES)
    # In half texels from the cube's centre, where a step over the edge goes inwards.
    out = ((x < size) & (y < size)).select(size, size - 1)
    place = [(it * 2 + 1 - size).max(-size, signed=True).min(size, signed=True) for it in (x, y)]
    direction = _direction(face, *(it.convert("sitofp", "float") for it in (out, *place)))
    reached, _, *place = _project(*direction)
    return [*(it.convert("fptosi", "i64") + size >> 1 for it in place), layer - face + reached]
