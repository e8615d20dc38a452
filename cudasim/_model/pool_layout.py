"""Where a pool's allocations lie in its one long range, and so how much of that it has to map."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from attrs import Factory, define

from cudasim._model.units import MIB, round_up

if TYPE_CHECKING:
    from cudasim._model.frees import QueuedFree, Tally

    _FreeTest = Callable[[QueuedFree], bool]

GROWTH = 32 * MIB
_LENGTH = GROWTH * GROWTH  # a pebibyte, which no pool reaches
_FIRST_SEARCHED = 64  # the top gaps, so that a fragmented pool is seldom slower than another
_start = attrgetter("start")


class _Gap(NamedTuple):
    start: int
    end: int
    free: QueuedFree | None
    """The latest that made it, until the program has seen that end."""

    def spare(self) -> int:
        """The bytes of the whole steps in it that could be unmapped."""
        if self.free:
            return 0
        return max(self.end - self.end % GROWTH - round_up(self.start, GROWTH), 0)

    def joins(self, above: _Gap) -> bool:
        tallies = self.free and self.free.tally, above.free and above.free.tally
        return self.end == above.start and tallies[0] is tallies[1]


@define(eq=False)
class _Unseen:
    """The gaps that one stream's frees have made."""

    latest: QueuedFree
    gaps: dict[_Gap, QueuedFree] = Factory(dict)
    settled: int = 0
    """None of them has a number as low as this."""


@define(eq=False)
class PoolLayout:
    needed: int = 0
    """The bytes of the steps that hold an allocation, or a free that has not been seen to end."""
    unseen_bytes: int = 0
    _gaps: list[_Gap] = Factory(lambda: [_Gap(0, _LENGTH, None)])
    """In order."""
    _unseen: dict[Tally, _Unseen] = Factory(dict)

    def closed_bytes(self, may_reuse: _FreeTest) -> int:
        """Of the frees that a stream may not have. With a later one, it may have all before it."""
        return sum(
            gap.end - gap.start
            for unseen in self._unseen.values()
            if not may_reuse(unseen.latest)
            for gap, free in unseen.gaps.items()
            if not may_reuse(free)
        )

    def take(self, span: int, may_reuse: _FreeTest) -> tuple[int, list[QueuedFree]]:
        """Gives a low offset where a run of gaps is long enough, and the frees in that run."""
        gaps = self._gaps
        skipped = max(len(gaps) - _FIRST_SEARCHED, 0)
        first, last = self._fitting(skipped, span, may_reuse)
        if skipped and gaps[first].start + span > round_up(gaps[-1].start, GROWTH):
            first, last = self._fitting(0, span, may_reuse)  # rather than start a new step
        offset, top = gaps[first].start, gaps[last]
        reused = [gap.free for gap in gaps[first : last + 1] if gap.free]
        rest = [_Gap(offset + span, top.end, top.free)] if offset + span < top.end else []
        self._replace(first, last + 1, rest)
        return offset, reused

    def vacate(self, start: int, end: int, free: QueuedFree | None) -> None:
        """Neighbours that one stream has freed become one gap, which waits for the last of them."""
        index = bisect_left(self._gaps, start, key=_start)
        self._join(index, index, _Gap(start, end, free))

    def settle(self, last_over: Callable[[Tally], int]) -> bool:
        """Open to all the gaps whose frees are over, and say whether there were any."""
        over = []
        for tally, unseen in self._unseen.items():
            if (number := last_over(tally)) > unseen.settled:
                over += [gap for gap, free in unseen.gaps.items() if free.number <= number]
                unseen.settled = number
        for gap in over:
            index = bisect_left(self._gaps, gap.start, key=_start)
            if self._gaps[index] == gap:  # unless an interrupt has left it behind
                self._join(index, index + 1, gap._replace(free=None))
        return bool(over)

    def _fitting(self, first: int, span: int, may_reuse: _FreeTest) -> tuple[int, int]:
        gaps, last = self._gaps, first
        while True:
            gap = gaps[last]
            if gap.free and not may_reuse(gap.free):
                first = last + 1
            elif gap.end - gaps[first].start >= span:
                return first, last
            elif gap.end != gaps[last + 1].start:
                first = last + 1
            last += 1

    def _join(self, first: int, stop: int, gap: _Gap) -> None:
        gaps, (start, end, free) = self._gaps, gap
        if gap.joins(gaps[stop]):
            end, stop = gaps[stop].end, stop + 1
        if first and gaps[first - 1].joins(gap):
            start, first = gaps[first - 1].start, first - 1
        self._replace(first, stop, [_Gap(start, end, free)])

    def _replace(self, first: int, stop: int, new: Sequence[_Gap]) -> None:
        """In one assignment, so that an interrupt leaves the list whole."""
        old, growth = self._gaps[first:stop], 0
        for gap in old:
            growth += gap.spare()
        for gap in new:
            growth -= gap.spare()
            if gap.free:
                unseen = self._unseen.setdefault(gap.free.tally, _Unseen(gap.free))
                unseen.gaps[gap], unseen.latest = gap.free, max(unseen.latest, gap.free)
                self.unseen_bytes += gap.end - gap.start
        self._gaps[first:stop] = new
        self.needed += growth
        for gap in old:
            if gap.free:
                self.unseen_bytes -= gap.end - gap.start
                gaps = self._unseen[gap.free.tally].gaps
                del gaps[gap]
                if not gaps:
                    del self._unseen[gap.free.tally]
