"""Turn some rows of a large record into their share of each output."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.files.blocks import Block
from gapmend.files.writing import (
    TIME_UNITS,
    Portion,
    kind_of,
    parquet_columns,
    write_csv,
    write_filled,
)
from gapmend.pipeline.account import counts_of
from gapmend.pipeline.batches import FileFill
from gapmend.pipeline.issued import statement
from gapmend.pipeline.large.pieces import Sizes
from gapmend.pipeline.large.piecework import Patchwork
from gapmend.pipeline.large.shelf import Shelf
from gapmend.pipeline.large.sketch import Glimpse
from gapmend.pipeline.large.spool import Reader, Spool, values_in
from gapmend.pipeline.ledger import extremes
from gapmend.pipeline.outputs import Outputs
from gapmend.pipeline.period import Period, stamps_of
from gapmend.pipeline.prepared import described_like
from gapmend.pipeline.result import Result
from gapmend.pipeline.run_file import json_rows
from gapmend.record import Flag, Floats, Ints


@dataclass(frozen=True)
class Part:
    """Rows `start` to `stop` of the record, all in one block."""

    block: Block
    lag: int
    block_start: int
    start: int
    stop: int
    portion: Portion
    patchwork: Patchwork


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
    glimpse: Glimpse | None  # if there is to be a report


def parts_of(spool: Spool, rows: tuple[int, int], patchwork: Patchwork) -> Iterator[Part]:
    """A block is one part, unless restoring its absent rows has made it much longer."""
    unit = next(name for k, name in enumerate(TIME_UNITS) if spool.tick % 1000 ** (3 - k) == 0)
    usual = Sizes.of(len(spool.order)).rows
    for block, lag, ends in zip(spool.blocks, spool.lags, pairwise(spool.starts), strict=True):
        low, high = np.clip(ends, *rows).tolist()
        cuts = np.linspace(low, high, max((high - low) // usual, low < high) + 1).astype(int)
        for start, stop in pairwise(cuts.tolist()):
            portion = Portion(start == rows[0], stop == rows[1], unit)
            yield Part(block, lag, ends[0], start, stop, portion, patchwork.touching(start, stop))


@dataclass(frozen=True)
class Renderer:
    """Small enough to send with every part."""

    work: FileFill
    outputs: Outputs
    reader: Reader
    shelf: Shelf
    order: list[int]
    period: Period | None
    rows: tuple[int, int]  # those of the record that are written

    def __call__(self, part: Part) -> Rendered:
        result, runs, gaps = self._result(part)
        listed, row_starts = json_rows(gaps, part.portion.unit)
        tables, estimates = self.outputs.contents(result, self.work.flag_columns)

        def scratch(name: object) -> Path:
            return self.shelf.folder / f"part-{part.start}-{name}"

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
            Glimpse.of(result, gaps, part.start, self.rows) if self.work.page else None,
        )

    def _result(self, part: Part) -> tuple[Result, pd.DataFrame, pd.DataFrame]:
        """The part's result; and the runs and gaps that start in it, wherever they end."""
        prepared = self.reader.prepare(part.block, part.lag)
        prepared, grid = described_like(prepared, self.shelf.outline, self.order), prepared.grid
        places = np.concatenate([[0], grid.on_grid[1:], [len(grid)]])
        start, stop = places[np.array([part.start, part.stop]) - part.block_start]
        if self.period:  # which may begin or end among event rows
            held = np.flatnonzero(self.period.holds(stamps_of(grid.clock)))
            start, stop = held[0] if part.portion.first else start, min(stop, held[-1] + 1)
        prepared = prepared.between(start, stop)
        prepared = replace(prepared, record=prepared.record.with_values(values_in(prepared)))
        mending = part.patchwork.mending(prepared.record.values[:, self.order], part.start)
        mending = mending.with_columns(self.order)
        result = Result(
            prepared, mending.with_rows(0, len(mending.values)), self.work.request.policy
        )
        limits = np.array(self.rows) - part.start
        runs = mending.runs.assign(
            **{end: mending.runs[end].clip(*limits) for end in ("start", "stop")}
        )
        runs = runs[starts_here := (runs["start"] >= 0).to_numpy()]
        ends = self.shelf.times(runs["stop"].to_numpy(int) + part.start - 1)
        gaps = result.gaps[starts_here].assign(end=ends, steps=runs["stop"] - runs["start"])
        return result, runs, gaps
