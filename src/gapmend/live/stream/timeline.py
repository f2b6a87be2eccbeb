"""Which row a moment belongs to."""

from dataclasses import dataclass
from datetime import UTC, date, timedelta, tzinfo
from math import floor, isfinite
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.record.clock import SECOND, Clock
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError

EARLY = 0.1  # of a step: a reading this soon before a row's time was meant for that row


@dataclass(frozen=True)
class Timeline:
    """Row k takes the readings from `origin` + k · `step` until the next row's."""

    step: float  # seconds
    origin: int = 0  # ticks, which are nanoseconds
    dated: bool = True
    zone: tzinfo | None = UTC

    @classmethod
    def starting(cls, time: Any, step: float) -> Self:
        origin, dated, zone = _parts(time)
        return cls(step, origin, dated, zone)

    def row(self, tick: int) -> int:
        return floor((tick - self.origin) / (self.step * SECOND) + EARLY)

    def tick_at(self, time: Any) -> int:
        tick, dated, zone = _parts(time)
        if dated != self.dated or (zone is None) != (self.zone is None):
            kind = "seconds" if not self.dated else f"dates with{'' if self.zone else 'out'} a zone"
            raise InputError(f"This stream's times are {kind}, unlike {time}. Keep to one kind.")
        return tick

    def tick(self, row: int) -> int:
        return self.origin + round(row * self.step * 1e6) * 1000

    def wall_seconds(self, row: int) -> float | None:
        """A row's time on the site's clock, as `Record.origin` wants it."""
        clock = Clock(np.array([self.tick(row)]), self.dated, self.zone)
        return float(clock.wall[0] / SECOND) if self.dated else None

    def times(self, rows: Ints) -> "pd.Index[Any]":
        ticks = self.origin + np.round(rows * self.step * 1e6).astype(np.int64) * 1000
        return Clock(ticks, self.dated, self.zone).index()


def _parts(time: Any) -> tuple[int, bool, tzinfo | None]:
    """A moment's tick, whether it is a date, and its zone."""
    try:
        if isinstance(time, timedelta | np.timedelta64):
            time = pd.Timedelta(time).value / SECOND if not pd.isna(time) else np.nan
        if isinstance(time, float | int | Real) and isfinite(time):
            return round(float(time) * SECOND), False, None
        if isinstance(time, date | np.datetime64 | str):
            stamp = time if isinstance(time, pd.Timestamp) else pd.Timestamp(_unambiguous(time))
            if not pd.isna(stamp):
                return stamp.value, True, stamp.tzinfo
    except (ValueError, OverflowError):
        pass
    raise InputError(f"{time!r} is no time. Give a datetime, ISO 8601 text, or seconds.")


def _unambiguous(time: Any) -> Any:
    return pd.to_datetime(time, format="ISO8601") if isinstance(time, str) else time
