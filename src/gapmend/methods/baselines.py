"""The fills that need no model: the mean, straight lines and monotone cubics."""

from dataclasses import dataclass

import numpy as np

from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel


def interpolate(record: Record) -> Floats:
    """The values, with straight lines between each segment's readings by elapsed time.

    The first and last readings are held at the edges. A segment without any stays NaN.
    """
    values = np.array(record.values, order="C")
    _draw_lines(values, np.array(record.elapsed, dtype=np.float64), np.array(record.bounds))
    return values


@kernel
def _draw_lines(values: Floats, elapsed: Floats, bounds: Ints) -> None:
    for segment in range(len(bounds) - 1):
        start, stop = bounds[segment], bounds[segment + 1]
        last_read = np.full(values.shape[1], start - 1)
        for t in range(start, stop):
            for i in range(values.shape[1]):
                if np.isnan(values[t, i]):
                    continue
                last, last_read[i] = last_read[i], t
                if last < t - 1:
                    level, slope = values[t if last < start else last, i], 0.0
                    if last >= start and elapsed[t] > elapsed[last]:
                        slope = (values[t, i] - level) / (elapsed[t] - elapsed[last])
                    for row in range(last + 1, t):
                        values[row, i] = level + slope * (elapsed[row] - elapsed[last])
        for i in range(values.shape[1]):
            for row in range(last_read[i] + 1, stop if last_read[i] >= start else 0):
                values[row, i] = values[last_read[i], i]


def monotone_cubics(record: Record) -> Floats:
    """Like `interpolate`, with Fritsch and Butland's cubics, which never overshoot the readings."""
    from scipy.interpolate import PchipInterpolator

    filled = interpolate(record)
    for rows in record.segments:
        times = record.elapsed[rows]
        for values, known in zip(filled[rows].T, record.known[rows].T, strict=True):
            if 1 < np.count_nonzero(known) < len(known):
                read = times[known]
                curve = PchipInterpolator(read, values[known])
                values[~known] = curve(np.clip(times[~known], read[0], read[-1]))
    return filled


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
        return Estimate((monotone_cubics if self.cubic else interpolate)(record), learnt=False)


class Mean(Method):
    """Each channel's mean. It is a yardstick for other methods, and has no settings.

    Examples:
        >>> from numpy import nan
        >>> from gapmend.record.record import Record
        >>> record = Record.of([1, nan, nan, 4, 10])
        >>> Mean().fit(record).fill(record).mean.ravel().round(1).tolist()
        [1.0, 5.0, 5.0, 4.0, 10.0]
    """

    name = "mean"

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        return FittedMean(channel_means(record))


class Linear(Method):
    """A straight line between the readings on each side, by elapsed time. It has no settings.

    Examples:
        >>> from numpy import nan
        >>> from gapmend.record.record import Record
        >>> record = Record.of([1, nan, nan, 4, 10])
        >>> Linear().fit(record).fill(record).mean.ravel().round(1).tolist()
        [1.0, 2.0, 3.0, 4.0, 10.0]
    """

    name = "linear"

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        return FittedCurve(cubic=False)


class Pchip(Method):
    """A smooth curve that never overshoots the readings (a monotone cubic). It has no settings.

    Examples:
        >>> from numpy import nan
        >>> from gapmend.record.record import Record
        >>> record = Record.of([0, 0, nan, nan, nan, 8, 8])
        >>> Pchip().fit(record).fill(record).mean.ravel().round(1).tolist()
        [0.0, 0.0, 1.2, 4.0, 6.8, 8.0, 8.0]
    """

    name = "pchip"

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        return FittedCurve(cubic=True)
