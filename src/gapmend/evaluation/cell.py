"""One cell of a comparison: one method fills one set of hidden readings, and is scored."""

from dataclasses import dataclass, field
from time import perf_counter, process_time
from typing import Any

import numpy as np

from gapmend.engine.gap_table import gaps_in
from gapmend.engine.model import fit_model, own_order
from gapmend.engine.policy import Policy, rehearsable
from gapmend.methods.baselines import interpolate
from gapmend.methods.contract import Fitted, Method, Recipe
from gapmend.record.channel import Span
from gapmend.record.gaps import GapKind, Gaps
from gapmend.record.record import Record
from gapmend.rehearsal.holdout import Holdout, error_scores, interval_scores, relative
from gapmend.rehearsal.planning import plan_rehearsal
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Bools, Floats
from gapmend.support.errors import FitError, InputError

NEGLIGIBLE = 0.01  # of a channel's resolution
EXCERPT_ROWS = 240
EXCERPT_CHANNELS = 12


@dataclass(frozen=True)
class Task:
    """`raw` scores a single model's own fill: no rehearsal, no intervals, nothing dropped."""

    recipe: Recipe
    seed: int = 0
    level: float = Policy.level
    raw: bool = False


@dataclass(frozen=True)
class Attempt:
    """A method's answer. The arrays are steps × channels, and NaN where it gave nothing."""

    values: Floats
    lower: Floats
    upper: Floats
    straight: Bools  # a straight line stands in for the method's own fill
    members: dict[str, Fitted]


@dataclass(frozen=True)
class CellScores:
    """What came of a cell, as plain JSON values."""

    scores: list[dict[str, Any]] = field(default_factory=list)  # by channel and kind of gap
    curves: dict[str, list[float]] = field(default_factory=dict)  # the score at each epoch
    excerpts: dict[str, list[float]] = field(default_factory=dict)  # the fill at `excerpt_rows`
    failure: str = ""


def run_cell(record: Record, hidden: Bools, task: Task) -> CellScores:
    """Fit and fill without the `hidden` readings, then score the fill on them.

    A method's failure, whatever it is, comes back as an outcome and is not raised.
    """
    gappy = record.without(hidden)
    clean(gappy)  # the same for every method, so not on its clock
    wall, processor = perf_counter(), process_time()
    try:
        found = attempt(gappy, hidden, task)
    except InputError as error:
        return CellScores(failure=str(error))
    except Exception as error:
        return CellScores(failure=f"{type(error).__name__}: {error}")
    curves = {
        label: curve.tolist()
        for label, member in found.members.items()
        if (curve := getattr(member, "curve", None)) is not None
    }
    longest = max(curves.values(), key=len, default=None)
    costs = {
        "epochs": len(longest) if longest else np.nan,
        "best_epoch": int(np.argmin(longest)) + 1 if longest else np.nan,
        "seconds": perf_counter() - wall,
        "cpu_seconds": process_time() - processor,
    }
    scores = [row | costs for row in _scores(record, gappy, scored_cells(record, hidden), found)]
    if not scores:
        return CellScores(failure="It filled none of the hidden readings.")
    excerpts = {
        record.channels[column].name: found.values[rows, column].tolist()
        for column, rows in excerpt_rows(record, hidden).items()
    }
    return CellScores(scores, curves, excerpts)


def attempt(gappy: Record, hidden: Bools, task: Task) -> Attempt:
    """Fill a record from which the `hidden` readings are already gone."""
    cleaned = clean(gappy)
    asked = Holdout(cleaned.record, hidden).gaps
    if not len(asked) or not len(cleaned.modelled):
        raise FitError("Too few readings are left to fit to. Lower the rate.")
    if task.raw:
        methods = task.recipe.candidates(cleaned.record.select(cleaned.modelled))
        if len(methods) == 1:
            return _own_fill(gappy, asked, methods[0], task.seed)
    longest = np.maximum(asked.length, rehearsable(gappy, asked)).max()
    policy = Policy(Span(float(longest)), level=task.level)
    model = fit_model(gappy, task.recipe, policy, task.seed)
    members, filled = model.members, model.fill(gappy, policy)
    lines = (filled.gap_table["method"] == "linear") & ("linear" not in members)
    straight = gaps_in(filled.gap_table[lines], gappy.bounds).mask(hidden.shape)
    return Attempt(filled.values, filled.lower, filled.upper, straight, members)


