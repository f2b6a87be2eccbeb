"""Estimates and intervals for a record's gaps, in the channels' own units."""

from dataclasses import dataclass

import numpy as np

from gapmend.engine.blend_fill import BlendFill, method_text
from gapmend.engine.limits import limit_gaps
from gapmend.engine.local.parting import lines_where_parted
from gapmend.engine.local.refinement import refine
from gapmend.engine.rain import expected_rain
from gapmend.record.gaps import Gaps
from gapmend.rehearsal.blend import Blend
from gapmend.rehearsal.holdout import Holdout
from gapmend.rehearsal.intervals import LEAST_HALF_WIDTH, widening
from gapmend.screening.cleaning import Cleaned, ruled
from gapmend.support.arrays import Bools, Floats, Ints, Texts

LEFT_OUT = "{} was left out: it behaves unusually during the gap"
PARTED = "its closest neighbour is no guide here: they part beside the gap, or it shifts in the gap"


@dataclass(frozen=True)
class Estimates:
    """Arrays by cell of `gaps` (value, lower, upper) and by gap (the rest)."""

    gaps: Gaps
    value: Floats
    lower: Floats
    upper: Floats
    method: Texts
    remark: Texts
    checked: Bools  # its interval was checked on enough gaps like it
    accelerating: Bools
    stepped: Bools  # the level jumps somewhere inside it, and nobody has said when
    declared: Bools  # it jumps at a time that the engineer gave
    surprise: Floats  # how badly it fails to close, in usual misses; 0 if that was not tested
    odd_neighbour: Bools


def estimate(
    cleaned: Cleaned, gaps: Gaps, blend: Blend, columns: Ints, level: float, drivers: bool
) -> Estimates:
    """Fill `gaps` with the blend, and then look at each long one on its own evidence.

    Without `drivers`, a method that was asked for by name keeps its own values.
    """
    record, fitted = cleaned.record, (cleaned.resolutions, blend, columns, level)

    def rehearse(holdout: Holdout) -> BlendFill:
        return BlendFill.of(holdout.gappy, holdout.gaps, *fitted)

    first = BlendFill.of(record, gaps, *fitted)
    after, before = (gaps.stop - gaps.trailing, gaps.channel), (gaps.start - 1, gaps.channel)
    jumps, events = cleaned.stepped[after] & gaps.inner, ruled(record, "event")
    stepped = jumps & (gaps.total(events[gaps.cells]) + events[after] != 1)
    declared = jumps & ~stepped
    # A step's size is unsure by as much as the channel moves in such a time.
    half = first.half + (jumps * first.swing)[gaps.owner]
    numbers = np.array([first.value, first.centre - half, first.centre + half])
    method, remark, checked = first.method, first.remark, first.checked
    surprise, (odd, settled) = np.zeros(len(gaps)), np.zeros((2, len(gaps)), dtype=bool)
    refined = refine(cleaned, first, stepped, declared, drivers, level, rehearse)
    for gap in refined:
        k, evidence = gap.number, gap.evidence
        numbers[:, gap.cells] = gap.numbers
        surprise[k], odd[k] = evidence.surprise, evidence.is_doubted
        checked[k] |= gap.share > 0.5
        settled[k] = bool(evidence.left_out)
        if gap.share:
            shares = {"drivers": gap.share, "linear": (1 - first.shares[k].sum()) * (1 - gap.share)}
            for label, share in zip(blend.members, first.shares[k], strict=True):
                shares[label] = shares.get(label, 0) + share * (1 - gap.share)
            method[k] = method_text(list(shares), list(shares.values()))
        if gap.share == 1:
            remark[k] = ""
        if gap.share and evidence.left_out:
            names = (record.channels[column].name for column in sorted(evidence.left_out))
            remark[k] = "; ".join(map(LEFT_OUT.format, names))
    if drivers:
        tried = np.isin(np.arange(len(gaps)), [gap.number for gap in refined])
        lone, lines = lines_where_parted(
            cleaned, first, gaps.inner & ~jumps & ~settled, tried, level
        )
        numbers[:, gaps.cells_of(lone)] = lines
        odd[lone], method[lone], remark[lone] = True, "linear", PARTED
        numbers[0] = expected_rain(record, gaps, numbers[0], rehearse)
    numbers = _within_reason(cleaned, gaps, numbers, first.shocked, level)
    # A step could lie anywhere in its gap, and a logbook may be wrong, so the interval spans both
    # levels.
    offsets = np.tile(cleaned.offsets[gaps.cells], (3, 1))
    levels = [cleaned.offsets[rows[jumps], columns[jumps]] for rows, columns in (before, after)]
    offsets[1:, jumps[gaps.owner]] = np.repeat(np.sort(levels, axis=0), gaps.length[jumps], axis=1)
    value, lower, upper = limit_gaps(cleaned, gaps, numbers + offsets, stepped)
    by_gap = (method, remark, checked, first.accelerating, stepped, declared, surprise, odd)
    return Estimates(gaps, value, lower, upper, *by_gap)


def _within_reason(
    cleaned: Cleaned, gaps: Gaps, numbers: Floats, shocked: Bools, level: float
) -> Floats:
    """Between calm readings, a value far outside all that the channel has read is not expected.

    An interval also holds its estimate, and is no finer than the readings.
    """
    low, high = cleaned.record.extremes
    margins = (high - low)[gaps.channel] / 2 * widening(level)
    margins = np.where(gaps.inner & ~shocked, margins, np.inf)[gaps.owner]
    (value, lower, upper), channel = numbers, gaps.cells[1]
    least = cleaned.resolutions[channel] * LEAST_HALF_WIDTH
    lower = np.clip(lower, np.fmin(low[channel], value) - margins, value - least)
    upper = np.maximum(np.minimum(upper, np.fmax(high[channel], value) + margins), value + least)
    return np.array([value, lower, upper])
