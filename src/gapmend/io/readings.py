"""From a table's columns to readings: a time for each row and a number for each channel."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from gapmend.io import questions
from gapmend.io.columns.counters import counters
from gapmend.io.columns.groups import Groups, check_units, find_groups
from gapmend.io.columns.names import channel_named
from gapmend.io.columns.numerals import OUT_OF_RANGE
from gapmend.io.columns.roles import Roles, read_channels
from gapmend.io.columns.sensor_names import likely_misspelt
from gapmend.io.options import ReadOptions
from gapmend.io.ordering import Ordered, Shots, in_order
from gapmend.io.rounds import Turns
from gapmend.io.table import NOTE, REPEAT, SetAside, Table, array_of, unique_names
from gapmend.io.timestamps.row_times import no_time, row_clock, with_times_only
from gapmend.io.timestamps.sensor_times import without_other_sensors
from gapmend.io.timestamps.time_columns import Times, find_times
from gapmend.io.timestamps.time_parts import Writer
from gapmend.record.channel import Channel
from gapmend.record.clock import Clock, newest_first
from gapmend.record.codes import Code, Finding
from gapmend.support.arrays import Floats, Ints
from gapmend.support.errors import InputError
from gapmend.support.text import listing

LIKELY_CODES = (-99999.0, -9999.0, -7999.0, -999.9, -999.25, -999.0, 7999.0, 9999.0, 99999.0)
MISPLACED = (
    "Some rows are out of time order, and sorting them makes the readings jump about. "
    "Check for a mistyped date, or a clock that was reset."
)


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
    findings: tuple[Finding, ...] = ()
    out_of_range: tuple[tuple[int, str, Ints], ...] = ()  # a channel, a word such as DRY, its rows
    turns: Turns | None = None  # where the sensors of a row were read one after another


@dataclass(frozen=True, eq=False)
class Origin:
    """Where in their table the readings lie, so that the table can be given back filled.

    Channel `sensor * len(columns) + k` is in `columns[k]`. A wide table has one "sensor".
    """

    table: Table
    rows: Ints  # readings' rows × sensors: the table's row, or -1
    columns: tuple[int, ...]
    writers: dict[int, Writer]  # of the time columns
    groups: Groups | None
    decimal: str
    suffixes: tuple[str, ...]  # for each of `columns`, the unit typed in its cells
    newest_first: bool
    turns: Turns | None = None
    shots: Shots | None = None
    other_forms: tuple[int, ...] = ()  # those of `writers` that only repeat the time

    def place(self, row: int) -> str:
        return self.table.place(int(self.rows[row].max()))


def interpret(
    table: Table, options: ReadOptions, timeless: bool = False
) -> tuple[Readings, Origin]:
    """Read a table's times and channels. With `timeless`, rows without a time are steps."""
    times = find_times(table, options)
    if times is not None:
        table, times = with_times_only(*without_other_sensors(table, times, options))
    elif options.rate is None and not timeless:
        raise no_time(table)
    writers, other_forms = (times.writers, tuple(times.other_forms)) if times else ({}, ())
    roles, groups = _roles(table, times, options)
    columns, values = tuple(roles.channels), roles.values()
    series = groups.rows() if groups else [np.arange(len(table))]
    clock = row_clock(table, times, series, values, options)
    ordered = in_order(table, clock, values, columns, groups)
    suffixes = tuple(each.unit for each in roles.channels.values())
    backwards = newest_first(clock.ticks[series[0][:1000]])
    origin = Origin(
        ordered.table, ordered.rows, columns, writers, groups, roles.decimal, suffixes, backwards
    )
    origin = replace(origin, turns=ordered.turns, shots=ordered.shots, other_forms=other_forms)
    channels, set_aside = _channels(origin), ordered.table.set_aside
    run = groups.codes[ordered.rows[:, 0]] if groups and groups.are_runs else None
    names = groups.names if groups and groups.are_runs else ()
    form = times.form if times and not options.rate else f"counted at {options.rate or 1:g} Hz"
    notes = table.notes | _notes(origin, roles, clock, form)
    findings = table.findings + _findings(ordered.values, channels, set_aside, table.codes)
    findings += tuple(_assumed(ordered, groups)) if groups else ()
    if (row := ordered.misplaced) is not None:
        message, time = (
            f"{table.place(row)} has the time {clock.label(row)}. {MISPLACED}",
            clock.time(row),
        )
        findings += (Finding(Code.DOUBTFUL_TIME, message, 1, start=time, end=time),)
    told = set_aside, notes, findings, _out_of_range(origin, roles, options), ordered.turns
    return Readings(ordered.clock, ordered.values, channels, run, names, *told), origin


def settled(sample: Table, options: ReadOptions) -> tuple[ReadOptions, Roles] | None:
    """Options under which every block of a file is read as this sample of its rows is.

    None for a long table, one of runs, or one whose sensors have times of their own.
    """
    times = find_times(sample, options)
    if times is not None:
        if without_other_sensors(sample, times, options)[1].apart:
            return None
        sample, times = with_times_only(sample, times)
    elif options.rate is None:
        raise no_time(sample)
    roles, groups = _roles(sample, times, options)
    guessed = {"decimal": roles.decimal, "carry": [sample.names[c] for c in roles.carried]}
    return None if groups else (options.updated(guessed | (times.guessed if times else {})), roles)


