"""The one table of all that a person should look at,."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, get_args

import numpy as np
import pandas as pd

from gapmend.engine.gap_table import CHECKS, checks_of, gaps_in, reason_texts
from gapmend.record.codes import Code, Finding, Reason, Severity
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Floats, Ints

COLUMNS = ["code", "severity", "channel", "start", "end", "size", "message", "acknowledged"]
SEVERITIES = get_args(Severity)
GAP_CODES = (*CHECKS, Code.TRIGGER, Code.UNFILLED, Code.NOT_FOR_FILLING, Code.SUSPECT)
ALIKE = ["code", "channel", "message"]
MOST_ALIKE = 10  # findings about gaps, in a summary


def gap_findings(filled: FilledRecord) -> pd.DataFrame:
    """One for each gap left missing, run of suspect readings, and check that a filled gap fails.

    `count` is 0 for the rest of a gap that an earlier part began.
    """
    table = filled.arrays.gap_table
    listed = np.flatnonzero((table["flag"] != Flag.FILLED) | (table["checks"] != 0))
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
    return found.assign(code=np.concatenate(codes), message=np.concatenate(messages))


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
    """The largest few of each kind of `gap_findings`. The last one's `count` takes in the rest."""
    table = pd.concat(tables).sort_values("size", ascending=False, kind="stable", ignore_index=True)
    if not table["count"].all():
        same = table.groupby([*ALIKE, "start"], sort=False)
        table = table.assign(count=same["count"].transform("sum"))[same.cumcount() == 0]
    alike = table.groupby(ALIKE, sort=False)
    rank, total = alike.cumcount(), alike["count"].transform("sum")
    rest = (total - alike["count"].cumsum()) * (rank == MOST_ALIKE - 1)
    return table.assign(count=table["count"] + rest)[rank < MOST_ALIKE]


def findings_table(
    others: Iterable[Finding], of_gaps: pd.DataFrame, ends: "pd.Index[Any]"
) -> pd.DataFrame:
    """The gravest first, and then in time order. `ends` are the record's first and last times."""
    table = pd.DataFrame(map(vars, others), columns=[each.name for each in fields(Finding)])
    for name, end in zip(("start", "end"), ends, strict=True):
        times = [end if time is None or pd.isna(time) else time for time in table[name]]
        table[name] = pd.Series(times, dtype=ends.dtype)
    table = table.astype({"size": float}).assign(code=list(map(str, table["code"])), count=1)
    # Each chunk of a large record may have said the same.
    table = (
        table.sort_values("size", ascending=False).drop_duplicates([*ALIKE, "start"]).sort_index()
    )
    table = pd.concat([table, of_gaps[of_gaps["count"] > 0]], ignore_index=True)
    table = table.astype(dict.fromkeys(ALIKE, str)).assign(acknowledged=False)
    table["severity"] = table["code"].map({code.value: code.severity for code in Code}).astype(str)
    grade = table["severity"].map(SEVERITIES.index)
    order = table.assign(grade=grade).sort_values(["grade", "start"], kind="stable").index
    return table.loc[order, [*COLUMNS, *table.columns.difference(COLUMNS)]].reset_index(drop=True)
