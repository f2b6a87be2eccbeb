"""The cycle that a record repeats, found from its gappy readings."""

import numpy as np

from gapmend.methods.baselines import interpolate
from gapmend.record import DAY_SECONDS, YEAR_SECONDS, Floats, Record

DAY = DAY_SECONDS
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
    background = _background(power)

    strengths = {}
    for period in np.divide(CALENDAR_SECONDS, record.step):
        if SHORTEST_PERIOD <= period <= steps / FEWEST_CYCLES:
            peak = _power_at(changes, np.array([period]))[0]
            if peak > CALENDAR_PROMINENCE * background[round(len(changes) / period)]:
                strengths[float(period)] = peak
    if strengths:
        return max(strengths, key=strengths.__getitem__)

    peaks = np.where(power > FREE_PROMINENCE * background, power, 0)
    peaks = peaks[FEWEST_CYCLES : len(changes) // SHORTEST_PERIOD + 1]
    if not peaks.any():
        return None
    nearby = len(changes) / (FEWEST_CYCLES + peaks.argmax() + np.linspace(-0.5, 0.5, 21))
    return float(nearby[_power_at(changes, nearby).argmax()])


def _changes(record: Record) -> Floats:
    """Step-to-step changes, which are free of trend, with jumps clipped and at unit variance."""
    changes = np.nan_to_num(np.diff(interpolate(record), axis=0))
    changes = np.clip(changes, *np.quantile(changes, [0.01, 0.99], axis=0))
    rounding = 1e-9 * np.abs(changes).max(axis=0)  # all that varies along a straight line
    spread = changes.std(axis=0)
    return np.asarray(
        (changes - changes.mean(axis=0)) / np.where(spread > rounding, spread, np.inf)
    )


def _background(power: Floats) -> Floats:
    """The running median of a spectrum."""
    padded = np.pad(power, BACKGROUND_BINS // 2, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, BACKGROUND_BINS)
    return np.asarray(np.median(windows, axis=1))


def _power_at(changes: Floats, periods: Floats) -> Floats:
    waves = np.exp(-2j * np.pi * np.arange(len(changes)) / periods[:, None])
    return np.asarray(np.mean(np.abs(waves @ changes) ** 2, axis=1))
