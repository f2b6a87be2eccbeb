"""Mend a large record piece by piece, and put any range of its rows together from the patches."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gapmend.methods.contract import Recipe
from gapmend.pipeline.assembly import REPLACES
from gapmend.pipeline.large.eras import ERA_PIECES, Learner
from gapmend.pipeline.large.faults import faults_in
from gapmend.pipeline.large.long_gaps import LongGaps, revise
from gapmend.pipeline.large.patches import PLACE, TEXTS, Patch, Piece, Remarks, mend_piece
from gapmend.pipeline.large.pieces import Opener, Sizes
from gapmend.pipeline.large.survey import Survey
from gapmend.pipeline.mending import Mending, Policy
from gapmend.pipeline.model import Model
from gapmend.pipeline.workers import Workers, threads
from gapmend.record import Flag, Floats, Record, Ruling


@dataclass(frozen=True)
class Patchwork:
    """The patches of a record, in memory or as scratch files."""

    patches: tuple[tuple[int, int, Patch | Path], ...]  # after the range of rows that each touches
    across: pd.DataFrame  # the runs that belong to no one patch
    long: pd.DataFrame  # what became of the long gaps
    replaces: bool  # suspect readings
    remarks: Remarks  # for the whole record

    def touching(self, start: int, stop: int) -> Self:
        patches = tuple(each for each in self.patches if each[0] < stop and each[1] > start)
        across, long = (_overlapping(runs, start, stop) for runs in (self.across, self.long))
        return replace(self, patches=patches, across=across, long=long)

    def mending(self, readings: Floats, first: int) -> Mending:
        """For `readings`, the record's rows from `first` on. Runs may reach beyond them."""
        stop = first + len(readings)
        near = self.touching(first, stop)
        patches = [Patch.load(p) if isinstance(p, Path) else p for *_, p in near.patches]
        arrays = [readings.copy() for _ in patches[0].numbers]
        flags = np.where(np.isnan(readings), np.int8(Flag.MISSING), np.int8(Flag.MEASURED))
        for patch in patches:
            inside = (patch.rows >= first) & (patch.rows < stop)
            cells = patch.rows[inside] - first, patch.columns[inside]
            flags[cells] = patch.flags[inside]
            for array, numbers in zip(arrays, patch.numbers, strict=True):
                array[cells] = numbers[inside]
        left = near.long[near.long["flag"] == Flag.MISSING]
        for start, end, column in left[PLACE].to_numpy(int):  # some were withdrawn once filled
            own = np.s_[max(start - first, 0) : end - first, column]
            flags[own] = np.where(np.isnan(readings[own]), Flag.MISSING, Flag.SUSPECT)
            for array in arrays:
                array[own] = readings[own]
        tables = [near.across, *(_overlapping(patch.runs, first, stop) for patch in patches)]
        runs = _in_order([table.astype(dict.fromkeys(TEXTS, object)) for table in tables])
        runs[["start", "stop"]] -= first
        self._tell_of_long_gaps(runs)
        said = self.remarks
        values, lower, upper, *drawn = arrays
        scores = said.rehearsal, said.by_length
        return Mending(values, lower, upper, flags, runs, *scores, said.warnings, lambda *_: drawn)

    def _tell_of_long_gaps(self, runs: pd.DataFrame) -> None:
        """The pieces listed their runs as if none were filled."""
        labels = runs.pop("long")
        own = runs[labels >= 0]
        told = self.long.loc[labels[own.index]].set_axis(own.index)
        lost = own["flag"] == Flag.MISSING
        told["reason"] = told["reason"].where(lost, REPLACES + own["reason"])
        changed = told[lost | (self.replaces & (told["flag"] == Flag.FILLED))]
        revise(runs, own.index, {"kind": told["kind"]})
        revise(runs, changed.index, {name: changed[name] for name in ("flag", *TEXTS)})


