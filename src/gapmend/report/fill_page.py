"""The report of a fill."""

import re
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np

from gapmend.inputs.prepared import Prepared
from gapmend.inputs.site.report_heading import ReportHeading
from gapmend.io.atomic import save_whole
from gapmend.record.clock import DAY, duration_text
from gapmend.report import tables
from gapmend.report.availability import AvailabilityMap
from gapmend.report.checks import check_plots
from gapmend.report.decisions import decisions_table
from gapmend.report.movement_table import movement_table
from gapmend.report.overview import Overview
from gapmend.report.page import provenance_rows, render
from gapmend.report.record_plots import ReportPlots
from gapmend.report.status import Status
from gapmend.report.trigger_tables import exceedances_table, triggers_table
from gapmend.results.findings import time_text
from gapmend.results.report_data import ReportData
from gapmend.results.result import Result, filled_record
from gapmend.results.summary import Summary
from gapmend.results.summary_text import change_lines, outline
from gapmend.results.writer import provenance_of
from gapmend.support.text import counted, listing


def write_report(
    result: Result,
    path: str | PathLike[str],
    overwrite: bool = False,
    *,
    title: str | None = None,
    site: str | None = None,
    author: str | None = None,
    notes: str | None = None,
) -> None:
    """Write a fill's report, as one HTML file that needs no network.

    The heading comes from the site file's `[report]` table, except for what is given here.

    Args:
        result: From `gapmend.fill`.
        path: The file.
        overwrite: Replace a different file that is already there.
        title: By default the site's name, or else the input's.
        site: The name of the site.
        author: Who prepared the report.
        notes: Text for the first page. A blank line starts a paragraph.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> gapmend.write_report(gapmend.fill(readings), "site.html", title="March 2024")
    """
    filled = filled_record(result)
    given = {"title": title, "site": site, "author": author, "notes": notes}
    stated = dict(filled.prepared.site.report) | {k: v for k, v in given.items() if v is not None}
    heading = ReportHeading.checked(stated, "write_report")
    provenance = provenance_of(
        filled.request, [{"name": each.name} for each in filled.prepared.paths]
    )
    save_whole(
        path, fill_page(ReportData.of(filled, Summary.of(filled)), provenance, heading), overwrite
    )


def fill_page(
    data: ReportData, provenance: Mapping[str, Any], heading: ReportHeading | None = None
) -> bytes:
    summary, plots = data.summary, ReportPlots(data, Overview.of(data))
    findings, names = plots.findings, [channel.name for channel in summary.channels]
    moving = [each.column for each in plots.overview.movement]
    notes = len(findings.rows) - len(findings.grave)
    known = [*names, *(data.channel(each).name for each in data.covariates)]
    return render(
        "fill.html",
        **_heading(summary, heading or summary.prepared.site.report, provenance["inputs"]),
        status=Status.of(summary, moving),
        daily=_is_daily(summary.prepared),
        movement_table=movement_table(data, moving),
        findings=findings.table(),
        note_count=counted(notes, "note") * bool(notes),
        triggers=triggers_table(data),
        exceedances=exceedances_table(data, plots.trigger_plot),
        movement=plots.movement(),
        has_drivers=bool(plots.overview.drivers),
        velocities=plots.velocities(),
        sensors=plots.sensors(),
        names=names,
        counts=tables.counts_table(summary, findings.grave),
        map=AvailabilityMap.of(data),
        readings=tables.readings_table(summary),
        decisions=decisions_table(summary.prepared.site.decisions, known),
        offsets=tables.offsets_table(summary),
        change_lines=change_lines(summary.changes),
        changes=tables.changes_table(summary.changes),
        details=findings.details(),
        **_appendix(data, provenance),
    )


def _heading(
    summary: Summary, heading: ReportHeading, inputs: list[Mapping[str, Any]]
) -> dict[str, Any]:
    files, prepared = listing((each["name"] for each in inputs), 3), summary.prepared
    first, last = map(time_text, prepared.grid.clock[np.array([0, -1])].index())
    period = summary.period.label if summary.period else f"{first} to {last}"
    if prepared.record.runs:
        period = counted(len(prepared.source.readings.run_names), "run")
    title = heading.title or heading.site or files or "Monitoring record"
    particulars = {
        "Site": heading.site * (heading.site != title),
        "Period": period,
        "Readings": f"{counted(len(summary.channels), 'sensor')}, {_pace(prepared)}",
        "Data": files * (files != title),
        "Prepared by": heading.author,
    }
    paragraphs = re.split(r"\n\s*\n", heading.notes.strip())
    return {"title": title, "particulars": particulars, "notes": list(filter(None, paragraphs))}


def _is_daily(prepared: Prepared) -> bool:
    clock = prepared.grid.clock
    return clock.dated and not (clock.wall % DAY).any()


def _pace(prepared: Prepared) -> str:
    clocks = [each for each in prepared.clocks or (prepared,) if each.record.step]
    steps = (
        step for each in clocks for step in each.notes.get("steps_seconds", [each.record.step])
    )
    paces = " or ".join(dict.fromkeys(map(duration_text, steps)))
    return f"every {paces}" if paces else "at irregular times"


def _appendix(data: ReportData, provenance: Mapping[str, Any]) -> dict[str, Any]:
    summary, (checks, cut) = data.summary, check_plots(data)
    settings = {**provenance["settings"], "seed": provenance["seed"]}
    if longest := summary.request.policy.max_gap:
        settings["max_gap"] = f"{longest.amount:g} {longest.unit}"
    return {
        "gaps": tables.gaps_table(data),
        "suspects": tables.suspects_table(data),
        "rehearsal": tables.rehearsal_table(summary),
        "checks": checks,
        "checks_cut": cut,
        "outline": outline(summary.prepared),
        "provenance": provenance_rows(summary.prepared, provenance["inputs"], settings),
    }
