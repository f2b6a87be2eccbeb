"""How a covariate's levels are best lined up with a record.

No file says whether it holds spot readings or means, nor which end of a mean its stamp marks. So
faster levels are averaged around each time and slower ones interpolated, unless the record's own
changes clearly follow them more closely in another of the usual ways.
"""

import numpy as np

from gapmend.inputs.covariates.series import Series
from gapmend.inputs.covariates.timed_record import TimedRecord, spread
from gapmend.record.channel import Alignment
from gapmend.support.arrays import Floats

SAME_STEP = 1.1  # steps that differ by less than this factor count as one
FEWEST_PAIRS = 30
MOST_CHANNELS = 64  # of the record, that are looked at
CLEARLY = 0.05  # the fall in the logarithm of the unexplained variance, summed over the channels
BY_CHANCE = 12.0  # that fall times the number of changes, as a likelihood ratio


def best_alignment(series: Series, target: TimedRecord) -> Alignment:
    usual, *others = _candidates(series.step, target)
    levels = [k for k, each in enumerate(series.channels) if each.kind not in ("rain", "status")]
    stamps, (first, last) = target.stamps(target.sample), series.stamps()[[0, -1]]
    shared, lag = target.sample[(stamps >= first) & (stamps <= last)], series.step // target.step
    if not (others and levels and len(shared)) or np.ptp(shared) < FEWEST_PAIRS * (lag := lag or 1):
        return usual
    early = spread(shared[0], shared[-1] - lag)
    wanted = [k for k, each in enumerate(target.channels) if each.fillable][:MOST_CHANNELS]
    values, (before, after) = target.record().values, map(target.periods, (early, early + lag))
    own = values[early + lag][:, wanted] - values[early][:, wanted]
    changes = np.array(
        [(series.at(after, way) - series.at(before, way))[:, levels] for way in (usual, *others)]
    )
    gains = np.array([_explained(own, each) for each in changes])
    needed = max(CLEARLY, BY_CHANCE / min(len(early), np.ptp(shared) // lag))
    best = int(gains.round(6).argmax())
    return (usual, *others)[best] if gains[best] - gains[0] > needed else usual


def _candidates(step: int, target: TimedRecord) -> tuple[Alignment, ...]:
    """The usual way first."""
    means: tuple[Alignment, ...] = ("mean around", "mean before", "mean after")
    if step * SAME_STEP < target.step:  # rounds made by hand are spot readings
        return (*means, "line around") if target.record().step else ("line around", *means)
    if step > SAME_STEP * target.step:
        return "line around", "line before", "line after"
    return ("line around",)


def _explained(own: Floats, changes: Floats) -> float:
    """The sum over `own` columns of −log(1 − r²), each with the closest column of `changes`."""
    (x, x_read), (y, y_read) = _tamed(own), _tamed(changes)
    squares = (x**2).T @ y_read * (x_read.T @ y**2)
    likeness = (x.T @ y) ** 2 / np.where(squares > 0, squares, np.inf)
    likeness *= x_read.T @ y_read >= FEWEST_PAIRS
    return float(-np.log(1.001 - likeness.max(axis=1)).sum())


def _tamed(changes: Floats) -> tuple[Floats, Floats]:
    """Less their means, with spikes cut down, and 0 where unknown; and 1 where they are known."""
    known, tamed = np.isfinite(changes), np.zeros_like(changes)
    for column in np.flatnonzero(known.any(axis=0)):
        own = changes[known[:, column], column]
        own = own.clip(*np.quantile(own, [0.01, 0.99]))
        tamed[known[:, column], column] = (own - own.mean()) / (np.ptp(own) or 1)
    return tamed, known.astype(np.float64)
