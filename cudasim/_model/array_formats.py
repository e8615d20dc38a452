"""What each CUarray_format keeps in an element."""

from enum import Enum, auto
from typing import NamedTuple


class Number(Enum):
    UNSIGNED = auto()
    SIGNED = auto()
    FLOAT = auto()
    UNSIGNED_NORMALISED = auto()
    SIGNED_NORMALISED = auto()


class Plane(NamedTuple):
    channels: int
    across: int = 1
    """How many of the picture's texels share one of its elements."""
    down: int = 1


class Format(NamedTuple):
    number: Number
    channel_bits: int
    channels: int = 0
    """0 if the program chooses among 1, 2 and 4."""
    block_bytes: int = 0
    """For a compressed format, the size of a block of 4 x 4 texels."""
    planes: tuple[Plane, ...] = ()
    """For video that keeps its brightness and its colours apart."""

    @property
    def channel_counts(self) -> tuple[int, ...]:
        return (self.channels,) if self.channels else (1, 2, 4)

    def allows(self, channels: int) -> bool:
        return channels in self.channel_counts

    def element_bytes(self, channels: int) -> int:
        return self.block_bytes or self.channel_bits // 8 * (1 if self.planes else channels)


BLOCK_SIDE = 4
PACKED_10_10_10_2 = 0x50
UNSIGNED_OF_BITS = {8: 0x01, 16: 0x02, 32: 0x03}

_UNORM, _SNORM = Number.UNSIGNED_NORMALISED, Number.SIGNED_NORMALISED


def _planar(bits: int, *colours: Plane) -> Format:
    return Format(Number.UNSIGNED, bits, 3, planes=(Plane(1), *colours))


NV12 = 0xB0
VIDEO_FORMATS = {
    NV12: _planar(8, Plane(2, across=2, down=2)),
    **dict.fromkeys((0x9F, 0xA1), _planar(16, Plane(2, across=2, down=2))),  # P010, P016
    0xA2: _planar(8, Plane(2, across=2)),  # NV16
    **dict.fromkeys((0xA3, 0xA4), _planar(16, Plane(2, across=2))),  # P210, P216
    # 4:4:4, with the colours apart and together
    0xB2: _planar(8, Plane(1), Plane(1)),
    0xB3: _planar(16, Plane(1), Plane(1)),
    0xB4: _planar(8, Plane(2)),
    0xB5: _planar(16, Plane(2)),
    **dict.fromkeys((0xA5, 0xA8), Format(Number.UNSIGNED, 8, 4)),  # YUY2, AYUV
    **dict.fromkeys((0xA6, 0xA7), Format(Number.UNSIGNED, 16, 2)),  # Y210, Y216
    0xA9: Format(Number.UNSIGNED, 32, 1),  # Y410
    0xB1: Format(Number.UNSIGNED, 16, 4),  # Y416
}

FORMATS = {
    **VIDEO_FORMATS,
    **{number: Format(Number.UNSIGNED, bits) for bits, number in UNSIGNED_OF_BITS.items()},
    0x08: Format(Number.SIGNED, 8),
    0x09: Format(Number.SIGNED, 16),
    0x0A: Format(Number.SIGNED, 32),
    0x10: Format(Number.FLOAT, 16),
    0x20: Format(Number.FLOAT, 32),
    PACKED_10_10_10_2: Format(_UNORM, 8, 4),  # 8 bits on average
    # BC1 to BC7, each in two variants
    **dict.fromkeys((0x91, 0x92), Format(_UNORM, 8, 4, block_bytes=8)),
    **dict.fromkeys((0x93, 0x94, 0x95, 0x96), Format(_UNORM, 8, 4, block_bytes=16)),
    0x97: Format(_UNORM, 8, 1, block_bytes=8),
    0x98: Format(_SNORM, 8, 1, block_bytes=8),
    0x99: Format(_UNORM, 8, 2, block_bytes=16),
    0x9A: Format(_SNORM, 8, 2, block_bytes=16),
    **dict.fromkeys((0x9B, 0x9C), Format(Number.FLOAT, 16, 3, block_bytes=16)),
    **dict.fromkeys((0x9D, 0x9E), Format(_UNORM, 8, 4, block_bytes=16)),
    # UNORM_INT8X1 to SNORM_INT16X4
    **dict(
        enumerate(
            (
                Format(number, bits, channels)
                for number in (_UNORM, _SNORM)
                for bits in (8, 16)
                for channels in (1, 2, 4)
            ),
            start=0xC0,
        )
    ),
}
