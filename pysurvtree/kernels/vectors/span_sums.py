"""Sums over spans of steps that never subtract, so that a huge value in one span cannot spoil another.

Level k of a table cuts the steps into blocks of 2^k. Every span is the end of an even block and the start of the
next one at some level, so it has two cells: those of its first step and of its last.
"""

from pysurvtree.arrays import Floats
from pysurvtree.kernels.compiler import kernel


@kernel
def accumulate_blocks(table: Floats, towards_the_middle: bool) -> None:
    """Replace the values in each block by their running sums.

    The sums run towards the place where an even block meets the next, or away from it.
    """
    n_levels, n_steps = table.shape
    for level in range(1, n_levels):
        size = 1 << level
        for start in range(0, n_steps, size):
            block = table[level, start : start + size]
            if ((start >> level) & 1 == 0) == towards_the_middle:
                for step in range(1, len(block)):
                    block[step] += block[step - 1]
            else:
                for step in range(len(block) - 2, -1, -1):
                    block[step] += block[step + 1]
