"""Mend one piece. It sees beyond its own rows, and fills whole each gap that starts in them."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.pipeline.large.eras import Learner
from gapmend.pipeline.large.long_gaps import LongGaps, leave_missing
from gapmend.pipeline.large.pieces import Opener, Sizes, excerpt, gaps_in
from gapmend.pipeline.mending import Mending, Policy
from gapmend.pipeline.permission import refusals
from gapmend.record import Bools, Flag, Floats, Ints, Record, Ruling, Span
from gapmend.scoring.gaps import Gaps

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
    withdrawn: dict[int, str]  # the long gaps of which it could not fill its part, and why
    warnings: tuple[str, ...]
    rehearsal: pd.DataFrame
    by_length: pd.DataFrame


def mend_piece(piece: Piece) -> tuple[Patch, Remarks]:
    whole = piece.source()
    window, first, owner = _window(piece, whole)
    # The window cannot judge a gap by the record's length, so that is done afterwards.
    policy = replace(piece.policy, max_gap=piece.policy.max_gap or Span(2.0 * piece.sizes.reach))
    mending = piece.learner.for_window(window).mend(window, policy)
    runs = mending.runs.assign(**{end: mending.runs[end] + first for end in ("start", "stop")})
    cells = mending.runs["start"].to_numpy(int), runs["channel"].to_numpy(int)
    runs = runs.assign(lost=~window.known[cells], owner=owner[cells])
    runs = _own_runs(runs, piece, whole)
    done = runs[runs["flag"] != Flag.MISSING]
    rows, columns = _gaps(whole, done).cells
    own = slice(piece.start - first, piece.stop - first)
    anchors = np.nonzero((owner[own] >= 0) & window.known[own])
    rows, columns = np.append(rows, anchors[0] + piece.start), np.append(columns, anchors[1])
    cells = rows - first, columns
    numbers = _numbers(mending, cells, piece)
    _widen(numbers, rows, owner[cells], piece.long, whole)
    flags = np.where(owner[cells] >= 0, np.int8(Flag.FILLED), mending.flags[cells])

    left = runs[(runs["owner"] >= 0) & (runs["flag"] == Flag.MISSING)]
    is_open = ~runs["lost"] & ((runs["start"] == piece.start) | (runs["stop"] == piece.stop))
    listed = runs[mending.runs.columns]
    closed = listed[(runs["owner"] < 0) & ~is_open].astype(dict.fromkeys(TEXTS, "category"))
    return Patch(rows, columns, flags, numbers, closed), Remarks(
        reached=max(int(runs["stop"].to_numpy(int).max(initial=0)), piece.stop),
        filled_in=set(np.unique(columns[flags == Flag.FILLED]).tolist()),
        open_runs=listed[is_open],
        withdrawn=dict(zip(left["owner"], left["reason"], strict=True)),
        warnings=mending.warnings,
        rehearsal=mending.rehearsal,
        by_length=mending.by_length,
    )


def _window(piece: Piece, whole: Record) -> tuple[Record, int, Ints]:
    """The rows that the piece sees, the first one's number, and the long gap that each cell is in.

    Long gaps that are to be filled have their anchors, and the others a veto.
    """
    margin = max(2 * piece.learner.model.blend.context, piece.sizes.rows // 32)
    first = max(piece.start - margin, 0)
    window = excerpt(whole, first, piece.stop + piece.sizes.reach + margin)
    owner, rulings = np.full(window.values.shape, -1), []
    wanted: Bools = np.isnan(window.values)
    for number, column, start, stop in piece.long.runs[["channel", "start", "stop"]].itertuples():
        inside = slice(max(start - first, 0), max(stop - first, 0)), column
        owner[inside] = number
        if (course := piece.long.courses.get(number)) is None:
            wanted[inside] = False
            rulings.append(Ruling("veto", column, start, stop, "decided beforehand"))
            continue
        for row, value in zip(
            course.rows[course.anchors], course.value[course.anchors], strict=True
        ):
            if first <= row < first + len(window):
                window.values[row - first, column], wanted[row - first, column] = value, False
                rulings.append(Ruling("confirm", column, row, row + 1, "an anchor"))
    # It need only go on until every gap that is open at the piece's end has closed.
    onward = wanted[piece.stop - first - 1 :]
    overrun = int(np.where(onward.all(axis=0), len(onward), onward.argmin(axis=0)).max())
    length = min(piece.stop - first + overrun + margin, len(window))
    ruled = replace(whole, rulings=(*piece.long.faults, *whole.rulings, *rulings))
    rulings_here = ruled.rulings_on(first + np.arange(length))
    return replace(window.window(0, length), rulings=rulings_here), first, owner[:length]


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
    judged = runs[runs["lost"] & (runs["owner"] < 0) & (runs["flag"] == Flag.FILLED)]
    reasons = refusals(whole, _gaps(whole, judged), piece.policy, piece.learner.model.longest_gap)
    if len(refused := judged.index[reasons != ""]):
        leave_missing(runs, refused, reasons[reasons != ""])
    return runs


def _gaps(whole: Record, runs: pd.DataFrame) -> Gaps:
    return gaps_in(whole, *(runs[name].to_numpy(int) for name in ("channel", "start", "stop")))


def _numbers(mending: Mending, cells: tuple[Ints, Ints], piece: Piece) -> Floats:
    count, seed = piece.draws
    own_seed = int(np.random.SeedSequence([seed, piece.start]).generate_state(1)[0])
    drawn = mending.draws(count, own_seed) if count else []
    return np.array(
        [each[cells] for each in (mending.values, mending.lower, mending.upper, *drawn)]
    )


def _widen(numbers: Floats, rows: Ints, owner: Ints, long: LongGaps, whole: Record) -> None:
    """The anchors are no readings, so a long gap is at least as unsure as its coarse fill."""
    value, lower, upper = numbers[:3]
    for number, course in long.courses.items():
        own, channel = owner == number, whole.channels[long.runs["channel"][number]]
        below, above = (np.interp(rows[own], course.rows, x) for x in (course.below, course.above))
        lower[own] = np.minimum(lower[own], np.maximum(value[own] - below, channel.minimum))
        upper[own] = np.maximum(upper[own], np.minimum(value[own] + above, channel.maximum))
