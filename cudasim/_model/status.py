"""The status codes that the model gives. The runtime numbers the shared ones as the driver does."""

from enum import IntEnum


class Status(IntEnum):
    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    DEINITIALIZED = 4
    CALL_REQUIRES_NEWER_DRIVER = 36
    DEVICE_UNAVAILABLE = 46
    NO_DEVICE = 100
    INVALID_DEVICE = 101
    INVALID_IMAGE = 200
    INVALID_CONTEXT = 201
    MAP_FAILED = 205
    ALREADY_MAPPED = 208
    NO_BINARY_FOR_GPU = 209
    UNSUPPORTED_LIMIT = 215
    PEER_ACCESS_UNSUPPORTED = 217
    UNSUPPORTED_EXEC_AFFINITY = 224
    INVALID_SOURCE = 300
    FILE_NOT_FOUND = 301
    OPERATING_SYSTEM = 304
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    LOSSY_QUERY = 402
    NOT_FOUND = 500
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    PEER_ACCESS_ALREADY_ENABLED = 704
    PEER_ACCESS_NOT_ENABLED = 705
    CONTEXT_IS_DESTROYED = 709
    HOST_MEMORY_ALREADY_REGISTERED = 712
    HOST_MEMORY_NOT_REGISTERED = 713
    LAUNCH_FAILED = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    NOT_PERMITTED = 800
    NOT_SUPPORTED = 801
    MPS_SERVER_NOT_READY = 807
    STREAM_CAPTURE_UNSUPPORTED = 900
    STREAM_CAPTURE_INVALIDATED = 901
    STREAM_CAPTURE_MERGE = 902
    STREAM_CAPTURE_UNMATCHED = 903
    STREAM_CAPTURE_UNJOINED = 904
    STREAM_CAPTURE_ISOLATION = 905
    STREAM_CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    STREAM_CAPTURE_WRONG_THREAD = 908
    GRAPH_EXEC_UPDATE_FAILURE = 910
    INVALID_CLUSTER_SIZE = 912
    INVALID_RESOURCE_TYPE = 914
    INVALID_RESOURCE_CONFIGURATION = 915
    STREAM_DETACHED = 917
    UNKNOWN = 999

    # Only the runtime has these.
    INVALID_CONFIGURATION = 9
    INVALID_PITCH_VALUE = 12
    INVALID_SYMBOL = 13
    INVALID_CHANNEL_DESCRIPTOR = 20
    INVALID_MEMCPY_DIRECTION = 21
    INVALID_FILTER_SETTING = 26
    INVALID_NORM_SETTING = 27
    INCOMPATIBLE_DRIVER_CONTEXT = 49
    INVALID_DEVICE_FUNCTION = 98


class CudaError(Exception):
    """Ends a call with a status. A notice, if there is one, is shown to the user."""

    crashes_on: str = ""
    """What in the call would have crashed NVIDIA's driver."""

    def __init__(self, status: int, notice: str = "") -> None:
        self.status = int(status)
        self.notice = notice


def require(condition: object, otherwise: int = Status.INVALID_VALUE) -> None:
    if not condition:
        raise CudaError(otherwise)


def in_place_of_crash(cause: str, status: int = Status.INVALID_VALUE) -> CudaError:
    error = CudaError(status)
    error.crashes_on = cause
    return error


def unsupported(feature: str) -> CudaError:
    return CudaError(Status.NOT_SUPPORTED, f"{feature} is not supported")
