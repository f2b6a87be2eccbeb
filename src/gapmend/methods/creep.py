"""A fill for movement that speeds up or slows down across a gap.

The curve is Gregory and Delbourgo's rational quadratic. It meets the level and the rate on each
side, never turns back, and follows accelerating creep closely, where a cubic sags.
"""

from dataclasses import dataclass

import numpy as np

from gapmend.methods.baselines import interpolate
from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

WINDOWS = (4, 8, 16, 32, 64)  # readings
MISFIT = 1.2  # times the noise: a parabola that misses by more has too wide a window


@dataclass(frozen=True)
class Trend:
    """The level and rate (per second) at one side of each gap, and the rate's standard error."""

    level: Floats
    rate: Floats
    rate_error: Floats


def noise_levels(record: Record) -> Floats:
    """Each channel's white noise, from third differences, which a smooth course hardly has."""
    levels = np.zeros(len(record.channels))
    for column, series in enumerate(record.values.T):
        differences = np.abs(np.diff(series[~np.isnan(series)], 3))
        if len(differences):
            levels[column] = np.minimum(differences, np.quantile(differences, 0.9)).mean() / 3.4
    return levels


@kernel
def _parabolas(x: Floats, y: Floats) -> Floats:
    """For each row, by least squares: the value and slope at 0, the slope's variance at unit noise,
    and the misfit's standard deviation. The basis 1, u, v is orthogonal, so nothing is inverted."""
    found, size = np.empty((4, len(x))), x.shape[1]
    for n in range(len(x)):
        centre = level = uu = uuu = uy = vv = vy = squares = 0.0
        for k in range(size):
            centre, level = centre + x[n, k] / size, level + y[n, k] / size
        for k in range(size):
            u = x[n, k] - centre
            uu, uuu, uy = uu + u * u, uuu + u**3, uy + u * y[n, k]
        skew, spread = uuu / uu, uu / size  # v = u² − skew · u − spread
        for k in range(size):
            v = (x[n, k] - centre) * (x[n, k] - centre - skew) - spread
            vv, vy = vv + v * v, vy + v * y[n, k]
        linear, curved, v_slope = uy / uu, vy / (vv + 1e-12), -2 * centre - skew
        for k in range(size):
            u = x[n, k] - centre
            squares += (y[n, k] - level - linear * u - curved * (u * (u - skew) - spread)) ** 2
        found[0, n] = level - linear * centre + curved * (centre * (centre + skew) - spread)
        found[1, n], found[2, n] = linear + curved * v_slope, 1 / uu + v_slope**2 / (vv + 1e-12)
        found[3, n] = np.sqrt(squares / (size - 3))
    return found


def trend_beside(record: Record, gaps: Gaps, side: int, noise: Floats) -> Trend:
    """Fit parabolas to the readings before (`side` −1) or after (+1) gaps.

    The widest window that fits within the noise, and is not much longer than the gap, is used.
    """
    places = np.flatnonzero(record.known.T)  # of the readings, channel by channel
    row = gaps.stop if side > 0 else gaps.start - 1
    base = gaps.channel * len(record)
    nearest = np.searchsorted(places, base + row)
    limit = np.searchsorted(places, base + gaps.segment_limits(record.bounds)[side > 0])
    available = limit - nearest if side > 0 else nearest + 1 - limit
    level = record.values[row, gaps.channel]
    # Where no parabola fits, as when a slope gives way, the nearest two readings give the rate.
    beyond = places[nearest + side * (available > 1)] - base
    apart = np.where(available > 1, record.elapsed[beyond] - record.elapsed[row], 1.0)
    rate = (record.values[beyond, gaps.channel] - level) / apart
    rate_error = np.where(available > 1, 2 * noise[gaps.channel] / np.abs(apart), np.inf)
    trend = Trend(level.copy(), rate, np.where(gaps.inner, rate_error, np.inf))
    active: Ints = np.arange(len(gaps))
    for size in WINDOWS:
        active = active[
            (available[active] >= size)
            & (size <= np.maximum(2 * gaps.length, 16 * ~gaps.inner)[active])
        ]
        if not len(active):
            break
        rows = places[nearest[active, None] + side * np.arange(size)] - base[active, None]
        times = record.elapsed[rows] - record.elapsed[rows[:, :1]]
        span = np.abs(times[:, -1])
        rise = record.values[rows, gaps.channel[active, None]] - level[active, None]
        offset, slope, slope_variance, misfit = _parabolas(times / span[:, None], rise)
        sigma = noise[gaps.channel[active]]
        fits = misfit <= (MISFIT + 8 / size) * sigma
        error = np.maximum(misfit, sigma) * np.sqrt(slope_variance) / span
        active = active[fits]
        trend.level[active] = level[active] + offset[fits]
        trend.rate[active], trend.rate_error[active] = (slope / span)[fits], error[fits]
    return trend


