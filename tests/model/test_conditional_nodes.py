"""Conditional nodes, whose bodies are queued only when the scheduler gets to them."""

import struct

import pytest

IF, WHILE, SWITCH = range(3)
CONDITIONAL, ASSIGN_DEFAULT = 13, 1

PTX = b"""
.version 8.0
.target sm_75
.address_size 64
.extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);

// Adds `step` to the word at the target and, given a handle, sets that to the sum.
.visible .entry add(.param .u64 target, .param .u64 step, .param .u64 handle)
{
    .reg .u64 %rd<2>;
    .reg .u32 %r<2>;
    .reg .pred %p;
    ld.param.u64 %rd0, [target];
    ld.param.u32 %r0, [step];
    ld.global.u32 %r1, [%rd0];
    add.u32 %r1, %r1, %r0;
    st.global.u32 [%rd0], %r1;
    ld.param.u64 %rd1, [handle];
    setp.eq.u64 %p, %rd1, 0;
    @%p ret;
    .param .b64 first;
    .param .b32 second;
    st.param.b64 [first], %rd1;
    st.param.b32 [second], %r1;
    call.uni cudaGraphSetConditional, (first, second);
    ret;
}
\0"""


class Builder:
    """A graph, and words of pinned memory for it to count in."""

    def __init__(self, cuda):
        self.cuda, self.graph = cuda, cuda.cuGraphCreate(0)
        self.function = cuda.cuModuleGetFunction(cuda.cuModuleLoadData(PTX), b"add")
        self.words = cuda.cuMemHostAlloc(64, 2)

    def __getitem__(self, word):
        return struct.unpack("I", self.cuda.backend.read(self.words + 4 * word, 4))[0]

    def __setitem__(self, word, value):
        self.cuda.backend.write(self.words + 4 * word, struct.pack("I", value))

    def handle(self, default=0):
        cuda = self.cuda
        return cuda.cuGraphConditionalHandleCreate(
            self.graph, cuda.context, default, ASSIGN_DEFAULT
        )

    def kernel(self, word, step, handle=0):
        shape = {f"{size}Dim{axis}": 1 for size in ("grid", "block") for axis in "XYZ"}
        arguments = [self.words + 4 * word, step % 2**32, handle]
        return {"func": self.function, "kernelParams": arguments, **shape}

    def add(self, graph, after, *arguments):
        return self.cuda.cuGraphAddKernelNode(graph, after, len(after), self.kernel(*arguments))

    def branch(self, graph, after, handle, kind, size=1):
        backend = self.cuda.backend
        given = backend.allocate(256)
        backend.write(given, struct.pack("I12xQII224x", CONDITIONAL, handle, kind, size))
        node = self.cuda.cuGraphAddNode(graph, after, None, len(after), given)
        (bodies,) = struct.unpack("Q", backend.read(given + 32, 8))
        return node, *struct.unpack(f"{size}Q", backend.read(bodies, 8 * size))

    def loop(self, graph, word):
        """It counts the word down to zero."""
        handle = self.handle()
        node, body = self.branch(graph, [self.add(graph, [], word, 0, handle)], handle, WHILE)
        self.add(body, [], word, -1, handle)
        return node, body

    def launch(self, stream=0):
        executable = self.cuda.cuGraphInstantiate(self.graph, 0)
        self.cuda.cuGraphLaunch(executable, stream)
        return executable


@pytest.fixture
def built(cuda, without_pump):
    return Builder(cuda)


@pytest.mark.parametrize(
    ("kind", "size", "chosen"),
    [(IF, 1, [0, 1, 1, 1]), (IF, 2, [2, 1, 1, 1]), (SWITCH, 3, [1, 2, 3, 0])],
)
def test_a_kernel_chooses_the_body(cuda, built, kind, size, chosen):
    handle = built.handle()
    test = built.add(built.graph, [], 0, 0, handle)
    _, *bodies = built.branch(built.graph, [test], handle, kind, size)
    for number, body in enumerate(bodies, 1):
        built.add(body, [], 1, number)
    executable = cuda.cuGraphInstantiate(built.graph, 0)
    for value, expected in enumerate(chosen):
        built[0], built[1] = value, 0
        cuda.cuGraphLaunch(executable, 0)
        cuda.cuCtxSynchronize()
        assert built[1] == expected


