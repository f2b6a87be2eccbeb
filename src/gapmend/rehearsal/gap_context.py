"""What the readings around a gap say about it, before any method has filled it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.methods.baselines import channel_means, interpolate
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps
from gapmend.record.record import DAY_SECONDS, Record
from gapmend.support.arrays import Bools, Floats, Ints, transposed
from gapmend.support.compute import kernel
from gapmend.support.simd import item

NEAR, FAR = 6, 48  # readings on each side over which volatility is taken
SHOCK = 12.0
WIDEST = 1024


@dataclass(frozen=True)
class Scales:
    """Each channel's yardsticks, which make everything after them free of units."""

    change: Floats  # mean absolute change between neighbouring readings
    resolution: Floats
    level_spacing: Floats  # the spacing of a quantised channel's levels; 0 for any other

    @classmethod
    def of(cls, record: Record, resolution: Floats) -> Self:
        changes = np.abs(np.diff(interpolate(record), axis=0, prepend=np.nan))
        changes[record.bounds[:-1]] = np.nan
        mean = channel_means(record.with_values(np.where(record.known, changes, np.nan)))
        level_spacing = np.array([_level_spacing(series) for series in record.values.T])
        return cls(
            np.where(mean > 0, mean, np.maximum(resolution, 1e-300)), resolution, level_spacing
        )


def _level_spacing(series: Floats) -> float:
    changes = np.abs(np.diff(series[~np.isnan(series)]))
    moves = changes[changes > 1e-9 * changes.max(initial=0)]
    if len(moves) < 30 or len(moves) > 0.97 * len(changes):  # too fine to matter
        return 0.0
    least = np.quantile(moves, 0.05, method="lower")
    spacing = np.median(moves[np.abs(moves / least - 1) < 0.25])
    multiples = moves[moves < 4.5 * spacing] / spacing
    return float(spacing) if np.mean(np.abs(multiples - multiples.round()) < 0.15) > 0.8 else 0.0


def row_activity(record: Record, scales: Scales) -> Floats:
    """For each row, the mean change in the channels that were read; NaN if none was."""
    activity = _mean_changes(np.ascontiguousarray(record.values), 1 / scales.change)
    activity[record.bounds[:-1]] = np.nan
    return activity


@kernel
def _mean_changes(values: Floats, weights: Floats) -> Floats:
    means = np.full(len(values), np.nan)
    for t in range(1, len(values)):
        total = count = 0.0
        for i in range(len(weights)):
            change = abs(values[t, i] - values[t - 1, i]) * weights[i]
            total += 0.0 if np.isnan(change) else change
            count += not np.isnan(change)
        means[t] = total / count if count else np.nan
    return means


@kernel
def _sides(series: Floats, channel: Ints, start: Ints, stop: Ints, limits: Ints) -> Floats:
    """[gap, side]: the nearest reading; mean change near and far; lowest and highest reading;
    and the steps that those extremes were sought in.

    `series` is channels × steps. The extremes span twice the gap's length. NaN: no reading.
    """
    found = np.full((6, 2, len(start)), np.nan)  # so that a choice between sides runs along memory
    steps, column = series.shape[1], -1
    readings, moves = np.zeros(steps + 1), np.zeros(steps + 1)
    rows, before = np.empty(steps + 1, np.int64), np.zeros(steps + 1, np.int64)
    for gap in range(len(start)):
        if channel[gap] != column:  # gaps come channel by channel
            column, count = channel[gap], 0
            for t in range(steps):
                readings[count], rows[count] = series[column, t], t
                count += not np.isnan(series[column, t])
                before[t + 1] = count
            for k in range(count - 1):
                moves[k] = abs(readings[k + 1] - readings[k])
        span = min(max(2 * (stop[gap] - start[gap]), FAR), WIDEST)
        for side in range(2):
            edge = before[stop[gap] if side else start[gap]]
            count = abs(before[limits[gap, side]] - edge)
            if not count:
                continue
            found[0, side, gap] = low = high = readings[edge - 1 + side]
            for place, most in ((1, NEAR), (2, FAR)):
                size, total = min(count - 1, most), 0.0
                first = edge if side else edge - 1 - size
                for k in range(size):
                    total += item(moves, first + k)
                found[place, side, gap] = total / size if size else np.nan
            size = min(count, span)
            first = edge if side else edge - size
            for k in range(size):
                reading = item(readings, first + k)
                low, high = min(low, reading), max(high, reading)
            found[3, side, gap], found[4, side, gap] = low, high
            found[5, side, gap] = (
                rows[first + size - 1] - stop[gap] if side else start[gap] - 1 - rows[first]
            )
    return found.T


