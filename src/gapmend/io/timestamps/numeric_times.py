"""A time that is one number: its unit, and the date that it counts from."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import PurePath

import numpy as np

from gapmend.io import questions
from gapmend.io.columns.names import DATE_NAME, words_of
from gapmend.io.options import ReadOptions, TimeUnit
from gapmend.io.table import Column, Table, TextLayout
from gapmend.io.timestamps.calendar_columns import write_field
from gapmend.io.timestamps.notations.serials import (
    EXCEL_OF_1970,
    J2000_OF_1970,
    JD_OF_1970,
    MATLAB_OF_1970,
    MJD_OF_1970,
    counted,
    places_in,
    read_decimal_years,
    rounding_in,
    to_nearest,
    unrounded,
)
from gapmend.io.timestamps.notations.stamps import FIRST_YEAR, LAST_YEAR, Stamps, days_of
from gapmend.io.timestamps.time_parts import TimePart, numbers_of
from gapmend.record.clock import DAY, HOUR, MINUTE, MONTH, SECOND, Clock
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError, Question

# unit: (nanoseconds in one, the number that stands for 1970 if it is dated, its name in words)
UNITS: dict[TimeUnit, tuple[int, float | None, str]] = {
    "ns": (1, None, "nanoseconds"),
    "us": (1000, None, "microseconds"),
    "ms": (SECOND // 1000, None, "milliseconds"),
    "s": (SECOND, None, "seconds"),
    "min": (MINUTE, None, "minutes"),
    "h": (HOUR, None, "hours"),
    "d": (DAY, None, "days"),
    "w": (7 * DAY, None, "weeks"),
    "mo": (MONTH, None, "months"),
    "yr": (12 * MONTH, None, "years"),
    "epoch": (SECOND, 0, "seconds since 1970, UTC"),
    "epoch-ms": (10**6, 0, "milliseconds since 1970, UTC"),
    "epoch-us": (10**3, 0, "microseconds since 1970, UTC"),
    "epoch-ns": (1, 0, "nanoseconds since 1970, UTC"),
    "excel": (DAY, EXCEL_OF_1970, "spreadsheet serial days"),
    "matlab": (DAY, MATLAB_OF_1970, "MATLAB serial days"),
    "mjd": (DAY, MJD_OF_1970, "modified Julian days"),
    "jd": (DAY, JD_OF_1970, "Julian days"),
    "j2000": (SECOND, J2000_OF_1970, "seconds since noon on 1 January 2000"),
}
_UNIT_WORDS: dict[TimeUnit, str] = {
    "ns": "ns|nsec|nanos|nanoseconds?",
    "us": "[uµμ]s(ec)?|micros|microseconds?",
    "ms": "ms|msec|millis|milliseconds?",
    "s": "s|secs?|seconds?",
    "min": "min|mins|minute[sn]?",
    "h": "h|hrs?|hours?|stunden|heures|horas",
    "d": "d|days?|tagen?|jours|d[ií]as",
    "w": "wks?|weeks?|wochen",
    "mo": "months?|monate",
    "yr": "yrs?|years|jahre",
}
_EPOCHS: tuple[TimeUnit, ...] = ("epoch", "epoch-ms", "epoch-us", "epoch-ns")
LARGEST_TICK = 8.8e18
EXCEL_DAYS, MATLAB_DAYS = (EXCEL_OF_1970, 60_000), (700_000, 760_000)  # serial dates of our era
MJD_DAYS = (51_544, 70_000)  # from 2000 on; as spreadsheet days, they would lie after 2040
# unit: (the names that show it, the numbers that it can have in our era)
NAMED_SERIALS: dict[TimeUnit, tuple[str, float, float]] = {
    "mjd": (r"\b(r?mjd|j{5}|(modified )?julian)\b", 15_000, 90_000),
    "jd": (r"\b(jd|julian)\b", 2_415_000, 2_490_000),
    "j2000": (r"\bj 2000\b", -1e9, 3e9),
    "year": (r"\b(dec(imal)? ?(year|yr|date)|year|yr|yyyy|date|epoch)\b", 1700, 2250),
}
_USUAL_MINUTES = np.array([1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 240, 360, 480, 720])


def numeric_part(table: Table, column: int, options: ReadOptions) -> TimePart:
    values, as_cells = numbers_of(table, column, options)
    if not options.time_unit and (dates := _six_digit_dates(table, column, values, as_cells)):
        return dates
    valid = np.isfinite(values)
    unit = options.time_unit or _guess_unit(table, column, values[valid])
    if unit == "year":
        return _decimal_years(values, as_cells)
    size, zero, form = UNITS[unit]
    counts = np.where(valid, values - (zero or 0), 0)
    if (beyond := np.flatnonzero(np.abs(counts) > LARGEST_TICK / size)).size:
        raise InputError(
            f"{table.place(beyond[0])}: the time {values[beyond[0]]:g} is out of range when read "
            f"as {form}. Correct that row, or give --time-unit."
        )
    ticks = counted(size, 0).ticks(counts)
    if zero is not None and size >= SECOND:
        ticks = to_nearest(ticks, _credible_tick(ticks[valid], size))
    if zero is not None and size == DAY and valid.any():
        ticks[valid] = unrounded(ticks[valid], rounding_in(values[valid]) * DAY + SECOND)
    offset = np.zeros_like(ticks) if unit in _EPOCHS else None
    seconds = values if unit == "s" else None
    write = partial(_write_numbers, as_cells, size, zero or 0)
    stamps, dated = Stamps(ticks, valid, offset=offset), zero is not None
    return TimePart(stamps, write, form, dated, None, seconds, guessed={"time_unit": unit})


def _six_digit_dates(
    table: Table, column: int, values: Floats, as_cells: Callable[[Floats], Column]
) -> TimePart | None:
    """202101 or 210131, under a heading that says it is a date. Neither counts on evenly."""
    if not DATE_NAME.search(words_of(table.names[column])):
        return None
    valid = (values % 1 == 0) & (values >= 100_101) & (values < MATLAB_DAYS[0])
    digits = np.where(valid, values, 0).astype(np.int64)
    for form, date in (
        ("yyyymm", (digits // 100, digits % 100, np.ones_like(digits))),
        ("yymmdd", (digits // 10_000, digits // 100 % 100, digits % 100)),
    ):
        days, exists = days_of(*date)
        dates = np.unique(days[exists])
        # Day first, consecutive days would seem a year apart.
        if exists.mean() > 0.95 and (len(dates) < 2 or np.diff(dates).min() < 365):
            write = partial(write_field, form, as_cells)
            return TimePart(Stamps(days * DAY, exists), write, form)
    if valid.mean() > 0.5:
        raise InputError(
            f"{table.title}: cannot tell the year, month and day in column "
            f"{table.names[column]!r}, such as {digits.max()}. Write dates as 2021-01-31, or if "
            "they are no dates, give --time-unit.",
            _which_unit(table.names[column], digits.max(), ("ms", "s", "min", "h", "d")),
        )
    return None


def _which_unit(column: str, example: float, units: tuple[TimeUnit, ...]) -> Question:
    return questions.time_unit(column, example, {unit: UNITS[unit][2] for unit in units})


def _decimal_years(values: Floats, as_cells: Callable[[Floats], Column]) -> TimePart:
    valid = (values > FIRST_YEAR) & (values < LAST_YEAR)
    years = values[valid] if valid.any() else np.full(1, 2000.0)
    ticks, places = np.zeros(len(values), dtype=np.int64), places_in(years)
    ticks[valid], serial = read_decimal_years(years)

    def write(clock: Clock) -> Column:
        return as_cells(serial.number(clock.wall).round(places))

    return TimePart(Stamps(ticks, valid), write, "decimal years", guessed={"time_unit": "year"})


def _write_numbers(
    as_cells: Callable[[Floats], Column], size: int, zero: float, clock: Clock
) -> Column:
    return as_cells(clock.wall / size + zero)


def _credible_tick(ticks: np.ndarray, size: int) -> int:
    """Serial dates carry rounding noise: the resolution that they can be believed to."""
    if size == SECOND:
        return 1000
    slow = len(ticks) < 2 or np.median(np.abs(np.diff(ticks))) > 0.9 * SECOND
    return SECOND if slow else SECOND // 1000


def _guess_unit(table: Table, column: int, values: Floats) -> TimeUnit:
    name = table.names[column]
    words = words_of(f"{name} {table.units.get(name, '')}")
    middle = float(np.median(values)) if len(values) else 0.0
    for unit, (names, low, high) in NAMED_SERIALS.items():
        if re.search(names, words) and low < middle < high:
            return unit
    if _is_hector(table):
        return "mjd"
    for unit in _EPOCHS:
        if 3e17 < middle * UNITS[unit][0] < 4.2e18:
            return unit
    for unit, spellings in _UNIT_WORDS.items():
        if re.search(rf"\b({spellings})\b", words):
            return unit
    if 1950 < middle < 2100 and _are_days_apart(values):
        return "year"
    serials: dict[TimeUnit, tuple[float, float]] = {
        "matlab": MATLAB_DAYS, "jd": NAMED_SERIALS["jd"][1:], "mjd": MJD_DAYS, "excel": EXCEL_DAYS,
    }  # fmt: skip
    for unit, (low, high) in serials.items():
        if low < middle < high and _is_serial(table, column, values, words):
            return unit
    return "s"


def _is_hector(table: Table) -> bool:
    """Hector's .mom files count in modified Julian days, and have no header to say so."""
    above = table.layout.above if isinstance(table.layout, TextLayout) else ()
    by_suffix = ".mom" in PurePath(table.files[0].lower()).suffixes
    return by_suffix or any(line.startswith("# sampling period") for line in above)


