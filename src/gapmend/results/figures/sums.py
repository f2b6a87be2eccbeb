"""What each period's figure is made from. The sums of a record's successive parts add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from gapmend.record.clock import stamps_of
from gapmend.record.frequency import Calendar
from gapmend.record.record import Flag
from gapmend.results.continuous import stitched
from gapmend.results.figures.figure import Figure
from gapmend.results.figures.series import Series
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Floats, Ints

KEYS = ["run", "period", "channel"]
UNKNOWN = np.inf  # the value of a missing cell at a period's end; NaN says that it has no such cell
PEAKS = 4  # chances of a peak in a stretch whose errors all go together

Columns = dict[str, Floats]


@dataclass(frozen=True)
class PartSums:
    own: pd.DataFrame  # as from `sums_of`
    lead_in: pd.DataFrame | None  # for the row before the first part, where a change starts

    @classmethod
    def of(cls, part: FilledRecord, figure: Figure, calendar: Calendar, is_first: bool) -> Self:
        lead_in, stamp = None, int(stamps_of(part.prepared.grid.clock[:1])[0]) - 1
        if is_first and figure.is_movement and part.first_row and part.earlier:
            lead_in = sums_of(part.earlier(stamp, stamp), figure, calendar)
        return cls(sums_of(part, figure, calendar), lead_in)


def sums_of(filled: FilledRecord, figure: Figure, calendar: Calendar) -> pd.DataFrame:
    """A row for each period and channel. A column's name says how it is merged: see `merged`."""
    filled = stitched(filled) if figure.is_movement else filled
    periods, tables = _Periods.of(filled, calendar), []
    level = filled.request.policy.level
    for column in range(len(filled.channels)):
        series = Series.of(filled, column)
        own = periods.columns | _counts(series, periods)
        if figure.is_movement:
            own |= _ends(series, periods)
        elif figure.how in ("min", "max"):
            own |= _extremes(series, periods, 1 if figure.how == "max" else -1, level)
        else:
            own |= _totals(series, periods, figure.how == "mean")
        tables.append(own | {"channel": np.full(len(periods.starts), column)})
    table = pd.DataFrame(
        {name: np.concatenate([own[name] for own in tables]) for name in tables[0]}
    )
    if figure.how in ("sum", "min", "max") and len(filled.values) > len(filled.arrays.values):
        return merged([table, _between_steps(filled, figure, calendar)])
    return table


