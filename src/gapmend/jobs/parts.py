"""Turn some rows of a large record into their share of each output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.chunked.stitching import Stitcher
from gapmend.inputs.prepared import described_like
from gapmend.io.blocks import Block
from gapmend.io.writing import (
    TIME_UNITS,
    Portion,
    kind_of,
    parquet_columns,
    write_csv,
    write_filled,
)
from gapmend.jobs.disk_cache import DiskCache, Reader, values_in
from gapmend.jobs.file_fill import FileFill
from gapmend.jobs.mapped_record import MappedRecord
from gapmend.jobs.outputs import Outputs
from gapmend.jobs.report_data import ReportData
from gapmend.record.clock import stamps_of
from gapmend.record.record import Flag
from gapmend.results.channel_stats import extremes
from gapmend.results.period import Period
from gapmend.results.previous_run import statement
from gapmend.results.result import Result
from gapmend.results.run_file import json_rows
from gapmend.results.summary import counts_of
from gapmend.support.arrays import Floats, Ints


@dataclass(frozen=True)
class Part:
    """Rows `start` to `stop` of the record, all in one block."""

    block: Block
    lag: int
    block_start: int
    start: int
    stop: int
    portion: Portion
    stitcher: Stitcher


@dataclass(frozen=True)
class Rendered:
    contents: list[Path | pa.Table]  # for the estimates, the draws and the data
    gaps: Path
    gap_starts: Ints  # where each channel's rows begin in that file, then its size
    counts: pd.DataFrame
    extremes: Floats
    rehearsal: pd.DataFrame
    issued: dict[str, Any]
    changed: int
    report_data: ReportData | None  # if there is to be a report


def parts_of(cache: DiskCache, rows: tuple[int, int], stitcher: Stitcher) -> Iterator[Part]:
    """A block is one part, unless restoring its absent rows has made it much longer."""
    unit = next(name for k, name in enumerate(TIME_UNITS) if cache.tick % 1000 ** (3 - k) == 0)
    usual = ChunkSizes.of(len(cache.order)).rows
    for block, lag, ends in zip(cache.blocks, cache.lags, pairwise(cache.starts), strict=True):
        low, high = np.clip(ends, *rows).tolist()
        cuts = np.linspace(low, high, max((high - low) // usual, low < high) + 1).astype(int)
        for start, stop in pairwise(cuts.tolist()):
            portion = Portion(start == rows[0], stop == rows[1], unit)
            yield Part(block, lag, ends[0], start, stop, portion, stitcher.touching(start, stop))


@dataclass(frozen=True)
class Renderer:
    """Small enough to send with every part."""

    work: FileFill
    outputs: Outputs
    reader: Reader
    mapped: MappedRecord
    order: list[int]
    period: Period | None
    rows: tuple[int, int]  # those of the record that are written

    def __call__(self, part: Part) -> Rendered:
        result, runs, gaps = self._result(part)
        listed, row_starts = json_rows(gaps, part.portion.unit)
        tables, estimates = self.outputs.contents(result, self.work.flag_columns)

        def scratch(name: object) -> Path:
            return self.mapped.folder / f"part-{part.start}-{name}"

        scratch("gaps").write_bytes(listed)
        write_csv(scratch("estimates"), estimates, portion=part.portion)
        contents: list[Path | pa.Table] = [scratch("estimates")]
        for number, filled in enumerate(tables):
            if kind_of(self.outputs.data) == "Parquet":
                contents.append(parquet_columns(filled))
            else:
                write_filled(scratch(number), self.outputs.data, filled, part.portion)
                contents.append(scratch(number))
        gaps = gaps.assign(column=runs["channel"])
        return Rendered(
            contents,
            scratch("gaps"),
            row_starts[np.searchsorted(runs["channel"], np.arange(len(self.order) + 1))],
            counts_of(runs),
            extremes(result, Flag.FILLED),
            result.rehearsal,
            statement(result),
            int(tables[-1].changed.sum()),
            ReportData.of(result, gaps, part.start, self.rows) if self.work.page else None,
        )

    def _result(self, part: Part) -> tuple[Result, pd.DataFrame, pd.DataFrame]:
        """The part's result; and the runs and gaps that start in it, wherever they end."""
        prepared = self.reader.prepare(part.block, part.lag)
        prepared, grid = described_like(prepared, self.mapped.outline, self.order), prepared.grid
        places = np.concatenate([[0], grid.on_grid[1:], [len(grid)]])
        start, stop = places[np.array([part.start, part.stop]) - part.block_start]
        if self.period:  # which may begin or end among event rows
            held = np.flatnonzero(self.period.holds(stamps_of(grid.clock)))
            start, stop = held[0] if part.portion.first else start, min(stop, held[-1] + 1)
        prepared = prepared.between(start, stop)
        prepared = replace(prepared, record=prepared.record.with_values(values_in(prepared)))
        filled_arrays = part.stitcher.filled_arrays(
            prepared.record.values[:, self.order], part.start
        )
        filled_arrays = filled_arrays.with_columns(self.order)
        result = Result(
            prepared,
            filled_arrays.with_rows(0, len(filled_arrays.values)),
            self.work.request.policy,
        )
        limits = np.array(self.rows) - part.start
        runs = filled_arrays.runs.assign(
            **{end: filled_arrays.runs[end].clip(*limits) for end in ("start", "stop")}
        )
        runs = runs[starts_here := (runs["start"] >= 0).to_numpy()]
        ends = self.mapped.times(runs["stop"].to_numpy(int) + part.start - 1)
        gaps = result.gaps[starts_here].assign(end=ends, steps=runs["stop"] - runs["start"])
        return result, runs, gaps
