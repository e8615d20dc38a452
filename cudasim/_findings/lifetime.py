"""Notes each object's creation and end, and finds leaks and objects under the wrong context."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cudasim._counts import counted
from cudasim._findings import catalogue
from cudasim._findings.hooks import Moment, hook
from cudasim._findings.places import Author, Site, spot
from cudasim._findings.records import Birth, noun
from cudasim._model.address_space import DEVICE_ADDRESSES
from cudasim._model.context import Context, PrimaryContext
from cudasim._model.graphs.memory import buffer_of
from cudasim._model.lifetimes import Kind
from cudasim._model.process import Thread
from cudasim._model.status import CudaError
from cudasim._model.virtual_memory import PhysicalMemory

if TYPE_CHECKING:
    from cudasim._findings.watch import Watch

_NEW_HANDLE = """
    cuStreamCreate* cudaStreamCreate* cuGreenCtxStreamCreate cudaExecutionCtxStreamCreate
    cuEventCreate cudaEventCreate* cuIpcOpenEventHandle cudaIpcOpenEventHandle
    cuModuleLoad* cuLibraryLoad* cudaLibraryLoad* cuLinkCreate cuGreenCtxCreate cudaGreenCtxCreate
    cuArrayCreate cuArray3DCreate cuMipmappedArrayCreate
    cudaMallocArray cudaMalloc3DArray cudaMallocMipmappedArray
    cuTexObjectCreate cuSurfObjectCreate cudaCreateTextureObject cudaCreateSurfaceObject
    cuGraphCreate cudaGraphCreate cuGraphClone cudaGraphClone
    cuGraphInstantiate* cudaGraphInstantiate* cuMemPoolCreate cudaMemPoolCreate
    cuMemCreate cuImportExternalMemory cudaImportExternalMemory
    cuImportExternalSemaphore cudaImportExternalSemaphore
"""
_NEW_PART = "cuModuleGetFunction cuLibraryGetKernel cudaLibraryGetKernel cuKernelGetFunction"
_NEW_MEMORY = """
    cuMemAlloc cuMemAllocPitch cuMemAllocManaged cuMemAllocHost cuMemHostAlloc cuIpcOpenMemHandle
    cudaMalloc cudaMallocPitch cudaMallocManaged cudaMallocHost cudaHostAlloc cudaIpcOpenMemHandle
"""
_NEW_IN_STREAM = "cuMemAllocAsync cuMemAllocFromPoolAsync cudaMallocAsync cudaMallocFromPoolAsync"
_END = """
    cuStreamDestroy cudaStreamDestroy cuEventDestroy cudaEventDestroy
    cuModuleUnload cuLibraryUnload cudaLibraryUnload cuLinkDestroy
    cuGreenCtxDestroy cudaExecutionCtxDestroy
    cuArrayDestroy cuMipmappedArrayDestroy cudaFreeArray cudaFreeMipmappedArray
    cuGraphDestroy cudaGraphDestroy cuGraphExecDestroy cudaGraphExecDestroy
    cuTexObjectDestroy cuSurfObjectDestroy cudaDestroyTextureObject cudaDestroySurfaceObject
    cuMemPoolDestroy cudaMemPoolDestroy cuDestroyExternal* cudaDestroyExternal*
    cuMemFree cudaFree cuMemFreeHost cudaFreeHost cuMemFreeAsync cudaFreeAsync
    cuMemHostUnregister cudaHostUnregister
"""
_END_OF_CONTEXT = "cuCtxDestroy cuCtxDetach"
_END_OF_PRIMARY = "cuDevicePrimaryCtxRelease cuDevicePrimaryCtxReset"
_RESET = "cudaDeviceReset cudaThreadExit"
_ACROSS_CONTEXTS = """
    cuStreamSynchronize cuStreamQuery cuStreamDestroy cuEventRecord* cuLaunch* cuMemFree*
    cuMemcpyAsync cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync cuMemset* cuGraphLaunch
    cudaStreamSynchronize cudaStreamQuery cudaStreamDestroy cudaEventRecord* cudaLaunch* cudaFree*
    cudaMemcpyAsync cudaMemset* cudaGraphLaunch