def _own_fill(gappy: Record, asked: Gaps, method: Method, seed: int) -> Attempt:
    cleaned = clean(gappy)
    columns = own_order(gappy, cleaned.modelled)
    part = cleaned.record.select(columns)
    plan = plan_rehearsal(part, asked.among(columns), cleaned.resolutions[columns], seed, False)
    fitted = method.fit(part, plan.validation(method, part), seed)
    values, no_bound = np.full((2, *gappy.values.shape), np.nan)
    values[:, columns] = fitted.fill(part).mean + cleaned.offsets[:, columns]
    values[gappy.known] = gappy.values[gappy.known]
    return Attempt(values, no_bound, no_bound, np.zeros_like(gappy.known), {method.label: fitted})


def scored_cells(record: Record, hidden: Bools) -> Bools:
    """A suspect reading is no truth to score on, and neither is a channel that is never filled."""
    fillable = np.array([channel.fillable for channel in record.channels])
    return np.asarray(hidden & clean(record).record.known & fillable)


def _scores(record: Record, gappy: Record, scored: Bools, found: Attempt) -> list[dict[str, Any]]:
    cleaned, rows = clean(gappy), []
    linear = interpolate(cleaned.record) + cleaned.offsets
    gaps = Gaps.of(~cleaned.record.known, gappy.bounds)
    kinds = np.zeros(scored.shape, dtype=np.int8)
    kinds[gaps.cells] = gaps.kinds(cleaned.record.known)[gaps.owner]
    for column in np.flatnonzero(scored.any(axis=0)):
        channel, asked = record.channels[column], np.flatnonzero(scored[:, column])
        asked = asked[kinds[asked, column] != GapKind.EDGE]
        groups = {kind.name.lower(): asked[kinds[asked, column] == kind] for kind in GapKind}
        for kind, own in ({"all": asked} | groups).items():
            filled = np.isfinite(found.values[own, column])
            if filled.any():
                place = {"channel": channel.name, "unit": channel.unit, "kind": kind}
                scores = _channel_scores(record, int(column), own[filled], found, linear)
                rows.append(place | scores | {"unfilled": 1 - float(filled.mean())})
    return rows


def _channel_scores(
    record: Record, column: int, rows: np.ndarray, found: Attempt, linear: Floats
) -> dict[str, Any]:
    channel, cells = record.channels[column], (rows, column)

    def truth_near(fill: Floats) -> Floats:
        truth = record.values[cells]
        turns = np.round((fill - truth) / channel.turn) if channel.kind == "angle" else 0
        return np.asarray(truth + turns * channel.turn)

    truth = truth_near(found.values[cells])
    own = error_scores(truth, found.values[cells])
    line = error_scores(truth_near(linear[cells]), linear[cells])
    floor = max(NEGLIGIBLE * clean(record).resolutions[column], 1e-13 * np.abs(truth).max(), 1e-300)
    ratios = {
        f"relative_{name}": relative(own[name], line[name], float(floor))
        for name in ("mae", "rmse", "median_error")
    }
    intervals = interval_scores(truth, found.lower[cells], found.upper[cells])
    fallback = float(found.straight[cells].mean())
    return {"cells": len(rows), **own, **ratios, **intervals, "fallback": fallback}


def excerpt_rows(record: Record, hidden: Bools) -> dict[int, slice]:
    """For the first few channels, the rows around the hidden gap that is the median in length."""
    gaps = Gaps.of(scored_cells(record, hidden), record.bounds)
    found = {}
    for column in np.unique(gaps.channel)[:EXCERPT_CHANNELS].tolist():
        own = gaps[gaps.channel == column]
        by_length = np.argsort(own.length, kind="stable")
        cells = np.cumsum(own.length[by_length])
        typical = own[by_length[np.searchsorted(cells, [cells[-1] / 2])]]
        margin = int(np.clip(2 * typical.length[0], EXCERPT_ROWS // 8, EXCERPT_ROWS))
        first, last = typical.segment_limits(record.bounds)
        start = int(max(typical.start[0] - margin, first[0]))
        stop = int(min(typical.stop[0] + margin, last[0]))
        found[column] = slice(start, stop, -(-(stop - start) // EXCERPT_ROWS))
    return found
