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
    values = interpolate(record)
    for rows in record.segments:
        _draw_cubics(
            values[rows], np.array(record.known[rows], order="C"), record.elapsed[rows].copy()
        )
    return values


@kernel
def _draw_cubics(values: Floats, known: Bools, elapsed: Floats) -> None:
    """As SciPy's `PchipInterpolator`, which is slow to import and fits between all readings."""
    read = np.empty(len(values), np.int64)
    for i in range(values.shape[1]):
        count, series = 0, values[:, i]
        for t in range(len(values)):
            read[count] = t
            count += known[t, i]
        for k in range(count - 1 if count > 2 else 0):
            last, following = read[k], read[k + 1]
            span = elapsed[following] - elapsed[last]
            if following == last + 1 or span <= 0:
                continue
            rate = (series[following] - series[last]) / span
            left = _slope(series, elapsed, read[:count], k) - rate
            right = _slope(series, elapsed, read[:count], k + 1) - rate
            for t in range(last + 1, following):
                share = (elapsed[t] - elapsed[last]) / span
                series[t] += span * share * (1 - share) * (left * (1 - share) - right * share)


@kernel
def _slope(series: Floats, elapsed: Floats, read: Ints, k: int) -> float:
    """At reading k: a weighted harmonic mean of the rates beside it, or Moler's rule at an end."""
    middle = min(max(k, 1), len(read) - 2)
    a, b, c = read[middle - 1], read[middle], read[middle + 1]
    if k > middle:
        a, c = c, a
    h0, h1 = elapsed[b] - elapsed[a], elapsed[c] - elapsed[b]
    m0, m1 = (series[b] - series[a]) / h0, (series[c] - series[b]) / h1
    agree = (m0 > 0 and m1 > 0) or (m0 < 0 and m1 < 0)
    if k == middle:
        return float(3 * (h0 + h1) / ((2 * h1 + h0) / m0 + (h1 + 2 * h0) / m1)) if agree else 0.0
    slope = ((2 * h0 + h1) * m0 - h0 * m1) / (h0 + h1)
    if np.sign(slope) != np.sign(m0):
        return 0.0
    return float(3 * m0 if not agree and abs(slope) > 3 * abs(m0) else slope)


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