@dataclass(frozen=True)
class Piecework:
    """Everything that is settled before the pieces are mended."""

    pieces: tuple[Piece, ...]
    long: LongGaps

    @classmethod
    def plan(
        cls,
        source: Opener,
        request: tuple[Recipe, Policy, int],
        workers: Workers,
        model: Model | None = None,
        rows: tuple[int, int] | None = None,
    ) -> Self:
        """Fit as `request` (recipe, policy, seed) asks, unless a saved `model` is given.

        If only some `rows` are wanted, the pieces that do not bear on them are left out.
        """
        sizes, policy = Sizes.of(len(source().channels)), request[1]
        survey = Survey.of(source, policy, sizes, workers)
        if faults := faults_in(source(), survey, sizes):
            source = partial(_with_faults, source, faults)
            survey = Survey.of(source, policy, sizes, workers)
        long = LongGaps.of(source(), survey, request, model.longest_gap if model else 0)
        learner = Learner(model, saved=True) if model else Learner.of(source(), survey, request)
        steps = int(survey.cuts[-1])
        count = max(round(steps / sizes.rows / ERA_PIECES), 1)
        starts = survey.cuts[np.searchsorted(survey.cuts, np.arange(count) * steps // count)]
        # A gap is filled by the piece that it starts in, and a long one is judged whole.
        low, high = rows or (0, steps)
        near = long.touching(low, high)
        low = min([low - sizes.reach, *near.runs["start"][list(near.courses)]])
        high = max([high, *near.runs["stop"][list(near.courses)]])
        spans = pairwise([*starts.tolist(), steps])
        eras = [(a, b, survey.landmarks(a, b)) for a, b in spans if a < high and b > low]
        learners = [learner] * len(eras)
        if count > 1 and learner.followers:
            refit = partial(learner.in_era, source)
            learners = list(workers.map(refit, eras, "Refitting", len(eras)))
        pieces = [
            Piece(source, start, stop, sizes, own, policy, long, (0, 0))
            for (first, last, _), own in zip(eras, learners, strict=True)
            for start, stop in pairwise(survey.cuts.tolist())
            if first <= start < last and start < high and stop > low
        ]
        return cls(tuple(pieces), long)

    def carry_out(
        self, workers: Workers, draws: tuple[int, int] = (0, 0), folder: Path | None = None
    ) -> Patchwork:
        """Mend every piece. With a `folder`, the patches wait there and not in memory."""
        drawn, near = self.long.drawn(*draws), self.pieces[0].sizes.rows
        pieces = [
            replace(piece, draws=draws, long=drawn.touching(piece.start - near, piece.stop + near))
            for piece in self.pieces
        ]
        done = list(workers.map(partial(_mended, folder), pieces, "Filling", len(pieces)))
        remarks = [said for _, said in done]
        long = self.long.judged(each for said in remarks for each in said.extents)
        across = _joined(_in_order([said.open_runs for said in remarks]), pieces[0].source())
        patches = tuple(
            (piece.start, said.reached, patch)
            for piece, (patch, said) in zip(pieces, done, strict=True)
        )
        overall = replace(
            remarks[0],
            filled_in={column for said in remarks for column in said.filled_in},
            warnings=merged_warnings([said.warnings for said in remarks]),
        )
        return Patchwork(patches, across, long, pieces[0].policy.replace_suspects, overall)


def mend_in_pieces(
    record: Record, request: tuple[Recipe, Policy, int], model: Model | None = None
) -> Mending:
    """Fill a large record that is in memory, on all cores."""
    with threads() as workers:
        work = Piecework.plan(lambda: record, request, workers, model)
        mending = work.carry_out(workers).mending(record.values, 0)

    def draws(count: int, seed: int) -> list[Floats]:
        with threads() as workers:
            return work.carry_out(workers, (count, seed)).mending(record.values, 0).draws(0, 0)

    return replace(mending, draws=draws)


def merged_warnings(said: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """The pieces' warnings, with one for all that differ only in a count or a place."""
    alike: dict[str, list[str]] = {}
    for warning in (each for own in said for each in own):
        alike.setdefault(re.sub(r"(?<![\w])\d[\d,.]*", "", warning), []).append(warning)
    return tuple(
        first
        if not rest or (len(rest) + 1 == len(said) and set(rest) == {first})
        else f"{first} So too in {len(rest)} more of the record's {len(said)} pieces."
        for first, *rest in alike.values()
    )


def _with_faults(source: Opener, faults: tuple[Ruling, ...]) -> Record:
    whole = source()
    return replace(whole, rulings=(*faults, *whole.rulings))


def _mended(folder: Path | None, piece: Piece) -> tuple[Patch | Path, Remarks]:
    patch, remarks = mend_piece(piece)
    if folder is None:
        return patch, remarks
    path = folder / f"patch-{piece.start}"
    patch.save(path)
    return path, remarks


def _overlapping(runs: pd.DataFrame, start: int, stop: int) -> pd.DataFrame:
    return runs[(runs["start"] < stop) & (runs["stop"] > start)]


def _in_order(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).sort_values(["channel", "start"], ignore_index=True)


def _joined(runs: pd.DataFrame, whole: Record) -> pd.DataFrame:
    """Runs that meet where two pieces do, as one."""
    before, alike = runs.shift(), ["channel", "flag", "reason"]
    goes_on = (runs[alike] == before[alike]).all(axis=1) & (runs["start"] == before["stop"])
    opens = ~goes_on | runs["start"].isin(whole.bounds)
    return runs[opens].assign(stop=runs.groupby(opens.cumsum())["stop"].max().to_numpy())
