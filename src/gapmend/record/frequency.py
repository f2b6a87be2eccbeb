"""Periods of the calendar, or of a fixed length, by the names that people give them."""

import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal, Self

import numpy as np
import pandas as pd

from gapmend.record.clock import DAY, SECOND, Clock, stamps_of
from gapmend.record.durations import span_of
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError

Unit = Literal["months", "days", "seconds", "steps"]

_CALENDAR: dict[str, tuple[Unit, int]] = {
    "[YA][SE]?|y|(?i:yrs?|years?|yearly|annual)": ("months", 12),
    "Q[SE]?|q|(?i:quarters?|quarterly)": ("months", 3),
    "M[SE]?|(?i:mos?|months?|monthly)": ("months", 1),
    "(?i:w|weeks?|weekly)": ("days", 7),
    "(?i:d|days?|daily)": ("days", 1),
}
_ALIASES = {"T": "min", "S": "s", "L": "ms", "hourly": "h"}
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("THU", "FRI", "SAT", "SUN", "MON", "TUE", "WED")  # 1970 began on a Thursday
_SECONDS_IN = {"months": 30.4375 * 86400, "days": 86400.0, "seconds": 1.0}


@dataclass(frozen=True)
class Frequency:
    """A period is `count` units. The first starts `phase` units into a `cycle`, such as a year."""

    label: str
    count: float
    unit: Unit
    cycle: int = 1
    phase: int = 0

    @classmethod
    def of(cls, given: object) -> Self:
        """From `"7D"`, `"1MS"`, `"YS-OCT"`, `"month"`, `"90min"`, a timedelta or some steps."""
        if isinstance(given, cls):
            return given
        if isinstance(given, timedelta | np.timedelta64):
            seconds = pd.Timedelta(given).total_seconds()
            given = f"{seconds:f}s" if seconds % 86400 else f"{seconds // 86400:.0f}D"
        text = str(getattr(given, "freqstr", given)).strip()
        try:
            if (found := cls._named(text)).count > 0:
                return found
        except ValueError:
            pass
        raise InputError(
            f"{text!r} is no period. Give one such as 30min, 1h, 1D, 7D, week, month or year, "
            "or YS-OCT for years that start in October."
        )

    @classmethod
    def _named(cls, text: str) -> Self:
        if not (match := re.fullmatch(r"([0-9]*) ?([A-Za-z]+)(?:-([A-Za-z]{3}))?", text)):
            span = span_of(text)
            return cls(text, span.amount, span.unit)
        count, name, anchor = int(match[1] or 1), match[2], (match[3] or "").upper()
        for names, (unit, cycle) in _CALENDAR.items():
            if re.fullmatch(names, name) and (cycle > 1 or not anchor):
                # As in pandas, an anchor names a period's last month or day, unless it has an S.
                order, last = (_MONTHS, "DEC") if unit == "months" else (_WEEKDAYS, "SUN")
                opens = bool(anchor) and name in ("YS", "AS", "QS")
                return cls(
                    text, count * cycle, unit, cycle, order.index(anchor or last) + 1 - opens
                )
        span = span_of(text if anchor else f"{count}{_ALIASES.get(name, name)}")
        return cls(text, span.amount, span.unit)

    def seconds(self, step: float) -> float:
        """A period's usual length, in a record with this step."""
        return self.count * _SECONDS_IN.get(self.unit, step)


@dataclass(frozen=True)
class Calendar:
    """Successive periods, numbered from 0. Days and months are those of the site's clock."""

    unit: Literal["M", "D", "ns"]
    length: int
    origin: int  # units from 1970, or from the start of a test
    clock: Clock  # of no rows

    @classmethod
    def of(cls, frequency: Frequency, first: Clock, step: float) -> Self:
        """Period 0 holds the one time in `first`. Fixed lengths are counted from its midnight."""
        if frequency.unit == "months" and not first.dated:
            raise InputError(
                f"This record is timed in seconds, so it has no months or years. In place of "
                f"{frequency.label!r}, give a length such as 10s, 1min or 1h."
            )
        blank = Clock(first.ticks[:0], first.dated, first.zone)
        if frequency.unit in ("months", "days") and first.dated:
            unit: Literal["M", "D"] = "M" if frequency.unit == "months" else "D"
            origin = int(_in_units(first.wall, unit)[0])
            origin -= (origin - frequency.phase) % frequency.cycle
            return cls(unit, int(frequency.count), origin, blank)
        length = max(round(frequency.seconds(step) * SECOND), 1)
        origin = int(_from_wall(first.wall // DAY * DAY, blank)[0]) if first.dated else 0
        return cls(
            "ns", length, origin + int(stamps_of(first)[0] - origin) // length * length, blank
        )

    def numbers(self, clock: Clock) -> Ints:
        """The period that holds each time."""
        times = stamps_of(clock) if self.unit == "ns" else _in_units(clock.wall, self.unit)
        return (times - self.origin) // self.length

    def starts(self, numbers: Ints) -> Clock:
        stamps = self.origin + numbers * self.length
        if self.unit != "ns":
            wall = stamps.astype(f"M8[{self.unit}]").astype("M8[ns]").view(np.int64)
            stamps = _from_wall(wall, self.clock)
        return self.clock.moved(stamps)


def _in_units(wall: Ints, unit: str) -> Ints:
    return wall.view("M8[ns]").astype(f"M8[{unit}]").view(np.int64)


def _from_wall(wall: Ints, clock: Clock) -> Ints:
    """The stamps of times on the site's clock. In some zones the clocks change at midnight."""
    if clock.zone is None:
        return wall
    earlier = np.ones(len(wall), dtype=bool)
    times = pd.DatetimeIndex(wall.view("M8[ns]")).tz_localize(clock.zone, earlier, "shift_forward")
    return times.tz_convert(None).to_numpy().view(np.int64)
