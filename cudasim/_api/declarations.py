"""The registry of calls.

A call is a function with the name of a C function. The ABI tables give its C signature; its
annotations (see `arguments`) say how each input is checked and resolved; what it returns goes to
the C function's outputs, in order, or is the C function's own result if that has none.
A call that may block is a generator.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from enum import Enum, auto
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from cudasim._annotations import evaluate_annotations

Body = TypeVar("Body", bound=Callable[..., Any])
CUDA_13_1, CUDA_13_2 = 13010, 13020


class Needs(Enum):
    NOTHING = auto()
    INIT = auto()
    """A driver call fails before cuInit. A runtime call does that itself."""
    BINDING = auto()
    """Runtime only: the primary context is made current if the thread has none."""
    BINDING_FOR_DEFAULT_STREAM = auto()
    """The same, but only if the call is given a default stream."""
    BINDING_ON_RETRY = auto()
    """The same, but only if the driver would refuse the call's stream: see `needs_binding`."""
    BINDING_UNLESS_EMPTY = auto()
    """The same, but only if the call's first size is not 0."""


class Declaration(NamedTuple):
    body: Callable[..., Any]
    needs: Needs
    optional_outputs: bool = False
    """Whether a null output pointer is allowed."""
    in_callbacks: bool = False
    """Whether a host callback may make the call. For the others, see `in_callbacks.py`."""
    errors: Mapping[Any, int] = MappingProxyType({})
    """What this name reports in place of a status of the body's, or for a class of its errors."""
    since: int | None = None
    """The oldest driver version that has the call, unless all do."""
    unsafe_in_capture: bool = False
    """Whether a capture forbids the call, unless its mode is relaxed."""


DECLARATIONS: dict[str, Declaration] = {}


def driver_call(
    *also: str,
    needs: Needs = Needs.INIT,
    optional_outputs: bool = False,
    in_callbacks: bool = False,
    since: int | None = None,
    unsafe_in_capture: bool = False,
    twin: str = "",
    twin_since: int | None = None,
    twin_needs: Needs = Needs.BINDING,
    twin_errors: dict[int, int] | None = None,
) -> Callable[[Body], Body]:
    """`also` names other forms of the call, and `twin` the runtime calls, that take the same."""

    def declare(body: Body) -> Body:
        evaluate_annotations(body)
        for name in (body.__name__, *also):
            DECLARATIONS[name] = Declaration(
                body, needs, optional_outputs, in_callbacks, {}, since, unsafe_in_capture
            )
        for name in twin.split():
            DECLARATIONS[name] = Declaration(
                body,
                twin_needs,
                optional_outputs,
                in_callbacks,
                twin_errors or {},
                twin_since or since,
                unsafe_in_capture,
            )
        return body

    return declare


def runtime_call(
    *also: str,
    needs: Needs = Needs.BINDING,
    optional_outputs: bool = False,
    in_callbacks: bool = False,
    errors: dict[int, int] | None = None,
    since: int | None = None,
    unsafe_in_capture: bool = False,
) -> Callable[[Body], Body]:
    def declare(body: Body) -> Body:
        evaluate_annotations(body)
        for name in (body.__name__, *also):
            DECLARATIONS[name] = Declaration(
                body, needs, optional_outputs, in_callbacks, errors or {}, since, unsafe_in_capture
            )
        return body

    return declare


def declare_with_parameters(
    name: str, body: Callable[..., Any], parameters: list[inspect.Parameter]
) -> None:
    """For a family of calls whose shared body takes *arguments."""
    declared = functools.partial(body)
    vars(declared)["__signature__"] = inspect.signature(body).replace(parameters=parameters)
    DECLARATIONS[name] = Declaration(
        declared, Needs.BINDING if name.startswith("cuda") else Needs.INIT
    )


def amend(name: str, **changes: Any) -> None:
    """For one call that differs from the family that it was declared with."""
    DECLARATIONS[name] = DECLARATIONS[name]._replace(**changes)


def supported() -> frozenset[str]:
    return frozenset(DECLARATIONS)
