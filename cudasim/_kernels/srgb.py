"""The light that each sRGB byte stands for, as an H100 gives it."""

import ctypes

# The upper halves of f32s. They are not all the nearest to the standard's curve.
_MEASURED = """
    0000 39a0 3a20 3a70 3aa0 3ac8 3af0 3b0c 3b20 3b34 3b48 3b5c 3b70 3b84 3b90 3b9c
    3baa 3bb8 3bc6 3bd6 3be6 3bf6 3c03 3c0c 3c16 3c1f 3c29 3c34 3c3e 3c49 3c55 3c60
    3c6c 3c7a 3c83 3c8a 3c91 3c98 3c9f 3ca6 3cae 3cb6 3cbe 3cc6 3cce 3cd7 3ce0 3ce9
    3cf2 3cfc 3d03 3d08 3d0d 3d12 3d17 3d1c 3d22 3d28 3d2d 3d33 3d39 3d3f 3d45 3d4c
    3d52 3d58 3d60 3d66 3d6c 3d74 3d7a 3d81 3d85 3d88 3d8c 3d90 3d94 3d98 3d9c 3da0
    3da4 3da9 3dad 3db1 3db6 3dba 3dbf 3dc3 3dc8 3dcd 3dd1 3dd6 3ddb 3de0 3de5 3dea
    3df0 3df4 3dfa 3e00 3e02 3e05 3e08 3e0b 3e0e 3e11 3e14 3e17 3e1a 3e1d 3e20 3e23
    3e26 3e29 3e2c 3e30 3e33 3e36 3e3a 3e3d 3e40 3e44 3e47 3e4b 3e4e 3e52 3e56 3e59
    3e5d 3e61 3e65 3e68 3e6c 3e70 3e74 3e78 3e7c 3e80 3e82 3e84 3e86 3e88 3e8a 3e8d
    3e8f 3e91 3e93 3e95 3e98 3e9a 3e9c 3e9e 3ea1 3ea3 3ea5 3ea8 3eaa 3ead 3eaf 3eb2
    3eb4 3eb6 3eb9 3ebc 3ebe 3ec1 3ec3 3ec6 3ec8 3ecb 3ece 3ed1 3ed3 3ed6 3ed9 3edb
    3ede 3ee1 3ee4 3ee7 3eea 3eed 3ef0 3ef2 3ef6 3ef8 3efc 3efe 3f01 3f02 3f04 3f05
    3f07 3f09 3f0a 3f0c 3f0d 3f0f 3f11 3f12 3f14 3f16 3f17 3f19 3f1b 3f1c 3f1e 3f20
    3f21 3f23 3f25 3f27 3f29 3f2a 3f2c 3f2e 3f30 3f32 3f33 3f35 3f37 3f39 3f3b 3f3d
    3f3f 3f41 3f43 3f45 3f47 3f49 3f4b 3f4d 3f4f 3f51 3f53 3f55 3f57 3f59 3f5b 3f5d
    3f5f 3f61 3f63 3f65 3f68 3f6a 3f6c 3f6e 3f70 3f72 3f74 3f76 3f7a 3f7c 3f7e 3f80
"""
_TABLE = (ctypes.c_uint32 * 256)(*(int(half, 16) << 16 for half in _MEASURED.split()))
TABLE_ADDRESS = ctypes.addressof(_TABLE)


def nearest(light: float) -> int:
    """The entry for the byte that encodes a fraction."""
    encoded = 12.92 * light if light <= 0.0031308 else 1.055 * light ** (1 / 2.4) - 0.055
    entry: int = _TABLE[round(encoded * 255)]
    return entry
