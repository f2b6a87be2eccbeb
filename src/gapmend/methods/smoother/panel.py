"""A few standardised channels that are modelled together, and the EM steps on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapmend.methods.smoother.conditional import Conditional, Dynamics, Unknowns, ages
from gapmend.methods.smoother.regression import regress
from gapmend.methods.smoother.volatility import moving_sum, row_weights
from gapmend.record import Bools, Floats, Ints


@dataclass(frozen=True)
class State:
    """A completed copy of the panel, and how lively each of its rows is."""

    values: Floats
    weights: Floats


class Panel:
    def __init__(self, start: Floats, known: Bools, bounds: Ints) -> None:
        """`start` holds the readings, with any reasonable guess in the unknown cells."""
        self.start = np.ascontiguousarray(start)
        self.known = np.ascontiguousarray(known)
        self.bounds = bounds
        self.ages = ages(bounds)
        self.share_known = self.known.mean(axis=1)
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

    def first_state(self, walk_variance: Floats) -> State:
        """The start, with liveliness judged by plain differences."""
        errors = self._changes / np.sqrt(walk_variance)
        return State(self.start, row_weights(errors, self.share_known * (self.ages > 0)))

    def conditional(self, model: Dynamics, state: State) -> Conditional:
        return Conditional(model, self.unknowns(model.order), state.values, state.weights)

    def reweighted(self, model: Dynamics, values: Floats) -> State:
        evidence = self.share_known * (self.ages >= model.order)
        return State(values, row_weights(model.innovations(values), evidence))

    def redrawn(self, model: Dynamics, state: State, rng: np.random.Generator) -> State:
        """The E step. A draw, unlike the mean, keeps the noise from collapsing."""
        return self.reweighted(model, self.conditional(model, state).draw(rng))

    def regressed(self, order: int, state: State) -> Dynamics:
        """The M step, on the rows that have a full past and a reading nearby."""
        used = (self.ages >= order) & (moving_sum(self.share_known, order + 1) > 1e-9)
        count = max(self.share_known[used].sum(), 1.0)
        return regress(state.values, order, state.weights * used, count, self.walk_variance)
