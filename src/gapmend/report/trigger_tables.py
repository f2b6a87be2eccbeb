"""The report's tables of trigger levels and of their exceedances."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gapmend.record.channel import Trigger
from gapmend.record.clock import duration_text
from gapmend.report.page import Cell, Link, Table, cut_note, span_text
from gapmend.results.findings import time_text
from gapmend.results.report_data import ReportData
from gapmend.results.series_points import column_numbers, rate_seconds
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
        rows.append([each.channel.name, trigger.name or "–", condition, _outcome(bases)])
    return Table(["Sensor", "Trigger", "Level", "Outcome"], rows, (0, 1, 2, 3))


def _news(table: pd.DataFrame) -> pd.DataFrame:
    """One trigger's rows, without the gaps that lie inside a measured exceedance."""
    measured = table["basis"].isin([Basis.MEASURED, "measured"])
    runs = table["run"] if "run" in table else np.zeros(len(table))
    ordered = table.assign(run=runs, until=table["end"].where(measured)).sort_values(
        "start", kind="stable"
    )
    inside = ordered["end"] <= ordered.groupby("run", observed=True)["until"].ffill()
    return table[measured | ~inside.reindex(table.index)]


def _outcome(bases: "pd.Series[int]") -> str:
    passed, suspect, estimated, missing = (int(bases.get(each, 0)) for each in list(Basis)[:4])
    lines = [
        {0: "Not passed by any sound reading", 1: "Passed once"}.get(
            passed, f"Passed {passed:,} times"
        ),
        f"Passed by suspect readings in {counted(suspect, 'place')}" * bool(suspect),
        f"Possibly passed in {counted(estimated, 'place')}, by estimates" * bool(estimated),
        f"Not known in {counted(missing, 'place')} without a value" * bool(missing),
    ]
    return "\n".join(filter(None, lines))


def exceedances_table(data: ReportData, plot_of: Callable[[int, Trigger], str]) -> Table:
    """In time order. Of very many: each trigger's highest, then the likeliest and longest."""
    summary = data.summary
    table = summary.exceedances[summary.exceedances["basis"] != "missing"]
    table = pd.concat(
        [table[:0], *(_news(own) for _, own in table.groupby(["channel", "trigger"]))]
    )
    owners = {(each.channel.name, each.trigger.label): each for each in summary.triggers.found}
    columns = column_numbers(summary.channels)
    signs = [
        owners[key].trigger.sign for key in zip(table["channel"], table["trigger"], strict=True)
    ]
    ranked = table.assign(height=table["peak"] * np.array(signs)).sort_values(
        ["probability", "height"], ascending=False, kind="stable"
    )
    places = ranked.groupby(["channel", "trigger"], observed=True).cumcount()
    shown = ranked.iloc[np.argsort(places.to_numpy(), kind="stable")[:MOST_EXCEEDANCES]]
    shown = shown.sort_index().sort_values("start", kind="stable")
    rows: list[list[Cell]] = []
    for row, (start, end) in zip(
        shown.to_dict("records"), data.time_axis.spans(shown).tolist(), strict=True
    ):
        own, basis = owners[row["channel"], row["trigger"]], BASES[row["basis"]]
        if row["basis"] == "estimated":
            basis += f"\nprobability {min(row['probability'], 0.99):.0%}"
        name = row["channel"] + (f", run {row['run']}" if "run" in row else "")
        rows.append(
            [
                [Link(name, plot_of(columns[row["channel"]], own.trigger), (start, end))],
                row["trigger"],
                basis,
                span_text(row["start"], row["end"]),
                f"{amount(own.channel, own.trigger, row['peak'])}\n{time_text(row['peak_time'])}",
            ]
        )
    cut = cut_note(
        len(rows),
        len(table),
        "They are each trigger's likeliest and highest. The table of exceedances has every one.",
    )
    return Table(
        ["Sensor", "Trigger", "Evidence", "From, to", "Peak"], rows, (0, 1, 2), "Exceedances", cut
    )
