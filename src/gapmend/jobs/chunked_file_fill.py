"""Fill a file larger than memory: the same outputs, written part by part."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from gapmend.engine.chunked.plan import ChunkPlan
from gapmend.engine.filled_arrays import findings_of, rows_of_first
from gapmend.engine.offsets.events import SettledEvents, with_jumps
from gapmend.engine.request import Request
from gapmend.inputs.covariates.other_files import title_of
from gapmend.inputs.site import Site
from gapmend.inputs.site.shares import input_options
from gapmend.io.atomic import scratch_beside
from gapmend.io.large.chaining import chained, may_be_chained
from gapmend.io.writing import kind_of
from gapmend.jobs.disk_cache import DiskCache, NotInBlocks, Reader
from gapmend.jobs.excerpts import Excerpt
from gapmend.jobs.file_fill import FileFill
from gapmend.jobs.large_covariates import Scratch, block_rows
from gapmend.jobs.mapped_record import MappedRecord
from gapmend.jobs.parts import Renderer, parts_of
from gapmend.jobs.planning import Job
from gapmend.record.clock import SECOND
from gapmend.results.figure_files import TablesInParts
from gapmend.results.figures.table import Schedule
from gapmend.results.filled_record import timed
from gapmend.results.period import Period
from gapmend.results.series_points import rate_seconds, rate_series
from gapmend.results.settling import settled
from gapmend.results.summary import Summary, Totals
from gapmend.results.unused_entries import unused_entries
from gapmend.results.writer import Rendered
from gapmend.support.workers import Workers


def is_for_chunks(work: FileFill, job: Job) -> bool:
    """Whether the job is one large record, and asks for nothing that needs all its rows at once."""
    needs_whole = len(job.inputs) > 1 or work.previous or kind_of(job.outputs[0].data) == "xlsx"
    needs_whole = needs_whole or len(work.request.fitted_channels) > 1
    return not needs_whole and may_be_chained(job.inputs[0], block_rows)


def fill_file_in_chunks(
    work: FileFill, job: Job, provenance: dict[str, Any], workers: Workers
) -> Summary | None:
    """None, and nothing written, if the record turns out to need reading whole."""
    outputs = job.outputs[0]
    site = Site.load(work.site)
    options = input_options(site, job.inputs[0], work.reading)
    options = options.updated({"clocks": "one" if work.request.saved else None})
    with scratch_beside(outputs.data) as folder:
        paths = [path.absolute() for path in job.inputs[0]]
        if not (blocks := chained(paths, options, block_rows, folder)):
            return None
        others = work.other_files(scratch := Scratch(lambda: folder))
        loggers = others.read(site, paths, work.reading)
        try:
            reader = Reader.of(blocks, site, options, others.names(site, loggers))
            cache = DiskCache.of(blocks, reader, folder, workers)
            period, rows = _period(cache, work)
        except NotInBlocks:
            return None
        mapped = scratch.with_covariates(cache.mapped, loggers, title_of(paths), work.request)
        request, mapped, events = _settled(work.request, mapped, cache.reader.site)
        prepared = mapped.schedule(cache.notes).answered_by(cache.reader.site)
        schedule = Schedule(prepared, cache.starts[-1], period)
        writer = work.writer(outputs, provenance)
        writer = replace(writer, calendars=schedule.calendars(outputs.figures))
        wanted = _with_lead_in(mapped, rows, bool(work.page))
        plan = ChunkPlan.of(mapped.with_covariates, request, workers, wanted)
        stitcher = plan.carry_out(workers, (outputs.draws, request.seed), folder)
        found, channels = stitcher.notes.findings, mapped.outline.channels
        offsets = with_jumps(events.offsets, found, channels, mapped.times)
        render = Renderer(
            writer, request, cache.reader, mapped, period, rows, bool(work.page), stitcher, offsets
        )
        return _write(work, cache, render, events, schedule, workers)


def _write(
    work: FileFill,
    cache: DiskCache,
    render: Renderer,
    events: SettledEvents,
    schedule: Schedule,
    workers: Workers,
) -> Summary:
    writer, mapped, notes = render.writer, render.mapped, render.stitcher.notes
    parts = list(parts_of(cache, render.rows))
    figures = TablesInParts.of(writer.outputs, schedule, notes.by_length)
    excerpts: list[Excerpt] = []  # one, of all the parts so far

    def rendered() -> Iterator[Rendered]:
        done = workers.map(render, parts, "Writing", len(parts))
        for (part, excerpt), planned in zip(done, parts, strict=True):
            excerpts[:] = [reduce(add, [*excerpts, excerpt])] if excerpt else []
            yield writer.with_figures(part, figures, mapped.folder, planned.portion)

    summary, channels = partial(_summary, cache, render, events), mapped.outline.channels
    report = work.report(lambda whole: excerpts[0].report_data(mapped, whole), writer.provenance)
    filled_in = {channels[column].name for column in notes.filled_in}
    offset_in = {channels[each.channel].name for each in render.offsets}
    return writer.write(rendered(), summary, report, filled_in, offset_in)


def _settled(
    request: Request, mapped: MappedRecord, site: Site
) -> tuple[Request, MappedRecord, SettledEvents]:
    opening = mapped.clock(np.arange(2))
    channels, events = settled(mapped, mapped.with_covariates, opening, site, request)
    outline = replace(mapped.outline, channels=channels, rulings=events.rulings)
    return request.matched(mapped.with_covariates())[0], replace(mapped, outline=outline), events


def _with_lead_in(mapped: MappedRecord, rows: tuple[int, int], for_report: bool) -> tuple[int, int]:
    """The rows to fill: a rate at the first that is written rests on earlier ones."""
    record = mapped()
    windows = [rate_seconds(each, record) for own in record.channels for each in own.triggers]
    for column in range(len(record.channels)) if for_report else ():
        windows += [each.seconds for each in rate_series(record, column, rows[1] - rows[0])]
    first = int(mapped.clock(np.array(rows[:1])).ticks[0] - max(windows, default=0) * SECOND)
    return mapped.rows_holding(first, first)[0], rows[1]


def _period(cache: DiskCache, work: FileFill) -> tuple[Period | None, tuple[int, int]]:
    """The period that was asked for, if any, and the rows to write."""
    if not (work.start or work.end):
        return None, (0, cache.starts[-1])
    mapped, asked = cache.mapped, (work.start, work.end)
    rows = mapped.rows_in(Period.asked(mapped.clock(np.array([0, -1])), *asked))
    if rows[0] in cache.starts[1:] and cache.notes["off_grid_rows"]:
        raise NotInBlocks  # it may open with an event row at the end of the block before
    return Period.of(mapped.schedule(cache.notes, rows[0]), *asked), rows


def _summary(cache: DiskCache, render: Renderer, events: SettledEvents, totals: Totals) -> Summary:
    notes = render.stitcher.notes
    mapped, channels = render.mapped, render.mapped.outline.channels
    prepared = mapped.schedule(cache.notes).answered_by(cache.reader.site)
    readings = replace(prepared.source.readings, set_aside=cache.set_aside)
    rows, values = mapped.schedule_rows(), mapped().values
    unused = unused_entries(prepared, render.period, lambda a, b: values[rows[a] : rows[b] + 1])
    noted = timed(findings_of(notes.findings, channels) + events.findings, mapped.times)
    return Summary(
        totals,
        replace(prepared, source=replace(prepared.source, readings=readings)),
        cache.starts[-1],
        render.request,
        rows_of_first(notes.rehearsal, len(channels)),
        rows_of_first(notes.by_length, len(channels)),
        (*cache.findings, *prepared.findings, *noted, *unused),
        render.period,
        partial(mapped.last_reading, render.rows[0]),
        offsets=render.offsets,
    )
