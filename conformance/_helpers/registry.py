"""What a helper is given, and how one is declared."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from attrs import field, frozen

from cudasim.backends import Backend, Result
from cudasim.conformance._display import Aliases

HELPERS: dict[str, Callable[..., Any]] = {}
CALL_BEHIND: dict[str, str] = {}
NAME_THEIR_CALL: set[str] = set()


@frozen
class Request:
    """A CUDA call that is yet to be made, on whichever thread the step names."""

    name: str
    arguments: tuple[Any, ...]
    finish: Callable[[Result], Result] = lambda result: result


@frozen
class Host:
    """The process that a helper acts in."""

    backend: Backend
    folder: Path
    aliases: Aliases
    notes: list[str] = field(factory=list)
    pages: set[int] = field(factory=set)
    """Those that the case has mapped, and so may unmap."""


def helper(function: Callable[..., Any]) -> Callable[..., Any]:
    HELPERS[function.__name__] = function
    return function


def names_its_call(function: Callable[..., Request]) -> Callable[..., Any]:
    """For a helper whose first argument is the name of the call that it makes."""
    NAME_THEIR_CALL.add(function.__name__)
    return helper(function)


def wraps(call: str) -> Callable[[Callable[..., tuple[Any, ...]]], None]:
    """For a helper that gives the arguments of one call, and what to make of its result."""

    def register(prepare: Callable[..., tuple[Any, ...]]) -> None:
        @functools.wraps(prepare)
        def request(*arguments: Any, **keywords: Any) -> Request:
            return Request(call, *prepare(*arguments, **keywords))

        HELPERS[prepare.__name__] = request
        CALL_BEHIND[prepare.__name__] = call

    return register
