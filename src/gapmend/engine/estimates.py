"""Estimates and intervals for a record's gaps, in the channels' own units."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from gapmend.engine.limits import limit_gaps
from gapmend.record.gaps import Gaps
from gapmend.rehearsal.blend import Blend, values_of
from gapmend.rehearsal.gap_context import GapContext, Scales
from gapmend.rehearsal.intervals import Mixture, widening
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints, Texts, no_texts
from gapmend.support.compute import both

STRAYED = "it gave no fill near the readings around the gap"
NEVER_READ = "the channel is never read at such times, so it could not be checked"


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
    stepped: Bools  # the level jumps somewhere inside it


def _describe(blend: Blend, mixture: Mixture, gaps: Gaps) -> tuple[Texts, Texts]:
    """The methods really used in each gap, and what there is to say about that."""
    first = np.cumsum(gaps.length) - gaps.length
    cells, members = mixture.predictions[first], list(blend.members.items())
    planned = blend.weights[cells.channel, cells.regime] > 0.005
    dropped = (planned & ~cells.usable) @ (1 << np.arange(len(members)))
    keys = (
        (dropped * len(blend.weights) + cells.channel) * 16 + 2 * cells.regime + cells.unseen
    ) * (gaps.length.max() + 1) + gaps.length
    _, examples, alike = np.unique(keys, return_index=True, return_inverse=True)
    methods, remarks = no_texts(len(examples)), no_texts(len(examples))
    lengths = gaps.length[examples]
    means = np.add.reduceat(mixture.shares, first)[examples] / lengths[:, None]
    facts = (lengths, means, cells.unseen[examples], dropped[examples])
    for number, (length, shares, unseen, bits) in enumerate(
        zip(*(each.tolist() for each in facts), strict=True)
    ):
        used = [k for k, share in enumerate(shares) if share > 0.005]
        used.sort(key=shares.__getitem__, reverse=True)
        names = [members[k][0] + (f" {shares[k]:.0%}" if len(used) > 1 else "") for k in used]
        methods[number] = " + ".join(names) or "linear"
        notes = [members[k][1].remark(length) for k in used]
        notes += [
            f"{label} was dropped: {NEVER_READ if unseen else STRAYED}"
            for k, (label, _) in enumerate(members)
            if bits >> k & 1
        ]
        if not members:
            notes.append("too few distinct readings to fit a model")
        remarks[number] = "; ".join(filter(None, dict.fromkeys(notes)))
    return methods[alike], remarks[alike]


def estimate(cleaned: Cleaned, gaps: Gaps, blend: Blend, columns: Ints, level: float) -> Estimates:
    """Fill `gaps` with the blend where it covers the channel, and with straight lines elsewhere."""
    record = cleaned.record
    value, centre, half, swing = np.empty((4, len(gaps.owner)))
    method, remark = no_texts(len(gaps)), no_texts(len(gaps))
    checked, accelerating, shocked = np.zeros((3, len(gaps)), dtype=bool)
    others = np.setdiff1d(gaps.channel, columns)
    plain = Blend.straight(Scales.of(record.select(others), cleaned.resolutions[others]))
    for model, own in ((blend, columns), (plain, others)):
        if not len(chosen := gaps.order_in(own)):
            continue
        part = gaps.among(own)
        around = GapContext(record.select(own), part, model.scales)
        mixture = model.consult(around)
        sized, described = both(
            partial(model.calibration.half_widths, mixture, level),
            partial(_describe, model, mixture, part),
        )
        widths, sure = sized
        unit, cells = model.scales.change[part.cells[1]], gaps.cells_of(chosen)
        value[cells] = values_of(mixture, model.scales)
        centre[cells], half[cells] = (
            (mixture.predictions.linear + mixture.offset_from_linear) * unit,
            widths * unit,
        )
        swing[cells] = (around.high - around.low).max(axis=1)[part.owner] * unit
        shocked[chosen] = around.shock > 0
        method[chosen], remark[chosen] = described
        checked[chosen], accelerating[chosen] = part.total(~sure) == 0, around.accelerating
    # Between calm readings, an error beyond the channel's whole range is not to be expected.
    ranges = np.ptp(record.extremes, axis=0)
    widest = np.where(gaps.inner & ~shocked, ranges[gaps.channel] * widening(level), np.inf)
    half = np.maximum(
        np.minimum(half, widest[gaps.owner]), cleaned.resolutions[gaps.cells[1]] * (0.5 + 1e-6)
    )
    # A step could lie anywhere in its gap, so the interval spans both levels. Its size is
    # unsure by as much as the channel moves in such a time.
    after, before = (gaps.stop - gaps.trailing, gaps.channel), (gaps.start - 1, gaps.channel)
    stepped = cleaned.stepped[after] & gaps.inner
    offsets = cleaned.offsets[gaps.cells]
    levels = np.stack([cleaned.offsets[before], cleaned.offsets[after]])[:, gaps.owner]
    spans = stepped[gaps.owner]
    half += spans * swing
    lower = np.minimum(centre - half, value) + np.where(spans, levels.min(axis=0), offsets)
    upper = np.maximum(centre + half, value) + np.where(spans, levels.max(axis=0), offsets)
    value, lower, upper = limit_gaps(
        cleaned, gaps, np.array([value + offsets, lower, upper]), stepped
    )
    return Estimates(gaps, value, lower, upper, method, remark, checked, accelerating, stepped)
