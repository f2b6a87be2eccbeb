"""The cycle that a record repeats, found from its gappy readings."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapmend.methods.baselines import interpolate
from gapmend.record.record import DAY_SECONDS, YEAR_SECONDS, Record
from gapmend.support.arrays import Floats

CALENDAR_SECONDS = (DAY_SECONDS, 7 * DAY_SECONDS, YEAR_SECONDS)
FEWEST_CYCLES = 3
SHORTEST_PERIOD = 3
BACKGROUND_BINS = 41
# How far a peak must stand above the spectrum around it. Chance alone gives tall peaks somewhere
# among thousands of frequencies, but seldom at one of the calendar's.
CALENDAR_PROMINENCE = 10.0
FREE_PROMINENCE = 40.0


def dominant_period(record: Record) -> float | None:
    """The strongest cycle's length in steps, or None if no cycle stands out.

    A day, a week or a year is given exactly, so it need not be a whole number of steps.
    Of several segments, the longest is used.
    """
    rows = max(record.segments, key=lambda segment: segment.stop - segment.start)
    steps = rows.stop - rows.start
    if record.step is None or steps <= FEWEST_CYCLES * SHORTEST_PERIOD:
        return None
    changes = _changes(record.window(rows.start, rows.stop))
    power = np.mean(np.abs(np.fft.rfft(changes, axis=0)) ** 2, axis=1)
    around = sliding_window_view(np.pad(power, BACKGROUND_BINS // 2, "reflect"), BACKGROUND_BINS)

    strengths = {}
    for period in np.divide(CALENDAR_SECONDS, record.step):
        if SHORTEST_PERIOD <= period <= steps / FEWEST_CYCLES:
            peak = _power_at(changes, np.array([period]))[0]
            if peak > CALENDAR_PROMINENCE * np.median(around[round(len(changes) / period)]):
                strengths[float(period)] = peak
    if strengths:
        return max(strengths, key=strengths.__getitem__)

    dwarfed = np.count_nonzero(around < power[:, None] / FREE_PROMINENCE, axis=1)
    peaks = np.where(dwarfed > BACKGROUND_BINS // 2, power, 0)
    peaks = peaks[FEWEST_CYCLES : len(changes) // SHORTEST_PERIOD + 1]
    if not peaks.any():
        return None
    nearby = len(changes) / (FEWEST_CYCLES + peaks.argmax() + np.linspace(-0.5, 0.5, 21))
    return float(nearby[_power_at(changes, nearby).argmax()])


def _changes(record: Record) -> Floats:
    """Step-to-step changes, which are free of trend, with jumps clipped and at unit variance."""
    # Columns lie together in memory, for the sorting and the transform.
    changes = np.asfortranarray(np.nan_to_num(np.diff(interpolate(record), axis=0), copy=False))
    changes = np.clip(changes, *np.quantile(changes, [0.01, 0.99], axis=0))
    rounding = 1e-9 * np.abs(changes).max(axis=0)  # all that varies along a straight line
    spread = changes.std(axis=0)
    return np.asarray(
        (changes - changes.mean(axis=0)) / np.where(spread > rounding, spread, np.inf)
    )


def _power_at(changes: Floats, periods: Floats) -> Floats:
    angles = 2 * np.pi * np.arange(len(changes)) / periods[:, None]
    powers = (np.cos(angles) @ changes) ** 2 + (np.sin(angles) @ changes) ** 2
    return np.asarray(powers.mean(axis=1))
