"""The attributes of a launch. Streams and kernel nodes have some of them too."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

from cudasim._api.arguments import find_event
from cudasim._model.function_attributes import Attribute
from cudasim._model.launches import Shape, Triple
from cudasim._model.machine import Device
from cudasim._model.modules import Function
from cudasim._model.operations import PRIORITY
from cudasim._model.process import Thread
from cudasim._model.sharing.ipc_events import INTERPROCESS, NO_TIMING
from cudasim._model.status import Status, require, unsupported
from cudasim._model.streams import Event, Stream

Attributes = Sequence[tuple[int, Any]]
"""Each id with its value. Of several with one id, the last counts."""

_ACCESS_POLICY, COOPERATIVE, CLUSTER, _CLUSTER_POLICY, _PROGRAMMATIC_EVENT = 1, 2, 4, 5, 7
_DOMAIN_MAP, _DOMAIN, _PREFERRED_CLUSTER, _COMPLETION_EVENT, _DEVICE_UPDATABLE = 9, 10, 11, 12, 13
_CARVEOUT, _NVLINK_SCHEDULING = 14, 16
_OF_A_LAUNCH = set(range(17)) - {3, 15}
_LARGEST_VALUE = {_DOMAIN: 1, _CARVEOUT: 100, _NVLINK_SCHEDULING: 1}
HINT_SIZES = {
    _ACCESS_POLICY: 32,
    _CLUSTER_POLICY: 4,
    PRIORITY: 4,
    _DOMAIN_MAP: 2,
    _DOMAIN: 4,
    _CARVEOUT: 4,
}
_PORTABLE_CLUSTER = 8
_REQUIRED_WIDTH = Attribute.REQUIRED_CLUSTER_WIDTH


def check_hint(device: Device, attribute: int, value: Any) -> None:
    """As a launch, a stream and a node all do."""
    limits = device.profile.attributes
    if attribute == _ACCESS_POLICY:
        window = value.accessPolicyWindow
        require(window.num_bytes <= limits["MAX_ACCESS_POLICY_WINDOW_SIZE"])
        require(0 <= window.hitRatio <= 1 and window.missProp in (0, 1))
    elif attribute == _DOMAIN_MAP:
        require(max(bytes(value.memSyncDomainMap)) < limits["MEM_SYNC_DOMAIN_COUNT"])
    elif attribute in _LARGEST_VALUE:
        require(ctypes.c_uint32.from_buffer(value).value <= _LARGEST_VALUE[attribute])


def apply_attribute(shape: Shape, hints: dict[int, bytes], attribute: int, value: Any) -> Shape:
    """Hints change no result, but a graph node keeps them."""
    if attribute == _DEVICE_UPDATABLE and value.deviceUpdatableKernelNode.deviceUpdatable:
        raise unsupported("a launch with a node that the device can update")
    if attribute == COOPERATIVE:
        return shape._replace(cooperative=bool(value.cooperative))
    if attribute == CLUSTER:
        hints[CLUSTER] = bytes(value.clusterDim)
        return shape._replace(cluster=_cluster_in(value))
    if attribute in HINT_SIZES:
        hints[attribute] = bytes(value)[: HINT_SIZES[attribute]]
    return shape


def configured(
    device: Device, shape: Shape, attributes: Attributes
) -> tuple[Shape, dict[int, bytes]]:
    hints: dict[int, bytes] = {}
    for attribute, value in attributes:
        require(attribute in _OF_A_LAUNCH)
        require(attribute != _CLUSTER_POLICY or value.clusterSchedulingPolicyPreference in range(3))
        check_hint(device, attribute, value)
        shape = apply_attribute(shape, hints, attribute, value)
    return shape, hints


def check_for_stream(stream: Stream, attributes: Attributes) -> None:
    if _DEVICE_UPDATABLE in dict(attributes):
        require(stream.capturing(), Status.NOT_SUPPORTED)


def events_to_record(thread: Thread, stream: Stream, attributes: Attributes) -> list[Event]:
    events = []
    for attribute, value in attributes:
        if attribute not in (_PROGRAMMATIC_EVENT, _COMPLETION_EVENT):
            continue
        if thread.process.is_hollow:
            raise unsupported("following a launch with an event")
        if stream.capturing():
            raise unsupported("capturing a launch with an event")
        given = value.launchCompletionEvent  # a programmatic one starts with the same fields
        event = find_event(thread, given.event)
        require(event.context is stream.context.home, Status.INVALID_HANDLE)
        require(given.flags in (0, 1))
        require(not given.flags, Status.ILLEGAL_STATE)
        # Only a programmatic event may be a blocking one.
        flags = event.flags
        if attribute == _PROGRAMMATIC_EVENT:
            flags &= NO_TIMING | INTERPROCESS
        require(flags == NO_TIMING, Status.NOT_SUPPORTED)
        events.append(event)
    return events


def most_blocks_in_cluster(function: Function) -> int:
    is_non_portable = function.attributes.get(Attribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED)
    return (2 if is_non_portable else 1) * _PORTABLE_CLUSTER


def with_checked_cluster(function: Function, shape: Shape) -> Shape:
    """Its own, or else the one that its function requires. Without a width, that is none."""
    if not (shape.cluster or function.attributes.get(_REQUIRED_WIDTH)):
        return shape
    required = function.attributes.required_cluster()
    cluster = shape.cluster or required
    blocks = math.prod(cluster)
    require(
        (required == cluster or not any(required))
        and blocks <= most_blocks_in_cluster(function)
        and blocks <= (function.info.max_cluster_blocks or blocks)
        and _divides(cluster, shape.grid),
        Status.INVALID_CLUSTER_SIZE,
    )
    return shape._replace(cluster=cluster)


def check_cluster_is_given(function: Function, shape: Shape) -> None:
    """A node, even a captured one, is not checked for this."""
    require(shape.cluster or not function.attributes.demands_cluster(), Status.INVALID_CLUSTER_SIZE)


def check_preferred_cluster(shape: Shape, attributes: Attributes) -> None:
    """It is made of whole plain clusters, side by side in one layer."""
    cluster, value = shape.cluster, dict(attributes).get(_PREFERRED_CLUSTER)
    if value is not None and (preferred := _cluster_in(value)):
        require(
            cluster
            and cluster[2] == preferred[2]
            and _divides(cluster, preferred)
            and _divides(preferred, shape.grid),
            Status.INVALID_CLUSTER_SIZE,
        )


def _cluster_in(value: Any) -> Triple | None:
    sizes = value.clusterDim.x, value.clusterDim.y, value.clusterDim.z
    return sizes if any(sizes) else None


def _divides(parts: Triple, wholes: Triple) -> bool:
    return all(part and not wholes[axis] % part for axis, part in enumerate(parts))
