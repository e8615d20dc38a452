"""Reads through texture objects, and loads and stores through surface objects."""

from cudasim._kernels import addressing, cubemaps, sampling
from cudasim._kernels.faults import Fault
from cudasim._kernels.instructions.memory import elements
from cudasim._kernels.ir import Value
from cudasim._kernels.layout import Access, Record, Request, Site
from cudasim._kernels.operation import Operation, instruction
from cudasim._kernels.texels import Unit, address_in
from cudasim._ptx.syntax import Address, Group, Operand, Register

# How many coordinates each takes, after the layer that those which start with "a" take first.
_GEOMETRIES = {"1d": 1, "2d": 2, "3d": 3, "a1d": 1, "a2d": 2, "cube": 3, "acube": 3}
_SURFACE_MODIFIERS = "b 1d 2d 3d a1d a2d v2 v4 trap clamp zero"
_CHANNELS = ("r", "g", "b", "a")
_EXTENTS = ("width", "height", "depth")


def _unit(op: Operation, handle: Operand, *, is_surface: bool, purpose: object = None) -> Unit:
    """One site remembers the descriptor of the last handle, and another its memory."""
    if not isinstance(handle, Register):
        raise op.unsupported("a texture or surface reference")
    code, writer, slot = op.code, op.writer, op.writer.slot
    known, memory = (
        Record(slot.pointer.plus(writer.translation.site_offset(key)), Site)
        for key in ((part, handle, is_surface, purpose) for part in ("descriptor", "texels"))
    )
    value = op.read(handle, "b64")
    with code.when(known.start.ne(value) | known.size.eq(0), rare=True):
        arguments = [value, value.like(is_surface)]
        found = addressing.ask_host(slot, Request.TEXTURE, arguments, writer.thread, op.where)
        with code.when(found.eq(0) | slot.fault.ne(0)):
            op.fail(Fault.BAD_SURFACE, value)
        known.start, known.size, known.host = value, 1, found.convert("inttoptr", "ptr")
        memory.size = 0
    return Unit(slot.pointer, memory.pointer, known.host, writer.thread, op.where)


def _place(op: Operation, operand: Operand) -> tuple[Operand, Operand, tuple[Operand, ...]]:
    """The handle, the layer and the coordinates of `[handle, {...}]`."""
    if not isinstance(operand, Group) or operand.kind != "[":
        raise op.invalid()
    if len(operand.items) != 2:
        raise op.unsupported("a separate sampler")
    handle, vector = operand.items
    geometry = op.choice(_GEOMETRIES)
    items = vector.items if isinstance(vector, Group) else (vector,)
    layer, *coordinates = items if geometry[0] == "a" else (0, *items)
    if len(coordinates) < _GEOMETRIES[geometry]:
        raise op.invalid("lacks a coordinate")
    return handle, layer, tuple(coordinates[: _GEOMETRIES[geometry]])


def _is_cube(op: Operation) -> bool:
    return op.has("cube") or op.has("acube")


