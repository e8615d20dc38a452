"""Every case, by three routes."""

import ast
import json

import pytest

from cudasim import conformance

CASES = conformance.load()
# In a process of its own, since it forks one for each case.
ON_THE_REAL_BACKEND = ("conform", "--backend", "real", "--json")


def assert_all_match(run, hardware):
    assert run.stdout, run.stderr
    report = json.loads(run.stdout)
    assert [case for case in report["cases"] if case["difference"]] == []
    assert report["total"] > len(CASES) // 2
    assert report["hardware"] is hardware


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_on_the_simulated_backend(case):
    (verdict,) = conformance.check([case])
    assert verdict.difference is None, case.path


@pytest.mark.timeout(600)
def test_on_the_real_backend_over_the_generated_library(command_on_generated_library):
    assert_all_match(command_on_generated_library(*ON_THE_REAL_BACKEND), hardware=False)


@pytest.fixture(scope="module")
def gpu(command):
    run = command(*ON_THE_REAL_BACKEND, "-k", "calls before cuInit")
    if not run.stdout:
        pytest.skip(run.stderr.removeprefix("cudasim: ").strip())
    report = json.loads(run.stdout)
    if not report["hardware"]:
        pytest.skip("this machine's driver is the simulator")
    if report["gpus"] != ["NVIDIA H100 80GB HBM3"]:
        pytest.skip(f"the suite was recorded on one H100, and this machine has {report['gpus']}")


@pytest.mark.timeout(1800)
def test_on_the_real_backend_over_a_gpu(gpu, command):
    assert_all_match(command(*ON_THE_REAL_BACKEND), hardware=True)


def test_every_case_has_results_and_a_name_of_its_own():
    assert [case.name for case in CASES if not case.is_recorded and not case.unverified_at] == []
    assert len({case.name for case in CASES}) == len(CASES)


def test_recorded_calls_are_those_that_a_gpu_answered():
    calls = conformance.recorded_calls()
    assert {"cuCtxPushCurrent", "cudaDeviceReset", "cuLaunchKernel"} <= calls
    assert not {"launch", "int", "CUmemLocation", "cuGraphicsGLRegisterBuffer"} & calls


def test_only_a_call_of_its_own_is_resumed():
    blocked = (step for case in CASES for step in case.steps if step.recorded == "BLOCKS")
    assert [it.text for it in blocked if not isinstance(it.action, ast.Call | str)] == []
