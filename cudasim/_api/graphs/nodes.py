"""Adding nodes, and getting and setting their parameters, in a graph or in an executable.

Each type of node has the same four calls, so they are declared from how to read and write it.
"""

import ctypes
import inspect
from collections.abc import Callable
from typing import Any

from cudasim import _abi
from cudasim._api.arguments import OutStruct, Struct
from cudasim._api.declarations import CUDA_13_2, amend, declare_with_parameters, driver_call
from cudasim._api.graphs import parameters as describe
from cudasim._api.graphs.edges import read_dependencies
from cudasim._api.graphs.kernel_attributes import with_attributes_of
from cudasim._api.outputs import clear
from cudasim._api.runtime.copies import cudaMemcpy
from cudasim._api.runtime.symbols import Symbol, cudaMemcpyFromSymbol, cudaMemcpyToSymbol
from cudasim._model.graphs.conditions import Conditional
from cudasim._model.graphs.executable import Executable
from cudasim._model.graphs.graph import Child, Graph, Node
from cudasim._model.graphs.memory import Allocate, Free, graph_addresses
from cudasim._model.operations import (
    AccessWords,
    AwaitEvent,
    CallHost,
    Copy,
    Fill,
    NodeType,
    OnEvent,
    Operation,
    RecordEvent,
    RunKernel,
)
from cudasim._model.process import Thread
from cudasim._model.status import CudaError, Status, require, unsupported
from cudasim._model.streams import Event

Reader = Callable[..., Operation]
_MOVE_CHILD = 1
_SEMAPHORE_NODES = (8, 9)
_MEMBERS = {
    NodeType.KERNEL: "kernel",
    NodeType.COPY: "memcpy",
    NodeType.SET: "memset",
    NodeType.HOST: "host",
    NodeType.CHILD: "graph",
    NodeType.EVENT_WAIT: "eventWait",
    NodeType.EVENT_RECORD: "eventRecord",
    NodeType.ALLOCATE: "alloc",
    NodeType.FREE: "free",
    NodeType.WORDS: "memOp",
    NodeType.CONDITIONAL: "conditional",
}


def _checked(read: Reader, thread: Thread, given: tuple[Any, ...]) -> Operation:
    operation = read(thread, *given)
    with graph_addresses(thread.process):
        operation.check()
    return operation


def _set(node: Node, operation: Operation) -> None:
    if isinstance(operation, RunKernel) and isinstance(node.operation, RunKernel):
        operation = with_attributes_of(node.operation, operation)
    node.replace(operation)


def _set_in_executable(executable: Executable, node: Node, operation: Operation) -> None:
    was = executable.step_for(node).operation
    if isinstance(operation, RunKernel) and isinstance(was, RunKernel):
        operation = with_attributes_of(was, operation)
    executable.set_operation(node, operation)


def _declare(read: Reader, add: str, set_: str = "", set_in_executable: str = "") -> None:
    """The names lack their prefix. Each is declared for whichever API has it."""

    def adder(thread: Thread, graph: Graph, nodes: int, count: int, *given: Any) -> int:
        dependencies = read_dependencies(graph, nodes, 0, count)
        return graph.add(_checked(read, thread, given), dependencies).handle

    def setter(thread: Thread, node: Node, *given: Any) -> None:
        _set(node, _checked(read, thread, given))

    def updater(thread: Thread, executable: Executable, node: Node, *given: Any) -> None:
        _set_in_executable(executable, node, _checked(read, thread, given))

    wanted = list(inspect.signature(read).parameters.values())[1:]
    for suffixes, body in ((add, adder), (set_, setter), (set_in_executable, updater)):
        *leading, _ = inspect.signature(body).parameters.values()
        for name in _full_names(suffixes):
            declare_with_parameters(name, body, [*leading, *wanted])


def _declare_getter(suffixes: str, kind: type[Any], write: Callable[[Any, Any], None]) -> None:
    def getter(node: Node, result: OutStruct) -> None:
        require(isinstance(node.operation, kind))
        write(node.operation, result)

    for name in _full_names(suffixes):
        declare_with_parameters(name, getter, list(inspect.signature(getter).parameters.values()))


def _full_names(suffixes: str) -> list[str]:
    names = [f"{api}Graph{suffix}" for suffix in suffixes.split() for api in ("cu", "cuda")]
    return [
        name
        for name in names
        if name in _abi.signatures("runtime" if name.startswith("cuda") else "driver")
    ]


def _read_empty(_: Thread) -> Operation:
    return Operation()


