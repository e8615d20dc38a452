"""Which calls a GPU was seen to succeed and to fail in, and why some cannot be."""

import ast
import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from cudasim.conformance._helpers import CALL_BEHIND, NAME_THEIR_CALL
from cudasim.conformance._scenario import BLOCKS, RAISES, SKIPPED, Step
from cudasim.conformance._suite import read_scenarios
from cudasim.conformance._vocabulary import is_cuda_call

_FAILURE = re.compile(r"\[?(CUDA_ERROR_|cudaError)")


class Ending(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"


class Outcome(NamedTuple):
    call: str
    ending: Ending


class Reason(StrEnum):
    NO_STATUS = "it returns no status"
    NO_RETURN = "it hung or crashed wherever it might have failed"
    SEVERAL_GPUS = "it needs several GPUs"
    NEWER_DRIVER = "it needs a driver after CUDA 13.0"
    WINDOWS = "it needs Windows"
    SPECIAL_ARRAY = "it needs a sparse or late-mapped array, which is not supported"
    UNIFIED_FUNCTION = "it needs a unified function, which is not supported"


def _because(reason: Reason, endings: Iterable[Ending], calls: str) -> dict[Outcome, Reason]:
    return {Outcome(call, ending): reason for ending in endings for call in calls.split()}


_SUCCEED, _FAIL = [Ending.SUCCESS], [Ending.FAILURE]

OUT_OF_REACH = {
    **_because(Reason.NO_STATUS, _FAIL, "cudaGetErrorName cudaGetErrorString"),
    **_because(Reason.NO_RETURN, _FAIL, "cuvidCtxLockCreate"),
    **_because(
        Reason.SEVERAL_GPUS,
        _SUCCEED,
        """cuCtxEnablePeerAccess cuCtxDisablePeerAccess
        cudaDeviceEnablePeerAccess cudaDeviceDisablePeerAccess
        cuDeviceGetP2PAttribute cuDeviceGetP2PAtomicCapabilities
        cudaDeviceGetP2PAttribute cudaDeviceGetP2PAtomicCapabilities""",
    ),
    **_because(
        Reason.NEWER_DRIVER,
        Ending,
        """cuDevSmResourceSplit cuStreamGetDevResource cuGraphGetId cuGraphExecGetId
        cuGraphNodeGetLocalId cuGraphNodeGetToolsId cuGraphNodeGetContainingGraph
        cuGraphNodeGetParams cuLaunchHostFunc_v2 cuMemcpyWithAttributesAsync
        cuFuncGetParamCount cuKernelGetParamCount""",
    ),
    **_because(
        Reason.NEWER_DRIVER,
        _SUCCEED,
        """cudaDevSmResourceSplit cudaGraphGetId
        cudaGraphExecGetId cudaGraphNodeGetLocalId cudaGraphNodeGetToolsId
        cudaGraphNodeGetContainingGraph cudaGraphNodeGetParams cudaLaunchHostFunc_v2
        cudaMemcpyWithAttributesAsync cudaFuncGetParamCount""",
    ),
    **_because(Reason.WINDOWS, _SUCCEED, "cuDeviceGetLuid"),
    **_because(
        Reason.SPECIAL_ARRAY,
        _SUCCEED,
        """cuArrayGetSparseProperties cuArrayGetMemoryRequirements
        cudaArrayGetSparseProperties cudaArrayGetMemoryRequirements
        cuMipmappedArrayGetSparseProperties cuMipmappedArrayGetMemoryRequirements
        cudaMipmappedArrayGetSparseProperties cudaMipmappedArrayGetMemoryRequirements""",
    ),
    **_because(
        Reason.UNIFIED_FUNCTION,
        _SUCCEED,
        "cuLibraryGetUnifiedFunction cudaLibraryGetUnifiedFunction",
    ),
}
"""What one H100 with a 13.0 driver cannot add to the suite. `tests/awaiting` checks it."""


def recorded_calls() -> frozenset[str]:
    """The driver and runtime calls to which the suite holds an answer from a GPU."""
    return frozenset(each.call for each in recorded_outcomes())


@cache
def recorded_outcomes() -> frozenset[Outcome]:
    return frozenset(
        outcome
        for scenario in read_scenarios()
        for case in scenario.cases
        if "gpu" in scenario.header and case.is_recorded
        for step in case.steps_to_undefined
        if step.recorded and not step.is_undefined
        for outcome in outcomes_of(step, step.recorded)
    )


def outcomes_of(step: Step, answer: str) -> list[Outcome]:
    calls, failed = list(_calls_in(step)), _FAILURE.match(answer)
    # Where a step makes several calls, a failure cannot be put down to one.
    if answer.startswith((SKIPPED, RAISES, BLOCKS)) or (failed and calls[1:]):
        return []
    return [Outcome(call, Ending.FAILURE if failed else Ending.SUCCESS) for call in calls]


def _calls_in(step: Step) -> Iterator[str]:
    """Not those inside a callback, whose answers another step shows."""
    nodes = [step.action] if isinstance(step.action, ast.AST) else []
    for node in nodes:
        match node:
            case ast.Call(ast.Name(name), [ast.Constant(str(call)), *_]) if name in NAME_THEIR_CALL:
                yield call
            case ast.Call(ast.Name(name)) if is_cuda_call(call := CALL_BEHIND.get(name, name)):
                yield call
        if not isinstance(node, ast.Lambda):
            nodes.extend(it for it in ast.iter_child_nodes(node) if isinstance(it, ast.expr))
