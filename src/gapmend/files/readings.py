"""From a table's columns to readings: a time for each row and a number for each channel."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.errors import InputError
from gapmend.files.clock import Clock, newest_first, zone_named
from gapmend.files.clock_changes import steadied
from gapmend.files.columns import channel_named, decimal_mark, read_channels
from gapmend.files.keys import Groups, find_groups, scan_ticks
from gapmend.files.numerals import Numerals
from gapmend.files.options import ReadOptions, listing
from gapmend.files.table import SetAside, Table, array_of, unique_names
from gapmend.files.time_parts import Writer
from gapmend.files.times import Times, counted_times, find_times, no_time
from gapmend.record import Bools, Channel, Floats, Ints

REPEAT, NOTE = "it repeats another row", "it is a heading or a note"
LIKELY_CODES = (-99999.0, -9999.0, -999.0, -999.9, -999.25, 9999.0, 99999.0, -7999.0, 7999.0)


@dataclass(frozen=True, eq=False)
class Readings:
    """One row for each time, in order within each run. No grid has been added."""

    clock: Clock
    values: Floats  # rows × channels
    channels: tuple[Channel, ...]
    run: Ints | None = None  # for each row
    run_names: tuple[Any, ...] = ()
    set_aside: tuple[SetAside, ...] = ()
    notes: dict[str, Any] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Origin:
    """Where in their table the readings lie, so that the table can be given back filled.

    Channel `sensor * len(columns) + k` is in `columns[k]`. A wide table has one "sensor".
    """

    table: Table
    rows: Ints  # readings' rows × sensors: the table's row, or -1
    columns: tuple[int, ...]
    writers: dict[int, Writer]
    clock: Clock  # of the table's rows
    groups: Groups | None
    decimal: str
    suffixes: tuple[str, ...]  # for each of `columns`, the unit typed in its cells
    newest_first: bool

    def place(self, row: int) -> str:
        return self.table.place(int(self.rows[row].max()))


def interpret(
    table: Table, options: ReadOptions, timeless: bool = False
) -> tuple[Readings, Origin]:
    """Read a table's times and channels. With `timeless`, rows without a time are steps."""
    times = find_times(table, options)
    if times is not None:
        table, times = _with_times_only(table, times)
    elif options.rate is None and not timeless:
        raise no_time(table)
    writers = times.writers if times else {}
    keys = [table.position(name) for name in (*options.sensor, *filter(None, [options.runs]))]
    others = [c for c in range(len(table.names)) if c not in writers and c not in keys]
    decimal = decimal_mark(table, others, options)
    numerals, carried = read_channels(table, others, decimal, options)
    groups = find_groups(table, times.clock.ticks if times else None, numerals, carried, options)
    numerals = {c: each for c, each in numerals.items() if not groups or c not in groups.columns}
    if not numerals:
        raise InputError(
            f"{table.title} has no numeric column to fill, only {listing(table.names)}. Check "
            "--separator and --decimal, or name the columns of readings with --channels."
        )
    values = np.stack([each.values for each in numerals.values()]).T
    series = groups.rows() if groups else [np.arange(len(table))]
    clock = _clock(table, times, series, values, options)
    suffixes = tuple(each.unit for each in numerals.values())
    backwards = (
        len(series[0]) > 1
        and clock.ticks[series[0][0]] > clock.ticks[series[0][-1]]
        and newest_first(clock.ticks[series[0]])
    )
    origin = Origin(
        table,
        series[0],
        tuple(numerals),
        writers,
        clock,
        groups,
        decimal,
        suffixes,
        bool(backwards),
    )
    readings, origin = _in_order(origin, values)
    notes = table.notes | _notes(origin, times, numerals, carried, readings, options)
    warnings = _warnings(readings)
    return replace(readings, notes=notes, warnings=warnings), origin


