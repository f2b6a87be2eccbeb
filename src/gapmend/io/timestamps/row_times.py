"""Giving every row a steady time, and setting aside the rows that have none."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io import questions
from gapmend.io.columns.names import UNIT, names_time, units_in
from gapmend.io.columns.numerals import USUAL_MARK
from gapmend.io.columns.roles import unit_changes
from gapmend.io.options import ReadOptions
from gapmend.io.table import NO_TIME, NOTE, Column, Table, array_of, unique_names
from gapmend.io.timestamps.clock_changes import steadied
from gapmend.io.timestamps.time_columns import Times
from gapmend.record.clock import DAY, SECOND, Clock, zone_named
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError
from gapmend.support.text import listing

LONGEST_SPAN = 250 * 365 * DAY  # differences of ticks must fit 64 bits


def no_time(table: Table) -> InputError:
    return InputError(
        f"{table.title}: found no time column among {listing(table.names)}. Name it with --time, "
        "or, if the rows are evenly spaced, give their rate in hertz with --rate.",
        questions.time_column(table.names),
    )


def with_times_only(table: Table, times: Times) -> tuple[Table, Times]:
    """Drop blank rows, and set aside those whose time cannot be read."""
    if times.valid.all():
        return table, times
    timeless = np.flatnonzero(~times.valid)
    own = [column for column in times.writers if column not in times.other_forms]
    rest = table.take(timeless)
    cells = [
        rest.text(c).fill_null("")
        for c, each in enumerate(rest.columns)
        if not pa.types.is_nested(each.type)
    ]
    numeric = _any_matches(cells, r"^[-+]?[0-9][0-9.,]*$")
    unread, notes = timeless[numeric], _any_matches(cells, ".") & ~numeric
    if not times.valid.any() or len(unread) > max(3, len(table) // 10):
        row = int(unread[0] if unread.size else 0)
        shown = " ".join(table.text(column)[row].as_py() or "" for column in own)
        raise InputError(
            f"{table.place(row)}: cannot read the time {shown[:60]!r}, nor that of "
            f"{max(len(unread) - 1, 0)} more rows, in {times.form}. Write all times in one way, or "
            "check --time and --date-order."
        )
    _check_headers(table, rest, cells, notes, times.valid, min(own))
    set_aside = (
        table.set_aside + table.listed(unread, NO_TIME) + table.listed(timeless[notes], NOTE)
    )
    kept = np.flatnonzero(times.valid)
    return replace(table.take(kept), set_aside=set_aside), replace(times, clock=times.clock[kept])


def _any_matches(columns: list[Column], pattern: str) -> Bools:
    matches = [array_of(pc.match_substring_regex(each, pattern)) for each in columns]
    return np.asarray(np.any(matches, axis=0))


def _check_headers(
    table: Table, rest: Table, cells: list[Column], notes: Bools, valid: Bools, time: int
) -> None:
    """`rest` holds the rows without a time, `cells` is its text, and `notes` its rows of words."""
    timeless, time_name = np.flatnonzero(~valid), table.names[time]
    headings = np.logical_or.reduce([array_of(pc.equal(each, time_name)) for each in cells])
    for row in np.flatnonzero(headings).tolist():
        _check_heading(rest, row, [each[row].as_py() for each in cells])
        if timeless[row] + 1 in timeless:
            _check_units(rest, row + 1, [each[row + 1].as_py() for each in cells])
    for run in np.split(np.arange(len(timeless)), np.flatnonzero(np.diff(timeless) > 1) + 1):
        first, after = timeless[run[0]], timeless[run[-1]] + 1
        is_amid = first > 0 and valid[after : after + 3].sum() == 3
        if is_amid and notes[run].any() and not headings[run].any():
            is_apart = table.line[after] - table.line[first - 1] > 2
            for row in run[notes[run]][-3:].tolist():
                _check_note(rest, row, [each[row].as_py() for each in cells], time, is_apart)


def _check_heading(table: Table, row: int, cells: list[str]) -> None:
    """A header may come again further down, but not with other columns."""
    if unique_names(cells) != table.names:
        raise InputError(
            f"{table.place(row)} starts a table with other columns: {listing(cells)}. "
            "Split the file there."
        )


def _check_note(table: Table, row: int, cells: list[str], time: int, is_apart: bool) -> None:
    """Words amid the rows are a header if they name a time and each column, or stand apart."""
    others = cells[:time] + cells[time + 1 :]
    words = {c for c in others if re.match(r"[^\W\d]", c) and not UNIT.fullmatch(c)}
    words = {word for word in words if not USUAL_MARK.fullmatch(word)}
    calls_time = len(cells[time].split()) <= 3 and names_time(cells[time])
    if (calls_time and words) or (is_apart and len(words) >= max(2, 0.7 * len(others))):
        _check_heading(table, row, cells)


def _check_units(table: Table, row: int, cells: list[str]) -> None:
    for name, unit in units_in(table.names, cells).items():
        if UNIT.fullmatch(unit) and table.units.get(name, unit) != unit:
            raise unit_changes(table.place(row), table.units[name], unit)


def counted_times(rows: Ints, rate: float, start: Clock | None = None) -> Clock:
    """The times of rows that come at a known rate."""
    if rows.max() / rate > 4e9:
        raise InputError(f"At a rate of {rate:g} Hz the rows would span centuries. Check --rate.")
    ticks = np.rint(rows * (SECOND / rate)).astype(np.int64)
    if start is None:
        return Clock(ticks, dated=False, seconds=rows / rate)
    return replace(start, ticks=start.ticks + ticks, seconds=None)


def row_clock(
    table: Table, times: Times | None, series: list[Ints], values: Floats, options: ReadOptions
) -> Clock:
    """The time of each row. `series` holds the rows of each sensor or run."""
    zone = zone_named(options.timezone) if options.timezone else None
    if (
        times is not None
        and int(times.clock.ticks.max()) - int(times.clock.ticks.min()) > LONGEST_SPAN
    ):
        ends = int(times.clock.ticks.argmin()), int(times.clock.ticks.argmax())
        raise InputError(
            f"{table.place(ends[0])} and {table.place(ends[1])} lie more than 250 years apart. "
            "Correct or remove the stray timestamp."
        )
    if times is not None and options.rate is None:
        return steadied(times.clock, series, values, zone, table.place)
    count, first = np.empty((2, len(table)), dtype=np.int64)
    for rows in series:
        count[rows], first[rows] = np.arange(len(rows)), rows[0]
    if times is None:
        return counted_times(count, options.rate or 1.0)
    clock = counted_times(count, options.rate or 1.0, times.clock[first])
    if not all(_agree(clock.ticks[rows], times.clock.ticks[rows]) for rows in series):
        raise InputError(
            f"{table.title}: rows at {options.rate:g} Hz do not agree with the times in "
            f"{times.form}. Rows may be absent: leave out --rate, or correct it."
        )
    return steadied(clock, series, values, zone, table.place)


def _agree(counted: Ints, stated: Ints) -> bool:
    """A step that was rounded is a little off, and stamps that were rounded repeat."""
    steps = np.diff(stated)
    if not steps.any():
        return True
    slack = steps[steps != 0].min() if 0 in steps else np.median(steps) / 2
    skips = steps.max() > (1.5 * slack if 0 in steps else 3 * slack)
    return not skips and bool(np.abs(counted - stated).max() <= 0.002 * np.ptp(counted) + slack)
