"""Times of rows: a steady count for the arithmetic, and the site's clock for people."""

import re
from dataclasses import dataclass, replace
from datetime import timedelta, timezone, tzinfo
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MONTH = DAY * 1461 // 48  # on average

OFFSET = r"(?:UTC|GMT|Z)? ?([-+])([0-9]{1,2}):?([0-9]{2})?"


@dataclass(frozen=True, eq=False)
class Clock:
    """The time of each of some rows."""

    ticks: Ints  # nanoseconds, steady through any change of the clocks
    dated: bool = True  # counted from 1970, and not from the start of a test
    zone: tzinfo | None = None  # where known; then `ticks` are UTC
    shift: Ints | None = None  # how far each written stamp is ahead of its tick, if not by `zone`
    seconds: Floats | None = None  # undated times as given, which may be finer than ticks

    def __len__(self) -> int:
        return len(self.ticks)

    def __getitem__(self, rows: Ints | Bools | slice) -> Self:
        shift = None if self.shift is None else self.shift[rows]
        seconds = None if self.seconds is None else self.seconds[rows]
        return replace(self, ticks=self.ticks[rows], shift=shift, seconds=seconds)

    def moved(self, ticks: Ints) -> Self:
        """The same rows at other times."""
        seconds = self.seconds
        if seconds is not None:
            seconds = np.where(ticks == self.ticks, seconds, ticks / SECOND)
        return replace(self, ticks=ticks, seconds=seconds)

    @property
    def wall(self) -> Ints:
        """The times as their stamps are written."""
        if self.shift is not None:
            return self.ticks + self.shift
        if self.zone is None:
            return self.ticks
        return self._zoned().tz_localize(None).to_numpy().view(np.int64)

    def _zoned(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(self.ticks.view("M8[ns]"), tz="UTC").tz_convert(self.zone)

    def index(self) -> "pd.Index[Any]":
        """Datetimes, or seconds."""
        if not self.dated:
            return pd.Index(self.ticks / SECOND if self.seconds is None else self.seconds)
        return self._zoned() if self.zone else pd.DatetimeIndex(self.wall.view("M8[ns]"))

    def time(self, row: int) -> Any:
        """One row's datetime, or seconds."""
        return self[np.array([row])].index()[0]

    def label(self, row: int) -> str:
        return str(self.time(row)) + ("" if self.dated else " s")


def offset_of(text: str) -> int | None:
    """Nanoseconds ahead of UTC, for text such as `+01:00`, `GMT-5` or `Z`."""
    if text.upper() in ("Z", "UTC", "GMT"):
        return 0
    match = re.fullmatch(OFFSET, text, re.IGNORECASE)
    if not match or int(match[2]) > 14:
        return None
    return int(f"{match[1]}1") * (int(match[2]) * HOUR + int(match[3] or 0) * MINUTE)


def fixed_zone(offset: int) -> tzinfo:
    return timezone(timedelta(seconds=offset // SECOND))


def zone_named(name: str) -> tzinfo:
    if (offset := offset_of(name)) is not None:
        return fixed_zone(offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"There is no time zone {name!r}. Give a name such as Europe/Zurich, "
            "or an offset such as +01:00."
        ) from None


def newest_first(ticks: Ints) -> bool:
    steps = np.diff(ticks)
    return bool(np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0))


def in_change_of_clocks(wall: Ints) -> Bools:
    """Saturday nights in the months when clocks go forward or back somewhere."""
    night = (wall + 2 * HOUR - 3 * DAY) % (7 * DAY) <= 6 * HOUR  # 1970 began on a Thursday
    month = wall.view("M8[ns]").astype("M8[M]").astype(np.int64) % 12 + 1
    return np.asarray(night & np.isin(month, (3, 4, 9, 10, 11)))


def duration_text(seconds: float) -> str:
    """A length of time in the unit that suits it."""
    units = (("d", 86400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3), ("µs", 1e-6))
    if seconds > 1000 * 86400:
        return f"{seconds / 86400 / 365.25:.3g} years"
    for name, size in units:
        if seconds >= size and (seconds >= 2 * size or seconds % size == 0 or size <= 1):
            return f"{seconds / size:.4g} {name}"
    return f"{seconds:.3g} s"


def stamps_of(clock: Clock) -> Ints:
    """Nanoseconds: from 1970 in UTC where the zone is known, and otherwise as written."""
    return clock.ticks if clock.zone else clock.wall
