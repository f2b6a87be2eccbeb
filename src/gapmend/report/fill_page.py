"""The report of a fill."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gapmend.evaluation.summary import share_text
from gapmend.io.atomic import save_whole
from gapmend.record.codes import Code
from gapmend.record.record import Flag
from gapmend.report.availability import HEIGHT, strips
from gapmend.report.channels import channel_panels
from gapmend.report.page import Rows, amount_text, places_for, provenance_rows, render
from gapmend.results.delivered import Pooled
from gapmend.results.findings import time_text
from gapmend.results.report_data import ReportData
from gapmend.results.result import Result, filled_record
from gapmend.results.summary import Summary
from gapmend.results.summary_text import (
    change_lines,
    outline,
    tallies,
    verdict,
    warnings_of,
)
from gapmend.results.writer import provenance_of
from gapmend.support.text import listing

MOST_CHANNELS = 200
MOST_GAPS = 1000
MOST_CHANGES = 200
DIGITS = 1e-4  # of a channel's range


def write_report(result: Result, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a fill's report, as one HTML file that needs no network.

    Args:
        result: From `gapmend.fill`.
        path: The file.
        overwrite: Replace a different file that is already there.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> gapmend.write_report(gapmend.fill(readings), "site.html")
    """
    filled = filled_record(result)
    provenance = provenance_of(
        filled.request, [{"name": each.name} for each in filled.prepared.paths]
    )
    save_whole(path, fill_page(ReportData.of(filled, Summary.of(filled)), provenance), overwrite)


def fill_page(data: ReportData, provenance: Mapping[str, Any]) -> bytes:
    summary = data.summary
    stats, whole = summary.channel_table, summary.prepared
    columns = np.sort(np.argsort(stats["availability"].to_numpy(), kind="stable")[:MOST_CHANNELS])
    settings = {**provenance["settings"], "seed": provenance["seed"]}
    if longest := summary.request.policy.max_gap:
        settings["max_gap"] = f"{longest.amount:g} {longest.unit}"
    rulings = {f"{each.action}: {each.reason}": None for each in whole.record.rulings}
    shares = map(share_text, stats["availability"].iloc[columns])
    return render(
        "fill.html",
        title=", ".join(each["name"] for each in provenance["inputs"][:3]) or "Monitoring record",
        outline=outline(whole),
        period=summary.period.label if summary.period else "",
        verdict=_verdict(summary),
        attention=summary.needs_attention,
        warnings=warnings_of(summary),
        notes=tallies(summary),
        findings=_findings(summary),
        change_lines=change_lines(summary.changes),
        changes=_changes(summary.changes),
        stats=_channel_rows(stats.iloc[columns], whole.record.runs),
        left_out=len(stats) - len(columns),
        strips=list(zip(strips(data, columns.tolist()), shares, strict=True)),
        strip_height=HEIGHT,
        ends=_ends(data),
        panels=channel_panels(data, columns.tolist()),
        gaps=_gaps(data.gaps),
        gap_count=int(summary.totals.gaps.sum()),
        rehearsal=_rehearsal(summary),
        provenance=provenance_rows(
            whole, provenance["inputs"], settings | {"rulings": list(rulings)}
        ),
    )


def _of_filled(summary: Summary, table: pd.DataFrame) -> pd.DataFrame:
    """A rehearsal's rows for the channels in which something was filled."""
    return table[table["channel"].isin(np.flatnonzero(summary.totals.cells[:, Flag.FILLED]))]


def _verdict(summary: Summary) -> list[str]:
    stats = summary.channel_table
    worst = stats.iloc[int(stats["availability"].argmin())]
    measured = f"{share_text(stats['availability'].mean())} of the expected readings were measured."
    if len(stats) > 1 and worst["availability"] < stats["availability"].max():
        share = share_text(worst["availability"])
        measured += f" The least complete channel is {worst['channel']}, at {share}."
    return [measured, *verdict(summary)]


