"""The accounts of the memory that graphs allocate."""

import ctypes

from cudasim._api.arguments import OutAddress, array_at
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.outputs import write_value
from cudasim._model.graphs.pool import graph_pool
from cudasim._model.machine import Device
from cudasim._model.process import Process
from cudasim._model.status import require

# By attribute: used, its high mark, reserved, and its high mark.
_FIGURES = {0: "mapped", 1: "mapped_high", 2: "reserved", 3: "reserved_high"}
_HIGH_MARKS = (1, 3)


@driver_call(twin="cudaDeviceGetGraphMemAttribute", twin_needs=Needs.INIT)
def cuDeviceGetGraphMemAttribute(
    process: Process, device: Device, attribute: int, value: OutAddress
) -> None:
    require(attribute in _FIGURES)
    write_value(value, ctypes.c_uint64, getattr(graph_pool(process, device), _FIGURES[attribute]))


@driver_call(twin="cudaDeviceSetGraphMemAttribute", twin_needs=Needs.INIT)
def cuDeviceSetGraphMemAttribute(
    process: Process, device: Device, attribute: int, value: int
) -> None:
    require(attribute in _HIGH_MARKS and array_at(ctypes.c_uint64, value, 1)[0] == 0)
    pool = graph_pool(process, device)
    setattr(pool, _FIGURES[attribute], getattr(pool, _FIGURES[attribute - 1]))


@driver_call(twin="cudaDeviceGraphMemTrim", twin_needs=Needs.INIT)
def cuDeviceGraphMemTrim(process: Process, device: Device) -> None:
    graph_pool(process, device).trim(0)
