"""Which columns hold a table's time, and the time of each row."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.columns.names import SURELY_TIME, names_time, words_of
from gapmend.io.columns.numerals import is_numeral
from gapmend.io.columns.roles import runs_one_way
from gapmend.io.options import ReadOptions
from gapmend.io.table import Column, Table, array_of, holds_text
from gapmend.io.timestamps.calendar_columns import (
    TIME_OF_DAY,
    calendar_parts,
    completing,
    fields_in_order,
    has_date,
    named_fields,
)
from gapmend.io.timestamps.stamps import is_summer, stamp_kind
from gapmend.io.timestamps.time_parts import (
    TimePart,
    Writer,
    is_numeric,
    numbers_of,
    numeric_part,
    text_part,
    typed_part,
)
from gapmend.record.clock import DAY, HOUR, OFFSET, SECOND, Clock, fixed_zone, offset_of
from gapmend.support.arrays import Bools, Ints


@dataclass(frozen=True)
class Times:
    """Each row's time as the table states it, and how to write the times of new rows."""

    clock: Clock
    valid: Bools
    writers: dict[int, Writer]  # by column
    form: str
    guessed: dict[str, str]  # as reading options
    # Those of `writers` that only repeat the time in another form, and which form that is.
    other_forms: dict[int, str] = field(default_factory=dict)


def find_times(table: Table, options: ReadOptions) -> Times | None:
    """Read the table's time, if it has one."""
    named = [table.position(name) for name in options.time or table.time]
    among = named or list(range(len(table.names)))
    kinds = _kinds(table, among, bool(named))
    fields = named_fields(table, among)
    if not kinds and len(named) > 1 and not has_date(fields):
        fields = fields_in_order(table, named)
    if stamped := _stamp_columns(table, kinds):
        parts = {column: _stamp_part(table, column, kinds[column], options) for column in stamped}
        fields = completing(fields, [kinds[column] for column in stamped], max(stamped))
        return _combined(table, parts | calendar_parts(table, fields, options), options)
    if has_date(fields):
        return _combined(table, calendar_parts(table, fields, options), options)
    numeric = named or [column for column in among if _is_numeric_time(table, column)]
    if not numeric:
        return None
    return _combined(table, {numeric[0]: numeric_part(table, numeric[0], options)}, options)


def _stamp_part(table: Table, column: int, kind: str, options: ReadOptions) -> TimePart:
    if pa.types.is_temporal(table.columns[column].type):
        return typed_part(table, column)
    return text_part(table, column, options, is_clock=kind == "time")


def _kinds(table: Table, among: list[int], named: bool) -> dict[int, str]:
    """Which columns hold dates, times of day or both."""
    kinds = {column: kind for column in among if (kind := _kind(table, column, named))}
    for column in kinds:
        beside_date = "date" in (kinds.get(column - 1), kinds.get(column + 1))
        if beside_date and re.fullmatch(TIME_OF_DAY, words_of(table.names[column])):
            sample = table.samples[column]
            if sample and all(re.fullmatch(r"\d\d?\.[0-5]\d\.[0-5]\d", cell) for cell in sample):
                kinds[column] = "time"
    return kinds


def _kind(table: Table, column: int, named: bool) -> str | None:
    cells = table.columns[column]
    if pa.types.is_temporal(cells.type):
        if pa.types.is_timestamp(cells.type):
            return "datetime"
        return "date" if pa.types.is_date(cells.type) else "time"
    if 2 * cells.null_count > len(cells):
        return None
    sample = table.samples[column][::5]
    if pa.types.is_integer(cells.type):
        sample = [str(cell) for cell in cells.slice(0, 20).to_pylist()]
    if sample and is_numeral(sample[0]) and not (named or names_time(table.names[column])):
        return None  # 20240131 is a date only under a heading that says so
    return stamp_kind(sample)


def _stamp_columns(table: Table, kinds: dict[int, str]) -> list[int]:
    """The column of datetimes, or the pair of date and time of day, that tells rows apart."""

    def variety(column: int) -> int:
        return int(pc.count_distinct(table.columns[column].slice(0, 10_000)).as_py())

    def first(wanted: str) -> list[int]:
        """Passing over such as the bounds of a query, or the time of the export."""
        found = {column: variety(column) for column, kind in kinds.items() if kind == wanted}
        return [column for column, count in found.items() if 2 * count >= max(found.values())][:1]

    stamp, date, time = first("datetime"), first("date"), first("time")
    if stamp and time and _all_midnight(table, stamp[0]):
        return stamp + time
    if date and time and not (stamp and stamp[0] < min(date + time) and variety(stamp[0]) > 1):
        return date + time
    if stamp and (not date or 2 * variety(stamp[0]) >= variety(date[0])):
        return stamp
    return date or time


