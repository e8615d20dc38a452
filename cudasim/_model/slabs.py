"""Gives addresses to the offsets of a pool, so that memory which is used again is the same."""

from __future__ import annotations

from attrs import Factory, define

from cudasim._model.address_space import Block
from cudasim._model.allocations import Allocation, Heap
from cudasim._model.pool_layout import GROWTH


@define(eq=False)
class Slabs:
    """An allocation must lie in one block, so several blocks may stand for the same step."""

    _heap: Heap
    _steps: dict[Block, range] = Factory(dict)
    _blocks: dict[int, list[Block]] = Factory(dict)
    """By step, oldest first."""

    def allocate(self, offset: int, size: int, keep: int) -> Allocation:
        """A new block takes the place of idle ones, as long as `keep` bytes stay mapped."""
        first, last = offset // GROWTH, (offset + size - 1) // GROWTH
        for block in self._blocks.get(first, ()):
            if last in self._steps[block]:
                break
        else:
            block = self._grow(range(first, last + 1), keep)
        address = block.address + offset - self._steps[block].start * GROWTH
        return self._heap.place(block, address, size)

    def shrink(self, keep: int) -> None:
        """Unmap idle blocks from the top down, but leave at least this much mapped."""
        mapped = sum(block.size for block in self._steps)
        for block in sorted(filter(_is_idle, self._steps), key=lambda it: -self._steps[it].start):
            if mapped - block.size >= keep:
                mapped -= block.size
                self._drop(block)

    def _grow(self, steps: range, keep: int) -> Block:
        """It takes over from the idle blocks in its way, so that a loop soon needs no new ones."""
        in_way = {it: None for step in steps for it in self._blocks.get(step, ()) if _is_idle(it)}
        covered = [steps, *map(self._drop, in_way)]
        steps = range(min(it.start for it in covered), max(it.stop for it in covered))
        self.shrink(keep)
        block = self._heap.new_block(len(steps) * GROWTH)
        block.stays_mapped = True
        self._steps[block] = steps
        for step in steps:
            self._blocks.setdefault(step, []).append(block)
        return block

    def _drop(self, block: Block) -> range:
        steps = self._steps.pop(block)
        for step in steps:
            self._blocks[step].remove(block)
            if not self._blocks[step]:
                del self._blocks[step]
        self._heap.drop(block)
        return steps


def _is_idle(block: Block) -> bool:
    return not (block.starts or block.leaving)
