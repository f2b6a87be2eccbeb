"""Try a model on the new record before it is trusted there.

Sensors get swapped, rescaled or reversed, and a structure can change. What the model learnt of how
its channels go together then misleads it, and its own intervals cannot show that.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.engine.blend_fill import BlendFill
from gapmend.engine.model import Model
from gapmend.engine.policy import Policy, gaps_to_fill
from gapmend.methods.baselines import interpolate
from gapmend.record.codes import Code, Finding
from gapmend.record.gaps import GapKind, Gaps
from gapmend.record.masks import inner_gaps
from gapmend.record.record import Record
from gapmend.rehearsal.holdout import Holdout
from gapmend.rehearsal.intervals import LEAST_HALF_WIDTH
from gapmend.rehearsal.planning import plan_rehearsal
from gapmend.screening.cleaning import Cleaned, clean
from gapmend.support.arrays import Bools, Floats

HIDDEN_SHARE = 0.12
MOST_HIDDEN = 30_000  # cells; more would only take longer
EVIDENCE = 3.0  # standard errors by which the misses must exceed their share
NOTABLE = 1.5  # times too narrow, or times a straight line's error
MISFIT = (
    "The saved model does not suit these data: it fills known readings badly. Its intervals were "
    "widened, and straight lines used where far better. Check the sensors and units; fit again."
)


@dataclass(frozen=True)
class HoldoutScores:
    """How a model fared on hidden readings, for each of its columns."""

    failed: Bools  # its intervals are clearly too narrow
    error: Floats
    linear_error: Floats
    factors: Floats  # columns × kinds of gap: by which the intervals must grow to hold

    @property
    def misled(self) -> Bools:
        return self.failed & (self.error > NOTABLE * self.linear_error)

    @classmethod
    def of(cls, model: Model, cleaned: Cleaned, hidden: Bools, level: float) -> Self:
        holdout = Holdout(cleaned.record, hidden)
        gappy, gaps, truth, scored = holdout.gappy, holdout.gaps, holdout.truth, holdout.scored
        found = BlendFill.of(gappy, gaps, cleaned.resolutions, model.blend, model.columns, level)
        least = cleaned.resolutions[gaps.cells[1]] * LEAST_HALF_WIDTH
        ratios = np.abs(truth - found.centre) / np.maximum(found.half, least + 1e-100)
        missed = gaps.total(scored & (ratios > 1)) / gaps.total(scored)
        shape = len(gappy.channels), len(GapKind)
        group = np.ravel_multi_index((gaps.channel, gaps.kinds(gappy.known)), shape)
        factors, proven = np.ones(shape), np.zeros(shape, dtype=bool)
        for number in np.unique(group):
            own = group == number
            chance = np.sqrt(level * (1 - level) / own.sum())  # a gap's cells err together
            factors.flat[number] = max(np.quantile(ratios[own[gaps.owner] & scored], level), 1)
            proven.flat[number] = missed[own].mean() > 1 - level + EVIDENCE * chance
        factors[:, GapKind.EDGE] = factors.max(axis=1)
        error, linear_error = map(
            holdout.mean_errors, (found.value, interpolate(gappy)[gaps.cells])
        )
        failed = np.asarray((proven & (factors > NOTABLE)).any(axis=1))
        columns = model.columns
        return cls(failed[columns], error[columns], linear_error[columns], factors[columns])


def checked_for_drift(
    model: Model, record: Record, policy: Policy
) -> tuple[Model, tuple[Finding, ...]]:
    """The model made safe in the channels where it fails on hidden readings."""
    cleaned, columns = clean(record), model.columns
    wanted = gaps_to_fill(record, policy, model.longest_gap).among(columns)
    if not len(wanted):
        return model, ()
    hidden = _hidden(model, cleaned, wanted)
    first = last = HoldoutScores.of(model, cleaned, hidden, policy.level)
    if not (failed := np.intersect1d(np.flatnonzero(first.failed), wanted.channel)).size:
        return model, ()
    if first.misled.any():
        weights = model.blend.weights * ~first.misled[:, None, None]
        model = replace(model, blend=replace(model.blend, weights=weights))
        last = HoldoutScores.of(model, cleaned, hidden, policy.level)
    findings = tuple(
        Finding(Code.MODEL_MISFIT, MISFIT, first.error[k], model.channels[columns[k]])
        for k in failed
    )
    return _widened(model, np.where(first.failed[:, None], last.factors, 1.0)), findings


def _hidden(model: Model, cleaned: Cleaned, wanted: Gaps) -> Bools:
    """Readings to hide, in gaps like those that are `wanted` among the model's columns."""
    part, resolutions = cleaned.record.select(model.columns), cleaned.resolutions[model.columns]
    plan = plan_rehearsal(part, wanted, resolutions, model.seed, general=False)
    share = min(HIDDEN_SHARE, MOST_HIDDEN / part.values.size)
    lost = inner_gaps(part, plan.inner, share, np.random.default_rng([model.seed, 3]))
    hidden = np.zeros_like(cleaned.record.known)
    hidden[:, model.columns] = lost[:, plan.sensor] & part.known
    return hidden


def _widened(model: Model, factors: Floats) -> Model:
    calibration, kinds = model.blend.calibration, {}
    for name, learnt in calibration.kinds.items():
        levels = learnt.sizes.levels + np.log(factors[:, GapKind[name]])
        kinds[name] = replace(learnt, sizes=replace(learnt.sizes, levels=levels))
    return replace(model, blend=replace(model.blend, calibration=replace(calibration, kinds=kinds)))
