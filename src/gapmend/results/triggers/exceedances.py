"""The table of exceedances. Each part of a large record gives pieces, which are then joined."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.record.channel import Channel, Trigger
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord, words
from gapmend.results.triggers.probability import between_readings, probabilities
from gapmend.results.triggers.watched import DOUBT, Basis, Watched, watched
from gapmend.support.arrays import Bools, Floats, Ints

COLUMNS = ["channel", "trigger", "start", "end", "peak", "probability"]
DETAILS = ["peak_time", "basis"]
LEAST_LISTED = 0.01  # the probability of a filled gap that has a row
NO_ROWS = pd.DataFrame(columns=[*COLUMNS[2:], *DETAILS, "run", "safe", "crossed", "height"])


@dataclass(frozen=True, eq=False)
class Pieces:
    """For one trigger and some rows: the stretches of one `Basis` that may be past the level.

    Beside its times, each has `safe`, the count of safe readings before it, and `others`, the
    count of earlier values of another basis. Pieces with the same counts are one exceedance.
    """

    channel: Channel
    trigger: Trigger
    table: pd.DataFrame
    counts: Ints  # of the values of each basis

    @classmethod
    def of(cls, filled: FilledRecord, column: int, channel: Channel, trigger: Trigger) -> Self:
        series = watched(filled, column, trigger)
        bases = series.bases(trigger)
        counts = np.bincount(bases, minlength=len(Basis))
        found = _stretches(series, bases, filled.prepared.runs_at(series.rows), trigger)
        gaps, lengths = found["basis"] == Basis.ESTIMATED, found.pop("length")
        if gaps.any():
            level = filled.request.policy.level
            chances = _in_gaps(series, bases, lengths[gaps], channel, trigger, level)
            found["probability"][gaps], found["crossed"][gaps] = chances
        kept = ~(found["probability"] < LEAST_LISTED)
        kept[:1] = kept[-1:] = True  # it may go on in another part
        if not (kept := kept & (found["basis"] < Basis.SAFE)).any():
            return cls(channel, trigger, NO_ROWS, counts)
        table: dict[str, Any] = {name: each[kept] for name, each in found.items()}
        for name in ("start", "end", "peak_time"):
            columns = np.full(len(table[name]), column)
            table[name] = filled.prepared.cell_clock(table[name], columns).index()
        return cls(channel, trigger, pd.DataFrame(table), counts)


def _stretches(series: Watched, bases: Ints, runs: Ints, trigger: Trigger) -> dict[str, np.ndarray]:
    """The columns of `Pieces.table` for every stretch of one basis, with rows for its times."""
    starts = np.flatnonzero(np.diff(bases, prepend=-1) | np.diff(runs, prepend=-1))
    basis, lengths = bases[starts], np.diff(starts, append=len(bases))
    values = np.where(bases == Basis.SUSPECT, series.doubted, series.value)
    peaks = _peaks(trigger.sign * values, starts, lengths)
    so_far = np.cumsum(lengths[:, None] * (basis[:, None] == np.arange(len(Basis))), axis=0)
    return {
        "basis": basis,
        "length": lengths,
        "run": runs[starts],
        "start": series.rows[starts],
        "end": series.rows[starts + lengths - 1],
        "peak_time": series.rows[peaks],
        "peak": np.where(basis == Basis.MISSING, np.nan, values[peaks]),
        "probability": np.where(basis == Basis.MEASURED, 1.0, np.nan),
        "crossed": np.zeros(len(starts), dtype=bool),
        "safe": so_far[:, Basis.SAFE],
        "others": starts + lengths - so_far[np.arange(len(starts)), basis],
    }


def pieces_of(filled: FilledRecord) -> tuple[Pieces, ...]:
    if filled.clocks:
        return tuple(each for own in filled.clocks for each in pieces_of(own))
    return tuple(
        Pieces.of(filled, column, channel, trigger)
        for column, channel in enumerate(filled.channels)
        for trigger in channel.triggers
    )


def _peaks(heights: Floats, starts: Ints, lengths: Ints) -> Ints:
    """Where each stretch is first at its highest."""
    heights = np.nan_to_num(heights, nan=-np.inf)
    at_top = np.flatnonzero(heights == np.repeat(np.maximum.reduceat(heights, starts), lengths))
    return at_top[np.searchsorted(at_top, starts)]


def _in_gaps(
    series: Watched, bases: Ints, lengths: Ints, channel: Channel, trigger: Trigger, coverage: float
) -> tuple[Floats, Bools]:
    """Each gap's probability, and whether the gap table already warns of this level there."""
    sign, level, starts = trigger.sign, trigger.level, np.cumsum(lengths) - lengths
    cells, passed_at = series[bases == Basis.ESTIMATED], level
    if trigger.on == "value":
        passed_at = between_readings(level, sign, series.value[series.flags == Flag.MEASURED])
    reach = cells.upper if sign > 0 else cells.lower
    margin, half = sign * (passed_at - cells.value), sign * (reach - cells.value)
    chance = probabilities(margin, half, lengths, coverage, cells.shared)
    if trigger.on == "value" and not _can_pass(channel, trigger):
        chance[:] = 0
    if channel.kind == "cumulative" and trigger.on != "rate":  # the interval's ends are limits
        chance *= np.logical_or.reduceat(half + (DOUBT - 1) * cells.shared > margin, starts)
    crossed = np.logical_or.reduceat((cells.lower <= level) & (level <= cells.upper), starts)
    return chance, crossed & (trigger.on == "value")


