"""Memory and events, passed to another process as 64 bytes."""

from cudasim._api.arguments import Current, OutStruct, Struct, find_event
from cudasim._api.declarations import driver_call
from cudasim._api.outputs import overwrite
from cudasim._model.allocations import DeviceHeap
from cudasim._model.lifetimes import Kind
from cudasim._model.process import Thread
from cudasim._model.sharing import ipc_memory
from cudasim._model.sharing.ipc_events import InterprocessEvent
from cudasim._model.sharing.notes import Subject
from cudasim._model.status import CudaError, Status, require
from cudasim._model.work import Blocking

_LAZY_ENABLE_PEER_ACCESS = 1


@driver_call(twin="cudaIpcGetMemHandle")
def cuIpcGetMemHandle(context: Current, handle: OutStruct, address: int) -> None:
    allocation = context.process.memory.find(address)
    if allocation is None or allocation.kind is not Kind.DEVICE_MEMORY:
        raise CudaError(Status.INVALID_VALUE)
    require(isinstance(allocation.heap, DeviceHeap))
    overwrite(handle, ipc_memory.export(context.process, allocation, Subject.MEMORY).handle)


@driver_call(twin="cudaIpcOpenMemHandle")
def cuIpcOpenMemHandle(context: Current, handle: Struct, flags: int) -> int:
    require(flags == _LAZY_ENABLE_PEER_ACCESS)
    return ipc_memory.open_memory(context, bytes(handle)).address


@driver_call(twin="cudaIpcCloseMemHandle")
def cuIpcCloseMemHandle(context: Current, address: int) -> Blocking[None]:
    yield from context.wait_for(context.unfinished_work())
    ipc_memory.close_memory(context.process.memory, address)


@driver_call(twin="cudaIpcGetEventHandle")
def cuIpcGetEventHandle(thread: Thread, handle: OutStruct, value: int) -> None:
    require(value)
    event = find_event(thread, value)
    if not isinstance(event, InterprocessEvent) or event.is_imported:
        raise CudaError(Status.INVALID_HANDLE)
    overwrite(handle, event.handle_under(thread.context()))


@driver_call(twin="cudaIpcOpenEventHandle")
def cuIpcOpenEventHandle(context: Current, handle: Struct) -> int:
    event = InterprocessEvent.open(context, bytes(handle))
    return context.process.handles.add(event, context).handle
