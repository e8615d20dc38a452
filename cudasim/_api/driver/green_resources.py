"""Device resources: asking for them, splitting them and describing them.

A resource is a struct that the caller copies freely, so all that it stands for is written into
its private bytes. The runtime's struct has the same layout.
"""

import ctypes
import struct
from typing import Any

from cudasim._api.arguments import (
    OptionalOutAddress,
    OptionalOutStruct,
    OutStruct,
    Struct,
    array_at,
)
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.outputs import clear
from cudasim._model.context import Context
from cudasim._model.green import (
    CUDA_13_0,
    CUDA_13_1,
    DeviceResource,
    GreenContext,
    Workqueues,
    describe,
    find_green,
)
from cudasim._model.machine import Device
from cudasim._model.process import Process
from cudasim._model.sm_resources import (
    GroupRequest,
    Origin,
    SmSet,
    remainder,
    sm_set,
    split_by_count,
    split_by_groups,
)
from cudasim._model.status import Status, in_place_of_crash, require, unsupported
from cudasim._model.streams import Stream
from cudasim._model.timing.workqueues import default_workqueues

_SM, _WORKQUEUE_CONFIG, _WORKQUEUE = 1, 1000, 10000
_BALANCED = 1

_MOST_SMS = 640
_MASK_BYTES = _MOST_SMS // 8
_PRIVATE_SMS = struct.Struct(f"<HBB{_MASK_BYTES}s")
"""The device's ordinal, the origin, the grain, and a bit for each SM."""
_PRIVATE_QUEUES = struct.Struct("<HQ")
"""The device's ordinal, and the green context whose queues they are, if any."""


def _write_sms(target: Any, sms: SmSet) -> None:
    clear(target)
    if not sms.ids:
        return
    if max(sms.ids) >= _MOST_SMS:
        raise unsupported(f"a resource of a GPU with more than {_MOST_SMS} multiprocessors")
    mask = sum(1 << each for each in sms.ids).to_bytes(_MASK_BYTES, "little")
    _PRIVATE_SMS.pack_into(
        target._internal_padding, 0, sms.device.ordinal, sms.origin, sms.grain, mask
    )
    target.type = _SM
    shown = target.sm
    shown.smCount, shown.flags = len(sms.ids), sms.flags
    if sms.origin == Origin.WHOLE or sms.device.profile.driver_version >= CUDA_13_1:
        shown.minSmPartitionSize, shown.smCoscheduledAlignment = sms.minimum, sms.alignment


def _read_sms(process: Process, source: Any) -> SmSet:
    require(source.type == _SM, Status.INVALID_RESOURCE_TYPE)
    ordinal, origin, grain, mask = _PRIVATE_SMS.unpack_from(source._internal_padding)
    bits = int.from_bytes(mask, "little")
    device = process.device(ordinal)
    require(0 < bits.bit_length() <= device.multiprocessors, Status.INVALID_RESOURCE_CONFIGURATION)
    ids = [each for each in range(device.multiprocessors) if bits >> each & 1]
    sms = sm_set(device, ids, grain)
    return sms._replace(origin=origin, alignment=source.sm.smCoscheduledAlignment)


def _workqueues(device: Device, context: Context | None) -> Workqueues:
    if isinstance(context, GreenContext) and context.workqueues:
        return context.workqueues
    return Workqueues(device, default_workqueues(), balanced=False)


def _read(process: Process, source: Any) -> DeviceResource:
    if process.machine.profile.driver_version >= CUDA_13_1:
        if source.type == _WORKQUEUE_CONFIG:
            wanted = source.wqConfig
            require(wanted.sharingScope in (0, _BALANCED) and wanted.wqConcurrencyLimit)
            device = process.device(wanted.device)
            return Workqueues(device, wanted.wqConcurrencyLimit, wanted.sharingScope == _BALANCED)
        if source.type == _WORKQUEUE:
            ordinal, handle = _PRIVATE_QUEUES.unpack_from(source._internal_padding)
            owner = find_green(process, handle) if handle else None
            return _workqueues(process.device(ordinal), owner)._replace(owner=owner)
    return _read_sms(process, source)


