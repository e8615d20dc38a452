"""Advice and prefetching for managed memory. Both are remembered, and neither moves a byte."""

import ctypes
from enum import Enum, auto
from typing import NamedTuple, cast

from cudasim._api.arguments import Current, OutAddress, Struct, array_at
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.driver.memory import ATTACH_GLOBAL, ATTACH_HOST, ATTACH_SINGLE
from cudasim._api.driver.pointers import INVALID_DEVICE_ID
from cudasim._model.context import Context
from cudasim._model.graphs.capture import refuse_unsafe_call
from cudasim._model.managed import Advice
from cudasim._model.pools import ON_CURRENT_HOST_NUMA, ON_DEVICE, ON_HOST, ON_HOST_NUMA
from cudasim._model.process import Process, Thread
from cudasim._model.status import CudaError, Status, in_place_of_crash, require
from cudasim._model.streams import Stream
from cudasim._model.work import Work

_CPU = -1
_SET_READ_MOSTLY, _UNSET_READ_MOSTLY, _SET_PREFERRED, _UNSET_PREFERRED = 1, 2, 3, 4
_SET_ACCESSED_BY, _UNSET_ACCESSED_BY = 5, 6
_NAMING_A_DEVICE = (_SET_PREFERRED, _SET_ACCESSED_BY, _UNSET_ACCESSED_BY)
_READ_MOSTLY, _ACCESSED_BY = 1, 3


class _Topic(Enum):
    READ_MOSTLY = auto()
    PREFERRED = auto()
    PREFETCHED = auto()


class _Location(NamedTuple):
    type: int
    id: int

    @classmethod
    def of_device(cls, ordinal: int) -> "_Location":
        return cls(ON_HOST, _CPU) if ordinal == _CPU else cls(ON_DEVICE, ordinal)

    @property
    def device(self) -> int:
        return self.id if self.type in (0, ON_DEVICE) else _CPU


_NOWHERE = _Location(0, INVALID_DEVICE_ID)
_LOCATION_QUERIES = {
    2: (_Topic.PREFERRED, "device"),
    4: (_Topic.PREFETCHED, "device"),
    5: (_Topic.PREFERRED, "type"),
    6: (_Topic.PREFERRED, "id"),
    7: (_Topic.PREFETCHED, "type"),
    8: (_Topic.PREFETCHED, "id"),
}


def _checked(process: Process, location: Struct) -> _Location:
    if location.type == ON_DEVICE:
        return _Location(ON_DEVICE, process.device(location.id).ordinal)
    if location.type == ON_HOST:
        return _Location(ON_HOST, location.id)
    require(
        location.type == ON_CURRENT_HOST_NUMA or (location.type, location.id) == (ON_HOST_NUMA, 0)
    )
    return _Location(ON_HOST_NUMA, 0)


def _with_host_as_cpu(location: Struct) -> Struct:
    """The host has no use for an id, and only a batch hands back the one that it was given."""
    return _Location.of_device(_CPU) if location.type == ON_HOST else location


def _common(places: list[_Location]) -> _Location:
    """The driver compares their types and their ids apart."""
    types, ids = {it.type for it in places}, {it.id for it in places}
    return _Location(
        types.pop() if len(types) == 1 else _NOWHERE.type,
        ids.pop() if len(ids) == 1 else _NOWHERE.id,
    )


def require_known_device(process: Process, location: Struct) -> None:
    """Here a missing device is an invalid value, not an invalid device."""
    require(location.type != ON_DEVICE or 0 <= location.id < len(process.devices))


def _advice_for(context: Context, address: int, size: int) -> Advice:
    allocation = context.process.memory.find(address)
    if allocation is None or not allocation.is_managed:
        raise CudaError(Status.INVALID_VALUE)
    require(size and address + size <= allocation.end)
    allocation.advice = allocation.advice or Advice()
    return allocation.advice


@driver_call(twin="cudaMemAdvise", unsafe_in_capture=True)
def cuMemAdvise(context: Current, address: int, size: int, advice: int, location: Struct) -> None:
    require(ON_DEVICE <= location.type <= ON_CURRENT_HOST_NUMA)
    if advice in _NAMING_A_DEVICE:
        require_known_device(context.process, location)
    _advise(context, address, size, advice, location)


@driver_call(twin="cudaMemAdvise_12", unsafe_in_capture=True)
def cuMemAdvise_v1(context: Current, address: int, size: int, advice: int, device: int) -> None:
    _advise(context, address, size, advice, _Location.of_device(device))


