"""Between operations and the structs that describe graph nodes, the driver's and the runtime's."""

import ctypes
import struct
from weakref import WeakKeyDictionary

from cudasim import _abi
from cudasim._api.arguments import Struct, array_at
from cudasim._api.driver.copies import cuMemcpy2D
from cudasim._api.driver.launch_attributes import CLUSTER
from cudasim._api.driver.launches import describe_launch
from cudasim._api.driver.pools import locate
from cudasim._api.driver.sets import plan_set
from cudasim._api.driver.stream_memory import read_batch
from cudasim._api.host_code import find_kernel, host_function
from cudasim._api.outputs import clear, overwrite
from cudasim._api.runtime.copies import cudaMemcpy3D
from cudasim._model.address_space import NO_ACCESS, READ, READ_WRITE
from cudasim._model.context import Context
from cudasim._model.copy_ends import End, InArray, MemoryType
from cudasim._model.graphs.conditions import Conditional
from cudasim._model.graphs.memory import Allocate, Free
from cudasim._model.graphs.pool import GraphPool, graph_pool
from cudasim._model.graphs.updates import owner_of
from cudasim._model.host_memory import is_mapped
from cudasim._model.launches import Shape
from cudasim._model.modules import Function, Kernel
from cudasim._model.operations import AccessWords, CallHost, Copy, Fill, Operation, RunKernel
from cudasim._model.pools import ON_DEVICE, PINNED
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, in_place_of_crash, require
from cudasim._model.transfers import Box

CURRENT = -1
"""In place of a context, for the calls that take none."""
_DEFAULT_DIRECTION = 4
_DIRECTIONS = {
    (MemoryType.HOST, MemoryType.HOST): 0,
    (MemoryType.DEVICE, MemoryType.HOST): 1,
    (MemoryType.HOST, MemoryType.DEVICE): 2,
    (MemoryType.DEVICE, MemoryType.DEVICE): 3,
}
# What a node hands out stays valid for as long as the node has those parameters.
_handed_out: WeakKeyDictionary[Operation, dict[bytes, ctypes.Array[ctypes.c_char]]] = (
    WeakKeyDictionary()
)


def context_named(thread: Thread, handle: int) -> Context:
    context = thread.process.find_context(handle) if handle else thread.scope()
    context.check()
    return context


def _lasting(operation: Operation, content: bytes) -> int:
    copies = _handed_out.setdefault(operation, {})
    return ctypes.addressof(copies.setdefault(content, ctypes.create_string_buffer(content)))


def _lasting_list(operation: Operation, values: list[int]) -> int:
    return _lasting(operation, struct.pack(f"{len(values)}Q", *values))


def read_kernel(thread: Thread, given: Struct) -> RunKernel:
    handles = thread.process.handles
    if hasattr(given, "gridDim"):
        grid, block = ((it.x, it.y, it.z) for it in (given.gridDim, given.blockDim))
        code = find_kernel(thread.process, given.func) or handles.live.get(given.func)
    else:
        grid = given.gridDimX, given.gridDimY, given.gridDimZ
        block = given.blockDimX, given.blockDimY, given.blockDimZ
        # Unlike a launch, a node takes no library's kernel in place of a function.
        kernel = 0 if given.func else getattr(given, "kern", 0)
        code = handles.find(Kernel, kernel) if kernel else handles.find(Function, given.func)
    if not isinstance(code, Kernel | Function):
        raise CudaError(Status.INVALID_DEVICE_FUNCTION)
    if isinstance(code, Kernel):
        context = context_named(thread, getattr(given, "ctx", 0))
    elif not thread.stack:  # the context that a node names counts only for a library's kernel
        raise in_place_of_crash("a kernel node with no current context", Status.INVALID_CONTEXT)
    else:
        context = thread.stack[-1]
        if context.home is not code.module.context:
            if context is not context.home:  # another's green context
                context.check()
                is_oldest = not hasattr(given, "kern") and not hasattr(given, "gridDim")
                raise CudaError(Status.INVALID_CONTEXT if is_oldest else Status.INVALID_VALUE)
            context = code.module.context
        context.check()
    shape = Shape(grid, block, given.sharedMemBytes)
    node = describe_launch(thread, context, code.handle, shape, given.kernelParams, given.extra)
    node.hints = {CLUSTER: b""}  # unlike a captured launch, it hides its function's own cluster
    return node


