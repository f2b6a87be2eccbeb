"""Readings that are hidden from a method, and how far its fill is from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapmend.record.gaps import Gaps
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats


@dataclass(frozen=True, eq=False)
class Holdout:
    """A record, and the readings in it that a method must find."""

    record: Record
    hidden: Bools
    at_edges: bool = False  # they lie at the ends of segments, and not between readings

    @cached_property
    def gappy(self) -> Record:
        return self.record.without(self.hidden)

    @cached_property
    def gaps(self) -> Gaps:
        """The gaps that hold the hidden readings."""
        gaps = Gaps.of(~self.gappy.known, self.record.bounds)
        wanted = gaps.leading ^ gaps.trailing if self.at_edges else gaps.inner
        return gaps[wanted & (gaps.total(self.hidden[gaps.cells]) > 0)]

    @cached_property
    def scored(self) -> Bools:
        """Which of the gaps' cells are hidden readings."""
        return self.hidden[self.gaps.cells]

    @property
    def truth(self) -> Floats:
        return self.record.values[self.gaps.cells]

    def mean_errors(self, fill: Floats) -> Floats:
        """Each channel's mean absolute error, for a fill of the gaps' cells; 0 if it has none."""
        channel, width = self.gaps.cells[1][self.scored], len(self.record.channels)
        total = np.bincount(channel, np.abs(fill - self.truth)[self.scored], width)
        return np.asarray(total / np.maximum(np.bincount(channel, minlength=width), 1))


def error_scores(truth: Floats, fill: Floats) -> dict[str, float]:
    """The errors of one channel's fill, in its own unit. R² is NaN where the truth is constant."""
    errors = np.abs(fill - truth)
    mse, variance = float(np.mean(errors**2)), float(np.var(truth))
    return {
        "mae": float(errors.mean()),
        "mse": mse,
        "rmse": mse**0.5,
        "r2": 1 - mse / variance if np.ptp(truth) else np.nan,
        "median_error": float(np.median(errors)),
    }


def interval_scores(truth: Floats, lower: Floats, upper: Floats) -> dict[str, float]:
    """The share of the truth inside the intervals, and their mean width; NaN without intervals."""
    width = float(np.mean(upper - lower))
    inside = float(np.mean((lower <= truth) & (truth <= upper)))
    return {"coverage": np.nan if np.isnan(width) else inside, "width": width}


def relative(error: float, reference: float, negligible: float) -> float:
    """One error over another. Errors below `negligible` are alike, so the ratio is finite."""
    return max(error, negligible) / max(reference, negligible)
