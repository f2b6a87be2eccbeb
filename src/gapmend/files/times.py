"""Which columns hold a table's time, and the time of each row."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.files.clock import DAY, HOUR, MINUTE, OFFSET, SECOND, Clock, fixed_zone, offset_of
from gapmend.files.numerals import is_numeral
from gapmend.files.options import ReadOptions
from gapmend.files.stamps import Stamps, days_of, is_summer, stamp_kind
from gapmend.files.table import Column, Table, array_of, holds_numbers, holds_text
from gapmend.files.time_parts import (
    TimePart,
    Writer,
    numbers_of,
    numeric_part,
    text_part,
    typed_part,
    words_of,
)
from gapmend.record import Bools, Floats

TIME_NAME = re.compile(
    r"\b(time(stamps?|r|s)?|date(time|num)?|datum|zeit(stempel)?|uhrzeit|temps|heure|fecha|tiempo|"
    r"hora|tempo|tijd|epoch|unix|elapsed|tmstamp|decimal year)\b|^(t|ts|secs?|seconds?|days?|"
    r"hours?|minutes?|year|x value)$|^t (s|sec|ms|min|h|d)$"
)
# A calendar spread over columns of numbers: each field's names, and its nanoseconds.
FIELDS = {
    "year": ("year|yr|yyyy|yy|jahr", 0),
    "month": ("month|mon|mo|mm|monat", 0),
    "day": ("day|dd|dy|tag", 0),
    "day_of_year": ("doy|jday|day of year|julian day", 0),
    "hour": ("hour|hr|hh|stunde", HOUR),
    "hhmm": ("hhmm|hour minute", 0),
    "minute": ("minute|min|mi|mn|mm", MINUTE),
    "second": ("second|sec|ss|sekunde", SECOND),
    "ms": ("ms|msec|milliseconds?", SECOND // 1000),
}


@dataclass(frozen=True)
class Times:
    """Each row's time as the table states it, and how to write the times of new rows."""

    clock: Clock
    valid: Bools
    writers: dict[int, Writer]  # by column
    form: str


def find_times(table: Table, options: ReadOptions) -> Times | None:
    """Read the table's time, if it has one."""
    named = [table.position(name) for name in options.time or table.time]
    among = named or list(range(len(table.names)))
    kinds = {column: kind for column in among if (kind := _kind(table, column, bool(named)))}
    fields = _calendar_fields(table, among)
    if stamped := _stamp_columns(table, kinds):
        parts = {
            column: text_part(table, column, options)
            if not pa.types.is_temporal(table.columns[column].type)
            else typed_part(table, column)
            for column in stamped
        }
        fields = _completing(fields, [kinds[column] for column in stamped], max(stamped))
        parts |= _calendar_parts(table, fields, options)
    elif _has_date(fields):
        parts = _calendar_parts(table, fields, options)
    else:
        numeric = named or [column for column in among if _is_numeric_time(table, column)]
        if not numeric:
            return None
        parts = {numeric[0]: numeric_part(table, numeric[0], options)}
    return _combined(table, parts)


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


def names_time(name: str) -> bool:
    return TIME_NAME.search(words_of(name)) is not None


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


def _is_numeric(table: Table, column: int) -> bool:
    sample = table.samples[column][::5]
    return holds_numbers(table.columns[column]) or 2 * sum(map(is_numeral, sample)) > len(sample)


def _is_numeric_time(table: Table, column: int) -> bool:
    """By its name; or, under a name that leaves doubt, only if it also runs one way."""
    name = table.names[column]
    if not (names_time(table.names[column]) or name == "column 1") or not _is_numeric(
        table, column
    ):
        return False
    if re.match(r"(time|date)( ?stamps?)?( \w+)?$", words_of(name)):
        return True
    values = numbers_of(table, column, ReadOptions())[0]
    signs = np.sign(np.diff(values[np.isfinite(values)]))
    return bool(abs(signs.sum()) > 0.9 * np.count_nonzero(signs))


def _calendar_fields(table: Table, among: list[int]) -> dict[str, int]:
    found: dict[str, int] = {}
    for column in among:
        words = re.sub(r"^# | \d$", "", words_of(table.names[column]))
        for field, (names, _) in FIELDS.items():
            if field not in found and re.fullmatch(names, words) and _is_numeric(table, column):
                found[field] = column
                break
    for field, coarser in (("minute", {"hour"}), ("second", {"minute", "hhmm"})):
        if not coarser & found.keys():
            found.pop(field, None)  # a lone "min" is a minimum
    if "day" in found and "month" not in found:
        found["day_of_year"] = found.pop("day")
    return found


def _completing(fields: dict[str, int], kinds: list[str], last: int) -> dict[str, int]:
    """The fields that give what columns of these kinds lack."""
    wanted = {"ms"} if fields.get("ms") == last + 1 else set()  # elsewhere it may be a speed
    if kinds == ["date"] and fields.keys() & {"hour", "hhmm"}:
        wanted = {"hour", "hhmm", "minute", "second", "ms"}
    elif kinds == ["time"] and _has_date(fields):
        wanted |= {"year", "month", "day", "day_of_year"}
    return {field: column for field, column in fields.items() if field in wanted}