def _float_place(
    op: Operation, unit: Unit, layer: Operand, coordinates: tuple[Operand, ...]
) -> tuple[Value, list[Value]]:
    """The slice of the texture, and the coordinates within it."""
    values = [op.read(each, "f32") for each in coordinates]
    index = op.read(layer, "u32").resize(64)
    last = unit.texture.record("levels", 0).cell("sizes", 2).value - 1
    if _is_cube(op):
        face, values = cubemaps.face_and_place(*values)
        index = index.min(last // cubemaps.FACES) * cubemaps.FACES + face
    # A 1D texture is a 2D one of one row, and a filter blends its upper border in.
    return index.min(last), values + [values[0].like(0.0)] * (len(values) == 1)


def _deliver(op: Operation, texel: Value) -> None:
    targets = op.operand(0)
    if isinstance(targets, Group) and targets.kind == "|":
        op.write(targets.items[1], op.code.constant("i1", 1))  # no array is sparse
        targets = targets.items[0]
    for target, word in zip(elements(op, targets), texel.split(32), strict=False):
        op.write(target, word)


def _check_form(op: Operation, operands: int) -> None:
    if len(op.types) != 2:
        raise op.invalid("lacks a type")
    if len(op.operands) > operands:
        raise op.unsupported("an offset or a depth comparison")


@instruction("tex", "u32 s32 f32", f"{' '.join(_GEOMETRIES)} v4 base level", most_types=2)
def _texture(op: Operation) -> None:
    _check_form(op, 2 + op.has("level"))
    handle, layer, coordinates = _place(op, op.operand(1))
    unit = _unit(op, handle, is_surface=False)
    if op.types[1] == "f32":
        detail = op.source(2, "f32") if op.has("level") else None
        place = _float_place(op, unit, layer, coordinates)
        _deliver(op, sampling.sample(unit, detail, *place, is_cube=_is_cube(op)))
    elif op.has("level"):
        raise op.unsupported()
    else:
        index, *indices = (op.read(it, "s32").resize(64, True) for it in (layer, *coordinates))
        _deliver(op, sampling.fetch(unit, index, indices))


@instruction("tld4", "u32 s32 f32", "r g b a 2d a2d cube acube v4", most_types=2)
def _gather(op: Operation) -> None:
    _check_form(op, 2)
    handle, layer, coordinates = _place(op, op.operand(1))
    unit, channel = _unit(op, handle, is_surface=False), _CHANNELS.index(op.choice(_CHANNELS))
    place = _float_place(op, unit, layer, coordinates)
    _deliver(op, sampling.gather(unit, channel, *place, is_cube=_is_cube(op)))


@instruction("txq suq", "b32", " ".join(_EXTENTS))
def _query(op: Operation) -> None:
    operand = op.operand(1)
    if not isinstance(operand, Address):
        raise op.invalid()
    texture = _unit(op, operand.base, is_surface=op.opcode == "suq").texture
    op.result(texture.cell("extents", _EXTENTS.index(op.choice(_EXTENTS))).value)


def _surface_pointer(op: Operation, operand: Operand, width: int, access: Access) -> Value:
    """Under `.zero`, a place outside the surface gives zeroed scratch memory."""
    handle, layer, coordinates = _place(op, operand)
    code, unit = op.code, _unit(op, handle, is_surface=True, purpose=(width, access))
    level = unit.texture.record("levels", 0)
    given = (*coordinates, *(0, 0, layer)[len(coordinates) :])
    column, *indices = (
        op.read(each, "s32").resize(64, signed=axis < len(coordinates))  # a layer has no sign
        for axis, each in enumerate(given)
    )
    # The first coordinate counts bytes.
    row_bytes = level.cell("sizes").value * level.cell("strides").value
    limits = [row_bytes & -width, *(level.cell("sizes", axis).value for axis in (1, 2))]
    with code.when((column & width - 1).ne(0), rare=True):
        op.fail(Fault.MISALIGNED, column)
    if op.has("clamp"):
        column = column.min(limits[0] - width, signed=True).max(0, signed=True)
        indices = [
            index.min(limit - 1, signed=True).max(0, signed=True)
            for index, limit in zip(indices, limits[1:], strict=True)
        ]
    outside = (column >= limits[0]) | (indices[0] >= limits[1]) | (indices[1] >= limits[2])
    found = code.variable("ptr", op.writer.slot.address("scratch"))
    with code.when(outside, rare=True):
        if op.has("trap"):
            op.fail(Fault.OUTSIDE_SURFACE)
        else:
            code.clear(found.value, column.like(width))
    with code.when(~outside):
        found.value = addressing.global_pointer(
            unit.header,
            unit.site,
            address_in(level, column.like(0), *indices) + column,
            column.like(1),  # rows are not padded, and an array lies in one window
            code.constant("i32", access),
            unit.thread,
            unit.where,
        )
    return found.value


@instruction("suld", "b8 b16 b32 b64", f"{_SURFACE_MODIFIERS} ca cg cs cv")
def _load(op: Operation) -> None:
    targets, size = _data(op, op.operand(0)), op.bits // 8
    source = _surface_pointer(op, op.operand(1), size * len(targets), Access.READ)
    for index, target in enumerate(targets):
        op.write(target, source.plus(index * size).load(f"i{op.bits}"))


@instruction("sust", "b8 b16 b32 b64", f"{_SURFACE_MODIFIERS} wb cg cs wt")
def _store(op: Operation) -> None:
    values, size = [op.read(each, op.type) for each in _data(op, op.operand(1))], op.bits // 8
    target = _surface_pointer(op, op.operand(0), size * len(values), Access.WRITE)
    for index, value in enumerate(values):
        target.plus(index * size).store(value)


def _data(op: Operation, operand: Operand) -> tuple[Operand, ...]:
    """Compilers put braces around a single register too."""
    if isinstance(operand, Group) and len(operand.items) == 1:
        operand = operand.items[0]
    return elements(op, operand)
