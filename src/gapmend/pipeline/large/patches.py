"""Mend one piece. It sees beyond its own rows, and fills whole each gap that starts in them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.pipeline.large.courses import Stretch
from gapmend.pipeline.large.detail import Detailer
from gapmend.pipeline.large.eras import Learner
from gapmend.pipeline.large.faults import REASONS
from gapmend.pipeline.large.long_gaps import Extent, LongGaps, leave_missing
from gapmend.pipeline.large.pieces import (
    Opener,
    Sizes,
    excerpt,
    gaps_in,
    with_only,
    without_ruled_out,
)
from gapmend.pipeline.mending import Mending, Policy
from gapmend.pipeline.permission import refusals
from gapmend.record import Bools, Flag, Floats, Ints, Record, Ruling, Span
from gapmend.scoring.gaps import Gaps

BESIDE_A_LONG_GAP = "only suspect readings part it from a long gap"
PLACE = ["start", "stop", "channel"]
TEXTS = ["kind", "method", "reason", "warning"]


@dataclass(frozen=True)
class Piece:
    source: Opener
    start: int
    stop: int
    sizes: Sizes
    learner: Learner
    policy: Policy
    long: LongGaps
    draws: tuple[int, int]  # how many, and their seed


@dataclass(frozen=True)
class Patch:
    """A piece's filled and suspect cells. Rows are counted in the whole record."""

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
    """What a piece has to say of the record beyond it."""

    reached: int  # the row after its last cell
    filled_in: set[int]  # the channels that got estimates
    open_runs: (
        pd.DataFrame
    )  # suspect readings and long gaps at its ends, which may go on in its neighbours
    extents: list[Extent]
    warnings: tuple[str, ...]
    rehearsal: pd.DataFrame
    by_length: pd.DataFrame


def mend_piece(piece: Piece) -> tuple[Patch, Remarks]:
    whole = piece.source()
    window, first, long = _window(piece, whole)
    # A long blackout tells a model nothing, and would take it more memory than anything else.
    heard = np.flatnonzero(np.convolve((long < 0).any(axis=1), [1, 1, 1], "same"))
    heard = heard if len(heard) else np.arange(1)
    live = window if len(heard) == len(window) else with_only(window, heard)
    # The window cannot judge a gap by the record's length, so that is done afterwards.
    policy = replace(piece.policy, max_gap=piece.policy.max_gap or Span(2.0 * piece.sizes.reach))
    model, doubts = piece.learner.for_window(live, policy)
    mending = model.mend(live, policy)
    runs = _own_runs(mending, live, first + heard, long[heard], piece)
    runs = _permitted(runs[runs["long"] < 0], piece, whole)
    rows, columns = _gaps(whole, runs[runs["flag"] != Flag.MISSING]).cells
    count, seed = piece.draws
    seed = int(np.random.SeedSequence([seed, piece.start]).generate_state(1)[0])
    arrays = [mending.values, mending.lower, mending.upper]
    arrays += mending.draws(count, seed) if count else []
    cells = heard.searchsorted(rows - first), columns
    parts = [(rows, columns, mending.flags[cells], np.array([each[cells] for each in arrays]))]
    detailer, extents = Detailer(model, window, live, heard, policy.level, (count, seed)), []
    for number in piece.long.touching(piece.start, piece.stop).runs.index:
        cells_of_gap, extent = _share_of(number, piece, detailer, first)
        parts.append(cells_of_gap)
        extents += [extent] if extent else []
    rows, columns, flags, numbers = (np.hstack(each) for each in zip(*parts, strict=True))

    unfilled = mending if live is window else model.mend(window, Policy(Span(0)))
    shares = _own_runs(unfilled, window, first + np.arange(len(window)), long, piece)
    runs = pd.concat([runs, shares[shares["long"] >= 0]])
    is_open = runs.pop("shared") & ((runs["start"] == piece.start) | (runs["stop"] == piece.stop))
    closed = runs[~is_open].astype(dict.fromkeys(TEXTS, "category"))
    return Patch(rows, columns, flags, numbers, closed), Remarks(
        reached=max(int(runs["stop"].to_numpy(int).max(initial=0)), piece.stop),
        filled_in=set(np.unique(columns[flags == Flag.FILLED]).tolist()),
        open_runs=runs[is_open],
        extents=extents,
        warnings=(*doubts, *mending.warnings, *detailer.warnings),
        rehearsal=mending.rehearsal,
        by_length=mending.by_length,
    )


