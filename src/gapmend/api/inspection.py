"""`gapmend inspect`: how a file was read, its channels, and its gaps by length."""

from dataclasses import astuple
from typing import Any

import numpy as np

from gapmend.inputs.prepared import Prepared, prepare_any
from gapmend.inputs.site import SiteSource
from gapmend.inputs.sources import paths_in
from gapmend.io.own_outputs import is_own_output
from gapmend.record.clock import duration_text
from gapmend.record.codes import warnings_in
from gapmend.record.gaps import Gaps
from gapmend.results.summary_text import outline
from gapmend.results.unused_entries import unused_entries
from gapmend.screening.cleaning import ruled
from gapmend.support.text import aligned, paragraphs

SHORTEST = (1, 2, 4, 11, 31, 101, 1001)  # of each class of gap, in steps
MOST_ROWS_SHOWN = 10


def inspect(data: Any, site: SiteSource = None, **reading: Any) -> dict[str, Any]:
    """Everything about a record that can be said without filling it, as plain JSON values."""
    prepared = prepare_any(data, site, **reading)
    readings, record = prepared.source.readings, prepared.record
    clocks = prepared.clocks or (prepared,)
    gaps = [
        Gaps.of(~own.known & ~ruled(own, "out_of_service"), own.bounds)
        for own in (each.record for each in clocks)
    ]
    ends = readings.clock[np.array([0, -1])].index()
    own = [
        f"{path} was written by gapmend: it holds estimates."
        for path in paths_in(data)
        if is_own_output(path)
    ]
    return {
        "outline": outline(prepared),
        "rows": len(readings.clock),
        "first_time": ends[0].isoformat() if readings.clock.dated else float(ends[0]),
        "last_time": ends[1].isoformat() if readings.clock.dated else float(ends[1]),
        "step_seconds": record.step,
        "absent_rows": prepared.notes["absent_rows"],
        "missing_cells": sum(int(np.isnan(own.source.readings.values).sum()) for own in clocks),
        "reading": prepared.notes,
        "channels": [row for each in zip(clocks, gaps, strict=True) for row in _channels(*each)],
        "gaps_by_length": _by_length(
            Gaps(*map(np.concatenate, zip(*map(astuple, gaps), strict=True)))
        ),
        "set_aside": [vars(row) for row in readings.set_aside],
        "warnings": [*own, *warnings_in(prepared.findings)],
        "notes": [each.message for each in unused_entries(prepared)],
    }


def _channels(prepared: Prepared, gaps: Gaps) -> list[dict[str, Any]]:
    record = prepared.record
    longest = np.zeros(len(record.channels), dtype=np.int64)
    np.maximum.at(longest, gaps.channel, gaps.length)
    counts = np.bincount(gaps.channel, minlength=len(longest))
    known, (low, high) = record.known.sum(axis=0), record.extremes
    return [
        {
            "name": channel.name,
            "unit": channel.unit,
            "kind": channel.kind,
            "readings": int(known[column]),
            "missing": int(gaps.length[gaps.channel == column].sum()),
            "gaps": int(counts[column]),
            "longest_gap": int(longest[column]),
            "minimum": float(low[column]) if known[column] else None,
            "maximum": float(high[column]) if known[column] else None,
        }
        for column, channel in enumerate(record.channels)
    ]


def _by_length(gaps: Gaps) -> list[dict[str, int]]:
    size = np.searchsorted(SHORTEST, gaps.length, side="right")
    return [
        {
            "shortest": int(own.length.min()),
            "longest": int(own.length.max()),
            "gaps": len(own),
            "at_an_end": int((~own.inner).sum()),
            "cells": int(own.length.sum()),
        }
        for own in (gaps[size == each] for each in np.unique(size))
    ]


def describe(report: dict[str, Any]) -> str:
    """An inspection in plain text."""
    notes = {
        key.replace("_", " "): note
        for key, note in report["reading"].items()
        if note not in (None, [], 0)
    }
    width = max(map(len, notes))
    decisions = [f"  {key.ljust(width)}  {_spelt(note, width + 4)}" for key, note in notes.items()]
    heads = [key.replace("_", " ") for key in report["channels"][0]]
    channels = [[_spelt(cell) for cell in channel.values()] for channel in report["channels"]]
    set_aside = [
        f"  {row['place']}: {row['reason']}" for row in report["set_aside"][:MOST_ROWS_SHOWN]
    ]
    sections = [
        [report["outline"]],
        ["How it was read:", *decisions],
        aligned([heads, *channels]),
        _gap_lines(report["gaps_by_length"], report["step_seconds"]),
        [f"Set aside ({len(report['set_aside'])}):", *set_aside] if set_aside else [],
        [f"Warning: {warning}" for warning in report["warnings"]],
        [f"Note: {note}" for note in report["notes"]],
    ]
    return paragraphs(sections)


def _spelt(note: Any, indent: int = 0) -> str:
    if isinstance(note, dict):
        joint = "\n" + " " * indent if indent else ", "
        return joint.join(f"{key}: {_spelt(each)}" for key, each in note.items())
    if isinstance(note, list):
        return ", ".join(map(_spelt, note))
    return "-" if note is None else f"{note:.7g}" if isinstance(note, float) else str(note)


def _gap_lines(classes: list[dict[str, int]], step: float | None) -> list[str]:
    if not classes:
        return ["There are no gaps."]
    rows = [
        [
            " to ".join(dict.fromkeys(str(each[end]) for end in ("shortest", "longest"))),
            duration_text(each["longest"] * step) if step else "-",
            *(f"{each[key]:,}" for key in ("gaps", "at_an_end", "cells")),
        ]
        for each in classes
    ]
    return aligned([["gap in steps", "up to", "gaps", "at an end", "cells"], *rows])
