"""What a texture or surface object tells a kernel, described once for Python and generated code."""

from ctypes import Structure, c_uint32, c_uint64, c_void_p
from enum import IntEnum

MAX_LEVELS = 18
# Coordinates, weights and levels of detail are fixed-point numbers with this many fractional bits.
FRACTION_BITS = 8
ONE = 1 << FRACTION_BITS
# The most that a coordinate has before it is scaled by the texture's size.
FINE_BITS = 23


class AddressMode(IntEnum):
    WRAP = 0
    CLAMP = 1
    MIRROR = 2
    BORDER = 3


class Encoding(IntEnum):
    """What a channel's bits mean. The `NORM` ones are integers that stand for fractions."""

    UNSIGNED = 0
    SIGNED = 1
    UNORM = 2
    SNORM = 3
    HALF = 4
    FLOAT = 5
    PACKED = 6
    """Fractions of 10, 10, 10 and 2 bits. Each is stretched to 16 as it is loaded."""


class Level(Structure):
    """One picture of a mipmap. Layers and a cubemap's faces count as its depth."""

    _fields_ = (
        ("start", c_uint64),
        ("strides", c_uint64 * 3),
        ("sizes", c_uint64 * 3),
    )


class Descriptor(Structure):
    _fields_ = (
        ("is_surface", c_uint32),
        ("is_stale", c_uint32),
        # How many float coordinates it takes, with 1 counted as 2. Otherwise it reads as zero.
        ("dimensions", c_uint32),
        # Whether it takes one whole coordinate instead, as linear memory and layers of rows do.
        ("is_line", c_uint32),
        ("encoding", c_uint32),
        ("channel_bytes", c_uint32),
        ("channels", c_uint32),
        # So many of the first channels are looked up, and are filtered to give halves.
        ("srgb_channels", c_uint32),
        ("srgb_table", c_void_p),
        ("is_seamless", c_uint32),
        ("normalised", c_uint32),
        ("coordinate_masks", c_uint64 * 3),
        ("linear", c_uint32),
        ("address_modes", c_uint32 * 3),
        # As a texel would be once loaded: a whole integer, or the bits of an f32.
        ("border", c_uint32 * 4),
        ("linear_levels", c_uint32),
        ("level_bias", c_uint32),
        ("lowest_level", c_uint32),
        ("highest_level", c_uint32),
        ("level_count", c_uint32),
        # What a kernel is told of its sizes: zero for an axis that it lacks.
        ("extents", c_uint32 * 3),
        ("levels", Level * MAX_LEVELS),
    )


NO_TEXTURE = Descriptor(level_count=1)
