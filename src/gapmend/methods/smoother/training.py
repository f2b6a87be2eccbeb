"""Expectation and maximisation for one group of channels."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add

import numpy as np

from gapmend.methods.smoother.dynamics import Dynamics
from gapmend.methods.smoother.moments import Moments
from gapmend.methods.smoother.panel import Panel, State
from gapmend.methods.smoother.regression import regress
from gapmend.support.arrays import Floats
from gapmend.support.compute import side_by_side

MOMENTUM = 0.6
TOLERANCE = 0.02  # change in the log of the one-step error, on a complete record
LEAST_GAIN = 0.01  # likewise, for which a longer memory is kept
TELLING_SHARE = 0.6

Step = Callable[[Panel, State, np.random.Generator], State]


class Training:
    """Stretches of a record, each with its latest completion. They are worked on side by side."""

    def __init__(self, panels: Sequence[Panel], drift: Floats, rng: np.random.Generator) -> None:
        self._panels, self._drift = panels, drift
        self._rngs = [rng, *rng.spawn(len(panels) - 1)]
        rows = [len(panel.known) for panel in panels]
        self._walk = np.average([panel.walk_variance for panel in panels], 0, rows)
        known = float(np.average([panel.known.mean() for panel in panels], 0, rows))
        self._share_known = max(known, 0.01)
        self._states = [panel.first_state(self._walk) for panel in panels]

    def regressed(self, order: int, step: Step | None = None) -> Dynamics:
        """The M step, after a `step` that completes each stretch anew."""

        def moments(n: int) -> Moments:
            if step:
                self._states[n] = step(self._panels[n], self._states[n], self._rngs[n])
            return self._panels[n].moments(order, self._states[n])

        total = reduce(add, side_by_side(moments, range(len(self._panels))))
        # Draws carry the last round's shrinkage, so the more is unknown, the less is added.
        return regress(total, total.rows / self._share_known**0.7, self._walk, self._drift)

    def gains_from(self, order: int, latest: Dynamics) -> bool:
        """Whether a higher order may foretell the rows better than the latest model does."""
        if self._share_known < TELLING_SHARE:  # the rest was drawn from that model
            return True
        gain = self.regressed(order).log_precision - latest.log_precision
        return gain > LEAST_GAIN * self._share_known**2

    def _log_precision(self, model: Dynamics) -> float:
        weights = np.concatenate([state.weights for state in self._states])
        return float(model.log_precision + np.log(weights).mean() / 2)

    def improved(self, order: int, rounds: int, first_step: Step | None = None) -> Dynamics:
        """Up to `rounds` of EM with momentum, until the one-step error stops changing."""
        model = ahead = self.regressed(order, first_step)
        log_precision = self._log_precision(model)
        for _ in range(rounds):
            earlier, before = model, log_precision
            model = self.regressed(order, _drawing_from(ahead))
            log_precision = self._log_precision(model)
            if abs(log_precision - before) < TOLERANCE * self._share_known**2:
                break
            ahead = model.extrapolated(earlier, MOMENTUM)
        return model


def _drawing_from(model: Dynamics) -> Step:
    return lambda panel, state, rng: panel.redrawn(model, state, rng)
