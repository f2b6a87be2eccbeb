"""Turn some rows of a large record into their share of each output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.chunked.stitching import Stitcher
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import overlapping
from gapmend.engine.offsets.events import Offset
from gapmend.engine.request import Request
from gapmend.inputs.prepared import Prepared
from gapmend.io.formats.plain_cells import TIME_UNITS
from gapmend.io.large.blocks import Block
from gapmend.io.writing import Portion
from gapmend.jobs.disk_cache import DiskCache, Reader, values_in
from gapmend.jobs.excerpts import Excerpt
from gapmend.jobs.mapped_record import MappedRecord
from gapmend.record.clock import stamps_of
from gapmend.results.filled_record import FilledRecord
from gapmend.results.period import Period
from gapmend.results.service import in_service
from gapmend.results.writer import Rendered, Writer


@dataclass(frozen=True)
class Part:
    """Rows `start` to `stop` of the record, all in one block."""

    block: Block
    lag: int
    block_start: int
    start: int
    stop: int
    portion: Portion


def parts_of(cache: DiskCache, rows: tuple[int, int]) -> Iterator[Part]:
    """A block is one part, unless restoring its absent rows has made it much longer."""
    unit = next(name for k, name in enumerate(TIME_UNITS) if cache.tick % 1000 ** (3 - k) == 0)
    usual = ChunkSizes.of(len(cache.mapped.outline.channels)).rows
    for block, lag, ends in zip(cache.blocks, cache.lags, pairwise(cache.starts), strict=True):
        low, high = np.clip(ends, *rows).tolist()
        cuts = np.linspace(low, high, max((high - low) // usual, low < high) + 1).astype(int)
        for start, stop in pairwise(cuts.tolist()):
            portion = Portion(start == rows[0], stop == rows[1], unit)
            yield Part(block, lag, ends[0], start, stop, portion)


@dataclass(frozen=True)
class Renderer:
    """Small enough to send with every part."""

    writer: Writer
    request: Request
    reader: Reader
    mapped: MappedRecord
    period: Period | None
    rows: tuple[int, int]  # those of the record that are written
    for_report: bool
    stitcher: Stitcher
    offsets: tuple[Offset, ...]

    def __call__(self, part: Part) -> tuple[Rendered, Excerpt | None]:
        filled = self._filled(part)
        (folder := self.mapped.folder / f"part-{part.start}").mkdir()
        excerpt = Excerpt.of(filled, self.mapped(), self.rows) if self.for_report else None
        return self.writer.render(filled, folder, part.portion), excerpt

    def _filled(self, part: Part) -> FilledRecord:
        prepared = self.reader.prepare(part.block, part.lag).answered_by(self.reader.site)
        grid = prepared.grid
        places = np.concatenate([[0], grid.on_grid[1:], [len(grid)]])
        start, stop = places[np.array([part.start, part.stop]) - part.block_start]
        if self.period:  # which may begin or end among event rows
            held = np.flatnonzero(self.period.holds(stamps_of(grid.clock)))
            start, stop = held[0] if part.portion.first else start, min(stop, held[-1] + 1)
        prepared = prepared.between(start, stop)
        values, channels = values_in(prepared), self.mapped.outline.channels
        prepared = replace(
            prepared, record=replace(prepared.record, values=values, channels=channels)
        )
        rows = part.start + np.arange(len(values))
        prepared = replace(prepared, covariates=self.mapped.covariates_at(rows, prepared.record))
        arrays = self._arrays(prepared, part.start)
        first, last = (
            (arrays.gap_table[["start", "stop"]].to_numpy(int) + part.start).clip(*self.rows).T
        )
        spans = {"start": self.mapped.times(first), "end": self.mapped.times(last - 1)}
        table = pd.DataFrame(spans).assign(steps=last - first, starts_here=first >= part.start)
        return replace(self._part(prepared, arrays, part.start), spans=table)

    def _earlier(self, first: int, last: int) -> FilledRecord:
        """See `FilledRecord.earlier`."""
        start, stop = self.mapped.rows_holding(first, last)
        prepared = self.mapped.at(np.arange(start, stop), {})
        record = prepared.record.with_values(self.mapped().values[start:stop].copy())
        prepared = replace(prepared, record=record)
        return self._part(prepared, self._arrays(prepared, start), start)

    def _arrays(self, prepared: Prepared, start: int) -> FilledArrays:
        """Their gaps may reach beyond these rows."""
        arrays = self.stitcher.filled_arrays(prepared.with_covariates.values, start)
        arrays = replace(arrays, findings=()).of_first(prepared.record.channels)
        arrays = in_service(arrays, prepared.record.values, self.mapped.outline.rulings, start)
        table = overlapping(arrays.gap_table, 0, len(prepared.record))
        return replace(arrays, gap_table=table.reset_index(drop=True))

    def _part(self, prepared: Prepared, arrays: FilledArrays, start: int) -> FilledRecord:
        filled = FilledRecord(prepared, arrays.with_rows(0, len(prepared.record)), self.request)
        return replace(filled, first_row=start, earlier=self._earlier, offsets=self.offsets)
