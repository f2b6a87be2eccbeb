"""A time spread over columns of numbers: year, month, day, hour and so on."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gapmend.io.columns.names import words_of
from gapmend.io.options import ReadOptions
from gapmend.io.table import Column, Table
from gapmend.io.timestamps import calendar_fields as called
from gapmend.io.timestamps.calendar_fields import FIELDS
from gapmend.io.timestamps.serials import GPS_OF_1970, evenness, rounding_in, unrounded
from gapmend.io.timestamps.stamps import Stamps, days_of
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
# The nanoseconds in one, for the fields that are simply added up.
SIZES = {
    "day of year": DAY, "decimal day of year": DAY, "hour": HOUR, "decimal hour": HOUR,
    "minute": MINUTE, "second": SECOND, "ms": SECOND // 1000, "second of day": SECOND,
    "GPS week": 7 * DAY, "second of GPS week": SECOND,
}  # fmt: skip
# Calendars without telling names, and the least and most that each of their fields can be.
LAYOUTS = (
    ("year", "month", "day", "hour", "minute", "second"),
    ("year", "month", "day", "clock", "second"),
    ("year", "day of year", "hour", "minute", "second"),
    ("year", "day of year", "clock", "second"),
    ("day", "month", "year", "hour", "minute", "second"),
    ("month", "day", "year", "hour", "minute", "second"),
)
RANGES = {
    "year": (1900, 2100), "month": (1, 12), "day": (1, 31), "day of year": (1, 366.9999),
    "hour": (0, 24), "minute": (0, 59), "second": (0, 60), "clock": (0, 240_000),
}  # fmt: skip
GUESSED_FROM_ROWS = 3000

Fields = dict[str, int]  # the column of each


def named_fields(table: Table, among: list[int]) -> Fields:
    found: Fields = {}
    for column in among:
        words = re.sub(r"^# | \d$", "", words_of(table.names[column]))
        for field, names in NAMES.items():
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
    is_digits = not (values % 1).any() and (values % 100 < 60).all() and (values <= 240_000).all()
    return bool(values.size and (is_digits or values.max() <= 1))


def fields_in_order(table: Table, columns: list[int]) -> Fields:
    """For columns that are given without telling names: from the year down."""
    _, second, *rest = (
        np.nan_to_num(numbers_of(table, c, ReadOptions())[0]).max() for c in columns
    )
    by_day = second > 12 or (rest and rest[0] > 31)
    return dict(zip(LAYOUTS[3 if by_day else 0], columns, strict=False))


def fields_by_values(table: Table, options: ReadOptions) -> Fields:
    """Neighbouring columns that together run on as a calendar does, whatever they are called."""
    years = [
        column
        for column, cells in enumerate(table.columns)
        if re.fullmatch(r"\W*(19|20)\d\d(\.0*)?\W*", str(cells[len(cells) // 2].as_py()))
    ]
    head = table.take(np.arange(min(len(table), GUESSED_FROM_ROWS))) if years else table
    found = [
        (merit, fields)
        for year in years[:3]
        for layout in LAYOUTS
        if year >= layout.index("year")
        for merit, fields in _calendars(head, layout, year - layout.index("year"), options)
    ]
    return max(found, key=lambda each: each[0])[1] if found else {}


def _calendars(
    table: Table, layout: tuple[str, ...], first: int, options: ReadOptions
) -> Iterator[tuple[tuple[float, ...], Fields]]:
    """Each beginning of this layout that the columns from `first` on could be, and its merit."""
    fields: Fields = {}
    told_apart = 0
    for field, column in zip(layout, range(first, len(table.names)), strict=False):
        if not _could_be(table, column, field, options):
            return
        fields = fields | {field: column}
        if not has_date(fields):
            continue
        parts = list(calendar_parts(table, fields, options).values())
        valid = np.logical_and.reduce([part.stamps.valid for part in parts])
        wall = np.sum([part.stamps.wall for part in parts], axis=0)[valid]
        signs, before, told_apart = np.sign(np.diff(wall)), told_apart, len(np.unique(wall))
        runs_on = abs(signs.sum()) >= 0.8 * np.count_nonzero(signs) and valid.mean() > 0.9
        # A field that tells no more rows apart may be a channel, unless it is a clock's zero.
        is_zero = (
            valid.all()
            and field in ("minute", "second")
            and _ends_a_clock(parts[-1].stamps.wall, wall)
        )
        belongs = told_apart > 1.2 * before or is_zero
        if runs_on and belongs and told_apart >= 4:
            yield (told_apart, _steadiness(wall), len(fields)), fields


def _ends_a_clock(last: Ints, wall: Ints) -> bool:
    """Mostly zero; or, as in GPS time, the seconds of 11:59:45."""
    return bool(np.mean(last == 0) > 0.5 or np.mean(wall % HOUR > 59 * MINUTE) > 0.5)


def _steadiness(wall: Ints) -> float:
    """Months count as even, and a few seconds either way do not matter."""
    steps = np.abs(np.diff(wall))
    return round(evenness(np.cumsum(np.rint(4 * steps / np.median(steps[steps > 0])))), 2)


def _could_be(table: Table, column: int, field: str, options: ReadOptions) -> bool:
    if not is_numeric(table, column):
        return False
    values, (low, high) = numbers_of(table, column, options)[0], RANGES[field]
    fits = (values >= low) & (values <= high)
    if field not in ("day of year", "hour", "second"):
        fits &= values % 1 == 0
    if field == "clock":
        fits &= values % 100 < 60
    return bool(fits.mean() > 0.95)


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
        elif field == "day of year" and (finer := fields.keys() & {"hour", "clock"}):
            form, ticks = field, ticks // DAY * DAY if finer else ticks
        write = partial(_write, form, read[field][1])
        part = TimePart(Stamps(ticks, valid[field]), write, form, field in ("year", "GPS week"))
        if field in ("hour", "clock") and (ticks == DAY).any() and ticks[valid[field]].all():
            part = replace(
                part, write_day_end=partial(_repeat, numbers[field].max(), read[field][1])
            )
        parts[column] = part
    return parts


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


def _write(form: str, as_cells: Callable[[Floats], Column], clock: Clock) -> Column:
    return as_cells(FIELDS[form].of(clock.wall).astype(np.float64))


def _repeat(number: float, as_cells: Callable[[Floats], Column], clock: Clock) -> Column:
    return as_cells(np.full(len(clock), number))
