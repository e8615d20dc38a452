"""The light that each sRGB byte stands for, rounded as an H100 has it."""

import ctypes
import math

BITS = 7
"""Below the first of the largest in a run of eight bytes, which share an exponent."""
_FINEST_STEP = 2.0**-14


def _on_curve(byte: int) -> float:
    encoded = byte / 255
    return encoded / 12.92 if encoded <= 0.04045 else math.pow((encoded + 0.055) / 1.055, 2.4)


def _rounded(byte: int) -> float:
    _, exponent = math.frexp(_on_curve(byte | 7))
    step = max(math.ldexp(1, exponent - 1 - BITS), _FINEST_STEP)
    return round(_on_curve(byte) / step) * step


_TABLE = (ctypes.c_float * 256)(*map(_rounded, range(256)))
TABLE_ADDRESS = ctypes.addressof(_TABLE)


def nearest(light: float) -> int:
    """The byte that encodes a fraction."""
    encoded = 12.92 * light if light <= 0.0031308 else 1.055 * math.pow(light, 1 / 2.4) - 0.055
    return round(encoded * 255)
