"""What recordings cannot show cheaply: running out of memory, long loops and seeded orders."""

import pytest

GIB = 1 << 30
PER_THREAD = 2


def captured(cuda, work):
    stream = cuda.cuStreamCreate(1)
    cuda.cuStreamBeginCapture(stream, 0)
    work(stream)
    return cuda.cuGraphInstantiate(cuda.cuStreamEndCapture(stream), 0)


def test_a_launch_that_runs_out_of_memory_can_be_tried_again(cuda):
    def allocate_and_free(stream):
        for pointer in [cuda.cuMemAllocAsync(size * GIB, stream) for size in (40, 30)]:
            cuda.cuMemFreeAsync(pointer, stream)

    free = cuda.cuMemGetInfo()[0]
    executable, hog = captured(cuda, allocate_and_free), cuda.cuMemAlloc(20 * GIB)
    assert cuda.status("cuGraphLaunch", executable, 0) == "OUT_OF_MEMORY"
    cuda.cuMemFree(hog)
    cuda.cuGraphLaunch(executable, 0)
    cuda.cuDeviceGraphMemTrim(0)
    assert cuda.cuMemGetInfo()[0] == free


def test_launches_in_a_loop_share_their_streams(cuda, without_pump):
    pointer = cuda.cuMemAlloc(1)
    executable = captured(cuda, lambda stream: cuda.cuMemsetD8Async(pointer, 3, 1, stream))
    for _ in range(100):
        cuda.cuGraphLaunch(executable, 0)
    assert len(cuda.backend._session.process.scheduler.busy) == 2
    assert cuda.download(pointer, 1) == b"\3"


def test_nodes_with_no_edge_between_them_run_in_either_order(start, without_pump):
    def winner(cuda):
        pointer, graph = cuda.cuMemAlloc(1), cuda.cuGraphCreate(0)
        for value in (1, 2):
            fill = {"dst": pointer, "value": value, "elementSize": 1, "width": 1, "height": 1}
            cuda.cuGraphAddMemsetNode(graph, None, 0, fill, cuda.context)
        cuda.cuGraphLaunch(cuda.cuGraphInstantiate(graph, 0), 0)
        return cuda.download(pointer, 1)[0]

    assert {winner(start(seed=seed)) for seed in range(12)} == {1, 2}


@pytest.mark.parametrize("ending", ["context", "thread"])
def test_a_capture_on_the_per_thread_stream_ends_with_its_owner(cuda, ending):
    worker = cuda.backend.thread()
    context = worker.call("cuCtxCreate", None, 0, 0)[1]
    assert worker.call("cuStreamBeginCapture", PER_THREAD, 0) == (0,)
    worker.end() if ending == "thread" else cuda.cuCtxDestroy(context)
    assert cuda.status("cuMemAlloc", 64) == "CUDA_SUCCESS"


def test_allocations_that_follow_each_other_share_an_address_and_its_memory(cuda):
    pointers, result = [], cuda.cuMemAlloc(2)

    def one_after_another(stream):
        for place, size in enumerate((60 * GIB, 50 * GIB)):
            pointers.append(cuda.cuMemAllocAsync(size, stream))
            cuda.cuMemsetD8Async(pointers[-1] + size - 1, place + 1, 1, stream)
            cuda.cuMemcpyDtoDAsync(result + place, pointers[-1] + size - 1, 1, stream)
            cuda.cuMemFreeAsync(pointers[-1], stream)
        pointers.append(cuda.cuMemAllocAsync(100, stream))

    cuda.cuGraphLaunch(captured(cuda, one_after_another), 0)
    assert cuda.download(result, 2) == b"\1\2"
    assert len(set(pointers)) == 1
    assert cuda.cuMemGetAddressRange(pointers[0]) == [pointers[0], 100]


def test_allocations_that_divide_a_freed_one_keep_their_own_bounds(cuda):
    pointers, result = [], cuda.cuMemAlloc(1)

    def divide(stream):
        whole = cuda.cuMemAllocAsync(8192, stream)
        cuda.cuMemsetD8Async(whole + 1024, 1, 7168, stream)
        cuda.cuMemcpyDtoDAsync(result, whole + 8191, 1, stream)
        cuda.cuMemFreeAsync(whole, stream)
        pointers.extend(cuda.cuMemAllocAsync(1000, stream) for _ in range(2))
        cuda.cuMemsetD8Async(pointers[1], 2, 1000, stream)

    free, executable = cuda.cuMemGetInfo()[0], captured(cuda, divide)
    first, second = pointers
    assert second == first + 1024
    for _ in range(2):
        cuda.cuGraphLaunch(executable, 0)
        assert cuda.download(result, 1) + cuda.download(second + 999, 1) == b"\1\2"
        assert cuda.cuMemGetAddressRange(second + 8) == [second, 1000]
        cuda.cuMemFree(second)
        assert cuda.status("cuMemFree", second) == "INVALID_VALUE"
        assert cuda.cuMemGetAddressRange(first + 8) == [first, 1000]
        cuda.cuMemFree(first)
    cuda.cuDeviceGraphMemTrim(0)
    assert cuda.cuMemGetInfo()[0] == free


def test_a_clone_pairs_with_its_original_whatever_the_order_of_its_edges(cuda):
    graph = cuda.cuGraphCreate(0)
    a, b, c, d = (cuda.cuGraphAddEmptyNode(graph, None, 0) for _ in range(4))
    cuda.cuGraphAddDependencies(graph, [c, a, b], [d, d, c], None, 3)
    executable = cuda.cuGraphInstantiate(graph, 0)
    assert cuda.status("cuGraphExecUpdate", executable, cuda.cuGraphClone(graph)) == "CUDA_SUCCESS"


def test_a_graph_cannot_be_instantiated_once_its_module_is_unloaded(cuda):
    """NVIDIA's driver reads freed memory here, so no recording can hold the answer."""
    ptx = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry idle() { ret; }\0"
    module, graph = cuda.cuModuleLoadData(ptx), cuda.cuGraphCreate(0)
    shape = {f"{part}Dim{axis}": 1 for part in ("grid", "block") for axis in "XYZ"}
    function = cuda.cuModuleGetFunction(module, b"idle")
    cuda.cuGraphAddKernelNode(graph, None, 0, {"func": function, **shape})
    cuda.cuModuleUnload(module)
    assert cuda.status("cuGraphInstantiate", graph, 0) == "UNKNOWN"


def test_very_many_freed_neighbours_can_be_joined(cuda):
    stream = cuda.cuStreamCreate(1)
    cuda.cuStreamBeginCapture(stream, 0)
    small = [cuda.cuMemAllocAsync(512, stream) for _ in range(600)]
    for pointer in small:
        cuda.cuMemFreeAsync(pointer, stream)
    assert cuda.cuMemAllocAsync(512 * 600, stream) == small[0]
    graph = cuda.cuStreamEndCapture(stream)
    executable = cuda.cuGraphInstantiate(graph, 0)
    cuda.cuGraphLaunch(executable, stream)
    cuda.cuStreamSynchronize(stream)
    cuda.cuGraphExecDestroy(executable)
    cuda.cuGraphDestroy(graph)