def write_kernel(kernel: RunKernel, result: Struct) -> None:
    clear(result)
    function, shape = kernel.function, kernel.shape
    result.func, result.sharedMemBytes = function.handle, shape.shared_bytes
    if hasattr(result, "gridDim"):
        result.func = host_function(function)
        result.gridDim, result.blockDim = shape.grid, shape.block
    else:
        result.gridDimX, result.gridDimY, result.gridDimZ = shape.grid
        result.blockDimX, result.blockDimY, result.blockDimZ = shape.block
        if hasattr(result, "kern"):
            library = function.module.library
            result.kern = library.kernel(function.info.name).handle if library else 0
            result.ctx = kernel.context.handle
    if layout := function.info.parameters:
        values = _lasting(kernel, kernel.parameters)
        result.kernelParams = _lasting_list(kernel, [values + at for at, _ in layout])


def read_copy(thread: Thread, given: Struct, context: int = CURRENT) -> Copy:
    plan = cudaMemcpy3D if hasattr(given, "kind") else cuMemcpy2D
    return copy_of(thread, *plan(thread.process, given), context)


def copy_of(thread: Thread, target: End, source: End, box: Box, handle: int = CURRENT) -> Copy:
    """One of memory that has no context needs none."""
    context = _context_for(thread, handle, target, source) or next(reversed(thread.stack), None)
    if context and context.alive:
        return Copy(context, target, source, box)
    process = thread.process
    return _CopyAnywhere(process.primary(process.device(0)), target, source, box)


class _CopyAnywhere(Copy):
    """Its context, which need not be alive, serves only to find the memory."""

    def context_to_run_in(self) -> None:
        return None


def write_copy(copy: Copy, result: Struct) -> None:
    clear(result)
    if hasattr(result, "kind"):
        _write_runtime_copy(copy, result)
    else:
        _write_driver_copy(copy, result)


def _write_driver_copy(copy: Copy, result: Struct) -> None:
    result.WidthInBytes, result.Height, result.Depth = copy.box
    for prefix, end in (("dst", copy.target), ("src", copy.source)):
        fields = {"XInBytes": end.x, "Y": end.y, "Z": end.z}
        if isinstance(end, InArray):
            fields |= {"MemoryType": MemoryType.ARRAY, "Array": end.array.handle}
        else:
            fields |= {"MemoryType": end.claimed, "Pitch": end.pitch, "Height": end.rows}
            fields["Host" if end.claimed == MemoryType.HOST else "Device"] = end.address
        for name, value in fields.items():
            setattr(result, prefix + name, value)


