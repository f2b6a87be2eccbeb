"""The logging schedule behind one run of rising times: steps, phases, bursts and absent rows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapmend.record.clock import DAY, HOUR, MINUTE, SECOND
from gapmend.support.arrays import Bools, Floats, Ints

SNAP = 0.25  # of a step: the furthest that a stamp may lie from its place on the grid
STEADY = 0.12  # of a step: how near to whole steps most intervals of a regular record are
LONG_PAUSE = 5000  # steps; see `_pauses`
PHASE_WINDOW = 15

# What the long pauses are, for rows that are too small a part of their record to show it.
Pauses = Literal["bursts", "campaigns", "gaps"] | None


@dataclass(frozen=True, eq=False)
class EvenRows:
    """Rows on one unbroken grid."""

    rows: Ints
    slots: Ints  # each row's place on the grid, from 0
    step: float  # nanoseconds
    scheduled: bool = False  # what comes before it is a planned pause between bursts

    @property
    def size(self) -> int:
        return int(self.slots[-1]) + 1


def stretches(ticks: Ints, has_reading: Bools, pauses: Pauses = None) -> list[EvenRows] | None:
    """The grids that these times lie on, or None if they keep to no schedule."""
    rows = np.arange(len(ticks))
    if len(ticks) < 2:
        return [EvenRows(rows, rows, float(SECOND))]
    mean_step = float(ticks[-1] - ticks[0]) / (len(ticks) - 1)
    stray = np.abs(ticks - ticks[0] - rows * mean_step).max() / mean_step
    if stray < (0.01 if mean_step >= DAY / 2 or len(ticks) < 10 else SNAP):
        return [EvenRows(rows, rows, _neat_step(np.diff(ticks), np.ones(len(ticks) - 1)))]
    for cuts in (_rate_changes(np.diff(ticks)), []):
        pieces = [_at_one_rate(part, ticks, has_reading, pauses) for part in np.split(rows, cuts)]
        if all(pieces):
            return [stretch for piece in pieces for stretch in piece or []]
    return None


def _at_one_rate(
    rows: Ints, ticks: Ints, has_reading: Bools, pauses: Pauses
) -> list[EvenRows] | None:
    step = _regular_step(np.diff(ticks[rows]))
    if step is None:
        return None
    rows = rows[_on_grid(ticks[rows], has_reading[rows], step)]
    counts = np.maximum(np.rint(np.diff(ticks[rows]) / step), 1).astype(np.int64)
    slots = np.append(0, np.cumsum(counts))
    cuts, scheduled = _pauses(slots, pauses)
    return [
        EvenRows(rows[start:stop], slots[start:stop] - slots[start], step, scheduled and start > 0)
        for start, stop in pairwise([0, *cuts.tolist(), len(rows)])
    ]


def _regular_step(intervals: Ints) -> float | None:
    """The step of which most intervals are whole multiples, if there is one."""
    if not len(intervals):
        return None
    ranked = np.sort(intervals[:: 1 + len(intervals) // 50_000]).astype(np.float64)
    crowd = np.searchsorted(ranked, ranked * (1 + 2 * STEADY), "right") - np.arange(len(ranked))
    # The commonest interval; or, where most rows are absent, one of the shortest.
    for start, needed in ((int(crowd.argmax()), 0.7), (len(ranked) // 50, 0.95)):
        step = ranked[start + (crowd[start] - 1) // 2]
        near = intervals[np.abs(intervals / step - 1) < 0.4]
        step = float(np.median(near))
        if np.mean(near == step) < 0.8:  # jittered or rounded, so that the mean is the better guess
            step = float(near.mean())
        counts = np.rint(intervals / step)
        off = np.abs(intervals / step - counts)
        fits = (off <= STEADY) & (counts >= 1)
        single = fits & (counts == 1)
        # Rounds made by hand are days apart and never punctual; a logger is.
        by_hand = step >= DAY / 2 and (single.mean() < 0.35 or np.median(off) > 0.01)
        if fits.mean() >= needed and single.mean() >= 0.04 and not by_hand:
            return _neat_step(intervals, np.where(counts <= 3, counts, 0))
    return None


def _neat_step(intervals: Ints, counts: Floats) -> float:
    """The mean step, or a round figure that the stamps' jitter cannot tell from it.

    `counts` are the steps in each interval, and 0 for those to leave out.
    """
    usual = float(np.quantile(intervals[counts == 1], 0.5, method="lower"))
    if (
        usual >= 5 * SECOND
        and usual % SECOND == 0
        and np.mean(intervals[counts == 1] == usual) > 0.5
    ):
        return usual
    # Rounded stamps stray by their last digit, often; a change of phase by more, and rarely.
    astray = np.abs(intervals - counts * usual)
    usable = (counts > 0) & (astray <= 4 * np.quantile(astray[counts > 0], 0.98) + 2)
    breaks = np.count_nonzero(np.diff(usable))
    intervals, counts = intervals[usable], counts[usable]
    mean = float(intervals.sum() / counts.sum())
    jitter = float(np.std(intervals - counts * mean))
    slack = 3 * (jitter + 0.3) * np.sqrt(1 + breaks / 2) / counts.sum()
    round_figures: list[float] = [round(mean / unit) * unit for unit in (DAY, HOUR, MINUTE, SECOND)]
    for digits in range(1, 8):
        round_figures += [
            float(f"{mean:.{digits}g}"),
            SECOND / float(f"{SECOND / mean:.{digits}g}"),
        ]
    return float(next((step for step in round_figures if step and abs(step - mean) <= slack), mean))


def _rate_changes(intervals: Ints) -> list[int]:
    """The rows at which another logging interval takes over.

    An interval is established by more repeats than the loss of rows would give by chance: at
    worst, one interval in four is a given multiple of the step.
    """
    enough = max(6, int(np.ceil(np.log(100 * len(intervals)) / np.log(4))))
    level = np.log(intervals)
    edges = np.flatnonzero(np.abs(np.diff(level, prepend=-np.inf, append=-np.inf)) > 0.15)
    long = np.flatnonzero(np.diff(edges) >= enough)
    starts, stops = edges[long], edges[long + 1]
    sums = np.append(0, np.cumsum(level))
    levels = (sums[stops] - sums[starts]) / (stops - starts)
    cuts = []
    for run in np.flatnonzero(np.abs(np.diff(levels)) > 0.15).tolist():
        between = level[stops[run] : starts[run + 1]]
        old, new = (np.abs(between - each) < 0.15 for each in levels[run : run + 2])
        agreement = np.append(0, np.cumsum(old.astype(int) - new))
        cuts.append(int(stops[run] + agreement.argmax()) + 1)
    return cuts


def _on_grid(ticks: Ints, has_reading: Bools, step: float) -> Bools:
    """Rows that keep the phase of a steady neighbour. The others are events between readings."""
    steps = np.diff(ticks) / step
    off = np.abs(steps - np.rint(steps))
    whole = (off <= SNAP) & (steps > 0.5)
    steady = np.append(True, whole) & np.append(whole, True) & has_reading
    anchors = np.flatnonzero(steady)
    if not anchors.size:
        anchors = np.flatnonzero(whole)
    after = np.searchsorted(anchors, np.arange(len(ticks)))
    apart = (ticks - ticks[anchors[np.clip([after - 1, after], 0, len(anchors) - 1)]]) / step
    astray = np.abs(apart - np.rint(apart)).min(axis=0)
    # An event is often logged near a reading's time, so an empty row must be as punctual as those.
    punctual = min(SNAP, 3 * float(np.quantile(off[whole], 0.9)) + 1e-3)
    kept = astray <= np.where(has_reading, SNAP, punctual)
    claim = astray + ~has_reading
    while True:
        rows = np.flatnonzero(kept)
        crowded = np.flatnonzero(np.diff(ticks[rows]) < step / 2)
        if not crowded.size:
            return np.asarray(kept)
        left, right = rows[crowded], rows[crowded + 1]
        kept[np.where(claim[left] <= claim[right], right, left)] = False


def _pauses(slots: Ints, told: Pauses) -> tuple[Ints, bool]:
    """The rows that follow a pause rather than a gap, and whether the pauses keep a schedule."""
    counts = np.diff(slots)
    sizes = np.unique(np.append(counts, 1))
    for longer_than in (sizes[np.argmax(sizes[1:] / sizes[:-1])], 1) if len(sizes) > 1 else ():
        cuts = np.flatnonzero(counts > longer_than) + 1
        if _are_bursts(slots, cuts):
            return cuts, True
    apart = told != "gaps" if told else _is_sparse(slots, len(slots))
    return np.flatnonzero(apart & (counts > LONG_PAUSE)) + 1, told == "bursts"


def _is_sparse(slots: Ints, rows: int) -> bool:
    """Campaigns far apart: restoring the time between them would give a grid of almost nothing."""
    return bool(slots[-1] > 10 * rows)


def kind_of_pauses(ends: Ints, rows: int) -> Pauses:
    """What a record's long pauses are, from the first and last slot of each stretch between."""
    if _are_bursts(ends, np.arange(2, len(ends), 2)):
        return "bursts"
    return "campaigns" if _is_sparse(ends, rows) else "gaps"


