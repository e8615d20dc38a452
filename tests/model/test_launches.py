"""Launches that no recording shows: attributes that the model refuses, and one that is lost."""

import pytest

PTX = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }\n\0"
ONE_THREAD = {f"{shape}Dim{axis}": 1 for shape in ("grid", "block") for axis in "XYZ"}


@pytest.mark.parametrize(
    ("attribute", "field"),
    [(7, "programmaticEvent"), (12, "launchCompletionEvent"), (13, "deviceUpdatableKernelNode")],
)
def test_a_capture_cannot_keep_the_attribute(cuda, attribute, field):
    nothing = cuda.cuModuleGetFunction(cuda.cuModuleLoadData(PTX), b"nothing")
    stream, event = cuda.cuStreamCreate(0), cuda.cuEventCreate(2)
    value = {"deviceUpdatable": 1} if attribute == 13 else {"event": event}
    entry = {"id": attribute, "value": {field: value}}
    config = ONE_THREAD | {"hStream": stream, "attrs": [entry], "numAttrs": 1}
    cuda.cuStreamBeginCapture(stream, 0)
    assert cuda.status("cuLaunchKernelEx", config, nothing, None, 0) == "NOT_SUPPORTED"


def test_a_launch_that_is_lost_to_a_fault_keeps_the_last_error(cuda):
    body = b"{ .local .b8 frame[4096]; st.local.u8 [frame], 1; trap; }"
    code = PTX.replace(b"{ ret; }", body)
    deep = cuda.cuModuleGetFunction(cuda.cuModuleLoadData(code), b"nothing")
    stop = cuda.cuModuleGetFunction(cuda.cuModuleLoadData(PTX.replace(b"ret", b"trap")), b"nothing")
    one = {"x": 1, "y": 1, "z": 1}
    assert cuda.status("cudaSetDevice", 99) == "cudaErrorInvalidDevice"
    cuda.backend._session.stop_pump()
    cuda.cudaLaunchKernel(stop, one, one, None, 0, 0)
    cuda.cudaLaunchKernel(deep, one, one, None, 0, 0)
    assert cuda.status("cudaGetLastError") == "cudaErrorInvalidDevice"
