"""The stitched series: a fill with the offsets at its events taken out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import in_gap_order, revise
from gapmend.engine.offsets.events import Offset
from gapmend.record.channel import Channel
from gapmend.record.codes import Reason
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Floats, Ints

# The summary, the triggers and the figures all ask for it.
_stitched: WeakKeyDictionary[FilledRecord, FilledRecord] = WeakKeyDictionary()


@dataclass(frozen=True)
class Steps:
    """One channel's offsets, for the rows of one `FilledRecord`."""

    offsets: tuple[Offset, ...]
    restarts: Ints  # the first row of each run

    @classmethod
    def of(cls, filled: FilledRecord, column: int, undeclared: bool = False) -> Self:
        record = filled.prepared.record
        own = (
            each.moved(-filled.first_row)
            for each in filled.offsets
            if each.channel == column and (each.basis == "undeclared") == undeclared
        )
        return cls(tuple(own), record.bounds[:-1] if record.runs else record.bounds[:0])

    @property
    def sizes(self) -> Floats:
        return np.array([each.size for each in self.offsets], dtype=np.float64)

    @property
    def reaches(self) -> Floats:
        return np.array([each.reach for each in self.offsets], dtype=np.float64)

    def variance(self, rows: Ints) -> Floats:
        """For each row, the squared reaches of the offsets up to it."""
        return self.so_far(self.reaches**2, rows).clip(0)

    def so_far(self, amounts: Floats, rows: Ints) -> Floats:
        """For each row, the sum of an amount for each offset up to it in its run."""
        places = np.array([each.row for each in self.offsets], dtype=np.int64)
        sums = np.append(0.0, np.cumsum(amounts))
        reached: Floats = sums[places.searchsorted(rows, "right")]
        if not len(self.restarts):
            return reached
        first = self.restarts[self.restarts.searchsorted(rows, "right") - 1]
        return np.asarray(reached - sums[places.searchsorted(first)])


def stitched(filled: FilledRecord) -> FilledRecord:
    """For a whole record, a period or a part. Levels stay as they were before the first event."""
    if filled.is_stitched or all(each.basis == "undeclared" for each in filled.offsets):
        return filled
    if filled not in _stitched:
        cut = filled.cut
        _stitched[filled] = stitched(cut[1]).within(cut[0]) if cut else _stitch(filled)
    return _stitched[filled]


def _stitch(filled: FilledRecord) -> FilledRecord:
    if filled.clocks:
        clocks = tuple(map(stitched, filled.clocks))
        arrays = FilledRecord.on_clocks(filled.prepared, clocks, filled.request).arrays
        return replace(filled, arrays=arrays, clocks=clocks, is_stitched=True)
    handovers = [
        each.moved(-filled.first_row) for each in filled.offsets if each.continues is not None
    ]
    columns = sorted({each.channel for each in filled.offsets if each.basis != "undeclared"})
    steps = {column: Steps.of(filled, column) for column in columns}
    arrays, spans, earlier = _stitched_cells(filled, handovers, steps), filled.spans, filled.earlier
    if handovers:
        table = _spliced_gaps(arrays.gap_table, handovers)
        source, arrays = table.pop("source"), replace(arrays, gap_table=table)
        spans = None if spans is None else spans.iloc[source].reset_index(drop=True)
    draws = _Draws(filled.arrays, arrays, handovers, steps, filled.request.policy.level)
    return replace(
        filled,
        arrays=replace(arrays, draws=draws),
        spans=spans,
        between_steps=_between_steps(filled, handovers, steps, arrays.values),
        earlier=earlier and (lambda first, last: stitched(earlier(first, last))),
        is_stitched=True,
    )


def _stitched_cells(
    filled: FilledRecord, handovers: Sequence[Offset], steps: dict[int, Steps]
) -> FilledArrays:
    plain, rows = filled.arrays, np.arange(len(filled.arrays.values))
    value, lower, upper, flags = (
        _spliced(each, handovers, rows)
        for each in (plain.values, plain.lower, plain.upper, plain.flags)
    )
    for k, own in steps.items():
        numbers = np.array([value[:, k], lower[:, k], upper[:, k]])
        value[:, k], lower[:, k], upper[:, k] = _levelled(numbers, own, filled.channels[k])
    return replace(plain, values=value, lower=lower, upper=upper, flags=flags)


def _spliced(array: np.ndarray, handovers: Sequence[Offset], rows: Ints) -> np.ndarray:
    """A copy, in which each new sensor's column has the old one's cells before it took over."""
    array = array.copy()
    for each in handovers:
        array[rows < each.row, each.channel] = array[rows < each.row, each.continues]
    return array


