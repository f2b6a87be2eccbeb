"""The fills that need no model: the mean, straight lines and monotone cubics."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.record import Bools, Floats, Record

Curve = Callable[[Floats, Floats, Floats], Floats]  # (wanted times, known times, known values)


def interpolate(record: Record, curve: Curve = np.interp) -> Floats:
    """The values, with a curve through each segment's readings by elapsed time.

    The first and last readings are held at the edges. A segment without any stays NaN.
    """
    series = record.values.T.copy()
    for rows in record.segments:
        times = record.elapsed[rows]
        for values in series[:, rows]:
            unknown = np.isnan(values)
            if unknown.any() and not unknown.all():
                values[unknown] = curve(times[unknown], times[~unknown], values[~unknown])
    return np.ascontiguousarray(series.T)


def monotone_cubic(wanted: Floats, times: Floats, values: Floats) -> Floats:
    """Fritsch and Butland's piecewise cubic, which never overshoots its readings."""
    from scipy.interpolate import PchipInterpolator

    if len(times) < 2:
        return np.full(len(wanted), values[0])
    return np.asarray(PchipInterpolator(times, values)(np.clip(wanted, times[0], times[-1])))


def channel_means(record: Record) -> Floats:
    """The mean of each channel's readings; NaN where it has none."""
    counts = record.known.sum(axis=0)
    return np.asarray(np.nansum(record.values, axis=0) / np.where(counts, counts, np.nan))


def channel_spreads(record: Record) -> Floats:
    """The standard deviation of each channel's readings; NaN where it has none."""
    return np.sqrt(channel_means(record.with_values((record.values - channel_means(record)) ** 2)))


@dataclass(frozen=True)
class FittedMean(Fitted):
    means: Floats

    @property
    def context(self) -> int:
        return 0

    def fill(self, record: Record, variance: bool = False) -> Estimate:
        return Estimate(
            np.where(record.known, record.values, self.means), learnt=False, literal=True
        )


@dataclass(frozen=True)
class FittedCurve(Fitted):
    cubic: bool

    @property
    def context(self) -> int:
        return 2 if self.cubic else 1

    def fill(self, record: Record, variance: bool = False) -> Estimate:
        return Estimate(
            interpolate(record, monotone_cubic if self.cubic else np.interp), learnt=False
        )


class Mean(Method):
    """Each channel's mean."""

    name = "mean"

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        return FittedMean(channel_means(record))


class Linear(Method):
    """A straight line between the readings on each side."""

    name = "linear"

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        return FittedCurve(cubic=False)


class Pchip(Method):
    """A monotone cubic through the readings."""

    name = "pchip"

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        return FittedCurve(cubic=True)
