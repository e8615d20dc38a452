import contextlib
import ctypes
import itertools
import mmap
import random
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudasim._model import address_space, host_memory
from cudasim._model.frees import QueuedFree, Tally
from cudasim._model.managed import Advice
from cudasim._model.pool_layout import PoolLayout
from cudasim.backends._simulated import sessions_of

GIB = 1 << 30


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_full_card_costs_only_the_pages_touched(cuda):
    before = resident_bytes()
    pointer = cuda.cuMemAlloc(75 * GIB)
    cuda.cuMemsetD8(pointer + 70 * GIB, 7, 16)
    assert cuda.download(pointer + 70 * GIB, 2) == b"\7\7"
    cuda.cuMemsetD8(pointer + 3, 0, 75 * GIB - 5)
    assert cuda.download(pointer + 70 * GIB, 2) == b"\0\0"
    assert resident_bytes() - before < GIB // 16
    assert cuda.status("cuMemAlloc", 10 * GIB) == "OUT_OF_MEMORY"


def test_a_context_needs_room_on_the_card(cuda):
    pointer = cuda.cuMemAlloc(cuda.cuMemGetInfo()[0] - GIB // 4)
    assert cuda.status("cuCtxCreate", None, 0, 0) == "OUT_OF_MEMORY"
    assert cuda.status("cuDevicePrimaryCtxRetain", 0) == "OUT_OF_MEMORY"
    assert cuda.cuCtxGetCurrent() == cuda.context
    cuda.cuMemFree(pointer)
    assert cuda.cuCtxCreate(None, 0, 0) != cuda.context


def test_addresses_that_come_round_again_avoid_live_allocations(cuda):
    kept = []
    for turn in range(3 * len(address_space.DEVICE_ADDRESSES) // (64 * GIB)):
        cuda.cuMemFree(cuda.cuMemAlloc(64 * GIB))
        if turn % 40 == 0:
            kept.append(cuda.cuMemAlloc(4 << 20))
            cuda.cuMemsetD32(kept[-1], len(kept), 1)
    assert kept != sorted(kept)
    assert [cuda.download(pointer, 1)[0] for pointer in kept] == list(range(1, len(kept) + 1))


def test_addresses_that_come_round_again_avoid_reservations(cuda):
    size = 1024 * GIB
    reserved = cuda.cuMemAddressReserve(size, 0, 0, 0)
    for _ in range(len(address_space.DEVICE_ADDRESSES) // (64 * GIB)):
        pointer = cuda.cuMemAlloc(64 * GIB)
        assert not reserved - 64 * GIB < pointer < reserved + size
        cuda.cuMemFree(pointer)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is asked what is mapped")
@pytest.mark.parametrize("address", [0, 8, 1 << 46, (1 << 64) - 4])
def test_a_wild_host_pointer_is_an_error(cuda, address):
    pointer = cuda.cuMemAlloc(64)
    assert cuda.status("cuMemcpyHtoD", pointer, address, 64) == "INVALID_VALUE"
    assert cuda.status("cuMemcpyDtoH", address, pointer, 64) == "INVALID_VALUE"


@pytest.mark.skipif(not host_memory._can_probe(), reason="the OS does not tell of protection")
@pytest.mark.parametrize("size", [1, 2 * mmap.PAGESIZE, 64 * mmap.PAGESIZE])
@pytest.mark.parametrize("protection", [0, 1], ids=["no access", "read-only"])
def test_protected_host_memory_is_an_error(cuda, size, protection):
    area = mmap.mmap(-1, size)
    address = ctypes.addressof(ctypes.c_char.from_buffer(area))
    last_page = address + (size - 1) // mmap.PAGESIZE * mmap.PAGESIZE
    assert ctypes.CDLL(None).mprotect(ctypes.c_size_t(last_page), 1, protection) == 0
    pointer = cuda.cuMemAlloc(size)
    assert cuda.status("cuMemcpyDtoH", address, pointer, size) == "INVALID_VALUE"
    assert cuda.status("cuMemHostRegister", address, size, 0) == "INVALID_VALUE"
    reading = "CUDA_SUCCESS" if protection else "INVALID_VALUE"
    assert cuda.status("cuMemcpyHtoD", pointer, address, size) == reading
    assert cuda.status("cuMemHostRegister", address, size, 8) == reading


pages = st.tuples(st.integers(0, 11), st.integers(1, 6))


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(pages, st.sampled_from([None, "a", "b"])), max_size=8), pages)
def test_advice_is_kept_for_each_page(changes, asked):
    advice, plain = Advice(), {}
    for (first, count), value in changes:
        advice.set("topic", first * 4096 + 1, count * 4096 - 2, value)
        plain |= dict.fromkeys(range(first, first + count), value)
    values = {plain.get(page) for page in range(asked[0], sum(asked))}
    assert set(advice.values("topic", asked[0] * 4096, asked[1] * 4096)) == values


def test_a_free_lets_the_current_contexts_work_run_first(cuda, without_pump):
    pointer, pinned = cuda.cuMemAlloc(4 << 20), cuda.cuMemHostAlloc(4, 0)
    cuda.cuCtxCreate(None, 0, 0)
    cuda.cuMemsetD8Async(pointer, 6, 4, 0)
    cuda.cuMemcpyDtoHAsync(pinned, pointer, 4, 0)
    cuda.cuMemFree(pointer)
    assert cuda.backend.read(pinned, 1) == b"\6"


def test_a_pool_keeps_no_tally_of_streams_that_were_only_polled(cuda):
    for _ in range(50):
        stream = cuda.cuStreamCreate(0)
        cuda.cuMemFreeAsync(cuda.cuMemAllocAsync(64, stream), stream)
        while cuda.status("cuStreamQuery", stream) == "NOT_READY":
            pass
        cuda.cuStreamDestroy(stream)
    frees = sessions_of(cuda.backend)[0].process.pools.frees
    assert not frees.before


def test_a_pool_that_cannot_grow_makes_do_with_what_other_streams_have_freed(cuda):
    first, second = cuda.cuStreamCreate(1), cuda.cuStreamCreate(1)
    cuda.cuMemFreeAsync(cuda.cuMemAllocAsync(50 * GIB, first), first)
    assert cuda.status("cuMemAllocAsync", 50 * GIB, second) == "CUDA_SUCCESS"


@pytest.mark.parametrize("call", ["cuStreamSynchronize", "cuStreamQuery"])
def test_a_fragmented_pool_stays_near_the_size_in_use(cuda, call):
    process, chance, live = sessions_of(cuda.backend)[0].process, random.Random(1), []
    handle = cuda.cuDeviceGetDefaultMemPool(0)
    cuda.cuMemPoolSetAttribute(handle, 4, 64 * GIB)
    for turn in range(3000):
        live.append(cuda.cuMemAllocAsync(chance.randrange(1, 20 << 20), 0))
        if len(live) > 300:
            cuda.cuMemFreeAsync(live.pop(chance.randrange(len(live))), 0)
        if turn % 20 == 0:
            cuda.status(call, 0)
    pool = process.handles.live[handle]
    assert pool.reserved < 1.5 * pool.used
    assert sum(block.size for block in process.memory._blocks.values()) < 4 * pool.used


def test_a_pools_layout_outlasts_an_interrupt_at_any_call():
    def turn(layout):
        free = QueuedFree(Tally(None), 1)
        offset, _ = layout.take(512, lambda _: True)
        layout.vacate(offset, offset + 512, free)
        layout.settle(lambda _: 1)

    for moment in range(40):
        layout, calls = PoolLayout(), itertools.count()

        def interrupt(*_, moment=moment, calls=calls):
            if next(calls) == moment:
                raise KeyboardInterrupt

        before = sys.gettrace()
        with contextlib.suppress(KeyboardInterrupt):
            try:
                sys.settrace(interrupt)
                turn(layout)
            finally:
                sys.settrace(before)
        turn(layout)
        turn(layout)


def test_a_synchronise_skips_the_gaps_of_a_stream_that_has_got_no_further():
    layout, tally = PoolLayout(), Tally(None)
    for number in range(1, 4):
        offset, _ = layout.take(1024, lambda _: False)
        layout.vacate(offset, offset + 512, QueuedFree(tally, number))
    assert layout.settle(lambda _: 1)
    layout._unseen[tally].gaps = None
    assert not layout.settle(lambda _: 1)


def test_one_question_settles_that_a_stream_may_have_all_of_anothers_frees():
    layout, tally, asked = PoolLayout(), Tally(None), []
    for number in range(1, 4):
        offset, _ = layout.take(1024, lambda _: False)
        layout.vacate(offset, offset + 512, QueuedFree(tally, number))
    assert layout.closed_bytes(lambda free: free.number < 3) == 512
    assert layout.closed_bytes(lambda free: not asked.append(free.number)) == 0
    assert asked == [3]


def test_the_legacy_stream_merges_a_blocking_streams_frees_once(cuda):
    frees, stream = sessions_of(cuda.backend)[0].process.pools.frees, cuda.cuStreamCreate(0)
    word = cuda.cuMemAlloc(4)
    cuda.cuMemFreeAsync(cuda.cuMemAllocAsync(64, stream), stream)
    assert frees._ahead
    cuda.cuMemsetD32(word, 0, 1)
    cuda.cuMemsetD32Async(word, 0, 1, stream)
    assert not frees._ahead


def test_a_loop_over_a_pool_soon_keeps_its_addresses(cuda):
    def turn():
        pointers = [cuda.cuMemAllocAsync(size << 20, 0) for size in (20, 20, 50, 7, 90)]
        cuda.cuMemFreeAsync(pointers.pop(1), 0)
        pointers.append(cuda.cuMemAllocAsync(33 << 20, 0))
        for pointer in pointers:
            cuda.cuMemFreeAsync(pointer, 0)
        cuda.cuCtxSynchronize()
        return pointers

    cuda.cuMemPoolSetAttribute(cuda.cuDeviceGetDefaultMemPool(0), 4, GIB)
    turns = [turn() for _ in range(8)]
    assert turns[-1] == turns[-2]


def test_the_end_of_a_context_lets_a_pool_give_back_its_frees(cuda):
    cuda.cuMemFreeAsync(cuda.cuMemAllocAsync(50 * GIB, 0), 0)
    cuda.cuCtxDestroy(cuda.context)
    cuda.cuCtxCreate(None, 0, 0)
    assert cuda.cuMemGetInfo()[0] > 70 * GIB


def test_a_pool_gives_up_its_spare_memory_when_the_card_runs_out(cuda):
    cuda.cuMemPoolSetAttribute(cuda.cuDeviceGetDefaultMemPool(0), 4, 60 * GIB)
    cuda.cuMemFreeAsync(cuda.cuMemAllocAsync(60 * GIB, 0), 0)
    assert cuda.status("cuMemAlloc", 60 * GIB) == "OUT_OF_MEMORY"
    cuda.cuCtxSynchronize()
    assert cuda.cuMemGetInfo()[0] < 60 * GIB
    assert cuda.status("cuMemAlloc", 60 * GIB) == "CUDA_SUCCESS"


def is_private(memory, address):
    return memory.overlapping(address).window(may_write=True).is_private


def test_a_kernel_takes_only_unshared_device_memory_for_private(cuda):
    memory = cuda.backend._session.process.memory
    device = cuda.cuMemAlloc(64)
    assert is_private(memory, device)
    for shared in (cuda.cuMemAllocHost(64), cuda.cuMemAllocManaged(64, 1)):
        assert not is_private(memory, shared)
    before = memory.generation
    handle = cuda.cuIpcGetMemHandle(device)
    assert not is_private(memory, device) and memory.generation != before
    other = cuda.backend.spawn()
    other.call("cudaSetDevice", 0)
    _, opened = other.call("cuIpcOpenMemHandle", handle, 1)
    assert not is_private(other._session.process.memory, opened)
