"""What steps give, on the simulated backend."""

import pytest

from cudasim.conformance import Difference, check, load

HELD = """
cuInit(0)  -> CUDA_SUCCESS
a = cuCtxCreate(None, 0, 0)  -> CUDA_SUCCESS
gate = cuMemHostAlloc(64, 2)  -> CUDA_SUCCESS
poke(gate, 0)  -> done
s = cuStreamCreate(0)  -> CUDA_SUCCESS
cuStreamWaitValue32(s, gate, 1, 0)  -> CUDA_SUCCESS
"""


@pytest.fixture
def difference(scenario):
    def play(steps):
        (verdict,) = check(load(scenario(f"== case\n{steps.strip()}")))
        return verdict.difference

    return play


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("(7 // 2, -7 % 4, 1 << 4 | 1, ~0, 3 / 2)", "[3, 1, 17, -1, 1.5]"),
        ("printed(lambda: None)", "''"),
        ("[1 < 2 < 2, 0 or 5, 0 and 1 // 0, 2 not in [1]]", "[False, 5, 0, True]"),
        ("2 * MiB + CU_STREAM_NON_BLOCKING", "2097153"),
        ("ramp(300)[254:258].hex()", "feff0001"),
        ("host_hex(buffer(u32(1, -1) + u64(2)), 12)", "01000000 ffffffff 02000000"),
        ("buffer(b'abc')[1:]", "'bc'"),
        ("[CUstream(0), CUstream(5), 1 << 45]", "[NULL, unnamed, unnamed]"),
        ("fields(CUmemAccessDesc(location=CUmemLocation(id=3)))", "{location: {id: 3}}"),
        ("cudaGetDeviceCount()[1] + 1", "2"),
        ("cudaSetDevice(9)[0].name", "cudaErrorInvalidDevice"),
        ("file('cases.txt')[:7]", "'== case'"),
    ],
)
def test_an_expression(difference, expression, result):
    assert difference(expression).got == result


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 << 100000000000", "OverflowError: an integer may have at most 256 bits"),
        ("b'x' * (1 << 40)", "OverflowError: a blob may have at most 64 MiB"),
        ("bytes(1 << 40)", "OverflowError: a blob"),
        ("bytes(MiB).replace(b'', bytes(MiB))", "OverflowError: a blob"),
        ("[[0] * 60000] * 60000", "OverflowError: a list may have at most 65536"),
        ("'%9999999999d' % 1", "TypeError"),
        ("file('../cases.txt')", "ValueError: ../cases.txt is not the name of a file beside"),
        ("sleep(1000)", "ValueError: a sleep lasts"),
        ("peek(8)", "BackendError: the host cannot read"),
        ("cuInit()", "TypeError: cuInit takes (Flags)"),
        ("per_thread('cuInit', 0)", "ValueError: cuInit has no per-thread form"),
        ("visible_devices(0)", "TypeError: the value of CUDA_VISIBLE_DEVICES is a string"),
        ("unmap(pageable)", "ValueError: only a page from host_page"),
        ("host_page(7)", "ValueError: a page's protection"),
        ("repeat(-1, lambda: 0)", "ValueError: an action is repeated"),
        ("module_loading(1)", "TypeError: the value of CUDA_MODULE_LOADING is a string"),
        ("CUmemLocation().raw", "AttributeError: CUmemLocation has no field raw"),
    ],
)
def test_a_mistake_is_the_result_of_its_step(difference, expression, message):
    assert difference(expression).got.startswith(f"RAISES {message}")


def test_only_the_first_difference_is_given(difference):
    found = difference("1  -> 1\n2  -> 3\n4  -> 5")
    assert found == Difference(line=3, step="2", recorded="3", got="2")


def test_a_name_whose_call_failed_skips_the_step(difference):
    steps = "x = cuMemAlloc(64)  -> CUDA_ERROR_NOT_INITIALIZED\ncuMemFree(x)"
    assert difference(steps).got == "SKIPPED"


@pytest.mark.parametrize("recorded", ["CRASHES", "HANGS", "UNSTABLE 1 | 2"])
def test_undefined_behaviour_takes_any_answer_and_ends_the_case(difference, recorded):
    assert difference(f"cuInit(1)  -> {recorded}\n1  -> 2") is None


