"""Hide known readings, fit without them and fill them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.record.gaps import LONGEST_SHORT_GAP, GapKind, Gaps
from gapmend.record.masks import Outages, edge_gaps, inner_gaps
from gapmend.record.record import Record
from gapmend.rehearsal.gap_context import GapContext, Scales
from gapmend.rehearsal.holdout import Holdout
from gapmend.rehearsal.predictions import Predictions, in_gaps
from gapmend.support import progress
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import side_by_side
from gapmend.support.errors import FitError
from gapmend.support.scratch import release_freed

HIDDEN_SHARE = 0.12
EDGE_SHARE = 0.05
VALIDATION_SHARE = 0.06
FRAIL_READINGS = 30
LEAST_LEFT = 0.5  # of a channel's readings, where rounds share a fit
WANTED_CELLS = 160_000  # rounds are repeated until together they span this many
WANTED_GAPS, MOST_CELLS = 40, 600_000  # and up to this many, until each kind has these gaps
LONG_SHARE = 0.02  # of the rows
GAPS_PER_OUTAGE = 5  # at most: channels that fail together tend to err together
FEWEST_ROUNDS, MOST_ROUNDS = 2, 8
ENOUGH_ROUNDS = 6  # once each kind has its gaps; by then half the readings have been tried


@dataclass(frozen=True)
class Plan:
    """The gaps to imitate. Columns with the same `sensor` number are always hidden together."""

    inner: Outages
    edge: Outages | None
    sensor: Ints
    seed: int
    general: bool = False  # the fits will meet other records
    sampled: bool = False  # they will fill a far larger record than they are rehearsed on

    def _together(self, record: Record, hidden: Bools) -> Bools:
        for column, sensor in enumerate(self.sensor):
            if sensor != column:
                hidden[:, sensor] |= hidden[:, column]
        hidden = hidden[:, self.sensor] & record.known
        # A channel that barely varies keeps its extremes, or nothing could be fitted to it.
        lowest, highest = np.nanargmin(record.values, axis=0), np.nanargmax(record.values, axis=0)
        columns = np.arange(len(lowest))
        above = (record.values > record.values[lowest, columns]).sum(axis=0)
        below = (record.values < record.values[highest, columns]).sum(axis=0)
        frail = np.minimum(above, below) < FRAIL_READINGS
        hidden[lowest[frail], frail] = hidden[highest[frail], frail] = False
        return np.asarray(hidden)

    def round(self, record: Record, number: int) -> list[Holdout]:
        """The trials that share one fit."""
        rng = np.random.default_rng([self.seed, 0, number])
        trials = [(record, inner_gaps(record, self.inner, HIDDEN_SHARE, rng))]
        if self.edge is not None:
            trials.append(edge_gaps(record, self.edge, EDGE_SHARE, rng))
        return [
            Holdout(each, self._together(record, hidden), at_edges=k > 0)
            for k, (each, hidden) in enumerate(trials)
        ]

    def rounds(self, record: Record, weighing: bool = True) -> list[list[Holdout]]:
        """Enough rounds for a small record's chance to even out, and to try each kind of gap.

        Intervals alone need half as many cells as `weighing` candidates does.
        """
        rounds: list[list[Holdout]] = []
        tried = np.zeros(len(GapKind))
        # A round holds only a few very long gaps, too few to check their intervals.
        blocks = self.inner.length[self.inner.kind == GapKind.BLOCK]
        few_long_gaps = blocks.max(initial=0) > LONG_SHARE * len(record)
        while len(rounds) < MOST_ROUNDS:
            fewest, wanted = FEWEST_ROUNDS, MOST_CELLS
            if tried[self.inner.kind].min() >= WANTED_GAPS:
                fewest, wanted = (fewest, WANTED_CELLS) if weighing else (1, WANTED_CELLS // 2)
                wanted = min(wanted, ENOUGH_ROUNDS * record.values.size)
            elif few_long_gaps and tried[GapKind.BLOCK] < WANTED_GAPS:
                fewest = MOST_ROUNDS
            if len(rounds) >= fewest and (len(rounds) + 1) * record.values.size > wanted:
                break
            rounds.append(self.round(record, len(rounds)))
            tried += _gaps_by_kind(rounds[-1][0])
        return rounds

    def validation(self, method: Method, record: Record) -> Bools | None:
        """Cells for a method to stop early on, if it wants them."""
        if not method.stops_early:
            return None
        rng = np.random.default_rng([self.seed, 1])
        return self._together(record, inner_gaps(record, self.inner, VALIDATION_SHARE, rng))


def _gaps_by_kind(trial: Holdout) -> Ints:
    """How much a trial can show of each kind of gap, counted in gaps."""
    record, hidden, left = trial.record, trial.hidden, trial.gappy.known
    counts = np.bincount(trial.gaps.kinds(left), minlength=len(GapKind))
    silences = Gaps.of(left.sum(axis=1, keepdims=True) == 0, record.bounds)
    made = silences.total(hidden[silences.cells[0]].sum(axis=1)) > 0
    blackouts = int(np.sum(made & (silences.length > LONGEST_SHORT_GAP)))
    counts[GapKind.SHORT] *= 2  # they are much alike, so half as many will do
    counts[GapKind.BLACKOUT] = min(counts[GapKind.BLACKOUT], GAPS_PER_OUTAGE * blackouts)
    return counts


@dataclass(frozen=True)
class Rehearsal:
    """The candidates' fills of the hidden cells, and the truth less the straight line."""

    predictions: Predictions
    truth: Floats
    rounds: Ints  # the round that each cell was hidden in
    fits: tuple[Fitted | FitError, ...]  # of the first round


