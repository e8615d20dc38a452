"""A fuzzing run: several workers, each with a seed of its own."""

import math
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import redirect_stderr

from attrs import Factory, define

from cudasim import backends
from cudasim.conformance._fuzz.machine import search
from cudasim.conformance._fuzz.shrink import shrink
from cudasim.conformance._fuzz.walk import Coverage, Played, Walk
from cudasim.conformance._scenario import ARROW

_SHRINKING_S = 60.0
_THRIFT_ON_HARDWARE = 40
_THRIFT = 20  # with none, contexts end before they own much


@define
class Disagreement:
    seed: int
    cause: str
    steps: list[Played]

    def as_case(self, with_results: bool) -> str:
        lines = [f"{it.text}{ARROW}{it.peer}" if with_results else it.text for it in self.steps]
        lines.insert(-1, f"# Here {self.cause.splitlines()[0]}.")
        return "\n".join([f"== fuzz: seed {self.seed}", *lines, ""])


@define
class Outcome:
    walks: int = 0
    coverage: Coverage = Factory(Coverage)
    disagreement: Disagreement | None = None


def fuzz(
    driver: backends.Backend | None, seed: int, seconds: float, most_calls: float = math.inf
) -> Outcome:
    """It stops at the first disagreement, and shrinks that."""
    outcome, failed = Outcome(), []

    def finished(walk: Walk) -> bool:
        outcome.walks += 1
        outcome.coverage.add(walk.coverage)
        if walk.disagreement:
            failed.append(walk)
        return bool(failed) or outcome.coverage.states.total() >= most_calls

    thrift = _THRIFT_ON_HARDWARE if driver and driver.capabilities.hardware else _THRIFT
    deadline = time.monotonic() + seconds
    search(lambda: Walk(driver), finished, seed=seed, deadline=deadline, thrift=thrift)
    if failed:
        walk = shrink(failed[0], driver, time.monotonic() + _SHRINKING_S)
        outcome.disagreement = Disagreement(seed, walk.disagreement or "", walk.played)
    return outcome


def _worker(has_driver: bool, seed: int, seconds: float) -> Outcome:
    # A simulated driver comments on the mistakes that a walk makes on purpose.
    with open(os.devnull, "w") as nowhere, redirect_stderr(nowhere):
        return fuzz(backends.open("real") if has_driver else None, seed, seconds)


def fuzz_in_workers(has_driver: bool, seeds: range, seconds: float) -> Iterator[Outcome]:
    """As each ends. This process must not have started CUDA."""
    with ProcessPoolExecutor(len(seeds), multiprocessing.get_context("fork")) as pool:
        workers = [pool.submit(_worker, has_driver, seed, seconds) for seed in seeds]
        yield from (worker.result() for worker in as_completed(workers))
