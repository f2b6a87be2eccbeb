"""What an engineer should look at before relying on a filled gap."""

import numpy as np

from gapmend.engine.estimates import Estimates
from gapmend.engine.gap_table import BITS, crossed_triggers
from gapmend.engine.local.evidence import LIKELY_JUMP
from gapmend.engine.unseen_events import unseen_events
from gapmend.record.codes import Code
from gapmend.record.gaps import LONGEST_SHORT_GAP, GapKind, Gaps
from gapmend.record.record import DAY_SECONDS, Record
from gapmend.rehearsal.blend import SCORES, Blend
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints

AT_STAKE = 0.02  # of a channel's range, or half its tolerance; less is no reason to look
LONG_BLACKOUT = 24  # steps


def _near_extreme(
    series: Floats, readings: Floats, gaps: Gaps, finest: float
) -> tuple[Bools, Bools]:
    """The gap borders on a level that the channel seldom reaches, where a sensor may over-range;
    and on one that it often reaches and never passes, where a sensor does.

    For one channel's gaps after its first reading. `readings` are those of `series`, sorted.
    """
    near, saturated = np.zeros((2, len(gaps)), dtype=bool)
    sides = series[gaps.start - 1], series[gaps.stop - gaps.trailing]
    few, span = int(AT_STAKE * len(readings)), readings[-1] - readings[0]
    for sign, rising in ((1, readings), (-1, -readings[::-1])):
        last, most = np.fmax(sign * sides[0], sign * sides[1]), rising[-1]
        limit = max(rising[-1 - few], most - AT_STAKE * span)
        # The start of a steady trend is an extreme too, but the channel did not go out to it.
        went = (last > limit) | (last == most)
        lows = np.fmin.reduceat(sign * series, np.append(0, gaps.start[went]))[:-1]
        went[went] = last[went] - np.fmin.accumulate(lows) > span / 4
        beside = went & (last > limit)
        by_chance = 2 * len(gaps) * (1 - rising.searchsorted(limit, "right") / len(rising))
        # Among many short gaps, some lie there by chance.
        near |= beside & ((gaps.length > LONGEST_SHORT_GAP) | (beside.sum() > 4 * by_chance + 0.5))
        close, top = rising.searchsorted([most - 2 * finest, most])
        heaped = len(rising) - top > 3 + 4 * (top - close)
        saturated |= went & heaped & (last == most) & (most != 0)
    return near, saturated


def _by_channel(record: Record, cleaned: Cleaned, gaps: Gaps) -> tuple[Floats, Bools, Bools]:
    """For each gap: its channel's range, without the outer 1% at each end; and `_near_extreme`."""
    ranges, (near, saturated) = np.zeros(len(gaps)), np.zeros((2, len(gaps)), dtype=bool)
    trusted = record.without(cleaned.verdicts > 0) if cleaned.verdicts.any() else record
    every = trusted.series
    for column, own in gaps.by_channel():
        readings = np.sort(every[column])
        readings = readings[: readings.searchsorted(np.nan)]
        places = np.multiply([0.01, 0.99], len(readings) - 1)
        low, high = (readings[whole(places).astype(int)] for whole in (np.floor, np.ceil))
        ranges[own] = np.ptp(low + (high - low) * (places % 1))
        if record.channels[column].kind == "level":
            later = own.start + np.flatnonzero(~gaps.leading[own])
            near[later], saturated[later] = _near_extreme(
                every[column], readings, gaps[later], cleaned.resolutions[column]
            )
    return ranges, near, saturated


def _no_better_than_mean(kinds: Ints, gaps: Gaps, blend: Blend, columns: Ints) -> Bools:
    useless = np.zeros((1 + max(gaps.channel.max(), columns.max(initial=0)), len(GapKind)), bool)
    scores = dict(zip(SCORES, np.moveaxis(blend.scores, -1, 0), strict=True))
    useless[columns] = (scores["cells"] >= 10) & (scores["error"] >= 0.95 * scores["mean_error"])
    return np.asarray(useless[gaps.channel, kinds])


