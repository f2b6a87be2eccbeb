"""Put any range of a large record's rows together from the chunks' results."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_fill import ChunkNotes, ChunkResult
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import FATE, PLACE, compact, in_gap_order, overlapping, revise
from gapmend.record.record import Flag
from gapmend.support.arrays import Floats, Ints
from gapmend.support.compute import side_by_side


@dataclass(frozen=True)
class Stitcher:
    """The chunk results of a record, in memory or as scratch files."""

    results: tuple[tuple[int, int, ChunkResult | Path], ...]  # after the rows that each touches
    across: pd.DataFrame  # the gaps that belong to no one chunk
    long: pd.DataFrame  # what became of the long gaps
    replaces: bool  # suspect readings
    notes: ChunkNotes  # for the whole record

    def touching(self, start: int, stop: int) -> Self:
        results = tuple(each for each in self.results if each[0] < stop and each[1] > start)
        across, long = (overlapping(each, start, stop) for each in (self.across, self.long))
        return replace(self, results=results, across=across, long=long)

    def filled_arrays(self, readings: Floats, first: int) -> FilledArrays:
        """For `readings`, the record's rows from `first` on. Gaps may reach beyond them."""
        stop = first + len(readings)
        near = self.touching(first, stop)
        results = [ChunkResult.load(p) if isinstance(p, Path) else p for *_, p in near.results]
        arrays = side_by_side(np.ndarray.copy, [readings] * len(results[0].numbers))
        flags = np.isnan(readings) * np.int8(Flag.MISSING)

        def put(result: ChunkResult) -> None:
            inside = (result.rows >= first) & (result.rows < stop)
            cells = result.rows[inside] - first, result.columns[inside]
            flags[cells] = result.flags[inside]
            for array, numbers in zip(arrays, result.numbers, strict=True):
                array[cells] = numbers[inside]

        side_by_side(put, results)
        left = near.long[near.long["flag"] == Flag.MISSING]
        for column, start, end in left[PLACE].to_numpy(int):  # some were withdrawn once filled
            own = np.s_[max(start - first, 0) : end - first, column]
            flags[own] = np.where(np.isnan(readings[own]), Flag.MISSING, Flag.SUSPECT)
            for array in arrays:
                array[own] = readings[own]
        tables = [each.gap_table for each in results]
        table = in_gap_order(
            [overlapping(each, first, stop) for each in (compact(near.across), *tables)]
        )
        table = table.assign(start=table["start"] - first, stop=table["stop"] - first)
        self._tell_of_long_gaps(table)
        (values, lower, upper, *drawn), notes = arrays, self.notes
        told = table, notes.rehearsal, notes.by_length, notes.findings
        return FilledArrays(values, lower, upper, flags, *told, lambda *_: drawn)

    def _tell_of_long_gaps(self, table: pd.DataFrame) -> None:
        """The chunks listed their shares of them as if none were filled."""
        labels = table.pop("long")
        own = table[labels >= 0].astype({"detail": object})
        if own.empty:
            return
        told = self.long.loc[labels[own.index]].set_axis(own.index)
        lost = own["flag"] == Flag.MISSING
        revise(told, ~lost, reason=own["reason"], detail=own["detail"])
        changed = told[lost | (self.replaces & (told["flag"] == Flag.FILLED))]
        revise(table, own.index, kind=told["kind"])
        revise(table, changed.index, **{name: changed[name] for name in FATE})


def joined_gaps(table: pd.DataFrame, bounds: Ints) -> pd.DataFrame:
    """Rows that meet where two chunks do, as one."""
    before, alike = table.shift(), ["channel", "flag", "reason", "detail"]
    goes_on = (table[alike] == before[alike]).all(axis=1) & (table["start"] == before["stop"])
    opens = ~goes_on | table["start"].isin(bounds)
    return table[opens].assign(stop=table.groupby(opens.cumsum())["stop"].max().to_numpy())
