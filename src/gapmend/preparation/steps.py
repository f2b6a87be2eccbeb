"""Jumps in level, such as a re-zeroing. Methods see the record without them."""

import numpy as np

from gapmend.preparation.screening import BLOCK, CALM, HEALTHY, jumps_after
from gapmend.record import Floats, Ints

SHARPNESS = 8.0  # a step is this many times any change over as long a time around it


def find_steps(rows: Ints, readings: Floats, finest: float) -> Ints:
    """The positions of the readings after which the level jumps and stays."""
    if len(readings) < 2 * HEALTHY:
        return np.zeros(0, dtype=np.int64)
    changes, spacing = np.abs(np.diff(readings)), np.diff(rows)
    found = []
    for last in np.flatnonzero(jumps_after(rows, readings, finest)):
        reach = max(CALM, min(2 * spacing[last], 8 * BLOCK))
        before, after = readings[max(last + 1 - reach, 0) : last + 1], readings[last + 1 :][:reach]
        stretch = max(spacing[last] / max(min(len(before), len(after)), 1), 1)
        if len(after) > 1 and changes[last] > SHARPNESS * stretch * max(
            np.ptp(before), np.ptp(after)
        ):
            found.append(last)
    return np.array(found, dtype=np.int64)


def step_offsets(rows: Ints, readings: Floats, steps: Ints, length: int) -> Floats:
    """For each of `length` rows, the sum of the steps so far; a ramp where a gap hides one."""
    sizes = np.zeros(len(readings))
    rates = np.diff(readings) / np.diff(rows)
    for last in steps:
        beside = np.concatenate([rates[max(last - CALM, 0) : last], rates[last + 1 :][:CALM]])
        drift = np.median(beside) if len(beside) and rows[last + 1] - rows[last] <= CALM else 0.0
        sizes[last + 1] = (rates[last] - drift) * (rows[last + 1] - rows[last])
    return np.asarray(np.interp(np.arange(length), rows, np.cumsum(sizes)))