def _all_midnight(table: Table, column: int) -> bool:
    if holds_text(table.columns[column]):
        midnight = re.compile(r"\b(0?0:00(:00)?|T00:00:00|12:00(:00)? AM)$")
        return all(map(midnight.search, table.samples[column]))
    return not (typed_part(table, column).stamps.wall % DAY).any()


def _is_numeric_time(table: Table, column: int) -> bool:
    """By its name; or, under a name that leaves doubt, only if it also runs one way."""
    name = table.names[column]
    is_temperature = name == "T" and column > 0
    if (
        is_temperature
        or not (names_time(name) or name == "column 1")
        or not is_numeric(table, column)
    ):
        return False
    if SURELY_TIME.fullmatch(words_of(name)):
        return True
    return runs_one_way(numbers_of(table, column, ReadOptions())[0])


def _combined(table: Table, parts: dict[int, TimePart], options: ReadOptions) -> Times:
    first, *others = parts.values()
    wall = sum((part.stamps.wall for part in others), first.stamps.wall)
    valid = np.logical_and.reduce([part.stamps.valid for part in parts.values()])
    clock = Clock(wall, any(part.dated for part in parts.values()), first.zone, None, first.seconds)
    if clock.dated and clock.zone is None:
        clock = _with_stated_zone(wall, valid, table, parts)
        heading = words_of(" ".join(table.names[column] for column in parts))
        if options.timezone and not clock.zone and re.search(r"\b(utc|gmt)\b", heading):
            clock = Clock(wall, zone=fixed_zone(0))  # the site's zone is not these stamps'
    elif first.wraps:
        clock = _past_midnight(clock, valid)
    has_ms = any(part.form == "ms" for part in others)
    writers = {
        column: partial(_to_the_second, part.write) if has_ms and part.form != "ms" else part.write
        for column, part in parts.items()
    }
    form = " + ".join(f"{table.names[column]} ({part.form})" for column, part in parts.items())
    guessed = {key: value for part in parts.values() for key, value in part.guessed.items()}
    return Times(clock, valid, writers, form, guessed)


def _with_stated_zone(wall: Ints, valid: Bools, table: Table, parts: dict[int, TimePart]) -> Clock:
    """Using what the stamps, their heading or a column of zone names say, and never a guess."""
    stamps = [part.stamps for part in parts.values()]
    offsets = [each.offset for each in stamps if each.offset is not None]
    heading = re.search(rf"(?=UTC|GMT){OFFSET}", " ".join(table.names[column] for column in parts))
    if heading and (ahead := offset_of(heading[0])) is not None:
        offsets.append(np.full_like(wall, ahead))
    if offsets:
        stated = offsets[0][valid]
        zone = fixed_zone(int(stated[0]) if stated.size and not np.ptp(stated) else 0)
        return Clock(wall - offsets[0], zone=zone, shift=offsets[0])
    for summer in (*(each.summer for each in stamps), _summer_column(table)):
        if summer is not None:
            return Clock(wall - summer * HOUR, shift=summer * HOUR)
    return Clock(wall)


def _to_the_second(write: Writer, clock: Clock) -> Column:
    return write(clock.moved(clock.ticks // SECOND * SECOND))


def _past_midnight(clock: Clock, valid: Bools) -> Clock:
    """Times of day alone: a fall of more than half a day is the next day."""
    ticks = clock.ticks.copy()
    ticks[valid] += np.cumsum(np.diff(ticks[valid], prepend=0) < -DAY // 2) * DAY
    return replace(clock, ticks=ticks)


def _summer_column(table: Table) -> Bools | None:
    """Where a column of zone names, as in USGS files, says that summer time holds."""
    for column, name in enumerate(table.names):
        if re.match(r"tz\b|time ?zone", words_of(name)) and holds_text(table.columns[column]):
            zones = table.text(column).fill_null("")
            summers = [zone for zone in pc.unique(zones).to_pylist() if is_summer(zone)]
            return array_of(pc.is_in(zones, pa.array(summers))) if summers else None
    return None
