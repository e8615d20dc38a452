"""Questions about devices."""

import re
from functools import cache

from cudasim import _abi
from cudasim._api.arguments import OutAddress, OutStruct
from cudasim._api.declarations import Needs, driver_call
from cudasim._api.outputs import overwrite, write_string
from cudasim._model.machine import Device
from cudasim._model.process import Process
from cudasim._model.profile import ATTRIBUTE_PREFIX
from cudasim._model.status import CudaError, Status, require

_HEX = r"\s*(?:0x)?([0-9a-f]+)"
_PCI_LOCATION = re.compile(rf"(?:{_HEX}:)?{_HEX}:{_HEX}(?:\.{_HEX})?", re.I)
SM_COUNT_AFFINITY = 0


@cache
def _attribute_names() -> dict[int, str]:
    names = _abi.enum_names("CUdevice_attribute")
    return {number: name.removeprefix(ATTRIBUTE_PREFIX) for number, name in names.items()}


@driver_call()
def cuDeviceGetCount(process: Process) -> int:
    return len(process.devices)


@driver_call()
def cuDeviceGet(device: Device) -> int:
    return device.ordinal


@driver_call()
def cuDeviceGetName(name: OutAddress, capacity: int, device: Device) -> None:
    require(capacity > 0)
    write_string(name, capacity, device.profile.name)


@driver_call()
def cuDeviceGetUuid(uuid: OutStruct, device: Device) -> None:
    overwrite(uuid, device.uuid)


@driver_call()
def cuDeviceGetLuid(luid: OutAddress, mask: OutAddress, _: Device) -> None:
    """Only Windows has one."""
    raise CudaError(Status.NOT_SUPPORTED)


@driver_call()
def cuDeviceTotalMem(device: Device) -> int:
    return device.profile.total_memory


@driver_call(twin="cudaDeviceGetAttribute", twin_needs=Needs.INIT)
def cuDeviceGetAttribute(attribute: int, device: Device) -> int:
    value = device.attribute(_attribute_names().get(attribute, ""))
    if value is None:
        raise CudaError(Status.INVALID_VALUE)
    return value


@driver_call()
def cuDeviceComputeCapability(device: Device) -> tuple[int, int]:
    return divmod(device.profile.compute_capability, 10)


@driver_call()
def cuDeviceGetProperties(properties: OutStruct, device: Device) -> None:
    attributes = device.profile.attributes
    properties.maxThreadsDim[:] = [attributes[f"MAX_BLOCK_DIM_{axis}"] for axis in "XYZ"]
    properties.maxGridSize[:] = [attributes[f"MAX_GRID_DIM_{axis}"] for axis in "XYZ"]
    for field, attribute in (
        ("maxThreadsPerBlock", "MAX_THREADS_PER_BLOCK"),
        ("sharedMemPerBlock", "MAX_SHARED_MEMORY_PER_BLOCK"),
        ("totalConstantMemory", "TOTAL_CONSTANT_MEMORY"),
        ("SIMDWidth", "WARP_SIZE"),
        ("memPitch", "MAX_PITCH"),
        ("regsPerBlock", "MAX_REGISTERS_PER_BLOCK"),
        ("clockRate", "CLOCK_RATE"),
        ("textureAlign", "TEXTURE_ALIGNMENT"),
    ):
        setattr(properties, field, attributes[attribute])


@driver_call(twin="cudaDeviceGetPCIBusId", twin_needs=Needs.INIT)
def cuDeviceGetPCIBusId(text: OutAddress, capacity: int, device: Device) -> None:
    require(capacity > 0)
    location = "{:04X}:{:02X}:{:02X}.0".format(*device.gpu.pci_location)
    require(write_string(text, capacity, location) == len(location))


@driver_call(twin="cudaDeviceGetByPCIBusId", twin_needs=Needs.INIT)
def cuDeviceGetByPCIBusId(process: Process, text: str) -> int:
    parts = _PCI_LOCATION.fullmatch(text)
    if parts is None:
        raise CudaError(Status.INVALID_VALUE)
    domain, _, _, function = parts.groups()
    require(domain or function)
    location = tuple(int(part, 16) for part in parts.groups("0"))
    for device in process.devices:
        if location == (*device.gpu.pci_location, 0):
            return device.ordinal
    raise CudaError(Status.INVALID_DEVICE)


@driver_call()
def cuDeviceGetExecAffinitySupport(affinity: int, device: Device) -> int:
    return int(affinity == SM_COUNT_AFFINITY and bool(device.attribute("MPS_ENABLED")))
