"""A large file's record, laid on its grid block by block and kept on disk."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.inputs.grid import lay_grid
from gapmend.inputs.outer_join.recognition import clocks_in
from gapmend.inputs.prepared import Prepared
from gapmend.inputs.schedule import LONG_PAUSE, Pauses, kind_of_pauses
from gapmend.inputs.site import Site
from gapmend.inputs.site.shares import share_of
from gapmend.inputs.sources import FileSource
from gapmend.io.columns.numerals import read_numerals
from gapmend.io.large.blocks import Block
from gapmend.io.large.blocks import sample as sample_table
from gapmend.io.options import ReadOptions
from gapmend.io.own_outputs import flags_estimates, own_output
from gapmend.io.readings import interpret, settled
from gapmend.io.table import SetAside, unique_names
from gapmend.jobs.mapped_record import MappedRecord
from gapmend.record.clock import SECOND, stamps_of
from gapmend.record.codes import Finding
from gapmend.record.record import Record, Ruling
from gapmend.results.writer import append
from gapmend.screening.channel_kinds import kinds_shown, stride_for
from gapmend.support.arrays import Floats, Ints
from gapmend.support.workers import Workers

COUNTS = ("rows_read", "rows_kept", "absent_rows", "off_grid_rows")
RATE_CHANGE = 0.15


class NotInBlocks(Exception):
    """The file's blocks do not stand alone, as when its rows are out of order: read it whole."""


@dataclass(frozen=True)
class Reader:
    """Reads every block of one file in the same way."""

    site: Site
    options: ReadOptions
    samples: list[list[str]]
    names: tuple[str, ...]
    columns: tuple[int, ...]  # those of the channels
    carried: dict[str, str]
    pauses: Pauses = "campaigns"  # until the whole is known, no long pause is restored
    in_utc: bool = False  # the stamps' offset changes somewhere, so it is no zone of the record's

    @classmethod
    def of(
        cls, blocks: list[Block], site: Site, options: ReadOptions, others: Collection[str] | None
    ) -> Self:
        """`others` are the channels of the site's other files, as for `share_of`."""
        table = sample_table(blocks, options)
        if flags_estimates(table):
            raise own_output(table.title)
        if (found := settled(table, options)) is None:
            raise NotInBlocks
        options, roles = found
        carried = {table.names[column]: why for column, why in sorted(roles.carried.items())}
        site = share_of(site, unique_names(table.names[c] for c in roles.channels), others)
        return cls(site, options, table.samples, table.names, tuple(roles.channels), carried)

    def prepare(self, block: Block, lag: int) -> Prepared:
        """`lag` moves times that start afresh in each block, as counted ones do.

        Absent rows may make a block very long, so its record has no values: see `values_in`.
        """
        table = block.table(self.options)
        if table.names != self.names:
            raise NotInBlocks
        readings, origin = interpret(replace(table, sampled=self.samples), self.options)
        joins = (origin.place(0) == table.place(0) or not block.skipped) and (
            origin.place(-1) == table.place(-1) or block.last
        )
        if not joins or origin.groups or origin.newest_first or origin.columns != self.columns:
            raise NotInBlocks
        if lag:
            readings = replace(readings, clock=readings.clock.moved(readings.clock.ticks + lag))
        if self.in_utc:
            clock, notes = replace(readings.clock, zone=UTC), readings.notes | {"timezone": "UTC"}
            readings = replace(readings, clock=clock, notes=notes)
        source = FileSource(readings, origin)
        unread = np.where(np.isnan(readings.values).all(axis=1, keepdims=True), np.nan, 0.0)
        grid = lay_grid(replace(readings, values=unread), source.place, self.pauses)
        if (block.skipped and grid.on_grid[0]) or not (block.last or len(grid) - 1 in grid.on_grid):
            raise NotInBlocks
        return Prepared(source, grid, self.site.apply(grid.record, grid.clock[grid.on_grid]))


def values_in(prepared: Prepared, start: int = 0, stop: int | None = None) -> Floats:
    """Some rows of a block's record."""
    grid = prepared.grid
    values = prepared.source.readings.values[grid.reading[grid.on_grid[start:stop]]]
    values[grid.restored[grid.on_grid[start:stop]]] = np.nan
    return values