def _window(piece: Piece, whole: Record) -> tuple[Record, int, Ints]:
    """The rows that the piece sees, the first one's number, and each cell's long gap or -1."""
    margin = max(2 * piece.learner.model.blend.context, piece.sizes.rows // 32)
    margin = max(margin, 2 * piece.long.stride) if piece.long.courses else margin
    first = max(piece.start - margin, 0)
    window = excerpt(whole, first, piece.stop + piece.sizes.reach + margin)
    long, vetoes = np.full(window.values.shape, -1), []
    for number, start, stop, column in piece.long.runs[PLACE].itertuples():
        long[max(start - first, 0) : max(stop - first, 0), column] = number
        vetoes.append(Ruling("veto", column, start, stop, BESIDE_A_LONG_GAP))
    # It need only go on until every gap that is open at the piece's end has closed.
    onward = (~without_ruled_out(window).known & (long < 0))[piece.stop - first - 1 :]
    overrun = int(np.where(onward.all(axis=0), len(onward), onward.argmin(axis=0)).max())
    length = min(piece.stop - first + overrun + margin, len(window))
    ruled = replace(whole, rulings=(*whole.rulings, *vetoes))
    rulings = ruled.rulings_on(first + np.arange(length))
    return replace(window.window(0, length), rulings=rulings), first, long[:length]


def _own_runs(mending: Mending, seen: Record, rows: Ints, long: Ints, piece: Piece) -> pd.DataFrame:
    """The gaps that start in the piece; and its part of each run that is `shared` with others.

    `rows` are the record's numbers for the rows that were `seen`.
    """
    start, stop, channel = (mending.runs[name].to_numpy(int) for name in PLACE)
    label, ends = long[start, channel], np.array([rows[start], rows[stop - 1] + 1])
    shared = seen.known[start, channel] | (label >= 0)
    start, stop = np.where(shared, ends.clip(piece.start, piece.stop), ends)
    reason = mending.runs["reason"].replace(REASONS)
    runs = mending.runs.assign(start=start, stop=stop, reason=reason, long=label, shared=shared)
    own: Bools = (start >= piece.start) & (start < piece.stop) & (stop > start)
    return runs[own]


def _permitted(runs: pd.DataFrame, piece: Piece, whole: Record) -> pd.DataFrame:
    judged = runs[~runs["shared"] & (runs["flag"] == Flag.FILLED)]
    reasons = refusals(whole, _gaps(whole, judged), piece.policy, piece.learner.model.longest_gap)
    if len(refused := judged.index[reasons != ""]):
        leave_missing(runs, refused, reasons[reasons != ""])
    return runs


def _share_of(
    number: int, piece: Piece, detailer: Detailer, first: int
) -> tuple[tuple[Ints, Ints, np.ndarray, Floats], Extent | None]:
    """The filled and suspect cells of a long gap in this piece, as in `Patch`."""
    window, gap = detailer.window, piece.long.runs.loc[[number]].to_dict("records")[0]
    rows = np.arange(max(gap["start"], piece.start), min(gap["stop"], piece.stop))
    readings, extent = window.values[rows - first, gap["channel"]], None
    numbers, read = np.tile(readings, (3 + piece.draws[0], 1)), ~np.isnan(readings)
    flags = np.where(read, np.int8(Flag.SUSPECT), np.int8(Flag.MISSING))
    wanted = ~read | piece.policy.replace_suspects
    if (course := piece.long.courses.get(number)) and wanted.any():
        stretch = Stretch(course.within(first, first + len(window)), rows - first, window.elapsed)
        found = detailer.numbers(stretch, gap["channel"], gap["kind"])[:, wanted]
        numbers[:, wanted], flags[wanted] = found, Flag.FILLED
        extent = Extent.of(number, course.channel, found, bool(read.any() and not read.all()))
    kept = flags != Flag.MISSING
    return (rows[kept], np.full(kept.sum(), gap["channel"]), flags[kept], numbers[:, kept]), extent


def _gaps(whole: Record, runs: pd.DataFrame) -> Gaps:
    return gaps_in(whole, *(runs[name].to_numpy(int) for name in ("channel", "start", "stop")))