def _roles(table: Table, times: Times | None, options: ReadOptions) -> tuple[Roles, Groups | None]:
    ticks, time = (times.clock.ticks, list(times.writers)) if times else (None, [])
    keys = [table.position(name) for name in (*options.sensor, options.runs) if name]
    apart = times.apart if times else {}
    free = [c for c in range(len(table.names)) if c not in time + keys and c not in apart]
    roles = read_channels(table, free, time, options).carrying(apart)
    groups = find_groups(table, ticks, roles, options)
    check_units(table, groups)
    if groups:
        role = "names the run" if groups.are_runs else "names the sensor"
        empty = (
            []
            if groups.are_runs
            else [c for c, each in roles.channels.items() if np.isnan(each.values).all()]
        )
        roles = roles.carrying(dict.fromkeys(empty, "empty") | dict.fromkeys(groups.columns, role))
    if ticks is not None and not options.channels:
        counting = counters(table, roles, ticks, groups.rows() if groups else [])
        roles = roles.carrying(dict.fromkeys(counting, "a counter"))
    if not roles.channels:
        raise InputError(
            f"{table.title} has no numeric column to fill, only {listing(table.names)}. Check "
            "--separator and --decimal, or name the columns of readings with --channels."
        )
    return roles.carrying(times.other_forms if times else {}), groups


def _channels(origin: Origin) -> tuple[Channel, ...]:
    table, groups = origin.table, origin.groups
    names = [table.names[column] for column in origin.columns]
    units = [
        table.units.get(name) or typed for name, typed in zip(names, origin.suffixes, strict=True)
    ]
    if groups and not groups.are_runs and not (groups.is_survey and len(groups.names) == 1):
        units = [own or unit for own in groups.units(table) for unit in units]
        names = [
            f"{sensor} {name}" if len(names) > 1 else sensor
            for sensor in groups.names
            for name in names
        ]
    return tuple(map(channel_named, unique_names(names), units))


def _out_of_range(
    origin: Origin, roles: Roles, options: ReadOptions
) -> tuple[tuple[int, str, Ints], ...]:
    found, declared = [], {mark.casefold() for mark in options.missing}
    for position, (column, read) in enumerate(roles.channels.items()):
        for word in read.marks:
            if OUT_OF_RANGE.fullmatch(word) and word.casefold() not in declared:
                says_so = array_of(pc.equal(origin.table.text(column).fill_null(""), word))
                for sensor, rows in enumerate((says_so[origin.rows] & (origin.rows >= 0)).T):
                    channel = sensor * len(origin.columns) + position
                    found.append((channel, word, np.flatnonzero(rows)))
    return tuple(found)


def _notes(origin: Origin, roles: Roles, clock: Clock, time_form: str) -> dict[str, Any]:
    names, kept = origin.table.names, int(np.count_nonzero(origin.rows >= 0))
    kept += int(origin.shots.further.sum()) if origin.shots else 0
    clocks_change = clock.zone is None and clock.shift is not None and np.ptp(clock.shift) > 0
    notes: dict[str, Any] = {
        "time": time_form,
        "timezone": clock.zone and str(clock.zone),
        "summer_time": clocks_change and "followed, so that the repeated hour is kept",
        "order": "newest first" if origin.newest_first else "oldest first",
        "decimal": origin.table.is_text and origin.decimal,
        "carried": {names[column]: why for column, why in sorted(roles.carried.items())},
        "left_out": origin.table.left_out,
        "missing_marks": {
            names[c]: dict(each.marks) for c, each in roles.channels.items() if each.marks
        },
        "rows_read": kept + len(origin.table.set_aside),
        "rows_kept": kept,
    }
    return {key: note for key, note in notes.items() if note}


def _assumed(ordered: Ordered, groups: Groups) -> Iterator[Finding]:
    if groups.respelt:
        pairs = listing([f"{spelling!r} for {name!r}" for spelling, name in groups.respelt])
        message = (
            f"Names that differ only in case, spacing or the form of a character were taken for "
            f"one sensor: {pairs}. If they are different sensors, rename one."
        )
        yield Finding(Code.ASSUMED, message, len(groups.respelt))
    for rare, usual in () if groups.are_runs else likely_misspelt(groups.names, ordered.rows >= 0):
        message = (
            f"{rare!r} is read as a sensor of its own, but has rows only where {usual!r} has none. "
            "If they are one sensor, correct the name, or estimates will stand in for its readings."
        )
        yield Finding(Code.DOUBTFUL_READING, message, 1)
    if shots := ordered.shots:
        further = shots.rows[shots.further]
        message = (
            f"A sensor was read again within its round in {len(further)} of the rows, first at "
            f"{ordered.table.place(further[0])}. All rows are kept. Estimates, statistics and "
            "tables with a column for each sensor use the first reading of each round."
        )
        code = Code.ASSUMED if groups.is_survey else Code.ROWS_BETWEEN_STEPS
        yield Finding(code, message, len(further))


def _findings(
    values: Floats,
    channels: tuple[Channel, ...],
    set_aside: tuple[SetAside, ...],
    weighed: tuple[str, ...],
) -> tuple[Finding, ...]:
    found = []
    if lost := [row for row in set_aside if row.reason not in (REPEAT, NOTE)]:
        more = f" So were {len(lost) - 1} more rows." if len(lost) > 1 else ""
        message = f"{lost[0].place} was set aside, as {lost[0].reason}.{more}"
        found.append(Finding(Code.ROWS_SET_ASIDE, message, len(lost)))
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    for code in (code for code in LIKELY_CODES if f"{code:g}" not in weighed):
        if names := [
            channels[c].name for c in np.flatnonzero((lowest == code) | (highest == code))
        ]:
            message = (
                f"{code:g} is read as a measurement in {listing(names)}. "
                f"If it stands for no reading, give --missing={code:g}."
            )
            question = questions.missing_code(f"{code:g}", names)
            found.append(Finding(Code.LIKELY_MISSING_CODE, message, code, question=question))
    return tuple(found)
