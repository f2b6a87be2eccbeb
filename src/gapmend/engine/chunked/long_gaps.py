"""Gaps too long for one chunk, with any excluded readings in them. Each is decided once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.coarse_fill import Sides, coarse_fill, trend_of
from gapmend.engine.chunked.coarse_trend import CoarseTrend
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.gap_table import (
    BITS,
    FATE,
    PLACE,
    crossed_triggers,
    leave_missing,
    overlapping,
    revise,
    rows_holding,
    unfilled_table,
)
from gapmend.engine.policy import refusals
from gapmend.engine.request import Request
from gapmend.record.channel import Channel
from gapmend.record.codes import Code, Reason
from gapmend.record.record import Flag, Record
from gapmend.support.arrays import Floats

THINNED = "being very long, it was filled from one reading in {}, with the detail added afterwards"


@dataclass(frozen=True)
class Extent:
    """How far the interval reaches in one chunk of a long gap, which the thinned rows may miss."""

    gap: int  # its label in `LongGaps.table`
    widest: float
    checks: int

    @classmethod
    def of(cls, gap: int, channel: Channel, numbers: Floats, has_suspects: bool) -> Self:
        value, lower, upper = numbers[:3]
        checks = int(np.bitwise_or.reduce(crossed_triggers(channel, lower, upper)))
        widest = float(np.maximum(upper - value, value - lower).max())
        return cls(gap, widest, checks | BITS[Code.BESIDE_SUSPECTS] * has_suspects)


@dataclass(frozen=True)
class LongGaps:
    table: pd.DataFrame  # a gap table, but not split where suspect readings interrupt a gap
    trends: dict[int, CoarseTrend]  # of those that are filled, by their label in `table`
    stride: int
    draws: Callable[[int, int], list[Floats]] | None = None  # of the thinned record

    @classmethod
    def of(cls, whole: Record, scan: Scan, request: Request) -> Self:
        policy, gaps, stride = request.policy, scan.long, scan.stride
        coarse = replace(gaps, start=-(-gaps.start // stride), stop=-(-gaps.stop // stride))
        shown = request.saved.model.longest_gap if request.saved else 0
        reason, detail = refusals(whole, gaps, policy, shown)
        table = unfilled_table(gaps, coarse.kinds(scan.thinned.known), reason, detail)
        if not len(wanted := np.flatnonzero(reason == Reason.NONE)):
            return cls(table, {}, stride)
        sides = [Sides.of(whole, gaps[np.array([k])], policy.level) for k in wanted]
        filled, trends = coarse_fill(scan, coarse[wanted], sides, request), {}
        middles = rows_holding(filled.gap_table, (coarse.start + coarse.stop) // 2, coarse.channel)
        for number, each in zip(wanted.tolist(), sides, strict=True):
            fate = {name: filled.gap_table[name].iloc[middles[number]] for name in FATE}
            if fate["flag"] != Flag.FILLED:
                leave_missing(table, number, fate["reason"], fate["detail"])
            elif each.dispute(trend := trend_of(whole, filled, each)):
                leave_missing(table, number, Reason.DISPUTED)
            else:
                fate["checks"] |= BITS[Code.BESIDE_SUSPECTS] * each.verdicts.any()
                fate["detail"] = "; ".join(filter(None, [fate["detail"], THINNED.format(stride)]))
                revise(table, number, **fate)
                trends[number] = trend
        return cls(table, trends, stride, filled.draws)

    def drawn(self, count: int, seed: int) -> Self:
        """With random completions beside each trend."""
        if not (count and self.draws):
            return self
        draws, trends = np.array(self.draws(count, seed)), {}
        for number, trend in self.trends.items():
            column, start, stop = self.table.loc[[number], PLACE].to_numpy(int)[0]
            values = trend.values.repeat(1 + count, 0)
            inside = (trend.rows >= start) & (trend.rows < stop) & (trend.rows % self.stride == 0)
            values[1:, inside] = draws[:, trend.rows[inside] // self.stride, column]
            trends[number] = trend.with_values(values)
        return replace(self, trends=trends)

    def judged(self, extents: Iterable[Extent]) -> pd.DataFrame:
        """The table, once the chunks have filled the gaps."""
        table = self.table.copy()
        for each in sorted(extents, key=lambda each: each.widest):
            revise(table, each.gap, checks=table["checks"][each.gap] | each.checks)
            tolerance = self.trends[each.gap].channel.tolerance
            if tolerance is not None and each.widest > tolerance:
                leave_missing(table, each.gap, Reason.OVER_TOLERANCE, f"{tolerance:g}")
        return table

    def touching(self, start: int, stop: int) -> Self:
        table = overlapping(self.table, start, stop)
        trends = {number: each for number, each in self.trends.items() if number in table.index}
        return replace(self, table=table, trends=trends, draws=None)