def _can_pass(channel: Channel, trigger: Trigger) -> bool:
    lowest = max(channel.minimum, channel.floor, 0 if channel.kind == "rain" else -np.inf)
    return trigger.level < channel.maximum if trigger.sign > 0 else trigger.level > lowest


@dataclass(frozen=True, eq=False)
class Exceedances:
    """One trigger's, in time order.

    A measured one lasts from its first reading past the level to its last, across any gaps, until
    a sound reading is no longer past it.
    """

    channel: Channel
    trigger: Trigger
    table: pd.DataFrame  # as in `Pieces`
    safe: int  # readings, in all

    @classmethod
    def joined(cls, parts: Sequence[Pieces]) -> Self:
        tables, before = [], np.zeros(len(Basis), dtype=np.int64)
        for part in parts:
            if len(own := part.table):
                basis = own["basis"].to_numpy()
                others = (own["others"] + before.sum() - before[basis]) * (basis != Basis.MEASURED)
                tables.append(own.assign(safe=own["safe"] + before[Basis.SAFE], others=others))
            before += part.counts
        channel, trigger, safe = parts[0].channel, parts[0].trigger, int(before[Basis.SAFE])
        if not tables:
            return cls(channel, trigger, NO_ROWS, safe)
        table = pd.concat(tables, ignore_index=True)
        table["height"] = trigger.sign * table["peak"]
        same = table.groupby(["run", "basis", "safe", "others"], sort=False)
        whole = {
            "start": same["start"].transform("first"),
            "end": same["end"].transform("last"),
            "crossed": same["crossed"].transform("any"),
            "probability": same["probability"].transform("max"),
            "number": same.ngroup(),
        }
        table = table.assign(**whole).sort_values("height", ascending=False, kind="stable")
        table = table.drop_duplicates("number").sort_values("number", ignore_index=True)
        return cls(channel, trigger, table[~(table["probability"] < LEAST_LISTED)], safe)


def exceedance_table(
    found: Sequence[Exceedances], no_times: "pd.Index[Any]", run_names: Sequence[str]
) -> pd.DataFrame:
    """`COLUMNS` and `DETAILS`, by channel, trigger and time; and `run`, where there are runs."""
    times = dict.fromkeys(("start", "end", "peak_time"), no_times)
    numbers = {"peak": float, "probability": float, "basis": int, "run": int}
    empty = pd.DataFrame(times | {name: np.zeros(0, kind) for name, kind in numbers.items()})
    table = pd.concat([each.table for each in found if len(each.table)] or [empty])
    owner = np.repeat(np.arange(len(found)), [len(each.table) for each in found])
    table = table.reset_index(drop=True).assign(
        channel=words([each.channel.name for each in found], owner),
        trigger=words([each.trigger.label for each in found], owner),
        basis=words([each.name.lower() for each in Basis], table["basis"].to_numpy()),
        run=words(run_names, table["run"].to_numpy()),
    )
    return table[[*COLUMNS, *DETAILS, *["run"] * bool(len(run_names))]]
