"""The distribution of the unknown cells given the known ones, under a vector autoregression.

Row t contributes wₜ‖B [xₜ₋ₚ … xₜ] − b‖² to twice the negative log density, so the precision Q
of the unknown cells, ordered by time, is banded: only cells within p rows of each other meet.
A segment's first p rows have no full past. They follow a random walk that starts near the first
reading, which keeps a leading gap from running away.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapmend.compute import kernel
from gapmend.methods.smoother import band
from gapmend.methods.smoother.dot import LANES, block_dot
from gapmend.record import Bools, Floats, Ints


@dataclass(frozen=True)
class Dynamics:
    """A whitened autoregression of standardised channels: B [xₜ₋ₚ … xₜ] − b ~ N(0, I)."""

    filter: Floats  # B: channels × (p + 1)·channels, oldest lag first
    offset: Floats  # b
    walk_variance: Floats  # of each channel's change over one step

    @property
    def order(self) -> int:
        return len(self.filter.T) // len(self.filter) - 1

    @cached_property
    def by_cell(self) -> Floats:
        """[i, (k, ·)]: how channel i enters the equation k rows later."""
        width = len(self.filter)
        lags = self.filter.reshape(width, -1, width)[:, ::-1]
        return np.ascontiguousarray(lags.transpose(2, 1, 0)).reshape(width, -1)

    @cached_property
    def overlaps(self) -> Floats:
        """[i, d, j, l] = (Bₗ₊dᵀ Bₗ)[i, j]: what one equation adds to Q for cells d rows apart."""
        width, span = len(self.filter), self.order + 1
        columns = self.by_cell.reshape(-1, width)
        products = (columns @ columns.T).reshape(width, span, width, span)
        return _by_diagonal(products)

    @property
    def sharpness(self) -> float:
        """Minus the log of a typical one-step standard deviation, at weight 1."""
        width = len(self.filter)
        return float(np.linalg.slogdet(self.filter[:, -width:])[1] / width)

    def beyond(self, earlier: "Dynamics", share: float) -> "Dynamics":
        """These dynamics, moved on by `share` of the way that they have come from `earlier`."""
        width = len(self.filter)
        # A whitened filter is fixed only up to a rotation, so turn the earlier one to match.
        left, gains, right = np.linalg.svd(
            self.filter[:, -width:] @ np.linalg.inv(earlier.filter[:, -width:])
        )
        turn = left @ right
        # Going on as the filter weakens must stop well short of leaving a direction unconstrained.
        share = min(share, 0.25 / max(1 / gains.min() - 1, 1e-9))
        return Dynamics(
            self.filter + share * (self.filter - turn @ earlier.filter),
            self.offset + share * (self.offset - turn @ earlier.offset),
            self.walk_variance,
        )

    def innovations(self, values: Floats) -> Floats:
        """The whitened one-step errors of a complete record; zero in its first p rows."""
        return _innovations(values, self.filter, self.offset)


def ages(bounds: Ints) -> Ints:
    """How many rows each row lies after the start of its segment."""
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))


class Unknowns:
    """The unknown cells in time order, and the shape of their band at a given order."""

    def __init__(self, known: Bools, bounds: Ints, order: int) -> None:
        self.rows, self.columns = np.divmod(np.flatnonzero(~known), known.shape[1])
        self.ages = ages(bounds)
        before = np.concatenate([[0], np.cumsum(np.bincount(self.rows, minlength=len(known)))])
        segment_stop = np.repeat(bounds[1:], np.diff(bounds))
        reach = before[np.minimum(np.arange(len(known)) + order + 1, segment_stop)]
        heights = reach[self.rows] - np.arange(len(self.rows))
        self.offsets = np.concatenate([[0], np.cumsum(heights)])


class Conditional:
    """The factorised conditional. `guess` is a complete record that agrees with the readings."""

    def __init__(self, model: Dynamics, cells: Unknowns, guess: Floats, weights: Floats) -> None:
        self._cells, self._guess = cells, guess
        full_past = cells.ages >= model.order
        equations = np.concatenate([weights * full_past, np.zeros(2 * model.order + LANES)])
        self._band = np.empty(cells.offsets[-1])
        self._pull = np.empty(len(cells.rows))
        pulls = model.innovations(guess) * equations[: len(guess), None]
        where = (cells.rows, cells.columns, cells.offsets, self._band, self._pull)
        _assemble(*where, model.overlaps, model.by_cell, equations, pulls)
        _add_start(*where, guess, cells.ages, model.order, weights, model.walk_variance)
        band.factorise(self._band, cells.offsets)
        band.solve_lower(self._band, cells.offsets, self._pull)

    def _completed(self, whitened: Floats) -> Floats:
        band.solve_upper(self._band, self._cells.offsets, whitened)
        completed = self._guess.copy()
        completed[self._cells.rows, self._cells.columns] += whitened
        return completed

    def mean(self) -> Floats:
        return self._completed(self._pull.copy())

    def draw(self, rng: np.random.Generator, signs: Floats | None = None) -> Floats:
        noise = rng.standard_normal(len(self._pull))
        return self._completed(
            self._pull + noise * (1 if signs is None else signs[self._cells.columns])
        )

    def variance(self) -> Floats:
        inverse = self._band.copy()
        band.invert_within_band(inverse, self._cells.offsets)
        variance = np.zeros_like(self._guess)
        variance[self._cells.rows, self._cells.columns] = inverse[self._cells.offsets[:-1]]
        return variance


@kernel
def _by_diagonal(products: Floats) -> Floats:
    width, span = products.shape[:2]
    table = np.zeros((width, span, width, (span + LANES - 1) // LANES * LANES))  # for block_dot
    for i in range(width):
        for apart in range(span):
            for j in range(width):
                for lag in range(span - apart):
                    table[i, apart, j, lag] = products[i, lag + apart, j, lag]
    return table


@kernel
def _innovations(values: Floats, filter: Floats, offset: Floats) -> Floats:
    steps, width = values.shape
    flat = values.reshape(-1)
    order = filter.shape[1] // width - 1
    errors = np.zeros((steps, width))
    for t in range(order, steps):
        window = flat[(t - order) * width :]
        for i in range(width):
            total = -offset[i]
            for k in range(filter.shape[1]):
                total += filter[i, k] * window[k]
            errors[t, i] = total
    return errors


@kernel
def _assemble(
    rows: Ints,
    columns: Ints,
    offsets: Ints,
    precision: Floats,
    pull: Floats,
    overlaps: Floats,
    by_cell: Floats,
    weights: Floats,
    weighted_errors: Floats,
) -> None:
    """Write Q, and minus the gradient at the guess."""
    width, span, _, padded = overlaps.shape
    flat_errors = weighted_errors.reshape(-1)
    for a in range(len(rows)):
        row, column = rows[a], columns[a]
        later = flat_errors[row * width : (row + span) * width]
        total = 0.0
        for k in range(len(later)):
            total += by_cell[column, k] * later[k]
        pull[a] = -total
        entries, later_rows, later_columns = (
            precision[offsets[a] : offsets[a + 1]],
            rows[a:],
            columns[a:],
        )
        for below in range(len(entries)):
            apart = later_rows[below] - row
            shared = ((column * span + apart) * width + later_columns[below]) * padded
            blocks = (span - apart + LANES - 1) // LANES
            entries[below] = block_dot(overlaps, shared, weights, row + apart, blocks)


@kernel
def _add_start(
    rows: Ints,
    columns: Ints,
    offsets: Ints,
    precision: Floats,
    pull: Floats,
    guess: Floats,
    ages: Ints,
    order: int,
    weights: Floats,
    walk_variance: Floats,
) -> None:
    """Add the random walk of each segment's first rows, whose start is N(the guess, 1)."""
    for a in range(len(rows)):
        t, i = rows[a], columns[a]
        if ages[t] == 0:
            precision[offsets[a]] += 1.0
        elif ages[t] < order:
            stiffness = weights[t] / walk_variance[i]
            precision[offsets[a]] += stiffness
            pull[a] += stiffness * (guess[t - 1, i] - guess[t, i])
        if t + 1 < len(ages) and 0 < ages[t + 1] < order:
            stiffness = weights[t + 1] / walk_variance[i]
            precision[offsets[a]] += stiffness
            pull[a] += stiffness * (guess[t + 1, i] - guess[t, i])
            for below in range(1, offsets[a + 1] - offsets[a]):
                if rows[a + below] == t + 1 and columns[a + below] == i:
                    precision[offsets[a] + below] -= stiffness
