import mmap
import os
import random
import sys

import pytest

from cudasim import backends
from cudasim._model.sharing.rendezvous import create_memfd
from cudasim.backends import Struct

GIB = 1 << 30
NOT_READY = 600
BINARY, TIMELINE = 1, 9

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs memfd_create")


def ok(backend, name, *arguments):
    status, *outputs = backend.call(name, *arguments)
    assert status == 0, status
    return outputs[0] if outputs else None


def with_context(backend):
    ok(backend, "cuInit", 0)
    ok(backend, "cuCtxCreate", None, 0, 0)
    return backend


@pytest.fixture
def process():
    with backends.open("sim") as backend:
        yield with_context(backend)


def stand_in(size):
    """What a test uses in place of Vulkan's export, and the other API's view of it."""
    descriptor = create_memfd("cudasim-external")
    os.ftruncate(descriptor, size)
    return descriptor, memoryview(mmap.mmap(descriptor, size)).cast("Q")


def import_semaphore(process, kind):
    descriptor, words = stand_in(8)
    given = {"type": kind, "handle": {"fd": descriptor}}
    return ok(process, "cuImportExternalSemaphore", given), words


def use_semaphore(process, verb, semaphore, value, stream):
    parameters = [{"params": {"fence": {"value": value}}}]
    ok(process, f"cu{verb}ExternalSemaphoresAsync", [semaphore], parameters, 1, stream)


def test_a_spawned_process_shares_the_machine_and_a_new_one_does_not(process):
    free = ok(process, "cuMemGetInfo")
    with backends.open("sim") as stranger:
        ok(with_context(stranger), "cuMemAlloc", 60 * GIB)
        assert ok(process, "cuMemGetInfo") == free
    other = with_context(process.spawn())
    ok(other, "cuMemAlloc", 60 * GIB)
    assert process.call("cuMemAlloc", 60 * GIB)[0].name == "CUDA_ERROR_OUT_OF_MEMORY"
    other.close()
    assert ok(process, "cuMemGetInfo") == free


def test_an_event_orders_the_stream_of_a_spawned_process(process):
    event, gate = ok(process, "cuEventCreate", 6), ok(process, "cuMemHostAlloc", 4, 0)
    other = with_context(process.spawn())
    opened = ok(other, "cuIpcOpenEventHandle", ok(process, "cuIpcGetEventHandle", event))
    ok(process, "cuStreamWaitValue32", 0, gate, 1, 1)
    ok(process, "cuEventRecord", event, 0)
    assert other.call("cuEventQuery", opened) == (NOT_READY,)
    ok(other, "cuCtxSynchronize")  # asking has queued nothing
    ok(other, "cuStreamWaitEvent", 0, opened, 0)
    thread = other.thread()
    waiting = thread.start("cuEventSynchronize", opened)
    assert not waiting.finishes(0)
    assert other.call("cuStreamQuery", 0) == (NOT_READY,)
    process.write(gate, b"\1\0\0\0")
    assert waiting.finishes(0)
    assert other.call("cuStreamSynchronize", 0) == (0,)


def test_events_stay_apart_over_several_pages(process):
    events = [ok(process, "cuEventCreate", 6) for _ in range(300)]
    other = with_context(process.spawn())
    handles = [ok(process, "cuIpcGetEventHandle", event) for event in events]
    opened = [ok(other, "cuIpcOpenEventHandle", handle) for handle in handles]
    ok(process, "cuStreamWaitValue32", 0, ok(process, "cuMemHostAlloc", 4, 0), 1, 1)
    ok(process, "cuEventRecord", events[200], 0)
    pending = [n for n, event in enumerate(opened) if other.call("cuEventQuery", event) != (0,)]
    assert pending == [200]


def test_an_importer_keeps_the_bytes_that_the_exporter_frees(process):
    buffer = ok(process, "cuMemAlloc", 4 << 20)
    ok(process, "cuMemsetD8", buffer, 7, 1)
    other, landing = with_context(process.spawn()), bytearray(1)
    opened = ok(other, "cuIpcOpenMemHandle", ok(process, "cuIpcGetMemHandle", buffer), 1)
    ok(process, "cuMemFree", buffer)
    ok(other, "cuMemcpyDtoH", landing, opened, 1)
    assert landing == b"\7"


