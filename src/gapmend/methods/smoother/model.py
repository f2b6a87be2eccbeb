"""The smoother as a method: which channels go together, at what order, for how many rounds."""

from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from gapmend.compute import side_by_side
from gapmend.errors import FitError
from gapmend.methods.baselines import channel_means, interpolate
from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.methods.smoother.conditional import Conditional, Dynamics
from gapmend.methods.smoother.panel import Panel
from gapmend.record import Bools, Floats, Ints, Record


@dataclass(frozen=True)
class Group:
    """Channels modelled together. The short `pilot` finds the lively rows cheaply."""

    columns: Ints
    pilot: Dynamics
    model: Dynamics

    def conditional(self, panel: Panel) -> Conditional:
        state = panel.first_state(self.model.walk_variance)
        state = panel.redrawn(self.pilot, state, np.random.default_rng(0))
        return panel.conditional(self.model, state)


def _panels(record: Record, centre: Floats, scale: Floats, groups: list[Ints]) -> list[Panel]:
    start = np.nan_to_num((interpolate(record) - centre) / scale)
    return [Panel(start[:, group], record.known[:, group], record.bounds) for group in groups]


@dataclass(frozen=True)
class FittedSmoother(Fitted):
    centre: Floats
    scale: Floats
    groups: tuple[Group, ...]

    @property
    def context(self) -> int:
        return 4 * max(group.model.order for group in self.groups) + 256

    def _paired(self, record: Record) -> list[tuple[Group, Panel]]:
        panels = _panels(record, self.centre, self.scale, [group.columns for group in self.groups])
        return list(zip(self.groups, panels, strict=True))

    def fill(self, record: Record, variance: bool = False) -> Estimate:
        means, variances = np.empty((2, *record.values.shape))

        def solve(pair: tuple[Group, Panel]) -> None:
            group, panel = pair
            conditional = group.conditional(panel)
            means[:, group.columns] = conditional.mean()
            if variance:
                variances[:, group.columns] = conditional.variance()

        side_by_side(solve, self._paired(record))
        mean = means * self.scale + self.centre
        return Estimate(mean, variances * self.scale**2 if variance else None)

    def deviations(self, record: Record, count: int, rng: np.random.Generator) -> Floats:
        deviations = np.empty((count, *record.values.shape))
        for group, panel in self._paired(record):
            conditional = group.conditional(panel)
            mean = conditional.mean()
            for deviation in deviations:
                deviation[:, group.columns] = conditional.draw(rng) - mean
        return deviations * self.scale


class Smoother(Method):
    """A vector autoregression with changing noise, fitted by EM and solved exactly."""

    name = "smoother"

    order: PositiveInt | None = None
    joint: bool = True
    rounds: PositiveInt | None = None

    @property
    def label(self) -> str:
        return (
            self.name + ("" if self.joint else "/single") + (f"/{self.order}" if self.order else "")
        )

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        if record.step is None:
            raise FitError("The smoother needs evenly spaced readings. Use linear or pchip.")
        longest = int(np.diff(record.bounds).max())
        if longest < 4:
            raise FitError("The smoother needs at least 4 rows in a row. Use linear.")
        centre = np.nan_to_num(channel_means(record))
        scale = np.sqrt(channel_means(record.with_values((record.values - centre) ** 2)))
        scale = np.where(scale > 0, scale, 1.0)
        width = len(centre)
        groups = np.array_split(np.arange(width), -(-width // 80) if self.joint else width)

        def fit_group(job: tuple[Ints, Panel]) -> Group:
            columns, panel = job
            rng = np.random.default_rng([seed, columns[0]])
            order = self.order or int(np.clip(400 // len(columns), 1, 48))
            order = min(order, max(longest // 8, 1))
            short = max(order // 4, 1)
            state = panel.first_state(panel.walk_variance)
            for _ in range(3):
                pilot = panel.regressed(short, state)
                state = panel.redrawn(pilot, state, rng)
            for _ in range(self.rounds or 2):
                state = panel.redrawn(panel.regressed(order, state), state, rng)
            return Group(columns, pilot, panel.regressed(order, state))

        jobs = zip(groups, _panels(record, centre, scale, groups), strict=True)
        return FittedSmoother(centre, scale, tuple(side_by_side(fit_group, jobs)))