def _long_blackouts(record: Record, gaps: Gaps, kinds: Ints, stakes: Floats) -> Bools:
    """In each, the channels with something at stake, or else the one with most.

    Where only covariates went on, the first: they need not have seen what moved these channels.
    """
    lasting = gaps.length * (record.step or np.inf) >= DAY_SECONDS
    long = (gaps.length >= LONG_BLACKOUT) & (lasting | (gaps.length >= AT_STAKE * len(record)))
    chosen = np.flatnonzero(long & (kinds == GapKind.BLACKOUT) & (len(record.channels) > 1))
    flagged = np.zeros(len(gaps), dtype=bool)
    if 1 < (own := record.own).sum() < len(own):
        is_out = gaps.kinds(record.known[:, own]) == GapKind.BLACKOUT
        flagged = long & is_out & (stakes >= AT_STAKE)
    if not len(chosen):
        return flagged
    silent = np.flatnonzero(~record.known.any(axis=1))
    outage = np.searchsorted(silent, gaps.start[chosen])
    most = np.zeros(len(silent) + 1)
    np.maximum.at(most, outage, stakes[chosen])
    flagged[chosen] = stakes[chosen] >= np.minimum(most[outage], AT_STAKE)
    return flagged


def gap_checks(
    record: Record, cleaned: Cleaned, found: Estimates, blend: Blend, columns: Ints
) -> Ints:
    """The gap table's `checks` for each gap."""
    gaps = found.gaps
    if not len(gaps):
        return np.zeros(0, dtype=np.int64)
    ranges, near_extreme, saturated = _by_channel(record, cleaned, gaps)
    tolerances = np.array([channel.tolerance or np.inf for channel in record.channels])
    reach = gaps.total(found.upper - found.lower) / gaps.length / 2
    shares = reach / np.where(ranges > 0, ranges, np.inf)
    stakes = np.maximum(shares, AT_STAKE * 2 * reach / tolerances[gaps.channel])
    kinds, long = gaps.kinds(cleaned.record.known), gaps.length > LONGEST_SHORT_GAP
    suspects = gaps.total(record.known[gaps.cells])
    jumps = (found.surprise > LIKELY_JUMP) & ~found.accelerating
    doubts = {
        Code.JUMP_IN_GAP: jumps,
        Code.BESIDE_SUSPECTS: (suspects > 0) & (suspects < gaps.length),
        Code.RATE_CHANGE: (found.surprise > LIKELY_JUMP / 2) & ~jumps & ~found.stepped,
        Code.NEAR_EXTREME: near_extreme,
        Code.NEIGHBOUR_UNUSUAL: found.odd_neighbour,
        Code.NO_BETTER_THAN_MEAN: _no_better_than_mean(kinds, gaps, blend, columns),
        Code.UNCHECKED_INTERVAL: ~found.checked,
    }
    always = {
        Code.JUMP_IN_GAP: found.stepped,
        Code.RATE_CHANGE: found.accelerating,
        Code.NEAR_EXTREME: saturated,
        Code.NEIGHBOUR_UNUSUAL: unseen_events(record, cleaned, gaps),
        Code.LONG_BLACKOUT: _long_blackouts(cleaned.record, gaps, kinds, stakes),
        Code.WIDE_INTERVAL: long & (shares > 1 / 3) & ~found.stepped & ~found.declared,
    }
    bits = np.zeros(len(gaps), dtype=np.int64)
    for checks, matters in ((doubts, stakes >= AT_STAKE), (always, True)):
        for code, applies in checks.items():
            bits[applies & matters] |= BITS[code]
    for column, channel in enumerate(record.channels):
        if channel.triggers:
            own = gaps.cells[1] == column
            crossed = crossed_triggers(channel, found.lower[own], found.upper[own])
            np.bitwise_or.at(bits, gaps.owner[own], crossed)
    return bits
