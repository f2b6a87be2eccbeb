"""The series that a trigger is held against, and what each of its values rests on."""

from dataclasses import dataclass, replace
from enum import IntEnum, auto
from typing import Self

import numpy as np

from gapmend.engine.gap_table import gaps_in, of_channel
from gapmend.record.channel import Trigger
from gapmend.record.codes import OUT_OF_SERVICE, Reason
from gapmend.record.record import Flag
from gapmend.results.continuous import Steps, stitched
from gapmend.results.figures.trailing import trailing_rate
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Bools, Floats, Ints

DOUBT = 3.0  # reaches of an estimated offset; nearer to a level, a reading settles nothing
DOUBTED = (Reason.SPIKE, Reason.WILD, Reason.STUCK, Reason.OUT_OF_BOUNDS)


class Basis(IntEnum):
    """What is known of one value and one trigger. The first four are kinds of exceedance."""

    MEASURED = 0  # a reading past the level
    SUSPECT = auto()  # a reading past it that screening doubts. It may be a flood peak
    ESTIMATED = auto()
    MISSING = auto()  # no value, or one that says nothing: excluded, stuck or wild
    SAFE = auto()  # a reading that is not past it
    IGNORED = auto()  # a spike that is not past it, or a sensor out of service


@dataclass(frozen=True, eq=False)
class Watched:
    """One channel's value, stitched value or rate, at some `rows` of a filled record."""

    rows: Ints
    value: Floats
    lower: Floats
    upper: Floats
    shared: Floats  # the reach that estimated offsets give to the interval
    flags: np.ndarray
    doubted: Floats  # the suspect readings that nobody has excluded; NaN elsewhere
    ignored: Bools

    def __getitem__(self, chosen: Bools | Ints) -> Self:
        return type(self)(*(each[chosen] for each in vars(self).values()))

    def bases(self, trigger: Trigger) -> Ints:
        excess = trigger.sign * (self.value - trigger.level)
        measured = self.flags == Flag.MEASURED
        sure = measured & (np.abs(excess) >= DOUBT * self.shared)
        cases = {
            Basis.MEASURED: sure & (excess > 0),
            Basis.SAFE: sure,
            Basis.SUSPECT: trigger.sign * (self.doubted - trigger.level) > 0,
            Basis.ESTIMATED: measured | (self.flags == Flag.FILLED),
            Basis.IGNORED: self.ignored,
        }
        return np.select(list(cases.values()), list(cases), Basis.MISSING)


def watched(filled: FilledRecord, column: int, trigger: Trigger) -> Watched:
    shown, on_grid = (
        filled if trigger.on == "value" else stitched(filled),
        filled.prepared.grid.on_grid,
    )
    series = _values(shown, filled, column)
    if trigger.over:
        return _rates(series[on_grid], filled, column, trigger.over.amount)
    kept = series.flags == Flag.MEASURED
    kept[on_grid] = True  # an empty cell between steps is no gap
    return series[kept]


def _values(shown: FilledRecord, plain: FilledRecord, column: int) -> Watched:
    """For every row of `shown`, which is `plain` or its stitched form."""
    arrays, record, on_grid = shown.arrays, plain.prepared.record, plain.prepared.grid.on_grid
    value, flags = shown.values[:, column], shown.flags[:, column]
    table = of_channel(arrays.gap_table, column)
    gaps, reasons = gaps_in(table, record.bounds), np.zeros(len(value), dtype=np.int8)
    reasons[on_grid[gaps.cells[0]]] = table["reason"].to_numpy(int)[gaps.owner]
    every, shared = np.arange(len(value)), np.zeros(len(value))
    if shown.is_stitched:
        before = on_grid.searchsorted(every, "right") - 1
        shared = np.sqrt(Steps.of(shown, column).variance(before.clip(0)))
    lower, upper, readings = value - shared, value + shared, value.copy()
    lower[on_grid], upper[on_grid] = arrays.lower[:, column], arrays.upper[:, column]
    # Where an estimate has replaced a suspect reading, this is how far that lay from it.
    readings[on_grid] += np.nan_to_num(record.values[:, column] - plain.arrays.values[:, column])
    doubted = np.where(np.isin(reasons, DOUBTED), readings, np.nan)
    ignored = np.isin(reasons, (Reason.SPIKE, *OUT_OF_SERVICE))
    return Watched(every, value, lower, upper, shared, flags, doubted, ignored)


def _rates(values: Watched, filled: FilledRecord, column: int, seconds: float) -> Watched:
    """A spike is bridged, and widens the interval. A jump that nobody declared counts as read."""
    (rate, lower, upper), measured = trailing_rate(filled, column, seconds)
    flags = np.select([np.isnan(rate), measured], [Flag.MISSING, Flag.MEASURED], Flag.FILLED)
    shared = np.where(measured, np.minimum(rate - lower, upper - rate), 0)
    numbers = {"value": rate, "lower": lower, "upper": upper, "shared": shared, "flags": flags}
    return replace(values, **numbers, doubted=np.full(len(rate), np.nan))