def _advise(context: Context, address: int, size: int, advice: int, location: Struct) -> None:
    pages = _advice_for(context, address, size)
    if advice in (_SET_READ_MOSTLY, _UNSET_READ_MOSTLY):
        pages.set(_Topic.READ_MOSTLY, address, size, advice == _SET_READ_MOSTLY)
    elif advice in (_SET_PREFERRED, _UNSET_PREFERRED):
        is_set = advice == _SET_PREFERRED
        where = _checked(context.process, _with_host_as_cpu(location)) if is_set else None
        if where and where.type == ON_HOST_NUMA:  # it is accepted, and then not reported
            where = None
        pages.set(_Topic.PREFERRED, address, size, where)
    else:
        require(advice in (_SET_ACCESSED_BY, _UNSET_ACCESSED_BY))
        require(location.type in (ON_DEVICE, ON_HOST))
        device = _checked(context.process, location).device
        pages.set(device, address, size, advice == _SET_ACCESSED_BY)


@driver_call(twin="cudaMemPrefetchAsync")
def cuMemPrefetchAsync(
    address: int, size: int, location: Struct, flags: int, stream: Stream
) -> None:
    require(flags == 0)
    prefetch(stream, address, size, _with_host_as_cpu(location))


def prefetch(stream: Stream, address: int, size: int, location: Struct | None) -> None:
    """A range that is only discarded has no location."""
    place = location and _checked(stream.context.process, location)
    stream.refuse_capture()
    pages = _advice_for(stream.context, address, size)
    if place:
        pages.set(_Topic.PREFETCHED, address, size, place)
    stream.submit(Work())


@driver_call(twin="cudaMemPrefetchAsync_12")
def cuMemPrefetchAsync_v1(address: int, size: int, device: int, stream: Stream) -> None:
    cuMemPrefetchAsync(address, size, _Location.of_device(device), 0, stream)


@driver_call(twin="cudaMemRangeGetAttribute", twin_needs=Needs.INIT)
def cuMemRangeGetAttribute(
    context: Current, data: OutAddress, capacity: int, attribute: int, address: int, size: int
) -> None:
    pages = _advice_for(context, address, size)
    slots = capacity // 4
    require(slots and capacity % 4 == 0 and (slots == 1 or attribute == _ACCESSED_BY))
    if attribute == _READ_MOSTLY:
        values = [int(all(pages.values(_Topic.READ_MOSTLY, address, size)))]
    elif attribute == _ACCESSED_BY:
        devices = (*range(len(context.process.devices)), _CPU)
        values = [device for device in devices if all(pages.values(device, address, size))]
    else:
        require(attribute in _LOCATION_QUERIES)
        topic, part = _LOCATION_QUERIES[attribute]
        places = [cast(_Location, it or _NOWHERE) for it in pages.values(topic, address, size)]
        values = [getattr(_common(places), part)]
    results = cast(list[int], array_at(ctypes.c_int, data, slots))
    results[:] = (values + [INVALID_DEVICE_ID] * slots)[:slots]


@driver_call(twin="cudaMemRangeGetAttributes", twin_needs=Needs.INIT)
def cuMemRangeGetAttributes(
    context: Current,
    data: OutAddress,
    capacities: int,
    attributes: int,
    count: int,
    address: int,
    size: int,
) -> None:
    require(count)
    for target, capacity, attribute in zip(
        array_at(ctypes.c_uint64, data, count),
        array_at(ctypes.c_size_t, capacities, count),
        array_at(ctypes.c_int, attributes, count),
        strict=True,
    ):
        cuMemRangeGetAttribute(context, target, capacity, attribute, address, size)


@driver_call(twin="cudaStreamAttachMemAsync")
def cuStreamAttachMemAsync(
    thread: Thread, stream: Stream, address: int, size: int, flags: int
) -> None:
    """Host and device can use managed memory at the same time, so there is nothing to queue."""
    stream.refuse_capture()
    refuse_unsafe_call(thread)
    allocation = thread.process.memory.allocations.get(address)
    require(allocation and allocation.is_managed and size in (0, allocation.size))
    if not flags:
        raise in_place_of_crash("flags of 0")
    require(flags in (ATTACH_GLOBAL, ATTACH_HOST) or (flags == ATTACH_SINGLE and not stream.legacy))
