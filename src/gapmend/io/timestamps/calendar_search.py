"""Calendars and clocks in columns whose names do not tell, known by their order and values."""

import re
from collections.abc import Iterator

import numpy as np

from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, TextLayout
from gapmend.io.timestamps.calendar_columns import Fields, calendar_parts, has_date
from gapmend.io.timestamps.notations.serials import evenness
from gapmend.io.timestamps.time_parts import is_numeric, numbers_of
from gapmend.record.clock import DAY, HOUR, MINUTE
from gapmend.support.arrays import Ints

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
    "GPS week": (700, 4000), "second of GPS week": (0, 604_800),
}  # fmt: skip
GUESSED_FROM_ROWS = 3000


def fields_in_order(table: Table, columns: list[int]) -> Fields:
    """For columns that are given without telling names: from the year down."""
    _, second, *rest = (
        np.nan_to_num(numbers_of(table, c, ReadOptions())[0]).max() for c in columns
    )
    by_day = second > 12 or (rest and rest[0] > 31)
    return dict(zip(LAYOUTS[3 if by_day else 0], columns, strict=False))


def fields_by_values(table: Table, options: ReadOptions) -> Fields:
    """Neighbouring columns that together run on as a calendar does, whatever they are called."""
    above = table.layout.above if isinstance(table.layout, TextLayout) else ()
    gps = {"GPS week": 0, "second of GPS week": 1}  # as RTKLIB writes them, under one name
    if (
        any("GPST" in line for line in above)
        and len(table.names) > 2
        and all(_could_be(table, column, field, options) for field, column in gps.items())
    ):
        return gps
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
        is_zero = valid.all() and _ends_a_clock(table, fields, wall)
        belongs = told_apart > 1.2 * before or is_zero
        if runs_on and belongs and told_apart >= 4:
            yield (told_apart, _steadiness(wall), len(fields)), fields


def clock_beside(table: Table, date: int, days: Ints, options: ReadOptions) -> Fields:
    """The unnamed columns after a date that give its time of day."""
    head = days[:GUESSED_FROM_ROWS]
    if date + 2 >= len(table.names) or not table.is_unnamed(date + 1):
        return {}
    sample = table.samples[date + 1]
    if len(np.unique(head)) > 0.8 * len(head):  # no time is needed, so it must be plainly one
        is_plain = bool(sample) and all(re.fullmatch(r"[012]\d[0-5]\d[0-5]\d", c) for c in sample)
        is_steady = is_plain and sum(c.endswith("00") for c in sample) > 0.9 * len(sample)
        return {"clock": date + 1} if is_steady else {}
    some = table.take(np.arange(len(head)))
    for layout in (("hour",), ("hour", "minute"), ("hour", "minute", "second"), ("clock",)):
        fields = dict(zip(layout, range(date + 1, len(table.names) - 1), strict=False))
        if all(_could_be(some, column, field, options) for field, column in fields.items()):
            parts = calendar_parts(some, fields, options).values()
            times = np.sum([part.stamps.wall for part in parts], axis=0)
            # Numbered sensors or depths also rise within each day, but do not fill it evenly.
            fills_day = np.ptp(times) + np.median(np.abs(np.diff(times))) >= DAY - HOUR
            if (
                fills_day
                and np.mean(np.diff(head + times) != 0) > 0.9
                and evenness(head + times) > 0.8
            ):
                return fields
    return {}


def _ends_a_clock(table: Table, fields: Fields, wall: Ints) -> bool:
    """Unnamed minutes or seconds that are all 0; or those of a daily 12 0 0 or 11 59 45."""
    field, column = list(fields.items())[-1]
    if field not in ("minute", "second") or not table.is_unnamed(column):
        return False
    if all(re.fullmatch("00?", cell) for cell in table.samples[column] or ["none"]):
        return True
    is_daily = len(np.unique(wall // DAY)) > 0.9 * len(wall)
    on_the_hour = np.mean((wall + MINUTE) % HOUR <= MINUTE) > 0.5
    return bool(field == "second" and "minute" in fields and is_daily and on_the_hour)


def _steadiness(wall: Ints) -> float:
    """Months count as even, and a few seconds either way do not matter."""
    steps = np.abs(np.diff(wall))
    return round(evenness(np.cumsum(np.rint(4 * steps / np.median(steps[steps > 0])))), 2)


def _could_be(table: Table, column: int, field: str, options: ReadOptions) -> bool:
    if not is_numeric(table, column):
        return False
    values, (low, high) = numbers_of(table, column, options)[0], RANGES[field]
    fits = (values >= low) & (values <= high)
    if field not in ("day of year", "hour", "second", "second of GPS week"):
        fits &= values % 1 == 0
    if field == "clock":
        fits &= values % 100 < 60
    return bool(fits.mean() > 0.95)
