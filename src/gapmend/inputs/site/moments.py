"""The times that a site file states, and the rows that they mean."""

from datetime import date, datetime
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from gapmend.record.clock import DAY, SECOND, Clock
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError


def _moment(given: object) -> object:
    if isinstance(given, str):
        return (date if len(given) <= 10 else datetime).fromisoformat(given)
    if isinstance(given, bool) or not isinstance(given, date | int | float):
        raise ValueError("give a date, a date and time, or seconds")
    return given


Moment = Annotated[Any, BeforeValidator(_moment)]


def check_order(start: Any, end: Any, key: str) -> None:
    if start is not None and end is not None and _ticks(start)[0] > _ticks(end)[1]:
        raise InputError(f"Site file, {key}: end comes before start.")


def _ticks(moment: date | float) -> tuple[int, int]:
    """The first and last nanosecond of a moment. A date alone is the whole day."""
    if not isinstance(moment, date):
        return round(moment * SECOND) - 1, round(moment * SECOND) + 1
    first = int(pd.Timestamp(moment).asm8.astype("M8[us]").astype(np.int64)) * 1000
    return first, first if isinstance(moment, datetime) else first + DAY - 1


def against(moment: date | float, clock: Clock, key: str = "") -> tuple[Bools, Bools]:
    """The rows from a moment on, and those up to it."""
    has_offset = getattr(moment, "tzinfo", None) is not None
    if isinstance(moment, date) != clock.dated:
        kind = "dates" if clock.dated else "seconds"
        raise InputError(f"Site file, {key}: the record's times are {kind}, unlike {moment}.")
    if has_offset and clock.zone is None:
        raise InputError(
            f"Site file, {key}: {moment} has an offset, but the record's zone is not known. "
            "Leave the offset out, or give a timezone."
        )
    times, (first, last) = clock.ticks if has_offset else clock.wall, _ticks(moment)
    return times >= first, times <= last
