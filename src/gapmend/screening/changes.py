"""How much a channel usually changes: the yardsticks that all of screening shares."""

import math

import numpy as np

from gapmend.record.record import LARGEST_READING
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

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
    ranked = np.sort(readings)
    ranked = ranked[
        ranked.searchsorted(-LARGEST_READING, "right") : ranked.searchsorted(LARGEST_READING)
    ]
    repeated = ranked[1:] == ranked[:-1]
    levels = ranked[np.append(True, ~repeated)] if repeated.any() else ranked
    if len(levels) < 2:
        return 0.0
    # Rounding noise is judged without the outer levels: an overload code may be 9.9e37.
    outer = math.ceil(TAIL * len(levels)) if len(levels) > 3 else 0
    differences = np.diff(levels)
    real = differences > 1e-12 * (levels[-1 - outer] - levels[outer])
    return float(np.where(real, differences, np.inf).min())


def jumps_and_thresholds(rows: Ints, readings: Floats, finest: float) -> tuple[Bools, Floats]:
    """Whether the change after each reading but the last is beyond belief; and for each `BLOCK` of
    changes, the largest believable one over one step."""
    rows, readings = np.ascontiguousarray(rows), np.ascontiguousarray(readings)
    blocks = _changes(rows, readings).reshape(-1, BLOCK)
    changes = blocks.ravel()[: len(readings) - 1]
    moved = changes if changes.all() else changes[changes > 0]
    usual = typical(moved) if len(moved) > len(changes) / 5 else finest
    blocks.sort(axis=1)
    each = blocks[:, int(TYPICAL * BLOCK) - 1]
    around = middle_of_three(each[_reflected(len(each))])
    local = np.maximum(around[:-2], around[2:])  # the more volatile side judges an onset
    thresholds = JUMP * np.maximum(local, max(usual, finest))
    return _beyond(rows, readings, thresholds), thresholds


def jumps_after(rows: Ints, readings: Floats, finest: float) -> Bools:
    return jumps_and_thresholds(rows, readings, finest)[0]


def _reflected(count: int) -> Ints:
    """The positions 2, 1, 0, 1, 2, …, with two more likewise at the end."""
    period = max(2 * count - 2, 1)
    places = np.arange(-2, count + 2) % period
    return np.minimum(places, period - places)


@kernel
def _changes(rows: Ints, readings: Floats) -> Floats:
    """Their sizes over one step, as for a random walk. Their mirror image fills the last block."""
    count = len(readings) - 1
    changes = np.empty(count + -count % BLOCK)
    for k in range(count):
        changes[k] = abs(readings[k + 1] - readings[k]) / math.sqrt(rows[k + 1] - rows[k])
    for k in range(count, len(changes)):
        place = k % (2 * count)
        changes[k] = changes[min(place, 2 * count - 1 - place)]
    return changes


@kernel
def _beyond(rows: Ints, readings: Floats, thresholds: Floats) -> Bools:
    jumps = np.zeros(len(readings) - 1, np.bool_)
    for k in range(len(jumps)):
        change, threshold = abs(readings[k + 1] - readings[k]), thresholds[k // BLOCK]
        if change > threshold:
            jumps[k] = change > threshold * math.sqrt(rows[k + 1] - rows[k])
    return jumps


def beside(healthy: Ints, start: int, stop: int) -> tuple[Ints, Ints]:
    first, last = np.searchsorted(healthy, [start, stop])
    return healthy[max(first - BLOCK, 0) : first], healthy[last : last + BLOCK]