@kernel
def _readings_by_phase(known: Bools, phase: Ints, period: int) -> Ints:
    counts = np.zeros((period, known.shape[1]), np.int64)
    for t in range(len(known)):
        for column in range(known.shape[1]):
            counts[phase[t], column] += known[t, column]
    return counts


class GapContext:
    """Some gaps of a record. Amounts are in each channel's typical change."""

    def __init__(self, record: Record, gaps: Gaps, scales: Scales) -> None:
        self.record, self.gaps, self.scales = record, gaps, scales
        self.kinds = gaps.kinds(record.known)
        limits = np.stack(gaps.segment_limits(record.bounds), axis=1)
        series = transposed(record.values)
        series /= scales.change[:, None]
        sides = _sides(series, gaps.channel, gaps.start, gaps.stop, limits)
        lacking = np.flatnonzero(np.isnan(sides[:, :, 1]).any(axis=1))  # an edge has one side only
        sides[lacking] = np.where(np.isnan(sides[lacking]), sides[lacking, ::-1], sides[lacking])
        self.nearest, self.low, self.high = sides[:, :, 0], sides[:, :, 3], sides[:, :, 4]
        self.near, self.far, self.span = (np.nan_to_num(sides[:, :, k], nan=1.0) for k in (1, 2, 5))

    @cached_property
    def distances(self) -> tuple[Floats, Floats]:
        """Steps from each cell back to the last reading and on to the next; infinite if none."""
        gaps, rows = self.gaps, self.gaps.cells[0]
        place = np.arange(len(self.record), dtype=np.float64)
        if self.record.step is None and len(place) > 1:
            place = self.record.elapsed / np.median(np.abs(np.diff(self.record.elapsed)))
        last = np.where(gaps.leading, -np.inf, place[gaps.start - 1])[gaps.owner]
        following = np.where(gaps.trailing, np.inf, place[gaps.stop % len(place)])[gaps.owner]
        return np.clip(place[rows] - last, 1e-6, 1e12), np.clip(following - place[rows], 1e-6, 1e12)

    @cached_property
    def progress(self) -> Floats:
        """How far through its gap each cell lies, from 0 to 1."""
        back, on = self.distances
        return back / (back + on)

    @cached_property
    def depth(self) -> Floats:
        """The variance, in steps, of a random walk pinned at the readings on each side."""
        return self.progress * self.distances[1]

    @cached_property
    def rise(self) -> Floats:
        return np.asarray(self.nearest[:, 1] - self.nearest[:, 0])

    @cached_property
    def steady(self) -> Bools:
        """Gaps × sides: the readings there clearly move the way that the level does across."""
        ranges = self.high - self.low
        long = self.gaps.inner & (self.gaps.length > LONGEST_SHORT_GAP)
        outward = self.rise[:, None] * np.array([-1, 1]) > 0
        backwards = np.where(outward, self.nearest - self.low, self.high - self.nearest)
        return np.asarray((backwards < 0.1 * ranges) & (ranges > 4 * self.near) & long[:, None])

    @cached_property
    def speed_up(self) -> Floats:
        """Where a steady movement enters the gap and is faster across it and faster again after
        it: the rate across over the rate before, less 1. Elsewhere 0."""
        before, after = ((self.high - self.low) / np.maximum(self.span, 1)).T
        after = np.maximum(after, self.near[:, 1] - 2 * self.near[:, 0])  # it may soon be over
        across = np.abs(self.rise) / (self.gaps.length + 1)
        faster = self.steady[:, 0] & (across > 1.3 * before) & (after > 1.1 * across)
        return np.where(faster, across / np.maximum(before, 1e-9) - 1, 0)

    @property
    def accelerating(self) -> Bools:
        return self.speed_up > 0

    @cached_property
    def shock(self) -> Floats:
        """How far the channel may move in a gap where its pace dwarfs that a little further off
        on the calmer side; else 0."""
        finest = (self.scales.resolution / self.scales.change)[self.gaps.channel]
        further = (FAR * self.far - NEAR * self.near) / (FAR - NEAR)
        limit = SHOCK * np.maximum(further.min(axis=1), np.maximum(finest, 1))
        pace = np.maximum(np.abs(self.rise) / self.gaps.length, self.near.max(axis=1))
        # With both sides moving that fast, the gap probably holds a peak.
        steps = np.where(
            self.near.min(axis=1) > limit / 3, np.minimum(2 * self.gaps.length + 2, 10), 0.6
        )
        return np.where(pace > limit, pace * steps, 0)

    @cached_property
    def unseen(self) -> Bools:
        """The gaps at a time of day, or a place in a short cycle, when the channel is never read.

        No rehearsal can show what a model makes of those.
        """
        record, gaps = self.record, self.gaps
        never = np.zeros(len(gaps.owner), dtype=bool)
        if record.step is None:
            return np.zeros(len(gaps), dtype=bool)
        ticks = np.round(record.elapsed / record.step).astype(np.int64)
        for period in {2, 3, 5, round(DAY_SECONDS / record.step)}:
            if 2 <= period <= len(record) / 8:
                phase = ticks % period
                read = _readings_by_phase(record.known, phase, period)
                empty = (read < 0.05 * read.max(axis=0)) & (read.max(axis=0) >= 8)
                empty &= empty.mean(axis=0) > (0.4 if period <= 5 else 0.1)
                if empty.any():
                    never |= empty[phase[gaps.cells[0]], gaps.cells[1]]
        return np.asarray(gaps.total(never) > 0.3 * gaps.length)

    def across(self, sides: Floats) -> Floats:
        """An amount known on both sides of each gap (gaps × 2), interpolated to its cells."""
        left, right = (np.repeat(side, self.gaps.length) for side in sides.T)
        return np.asarray(left + (right - left) * self.progress)

    @cached_property
    def activity(self) -> Floats:
        return row_activity(self.record, self.scales)

    @cached_property
    def _activity_before(self) -> list[Floats]:
        amounts = np.nan_to_num(self.activity), np.isfinite(self.activity)
        return [np.cumsum(np.append(0, each)) for each in amounts]

    def mean_activity(self, start: Ints, stop: Ints) -> Floats:
        """Mean `activity` over ranges of rows; NaN where nothing was read."""
        start, stop = (np.clip(rows, 0, len(self.record)) for rows in (start, stop))
        total, count = self._activity_before
        counts = count[stop] - count[start]
        return np.asarray((total[stop] - total[start]) / np.where(counts, counts, np.nan))

    @cached_property
    def surge(self) -> Floats:
        """For each cell, the other channels' activity over that around its gap."""
        gaps, rows = self.gaps, self.gaps.cells[0]
        reach = np.maximum(gaps.length, 2 * NEAR)
        before = self.mean_activity(gaps.start - reach, gaps.start)
        after = self.mean_activity(gaps.stop, gaps.stop + reach)
        around = self.across(np.stack([before, after], axis=1))
        every = np.arange(len(self.record))
        within = self.mean_activity(every - 3, every + 4)[rows]
        return np.nan_to_num((within + 0.1) / (around + 0.1), nan=1.0)
