"""A table with dates across as an ordinary one: a row for each date, a column for each point."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gapmend.io.columns.names import SUMMARY, SURELY_TIME, UNIT, UNIT_COLUMN, words_of
from gapmend.io.columns.numerals import is_numeral
from gapmend.io.joining import stacked
from gapmend.io.options import ReadOptions
from gapmend.io.table import MOST_COLUMNS, Across, Table, holds_text, unique_names
from gapmend.io.text.date_headings import dated_columns, is_spoilt_date
from gapmend.io.timestamps.time_columns import find_times
from gapmend.record.codes import Code, Finding
from gapmend.support.errors import InputError
from gapmend.support.text import listing

MOST_POINTS = 2000  # as many channels as one fill takes
_COORDINATE = re.compile(r"[xyzen]|(easting|northing|lat|latitude|lon|long|longitude)\b.*")


def turned(table: Table, options: ReadOptions) -> Table:
    """Any other table is given back as it is."""
    if not (sets := dates_across(table, options)):
        return table
    check_points(table.title, len(table), options)
    dates, *others = sets
    attributes = [column for column in range(len(table.names)) if column not in dates]
    if spoilt := [table.names[c] for c in attributes if is_spoilt_date(table.names[c])]:
        raise InputError(
            f"{table.title} has dates across, but the heading {spoilt[0]!r} is no date like the "
            "others. Correct it."
        )
    table = _without_blank_rows(table)
    labels = _label_columns(table, attributes, options)
    names = unique_names(["date", *_point_names(table, labels)])
    cells, count = stacked([table.columns[column] for column in dates]), len(table)
    by_point = np.arange(len(cells)).reshape(len(dates), count).T.ravel()
    cells = cells.combine_chunks().take(by_point)
    points = [cells.slice(row * len(dates), len(dates)) for row in range(count)]
    return replace(
        table,
        names=names,
        columns=(pa.array(dates.values(), pa.string()), *points),
        file=np.zeros(len(dates), dtype=np.int64),
        line=np.array(list(dates)) + 1,
        units=_units(table, dates, names[1:]),
        time=("date",),
        carried=_summaries(names[1:]),
        notes=table.notes | {"dates_across": f"{count} points × {len(dates)} dates"},
        findings=(*table.findings, *_findings(table, labels, attributes, others)),
        across=Across(table, tuple(dates)),
    )


def dates_across(table: Table, options: ReadOptions) -> list[dict[int, str]]:
    """The sets of columns headed by dates, unless the table has its times down a column."""
    if options.time or options.rate or table.time or not (sets := dated_columns(table.names)):
        return []
    for column, name in enumerate(table.names):
        is_time = SURELY_TIME.fullmatch(words_of(name)) is not None
        if column not in sets[0] and (is_time or column == 0):
            alone = Table.of(table.title, [name if is_time else "-"], [table.columns[column]])
            with suppress(InputError):
                times = find_times(alone, options)
                if times and 2 * len(np.unique(times.clock.ticks[times.valid])) > len(table):
                    return []
    return sets


def check_points(title: str, points: int, options: ReadOptions) -> None:
    if points > (most := MOST_COLUMNS if options.channels else MOST_POINTS):
        raise InputError(
            f"{title} has dates across and more than {most:,} points, too many to fill "
            "together. Export only the points on and around the structure."
        )


def _without_blank_rows(table: Table) -> Table:
    written = np.logical_or.reduce([np.asarray(each.is_valid()) for each in table.columns])
    return table if written.all() else table.take(np.flatnonzero(written))


def _texts(table: Table, column: int) -> list[str]:
    cells = table.text(column).fill_null("").to_pylist()
    return [cell.replace('""', '"') for cell in cells]


def _label_columns(table: Table, attributes: list[int], options: ReadOptions) -> list[int]:
    """The first column that tells all points apart, or else the fewest columns of words that do."""
    if options.sensor:
        return [table.position(name) for name in options.sensor]
    usable = [c for c in attributes[:40] if _can_label(table, c)]
    texts = {column: _texts(table, column) for column in usable}
    worded = [c for c in usable if not all(is_numeral(cell) for cell in texts[c][:50] if cell)]
    leading = [c for c in usable[:1] if not _COORDINATE.fullmatch(words_of(table.names[c]))]
    candidates = [c for c in usable if c in leading + worded]
    for column in candidates:
        if len(set(texts[column])) == len(table):
            return [column]
    chosen, most = candidates[:0], 1
    for column in candidates:
        variety = len(set(zip(*(texts[c] for c in [*chosen, column]), strict=True)))
        if variety > most:
            chosen, most = [*chosen, column], variety
    return chosen


def _can_label(table: Table, column: int) -> bool:
    kind = table.columns[column].type
    is_plain = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    is_unit = UNIT_COLUMN.match(words_of(table.names[column]))
    return (holds_text(table.columns[column]) or is_plain) and not is_unit


def _point_names(table: Table, labels: list[int]) -> list[str]:
    texts = [_texts(table, column) for column in labels]
    return [
        " ".join(cells[row] for cells in texts).strip() or f"point {row + 1}"
        for row in range(len(table))
    ]


def _summaries(points: tuple[str, ...]) -> dict[str, str]:
    """A total was not measured, and falls short wherever one of its points has no reading."""
    found = [name for name in points if SUMMARY.fullmatch(words_of(name))]
    has_parts = len(points) - len(found) > 1
    return dict.fromkeys(found, "a summary of the other rows") if has_parts else {}


def _units(table: Table, dates: dict[int, str], points: tuple[str, ...]) -> dict[str, str]:
    """From a column of units, or else the one unit that the dates' headings give."""
    for column, name in enumerate(table.names):
        if UNIT_COLUMN.match(words_of(name)):
            return {p: unit for p, unit in zip(points, _texts(table, column), strict=True) if unit}
    headings = {table.names[column]: date for column, date in dates.items()}
    stated = {
        table.units.get(name) or name.partition(date)[2].strip("[]() ")
        for name, date in headings.items()
    }
    units = sorted(unit for unit in stated if UNIT.fullmatch(unit))
    if len(units) > 1:
        raise InputError(
            f"{table.title}: the dates' units differ ({listing(units)}). Convert them to one."
        )
    return dict.fromkeys(points, units[0]) if units else {}


def _findings(
    table: Table, labels: list[int], attributes: list[int], others: list[dict[int, str]]
) -> list[Finding]:
    unfilled = [column for dates in others for column in dates]
    named = listing([table.names[column] for column in labels]) or "its place"
    kept = listing([table.names[c] for c in attributes if c not in labels + unfilled])
    message = f"The dates run across, so each of the {len(table)} rows is a channel, named by "
    message += f"{named}." + (f" Carried through as they are: {kept}." if kept else "")
    found = [Finding(Code.ASSUMED, message, len(table))]
    if unfilled:
        message = (
            f"{table.title} has further sets of dates, which are carried through and not filled: "
            f"{listing([table.names[c] for c in unfilled], 3)}. Give each set a file of its own."
        )
        found.append(Finding(Code.DOUBTFUL_READING, message, len(unfilled)))
    return found
