"""Gaps too long for one chunk, with any excluded readings in them. Each is decided once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.coarse_fill import Sides, coarse_fill, trend_of
from gapmend.engine.chunked.coarse_trend import CoarseTrend
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.filling import DISPUTED, KIND_NAMES, TOO_WIDE
from gapmend.engine.findings import CROSSES, WITHOUT_SUSPECTS
from gapmend.engine.policy import Policy, refusals
from gapmend.methods.contract import Recipe
from gapmend.record.channel import Channel
from gapmend.record.gaps import Gaps
from gapmend.record.record import Flag, Record
from gapmend.support.arrays import Floats


@dataclass(frozen=True)
class Extent:
    """How far the interval reaches in one chunk of a long gap, which the thinned rows may miss."""

    gap: int  # its label in `LongGaps.runs`
    widest: float
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, gap: int, channel: Channel, numbers: Floats, has_suspects: bool) -> Self:
        value, lower, upper = numbers[:3]
        crossed = [each for each in channel.triggers if ((lower <= each) & (each <= upper)).any()]
        warnings = *[WITHOUT_SUSPECTS] * has_suspects, *map(CROSSES.format, crossed)
        return cls(gap, float(np.maximum(upper - value, value - lower).max()), warnings)


@dataclass(frozen=True)
class LongGaps:
    runs: pd.DataFrame  # as in `FilledArrays`, but not split where readings interrupt them
    trends: dict[int, CoarseTrend]  # of those that are filled, by their label in `runs`
    stride: int
    draws: Callable[[int, int], list[Floats]] | None = None  # of the thinned record

    @classmethod
    def of(cls, whole: Record, scan: Scan, request: tuple[Recipe, Policy, int], shown: int) -> Self:
        """`shown` is the longest gap that a saved model was rehearsed on."""
        policy, gaps, stride = request[1], scan.long, scan.stride
        coarse = replace(gaps, start=-(-gaps.start // stride), stop=-(-gaps.stop // stride))
        reasons = refusals(whole, gaps, policy, shown)
        place = {"channel": gaps.channel, "start": gaps.start, "stop": gaps.stop}
        kinds = KIND_NAMES[coarse.kinds(scan.thinned.known)]
        texts = {"kind": kinds, "method": "", "reason": reasons, "warning": ""}
        runs = pd.DataFrame({**place, "flag": np.int8(Flag.MISSING), **texts})
        if not (allowed := np.flatnonzero(reasons == "").tolist()):
            return cls(runs, {}, stride)
        sides = [Sides.of(whole, gaps[np.array([number])], policy.level) for number in allowed]
        filled_arrays, trends = coarse_fill(scan, coarse[reasons == ""], sides, request), {}
        for number, each in zip(allowed, sides, strict=True):
            revise(runs, number, _verdict(filled_arrays, coarse[np.array([number])], stride))
            if runs.loc[number, "flag"] != Flag.FILLED:
                continue
            if each.dispute(trend := trend_of(whole, filled_arrays, each)):
                leave_missing(runs, number, DISPUTED)
            else:
                _warn(runs, number, [WITHOUT_SUSPECTS] * bool(each.verdicts.any()))
                trends[number] = trend
        return cls(runs, trends, stride, filled_arrays.draws)

    def drawn(self, count: int, seed: int) -> Self:
        """With random completions beside each course."""
        if not (count and self.draws):
            return self
        draws, trends = np.array(self.draws(count, seed)), {}
        for number, trend in self.trends.items():
            column, start, stop = self.runs.loc[[number], ["channel", "start", "stop"]].to_numpy(
                int
            )[0]
            values = trend.values.repeat(1 + count, 0)
            inside = (trend.rows >= start) & (trend.rows < stop) & (trend.rows % self.stride == 0)
            values[1:, inside] = draws[:, trend.rows[inside] // self.stride, column]
            trends[number] = trend.with_values(values)
        return replace(self, trends=trends)

    def judged(self, extents: Iterable[Extent]) -> pd.DataFrame:
        """The runs, once the chunks have filled them."""
        runs = self.runs.copy()
        for each in sorted(extents, key=lambda each: each.widest):
            _warn(runs, each.gap, each.warnings)
            tolerance = self.trends[each.gap].channel.tolerance
            if tolerance is not None and each.widest > tolerance:
                leave_missing(runs, each.gap, TOO_WIDE.format(tolerance))
        return runs

    def touching(self, start: int, stop: int) -> Self:
        runs = self.runs[(self.runs["start"] < stop) & (self.runs["stop"] > start)]
        trends = {number: each for number, each in self.trends.items() if number in runs.index}
        return replace(self, runs=runs, trends=trends, draws=None)


def revise(runs: pd.DataFrame, labels: Any, cells: dict[str, Any]) -> None:
    for column, value in cells.items():
        runs.loc[labels, column] = value


def leave_missing(runs: pd.DataFrame, labels: Any, reasons: Any) -> None:
    revise(runs, labels, {"flag": Flag.MISSING, "method": "", "reason": reasons, "warning": ""})


def _warn(runs: pd.DataFrame, label: int, warnings: Iterable[str]) -> None:
    once = dict.fromkeys([*str(runs.loc[label, "warning"]).split("; "), *warnings])
    revise(runs, label, {"warning": "; ".join(filter(None, once))})


def _verdict(filled_arrays: FilledArrays, gap: Gaps, stride: int) -> dict[str, Any]:
    runs, middle = filled_arrays.runs, (gap.start[0] + gap.stop[0]) // 2
    own = (runs["channel"] == gap.channel[0]) & (runs["start"] <= middle) & (runs["stop"] > middle)
    flag, method, reason, warning = runs[own].iloc[0][["flag", "method", "reason", "warning"]]
    if flag == Flag.FILLED:
        how = f"its course and interval come from one row in {stride}"
        reason = "; ".join(filter(None, [reason, how]))
    return {"flag": flag, "method": method, "reason": reason, "warning": warning}
