"""Memory and semaphores imported from a graphics API."""

import ctypes
from collections.abc import Iterator

from cudasim._api.arguments import Current, Struct, array_at
from cudasim._api.declarations import driver_call
from cudasim._api.driver.arrays import shape_of
from cudasim._model.process import Process
from cudasim._model.sharing.external import ExternalMemory, ExternalSemaphore
from cudasim._model.status import CudaError, Status, in_place_of_crash, require, unsupported
from cudasim._model.streams import Stream
from cudasim._model.work import Blocking

_OPAQUE_FD, _TIMELINE_FD, _DMA_BUF_FD = 1, 9, 9
_MEMORY_TYPES, _SEMAPHORE_TYPES = range(1, 10), range(1, 11)
_DEDICATED = 1


def _refuse_other_systems(given: Struct, *descriptor_types: int) -> None:
    """The driver looks for a handle or a name before it says that it cannot take one."""
    if given.type not in descriptor_types:
        require(given.handle.win32.handle or given.handle.win32.name)
        raise CudaError(Status.NOT_SUPPORTED)


@driver_call(twin="cudaImportExternalMemory cudaImportExternalMemory_12", unsafe_in_capture=True)
def cuImportExternalMemory(context: Current, given: Struct) -> int:
    require(given.type in _MEMORY_TYPES and given.size and given.flags <= _DEDICATED)
    _refuse_other_systems(given, _OPAQUE_FD, _DMA_BUF_FD)
    require(given.type == _OPAQUE_FD, Status.NOT_SUPPORTED)
    memory = ExternalMemory.take(
        context, given.handle.fd, given.size, is_dedicated=bool(given.flags)
    )
    return context.process.handles.add(memory, context).handle


@driver_call(twin="cudaExternalMemoryGetMappedBuffer cudaExternalMemoryGetMappedBuffer_12")
def cuExternalMemoryGetMappedBuffer(memory: ExternalMemory, given: Struct) -> int:
    require(given.flags == 0)
    return memory.map_buffer(given.offset, given.size).address


@driver_call()
def cuExternalMemoryGetMappedMipmappedArray(memory: ExternalMemory, given: Struct) -> int:
    return memory.map_mipmap(given.offset, shape_of(given.arrayDesc), given.numLevels).handle


@driver_call(twin="cudaDestroyExternalMemory", unsafe_in_capture=True)
def cuDestroyExternalMemory(process: Process, memory: ExternalMemory) -> None:
    process.handles.destroy(memory)


@driver_call(
    twin="cudaImportExternalSemaphore cudaImportExternalSemaphore_12", unsafe_in_capture=True
)
def cuImportExternalSemaphore(context: Current, given: Struct) -> int:
    require(given.type in _SEMAPHORE_TYPES and given.flags == 0)
    _refuse_other_systems(given, _OPAQUE_FD, _TIMELINE_FD)
    is_timeline = given.type == _TIMELINE_FD
    semaphore = ExternalSemaphore.take(context, given.handle.fd, is_timeline=is_timeline)
    return context.process.handles.add(semaphore, context).handle


def _requests(
    stream: Stream, handles: int, parameters: int, count: int
) -> Iterator[tuple[ExternalSemaphore, int]]:
    """Signals and waits, the runtime's too, agree in the places of the value and the flags."""
    require(count)
    if stream.capturing():
        raise unsupported("a semaphore in a graph")
    given = array_at("CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS", parameters, count)
    for handle, each in zip(array_at(ctypes.c_uint64, handles, count), given, strict=True):
        if not handle:
            raise in_place_of_crash("a null semaphore")
        semaphore = stream.context.process.handles.find(ExternalSemaphore, handle)
        require(each.flags == 0 and semaphore.context is stream.context.home)
        require(semaphore.context is stream.context, Status.INVALID_HANDLE)  # not a green one
        yield semaphore, each.params.fence.value


@driver_call(twin="cudaSignalExternalSemaphoresAsync")
def cuSignalExternalSemaphoresAsync(
    handles: int, parameters: int, count: int, stream: Stream
) -> None:
    for semaphore, value in list(_requests(stream, handles, parameters, count)):
        stream.submit(semaphore.signal(value))


@driver_call(twin="cudaWaitExternalSemaphoresAsync")
def cuWaitExternalSemaphoresAsync(
    handles: int, parameters: int, count: int, stream: Stream
) -> None:
    for semaphore, value in list(_requests(stream, handles, parameters, count)):
        stream.submit(semaphore.wait(value))


@driver_call(twin="cudaDestroyExternalSemaphore", unsafe_in_capture=True)
def cuDestroyExternalSemaphore(process: Process, semaphore: ExternalSemaphore) -> Blocking[None]:
    yield from semaphore.context.drain()
    process.handles.destroy(semaphore)
