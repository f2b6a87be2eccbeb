"""One channel as the figures see it, and the change between two of its cells."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gapmend.engine.gap_table import BITS, gaps_in, of_channel, whole_extents
from gapmend.engine.offsets.sizing import shortest
from gapmend.record.channel import Channel
from gapmend.record.clock import SECOND
from gapmend.record.codes import OUT_OF_SERVICE, Code, Reason
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps
from gapmend.record.record import Flag
from gapmend.results.continuous import Steps
from gapmend.results.figures.correlation import Correlation
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Bools, Floats, Ints


class Points(NamedTuple):
    """What a change needs to know of the cells at its ends."""

    value: Floats
    below: Floats  # the reach of the cell's own interval
    above: Floats
    row: Floats  # in the whole record
    seconds: Floats
    gap_start: Floats  # of the filled gap that holds it; else its own row
    gap_length: Floats
    variance: Floats  # the squared reaches of the estimated offsets so far
    rises: Floats  # the undeclared jumps so far
    falls: Floats


def change_between(first: Points, last: Points, correlation: Correlation) -> Floats:
    """Value, lower and upper (3 × cells). An undeclared jump may or may not be movement."""
    one_gap = (last.gap_start <= first.row) & (last.row > first.row)
    alike = np.zeros(len(one_gap))
    alike[one_gap] = correlation.between((last.row - first.row)[one_gap], last.gap_length[one_gap])
    offsets = np.maximum(last.variance - first.variance, 0)

    def reach(own: Floats, other: Floats) -> Floats:
        return np.asarray(np.sqrt(own**2 + other**2 - 2 * alike * own * other + offsets))

    value = last.value - first.value
    lower = value - reach(last.below, first.above) - (last.rises - first.rises)
    upper = value + reach(last.above, first.below) + (last.falls - first.falls)
    return np.array([value, lower, upper])


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays for the rows on the grid.

    Suspect readings are left out. A few in a row are bridged by a line; more count as missing.
    """

    filled: FilledRecord
    column: int
    value: Floats  # NaN where it is missing; angles are unwrapped
    reaches: Floats  # (below, above) × rows, without the offsets'
    spikes: Floats  # how far a bridged spike, which may be real, lies from the line
    flags: np.ndarray
    in_service: Bools
    hiding: Gaps  # in which the level may jump, though no offset is known there
    gaps: Gaps  # those filled
    extents: Ints  # (start, stop) × gaps, which may lie beyond these rows

    @classmethod
    def of(cls, filled: FilledRecord, column: int) -> Self:
        arrays, channel = filled.arrays, filled.channels[column]
        table = of_channel(arrays.gap_table, column)
        runs, flags = gaps_in(table, filled.prepared.record.bounds), arrays.flags[:, column].copy()
        flag, reason = table["flag"].to_numpy(int), table["reason"].to_numpy(int)
        value, in_service = arrays.values[:, column].copy(), np.ones(len(flags), dtype=bool)
        in_service[runs[np.isin(reason, OUT_OF_SERVICE)].cells[0]] = False
        gaps, reaches = runs[flag == Flag.FILLED], np.zeros((2, len(value)))
        cells = gaps.cells
        own = np.array(
            [value[cells[0]] - arrays.lower[cells], arrays.upper[cells] - value[cells[0]]]
        )
        shared = Steps.of(filled, column).variance(cells[0]) * filled.is_stitched
        reaches[:, cells[0]] = np.sqrt(np.maximum(own**2 - shared, 0))
        readings, value = value, np.where(flags == Flag.SUSPECT, np.nan, value)
        if channel.kind == "angle":
            value[~np.isnan(value)] = np.unwrap(value[~np.isnan(value)], period=channel.turn)
        few = (flag == Flag.SUSPECT) & (runs.length <= LONGEST_SHORT_GAP) & channel.has_level
        _bridge(value, reaches, runs[few & ~np.isin(reason, OUT_OF_SERVICE)])
        spikes, rows = np.zeros(len(value)), runs[few & (reason == Reason.SPIKE)].cells[0]
        spikes[rows] = np.nan_to_num(shortest(channel, readings[rows] - value[rows]))
        extents = whole_extents(table)[:, flag == Flag.FILLED]
        hiding = _hiding(filled, column, table, runs)
        return cls(filled, column, value, reaches, spikes, flags, in_service, hiding, gaps, extents)

    @property
    def channel(self) -> Channel:
        return self.filled.channels[self.column]

    @property
    def correlation(self) -> Correlation:
        return Correlation.of(self.filled.arrays.by_length, self.column)

    def shared_reach(self) -> Floats:
        """That of the offsets, by which all of a stitched series' later cells err together."""
        variance = Steps.of(self.filled, self.column).variance(np.arange(len(self.value)))
        return np.sqrt(variance * self.filled.is_stitched)

    def points(self, rows: Ints) -> Points:
        filled, spikes = self.filled, self.spikes[rows]
        start, length = rows.copy(), np.zeros(len(rows))
        inside = self.flags[rows] == Flag.FILLED
        extents = self.extents[:, self.gaps.start.searchsorted(rows[inside], "right") - 1]
        start[inside], length[inside] = extents[0], extents[1] - extents[0]
        jumps, grid = Steps.of(filled, self.column, undeclared=True), filled.prepared.grid
        return Points(
            self.value[rows],
            self.reaches[0, rows] + np.maximum(-spikes, 0),
            self.reaches[1, rows] + np.maximum(spikes, 0),
            (rows + filled.first_row).astype(np.float64),
            grid.clock.ticks[grid.on_grid[rows]] / SECOND,
            (start + filled.first_row).astype(np.float64),
            length,
            Steps.of(filled, self.column).variance(rows),
            jumps.so_far(jumps.sizes.clip(0), rows),
            jumps.so_far((-jumps.sizes).clip(0), rows),
        )


def _hiding(filled: FilledRecord, column: int, table: pd.DataFrame, runs: Gaps) -> Gaps:
    known = np.array([each.row for each in filled.offsets if each.channel == column], np.int64)
    start, stop = whole_extents(table) + filled.first_row
    doubted = table["checks"].to_numpy(int) & BITS[Code.JUMP_IN_GAP] > 0
    return runs[doubted & (known.searchsorted(start) == known.searchsorted(stop, "right"))]


def _bridge(value: Floats, reaches: Floats, runs: Gaps) -> None:
    """In place. The line is as unsure as its ends differ, and as the channel changes nearby."""
    if not len(runs):
        return
    near = np.stack([runs.start - 2, runs.start - 1, runs.stop, runs.stop + 1])
    beyond, left, right, further = value[near.clip(0, len(value) - 1)]
    left, right = np.where(runs.leading, right, left), np.where(runs.trailing, left, right)
    changes = np.abs([left - beyond, right - left, further - right])
    rows, own = runs.cells[0], runs.owner
    share = (rows - runs.start[own] + 1) / (runs.length[own] + 1)
    value[rows] = left[own] + share * (right - left)[own]
    reaches[:, rows] = np.fmax.reduce(changes, initial=0)[own]
