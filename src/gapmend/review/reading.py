"""How each file was read, by itself."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gapmend.inputs.covariates.other_files import OtherFiles
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.site import Site
from gapmend.inputs.site.shares import input_options
from gapmend.io.options import ReadOptions
from gapmend.io.questions import DATE_ORDERS
from gapmend.record.clock import stamps_of
from gapmend.record.codes import Code
from gapmend.results.findings import time_text
from gapmend.results.summary_text import outline
from gapmend.review.inputs import DataFile
from gapmend.review.worker import message_of
from gapmend.support.errors import Question
from gapmend.support.text import listing

SAMPLE_ROWS, SAMPLE_CHANNELS = 3, 12
LINKED = "This is a link to a file outside the folder, so it is not opened. Copy the file here."
SEPARATORS = {",": "commas", ";": "semicolons", "tab": "tabs", "space": "spaces"}


@dataclass(frozen=True)
class Reading:
    """One that has no `channels` takes no part in the fill."""

    file: DataFile
    options: ReadOptions
    channels: tuple[str, ...] = ()
    dated: bool = False
    zone: str = ""
    span: tuple[int, int] = (0, 0)  # its first and last time, as from `stamps_of`
    outline: str = ""
    facts: list[tuple[str, str]] = field(default_factory=list)
    sample: list[list[str]] | None = None  # a heading, and some rows
    questions: tuple[Question, ...] = ()
    warnings: tuple[str, ...] = ()
    error: str = ""


def read_file(file: DataFile, site: Site, earlier: Sequence[Reading]) -> Reading:
    """An `earlier` reading serves again if neither the file nor its options have changed."""
    options = _options_for(file, site)
    if known := [each for each in earlier if (each.file, each.options) == (file, options)]:
        return known[0]
    if not file.is_allowed or file.role == "leave out":
        return Reading(file, options, error=LINKED * (not file.is_allowed))
    try:
        prepared = prepare(file.path, **options.model_dump(exclude_defaults=True))
    except Exception as error:  # whatever is wrong with one file, the rest go on
        if question := getattr(error, "question", None):
            return Reading(file, options, questions=(question,))
        return Reading(file, options, error=message_of(error).replace(str(file.path), file.name))
    clock, found = prepared.grid.clock, prepared.findings
    return Reading(
        file,
        options,
        tuple(channel.name for channel in prepared.record.channels),
        clock.dated,
        str(clock.zone or ""),
        (int(stamps_of(clock).min()), int(stamps_of(clock).max())),
        outline(prepared),
        _facts(prepared),
        _sample(prepared),
        tuple(each.question for each in found if each.question and each.code != Code.ASSUMED),
        tuple(e.message for e in found if e.code.severity != "note" and not e.question),
    )


def _options_for(file: DataFile, site: Site) -> ReadOptions:
    if file.role == "helps":
        return OtherFiles((file.path,)).files(site, [])[0].read_options(site, {})
    return input_options(site, [file.path], {})


def _facts(prepared: Prepared) -> list[tuple[str, str]]:
    notes, channels = prepared.notes, prepared.record.channels

    def explained(named: dict[str, Any]) -> str:
        return listing(f"{name} ({why})" for name, why in named.items())

    layout: list[Any] = [
        "Text" if notes.get("format") == "delimited text" else notes.get("format"),
        "sheet" in notes and f"sheet “{notes['sheet'].strip()}”",
        notes.get("separator") in SEPARATORS and f"parted by {SEPARATORS[notes['separator']]}",
        notes.get("decimal") == "," and "with decimal commas",
        notes.get("header_line") and f"names on line {notes['header_line']}",
    ]
    marks = {mark for own in notes.get("missing_marks", {}).values() for mark in own}
    unknown_zone = "not stated, so the times are taken as written" * prepared.grid.clock.dated
    facts = {
        "Layout": ", ".join(filter(None, layout)),
        "Times from": _in_plain_words(notes.get("time", "")),
        "Time zone": notes.get("timezone", unknown_zone),
        "Sensors": listing(
            (c.name + f" [{c.unit}]" * (c.unit not in c.name) for c in channels), 30
        ),
        "Marks for no reading": listing(sorted(marks)),
        "Left as they are": explained(notes.get("carried", {})),
        "Other sheets": listing(each.strip() for each in notes.get("other_sheets", ())),
        "Not read": explained(notes.get("left_out", {})),
    }
    return [(name, str(text)) for name, text in facts.items() if text]


def _in_plain_words(note: str) -> str:
    """The note on the time columns, less the types of stored dates, and with their order spelt."""
    note = re.sub(r" \((date|time)\w+\[[^]]*\]\)", "", note)
    return re.sub(r"(?<=, )(dmy|mdy|ymd)(?=\))", lambda order: DATE_ORDERS[order[0]].lower(), note)


def _sample(prepared: Prepared) -> list[list[str]]:
    """The first rows and the last, with the month spelt out so that a swap would be seen."""
    readings = prepared.source.readings
    rows = np.unique(
        np.minimum([*range(SAMPLE_ROWS), len(readings.clock)], len(readings.clock) - 1)
    )
    lines = [["Time", *(each.name for each in readings.channels[:SAMPLE_CHANNELS])]]
    for time, values in zip(readings.clock[rows].index(), readings.values[rows], strict=True):
        text = time_text(time)
        text = f"{time.day} {time:%b %Y}{text[10:]}" if readings.clock.dated else text
        lines.append([text, *("" if np.isnan(v) else f"{v:.8g}" for v in values[:SAMPLE_CHANNELS])])
    return lines