def _are_bursts(slots: Ints, cuts: Ints) -> bool:
    if len(cuts) < 2:
        return False
    starts, ends = slots[np.append(0, cuts)], slots[np.append(cuts - 1, -1)]
    period, length = np.median(np.diff(starts)), np.median(ends - starts) + 1
    cycles = np.diff(starts) / period
    punctual = np.abs(cycles - np.rint(cycles)) <= 0.02
    alike = np.abs(ends - starts + 1 - length) <= 0.1 * length
    restful = length >= 4 and period - length >= min(length, 100)
    return bool(restful and punctual.mean() >= 0.75 and alike.mean() >= 0.65)


def grid_ticks(stretch: EvenRows, ticks: Ints) -> tuple[Ints, float]:
    """The time of every slot, and how far the stamps lie from their places at most.

    A row keeps its own stamp. An absent row takes the phase of most rows just before it.
    """
    own, slots, step = ticks[stretch.rows], stretch.slots, stretch.step
    lag = (own - own[0]) - slots * step
    phase = _phase(lag, own[0] % step, step) if np.ptp(lag) > 2 else np.zeros(len(own))
    before = np.repeat(phase, np.diff(slots, append=stretch.size))
    # Whole nanoseconds go apart from the rest, as a float holds them all for 104 days only.
    whole, rest = divmod(step, 1)
    count = np.arange(stretch.size)
    tick = 1000 if step >= SECOND else 1
    every = (
        own[0]
        + count * int(whole)
        + np.rint((count * rest + before) / tick).astype(np.int64) * tick
    )
    every[slots] = own
    return every, float(np.abs(lag - phase).max())


def _phase(lag: Floats, first: float, step: float) -> Floats:
    """How far the grid lags at each row, by the majority of the rows around it."""
    windows = sliding_window_view(np.pad(lag, PHASE_WINDOW // 2, "reflect"), PHASE_WINDOW)
    blocks = np.array_split(windows, 1 + len(lag) // 50_000)
    phase = np.concatenate([np.median(block, axis=1) for block in blocks])
    phase = np.clip(phase, lag - SNAP * step, lag + SNAP * step)
    # Loggers keep to the clock, so a phase within the jitter of the full step is that.
    off_the_clock = (first + phase + step / 2) % step - step / 2
    phase -= np.where(np.abs(off_the_clock) <= 2 * np.std(lag - phase), off_the_clock, 0)
    return np.asarray(np.clip(phase, lag - SNAP * step, lag + SNAP * step))
