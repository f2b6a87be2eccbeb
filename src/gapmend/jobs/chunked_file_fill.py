"""Fill a file larger than memory: the same outputs, written part by part."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.chunked.stitching import ChunkPlan, Stitcher
from gapmend.inputs.site import Site
from gapmend.io.atomic import scratch_beside, staged
from gapmend.io.chaining import chained, may_be_chained
from gapmend.io.formats.parquet import parquet_writer
from gapmend.io.writing import kind_of
from gapmend.jobs.disk_cache import DiskCache, NotInBlocks, Reader
from gapmend.jobs.file_fill import FileFill
from gapmend.jobs.parts import Rendered, Renderer, parts_of
from gapmend.jobs.planning import Job
from gapmend.jobs.report_data import sketched
from gapmend.results.channel_stats import extreme_warnings
from gapmend.results.period import Period
from gapmend.results.previous_run import joint_statement
from gapmend.results.summary import Summary, ruling_table, set_aside_table, summed
from gapmend.results.summary_text import outline_of
from gapmend.support.workers import Workers


def _block_rows(columns: int) -> int:
    return ChunkSizes.of(columns).rows


def is_for_chunks(work: FileFill, job: Job) -> bool:
    """Whether the job is one large record, and asks for nothing that needs all its rows at once."""
    needs_whole = len(job.inputs) > 1 or work.previous or kind_of(job.outputs[0].data) == "xlsx"
    return not needs_whole and may_be_chained(job.inputs[0], _block_rows)


def fill_file_in_chunks(
    work: FileFill, job: Job, provenance: dict[str, Any], workers: Workers
) -> Summary | None:
    """None, and nothing written, if the record turns out to need reading whole."""
    outputs, request = job.outputs[0], work.request
    site = Site.load(work.site)
    options = site.read.updated(work.reading)
    with scratch_beside(outputs.data) as folder:
        paths = [path.absolute() for path in job.inputs[0]]
        if not (blocks := chained(paths, options, _block_rows, folder)):
            return None
        try:
            cache = DiskCache.of(blocks, Reader.of(blocks, site, options), request, folder, workers)
            period, rows = _period(cache, work)
        except NotInBlocks:
            return None
        asked = request.recipe, request.policy, request.seed
        chunks = ChunkPlan.plan(cache.mapped, asked, workers, request.fitted, rows)
        stitcher = chunks.carry_out(workers, (outputs.draws, request.seed), folder)
        parts = list(parts_of(cache, rows, stitcher))
        filled_in = {cache.mapped.outline.channels[k].name for k in stitcher.remarks.filled_in}
        render = Renderer(work, outputs, cache.reader, cache.mapped, cache.order, period, rows)
        with staged(outputs.paths, work.overwrite) as drafts:
            rendered = workers.map(render, parts, "Writing", len(parts))
            done = _append(rendered, [drafts[1], *drafts[2 + len(outputs.extras) :]], filled_in)
            account = _account(cache, render, stitcher, done)
            if work.page and (report_data := done[-1].report_data):
                sketch = sketched(report_data, account, cache, stitcher.remarks, period, rows)
                drafts[2].write_bytes(work.page(sketch, provenance))
            issued = joint_statement([each.issued for each in done])
            changed = sum(each.changed for each in done)
            outputs.seal(drafts, account, provenance, issued, changed, _by_channel(done))
    return account


def _period(cache: DiskCache, work: FileFill) -> tuple[Period | None, tuple[int, int]]:
    """The period that was asked for, if any, and the rows to write."""
    if not (work.start or work.end):
        return None, (0, cache.starts[-1])
    mapped, asked = cache.mapped, (work.start, work.end)
    rows = mapped.rows_in(Period.asked(mapped.clock(np.array([0, -1])), *asked))
    if rows[0] in cache.starts[1:] and cache.notes["off_grid_rows"]:
        raise NotInBlocks  # it may open with an event row at the end of the block before
    return Period.of(mapped.schedule(cache.notes, rows[0]), *asked), rows


def _append(
    rendered: Iterator[Rendered], drafts: list[Path], filled_in: set[str]
) -> list[Rendered]:
    """Put each part at the end of the drafts. `filled_in` names the channels with estimates."""
    done: list[Rendered] = []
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
            report_data = part.report_data
            if done and report_data and (earlier := done[-1].report_data):
                report_data, done[-1] = (
                    earlier.then(report_data),
                    replace(done[-1], report_data=None),
                )
            done.append(replace(part, contents=[], report_data=report_data))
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


def _by_channel(done: list[Rendered]) -> Iterator[bytes]:
    """The gap table's rows, by channel and then by time."""
    for column in range(len(done[0].gap_starts) - 1):
        for part in done:
            start, stop = part.gap_starts[column : column + 2].tolist()
            with part.gaps.open("rb") as file:
                file.seek(start)
                yield file.read(stop - start)


def _account(
    cache: DiskCache, render: Renderer, stitcher: Stitcher, done: list[Rendered]
) -> Summary:
    record, notes = cache.mapped(), cache.notes
    channels = tuple(record.channels[k] for k in np.argsort(cache.order))
    span = "from {} to {}".format(*cache.span)
    beyond = extreme_warnings(np.max([each.extremes for each in done], axis=0), channels)
    outline = [outline_of(record, notes, span, notes["rows_kept"], len(cache.set_aside))]
    if period := render.period:
        outline.append(f"Period: {period.label}.")
        beyond = period.warnings(cache.mapped.schedule(notes)) + beyond
    return Summary(
        outline=tuple(outline),
        channels=channels,
        steps=render.rows[1] - render.rows[0],
        policy=render.work.request.policy,
        counts=summed([each.counts for each in done]),
        rehearsal=done[0].rehearsal,
        notes=notes,
        set_aside=set_aside_table(cache.set_aside),
        rulings=ruling_table(record, cache.mapped.times),
        warnings=cache.warnings + stitcher.remarks.warnings + beyond,
    )
