"""Fill a large record chunk by chunk, and stitch any range of its rows together."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_fill import PLACE, TEXTS, Chunk, ChunkResult, Remarks, fill_chunk
from gapmend.engine.chunked.chunk_sizes import ChunkSizes, Opener
from gapmend.engine.chunked.long_faults import faults_in
from gapmend.engine.chunked.long_gaps import LongGaps, revise
from gapmend.engine.chunked.refit_windows import REFIT_CHUNKS, RefittableModel
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.filling import REPLACES
from gapmend.engine.model import Model
from gapmend.engine.policy import Policy
from gapmend.methods.contract import Recipe
from gapmend.record.record import Flag, Record, Ruling
from gapmend.support.arrays import Floats
from gapmend.support.workers import Workers, threads


@dataclass(frozen=True)
class Stitcher:
    """The chunk results of a record, in memory or as scratch files."""

    results: tuple[
        tuple[int, int, ChunkResult | Path], ...
    ]  # after the range of rows that each touches
    across: pd.DataFrame  # the runs that belong to no one chunk
    long: pd.DataFrame  # what became of the long gaps
    replaces: bool  # suspect readings
    remarks: Remarks  # for the whole record

    def touching(self, start: int, stop: int) -> Self:
        results = tuple(each for each in self.results if each[0] < stop and each[1] > start)
        across, long = (_overlapping(runs, start, stop) for runs in (self.across, self.long))
        return replace(self, results=results, across=across, long=long)

    def filled_arrays(self, readings: Floats, first: int) -> FilledArrays:
        """For `readings`, the record's rows from `first` on. Runs may reach beyond them."""
        stop = first + len(readings)
        near = self.touching(first, stop)
        results = [ChunkResult.load(p) if isinstance(p, Path) else p for *_, p in near.results]
        arrays = [readings.copy() for _ in results[0].numbers]
        flags = np.where(np.isnan(readings), np.int8(Flag.MISSING), np.int8(Flag.MEASURED))
        for result in results:
            inside = (result.rows >= first) & (result.rows < stop)
            cells = result.rows[inside] - first, result.columns[inside]
            flags[cells] = result.flags[inside]
            for array, numbers in zip(arrays, result.numbers, strict=True):
                array[cells] = numbers[inside]
        left = near.long[near.long["flag"] == Flag.MISSING]
        for start, end, column in left[PLACE].to_numpy(int):  # some were withdrawn once filled
            own = np.s_[max(start - first, 0) : end - first, column]
            flags[own] = np.where(np.isnan(readings[own]), Flag.MISSING, Flag.SUSPECT)
            for array in arrays:
                array[own] = readings[own]
        tables = [near.across, *(_overlapping(result.runs, first, stop) for result in results)]
        runs = _in_order([table.astype(dict.fromkeys(TEXTS, object)) for table in tables])
        runs[["start", "stop"]] -= first
        self._tell_of_long_gaps(runs)
        said = self.remarks
        values, lower, upper, *drawn = arrays
        scores = said.rehearsal, said.by_length
        return FilledArrays(
            values, lower, upper, flags, runs, *scores, said.warnings, lambda *_: drawn
        )

    def _tell_of_long_gaps(self, runs: pd.DataFrame) -> None:
        """The chunks listed their runs as if none were filled."""
        labels = runs.pop("long")
        own = runs[labels >= 0]
        told = self.long.loc[labels[own.index]].set_axis(own.index)
        lost = own["flag"] == Flag.MISSING
        told["reason"] = told["reason"].where(lost, REPLACES + own["reason"])
        changed = told[lost | (self.replaces & (told["flag"] == Flag.FILLED))]
        revise(runs, own.index, {"kind": told["kind"]})
        revise(runs, changed.index, {name: changed[name] for name in ("flag", *TEXTS)})


