import os
from pathlib import Path

from cudasim._model.machine import ONCE_A_DEVICE, Machine
from cudasim._model.profile import load_profile

GIB = 1 << 30
SUCCESS = "CUDA_SUCCESS"
FREE = "ok(cuMemGetInfo())"
TAKE_MOST = "cuMemAlloc(60 << 30)[0].name"
CONTEXT = load_profile().context_memory
LATER_CONTEXT = CONTEXT - ONCE_A_DEVICE
EITHER_CONTEXT = CONTEXT, LATER_CONTEXT  # of processes that start together, any may be the first
TOTAL = load_profile().total_memory
TRAP = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry stop() { trap; }\n"


def started(*workers):
    for worker in workers:
        worker.send("start()")
    assert [worker.receive() for worker in workers] == [SUCCESS] * len(workers)
    return workers


def test_processes_that_start_together_share_free_memory(new_machine):
    start = new_machine()
    first, second, third = started(start(), start(), start())
    assert first(TAKE_MOST) == SUCCESS
    assert second(TAKE_MOST) == "CUDA_ERROR_OUT_OF_MEMORY"
    assert third(FREE) == TOTAL - CONTEXT - 2 * LATER_CONTEXT - 60 * GIB


def test_the_machine_outlives_the_process_that_began_it(new_machine):
    start = new_machine()
    (first,) = started(start())
    (second,) = started(start())
    assert second(TAKE_MOST) == SUCCESS
    first.kill()
    (third,) = started(start())
    assert third(FREE) == TOTAL - 2 * LATER_CONTEXT - 60 * GIB


def test_a_view_lists_processes_without_being_one(new_machine):
    start = new_machine(devices=2)
    machine = Machine(load_profile(), start.settings)
    busy, idle = start(CUDA_VISIBLE_DEVICES="1"), start()
    assert busy("start()", TAKE_MOST) == idle("cuInit(0)[0].name") == SUCCESS
    assert [machine.tenants(card) for card in machine.cards] == [
        [],
        [(busy.process.pid, CONTEXT + 60 * GIB)],
    ]
    busy.kill()
    assert (machine.tenants(machine.cards[1]), machine.used_memory(machine.cards[1])) == ([], 0)


def test_others_carry_on_when_processes_are_killed_in_mid_call(new_machine):
    start = new_machine()
    survivor, locking, churning = started(start(), start(), start())
    churning.send(
        "ok(cuMemAlloc(60 << 30)); channel.send(pickle.dumps('begun'))",
        "while True: cuMemFree(cuMemAlloc(1 << 30)[1]); cuMemAlloc(60 << 30); cuMemGetInfo()",
        "None",
    )
    assert churning.receive() == "begun"
    assert survivor(TAKE_MOST) == "CUDA_ERROR_OUT_OF_MEMORY"
    # This one stops for good inside cuMemGetInfo, with the ledger locked.
    locking.send(
        "from cudasim._model.sharing.ledger import Ledger",
        "import time",
        "Ledger.total = lambda *_: (channel.send(pickle.dumps('inside')), time.sleep(300))",
        "cuMemGetInfo()",
    )
    assert locking.receive() == "inside"
    survivor.send(TAKE_MOST)
    churning.kill()
    locking.kill()
    assert survivor.receive() == SUCCESS
    assert TOTAL - survivor(FREE) - 60 * GIB in EITHER_CONTEXT


def test_a_killed_process_frees_an_exclusive_device(new_machine):
    start = new_machine(compute_mode="exclusive")
    first, second = start(), start()
    assert (first("start()"), second("start()")) == (SUCCESS, "CUDA_ERROR_DEVICE_UNAVAILABLE")
    first.kill()
    assert second("start()", FREE) == TOTAL - CONTEXT


