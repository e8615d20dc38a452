"""The weighted sum of a filter, in the precision that the texture unit has for each format."""

from collections.abc import Iterator
from contextlib import contextmanager

from cudasim._kernels import srgb
from cudasim._kernels.formats import F16, F32, Format, flush, narrow, widen
from cudasim._kernels.ir import Code, Value
from cudasim._kernels.layout import Record
from cudasim._kernels.texels import as_fraction, from_half, from_srgb, is_any, is_fraction
from cudasim._kernels.textures import FRACTION_BITS, ONE, Encoding

_MOST_SQUARES = 4  # two slices, on each of two levels
_CORNERS = 4
_GUARD_BITS = 4
_NORMAL = 1 << F32.mantissa
_F64_MANTISSA, _F64_BIAS = 52, 1023


def passes_unchanged(texel: Value, texture: Record) -> Value:
    """Whether a filter gives this back, if it has all the weight. False if in doubt."""
    words = texel.split(32)
    usual = [
        word.eq(0) | ((word & F32.nan) - _NORMAL < F32.beyond_finite - _NORMAL) for word in words
    ]
    is_usual_float = usual[0] & usual[1] & usual[2] & usual[3]
    encoding = texture.encoding
    is_float = is_any(encoding, Encoding.HALF, Encoding.FLOAT)
    return is_float.select(is_usual_float, ~is_any(encoding, Encoding.SNORM, Encoding.PACKED))


def _cut(value: Value, exponent: Value, bits: Value, rounding: str) -> Value:
    """With only so many bits below the first of a number that has this f32 exponent."""
    place = (exponent - bits - F32.bias).resize(64, signed=True)
    step, per_step = (power + _F64_BIAS << _F64_MANTISSA for power in (place, -place))
    return (value * per_step.reinterpret("double")).intrinsic(rounding) * step.reinterpret("double")


class Footprint:
    """The texels of one sample, in squares of up to four, and weights that add up to `ONE`."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._squares = code.variable("i32", 0)
        self._counts = code.variable(f"[{_MOST_SQUARES} x i32]").pointer
        self._texels = code.variable(f"[{_MOST_SQUARES * _CORNERS} x i128]").pointer
        self._weights = code.variable(f"[{_MOST_SQUARES * _CORNERS} x i32]").pointer

    def start_square(self) -> None:
        self._counts.plus(self._squares.value * 4).store(self._code.constant("i32", 0))
        self._squares.value += 1

    def add(self, texel: Value, weight: Value) -> None:
        square = self._squares.value - 1
        count = self._counts.plus(square * 4)
        index = square * _CORNERS + count.load("i32")
        self._texels.plus(index * 16).store(texel)
        self._weights.plus(index * 4).store(weight)
        count.store(count.load("i32") + 1)

    def blend(self, texture: Record) -> Value:
        code = self._code
        result, word = code.variable("i128", 0), code.variable("i32")
        with code.count(texture.channels) as channel:
            is_srgb = channel < texture.srgb_channels
            encoding = is_srgb.select(Encoding.HALF, texture.encoding)
            with code.when(encoding.eq(Encoding.FLOAT)):
                word.value = flush(self._blend_floats(texture, channel, F32), F32)
            with code.when(encoding.eq(Encoding.HALF)):
                word.value = from_half(self._blend_floats(texture, channel, F16))
            with code.when(~is_any(encoding, Encoding.HALF, Encoding.FLOAT)):
                word.value = self._blend_integers(texture, channel)
            result.value |= word.value.resize(128) << (channel * 32).resize(128)
        return result.value

    @contextmanager
    def _corners(self, square: Value, channel: Value) -> Iterator[tuple[Value, Value]]:
        """Repeats for each one's word and weight."""
        with self._code.count(self._counts.plus(square * 4).load("i32")) as corner:
            index = square * _CORNERS + corner
            word = self._texels.plus(index * 16 + channel * 4).load("i32")
            yield word, self._weights.plus(index * 4).load("i32")

    def _blend_floats(self, texture: Record, channel: Value, format: Format) -> Value:
        """A square's texels are aligned to its largest and cut off, and then so are the squares."""
        code, least = self._code, F32.bias - format.bias + 1
        is_srgb = channel < texture.srgb_channels
        guarded = channel.like(format.mantissa + _GUARD_BITS)
        kept = is_srgb.select(srgb.BITS, guarded)
        sums, greatest = (
            code.variable(f"[{_MOST_SQUARES} x double]").pointer,
            code.variable("i32", 0),
        )
        with code.count(self._squares.value) as square:
            exponent, part = code.variable("i32", least), code.variable("double", -0.0)
            with self._corners(square, channel) as (word, weight):
                # An sRGB byte has the exponent of the last in its run of eight.
                own = (from_srgb(is_srgb, word | 7, texture, word) & F32.nan) >> F32.mantissa
                exponent.value = exponent.value.max(weight.ne(0).select(own, 0))
            with self._corners(square, channel) as (given, weight):
                word = from_srgb(is_srgb, given, texture, given)
                value = widen(flush(word, F32), F32)
                cut = weight.eq(0).select(0.0, _cut(value, exponent.value, kept, "trunc"))
                is_finite = (word & F32.nan) < F32.beyond_finite
                part.value += is_finite.select(cut * weight.convert("sitofp", "double"), value)
            sums.plus(square * 8).store(part.value)
            greatest.value = greatest.value.max(exponent.value)
        total = code.variable("double", -0.0)
        with code.count(self._squares.value) as square:
            # Squares shift by whole hexadecimal digits.
            loaded = sums.plus(square * 8).load("double")
            total.value += _cut(loaded, greatest.value & -4, guarded, "floor")
        return narrow(total.value * (1 / ONE), format, "rna", False)

    def _blend_integers(self, texture: Record, channel: Value) -> Value:
        """A fraction has 16 bits, whatever the texels have."""
        code, encoding = self._code, texture.encoding
        is_signed = is_any(encoding, Encoding.SIGNED, Encoding.SNORM)
        cell = code.variable("i64", 0)
        with code.count(self._squares.value) as square, self._corners(square, channel) as corner:
            word, weight = corner
            value = is_signed.select(word.resize(64, signed=True), word.resize(64))
            cell.value += value * weight.resize(64)
        total, is_byte = cell.value, texture.channel_bytes.eq(1) & encoding.ne(Encoding.PACKED)

        def rounded(value: Value, bits: int) -> Value:
            return (value + (1 << bits - 1)).shift_right(bits, signed=True).resize(32)

        mean = rounded(total, FRACTION_BITS)
        # Bytes are stretched by repeating their bits. With a sign, that takes the top twelve.
        signed = total.resize(32) + rounded(total.shift_right(4, signed=True) * 257, 11)
        stretched = is_signed.select(signed, rounded(total * 257, FRACTION_BITS))
        largest = is_signed.select(mean.like(0x7FFF), 0xFFFF)
        fraction = as_fraction(is_byte.select(stretched, mean), largest)
        whole = texture.channel_bytes.eq(4).select((total >> FRACTION_BITS).resize(32), mean)
        return is_fraction(encoding).select(fraction, whole)
