"""Jumps in level, such as a re-zeroing. Methods see the record without them."""

import numpy as np

from gapmend.screening.changes import BLOCK, CALM, HEALTHY, jumps_after
from gapmend.support.arrays import Bools, Floats, Ints

SHARPNESS = 8.0  # a step is this many times any change over as long a time around it
STEADIER = 3.0  # how much better a steady rate must describe the sides than rest does


def _course(rows: Ints, readings: Floats, last: int) -> tuple[float, float]:
    """The channel's rate around the change after reading `last`, and how far it might be from
    that course by the next reading."""
    spacing = rows[last + 1] - rows[last]
    reach = max(CALM, min(2 * spacing, 8 * BLOCK))
    sides = (slice(max(last + 1 - reach, 0), last + 1), slice(last + 1, last + 1 + reach))
    stretch = max(spacing / min(len(rows[side]) for side in sides), 1)
    resting = stretch * max(np.ptp(readings[side]) for side in sides)
    if min(len(rows[side]) for side in sides) < CALM:
        return 0.0, resting
    rates = [
        np.ptp(rows[side]) ** -1.0 * (readings[side][-1] - readings[side][0]) for side in sides
    ]
    rate = float(np.mean(rates))
    scatter = max(np.ptp(readings[side] - rate * (rows[side] - rows[last])) for side in sides)
    moving = STEADIER * stretch * scatter
    return (rate, moving) if moving < resting else (0.0, resting)


def find_steps(rows: Ints, readings: Floats, finest: float) -> Ints:
    """The positions of the readings after which the level jumps and stays."""
    if len(readings) < 2 * HEALTHY:
        return np.zeros(0, dtype=np.int64)
    jumps = np.flatnonzero(jumps_after(rows, readings, finest)[:-1])
    sizes, doubts = _sizes(rows, readings, jumps)
    return jumps[np.abs(sizes) > SHARPNESS * doubts]


def direction(readings: Floats) -> float:
    """1 if a cumulative channel counts up, and −1 if it counts down, as settlement often does."""
    lag = max(len(readings) // 20, 1)  # long enough to outgrow the noise, seldom across a reset
    return -1.0 if np.sign(readings[lag:] - readings[:-lag]).sum() < 0 else 1.0


def find_resets(readings: Floats, finest: float) -> Ints:
    """The positions of the readings after which a cumulative channel starts again."""
    back = -direction(readings) * np.diff(readings)
    return np.flatnonzero(back > np.maximum(0.5 * np.abs(readings[:-1]), 3 * finest))


def _sizes(rows: Ints, readings: Floats, jumps: Ints) -> tuple[Floats, Floats]:
    rates, doubts = np.reshape([_course(rows, readings, last) for last in jumps], (-1, 2)).T
    return readings[jumps + 1] - readings[jumps] - rates * (rows[jumps + 1] - rows[jumps]), doubts


def unknown_step(progress: Floats) -> Floats:
    """How much of a step has come, this far through a gap that hides its time.

    The least mean error is had by putting it halfway. It is spread a little, as it may be a slip.
    """
    return np.clip(0.5 + 4 * (progress - 0.5), 0, 1)


def step_offsets(
    rows: Ints,
    readings: Floats,
    steps: Ints,
    resets: Ints,
    events: Bools,
    settled: dict[int, float],
) -> Floats:
    """For each row, the sum of the steps so far.

    One of the rows in `events` may say when a step in a gap came. If none does, a step among the
    `resets` comes at the gap's end, so that a total never runs backwards inside it.
    `settled` has the size of some steps, by the row of their event. Across a gap, that is used.
    """
    sizes = np.zeros(len(readings))
    sizes[steps + 1] = _sizes(rows, readings, steps)[0]
    for row, size in settled.items():
        if (after := int(rows.searchsorted(row))) - 1 in steps and rows[after] - rows[
            after - 1
        ] > 1:
            sizes[after] = size
    levels = np.cumsum(sizes)
    offsets = np.interp(np.arange(len(events)), rows, levels)
    for last in steps:
        gap = offsets[rows[last] + 1 : rows[last + 1]]
        come = unknown_step(np.arange(1, len(gap) + 1) / (len(gap) + 1)) * (last not in resets)
        if len(at := np.flatnonzero(events[rows[last] + 1 : rows[last + 1] + 1])) == 1:
            come = np.arange(len(gap)) >= at[0]
        gap[:] = levels[last] + sizes[last + 1] * come
    return np.asarray(offsets)
