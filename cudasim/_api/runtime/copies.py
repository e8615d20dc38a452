"""The runtime's copies, which name a direction."""

from collections.abc import Iterator

from cudasim._api.arguments import Struct
from cudasim._api.driver.copies import cuMemcpyDtoD
from cudasim._api.transfer_calls import NO_COPY, CopyPlan, copy_call
from cudasim._model.arrays import Array
from cudasim._model.copy_ends import End, InArray, Linear, MemoryType
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.process import Process, Thread
from cudasim._model.status import Status, require
from cudasim._model.transfers import Box

_HOST, _DEVICE, _ANY = MemoryType.HOST, MemoryType.DEVICE, MemoryType.UNIFIED
_TARGET_AND_SOURCE = [
    (_HOST, _HOST),
    (_DEVICE, _HOST),
    (_HOST, _DEVICE),
    (_DEVICE, _DEVICE),
    (_ANY, _ANY),
]
_DEVICE_TO_DEVICE = 3


def _direction(kind: int, *, to_array: bool = False, from_array: bool = False) -> tuple[int, int]:
    require(0 <= kind < len(_TARGET_AND_SOURCE), Status.INVALID_MEMCPY_DIRECTION)
    target, source = _TARGET_AND_SOURCE[kind]
    host_is_array = (to_array and target == _HOST) or (from_array and source == _HOST)
    require(not host_is_array, Status.INVALID_MEMCPY_DIRECTION)
    return target, source


def _pitched(memory_type: int, address: int, pitch: int, box: Box) -> Linear:
    require(box.width <= pitch or box.height <= 1, Status.INVALID_PITCH_VALUE)
    return Linear(memory_type, address, pitch)


@copy_call("cudaMemcpyAsync")
def cudaMemcpy(target: int, source: int, size: int, kind: int) -> CopyPlan:
    return cudaMemcpy2D(target, 0, source, 0, size, 1, kind)


@copy_call("cudaMemcpyPeerAsync")
def cudaMemcpyPeer(
    process: Process, target: int, to: int, source: int, origin: int, size: int
) -> CopyPlan:
    if size:
        process.device(to)
        process.device(origin)
    return cuMemcpyDtoD(target, source, size)


@copy_call("cudaMemcpy2DAsync")
def cudaMemcpy2D(
    target: int,
    target_pitch: int,
    source: int,
    source_pitch: int,
    width: int,
    height: int,
    kind: int,
) -> CopyPlan:
    if not width * height:
        return NO_COPY
    (to, origin), box = _direction(kind), Box(width, height)
    return _pitched(to, target, target_pitch, box), _pitched(origin, source, source_pitch, box), box


@copy_call("cudaMemcpy2DToArrayAsync")
def cudaMemcpy2DToArray(
    target: Array, x: int, y: int, source: int, pitch: int, width: int, height: int, kind: int
) -> CopyPlan:
    (_, origin), box = _direction(kind, to_array=True), Box(width, height)
    return InArray(target, x, y), _pitched(origin, source, pitch, box), box


@copy_call("cudaMemcpy2DFromArrayAsync")
def cudaMemcpy2DFromArray(
    target: int, pitch: int, source: Array, x: int, y: int, width: int, height: int, kind: int
) -> CopyPlan:
    (to, _), box = _direction(kind, from_array=True), Box(width, height)
    return _pitched(to, target, pitch, box), InArray(source, x, y), box


@copy_call()
def cudaMemcpy2DArrayToArray(
    target: Array,
    to_x: int,
    to_y: int,
    source: Array,
    x: int,
    y: int,
    width: int,
    height: int,
    kind: int,
) -> CopyPlan:
    _direction(kind, to_array=True, from_array=True)
    return InArray(target, to_x, to_y), InArray(source, x, y), Box(width, height)


