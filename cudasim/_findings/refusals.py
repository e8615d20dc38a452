"""Works out why a call failed. A call that succeeds pays nothing for these checks."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cudasim import _abi
from cudasim._findings import catalogue
from cudasim._findings.bytecode import drains
from cudasim._findings.hooks import GENUINE, Moment, hook
from cudasim._findings.lifetime import owner_of, report_release
from cudasim._findings.places import Author, Site
from cudasim._findings.records import Grave, noun
from cudasim._findings.stack import made_current
from cudasim._model.graphs.executable import Executable
from cudasim._model.graphs.graph import Graph
from cudasim._model.graphs.launch import addresses_in
from cudasim._model.host_memory import is_accessible
from cudasim._model.lifetimes import Kind
from cudasim._model.operations import RunKernel
from cudasim._model.status import CudaError, Status

if TYPE_CHECKING:
    from cudasim._findings.watch import Trail, Watch

_OF_CONTEXTS = (Status.INVALID_CONTEXT, Status.CONTEXT_IS_DESTROYED)
_OF_DEAD_OBJECTS = (
    *_OF_CONTEXTS,
    Status.INVALID_VALUE,
    Status.INVALID_HANDLE,
    Status.INVALID_DEVICE_FUNCTION,
    Status.STREAM_DETACHED,
    Status.HOST_MEMORY_NOT_REGISTERED,
)
# Programs make these calls to learn whether there is a context, or what a pointer is.
_PROBES = ("cuCtxGetDevice", "cuCtxGetApiVersion", "cuPointerGet", "cuMemHostGet", "cudaHostGet")
_SPOILERS: dict[int, str] = {
    Status.STREAM_CAPTURE_UNSUPPORTED: "is not allowed during a capture",
    Status.STREAM_CAPTURE_MERGE: "would have joined two captures",
    Status.STREAM_CAPTURE_UNMATCHED: "was given another stream than the one that began capturing",
    Status.STREAM_CAPTURE_UNJOINED: "found a stream that had not been joined back",
    Status.STREAM_CAPTURE_ISOLATION: "waited for work outside the capture",
    Status.STREAM_CAPTURE_IMPLICIT: "used the default stream while a blocking one was capturing",
    Status.CAPTURED_EVENT: "asked about an event that was recorded in a capture",
    Status.STREAM_CAPTURE_WRONG_THREAD: "ran on another thread than the one that began capturing",
}


@hook(Moment.REFUSED, condition=f"error.status != {Status.NOT_READY:d} and {GENUINE}")
def _refused(
    watch: Watch,
    trail: Trail,
    status: int,
    inputs: tuple[int, ...],
    arguments: tuple[int, ...],
    site: Site,
) -> None:
    process, call = watch.process, site[2]
    if status == Status.NOT_INITIALIZED and process.forked:
        watch.used_after_fork = watch.used_after_fork or site
        watch.log.add(
            catalogue.FORK_AFTER_INIT,
            "this process cannot use CUDA, since its parent initialised it before the fork",
            initialised=watch.initialised,
            imported=watch.imported,
            forked=watch.forked,
            used=watch.used_after_fork,
        )
    elif status == Status.NOT_PERMITTED and trail.thread.in_callback:
        if site != watch.in_callback:  # else it was reported before it was refused
            _report_callback(watch, site)
    elif process.fault:
        if status == process.fault and watch.order.fault:
            watch.log.count(watch.order.fault)
    elif status in _SPOILERS or any(it.invalidated for it in watch.captures):
        _blame_for_capture(watch, status, site)
    elif status in _OF_DEAD_OBJECTS and not call.startswith(_PROBES):
        inputs = (*inputs, *_inputs_within(watch, inputs, arguments, call))
        if _dead_input(watch, inputs, site):
            return
        if status in _OF_CONTEXTS:
            _check_stack(watch, trail, inputs, site)
        elif status == Status.INVALID_HANDLE:
            _check_owners(watch, trail, inputs, site)


@hook(Moment.REFUSED, condition="error.crashes_on")
def _would_crash(watch: Watch, error: CudaError, site: Site) -> None:
    message = f"on NVIDIA's driver, {site[2]} crashes the process on {error.crashes_on}"
    watch.log.add(catalogue.DRIVER_CRASH, message, used=site)


@hook(Moment.TOLERATED, condition="thread.in_callback")
def _in_callback(watch: Watch, site: Site) -> None:
    watch.in_callback = site
    _report_callback(watch, site)


def _report_callback(watch: Watch, site: Site) -> None:
    message = f"{site[2]} was made in a host callback, where the manual forbids it"
    watch.log.add(catalogue.CALL_IN_CALLBACK, message, used=site)


def _blame_for_capture(watch: Watch, status: int, site: Site) -> None:
    is_end = "EndCapture" in site[2]
    for capture in [it for it in watch.captures if it.invalidated or (is_end and not it.frontiers)]:
        message = f"{site[2]} {_SPOILERS.get(status, 'failed')}, which spoiled the capture"
        began = watch.captures.pop(capture)
        watch.log.add(catalogue.CAPTURE_INVALIDATED, message, spoiled=site, capture_began=began)


def _inputs_within(
    watch: Watch, inputs: tuple[int, ...], arguments: tuple[int, ...], call: str
) -> Iterator[int]:
    """The handles and pointers in a call's structs, or in the graph that it runs."""
    if watch.process.is_hollow:  # then a struct holds the real driver's values
        return
    for parameter, address in zip(_abi.signature(call).parameters, arguments, strict=True):
        if address and hasattr(parameter.pointee, "_fields_") and "Get" not in call:
            size = ctypes.sizeof(parameter.pointee)
            if not parameter.is_output and is_accessible(address, size, write=False):
                words = (ctypes.c_uint64 * (size // 8)).from_address(address)
                yield from (word for word in words if word >> 32)
    for value in inputs:
        graph = watch.process.handles.live.get(value)
        if isinstance(graph, Executable) and ("Launch" in call or "Upload" in call):
            operations = [step.operation for step in graph.plan.all_steps() if step.enabled]
        elif isinstance(graph, Graph) and "Instantiate" in call:
            operations = [node.operation for node in graph.all_nodes()]
        else:
            continue
        for it in operations:
            yield from addresses_in(it)
            if isinstance(it, RunKernel) and isinstance(graph, Executable):
                yield it.function.handle


def _dead_input(watch: Watch, inputs: tuple[int, ...], site: Site) -> bool:
    process = watch.process
    for value in inputs:
        resource = process.handles.live.get(value)
        owner = resource and getattr(resource, "context", None)
        if isinstance(resource, Executable) and "Launch" in site[2]:
            contexts = (step.operation.context_to_run_in() for step in resource.plan.all_steps())
            owner = next((it for it in contexts if it and not it.alive), None)
        if owner and not owner.alive and (grave := watch.records.grave(owner.handle)):
            assert resource
            birth = watch.records.births.get(value, (watch.records.grave(value) or grave).birth)
            grave = Grave(value, birth, grave.ended, Kind.CONTEXT)
        elif resource or not value or process.memory.find(value):
            continue
        else:
            grave = watch.records.grave(value)
        # Memory that is no longer registered is still the program's own.
        if grave and (grave.birth[1] is not Kind.REGISTERED_MEMORY or "Unregister" in site[2]):
            crashes = grave.owner and (
                grave.birth[1] is Kind.GRAPH_EXEC
                or (grave.birth[1] is Kind.ARRAY and "Memcpy" in site[2])
            )
            kind = catalogue.DRIVER_CRASH if crashes else catalogue.USE_AFTER_DESTROY
            watch.records.report_dead(kind, grave, site)
            return True
    return False


def _check_stack(watch: Watch, trail: Trail, inputs: tuple[int, ...], site: Site) -> None:
    stack, call, log = trail.thread.stack, site[2], watch.log
    if call == "cuDevicePrimaryCtxRelease":
        return
    if call == "cuCtxPopCurrent":
        if site[4] is Author.USER and not (site[0] and drains(site[0], site[1])):
            log.add(catalogue.EMPTY_STACK_POP, "there is no context to pop", popped=site)
    elif not stack:
        if call.startswith(("cuCtx", "cuGreenCtx")) and any(inputs):
            return  # it named a context, and that is what was wrong
        message = f"{call} needs a current context, and this thread has none"
        log.add(catalogue.NO_CURRENT_CONTEXT, message, used=site)
    elif not stack[-1].alive:
        grave = watch.records.grave(stack[-1].handle)
        log.add(
            catalogue.DRIVER_CRASH
            if call == "cuCtxSetFlags"
            else catalogue.DESTROYED_CURRENT_CONTEXT,
            f"{call} was called under a context that has ended",
            used=site,
            destroyed=grave.ended if grave else None,
            made_current=made_current(trail),
            created=grave.birth[0] if grave else None,
        )
    elif "IpcOpen" in call:
        message = "this process exported the handle, so it cannot open it"
        log.add(catalogue.IPC_SAME_PROCESS, message, opened=site)


def _check_owners(watch: Watch, trail: Trail, inputs: tuple[int, ...], site: Site) -> None:
    live, stack = watch.process.handles.live, trail.thread.stack
    owners = {it: owner for it in inputs if it in live and (owner := owner_of(watch, it))}
    streams = [value for value, (_, kind) in owners.items() if kind is Kind.STREAM]
    if not owners or not (streams or stack):
        return
    home = owners[streams[0]][0] if streams else stack[-1].home
    for value, (context, kind) in owners.items():
        if context is not home:
            other = "its stream's" if streams else "the current one"
            watch.log.add(
                catalogue.WRONG_CONTEXT,
                f"the {noun(kind)} given to {site[2]} belongs to another context than {other}",
                used=site,
                created=watch.records.created(value),
                stream_created=watch.records.created(streams[0]) if streams else None,
            )
            return


@hook(Moment.REFUSED, "cuDevicePrimaryCtxRelease", condition=GENUINE)
def _release_refused(watch: Watch, status: int, first: int, site: Site) -> None:
    if status == Status.INVALID_CONTEXT:
        report_release(watch, first, site)
