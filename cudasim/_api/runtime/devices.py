"""The runtime's current device, which is a view of the driver's stack."""

from cudasim._api.arguments import Current, Struct
from cudasim._api.binding import activate, bind, current_device
from cudasim._api.declarations import Needs, runtime_call
from cudasim._api.driver.contexts import cuCtxSynchronize
from cudasim._model.context import PrimaryContext
from cudasim._model.machine import Device
from cudasim._model.policy import COREDUMPS, MAP_HOST, check_context_flags
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, require
from cudasim._model.work import Blocking

_FLAGS_ARE_VALID = 1


@runtime_call(needs=Needs.INIT, in_callbacks=True)
def cudaGetDeviceCount(process: Process) -> int:
    return len(process.devices)


@runtime_call(needs=Needs.INIT)
def cudaSetDevice(thread: Thread, device: Device) -> None:
    """It replaces the top of the stack, even if that is a library's own context."""
    thread.stack[-1:] = [thread.process.primary(device)]  # even if it then cannot start
    thread.selected_device = device.ordinal
    activate(thread.process, device)


@runtime_call(needs=Needs.INIT)
def cudaGetDevice(thread: Thread) -> int:
    return current_device(thread).ordinal


@runtime_call(needs=Needs.INIT)
def cudaInitDevice(thread: Thread, device: Device, device_flags: int, flags: int) -> None:
    primary = activate(thread.process, device)
    if flags & _FLAGS_ARE_VALID:
        try:
            check_context_flags(device_flags)
        except CudaError:  # the primary is pushed for the call, and only a success pops it
            thread.stack.append(primary)
            raise
        primary.request_flags(device_flags & ~MAP_HOST)


@runtime_call(needs=Needs.INIT)
def cudaSetDeviceFlags(thread: Thread, flags: int) -> None:
    check_context_flags(flags)
    primary = bind(thread).home
    if not isinstance(primary, PrimaryContext):
        raise CudaError(Status.INCOMPATIBLE_DRIVER_CONTEXT)
    primary.request_flags(flags & ~MAP_HOST)


@runtime_call(needs=Needs.INIT)
def cudaGetDeviceFlags(thread: Thread) -> int:
    if thread.stack:
        flags = thread.stack[-1].home.flags
    else:
        flags = thread.process.primary(current_device(thread)).requested_flags | MAP_HOST
    return flags & ~COREDUMPS


@runtime_call("cudaThreadSynchronize")
def cudaDeviceSynchronize(context: Current) -> Blocking[None]:
    """Under a green context it waits for the whole primary, which cuCtxSynchronize does not."""
    yield from cuCtxSynchronize(context)


@runtime_call("cudaThreadExit", needs=Needs.INIT)
def cudaDeviceReset(thread: Thread) -> Blocking[None]:
    """It does nothing under a created context, or on a thread with none."""
    primary = thread.stack[-1].home if thread.stack else None
    if not isinstance(primary, PrimaryContext) or not primary.alive:
        return
    yield from primary.reset()
    if primary.retained_by_runtime:
        primary.retains = max(primary.retains - 1, 0)
        primary.retained_by_runtime = False


@runtime_call("cudaChooseDevice_12", needs=Needs.INIT)
def cudaChooseDevice(process: Process, wanted: Struct) -> int:
    """Only MIG instances differ, and only in these."""

    def merit(device: Device) -> int:
        has_memory = device.profile.total_memory >= wanted.totalGlobalMem
        return int(has_memory) + int(device.multiprocessors >= wanted.multiProcessorCount)

    return max(process.devices, key=merit).ordinal


@runtime_call()
def cudaDeviceEnablePeerAccess(context: Current, peer: Device, flags: int) -> None:
    require(flags == 0)
    require(peer is not context.device, Status.PEER_ACCESS_UNSUPPORTED)
    context.process.peers.enable(context, activate(context.process, peer))


@runtime_call()
def cudaDeviceDisablePeerAccess(context: Current, peer: Device) -> None:
    context.process.peers.disable(context, context.process.primary(peer))
