"""Initialisation, versions, the names of errors, and finding entry points."""

import ctypes
import json
from functools import cache
from pathlib import Path

from cudasim import _abi
from cudasim._api.arguments import Current, OptionalOutAddress, OutAddress
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.outputs import lasting_string, write_value
from cudasim._model.process import Process
from cudasim._model.status import CudaError, Status, require

_PER_THREAD_FORM, _ALL_FORMS = 2, 3
_FOUND, _UNKNOWN_SYMBOL, _VERSION_TOO_OLD = 0, 1, 2
_EAGER_LOADING, _LAZY_LOADING = 1, 2


@cache
def known_errors(api: str) -> dict[int, tuple[str, str]]:
    """The name and description of each status, as recorded from the driver or the runtime."""
    recorded = json.loads(Path(__file__).parents[1].joinpath("error_strings.json").read_bytes())
    numbers = _abi.enum("CUresult" if api == "driver" else "cudaError_t")
    return {numbers[name]: (name, text) for name, text in recorded[api].items()}


@driver_call(needs=Needs.NOTHING, in_callbacks=True)
def cuInit(process: Process, flags: int) -> None:
    require(flags == 0)
    process.initialise()


@driver_call(
    needs=Needs.NOTHING, in_callbacks=True, twin="cudaDriverGetVersion", twin_needs=Needs.NOTHING
)
def cuDriverGetVersion(process: Process) -> int:
    return process.machine.profile.driver_version


def _describe_error(status: int, text: int, column: int) -> None:
    known = known_errors("driver").get(status)
    write_value(text, ctypes.c_uint64, lasting_string(known[column]) if known else 0)
    require(known)


@driver_call(needs=Needs.NOTHING, in_callbacks=True)
def cuGetErrorName(status: int, text: OutAddress) -> None:
    _describe_error(status, text, 0)


@driver_call(needs=Needs.NOTHING, in_callbacks=True)
def cuGetErrorString(status: int, text: OutAddress) -> None:
    _describe_error(status, text, 1)


@driver_call(needs=Needs.NOTHING, in_callbacks=True)
def cuGetProcAddress(
    process: Process,
    name: str,
    function: OutAddress,
    version: int,
    flags: int,
    outcome: OptionalOutAddress,
) -> None:
    require(flags <= _ALL_FORMS and version <= process.machine.profile.driver_version)
    address = process.host.find_entry_point(name, version, flags == _PER_THREAD_FORM)
    write_value(function, ctypes.c_uint64, address or 0)
    if outcome:
        missing = _UNKNOWN_SYMBOL if address is None else _VERSION_TOO_OLD
        write_value(outcome, ctypes.c_int, _FOUND if address else missing)


@driver_call(needs=Needs.NOTHING, in_callbacks=True)
def cuGetProcAddress_v1(process: Process, name: str, version: int, flags: int) -> int:
    require(flags <= _ALL_FORMS)
    address = process.host.find_entry_point(name, version, flags == _PER_THREAD_FORM)
    if not address:
        raise CudaError(Status.NOT_FOUND)
    return address


@driver_call()
def cuModuleGetLoadingMode(process: Process) -> int:
    return _EAGER_LOADING if process.loads_eagerly else _LAZY_LOADING


@driver_call("cuProfilerStop", twin="cudaProfilerStart", unsafe_in_capture=True)
def cuProfilerStart(_: Current) -> None:
    """With no profiler attached, hardware does nothing either."""
