"""Gaps too long for one piece, with any excluded readings in them. Each is decided once."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.methods.contract import Recipe
from gapmend.pipeline.assembly import DISPUTED, KIND_NAMES, TOO_WIDE
from gapmend.pipeline.cautions import CROSSES, WITHOUT_SUSPECTS
from gapmend.pipeline.large.coarse import Sides, coarse_fill, course_of
from gapmend.pipeline.large.courses import Course
from gapmend.pipeline.large.survey import Survey
from gapmend.pipeline.mending import Mending, Policy
from gapmend.pipeline.permission import refusals
from gapmend.record import Channel, Flag, Floats, Record
from gapmend.scoring.gaps import Gaps


@dataclass(frozen=True)
class Extent:
    """How far the interval reaches in one piece of a long gap, which the thinned rows may miss."""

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
    runs: pd.DataFrame  # as in `Mending`, but not split where readings interrupt them
    courses: dict[int, Course]  # of those that are filled, by their label in `runs`
    stride: int
    draws: Callable[[int, int], list[Floats]] | None = None  # of the thinned record

    @classmethod
    def of(
        cls, whole: Record, survey: Survey, request: tuple[Recipe, Policy, int], shown: int
    ) -> Self:
        """`shown` is the longest gap that a saved model was rehearsed on."""
        policy, gaps, stride = request[1], survey.long, survey.stride
        coarse = replace(gaps, start=-(-gaps.start // stride), stop=-(-gaps.stop // stride))
        reasons = refusals(whole, gaps, policy, shown)
        place = {"channel": gaps.channel, "start": gaps.start, "stop": gaps.stop}
        kinds = KIND_NAMES[coarse.kinds(survey.thinned.known)]
        texts = {"kind": kinds, "method": "", "reason": reasons, "warning": ""}
        runs = pd.DataFrame({**place, "flag": np.int8(Flag.MISSING), **texts})
        if not (allowed := np.flatnonzero(reasons == "").tolist()):
            return cls(runs, {}, stride)
        sides = [Sides.of(whole, gaps[np.array([number])], policy.level) for number in allowed]
        mending, courses = coarse_fill(survey, coarse[reasons == ""], sides, request), {}
        for number, each in zip(allowed, sides, strict=True):
            revise(runs, number, _verdict(mending, coarse[np.array([number])], stride))
            if runs.loc[number, "flag"] != Flag.FILLED:
                continue
            if each.dispute(course := course_of(whole, mending, each)):
                leave_missing(runs, number, DISPUTED)
            else:
                _warn(runs, number, [WITHOUT_SUSPECTS] * bool(each.verdicts.any()))
                courses[number] = course
        return cls(runs, courses, stride, mending.draws)

    def drawn(self, count: int, seed: int) -> Self:
        """With random completions beside each course."""
        if not (count and self.draws):
            return self
        draws, courses = np.array(self.draws(count, seed)), {}
        for number, course in self.courses.items():
            column, start, stop = self.runs.loc[[number], ["channel", "start", "stop"]].to_numpy(
                int
            )[0]
            values = course.values.repeat(1 + count, 0)
            inside = (
                (course.rows >= start) & (course.rows < stop) & (course.rows % self.stride == 0)
            )
            values[1:, inside] = draws[:, course.rows[inside] // self.stride, column]
            courses[number] = course.with_values(values)
        return replace(self, courses=courses)

    def judged(self, extents: Iterable[Extent]) -> pd.DataFrame:
        """The runs, once the pieces have filled them."""
        runs = self.runs.copy()
        for each in sorted(extents, key=lambda each: each.widest):
            _warn(runs, each.gap, each.warnings)
            tolerance = self.courses[each.gap].channel.tolerance
            if tolerance is not None and each.widest > tolerance:
                leave_missing(runs, each.gap, TOO_WIDE.format(tolerance))
        return runs

    def touching(self, start: int, stop: int) -> Self:
        runs = self.runs[(self.runs["start"] < stop) & (self.runs["stop"] > start)]
        courses = {number: each for number, each in self.courses.items() if number in runs.index}
        return replace(self, runs=runs, courses=courses, draws=None)


def revise(runs: pd.DataFrame, labels: Any, cells: dict[str, Any]) -> None:
    for column, value in cells.items():
        runs.loc[labels, column] = value


def leave_missing(runs: pd.DataFrame, labels: Any, reasons: Any) -> None:
    revise(runs, labels, {"flag": Flag.MISSING, "method": "", "reason": reasons, "warning": ""})


def _warn(runs: pd.DataFrame, label: int, warnings: Iterable[str]) -> None:
    once = dict.fromkeys([*str(runs.loc[label, "warning"]).split("; "), *warnings])
    revise(runs, label, {"warning": "; ".join(filter(None, once))})


def _verdict(mending: Mending, gap: Gaps, stride: int) -> dict[str, Any]:
    runs, middle = mending.runs, (gap.start[0] + gap.stop[0]) // 2
    own = (runs["channel"] == gap.channel[0]) & (runs["start"] <= middle) & (runs["stop"] > middle)
    flag, method, reason, warning = runs[own].iloc[0][["flag", "method", "reason", "warning"]]
    if flag == Flag.FILLED:
        how = f"its course and interval come from one row in {stride}"
        reason = "; ".join(filter(None, [reason, how]))
    return {"flag": flag, "method": method, "reason": reason, "warning": warning}
