"""The attributes of a kernel node."""

from collections.abc import Mapping

from attrs import evolve

from cudasim._api.arguments import OutStruct, Struct
from cudasim._api.declarations import driver_call
from cudasim._api.driver.launch_attributes import (
    CLUSTER,
    COOPERATIVE,
    HINT_SIZES,
    apply_attribute,
    check_hint,
    with_checked_cluster,
)
from cudasim._api.outputs import overwrite
from cudasim._model.graphs.graph import Node
from cudasim._model.launches import Shape, Triple, check_launch
from cudasim._model.operations import PRIORITY, RunKernel
from cudasim._model.status import CudaError, Status, require

_DEVICE_UPDATABLE = 13
_KERNEL_ATTRIBUTES = (COOPERATIVE, CLUSTER, _DEVICE_UPDATABLE, *HINT_SIZES)
_DOMAIN_MAP = 9
_DEFAULTS = {attribute: bytes(size) for attribute, size in HINT_SIZES.items()}
_DEFAULTS |= {_DOMAIN_MAP: bytes([0, 1])}


def _cluster_attribute(kernel: RunKernel) -> Triple | None:
    """Its function may give it a cluster even so."""
    is_unset = CLUSTER in kernel.hints and not any(kernel.hints[CLUSTER])
    return None if is_unset else kernel.shape.cluster


def with_attributes_of(source: RunKernel, kernel: RunKernel) -> RunKernel:
    cluster = _cluster_attribute(source)
    shape = kernel.shape._replace(cooperative=source.shape.cooperative, cluster=cluster)
    return _reshaped(kernel, shape, source.hints)


def _reshaped(kernel: RunKernel, shape: Shape, hints: Mapping[int, bytes]) -> RunKernel:
    shape = with_checked_cluster(kernel.function, shape)
    check_launch(kernel.function, kernel.context, shape)
    return evolve(kernel, shape=shape, hints=hints)


def _kernel_of(node: Node) -> RunKernel:
    if not isinstance(node.operation, RunKernel):
        raise CudaError(Status.INVALID_VALUE)
    return node.operation


@driver_call(twin="cudaGraphKernelNodeGetAttribute")
def cuGraphKernelNodeGetAttribute(node: Node, attribute: int, value: OutStruct) -> None:
    kernel = _kernel_of(node)
    require(attribute in _KERNEL_ATTRIBUTES)
    if attribute == COOPERATIVE:
        value.cooperative = kernel.shape.cooperative
    elif attribute == CLUSTER:
        value.clusterDim = _cluster_attribute(kernel) or (0, 0, 0)
    elif attribute == _DEVICE_UPDATABLE:
        value.deviceUpdatableKernelNode.deviceUpdatable = 0
        value.deviceUpdatableKernelNode.devNode = 0
    else:
        overwrite(value, {**_DEFAULTS, **kernel.hints}[attribute])


@driver_call(twin="cudaGraphKernelNodeSetAttribute")
def cuGraphKernelNodeSetAttribute(node: Node, attribute: int, value: Struct) -> None:
    kernel = _kernel_of(node)
    kernel.context.check()
    check_hint(kernel.context.device, attribute, value)
    hints = dict(kernel.hints)
    shape = apply_attribute(kernel.shape, hints, attribute, value)
    require(attribute in _KERNEL_ATTRIBUTES)
    if attribute == PRIORITY:
        greatest = kernel.context.device.profile.greatest_stream_priority
        hints[PRIORITY] = min(max(value.priority, greatest), 0).to_bytes(4, "little", signed=True)
    node.replace(_reshaped(kernel, shape, hints))


@driver_call(twin="cudaGraphKernelNodeCopyAttributes")
def cuGraphKernelNodeCopyAttributes(target: Node, source: Node) -> None:
    require(not _kernel_of(target).context.error)
    target.replace(with_attributes_of(_kernel_of(source), _kernel_of(target)))
