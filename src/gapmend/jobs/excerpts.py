"""A large record's result, made small enough to report on: each stretch of rows by its peaks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.jobs.mapped_record import MappedRecord
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.results.report_data import ReportData
from gapmend.results.summary import Summary
from gapmend.support.arrays import Floats, Ints

MOST_STRETCHES = 4000
MOST_CELLS = 1_000_000  # stretches × channels
MOST_GAPS = 1000  # for each flag, with and without a warning
UNTHINNED = 6  # runs of rows that are kept as they are; together they are as long as a chunk
# A stretch becomes a row for each of these: the cell of this flag that lies lowest, or highest.
PEAKS = [
    *((flag, -1) for flag in (Flag.MEASURED, Flag.FILLED, Flag.SUSPECT, Flag.MISSING)),
    *((flag, 1) for flag in (Flag.MEASURED, Flag.FILLED, Flag.SUSPECT)),
]


@dataclass(frozen=True)
class Cells:
    """Some rows of a fill. Each cell stands for `weights` cells with its flag."""

    rows: Ints
    numbers: Floats  # (value, lower, upper) × rows × channels
    flags: np.ndarray
    weights: Ints

    @classmethod
    def of(cls, arrays: FilledArrays, first: int, start: int, stop: int) -> Self:
        """Rows `start` to `stop` of a fill that begins with the record's row `first`."""
        own = slice(start, stop)
        numbers = np.array([arrays.values[own], arrays.lower[own], arrays.upper[own]])
        flags = arrays.flags[own].copy()
        return cls(first + start + np.arange(len(flags)), numbers, flags, np.ones(flags.shape, int))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        axes = {"rows": 0, "numbers": 1, "flags": 0, "weights": 0}
        return cls(*(np.concatenate([getattr(p, n) for p in parts], a) for n, a in axes.items()))

    def thinned(self, stretch: int) -> Self:
        """The peaks of about every `stretch` rows, at even times within them."""
        if min(stretch, len(self.rows)) <= len(PEAKS):
            return self
        parts = np.array_split(np.arange(len(self.rows)), max(len(self.rows) // stretch, 1))
        return self.joined([self._peaks(slice(rows[0], rows[-1] + 1)) for rows in parts])

    def _peaks(self, own: slice) -> Self:
        flags, (_, lower, upper) = self.flags[own], np.nan_to_num(self.numbers[:, own])
        commonest = np.argmax([(flags == flag).sum(axis=0) for flag in Flag], axis=0)
        picks, weights = [], []
        for flag, side in PEAKS:
            count = (flags == flag).sum(axis=0)
            shown = flags == np.where(count > 0, flag, commonest)
            picks.append(np.where(shown, upper if side > 0 else -lower, -np.inf).argmax(axis=0))
            weights.append(count * (side < 0))
        cells = np.array(picks), np.arange(flags.shape[1])
        rows = (
            np.linspace(self.rows[own][0], self.rows[own][-1], len(PEAKS)).round().astype(np.int64)
        )
        return type(self)(rows, self.numbers[:, own][:, *cells], flags[cells], np.array(weights))


@dataclass(frozen=True)
class Excerpt:
    """What the report needs of one or more parts, besides their summary."""

    peaks: list[Cells]
    unthinned: list[Cells]
    gaps: pd.DataFrame  # the longest

    @classmethod
    def of(cls, part: FilledRecord, first: int, rows: tuple[int, int]) -> Self:
        """The part begins with row `first`, among the record's `rows` that are reported on."""
        (start, stop), (steps, width) = rows, part.arrays.values.shape
        stretch = (stop - start) // min(MOST_STRETCHES, MOST_CELLS // width)
        peaks = Cells.of(part.arrays, first, 0, steps).thinned(stretch)
        length = ChunkSizes.of(width).rows // UNTHINNED
        marks = np.linspace(start, stop, UNTHINNED, endpoint=False).astype(int) - first
        ranges = [(max(mark, 0), min(mark + length, steps)) for mark in marks.tolist()]
        if stop - start < UNTHINNED * length:
            ranges = [(0, steps)]
        return cls(
            [peaks], [Cells.of(part.arrays, first, a, b) for a, b in ranges if a < b], part.gaps
        )

    def __add__(self, later: Self) -> Self:
        gaps = pd.concat([self.gaps, later.gaps], ignore_index=True)
        gaps = gaps.sort_values("steps", ascending=False, kind="stable")
        longest = gaps.groupby(["flag", "code", gaps["warning"] == ""]).head(MOST_GAPS)
        return type(self)(self.peaks + later.peaks, self.unthinned + later.unthinned, longest)

    def report_data(self, mapped: MappedRecord, summary: Summary) -> ReportData:
        def filled(cells: Cells, is_broken: bool) -> FilledRecord:
            prepared = mapped.at(cells.rows, summary.prepared.notes)
            breaks = np.flatnonzero((np.diff(cells.rows) > 1) & is_broken) + 1
            record = replace(prepared.record, bounds=np.union1d(prepared.record.bounds, breaks))
            (value, lower, upper), scores = cells.numbers, (summary.rehearsal, summary.by_length)
            arrays = FilledArrays(
                value, lower, upper, cells.flags, pd.DataFrame(), *scores, (), lambda *_: []
            )
            return FilledRecord(replace(prepared, record=record), arrays, summary.request)

        peaks, kept = Cells.joined(self.peaks), Cells.joined(self.unthinned)
        return ReportData(
            summary, filled(peaks, False), self.gaps, filled(kept, True), peaks.weights
        )
