"""The one table of all that a person should look at."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, get_args

import numpy as np
import pandas as pd

from gapmend.engine.gap_table import CHECKS, checks_of, gaps_in, reason_texts
from gapmend.record.clock import SECOND, stamps_of
from gapmend.record.codes import Code, Finding, Reason, Severity
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.results.period import Period
from gapmend.results.rulings import acknowledged, clock_of
from gapmend.support.arrays import Floats, Ints

COLUMNS = ["code", "severity", "channel", "start", "end", "size", "message", "acknowledged"]
SEVERITIES = get_args(Severity)
GAP_CODES = (*CHECKS, Code.TRIGGER, Code.UNFILLED, Code.NOT_FOR_FILLING, Code.SUSPECT)
ALIKE = ["code", "severity", "channel", "message", "acknowledgement"]
MOST_ALIKE = 5  # more are told as one
MOST_HELD = 200  # alike, while it is not yet known which other channels share their outages


def gap_findings(filled: FilledRecord) -> pd.DataFrame:
    """One for each gap left missing, run of suspect readings, and check that a filled gap fails.

    `count` is 0 for the rest of a gap that an earlier part began. `worst` is when the largest
    starts, once several are taken together.
    """
    if filled.clocks:
        return pd.concat(map(gap_findings, filled.clocks), ignore_index=True)
    table = filled.arrays.gap_table
    doubtful = (table["flag"] != Flag.FILLED) | (table["checks"] != 0)
    listed = np.flatnonzero(doubtful & (table["reason"] != Reason.OUT_OF_SERVICE))
    table, (reasons, which) = table.iloc[listed], reason_texts(table)
    channel, flag, checks, reason = table[["channel", "flag", "checks", "reason"]].to_numpy(int).T
    fates = np.select(
        [flag == Flag.SUSPECT, reason == Reason.NOT_FOR_FILLING],
        [Code.SUSPECT, Code.NOT_FOR_FILLING],
        Code.UNFILLED,
    )
    gap = [own := np.flatnonzero(flag != Flag.FILLED)]
    codes, messages = [fates[own].astype(object)], [reasons[which[listed[own]]]]
    for column in np.unique(channel[checks != 0]):
        for bit, (code, message) in enumerate(checks_of(filled.channels[column])):
            gap.append(own := np.flatnonzero((channel == column) & (checks >> bit & 1 == 1)))
            codes.append(np.full(len(own), code.value, dtype=object))
            messages.append(np.full(len(own), message, dtype=object))
    each = np.concatenate(gap)
    places = filled.places(listed)
    found = pd.DataFrame(places | {"size": _sizes(filled, table, np.asarray(places["steps"]))})
    found["count"] = filled.starts_here[listed].astype(np.int64)
    found = found.drop(columns="steps").iloc[each]
    found = found.assign(code=np.concatenate(codes), message=np.concatenate(messages), timed=True)
    found = _graded(found.reset_index(drop=True))
    # Nobody is watching a trigger level once its sensor has stopped.
    guards = np.array([bool(own.triggers) for own in filled.channels])[channel]
    found.loc[(guards & (reason == Reason.AFTER_LAST_READING))[each], "severity"] = "act"
    return found.assign(acknowledgement=acknowledged(found, filled.prepared.acknowledgements))


def _sizes(filled: FilledRecord, table: pd.DataFrame, steps: Ints) -> Floats:
    """See `Code`."""
    arrays, flag = filled.arrays, table["flag"].to_numpy(int)
    gaps, sizes = gaps_in(table, filled.prepared.record.bounds), np.zeros(len(table))
    own = gaps[flag == Flag.FILLED]
    value, lower, upper = (each[own.cells] for each in (arrays.values, arrays.lower, arrays.upper))
    sizes[flag == Flag.FILLED] = own.largest(np.maximum(upper - value, value - lower))
    for column in np.unique(gaps.channel[flag != Flag.FILLED]):
        rows = np.flatnonzero(arrays.flags[:, column] == Flag.MEASURED)
        if len(rows) > 1:
            series = arrays.values[:, column]
            chosen = (gaps.channel == column) & (flag == Flag.MISSING)
            sizes[chosen] = np.abs(np.diff(series[rows])).mean() * np.sqrt(steps[chosen])
            own = gaps[chosen := (gaps.channel == column) & (flag == Flag.SUSPECT)]
            line = np.interp(own.cells[0], rows, series[rows])
            sizes[chosen] = own.largest(np.abs(series[own.cells[0]] - line))
    return sizes


def condensed(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """`gap_findings`, with very many alike as one: the largest, with their span and `count`."""
    table = pd.concat(tables).sort_values("size", ascending=False, kind="stable", ignore_index=True)
    if len(table) < 2:
        return table
    alike = table.groupby(ALIKE, sort=False)
    many = alike["count"].transform("sum") > np.where(
        table["severity"] == "note", MOST_ALIKE, MOST_HELD
    )
    # The rest of a gap that an earlier part began joins its beginning.
    place = table.groupby(["start", *table.columns.intersection(["run"])]).ngroup().mask(many, -1)
    same = table.groupby([alike.ngroup(), place], sort=False)
    span = {"start": same["start"].transform("min"), "end": same["end"].transform("max")}
    table = table.assign(**span, count=same["count"].transform("sum"))
    return table[same.cumcount() == 0]


def other_findings(found: Iterable[Finding], ends: "pd.Index[Any]") -> pd.DataFrame:
    """Like `gap_findings`. Those without times of their own get `ends`."""
    table = pd.DataFrame(map(vars, found), columns=[each.name for each in fields(Finding)])
    table["timed"] = table["start"].notna()
    for name, end in zip(("start", "end"), ends, strict=True):
        times = [end if time is None or pd.isna(time) else time for time in table[name]]
        table[name] = pd.Series(times, dtype=ends.dtype)
    table = _graded(table.astype({"size": float}).assign(count=1))
    # Each chunk of a large record may have said the same.
    return (
        table.sort_values("size", ascending=False).drop_duplicates([*ALIKE, "start"]).sort_index()
    )


def _graded(table: pd.DataFrame) -> pd.DataFrame:
    """Each has its code's usual severity, and is not acknowledged."""
    severity = table["code"].map({code.value: code.severity for code in Code})
    table = table.assign(code=table["code"].map(str), severity=severity, acknowledgement="")
    worst = table["start"].mask(table["code"] == Code.JUMP, table["end"])  # the time to declare
    return table.astype(dict.fromkeys(ALIKE, str)).assign(worst=worst)


