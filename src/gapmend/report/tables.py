"""The fill report's tables of sensors, gaps, rehearsed errors and changes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from gapmend.evaluation.summary import share_text
from gapmend.record.codes import Code
from gapmend.record.record import Flag
from gapmend.report.findings import Row
from gapmend.report.page import Cell, Link, Table, amount_text, cut_note, places_for, span_text
from gapmend.results.delivered import Pooled
from gapmend.results.findings import time_text
from gapmend.results.report_data import ReportData
from gapmend.results.series_points import column_numbers
from gapmend.results.summary import Summary
from gapmend.support.text import counted

MOST_WARNED = 1000  # gaps
MOST_OTHERS = 20
MOST_CHANGES = 200
MOST_OFFSETS = 60
GAP_TABLE = "The gap table that comes with the filled data has every one."
DIGITS = 1e-4  # of a channel's range


def sensor_key(column: int) -> str:
    return f"sensor-{column + 1}"


def counts_table(summary: Summary, findings: Sequence[Row]) -> Table:
    stats, names = summary.channel_table, [flag.name.lower() for flag in Flag]
    found = Counter(column for row in findings for column in row["columns"])
    rows: list[list[Cell]] = [
        [
            [Link(row["channel"], sensor_key(column))],
            share_text(row["availability"]),
            *(f"{row[name]:,}" for name in names),
            str(found[column]),
        ]
        for column, row in enumerate(stats.to_dict("records"))
    ]
    heading = ["Sensor", "Available", *map(str.capitalize, names), "Findings"]
    return Table(heading, rows, attributes=_by_column(len(rows)))


def readings_table(summary: Summary) -> Table:
    rows, names = [], ("last", "minimum", "maximum")
    for row in summary.channel_table.to_dict("records"):
        places = places_for(
            [row[name] for name in names], DIGITS * (row["maximum"] - row["minimum"])
        )
        timed = [
            amount_text(row[name], places)
            + f"\n{time_text(row[f'{name}_time'])}"
            * (pd.notna(row[name]) and not summary.prepared.record.runs)
            for name in names
        ]
        name = row["channel"] + f"\n{row['unit']}" * bool(row["unit"])
        rows.append([name, *timed, _net_change(row, places)])
    heading = ["Sensor", "Last reading", "Minimum", "Maximum", "Net change"]
    return Table(heading, rows, attributes=_by_column(len(rows)))


def _net_change(row: Row, places: int | None) -> str:
    change, lower, upper = (
        amount_text(row[f"net_change{end}"], places) for end in ("", "_lower", "_upper")
    )
    lines = [change, f"{lower} to {upper}" * (lower != upper)]
    if row["jumps"] > 0 and pd.notna(row["net_change"]):
        lines += [f"includes {counted(int(row['jumps']), 'jump')}", "that may not be movement"]
    return "\n".join(filter(None, lines))


def offsets_table(summary: Summary) -> Table:
    units = {each.name: each.unit for each in summary.channels if each.kind != "rain"}
    table, rows = summary.offset_table[summary.offset_table["channel"].isin(units)], []
    for row in table.tail(MOST_OFFSETS).to_dict("records"):
        places = places_for([row["offset"]], (row["upper"] - row["lower"]) / 10)
        size, lower, upper = (
            amount_text(row[name], places) for name in ("offset", "lower", "upper")
        )
        basis = "as stated" if row["basis"] == "stated" else f"estimated, {lower} to {upper}"
        rows.append(
            [
                row["channel"],
                row["reason"],
                time_text(row["time"]),
                f"{size} {units[row['channel']]}\n{basis}",
            ]
        )
    cut = cut_note(len(rows), len(table), "They are the latest.")
    return Table(
        ["Sensor", "Event", "Time", "Offset"],
        rows,
        (0, 1),
        "Offsets taken out of the movement",
        cut,
    )


def _by_column(count: int) -> list[dict[str, int]]:
    return [{"data-column": column} for column in range(count)]


def gaps_table(data: ReportData) -> Table:
    """Every gap that needs a look, and the longest of the rest."""
    gaps = data.gaps[
        (data.gaps["flag"] != "suspect") & (data.gaps["code"] != "out_of_service")
    ].sort_values("steps", ascending=False, kind="stable")
    warned = (gaps["warning"] != "") & (gaps["code"] != Code.NOT_FOR_FILLING)
    shown = pd.concat([gaps[warned].head(MOST_WARNED), gaps[~warned].head(MOST_OTHERS)])
    total = int(data.summary.totals.gaps[:, [Flag.FILLED, Flag.MISSING]].sum())
    which = "They are the longest."
    if warned.any():
        first = "The longest of those" if warned.sum() >= MOST_WARNED else "All those"
        which = f"{first} with a finding come first, and then the longest others."
    rest = f"{which} {GAP_TABLE}"
    return _listed(data, shown, f"{counted(total, 'gap')}", cut_note(len(shown), total, rest))


def suspects_table(data: ReportData) -> Table:
    runs = data.gaps[data.gaps["flag"] == "suspect"].nlargest(MOST_OTHERS, "steps")
    total = int(data.summary.totals.gaps[:, Flag.SUSPECT].sum())
    rest = f"They are the longest. {GAP_TABLE}"
    caption = f"{counted(total, 'run')} of suspect readings"
    return _listed(data, runs, caption, cut_note(len(runs), total, rest))


def _listed(data: ReportData, gaps: pd.DataFrame, caption: str, cut: str) -> Table:
    columns = column_numbers(data.summary.channels)
    rows: list[list[Cell]] = []
    for gap, (start, end) in zip(
        gaps.to_dict("records"), data.time_axis.spans(gaps).tolist(), strict=True
    ):
        name = gap["channel"] + (f", run {gap['run']}" if "run" in gap else "")
        check = f"Check: {gap['warning']}" if gap["warning"] not in ("", gap["reason"]) else ""
        rows.append(
            [
                [Link(name, sensor_key(columns[gap["channel"]]), (start, end))],
                span_text(gap["start"], gap["end"]),
                f"{gap['steps']:,}",
                gap["flag"],
                "\n".join(filter(None, [check, gap["reason"], gap["method"]])),
            ]
        )
    return Table(
        ["Sensor", "From, to", "Steps", "Flag", "Remarks and method"], rows, (0, 4), caption, cut
    )


def rehearsal_table(summary: Summary) -> Table:
    """Over the channels in which something was filled."""
    scores, rows = summary.scores[1], []
    filled = scores["channel"].isin(np.flatnonzero(summary.totals.cells[:, Flag.FILLED]))
    for _, own in scores[filled].groupby("steps"):
        pooled, longest = Pooled.of(own), int(own["steps"].iloc[0])
        lengths = f"{longest // 2 + 1:,} to {longest:,}" if longest > 2 else str(longest)
        rows.append(
            [lengths, f"{own['cells'].sum():,}", f"{pooled.ratio:.2f}", share_text(pooled.coverage)]
        )
    inside = f"Inside the {100 * summary.scored_level:g}% interval"
    return Table(
        ["Gap length, steps", "Readings hidden", "Error as a share of a straight line's", inside],
        rows,
    )


def changes_table(changes: pd.DataFrame | None) -> Table:
    rows = []
    for row in [] if changes is None else changes.head(MOST_CHANGES).to_dict("records"):
        issued, now = (
            f"{amount_text(row[f'{when}value'])}\n{row[f'{when}flag']}" for when in ("issued_", "")
        )
        rows.append([row["channel"], time_text(row["time"]), issued, now, row["change"]])
    total = 0 if changes is None else len(changes)
    cut = cut_note(
        len(rows), total, "The table of changes that comes with the filled data has every one."
    )
    return Table(["Sensor", "Time", "Issued", "Now", "Change"], rows, (0, 4), cut=cut)
