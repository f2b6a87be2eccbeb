"""A large record's result, made small enough to report on: each stretch of rows by its peaks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_fill import Remarks
from gapmend.engine.chunked.chunk_sizes import ChunkSizes, screened
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.inputs.prepared import Prepared
from gapmend.jobs.disk_cache import DiskCache
from gapmend.record.channel import Channel
from gapmend.record.record import Flag
from gapmend.results.channel_stats import joint_channel_stats, silences
from gapmend.results.period import Period
from gapmend.results.result import Result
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
    def of(cls, filled_arrays: FilledArrays, first: int, start: int, stop: int) -> Self:
        """Rows `start` to `stop` of a fill that begins with the record's row `first`."""
        own = slice(start, stop)
        numbers = np.array(
            [filled_arrays.values[own], filled_arrays.lower[own], filled_arrays.upper[own]]
        )
        flags = filled_arrays.flags[own].copy()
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
class ReportData:
    """What the report needs of one or more parts."""

    peaks: list[Cells]
    unthinned: list[Cells]
    channels: tuple[Channel, ...]
    channel_stats: pd.DataFrame
    gaps: pd.DataFrame  # the longest, with their channels' positions as `column`

    @classmethod
    def of(cls, part: Result, gaps: pd.DataFrame, first: int, rows: tuple[int, int]) -> Self:
        """The part begins with row `first`, among the record's `rows` that are reported on."""
        (start, stop), (steps, width) = rows, part.filled_arrays.values.shape
        stretch = (stop - start) // min(MOST_STRETCHES, MOST_CELLS // width)
        peaks = Cells.of(part.filled_arrays, first, 0, steps).thinned(stretch)
        length = ChunkSizes.of(width).rows // UNTHINNED
        marks = np.linspace(start, stop, UNTHINNED, endpoint=False).astype(int) - first
        ranges = [(max(mark, 0), min(mark + length, steps)) for mark in marks.tolist()]
        if stop - start < UNTHINNED * length:
            ranges = [(0, steps)]
        unthinned = [Cells.of(part.filled_arrays, first, a, b) for a, b in ranges if a < b]
        return cls([peaks], unthinned, part.prepared.record.channels, part.channels, gaps)

    def then(self, later: Self) -> Self:
        gaps = pd.concat([self.gaps, later.gaps], ignore_index=True)
        fillable = np.array([each.fillable for each in self.channels])[gaps["column"]]
        longest = gaps.assign(fillable=fillable, plain=gaps["warning"] == "").sort_values(
            ["steps", "column"], ascending=[False, True], kind="stable"
        )
        kept = longest.groupby(["fillable", "flag", "plain"]).head(MOST_GAPS).index
        return type(self)(
            self.peaks + later.peaks,
            self.unthinned + later.unthinned,
            self.channels,
            joint_channel_stats(self.channel_stats, later.channel_stats, self.channels),
            gaps.loc[kept],
        )


def sketched(
    report_data: ReportData,
    account: Summary,
    cache: DiskCache,
    said: Remarks,
    period: Period | None,
    rows: tuple[int, int],
) -> Result:
    """A result whose rows are the peaks, but whose tables and figures are of the whole."""
    mapped = replace(cache.mapped, outline=replace(cache.mapped.outline, channels=account.channels))
    gaps = report_data.gaps.sort_values(["column", "start"], ignore_index=True)
    runs = pd.DataFrame({"channel": gaps.pop("column")})
    scores = [
        table.assign(channel=np.take(cache.order, table["channel"].to_numpy(int)))
        for table in (said.rehearsal, said.by_length)
    ]

    def result(cells: Cells, prepared: Prepared) -> Result:
        value, lower, upper = cells.numbers
        filled_arrays = FilledArrays(
            value, lower, upper, cells.flags, runs, scores[0], scores[1], (), _no_draws
        )
        return Result(prepared, filled_arrays, account.policy, period=period, weights=cells.weights)

    peaks, kept = Cells.joined(report_data.peaks), Cells.joined(report_data.unthinned)
    whole = result(peaks, mapped.schedule(cache.notes))
    stretches = mapped.at(kept.rows, cache.notes)
    bounds = np.union1d(stretches.record.bounds, np.flatnonzero(np.diff(kept.rows) > 1) + 1)
    unthinned = result(kept, replace(stretches, record=replace(stretches.record, bounds=bounds)))
    sketch = result(peaks, mapped.at(peaks.rows, cache.notes))
    sketch = replace(sketch, history=whole, unthinned=unthinned)
    silent: float = sum(steps for *_, steps in silences(sketch))
    if "bursts" in cache.notes or not mapped.outline.step:  # counted at the schedule's thin pace
        silent *= cache.starts[-1] / len(whole.prepared.record)
    channel_stats = _with_last_readings(report_data.channel_stats, cache, rows[0])
    channel_stats["availability"] = channel_stats["measured"] / (account.steps + silent)
    # These would otherwise be worked out from its rows, and cached.
    vars(sketch).update(
        account=account, warnings=account.warnings, channels=channel_stats, gaps=gaps
    )
    return sketch


def _no_draws(count: int, seed: int) -> list[Floats]:
    return []


def _with_last_readings(channel_stats: pd.DataFrame, cache: DiskCache, before: int) -> pd.DataFrame:
    """A channel that is silent in a period was last read before it."""
    rows, length = channel_stats.to_dict("records"), ChunkSizes.of(len(channel_stats)).rows
    for column, row in zip(np.argsort(cache.order).tolist(), rows, strict=True):
        for stop in range(before, 0, -length) if pd.isna(row["last"]) else ():
            whole, start = cache.mapped(), max(stop - length, 0)
            read = start + np.flatnonzero(screened(whole, column, start, stop).record.known)
            if len(read):
                row["last"] = whole.values[read[-1], column]
                row["last_time"] = cache.mapped.times(read)[-1]
                break
    return pd.DataFrame(rows)
