"""What the page is told, as plain JSON values."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any

from gapmend.inputs.site.decisions import Change, Decision
from gapmend.inputs.site.names import breadth, is_named
from gapmend.io.timestamps.numeric_times import UNITS
from gapmend.methods.registry import METHODS
from gapmend.record.record import Flag
from gapmend.report.decisions import decision_lines
from gapmend.results.outputs import REPORT_SUFFIX
from gapmend.review.commands import typed
from gapmend.review.edits import ON_THE_PAGE, stated_in_site
from gapmend.review.finding_rows import Json
from gapmend.review.grouping import reconciled
from gapmend.review.reading import Reading
from gapmend.review.site_files import UPLOAD_LIMIT
from gapmend.review.site_view import Sensor
from gapmend.review.workspace import Workspace
from gapmend.support.errors import InputError
from gapmend.support.text import listing

SHELVES = ("open", "suspect", "notes", "settled")
MOST_DETAILS = 6  # entries, of one decision
METHOD_NAMES = {
    "auto": "what gapmend fills with",
    "hybrid": "the same, with three neural networks as well (slow)",
    "mean": "the channel's average",
    "linear": "a straight line",
    "pchip": "a smooth curve",
    "creep": "a curve that keeps the rate on each side",
    "smoother": "from its own past and the other channels",
    **dict.fromkeys(("rlft", "lft", "als", "mf"), "a factorisation from the bridge study"),
    **dict.fromkeys(("saits", "brits", "imputeformer", "lstm"), "a neural network (slow)"),
}
FIGURES = {
    "mean": "Means",
    "sum": "Totals",
    "min": "Lowest",
    "max": "Highest",
    "change": "Changes",
    "rate": "Rates per day",
}
SIDE_FILES = {"estimates": "estimates with their intervals", "run": "record of the run"}


def site_data(work: Workspace) -> Json:
    files, view, fill = work.files, work.view, work.fill
    site = work.inputs.site if work.inputs else None
    errors = [*work.errors.values(), *(fill.errors if fill and work.standing != "outdated" else ())]
    counts, commands = view.findings["shelf"].value_counts(), work.commands
    return {
        "version": work.version,
        "drawing": work.drawing,
        "standing": work.standing,
        "errors": list(filter(None, errors)),
        "can_retry": bool(work.errors["fill"]),
        "can_dismiss": bool(work.errors["request"]),
        "name": (site and site.report.site) or (files.named or [files.folder or Path()])[0].name,
        **_places(work),
        "files": _files(work),
        "time_units": {unit: words for unit, (*_, words) in UNITS.items()},
        "channels": _channels(work),
        "extent": view.extent,
        "dated": all(each.time_axis.dated for each in view.plots),
        "axis_note": f"Times are in {view.zone}" if view.zone else "",
        "counts": {shelf: int(counts.get(shelf, 0)) for shelf in SHELVES},
        "methods": [(name, f"{name}: {METHOD_NAMES.get(name, '')}") for name in METHODS],
        "trial": work.trial and _trial(*work.trial),
        "decisions": _decisions(site.decisions if site else ()),
        "report": site.report.model_dump() if site else {},
        "options": work.options.model_dump(),
        "usual_period": view.usual_period,
        "command": "\n".join(each.text() for each in commands),
        "outputs": _outputs(work),
        "outdated": bool(work.written and not work.outputs),
    }


def _places(work: Workspace) -> Json:
    files = work.files
    return {
        "home": str(files.home),
        "earlier": files.earlier(),
        "folder": files.folder and str(files.folder),
        "site_file": str(files.site_file) if files.folder else "",
        "reopen": typed(["gapmend", "review", *files.arguments()]),
        "upload_limit": UPLOAD_LIMIT,
    }


def _files(work: Workspace) -> list[Json]:
    """One that has changed since it was read has only its name."""
    if not work.inputs:
        return []
    is_current = work.fill and work.standing != "outdated"
    read = reconciled(work.fill.readings, work.fill.inputs.site) if work.fill else []
    pairs = zip(work.fill.inputs.files if work.fill else (), read, strict=True)
    known = {file: each for file, each in pairs if is_current or not (each.questions or each.error)}
    waiting = "Reading…" * bool(work.workers["fill"].job)
    unread = work.inputs.site.read
    return [_file(known.get(f) or Reading(f, unread, outline=waiting)) for f in work.inputs.files]


def _file(read: Reading) -> Json:
    told = {key: getattr(read, key) for key in ("outline", "facts", "sample", "warnings", "error")}
    return told | {
        "name": read.file.name,
        "role": read.file.role,
        "is_used": bool(read.channels),
        "reading": read.options.model_dump(exclude_defaults=True),
        "questions": [
            {"text": text, "answers": [each._asdict() for each in answers]}
            for text, answers in read.questions
        ],
    }


def _channels(work: Workspace) -> list[Json]:
    tables: Json = {}
    with suppress(InputError):
        tables = stated_in_site(work).get("channels", {}) if work.inputs else {}
    patterns = sorted((each for each in tables if breadth(each)), key=breadth, reverse=True)
    own = {
        name.replace("\\*", "*").replace("\\?", "?"): name for name in tables if not breadth(name)
    }

    def settings(name: str) -> Json:
        named = [*(each for each in patterns if is_named(name, each)), own.get(name, "")]
        stated = {key: value for each in named for key, value in tables.get(each, {}).items()}
        return {key: str(each) if isinstance(each, date) else each for key, each in stated.items()}

    return [
        _channel(each) | {"settings": settings(each.channel.name)}
        for each in work.view.sensors.values()
    ]


def _channel(sensor: Sensor) -> Json:
    logger, channel, axis = sensor.logger, sensor.channel, sensor.plots.time_axis
    cells = logger.summary.totals.cells[sensor.column]
    counts = [f"{cells[flag]:,} {flag.name.lower()}" for flag in Flag if cells[flag]]
    return {
        "key": sensor.key,
        "name": channel.name,
        "unit": channel.unit,
        "kind": channel.kind,
        "file": logger.title,
        "helps": logger.helps,
        "runs": logger.filled.prepared.record.runs,
        "step": (axis.whole[1] - axis.whole[0]) / len(axis.places),
        "about": f"{logger.title} · only helps" if logger.helps else ", ".join(counts),
    }


def _trial(trial: Any, found: Any) -> Json:
    return {"key": trial.keys[0], "span": trial.span, "lines": trial.lines(found)}


def _decisions(decisions: Sequence[Decision]) -> list[Json]:
    """The latest first. Those of one click are one row, as is a veto with its acknowledgement."""
    rows: list[list[Decision]] = []
    for _, own in groupby(decisions, lambda each: each.decided or each.id):
        first, *rest = own
        last = rows[-1][-1] if rows else first
        if (last.table, first.table, last.reason) == ("veto", "acknowledge", first.reason):
            rows[-1] += [first, *rest]
        elif not (isinstance(first.entry, Change) and first.entry.table == ("report",)):
            rows.append([first, *rest])
    return list(map(_decision, reversed(rows)))


def _decision(own: list[Decision]) -> Json:
    first = own[0]
    alike = [each for each in own if each.table == first.table]
    told = [list(decision_lines(each)) for each in alike[:MOST_DETAILS]]
    lines = [
        [listing(each.channels, 4), " ".join(words[1:]) or each.what]
        for each, words in zip(alike, told, strict=False)
    ]
    more = [["", f"and {len(alike) - len(told)} more"]] * (len(alike) > len(told))
    return {
        "ids": [each.id for each in own],
        "title": told[0][0],
        "lines": [": ".join(filter(None, each)) for each in lines + more],
        "reason": first.reason,
        "typed": bool(first.channels) and first.reason != ON_THE_PAGE,
        "decided": first.decided and first.decided.isoformat(),
    }


def _outputs(work: Workspace) -> list[Json]:
    """For each record, its report, and its data with the tables beside them."""
    found: list[Json] = []
    jobs = [job for each in work.commands if work.outputs for job in each.jobs()]
    for job in jobs:
        (outputs,), of = job.outputs, f": {job.inputs[0][0].name}" * (len(jobs) > 1)
        report = outputs.beside(REPORT_SUFFIX)
        main = {
            outputs.table(each.name): f"{FIGURES[each.how]}, for each {each.period.label}"
            for each in outputs.figures
        }
        main = {outputs.data: f"The filled data{of}"} | main
        main |= {outputs.copy("stitched"): "Total movement"} if outputs.stitched else {}
        rest = set(outputs.paths).intersection(work.outputs) - {report, *main}
        beside = [
            {"name": path.name, "what": SIDE_FILES.get(role := outputs.role_of(path), role)}
            for path in sorted(rest)
        ]
        found.append({"name": report.name, "what": f"The report{of}", "is_report": True})
        found += [
            {"name": path.name, "what": what, "beside": beside * (path == outputs.data)}
            for path, what in main.items()
        ]
    return found
