"""The distribution of the unknown cells given the known ones, under a vector autoregression.

Row t contributes wₜ‖B [xₜ₋ₚ … xₜ] − b‖² to twice the negative log density, so the precision Q
of the unknown cells, ordered by time, is banded: only cells within p rows of each other meet.
A segment's first p rows have no full past. They follow a random walk that starts near the first
reading, which keeps a leading gap from running away.
"""

import numpy as np

from gapmend.methods.smoother import band
from gapmend.methods.smoother.dynamics import Dynamics
from gapmend.methods.smoother.precision import Unknowns, write_factor, write_right_side
from gapmend.support.arrays import Floats, Ints
from gapmend.support.compute import kernel
from gapmend.support.scratch import aligned
from gapmend.support.simd import LANES, TILE


class Conditional:
    """The factorised conditional. `guess` is a complete record that agrees with the readings.

    Its factor is kept in `space`, which must hold `cells.length` numbers. `errors` are the
    innovations of the guess, if they are at hand.
    """

    def __init__(
        self,
        model: Dynamics,
        cells: Unknowns,
        guess: Floats,
        weights: Floats,
        space: Floats,
        errors: Floats | None = None,
    ) -> None:
        self._cells, self._guess = cells, guess
        self._factor = (space, cells.firsts, cells.origins)
        order = model.order
        errors = model.innovations(guess) if errors is None else errors
        equations, errors = _weighted(errors, weights, cells.ages, order)
        self._right_side = np.zeros(len(cells.firsts) * LANES)
        rows, columns, right_side = cells.rows, cells.columns, self._right_side
        walk = (guess, cells.ages, weights, model.walk_variance)
        extras = write_right_side(rows, columns, model.by_cell, errors, order, right_side, *walk)
        terms = (rows, columns, cells.flat, cells.next_alike, model.overlaps, equations, extras)
        write_factor(terms, *self._factor, right_side)

    def _solved(self, whitened: Floats) -> Floats:
        band.solve_upper(*self._factor, whitened)
        return whitened[:, : len(self._cells.flat)]

    def moved(self, values: Floats, changes: Floats) -> Floats:
        """A copy of `values` with `changes` added to its unknown cells."""
        return _moved(values, self._cells.flat, changes)

    def mean(self) -> Floats:
        return self.moved(self._guess, self._solved(self._right_side[None].copy())[0])

    def mean_and_deviation(
        self, rng: np.random.Generator, signs: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The mean, and how far the unknown cells of a random draw lie from it."""
        whitened = self._right_side[None].repeat(2, axis=0)
        noise = rng.standard_normal(out=whitened[1, : len(self._cells.flat)])
        if signs is not None:
            noise *= signs[self._cells.columns]
        changes, deviation = self._solved(whitened)
        return self.moved(self._guess, changes), deviation

    def variance(self) -> Floats:
        """Uses up the factor, so comes last."""
        firsts = self._cells.firsts
        longest = int((np.arange(len(firsts)) - firsts).max(initial=0)) + 1
        diagonal, work = np.empty_like(self._right_side), aligned(2 * longest * TILE).reshape(2, -1)
        band.inverse_diagonal(*self._factor, diagonal, work)
        del self._factor
        return self.moved(np.zeros_like(self._guess), diagonal)


@kernel
def _weighted(errors: Floats, weights: Floats, ages: Ints, order: int) -> tuple[Floats, Floats]:
    """Each equation's weight, 0 without a full past and for p rows after the last; and w · e."""
    equations, weighted = np.zeros(len(weights) + order), np.empty(errors.shape)
    for t in range(len(errors)):
        equations[t] = weight = weights[t] if ages[t] >= order else 0.0
        for i in range(errors.shape[1]):
            weighted[t, i] = weight * errors[t, i]
    return equations, weighted


@kernel
def _moved(values: Floats, flat: Ints, changes: Floats) -> Floats:
    moved = values.copy()
    cells = moved.reshape(-1)
    for n in range(len(flat)):
        cells[flat[n]] += changes[n]
    return moved