@dataclass(frozen=True)
class _Laid:
    """One block on its grid, with the row that it shares with the next."""

    record: Record  # without values
    values: Path  # a scratch file, without the shared row
    sample: tuple[Floats, Floats]  # evenly spread rows, and their elapsed times
    times: np.ndarray  # seconds, or datetimes, which are in UTC if there is a zone
    zone: Any
    stamps: Ints  # of its first and last row
    notes: dict[str, Any]
    findings: tuple[Finding, ...]
    set_aside: tuple[SetAside, ...]
    has_clocks: bool  # its channels keep to several


@dataclass(frozen=True)
class DiskCache:
    reader: Reader
    blocks: list[Block]
    lags: list[int]
    starts: list[int]  # each block's first row in the record, then the number of steps
    mapped: MappedRecord
    tick: int  # nanoseconds, of which every time is a multiple
    zones: set[Any]  # of the blocks
    notes: dict[str, Any]
    findings: tuple[Finding, ...]
    set_aside: tuple[SetAside, ...]

    @classmethod
    def of(cls, blocks: list[Block], reader: Reader, folder: Path, workers: Workers) -> Self:
        """Long pauses, and times that start afresh or change offset, cost a second pass."""
        cache, lags = cls._laid(blocks, [0] * len(blocks), reader, folder, workers)
        pauses = _kind_of_pauses(cache.mapped(), cache.notes["rows_kept"]) or reader.pauses
        if any(lags) and cache.mapped.zone and not reader.options.rate:
            raise NotInBlocks  # a block lies within the hour that the clocks repeat
        if any(lags) or pauses != reader.pauses or len(cache.zones) > 1:
            reader = replace(reader, pauses=pauses, in_utc=len(cache.zones) > 1)
            cache, _ = cls._laid(blocks, lags, reader, folder, workers)
        return cache

    @classmethod
    def _laid(
        cls,
        blocks: list[Block],
        lags: list[int],
        reader: Reader,
        folder: Path,
        workers: Workers,
    ) -> tuple[Self, list[int]]:
        """The cache, and the lag that each block would need to follow on from the one before."""
        laid: list[_Laid] = []
        (folder / "values").unlink(missing_ok=True)
        starts, bounds, elapsed, tick, pace = [0], [0], 0.0, SECOND, None
        work, jobs = partial(_lay, reader, folder, len(blocks)), zip(blocks, lags, strict=True)
        for block, each in zip(
            blocks, workers.map(work, jobs, "Reading", len(blocks)), strict=True
        ):
            record, times = each.record, each.times
            own, mode = len(times) - (not block.last), "ab" if laid else "wb"
            append(each.values, folder / "values")
            for name, array in {"elapsed": record.elapsed + elapsed, "times": times}.items():
                with (folder / name).open(mode) as file:
                    file.write(np.ascontiguousarray(array[:own]).view(np.uint8).data)
            paces = np.diff(record.elapsed[:2]).sum(), np.diff(record.elapsed[-2:]).sum()
            if pace and record.bounds[1] > 1 and abs(np.log(paces[0] / pace)) > RATE_CHANGE:
                bounds.append(starts[-1])
            pace = paces[1] if record.step else None
            bounds += (starts[-1] + record.bounds[1:-1]).tolist()
            starts.append(starts[-1] + own)
            sample = each.sample[0], each.sample[1] + elapsed
            elapsed, tick = (
                elapsed + record.elapsed[-1],
                np.gcd.reduce(times.view(int), initial=tick),
            )
            laid.append(
                replace(each, record=_emptied(record), sample=sample, times=times[:0].copy())
            )
        if 4 * sum(each.has_clocks for each in laid) > len(laid):
            raise NotInBlocks
        outline = _outline(laid, starts, np.unique([*bounds, starts[-1]]))
        mapped = MappedRecord(folder, outline, laid[0].zone, times.dtype)
        stamps = np.array([each.stamps for each in laid])
        needed = np.cumsum(np.append(0, stamps[:-1, 1] - stamps[1:, 0])).tolist()
        return cls(
            reader,
            blocks,
            lags,
            starts,
            mapped,
            int(tick),
            zones={each.zone for each in laid},
            notes=_notes(laid, reader, outline),
            findings=tuple(finding for each in laid for finding in each.findings),
            set_aside=tuple(row for each in laid for row in each.set_aside),
        ), needed


