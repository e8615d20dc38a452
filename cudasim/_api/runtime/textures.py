"""Texture and surface objects, described by channel formats and read modes."""

from cudasim._api.arguments import Current, OptionalStruct, OutStruct, Struct
from cudasim._api.declarations import Needs, runtime_call
from cudasim._api.driver.textures import (
    OwnSurface,
    OwnTexture,
    cuDeviceGetTexture1DLinearMaxWidth,
    describe_memory,
    describe_sampling,
    memory_source,
    sampling_of,
    view_of,
)
from cudasim._api.runtime.arrays import describe_format, format_of
from cudasim._kernels.textures import Encoding
from cudasim._model import textures
from cudasim._model.context import Context
from cudasim._model.machine import Device
from cudasim._model.status import Status, require
from cudasim._model.texture_sources import (
    ARRAY,
    LINEAR_MEMORY,
    MIPMAPPED_ARRAY,
    PITCHED_MEMORY,
    Memory,
    Source,
    pictures_of,
    texel_of,
)
from cudasim._model.textures import LINEAR, READ_AS_INTEGER

_SWITCHES = {
    "sRGB": textures.SRGB,
    "normalizedCoords": textures.NORMALISED_COORDINATES,
    "disableTrilinearOptimization": textures.NO_TRILINEAR_OPTIMISATION,
    "seamlessCubemap": textures.SEAMLESS_CUBEMAP,
}


def _source_of(resource: Struct) -> Source:
    if resource.resType in (ARRAY, MIPMAPPED_ARRAY):
        require(resource.res.array.array, Status.INVALID_HANDLE)
        return Source(resource.resType, resource.res.array.array)
    require(resource.resType in (LINEAR_MEMORY, PITCHED_MEMORY))
    return memory_source(resource, *format_of(resource.res.linear.desc))


def _describe_source(resource: Struct, source: Source) -> None:
    resource.resType = source.type
    if isinstance(source, Memory):
        describe_memory(resource, source)
        describe_format(resource.res.linear.desc, source.format, source.channels)
    else:
        resource.res.array.array = source.place


def _read_flags(context: Context, source: Source, sampling: Struct) -> int:
    """The resource's own format decides, whatever a view makes of it."""
    if isinstance(source, Memory):
        encoding, size, _ = texel_of(source.format, source.channels, None)
    else:
        encoding, size, _ = pictures_of(context, source, None)[0].texel
    is_integer = encoding in (Encoding.SIGNED, Encoding.UNSIGNED)
    is_narrow = is_integer and size < 4
    if is_integer and not (is_narrow and sampling.readMode):
        require(sampling.filterMode != LINEAR, Status.INVALID_FILTER_SETTING)
    is_fraction = encoding in (Encoding.UNORM, Encoding.SNORM)  # packed texels count as floats
    require(is_narrow or bool(sampling.readMode) == is_fraction, Status.INVALID_NORM_SETTING)
    return READ_AS_INTEGER if is_narrow and not sampling.readMode else 0


@runtime_call("cudaCreateTextureObject_12", unsafe_in_capture=True)
def cudaCreateTextureObject(
    context: Current, resource: Struct, sampling: OptionalStruct, view: OptionalStruct
) -> int:
    source = _source_of(resource)
    require(sampling is not None, Status.INVALID_HANDLE)
    flags = sum(flag for name, flag in _SWITCHES.items() if getattr(sampling, name))
    settings = sampling_of(sampling, flags | _read_flags(context, source, sampling))
    return textures.create_texture(context, source, settings, view_of(view)).handle


@runtime_call("cudaCreateSurfaceObject_12", unsafe_in_capture=True)
def cudaCreateSurfaceObject(context: Current, resource: Struct) -> int:
    return textures.create_surface(context, _source_of(resource)).handle


@runtime_call("cudaGetTextureObjectResourceDesc_12")
def cudaGetTextureObjectResourceDesc(_: Current, resource: OutStruct, texture: OwnTexture) -> None:
    _describe_source(resource, texture.source)


@runtime_call("cudaGetSurfaceObjectResourceDesc_12")
def cudaGetSurfaceObjectResourceDesc(_: Current, resource: OutStruct, surface: OwnSurface) -> None:
    _describe_source(resource, surface.source)


@runtime_call()
def cudaGetTextureObjectTextureDesc(_: Current, out: OutStruct, texture: OwnTexture) -> None:
    describe_sampling(out, texture.sampling)
    out.readMode = texture.descriptor.encoding in (Encoding.UNORM, Encoding.SNORM)
    for name, flag in _SWITCHES.items():
        setattr(out, name, bool(texture.sampling.flags & flag))


@runtime_call(needs=Needs.INIT)
def cudaDeviceGetTexture1DLinearMaxWidth(channel: Struct, device: Device) -> int:
    return cuDeviceGetTexture1DLinearMaxWidth(*format_of(channel), device)
