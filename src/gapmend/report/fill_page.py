"""The report of a fill."""

from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gapmend.evaluation.summary import share_text
from gapmend.io.atomic import save_whole
from gapmend.record.record import Flag
from gapmend.report.availability import HEIGHT, strips
from gapmend.report.channels import channel_panels
from gapmend.report.page import Rows, amount_text, places_for, provenance_rows, render, time_text
from gapmend.results.channel_stats import beyond_the_measured, silences
from gapmend.results.result import Result
from gapmend.results.summary_text import change_lines, headline, tallies
from gapmend.support.text import listing

MOST_CHANNELS = 200
MOST_GAPS = 1000
MOST_CHANGES = 200
DIGITS = 1e-4  # of a channel's range


def write_report(result: Result, path: str | PathLike[str], overwrite: bool = False) -> None:
    """Write a fill's report as one HTML file. A different file already there needs `overwrite`."""
    provenance = {"inputs": [], "settings": asdict(result.policy), "seed": result.seed}
    save_whole(path, fill_page(result, provenance), overwrite)


def fill_page(result: Result, provenance: Mapping[str, Any]) -> bytes:
    stats, whole = result.channels, (result.history or result).prepared
    columns = np.sort(np.argsort(stats["availability"].to_numpy(), kind="stable")[:MOST_CHANNELS])
    notes = tallies(result.account)
    if names := beyond_the_measured(result, Flag.SUSPECT):
        notes["Left out of the measured extremes:"] = [
            f"Suspect readings of {listing(names)} lie beyond them. If they are real, confirm "
            "them in the site file."
        ]
    settings = {**provenance["settings"], "seed": provenance["seed"]}
    if longest := result.policy.max_gap:
        settings["max_gap"] = f"{longest.amount:g} {longest.unit}"
    rulings = {f"{each.action}: {each.reason}": None for each in whole.record.rulings}
    return render(
        "fill.html",
        title=", ".join(each["name"] for each in provenance["inputs"][:3]) or "Monitoring record",
        outline=result.account.outline[0],
        period=result.period.label if result.period else "",
        verdict=_verdict(result),
        attention=result.needs_attention,
        warnings=result.warnings,
        notes={heading.rstrip(":"): lines for heading, lines in notes.items()},
        change_lines=change_lines(result),
        changes=_changes(result),
        stats=_channel_rows(stats.iloc[columns], result.prepared.record.runs),
        left_out=len(stats) - len(columns),
        strips=list(
            zip(
                strips(result, columns.tolist()),
                map(share_text, stats["availability"].iloc[columns]),
                strict=True,
            )
        ),
        strip_height=HEIGHT,
        ends=_ends(result),
        panels=channel_panels(result, columns.tolist()),
        gaps=_gaps(result),
        gap_count=int(result.account.counts["runs"].sum()),
        rehearsal=_rehearsal(result),
        provenance=provenance_rows(
            whole, provenance["inputs"], settings | {"rulings": list(rulings)}
        ),
    )


def _pooled(table: pd.DataFrame) -> tuple[float, float]:
    """The error over a straight line's, as a geometric mean over cells, and the coverage."""
    errors = table[["error", "linear_error"]].to_numpy()
    errors = np.maximum(errors, 1e-2 * errors.max(axis=1, keepdims=True) + 1e-300)
    ratio = np.exp(np.average(np.log(errors[:, 0] / errors[:, 1]), weights=table["cells"]))
    checked = table.dropna(subset="coverage")
    coverage = np.average(checked["coverage"], weights=checked["cells"]) if len(checked) else np.nan
    return float(ratio), float(coverage)


def _of_filled(result: Result, table: pd.DataFrame) -> pd.DataFrame:
    """A rehearsal's rows for the channels in which something was filled."""
    return table[table["channel"].isin(np.flatnonzero(result.channels["filled"]))]


def _verdict(result: Result) -> list[str]:
    stats, rehearsal = result.channels, _of_filled(result, result.filled_arrays.rehearsal)
    worst = stats.iloc[int(stats["availability"].argmin())]
    measured = f"{share_text(stats['availability'].mean())} of the expected readings were measured."
    if len(stats) > 1 and worst["availability"] < stats["availability"].max():
        share = share_text(worst["availability"])
        measured += f" The least complete channel is {worst['channel']}, at {share}."
    lines = [measured, headline(result.account)]
    if len(rehearsal):
        ratio, coverage = _pooled(rehearsal)
        against = (
            "about the same as"
            if abs(ratio - 1) < 0.03
            else (
                f"{1 - ratio:.0%} smaller than" if ratio < 1 else f"{ratio:.3g} times as large as"
            )
        )
        text = f"In a rehearsal on known readings, the fills' error was {against} a straight line's"
        held = f", and the 90% intervals held {coverage:.0%} of the true values"
        lines.append(text + ("" if np.isnan(coverage) else held) + ".")
    return lines


def _ends(result: Result) -> list[str]:
    """What to write under the two ends of the availability map."""
    if result.prepared.record.runs:
        return ["the first run", "the last run"]
    ends = [time_text(result.times[0]), time_text(result.times[-1])]
    period = result.period
    for since, until, _ in silences(result) if "bursts" not in result.prepared.notes else []:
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


def _gaps(result: Result) -> Rows:
    """Those that need a look come first, and then the longest."""
    gaps = result.gaps
    plain = ((gaps["flag"] == "filled") & (gaps["warning"] == "")).to_numpy(bool)
    fillable = np.array([channel.fillable for channel in result.prepared.record.channels])
    plain = plain | ~fillable[result.filled_arrays.runs["channel"].to_numpy(int)]
    rows = [["Channel", "From\nto", "Steps", "Flag", "Method and remarks"]]
    for gap in gaps.iloc[np.lexsort((-gaps["steps"], plain))[:MOST_GAPS]].to_dict("records"):
        name = gap["channel"] + (f"\nrun {gap['run']}" if "run" in gap else "")
        when = "\n".join(dict.fromkeys(map(time_text, (gap["start"], gap["end"]))))
        remarks = [gap["warning"] and f"Check: {gap['warning']}", gap["method"], gap["reason"]]
        rows.append(
            [name, when, f"{gap['steps']:,}", gap["flag"], "\n".join(filter(None, remarks))]
        )
    return rows


def _rehearsal(result: Result) -> Rows:
    rows = [
        [
            "Gap length, steps",
            "Readings hidden",
            "Error over a straight line's",
            "Inside the 90% interval",
        ]
    ]
    for _, own in _of_filled(result, result.filled_arrays.by_length).groupby("steps"):
        (ratio, coverage), longest = _pooled(own), int(own["steps"].iloc[0])
        lengths = f"{longest // 2 + 1:,} to {longest:,}" if longest > 2 else str(longest)
        rows.append([lengths, f"{own['cells'].sum():,}", f"{ratio:.2f}", share_text(coverage)])
    return rows


def _changes(result: Result) -> Rows:
    rows = [["Channel", "Time", "PreviousRun", "Now", "Change"]]
    for row in (
        [] if result.changes is None else result.changes.head(MOST_CHANGES).to_dict("records")
    ):
        issued, now = (
            f"{amount_text(row[f'{when}value'])}\n{row[f'{when}flag']}" for when in ("issued_", "")
        )
        rows.append([row["channel"], time_text(row["time"]), issued, now, row["change"]])
    return rows
