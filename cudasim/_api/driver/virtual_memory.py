"""Virtual memory management. None of it needs a context."""

from cudasim._api.arguments import OutStruct, Struct, array_at
from cudasim._api.declarations import driver_call
from cudasim._api.driver.pools import locate
from cudasim._api.outputs import overwrite
from cudasim._model.address_space import DEVICE_ADDRESSES, NO_ACCESS, READ, READ_WRITE, Storage
from cudasim._model.pools import ON_DEVICE, ON_HOST, ON_HOST_NUMA, PINNED
from cudasim._model.process import Process
from cudasim._model.sharing.descriptors import FABRIC
from cudasim._model.status import CudaError, Status, require, unsupported
from cudasim._model.units import DEVICE_PAGE
from cudasim._model.virtual_memory import PhysicalMemory, mapping_of


def _require_pages(value: int) -> None:
    require(value % DEVICE_PAGE == 0)


@driver_call()
def cuMemGetAllocationGranularity(properties: Struct, option: int) -> int:
    require(option in (0, 1))
    return DEVICE_PAGE


@driver_call()
def cuMemAddressReserve(
    process: Process, size: int, alignment: int, wanted: int, flags: int
) -> int:
    require(size and flags == 0 and alignment.bit_count() <= 1)
    _require_pages(size)
    alignment = max(alignment, DEVICE_PAGE)
    require(wanted % alignment == 0 and alignment < len(DEVICE_ADDRESSES))
    return process.memory.reserve(size, alignment, wanted)


@driver_call()
def cuMemAddressFree(process: Process, address: int, size: int) -> None:
    process.memory.end_reservation(address, size)


@driver_call()
def cuMemCreate(process: Process, size: int, properties: Struct, flags: int) -> int:
    require(size and flags == 0 and properties.type == PINNED)
    _require_pages(size)
    if properties.location.type == ON_DEVICE:
        process.device(properties.location.id)
    device, placement = locate(process, properties.location, properties.type)
    offered = device.profile.attributes["MEMPOOL_SUPPORTED_HANDLE_TYPES"]
    require(not properties.requestedHandleTypes & ~offered)
    require(not (properties.requestedHandleTypes and placement.location_type == ON_HOST))
    # Fabric handles need an IMEX channel, which an administrator has to set up.
    require(not properties.requestedHandleTypes & FABRIC, Status.NOT_PERMITTED)
    if placement.on_device:
        process.pools.make_room(device, size)
    physical = PhysicalMemory(
        process.handles,
        device,
        Storage.shareable(size)
        if properties.requestedHandleTypes
        else Storage(process.memory.arena, size),
        bytes(properties),
        placement.on_device,
        properties.requestedHandleTypes,
    )
    return process.handles.add(physical).handle


@driver_call()
def cuMemRelease(physical: PhysicalMemory) -> None:
    require(physical.retains)
    physical.retains -= 1
    physical.end_if_unused()


@driver_call()
def cuMemRetainAllocationHandle(process: Process, address: int) -> int:
    allocation = process.memory.find(address)
    mapping = mapping_of(allocation) if allocation else None
    if mapping is None:
        raise CudaError(Status.INVALID_VALUE)
    mapping.physical.retains += 1
    return mapping.physical.handle


@driver_call()
def cuMemGetAllocationPropertiesFromHandle(properties: OutStruct, physical: PhysicalMemory) -> None:
    overwrite(properties, physical.properties)


@driver_call()
def cuMemMap(
    process: Process, address: int, size: int, offset: int, physical: PhysicalMemory, flags: int
) -> None:
    require(size and flags == 0)
    _require_pages(address)
    require(offset == 0 and size == physical.storage.size, Status.NOT_SUPPORTED)
    process.reservations.map(address, size, physical)


@driver_call()
def cuMemUnmap(process: Process, address: int, size: int) -> None:
    """It waits for no stream. Work that a GPU would have got to by now still runs first."""
    process.scheduler.advance(process.scheduler.everything(), host_waits=False)
    for allocation in process.reservations.mappings_within(address, size):
        allocation.free()


@driver_call()
def cuMemSetAccess(process: Process, address: int, size: int, descriptors: int, count: int) -> None:
    require(count)
    mappings = process.reservations.whole_mappings(address, size)
    for wanted in array_at("CUmemAccessDesc", descriptors, count):
        require(wanted.flags in (NO_ACCESS, READ, READ_WRITE))
        if wanted.location.type in (ON_HOST, ON_HOST_NUMA):
            require(not any(it.physical.on_device for it in mappings), Status.NOT_SUPPORTED)
            raise unsupported("access by the host to mapped virtual memory")
        device, _ = locate(process, wanted.location, PINNED)
        for mapping in mappings:
            require(device.gpu.can_use(mapping.device.gpu), Status.INVALID_DEVICE)
            mapping.block.grant(device, wanted.flags)
        process.memory.outdate_windows()


@driver_call()
def cuMemGetAccess(process: Process, location: Struct, address: int) -> int:
    """Asked about the host, but not one of its NUMA nodes, it answers for device 0."""
    require(location.type, Status.INVALID_DEVICE)
    device, _ = locate(process, location, PINNED)
    allocation = process.memory.find(address)
    if allocation is None:
        raise CudaError(Status.INVALID_VALUE)
    return NO_ACCESS if location.type == ON_HOST_NUMA else allocation.block.granted(device)
