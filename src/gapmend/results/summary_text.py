"""The closing summary, in plain text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapmend.engine.gap_table import CHECKS
from gapmend.inputs.prepared import Prepared
from gapmend.record.channel import Channel
from gapmend.record.clock import duration_text
from gapmend.record.codes import Code
from gapmend.record.record import Flag
from gapmend.results.delivered import Pooled, mean_scores
from gapmend.results.findings import GAP_CODES, time_text, unanswered
from gapmend.results.movement import movement_lines
from gapmend.results.summary import Summary
from gapmend.support.text import aligned, counted, listing, paragraphs

MOST_CHANNELS = 30
MOST_REASONS = 8
MOST_PLACES = 5
ERROR_KEY = (
    "Known readings were hidden in gaps like those filled. The last two columns are the mean "
    "errors there, of gapmend and of a straight line."
)
SIZE_WORDS: dict[str, str] = dict.fromkeys((Code.TRIGGER, *CHECKS), "interval ±{}") | {
    Code.JUMP: "by {}",
    Code.OFFSET_MISFIT: "{} is left",
    Code.DRIFT: "by {}",
    Code.NEW_EXTREME: "{} beyond",
    Code.SUSPECT_EXTREME: "{} beyond",
    Code.SUSPECT: "{} from the readings around",
    Code.MODEL_MISFIT: "a mean error of {}",
    **dict.fromkeys(
        (Code.UNFILLED, Code.NOT_FOR_FILLING, Code.SILENT), "it usually moves {} in that time"
    ),
}
RULINGS = {
    "event": "an event",
    "exclude": "excluded",
    "confirm": "confirmed",
    "veto": "no fill",
    "continues": "a new sensor",
    "out_of_service": "not in service",
}


def summarise(summary: Summary) -> str:
    period = [f"Period: {summary.period.label}."] if summary.period else []
    changes = [f"  {line}" for line in change_lines(summary.changes)]
    sections = [
        [outline(summary.prepared), *period, *verdict(summary)],
        _channel_table(summary) if summary.totals.gaps.any() else [],
        *(
            [f"{heading}:", *(f"  {line}" for line in lines)]
            for heading, lines in tallies(summary).items()
        ),
        covariate_lines(summary.prepared),
        _ruling_lines(summary.rulings),
        movement_lines(summary.channel_table) if summary.offsets else [],
        _carried_lines(summary.prepared.notes),
        ["Since the previous run:", *changes] if changes else [],
        [f"Warning: {warning}" for warning in _other_warnings(summary)],
    ]
    return paragraphs(sections)


def covariate_lines(prepared: Prepared) -> list[str]:
    files = prepared.covariates.files if prepared.covariates else ()
    lines = [f"  {' '.join([each.text, *each.warnings])}" for each in files]
    return ["Covariates:", *lines] if lines else []


def _ruling_lines(rulings: pd.DataFrame) -> list[str]:
    alike = rulings.groupby(["action", "reason"], sort=False)["channel"].unique().reset_index()
    lines = [
        f"  {RULINGS[action]} in {listing(names, 3)}: {reason}"
        for action, reason, names in alike.to_numpy()
    ]
    return ["From the site file:", *lines] if lines else []


def _carried_lines(notes: dict[str, Any]) -> list[str]:
    headings = {
        "carried": "Not taken for channels, and left as they are",
        "left_out": "Not in the output",
    }
    return [
        f"{heading}: {listing(f'{name} ({why})' for name, why in notes[key].items())}."
        for key, heading in headings.items()
        if key in notes
    ]


def tallies(summary: Summary) -> dict[str, list[str]]:
    """The findings about gaps, and the notes, under a heading for each kind."""
    singles = summary.single_findings
    answered = (singles["acknowledgement"] != "") & (singles["severity"] != "note")
    table = singles[~answered]
    replaces = summary.request.policy.replace_suspects
    fate = "replaced where possible" if replaces else "kept as they are"
    groups = {
        "Left missing": (Code.UNFILLED, Code.NOT_FOR_FILLING),
        f"Suspect readings, {fate}": (Code.SUSPECT,),
        "Check before relying on": (Code.TRIGGER, *CHECKS),
    }
    found = {
        heading: _tally(table[table["code"].isin(codes)], summary.channels)
        for heading, codes in groups.items()
    }
    notes = table[(table["severity"] == "note") & ~table["code"].isin(GAP_CODES)]
    assumed = notes[notes["code"] == Code.ASSUMED]
    found["Assumed"] = [
        f"{listing(names, 6)}: {message}" if (names := [*filter(None, own)]) else str(message)
        for message, own in assumed.groupby("message", sort=False)["channel"]
    ]
    found["Notes"] = _sentences(notes.drop(assumed.index), summary.channels)
    found["Acknowledged"] = [
        f"{listing(own['code'].unique())}{f' in {names}' * bool(names)}: {reason}"
        for reason, own in singles[answered].groupby("acknowledgement", sort=False)
        for names in [listing(filter(None, own["channel"].unique()), 3)]
    ]
    return {heading: lines for heading, lines in found.items() if lines}


def _finding_count(summary: Summary) -> list[str]:
    """A sentence, unless there are only notes."""
    grave = summary.findings.query("severity != 'note'")
    severity = unanswered(grave)["severity"]
    counts = {
        "to act on": (severity == "act").sum(),
        "to check": (severity == "check").sum(),
        "acknowledged": grave["acknowledged"].sum(),
    }
    told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return [f"Findings: {told}."] if told else []


def warnings_of(summary: Summary) -> tuple[str, ...]:
    """The findings above a note that are about more than one gap."""
    return (*summary.triggers.warnings, *_other_warnings(summary))


def _other_warnings(summary: Summary) -> tuple[str, ...]:
    table = summary.single_findings.query("acknowledgement == ''")
    own = table[(table["severity"] != "note") & ~table["code"].isin(GAP_CODES)]
    lines = _sentences(own, summary.channels)
    if unchecked := table["count"][table["code"] == Code.UNCHECKED_INTERVAL].sum():
        lines.append(
            f"The intervals of {counted(unchecked, 'filled gap')} are cautious guesses: the record "
            "is too short, or holds too little like them, to check them."
        )
    return tuple(lines)


def _sentences(findings: pd.DataFrame, channels: Sequence[Channel]) -> list[str]:
    lines = []
    for _, of_code in findings.groupby("code", sort=False):
        alike = list(of_code.groupby("message", sort=False))
        for message, own in alike[:MOST_REASONS]:
            places = _places(own[own["channel"] != ""], channels, MOST_PLACES)
            lines.append(f"{message} See {places}." if places else str(message))
        if len(alike) > MOST_REASONS:
            lines[-1] += f" There are {len(alike) - MOST_REASONS} more findings like this."
    return lines


def _tally(findings: pd.DataFrame, channels: Sequence[Channel]) -> list[str]:
    """A line for each message, the commonest first, with the place where it matters most."""
    alike = sorted(findings.groupby("message"), key=lambda pair: -pair[1]["count"].sum())
    lines = []
    for message, own in alike[:MOST_REASONS]:
        count = counted(
            own["count"].sum(), "place" if own["code"].iloc[0] == Code.SUSPECT else "gap"
        )
        names = [each.name for each in channels if each.name in set(own["channel"])]
        where = _places(own.nlargest(1, "size"), channels, 1)
        lines.append(f"{count} in {listing(names, 3)}: {message}. See {where}.")
    return lines + ["... and more, in the gap table"] * (len(alike) > MOST_REASONS)


def _places(findings: pd.DataFrame, channels: Sequence[Channel], most: int) -> str:
    """The channel, time and size of the largest few."""
    units = {each.name: each.unit for each in channels}
    largest = findings.sort_values("size", key=abs, ascending=False, kind="stable")
    places = []
    for code, name, time, size in largest[["code", "channel", "worst", "size"]].to_numpy():
        amount = SIZE_WORDS.get(code, "{}").format(f"{size:.3g} {units.get(name, '')}".strip())
        places.append(f"{name} at {time_text(time)}" + f" ({amount})" * bool(abs(size) > 0))
    return listing(places, most)


def change_lines(changes: pd.DataFrame | None) -> list[str]:
    if changes is None:
        return []
    return [
        f"{counted(len(own), 'cell')} in {listing(own['channel'].unique(), 3)}: {change}"
        for change, own in changes.groupby("change", sort=False)
    ] or ["Every flag and estimate stands as it was issued."]


def outline(prepared: Prepared) -> str:
    """One sentence on a record's size, span and schedule."""
    record, readings = prepared.record, prepared.source.readings
    span = f"from {readings.clock.label(0)} to {readings.clock.label(-1)}"
    if record.runs:
        span = f"in {counted(len(readings.run_names), 'run')}"
    notes = prepared.notes
    kept, set_aside = (
        notes["rows_kept"] if "blocks" in notes else len(readings.clock),
        len(readings.set_aside),
    )
    pace = "at irregular times"
    if record.step:
        pace = "every " + " or ".join(map(duration_text, notes.get("steps_seconds", [record.step])))
    if prepared.clocks:
        pace = f"on {len(prepared.clocks)} clocks"
    if "bursts" in notes:
        pace += f" in {notes['bursts']} bursts"
    extras = {
        "absent": notes["absent_rows"],
        "between steps": notes["off_grid_rows"],
        "set aside": set_aside,
    }
    rows = [
        counted(kept, "row"),
        *(f"{n:,} {what}" for what, n in extras.items() if n),
    ]
    return f"{counted(len(record.channels), 'channel')}, {pace}, {span}: {', '.join(rows)}."