"""
_NEVER_LEAKED = (Kind.FUNCTION, Kind.KERNEL)

Doomed = tuple[Context, list[int]] | None
"""A context that the call may end, and the handles and addresses that would go with it."""


@hook(Moment.AFTER, _NEW_HANDLE)
def _created(watch: Watch, result: int, site: Site) -> None:
    if resource := watch.process.handles.live.get(result):
        watch.records.births[result] = site, resource.kind, 0


@hook(Moment.AFTER, _NEW_PART)
def _looked_up(watch: Watch, first: int, result: int, site: Site) -> None:
    if result not in watch.records.births and first in watch.records.births:
        _created(watch, result, site)
        watch.records.parts.setdefault(first, set()).add(result)


@hook(Moment.AFTER, _NEW_MEMORY)
def _allocated(watch: Watch, result: int, site: Site) -> None:
    if allocation := watch.process.memory.allocations.get(result):
        watch.records.births[result] = site, allocation.heap.kind, allocation.size


@hook(Moment.AFTER, "cuMemHostRegister cudaHostRegister cuMemMap")
def _placed(watch: Watch, first: int, site: Site) -> None:
    _allocated(watch, first, site)


@hook(Moment.AFTER, _NEW_IN_STREAM)
def _allocated_in_stream(watch: Watch, result: int, site: Site) -> None:
    """A graph's memory comes and goes with its launches, not by the program's calls."""
    allocation = watch.process.memory.allocations.get(result)
    if allocation and not buffer_of(allocation):
        _allocated(watch, result, site)


@hook(Moment.AFTER, _END)
def _ended(watch: Watch, first: int, site: Site) -> None:
    watch.records.bury(first, site)


@hook(Moment.AFTER, "cuIpcCloseMemHandle cudaIpcCloseMemHandle")
def _closed(watch: Watch, first: int, site: Site) -> None:
    if first not in watch.process.memory.allocations:
        watch.records.bury(first, site)


@hook(Moment.BEFORE, "cuMemUnmap")
def _unmapping(watch: Watch, arguments: tuple[int, ...]) -> list[int]:
    try:
        return [it.address for it in watch.process.reservations.mappings_within(*arguments)]
    except CudaError:
        return []


@hook(Moment.AFTER, "cuMemUnmap")
def _unmapped(watch: Watch, earlier: list[int], site: Site) -> None:
    for address in earlier:
        watch.records.bury(address, site)


@hook(Moment.AFTER, "cuMemRelease")
def _physical_released(watch: Watch, first: int, site: Site) -> None:
    physical = watch.process.handles.live.get(first)
    if not (isinstance(physical, PhysicalMemory) and physical.retains):
        watch.records.bury(first, site)


@hook(Moment.BEFORE, "cuMemFreeHost cudaFreeHost")
def _freeing_host_memory(watch: Watch, first: int) -> None:
    if (allocation := watch.process.memory.allocations.get(first)) and allocation.block.storage:
        segment = allocation.block.storage.extent().segment
        if segment not in watch.records.host_segments:
            watch.records.host_segments.append(segment)


@hook(Moment.BEFORE, "cuMemcpy* cudaMemcpy*", condition="watch.records.host_segments")
def _check_host_pointers(watch: Watch, inputs: tuple[int, ...], site: Site) -> None:
    """The driver takes freed page-locked memory for pageable, so the copy may well succeed."""
    records, memory = watch.records, watch.process.memory
    for value in inputs:
        if value not in DEVICE_ADDRESSES and value not in memory.allocations:
            is_ours = any(0 <= value - it.address < it.size for it in records.host_segments)
            if is_ours and not memory.find(value) and (grave := records.grave(value)):
                records.report_dead(catalogue.USE_AFTER_DESTROY, grave, site)


def _doomed(context: object) -> Doomed:
    if not isinstance(context, Context) or not context.alive:
        return None
    if not (context.resources or context.allocations):
        return context, []
    handles = [resource.handle for resource in context.resources]
    return context, handles + [allocation.address for allocation in context.allocations]


@hook(Moment.BEFORE, _END_OF_CONTEXT)
def _destroying(watch: Watch, first: int) -> Doomed:
    return _doomed(watch.process.handles.live.get(first))


@hook(Moment.BEFORE, _END_OF_PRIMARY)
def _releasing(watch: Watch, first: int, site: Site) -> Doomed:
    for context in watch.process.contexts:
        if isinstance(context, PrimaryContext) and context.device.ordinal == first:
            return _doomed(context) if context.retains < 2 or "Reset" in site[2] else None
    return None


@hook(Moment.BEFORE, _RESET)
def _resetting(thread: Thread) -> Doomed:
    return _doomed(thread.stack[-1]) if thread.stack else None


@hook(Moment.BEFORE, "cuGreenCtxDestroy cudaExecutionCtxDestroy")
def _destroying_green(watch: Watch, first: int) -> Doomed:
    """It may hold the last retain of its primary context."""
    green = watch.process.handles.live.get(first)
    home = green.home if isinstance(green, Context) else None
    return _doomed(home) if isinstance(home, PrimaryContext) and home.retains < 2 else None


@hook(Moment.AFTER, f"{_END_OF_CONTEXT} {_END_OF_PRIMARY} {_RESET}")
@hook(Moment.AFTER, "cuGreenCtxDestroy cudaExecutionCtxDestroy")
def _context_ended(watch: Watch, earlier: Doomed, site: Site) -> None:
    if earlier is None or earlier[0].alive:
        return
    (context, members), records = earlier, watch.records
    if adopted := watch.adopted.pop(context, None):
        births = filter(None, map(records.births.get, members))
        if lost := [birth for birth in births if "cuda" in birth[0][2]]:
            watch.log.add(
                catalogue.ADOPTED_CONTEXT_DESTROYED,
                f"the runtime was using this context, and loses its {noun(lost[0][1])} with it",
                destroyed=site,
                adopted=adopted,
                created=lost[0][0],
            )
    for value in members:
        records.bury(value, site, Kind.CONTEXT)
    records.bury(context.handle, site)
    for trail in watch.trails if isinstance(context, PrimaryContext) else ():
        trail.bound = None  # the runtime will start it anew


@hook(Moment.AFTER, "cuDevicePrimaryCtxRelease")
def _released(watch: Watch, first: int, site: Site) -> None:
    if watch.retains[first]:
        watch.retains[first] -= 1
        watch.released[first] = site
    else:
        report_release(watch, first, site)


def report_release(watch: Watch, device: int, site: Site) -> None:
    watch.log.add(
        catalogue.RELEASE_WITHOUT_RETAIN,
        f"this release of device {device}'s primary context matches no retain",
        released=site,
        last_matched_release=watch.released.get(device),
    )


def owner_of(watch: Watch, value: int) -> tuple[Context, Kind] | None:
    if resource := watch.process.handles.live.get(value):
        return (resource.owner, resource.kind) if resource.owner else None
    allocation = watch.process.memory.find(value)
    if allocation and allocation.context and allocation.kind is Kind.DEVICE_MEMORY:
        return allocation.context, allocation.kind
    return None


@hook(
    Moment.BEFORE,
    _ACROSS_CONTEXTS,
    condition="watch.has_shared_a_gpu and len(process.contexts) > 1",
)
def _check_owners(watch: Watch, thread: Thread, inputs: tuple[int, ...], site: Site) -> None:
    if not thread.stack or not (current := thread.stack[-1].home).alive:
        return
    for value in inputs:
        context, kind = (value and owner_of(watch, value)) or (current, Kind.CONTEXT)
        if context is not current and context.device is current.device:
            watch.records.report_foreign(value, kind, current, site)
            return


def report_leaks(watch: Watch) -> None:
    """A library's caches are its own affair."""
    groups: dict[object, list[Birth]] = {}
    for birth in watch.records.births.values():
        site, kind, _ = birth
        is_primary = kind is Kind.CONTEXT and "Create" not in site[2]
        if site[4] is Author.USER and kind not in _NEVER_LEAKED and not is_primary:
            groups.setdefault(spot(site), []).append(birth)
    for births in groups.values():
        (site, kind, _), size = births[0], sum(birth[2] for birth in births)
        what = f"{counted(size, 'byte')} of {noun(kind)}" if size else f"each {noun(kind)}"
        message = f"nothing freed {what} from here ({len(births)} in all)"
        watch.log.add(catalogue.LEAK, message, count=len(births), created=site)
