"""Where a pool's allocations lie in its one long range, and so how much of that it has to map."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from attrs import Factory, define

from cudasim._model.units import MIB, round_up

if TYPE_CHECKING:
    from cudasim._model.frees import QueuedFree

    _FreeTest = Callable[[QueuedFree], bool]

GROWTH = 32 * MIB
_LENGTH = GROWTH * GROWTH  # a pebibyte, which no pool reaches
_SEARCHED_GAPS = 64  # so that a fragmented pool is no slower than another
_start = attrgetter("start")


class _Gap(NamedTuple):
    start: int
    end: int
    free: QueuedFree | None
    """The latest that made it, until the program has seen that end."""

    def spare(self) -> int:
        """The bytes of the whole steps in it that could be unmapped."""
        return max(self.end - self.end % GROWTH - round_up(self.start, GROWTH), 0)

    def joins(self, above: _Gap) -> bool:
        tallies = self.free and self.free.tally, above.free and above.free.tally
        return self.end == above.start and tallies[0] is tallies[1]


@define(eq=False)
class PoolLayout:
    needed: int = 0
    """The bytes of the steps that hold an allocation, or a free that has not been seen to end."""
    _gaps: list[_Gap] = Factory(lambda: [_Gap(0, _LENGTH, None)])
    """In order."""
    _unseen: dict[_Gap, QueuedFree] = Factory(dict)

    def take(self, span: int, may_reuse: _FreeTest) -> tuple[int, list[QueuedFree]]:
        """Gives the lowest offset where a run of gaps is long enough, and the frees in that run."""
        gaps = self._gaps
        first = last = max(len(gaps) - _SEARCHED_GAPS, 0)
        while True:
            gap = gaps[last]
            if gap.free and not may_reuse(gap.free):
                first = last + 1
            elif gap.end - gaps[first].start >= span:
                break
            elif gap.end != gaps[last + 1].start:
                first = last + 1
            last += 1
        offset = gaps[first].start
        reused = [free for _ in range(first, last + 1) if (free := self._remove(first).free)]
        if offset + span < gap.end:
            self._insert(first, _Gap(offset + span, gap.end, gap.free))
        return offset, reused

    def vacate(self, start: int, end: int, free: QueuedFree | None) -> None:
        """Neighbours that one stream has freed become one gap, which waits for the last of them."""
        gaps, gap = self._gaps, _Gap(start, end, free)
        index = bisect_left(gaps, start, key=_start)
        if gap.joins(gaps[index]):
            end = self._remove(index).end
        if index and gaps[index - 1].joins(gap):
            index -= 1
            start = self._remove(index).start
        self._insert(index, _Gap(start, end, free))

    def settle(self, is_over: _FreeTest) -> bool:
        """Open to all the gaps whose frees are over, and say whether there were any."""
        seen = [gap for gap, free in self._unseen.items() if is_over(free)]
        for gap in seen:
            self._remove(bisect_left(self._gaps, gap.start, key=_start))
            self.vacate(gap.start, gap.end, None)
        return bool(seen)

    def _insert(self, index: int, gap: _Gap) -> None:
        self._gaps.insert(index, gap)
        if gap.free:
            self._unseen[gap] = gap.free
        else:
            self.needed -= gap.spare()

    def _remove(self, index: int) -> _Gap:
        gap = self._gaps.pop(index)
        if gap.free:
            del self._unseen[gap]
        else:
            self.needed += gap.spare()
        return gap
