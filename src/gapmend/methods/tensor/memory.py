"""What the tensor knows of time: each channel remembers its own past.

A channel follows Σₗ aₗ xₜ₋ₗ = zₜ with a₀ = 1, and the tensor holds the innovations z: its one-step
errors. A sensor's level, drift and ringing are then carried across a gap by its own readings,
while the other sensors say what happened meanwhile.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapmend.methods.baselines import interpolate
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints

ROUNDS = 2  # of fitting the filter and refilling the gaps with it
REWEIGHTINGS = 2
TAIL = 12.0  # an innovation of √TAIL mean sizes counts half
RIDGE = 1e-3
JITTER = 1e-12
ROWS_FITTED = 30_000  # at most, evenly spread


class PaddedSeries:
    """A standardised record, channel by channel, with `order` unknown rows before each segment."""

    def __init__(self, record: Record, order: int) -> None:
        lengths = np.diff(record.bounds) + order
        self.order = order
        self.age = np.arange(lengths.sum()) - np.repeat(
            np.cumsum(lengths) - lengths + order, lengths
        )
        self.left = np.repeat(np.diff(record.bounds), lengths) - self.age
        self.real = self.age >= 0
        nearest = np.cumsum(self.real) - self.real
        self.lines = np.ascontiguousarray(np.nan_to_num(interpolate(record)).T[:, nearest])
        self.known = np.ascontiguousarray(record.known.T[:, nearest] & self.real)

    def innovations(self, series: Floats, taps: Floats) -> Floats:
        return np.asarray(np.convolve(series, taps)[: len(series)] * self.real)

    def complete(
        self, channel: int, taps: Floats, noise: float, target: Floats | float = 0
    ) -> Floats:
        """The channel with the unknown cells that minimise Σₜ (Σₗ aₗ xₜ₋ₗ − driveₜ)².

        Cells with no reading on one side are also held near the closest one, as N(that, 1).
        """
        from scipy.linalg import solveh_banded

        series, known = self.lines[channel].copy(), self.known[channel]
        cells = np.flatnonzero(~known)
        misfit = np.append(self.innovations(series, taps) - target, np.zeros(self.order))
        band = self._band(cells, taps)
        seen = np.append(0, np.cumsum(known))
        start, stop = cells - self.age[cells], cells + self.left[cells]
        outside = (seen[cells] <= seen[start]) | (seen[cells] == seen[stop])
        band[0] += noise * outside + JITTER * (taps @ taps)
        series[cells] -= solveh_banded(band, np.correlate(misfit, taps)[cells], lower=True)
        return np.asarray(series)

    def _band(self, cells: Ints, taps: Floats) -> Floats:
        """The normal matrix's diagonals: Σₗ aₗ aₗ₊d, over the equations inside the segment."""
        span = len(taps)
        shifted = sliding_window_view(np.append(taps, np.zeros(span)), span)
        sums = np.pad(np.cumsum(taps * shifted, axis=1), ((0, 0), (1, 0)))  # distance × terms
        first, last = np.maximum(-self.age[cells], 0), np.minimum(self.left[cells], span)
        diagonals = []
        for apart in range(min(span, len(cells))):
            distance = np.minimum(cells[apart:] - cells[: len(cells) - apart], span)
            diagonal = sums[distance, last[apart:]] - sums[distance, first[apart:]]
            diagonals.append(np.append(diagonal, np.zeros(apart)))
        return np.array(diagonals[: max(len(cells), 1)])


@dataclass(frozen=True)
class Memory:
    """Each channel's filter a (channels × order + 1), and the usual size of its innovations."""

    taps: Floats
    sizes: Floats

    @classmethod
    def fit(cls, record: Record, order: int) -> Self:
        padded = PaddedSeries(record, order)
        taps, sizes = np.empty((len(padded.lines), order + 1)), np.empty(len(padded.lines))
        for channel, series in enumerate(padded.lines):
            usable = padded.known[channel] & (padded.age >= order)
            for turn in range(ROUNDS):
                if turn:
                    series = padded.complete(channel, taps[channel], sizes[channel] ** 2)
                taps[channel], sizes[channel] = _regress(series, usable, order)
        return cls(taps, sizes)

    @property
    def order(self) -> int:
        return int(self.taps.shape[1]) - 1

    def innovations(self, record: Record) -> Floats:
        """z at each reading, over its usual size; steps × channels."""
        padded = PaddedSeries(record, self.order)
        found = [
            padded.innovations(padded.complete(channel, taps, size**2), taps) / size
            for channel, (taps, size) in enumerate(zip(self.taps, self.sizes, strict=True))
        ]
        return np.where(record.known, np.transpose(found)[padded.real], np.nan)

    def follow(self, record: Record, innovations: Floats) -> Floats:
        """The fill that joins the readings on both sides and comes closest to these innovations."""
        padded = PaddedSeries(record, self.order)
        targets = np.zeros_like(padded.lines)
        targets[:, padded.real] = (innovations * self.sizes).T
        filled = [
            padded.complete(channel, taps, size**2, targets[channel])
            for channel, (taps, size) in enumerate(zip(self.taps, self.sizes, strict=True))
        ]
        return np.asarray(np.transpose(filled)[padded.real])


def _regress(series: Floats, usable: Bools, order: int) -> tuple[Floats, float]:
    """A robust autoregression on the `usable` rows, and the mean size of its errors.

    The next change is regressed on the level and on earlier changes, so that shrinking the
    coefficients leads to a random walk, whose fill is a straight line.
    """
    rows = np.flatnonzero(usable)
    rows = rows[:: 1 + len(rows) // ROWS_FITTED]
    taps = np.zeros(order + 1)
    taps[:2] = 1, -1
    if len(rows) <= order:
        return taps, 1.0
    recent = sliding_window_view(np.diff(series), order)[rows - order, ::-1]
    change, design = recent[:, 0], np.column_stack([series[rows - 1], recent[:, 1:]])
    weights = np.ones(len(rows))
    for _ in range(1 + REWEIGHTINGS):
        weighted = design.T * weights
        normal = weighted @ design
        normal += np.diag(RIDGE * np.diag(normal) + JITTER)
        terms = np.linalg.solve(normal, weighted @ change)
        errors = np.abs(change - design @ terms)
        size = float(np.average(errors, weights=weights)) + 1e-6
        weights = 1 / (1 + (errors / size) ** 2 / TAIL)
    taps[1] -= min(terms[0], 0)  # a level that pushed itself away would explode in a gap
    taps[1:-1] -= terms[1:]
    taps[2:] += terms[1:]
    return taps, size
