"""A few standardised channels that are modelled together, and what a model makes of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gapmend.methods.smoother.conditional import Conditional
from gapmend.methods.smoother.dynamics import Dynamics
from gapmend.methods.smoother.moments import Moments
from gapmend.methods.smoother.precision import Unknowns, ages
from gapmend.methods.smoother.volatility import moving_sum, row_weights
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel
from gapmend.support.scratch import scratch

SHIFTED = 0.25  # the mean error's share of the mean square error


@dataclass(frozen=True)
class State:
    """A completed copy of the panel, and how volatile each of its rows is."""

    values: Floats
    weights: Floats


def with_past(bounds: Ints, order: int) -> tuple[Ints, Bools, Ints]:
    """Put `order` unknown rows before each segment, so that its first rows have equations too.

    Gives the row that each new row copies, which of them are real, and the new bounds.
    """
    lengths = np.diff(bounds)
    added = np.where(lengths > order // 2, order, 0)
    longer = np.append(0, np.cumsum(lengths + added))
    age = ages(longer) - np.repeat(added, lengths + added)
    return np.repeat(bounds[:-1], lengths + added) + np.maximum(age, 0), age >= 0, longer


class Panel:
    def __init__(self, start: Floats, known: Bools, bounds: Ints, tails: float) -> None:
        """`start` holds the readings, with any reasonable guess in the unknown cells."""
        self.start = np.ascontiguousarray(start)
        self.known = np.ascontiguousarray(known)
        self.bounds, self.tails = bounds, tails
        self.ages = ages(bounds)
        self.width = known.shape[1]
        self.readings = self.known @ np.ones(self.width)  # in each row
        self._unknowns: dict[int, Unknowns] = {}
        self._used_rows: dict[int, Bools] = {}
        self._latest: list[tuple[Dynamics, Floats, Floats]] = []

    def unknowns(self, order: int) -> Unknowns:
        if order not in self._unknowns:
            self._unknowns[order] = Unknowns(self.known, self.bounds, order)
        return self._unknowns[order]

    def _innovations(self, model: Dynamics, values: Floats) -> Floats:
        """Successive steps of a fill need the same ones, so the last two are kept."""
        for own_model, own_values, errors in self._latest:
            if own_model is model and own_values is values:
                return errors
        self._latest = [*self._latest[-1:], (model, values, model.innovations(values))]
        return self._latest[-1][2]

    @cached_property
    def _changes(self) -> Floats:
        changes = np.empty_like(self.start)
        np.subtract(self.start[1:], self.start[:-1], out=changes[1:])
        changes[self.bounds[:-1]] = 0
        return changes

    @cached_property
    def walk_variance(self) -> Floats:
        squares = np.einsum("ti,ti->i", self._changes, self._changes)
        return np.asarray(squares / len(self.start) + 1e-12)

    @cached_property
    def signs(self) -> Floats:
        """Which way each channel first moves. Draws follow it, and so mirror with the channel."""
        first = np.argmax(np.abs(self._changes) > 1e-6, axis=0)
        return np.where(self._changes[first, np.arange(self.width)] < 0, -1.0, 1.0)

    def _weights(self, errors: Floats, order: int) -> tuple[Floats, Floats]:
        """The rows' weights, and their `_row_totals`."""
        totals = _row_totals(errors, self.readings, self.ages, order)
        return row_weights(totals[0], totals[1], self.width, self.tails), totals

    def first_state(self, walk_variance: Floats) -> State:
        """The start, with volatility judged by plain differences."""
        return State(self.start, self._weights(self._changes / np.sqrt(walk_variance), 1)[0])

    def recentred(self, model: Dynamics, state: State) -> Dynamics:
        """The model, moved to this panel's levels if its errors here are plainly one-sided.

        A sensor may have been re-zeroed, or have drifted, since the model was fitted.
        """
        errors = self._innovations(model, state.values)
        squares, readings = _row_totals(errors, self.readings, self.ages, model.order)
        weights = state.weights * readings / self.width
        bias = weights @ errors / max(float(weights.sum()), 1e-300)
        if weights.sum() * (bias @ bias) <= SHIFTED * (weights @ squares):
            return model
        return replace(model, offset=model.offset + bias)

    @contextmanager
    def conditional(self, model: Dynamics, state: State) -> Iterator[Conditional]:
        cells, errors = self.unknowns(model.order), self._innovations(model, state.values)
        with scratch(cells.length) as space:
            yield Conditional(model, cells, state.values, state.weights, space, errors)

    def reweighted(self, model: Dynamics, state: State) -> State:
        """The best fill, and the volatility that it shows."""
        with self.conditional(model, state) as conditional:
            mean = conditional.mean()
        return State(mean, self._weights(self._innovations(model, mean), model.order)[0])

    def redrawn(self, model: Dynamics, state: State, rng: np.random.Generator) -> State:
        """The E step. A draw, unlike the mean, keeps the noise from collapsing.

        Its spread is rescaled to what the readings show, which EM alone would take many rounds
        to find.
        """
        with self.conditional(model, state) as conditional:
            mean, deviation = conditional.mean_and_deviation(rng, self.signs)
        weights, (squares, readings) = self._weights(model.innovations(mean), model.order)
        noise_scale = np.sqrt(squares @ state.weights / max(readings.sum(), 1.0))
        return State(conditional.moved(mean, noise_scale * deviation), weights)

    def moments(self, order: int, state: State) -> Moments:
        """Of the rows that have a full past and a reading nearby."""
        if order not in self._used_rows:
            used = (self.ages >= order) & (moving_sum(self.readings, order + 1) > 0)
            self._used_rows[order] = used if used.any() else self.ages >= order
        return Moments.of(state.values, order, state.weights * self._used_rows[order])


@kernel
def _row_totals(errors: Floats, readings: Floats, ages: Ints, order: int) -> Floats:
    """2 × rows: the squared error and the readings of each row that has a full past, else 0."""
    totals = np.zeros((2, len(errors)))
    for t in range(len(errors)):
        if ages[t] >= order:
            square = 0.0
            for i in range(errors.shape[1]):
                square += errors[t, i] ** 2
            totals[0, t], totals[1, t] = square, readings[t]
    return totals
