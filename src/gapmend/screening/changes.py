"""How much a channel usually changes: the yardsticks that all of screening shares."""

import math

import numpy as np

from gapmend.record.record import LARGEST_READING
from gapmend.support.arrays import Bools, Floats, Ints

BLOCK = 24  # readings over which a typical change is taken
HEALTHY = BLOCK // 2  # readings in a row without a jump
PLENTY = 600  # readings that are enough to show a habit
CALM = 5  # readings that make a side of a fault
TYPICAL = 0.75  # the quantile that stands for a typical size
TAIL = 0.1  # the share at either end that may be exceptional
JUMP = 6.0  # times a typical change: about ten standard deviations of white noise
CLEAR = 3.0  # one size is clearly larger than another at this many times


def typical(sizes: Floats) -> float:
    rank = round(TYPICAL * (len(sizes) - 1))
    return float(np.partition(sizes, rank)[rank])


def blocks_of(series: Floats, length: int) -> Floats:
    """A row for each whole block of `length`."""
    return series[: len(series) // length * length].reshape(-1, length)


def middle_of_three(series: Floats) -> Floats:
    """The running median, for all but the first and last."""
    lower, upper = np.minimum(series[:-2], series[2:]), np.maximum(series[:-2], series[2:])
    return np.minimum(np.maximum(series[1:-1], lower), upper)


def resolution(readings: Floats) -> float:
    """The smallest difference between readings; 0 if there are too few levels to tell."""
    levels = np.unique(readings)
    levels = levels[np.abs(levels) < LARGEST_READING]
    if len(levels) < 2:
        return 0.0
    # Rounding noise is judged without the outer levels: an overload code may be 9.9e37.
    outer = math.ceil(TAIL * len(levels)) if len(levels) > 3 else 0
    differences = np.diff(levels)
    return float(differences[differences > 1e-12 * (levels[-1 - outer] - levels[outer])].min())


def jump_thresholds(rows: Ints, readings: Floats, finest: float) -> Floats:
    """The largest believable change over one step, after each reading but the last."""
    changes = np.abs(np.diff(readings)) / np.sqrt(np.diff(rows))
    blocks = np.pad(changes, (0, -len(changes) % BLOCK), mode="symmetric").reshape(-1, BLOCK)
    each = np.sort(blocks, axis=1)[:, int(TYPICAL * BLOCK) - 1]
    around = middle_of_three(np.pad(each, 2, mode="reflect"))
    local = np.maximum(around[:-2], around[2:])  # the more volatile side judges an onset
    moved = changes[changes > 0]
    usual = typical(moved) if len(moved) > len(changes) / 5 else finest
    return np.asarray(
        JUMP * np.maximum(np.repeat(local, BLOCK)[: len(changes)], max(usual, finest))
    )


def jumps_after(rows: Ints, readings: Floats, finest: float) -> Bools:
    """Whether the change after each reading but the last is beyond belief."""
    limits = jump_thresholds(rows, readings, finest) * np.sqrt(np.diff(rows))
    return np.asarray(np.abs(np.diff(readings)) > limits)


def beside(healthy: Ints, start: int, stop: int) -> tuple[Ints, Ints]:
    first, last = np.searchsorted(healthy, [start, stop])
    return healthy[max(first - BLOCK, 0) : first], healthy[last : last + BLOCK]
