"""The units of time that files state: `ms`, or `hours since 2024-03-13 00:00 +01:00`."""

import re
from typing import Any

import numpy as np
import pandas as pd

from gapmend.record.clock import DAY, HOUR, MINUTE, SECOND
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError, import_extra

LABVIEW_SECONDS = (2.9e9, 4.5e9)  # of our era, counted from 1904 as LabVIEW does
LABVIEW_EPOCH = int(pd.Timestamp("1904-01-01").as_unit("ns").value)

_SIZES = {
    "ns(ec)?|nanoseconds?": 1,
    "[uµμ]s(ec)?|microseconds?": 1000,
    "ms(ecs?)?|millisec(ond)?s?": SECOND // 1000,
    "s|se[ck]s?|seconds?|sekunden": SECOND,
    "mins?|minute[sn]?": MINUTE,
    "h|hrs?|hours?": HOUR,
    "d|days?": DAY,
    "weeks?": 7 * DAY,
}
_SINCE = re.compile(
    r"(?P<unit>\w+) +since +(?P<date>\d+-\d+-\d+)(?:[T ]+(?P<time>\d+(?::\d+(?::[\d.]+)?)?))?"
    r" *(?P<zone>(?:Z|UTC|GMT)? *(?:(?P<sign>[-+]?)(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?)",
    re.IGNORECASE,
)
_REAL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


def ticks_in(unit: str) -> int | None:
    """The nanoseconds in a unit, which is seconds if none is stated. None if it is not of time."""
    word = re.sub(r"^(time|zeit)|[\[\]() ]", "", unit.lower()) or "s"
    return next((size for words, size in _SIZES.items() if re.fullmatch(words, word)), None)


def counts_from_date(unit: str) -> bool:
    return re.search(r"\w +since +\d", unit, re.IGNORECASE) is not None


def moments(counts: np.ndarray, unit: str, calendar: str, place: str) -> tuple[np.ndarray, bool]:
    """Counts since a date as datetimes in UTC, and whether the unit states its zone."""
    told, calendar = _SINCE.fullmatch(unit.strip()), calendar.lower() or "standard"
    known = np.isfinite(counts)
    stamps = np.full(counts.shape, np.datetime64("NaT", "ns"))
    try:
        if not told:
            raise ValueError("the date or its zone is not understood")
        ticks = _ticks(counts[known], told, calendar) if known.any() else np.empty(0, np.int64)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{place} counts {unit} in the {calendar} calendar, which gives no real dates: "
            f"{error}. Save the times as seconds, hours or days in the standard calendar."
        ) from None
    ahead = int(told["hours"] or 0) * HOUR + int(told["minutes"] or 0) * MINUTE
    stamps[known] = (ticks + (ahead if told["sign"] == "-" else -ahead)).view("M8[ns]")
    return stamps, bool(told["zone"])


def _ticks(counts: np.ndarray, told: re.Match[str], calendar: str) -> Ints:
    time = ":".join([*(told["time"] or "0").split(":"), "0", "0"][:3])
    origin, size = f"{told['date']} {time}", ticks_in(told["unit"])
    if size is None:
        months = {"month": 1, "year": 12}.get(told["unit"].lower().removesuffix("s"))
        if not months or (counts % 1).any():
            raise ValueError(f"{told['unit']} have no fixed length")
        steps = (pd.DateOffset(months=int(count) * months) for count in counts)
        return _nanoseconds([pd.Timestamp(origin) + step for step in steps])
    # Only whole days go through the calendar, which is slow and knows no nanoseconds.
    days, rest = _days_and_rest(counts, size)
    which, each = pd.factorize(days)
    dates = import_extra("cftime", "formats").num2date(each, f"days since {origin}", calendar)
    if calendar not in (*_REAL_CALENDARS, "noleap", "365_day"):
        raise ValueError("its years do not have the usual months and days")
    return np.asarray(_nanoseconds([date.isoformat() for date in dates])[which] + rest)


def _days_and_rest(counts: np.ndarray, size: int) -> tuple[Ints, Ints]:
    whole = np.floor(counts).astype(np.int64) if counts.dtype.kind == "f" else counts.astype("i8")
    days = whole // (DAY // size) if size <= DAY else whole * (size // DAY)
    ticks = (whole - days * (DAY // size)) * size if size <= DAY else np.zeros_like(whole)
    if counts.dtype.kind == "f":  # keep only the digits that numbers of this size can hold
        noise = float(np.spacing(np.abs(counts).max())) * size
        tick = int(np.clip(10 ** np.ceil(np.log10(max(2 * noise, 1))), 1, SECOND))
        ticks = ticks + np.rint((counts - whole) * (size / tick)).astype(np.int64) * tick
    return days, ticks


def _nanoseconds(dates: list[Any]) -> Ints:
    stamps = pd.DatetimeIndex(pd.to_datetime(dates, format="ISO8601")).as_unit("ns")
    return stamps.to_numpy().view(np.int64)