@dataclass(frozen=True)
class FittedCreep(Fitted):
    noise: Floats

    @property
    def context(self) -> int:
        return 2 * WINDOWS[-1]

    def fill(self, record: Record, variance: bool = False) -> Estimate:
        mean = interpolate(record)
        gaps = Gaps.of(~record.known, record.bounds)
        for side, ends in ((-1, gaps.trailing & ~gaps.leading), (1, gaps.leading & ~gaps.trailing)):
            if ends.any():
                mean[gaps[ends].cells] = self._continued(record, gaps[ends], side)
        gaps = gaps[gaps.inner & (gaps.length > LONGEST_SHORT_GAP)]
        before, after = (trend_beside(record, gaps, side, self.noise) for side in (-1, 1))
        began = record.elapsed[gaps.start - 1]
        duration, rise = record.elapsed[gaps.stop] - began, after.level - before.level
        rate = np.where(rise == 0, np.inf, rise / duration)

        def relative_rate(trend: Trend) -> Floats:
            """Over the mean rate, and drawn towards 1 as far as noise could explain the rest."""
            excess = np.maximum(trend.rate / rate, 0) - 1
            variance = (trend.rate_error / np.abs(np.where(rise == 0, 1, rate))) ** 2
            return np.asarray(1 + excess * excess**2 / (excess**2 + 4 * variance + 1e-30))[
                gaps.owner
            ]

        first, last = relative_rate(before), relative_rate(after)
        theta = (record.elapsed[gaps.cells[0]] - began[gaps.owner]) / duration[gaps.owner]
        bulge = theta * (1 - theta)
        share = (theta**2 + first * bulge) / (1 + (first + last - 2) * bulge)
        mean[gaps.cells] = before.level[gaps.owner] + rise[gaps.owner] * share
        return Estimate(mean, learnt=False)

    def _continued(self, record: Record, gaps: Gaps, side: int) -> Floats:
        """Edge gaps: the rate on their one side goes on, as far as it stands out from noise."""
        trend = trend_beside(record, gaps, side, self.noise)
        rate = trend.rate**3 / (trend.rate**2 + 9 * trend.rate_error**2 + 1e-300)
        since = record.elapsed[gaps.stop if side > 0 else gaps.start - 1][gaps.owner]
        return trend.level[gaps.owner] + rate[gaps.owner] * (record.elapsed[gaps.cells[0]] - since)


class Creep(Method):
    """A curve that keeps the rate of movement on each side of the gap. It has no settings.

    It follows movement that speeds up, which a straight line hides.

    Examples:
        >>> import numpy as np
        >>> from gapmend.record.record import Record
        >>> movement = np.arange(100.0) ** 2
        >>> movement[10:20] = np.nan
        >>> record = Record.of(movement)
        >>> round(Creep().fit(record).fill(record).mean[15, 0])  # truly 225; a line gives 255
        222
    """

    name = "creep"
    standby = True

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        return FittedCreep(noise_levels(record))
