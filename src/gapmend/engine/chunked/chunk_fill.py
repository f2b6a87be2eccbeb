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
    gaps_in,
    with_only,
    without_ruled_out,
)
from gapmend.engine.chunked.coarse_trend import GapPart
from gapmend.engine.chunked.long_faults import REASONS
from gapmend.engine.chunked.long_gaps import Extent, LongGaps, leave_missing
from gapmend.engine.chunked.refit_windows import RefittableModel
from gapmend.engine.chunked.residual_filler import ResidualFiller
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.policy import Policy, refusals
from gapmend.record.channel import Span
from gapmend.record.gaps import Gaps
from gapmend.record.record import Flag, Record, Ruling
from gapmend.support.arrays import Bools, Floats, Ints

BESIDE_A_LONG_GAP = "only suspect readings part it from a long gap"
PLACE = ["start", "stop", "channel"]
TEXTS = ["kind", "method", "reason", "warning"]


@dataclass(frozen=True)
class Chunk:
    source: Opener
    start: int
    stop: int
    sizes: ChunkSizes
    refittable: RefittableModel
    policy: Policy
    long: LongGaps
    draws: tuple[int, int]  # how many, and their seed


@dataclass(frozen=True)
class ChunkResult:
    """A chunk's filled and suspect cells. Rows are counted in the whole record."""

    rows: Ints
    columns: Ints
    flags: np.ndarray
    numbers: Floats  # (value, lower, upper, then each draw) × cells
    runs: pd.DataFrame  # with `long`: the label of the long gap that a run is part of, or -1

    def save(self, path: Path) -> None:
        np.savez(path.with_suffix(".npz"), self.rows, self.columns, self.flags, self.numbers)
        self.runs.to_feather(path, compression="uncompressed")

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path.with_suffix(".npz")) as arrays:
            rows, columns, flags, numbers = arrays.values()
        return cls(rows, columns, flags, numbers, pd.read_feather(path))


@dataclass(frozen=True)
class Remarks:
    """What a chunk has to say of the record beyond it."""

    reached: int  # the row after its last cell
    filled_in: set[int]  # the channels that got estimates
    open_runs: (
        pd.DataFrame
    )  # suspect readings and long gaps at its ends, which may go on in its neighbours
    extents: list[Extent]
    warnings: tuple[str, ...]
    rehearsal: pd.DataFrame
    by_length: pd.DataFrame


def fill_chunk(chunk: Chunk) -> tuple[ChunkResult, Remarks]:
    whole = chunk.source()
    window, first, long = _window(chunk, whole)
    # A long blackout tells a model nothing, and would take it more memory than anything else.
    heard = np.flatnonzero(np.convolve((long < 0).any(axis=1), [1, 1, 1], "same"))
    heard = heard if len(heard) else np.arange(1)
    live = window if len(heard) == len(window) else with_only(window, heard)
    # The window cannot judge a gap by the record's length, so that is done afterwards.
    policy = replace(chunk.policy, max_gap=chunk.policy.max_gap or Span(2.0 * chunk.sizes.reach))
    model, doubts = chunk.refittable.for_window(live, policy)
    filled_arrays = model.fill(live, policy)
    runs = _own_runs(filled_arrays, live, first + heard, long[heard], chunk)
    runs = _permitted(runs[runs["long"] < 0], chunk, whole)
    rows, columns = _gaps(whole, runs[runs["flag"] != Flag.MISSING]).cells
    count, seed = chunk.draws
    seed = int(np.random.SeedSequence([seed, chunk.start]).generate_state(1)[0])
    arrays = [filled_arrays.values, filled_arrays.lower, filled_arrays.upper]
    arrays += filled_arrays.draws(count, seed) if count else []
    cells = heard.searchsorted(rows - first), columns
    parts = [
        (rows, columns, filled_arrays.flags[cells], np.array([each[cells] for each in arrays]))
    ]
    residual_filler, extents = (
        ResidualFiller(model, window, live, heard, policy.level, (count, seed)),
        [],
    )
    for number in chunk.long.touching(chunk.start, chunk.stop).runs.index:
        cells_of_gap, extent = _share_of(number, chunk, residual_filler, first)
        parts.append(cells_of_gap)
        extents += [extent] if extent else []
    rows, columns, flags, numbers = (np.hstack(each) for each in zip(*parts, strict=True))

    unfilled = filled_arrays if live is window else model.fill(window, Policy(Span(0)))
    shares = _own_runs(unfilled, window, first + np.arange(len(window)), long, chunk)
    runs = pd.concat([runs, shares[shares["long"] >= 0]])
    is_open = runs.pop("shared") & ((runs["start"] == chunk.start) | (runs["stop"] == chunk.stop))
    closed = runs[~is_open].astype(dict.fromkeys(TEXTS, "category"))
    return ChunkResult(rows, columns, flags, numbers, closed), Remarks(
        reached=max(int(runs["stop"].to_numpy(int).max(initial=0)), chunk.stop),
        filled_in=set(np.unique(columns[flags == Flag.FILLED]).tolist()),
        open_runs=runs[is_open],
        extents=extents,
        warnings=(*doubts, *filled_arrays.warnings, *residual_filler.warnings),
        rehearsal=filled_arrays.rehearsal,
        by_length=filled_arrays.by_length,
    )


