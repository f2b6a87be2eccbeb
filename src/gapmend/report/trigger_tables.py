"""The report's tables of trigger levels and of their exceedances."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from gapmend.engine.offsets.placing import EVENT_LEEWAY
from gapmend.record.channel import Trigger
from gapmend.record.clock import duration_text
from gapmend.report.page import Cell, Link, Table, cut_note, span_text
from gapmend.results.findings import time_text
from gapmend.results.report_data import ReportData
from gapmend.results.series_points import column_numbers, event_times, rate_seconds
from gapmend.results.triggers.exceedances import Exceedances
from gapmend.results.triggers.findings import amount, unit_of
from gapmend.results.triggers.watched import Basis
from gapmend.support.text import counted

MOST_EXCEEDANCES = 100
VIEWS = {"value": "reading", "stitched": "total movement", "rate": "velocity"}
BASES = {"measured": "Measured", "suspect": "Suspect readings", "estimated": "Estimates"}


def triggers_table(data: ReportData) -> Table:
    """Every trigger, so that one that was not passed is seen to have been watched."""
    rows = []
    for each in data.summary.triggers.found:
        trigger, bases = each.trigger, _news(each.table)["basis"].value_counts()
        side = "above" if trigger.sign > 0 else "below"
        level = f"{trigger.level:.10g} {unit_of(each.channel, trigger)}"
        condition = f"{VIEWS[trigger.on].capitalize()} {side} {level}"
        if seconds := rate_seconds(trigger, data.record_of(each.channel.name)):
            condition += f"\nover {duration_text(seconds)}"
        rows.append(
            [
                each.channel.name,
                trigger.name or "–",
                condition,
                _outcome(bases, is_still_past(each)),
            ]
        )
    return Table(["Sensor", "Trigger", "Level", "Outcome"], rows, (0, 1, 2, 3))


def is_still_past(found: Exceedances) -> bool:
    """At the last sound reading."""
    table = found.table
    return bool(((table["basis"] == Basis.MEASURED) & (table["safe"] == found.safe)).any())


def _news(table: pd.DataFrame) -> pd.DataFrame:
    """One trigger's rows, without the gaps that lie inside a measured exceedance."""
    measured = table["basis"].isin([Basis.MEASURED, "measured"])
    runs = table["run"] if "run" in table else np.zeros(len(table))
    ordered = table.assign(run=runs, until=table["end"].where(measured)).sort_values(
        "start", kind="stable"
    )
    inside = ordered["end"] <= ordered.groupby("run", observed=True)["until"].ffill()
    return table[measured | ~inside.reindex(table.index)]


def _outcome(bases: "pd.Series[int]", is_still: bool) -> str:
    passed, suspect, estimated, missing = (int(bases.get(each, 0)) for each in list(Basis)[:4])
    lines = [
        {0: "Not passed by any sound reading", 1: "Passed once"}.get(
            passed, f"Passed {passed:,} times"
        )
        + ", and still past" * is_still,
        f"Passed by suspect readings in {counted(suspect, 'place')}" * bool(suspect),
        f"Possibly passed in {counted(estimated, 'place')}, by estimates" * bool(estimated),
        f"Not known in {counted(missing, 'place')} without a value" * bool(missing),
    ]
    return "\n".join(filter(None, lines))


def exceedances_table(data: ReportData, plot_of: Callable[[int, Trigger], str]) -> Table:
    summary, rows = data.summary, list[list[Cell]]()
    owners = {(each.channel.name, each.trigger.label): each for each in summary.triggers.found}
    (shown, total), columns = _chosen(summary.exceedances, owners), column_numbers(summary.channels)
    for row, (start, end) in zip(
        shown.to_dict("records"), data.time_axis.spans(shown).tolist(), strict=True
    ):
        own, column = owners[row["channel"], row["trigger"]], columns[row["channel"]]
        name, basis = (
            row["channel"] + (f", run {row['run']}" if "run" in row else ""),
            BASES[row["basis"]],
        )
        if row["basis"] == "estimated":
            basis += f"\nprobability {min(row['probability'], 0.99):.0%}"
        elif own.trigger.on == "value" and _ends_at_event(data, column, row["end"]):
            basis += "\nIt ends at a declared event, which may not be a recovery."
        peak = f"{amount(own.channel, own.trigger, row['peak'])}\n{time_text(row['peak_time'])}"
        link = Link(name, plot_of(column, own.trigger), (start, end))
        rows.append([[link], row["trigger"], basis, span_text(row["start"], row["end"]), peak])
    rest = "They are each trigger's likeliest and highest. The table of exceedances has every one."
    heading = ["Sensor", "Trigger", "Evidence", "From, to", "Peak"]
    return Table(heading, rows, (0, 1, 2), "Exceedances", cut_note(len(rows), total, rest))


def _chosen(table: pd.DataFrame, owners: Mapping[Any, Exceedances]) -> tuple[pd.DataFrame, int]:
    """The rows to show, in time order, and the number that they are chosen from."""
    ranked = [table[:0].assign(place=0)]
    for key, own in table[table["basis"] != "missing"].groupby(["channel", "trigger"]):
        own = _news(own.assign(height=own["peak"] * owners[key].trigger.sign))
        own = own.sort_values(["probability", "height"], ascending=False, kind="stable")
        ranked.append(own.assign(place=np.arange(len(own))))
    news = pd.concat(ranked).sort_values("place", kind="stable")
    return news.head(MOST_EXCEEDANCES).sort_index().sort_values("start", kind="stable"), len(news)


def _ends_at_event(data: ReportData, column: int, end: Any) -> bool:
    step = data.record_of(data.summary.channels[column].name).step or 0
    leeway = EVENT_LEEWAY * (pd.Timedelta(seconds=step) if isinstance(end, pd.Timestamp) else step)
    return any(end < time <= end + leeway for time in event_times(data.summary.offsets, column))
