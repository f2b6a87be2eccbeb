"""How a record becomes a tensor, and that tensor's known entries.

Every layout cuts the record into windows, giving step in the window × channel × window. Runs are
one window each, a cycle's windows follow one another, and a delay embedding's overlap.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

Singles = NDArray[np.float32]
Rows = NDArray[np.int32]
Shape = tuple[int, int, int]
Factors = tuple[Floats, Floats, Floats]

ACTIVE_ROWS = 512  # of the longest factor at any moment of an epoch, so that they stay in cache


@dataclass(frozen=True, eq=False)
class Entries:
    """Known entries. Their rows count through the three factors, stacked in order."""

    shape: Shape
    rows: Rows  # entries × 3
    values: Singles

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def counts(self) -> Ints:
        """The number of entries of each stacked row."""
        counts = np.zeros(sum(self.shape), dtype=np.int64)
        _count(self.rows, counts)
        return counts

    def unfolded(self) -> "Entries":
        """The matrix step × (channel · window), as a tensor whose third factor stays at one.

        That factor has a row for each column, as a single row would make each update wait.
        """
        steps, channels, windows = self.shape
        columns = channels * windows
        column = (self.rows[:, 1] - steps) * windows + self.rows[:, 2] - channels
        rows = np.column_stack([self.rows[:, 0], column, column + columns])
        return Entries((steps, columns, columns), rows, self.values)


@dataclass(frozen=True, eq=False)
class Windows:
    """Window k has the record's row `anchors[k] + i` as its step i, where that is in its range."""

    length: int
    anchors: Ints
    starts: Ints
    stops: Ints

    @classmethod
    def of_runs(cls, record: Record) -> Self:
        starts, stops = record.bounds[:-1], record.bounds[1:]
        return cls(int((stops - starts).max()), starts, starts, stops)

    @classmethod
    def of_cycles(cls, record: Record, period: float) -> Self:
        """One window for each turn of a cycle, in phase with the record's clock."""
        windows = []
        for rows in record.segments:
            clock = ((record.origin or 0) + record.elapsed[rows.start]) / (record.step or 1)
            phase = round(clock, 3) % period
            turns = np.arange(-phase, rows.stop - rows.start + period + 1, period)
            edges = rows.start + np.floor(turns + 0.5).astype(np.int64)
            windows.append(_within(rows, edges[:-1], edges[1:]))
        return cls(int(np.ceil(period)), *np.concatenate(windows, axis=1))

    @classmethod
    def of_delays(cls, record: Record, length: int) -> Self:
        """A window from every step, so that each cell is in `length` of them."""
        windows = []
        for rows in record.segments:
            anchors = np.arange(rows.start + 1 - length, rows.stop)
            windows.append(_within(rows, anchors, anchors + length))
        return cls(length, *np.concatenate(windows, axis=1))

    @property
    def extent(self) -> tuple[int, int]:
        return self.length, len(self.anchors)

    def thinned(self, known: Bools, most: int) -> Self:
        """Evenly spread windows that hold about `most` entries, or fewer."""
        stride = 1 + int(self._counts(known).sum()) // most
        spans = (self.anchors, self.starts, self.stops)
        return type(self)(self.length, *(each[::stride] for each in spans))

    def entries(self, series: Floats, rng: np.random.Generator) -> Entries:
        """The cells of `series` (steps × channels) that are not NaN, in their visiting order.

        The order is random, except that neighbours seldom share a factor's row: the processor can
        then work on several updates at once.
        """
        shape = (self.length, series.shape[1], len(self.anchors))
        singles = np.ascontiguousarray(series, dtype=np.float32)
        room = int(self._counts(~np.isnan(singles)).sum()) + 1
        rows, values = np.empty((room, 3), np.int32), np.empty(room, np.float32)
        spans = np.column_stack([self.anchors, self.starts, self.stops])
        order = np.tile(rng.permutation(max(shape[::2])), 2)
        _gather(singles, spans, self.length, _fibres(shape, rng), order, rows, values)
        return Entries(shape, rows[:-1], values[:-1])

    def _counts(self, known: Bools) -> Ints:
        before = np.append(0, np.cumsum(np.einsum("tc->t", known, dtype=np.int64)))
        return np.asarray(before[self.stops] - before[self.starts])

    def average(self, factors: Factors, known: Bools) -> Floats:
        """The model at every cell, steps × channels: the mean of the windows over it.

        Each window weighs as its count of entries.
        """
        step_factor, channel_factor, window_factor = factors
        sizes = self.stops - self.starts
        window = np.repeat(np.arange(len(sizes)), sizes)
        row = np.arange(len(window)) + (self.stops - np.cumsum(sizes))[window]
        step = row - self.anchors[window]
        weights = self._counts(known)[window] + 1e-3
        shares = weights / np.bincount(row, weights)[row]
        by_row = [
            np.bincount(row, shares * along[step] * across[window], len(known))
            for along, across in zip(step_factor.T, window_factor.T, strict=True)
        ]
        return np.asarray(np.transpose(by_row) @ channel_factor.T)


def _within(rows: slice, anchors: Ints, ends: Ints) -> Ints:
    """Anchors, starts and stops of the windows that reach into a segment."""
    starts, stops = np.maximum(anchors, rows.start), np.minimum(ends, rows.stop)
    return np.array([anchors, starts, stops])[:, starts < stops]


def _fibres(shape: Shape, rng: np.random.Generator) -> Ints:
    """The lines of cells along the longer of steps and windows: channel, other index, head start.

    They are listed along diagonals, so that both indices change from each to the next.
    """
    channels, (fewer, more) = shape[1], sorted(shape[::2])
    turn = np.arange(channels * fewer)
    channel = rng.permutation(channels)[turn % channels]
    other = rng.permutation(fewer)[(turn + turn // np.lcm(channels, fewer)) % fewer]
    return np.column_stack([channel, other, rng.integers(min(more, ACTIVE_ROWS), size=len(turn))])


@kernel
def _gather(
    series: Singles,
    spans: Ints,
    length: int,
    fibres: Ints,
    order: Ints,
    rows: Rows,
    values: Singles,
) -> None:
    """Take a cell from each fibre in turn, going along the longer side in a shuffled order.

    An unknown cell is written too, and then overwritten, which is quicker than a branch.
    """
    channels, count = series.shape[1], 0
    along_steps = length >= len(spans)
    for turn in range(len(order) // 2):
        for fibre in range(len(fibres)):
            channel, fixed = fibres[fibre, 0], fibres[fibre, 1]
            moving = order[turn + fibres[fibre, 2]]
            step, window = (moving, fixed) if along_steps else (fixed, moving)
            row = spans[window, 0] + step
            if spans[window, 1] <= row < spans[window, 2]:
                # Unsigned indices spare the checks for negative ones.
                value, entry = series[np.uint64(row), np.uint64(channel)], np.uint64(count)
                rows[entry, 0] = step
                rows[entry, 1] = length + channel
                rows[entry, 2] = length + channels + window
                values[entry] = value
                count += not np.isnan(value)


@kernel
def _count(rows: Rows, counts: Ints) -> None:
    for entry in range(len(rows)):
        for mode in range(3):
            counts[rows[entry, mode]] += 1