def _read_child(_: Thread, child: Graph) -> Child:
    return Child(child)


def _event(thread: Thread, handle: int) -> Event:
    require(handle)
    return thread.process.handles.find(Event, handle)


def _read_record(thread: Thread, event: int) -> RecordEvent:
    return RecordEvent(_event(thread, event))


def _read_wait(thread: Thread, event: int) -> AwaitEvent:
    return AwaitEvent(_event(thread, event))


def _read_flat_copy(thread: Thread, target: int, source: int, size: int, kind: int) -> Copy:
    return describe.copy_of(thread, *cudaMemcpy(target, source, size, kind))


def _read_fill_update(thread: Thread, given: Struct, context: int = describe.CURRENT) -> Fill:
    return describe.read_fill(thread, given, context or describe.CURRENT)


def _write_event(operation: OnEvent, result: Struct) -> None:
    result.value = operation.event.handle


def _write_child(child: Child, result: Struct) -> None:
    result.value = child.graph.handle


def _write_free(free: Free, result: Struct) -> None:
    result.value = free.buffer.allocation.address


def _declare_family(
    node: str,
    kind: type[Any],
    read: Reader,
    write: Callable[[Any, Any], None],
    what: str = "Params",
) -> None:
    forms = (f"Add{node}Node", f"{node}NodeSet{what}", f"Exec{node}NodeSet{what}")
    _declare(read, *(f"{form} {form}_v1" for form in forms))
    _declare_getter(f"{node}NodeGet{what} {node}NodeGet{what}_v1", kind, write)


def _read_copy_to_symbol(
    thread: Thread, target: Symbol, source: int, size: int, offset: int, kind: int
) -> Copy:
    return Copy(thread.scope(), *cudaMemcpyToSymbol(target, source, size, offset, kind))


def _read_copy_from_symbol(
    thread: Thread, target: int, source: Symbol, size: int, offset: int, kind: int
) -> Copy:
    return Copy(thread.scope(), *cudaMemcpyFromSymbol(target, source, size, offset, kind))


_declare_family("Kernel", RunKernel, describe.read_kernel, describe.write_kernel)
_declare_family("Memcpy", Copy, describe.read_copy, describe.write_copy)
_declare_family("Memset", Fill, describe.read_fill, describe.write_fill)
_declare_family("Host", CallHost, describe.read_host, describe.write_host)
_declare_family("BatchMemOp", AccessWords, describe.read_words, describe.write_words)
_declare_family("EventRecord", RecordEvent, _read_record, _write_event, "Event")
_declare_family("EventWait", AwaitEvent, _read_wait, _write_event, "Event")
for _read, _form in (
    (_read_flat_copy, "1D"),
    (_read_copy_to_symbol, "ToSymbol"),
    (_read_copy_from_symbol, "FromSymbol"),
):
    _declare(
        _read,
        f"AddMemcpyNode{_form}",
        f"MemcpyNodeSetParams{_form}",
        f"ExecMemcpyNodeSetParams{_form}",
    )
# Of the oldest forms, only this one refuses a foreign green context as the newer ones do.
amend("cuGraphExecKernelNodeSetParams_v1", errors={Status.INVALID_CONTEXT: Status.INVALID_VALUE})
_declare(_read_fill_update, "", set_in_executable="ExecMemsetNodeSetParams")
_declare(_read_empty, "AddEmptyNode")
_declare(_read_child, "AddChildGraphNode", set_in_executable="ExecChildGraphNodeSetParams")
_declare_getter("ChildGraphNodeGetGraph", Child, _write_child)
_declare_getter("MemAllocNodeGetParams", Allocate, describe.write_allocate)
_declare(describe.read_free, "AddMemFreeNode")
_declare_getter("MemFreeNodeGetParams", Free, _write_free)


def _unused_bytes(given: Struct) -> bytes:
    """Those of the union that the node's type has no use for."""
    member = getattr(given, _MEMBERS.get(given.type, ""), None)
    return bytes(given.reserved1)[0 if member is None else ctypes.sizeof(member) :]


