"""A simulated process with no code, bytes or queues, whose calls never block."""

from collections.abc import Callable
from typing import Any

from cudasim._api import Session, entry_points
from cudasim._findings.watch import Trail
from cudasim._model.hollow import NoQueues
from cudasim._settings import Settings


class HollowSession(Session):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, notify=lambda message: None)
        self.process.is_hollow = True
        self.process.scheduler = NoQueues(self, 0, self.machine.timeline)
        self._steps: dict[tuple[str, bool], Callable[..., Any]] = {}

    def trail(self) -> Trail:
        self.calling_thread()
        trail: Trail = self._local.trail
        return trail

    def answer(self, name: str, per_thread: bool, arguments: list[Any]) -> int:
        if (name, per_thread) not in self._steps:
            code, names = entry_points.template(name, per_thread, for_c=False, watched=False)
            scope: dict[str, Any] = names | {"process": self.process}
            exec(code, scope)
            self._steps[name, per_thread] = scope["entry"]
        return int(self.finish(self._steps[name, per_thread](self.calling_thread(), *arguments)))