def _has_date(fields: dict[str, int]) -> bool:
    return "year" in fields and ("month" in fields or "day_of_year" in fields)


def _calendar_parts(
    table: Table, fields: dict[str, int], options: ReadOptions
) -> dict[int, TimePart]:
    parts = {}
    read = {field: numbers_of(table, column, options) for field, column in fields.items()}
    numbers = {f: np.where(np.abs(v) < 1e4, v, np.nan) for f, (v, _) in read.items()}
    whole = {field: np.nan_to_num(values).astype(np.int64) for field, values in numbers.items()}
    for field, column in fields.items():
        valid = ~np.isnan(numbers[field])
        ticks = np.rint(np.nan_to_num(numbers[field]) * FIELDS[field][1]).astype(np.int64)
        if field == "year":
            ones = np.ones_like(ticks)
            days, exists = days_of(whole[field], whole.get("month", ones), whole.get("day", ones))
            ticks, valid = days * DAY, valid & exists
        elif field == "day_of_year" and "month" not in fields:
            ticks = (whole[field] - 1) * DAY
        elif field == "hhmm":
            ticks = whole[field] // 100 * HOUR + whole[field] % 100 * MINUTE
        short_year = field == "year" and whole[field].max() < 100
        write = partial(_write_field, field, read[field][1], short_year, "ms" in fields)
        parts[column] = TimePart(Stamps(ticks, valid), write, field, dated=field == "year")
    return parts


def _write_field(
    field: str, as_cells: Callable[[Floats], Column], short_year: bool, has_ms: bool, clock: Clock
) -> Column:
    times = pd.DatetimeIndex(clock.wall.view("M8[ns]"))
    values: Any = {
        "hhmm": lambda: times.hour * 100 + times.minute,
        "ms": lambda: clock.wall % SECOND / 1e6,
        "second": lambda: times.second if has_ms else clock.wall % MINUTE / SECOND,
    }.get(field, lambda: getattr(times, field))()
    return as_cells(np.asarray(values % 100 if short_year else values, dtype=np.float64))


def _combined(table: Table, parts: dict[int, TimePart]) -> Times:
    every = list(parts.values())
    wall = sum((part.stamps.wall for part in every[1:]), every[0].stamps.wall)
    valid = np.logical_and.reduce([part.stamps.valid for part in every])
    dated = any(part.dated for part in every)
    clock = Clock(wall, dated, every[0].zone, seconds=every[0].seconds)
    offset = next((part.stamps.offset for part in every if part.stamps.offset is not None), None)
    summer = next((part.stamps.summer for part in every if part.stamps.summer is not None), None)
    summer = _summer_column(table) if summer is None else summer
    if not dated:
        clock = (
            _past_midnight(clock, valid) if every[0].form.startswith(("text", "time")) else clock
        )
    elif offset is not None:
        stated = offset[valid]
        zone = fixed_zone(int(stated[0]) if stated.size and not np.ptp(stated) else 0)
        clock = Clock(wall - offset, zone=zone, shift=offset)
    elif clock.zone is None and (heading_zone := _zone_in_heading(table, list(parts))):
        ahead = np.full_like(wall, pd.Timedelta(heading_zone.utcoffset(None)).value)  # type: ignore[arg-type]
        clock = Clock(wall - ahead, zone=heading_zone, shift=ahead)
    elif clock.zone is None and summer is not None:
        clock = Clock(wall - summer * HOUR, shift=summer * HOUR)
    writers = {column: part.write for column, part in parts.items()}
    if "ms" in (part.form for part in every):
        writers = {
            c: w if parts[c].form == "ms" else partial(_to_the_second, w)
            for c, w in writers.items()
        }
    form = " + ".join(f"{table.names[column]} ({part.form})" for column, part in parts.items())
    return Times(clock, valid, writers, form)


def _to_the_second(write: Writer, clock: Clock) -> Column:
    return write(clock.moved(clock.ticks // SECOND * SECOND))


def _past_midnight(clock: Clock, valid: Bools) -> Clock:
    """Times of day alone: a fall of more than half a day is the next day."""
    ticks = clock.ticks.copy()
    ticks[valid] += np.cumsum(np.diff(ticks[valid], prepend=0) < -DAY // 2) * DAY
    return replace(clock, ticks=ticks)


def _zone_in_heading(table: Table, columns: list[int]) -> tzinfo | None:
    """The offset in a heading such as `Date Time, GMT+01:00`."""
    heading = " ".join(table.names[column] for column in columns)
    match = re.search(rf"(?=UTC|GMT){OFFSET}", heading)
    offset = offset_of(match[0]) if match else None
    return None if offset is None else fixed_zone(offset)


def _summer_column(table: Table) -> Bools | None:
    """Where a column of zone names, as in USGS files, says that summer time holds."""
    for column, name in enumerate(table.names):
        if re.match(r"tz\b|time ?zone", words_of(name)) and holds_text(table.columns[column]):
            zones = table.text(column).fill_null("")
            summers = [zone for zone in pc.unique(zones).to_pylist() if is_summer(zone)]
            return array_of(pc.is_in(zones, pa.array(summers))) if summers else None
    return None
