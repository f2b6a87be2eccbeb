"""The record as the autoregression sees it: rescaled, and perhaps with its cycle taken out."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.methods.baselines import interpolate
from gapmend.methods.cycles import FEWEST_CYCLES
from gapmend.record import Bools, Floats, Record

BANDS = 8  # of equally many readings, each with its own scale
WARP_POWER = 0.6
CYCLES_EACH_SIDE = 12


@dataclass(frozen=True)
class View:
    """A rising, piecewise linear map from `levels` to `scores` for each channel (by row)."""

    levels: Floats
    scores: Floats
    period: float | None  # in steps

    @classmethod
    def of(cls, record: Record, warp: bool, period: float | None) -> Self:
        """Standardise. A warp also squeezes the levels at which a channel is livelier."""
        knots = [_knots(series[~np.isnan(series)], warp) for series in record.values.T]
        levels, scores = (np.array(each) for each in zip(*knots, strict=True))
        return cls(levels, scores, period)

    def scored(self, record: Record) -> tuple[Floats, Floats | float]:
        """Complete, rescaled values less the cycle, with lines across the gaps; and the cycle."""
        record = record.with_values(_mapped(record.values, self.levels, self.scores)[0])
        values = np.nan_to_num(interpolate(record))
        if self.period is None:
            return values, 0.0
        parts = [
            local_cycle(values[rows], record.known[rows], self.period) for rows in record.segments
        ]
        cycle = np.concatenate(parts)
        return np.nan_to_num(interpolate(record.with_values(record.values - cycle))), cycle

    def restored(self, scores: Floats) -> tuple[Floats, Floats]:
        """Values in the record's units, and how many of those units a score is worth there."""
        return _mapped(scores, self.scores, self.levels)


def _knots(readings: Floats, warp: bool) -> tuple[Floats, Floats]:
    if len(readings) < 2 or np.ptp(readings) == 0:
        readings = np.append(readings, 0.0)[0] + np.array([-1.0, 1.0])
    levels = scores = np.array([readings.min(), readings.max()])
    if warp:
        even = np.linspace(
            levels[0], levels[1], BANDS + 1
        )  # keeps the knots apart where readings repeat
        levels = 0.99 * np.quantile(readings, np.linspace(0, 1, BANDS + 1)) + 0.01 * even
        changes, middles = np.abs(np.diff(readings)), (readings[1:] + readings[:-1]) / 2
        # Each change is shared between the bands whose centres it lies between.
        place = np.interp(middles, (levels[1:] + levels[:-1]) / 2, np.arange(BANDS))
        band = np.minimum(place.astype(np.int64), BANDS - 2)
        bands, shares = np.append(band, band + 1), np.append(band + 1 - place, place - band)
        counts = np.bincount(bands, shares, BANDS) + 1
        liveliness = (
            np.bincount(bands, shares * np.tile(changes, 2), BANDS) + changes.mean()
        ) / counts
        liveliness += 0.05 * changes.mean()
        scores = np.append(0, np.cumsum(np.diff(levels) / liveliness**WARP_POWER))
    scored = np.interp(readings, levels, scores)
    return levels, (scores - scored.mean()) / scored.std()


def _mapped(values: Floats, source: Floats, target: Floats) -> tuple[Floats, Floats]:
    """The piecewise linear map, continued past its ends, and its slope."""
    slopes = np.diff(target) / np.diff(source)
    if source.shape[1] == 2:
        return (values - source[:, 0]) * slopes[:, 0] + target[:, 0], slopes.T
    band = np.sum([values > knot for knot in source.T[1:-1]], axis=0)
    where = (np.arange(len(source)), band)
    return (values - source[where]) * slopes[where] + target[where], slopes[where]


def local_cycle(values: Floats, known: Bools, period: float) -> Floats:
    """Each channel's cycle, averaged over the cycles nearby so that it may change slowly.

    Averaging with alternate signs cancels the cycle and leaves the noise, which says how much of
    each harmonic to keep.
    """
    steps, width = values.shape
    if steps < FEWEST_CYCLES * period:
        return np.zeros_like(values)
    bins = int(period)
    sums = np.cumsum(np.vstack([np.zeros(width), values]), axis=0)
    first = np.clip(np.arange(steps) - bins // 2, 0, steps - bins)
    wiggles = (values - (sums[first + bins] - sums[first]) / bins) * known
    cell = (np.arange(steps) * bins / period + 1e-9).astype(np.int64)  # cycle · bins + phase
    count = cell[-1] // bins + 1
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    totals, counts = np.zeros((2, count * bins, width))
    totals[: len(starts)] = np.add.reduceat(wiggles, starts)
    counts[: len(starts)] = np.add.reduceat(known.astype(np.float64), starts)
    totals, counts = (each.reshape(count, bins, width) for each in (totals, counts))
    signs = 1 - 2 * (np.arange(count) % 2)[:, None, None]
    nearby = _nearby(counts) + 1e-9
    signal, noise = (
        np.fft.rfft(_nearby(each) / nearby, axis=1) for each in (totals, totals * signs)
    )
    power, noise_power = (np.mean(np.abs(each) ** 2, axis=0) for each in (signal, noise))
    beside = np.pad(noise_power[1:], ((3, 2), (0, 0)), mode="edge")
    noise_power = sum(beside[shift : shift + len(power)] for shift in range(5)) / 5
    gain = np.clip(1 - 3 * noise_power / (power + 1e-30), 0, 1)
    gain[0] = 0
    # Past two empty harmonics in a row, any that stands out does so by chance.
    gain[3:] *= np.cumprod((gain[1:-2] > 0) | (gain[2:-1] > 0), axis=0)
    return np.fft.irfft(signal * gain, bins, axis=1).reshape(-1, width)[cell]


def _nearby(table: Floats) -> Floats:
    """Sums along the first axis with weights that fall off slowly, and so span any gap."""
    size, fade = len(table), 1 - 2 / CYCLES_EACH_SIDE
    forward, backward = table.copy(), table.copy()
    for cycle in range(1, size):
        forward[cycle] += fade * forward[cycle - 1]
        backward[size - 1 - cycle] += fade * backward[size - cycle]
    return np.asarray(forward + backward - table + table.mean(axis=0))