def _lay(reader: Reader, folder: Path, blocks: int, job: tuple[Block, int]) -> _Laid:
    prepared = reader.prepare(*job)
    record, width, samples = prepared.record, len(prepared.record.channels), []
    own, length = len(record) - (not job[0].last), ChunkSizes.of(width).rows
    stride = stride_for(own * blocks, width)
    with (path := folder / f"values-{job[0].skipped}").open("wb") as file:
        for start in range(0, own, length):
            file.write((values := values_in(prepared, start, min(start + length, own))).tobytes())
            samples.append(values[-start % stride :: stride].copy())
    clock, readings = prepared.grid.clock[prepared.grid.on_grid], prepared.source.readings
    return _Laid(
        record.with_values(np.zeros(0)),
        path,
        (np.concatenate([np.zeros((0, width)), *samples]), record.elapsed[:own:stride]),
        stamps_of(clock).view("M8[ns]") if clock.dated else clock.index().to_numpy(),
        clock.zone,
        stamps_of(clock)[[0, -1]],
        prepared.notes if job[0].last else _without_last_row(prepared, reader.options),
        prepared.findings,
        readings.set_aside,
        not reader.options.clocks and bool(clocks_in(readings)),
    )


def _without_last_row(prepared: Prepared, options: ReadOptions) -> dict[str, Any]:
    """The notes, less what the next block will count."""
    assert isinstance(prepared.source, FileSource)
    notes, origin = prepared.notes, prepared.source.origin
    table, marks = origin.table, {}
    for name, counts in notes.get("missing_marks", {}).items():
        cell = table.columns[table.names.index(name)][-1:]
        shared = read_numerals(cell, origin.decimal, (*options.missing, *table.codes)).marks
        marks[name] = Counter(counts) - shared
    return notes | {key: notes[key] - 1 for key in COUNTS[:2]} | {"missing_marks": marks}


def _emptied(record: Record) -> Record:
    nothing: Floats = np.zeros(0)
    return replace(record, values=nothing, elapsed=nothing)


def _outline(laid: list[_Laid], starts: list[int], bounds: Ints) -> Record:
    steps = Counter(each.record.step for each in laid)
    if None in steps and len(steps) > 1:
        raise NotInBlocks
    rulings: dict[tuple[str, int, str], list[Ruling]] = {}
    for each, start in zip(laid, starts, strict=False):
        for ruling in each.record.rulings:
            moved = replace(ruling, start=ruling.start + start, stop=ruling.stop + start)
            alike = rulings.setdefault((ruling.action, ruling.channel, ruling.reason), [])
            if alike and alike[-1].start <= moved.start < alike[-1].stop <= moved.stop:
                moved = replace(alike.pop(), stop=moved.stop)
            alike.append(moved)
    values, elapsed = map(np.concatenate, zip(*(each.sample for each in laid), strict=True))
    return replace(
        laid[0].record,
        channels=kinds_shown(laid[0].record.channels, values, elapsed),
        bounds=bounds,
        step=steps.most_common(1)[0][0],
        rulings=tuple(ruling for alike in rulings.values() for ruling in alike),
    )


def _notes(laid: list[_Laid], reader: Reader, outline: Record) -> dict[str, Any]:
    every = [each.notes for each in laid]
    notes = {key: note for own in every for key, note in own.items()}
    notes |= {key: note for key, note in every[0].items() if key != "footer_lines"}
    notes |= {key: sum(own[key] for own in every) for key in COUNTS}
    marks: dict[str, Counter[str]] = {}
    for name, counts in (pair for own in every for pair in own.get("missing_marks", {}).items()):
        marks.setdefault(name, Counter()).update(counts)
    steps = {s for own in every for s in own.get("steps_seconds", [own["step_seconds"]])}
    notes |= {"carried": reader.carried, "missing_marks": marks}
    notes["steps_seconds"] = sorted(steps) if len(steps) > 1 else []
    return {key: note for key, note in notes.items() if note not in ({}, [])} | {
        "step_seconds": outline.step,
        "segments": len(outline.bounds) - 1,
        **({"bursts": len(outline.bounds) - 1} if "bursts" in notes else {}),
        "largest_jitter_seconds": max(own["largest_jitter_seconds"] for own in every),
        "blocks": len(laid),
    }


def _kind_of_pauses(record: Record, rows: int) -> Pauses:
    """None if there is no long pause."""
    if record.step is None:
        return None
    cuts = record.bounds[1:-1]
    cuts = cuts[record.elapsed[cuts] - record.elapsed[cuts - 1] > LONG_PAUSE * record.step]
    ends = record.elapsed[np.sort([0, *(cuts - 1), *cuts, len(record) - 1])]
    return kind_of_pauses(np.rint(ends / record.step).astype(int), rows) if len(cuts) else None
