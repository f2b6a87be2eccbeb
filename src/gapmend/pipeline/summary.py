"""The closing summary, in plain text."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gapmend.files.clock import duration_text
from gapmend.files.options import listing
from gapmend.pipeline.mending import Mending, Policy
from gapmend.pipeline.prepared import Prepared
from gapmend.record import Flag

MOST_CHANNELS = 30
MOST_REASONS = 8


def summarise(prepared: Prepared, mending: Mending, policy: Policy) -> str:
    names = np.array([channel.name for channel in prepared.record.channels])
    runs = mending.runs.assign(name=names[mending.runs["channel"].to_numpy(int)])
    runs["cells"] = runs["stop"] - runs["start"]
    filled, missing, suspect = (
        runs[runs["flag"] == flag] for flag in (Flag.FILLED, Flag.MISSING, Flag.SUSPECT)
    )
    fate = "replaced where possible" if policy.replace_suspects else "kept as they are"
    sections = [
        [outline(prepared), _headline(filled, missing, policy)],
        _channel_table(prepared, mending) if len(runs) else [],
        _reasons("Left missing:", missing, "reason"),
        _reasons(f"Suspect readings, {fate}:", suspect, "reason"),
        _reasons("Check before relying on:", runs[runs["warning"] != ""], "warning"),
        [f"Warning: {warning}" for warning in prepared.warnings + mending.warnings],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def outline(prepared: Prepared) -> str:
    """One sentence on a record's size, span and schedule."""
    record, notes, clock = prepared.record, prepared.notes, prepared.grid.clock
    steps = notes.get("steps_seconds", [record.step])
    pace = (
        f"every {' or '.join(map(duration_text, steps))}" if record.step else "at irregular times"
    )
    span = (
        f"in {counted(len(record.segments), 'run')}"
        if record.runs
        else f"from {clock.label(0)} to {clock.label(-1)}"
    )
    rows = [counted(len(prepared.source.readings.clock), "row")]
    extras = {
        "absent": notes["absent_rows"],
        "between steps": notes["off_grid_rows"],
        "set aside": len(prepared.source.readings.set_aside),
    }
    rows += [f"{count:,} {what}" for what, count in extras.items() if count]
    bursts = f" in {notes['bursts']} bursts" if "bursts" in notes else ""
    return f"{counted(len(record.channels), 'channel')}, {pace}{bursts}, {span}: {', '.join(rows)}."


def _headline(filled: pd.DataFrame, missing: pd.DataFrame, policy: Policy) -> str:
    def amount(runs: pd.DataFrame) -> str:
        return f"{counted(len(runs), 'gap')} ({counted(int(runs['cells'].sum()), 'cell')})"

    if filled.empty:
        return (
            "There are no gaps."
            if missing.empty
            else f"Filled nothing, and left {amount(missing)} missing."
        )
    left = f" Left {amount(missing)} missing." if len(missing) else ""
    return f"Filled {amount(filled)}, with {100 * policy.level:g}% intervals.{left}"


def _channel_table(prepared: Prepared, mending: Mending) -> list[str]:
    counts = np.array([np.count_nonzero(mending.flags == flag, axis=0) for flag in Flag]).T
    rehearsed = mending.rehearsal
    weighted = rehearsed[["error", "linear_error"]].mul(rehearsed["cells"], axis=0)
    errors = (
        weighted.groupby(rehearsed["channel"])
        .sum()
        .div(rehearsed.groupby("channel")["cells"].sum(), axis=0)
    )
    touched = np.flatnonzero(counts[:, Flag.FILLED :].any(axis=1))
    shown = np.sort(
        touched[np.argsort(-counts[touched, Flag.FILLED], kind="stable")[:MOST_CHANNELS]]
    )
    rows = []
    for column in shown.tolist():
        channel = prepared.record.channels[column]
        known = column in errors.index and counts[column, Flag.FILLED]
        pair = (
            [f"{error:.3g} {channel.unit}".strip() for error in errors.loc[column]]
            if known
            else ["-", "-"]
        )
        rows.append([channel.name, *(f"{count:,}" for count in counts[column]), *pair])
    heads = ["channel", *(flag.name.lower() for flag in Flag), "error", "linear"]
    more = (
        [f"... and {len(touched) - len(shown)} more channels"] if len(touched) > len(shown) else []
    )
    key = [
        "error: mean error on known readings hidden in rehearsal; linear: the same for a straight line."
    ]
    return aligned([heads, *rows]) + more + (key if any(row[-1] != "-" for row in rows) else [])


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A table as lines: the first column to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    ]


def _reasons(heading: str, runs: pd.DataFrame, column: str) -> list[str]:
    if runs.empty:
        return []
    groups = runs.groupby(column, observed=True, sort=False)
    cells = groups["cells"].sum().sort_values(ascending=False, kind="stable")
    lines = [
        f"  {counted(int(count), 'cell')} of {listing(groups.get_group(text)['name'].unique(), 3)}: {text}"
        for text, count in cells.head(MOST_REASONS).items()
    ]
    more = ["  ... and more, in the gap table"] if len(cells) > MOST_REASONS else []
    return [heading, *lines, *more]