def in_period(table: pd.DataFrame, period: Period, step: float) -> pd.DataFrame:
    """A jump belongs to the period of the reading after it, and to those of the gap before."""
    late = np.where(table["code"] == Code.JUMP, round(step * SECOND), 0)
    starts, ends = (stamps_of(clock_of(table[name])) for name in ("start", "end"))
    inside = (np.minimum(starts + late, ends) <= period.last) & (ends >= period.first)
    return table[inside | (table["code"] == Code.CHANGED_SINCE_ISSUED)]


def presented(table: pd.DataFrame) -> pd.DataFrame:
    """What needs attention comes first, by severity and then in time order."""
    table = table.copy()
    table["acknowledged"] = done = table["acknowledgement"] != ""
    table.loc[done, "message"] += " (Acknowledged: " + table["acknowledgement"][done] + ")"
    grade = table["severity"].map(SEVERITIES.index).astype(float)
    keys = table.assign(note=table["severity"] == "note", grade=grade)
    order = keys.sort_values(["note", "acknowledged", "grade", "start"], kind="stable").index
    extras = table.columns.intersection(["count", "run"])
    return table.loc[order, [*COLUMNS, *extras]].reset_index(drop=True)


def unanswered(findings: pd.DataFrame) -> pd.DataFrame:
    """The rows of `presented` findings that need attention."""
    return findings[(findings["severity"] != "note") & ~findings["acknowledged"]]


def time_text(moment: Any) -> str:
    if pd.isna(moment):
        return "–"
    if not isinstance(moment, pd.Timestamp):
        return f"{moment:.10g} s"
    whole_minute = not (moment.second or moment.microsecond)
    text = moment.isoformat(" ", "minutes" if whole_minute else "auto")
    return text.removesuffix("000") if moment.microsecond else text
