"""What an engineer should look at before relying on a filled gap."""

import numpy as np

from gapmend.engine.estimates import Estimates
from gapmend.engine.gap_table import BITS, crossed_triggers
from gapmend.engine.local.evidence import LIKELY_JUMP
from gapmend.record.codes import Code
from gapmend.record.gaps import LONGEST_SHORT_GAP, GapKind, Gaps
from gapmend.record.record import DAY_SECONDS, Record
from gapmend.rehearsal.blend import SCORES, Blend
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints

AT_STAKE = 0.02  # of a channel's range, or half its tolerance; less is no reason to look
LONG_BLACKOUT = 24  # steps


def _near_extreme(record: Record, cleaned: Cleaned, gaps: Gaps) -> tuple[Bools, Bools]:
    """The gap borders on a level that the channel seldom reaches, where a sensor may over-range;
    and on one that it often reaches and never passes, where a sensor does."""
    near, saturated = np.zeros((2, len(gaps)), dtype=bool)
    for column in np.unique(gaps.channel):
        channel = record.channels[column]
        own = (gaps.channel == column) & ~gaps.leading & (channel.kind == "level")
        series = np.where(cleaned.record.known[:, column], record.values[:, column], np.nan)
        readings = np.sort(series[~np.isnan(series)])
        rows = np.array([gaps.start[own] - 1, gaps.stop[own] - gaps.trailing[own]])
        few, span = int(AT_STAKE * len(readings)), readings[-1] - readings[0]
        for sign, ranked in ((1, readings[::-1]), (-1, -readings)):
            last = np.fmax(*(sign * series[rows]))
            # The start of a steady trend is an extreme too, but the channel did not go out to it.
            went = last - np.fmin.accumulate(sign * series)[rows[0]] > span / 4
            limit = max(ranked[few], ranked[0] - AT_STAKE * span)
            beside, by_chance = went & (last > limit), 2 * own.sum() * np.mean(ranked > limit)
            # Among many short gaps, some lie there by chance.
            telling = (gaps.length[own] > LONGEST_SHORT_GAP) | (beside.sum() > 4 * by_chance + 0.5)
            near[own] |= beside & telling
            heaped = (ranked == ranked[0]).sum() > 3 + 4 * np.count_nonzero(
                (ranked < ranked[0]) & (ranked >= ranked[0] - 2 * cleaned.resolutions[column])
            )
            saturated[own] |= went & heaped & (last == ranked[0]) & (ranked[0] != 0)
    return near, saturated


def _no_better_than_mean(kinds: Ints, gaps: Gaps, blend: Blend, columns: Ints) -> Bools:
    useless = np.zeros((1 + max(gaps.channel.max(), columns.max(initial=0)), len(GapKind)), bool)
    scores = dict(zip(SCORES, np.moveaxis(blend.scores, -1, 0), strict=True))
    useless[columns] = (scores["cells"] >= 10) & (scores["error"] >= 0.95 * scores["mean_error"])
    return np.asarray(useless[gaps.channel, kinds])


def _long_blackouts(record: Record, gaps: Gaps, kinds: Ints, stakes: Floats) -> Bools:
    """In each, the channels with something at stake, or else the one with most."""
    lasting = gaps.length * (record.step or np.inf) >= DAY_SECONDS
    long = (gaps.length >= LONG_BLACKOUT) & (lasting | (gaps.length >= AT_STAKE * len(record)))
    chosen = np.flatnonzero(long & (kinds == GapKind.BLACKOUT) & (len(record.channels) > 1))
    silent = np.flatnonzero(~record.known.any(axis=1))
    outage = np.searchsorted(silent, gaps.start[chosen])
    most = np.zeros(len(silent) + 1)
    np.maximum.at(most, outage, stakes[chosen])
    flagged = np.zeros(len(gaps), dtype=bool)
    flagged[chosen] = stakes[chosen] >= np.minimum(most[outage], AT_STAKE)
    return flagged


def gap_checks(
    record: Record, cleaned: Cleaned, found: Estimates, blend: Blend, columns: Ints
) -> Ints:
    """The gap table's `checks` for each gap."""
    gaps = found.gaps
    if not len(gaps):
        return np.zeros(0, dtype=np.int64)
    ranges, tolerances = np.zeros(len(record.channels)), np.full(len(record.channels), np.inf)
    for column in np.unique(gaps.channel):
        readings = record.values[cleaned.record.known[:, column], column]
        ranges[column] = np.ptp(np.quantile(readings, [0.01, 0.99]))
        if tolerance := record.channels[column].tolerance:
            tolerances[column] = tolerance
    reach = gaps.total(found.upper - found.lower) / gaps.length / 2
    shares = reach / np.where(ranges > 0, ranges, np.inf)[gaps.channel]
    stakes = np.maximum(shares, AT_STAKE * 2 * reach / tolerances[gaps.channel])
    kinds, long = gaps.kinds(cleaned.record.known), gaps.length > LONGEST_SHORT_GAP
    near_extreme, saturated = _near_extreme(record, cleaned, gaps)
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
        Code.LONG_BLACKOUT: _long_blackouts(cleaned.record, gaps, kinds, stakes),
        Code.WIDE_INTERVAL: long & (shares > 1 / 3) & ~found.stepped & ~found.declared,
    }
    bits = np.zeros(len(gaps), dtype=np.int64)
    for checks, matters in ((doubts, stakes >= AT_STAKE), (always, True)):
        for code, applies in checks.items():
            bits |= BITS[code] * (applies & matters)
    for column, channel in enumerate(record.channels):
        if channel.triggers:
            own = gaps.cells[1] == column
            crossed = crossed_triggers(channel, found.lower[own], found.upper[own])
            np.bitwise_or.at(bits, gaps.owner[own], crossed)
    return bits