def test_a_forked_child_does_not_keep_its_dead_parents_memory(new_machine):
    start = new_machine()
    parent, other = started(start(), start())
    assert parent(TAKE_MOST) == SUCCESS
    reader, writer = os.pipe()
    try:
        assert parent("os.fork() or (os.read(fd, 1), os._exit(0))", fd=reader) > 0
        parent.kill()
        assert TOTAL - other(FREE) in EITHER_CONTEXT
    finally:
        os.close(reader)
        os.close(writer)


def test_other_runs_and_xdist_workers_share_nothing(new_machine):
    start = new_machine()
    workers = start(PYTEST_XDIST_WORKER="gw7"), start(PYTEST_XDIST_WORKER="gw8"), new_machine()()
    assert [worker(TAKE_MOST) for worker in started(*workers)] == [SUCCESS] * 3
    key = workers[0]("raw(ok(cuIpcGetMemHandle(ok(cuMemAlloc(64)))))")
    opening = f"cuIpcOpenMemHandle(cooked(CUipcMemHandle(), {key}), 1)[0].name"
    assert workers[1](opening) == "CUDA_ERROR_INVALID_VALUE"


def test_sharing_uses_no_socket_and_no_file_with_a_name(new_machine):
    worker = new_machine()()
    listing = Path(f"/proc/{worker.process.pid}/fd")
    assert worker("1") == 1
    before = set(listing.iterdir())
    assert worker("start()", "cuIpcGetMemHandle(ok(cuMemAlloc(64)))[0].name") == SUCCESS
    opened = [os.readlink(entry) for entry in set(listing.iterdir()) - before]
    assert opened
    assert all("memfd:cudasim" in name for name in opened), opened


def test_an_importer_outlives_a_killed_exporter(new_machine):
    start = new_machine()
    exporter, importer = started(start(), start())
    memory, event = exporter(
        "x = ok(cuMemAlloc(64)); ok(cuMemsetD32(x, 4, 1)); ok(cuCtxSynchronize())",
        "e = ok(cuEventCreate(6)); ok(cuStreamWaitValue32(0, x, 5, 1)); ok(cuEventRecord(e, 0))",
        "raw(ok(cuIpcGetMemHandle(x))), raw(ok(cuIpcGetEventHandle(e)))",
    )
    opening = f"cuIpcOpenMemHandle(cooked(CUipcMemHandle(), {memory}), 1)"
    status = importer(
        f"y = ok({opening}); e = ok(cuIpcOpenEventHandle(cooked(CUipcEventHandle(), {event})))",
        "cuEventQuery(e)[0].name",
    )
    assert status == "CUDA_ERROR_NOT_READY"
    exporter.kill()
    assert importer("read32(y), cuEventQuery(e)[0].name") == (4, status)  # it was held up
    assert importer("ok(cuIpcCloseMemHandle(y))", f"{opening}[0].name") != SUCCESS


def test_an_imported_event_may_be_destroyed_before_its_record_runs(new_machine):
    start = new_machine()
    exporter, importer = started(start(), start())
    event = exporter("e = ok(cuEventCreate(6))", "raw(ok(cuIpcGetEventHandle(e)))")
    status = importer(
        f"e = ok(cuIpcOpenEventHandle(cooked(CUipcEventHandle(), {event})))",
        "ok(cuEventRecord(e, 0)); ok(cuEventDestroy(e))",
        "cuCtxSynchronize()[0].name",
    )
    assert status == exporter("cuEventQuery(e)[0].name") == SUCCESS


