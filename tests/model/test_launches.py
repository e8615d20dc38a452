"""Launch attributes that the model refuses, where a GPU would go on."""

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
