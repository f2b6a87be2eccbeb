"""A covariate's sound readings on its own clock, and what they amount to at other times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import ChunkSizes, excerpt
from gapmend.inputs.covariates.timed_record import Periods, Stored, TimedRecord
from gapmend.record.channel import Alignment, Channel
from gapmend.record.clock import DAY, SECOND
from gapmend.record.record import Record
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Floats, Ints

ENOUGH = 0.75  # of a period must have been read, for a mean
PUNCTUAL = 0.02  # of a step: a time this near a reading's is that reading's
# How much of the period that a value stands for lies after its stamp.
AHEAD = {"before": 0.0, "around": 0.5, "after": 1.0}
VALUE, INTEGRAL, TIME_READ = range(3)


@dataclass(frozen=True, eq=False)
class Series:
    """Readings with no spikes, jumps or resets, and their running integrals over time."""

    channels: tuple[Channel, ...]
    step: int  # nanoseconds
    duty: float  # the share of the time that is logged, which is under 1 for bursts
    stamps: Stored  # never falling
    lengths: Stored  # of the interval that each reading stands for
    sums: Stored  # rows × (VALUE, INTEGRAL, TIME_READ) × parts; see `_parts`
    rain_ahead: int  # a total's interval ends this long after its stamp

    @classmethod
    def of(cls, logged: TimedRecord, duty: float, rain_ahead: int) -> Self:
        stamps = logged.store(_never_falling(map(logged.stamps, logged.blocks())))
        lengths = logged.store(logged.periods(rows).lengths for rows in logged.blocks())
        sums = logged.store(_running_sums(logged.record, lengths))
        return cls(logged.channels, logged.step, duty, stamps, lengths, sums, rain_ahead)

    def at(self, periods: Periods, alignment: Alignment) -> Floats:
        """Rows × channels, with NaN wherever the readings do not settle the value."""
        how, where = alignment.split()
        ahead, spare = AHEAD[where], periods.lengths - self.step
        if how == "mean":
            ends = periods.stamps + np.rint(ahead * spare).astype(np.int64)
            integral, read = self._between(ends - periods.lengths, ends)
            enough = read >= ENOUGH * self.duty * periods.lengths[:, None] / SECOND
            parts = integral / np.where(enough, read, np.nan)
        else:
            parts = self._line(periods.stamps + np.rint((ahead - 0.5) * spare).astype(np.int64))
        values, angles = parts[:, : len(self.channels)], iter(parts.T[len(self.channels) :])
        for column, channel in enumerate(self.channels):
            if channel.kind == "angle":
                turns = np.arctan2(values[:, column], next(angles)) / (2 * np.pi)
                values[:, column] = turns % 1 * channel.turn
            elif channel.kind == "rain":
                values[:, column] = self._total(periods, column)
            elif channel.kind == "status":
                values[:, column] = self._latest(periods.stamps, column)
        return np.asarray(values)

    def _from(self, times: Ints) -> tuple[Ints, Ints]:
        """The first row at or after each time, else the last; and how much later that is."""
        stamps = self.stamps()
        rows = np.minimum(stamps.searchsorted(times), len(stamps) - 1)
        return rows, stamps[rows] - times

    def _between(self, starts: Ints, ends: Ints) -> Floats:
        """The integral over some periods, and the seconds of each that were read."""
        found = []
        for times in (starts, ends):
            rows, later = self._from(times)
            own = self.sums()[rows]
            rest = np.clip(later, 0, self.lengths()[rows])[:, None] / SECOND
            rates = np.nan_to_num(own[:, VALUE]), ~np.isnan(own[:, VALUE])
            found.append(own[:, INTEGRAL:].transpose(1, 0, 2) - rest * np.array(rates))
        return np.asarray(found[1] - found[0])

    def _line(self, times: Ints) -> Floats:
        """Straight lines between readings that follow one another, and never across a gap."""
        slack = round(PUNCTUAL * self.step)
        rows, later = self._from(times - slack)
        later, stamps, values = later - slack, self.stamps(), self.sums()[:, VALUE]
        before, length = np.maximum(rows - 1, 0), self.lengths()[rows]
        follows = (stamps[rows] - stamps[before] == length) & (later > 0)
        share = np.where(follows, later / np.maximum(length, 1), np.nan)[:, None]
        line = values[rows] + share * (values[before] - values[rows])
        return np.where((np.abs(later) <= slack)[:, None], values[rows], line)

    def _total(self, periods: Periods, column: int) -> Floats:
        """Rain since the row before. A reading that spans several periods is shared among them."""
        ends = periods.stamps + DAY * periods.are_dates - self.rain_ahead
        total, read = self._between(ends - periods.lengths, ends)[..., column]
        lost = periods.lengths - read * SECOND
        is_whole = lost <= PUNCTUAL * np.minimum(periods.lengths, self.step)
        return np.where(is_whole, np.maximum(total, 0).round(9), np.nan)

    def _latest(self, times: Ints, column: int) -> Floats:
        """A code holds until the next reading is due."""
        stamps = self.stamps()
        rows = stamps.searchsorted(times + round(PUNCTUAL * self.step), "right") - 1
        holds = (rows >= 0) & (times - stamps[rows] < self.step)
        return np.where(holds, self.sums()[rows, VALUE, column], np.nan)


def _never_falling(blocks: Iterator[Ints]) -> Iterator[Ints]:
    """Stamps with no zone go back with the clocks."""
    latest = np.iinfo(np.int64).min
    for stamps in blocks:
        yield (rising := np.maximum.accumulate(np.maximum(stamps, latest)))
        latest = rising[-1]


def _running_sums(record: Callable[[], Record], lengths: Stored) -> Iterator[Floats]:
    """`Series.sums`, block by block."""
    so_far, start, channels = np.zeros((2, 1)), 0, record().channels
    for values in _screened(record):
        seconds = lengths()[start : start + len(values), None] / SECOND
        parts = _parts(values, channels, seconds)
        added = np.stack([np.nan_to_num(parts), ~np.isnan(parts)], axis=1) * seconds[:, None]
        sums = so_far + np.cumsum(added, axis=0)
        yield np.concatenate([parts[:, None], sums], axis=1)
        so_far, start = sums[-1], start + len(values)


def _parts(values: Floats, channels: tuple[Channel, ...], seconds: Floats) -> Floats:
    """What can be averaged: rain as a rate, and an angle as its sine, with the cosines last."""
    parts, cosines = values.copy(), []
    for column, channel in enumerate(channels):
        if channel.kind == "angle":
            radians = values[:, column] * (2 * np.pi / channel.turn)
            parts[:, column] = np.sin(radians)
            cosines.append(np.cos(radians))
        elif channel.kind == "rain":
            parts[:, column] /= np.where(values[:, column] >= 0, seconds[:, 0], np.nan)
    return np.column_stack([parts, *cosines])


def _screened(record: Callable[[], Record]) -> Iterator[Floats]:
    """The sound readings less their jumps, block by block, each going on from the one before."""
    steps, size = len(record()), ChunkSizes.of(len(record().channels))
    is_angle = np.array([channel.kind == "angle" for channel in record().channels])
    carried = np.zeros(len(is_angle))
    for start in range(0, steps, size.rows):
        first, stop = max(start - size.spacing, 0), min(start + size.rows, steps)
        part = excerpt(record(), first, stop + size.spacing)
        cleaned, own = clean(part), slice(start - first, stop - first)
        jumps = np.diff(cleaned.offsets, axis=0, prepend=0) * ~is_angle
        jumps[part.bounds[:-1]] = 0  # where screening starts afresh
        offsets = carried + np.cumsum(jumps[own], axis=0)
        yield np.where(cleaned.record.known[own], part.values[own] - offsets, np.nan)
        carried = offsets[-1]