def _ends(data: ReportData) -> list[str]:
    """What to write under the two ends of the availability map."""
    shown, period = data.shown, data.summary.period
    if shown.prepared.record.runs:
        return ["the first run", "the last run"]
    ends = [time_text(shown.times[0]), time_text(shown.times[-1])]
    for since, until, _ in data.summary.silences if "bursts" not in shown.prepared.notes else []:
        if period and since == period.first:
            ends[0] = "the period's start"
        if period and until == period.last:
            ends[1] = "the period's end"
    return ends


def _channel_rows(stats: pd.DataFrame, runs: bool) -> Rows:
    rows = [["Channel", "Available", "Last reading", "Minimum", "Maximum", "Net change"]]
    for row in stats.to_dict("records"):
        amounts = [row[name] for name in ("last", "minimum", "maximum")]
        places = places_for(amounts, DIGITS * (row["maximum"] - row["minimum"]))
        dated = [
            amount_text(row[name], places)
            + ("" if runs or pd.isna(row[name]) else "\n" + time_text(row[f"{name}_time"]))
            for name in ("last", "minimum", "maximum")
        ]
        name = row["channel"] + (f"\n{row['unit']}" if row["unit"] else "")
        rows.append(
            [name, share_text(row["availability"]), *dated, amount_text(row["net_change"], places)]
        )
    return rows


def _findings(summary: Summary) -> Rows:
    units = {channel.name: channel.unit for channel in summary.channels}
    rows = [["Finding", "Channel", "From\nto", "Size", "What was found"]]
    for row in summary.findings.head(MOST_GAPS).to_dict("records"):
        when = "\n".join(dict.fromkeys(map(time_text, (row["start"], row["end"]))))
        names = [row["channel"]] if row["channel"] in units else row["channel"].split(", ")
        unit = units.get(names[0], "")
        size = f"{row['size']:.3g} {unit}" if abs(row["size"]) > 0 else "–"
        channels = names[0] + f"\nand {listing(names[1:])}" * (len(names) > 1)
        grade = "acknowledged" if row["acknowledged"] else row["severity"]
        rows.append([f"{grade}\n{row['code']}", channels, when, size, row["message"]])
    return rows


def _gaps(gaps: pd.DataFrame) -> Rows:
    """Those that need a look come first, and then the longest."""
    plain = ((gaps["flag"] == "filled") & (gaps["warning"] == "")).to_numpy(bool)
    plain = plain | (gaps["code"] == Code.NOT_FOR_FILLING).to_numpy(bool)
    rows = [["Channel", "From\nto", "Steps", "Flag", "Method and remarks"]]
    for gap in gaps.iloc[np.lexsort((-gaps["steps"], plain))[:MOST_GAPS]].to_dict("records"):
        name = gap["channel"] + (f"\nrun {gap['run']}" if "run" in gap else "")
        when = "\n".join(dict.fromkeys(map(time_text, (gap["start"], gap["end"]))))
        check = f"Check: {gap['warning']}" if gap["warning"] not in ("", gap["reason"]) else ""
        remarks = [check, gap["method"], gap["reason"]]
        rows.append(
            [name, when, f"{gap['steps']:,}", gap["flag"], "\n".join(filter(None, remarks))]
        )
    return rows


def _rehearsal(summary: Summary) -> Rows:
    rows = [
        [
            "Gap length, steps",
            "Readings hidden",
            "Error as a share of a straight line's",
            f"Inside the {100 * summary.scored_level:g}% interval",
        ]
    ]
    for _, own in _of_filled(summary, summary.scores[1]).groupby("steps"):
        pooled, longest = Pooled.of(own), int(own["steps"].iloc[0])
        lengths = f"{longest // 2 + 1:,} to {longest:,}" if longest > 2 else str(longest)
        scores = f"{pooled.ratio:.2f}", share_text(pooled.coverage)
        rows.append([lengths, f"{own['cells'].sum():,}", *scores])
    return rows


def _changes(changes: pd.DataFrame | None) -> Rows:
    rows = [["Channel", "Time", "Issued", "Now", "Change"]]
    for row in [] if changes is None else changes.head(MOST_CHANGES).to_dict("records"):
        issued, now = (
            f"{amount_text(row[f'{when}value'])}\n{row[f'{when}flag']}" for when in ("issued_", "")
        )
        rows.append([row["channel"], time_text(row["time"]), issued, now, row["change"]])
    return rows
