"""The cases that await a GPU can be recorded as they stand, and will leave no call uncovered."""

import json
import sys
from functools import cache
from pathlib import Path

import pytest

from cudasim import _abi, backends, conformance
from cudasim._api import supported
from cudasim.conformance._outcomes import (
    OUT_OF_REACH,
    Ending,
    Outcome,
    Reason,
    outcomes_of,
    recorded_outcomes,
)
from cudasim.conformance._record import rewrite
from cudasim.conformance._runs import Run, run_simulated
from cudasim.conformance._scenario import CRASHES, HANGS, RAISES
from cudasim.conformance._suite import read_scenarios

SCENARIOS = read_scenarios([Path(__file__).parent])
CASES = [case for scenario in SCENARIOS for case in scenario.cases]
SUITE = conformance.load()


@cache
def simulated(case):
    (outcome,) = run_simulated([Run(case, case.steps, lambda step: 0)], time_limit=60)
    return outcome


def foreseen(cases):
    """Going by the model's answers."""
    return {
        outcome
        for case in cases
        for step, answer in zip(case.steps, simulated(case).results, strict=False)
        for outcome in outcomes_of(step, answer)
    }


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_each_step_reaches_the_driver(case):
    assert not case.is_recorded, "move it to conformance/scenarios"
    assert case.name not in {each.name for each in SUITE}
    outcome = simulated(case)
    assert [it for it in outcome.results if it.startswith((RAISES, CRASHES, HANGS))] == []
    assert "not supported" not in outcome.messages


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_no_answer_depends_on_how_soon_work_runs(case):
    """The model runs work as late as it may, and a GPU as early."""
    with backends.open("sim", notify=lambda message: None, **case.settings) as backend:
        answers = Run(case, case.steps, lambda step: 0).results(backend, time_limit=60)
        for step, late, early in zip(case.steps, simulated(case).results, answers, strict=True):
            assert early == late, f"{case.path.name}:{step.line}: {step.text}"
            backend.sleep(0)


@pytest.mark.skipif(not CASES, reason="no case awaits a GPU")
def test_the_real_backend_makes_the_same_calls(shell):
    for scenario in SCENARIOS:
        answers = {case: simulated(case).results for case in scenario.cases}
        shell.write(f"cases/{scenario.path.name}", rewrite(scenario, {}, answers))
    conform = ("-m", "cudasim", "conform", "--backend", "real", "--json", "cases")
    run = shell.run(sys.executable, "-P", *conform)
    assert run.stdout, run.stderr
    report = json.loads(run.stdout)
    differences = [(it["name"], it["difference"]) for it in report["cases"] if it["difference"]]
    assert not differences, "\n".join(map(str, differences))
    assert report["total"] > len(CASES) // 2


def test_every_outcome_of_every_call_is_recorded_awaited_or_out_of_reach():
    wanted = {Outcome(call, ending) for call in supported() for ending in Ending}
    reached = recorded_outcomes() | foreseen(CASES)
    assert wanted - reached == OUT_OF_REACH.keys()


@pytest.mark.parametrize(
    ("reason", "setting"),
    [(Reason.SEVERAL_GPUS, "devices"), (Reason.NEWER_DRIVER, "driver_version")],
)
def test_what_needs_another_machine_has_a_case_for_that_machine(reason, setting):
    cases = [case for case in SUITE if setting in {it.setting for it in case.requirements}]
    wanted = {outcome for outcome, given in OUT_OF_REACH.items() if given is reason}
    assert wanted - foreseen(cases) == set()


def test_what_cannot_fail_returns_no_status():
    calls = {outcome.call for outcome, why in OUT_OF_REACH.items() if why is Reason.NO_STATUS}
    assert {_abi.signature(call).returns for call in calls} == {"char*"}


@pytest.mark.parametrize(
    "shape",
    [
        {"Flags": "CUDA_ARRAY3D_SPARSE"},
        {"Flags": "CUDA_ARRAY3D_DEFERRED_MAPPING"},
    ],
)
def test_the_special_arrays_are_still_not_supported(shape):
    plain = {"Width": 16, "Height": 16, "Format": "CU_AD_FORMAT_FLOAT", "NumChannels": 1}
    numbers = {key: _abi.constants().get(it, it) for key, it in (plain | shape).items()}
    with backends.open("sim", notify=lambda message: None) as cuda:
        cuda.call("cudaSetDevice", 0)
        assert cuda.call("cuArray3DCreate", numbers)[0].name == "CUDA_ERROR_NOT_SUPPORTED"
