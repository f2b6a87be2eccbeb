"""The one training loop: a start, epochs of either kind, the stopping rules and divergence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gapmend.methods.tensor import kernels
from gapmend.methods.tensor.entries import Entries, Factors
from gapmend.methods.tensor.factors import Grouped, Stack
from gapmend.methods.tensor.starts import long_mode, start
from gapmend.support.arrays import Bools, Floats
from gapmend.support.errors import FitError
from gapmend.support.simd import LANES

Epoch = Callable[[int], float]  # runs the epoch of this number, and gives its training RMSE

# Training errors over the error of the start, which predicts zero.
RUNAWAY = 100.0  # in any epoch
WORST_ACCEPTED = 1.5  # in the best one


@dataclass(frozen=True)
class Descent:
    """Per-entry gradient steps: RMSprop if `gamma` is given, otherwise plain."""

    rates: Floats  # η of each factor
    ridges: Floats  # λ of each factor
    decay: float
    gamma: float | None = None
    delta: float = 0.0

    @property
    def cause(self) -> str:
        return f"the rate {self.rates.max():.3g} is too high for these readings. Lower `rate`"

    def prepare(self, stack: Stack, entries: Entries) -> Epoch:
        ridges = stack.per_element(self.ridges)
        rule = (self.gamma or 0.0, self.delta, self.gamma is not None)
        vectors = (0,) * (stack.state.shape[2] // LANES)

        def epoch(number: int) -> float:
            rates = stack.per_element(self.rates * self.decay**number)
            arrays = (stack.state, entries.rows, entries.values, rates, ridges)
            return float(np.sqrt(kernels.descend(*arrays, *rule, vectors) / len(entries)))

        return epoch


@dataclass(frozen=True)
class Alternation:
    """Exact ridge solves for one factor after another."""

    ridges: Floats

    @property
    def cause(self) -> str:
        return f"the ridge {self.ridges.min():.3g} is too low for these readings. Raise `ridge`"

    def prepare(self, stack: Stack, entries: Entries) -> Epoch:
        first = long_mode(entries, stack.free)
        groups = [Grouped.of(entries, (first + turn) % 3) for turn in range(3)]

        def epoch(number: int) -> float:
            for grouped in groups:
                stack.solve(grouped, self.ridges[grouped.mode])
            return stack.rmse(entries)

        return epoch


@dataclass(frozen=True)
class Stopping:
    epochs: int
    tolerance: float  # stop when the score changes by less than this
    patience: int  # stop this many epochs after the best

    def reached(self, curve: list[float]) -> bool:
        settled = len(curve) > 1 and abs(curve[-1] - curve[-2]) < self.tolerance
        stale = len(curve) - 1 - int(np.argmin(curve)) >= self.patience
        return settled or stale or len(curve) >= self.epochs


def train(
    entries: Entries,
    validation: Entries | None,
    free: Bools,
    solver: Descent | Alternation,
    stopping: Stopping,
    rng: np.random.Generator,
) -> tuple[Factors, Floats]:
    """The factors of the best epoch, and each epoch's RMSE, on `validation` if given."""
    size = float(
        np.sqrt(np.einsum("n,n", entries.values, entries.values, dtype=float) / len(entries))
    )
    stack = start(entries, free, size, rng)
    epoch = solver.prepare(stack, entries)
    curve: list[float] = []

    def check(error: float, limit: float) -> None:
        if not error <= limit * size:
            growth = (
                f"{error / size:.3g} times the readings' size" if error < np.inf else "infinity"
            )
            raise FitError(
                f"The factorisation diverged: by epoch {len(curve)} its error had grown to "
                f"{growth}, as {solver.cause}, or leave it unset to have it chosen."
            )

    while not curve or not stopping.reached(curve):
        error = epoch(len(curve))
        curve.append(stack.rmse(validation) if validation else error)
        check(error if np.isfinite(curve[-1] + stack.state[:, 0].sum()) else np.inf, RUNAWAY)
        if curve[-1] == min(curve):
            best, best_error = stack.state.copy(), error
    check(best_error, WORST_ACCEPTED)
    stack.state[:] = best
    return stack.factors(), np.array(curve)