def test_a_descriptor_keeps_physical_memory_after_its_exporter(new_machine):
    start = new_machine()
    exporter, importer = started(start(), start())
    common = (
        "size, by_fd = 2 << 20, CUmemAllocationHandleType(1)",
        "p, access = CUmemAllocationProp(), CUmemAccessDesc()",
        "p.type, p.requestedHandleTypes = CUmemAllocationType(1), by_fd",
        "p.location.type = access.location.type = CUmemLocationType(1)",
        "access.flags, x = CUmemAccess_flags(3), ok(cuMemAddressReserve(size, 0, 0, 0))",
    )
    mapping = "ok(cuMemMap(x, size, 0, h, 0)); ok(cuMemSetAccess(x, size, [access], 1))"
    descriptor = exporter(
        *common,
        "h = ok(cuMemCreate(size, p, 0))",
        mapping,
        "ok(cuMemsetD32(x, 9, 1)); ok(cuCtxSynchronize())",
        "{'fd': ok(cuMemExportToShareableHandle(h, by_fd, 0))}",
    )
    exporter.kill()
    taking = "h = ok(cuMemImportFromShareableHandle(fd, by_fd)); os.close(fd)"
    assert importer(*common, taking, mapping, "read32(x)", fd=descriptor) == 9
    os.close(descriptor)


def test_a_pool_allocation_is_the_same_bytes_in_both(new_machine):
    start = new_machine()
    exporter, importer = started(start(), start())
    descriptor = exporter(
        "p = CUmemPoolProps(); p.allocType = CUmemAllocationType(1)",
        "p.location.type, p.handleTypes = CUmemLocationType(1), CUmemAllocationHandleType(1)",
        "pool = ok(cuMemPoolCreate(p))",
        "{'fd': ok(cuMemPoolExportToShareableHandle(pool, p.handleTypes, 0))}",
    )
    data = exporter(
        "_, x = [ok(cuMemAllocFromPoolAsync(64, pool, 0)) for _ in range(2)]",
        "raw(ok(cuMemPoolExportPointer(x)))",
    )
    importer(
        "pool = ok(cuMemPoolImportFromShareableHandle(fd, CUmemAllocationHandleType(1), 0))",
        f"y = ok(cuMemPoolImportPointer(pool, cooked(CUmemPoolPtrExportData(), {data})))",
        "ok(cuMemsetD32(y, 3, 1)); ok(cuMemFreeAsync(y, 0))",
        "ok(cuCtxSynchronize())",
        fd=descriptor,
    )
    os.close(descriptor)
    assert exporter("read32(x)") == 3


def test_an_imported_pool_neither_allocates_nor_becomes_current(new_machine):
    (process,) = started(new_machine()())
    process(
        "p = CUmemPoolProps(); p.allocType = CUmemAllocationType(1)",
        "p.location.type, p.handleTypes = CUmemLocationType(1), CUmemAllocationHandleType(1)",
        "fd = ok(cuMemPoolExportToShareableHandle(ok(cuMemPoolCreate(p)), p.handleTypes, 0))",
        "pool = ok(cuMemPoolImportFromShareableHandle(fd, p.handleTypes, 0))",
        "None",
    )
    assert process("cuMemAllocFromPoolAsync(64, pool, 0)[0].name") == "CUDA_ERROR_INVALID_VALUE"
    assert process("cuDeviceSetMemPool(0, pool)[0].name") == "CUDA_ERROR_INVALID_VALUE"
    assert process("cuMemAllocAsync(64, 0)[0].name") == SUCCESS


def test_an_mps_fault_reaches_the_clients_of_that_device_alone(new_machine):
    start = new_machine(mps=True, devices=2)
    culprit, victim, apart = started(start(), start(), start(CUDA_VISIBLE_DEVICES="1"))
    late, synchronise = start(), "cuCtxSynchronize()[0].name"
    culprit(
        f"stop = ok(cuModuleGetFunction(ok(cuModuleLoadData({TRAP})), b'stop'))",
        "ok(cuLaunchKernel(stop, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0))",
        synchronise,
    )
    assert (victim(synchronise), apart(synchronise)) == ("CUDA_ERROR_LAUNCH_FAILED", SUCCESS)
    culprit.kill()
    assert late("start()") == "CUDA_ERROR_MPS_SERVER_NOT_READY"
    victim.kill()
    assert late("start()") == SUCCESS