def _window(chunk: Chunk, whole: Record) -> tuple[Record, int, Ints]:
    """The rows that the chunk sees, the first one's number, and each cell's long gap or -1."""
    margin = max(2 * chunk.refittable.model.blend.context, chunk.sizes.rows // 32)
    margin = max(margin, 2 * chunk.long.stride) if chunk.long.trends else margin
    first = max(chunk.start - margin, 0)
    window = excerpt(whole, first, chunk.stop + chunk.sizes.reach + margin)
    long, vetoes = np.full(window.values.shape, -1), []
    for number, start, stop, column in chunk.long.runs[PLACE].itertuples():
        long[max(start - first, 0) : max(stop - first, 0), column] = number
        vetoes.append(Ruling("veto", column, start, stop, BESIDE_A_LONG_GAP))
    # It need only go on until every gap that is open at the chunk's end has closed.
    onward = (~without_ruled_out(window).known & (long < 0))[chunk.stop - first - 1 :]
    overrun = int(np.where(onward.all(axis=0), len(onward), onward.argmin(axis=0)).max())
    length = min(chunk.stop - first + overrun + margin, len(window))
    ruled = replace(whole, rulings=(*whole.rulings, *vetoes))
    rulings = ruled.rulings_on(first + np.arange(length))
    return replace(window.window(0, length), rulings=rulings), first, long[:length]


def _own_runs(
    filled_arrays: FilledArrays, seen: Record, rows: Ints, long: Ints, chunk: Chunk
) -> pd.DataFrame:
    """The gaps that start in the chunk; and its part of each run that is `shared` with others.

    `rows` are the record's numbers for the rows that were `seen`.
    """
    start, stop, channel = (filled_arrays.runs[name].to_numpy(int) for name in PLACE)
    label, ends = long[start, channel], np.array([rows[start], rows[stop - 1] + 1])
    shared = seen.known[start, channel] | (label >= 0)
    start, stop = np.where(shared, ends.clip(chunk.start, chunk.stop), ends)
    reason = filled_arrays.runs["reason"].replace(REASONS)
    runs = filled_arrays.runs.assign(
        start=start, stop=stop, reason=reason, long=label, shared=shared
    )
    own: Bools = (start >= chunk.start) & (start < chunk.stop) & (stop > start)
    return runs[own]


def _permitted(runs: pd.DataFrame, chunk: Chunk, whole: Record) -> pd.DataFrame:
    judged = runs[~runs["shared"] & (runs["flag"] == Flag.FILLED)]
    reasons = refusals(
        whole, _gaps(whole, judged), chunk.policy, chunk.refittable.model.longest_gap
    )
    if len(refused := judged.index[reasons != ""]):
        leave_missing(runs, refused, reasons[reasons != ""])
    return runs


def _share_of(
    number: int, chunk: Chunk, residual_filler: ResidualFiller, first: int
) -> tuple[tuple[Ints, Ints, np.ndarray, Floats], Extent | None]:
    """The filled and suspect cells of a long gap in this chunk, as in `ChunkResult`."""
    window, gap = residual_filler.window, chunk.long.runs.loc[[number]].to_dict("records")[0]
    rows = np.arange(max(gap["start"], chunk.start), min(gap["stop"], chunk.stop))
    readings, extent = window.values[rows - first, gap["channel"]], None
    numbers, read = np.tile(readings, (3 + chunk.draws[0], 1)), ~np.isnan(readings)
    flags = np.where(read, np.int8(Flag.SUSPECT), np.int8(Flag.MISSING))
    wanted = ~read | chunk.policy.replace_suspects
    if (trend := chunk.long.trends.get(number)) and wanted.any():
        part = GapPart(trend.within(first, first + len(window)), rows - first, window.elapsed)
        found = residual_filler.numbers(part, gap["channel"], gap["kind"])[:, wanted]
        numbers[:, wanted], flags[wanted] = found, Flag.FILLED
        extent = Extent.of(number, trend.channel, found, bool(read.any() and not read.all()))
    kept = flags != Flag.MISSING
    return (rows[kept], np.full(kept.sum(), gap["channel"]), flags[kept], numbers[:, kept]), extent


def _gaps(whole: Record, runs: pd.DataFrame) -> Gaps:
    return gaps_in(whole, *(runs[name].to_numpy(int) for name in ("channel", "start", "stop")))
