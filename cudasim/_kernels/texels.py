"""Finds, loads and converts single texels. A texel is an i128 of four 32-bit channels."""

from typing import NamedTuple

from cudasim._kernels import addressing
from cudasim._kernels.formats import F16, F32, widen
from cudasim._kernels.ir import Value, join, outlined
from cudasim._kernels.layout import Access, Record
from cudasim._kernels.textures import AddressMode, Descriptor, Encoding, Level

OUTSIDE = -1
_TEN_BITS = 0x3FF


class Unit(NamedTuple):
    """What each access to one texture by one instruction needs."""

    header: Value
    site: Value
    descriptor: Value
    thread: Value
    where: Value

    @property
    def texture(self) -> Record:
        return Record(self.descriptor, Descriptor)


def is_any(value: Value, *choices: int) -> Value:
    found = value.eq(choices[0])
    for choice in choices[1:]:
        found |= value.eq(choice)
    return found


def is_fraction(encoding: Value) -> Value:
    return is_any(encoding, Encoding.UNORM, Encoding.SNORM, Encoding.PACKED)


@outlined
def addressed(index: Value, size: Value, mode: Value) -> Value:
    """The index that stands in for one beyond the edge, or `OUTSIDE` for the border."""
    code = index.code
    with code.when(index < size):
        code.ret(index)
    with code.when(mode.eq(AddressMode.CLAMP)):
        code.ret(index.negative().select(0, size - 1))
    with code.when(mode.eq(AddressMode.BORDER)):
        code.ret(index.like(OUTSIDE))
    period = mode.eq(AddressMode.MIRROR).select(size * 2, size)
    rest = index.binary("srem", period)
    rest += rest.negative().select(period, 0)
    return (rest < size).select(rest, period - 1 - rest)


def address_in(level: Record, *indices: Value) -> Value:
    address = level.start
    for axis, index in enumerate(indices):
        address += index * level.cell("strides", axis).value
    return address


def texel_at(unit: Unit, level: Value, x: Value, y: Value, z: Value) -> Value:
    return _texel_at(level, x, y, z, *unit)


@outlined
def _texel_at(level: Value, x: Value, y: Value, z: Value, *parts: Value) -> Value:
    """Integers are extended to 32 bits, and halves become f32."""
    code, unit, picture = level.code, Unit(*parts), Record(level, Level)
    texture = unit.texture
    with code.when((x | y | z).negative(), rare=True):
        code.ret(texture.address("border").load("i128"))
    width = picture.cell("strides").value
    source = addressing.global_pointer(
        unit.header,
        unit.site,
        address_in(picture, x, y, z),
        width,
        code.constant("i32", Access.READ),
        unit.thread,
        unit.where,
    )
    with code.when(texture.channel_bytes.eq(4)):
        for size in (4, 8):
            with code.when(width.eq(size)):
                code.ret(source.load(f"i{8 * size}").resize(128))
        code.ret(source.load("i128"))
    return _narrow_texel(source, unit.descriptor)


@outlined
def _narrow_texel(source: Value, descriptor: Value) -> Value:
    code, texture = source.code, Record(descriptor, Descriptor)
    code.attributes = "nounwind noinline"
    encoding, texel = texture.encoding, code.variable("i128", 0)
    with code.when(encoding.eq(Encoding.PACKED)):
        packed = source.load("i32")
        colours = [packed >> low & _TEN_BITS for low in (0, 10, 20)]
        code.ret(join([*(it << 6 | it >> 4 for it in colours), (packed >> 30) * 0x5555]))
    is_signed = is_any(encoding, Encoding.SIGNED, Encoding.SNORM)
    with code.count(texture.channels) as channel:
        word = code.variable("i32")
        for size in (1, 2):
            with code.when(texture.channel_bytes.eq(size)):
                bits = source.plus(channel * size).load(f"i{8 * size}")
                word.value = is_signed.select(bits.resize(32, signed=True), bits.resize(32))
        with code.when(encoding.eq(Encoding.HALF)):
            word.value = from_half(word.value)
        texel.value |= word.value.resize(128) << (channel * 32).resize(128)
    return texel.value


def from_half(half: Value) -> Value:
    """The bits of the same f32. A NaN keeps its payload, even one that signals."""
    widened, magnitude = widen(half, F16).convert("fptrunc", "float").as_integer(), half & F16.nan
    nan = (half & F16.sign) << 16 | F32.beyond_finite | magnitude << F32.mantissa - F16.mantissa
    return (magnitude > F16.beyond_finite).select(nan, widened)


def from_srgb(is_srgb: Value, byte: Value, texture: Record, otherwise: Value) -> Value:
    """The bits of an f32. No other texture needs the table."""
    word = byte.code.variable("i32")
    word.value = otherwise
    with byte.code.when(is_srgb):
        word.value = texture.srgb_table.plus((byte & 0xFF) * 4).load("i32")
    return word.value


def as_fraction(integer: Value, largest: Value) -> Value:
    """The bits of the f32 that a normalised integer stands for."""
    quotient = integer.convert("sitofp", "float") / largest.convert("sitofp", "float")
    return (quotient < -1.0).select(-1.0, quotient).as_integer()


@outlined
def as_result(texel: Value, descriptor: Value, gathers: bool = False) -> Value:
    """What a kernel gets for a texel that is not filtered. A gather leaves it stretched."""
    code, texture = texel.code, Record(descriptor, Descriptor)
    with code.when(is_fraction(texture.encoding)):
        code.ret(_as_fractions(texel, descriptor, gathers))
    return texel


@outlined
def _as_fractions(texel: Value, descriptor: Value, gathers: bool) -> Value:
    code, texture, words = texel.code, Record(descriptor, Descriptor), texel.split(32)
    code.attributes = "nounwind noinline"
    with code.when(texture.encoding.eq(Encoding.PACKED)):
        cuts = zip(words, (0, 0, 0, 0) if gathers else (6, 6, 6, 0), strict=True)
        code.ret(join([as_fraction(word >> cut, word.like(0xFFFF >> cut)) for word, cut in cuts]))
    bits = texture.channel_bytes * 8 - texture.encoding.eq(Encoding.SNORM).resize(32)
    largest = (bits.like(1) << bits) - 1
    return join(
        [
            from_srgb(texture.srgb_channels > channel, word, texture, as_fraction(word, largest))
            for channel, word in enumerate(words)
        ]
    )
