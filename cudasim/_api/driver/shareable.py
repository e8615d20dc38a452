"""Physical memory and pools, passed to another process as a file descriptor."""

import ctypes

from cudasim._api.arguments import OutAddress, OutStruct, Struct
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.outputs import overwrite, write_value
from cudasim._model.pools import MemoryPool
from cudasim._model.process import Process
from cudasim._model.sharing import shareable
from cudasim._model.sharing.descriptors import FABRIC, POSIX_FILE_DESCRIPTOR
from cudasim._model.status import Status, require, unsupported
from cudasim._model.virtual_memory import PhysicalMemory

_OF_WINDOWS = (2, 4)


def _check_import(handle_type: int) -> None:
    require(handle_type not in _OF_WINDOWS, Status.NOT_SUPPORTED)
    _check_type(handle_type, POSIX_FILE_DESCRIPTOR | FABRIC)


def _check_type(handle_type: int, requested: int) -> None:
    require(handle_type & requested)
    if handle_type == FABRIC:
        raise unsupported("sharing by fabric handle")
    require(handle_type == POSIX_FILE_DESCRIPTOR)


@driver_call()
def cuMemExportToShareableHandle(
    descriptor: OutAddress, physical: PhysicalMemory, handle_type: int, flags: int
) -> None:
    require(flags == 0)
    _check_type(handle_type, physical.handle_types)
    write_value(descriptor, ctypes.c_int, shareable.export_memory(physical))


@driver_call()
def cuMemImportFromShareableHandle(process: Process, descriptor: int, handle_type: int) -> int:
    _check_import(handle_type)
    return shareable.import_memory(process, descriptor).handle


@driver_call(
    twin="cudaMemPoolExportToShareableHandle", twin_needs=Needs.INIT, unsafe_in_capture=True
)
def cuMemPoolExportToShareableHandle(
    process: Process, descriptor: OutAddress, pool: MemoryPool, handle_type: int, flags: int
) -> None:
    require(flags == 0)
    _check_type(handle_type, pool.handle_types)
    write_value(descriptor, ctypes.c_int, shareable.export_pool(process, pool))


@driver_call(
    twin="cudaMemPoolImportFromShareableHandle", twin_needs=Needs.INIT, unsafe_in_capture=True
)
def cuMemPoolImportFromShareableHandle(
    process: Process, descriptor: int, handle_type: int, flags: int
) -> int:
    require(flags == 0)
    _check_import(handle_type)
    return shareable.import_pool(process, descriptor).handle


@driver_call(twin="cudaMemPoolExportPointer", twin_needs=Needs.INIT, unsafe_in_capture=True)
def cuMemPoolExportPointer(process: Process, data: OutStruct, address: int) -> None:
    overwrite(data, shareable.export_pointer(process, address))


@driver_call(twin="cudaMemPoolImportPointer", twin_needs=Needs.INIT, unsafe_in_capture=True)
def cuMemPoolImportPointer(process: Process, pool: MemoryPool, data: Struct) -> int:
    return shareable.import_pointer(process, pool, bytes(data)).address
