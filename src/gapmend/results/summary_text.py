"""The closing summary, in plain text."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gapmend.inputs.prepared import Prepared
from gapmend.record.channel import Channel
from gapmend.record.clock import duration_text
from gapmend.record.record import Flag, Record
from gapmend.results.summary import Summary
from gapmend.support.text import aligned, counted, listing, paragraphs

if TYPE_CHECKING:
    from gapmend.results.result import Result

MOST_CHANNELS = 30
MOST_REASONS = 8
ERROR_KEY = "error: the mean error on readings hidden in rehearsal. linear: a straight line's."


def summarise(account: Summary) -> str:
    changes = [f"  {line}" for line in account.changes]
    sections = [
        [*account.outline, headline(account)],
        _channel_table(account) if len(account.counts) else [],
        *(
            [heading, *(f"  {line}" for line in lines)]
            for heading, lines in tallies(account).items()
        ),
        _ruling_lines(account.rulings),
        _carried_lines(account.notes),
        ["Since the previous run:", *changes] if changes else [],
        [f"Warning: {warning}" for warning in account.warnings],
    ]
    return paragraphs(sections)


def _ruling_lines(rulings: pd.DataFrame) -> list[str]:
    alike = rulings.groupby(["action", "reason"], sort=False)["channel"].unique().reset_index()
    lines = [
        f"  {action} in {listing(names, 3)}: {reason}" for action, reason, names in alike.to_numpy()
    ]
    return ["Rulings:", *lines] if lines else []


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


def tallies(account: Summary) -> dict[str, list[str]]:
    """What was left missing, is suspect or needs a look, under a heading each."""
    channels, runs = account.channels, account.counts
    fate = "replaced where possible" if account.policy.replace_suspects else "kept as they are"
    missing, suspect = (runs[runs["flag"] == flag] for flag in (Flag.MISSING, Flag.SUSPECT))
    found = {
        "Left missing:": _tally(missing, "reason", "gap", channels),
        f"Suspect readings, {fate}:": _tally(suspect, "reason", "run", channels),
        "Check before relying on:": _tally(runs[runs["warning"] != ""], "warning", "gap", channels),
    }
    return {heading: lines for heading, lines in found.items() if lines}


def change_lines(result: "Result") -> list[str]:
    if result.changes is None:
        return []
    return [
        f"{counted(len(own), 'cell')} in {listing(own['channel'].unique(), 3)}: {change}"
        for change, own in result.changes.groupby("change", sort=False)
    ] or ["Every flag and estimate stands as it was issued."]


def outline(prepared: Prepared) -> str:
    """One sentence on a record's size, span and schedule."""
    record, readings = prepared.record, prepared.source.readings
    span = f"from {readings.clock.label(0)} to {readings.clock.label(-1)}"
    if record.runs:
        span = f"in {counted(len(readings.run_names), 'run')}"
    return outline_of(record, prepared.notes, span, len(readings.clock), len(readings.set_aside))


def outline_of(record: Record, notes: dict[str, Any], span: str, kept: int, set_aside: int) -> str:
    pace = "at irregular times"
    if record.step:
        pace = "every " + " or ".join(map(duration_text, notes.get("steps_seconds", [record.step])))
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


def headline(account: Summary) -> str:
    filled, missing = (
        account.counts[account.counts["flag"] == flag] for flag in (Flag.FILLED, Flag.MISSING)
    )
    done, left = (
        f"{counted(int(each['runs'].sum()), 'gap')} ({counted(int(each['cells'].sum()), 'cell')})"
        for each in (filled, missing)
    )
    if not len(filled):
        return f"Filled nothing, and left {left} missing." if len(missing) else "There are no gaps."
    rest = f" Left {left} missing." if len(missing) else ""
    return f"Filled {done}, with {100 * account.policy.level:g}% intervals.{rest}"


def _channel_table(account: Summary) -> list[str]:
    channels = account.channels
    counts = np.zeros((len(channels), len(Flag)), dtype=np.int64)
    columns, flags, cells = account.counts[["channel", "flag", "cells"]].to_numpy(int).T
    np.add.at(counts, (columns, flags), cells)
    counts[:, Flag.MEASURED] = account.steps - counts.sum(axis=1)
    touched = np.flatnonzero(counts[:, Flag.FILLED :].any(axis=1))
    most_filled = touched[np.argsort(-counts[touched, Flag.FILLED], kind="stable")]
    rows = [["channel", *(flag.name.lower() for flag in Flag), "error", "linear"]]
    for column in sorted(most_filled[:MOST_CHANNELS].tolist()):
        channel, errors = channels[column], ["-", "-"]
        own = account.rehearsal[account.rehearsal["channel"] == channel.name]
        if counts[column, Flag.FILLED] and own["cells"].sum():
            means = np.average(own[["error", "linear_error"]], axis=0, weights=own["cells"])
            errors = [f"{mean:.3g} {channel.unit}".strip() for mean in means]
        rows.append([channel.name, *(f"{count:,}" for count in counts[column]), *errors])
    lines = aligned(rows)
    if len(touched) > MOST_CHANNELS:
        lines.append(f"... and {counted(len(touched) - MOST_CHANNELS, 'more channel')}")
    return [*lines, ERROR_KEY] if any(row[-1] != "-" for row in rows[1:]) else lines


def _tally(runs: pd.DataFrame, column: str, noun: str, channels: Sequence[Channel]) -> list[str]:
    """A line for each reason or warning, of which one run may have several warnings."""
    counts: Counter[str] = Counter()
    names: dict[str, dict[str, None]] = defaultdict(dict)
    sizes = runs.groupby(["channel", column])["runs"].sum()
    for (channel, texts), size in zip(sizes.index, sizes.tolist(), strict=True):
        for text in texts.split("; ") if column == "warning" else [texts]:
            counts[text] += size
            names[text][channels[channel].name] = None
    lines = [
        f"{counted(count, noun)} in {listing(names[text], 3)}: {text}"
        for text, count in counts.most_common(MOST_REASONS)
    ]
    more = ["... and more, in the gap table"] if len(counts) > MOST_REASONS else []
    return lines + more
