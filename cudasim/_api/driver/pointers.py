"""What the driver knows about an address."""

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from cudasim._api.arguments import OutAddress, array_at
from cudasim._api.declarations import driver_call
from cudasim._api.outputs import write_value
from cudasim._model.allocations import Allocation
from cudasim._model.lifetimes import Kind
from cudasim._model.pool_layout import GROWTH
from cudasim._model.pools import pool_of
from cudasim._model.process import Process, Thread
from cudasim._model.regions import Place, place_of
from cudasim._model.status import CudaError, Status, require
from cudasim._model.units import HOST_PAGE, round_up
from cudasim._model.virtual_memory import mapping_of

_HOST, _DEVICE = 1, 2
_DEVICE_POINTER, _HOST_POINTER, _P2P_TOKENS, _SYNC_MEMOPS = 3, 4, 5, 6
_ORDINAL, _RANGE_START, _RANGE_SIZE = 9, 11, 12
INVALID_DEVICE_ID = -2
_ADDRESS_SPACE_TOKEN = 0xFE00
_WORD, _INT = ctypes.c_uint64, ctypes.c_int


class _Attribute(NamedTuple):
    ctype: Any
    read: Callable[[Allocation, int], int | None]
    """None if this kind of memory has no such attribute."""


def access_flags(allocation: Allocation) -> int:
    block = allocation.block
    return 3 if block.writable else int(block.readable)


def has_live_context(thread: Thread) -> bool:
    """A device pointer is where the current context's kernels see the memory."""
    return bool(thread.stack) and thread.stack[-1].alive


def is_hosts(allocation: Allocation) -> bool:
    mapping = mapping_of(allocation)
    return not mapping.physical.on_device if mapping else place_of(allocation) is Place.PINNED


def _range(allocation: Allocation, address: int) -> range:
    if mapping := mapping_of(allocation):
        return mapping.space.reservation(address) or range(0)
    return range(allocation.address, allocation.end)


def _mapped(allocation: Allocation, address: int) -> range:
    block = allocation.block
    start = block.address - block.address % HOST_PAGE
    end = round_up(block.address + block.size, HOST_PAGE)
    if pool_of(allocation):  # a pool maps its memory piece by piece
        start = address - (address - start) % GROWTH
        end = min(end, start + GROWTH)
    return range(start, end)


def _peer_token(allocation: Allocation) -> int | None:
    """It is for kernel drivers, so here it need only tell allocations apart."""
    return None if place_of(allocation) is Place.PINNED else allocation.buffer_id


def _handle_types(allocation: Allocation) -> int:
    mapping, pool = mapping_of(allocation), pool_of(allocation)
    return mapping.physical.handle_types if mapping else pool.handle_types if pool else 0


_ATTRIBUTES = {
    1: _Attribute(_WORD, lambda found, _: found.context.handle if found.context else 0),
    2: _Attribute(_INT, lambda found, _: _HOST if is_hosts(found) else _DEVICE),
    _DEVICE_POINTER: _Attribute(_WORD, lambda _, address: address),
    _HOST_POINTER: _Attribute(
        _WORD, lambda found, address: address if found.heap.on_host else None
    ),
    _P2P_TOKENS: _Attribute(_WORD, lambda found, _: _peer_token(found)),
    _SYNC_MEMOPS: _Attribute(_INT, lambda found, _: found.sync_memops),
    7: _Attribute(_WORD, lambda found, _: found.buffer_id),
    8: _Attribute(_INT, lambda found, _: found.is_managed),
    _ORDINAL: _Attribute(_INT, lambda found, _: found.heap.device.ordinal),
    10: _Attribute(_INT, lambda found, _: found.kind is Kind.DEVICE_MEMORY),
    _RANGE_START: _Attribute(_WORD, lambda found, address: _range(found, address).start),
    _RANGE_SIZE: _Attribute(_WORD, lambda found, address: len(_range(found, address))),
    13: _Attribute(_INT, lambda *_: True),
    14: _Attribute(_WORD, lambda found, _: _handle_types(found)),
    15: _Attribute(_INT, lambda found, _: found.kind is Kind.DEVICE_MEMORY),
    16: _Attribute(_INT, lambda found, _: access_flags(found)),
    17: _Attribute(_WORD, lambda found, _: pool.handle if (pool := pool_of(found)) else 0),
    18: _Attribute(_WORD, lambda found, address: len(_mapped(found, address))),
    19: _Attribute(_WORD, lambda found, address: _mapped(found, address).start),
    20: _Attribute(_WORD, lambda found, _: found.block.address // HOST_PAGE),
    21: _Attribute(_INT, lambda found, _: found.kind is Kind.DEVICE_MEMORY),
}


def _attribute(number: int) -> _Attribute:
    require(number in _ATTRIBUTES)
    return _ATTRIBUTES[number]


def _without_allocation(process: Process, address: int) -> dict[int, int]:
    """The attributes that are not 0. Whatever is not the driver's counts as the host's."""
    reserved = process.memory.reservation(address) or range(0)
    return {
        _HOST_POINTER: address,
        _ORDINAL: INVALID_DEVICE_ID,
        _RANGE_START: reserved.start,
        _RANGE_SIZE: len(reserved),
    }


@driver_call()
def cuPointerGetAttribute(thread: Thread, data: OutAddress, number: int, address: int) -> None:
    attribute, allocation = _attribute(number), thread.process.memory.find(address)
    if allocation is None or (value := attribute.read(allocation, address)) is None:
        raise CudaError(Status.INVALID_VALUE)
    if number == _DEVICE_POINTER:
        require(has_live_context(thread), Status.INVALID_CONTEXT)
    elif number == _P2P_TOKENS:
        allocation.sync_memops = True
        write_value(data + ctypes.sizeof(_WORD), _INT, _ADDRESS_SPACE_TOKEN)
    write_value(data, attribute.ctype, value)


@driver_call()
def cuPointerGetAttributes(
    thread: Thread, count: int, numbers: int, data: OutAddress, address: int
) -> None:
    """Unlike the singular, it answers for any address."""
    require(count)
    allocation = thread.process.memory.find(address)
    targets = array_at(_WORD, data, count)
    for number, target in zip(array_at(_INT, numbers, count), targets, strict=True):
        require(target)
        attribute = _attribute(number)
        if allocation is None:
            value = _without_allocation(thread.process, address).get(number)
        elif number == _DEVICE_POINTER and not has_live_context(thread):
            value = None
        else:
            value = attribute.read(allocation, address)
        write_value(target, attribute.ctype, value or 0)


@driver_call(unsafe_in_capture=True)
def cuPointerSetAttribute(thread: Thread, value: int, number: int, address: int) -> None:
    require(not thread.stack or has_live_context(thread))
    allocation = thread.process.memory.find(address)
    if allocation is None or number != _SYNC_MEMOPS:
        raise CudaError(Status.INVALID_VALUE)
    require(not mapping_of(allocation), Status.NOT_SUPPORTED)
    (wanted,) = array_at(ctypes.c_uint8, value, 1)
    allocation.sync_memops = bool(wanted)