def test_a_damaged_handle_is_refused(process):
    handle = ok(process, "cuIpcGetMemHandle", ok(process, "cuMemAlloc", 64)).raw
    other, chance = with_context(process.spawn()), random.Random(0)
    for position in range(len(handle.rstrip(b"\0"))):
        damaged = bytearray(handle)
        damaged[position] ^= chance.randrange(128, 256)
        given = Struct("CUipcMemHandle", {"reserved": bytes(damaged)})
        assert other.call("cuIpcOpenMemHandle", given, 1)[0].name == "CUDA_ERROR_INVALID_VALUE"


@linux_only
def test_external_memory_is_the_other_apis_bytes(process):
    descriptor, words = stand_in(8192)
    given = {"type": 1, "handle": {"fd": descriptor}, "size": 8192}
    memory = ok(process, "cuImportExternalMemory", given)
    buffer = ok(process, "cuExternalMemoryGetMappedBuffer", memory, {"offset": 4096, "size": 64})
    ok(process, "cuMemsetD32", buffer, 7, 1)
    ok(process, "cuMemFree", buffer)
    ok(process, "cuDestroyExternalMemory", memory)
    assert words[512] == 7


@linux_only
def test_an_import_takes_the_descriptor_and_ends_with_its_context(process):
    descriptor, _ = stand_in(4096)
    given = {"type": 1, "handle": {"fd": descriptor}}
    assert process.call("cuImportExternalMemory", given | {"size": 0})[0] != 0
    memory = ok(process, "cuImportExternalMemory", given | {"size": 4096})
    assert not os.path.exists(f"/proc/self/fd/{descriptor}")
    buffer = ok(process, "cuExternalMemoryGetMappedBuffer", memory, {"size": 64})
    ok(process, "cuCtxDestroy", ok(process, "cuCtxGetCurrent"))
    assert process.call("cuDestroyExternalMemory", memory)[0] != 0
    assert process.call("cuMemFree", buffer)[0].name == "CUDA_ERROR_INVALID_VALUE"


@linux_only
def test_a_timeline_semaphore_holds_a_stream_until_its_value_is_reached(process):
    semaphore, words = import_semaphore(process, TIMELINE)
    use_semaphore(process, "Wait", semaphore, 2, 0)
    use_semaphore(process, "Signal", semaphore, 7, 0)
    words[0] = 1
    assert process.call("cuStreamQuery", 0) == (NOT_READY,)
    words[0] = 3
    ok(process, "cuStreamSynchronize", 0)
    assert words[0] == 7


@linux_only
def test_a_binary_semaphore_lets_one_wait_through_for_each_signal(process):
    semaphore, _ = import_semaphore(process, BINARY)
    signalling, *waiting = (ok(process, "cuStreamCreate", 1) for _ in range(3))
    for stream in waiting:
        use_semaphore(process, "Wait", semaphore, 0, stream)
    for still_waiting in (1, 0):
        use_semaphore(process, "Signal", semaphore, 0, signalling)
        process.sleep(0)
        statuses = [process.call("cuStreamQuery", stream)[0] for stream in waiting]
        assert statuses.count(NOT_READY) == still_waiting


def test_a_gate_holds_up_every_later_record_when_their_process_ends(process):
    events = [ok(process, "cuEventCreate", 6) for _ in range(3)]
    other = with_context(process.spawn())
    opened = [
        ok(other, "cuIpcOpenEventHandle", ok(process, "cuIpcGetEventHandle", event))
        for event in events
    ]
    ok(other, "cuEventRecord", opened[0], 0)
    ok(other, "cuStreamWaitValue32", 0, ok(other, "cuMemHostAlloc", 4, 0), 1, 1)
    ok(other, "cuEventRecord", opened[1], 0)
    ok(other, "cuEventRecord", opened[2], 0)
    other.close()
    assert [process.call("cuEventQuery", event)[0] for event in events] == [0, NOT_READY, NOT_READY]


@linux_only
def test_a_semaphore_in_a_capture_is_not_supported(process):
    semaphore, _ = import_semaphore(process, TIMELINE)
    stream = ok(process, "cuStreamCreate", 1)
    ok(process, "cuStreamBeginCapture", stream, 0)
    (status,) = process.call("cuSignalExternalSemaphoresAsync", [semaphore], [{}], 1, stream)
    assert status.name == "CUDA_ERROR_NOT_SUPPORTED"
