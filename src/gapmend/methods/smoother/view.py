"""The record as the autoregression sees it: rescaled, and perhaps with its cycle taken out."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gapmend.methods.baselines import interpolate
from gapmend.methods.cycles import FEWEST_CYCLES
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

BANDS = 8  # of equally many readings, each with its own scale
WARP_POWER = 0.6
CYCLES_EACH_SIDE = 12
MOST_HARMONICS = 10


@dataclass(frozen=True)
class View:
    """A rising, piecewise linear map from `levels` to `scores` for each channel (by row)."""

    levels: Floats
    scores: Floats
    period: float | None  # in steps

    @classmethod
    def of(cls, record: Record, warp: bool, period: float | None) -> Self:
        """Standardise. A warp also squeezes the levels at which a channel is more volatile."""
        knots = [_knots(series[~np.isnan(series)], warp) for series in record.values.T]
        levels, scores = (np.array(each) for each in zip(*knots, strict=True))
        return cls(levels, scores, period)

    def scored(self, record: Record) -> tuple[Floats, Floats | float]:
        """Complete, rescaled values less the cycle, with lines across the gaps; and the cycle."""
        readings = np.ascontiguousarray(record.values)
        record = record.with_values(_mapped(readings, self.levels, self.scores, False)[0])
        values = _with_lines(record)
        if self.period is None:
            return values, 0.0
        parts = [
            local_cycle(values[rows], record.known[rows], self.period) for rows in record.segments
        ]
        cycle = np.concatenate(parts)
        return _with_lines(record.with_values(record.values - cycle)), cycle

    def restored(self, scores: Floats) -> tuple[Floats, Floats]:
        """Values in the record's units, and how many of those units a score is worth there."""
        return _mapped(scores, self.scores, self.levels, True)


def _with_lines(record: Record) -> Floats:
    values = interpolate(record)
    return np.nan_to_num(values) if np.isnan(values[record.bounds[:-1]]).any() else values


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
        volatility = (
            np.bincount(bands, shares * np.tile(changes, 2), BANDS) + changes.mean()
        ) / counts
        volatility += 0.05 * changes.mean()
        scores = np.append(0, np.cumsum(np.diff(levels) / volatility**WARP_POWER))
    scored = np.interp(readings, levels, scores)
    return levels, (scores - scored.mean()) / scored.std()


@kernel
def piecewise_linear(value: float, source: Floats, target: Floats, i: int) -> tuple[float, float]:
    """A value of channel i through the map, which goes on past its ends, and the slope there."""
    band = 0
    for knot in range(1, source.shape[1] - 1):
        band += value > source[i, knot]
    slope = (target[i, band + 1] - target[i, band]) / (source[i, band + 1] - source[i, band])
    return (value - source[i, band]) * slope + target[i, band], slope


@kernel
def _mapped(values: Floats, source: Floats, target: Floats, sloped: bool) -> tuple[Floats, Floats]:
    """The slopes are one row for all, unless they are wanted and vary."""
    each_row = sloped and source.shape[1] > 2
    mapped, slopes = np.empty(values.shape), np.empty((len(values) if each_row else 1, len(source)))
    for t in range(len(values)):
        for i in range(len(source)):
            mapped[t, i], slopes[t * each_row, i] = piecewise_linear(
                values[t, i], source, target, i
            )
    return mapped, slopes


def local_cycle(values: Floats, known: Bools, period: float) -> Floats:
    """Each channel's cycle, averaged over the cycles nearby so that it may change slowly.

    Averaging with alternate signs cancels the cycle and leaves the noise, which says how much of
    each harmonic to keep. Past two empty harmonics in a row, any more would be chance.
    """
    steps, width = values.shape
    cycle = np.zeros_like(values)
    if steps < FEWEST_CYCLES * period:
        return cycle
    span, turns = round(period), np.arange(steps) / period
    sums = np.cumsum(np.vstack([np.zeros(width), values]), axis=0)
    first = np.clip(np.arange(steps) - span // 2, 0, steps - span)
    detrended = (values - (sums[first + span] - sums[first]) / span) * known
    starts = np.flatnonzero(np.diff(np.floor(turns + 1e-9), prepend=-1))
    counts = _nearby(np.add.reduceat(known.astype(np.float64), starts)) + 1e-9
    signs = 1 - 2 * (np.arange(len(starts)) % 2)[:, None]
    place = np.clip(turns - 0.5, 0, len(starts) - 1.000001)
    misses, known = np.zeros(width), np.ascontiguousarray(known)
    wave = first_wave = np.exp(2j * np.pi * turns)
    for harmonic in range(1, min(MOST_HARMONICS, (span - 1) // 2) + 1):
        live = np.flatnonzero(misses < 2)
        if not len(live):
            break
        wave = wave * first_wave if harmonic > 1 else wave
        totals = _turn_totals(detrended, live, wave, starts)
        signal, noise = (_nearby(each) / counts[:, live] for each in (totals, totals * signs))
        power, noise_power = (np.mean(np.abs(each) ** 2, axis=0) for each in (signal, noise))
        gain = np.maximum(1 - 3 * noise_power / (power + 1e-30), 0)
        misses[live] = np.where(gain > 0, 0, misses[live] + 1)
        _move_harmonic(detrended, cycle, known, live, 2 * gain * signal, wave, place)
    return cycle


@kernel
def _turn_totals(values: Floats, columns: Ints, wave: NDArray[Any], starts: Ints) -> NDArray[Any]:
    """Turns × columns: the sum of the values times the wave's conjugate."""
    totals, turn = np.zeros((len(starts), len(columns)), np.complex128), 0
    for t in range(len(values)):
        turn += turn + 1 < len(starts) and t == starts[turn + 1]
        for k in range(len(columns)):
            totals[turn, k] += values[t, columns[k]] * wave[t].conjugate()
    return totals


@kernel
def _move_harmonic(
    rest: Floats,
    cycle: Floats,
    known: Bools,
    columns: Ints,
    amplitudes: NDArray[Any],
    wave: NDArray[Any],
    place: Floats,
) -> None:
    """From the `rest` to the `cycle`. The amplitudes of successive turns are joined by lines."""
    for t in range(len(rest)):
        before, share = int(place[t]), place[t] % 1
        for k, i in enumerate(columns):
            amplitude = amplitudes[before, k] * (1 - share) + amplitudes[before + 1, k] * share
            term = (amplitude * wave[t]).real
            cycle[t, i] += term
            rest[t, i] -= term * known[t, i]


def _nearby(table: NDArray[Any]) -> NDArray[Any]:
    """Sums along the first axis with weights that fall off slowly, and so span any gap."""
    forward, backward = table.copy(), table.copy()
    shift, fade = 1, 1 - 2 / CYCLES_EACH_SIDE
    while shift < len(table):  # each pass doubles the reach of the fading sums
        forward[shift:] += fade**shift * forward[:-shift]
        backward[:-shift] += fade**shift * backward[shift:]
        shift *= 2
    return np.asarray(forward + backward - table + table.mean(axis=0))
