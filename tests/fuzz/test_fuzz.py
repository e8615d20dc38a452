import json
import math
import re
import sys
from contextlib import closing

import pytest

from cudasim import backends, conformance
from cudasim._model.context import Context
from cudasim.conformance._fuzz import moves
from cudasim.conformance._fuzz.exclusions import EXCLUSIONS
from cudasim.conformance._fuzz.run import fuzz
from cudasim.conformance._fuzz.shrink import shrink
from cudasim.conformance._fuzz.walk import Action, Walk
from cudasim.conformance._helpers import CALL_BEHIND

NO_DEADLINE = 3600


def test_the_model_keeps_its_invariants_in_every_state():
    steps = [step for move in (*moves.CHEAP, *moves.COSTLY) for step in move.steps]
    calls = {re.search(r"(\w+)\(", step)[1] for step in steps}
    unseen = {CALL_BEHIND.get(name, name) for name in calls}
    unseen |= {"no context", "a green context", "a created context that has ended"}
    for seed in range(1, 7):  # the rarest call succeeds about once in 10,000
        outcome = fuzz(None, seed=seed, seconds=NO_DEADLINE, most_calls=15_000)
        assert outcome.disagreement is None
        unseen -= {name for name, success in outcome.coverage.calls if success}
        unseen -= outcome.coverage.states.keys()
        if not unseen:
            break
    assert not unseen


def test_the_c_boundary_agrees_with_the_model(shell):
    pytest.importorskip("cuda.bindings")
    result = shell.python("""
        from cudasim import backends
        from cudasim.conformance._fuzz.run import fuzz
        outcome = fuzz(backends.open("real"), seed=2, seconds=3600, most_calls=2000)
        print(outcome.disagreement, outcome.coverage.states.total() >= 2000)
    """)
    assert result.stdout == "None True\n", result.stderr


def test_a_difference_is_found_and_shrunk_to_a_scenario(tmp_path):
    profile, scenario = tmp_path / "other.json", tmp_path / "found.txt"
    profile.write_text(json.dumps({"format": 1, "name": "other", "greatest_stream_priority": -2}))
    with backends.open("sim", profile=profile) as other:
        found = fuzz(other, seed=3, seconds=NO_DEADLINE, most_calls=50_000).disagreement
    assert found.cause == "the model gave CUDA_SUCCESS 0 -5, and the driver CUDA_SUCCESS 0 -2"
    assert len(found.steps) <= 6
    scenario.write_text(found.as_case(with_results=True))
    (verdict,) = conformance.check(conformance.load(scenario))
    assert verdict.difference.step.endswith("cuCtxGetStreamPriorityRange()")


def test_shrinking_shows_the_driver_little_that_the_model_can_do_without(tmp_path, monkeypatch):
    def step(text):
        return Action(moves.Move((text,)), "", {})

    profile = tmp_path / "other.json"
    profile.write_text(json.dumps({"format": 1, "name": "other", "greatest_stream_priority": -2}))
    needed = ["cudaSetDevice(0)", "cuCtxGetStreamPriorityRange()"]
    with backends.open("sim", profile=profile) as other:
        with closing(Walk(other)) as walk:
            for text in (needed[0], *["cuCtxGetFlags()"] * 200, needed[1]):
                walk.take(step(text))
        forks, fork = [], type(other).fork
        monkeypatch.setattr(type(other), "fork", lambda it: forks.append(it) or fork(it))
        shrunk = shrink(walk, other, math.inf)
    assert [action.move.steps[0] for action in shrunk.actions] == needed
    assert len(forks) <= 3


def test_a_broken_invariant_is_found(monkeypatch):
    end = Context.end

    def forgetful_end(context):
        context.resources.clear()
        end(context)

    monkeypatch.setattr(Context, "end", forgetful_end)
    monkeypatch.setattr(Walk, "close", lambda walk: None)
    found = fuzz(None, seed=4, seconds=NO_DEADLINE, most_calls=50_000).disagreement
    assert "outlived its context" in found.cause


def test_a_walk_leaves_out_a_freed_handle():
    def step(text, **words):
        return Action(moves.Move((text,)), "", words)

    with closing(Walk(None)) as walk:
        walk.take(step("{new_stream} = cudaStreamCreate()", new_stream="stream1"))
        for _ in range(2):
            walk.take(step("cuStreamDestroy({stream})", stream="stream1"))
    assert [played.text for played in walk.played].count("cuStreamDestroy(stream1)") == 1


def test_each_exclusion_cites_a_recorded_crash():
    cases = {case.name: case for case in conformance.load()}
    for exclusion in EXCLUSIONS:
        assert cases[exclusion.evidence].steps_to_undefined[-1].recorded == "CRASHES"


def test_the_command_reports_its_coverage(shell):
    result = shell.execute(
        sys.executable, "-m", "cudasim", "fuzz", "--seconds", "1", "--seed", "5", "-j", "1"
    )
    assert (result.returncode, result.stdout) == (0, "")
    assert "hardware" not in result.stderr
    assert re.search(r"^cuInit +\d+ +0$", result.stderr, re.M)
    walks = r"(1 walk|(?!1 )\d+ walks)"
    assert re.search(rf"\d+ calls in {walks}; disagreements: 0\n$", result.stderr)
