"""Gaps too long for one piece. Each is decided once, and first filled on the thinned record.

That record spans the whole, so gaps as long can be rehearsed on it. A few of its estimates then
serve the pieces as anchors, and its intervals as the least that theirs may be.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.methods.contract import Recipe
from gapmend.pipeline.assembly import KIND_NAMES, SUSPICIONS
from gapmend.pipeline.large.pieces import Sizes
from gapmend.pipeline.large.survey import Survey
from gapmend.pipeline.mending import Mending, Policy
from gapmend.pipeline.model import fit_model
from gapmend.pipeline.permission import refusals
from gapmend.preparation.cleaning import clean
from gapmend.preparation.screening import Verdict
from gapmend.record import Bools, Flag, Floats, Ints, Record, Ruling, Span
from gapmend.scoring.gaps import Gaps


@dataclass(frozen=True)
class Course:
    """A long gap's coarse fill, at some of its rows."""

    rows: Ints
    value: Floats
    below: Floats  # how far the interval reaches
    above: Floats
    anchors: Ints  # positions in `rows`


@dataclass(frozen=True)
class LongGaps:
    runs: pd.DataFrame  # their rows of `Mending.runs`
    courses: dict[int, Course]  # of those that are filled, by their label in `runs`
    faults: tuple[Ruling, ...]  # for readings that are wrong for longer than a piece can see

    @classmethod
    def of(
        cls,
        whole: Record,
        survey: Survey,
        sizes: Sizes,
        request: tuple[Recipe, Policy, int],
        shown: int,
    ) -> Self:
        """`shown` is the longest gap that a saved model was rehearsed on."""
        (recipe, policy, seed), gaps, stride = request, survey.long, survey.stride
        thinned = _thinned(whole, survey)
        coarse = replace(gaps, start=-(-gaps.start // stride), stop=-(-gaps.stop // stride))
        reasons = refusals(whole, gaps, policy, shown)
        place = {"channel": gaps.channel, "start": gaps.start, "stop": gaps.stop}
        texts = {"kind": KIND_NAMES[coarse.kinds(thinned.known)], "method": "", "reason": reasons}
        runs = pd.DataFrame({**place, "flag": np.int8(Flag.MISSING), **texts, "warning": ""})
        courses = {}
        if allowed := np.flatnonzero(reasons == "").tolist():
            longest = Span(2.0 * coarse.length[allowed].max() + 100)
            policy = replace(policy, max_gap=longest, replace_suspects=False)
            mending = fit_model(thinned, recipe, policy, seed).mend(thinned, policy)
            for number in allowed:
                revise(runs, number, _verdict(mending, coarse[np.array([number])], stride))
                if runs.loc[number, "flag"] == Flag.FILLED:
                    courses[number] = _course(mending, gaps[np.array([number])], stride, sizes)
        return cls(runs, courses, _faults(thinned, stride, sizes))

    def touching(self, start: int, stop: int) -> Self:
        runs = self.runs[(self.runs["start"] < stop) & (self.runs["stop"] > start)]
        courses = {number: each for number, each in self.courses.items() if number in runs.index}
        return replace(self, runs=runs, courses=courses)


def revise(runs: pd.DataFrame, labels: Any, cells: dict[str, Any]) -> None:
    for column, value in cells.items():
        runs.loc[labels, column] = value


def leave_missing(runs: pd.DataFrame, labels: Any, reasons: Any) -> None:
    revise(runs, labels, {"flag": Flag.MISSING, "method": "", "reason": reasons, "warning": ""})


def _thinned(whole: Record, survey: Survey) -> Record:
    """With the readings beside each long gap, so that its course meets them.

    The row that stands for the one after a gap lies just inside it, and so goes on the line across.
    In a restless channel a reading moved to another row would only be an outlier.
    """
    gaps, stride, values = survey.long, survey.stride, survey.thinned.values.copy()
    smooth = ~_is_restless(values)[gaps.channel]
    before, after = (
        whole.values[rows % len(whole), gaps.channel] for rows in (gaps.start - 1, gaps.stop)
    )
    after -= np.where(gaps.inner, after - before, 0) * (gaps.stop % stride) / (gaps.length + 1)
    for rows, beside, chosen in (
        (gaps.start - 1, before, smooth & ~gaps.leading),
        (gaps.stop, after, smooth & ~gaps.trailing),
    ):
        values[rows[chosen] // stride, gaps.channel[chosen]] = beside[chosen]
    rulings = tuple(
        replace(each, start=each.start // stride, stop=-(-each.stop // stride))
        for each in whole.rulings
        if each.action != "veto"
    )
    channels = tuple(replace(channel, max_gap=None) for channel in whole.channels)
    return replace(survey.thinned, values=values, channels=channels, rulings=rulings)


def _is_restless(values: Floats) -> Bools:
    """For each channel: one row says little about the next."""
    table = pd.DataFrame(values)
    return np.asarray(table.diff().var() > table.var() / 2)


def _verdict(mending: Mending, gap: Gaps, stride: int) -> dict[str, Any]:
    runs, middle = mending.runs, (gap.start[0] + gap.stop[0]) // 2
    own = (runs["channel"] == gap.channel[0]) & (runs["start"] <= middle) & (runs["stop"] > middle)
    flag, method, reason, warning = runs[own].iloc[0][["flag", "method", "reason", "warning"]]
    if flag == Flag.FILLED:
        how = f"its course and interval come from one row in {stride}"
        reason = "; ".join(filter(None, [reason, how]))
    return {"flag": flag, "method": method, "reason": reason, "warning": warning}


def _course(mending: Mending, gap: Gaps, stride: int, sizes: Sizes) -> Course:
    start, stop, column = int(gap.start[0]), int(gap.stop[0]), gap.channel[0]
    kept = np.arange(-(-start // stride), -(-stop // stride))
    kept = kept[mending.flags[kept, column] == Flag.FILLED]
    rows, value = kept * stride, mending.values[kept, column]
    # An anchor next to a reading would look like a jump.
    clear = np.minimum(rows - start, stop - rows) > sizes.spacing // 2
    anchors = np.flatnonzero(clear & (kept % max(sizes.spacing // stride, 1) == 0))
    lower, upper = mending.lower[kept, column], mending.upper[kept, column]
    return Course(rows, value, value - lower, upper - value, anchors)


def _faults(thinned: Record, stride: int, sizes: Sizes) -> tuple[Ruling, ...]:
    """A piece that lies within a stuck or wild stretch would take it for the channel's habit."""
    verdicts, found = clean(thinned).verdicts, []
    for verdict in (Verdict.WILD, Verdict.STUCK):
        runs = Gaps.of((verdicts == verdict) | ~thinned.known, thinned.bounds)
        runs = runs[runs.length * stride > sizes.reach]
        for column, start, stop in zip(runs.channel.tolist(), runs.start, runs.stop, strict=True):
            rows = (start + np.flatnonzero(verdicts[start:stop, column] == verdict)) * stride
            if 2 * len(rows) * stride > sizes.reach:
                span = column, int(rows[0]), int(rows[-1]) + 1
                found.append(Ruling("exclude", *span, SUSPICIONS[verdict]))
                found.append(Ruling("veto", *span, f"the readings are {SUSPICIONS[verdict]}"))
    return tuple(found)
