"""How many blocks fit a multiprocessor, and the block size at which most threads do."""

import ctypes
import math
from typing import Annotated, TypeAlias

from cudasim._api.arguments import Resolved, Scope, Struct
from cudasim._api.declarations import driver_call
from cudasim._api.driver.functions import BAD_FUNCTION, find_function
from cudasim._api.driver.launch_attributes import (
    Attributes,
    check_cluster_is_given,
    check_preferred_cluster,
    configured,
    most_blocks_in_cluster,
    with_checked_cluster,
)
from cudasim._api.driver.launches import read_config
from cudasim._model.function_attributes import Attribute
from cudasim._model.launches import Shape, Triple
from cudasim._model.modules import Function
from cudasim._model.process import Thread
from cudasim._model.status import Status, require
from cudasim._model.units import round_up

_SharedForBlock = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_int)
_NO_CACHING_OVERRIDE = 1
_MOST_CLUSTERED_BLOCKS = 8  # on one multiprocessor

Occupant: TypeAlias = Annotated[
    Function, Resolved(lambda thread, value: find_function(thread, value, thread.context()))
]


@driver_call(twin="cudaOccupancyMaxActiveBlocksPerMultiprocessor", twin_errors=BAD_FUNCTION)
def cuOccupancyMaxActiveBlocksPerMultiprocessor(
    function: Occupant, threads: int, shared: int
) -> int:
    require(threads > 0)
    return function.attributes.resident_blocks(threads, shared)


@driver_call(
    twin="cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags", twin_errors=BAD_FUNCTION
)
def cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    function: Occupant, threads: int, shared: int, flags: int
) -> int:
    require(flags <= _NO_CACHING_OVERRIDE)
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(function, threads, shared)


@driver_call()
def cuOccupancyMaxPotentialBlockSize(
    function: Occupant, context: Scope, shared_for_block: int, shared: int, limit: int
) -> tuple[int, int]:
    require(limit >= 0)
    attributes = function.attributes
    device = attributes.profile.attributes
    largest = attributes.get(Attribute.MAX_THREADS_PER_BLOCK)
    largest, warp = min(largest, limit or largest), device["WARP_SIZE"]
    best_blocks = best_threads = 0
    for whole_warps in range(round_up(largest, warp), 0, -warp):
        threads = min(whole_warps, largest)
        needed = _SharedForBlock(shared_for_block)(threads) if shared_for_block else shared
        blocks = attributes.resident_blocks(threads, needed)
        if blocks * threads > best_blocks * best_threads:
            best_blocks, best_threads = blocks, threads
    return best_blocks * len(context.multiprocessors), best_threads


@driver_call()
def cuOccupancyMaxPotentialBlockSizeWithFlags(
    function: Occupant, context: Scope, shared_for_block: int, shared: int, limit: int, flags: int
) -> tuple[int, int]:
    require(flags <= _NO_CACHING_OVERRIDE)
    return cuOccupancyMaxPotentialBlockSize(function, context, shared_for_block, shared, limit)


@driver_call(twin="cudaOccupancyAvailableDynamicSMemPerBlock", twin_errors=BAD_FUNCTION)
def cuOccupancyAvailableDynamicSMemPerBlock(function: Occupant, blocks: int, threads: int) -> int:
    attributes = function.attributes
    require(threads > 0 and 0 < blocks <= attributes.resident_blocks(threads, 0))
    return attributes.spare_shared(blocks)


def _checked(
    thread: Thread, function: Function, shape: Shape, attributes: Attributes
) -> tuple[Triple | None, int]:
    """The launch's cluster, and how many of its blocks fit a multiprocessor."""
    context = thread.context()
    require(function.module.context is context, Status.INVALID_HANDLE)
    shape, _ = configured(context.device, shape, attributes)
    require(all(shape.grid + shape.block))
    shape = with_checked_cluster(function, shape)
    check_cluster_is_given(function, shape)
    check_preferred_cluster(shape, attributes)
    threads = math.prod(shape.block)
    return shape.cluster, function.attributes.resident_blocks(threads, shape.shared_bytes)


def largest_cluster(
    thread: Thread, function: Function, shape: Shape, attributes: Attributes
) -> int:
    """A size that the kernel requires or allows makes no difference."""
    _, resident = _checked(thread, function, shape, attributes)
    return most_blocks_in_cluster(function) if resident else 0


def active_clusters(
    thread: Thread, function: Function, shape: Shape, attributes: Attributes
) -> int:
    """An estimate: the true count follows which multiprocessors each chip has lost."""
    cluster, resident = _checked(thread, function, shape, attributes)
    if not cluster:
        return 0
    size, profile = math.prod(cluster), function.attributes.profile
    groups = profile.sm_partition
    usable = profile.attributes["MULTIPROCESSOR_COUNT"]
    if size > groups.fine_alignment:
        usable = min(usable, groups.coscheduled_groups * groups.minimum)
    return usable * min(resident, _MOST_CLUSTERED_BLOCKS) // size


def _clustered(thread: Thread, value: int) -> Function:
    require(value)
    return find_function(thread, value, thread.context())


@driver_call()
def cuOccupancyMaxPotentialClusterSize(thread: Thread, function: int, config: Struct) -> int:
    return largest_cluster(thread, _clustered(thread, function), *read_config(config))


@driver_call()
def cuOccupancyMaxActiveClusters(thread: Thread, function: int, config: Struct) -> int:
    return active_clusters(thread, _clustered(thread, function), *read_config(config))