def _read_any(thread: Thread, given: Struct) -> Operation:
    require(not (any(given.reserved0) or given.reserved2))
    if given.type in _SEMAPHORE_NODES:
        raise unsupported("a semaphore node")
    require(not any(_unused_bytes(given)))
    is_drivers = hasattr(given, "memOp")
    match given.type:
        case NodeType.KERNEL:
            return describe.read_kernel(thread, given.kernel)
        case NodeType.COPY:
            require(not given.memcpy.flags)
            context = getattr(given.memcpy, "copyCtx", describe.CURRENT)
            return describe.read_copy(thread, given.memcpy.copyParams, context)
        case NodeType.SET:
            context = getattr(given.memset, "ctx", 0) or (0 if is_drivers else describe.CURRENT)
            return describe.read_fill(thread, given.memset, context)
        case NodeType.HOST:
            return describe.read_host(thread, given.host)
        case NodeType.CHILD:
            child = thread.process.handles.find(Graph, given.graph.graph)
            return Child(child, is_moved=given.graph.ownership == _MOVE_CHILD)
        case NodeType.EMPTY:
            return Operation()
        case NodeType.EVENT_WAIT:
            return _read_wait(thread, given.eventWait.event)
        case NodeType.EVENT_RECORD:
            return _read_record(thread, given.eventRecord.event)
        case NodeType.ALLOCATE:
            return describe.read_allocate(thread, given.alloc)
        case NodeType.FREE:
            return describe.read_free(thread, given.free.dptr)
        case NodeType.WORDS if is_drivers:
            return describe.read_words(thread, given.memOp)
        case NodeType.CONDITIONAL:
            return describe.read_conditional(thread, given.conditional)
    raise CudaError(Status.INVALID_VALUE)


def _read_replacement(thread: Thread, node: Node, given: Struct) -> Operation:
    fixed = NodeType.ALLOCATE, NodeType.FREE, NodeType.CONDITIONAL
    require(given.type == node.operation.node_type)
    require(given.type not in fixed, Status.NOT_SUPPORTED)
    return _checked(_read_any, thread, (given,))


@driver_call(twin="cudaGraphNodeSetParams cudaGraphNodeSetParams_12")
def cuGraphNodeSetParams(thread: Thread, node: Node, given: Struct) -> None:
    _set(node, _read_replacement(thread, node, given))


@driver_call(twin="cudaGraphExecNodeSetParams cudaGraphExecNodeSetParams_12")
def cuGraphExecNodeSetParams(
    thread: Thread, executable: Executable, node: Node, given: Struct
) -> None:
    _set_in_executable(executable, node, _read_replacement(thread, node, given))


@driver_call(since=CUDA_13_2, twin="cudaGraphNodeGetParams")
def cuGraphNodeGetParams(node: Node, result: OutStruct) -> None:
    clear(result)
    match operation := node.operation:
        case RunKernel():
            describe.write_kernel(operation, result.kernel)
        case Copy():
            describe.write_copy(operation, result.memcpy.copyParams)
        case Fill():
            describe.write_fill(operation, result.memset)
        case CallHost():
            describe.write_host(operation, result.host)
        case Child():
            result.graph.graph = operation.graph.handle
        case OnEvent():
            getattr(result, _MEMBERS[operation.node_type]).event = operation.event.handle
        case Allocate():
            describe.write_allocate(operation, result.alloc)
        case Free():
            result.free.dptr = operation.buffer.allocation.address
        case AccessWords():
            require(hasattr(result, "memOp"))
            describe.write_words(operation, result.memOp)
        case Conditional():
            describe.write_conditional(operation, result.conditional)
    result.type = operation.node_type


@driver_call(twin="cudaGraphAddNode cudaGraphAddNode_v2_12")
def cuGraphAddNode(
    thread: Thread, graph: Graph, nodes: int, data: int, count: int, given: Struct
) -> int:
    dependencies = read_dependencies(graph, nodes, data, count)
    node = graph.add(_checked(_read_any, thread, (given,)), dependencies)
    if isinstance(node.operation, Allocate):
        given.alloc.dptr = node.operation.buffer.allocation.address
    elif isinstance(node.operation, Conditional):
        describe.write_bodies(node.operation, given.conditional)
    return node.handle


@driver_call(twin="cudaGraphAddNode_12")
def cuGraphAddNode_v1(thread: Thread, graph: Graph, nodes: int, count: int, given: Struct) -> int:
    return cuGraphAddNode(thread, graph, nodes, 0, count, given)


@driver_call(twin="cudaGraphAddMemAllocNode")
def cuGraphAddMemAllocNode(
    thread: Thread, graph: Graph, nodes: int, count: int, given: Struct
) -> int:
    dependencies = read_dependencies(graph, nodes, 0, count)
    allocate = describe.read_allocate(thread, given)
    node = graph.add(allocate, dependencies)
    given.dptr = allocate.buffer.allocation.address
    return node.handle