def attempt(
    method: Method, trials: Sequence[Holdout], plan: Plan
) -> tuple[Fitted | FitError, list[Estimate | None]]:
    """Fit a method without any trial's hidden cells, and fill each trial's gaps."""

    def fit(record: Record) -> Fitted:
        return method.fit(record, plan.validation(method, record), plan.seed)

    unseen = np.any([trial.hidden for trial in trials], axis=0)
    try:
        fitted = fit(trials[0].record.without(unseen))
        serves_all = fitted.portable or len(trials) == 1
        return fitted, [
            in_gaps((fitted if serves_all else fit(t.gappy)).fill(t.gappy, variance=True), t.gaps)
            for t in trials
        ]
    except FitError as error:
        return error, [None] * len(trials)


def _sharing_a_fit(record: Record, rounds: Sequence[Sequence[Holdout]]) -> list[range]:
    """Successive rounds that between them leave enough of every channel to fit on."""
    fewest, left = LEAST_LEFT * record.known.sum(axis=0), np.zeros_like(record.known)
    starts = []
    for number, trials in enumerate(rounds):
        seen = record.known & ~np.any([trial.hidden for trial in trials], axis=0)
        left = left & seen
        if (left.sum(axis=0) < fewest).any():
            starts.append(number)
            left = seen
    return [range(*ends) for ends in pairwise([*starts, len(rounds)])]


def _judged(
    trial: Holdout, estimates: Sequence[Estimate | None], scales: Scales
) -> tuple[Predictions, Floats]:
    predictions = Predictions.of(GapContext(trial.gappy, trial.gaps, scales), estimates)[
        trial.scored
    ]
    truth = trial.truth[trial.scored] / scales.change[predictions.channel]
    return predictions, truth - predictions.linear


def rehearse(record: Record, methods: Sequence[Method], plan: Plan, scales: Scales) -> Rehearsal:
    """Try every method on the same hidden readings. A costly one takes the first round only."""
    rounds = (
        [plan.round(record, 0)]
        if all(m.costly for m in methods)
        else plan.rounds(record, len(methods) > 1)
    )
    count = len(rounds)
    # The later candidates are the slower ones, and starting with them balances the cores.
    alone, together = [range(n, n + 1) for n in range(count)], _sharing_a_fit(record, rounds)
    cheap = [
        (k, numbers)
        for k, method in enumerate(methods)
        for numbers in (together if method.few_parameters else alone)
        if not method.costly
    ][::-1]
    costly = [(k, range(1)) for k, method in enumerate(methods) if method.costly]
    fits: dict[int, Fitted | FitError] = {}
    estimates: dict[tuple[int, Holdout], Estimate | None] = {}
    with progress.task("Rehearsing", len(cheap) + len(costly)) as advance:

        def run(job: tuple[int, range]) -> None:
            k, trials = job[0], [trial for n in job[1] for trial in rounds[n]]
            fitted, found = attempt(methods[k], trials, plan)
            estimates.update(((k, trial), each) for trial, each in zip(trials, found, strict=True))
            if 0 in job[1]:
                fits[k] = fitted
            advance()

        side_by_side(run, cheap)
        for job in costly:
            run(job)
    release_freed(len(methods) * record.values.size)

    def judge(trial: Holdout) -> tuple[Predictions, Floats]:
        return _judged(trial, [estimates.get((k, trial)) for k in range(len(methods))], scales)

    jobs = [(n, trial) for n in range(count) for trial in rounds[n]]
    parts, truths = zip(*side_by_side(judge, [trial for _, trial in jobs]), strict=True)
    return Rehearsal(
        predictions=Predictions.joined(parts),
        truth=np.concatenate(truths),
        rounds=np.repeat([n for n, _ in jobs], [len(part) for part in parts]),
        fits=tuple(fits[k] for k in range(len(methods))),
    )