def _with_times_only(table: Table, times: Times) -> tuple[Table, Times]:
    """Drop blank rows, and set aside those whose time cannot be read."""
    if times.valid.all():
        return table, times
    timeless = np.flatnonzero(~times.valid)
    rest = table.take(timeless)
    cells = [
        rest.text(c).fill_null("")
        for c, each in enumerate(rest.columns)
        if not pa.types.is_nested(each.type)
    ]
    written, numeric = (
        np.logical_or.reduce([array_of(pc.match_substring_regex(each, pattern)) for each in cells])
        for pattern in (".", r"^[-+]?[0-9][0-9.,]*$")
    )
    unread = timeless[numeric]
    if not times.valid.any() or len(unread) > max(3, len(table) // 10):
        row = int(unread[0] if unread.size else 0)
        shown = " ".join(str(table.text(column)[row].as_py() or "") for column in times.writers)
        raise InputError(
            f"{table.place(row)}: cannot read the time {shown[:60]!r}, nor that of "
            f"{max(len(unread) - 1, 0)} more rows, in {times.form}. Write all times in one way, or "
            "check --time and --date-order."
        )
    for row in np.flatnonzero(written & ~numeric)[:1000].tolist():
        _check_heading(rest, row, [each[row].as_py() for each in cells], min(times.writers))
    set_aside = table.set_aside + table.listed(unread, "it has no readable time")
    set_aside += table.listed(timeless[written & ~numeric], NOTE)
    kept = np.flatnonzero(times.valid)
    return replace(table.take(kept), set_aside=set_aside), replace(times, clock=times.clock[kept])


def _check_heading(table: Table, row: int, cells: list[str], time: int) -> None:
    """A header may come again further down, but not with other columns."""
    if table.names[time] in cells and unique_names(cells) != table.names:
        raise InputError(
            f"{table.place(row)} starts a table with other columns: {listing(cells)}. "
            "Split the file there."
        )


def _clock(
    table: Table, times: Times | None, series: list[Ints], values: Floats, options: ReadOptions
) -> Clock:
    zone = zone_named(options.timezone) if options.timezone else None
    if times is not None and options.rate is None:
        return steadied(times.clock, series, values, zone, table.place)
    count = np.empty(len(table), dtype=np.int64)
    for rows in series:
        count[rows] = np.arange(len(rows))
    if times is None:
        return counted_times(count, options.rate or 1.0)
    clock = counted_times(count, options.rate or 1.0, times.clock)
    span = max(int(np.ptp(clock.ticks)), 1)
    if np.abs(clock.ticks - times.clock.ticks).max() > 0.002 * span + _coarseness(
        times.clock.ticks
    ):
        raise InputError(
            f"{table.title}: rows at {options.rate:g} Hz do not agree with the times in "
            f"{times.form}. Rows may be absent: leave out --rate, or correct it."
        )
    return steadied(clock, series, values, zone, table.place)


def _coarseness(ticks: Ints) -> float:
    steps = np.abs(np.diff(ticks))
    return (
        0.5 * float(np.median(steps)) if steps.all() else float(steps[steps > 0].min(initial=2**62))
    )


def _in_order(origin: Origin, values: Floats) -> tuple[Readings, Origin]:
    """Sort the rows, merge those that repeat a time, and put a long table's sensors side by side."""
    groups, clock = origin.groups, origin.clock
    channels = _channels(origin)
    set_aside = origin.table.set_aside
    if groups is None and (clock.ticks[1:] > clock.ticks[:-1]).all():
        readings = Readings(clock, values, channels, set_aside=set_aside)
        return readings, replace(origin, rows=origin.rows[:, None])
    group = groups.codes if groups else np.zeros(len(clock), dtype=np.int64)
    order = np.lexsort((clock.ticks, group))
    repeat = np.append(False, (np.diff(clock.ticks[order]) == 0) & (np.diff(group[order]) == 0))
    if repeat.any():
        set_aside += origin.table.listed(np.sort(order[repeat]), REPEAT)
        origin, values = _merged(origin, values, order, repeat)
    kept = order[~repeat]
    if groups is None or groups.are_runs:
        run, names = (group[kept], groups.names) if groups else (None, ())
        readings = Readings(clock[kept], values[kept], channels, run, names, set_aside)
        return readings, replace(origin, rows=kept[:, None])
    _, first, scan = np.unique(scan_ticks(clock.ticks[kept], group[kept]), True, True)
    rows = np.full((len(first), len(groups.names)), -1)
    rows[scan, group[kept]] = kept
    wide = np.where(rows[..., None] < 0, np.nan, values[rows]).reshape(len(rows), -1)
    return Readings(clock[kept[first]], wide, channels, set_aside=set_aside), replace(
        origin, rows=rows
    )


def _merged(origin: Origin, values: Floats, order: Ints, repeat: Bools) -> tuple[Origin, Floats]:
    """Complete the first row at each time from its repeats, which must not contradict it."""
    table, values = origin.table, values.copy()
    again = order[repeat]
    first = order[~repeat][np.cumsum(~repeat) - 1][repeat]
    columns = list(table.columns)
    for k, column in enumerate(origin.columns):
        donor = np.arange(len(table))
        gives = np.isnan(values[first, k]) & ~np.isnan(values[again, k])
        donor[first[gives]] = again[gives]
        values[:, k] = values[donor, k]
        if (clash := np.flatnonzero(np.abs(values[first, k] - values[again, k]) > 0)).size:
            rows = donor[first[clash[0]]], again[clash[0]]
            raise InputError(
                f"{table.place(rows[0])} and {table.place(rows[1])} have the same time, "
                f"{origin.clock.label(rows[0])}, but disagree on {table.names[column]!r}: "
                f"{values[rows[0], k]} and {values[rows[1], k]}. Remove one of these duplicate "
                "rows; or give --sensor or --runs if a column tells them apart, --timezone if the "
                "clocks went back, or --rate if the stamps are coarser than the readings."
            )
        columns[column] = columns[column].take(donor)
    for column in set(range(len(columns))) - set(origin.columns):
        donor, written = np.arange(len(table)), array_of(columns[column].is_valid())
        gives = ~written[first] & written[again]
        donor[first[gives]] = again[gives]
        columns[column] = columns[column].take(donor)
    return replace(origin, table=replace(table, columns=tuple(columns))), values


def _channels(origin: Origin) -> tuple[Channel, ...]:
    table, groups = origin.table, origin.groups
    names = [table.names[column] for column in origin.columns]
    units = [table.units.get(n) or typed for n, typed in zip(names, origin.suffixes, strict=True)]
    if groups and not groups.are_runs:
        units = [own or unit for own in groups.units(table) for unit in units]
        names = [f"{s} {n}" if len(names) > 1 else s for s in groups.names for n in names]
    return tuple(map(channel_named, unique_names(names), units))


def _notes(
    origin: Origin,
    times: Times | None,
    numerals: dict[int, Numerals],
    carried: dict[int, str],
    readings: Readings,
    options: ReadOptions,
) -> dict[str, Any]:
    table, groups, clock = origin.table, origin.groups, readings.clock
    counted = f"counted at {options.rate or 1:g} Hz"
    kept = int(np.count_nonzero(origin.rows >= 0))
    marks: dict[str, Counter[str]] = {table.names[c]: each.marks for c, each in numerals.items()}
    notes: dict[str, Any] = {
        "time": counted if times is None or options.rate else times.form,
        "timezone": str(clock.zone) if clock.zone else None,
        "repeated_hour": "told apart by the order of the rows"
        if clock.zone is None and clock.shift is not None and np.ptp(clock.shift)
        else None,
        "order": "newest first" if origin.newest_first else "oldest first",
        "decimal": origin.decimal if table.is_text else None,
        "runs_in" if groups and groups.are_runs else "sensors_in": groups
        and [table.names[column] for column in groups.columns],
        "carried": {
            table.names[c]: why
            for c, why in carried.items()
            if not groups or c not in groups.columns
        },
        "missing_marks": {name: dict(counts) for name, counts in marks.items() if counts},
        "rows_read": kept + len(readings.set_aside),
        "rows_kept": kept,
    }
    return {key: note for key, note in notes.items() if note}


def _warnings(readings: Readings) -> tuple[str, ...]:
    found = []
    lost = [row for row in readings.set_aside if row.reason not in (REPEAT, NOTE)]
    if lost:
        found.append(
            f"{len(lost)} rows were set aside, the first at {lost[0].place}, as {lost[0].reason}."
        )
    ends = np.fmin.reduce(readings.values), np.fmax.reduce(readings.values)
    for code in LIKELY_CODES:
        if (columns := np.flatnonzero((ends[0] == code) | (ends[1] == code))).size:
            found.append(
                f"{code:g} is read as a measurement in "
                f"{listing(readings.channels[column].name for column in columns)}. "
                f"If it stands for no reading, give --missing={code:g}."
            )
    return tuple(found)
