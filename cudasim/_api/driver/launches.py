"""Launching kernels."""

import ctypes
import struct
import sys
from collections.abc import Callable
from typing import Any

from cudasim._api.arguments import NullStream, StreamHandle, Struct, array_at, find_stream
from cudasim._api.declarations import driver_call
from cudasim._api.driver.functions import find_function
from cudasim._api.driver.launch_attributes import (
    Attributes,
    check_cluster_is_given,
    check_for_stream,
    check_preferred_cluster,
    configured,
    events_to_record,
    with_checked_cluster,
)
from cudasim._kernels import KernelInfo
from cudasim._model.address_space import DEVICE_ADDRESSES
from cudasim._model.context import Context
from cudasim._model.launches import Shape, check_launch, check_sizes
from cudasim._model.modules import Function, StillLoading
from cudasim._model.operations import RecordEvent, RunKernel
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, Status, require
from cudasim._model.work import Blocking, IncidentalWait

_END, _BUFFER, _BUFFER_SIZE = 0, 1, 2
_LOWEST_ADDRESS = 4096
# A slice of this costs a fifth of what ctypes.string_at does.
_HOST_MEMORY: Any = (ctypes.c_char * sys.maxsize).from_address(0)


def _gatherer(parameters: tuple[tuple[int, int], ...]) -> Callable[[int], bytes]:
    """Packs the arguments that a list of pointers leads to."""
    layout, end = "=", 0
    for offset, size in parameters:
        layout, end = f"{layout}{offset - end}x{size}s", offset + size
    pack, sizes = struct.Struct(layout).pack, [size for _, size in parameters]
    read_list = struct.Struct(f"={len(sizes)}Q").unpack_from
    first, beyond = DEVICE_ADDRESSES.start, DEVICE_ADDRESSES.stop

    def gather(pointers: int) -> bytes:
        if not pointers:
            raise CudaError(Status.INVALID_VALUE)
        values = []
        for address, size in zip(read_list(_HOST_MEMORY, pointers), sizes):  # noqa: B905
            if address < _LOWEST_ADDRESS or first <= address < beyond:
                raise CudaError(Status.INVALID_VALUE)
            values.append(_HOST_MEMORY[address : address + size])
        return pack(*values)

    return gather


def _word_at(address: int) -> int:
    (word,) = array_at(ctypes.c_uint64, address, 1)
    return int(word)


def _from_extra(info: KernelInfo, extra: int) -> bytes:
    given: dict[int, int] = {}
    while (key := _word_at(extra)) != _END:
        require(key in (_BUFFER, _BUFFER_SIZE))
        given[key] = _word_at(extra + 8)
        extra += 16
    size = _word_at(given[_BUFFER_SIZE]) if _BUFFER_SIZE in given else 0
    require(size <= info.parameter_bytes, Status.LAUNCH_OUT_OF_RESOURCES)
    return bytes(array_at(ctypes.c_uint8, given.get(_BUFFER, 0), size))


def launch(
    thread: Thread,
    handle: int,
    shape: Shape,
    stream_handle: int,
    pointers: int,
    extra: int = 0,
    attributes: Attributes = (),
) -> None:
    stream = find_stream(thread, stream_handle)
    context = stream.context
    if attributes:
        check_for_stream(stream, attributes)
        shape, hints = configured(context.device, shape, attributes)
    try:
        kernel = describe_launch(thread, context, handle, shape, pointers, extra)
        if attributes:
            check_preferred_cluster(kernel.shape, attributes)
    except CudaError as error:
        capture = stream.capturing()
        if capture and error.status != Status.INVALID_HANDLE:
            capture.invalidated = True
        raise
    function = kernel.function
    frame_bytes = function.info.local_bytes
    if not (context.process.captures and stream.capturing()):
        check_cluster_is_given(function, kernel.shape)
        if frame_bytes > context.policy.stack_room:
            raise StillLoading(_replace_stacks(context.home, frame_bytes))
    if not attributes:
        kernel.perform(stream)
        return
    kernel.hints, events = hints, events_to_record(thread, stream, attributes)
    kernel.perform(stream)
    for event in events:  # CUDA lets it fire as late as this
        RecordEvent(event).perform(stream)


def _replace_stacks(context: Context, frame_bytes: int) -> Blocking[None]:
    yield IncidentalWait(context.unfinished_work())
    require(context.alive, Status.CONTEXT_IS_DESTROYED)
    if context.error:  # the launch is lost with all other work, and does not report the fault
        raise CudaError(Status.SUCCESS)
    context.policy.make_stack_room(frame_bytes)


def describe_launch(
    thread: Thread, context: Context, handle: int, shape: Shape, pointers: int, extra: int
) -> RunKernel:
    function = thread.process.handles.live.get(handle)
    if type(function) is not Function:  # the usual launch is spared this call
        function = find_function(thread, handle, context)
    info = function.info
    if info.required_block and shape.block == (1, 1, 1):  # which stands for that block
        shape = shape._replace(block=info.required_block)
    try:
        shape = with_checked_cluster(function, shape)
    except CudaError:
        check_sizes(context, shape)  # whose refusal comes first
        raise
    if shape != function.fitting_shape or function.module.context is not context:
        check_launch(function, context, shape)
    if extra and (packed := _from_extra(info, extra)):
        require(not pointers)
        parameters = packed.ljust(info.parameter_bytes, b"\0")
    elif info.parameters:
        if function.gather is None:
            function.gather = _gatherer(info.parameters)
        parameters = function.gather(pointers)
    else:
        parameters = b""
    return RunKernel(context, function, shape, parameters)


@driver_call()
def cuLaunchKernel(
    thread: Thread,
    function: int,
    columns: int,
    rows: int,
    layers: int,
    x: int,
    y: int,
    z: int,
    shared: int,
    stream: StreamHandle,
    pointers: int,
    extra: int,
) -> None:
    launch(
        thread, function, Shape((columns, rows, layers), (x, y, z), shared), stream, pointers, extra
    )


@driver_call()
def cuLaunchCooperativeKernel(
    thread: Thread,
    function: int,
    columns: int,
    rows: int,
    layers: int,
    x: int,
    y: int,
    z: int,
    shared: int,
    stream: StreamHandle,
    pointers: int,
) -> None:
    shape = Shape((columns, rows, layers), (x, y, z), shared, cooperative=True)
    launch(thread, function, shape, stream, pointers)


def read_config(config: Struct) -> tuple[Shape, Attributes]:
    grid = config.gridDimX, config.gridDimY, config.gridDimZ
    block = config.blockDimX, config.blockDimY, config.blockDimZ
    entries = array_at("CUlaunchAttribute", config.attrs, config.numAttrs)
    return Shape(grid, block, config.sharedMemBytes), [(it.id, it.value) for it in entries]


@driver_call()
def cuLaunchKernelEx(
    thread: Thread, null: NullStream, config: Struct, function: int, pointers: int, extra: int
) -> None:
    shape, attributes = read_config(config)
    launch(thread, function, shape, config.hStream or null, pointers, extra, attributes)
