"""A long gap's fill in one chunk: its coarse trend, and the detail that other channels give.

    value = slow(trend) + Σ share · (fill − slow(fill))

`fill` is a member's fill of the chunk, which may hold no reading of the channel, and then cannot
know its level. `slow` is a line through the thinned rows, after a moving mean if they are restless.
"""

from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.limits import limited
from gapmend.methods.contract import Estimate
from gapmend.record.channel import Channel
from gapmend.support.arrays import Floats, Ints

STRAY = 3.0  # times what the channel moves by from one thinned row to the next

Fills = list[tuple[float, Estimate]]  # of one channel, by the members with a share in it


@dataclass(frozen=True)
class CoarseTrend:
    """A long gap's fill on the thinned rows, with any sound reading on either side."""

    channel: Channel
    rows: Ints
    values: Floats  # (the estimate, then each draw) × rows; an angle is unwrapped
    reaches: Floats  # 2 × rows: of the interval, below and above
    span: int  # rows of the moving mean
    between: float  # a half-width for what a line through thinned rows misses
    levels: Floats  # see `levels_of`

    def with_values(self, values: Floats) -> Self:
        is_angle = self.channel.kind == "angle"
        return replace(
            self, values=np.unwrap(values, period=self.channel.turn) if is_angle else values
        )

    def within(self, start: int, stop: int) -> Self:
        """Its rows in this range, counted from `start`."""
        own = slice(*self.rows.searchsorted([start, stop]))
        values, reaches = self.values[:, own], self.reaches[:, own]
        return replace(self, rows=self.rows[own] - start, values=values, reaches=reaches)

    def limited(
        self, value: Floats, below: Floats | float = 0, above: Floats | float = 0
    ) -> Floats:
        return limited(self.channel, np.array([value, value - below, value + above]), self.levels)


@dataclass(frozen=True)
class GapPart:
    """Some `rows` of a long gap. They, the trend and every fill count from a window's start."""

    trend: CoarseTrend
    rows: Ints
    elapsed: Floats  # of the whole window

    def _line(self, amounts: Floats, span: int = 1) -> Floats:
        """Through amounts on the thinned rows. The mean narrows towards the ends, to meet them."""
        knots, amounts = self.trend.rows[np.isfinite(amounts)], amounts[np.isfinite(amounts)]
        if not len(knots):
            return np.full(len(self.rows), np.nan)
        if span > 1:
            place, sums = np.arange(len(knots)), np.append(0, np.cumsum(amounts - amounts[0]))
            half = np.minimum(np.minimum(place, place[::-1]), span // 2)
            amounts = amounts[0] + (sums[place + half + 1] - sums[place - half]) / (2 * half + 1)
        return np.interp(self.elapsed[self.rows], self.elapsed[knots], amounts)

    def _detail(self, fill: Floats) -> Floats:
        slow = self._line(fill[self.trend.rows], self.trend.span)
        return np.nan_to_num(fill[self.rows] - slow)

    def strays(self, fill: Floats) -> bool:
        """Whether a fill's detail is far larger than the readings and the trend allow."""
        pace = np.abs(np.diff(self.trend.values[0])).sum() / len(self.trend.rows)
        return not np.abs(self._detail(fill)).mean() <= STRAY * (self.trend.between + pace)

    def numbers(self, fills: Fills, level: float) -> Floats:
        """Value, lower and upper."""
        trend = self.trend
        value = self._line(trend.values[0], trend.span if fills else 1)
        value += sum(share * self._detail(fill.mean) for share, fill in fills)
        spread = np.full(len(self.elapsed), np.nan)
        if told := [(share, fill.variance) for share, fill in fills if fill.variance is not None]:
            shares, variances = zip(*told, strict=True)
            spread = np.average(np.abs(variances) ** 0.5, axis=0, weights=shares)
        # The thinned rows may all fall at one phase of a cycle, and show nothing of it.
        least = np.fmin(trend.between, NormalDist().inv_cdf((1 + level) / 2) * spread[self.rows])
        reaches = np.maximum([self._reach(each, spread) for each in trend.reaches], least)
        below, above = reaches * self._disagreement(fills, level)
        return trend.limited(value, below, above)

    def _disagreement(self, fills: Fills, level: float) -> float:
        """By how much the interval must grow, where the detail contradicts the trend."""
        trend = self.trend
        if not fills:
            return 1.0
        apart = trend.values[0] - sum(share * fill.mean[trend.rows] for share, fill in fills)
        span = max(trend.span, 3)
        apart = (apart - replace(self, rows=trend.rows)._line(apart, span)) * span / (span - 1)
        ratios = np.nan_to_num(np.abs(apart) / np.maximum(trend.reaches.max(axis=0), 1e-100))
        return max(float(np.quantile(ratios, level)), 1.0)

    def _reach(self, coarse: Floats, spread: Floats) -> Floats:
        """The coarse interval, shaped between its rows by the members' own deviation, which
        knows of volatile moments and of other channels' gaps."""
        ratios = pd.Series(coarse) / spread[self.trend.rows]
        usual = ratios.rolling(max(self.trend.span, 3), 1, center=True).median().to_numpy()
        shaped = self._line(usual) * spread[self.rows]
        return np.where(np.isfinite(shaped), shaped, self._line(coarse**2) ** 0.5)

    def draw(self, number: int, value: Floats, deviation: Floats | None) -> Floats:
        """A random completion around `value`, with the detail of a member's random `deviation`."""
        coarse = self.trend.values[1 + number] - self.trend.values[0]
        if deviation is None or self.trend.channel.kind != "level":
            return self.trend.limited(value + self._line(coarse))[0, :]
        slow = self._line(coarse, self.trend.span)
        return self.trend.limited(value + slow + self._detail(deviation))[0, :]
