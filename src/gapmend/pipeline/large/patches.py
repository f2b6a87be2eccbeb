"""Mend one piece. It sees beyond its own rows, and fills whole each gap that starts in them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.pipeline.large.courses import Stretch
from gapmend.pipeline.large.detail import Detailer
from gapmend.pipeline.large.eras import Learner
from gapmend.pipeline.large.long_gaps import Extent, LongGaps, leave_missing
from gapmend.pipeline.large.pieces import Opener, Sizes, excerpt, gaps_in, with_only
from gapmend.pipeline.mending import Policy
from gapmend.pipeline.permission import refusals
from gapmend.record import Bools, Flag, Floats, Ints, Record, Ruling, Span
from gapmend.scoring.gaps import Gaps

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
    runs: pd.DataFrame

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
    open_runs: pd.DataFrame  # suspect readings at its ends, which may go on in its neighbours
    extents: list[Extent]
    warnings: tuple[str, ...]
    rehearsal: pd.DataFrame
    by_length: pd.DataFrame


def mend_piece(piece: Piece) -> tuple[Patch, Remarks]:
    whole = piece.source()
    window, first, in_long_gap = _window(piece, whole)
    # A long blackout tells a model nothing, and would take it more memory than anything else.
    heard = np.flatnonzero(np.convolve(~in_long_gap.all(axis=1), [1, 1, 1], "same"))
    heard = heard if len(heard) else np.arange(1)
    live = window if len(heard) == len(window) else with_only(window, heard)
    # The window cannot judge a gap by the record's length, so that is done afterwards.
    policy = replace(piece.policy, max_gap=piece.policy.max_gap or Span(2.0 * piece.sizes.reach))
    model, doubts = piece.learner.for_window(live, policy)
    mending = model.mend(live, policy)
    starts, stops, channels = (mending.runs[name].to_numpy(int) for name in PLACE)
    runs = mending.runs.assign(
        start=first + heard[starts],
        stop=first + heard[stops - 1] + 1,
        lost=~live.known[starts, channels],
    )
    runs = _own_runs(runs[~in_long_gap[heard[starts], channels]], piece, whole)
    rows, columns = _gaps(whole, runs[runs["flag"] != Flag.MISSING]).cells
    count, seed = piece.draws
    seed = int(np.random.SeedSequence([seed, piece.start]).generate_state(1)[0])
    arrays = [mending.values, mending.lower, mending.upper]
    arrays += mending.draws(count, seed) if count else []
    cells = heard.searchsorted(rows - first), columns
    parts = [(rows, columns, mending.flags[cells], np.array([each[cells] for each in arrays]))]
    detailer, extents = Detailer(model, window, live, heard, policy.level, (count, seed)), []
    for number, course in piece.long.courses.items():
        column, start, stop, kind = piece.long.runs.loc[number, ["channel", *PLACE[:2], "kind"]]
        if len(rows := np.arange(max(start, piece.start), min(stop, piece.stop))):
            seen = Stretch(course.within(first, first + len(window)), rows - first, window.elapsed)
            numbers = detailer.numbers(seen, column, kind)
            filled = np.full(len(rows), Flag.FILLED, np.int8)
            parts.append((rows, np.full(len(rows), column), filled, numbers))
            extents.append(Extent.of(number, course.channel, numbers))
    rows, columns, flags, numbers = (np.hstack(each) for each in zip(*parts, strict=True))

    is_open = ~runs["lost"] & ((runs["start"] == piece.start) | (runs["stop"] == piece.stop))
    listed = runs[mending.runs.columns]
    closed = listed[~is_open].astype(dict.fromkeys(TEXTS, "category"))
    return Patch(rows, columns, flags, numbers, closed), Remarks(
        reached=max(int(runs["stop"].to_numpy(int).max(initial=0)), piece.stop),
        filled_in=set(np.unique(columns[flags == Flag.FILLED]).tolist()),
        open_runs=listed[is_open],
        extents=extents,
        warnings=(*doubts, *mending.warnings, *detailer.warnings),
        rehearsal=mending.rehearsal,
        by_length=mending.by_length,
    )


def _window(piece: Piece, whole: Record) -> tuple[Record, int, Bools]:
    """The rows that the piece sees, the first one's number, and the cells of the long gaps."""
    margin = max(2 * piece.learner.model.blend.context, piece.sizes.rows // 32)
    margin = max(margin, 2 * piece.long.stride) if piece.long.courses else margin
    first = max(piece.start - margin, 0)
    window = excerpt(whole, first, piece.stop + piece.sizes.reach + margin)
    in_long_gap, vetoes = np.zeros(window.values.shape, dtype=bool), []
    for start, stop, column in piece.long.runs[PLACE].to_numpy(int).tolist():
        in_long_gap[max(start - first, 0) : max(stop - first, 0), column] = True
        vetoes.append(
            Ruling("veto", column, start, stop, "only suspect readings part it from a long gap")
        )
    # It need only go on until every gap that is open at the piece's end has closed.
    onward = (~window.known & ~in_long_gap)[piece.stop - first - 1 :]
    overrun = int(np.where(onward.all(axis=0), len(onward), onward.argmin(axis=0)).max())
    length = min(piece.stop - first + overrun + margin, len(window))
    ruled = replace(whole, rulings=(*piece.long.faults, *whole.rulings, *vetoes))
    rulings = ruled.rulings_on(first + np.arange(length))
    return replace(window.window(0, length), rulings=rulings), first, in_long_gap[:length]


def _own_runs(runs: pd.DataFrame, piece: Piece, whole: Record) -> pd.DataFrame:
    """The gaps that start in the piece, and its share of each run of suspect readings."""
    lost = runs["lost"]
    ends = {
        end: runs[end].where(lost, runs[end].clip(piece.start, piece.stop))
        for end in ("start", "stop")
    }
    runs = runs.assign(**ends)
    starts_here = runs["start"].between(piece.start, piece.stop - 1)
    runs = runs[starts_here & (runs["stop"] > runs["start"])]
    judged = runs[runs["lost"] & (runs["flag"] == Flag.FILLED)]
    reasons = refusals(whole, _gaps(whole, judged), piece.policy, piece.learner.model.longest_gap)
    if len(refused := judged.index[reasons != ""]):
        leave_missing(runs, refused, reasons[reasons != ""])
    return runs


def _gaps(whole: Record, runs: pd.DataFrame) -> Gaps:
    return gaps_in(whole, *(runs[name].to_numpy(int) for name in ("channel", "start", "stop")))
