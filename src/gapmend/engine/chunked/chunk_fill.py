"""Fill one chunk. It sees beyond its own rows, and fills whole each gap that starts in them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_sizes import (
    ChunkSizes,
    Opener,
    excerpt,
    without_ruled_out,
)
from gapmend.engine.chunked.coarse_trend import GapPart
from gapmend.engine.chunked.long_gaps import Extent, LongGaps
from gapmend.engine.chunked.refit_windows import RefittableModel
from gapmend.engine.chunked.residual_filler import ResidualFiller
from gapmend.engine.filled_arrays import FilledArrays, findings_in
from gapmend.engine.gap_table import PLACE, compact, gaps_in, leave_missing
from gapmend.engine.policy import Policy, refusals
from gapmend.engine.request import Request
from gapmend.record.channel import Span
from gapmend.record.codes import Finding, Reason
from gapmend.record.record import Flag, Record, Ruling
from gapmend.support.arrays import Bools, Floats, Ints

BESIDE_A_LONG_GAP = "only suspect readings lie between it and a long gap"


@dataclass(frozen=True)
class Chunk:
    source: Opener
    start: int
    stop: int
    sizes: ChunkSizes
    refittable: RefittableModel
    request: Request
    long: LongGaps
    draws: tuple[int, int]  # how many, and their seed


@dataclass(frozen=True)
class ChunkResult:
    """A chunk's filled and suspect cells. Rows are counted in the whole record."""

    rows: Ints
    columns: Ints
    flags: np.ndarray
    numbers: Floats  # (value, lower, upper, then each draw) × cells
    gap_table: pd.DataFrame  # with `long`: the label of the long gap that a run is part of, or -1

    def save(self, path: Path) -> None:
        np.savez(path.with_suffix(".npz"), self.rows, self.columns, self.flags, self.numbers)
        self.gap_table.to_feather(path, compression="uncompressed")

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path.with_suffix(".npz")) as arrays:
            rows, columns, flags, numbers = arrays.values()
        return cls(rows, columns, flags, numbers, pd.read_feather(path))


@dataclass(frozen=True)
class ChunkNotes:
    """What a chunk has to say of the record beyond it."""

    reached: int  # the row after its last cell
    filled_in: set[int]  # the channels that got estimates
    open_gaps: pd.DataFrame  # long gaps and suspect readings that may go on in the next chunk
    extents: list[Extent]
    findings: tuple[Finding, ...]
    rehearsal: pd.DataFrame
    by_length: pd.DataFrame


def fill_chunk(chunk: Chunk) -> tuple[ChunkResult, ChunkNotes]:
    whole = chunk.source()
    window, first, long = _window(chunk, whole)
    # A long blackout tells a model nothing, and would take it more memory than anything else.
    heard = np.flatnonzero(np.convolve((long < 0).any(axis=1), [1, 1, 1], "same"))
    heard = heard if len(heard) else np.arange(1)
    live = window if len(heard) == len(window) else window.with_only(heard)
    # The window cannot judge a gap by the record's length, so that is done afterwards.
    policy = chunk.request.policy
    lenient = replace(policy, max_gap=policy.max_gap or Span(2.0 * chunk.sizes.reach))
    request = replace(chunk.request, policy=lenient)
    model, filled = request.fill(chunk.refittable.for_chunk(live), live)
    table = _own_gaps(filled, live, first + heard, long if live is window else long[heard], chunk)
    table = _permitted(table[table["long"] < 0], chunk, whole)
    rows, columns = gaps_in(table[table["flag"] != Flag.MISSING], whole.bounds).cells
    count, seed = chunk.draws
    seed = int(np.random.SeedSequence([seed, chunk.start]).generate_state(1)[0])
    arrays = [filled.values, filled.lower, filled.upper]
    arrays += filled.draws(count, seed) if count else []
    cells = rows - first if live is window else heard.searchsorted(rows - first), columns
    parts = [(rows, columns, filled.flags[cells], np.array([each[cells] for each in arrays]))]
    filler, extents = ResidualFiller(model, window, live, heard, policy.level, (count, seed)), []
    for number in chunk.long.touching(chunk.start, chunk.stop).table.index:
        cells_of_gap, extent = _share_of(number, chunk, filler, first)
        parts.append(cells_of_gap)
        extents += [extent] if extent else []
    rows, columns, flags, numbers = (np.hstack(each) for each in zip(*parts, strict=True))
    seen, own = first + np.arange(len(window)), (chunk.start, chunk.stop)
    if (long >= 0).any():
        unfilled = filled if live is window else model.fill(window, Policy(Span(0)))
        shares = _own_gaps(unfilled, window, seen, long, chunk)
        table = pd.concat([table, shares[shares["long"] >= 0]])
    is_open = table.pop("shared") & ((table["start"] == own[0]) | (table["stop"] == own[1]))
    closed = compact(table)[~is_open.to_numpy()]
    return ChunkResult(rows, columns, flags, numbers, closed), ChunkNotes(
        reached=max(int(table["stop"].to_numpy(int).max(initial=0)), chunk.stop),
        filled_in=set(np.flatnonzero(np.bincount(columns[flags == Flag.FILLED])).tolist()),
        open_gaps=table[is_open],
        extents=extents,
        findings=findings_in(filled.findings, first + heard, *own)
        + findings_in(filler.findings, seen, *own),
        rehearsal=filled.rehearsal,
        by_length=filled.by_length,
    )


