"""A context's flags, limits and preferences."""

from cudasim._api.arguments import Current, OutStruct, Scope, Top
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.driver.devices import SM_COUNT_AFFINITY
from cudasim._model.policy import MAP_HOST, check_cache_preference, check_context_flags
from cudasim._model.status import Status, require
from cudasim._model.work import Blocking

_FOUR_BYTE_BANKS = 1


@driver_call()
def cuCtxGetFlags(context: Top) -> int:
    return context.home.flags


@driver_call()
def cuCtxSetFlags(context: Top, flags: int) -> None:
    """Hardware crashes if the context has been destroyed."""
    require(context.alive, Status.CONTEXT_IS_DESTROYED)
    check_context_flags(flags)
    context.home.flags = flags & ~MAP_HOST | context.home.flags & MAP_HOST


@driver_call(twin="cudaDeviceGetLimit cudaThreadGetLimit")
def cuCtxGetLimit(context: Current, limit: int) -> int:
    return context.policy.limit(limit)


@driver_call(twin="cudaDeviceSetLimit cudaThreadSetLimit", unsafe_in_capture=True)
def cuCtxSetLimit(context: Current, limit: int, value: int) -> Blocking[None]:
    if context.policy.replaces_stacks(limit, value):
        yield from context.drain()  # running kernels use the stacks that it replaces
        require(context.alive, Status.CONTEXT_IS_DESTROYED)  # a fault goes unreported
    context.policy.set_limit(limit, value)


@driver_call(twin="cudaDeviceGetCacheConfig cudaThreadGetCacheConfig")
def cuCtxGetCacheConfig(context: Current) -> int:
    return context.policy.cache_preference


@driver_call(twin="cudaDeviceSetCacheConfig cudaThreadSetCacheConfig", unsafe_in_capture=True)
def cuCtxSetCacheConfig(context: Current, preference: int) -> None:
    check_cache_preference(preference)
    context.policy.cache_preference = preference


@driver_call(twin="cudaDeviceGetSharedMemConfig")
def cuCtxGetSharedMemConfig(_: Current) -> int:
    return _FOUR_BYTE_BANKS


@driver_call(twin="cudaDeviceSetSharedMemConfig", unsafe_in_capture=True)
def cuCtxSetSharedMemConfig(_: Current, bank_size: int) -> None:
    """Every GPU that CUDA 12 supports has fixed banks."""
    require(0 <= bank_size <= 2)


@driver_call(optional_outputs=True, twin="cudaDeviceGetStreamPriorityRange")
def cuCtxGetStreamPriorityRange(context: Current) -> tuple[int, int]:
    return 0, context.device.profile.greatest_stream_priority


@driver_call(twin="cudaCtxResetPersistingL2Cache", twin_needs=Needs.INIT)
def cuCtxResetPersistingL2Cache(_: Current) -> None:
    """The state of the cache changes no result."""


@driver_call()
def cuCtxGetExecAffinity(context: Scope, affinity: OutStruct, kind: int) -> None:
    require(context.home is context, Status.INVALID_CONTEXT)
    require(kind == SM_COUNT_AFFINITY, Status.UNSUPPORTED_EXEC_AFFINITY)
    affinity.type = kind
    affinity.param.smCount.val = len(context.multiprocessors)
