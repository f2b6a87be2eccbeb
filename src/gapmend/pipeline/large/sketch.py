"""A large record's result, made small enough to report on: each stretch of rows by its peaks."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapmend.pipeline.account import Account
from gapmend.pipeline.large.patches import Remarks
from gapmend.pipeline.large.pieces import Sizes, screened
from gapmend.pipeline.large.spool import Spool
from gapmend.pipeline.ledger import joint_ledger, silences
from gapmend.pipeline.mending import Mending
from gapmend.pipeline.period import Period
from gapmend.pipeline.prepared import Prepared
from gapmend.pipeline.result import Result
from gapmend.record import Channel, Flag, Floats, Ints

MOST_STRETCHES = 4000
MOST_CELLS = 1_000_000  # stretches × channels
MOST_GAPS = 1000  # for each flag, with and without a warning
UNTHINNED = 6  # runs of rows that are kept as they are; together they are as long as a piece
# A stretch becomes a row for each of these: the cell of this flag that lies lowest, or highest.
PEAKS = [
    *((flag, -1) for flag in (Flag.MEASURED, Flag.FILLED, Flag.SUSPECT, Flag.MISSING)),
    *((flag, 1) for flag in (Flag.MEASURED, Flag.FILLED, Flag.SUSPECT)),
]


@dataclass(frozen=True)
class Cells:
    """Some rows of a fill. Each cell stands for `weights` cells with its flag."""

    rows: Ints
    numbers: Floats  # (value, lower, upper) × rows × channels
    flags: np.ndarray
    weights: Ints

    @classmethod
    def of(cls, mending: Mending, first: int, start: int, stop: int) -> Self:
        """Rows `start` to `stop` of a mending that begins with the record's row `first`."""
        own = slice(start, stop)
        numbers = np.array([mending.values[own], mending.lower[own], mending.upper[own]])
        flags = mending.flags[own].copy()
        return cls(first + start + np.arange(len(flags)), numbers, flags, np.ones(flags.shape, int))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        axes = {"rows": 0, "numbers": 1, "flags": 0, "weights": 0}
        return cls(*(np.concatenate([getattr(p, n) for p in parts], a) for n, a in axes.items()))

    def thinned(self, stretch: int) -> Self:
        """The peaks of about every `stretch` rows, at even times within them."""
        if min(stretch, len(self.rows)) <= len(PEAKS):
            return self
        parts = np.array_split(np.arange(len(self.rows)), max(len(self.rows) // stretch, 1))
        return self.joined([self._peaks(slice(rows[0], rows[-1] + 1)) for rows in parts])

    def _peaks(self, own: slice) -> Self:
        flags, (_, lower, upper) = self.flags[own], np.nan_to_num(self.numbers[:, own])
        commonest = np.argmax([(flags == flag).sum(axis=0) for flag in Flag], axis=0)
        picks, weights = [], []
        for flag, side in PEAKS:
            count = (flags == flag).sum(axis=0)
            shown = flags == np.where(count > 0, flag, commonest)
            picks.append(np.where(shown, upper if side > 0 else -lower, -np.inf).argmax(axis=0))
            weights.append(count * (side < 0))
        cells = np.array(picks), np.arange(flags.shape[1])
        rows = (
            np.linspace(self.rows[own][0], self.rows[own][-1], len(PEAKS)).round().astype(np.int64)
        )
        return type(self)(rows, self.numbers[:, own][:, *cells], flags[cells], np.array(weights))


@dataclass(frozen=True)
class Glimpse:
    """What the report needs of one or more parts."""

    peaks: list[Cells]
    unthinned: list[Cells]
    channels: tuple[Channel, ...]
    ledger: pd.DataFrame
    gaps: pd.DataFrame  # the longest, with their channels' positions as `column`

    @classmethod
    def of(cls, part: Result, gaps: pd.DataFrame, first: int, rows: tuple[int, int]) -> Self:
        """The part begins with row `first`, among the record's `rows` that are reported on."""
        (start, stop), (steps, width) = rows, part.mending.values.shape
        stretch = (stop - start) // min(MOST_STRETCHES, MOST_CELLS // width)
        peaks = Cells.of(part.mending, first, 0, steps).thinned(stretch)
        length = Sizes.of(width).rows // UNTHINNED
        marks = np.linspace(start, stop, UNTHINNED, endpoint=False).astype(int) - first
        ranges = [(max(mark, 0), min(mark + length, steps)) for mark in marks.tolist()]
        if stop - start < UNTHINNED * length:
            ranges = [(0, steps)]
        unthinned = [Cells.of(part.mending, first, a, b) for a, b in ranges if a < b]
        return cls([peaks], unthinned, part.prepared.record.channels, part.channels, gaps)

    def then(self, later: Self) -> Self:
        gaps = pd.concat([self.gaps, later.gaps], ignore_index=True)
        fillable = np.array([each.fillable for each in self.channels])[gaps["column"]]
        longest = gaps.assign(fillable=fillable, plain=gaps["warning"] == "").sort_values(
            ["steps", "column"], ascending=[False, True], kind="stable"
        )
        kept = longest.groupby(["fillable", "flag", "plain"]).head(MOST_GAPS).index
        return type(self)(
            self.peaks + later.peaks,
            self.unthinned + later.unthinned,
            self.channels,
            joint_ledger(self.ledger, later.ledger, self.channels),
            gaps.loc[kept],
        )


def sketched(
    glimpse: Glimpse,
    account: Account,
    spool: Spool,
    said: Remarks,
    period: Period | None,
    rows: tuple[int, int],
) -> Result:
    """A result whose rows are the peaks, but whose tables and figures are of the whole."""
    shelf = replace(spool.shelf, outline=replace(spool.shelf.outline, channels=account.channels))
    gaps = glimpse.gaps.sort_values(["column", "start"], ignore_index=True)
    runs = pd.DataFrame({"channel": gaps.pop("column")})
    scores = [
        table.assign(channel=np.take(spool.order, table["channel"].to_numpy(int)))
        for table in (said.rehearsal, said.by_length)
    ]

    def result(cells: Cells, prepared: Prepared) -> Result:
        value, lower, upper = cells.numbers
        mending = Mending(
            value, lower, upper, cells.flags, runs, scores[0], scores[1], (), _no_draws
        )
        return Result(prepared, mending, account.policy, period=period, weights=cells.weights)

    peaks, kept = Cells.joined(glimpse.peaks), Cells.joined(glimpse.unthinned)
    whole = result(peaks, shelf.schedule(spool.notes))
    stretches = shelf.at(kept.rows, spool.notes)
    bounds = np.union1d(stretches.record.bounds, np.flatnonzero(np.diff(kept.rows) > 1) + 1)
    unthinned = result(kept, replace(stretches, record=replace(stretches.record, bounds=bounds)))
    sketch = result(peaks, shelf.at(peaks.rows, spool.notes))
    sketch = replace(sketch, history=whole, unthinned=unthinned)
    silent: float = sum(steps for *_, steps in silences(sketch))
    if "bursts" in spool.notes or not shelf.outline.step:  # counted at the schedule's thin pace
        silent *= spool.starts[-1] / len(whole.prepared.record)
    ledger = _with_last_readings(glimpse.ledger, spool, rows[0])
    ledger["availability"] = ledger["measured"] / (account.steps + silent)
    # These would otherwise be worked out from its rows, and cached.
    vars(sketch).update(account=account, warnings=account.warnings, channels=ledger, gaps=gaps)
    return sketch


def _no_draws(count: int, seed: int) -> list[Floats]:
    return []


def _with_last_readings(ledger: pd.DataFrame, spool: Spool, before: int) -> pd.DataFrame:
    """A channel that is silent in a period was last read before it."""
    rows, length = ledger.to_dict("records"), Sizes.of(len(ledger)).rows
    for column, row in zip(np.argsort(spool.order).tolist(), rows, strict=True):
        for stop in range(before, 0, -length) if pd.isna(row["last"]) else ():
            whole, start = spool.shelf(), max(stop - length, 0)
            read = start + np.flatnonzero(screened(whole, column, start, stop).record.known)
            if len(read):
                row["last"] = whole.values[read[-1], column]
                row["last_time"] = spool.shelf.times(read)[-1]
                break
    return pd.DataFrame(rows)
