"""One session's entry points. C holds their addresses, so they are changed in place."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

from cudasim._api import entry_points
from cudasim._locks import holding
from cudasim._signal_check import skip_first_signal_check

_COLLECTOR = {
    "is_collecting": gc.isenabled,
    "stop_collecting": gc.disable,
    "resume_collecting": gc.enable,
}


class Entries:
    def __init__(self, lock: threading.RLock, scope: Callable[[], dict[str, Any]]) -> None:
        self._lock, self._scope = lock, scope
        self._made: dict[tuple[str, bool, bool], FunctionType] = {}

    def get(self, name: str, per_thread: bool, *, for_c: bool) -> Callable[..., Any]:
        key = name, per_thread, for_c
        if key not in self._made:
            entry = self._make(*key)
            # Racing threads must get the one function that `rebind` keeps up to date.
            with holding(self._lock):
                entry.__globals__.update(self._scope())
                self._made.setdefault(key, entry)
        return self._made[key]

    def rebind(self) -> None:
        """To what the scope gives now. Call it with the lock held."""
        scope = self._scope()
        for entry in self._made.values():
            entry.__globals__.update(scope)

    def recompile(self) -> None:
        entry_points.template.cache_clear()
        for key, entry in list(self._made.items()):
            fresh = self._make(*key)
            entry.__globals__.update(fresh.__globals__)
            entry.__code__ = fresh.__code__

    def _make(self, name: str, per_thread: bool, for_c: bool) -> FunctionType:
        """Its scope has yet to be added."""
        is_watched = self._scope()["watch"] is not None
        template = entry_points.template(name, per_thread, for_c, is_watched)
        names: dict[str, Any] = template.names | _COLLECTOR
        exec(template.code, names)
        entry: FunctionType = names["entry"]
        if for_c:
            skip_first_signal_check(entry)
        return entry