@dataclass(frozen=True)
class ChunkPlan:
    """Everything that is settled before the chunks are filled."""

    chunks: tuple[Chunk, ...]
    long: LongGaps

    @classmethod
    def plan(
        cls,
        source: Opener,
        request: tuple[Recipe, Policy, int],
        workers: Workers,
        model: Model | None = None,
        rows: tuple[int, int] | None = None,
    ) -> Self:
        """Fit as `request` (recipe, policy, seed) asks, unless a saved `model` is given.

        If only some `rows` are wanted, the chunks that do not bear on them are left out.
        """
        sizes, policy = ChunkSizes.of(len(source().channels)), request[1]
        scan = Scan.of(source, policy, sizes, workers)
        if faults := faults_in(source(), scan, sizes):
            source = partial(_with_faults, source, faults)
            scan = Scan.of(source, policy, sizes, workers)
        long = LongGaps.of(source(), scan, request, model.longest_gap if model else 0)
        refittable = (
            RefittableModel(model, saved=True)
            if model
            else RefittableModel.of(source(), scan, request)
        )
        steps = int(scan.cuts[-1])
        count = max(round(steps / sizes.rows / REFIT_CHUNKS), 1)
        starts = scan.cuts[np.searchsorted(scan.cuts, np.arange(count) * steps // count)]
        # A gap is filled by the chunk that it starts in, and a long one is judged whole.
        low, high = rows or (0, steps)
        near = long.touching(low, high)
        low = min([low - sizes.reach, *near.runs["start"][list(near.trends)]])
        high = max([high, *near.runs["stop"][list(near.trends)]])
        spans = pairwise([*starts.tolist(), steps])
        windows = [(a, b, scan.landmarks(a, b)) for a, b in spans if a < high and b > low]
        learners = [refittable] * len(windows)
        if count > 1 and refittable.followers:
            refit = partial(refittable.refitted_on, source)
            learners = list(workers.map(refit, windows, "Refitting", len(windows)))
        chunks = [
            Chunk(source, start, stop, sizes, own, policy, long, (0, 0))
            for (first, last, _), own in zip(windows, learners, strict=True)
            for start, stop in pairwise(scan.cuts.tolist())
            if first <= start < last and start < high and stop > low
        ]
        return cls(tuple(chunks), long)

    def carry_out(
        self, workers: Workers, draws: tuple[int, int] = (0, 0), folder: Path | None = None
    ) -> Stitcher:
        """Fill every chunk. With a `folder`, the chunk results wait there and not in memory."""
        drawn, near = self.long.drawn(*draws), self.chunks[0].sizes.rows
        chunks = [
            replace(chunk, draws=draws, long=drawn.touching(chunk.start - near, chunk.stop + near))
            for chunk in self.chunks
        ]
        done = list(workers.map(partial(_filled, folder), chunks, "Filling", len(chunks)))
        remarks = [said for _, said in done]
        long = self.long.judged(each for said in remarks for each in said.extents)
        across = _joined(_in_order([said.open_runs for said in remarks]), chunks[0].source())
        results = tuple(
            (chunk.start, said.reached, result)
            for chunk, (result, said) in zip(chunks, done, strict=True)
        )
        overall = replace(
            remarks[0],
            filled_in={column for said in remarks for column in said.filled_in},
            warnings=merged_warnings([said.warnings for said in remarks]),
        )
        return Stitcher(results, across, long, chunks[0].policy.replace_suspects, overall)


def fill_in_chunks(
    record: Record, request: tuple[Recipe, Policy, int], model: Model | None = None
) -> FilledArrays:
    """Fill a large record that is in memory, on all cores."""
    with threads() as workers:
        work = ChunkPlan.plan(lambda: record, request, workers, model)
        filled_arrays = work.carry_out(workers).filled_arrays(record.values, 0)

    def draws(count: int, seed: int) -> list[Floats]:
        with threads() as workers:
            return (
                work.carry_out(workers, (count, seed)).filled_arrays(record.values, 0).draws(0, 0)
            )

    return replace(filled_arrays, draws=draws)


def merged_warnings(said: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The chunks' warnings, with one for all that differ only in a count or a place."""
    alike: dict[str, list[str]] = {}
    for warning in (each for own in said for each in own):
        alike.setdefault(re.sub(r"(?<![\w])\d[\d,.]*", "", warning), []).append(warning)
    return tuple(
        first
        if not rest or (len(rest) + 1 == len(said) and set(rest) == {first})
        else f"{first} So too in {len(rest)} more of the record's {len(said)} chunks."
        for first, *rest in alike.values()
    )


def _with_faults(source: Opener, faults: tuple[Ruling, ...]) -> Record:
    whole = source()
    return replace(whole, rulings=(*faults, *whole.rulings))


def _filled(folder: Path | None, chunk: Chunk) -> tuple[ChunkResult | Path, Remarks]:
    result, remarks = fill_chunk(chunk)
    if folder is None:
        return result, remarks
    path = folder / f"chunk-{chunk.start}"
    result.save(path)
    return path, remarks


def _overlapping(runs: pd.DataFrame, start: int, stop: int) -> pd.DataFrame:
    return runs[(runs["start"] < stop) & (runs["stop"] > start)]


def _in_order(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).sort_values(["channel", "start"], ignore_index=True)


def _joined(runs: pd.DataFrame, whole: Record) -> pd.DataFrame:
    """Runs that meet where two chunks do, as one."""
    before, alike = runs.shift(), ["channel", "flag", "reason"]
    goes_on = (runs[alike] == before[alike]).all(axis=1) & (runs["start"] == before["stop"])
    opens = ~goes_on | runs["start"].isin(whole.bounds)
    return runs[opens].assign(stop=runs.groupby(opens.cumsum())["stop"].max().to_numpy())
