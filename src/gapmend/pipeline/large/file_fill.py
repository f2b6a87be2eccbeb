"""Fill a file larger than memory: the same outputs, written part by part."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gapmend.files.blocks import Block, may_be_large, split
from gapmend.files.parquet import parquet_writer
from gapmend.files.staging import scratch_beside, staged
from gapmend.files.writing import (
    TIME_UNITS,
    Portion,
    kind_of,
    parquet_columns,
    write_csv,
    write_filled,
)
from gapmend.pipeline.account import Account, counts_of, ruling_table, set_aside_table, summed
from gapmend.pipeline.batches import FileFill, Job
from gapmend.pipeline.issued import joint_statement, statement
from gapmend.pipeline.large.pieces import Sizes
from gapmend.pipeline.large.piecework import Patchwork, Piecework
from gapmend.pipeline.large.spool import NotInBlocks, Reader, Shelf, Spool
from gapmend.pipeline.ledger import extreme_warnings, extremes
from gapmend.pipeline.outputs import Outputs
from gapmend.pipeline.prepared import described_like
from gapmend.pipeline.result import Result
from gapmend.pipeline.run_file import json_rows
from gapmend.pipeline.summary import outline_of
from gapmend.pipeline.workers import Workers
from gapmend.preparation.site import Site
from gapmend.record import Flag, Floats, Ints


def _block_rows(columns: int) -> int:
    return Sizes.of(columns).rows


def is_for_pieces(work: FileFill, job: Job) -> bool:
    """Whether the job is one large file, and asks for nothing that needs all its rows at once."""
    paths, outputs = [path for record in job.inputs for path in record], job.outputs[0]
    needs_whole = outputs.extras or work.start or work.end or kind_of(outputs.data) == "xlsx"
    return len(paths) == 1 and not needs_whole and may_be_large(paths[0], _block_rows)


def fill_in_pieces(
    work: FileFill, job: Job, provenance: dict[str, Any], workers: Workers
) -> Account | None:
    """None, and nothing written, if the file turns out to need reading whole."""
    path, outputs, request = job.inputs[0][0].absolute(), job.outputs[0], work.request
    site = Site.load(work.site)
    options = site.read.updated(work.reading)
    with scratch_beside(outputs.data) as folder:
        if not (blocks := split(path, options, _block_rows, folder)):
            return None
        try:
            spool = Spool.of(blocks, Reader.of(blocks, site, options), request, folder, workers)
        except NotInBlocks:
            return None
        asked = request.recipe, request.policy, request.seed
        pieces = Piecework.plan(spool.shelf, asked, workers, request.fitted)
        patchwork = pieces.carry_out(workers, (outputs.draws, request.seed), folder)
        parts = list(_parts(spool, patchwork, [piece.start for piece in pieces.pieces]))
        filled_in = {spool.shelf.outline.channels[k].name for k in patchwork.remarks.filled_in}
        render = partial(_render, work, outputs, spool.reader, spool.shelf, spool.order)
        with staged(outputs.paths, work.overwrite) as drafts:
            rendered = workers.map(render, parts, "Writing", len(parts))
            done = _append(rendered, drafts[1:], filled_in)
            account = _account(spool, patchwork, done, work)
            issued = joint_statement([each.issued for each in done])
            changed = sum(each.changed for each in done)
            outputs.seal(drafts, account, provenance, issued, changed, _by_channel(done))
    return account


@dataclass(frozen=True)
class _Part:
    """Rows `start` to `stop` of the record, all in one block."""

    block: Block
    lag: int
    block_start: int
    start: int
    stop: int
    portion: Portion
    patchwork: Patchwork


@dataclass(frozen=True)
class _Rendered:
    contents: list[Path | pa.Table]  # for the estimates, the draws and the data
    gaps: Path
    gap_starts: Ints  # where each channel's rows begin in that file, then its size
    counts: pd.DataFrame
    extremes: Floats
    rehearsal: pd.DataFrame
    issued: dict[str, Any]
    changed: int


def _parts(spool: Spool, patchwork: Patchwork, cuts: list[int]) -> Iterator[_Part]:
    """A block is one part, unless restoring its absent rows has made it much longer."""
    unit = next(name for k, name in enumerate(TIME_UNITS) if spool.tick % 1000 ** (3 - k) == 0)
    longest = 2 * Sizes.of(len(spool.order)).rows
    for block, lag, (low, high) in zip(
        spool.blocks, spool.lags, pairwise(spool.starts), strict=True
    ):
        inner = [cut for cut in cuts if low < cut < high] if high - low > longest else []
        for start, stop in pairwise([low, *inner, high]):
            portion = Portion(start == 0, stop == spool.starts[-1], unit)
            yield _Part(block, lag, low, start, stop, portion, patchwork.touching(start, stop))


def _render(
    work: FileFill, outputs: Outputs, reader: Reader, shelf: Shelf, order: list[int], part: _Part
) -> _Rendered:
    prepared = described_like(reader.prepare(part.block, part.lag), shelf.outline, order)
    rows = np.concatenate([[0], prepared.grid.on_grid[1:], [len(prepared.grid)]])
    prepared = prepared.between(*rows[np.array([part.start, part.stop]) - part.block_start])
    mending = part.patchwork.mending(prepared.record.values[:, order], part.start)
    mending = mending if order == sorted(order) else mending.with_columns(order)
    result = Result(prepared, mending.with_rows(0, part.stop - part.start), work.request.policy)
    # A gap is listed where it starts, and may end in a later part.
    starts_here = (mending.runs["start"] >= 0).to_numpy()
    runs = mending.runs[starts_here]
    ends = shelf.times(runs["stop"].to_numpy(int) + part.start - 1)
    gaps = result.gaps[starts_here].assign(end=ends, steps=runs["stop"] - runs["start"])
    listed, row_starts = json_rows(gaps, part.portion.unit)
    tables, estimates = outputs.contents(result, work.flag_columns)

    def scratch(name: object) -> Path:
        return shelf.folder / f"part-{part.start}-{name}"

    scratch("gaps").write_bytes(listed)
    write_csv(scratch("estimates"), estimates, portion=part.portion)
    contents: list[Path | pa.Table] = [scratch("estimates")]
    for number, filled in enumerate(tables):
        if kind_of(outputs.data) == "Parquet":
            contents.append(parquet_columns(filled))
        else:
            write_filled(scratch(number), outputs.data, filled, part.portion)
            contents.append(scratch(number))
    return _Rendered(
        contents,
        scratch("gaps"),
        row_starts[np.searchsorted(runs["channel"], np.arange(len(order) + 1))],
        counts_of(runs),
        extremes(result, Flag.FILLED),
        result.rehearsal,
        statement(result),
        int(tables[-1].changed.sum()),
    )


def _append(
    rendered: Iterator[_Rendered], drafts: list[Path], filled_in: set[str]
) -> list[_Rendered]:
    """Put each part at the end of the drafts. `filled_in` names the channels with estimates."""
    done = []
    with ExitStack() as files:
        writers: dict[Path, Any] = {}
        for part in rendered:
            for draft, content in zip(drafts, part.contents, strict=True):
                if isinstance(content, Path):
                    with content.open("rb") as source, draft.open("ab") as file:
                        shutil.copyfileobj(source, file, 1 << 20)
                    content.unlink()
                    continue
                if draft not in writers:
                    schema = _with_room(content.schema, filled_in)
                    writers[draft] = files.enter_context(parquet_writer(draft, schema))
                writers[draft].write_table(content.cast(writers[draft].schema))
            done.append(replace(part, contents=[]))
    return done


def _with_room(schema: pa.Schema, filled_in: set[str]) -> pa.Schema:
    """Whole numbers in the first part may have estimates among them in a later one."""
    fields = [
        each.with_type(pa.float64())
        if each.name in filled_in and pa.types.is_integer(each.type)
        else each
        for each in schema
    ]
    return pa.schema(fields, schema.metadata)


def _by_channel(done: list[_Rendered]) -> Iterator[bytes]:
    """The gap table's rows, by channel and then by time."""
    for column in range(len(done[0].gap_starts) - 1):
        for part in done:
            start, stop = part.gap_starts[column : column + 2].tolist()
            with part.gaps.open("rb") as file:
                file.seek(start)
                yield file.read(stop - start)


def _account(spool: Spool, patchwork: Patchwork, done: list[_Rendered], work: FileFill) -> Account:
    record, notes = spool.shelf(), spool.notes
    channels = tuple(record.channels[k] for k in np.argsort(spool.order))
    span = "from {} to {}".format(*spool.span)
    beyond = extreme_warnings(np.max([each.extremes for each in done], axis=0), channels)
    return Account(
        outline=(outline_of(record, notes, span, notes["rows_kept"], len(spool.set_aside)),),
        channels=channels,
        steps=len(record),
        policy=work.request.policy,
        counts=summed([each.counts for each in done]),
        rehearsal=done[0].rehearsal,
        notes=notes,
        set_aside=set_aside_table(spool.set_aside),
        rulings=ruling_table(record, spool.shelf.times),
        warnings=spool.warnings + patchwork.remarks.warnings + beyond,
    )
