"""The smoother as a method: which channels go together, at what order, for how many rounds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt

from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.methods.cycles import dominant_period
from gapmend.methods.smoother.dynamics import Dynamics
from gapmend.methods.smoother.panel import Panel, State, with_past
from gapmend.methods.smoother.sizing import (
    affordable_order,
    band_work,
    halves,
    informative_rows,
    pieces,
    related_groups,
    unknown_per_row,
)
from gapmend.methods.smoother.training import Training
from gapmend.methods.smoother.view import CYCLES_EACH_SIDE, View
from gapmend.methods.smoother.volatility import WINDOWS
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel, side_by_side
from gapmend.support.errors import FitError

FEWEST_ROWS = 4
SLOW_STEP = 1.0  # seconds; faster readings are taken for vibration
WANDERING = 0.04  # of a channel's variance, between the eighths of the record
DRIFT = 100.0  # times a channel's variance
SHORTEST_CYCLE = 12  # steps; the autoregression follows shorter ones by itself
SHORT_MEMORY_CELLS = 350_000  # from here on, a long memory must earn its time
LARGEST_BAND = 5e7  # entries; beyond this, as in a long blackout, the pilot supplies the fill
EXACT_VARIANCE_WORK = 300  # operations per cell; beyond this the pilot supplies the variances


@dataclass(frozen=True)
class Group:
    """Channels modelled together. The short `pilot` finds the volatile rows cheaply."""

    columns: Ints
    pilot: Dynamics
    model: Dynamics
    exact_variance: bool

    def reweighted(self, panel: Panel) -> tuple["Group", State]:
        """The group at this panel's levels, and the pilot's fill of it."""
        state = panel.first_state(self.model.walk_variance)
        pilot = panel.recentred(self.pilot, state)
        state = panel.reweighted(pilot, state)
        too_large = panel.unknowns(self.model.order).length > LARGEST_BAND
        model = pilot if too_large else panel.recentred(self.model, state)
        return replace(self, pilot=pilot, model=model), state

    def solve(self, panel: Panel, variance: bool) -> tuple[Floats, Floats | None]:
        group, state = self.reweighted(panel)
        with panel.conditional(group.model, state) as conditional:
            mean = conditional.mean()
            if not variance or self.exact_variance or group.model.order == group.pilot.order:
                return mean, conditional.variance() if variance else None
        with panel.conditional(group.pilot, state) as conditional:
            return mean, conditional.variance()


@dataclass(frozen=True)
class FittedSmoother(Fitted):
    view: View
    tails: float
    groups: tuple[Group, ...]

    @property
    def context(self) -> int:
        order = max(group.model.order for group in self.groups)
        return max(2 * order + WINDOWS[0], round(CYCLES_EACH_SIDE * (self.view.period or 0)))

    def _each_piece(
        self, record: Record, start: Floats, work: Callable[[Group, Panel, slice, Ints], None]
    ) -> None:
        """Call `work(group, panel, rows of the record, the same rows in the panel)` everywhere."""

        def run(job: tuple[Group, slice, slice]) -> None:
            group, wide, own = job
            bounds = record.window(wide.start, wide.stop).bounds
            rows, real, bounds = with_past(bounds, group.model.order)
            values, known = (
                _columns(each[wide], group.columns).take(rows, axis=0)
                for each in (start, record.known)
            )
            known[~real] = False
            panel = Panel(values, known, bounds, self.tails)
            inside = np.flatnonzero(real)[own.start - wide.start : own.stop - wide.start]
            work(group, panel, own, inside)

        jobs = [
            (group, wide, own)
            for group in self.groups
            for wide, own in pieces(_columns(record.known, group.columns), group.model.order)
        ]
        side_by_side(run, jobs)

    def fill(self, record: Record, variance: bool = False) -> Estimate:
        start, cycle = self.view.scored(record)
        means, variances = np.empty((2, *start.shape))

        def solve(group: Group, panel: Panel, rows: slice, inside: Ints) -> None:
            mean, spread = group.solve(panel, variance)
            _set_columns(means[rows], group.columns, mean, inside)
            if spread is not None:
                _set_columns(variances[rows], group.columns, spread, inside)

        self._each_piece(record, start, solve)
        del start  # all this is done in place, since a wide record's arrays are large
        means += cycle
        values, slopes = self.view.restored(means)
        if variance:
            variances *= np.square(slopes, out=slopes)
        return Estimate(values, variances if variance else None)

    def deviations(self, record: Record, count: int, rng: np.random.Generator) -> Floats:
        start, cycle = self.view.scored(record)
        scores = np.empty((count + 1, *start.shape))  # the mean, then the draws
        seed = rng.integers(2**63)

        def draw(group: Group, panel: Panel, rows: slice, inside: Ints) -> None:
            group, state = group.reweighted(panel)
            own_rng = np.random.default_rng([seed, group.columns[0], rows.start])
            with panel.conditional(group.model, state) as conditional:
                _set_columns(scores[0][rows], group.columns, conditional.mean(), inside)
                for each in scores[1:]:
                    drawn = conditional.moved(*conditional.mean_and_deviation(own_rng))
                    _set_columns(each[rows], group.columns, drawn, inside)

        self._each_piece(record, start, draw)
        values = np.array([self.view.restored(each + cycle)[0] for each in scores])
        return np.asarray(values[1:] - values[0])


def _columns(array: NDArray[Any], columns: Ints) -> NDArray[Any]:
    return array if len(columns) == array.shape[1] else array.take(columns, axis=1)


@kernel
def _set_columns(target: Floats, columns: Ints, source: Floats, rows: Ints) -> None:
    for t in range(len(rows)):
        for i in range(len(columns)):
            target[t, columns[i]] = source[rows[t], i]


def _may_wander(record: Record, scores: Floats) -> Bools:
    """Every channel but vibration that keeps to its level, and is better filled for knowing so."""
    levels = [np.median(part, axis=0) for part in np.array_split(scores, min(8, len(scores)))]
    return np.asarray((np.var(levels, axis=0) > WANDERING) | ((record.step or 0) >= SLOW_STEP))


class Smoother(Method):
    """Each channel predicted from the recent past of all, using both sides of a gap.

    The model is a vector autoregression with changing noise, fitted by expectation-maximisation.
    It needs evenly spaced readings.

    Args:
        order: How many earlier rows predict a row. None takes as many as the readings support.
        joint: Let the channels inform one another.
        warp: Compress the levels at which a channel varies more, as a logarithm would.
        brief: Use a lower order and fewer rounds of fitting, for a fraction of the work.
        drift: Assume nothing about the level of a channel that may wander. Saved models do this.
        tails: The noise's Student-t degrees of freedom. Fewer give sudden shocks less weight.

    Examples:
        >>> from gapmend.methods import Smoother
        >>> method = Smoother(order=12, joint=False)  # for gapmend.fill(table, method)
        >>> method.label
        'smoother/single/12'
    """

    name = "smoother"

    order: PositiveInt | None = Field(default=None, le=512)
    joint: bool = True
    warp: bool = False
    brief: bool = False
    drift: bool = False
    tails: float = Field(default=12.0, gt=2)

    @property
    def label(self) -> str:
        traits = ["single"] * (not self.joint) + ["warped"] * self.warp
        return "/".join([self.name, *traits, *[str(self.order)] * bool(self.order)])

    @property
    def few_parameters(self) -> bool:
        return self.brief

    def for_other_data(self) -> Method:
        return self.model_copy(update={"drift": True})

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        if record.step is None:
            raise FitError("The smoother needs evenly spaced readings. Use linear or pchip.")
        longest = int(np.diff(record.bounds).max())
        if longest < FEWEST_ROWS:
            raise FitError(
                f"The smoother needs at least {FEWEST_ROWS} consecutive rows. Use linear."
            )
        if self.order and self.order > longest // 3 and self.order > 8:
            raise FitError(f"An order of {self.order} needs three times as many rows. Lower it.")
        alone = list(np.arange(len(record.channels))[:, None])
        groups = related_groups(record) if self.joint else alone
        orders = self._orders(record, groups)
        # Vibration does not keep its phase, as a day or a tide does.
        period = None if record.runs or record.step < SLOW_STEP else dominant_period(record)
        if period and (period < SHORTEST_CYCLE or (self.joint and period <= max(orders))):
            period = None
        view = View.of(record, self.warp, period)

        def fit_group(number: int, training: Training, exact_variance: bool) -> Group:
            order = orders[number]
            short = max(order // 4, min(order, 3))
            if short > 5 and not self.brief:
                training.improved(short // 2, 12)
            model = training.improved(short, 4 if self.brief else 10)
            if self._needs_no_more(record, training, model, order):
                return Group(groups[number], model, model, exact_variance)
            if order // 2 > short and not self.brief:
                training.improved(order // 2, 3)
            if order > short:
                model = training.improved(order, 1 if self.brief else 2)
            # On the same weights as the model, so that the volatility it finds is to one scale.
            pilot = training.regressed(short) if order > short else model
            return Group(groups[number], pilot, model, exact_variance)

        return self._fitted(record, view, groups, orders, fit_group, seed)

    def refit(
        self, earlier: Fitted, record: Record, validation: Bools | None = None, seed: int = 0
    ) -> Fitted:
        if not isinstance(earlier, FittedSmoother):
            return self.fit(record, validation, seed)

        def refit_group(number: int, training: Training, _: bool) -> Group:
            group = earlier.groups[number]

            def drawn(panel: Panel, _: State, rng: np.random.Generator) -> State:
                here, state = group.reweighted(panel)
                return panel.redrawn(here.model, state, rng)

            model = training.improved(orders[number], int(not self.brief), drawn)
            short = group.pilot.order
            pilot = training.regressed(short) if short != model.order else model
            return replace(group, pilot=pilot, model=model)

        groups = [group.columns for group in earlier.groups]
        orders = [
            min(order, group.model.order) if group.pilot.order == group.model.order else order
            for order, group in zip(self._orders(record, groups), earlier.groups, strict=True)
        ]
        return self._fitted(record, earlier.view, groups, orders, refit_group, seed)

    def _needs_no_more(
        self, record: Record, training: Training, model: Dynamics, order: int
    ) -> bool:
        """Whether much vibration is foretold as well by this model as by one of up to `order`.

        A slow record's cycles show little in one step, and yet carry a long gap.
        """
        small = record.values.size < SHORT_MEMORY_CELLS
        if small or self.brief or self.order or (record.step or 0) >= SLOW_STEP:
            return False
        longer = (each for each in (order // 2, order) if each > model.order)
        return not any(training.gains_from(each, model) for each in longer)

    def _orders(self, record: Record, groups: list[Ints]) -> list[int]:
        longest = max(int(np.diff(record.bounds).max()) // (3 if self.order else 8), 1)
        return [
            min(self.order or affordable_order(record.known[:, columns], self.brief), longest)
            for columns in groups
        ]

    def _fitted(
        self,
        record: Record,
        view: View,
        groups: list[Ints],
        orders: list[int],
        fit_group: Callable[[int, Training, bool], Group],
        seed: int,
    ) -> FittedSmoother:
        start = view.scored(record)[0]
        drift = np.zeros(start.shape[1])
        if self.drift:
            drift[_may_wander(record, start)] = DRIFT

        def run(number: int) -> Group:
            columns, order = groups[number], orders[number]
            known = _columns(record.known, columns)
            rows, bounds = informative_rows(known, record.bounds, order)
            values, known = _columns(start, columns).take(rows, axis=0), known.take(rows, axis=0)
            panels = [
                Panel(values[part], known[part], own_bounds, self.tails)
                for part, own_bounds in halves(known, bounds, order)
            ]
            training = Training(panels, drift[columns], np.random.default_rng([seed, columns[0]]))
            work = band_work(unknown_per_row(known), order)
            return fit_group(number, training, work < EXACT_VARIANCE_WORK * max(known.size, 1e5))

        try:
            return FittedSmoother(view, self.tails, tuple(side_by_side(run, range(len(groups)))))
        except np.linalg.LinAlgError as error:
            raise FitError("The smoother found no stable model of these readings.") from error
