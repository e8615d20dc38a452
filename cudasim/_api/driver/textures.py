"""Texture and surface objects."""

from typing import Annotated, TypeAlias

from attrs import astuple

from cudasim._api.arguments import Current, OptionalStruct, OutStruct, Resolved, Struct
from cudasim._api.declarations import driver_call
from cudasim._model.array_formats import FORMATS
from cudasim._model.context import Context
from cudasim._model.machine import Device
from cudasim._model.process import Thread
from cudasim._model.status import require
from cudasim._model.texture_sources import (
    ARRAY,
    LINEAR_MEMORY,
    MIPMAPPED_ARRAY,
    PITCHED_MEMORY,
    Memory,
    PitchedMemory,
    Source,
    View,
    longest_linear_texture,
)
from cudasim._model.textures import (
    Sampling,
    Surface,
    Texture,
    create_surface,
    create_texture,
    find_object,
)

_VIEW_FIELDS = (
    *("format", "width", "height", "depth"),
    *("firstMipmapLevel", "lastMipmapLevel", "firstLayer", "lastLayer"),
)


def _own(kind: type[Texture | Surface]) -> Resolved:
    def resolve(thread: Thread, handle: int) -> Texture | Surface | None:
        found = find_object(thread.context(), kind, handle)
        require(found)
        return found

    return Resolved(resolve)


OwnTexture: TypeAlias = Annotated[Texture, _own(Texture)]
OwnSurface: TypeAlias = Annotated[Surface, _own(Surface)]


def memory_source(resource: Struct, format: int, channels: int) -> Memory:
    linear, pitched = resource.res.linear, resource.res.pitch2D
    common = resource.resType, linear.devPtr, format, channels
    if resource.resType == LINEAR_MEMORY:
        return Memory(*common, linear.sizeInBytes)
    require(resource.resType == PITCHED_MEMORY)
    return PitchedMemory(*common, pitched.pitchInBytes, pitched.width, pitched.height)


def describe_memory(resource: Struct, source: Memory) -> None:
    """All but the format, which each API has its own way to give."""
    linear, pitched = resource.res.linear, resource.res.pitch2D
    linear.devPtr = source.place
    if isinstance(source, PitchedMemory):
        pitched.width, pitched.height = source.width, source.height
        pitched.pitchInBytes = source.row_bytes
    else:
        linear.sizeInBytes = source.row_bytes


def view_of(given: Struct) -> View | None:
    return None if given is None else View(*(getattr(given, name) for name in _VIEW_FIELDS))


def sampling_of(given: Struct, flags: int) -> Sampling:
    return Sampling(
        tuple(given.addressMode),
        given.filterMode,
        flags,
        given.maxAnisotropy,
        given.mipmapFilterMode,
        given.mipmapLevelBias,
        given.minMipmapLevelClamp,
        given.maxMipmapLevelClamp,
        tuple(given.borderColor),
    )


def describe_sampling(out: Struct, sampling: Sampling) -> None:
    """All but the flags. The driver does not give the border's colour back."""
    out.addressMode[:], out.borderColor[:] = sampling.address_modes, (0.0,) * 4
    out.filterMode, out.maxAnisotropy = sampling.filter, sampling.anisotropy
    out.mipmapFilterMode, out.mipmapLevelBias = sampling.level_filter, sampling.level_bias
    out.minMipmapLevelClamp, out.maxMipmapLevelClamp = sampling.lowest_level, sampling.highest_level


def _source_of(resource: Struct) -> Source:
    require(not resource.flags)
    if resource.resType in (ARRAY, MIPMAPPED_ARRAY):
        return Source(resource.resType, resource.res.array.hArray)
    return memory_source(resource, resource.res.linear.format, resource.res.linear.numChannels)


def _describe_source(resource: Struct, source: Source) -> None:
    resource.resType, resource.flags = source.type, 0
    if isinstance(source, Memory):
        describe_memory(resource, source)
        resource.res.linear.format, resource.res.linear.numChannels = source.format, source.channels
    else:
        resource.res.array.hArray = source.place


def _destroy(context: Context, kind: type[Texture | Surface], handle: int) -> None:
    """Any other value is let pass."""
    if found := find_object(context, kind, handle):
        context.process.handles.destroy(found)


@driver_call(unsafe_in_capture=True)
def cuTexObjectCreate(
    context: Current, resource: Struct, sampling: Struct, view: OptionalStruct
) -> int:
    settings = sampling_of(sampling, sampling.flags)
    return create_texture(context, _source_of(resource), settings, view_of(view)).handle


@driver_call(unsafe_in_capture=True)
def cuSurfObjectCreate(context: Current, resource: Struct) -> int:
    return create_surface(context, _source_of(resource)).handle


@driver_call(twin="cudaDestroyTextureObject", unsafe_in_capture=True)
def cuTexObjectDestroy(context: Current, handle: int) -> None:
    _destroy(context, Texture, handle)


@driver_call(twin="cudaDestroySurfaceObject", unsafe_in_capture=True)
def cuSurfObjectDestroy(context: Current, handle: int) -> None:
    _destroy(context, Surface, handle)


@driver_call()
def cuTexObjectGetResourceDesc(_: Current, resource: OutStruct, texture: OwnTexture) -> None:
    _describe_source(resource, texture.source)


@driver_call()
def cuSurfObjectGetResourceDesc(_: Current, resource: OutStruct, surface: OwnSurface) -> None:
    _describe_source(resource, surface.source)


@driver_call()
def cuTexObjectGetTextureDesc(_: Current, out: OutStruct, texture: OwnTexture) -> None:
    describe_sampling(out, texture.sampling)
    out.flags = texture.sampling.flags


@driver_call(twin="cudaGetTextureObjectResourceViewDesc cudaGetTextureObjectResourceViewDesc_12")
def cuTexObjectGetResourceViewDesc(_: Current, out: OutStruct, texture: OwnTexture) -> None:
    values = astuple(texture.view) if texture.view else (0,) * len(_VIEW_FIELDS)
    for name, value in zip(_VIEW_FIELDS, values, strict=True):
        setattr(out, name, value)


@driver_call()
def cuDeviceGetTexture1DLinearMaxWidth(number: int, channels: int, device: Device) -> int:
    require(number in FORMATS and FORMATS[number].allows(channels))
    return longest_linear_texture(device.profile, FORMATS[number].element_bytes(channels))