def _spliced_gaps(table: pd.DataFrame, handovers: Sequence[Offset]) -> pd.DataFrame:
    """Likewise for the gap table, with the `source` of each of its rows."""
    table = table.assign(source=np.arange(len(table)))
    for each in handovers:
        old = table[(table["channel"] == each.continues) & (table["start"] < each.row)]
        new = table[(table["channel"] == each.channel) & (table["stop"] > each.row)]
        old = old.assign(channel=each.channel, stop=old["stop"].clip(upper=each.row))
        own = pd.concat([old, new.assign(start=new["start"].clip(lower=each.row))])
        lost = (own["start"] > each.ends[0]) & (own["stop"] <= each.ends[1])
        revise(own, (lost & (own["flag"] == Flag.MISSING)).to_numpy(), reason=Reason.HANDOVER)
        table = in_gap_order([table[table["channel"] != each.channel], own])
    return table


def _levelled(numbers: Floats, steps: Steps, channel: Channel) -> Floats:
    """One channel's values, lower and upper bounds (3 × rows), without its offsets."""
    value, rows = numbers[0], np.arange(numbers.shape[1])
    reaches = np.array([value - numbers[1], numbers[2] - value])
    for each in steps.offsets:
        if each.size and each.continues is None:
            # In the gap that holds it, the fill's interval spans both levels.
            gap = np.s_[:, max(each.ends[0] + 1, 0) : max(each.ends[1], 0)]
            early = np.minimum((rows[gap[1]] - each.ends[0]) / (each.row - each.ends[0]), 1)
            own = np.hypot(reaches[gap].min(axis=0), each.reach * np.sqrt(early) * (early < 1))
            reaches[gap] = np.where(reaches[gap].max(axis=0) > 0, own, reaches[gap])
    shift = steps.so_far(steps.sizes, rows)
    value = value - shift
    if channel.kind == "angle":
        start = -channel.turn / 2 if (numbers[0] < 0).any() else 0.0
        value = np.where(shift != 0, (value - start) % channel.turn + start, value)
    reaches = np.hypot(reaches, np.sqrt(steps.variance(rows)))
    return np.array([value, value - reaches[0], value + reaches[1]])


def _between_steps(
    filled: FilledRecord, handovers: Sequence[Offset], steps: dict[int, Steps], values: Floats
) -> Floats | None:
    """The readings off the grid. One beside an event is at the level that it lies nearer to."""
    grid = filled.prepared.grid
    if not len(extra := np.setdiff1d(np.arange(len(grid)), grid.on_grid)):
        return None
    rows = grid.on_grid.searchsorted(extra) - 1
    readings = _spliced(filled.values[extra], handovers, rows)
    for column, own in steps.items():
        old, new = (readings[:, column] - own.so_far(own.sizes, rows + k) for k in (0, 1))
        beside = values[rows.clip(0), column]
        readings[:, column] = np.where(np.abs(new - beside) < np.abs(old - beside), new, old)
    return readings


@dataclass(frozen=True)
class _Draws:
    """The fill's draws, stitched. Each also has its own error in every estimated offset."""

    plain: FilledArrays
    arrays: FilledArrays
    handovers: Sequence[Offset]
    steps: dict[int, Steps]
    level: float

    def __call__(self, count: int, seed: int) -> list[Floats]:
        rng, rows = np.random.default_rng([seed, 3]), np.arange(len(self.plain.values))
        value, lower, upper, *drawn = (
            _spliced(each, self.handovers, rows)
            for each in (
                self.plain.values,
                self.plain.lower,
                self.plain.upper,
                *self.plain.draws(count, seed),
            )
        )
        bounds = self.arrays.lower, self.arrays.upper
        sigmas = NormalDist().inv_cdf((1 + self.level) / 2)
        for draw in drawn:
            for k, own in self.steps.items():
                away, levelled = draw[:, k] - value[:, k], self.arrays.values[:, k]
                was = np.where(away < 0, value[:, k] - lower[:, k], upper[:, k] - value[:, k])
                now = np.abs(np.where(away < 0, *(each[:, k] for each in bounds)) - levelled)
                away *= np.minimum(now / np.fmax(was, 1e-300), 1)
                errors = own.reaches / sigmas * rng.standard_normal(len(own.offsets))
                draw[:, k] = levelled + away + own.so_far(errors, rows)
        return drawn