def _report(device: Device, context: Context | None, target: Any, kind: int) -> None:
    if kind == _SM and isinstance(context, GreenContext):
        _write_sms(target, context.descriptor.sms)
        target.sm.smCount = context.descriptor.claimed
        return
    if kind == _SM:
        ids = context.multiprocessors if context else range(device.multiprocessors)
        _write_sms(target, sm_set(device, ids))
        return
    is_offered = kind in (_WORKQUEUE_CONFIG, _WORKQUEUE)
    require(is_offered and device.profile.driver_version >= CUDA_13_1, Status.INVALID_RESOURCE_TYPE)
    clear(target)
    target.type = kind
    if kind == _WORKQUEUE:
        owner = context.handle if isinstance(context, GreenContext) else 0
        _PRIVATE_QUEUES.pack_into(target._internal_padding, 0, device.ordinal, owner)
    else:
        queues, shown = _workqueues(device, context), target.wqConfig
        shown.device, shown.wqConcurrencyLimit = device.ordinal, queues.limit
        shown.sharingScope = queues.balanced


@driver_call(twin="cudaDeviceGetDevResource", twin_needs=Needs.INIT, twin_since=CUDA_13_0)
def cuDeviceGetDevResource(device: Device, resource: OutStruct, kind: int) -> None:
    _report(device, None, resource, kind)


@driver_call()
def cuCtxGetDevResource(context: Context, resource: OutStruct, kind: int) -> None:
    _report(context.device, context, resource, kind)


@driver_call(since=CUDA_13_1, twin="cudaStreamGetDevResource", twin_since=CUDA_13_0)
def cuStreamGetDevResource(stream: Stream, resource: OutStruct, kind: int) -> None:
    require(kind == _SM, Status.INVALID_RESOURCE_TYPE)
    cuCtxGetDevResource(stream.context, resource, kind)


def _write_split(whole: SmSet, parts: list[SmSet], results: int, rest: Any) -> None:
    for target, part in zip(array_at("CUdevResource", results, len(parts)), parts, strict=True):
        _write_sms(target, part)
    if rest is not None:
        _write_sms(rest, remainder(whole, parts))


@driver_call(twin="cudaDevSmResourceSplitByCount", twin_needs=Needs.INIT, twin_since=CUDA_13_0)
def cuDevSmResourceSplitByCount(
    process: Process,
    results: OptionalOutAddress,
    count_address: int,
    source: Struct,
    rest: OptionalOutStruct,
    flags: int,
    minimum: int,
) -> None:
    """With no room for results, it only counts them."""
    count: Any = array_at(ctypes.c_uint, count_address, 1)
    require(count[0] or not results)
    whole = _read_sms(process, source)
    parts = split_by_count(whole, minimum, flags, count[0] if results else None)
    if results:
        _write_split(whole, parts, results, rest)
    count[0] = len(parts)


@driver_call(since=CUDA_13_1, twin="cudaDevSmResourceSplit", twin_needs=Needs.INIT)
def cuDevSmResourceSplit(
    process: Process,
    results: OptionalOutAddress,
    count: int,
    source: Struct,
    rest: OptionalOutStruct,
    flags: int,
    groups_address: int,
) -> None:
    """It writes the sizes that it chose back into the groups' parameters."""
    require(count and not flags)
    groups = array_at("CU_DEV_SM_RESOURCE_GROUP_PARAMS", groups_address, count)
    whole = _read_sms(process, source)
    parts = split_by_groups(whole, [_request(group) for group in groups])
    if results:
        require(all(part.ids for part in parts), Status.INVALID_RESOURCE_CONFIGURATION)
        _write_split(whole, parts, results, rest)
    for group, part in zip(groups, parts, strict=True):
        group.smCount = len(part.ids)
        group.preferredCoscheduledSmCount = group.preferredCoscheduledSmCount or part.alignment


def _request(group: Any) -> GroupRequest:
    require(not any(group.reserved))
    return GroupRequest(
        group.smCount, group.coscheduledSmCount, group.preferredCoscheduledSmCount, group.flags
    )


@driver_call(twin="cudaDevResourceGenerateDesc", twin_needs=Needs.INIT, twin_since=CUDA_13_0)
def cuDevResourceGenerateDesc(process: Process, sources: int, count: int) -> int:
    if sources and not count:
        raise in_place_of_crash("a count of zero")
    resources = [_read(process, each) for each in array_at("CUdevResource", sources, count)]
    return process.handles.add(describe(resources)).handle