def merged(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Tables in time order, as one. Columns add up, but for `first_`, `last_` and `max_`."""
    groups = pd.concat(tables, ignore_index=True).groupby(KEYS)
    names = [name for name in tables[0].columns if name not in KEYS]
    ways = {
        name: way if (way := name.split("_")[0]) in ("first", "last", "max") else "sum"
        for name in names
    }
    by_way = (groups[[n for n in names if ways[n] == way]].agg(way) for way in set(ways.values()))
    return pd.concat(by_way, axis=1)[names].reset_index()


@dataclass(frozen=True, eq=False)
class _Periods:
    """How the rows on the grid fall into periods."""

    starts: Ints  # each one's first row
    owner: Ints  # each row's place among them
    steps: Floats  # the seconds that each row stands for; 1 for irregular readings
    columns: dict[str, np.ndarray]

    @classmethod
    def of(cls, filled: FilledRecord, calendar: Calendar) -> Self:
        grid, record = filled.prepared.grid, filled.prepared.record
        clock, run = grid.clock[grid.on_grid], filled.prepared.runs_at(grid.on_grid)
        numbers, stamps = calendar.numbers(clock), stamps_of(clock).astype(np.float64)
        opens = np.append(True, (np.diff(numbers) != 0) | (np.diff(run) != 0))
        starts, steps = np.flatnonzero(opens), np.full(len(numbers), record.step or 1.0)
        for rows in record.segments if "steps_seconds" in filled.prepared.notes else ():
            if len(pauses := np.diff(record.elapsed[rows])):
                steps[rows] = np.median(pauses)
        columns = {"run": run[starts], "period": numbers[starts], "first_stamp": stamps[starts]}
        columns["last_stamp"] = np.maximum.reduceat(stamps, starts)
        columns["rows"] = np.diff(starts, append=len(numbers))
        return cls(starts, np.cumsum(opens) - 1, steps, columns)

    def total(self, amounts: np.ndarray) -> Floats:
        return np.add.reduceat(amounts, self.starts, dtype=np.float64)

    def of_some(self, owners: Ints, amounts: Floats) -> Floats:
        return np.bincount(owners, amounts, len(self.starts)).astype(np.float64)


def _counts(series: Series, periods: _Periods) -> Columns:
    cells = {
        "cells": series.in_service,
        "measured": series.flags == Flag.MEASURED,
        "missing": series.in_service & np.isnan(series.value),
        "suspect": series.in_service & (series.flags == Flag.SUSPECT),
    }
    cells["hiding"] = np.bincount(series.hiding.cells[0], minlength=len(series.value))
    return {name: periods.total(marked) for name, marked in cells.items()}


@dataclass(frozen=True, eq=False)
class _Pieces:
    """The filled gaps, cut where periods meet."""

    rows: Ints
    opens: Ints  # each piece's first place among `rows`
    period: Ints
    count: Ints
    alike: Floats  # the mean correlation of its errors
    cut: np.ndarray  # its gap goes on in another part

    @classmethod
    def of(cls, series: Series, periods: _Periods) -> Self:
        rows, gap = series.gaps.cells[0], series.gaps.owner
        period = periods.owner[rows]
        opens = np.flatnonzero((np.diff(gap, prepend=-1) != 0) | (np.diff(period, prepend=-1) != 0))
        count, (start, stop) = np.diff(opens, append=len(rows)), series.extents[:, gap[opens]]
        last = len(periods.starts) - 1
        cut = ((start < 0) & (period[opens] == 0)) | (
            (stop > len(series.value)) & (period[opens] == last)
        )
        return cls(
            rows, opens, period[opens], count, series.correlation.within(count, stop - start), cut
        )


def _totals(series: Series, periods: _Periods, by_time: bool) -> Columns:
    """Reaches add up in squares between gaps, and plainly for gaps that are cut between parts."""
    known = ~np.isnan(series.value)
    weights, value = known * (periods.steps if by_time else 1.0), np.where(known, series.value, 0)
    sums = {"weight": periods.total(weights), "total": periods.total(weights * value)}
    sums["across"] = np.zeros(len(periods.starts))
    if series.channel.kind == "angle":  # as unit vectors
        radians = 2 * np.pi * value / series.channel.turn
        sums["total"] = periods.total(weights * np.cos(radians))
        sums["across"] = periods.total(weights * np.sin(radians))
    sums["negative"] = periods.total(series.filled.arrays.values[:, series.column] < 0)
    pieces, bridged = _Pieces.of(series, periods), series.flags == Flag.SUSPECT
    shared = series.shared_reach() if series.filled.is_stitched else 0.0
    for side, sign, reaches in zip(("below", "above"), (-1, 1), series.reaches, strict=True):
        own = np.add.reduceat((weights * reaches)[pieces.rows], pieces.opens) * pieces.alike**0.5
        sums[f"square_{side}"] = periods.of_some(pieces.period, own**2 * ~pieces.cut)
        sums[f"cut_{side}"] = periods.of_some(pieces.period, own * pieces.cut)
        doubts = reaches * bridged + np.maximum(sign * series.spikes, 0)
        sums[f"spikes_{side}"] = periods.total(weights * doubts)
    return sums | {"shared": periods.total(weights * shared)}


def _extremes(series: Series, periods: _Periods, sign: int, level: float) -> Columns:
    """The highest of `sign` × value. As any of several cells may peak, it reaches higher."""
    value, (below, above) = sign * series.value, series.reaches[::sign].copy()
    pieces, shared = _Pieces.of(series, periods), series.shared_reach()
    least = np.fmax.reduceat(value - np.hypot(below, shared), periods.starts)
    contends = (value + above >= least[periods.owner])[pieces.rows]
    chances = np.minimum(np.add.reduceat(contends, pieces.opens, dtype=float), PEAKS / pieces.alike)
    chances = np.maximum(periods.of_some(pieces.period, chances), 1)
    counts, which = np.unique(chances.round(), return_inverse=True)
    sigmas = np.array([-NormalDist().inv_cdf((1 - level) / 2 / each) for each in (1, *counts)])
    widening = sigmas[1:][which] / sigmas[0]
    above = np.hypot(above * widening[periods.owner], shared) + np.maximum(sign * series.spikes, 0)
    return {
        "max_value": np.fmax.reduceat(value, periods.starts),
        "max_lower": least,
        "max_upper": np.fmax.reduceat(value + above, periods.starts),
    }


def _ends(series: Series, periods: _Periods) -> Columns:
    """The first and last cell in service."""
    rows, columns = np.flatnonzero(series.in_service), {}
    firsts = np.flatnonzero(np.diff(periods.owner[rows], prepend=-1))
    for end, chosen in {"first": firsts, "last": np.append(firsts, len(rows))[1:] - 1}.items():
        points = series.points(rows[chosen])
        points = points._replace(value=np.where(np.isnan(points.value), UNKNOWN, points.value))
        for name, amounts in points._asdict().items():
            columns[f"{end}_{name}"] = np.full(len(periods.starts), np.nan)
            columns[f"{end}_{name}"][periods.owner[rows[chosen]]] = amounts
    return columns


def _between_steps(filled: FilledRecord, figure: Figure, calendar: Calendar) -> pd.DataFrame:
    """Readings off the grid, such as a logged peak or a tip of a rain gauge."""
    extra = ~np.isnan(filled.values)
    extra[filled.prepared.grid.on_grid] = False
    rows, channels = np.nonzero(extra)
    periods = calendar.numbers(filled.prepared.grid.clock[rows])
    keys = filled.prepared.runs_at(rows), periods, channels
    value = filled.values[extra] * (-1 if figure.how == "min" else 1)
    names = ["total"] if figure.how == "sum" else ["max_value", "max_lower", "max_upper"]
    return pd.DataFrame(dict(zip(KEYS, keys, strict=True)) | dict.fromkeys(names, value))
