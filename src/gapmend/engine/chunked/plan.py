"""Settle how a record is cut into chunks and what fills them, then fill them side by side."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from gapmend.engine.chunked.chunk_fill import Chunk, ChunkNotes, ChunkResult, fill_chunk
from gapmend.engine.chunked.chunk_sizes import ChunkSizes, Opener, is_large
from gapmend.engine.chunked.long_faults import faults_in
from gapmend.engine.chunked.long_gaps import LongGaps
from gapmend.engine.chunked.refit_windows import REFIT_CHUNKS, RefittableModel
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.chunked.stitching import Stitcher, joined_gaps
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import in_gap_order
from gapmend.engine.health.drifting_sensors import drifting_sensors
from gapmend.engine.health.silent_sensors import silent_sensors
from gapmend.engine.request import Request
from gapmend.record.record import Record, Ruling
from gapmend.support.workers import Workers, threads


@dataclass(frozen=True)
class ChunkPlan:
    chunks: tuple[Chunk, ...]
    long: LongGaps
    scan: Scan

    @classmethod
    def of(
        cls, source: Opener, request: Request, workers: Workers, rows: tuple[int, int] | None = None
    ) -> Self:
        """If only some `rows` are wanted, the chunks that do not bear on them are left out."""
        sizes = ChunkSizes.of(len(source().channels))
        scan = Scan.of(source, request.policy, sizes, workers)
        if faults := faults_in(source(), scan, sizes):
            source = partial(_with_faults, source, faults)
            scan = Scan.of(source, request.policy, sizes, workers)
        long = LongGaps.of(source(), scan, request)
        fitted = RefittableModel.of(source(), scan, request)
        steps = int(scan.cuts[-1])
        count = max(round(steps / sizes.rows / REFIT_CHUNKS), 1)
        starts = scan.cuts[np.searchsorted(scan.cuts, np.arange(count) * steps // count)]
        # A gap is filled by the chunk that it starts in, and a long one is judged whole.
        low, high = rows or (0, steps)
        near = long.touching(low, high)
        low = min([low - sizes.reach, *near.table["start"][list(near.trends)]])
        high = max([high, *near.table["stop"][list(near.trends)]])
        spans = pairwise([*starts.tolist(), steps])
        windows = [(a, b, scan.landmarks(a, b)) for a, b in spans if a < high and b > low]
        models = [fitted] * len(windows)
        if count > 1 and fitted.followers:
            refit = partial(fitted.refitted_on, source)
            models = list(workers.map(refit, windows, "Refitting", len(windows)))
        chunks = [
            Chunk(source, start, stop, sizes, own, request, long, (0, 0))
            for (first, last, _), own in zip(windows, models, strict=True)
            for start, stop in pairwise(scan.cuts.tolist())
            if first <= start < last and start < high and stop > low
        ]
        return cls(tuple(chunks), long, scan)

    def carry_out(
        self, workers: Workers, draws: tuple[int, int] = (0, 0), folder: Path | None = None
    ) -> Stitcher:
        """Fill every chunk. With a `folder`, their results wait there and not in memory."""
        drawn, near = self.long.drawn(*draws), self.chunks[0].sizes.rows
        chunks = [
            replace(chunk, draws=draws, long=drawn.touching(chunk.start - near, chunk.stop + near))
            for chunk in self.chunks
        ]
        done = list(workers.map(partial(_filled, folder), chunks, "Filling", len(chunks)))
        notes = [own for _, own in done]
        long = self.long.judged(each for own in notes for each in own.extents)
        across = in_gap_order([own.open_gaps for own in notes])
        results = tuple(
            (chunk.start, own.reached, result)
            for chunk, (result, own) in zip(chunks, done, strict=True)
        )
        source, findings = chunks[0].source, tuple(each for own in notes for each in own.findings)
        drifts = drifting_sensors(self.scan.thinned, self.scan.stride, findings)
        overall = replace(
            notes[0],
            filled_in={column for own in notes for column in own.filled_in},
            findings=(*findings, *silent_sensors(source), *drifts),
        )
        across = joined_gaps(across, source().bounds)
        return Stitcher(results, across, long, chunks[0].request.policy.replace_suspects, overall)


def fill_record(record: Record, request: Request) -> FilledArrays:
    """Fill a record that is in memory. A small one is its own only chunk."""
    if record.runs or not is_large(*record.values.shape):
        filled = request.fill(request.model(record), record)[1]
        health = *silent_sensors(lambda: record), *drifting_sensors(record)
        return replace(filled, findings=filled.findings + health)
    with threads() as workers:
        plan = ChunkPlan.of(lambda: record, request, workers)

    def stitched(draws: tuple[int, int]) -> FilledArrays:
        with threads() as workers:
            return plan.carry_out(workers, draws).filled_arrays(record.values, 0)

    return replace(stitched((0, 0)), draws=lambda *draws: stitched(draws).draws(*draws))


def _with_faults(source: Opener, faults: tuple[Ruling, ...]) -> Record:
    whole = source()
    return replace(whole, rulings=(*faults, *whole.rulings))


def _filled(folder: Path | None, chunk: Chunk) -> tuple[ChunkResult | Path, ChunkNotes]:
    result, notes = fill_chunk(chunk)
    if folder is None:
        return result, notes
    path = folder / f"chunk-{chunk.start}"
    result.save(path)
    return path, notes
