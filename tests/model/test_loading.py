"""The first use of a library's code waits for its context, unless loading is eager."""

import ctypes

import pytest

PTX = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry nothing() { ret; }\n\0"


@pytest.mark.parametrize(("mode", "number", "returns"), [("LAZY", 2, False), ("EAGER", 1, True)])
def test_a_first_launch_beside_a_held_stream(start, monkeypatch, mode, number, returns):
    monkeypatch.setenv("CUDA_MODULE_LOADING", mode)
    cuda = start()
    library = cuda.cuLibraryLoadData(PTX, None, None, 0, None, None, 0)
    kernel = cuda.cuLibraryGetKernel(library, b"nothing")
    held, free, word = cuda.cuStreamCreate(1), cuda.cuStreamCreate(1), cuda.cuMemHostAlloc(4, 0)
    ctypes.c_uint32.from_address(word).value = 0
    cuda.cuStreamWaitValue32(held, word, 1, 0)
    thread = cuda.backend.thread()
    assert thread.start("cuCtxSetCurrent", cuda.context).finishes(0)
    launch = thread.start("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, free, 0, 0)
    assert (cuda.cuModuleGetLoadingMode(), launch.finishes(0)) == (number, returns)
    ctypes.c_uint32.from_address(word).value = 1
    assert launch.finishes(0)
    assert launch.result()[0] == 0
