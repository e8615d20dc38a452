"""Launching kernels."""

import ctypes
import math
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

from cudasim._api.arguments import (
    NullStream,
    StreamHandle,
    Struct,
    array_at,
    find_event,
    find_stream,
)
from cudasim._api.declarations import driver_call
from cudasim._api.driver.functions import find_function
from cudasim._kernels import KernelInfo
from cudasim._model.address_space import DEVICE_ADDRESSES
from cudasim._model.context import Context
from cudasim._model.function_attributes import CLUSTER_AXES, Attribute
from cudasim._model.launches import Shape, check_launch
from cudasim._model.modules import Function
from cudasim._model.operations import PRIORITY, RecordEvent, RunKernel
from cudasim._model.process import Thread
from cudasim._model.sharing.ipc_events import INTERPROCESS, NO_TIMING
from cudasim._model.status import CudaError, Status, require, unsupported
from cudasim._model.streams import Event, Stream

_END, _BUFFER, _BUFFER_SIZE = 0, 1, 2
COOPERATIVE, CLUSTER = 2, 4
HINT_SIZES = {1: 32, 5: 4, PRIORITY: 4, 9: 2, 10: 4, 14: 4}
_PORTABLE_CLUSTER = 8
_CLUSTER_WIDTH = Attribute.REQUIRED_CLUSTER_WIDTH
_SYNCHRONISATION_POLICY = 3
_EVENT_FIELDS = {7: "programmaticEvent", 12: "launchCompletionEvent"}
_DEVICE_UPDATABLE = 13
_ATTRIBUTES = range(17)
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
    if not given and not info.parameters:
        return b""
    size = _word_at(given.get(_BUFFER_SIZE, 0))
    require(size or not info.parameters)
    require(size <= info.parameter_bytes, Status.LAUNCH_OUT_OF_RESOURCES)
    content = bytes(array_at(ctypes.c_uint8, given.get(_BUFFER, 0), size))
    return content.ljust(info.parameter_bytes, b"\0")


def launch(
    thread: Thread,
    handle: int,
    shape: Shape,
    stream_handle: int,
    pointers: int,
    extra: int = 0,
    attributes: Sequence[tuple[int, Any]] = (),
) -> None:
    stream = find_stream(thread, stream_handle)
    hints: dict[int, bytes] = {}
    events: tuple[Event, ...] = ()
    for attribute, value in attributes:
        require(attribute != _SYNCHRONISATION_POLICY)  # only a stream has one
        if attribute == _DEVICE_UPDATABLE:
            require(stream.capturing() or not value.deviceUpdatableKernelNode.deviceUpdatable)
        if attribute in _EVENT_FIELDS and (given := getattr(value, _EVENT_FIELDS[attribute])).event:
            events += (_event_of_launch(thread, stream, given),)
        shape = apply_attribute(shape, hints, attribute, value)
    try:
        kernel = describe_launch(thread, stream.context, handle, shape, pointers, extra)
    except CudaError as error:
        capture = stream.capturing()
        if capture and error.status != Status.INVALID_HANDLE:
            capture.invalidated = True
        raise
    if hints:
        kernel.hints = hints
    kernel.perform(stream)
    for event in events:  # CUDA lets it fire as late as this
        RecordEvent(event).perform(stream)


def _event_of_launch(thread: Thread, stream: Stream, given: Struct) -> Event:
    if thread.process.is_hollow:
        raise unsupported("following a launch with an event")
    if stream.capturing():
        raise unsupported("capturing a launch with an event")
    event = find_event(thread, given.event)
    require(event.context is stream.context.home, Status.INVALID_HANDLE)
    require(event.flags & (NO_TIMING | INTERPROCESS) == NO_TIMING and not given.flags)
    return event


def describe_launch(
    thread: Thread, context: Context, handle: int, shape: Shape, pointers: int, extra: int
) -> RunKernel:
    function = thread.process.handles.live.get(handle)
    if type(function) is not Function:  # the usual launch is spared this call
        function = find_function(thread, handle, context)
    info = function.info
    if info.required_block and shape.block == (1, 1, 1):  # which stands for that block
        shape = shape._replace(block=info.required_block)
    if shape != function.fitting_shape or function.module.context is not context:
        check_launch(function, context, shape)
    if shape.cluster or function.attributes.get(_CLUSTER_WIDTH):
        shape = with_checked_cluster(function, shape)
    if extra:
        require(not pointers)
        parameters = _from_extra(info, extra)
    elif info.parameters:
        if function.gather is None:
            function.gather = _gatherer(info.parameters)
        parameters = function.gather(pointers)
    else:
        parameters = b""
    return RunKernel(context, function, shape, parameters)


def apply_attribute(shape: Shape, hints: dict[int, bytes], attribute: int, value: Any) -> Shape:
    """Hints change no result, but a graph node keeps them."""
    require(attribute in _ATTRIBUTES)
    if attribute == _DEVICE_UPDATABLE and value.deviceUpdatableKernelNode.deviceUpdatable:
        raise unsupported("a launch with a node that the device can update")
    if attribute == COOPERATIVE:
        return shape._replace(cooperative=bool(value.cooperative))
    if attribute == CLUSTER:
        cluster = value.clusterDim.x, value.clusterDim.y, value.clusterDim.z
        hints[CLUSTER] = bytes(value.clusterDim)
        return shape._replace(cluster=cluster if any(cluster) else None)
    if attribute in HINT_SIZES:
        hints[attribute] = bytes(value)[: HINT_SIZES[attribute]]
    return shape


def most_blocks_in_cluster(function: Function) -> int:
    is_non_portable = function.attributes.get(Attribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
    return (2 if is_non_portable else 1) * _PORTABLE_CLUSTER


def with_checked_cluster(function: Function, shape: Shape) -> Shape:
    attributes = function.attributes
    x, y, z = map(attributes.get, CLUSTER_AXES)
    cluster = shape.cluster or (x, y, z)
    require(
        (not x or cluster == (x, y, z))
        and 0 < math.prod(cluster) <= most_blocks_in_cluster(function)
        and all(blocks % size == 0 for blocks, size in zip(shape.grid, cluster, strict=True)),
        Status.INVALID_CLUSTER_SIZE,
    )
    return shape._replace(cluster=cluster)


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


def read_config(config: Struct) -> tuple[Shape, list[tuple[int, Any]]]:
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