@pytest.mark.parametrize("kernel_is_older", [True, False])
def test_only_a_seed_lets_a_conditional_node_overtake_its_kernel(
    start, without_pump, kernel_is_older
):
    def takes_the_branch(seed):
        built = Builder(start(seed=seed))
        handle = built.handle()
        if kernel_is_older:
            built.add(built.graph, [], 0, 1, handle)
        _, body = built.branch(built.graph, [], handle, IF)
        if not kernel_is_older:
            built.add(built.graph, [], 0, 1, handle)
        built.add(body, [], 1, 1)
        built[0], built[1] = 0, 0
        built.launch()
        built.cuda.cuCtxSynchronize()
        return built[1]

    assert takes_the_branch(0)
    assert {takes_the_branch(seed) for seed in range(1, 13)} == {0, 1}


@pytest.mark.parametrize("seed", range(3))
def test_what_follows_nested_loops_waits_for_their_last_turn(start, without_pump, seed):
    built = Builder(start(seed=seed))
    outer, body = built.loop(built.graph, 0)
    inner, inner_body = built.loop(body, 1)
    built.add(inner_body, [], 2, 1)
    built.add(body, [inner], 1, 30)
    copy = {"dstDevice": built.words + 12, "srcDevice": built.words + 8, "WidthInBytes": 4}
    copy |= {"dstMemoryType": 4, "srcMemoryType": 4, "Height": 1, "Depth": 1}
    built.cuda.cuGraphAddMemcpyNode(built.graph, [outer], 1, copy, 0)
    built[0], built[1] = 5, 30
    built.launch()
    built.cuda.cuStreamSynchronize(0)
    assert built[3] == 150


def test_each_launch_starts_a_handle_at_its_default(cuda, built):
    handle = built.handle(default=1)
    _, body = built.branch(built.graph, [], handle, WHILE)
    built.add(body, [], 0, 0, handle)
    built.add(body, [], 1, 1)
    cuda.cuGraphLaunch(built.launch(), 0)
    cuda.cuCtxSynchronize()
    assert built[1] == 2


def test_the_host_can_end_a_loop(cuda, built):
    handle = built.handle(default=1)
    _, body = built.branch(built.graph, [], handle, WHILE)
    built.add(body, [], 0, 0, handle)
    built[0] = 1
    built.launch()
    assert cuda.status("cuStreamQuery", 0) == "NOT_READY"
    built[0] = 0
    assert cuda.status("cuStreamSynchronize", 0) == "CUDA_SUCCESS"


def test_a_queued_launch_outlives_changes_and_then_gives_its_memory_back(cuda, built):
    allocations = cuda.backend._session.process.memory.allocations
    before = set(allocations)
    _, body = built.loop(built.graph, 0)
    count = built.add(body, [], 1, 1)
    built[0] = 3
    executable = built.launch()
    cuda.cuGraphExecKernelNodeSetParams(executable, count, built.kernel(1, 100))
    cuda.cuGraphExecDestroy(executable)
    cuda.cuGraphDestroy(built.graph)
    cuda.cuCtxSynchronize()
    assert built[1] == 3
    assert set(allocations) == before


def test_a_fault_in_a_body_ends_its_loop(cuda, built):
    _, body = built.branch(built.graph, [], built.handle(default=1), WHILE)
    built.add(body, [], 0, 0, 8)
    built.launch()
    assert cuda.status("cuCtxSynchronize") == "ILLEGAL_ADDRESS"


def test_each_turn_takes_virtual_time(cuda, built):
    built.loop(built.graph, 0)
    executable, times = cuda.cuGraphInstantiate(built.graph, 0), []
    begin, end = cuda.cuEventCreate(0), cuda.cuEventCreate(0)
    for built[0] in (1, 100, 200, 300):
        cuda.cuEventRecord(begin, 0)
        cuda.cuGraphLaunch(executable, 0)
        cuda.cuEventRecord(end, 0)
        cuda.cuEventSynchronize(end)
        times.append(cuda.cuEventElapsedTime(begin, end))
    _, first, second, third = times  # the first launch also pays for starting up
    assert first < second
    assert third - second == pytest.approx(second - first, rel=0.01)


def test_one_query_gets_past_conditional_nodes(cuda, built):
    after = []
    for _ in range(3):
        after = built.branch(built.graph, list(after), built.handle(default=1), IF)[:1]
    built.launch()
    assert cuda.status("cuStreamQuery", 0) == "CUDA_SUCCESS"
