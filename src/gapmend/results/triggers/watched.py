"""The series that a trigger is held against, and what each of its values rests on."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Self

import numpy as np

from gapmend.engine.gap_table import gaps_in
from gapmend.record.channel import Trigger
from gapmend.record.codes import Reason
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Bools, Floats, Ints


class Basis(IntEnum):
    """What is known of one value and one trigger. The first four are kinds of exceedance."""

    MEASURED = 0  # a reading past the level
    SUSPECT = auto()  # a reading past it that screening doubts. It may be a flood peak
    ESTIMATED = auto()
    MISSING = auto()  # no value, or one that says nothing: excluded, stuck or wild
    SAFE = auto()  # a reading that is not past it
    IGNORED = auto()  # a spike that is not past it


@dataclass(frozen=True, eq=False)
class Watched:
    """One channel's value, stitched value or rate, at some `rows` of a filled record."""

    rows: Ints
    value: Floats
    lower: Floats
    upper: Floats
    flags: np.ndarray
    doubted: Floats  # the suspect readings that nobody has excluded; NaN elsewhere
    spikes: Bools

    def __getitem__(self, chosen: Bools) -> Self:
        return type(self)(*(each[chosen] for each in vars(self).values()))

    def bases(self, trigger: Trigger) -> Ints:
        sign, level = trigger.sign, trigger.sign * trigger.level
        measured, filled = self.flags == Flag.MEASURED, self.flags == Flag.FILLED
        cases = {
            Basis.MEASURED: measured & (sign * self.value > level),
            Basis.SAFE: measured,
            Basis.SUSPECT: sign * self.doubted > level,
            Basis.ESTIMATED: filled,
            Basis.IGNORED: self.spikes,
        }
        return np.select(list(cases.values()), list(cases), Basis.MISSING)


def watched(filled: FilledRecord, column: int, trigger: Trigger) -> Watched:
    arrays, record, on_grid = filled.arrays, filled.prepared.record, filled.prepared.grid.on_grid
    table = arrays.gap_table
    table = table[(table["channel"] == column) & (table["reason"] >= Reason.SPIKE)]
    suspects = gaps_in(table, record.bounds)
    rows, reasons = suspects.cells[0], table["reason"].to_numpy(int)[suspects.owner]
    value, flags = filled.values[:, column], filled.flags[:, column]
    lower, upper, doubted = value.copy(), value.copy(), np.full(len(value), np.nan)
    lower[on_grid], upper[on_grid] = arrays.lower[:, column], arrays.upper[:, column]
    doubted[on_grid[rows]] = np.where(
        reasons >= Reason.EXCLUDED, np.nan, record.values[rows, column]
    )
    spikes, kept = np.zeros(len(value), dtype=bool), flags == Flag.MEASURED
    spikes[on_grid[rows]] = reasons == Reason.SPIKE
    kept[on_grid] = True  # an empty cell between steps is no gap
    return Watched(np.arange(len(value)), value, lower, upper, flags, doubted, spikes)[kept]
