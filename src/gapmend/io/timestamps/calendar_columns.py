"""A time spread over columns of numbers: year, month, day, hour and so on."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from gapmend.io.columns.names import field_words, words_of
from gapmend.io.options import ReadOptions
from gapmend.io.table import Column, Table
from gapmend.io.timestamps.notations import calendar_fields as called
from gapmend.io.timestamps.notations.calendar_fields import FIELDS
from gapmend.io.timestamps.notations.serials import GPS_OF_1970, rounding_in, unrounded
from gapmend.io.timestamps.notations.stamps import Stamps, days_of
from gapmend.io.timestamps.time_parts import TimePart, is_numeric, numbers_of
from gapmend.record.clock import DAY, HOUR, MINUTE, SECOND, Clock
from gapmend.support.arrays import Floats, Ints

NAMES = {
    "year": called.YEAR,
    "month": called.MONTH,
    "day": called.DAY_OF_MONTH,
    "day of year": called.DAY_OF_YEAR,
    "hour": called.HOUR_OF_DAY,
    "clock": called.TIME_OF_DAY,
    "minute": called.MINUTE_OF_HOUR,
    "second": called.SECOND_OF_MINUTE,
    "ms": "ms|msec|milliseconds?",
    "second of day": called.SECOND_OF_DAY,
    "GPS week": called.GPS_WEEK,
    "second of GPS week": called.SECOND_OF_WEEK,
}
_ANY_NAME = re.compile("|".join(NAMES.values()))
# The nanoseconds in one, for the fields that are simply added up.
SIZES = {
    "day of year": DAY, "decimal day of year": DAY, "hour": HOUR, "decimal hour": HOUR,
    "minute": MINUTE, "second": SECOND, "ms": SECOND // 1000, "second of day": SECOND,
    "GPS week": 7 * DAY, "second of GPS week": SECOND,
}  # fmt: skip

Fields = dict[str, int]  # the column of each


def named_fields(table: Table, among: list[int]) -> Fields:
    found: Fields = {}
    for column in among:
        words = field_words(table.names[column])
        for field, names in NAMES.items() if _ANY_NAME.fullmatch(words) else ():
            if field not in found and re.fullmatch(names, words) and is_numeric(table, column):
                found[field] = column
                break
    if "hour" in found or not _is_time_of_day(table, found.get("clock")):
        found.pop("clock", None)
    for field, coarser in (("minute", ("hour",)), ("second", ("minute", "clock"))):
        if not any(found.get(field) == found.get(each, -2) + 1 for each in coarser):
            found.pop(field, None)  # on its own, "min" is a minimum
    if "day" in found and "month" not in found:
        found.setdefault("day of year", found.pop("day"))
    if "day of year" in found and "day" not in found:
        found.pop("month", None)
    if found.keys() & {"hour", "clock"}:
        found.pop("second of day", None)
    gps = {field: found.pop(field) for field in list(found) if "GPS" in field}
    return gps if len(gps) == 2 and not has_date(found) else found


def _is_time_of_day(table: Table, column: int | None) -> bool:
    """A share of a day, or hhmm or hhmmss, as opposed to elapsed seconds."""
    if column is None:
        return False
    values = numbers_of(table, column, ReadOptions())[0]
    values = values[np.isfinite(values)]
    if not values.size or values.max() <= 1:
        return bool(values.size)
    is_whole = values.max() <= 240_000 and (np.floor(values) == values).all()
    return bool(is_whole and (values % 100 < 60).all())


def has_date(fields: Fields) -> bool:
    by_year = "year" in fields and ("month" in fields or "day of year" in fields)
    return by_year or "GPS week" in fields


def completing(fields: Fields, kinds: list[str], last: int) -> Fields:
    """The fields that give what columns of these kinds lack."""
    wanted = {"ms"} if fields.get("ms") == last + 1 else set()  # elsewhere it may be a speed
    if kinds == ["date"] and fields.keys() & {"hour", "clock", "second of day"}:
        wanted = {"hour", "clock", "minute", "second", "ms", "second of day"}
    elif kinds == ["time"] and has_date(fields):
        wanted |= {"year", "month", "day", "day of year"}
    return {field: column for field, column in fields.items() if field in wanted}


def calendar_parts(table: Table, fields: Fields, options: ReadOptions) -> dict[int, TimePart]:
    if "day" in fields:
        fields = {field: column for field, column in fields.items() if field != "day of year"}
    read = {field: numbers_of(table, column, options) for field, column in fields.items()}
    valid = {
        field: np.abs(values) <= (604_800 if field == "clock" or "second of" in field else 9999)
        for field, (values, _) in read.items()
    }
    numbers = {field: np.where(valid[field], values, 0) for field, (values, _) in read.items()}
    parts = {}
    for field, column in fields.items():
        form = _form(field, numbers[field], table.names[column])
        if "minute" in fields and form == "decimal hour":
            form = "hour"
        ticks = _ticks(form, numbers[field])
        if field == "year":
            date = (numbers.get(key, np.ones(len(table))) for key in ("year", "month", "day"))
            days, exists = days_of(*(each.astype(np.int64) for each in date))
            ticks, valid[field] = days * DAY, valid[field] & exists
        elif field == "day of year" and fields.keys() & {"hour", "clock"}:
            ticks = ticks // DAY * DAY
        write = partial(write_field, form, read[field][1])
        part = TimePart(Stamps(ticks, valid[field]), write, form, field in ("year", "GPS week"))
        if field in ("hour", "clock") and (ticks == DAY).any() and ticks[valid[field]].all():
            part = replace(
                part, write_day_end=partial(_repeat, numbers[field].max(), read[field][1])
            )
        parts[column] = part
    return parts


def without_year(table: Table, fields: Fields, options: ReadOptions) -> dict[int, TimePart]:
    """A day of the year and a time of day, counted from the first New Year; none if days fall."""
    if (column := fields.get("day of year")) is None or not fields.keys() & {"hour", "clock"}:
        return {}
    parts = calendar_parts(table, fields, options)
    days, as_cells = numbers_of(table, column, options)
    stamps = parts[column].stamps
    ticks, length = stamps.wall.copy(), 366 if np.nanmax(days) == 366 else 365
    ticks[stamps.valid] += np.cumsum(np.diff(days[stamps.valid], prepend=0) < -300) * length * DAY
    if (np.diff(ticks[stamps.valid]) < 0).any():
        return {}
    wraps = (ticks != stamps.wall).any()

    def write(clock: Clock) -> Column:
        gone = clock.wall // DAY
        return as_cells((gone % length if wraps else gone).astype(np.float64) + 1)

    return parts | {column: replace(parts[column], stamps=replace(stamps, wall=ticks), write=write)}


def _form(field: str, numbers: Floats, name: str) -> str:
    largest, is_whole = numbers.max(), not (numbers % 1).any()
    if field == "hour" and largest > 24 and is_whole and (numbers % 100 < 60).all():
        field = "clock"  # Campbell's "hour" is hhmm
    if field == "clock":
        if (words := words_of(name)) in ("hhmm", "hhmmss") and is_whole:
            return "hhmmss" if largest > 2400 else words
        limits = {"share of a day": 1, "hour": 24, "hhmm": 2400}
        return next((form for form, limit in limits.items() if largest <= limit), "hhmmss")
    if field in ("hour", "day of year") and not is_whole:
        return f"decimal {field}"
    return "short year" if field == "year" and largest < 100 else field


def _ticks(form: str, numbers: Floats) -> Ints:
    if form in ("hhmm", "hhmmss"):
        digits = numbers * (100 if form == "hhmm" else 1)
        seconds = digits // 10_000 * 3600 + digits // 100 % 100 * 60 + digits % 100
        return seconds.astype(np.int64) * SECOND
    if form == "share of a day":
        return unrounded(np.rint(numbers * 86_400).astype(np.int64) * SECOND, _slack(numbers, DAY))
    size = SIZES.get(form, 0)
    ticks = np.rint((numbers - form.endswith("day of year")) * size).astype(np.int64)
    if form == "GPS week":
        return ticks - GPS_OF_1970 * SECOND
    return unrounded(ticks, _slack(numbers, size)) if form.startswith("decimal") else ticks


def _slack(numbers: Floats, size: int) -> float:
    return rounding_in(numbers) * size + SECOND


def write_field(form: str, as_cells: Callable[[Floats], Column], clock: Clock) -> Column:
    return as_cells(FIELDS[form].of(clock.wall).astype(np.float64))


def _repeat(number: float, as_cells: Callable[[Floats], Column], clock: Clock) -> Column:
    return as_cells(np.full(len(clock), number))
