"""That texture instructions stay within their memory. tests/textures checks what they give."""

import struct

import pytest

from cudasim._kernels import KernelFault
from cudasim._kernels.textures import AddressMode, Descriptor, Encoding, Level

from .device import results

FETCH = "tex.1d.v4.u32.s32 {%v, %r1, %r2, %r3}, [%n, {%t}];"


def describe(buffer, channel_bytes=4, channels=1, **fields):
    size = channel_bytes * channels
    level = Level(buffer.address, (size, 0, 0), (len(buffer.bytes) // size, 1, 1))
    layout = {"channel_bytes": channel_bytes, "channels": channels, "level_count": 1}
    layout |= {"dimensions": 2, "is_line": True, "coordinate_masks": (-1,) * 3}
    return Descriptor(levels=(level,), **layout, **fields)


def test_each_thread_may_have_a_texture_of_its_own(device):
    buffer = device.allocate(bytes(range(16)))
    device.texture = {0: describe(buffer, 1), 1: describe(buffer, 2), 2: describe(buffer, 4)}.get
    body = "rem.u32 %r0, %t, 3; cvt.u64.u32 %n, %r0;" + FETCH
    assert results(device, body, block=6) == [0, 0x0302, 0x0B0A0908, 3, 0x0908, 0]


@pytest.mark.parametrize("mode", AddressMode)
@pytest.mark.parametrize("normalised", [False, True])
def test_no_coordinate_leads_outside(device, mode, normalised):
    buffer = device.allocate(struct.pack("3f", 2, 2, 2))
    settings = {"address_modes": (mode,) * 3, "normalised": normalised, "linear": True}
    two = struct.unpack("I", struct.pack("f", 2))
    device.texture = {0: describe(buffer, encoding=Encoding.FLOAT, border=two, **settings)}.get
    body = "shl.b32 %r0, %t, 22; tex.1d.v4.f32.f32 {%v, %r1, %r2, %r3}, [%n, {%r0}];"
    assert set(results(device, body, block=1024)) == set(two)


def test_a_texture_whose_memory_has_gone_faults(device):
    buffer = device.allocate(16)
    device.texture = {0: describe(buffer)}.get
    device.free(buffer)
    with pytest.raises(KernelFault, match="no memory is mapped"):
        results(device, FETCH)


def test_a_texture_is_no_surface(device):
    device.texture = {7: describe(device.allocate(16))}.get
    with pytest.raises(KernelFault, match="0x7 is no surface object"):
        results(device, "sust.b.1d.b32.zero [%n, {%t}], {%t};", argument=7)


def test_sizes_can_be_asked_for(device):
    device.texture = {0: describe(device.allocate(48), channels=2, extents=(6, 0, 0))}.get
    assert results(device, "txq.width.b32 %v, [%n];") == [6]


@pytest.mark.parametrize(
    "body",
    [
        "tex.grad.1d.v4.f32.f32 {%v, %r1, %r2, %r3}, [%n, {%t}], {%t}, {%t};",
        "tex.1d.v4.f32.f32 {%v, %r1, %r2, %r3}, [%n, {%t}], {%t};",
        "sust.p.1d.b32.trap [%n, {%t}], {%t};",
    ],
)
def test_other_forms_are_named(device, body):
    with pytest.raises(KernelFault, match=rf"{body.split()[0]} at line \d+,? is not supported"):
        results(device, body)
