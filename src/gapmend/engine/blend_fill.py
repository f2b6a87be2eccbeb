"""The blend's fill of a screened record's gaps, and the words for how each was filled."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from gapmend.record.gaps import Gaps
from gapmend.record.record import Record
from gapmend.rehearsal.blend import Blend, values_of
from gapmend.rehearsal.gap_context import GapContext, Scales
from gapmend.rehearsal.intervals import Mixture
from gapmend.support.arrays import TINY, Bools, Floats, Ints, Texts, no_texts
from gapmend.support.compute import both
from gapmend.support.scratch import release_freed

STRAYED = "its fill strayed too far from the readings around the gap"
NEVER_READ = "the channel is never read at such times, so it could not be checked"
NO_MODEL = "the channel hardly varies or has too few readings, so it got a straight line"
LEAST_SHARE = 0.005
SMOOTHING = 2  # cells on each side


@dataclass(frozen=True)
class BlendFill:
    """Arrays by cell of `gaps` (value, centre, half) and by gap (the rest), in channels' units."""

    gaps: Gaps
    value: Floats
    centre: Floats  # of the interval; the value may be rounded to what the channel can show
    half: Floats
    shares: Floats  # gaps × the blend's members
    method: Texts
    remark: Texts
    rise: Floats  # from the reading before the gap to that after it
    swing: Floats  # how far the channel moves beside the gap in a like time
    checked: Bools  # its interval was checked on enough gaps like it
    accelerating: Bools
    shocked: Bools

    @classmethod
    def of(
        cls,
        record: Record,
        gaps: Gaps,
        resolutions: Floats,
        blend: Blend,
        columns: Ints,
        level: float,
    ) -> Self:
        """By the blend where it covers the channel, and by straight lines elsewhere."""
        value, centre, half = np.empty((3, len(gaps.owner)))
        shares, (rise, swing) = np.zeros((len(gaps), len(blend.members))), np.empty((2, len(gaps)))
        method, remark = no_texts(len(gaps)), no_texts(len(gaps))
        checked, accelerating, shocked = np.zeros((3, len(gaps)), dtype=bool)
        others = np.setdiff1d(gaps.channel, columns)
        plain = Blend.straight(Scales.of(record.select(others), resolutions[others]))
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
            release_freed(record.values.size)
            unit, cells = model.scales.change[part.channel], gaps.cells_of(chosen)
            value[cells] = values_of(mixture, model.scales)
            centre[cells] = mixture.predictions.linear + mixture.offset_from_linear
            centre[cells] *= unit[part.owner]
            half[cells] = _smoothed(widths, part) * unit[part.owner]
            rise[chosen] = around.rise * unit
            swing[chosen] = (around.high - around.low).max(axis=1) * unit
            shares[chosen, : len(model.members)], method[chosen], remark[chosen] = described
            checked[chosen] = part.total(~sure) == 0
            accelerating[chosen], shocked[chosen] = around.accelerating, around.shock > 0
        by_gap = (shares, method, remark, rise, swing, checked, accelerating, shocked)
        return cls(gaps, value, centre, half, *by_gap)


def _smoothed(widths: Floats, gaps: Gaps) -> Floats:
    """A running geometric mean along each gap, which narrows towards the ends to keep theirs."""
    rows, cells = gaps.cells[0], np.arange(len(widths))
    inside = np.minimum(rows - gaps.start[gaps.owner], gaps.stop[gaps.owner] - 1 - rows)
    logs = np.log(widths + TINY)
    total = logs.copy()
    for step in range(1, SMOOTHING + 1):
        far = cells[inside >= step]
        total[far] += logs[far - step] + logs[far + step]
    return np.asarray(np.exp(total / (2 * np.minimum(inside, SMOOTHING) + 1)))


def method_text(labels: Sequence[str], shares: Sequence[float]) -> str:
    used = [k for k, share in enumerate(shares) if share > LEAST_SHARE]
    used.sort(key=shares.__getitem__, reverse=True)
    names = [labels[k] + (f" {shares[k]:.0%}" if len(used) > 1 else "") for k in used]
    return " + ".join(names) or "linear"


def _describe(blend: Blend, mixture: Mixture, gaps: Gaps) -> tuple[Floats, Texts, Texts]:
    """Each gap's shares, the methods really used, and what there is to say about that."""
    first = np.cumsum(gaps.length) - gaps.length
    cells, members = mixture.predictions, blend.members
    channel, regime, unseen = cells.channel[first], cells.regime[first], cells.unseen[first]
    planned = (blend.weights > LEAST_SHARE)[channel, regime]
    dropped = (planned & ~cells.usable[first]) @ (1 << np.arange(len(members)))
    keys = (dropped * len(blend.weights) + channel) * 16 + 2 * regime + unseen
    keys = keys * (gaps.length.max() + 1) + gaps.length
    _, examples, alike = np.unique(keys, return_index=True, return_inverse=True)
    methods, remarks = no_texts(len(examples)), no_texts(len(examples))
    means = np.add.reduceat(mixture.shares, first) / gaps.length[:, None]
    facts = (gaps.length, means, unseen, dropped)
    for number, (length, shares, is_unseen, bits) in enumerate(
        zip(*(each[examples].tolist() for each in facts), strict=True)
    ):
        methods[number] = method_text(list(members), shares)
        used = zip(members.values(), shares, strict=True)
        notes = [member.remark(length) for member, share in used if share > LEAST_SHARE]
        notes += [
            f"{label} was dropped: {NEVER_READ if is_unseen else STRAYED}"
            for k, label in enumerate(members)
            if bits >> k & 1
        ]
        remarks[number] = "; ".join(filter(None, dict.fromkeys(notes))) if members else NO_MODEL
    return means, methods[alike], remarks[alike]
