"""A time spread over columns of numbers: year, month, day, hour and so on."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd

from gapmend.io.columns.names import words_of
from gapmend.io.options import ReadOptions
from gapmend.io.table import Column, Table
from gapmend.io.timestamps.stamps import Stamps, days_of
from gapmend.io.timestamps.time_parts import TimePart, is_numeric, numbers_of
from gapmend.record.clock import DAY, HOUR, MINUTE, SECOND, Clock
from gapmend.support.arrays import Floats, Ints

TIME_OF_DAY = "time|hhmm(ss)?|hour minute|uhrzeit|zeit|heure|hora|ora|tijd"
# field: (its names, nanoseconds in one)
FIELDS = {
    "year": ("year|yr|yyyy|yy|jahr", 0),
    "month": ("month|mon|mo|mm|monat", 0),
    "day": ("day|dd|dy|tag", 0),
    "day_of_year": ("doy|jday|day of year|julian day", DAY),
    "hour": ("hour|hr|hh|stunde", HOUR),
    "clock": (TIME_OF_DAY, 0),
    "minute": ("minute|min|mi|mn|mm", MINUTE),
    "second": ("seconds?|sec|ss|sekunde", SECOND),
    "ms": ("ms|msec|milliseconds?", SECOND // 1000),
}

Fields = dict[str, int]  # the column of each


def named_fields(table: Table, among: list[int]) -> Fields:
    found: Fields = {}
    for column in among:
        words = re.sub(r"^# | \d$", "", words_of(table.names[column]))
        for field, (names, _) in FIELDS.items():
            if field not in found and re.fullmatch(names, words) and is_numeric(table, column):
                found[field] = column
                break
    if "hour" in found or not _is_time_of_day(table, found.get("clock")):
        found.pop("clock", None)
    for field, coarser in (("minute", ("hour",)), ("second", ("minute", "clock"))):
        if not any(found.get(field) == found.get(each, -2) + 1 for each in coarser):
            found.pop(field, None)  # on its own, "min" is a minimum
    if "day" in found and "month" not in found:
        found["day_of_year"] = found.pop("day")
    return found


def _is_time_of_day(table: Table, column: int | None) -> bool:
    """A share of a day, or hhmm or hhmmss, as opposed to elapsed seconds."""
    if column is None:
        return False
    values = numbers_of(table, column, ReadOptions())[0]
    values = values[np.isfinite(values)]
    is_digits = not (values % 1).any() and (values % 100 < 60).all() and (values <= 240_000).all()
    return bool(values.size and (is_digits or values.max() <= 1))


def fields_in_order(table: Table, columns: list[int]) -> Fields:
    """For columns that are given without telling names: from the year down."""
    _, second, *rest = (
        np.nan_to_num(numbers_of(table, c, ReadOptions())[0]).max() for c in columns
    )
    by_day = second > 12 or (rest and rest[0] > 31)
    fields = "year day_of_year clock second" if by_day else "year month day hour minute second"
    return dict(zip(fields.split(), columns, strict=False))


def has_date(fields: Fields) -> bool:
    return "year" in fields and ("month" in fields or "day_of_year" in fields)


def completing(fields: Fields, kinds: list[str], last: int) -> Fields:
    """The fields that give what columns of these kinds lack."""
    wanted = {"ms"} if fields.get("ms") == last + 1 else set()  # elsewhere it may be a speed
    if kinds == ["date"] and fields.keys() & {"hour", "clock"}:
        wanted = {"hour", "clock", "minute", "second", "ms"}
    elif kinds == ["time"] and has_date(fields):
        wanted |= {"year", "month", "day", "day_of_year"}
    return {field: column for field, column in fields.items() if field in wanted}


def calendar_parts(table: Table, fields: Fields, options: ReadOptions) -> dict[int, TimePart]:
    if "day" in fields:
        fields = {field: column for field, column in fields.items() if field != "day_of_year"}
    read = {field: numbers_of(table, column, options) for field, column in fields.items()}
    valid = {
        field: np.abs(values) <= (240_000 if field == "clock" else 9999)
        for field, (values, _) in read.items()
    }
    numbers = {field: np.where(valid[field], values, 0) for field, (values, _) in read.items()}
    parts = {}
    for field, column in fields.items():
        form = _form(field, numbers[field])
        ticks = _ticks(form, numbers[field])
        if field == "year":
            date = (numbers.get(key, np.ones(len(table))) for key in ("year", "month", "day"))
            days, exists = days_of(*(each.astype(np.int64) for each in date))
            ticks, valid[field] = days * DAY, valid[field] & exists
        write = partial(_write, form, read[field][1])
        parts[column] = TimePart(Stamps(ticks, valid[field]), write, form, dated=field == "year")
    return parts


def _form(field: str, numbers: Floats) -> str:
    largest = numbers.max()
    if field == "clock":
        return (
            "share of a day"
            if largest <= 1
            else "hour"
            if largest <= 24
            else "hhmm"
            if largest <= 2400
            else "hhmmss"
        )
    return "short year" if field == "year" and largest < 100 else field


def _ticks(form: str, numbers: Floats) -> Ints:
    if form in ("hhmm", "hhmmss"):
        digits = numbers * (100 if form == "hhmm" else 1)
        seconds = digits // 10_000 * 3600 + digits // 100 % 100 * 60 + digits % 100
        return seconds.astype(np.int64) * SECOND
    if form == "share of a day":
        return np.rint(numbers * 86_400).astype(np.int64) * SECOND
    size = FIELDS.get(form, ("", 0))[1]
    return np.rint((numbers - (form == "day_of_year")) * size).astype(np.int64)


def _write(form: str, as_cells: Callable[[Floats], Column], clock: Clock) -> Column:
    times = pd.DatetimeIndex(clock.wall.view("M8[ns]"))
    special = {
        "short year": times.year % 100,
        "hhmm": times.hour * 100 + times.minute,
        "hhmmss": times.hour * 10_000 + times.minute * 100 + times.second,
        "share of a day": clock.wall % DAY / DAY,
        "second": clock.wall % MINUTE / SECOND,
        "ms": clock.wall % SECOND / 1e6,
    }
    return as_cells(np.asarray(special[form] if form in special else getattr(times, form), float))
