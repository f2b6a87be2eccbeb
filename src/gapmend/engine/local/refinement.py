"""Choose the long gaps with most at stake, and improve the blend's fill of each on its evidence."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gapmend.engine.blend_fill import BlendFill
from gapmend.engine.local.evidence import LIKELY_JUMP, Evidence
from gapmend.engine.local.other_years import with_other_years
from gapmend.engine.local.window import BLOCKS, SHORTEST_BLOCK, DriverChannels, GapWindow
from gapmend.methods.smoother.model import SLOW_STEP
from gapmend.record.gaps import LONGEST_SHORT_GAP
from gapmend.rehearsal.holdout import Holdout
from gapmend.rehearsal.intervals import widening
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import TINY, Bools, Floats, Ints

MOST_ROWS = 100_000  # in all the windows together, and half a row more for each cell of the record


@dataclass(frozen=True)
class Refined:
    """One gap's fill."""

    number: int
    cells: Ints
    numbers: Floats  # value, lower and upper
    share: float  # the drivers'
    evidence: Evidence


def refine(
    cleaned: Cleaned,
    first: BlendFill,
    stepped: Bools,
    declared: Bools,
    drivers: bool,
    level: float,
    rehearse: Callable[[Holdout], BlendFill],
) -> list[Refined]:
    """Without `drivers` the values stay the blend's, and only the intervals change.

    A gap that is `stepped` is known to hold a step, and one that is `declared` says when.
    """
    if not (chosen := _chosen(cleaned, first, stepped, drivers)):
        return []
    channels, gaps = DriverChannels.of(cleaned), first.gaps
    found = {
        number: evidence
        for number in chosen
        if not declared[number]
        and (evidence := Evidence.of(GapWindow.of(channels, gaps[np.array([number])]), level))
    }
    cells = {number: gaps.cells_of(np.array([number])) for number in found}
    halves = {number: first.half[own] for number, own in cells.items()}
    bold = {
        number: each.window.trial_cells(each.fill.trials[:2])
        for number, each in found.items()
        if drivers and len(each.window.neighbours) and each.share(halves[number]) < 0.5
    }
    for number, factor in _overconfidence(cleaned, bold, level, rehearse).items():
        halves[number] = halves[number] * factor
    refined = []
    for number, evidence in found.items():
        steady = not first.accelerating[number]  # the blend has a model for creep
        chance = 1.0 if stepped[number] else evidence.step_chance * steady
        # A blackout that does not close more often hides a storm than a step.
        sudden = evidence.surprise > LIKELY_JUMP and len(evidence.window.neighbours) > 0
        shaped = bool(drivers and chance and (stepped[number] or sudden))
        share = 1.0 if shaped else drivers * steady * evidence.share(halves[number])
        numbers = evidence.mixed(first.value[cells[number]], halves[number], share)
        numbers += evidence.for_step(chance, shaped, level)
        numbers = with_other_years(evidence.window, numbers, level)
        refined.append(Refined(number, cells[number], numbers, share, evidence))
    return refined


def _chosen(cleaned: Cleaned, first: BlendFill, stepped: Bools, drivers: bool) -> list[int]:
    """The longest gaps, and those with the greatest change across them, as far as time allows."""
    record, gaps = cleaned.record, first.gaps
    if record.step and record.step < SLOW_STEP:  # vibration has no drivers
        return []
    suitable = [k for k in cleaned.modelled if record.channels[k].kind != "rain"]
    rise = np.abs(first.rise) / (first.swing + TINY) + stepped
    wanted = np.isin(gaps.channel, suitable) & (gaps.length > LONGEST_SHORT_GAP)
    narrow = gaps.largest(first.half) < first.swing / 4  # so a small step would leave it
    wanted &= (rise > 1) | ((drivers | narrow) & (gaps.length > 2 * LONGEST_SHORT_GAP))
    numbers = np.flatnonzero(wanted & ~(gaps.leading & gaps.trailing))
    stakes = (gaps.length * (1 + np.minimum(rise, 1e3)))[numbers].round(6)
    numbers = numbers[np.lexsort((gaps.start[numbers], -stakes))]
    rows = np.minimum(2 * BLOCKS * gaps.length[numbers], len(record)) + 4 * BLOCKS * SHORTEST_BLOCK
    return list(numbers[np.cumsum(rows) - rows < MOST_ROWS + record.values.size // 2].tolist())


def _overconfidence(
    cleaned: Cleaned,
    trials: dict[int, tuple[Ints, int]],
    level: float,
    rehearse: Callable[[Holdout], BlendFill],
) -> dict[int, float]:
    """How many times too narrow the blend's intervals were on gaps hidden beside each real one.

    What it learnt from the whole record may not hold there: gauges part ways, or are rewired.
    """
    if not trials:
        return {}
    hidden = np.zeros_like(cleaned.record.known)
    for cells in trials.values():
        hidden[cells] = cleaned.record.known[cells]
    holdout = Holdout(cleaned.record, hidden)
    tried, amounts = rehearse(holdout), np.zeros((2, *hidden.shape))
    # A sound 90% interval reaches about twice as far as the mean error.
    errors = np.nan_to_num(2 * widening(level) * np.abs(tried.value - holdout.truth))
    amounts[:, *holdout.gaps.cells] = errors, tried.half * holdout.scored
    sums = {number: amounts[:, *cells].sum(axis=1) for number, cells in trials.items()}
    return {k: float(error / half) for k, (error, half) in sums.items() if error > 1.5 * half > 0}