def _are_days_apart(years: Floats) -> bool:
    """Whether, as years, they come daily, weekly, monthly or at a satellite's pace."""
    days = np.abs(np.diff(years)) * 365.25
    if len(days := days[days > 0]) < 3:
        return False
    step = days[np.abs(days / np.quantile(days, 0.5, method="lower") - 1) < 0.2].mean()
    return bool(np.isclose(step, [1, 6, 7, 12, 30.44], rtol=0.015).any())


def _is_serial(table: Table, column: int, values: Floats, words: str) -> bool:
    """Whether numbers the size of serial dates are that, rather than seconds."""
    steps = np.abs(np.diff(values))
    if re.search(r"dat[eu]|serial|excel|matlab", words) or not steps.any():
        return True
    if (values % 1 == 0.5).all():
        return True  # noon of each day
    step = float(np.median(steps[steps > 0]))
    step = float(steps[np.abs(steps / step - 1) < 0.2].mean()) if step in steps else step
    as_days = step >= 1 or np.isclose(step * 1440, _USUAL_MINUTES, rtol=0.002).any()
    as_seconds = abs(float(f"{step:.2g}") / step - 1) < 1e-4
    if as_days and as_seconds:
        raise InputError(
            f"{table.title}: the times in column {table.names[column]!r}, such as {values[0]:g}, "
            "could be serial dates or seconds. Give --time-unit excel, matlab, mjd, jd or s.",
            _which_unit(table.names[column], values[0], ("excel", "matlab", "mjd", "jd", "s")),
        )
    return not as_seconds