def _write_runtime_copy(copy: Copy, result: Struct) -> None:
    arrays = [end.array for end in (copy.target, copy.source) if isinstance(end, InArray)]
    element, types = arrays[0].shape.element_bytes if arrays else 1, []
    for prefix, end in (("dst", copy.target), ("src", copy.source)):
        if isinstance(end, InArray):
            setattr(result, f"{prefix}Array", end.array.handle)
            setattr(result, f"{prefix}Pos", (end.x // element, end.y, end.z))
            types.append(MemoryType.DEVICE)
        else:
            setattr(result, f"{prefix}Ptr", (end.address, end.pitch, 0, end.rows))
            setattr(result, f"{prefix}Pos", (end.x // element, end.y, end.z))
            types.append(MemoryType(end.claimed))
    result.extent = copy.box.width // element, copy.box.height, copy.box.depth
    result.kind = _DIRECTIONS.get((types[0], types[1]), _DEFAULT_DIRECTION)


def read_fill(thread: Thread, given: Struct, context: int = CURRENT) -> Fill:
    element = given.elementSize
    require(element in (1, 2, 4))
    value = given.value % 256**element
    target, pattern, box = plan_set(
        element, given.dst, given.pitch, value, given.width, given.height
    )
    runner = _context_for(thread, context, target)
    if runner is None:
        raise CudaError(Status.INVALID_VALUE)
    return Fill(runner, target, pattern, box, given.value - value)


def _context_for(thread: Thread, handle: int, *ends: End) -> Context | None:
    """The one named, which has to be valid, unless the memory belongs to another."""
    if handle == CURRENT:
        named = thread.scope() if thread.stack else None
    else:
        named = context_named(thread, handle) if handle else None
    owner = owner_of(thread.process, *ends)
    return named if owner is None or (named and named.home is owner) else owner


def write_fill(fill: Fill, result: Struct) -> None:
    result.dst, result.pitch = fill.target.address, fill.target.pitch
    result.value = int.from_bytes(fill.pattern, "little") + fill.excess
    result.elementSize = len(fill.pattern)
    result.width, result.height = fill.box.width // len(fill.pattern), fill.box.height


def read_host(_: Thread, given: Struct) -> CallHost:
    require(is_mapped(given.fn, 1))
    return CallHost(given.fn, given.userData)


def write_host(call: CallHost, result: Struct) -> None:
    result.fn, result.userData = call.address, call.data


def read_words(thread: Thread, given: Struct) -> AccessWords:
    require(given.ctx)
    return read_batch(context_named(thread, given.ctx), given.count, given.paramArray, given.flags)


def write_words(words: AccessWords, result: Struct) -> None:
    result.ctx, result.flags = words.context.handle, 0
    result.count = words.count
    result.paramArray = _lasting(words, words.as_given)


def read_allocate(thread: Thread, given: Struct) -> Allocate:
    process, properties = thread.process, given.poolProps
    require(given.bytesize)
    device, placement = locate(process, properties.location, properties.allocType)
    require(placement.on_device and not properties.handleTypes, Status.NOT_SUPPORTED)
    pool = graph_pool(process, device)
    require(given.accessDescCount <= len(process.devices))
    wanted = array_at("CUmemAccessDesc", given.accessDescs, given.accessDescCount)
    for each in wanted:
        _grant(process, pool, each)
    return Allocate(pool, given.bytesize, bytes(properties), b"".join(map(bytes, wanted)))


def _grant(process: Process, pool: GraphPool, wanted: Struct) -> None:
    """The peer gets to reach all of the device's graph memory."""
    require(wanted.flags not in (NO_ACCESS, READ), Status.NOT_SUPPORTED)
    require(wanted.flags == READ_WRITE and wanted.location.type)
    device = process.device(wanted.location.id)  # whatever the type of location
    require(device.gpu.can_use(pool.heap.device.gpu), Status.INVALID_DEVICE)
    pool.access[device.ordinal] = READ_WRITE


def write_allocate(allocate: Allocate, result: Struct) -> None:
    clear(result)
    allocation, properties = allocate.buffer.allocation, result.poolProps
    overwrite(properties, allocate.properties)
    properties.allocType, properties.location.type = PINNED, ON_DEVICE
    properties.location.id = allocation.heap.device.ordinal
    result.bytesize, result.dptr = allocate.size, allocation.address
    if allocate.access:
        result.accessDescs = _lasting(allocate, allocate.access)
        each = ctypes.sizeof(_abi.struct("CUmemAccessDesc"))
        result.accessDescCount = len(allocate.access) // each


def read_free(thread: Thread, address: int) -> Free:
    return Free(thread.process, address)


def read_conditional(thread: Thread, given: Struct) -> Conditional:
    context = context_named(thread, getattr(given, "ctx", 0))
    return Conditional(given.handle, given.type, given.size, context)


def write_conditional(conditional: Conditional, result: Struct) -> None:
    result.handle, result.type = conditional.handle, conditional.control
    result.size, result.ctx = conditional.size, conditional.context.handle
    write_bodies(conditional, result)


def write_bodies(conditional: Conditional, result: Struct) -> None:
    result.phGraph_out = _lasting_list(conditional, [body.handle for body in conditional.bodies])