def _address_in(array: Array, x: int, y: int, size: int) -> int:
    """Of bytes that may run on from the end of one row to the start of the next."""
    shape = array.shape
    offset = y * shape.row_bytes + x
    require(offset + size <= shape.row_bytes * shape.rows)
    return array.memory.address + offset


def _parts(array: Array, x: int, y: int, size: int, linear: Linear) -> Iterator[CopyPlan]:
    """Copies to the array: the rest of the first row, the whole rows, and what is left."""
    row = array.shape.row_bytes
    require(row)  # which a planar array lacks
    offset = y * row + x
    head = min(-offset % row, size)
    rows, tail = divmod(size - head, row)
    for done, box in ((0, Box(head)), (head, Box(row, rows)), (size - tail, Box(tail))):
        y, x = divmod(offset + done, row)
        yield InArray(array, x, y), linear._replace(address=linear.address + done), box


@copy_call("cudaMemcpyToArrayAsync")
def cudaMemcpyToArray(
    target: Array, x: int, y: int, source: int, size: int, kind: int
) -> Iterator[CopyPlan]:
    _, origin = _direction(kind, to_array=True)
    return _parts(target, x, y, size, Linear(origin, source))


@copy_call("cudaMemcpyFromArrayAsync")
def cudaMemcpyFromArray(
    target: int, source: Array, x: int, y: int, size: int, kind: int
) -> Iterator[CopyPlan]:
    to, _ = _direction(kind, from_array=True)
    parts = _parts(source, x, y, size, Linear(to, target))
    return ((linear, in_array, box) for in_array, linear, box in parts)


@copy_call()
def cudaMemcpyArrayToArray(
    caller: Thread,
    target: Array,
    to_x: int,
    to_y: int,
    source: Array,
    x: int,
    y: int,
    size: int,
    kind: int,
) -> CopyPlan:
    _direction(kind, to_array=True, from_array=True)
    if size:  # the runtime allocates a buffer for it
        refuse_unsafe_call(caller)
    to = _address_in(target, to_x, to_y, size)
    return cuMemcpyDtoD(to, _address_in(source, x, y, size), size)


def _plan_3d(process: Process, given: Struct, kind: int) -> CopyPlan:
    """If either end is an array, the width and both ends' x count its elements, not bytes."""
    extent, types = given.extent, _direction(kind)
    if not extent.width * extent.height * extent.depth:
        return NO_COPY
    handles = given.dstArray, given.srcArray
    arrays = [process.handles.find(Array, handle) if handle else None for handle in handles]
    elements = {array.shape.element_bytes for array in arrays if array} or {1}
    require(len(elements) == 1)
    element = elements.pop()
    box = Box(extent.width * element, extent.height, extent.depth)

    def end(array: Array | None, memory_type: int, pointer: Struct, at: Struct) -> End:
        require(bool(array) != bool(pointer.ptr))
        position = at.x * element, at.y, at.z
        if array:
            require(memory_type != _HOST)
            return InArray(array, *position)
        # The runtime compares the pitch with the width in elements. The driver catches the rest.
        is_one_row = box.height == box.depth == 1
        require(extent.width <= pointer.pitch or is_one_row, Status.INVALID_PITCH_VALUE)
        require(box.height <= pointer.ysize or box.depth == 1, Status.INVALID_PITCH_VALUE)
        return Linear(memory_type, pointer.ptr, pointer.pitch, pointer.ysize, *position)

    target = end(arrays[0], types[0], given.dstPtr, given.dstPos)
    return target, end(arrays[1], types[1], given.srcPtr, given.srcPos), box


@copy_call("cudaMemcpy3DAsync")
def cudaMemcpy3D(process: Process, given: Struct) -> CopyPlan:
    return _plan_3d(process, given, given.kind)


@copy_call("cudaMemcpy3DPeerAsync")
def cudaMemcpy3DPeer(process: Process, given: Struct) -> CopyPlan:
    process.device(given.dstDevice)
    process.device(given.srcDevice)
    return _plan_3d(process, given, _DEVICE_TO_DEVICE)
