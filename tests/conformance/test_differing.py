"""Recordings that the model is known not to match. One that it comes to match joins the suite."""

from pathlib import Path

from cudasim import conformance
from cudasim.conformance._runs import Run, run_simulated

NESTED_SPLITS = Path(__file__).with_name("differing") / "nested_splits.txt"


def test_nested_splits_differ_at_the_known_steps_alone():
    differing = []
    for case in conformance.load(NESTED_SPLITS):
        (outcome,) = run_simulated([Run(case, case.steps, lambda step: 0)], time_limit=60)
        answers = zip(case.steps, outcome.results, strict=True)
        differing += [step.line for step, answer in answers if answer != step.recorded]
    assert differing == [24, 29, 40, 54, 62, 64]
