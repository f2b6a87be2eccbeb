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

    def unknowns(self, order: int) -> Unknowns:
        if order not in self._unknowns:
            self._unknowns[order] = Unknowns(self.known, self.bounds, order)
        return self._unknowns[order]

    @cached_property
    def _changes(self) -> Floats:
        return np.diff(self.start, axis=0, prepend=self.start[:1]) * (self.ages > 0)[:, None]

    @cached_property
    def walk_variance(self) -> Floats:
        return np.asarray(np.mean(self._changes**2, axis=0) + 1e-12)

    @cached_property
    def signs(self) -> Floats:
        """Which way each channel first moves. Draws follow it, and so mirror with the channel."""
        first = np.argmax(np.abs(self._changes) > 1e-6, axis=0)
        return np.where(self._changes[first, np.arange(self.width)] < 0, -1.0, 1.0)

    def _weights(self, errors: Floats, order: int) -> tuple[Floats, Floats]:
        """The rows' weights, and their squared errors."""
        full_past = self.ages >= order
        squares = np.einsum("ti,ti->t", errors, errors) * full_past
        return row_weights(squares, self.readings * full_past, self.width, self.tails), squares

    def first_state(self, walk_variance: Floats) -> State:
        """The start, with volatility judged by plain differences."""
        return State(self.start, self._weights(self._changes / np.sqrt(walk_variance), 1)[0])

    def recentred(self, model: Dynamics, state: State) -> Dynamics:
        """The model, moved to this panel's levels if its errors here are plainly one-sided.

        A sensor may have been re-zeroed, or have drifted, since the model was fitted.
        """
        weights = state.weights * (self.ages >= model.order) * self.readings / self.width
        errors = model.innovations(state.values)
        bias = weights @ errors / max(float(weights.sum()), 1e-300)
        if weights.sum() * (bias @ bias) <= SHIFTED * np.einsum(
            "t,ti,ti->", weights, errors, errors
        ):
            return model
        return replace(model, offset=model.offset + bias)

    @contextmanager
    def conditional(self, model: Dynamics, state: State) -> Iterator[Conditional]:
        cells = self.unknowns(model.order)
        with scratch(cells.length) as space:
            yield Conditional(model, cells, state.values, state.weights, space)

    def reweighted(self, model: Dynamics, state: State) -> State:
        """The best fill, and the volatility that it shows."""
        with self.conditional(model, state) as conditional:
            mean = conditional.mean()
        return State(mean, self._weights(model.innovations(mean), model.order)[0])

    def redrawn(self, model: Dynamics, state: State, rng: np.random.Generator) -> State:
        """The E step. A draw, unlike the mean, keeps the noise from collapsing.

        Its spread is rescaled to what the readings show, which EM alone would take many rounds
        to find.
        """
        with self.conditional(model, state) as conditional:
            mean, deviation = conditional.mean_and_deviation(rng, self.signs)
        weights, squares = self._weights(model.innovations(mean), model.order)
        freedom = float(self.readings @ (self.ages >= model.order))
        noise_scale = np.sqrt(squares @ state.weights / max(freedom, 1.0))
        return State(conditional.moved(mean, noise_scale * deviation), weights)

    def moments(self, order: int, state: State) -> Moments:
        """Of the rows that have a full past and a reading nearby."""
        used = (self.ages >= order) & (moving_sum(self.readings, order + 1) > 0)
        if not used.any():
            used = self.ages >= order
        return Moments.of(state.values, order, state.weights * used)
