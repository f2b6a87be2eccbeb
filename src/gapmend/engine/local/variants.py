"""Many fills of one long gap from its drivers, and their errors on like gaps near it.

    fill = βᵀ drivers + the residual, carried in from the readings beside the gap

A variant is a regression and a way to carry its residual. The first is the straight line. For a gap
at an end of the record the trials are forecasts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.engine.local.regression import drivers_and_target, residual_weights
from gapmend.engine.local.window import GapWindow
from gapmend.support.arrays import Bools, Floats, Ints

FEWEST_TRIALS, MOST_TRIALS = 3, 8
SCORED_ROWS = 40  # of a trial gap
UNREST = 3.0  # times what is usual beside the trials


@dataclass(frozen=True, eq=False)
class Variants:
    """Arrays by block have the real gap first, and then the trials, the nearest first."""

    window: GapWindow
    blocks: Ints
    known: Bools  # by block and row, as is `series`
    series: Floats  # the drivers, then the target
    weights: Floats  # blocks × series × fits, which give the residual
    borders: Floats  # blocks × `_borders` × fits: the residual beside the gap

    @classmethod
    def of(cls, window: GapWindow, neighbours: Ints) -> Self | None:
        """None where too few gaps can be tried."""
        known = window.known & window.usable(neighbours)
        if len(trials := _trial_blocks(window, known)) < FEWEST_TRIALS:
            return None
        blocks = np.append(window.own, trials)
        series, counts = drivers_and_target(window, neighbours)
        weights = residual_weights(window, series, known, blocks, counts)
        borders = _borders(window, series, known, blocks) @ weights
        return cls(window, blocks, known[blocks], series[blocks], weights, borders)

    @property
    def ways(self) -> int:
        return 4 - all(self.window.sides)

    @property
    def rows(self) -> Ints:
        """Those of a trial gap that are scored."""
        return np.arange(0, self.window.length, self.window.length // SCORED_ROWS + 1)

    @property
    def scored(self) -> Bools:
        """Trials × rows."""
        return self.known[1:, self.window.inside.start + self.rows]

    def _errors(self, blocks: slice, rows: Ints) -> Floats:
        residuals = self.series[blocks, self.window.inside.start + rows] @ self.weights[blocks]
        carried = _carriers(self.window, rows)[: self.ways] @ self.borders[blocks, None]
        return np.concatenate([residuals - way for way in carried.swapaxes(0, 1)], axis=2)

    @cached_property
    def errors(self) -> Floats:
        """Trials × rows × variants: the target less each fill."""
        return self._errors(np.s_[1:], self.rows)

    @cached_property
    def fills(self) -> Floats:
        """The real gap's rows × variants."""
        window = self.window
        errors = self._errors(np.s_[:1], np.arange(window.length))[0]
        return np.asarray(window.target[window.own, window.inside, None] - errors)

    @property
    def misses(self) -> Floats:
        """Blocks × fits: how far the residual moves across the gap."""
        one, few = (self.borders[:, 3 + k] - self.borders[:, k] for k in range(2))
        # A movement just outside the gap shows in the mean of a few readings, and not in one.
        return np.where(np.abs(one) < np.abs(few) / UNREST, one, few)

    @property
    def closing(self) -> Floats:
        """Blocks × variants: the miss, less an allowance for a fill far from the line."""
        fills = (self.fills[None], self.errors)
        strays = np.vstack([np.abs(each - each[..., :1]).mean(axis=1) for each in fills])
        misses = np.abs(self.borders[:, 4] - self.borders[:, 1])
        misses = np.maximum(misses - strays[:, : misses.shape[1]] / 2, 0)
        # Only the fits to changes have not seen the two levels, so they speak for their twins.
        return np.tile(np.split(misses, 2, axis=1)[1], 2 * self.ways)

    @cached_property
    def unrest(self) -> Floats:
        """Blocks × variants: how much more than usual the residual moves beside the gap.

        A fit that fails there will fail in the gap, and the more so if it leans on those readings.
        """
        moves = sum(np.abs(side - side[:, :1]) for side in np.split(self.borders, 2, axis=1))
        excess = np.maximum(moves - UNREST * np.median(moves, axis=0), 0) / 2
        excess = excess[:, np.arange(self.ways) % 3] + excess[:, 2:] / 2
        return np.asarray(excess.reshape(len(self.blocks), -1))

    def roughness(self, shares: Floats) -> Floats:
        """For each block, the mean change of the mixed residual beside the gap."""
        beside = np.delete(self.series, self.window.inside, axis=1)
        by_fit = shares.reshape(len(shares), self.ways, -1).sum(axis=1)[..., None]
        residuals = beside[:, :: self.window.length // SCORED_ROWS + 1] @ (self.weights @ by_fit)
        return np.asarray(np.abs(np.diff(residuals, axis=1)).mean(axis=(1, 2)))


def _trial_blocks(window: GapWindow, known: Bools) -> Ints:
    """The nearest blocks whose gap is mostly read, and has readings beside it."""
    start, stop, (before, after) = window.inside.start, window.inside.stop, window.sides
    fit = known[:, start:stop].mean(axis=1) > 0.6
    fit &= known[:, :start].any(axis=1) | (not before)
    fit &= known[:, stop:].any(axis=1) | (not after)
    if not (before and after):  # a forecast needs something to learn from
        order = 1 if before else -1
        fit &= np.cumsum(known.mean(axis=1)[::order])[::order] > FEWEST_TRIALS - 0.5
    blocks = np.flatnonzero(fit)
    return blocks[np.argsort(np.abs(blocks - window.own), kind="stable")][:MOST_TRIALS]


def _borders(window: GapWindow, series: Floats, known: Bools, blocks: Ints) -> Floats:
    """Blocks × 6 × series: before each gap and after it, the mean of 1, a few and many readings."""
    known, size = known.copy(), known.shape[1]
    known[window.own] = window.known[window.own]
    read = np.flatnonzero(known)
    readings = series.reshape(known.size, -1)[read]
    sums = np.vstack([np.zeros(readings.shape[1]), np.cumsum(readings, axis=0)])
    spans, means = window.spans, []
    for edge, reach in ((window.inside.start, -spans), (window.inside.stop, spans)):
        near = np.searchsorted(read, blocks * size + edge)[:, None]
        far = np.clip(near + reach, 0, len(read))
        means.append((sums[far] - sums[near]) / np.where(far == near, 1, far - near)[..., None])
    return np.hstack([means[k if window.sides[k] else 1 - k] for k in range(2)])


def _carriers(window: GapWindow, rows: Ints) -> Floats:
    """Ways × rows × `_borders`.

    Three are lines between means, with the nearest readings' excess fading. With readings on one
    side only, a fourth goes on at their rate.
    """
    distances = np.array([rows + 1.0, window.length - rows])
    lines = np.array(window.sides)[:, None] / distances
    lines /= lines.sum(axis=0)
    ways = np.zeros((4, len(rows), 2, 3))
    for way, decay in enumerate((np.inf, 1.0, window.length / 6)):
        near = np.exp(-distances / decay)
        ways[way, ..., way] += (lines * (1 - near)).T
        ways[way, ..., 0] += (lines * near).T
    rates = (distances * lines).T / ((window.spans[1] - 1) / 2)
    ways[3, ..., 0], ways[3, ..., 1] = lines.T + rates, -rates
    return ways.reshape(4, len(rows), 6)