def _window(chunk: Chunk, whole: Record) -> tuple[Record, int, Ints]:
    """The rows that the chunk sees, the first one's number, and each cell's long gap or -1."""
    margin = max(2 * chunk.refittable.model.blend.context, (chunk.stop - chunk.start) // 32)
    margin = max(margin, 2 * chunk.long.stride) if chunk.long.trends else margin
    first = max(chunk.start - margin, 0)
    window = excerpt(whole, first, chunk.stop + chunk.sizes.reach + margin)
    long, vetoes = np.full(window.values.shape, -1), []
    for number, column, start, stop in chunk.long.table[PLACE].itertuples():
        long[max(start - first, 0) : max(stop - first, 0), column] = number
        vetoes.append(Ruling("veto", column, start, stop, BESIDE_A_LONG_GAP))
    # It need only go on until every gap that is open at the chunk's end has closed.
    beyond = without_ruled_out(excerpt(whole, chunk.stop - 1, first + len(window)))
    onward = ~beyond.known & (long[chunk.stop - first - 1 :] < 0)
    overrun = int(np.where(onward.all(axis=0), len(onward), onward.argmin(axis=0)).max())
    length = min(chunk.stop - first + overrun + margin, len(window))
    ruled = replace(whole, rulings=(*whole.rulings, *vetoes))
    rulings = ruled.rulings_on(first + np.arange(length))
    return replace(window.window(0, length), rulings=rulings), first, long[:length]


def _own_gaps(
    filled: FilledArrays, seen: Record, rows: Ints, long: Ints, chunk: Chunk
) -> pd.DataFrame:
    """The gaps that start in the chunk; and its part of each run that is `shared` with others.

    `rows` are the record's numbers for the rows that were `seen`.
    """
    channel, start, stop = (filled.gap_table[name].to_numpy(int) for name in PLACE)
    label, ends = long[start, channel], np.array([rows[start], rows[stop - 1] + 1])
    shared = seen.known[start, channel] | (label >= 0)
    start, stop = np.where(shared, ends.clip(chunk.start, chunk.stop), ends)
    own: Bools = (start >= chunk.start) & (start < chunk.stop) & (stop > start)
    return filled.gap_table.assign(start=start, stop=stop, long=label, shared=shared)[own]


def _permitted(table: pd.DataFrame, chunk: Chunk, whole: Record) -> pd.DataFrame:
    judged = table[~table["shared"] & (table["flag"] == Flag.FILLED)]
    gaps, shown = gaps_in(judged, whole.bounds), chunk.refittable.model.longest_gap
    reason, detail = refusals(whole, gaps, chunk.request.policy, shown)
    if (refused := reason != Reason.NONE).any():
        leave_missing(table, judged.index[refused], reason[refused], detail[refused])
    return table


def _share_of(
    number: int, chunk: Chunk, filler: ResidualFiller, first: int
) -> tuple[tuple[Ints, Ints, np.ndarray, Floats], Extent | None]:
    """The filled and suspect cells of a long gap in this chunk, as in `ChunkResult`."""
    window, gap = filler.window, chunk.long.table.loc[[number]].to_dict("records")[0]
    rows = np.arange(max(gap["start"], chunk.start), min(gap["stop"], chunk.stop))
    readings, extent = window.values[rows - first, gap["channel"]], None
    numbers, read = np.tile(readings, (3 + chunk.draws[0], 1)), ~np.isnan(readings)
    flags = np.where(read, np.int8(Flag.SUSPECT), np.int8(Flag.MISSING))
    wanted = ~read | chunk.request.policy.replace_suspects
    if (trend := chunk.long.trends.get(number)) and wanted.any():
        part = GapPart(trend.within(first, first + len(window)), rows - first, window.elapsed)
        found = filler.numbers(part, gap["channel"], gap["kind"])[:, wanted]
        numbers[:, wanted], flags[wanted] = found, Flag.FILLED
        extent = Extent.of(number, trend.channel, found, bool(read.any() and not read.all()))
    kept = flags != Flag.MISSING
    return (rows[kept], np.full(kept.sum(), gap["channel"]), flags[kept], numbers[:, kept]), extent
