"""CUDA arrays and mipmaps."""

from typing import Annotated, TypeAlias

from cudasim._api.arguments import Current, OutStruct, Resolved, Struct
from cudasim._api.declarations import Needs, driver_call
from cudasim._model.arrays import (
    Array,
    MipmappedArray,
    PlanarArray,
    Shape,
    create_array,
    create_mipmapped_array,
)
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, Status, require
from cudasim._model.work import Blocking


def _usable_array(thread: Thread, handle: int) -> Array:
    array = thread.process.handles.find(Array, handle)
    array.context.check()
    return array


UsableArray: TypeAlias = Annotated[Array, Resolved(_usable_array)]


def shape_of(given: Struct) -> Shape:
    depth, flags = getattr(given, "Depth", 0), getattr(given, "Flags", 0)
    return Shape(given.Width, given.Height, depth, given.Format, given.NumChannels, flags)


@driver_call("cuArray3DCreate", unsafe_in_capture=True)
def cuArrayCreate(context: Current, descriptor: Struct) -> int:
    return create_array(context, shape_of(descriptor)).handle


@driver_call()
def cuArray3DGetDescriptor(descriptor: OutStruct, array: UsableArray) -> None:
    shape = array.shape
    descriptor.Width, descriptor.Height, descriptor.Depth = shape.width, shape.height, shape.depth
    descriptor.Format, descriptor.NumChannels = shape.format, shape.channels
    descriptor.Flags = shape.flags


@driver_call()
def cuArrayGetDescriptor(descriptor: OutStruct, array: UsableArray) -> None:
    shape = array.shape
    descriptor.Width, descriptor.Height = shape.width, shape.height
    descriptor.Format, descriptor.NumChannels = shape.format, shape.channels


@driver_call(twin="cudaArrayGetPlane")
def cuArrayGetPlane(array: UsableArray, plane: int) -> int:
    if not isinstance(array, PlanarArray) or plane >= len(array.planes):
        raise CudaError(Status.INVALID_VALUE)
    return array.planes[plane].handle


# These ask about kinds of array that `Shape.check` does not let a program create.


@driver_call(twin="cudaArrayGetSparseProperties", twin_needs=Needs.INIT)
def cuArrayGetSparseProperties(properties: OutStruct, array: Array) -> None:
    raise CudaError(Status.INVALID_VALUE)


@driver_call(twin="cudaMipmappedArrayGetSparseProperties", twin_needs=Needs.INIT)
def cuMipmappedArrayGetSparseProperties(properties: OutStruct, mipmap: MipmappedArray) -> None:
    raise CudaError(Status.INVALID_VALUE)


@driver_call(twin="cudaArrayGetMemoryRequirements", twin_needs=Needs.INIT)
def cuArrayGetMemoryRequirements(needs: OutStruct, array: Array, device: int) -> None:
    raise CudaError(Status.INVALID_VALUE)


@driver_call(twin="cudaMipmappedArrayGetMemoryRequirements", twin_needs=Needs.INIT)
def cuMipmappedArrayGetMemoryRequirements(
    needs: OutStruct, mipmap: MipmappedArray, device: int
) -> None:
    raise CudaError(Status.INVALID_VALUE)


def destroy(array: Array | MipmappedArray) -> Blocking[None]:
    context = array.context
    context.check()
    yield from context.drain()
    context.process.handles.destroy(array)


@driver_call(unsafe_in_capture=True)
def cuArrayDestroy(array: Array) -> Blocking[None]:
    if not array.is_level:
        yield from destroy(array)


@driver_call(unsafe_in_capture=True)
def cuMipmappedArrayCreate(context: Current, descriptor: Struct, levels: int) -> int:
    return create_mipmapped_array(context, shape_of(descriptor), levels).handle


@driver_call(twin="cudaGetMipmappedArrayLevel")
def cuMipmappedArrayGetLevel(mipmap: MipmappedArray, level: int) -> int:
    mipmap.context.check()
    require(level < len(mipmap.levels))
    return mipmap.levels[level].handle


@driver_call(unsafe_in_capture=True)
def cuMipmappedArrayDestroy(mipmap: MipmappedArray) -> Blocking[None]:
    yield from destroy(mipmap)
