"""The times that a site file states, and the rows that they mean."""

from datetime import date, datetime
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from gapmend.record.clock import DAY, SECOND, Clock
from gapmend.record.frequency import Frequency
from gapmend.support.arrays import Bools, Ints
from gapmend.support.errors import InputError


def _moment(given: object) -> object:
    if isinstance(given, str):
        return (date if len(given) <= 10 else datetime).fromisoformat(given)
    if isinstance(given, bool) or not isinstance(given, date | int | float):
        raise ValueError("give a date, a date and time, or seconds")
    return given


Moment = Annotated[Any, BeforeValidator(_moment)]


def check_order(start: Any, end: Any, key: str, fault: str = "end comes before start") -> None:
    if start is not None and end is not None and _ticks(start)[0] > _ticks(end)[1]:
        raise InputError(f"Site file, {key}: {fault}.")


def _ticks(moment: date | float) -> tuple[int, int]:
    """The first and last nanosecond of a moment. A date alone is the whole day."""
    if not isinstance(moment, date):
        return round(moment * SECOND) - 1, round(moment * SECOND) + 1
    first = int(pd.Timestamp(moment).asm8.astype("M8[us]").astype(np.int64)) * 1000
    return first, first if isinstance(moment, datetime) else first + DAY - 1


def against(moment: date | float, clock: Clock, key: str = "") -> tuple[Bools, Bools]:
    """The rows from a moment on, and those up to it."""
    times, (first, last) = _times_like(moment, clock, key), _ticks(moment)
    return times >= first, times <= last


def occurrences(
    moment: date | float, every: Frequency | None, until: Any, clock: Clock, key: str = ""
) -> tuple[Ints, Ints]:
    """For each row, how often a recurring moment has begun by then; and how often it is over."""
    times, (first, last) = _times_like(moment, clock, key), _ticks(moment)
    if every is None:
        return (times >= first).astype(np.int64), (times > last).astype(np.int64)
    end = int(times.max(initial=first))
    if until is not None:
        _times_like(until, clock[:0], key)
        end = min(end, _ticks(until)[1])
    if every.unit == "months":
        months = range(0, (end - first) // (28 * DAY) + 1, int(every.count))
        starts = np.array([_ticks(_months_later(moment, k))[0] for k in months], dtype=np.int64)
        starts = starts[starts <= end]
        return starts.searchsorted(times, "right"), (starts + last - first).searchsorted(times)
    length = round(every.seconds(0) * SECOND)
    begun, over = (times - first) // length + 1, (times - last - 1) // length + 1
    return begun.clip(0, most := max((end - first) // length + 1, 0)), over.clip(0, most)


def _months_later(moment: Any, months: int) -> Any:
    later = pd.Timestamp(moment) + pd.DateOffset(months=months)
    return later if isinstance(moment, datetime) else later.date()


def _times_like(moment: date | float, clock: Clock, key: str) -> Ints:
    """The rows' times, counted as this moment's are."""
    has_offset = getattr(moment, "tzinfo", None) is not None
    if isinstance(moment, date) != clock.dated:
        kind = "dates" if clock.dated else "seconds"
        raise InputError(f"Site file, {key}: the record's times are {kind}, unlike {moment}.")
    if has_offset and clock.zone is None:
        raise InputError(
            f"Site file, {key}: {moment} has an offset, but the record's zone is not known. "
            "Leave the offset out, or give a timezone."
        )
    return clock.ticks if has_offset else clock.wall
