"""Dates as one running number: serial days, seconds since some year, and decimal years."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from gapmend.record.clock import DAY, HOUR, MINUTE, MONTH, SECOND
from gapmend.support.arrays import Floats, Ints

MJD_OF_1970, JD_OF_1970 = 40_587, 2_440_587.5
EXCEL_OF_1970, MATLAB_OF_1970 = 25_569, 719_529
J2000_OF_1970, GPS_OF_1970 = -946_728_000, -315_964_800  # seconds
CHECKED_ROWS = 2000
MOST_PLACES = 12


@dataclass(frozen=True)
class Serial:
    """One way to count time."""

    number: Callable[[Ints], Floats]
    ticks: Callable[[Floats], Ints]
    size: int  # about the nanoseconds in one


def counted(size: int, zero: float) -> Serial:
    """`zero` is the number that stands for 1970."""

    def ticks(numbers: Floats) -> Ints:
        whole = np.floor(counts := numbers - zero)
        part = counts - whole
        return np.asarray(whole.astype(np.int64) * size + np.rint(part * size).astype(np.int64))

    return Serial(lambda ticks: ticks // size + zero + ticks % size / size, ticks, size)


def periods(ticks: Ints, unit: str) -> Ints:
    """The years (Y) or months (M) since 1970."""
    return ticks.view("M8[ns]").astype(f"M8[{unit}]").view(np.int64)


def starts(count: Ints, unit: str) -> Ints:
    """When those years or months begin."""
    return count.view(f"M8[{unit}]").astype("M8[ns]").view(np.int64)


def _shares(unit: str, days: float = 0) -> Serial:
    """Years, and the share of the year or month gone by: of its own length, or of `days`."""
    in_year = 12 if unit == "M" else 1

    def length(count: Ints) -> Ints | float:
        return days * DAY or starts(count + 1, unit) - starts(count, unit)

    def number(ticks: Ints) -> Floats:
        count = periods(ticks, unit)
        return 1970 + (count + (ticks - starts(count, unit)) / length(count)) / in_year

    def ticks(numbers: Floats) -> Ints:
        whole, part = np.divmod((numbers - 1970) * in_year, 1)
        count = whole.astype(np.int64)
        return np.asarray(starts(count, unit) + np.rint(part * length(count)).astype(np.int64))

    return Serial(number, ticks, 12 * MONTH)


TWELFTHS = _shares("M")
# By the calendar; in years of 365.25 days from 2000, as in geodesy; and by rules of thumb.
DECIMAL_YEARS = (
    _shares("Y"),
    counted(12 * MONTH, 2000 - 10957 / 365.25),
    *map(partial(_shares, "Y"), (365.25, 366, 365)),
)


def places_in(numbers: Floats) -> int:
    """The decimal places that these numbers were rounded to."""
    some = numbers[:: 1 + len(numbers) // CHECKED_ROWS]
    exact = (k for k in range(MOST_PLACES) if np.allclose(some.round(k), some, 1e-15, 0))
    return next(exact, MOST_PLACES)


def rounding_in(numbers: Floats) -> float:
    """How far rounding may have moved these numbers."""
    return float(0.501 * 10.0 ** -places_in(numbers) + 4 * np.spacing(np.abs(numbers).max()))


def to_nearest(ticks: Ints, tick: int) -> Ints:
    return (ticks + tick // 2) // tick * tick


def evenness(ticks: Ints) -> float:
    """The share of the intervals that are the commonest one."""
    steps = np.diff(ticks)
    counts = np.unique(steps[steps != 0], return_counts=True)[1]
    return float(counts.max() / counts.sum()) if len(counts) else 0.0


def unrounded(ticks: Ints, slack: float) -> Ints:
    """The round times that 10.17 h or 152.0417 d stand for, where those are more evenly spaced."""
    first = ticks[:CHECKED_ROWS]
    best, chosen = evenness(first), 1
    for tick in (HOUR, 15 * MINUTE, 10 * MINUTE, 5 * MINUTE, MINUTE, 10 * SECOND, SECOND):
        near = to_nearest(first, tick)
        fits = np.abs(near - first).max(initial=0) <= slack and evenness(near) > best
        if fits and np.abs(to_nearest(ticks, tick) - ticks).max() <= slack:
            best, chosen = evenness(near), tick
    return to_nearest(ticks, chosen) if chosen > 1 else ticks


def read_decimal_years(numbers: Floats) -> tuple[Ints, Serial]:
    """By the convention under which they are months, days or round times, within their rounding."""
    slack = rounding_in(numbers)

    def fits(serial: Serial, ticks: Ints) -> bool:
        apart = np.count_nonzero(np.diff(ticks)) == np.count_nonzero(np.diff(numbers))
        return bool(apart and np.abs(serial.number(ticks) - numbers).max() <= slack)

    months = starts(np.rint((numbers - 1970) * 12).astype(np.int64), "M")
    for serial in (TWELFTHS, DECIMAL_YEARS[0]):
        if fits(serial, months):
            return months, serial
    middles = starts(np.floor((numbers - 1970) * 12).astype(np.int64), "M") + 14 * DAY
    mid_month = Serial(lambda t: 1970 + (periods(t, "M") + 0.5) / 12, TWELFTHS.ticks, 12 * MONTH)
    if fits(mid_month, middles):
        return middles, mid_month
    for serial in DECIMAL_YEARS:
        for noon in (0, DAY // 2):
            if fits(serial, days := to_nearest(serial.ticks(numbers) - noon, DAY) + noon):
                return days, serial
    readings = [
        (to_nearest(unrounded(each.ticks(numbers), slack * each.size), SECOND), each)
        for each in DECIMAL_YEARS[:2]
    ]
    # The wrong one of the two is uneven throughout, and not just here and there.
    return readings[evenness(readings[1][0]) > evenness(readings[0][0]) + 0.2]