def test_the_simulator_may_not_hang_even_where_behaviour_is_undefined(difference):
    assert difference(f"{HELD}cuStreamSynchronize(s)  -> CRASHES").got == "HANGS"


def test_a_blocked_step_keeps_its_names_until_it_is_resumed(difference):
    steps = """T7: cuCtxSetCurrent(a)  -> CUDA_SUCCESS
        cuStreamWriteValue32(s, gate + 4, 9, 0)  -> CUDA_SUCCESS
        T7?: word = read32(gate + 4)  -> BLOCKS
        T7?: resume  -> BLOCKS
        word  -> SKIPPED
        poke(gate, 1)  -> done
        T7: resume  -> CUDA_SUCCESS
        word"""
    assert difference(HELD + steps).got == "9"


def test_a_mistake_in_a_callback_is_noted(difference):
    steps = """cuLaunchHostFunc(s, lambda data: [note(data, s), 1 // 0], 4)  -> CUDA_SUCCESS
        poke(gate, 1)  -> done
        sleep(1)  -> done
        notes()"""
    assert difference(HELD + steps).got.startswith("[4 s, RAISES ZeroDivisionError")


def test_only_blobs_reach_another_process(difference):
    steps = "n, blob = (1, b'hi')  -> done\nother: blob  -> 'hi'\nchild: n  -> 1\nother: n"
    assert difference(steps) == Difference(5, "other: n", None, "SKIPPED")


def test_the_simulated_machine_is_built_as_the_case_requires(difference):
    steps = "@requires devices=3 driver>=13.1\n[cudaGetDeviceCount()[1], cuDriverGetVersion()[1]]"
    assert difference(steps).got == "[3, 13010]"


ON_BOTH_BACKENDS = """
== per-thread forms
@cudart 13
per_thread("cudaStreamBeginCapture", 0, cudaStreamCaptureModeRelaxed)  -> cudaSuccess
per_thread("cuStreamIsCapturing", 0)  -> CUDA_SUCCESS CU_STREAM_CAPTURE_STATUS_ACTIVE
cuStreamIsCapturing(0)  -> CUDA_ERROR_STREAM_CAPTURE_IMPLICIT

== raw calls
out = buffer(u32(7, 7, 7))  -> done
raw("cuDeviceGetCount", out)  -> CUDA_ERROR_NOT_INITIALIZED
raw("cudaGetDeviceCount", out + 4)  -> cudaSuccess
raw("cuDevicePrimaryCtxGetState", 0, out + 8, None)  -> CUDA_ERROR_INVALID_VALUE
host_hex(out, 12)  -> 07000000 01000000 07000000
raw("cuDeviceGetCount")  -> RAISES TypeError: cuDeviceGetCount takes (count)

== pages, files and repeated calls
descriptor = temporary_file(b"text")  -> done
[is_open(descriptor), close(descriptor)]  -> [True, None]
page = host_page()  -> done
[poke(page, 7), peek(page), peek(host_page(1))]  -> [None, 7, 0]
poke(host_page(1), 7)  -> RAISES BackendError: the host cannot write
unmap(page)  -> done
unmap(page)  -> RAISES ValueError: only once
repeat(3, lambda: cuInit(0))  -> [[CUDA_SUCCESS]]

== a process that exits takes its environment with it
other: visible_devices("")  -> done
other: cuInit(0)  -> CUDA_ERROR_NO_DEVICE
other: exit  -> done
other: cuInit(0)  -> CUDA_SUCCESS
other: exit  -> done
visible_devices("-1")  -> done
other: cuInit(0)  -> CUDA_ERROR_NO_DEVICE
child: cuInit(0)  -> CUDA_ERROR_NO_DEVICE
child: exit  -> done
"""


@pytest.mark.parametrize("backend", ["sim", "real"])
def test_the_backends_agree(scenario, command_on_generated_library, monkeypatch, backend):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    run = command_on_generated_library("conform", "--backend", backend, scenario(ON_BOTH_BACKENDS))
    assert "4 of 4 cases match" in run.stdout, run.stdout + run.stderr


def test_a_case_does_not_replace_a_users_choice_of_gpus(
    scenario, command_on_generated_library, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    path = scenario('== another GPU\nvisible_devices("1")  -> done')
    run = command_on_generated_library("conform", "--backend", "real", path)
    assert "CUDA_VISIBLE_DEVICES is set already" in run.stdout, run.stdout + run.stderr