def headline(summary: Summary) -> str:
    gaps, cells = summary.totals.gaps.sum(axis=0), summary.totals.cells.sum(axis=0)
    done, left = (
        f"{counted(gaps[flag], 'gap')} ({counted(cells[flag], 'cell')})"
        for flag in (Flag.FILLED, Flag.MISSING)
    )
    if not gaps[Flag.FILLED]:
        return (
            f"Filled nothing, and left {left} missing."
            if gaps[Flag.MISSING]
            else "There are no gaps."
        )
    rest = f" Left {left} missing." if gaps[Flag.MISSING] else ""
    return f"Filled {done}, with {100 * summary.request.policy.level:g}% intervals.{rest}"


def verdict(summary: Summary) -> list[str]:
    """Which triggers were passed, what was filled and how well, and what needs attention."""
    filled = [headline(summary), *_accuracy(summary)]
    return [*summary.triggers.lines, *filled, *_finding_count(summary)]


def _accuracy(summary: Summary) -> list[str]:
    if not (pooled := Pooled.of(summary.delivered)).rehearsed:
        return []
    ratio, level = pooled.ratio, summary.scored_level
    against = f"{1 - ratio:.0%} smaller than" if ratio < 1 else f"{ratio:.3g} times as large as"
    against = "about the same as" if abs(ratio - 1) < 0.03 else against
    text = "When the model was fitted, in" if summary.request.saved else "In"
    text += f" a rehearsal of gaps like these, the error was {against} a straight line's"
    if np.isfinite(pooled.coverage):
        held = f"{100 * pooled.coverage:.{int(level > 0.95)}f}%"
        text += f", and the {100 * level:g}% intervals held {held} of the true values"
        if level != summary.request.policy.level:
            text += " (this model, from an earlier release, has no figure for other levels)"
    if pooled.rehearsed < 0.995:
        text += f". That says nothing of {1 - pooled.rehearsed:.0%} of the filled cells"
        text += ", as nothing like their gaps was rehearsed"
    return [text + "."]


def _channel_table(summary: Summary) -> list[str]:
    channels, counts = summary.channels, summary.totals.cells
    touched = np.flatnonzero(counts[:, Flag.FILLED :].any(axis=1))
    most_filled = touched[np.argsort(-counts[touched, Flag.FILLED], kind="stable")]
    rows = [["channel", *(flag.name.lower() for flag in Flag), "test error", "straight line"]]
    for column in sorted(most_filled[:MOST_CHANNELS].tolist()):
        channel, errors = channels[column], ["-", "-"]
        own = summary.delivered[summary.delivered["channel"] == column]
        if np.isfinite(means := mean_scores(own, ["error", "linear_error"])).all():
            errors = [f"{mean:.3g} {channel.unit}".strip() for mean in means]
        rows.append([channel.name, *(f"{count:,}" for count in counts[column]), *errors])
    lines = aligned(rows)
    if len(touched) > MOST_CHANNELS:
        lines.append(f"... and {counted(len(touched) - MOST_CHANNELS, 'more channel')}")
    return [*lines, ERROR_KEY] if any(row[-1] != "-" for row in rows[1:]) else lines
