"""Gaps too long for one piece. Each is decided once, and first filled on the thinned record.

That record spans the whole, so gaps as long can be rehearsed on it. The pieces add the detail.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.methods.contract import Recipe
from gapmend.pipeline.assembly import KIND_NAMES, SUSPICIONS
from gapmend.pipeline.large.courses import Course
from gapmend.pipeline.large.pieces import Sizes, excerpt
from gapmend.pipeline.large.survey import Survey
from gapmend.pipeline.mending import Mending, Policy
from gapmend.pipeline.model import fit_model
from gapmend.pipeline.permission import refusals
from gapmend.preparation.cleaning import clean
from gapmend.preparation.screening import Verdict
from gapmend.record import Bools, Channel, Flag, Floats, Record, Ruling, Span
from gapmend.rehearsal.sampling import Landmarks, sample_of
from gapmend.scoring.gaps import GapKind, Gaps
from gapmend.scoring.patterns import Outages

REHEARSED_SHARE = 0.03  # of the cells, in one channel's longest outage; two rounds then hide 24


@dataclass(frozen=True)
class Extent:
    """How far the interval reaches in one piece of a long gap, which the thinned rows may miss."""

    gap: int  # its label in `LongGaps.runs`
    widest: float
    crossed: tuple[float, ...]  # trigger levels

    @classmethod
    def of(cls, gap: int, channel: Channel, numbers: Floats) -> Self:
        value, lower, upper = numbers[:3]
        crossed = [each for each in channel.triggers if ((lower <= each) & (each <= upper)).any()]
        return cls(gap, float(np.maximum(upper - value, value - lower).max()), tuple(crossed))


@dataclass(frozen=True)
class LongGaps:
    runs: pd.DataFrame  # their rows of `Mending.runs`
    courses: dict[int, Course]  # of those that are filled, by their label in `runs`
    faults: tuple[Ruling, ...]  # for readings that are wrong for longer than a piece can see
    stride: int
    draws: Callable[[int, int], list[Floats]] | None = None  # of the thinned record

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
        policy, gaps, stride = request[1], survey.long, survey.stride
        thinned = _thinned(whole, survey)
        coarse = replace(gaps, start=-(-gaps.start // stride), stop=-(-gaps.stop // stride))
        reasons = refusals(whole, gaps, policy, shown)
        place = {"channel": gaps.channel, "start": gaps.start, "stop": gaps.stop}
        texts = {"kind": KIND_NAMES[coarse.kinds(thinned.known)], "method": "", "reason": reasons}
        runs = pd.DataFrame({**place, "flag": np.int8(Flag.MISSING), **texts, "warning": ""})
        faults = _faults(thinned, stride, sizes)
        if not (allowed := np.flatnonzero(reasons == "").tolist()):
            return cls(runs, {}, faults, stride)
        mending = _mended(thinned, coarse[reasons == ""], survey, request)
        courses = {}
        for number in allowed:
            revise(runs, number, _verdict(mending, coarse[np.array([number])], stride))
            if runs.loc[number, "flag"] == Flag.FILLED:
                courses[number] = _course(whole, mending, gaps[np.array([number])], policy.level)
        return cls(runs, courses, faults, stride, mending.draws)

    def drawn(self, count: int, seed: int) -> Self:
        """With random completions beside each course."""
        if not (count and self.draws):
            return self
        draws, courses = np.array(self.draws(count, seed)), {}
        for number, course in self.courses.items():
            column, start, stop = self.runs.loc[number, ["channel", "start", "stop"]]
            values, inside = course.values.repeat(1 + count, 0), course.rows >= start
            inside &= course.rows < stop
            values[1:, inside] = draws[:, course.rows[inside] // self.stride, column]
            courses[number] = replace(course, values=_unwrapped(values, course.channel))
        return replace(self, courses=courses)

    def judged(self, extents: Iterable[Extent]) -> pd.DataFrame:
        """The runs, once the pieces have filled them."""
        runs = self.runs.copy()
        for each in sorted(extents, key=lambda each: each.widest):
            told = [str(runs.loc[each.gap, "warning"])]
            told += [f"the interval crosses the trigger level {level:g}" for level in each.crossed]
            once = dict.fromkeys("; ".join(told).split("; "))
            revise(runs, each.gap, {"warning": "; ".join(filter(None, once))})
            tolerance = self.courses[each.gap].channel.tolerance
            if tolerance is not None and each.widest > tolerance:
                why = f"the interval is wider than the tolerance of ±{tolerance:g}"
                leave_missing(runs, each.gap, why)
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


def _thinned(whole: Record, survey: Survey) -> Record:
    """With the readings beside each long gap, so that its course meets them.

    Each moves to the thinned row at or before it, along the line across the gap.
    In a restless channel a reading moved to another row would only be an outlier.
    """
    gaps, stride, values = survey.long, survey.stride, survey.thinned.values.copy()
    smooth = ~_is_restless(clean(survey.thinned).record.values)[gaps.channel]
    before, after = (
        whole.values[rows % len(whole), gaps.channel] for rows in (gaps.start - 1, gaps.stop)
    )
    slides = np.array([each.kind in ("level", "cumulative") for each in whole.channels])
    slope = np.where(gaps.inner & slides[gaps.channel], after - before, 0) / (gaps.length + 1)
    before, after = (
        before - slope * ((gaps.start - 1) % stride),
        after - slope * (gaps.stop % stride),
    )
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


def _mended(
    thinned: Record, gaps: Gaps, survey: Survey, request: tuple[Recipe, Policy, int]
) -> Mending:
    """Fitted for these gaps alone, as the thinned record's short ones are of no interest."""
    recipe, policy, seed = request
    longest, marks = int(gaps.length.max()), survey.landmarks(0, int(survey.cuts[-1]))
    marks = Landmarks(marks.liveliest // survey.stride, marks.extremes // survey.stride)
    sample = sample_of(thinned, longest, marks)
    outages = _rehearsable(Outages.like(thinned, gaps), sample)
    model = fit_model(sample, recipe, Policy(Span(0)), seed, elsewhere=outages)
    policy = replace(policy, max_gap=Span(2.0 * longest + 100), replace_suspects=False)
    return model.mend(thinned, policy)


def _rehearsable(real: Outages, sample: Record) -> Outages:
    """Outages like these, in every channel, and shorter, so that many can be hidden.

    With only a few, an interval would be a cautious guess as wide as the channel's range.
    """
    turns = np.arange(len(sample.channels))
    moved = real[turns % len(real)]
    moved = replace(moved, channels=np.array(list(map(np.roll, moved.channels, turns))))
    every = Outages.joined([real, moved], len(sample))
    cells = np.count_nonzero(sample.known.any(axis=1)) * np.count_nonzero(sample.known.any(axis=0))
    longest = REHEARSED_SHARE * cells / np.sqrt(every.channels.sum(axis=1))
    longest = np.where(every.kind == GapKind.EDGE, len(sample), longest)
    length = np.minimum(every.length, longest).astype(np.int64)
    shorter = [replace(every, length=np.maximum(length // 4**k, 4)) for k in range(4)]
    return Outages.joined(shorter, len(sample))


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


def _course(whole: Record, mending: Mending, gap: Gaps, level: float) -> Course:
    start, stop, column = int(gap.start[0]), int(gap.stop[0]), int(gap.channel[0])
    channel, sizes = whole.channels[column], Sizes.of(len(whole.channels))
    stride = sizes.stride(len(whole))
    kept = np.arange(-(-start // stride), -(-stop // stride))
    kept = kept[mending.flags[kept, column] == Flag.FILLED]
    value = mending.values[kept, column]
    reaches = np.array([value - mending.lower[kept, column], mending.upper[kept, column] - value])
    first, last = (int(each[0]) for each in gap.segment_limits(whole.bounds))
    before = sound_readings(whole, column, max(start - sizes.reach, first), start)
    after = sound_readings(whole, column, stop, min(stop + sizes.reach, last))
    ends = (
        [start - 1][: int(np.isfinite(before[-1:]).sum())],
        [stop][: np.isfinite(after[:1]).sum()],
    )
    rows = np.concatenate([ends[0], kept * stride, ends[1]]).astype(np.int64)
    values = np.concatenate([whole.values[ends[0], column], value, whole.values[ends[1], column]])
    readings = mending.values[mending.flags[:, column] == Flag.MEASURED, column]
    span = max(sizes.spacing // stride, 1)
    wiggles = readings - pd.Series(readings).rolling(span, center=True).mean().to_numpy()
    sides = (before, start - len(before)), (after, stop)
    misses = np.concatenate([_missed_by_thinning(*side, stride) for side in sides])
    return Course(
        channel,
        rows,
        _unwrapped(values[None], channel),
        np.pad(reaches, [(0, 0), (len(ends[0]), len(ends[1]))], "edge"),
        span if _is_restless(wiggles)[0] else 1,
        between=float(np.quantile(misses, level)) if len(misses) else 0.0,
        states=np.unique(readings)[: None if channel.kind == "status" else 1],
    )


def sound_readings(whole: Record, column: int, start: int, stop: int) -> Floats:
    """One channel's readings in these rows, less suspect ones and jumps."""
    if start == stop:
        return np.zeros(0)
    part = excerpt(whole, start, stop)
    rulings = tuple(replace(each, channel=0) for each in part.rulings if each.channel == column)
    return clean(replace(part.select(np.array([column])), rulings=rulings)).record.values[:, 0]


def _missed_by_thinning(series: Floats, first: int, stride: int) -> Floats:
    """How far each reading, from row `first` on, lies from the line through the thinned rows."""
    read, knots = (
        np.flatnonzero(np.isfinite(series)),
        np.arange(-first % stride, len(series), stride),
    )
    if not (len(read) and len(knots)):
        return np.zeros(0)
    return np.abs(np.interp(read, knots, np.interp(knots, read, series[read])) - series[read])


def _unwrapped(values: Floats, channel: Channel) -> Floats:
    return np.unwrap(values, period=channel.turn) if channel.kind == "angle" else values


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
