"""What an engineer should look at before relying on a filled gap."""

from operator import call

import numpy as np

from gapmend.engine.estimates import Estimates
from gapmend.engine.gap_table import BITS, crossed_triggers
from gapmend.methods.baselines import interpolate
from gapmend.methods.creep import noise_levels
from gapmend.methods.cycles import dominant_period
from gapmend.methods.smoother.volatility import moving_sum
from gapmend.record.codes import Code
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps
from gapmend.record.record import Record
from gapmend.rehearsal.blend import SCORES, Blend
from gapmend.rehearsal.gap_context import Scales, row_activity
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import side_by_side

RATE_POINTS = 32
RATE_RATIO = 1.5
EXTREME_SHARE = 0.03  # of the channel's range, and of its readings
EVENT = 6.0  # times the other channels' median activity


def _side_rate(record: Record, lines: Floats, gaps: Gaps, side: int) -> tuple[Floats, ...]:
    """The rate per step on one side of each gap, the scatter about it, and the steps it spans."""
    first, last = gaps.segment_limits(record.bounds)
    edge = gaps.stop if side > 0 else gaps.start - 1
    span = np.minimum(np.clip(gaps.length, 48, 1024), last - 1 - edge if side > 0 else edge - first)
    steps = np.round(span[:, None] * np.linspace(0, side, RATE_POINTS)).astype(np.int64)
    values = lines[edge[:, None] + steps, gaps.channel[:, None]]
    times, values = (each - each.mean(axis=1, keepdims=True) for each in (steps, values))
    rate = (times * values).sum(axis=1) / np.maximum((times**2).sum(axis=1), 1e-9)
    return rate, (values - rate[:, None] * times).std(axis=1), np.maximum(span, 1e-9)


def _rate_differs(cleaned: Cleaned, all_gaps: Gaps) -> Bools:
    """The rates before, across and after the gap differ by more than the scatter explains."""
    record = cleaned.record
    chosen = all_gaps.inner & (all_gaps.length > LONGEST_SHORT_GAP)
    gaps, lines = all_gaps[chosen], interpolate(record)
    noise = np.maximum(noise_levels(record), cleaned.resolutions / 2)[gaps.channel]
    sides = np.array([_side_rate(record, lines, gaps, side) for side in (-1, 1)])
    scatter, spans = np.maximum(sides[:, 1], noise), sides[:, 2]
    rise = lines[gaps.stop, gaps.channel] - lines[gaps.start - 1, gaps.channel]
    rates = [*sides[:, 0], rise / (gaps.length + 1)]
    errors = [*(scatter / spans), scatter.mean(axis=0) / (gaps.length + 1)]
    differs = np.zeros(len(all_gaps), dtype=bool)
    for a, b in ((0, 1), (0, 2), (1, 2)):
        change, slower = np.abs(rates[a] - rates[b]), np.abs([rates[a], rates[b]]).min(axis=0)
        differs[chosen] |= (
            (change > 6 * (errors[a] + errors[b]))
            & (change > (RATE_RATIO - 1) * slower)
            & (change * gaps.length > 6 * noise)
        )
    return differs


def _near_extreme(record: Record, cleaned: Cleaned, gaps: Gaps) -> Bools:
    """The gap opens at a level that the channel seldom reaches, where a sensor may over-range."""
    near = np.zeros(len(gaps), dtype=bool)
    for column in np.unique(gaps.channel):
        readings = record.values[cleaned.record.known[:, column], column]
        low, bottom, top, high = np.quantile(readings, [0, EXTREME_SHARE, 1 - EXTREME_SHARE, 1])
        margin = EXTREME_SHARE * (high - low)
        own = (gaps.channel == column) & ~gaps.leading
        series = np.where(cleaned.record.known[:, column], record.values[:, column], np.nan)
        rows = gaps.start[own] - 1
        last = series[rows]
        # The start of a steady trend is an extreme too, but the channel did not go out to it.
        rose = last - np.fmin.accumulate(series)[rows] > (high - low) / 4
        fell = np.fmax.accumulate(series)[rows] - last > (high - low) / 4
        if record.channels[column].kind == "level":
            at_top, at_bottom = last > max(top, high - margin), last < min(bottom, low + margin)
            near[own] = (at_top & rose) | (at_bottom & fell)
    return near


def _event_nearby(cleaned: Cleaned, gaps: Gaps) -> Bools:
    """The other channels are far more volatile than usual at some time in the gap."""
    record = cleaned.record.select(cleaned.modelled)
    activity = row_activity(record, Scales.of(record, cleaned.resolutions[cleaned.modelled]))
    seen = np.isfinite(activity)
    if not seen.any():
        return np.zeros(len(gaps), dtype=bool)
    now = np.nan_to_num(activity)
    lasting = moving_sum(now, 5) / np.maximum(moving_sum(seen * 1.0, 5), 1)
    usual = max(float(np.median(lasting[seen])), 0.5)
    return gaps.largest(np.minimum(now, lasting)[gaps.cells[0]]) > EVENT * usual


def _loses_cycle(cleaned: Cleaned, found: Estimates) -> Bools:
    """Mid-gap, the fill has less than half the swing that the readings on each side have."""
    record, gaps = cleaned.record, found.gaps
    lost = np.zeros(len(gaps), dtype=bool)
    long = (
        np.isin(gaps.channel, cleaned.modelled) & gaps.inner & (gaps.length > 2 * LONGEST_SHORT_GAP)
    )
    period = dominant_period(record.select(cleaned.modelled)) if long.any() else None
    if period is None:
        return lost
    long &= gaps.length >= period
    filled, cycle = interpolate(record), round(period)
    filled[gaps.cells] = found.value - cleaned.offsets[gaps.cells]
    wave = np.exp(2j * np.pi * np.arange(len(record)) / period)
    for column in np.unique(gaps.channel[long]):
        series = np.nan_to_num(filled[:, column] - np.nanmean(filled[:, column]))
        wiggle = series - moving_sum(series, cycle) / moving_sum(np.ones(len(series)), cycle)
        own = long & (gaps.channel == column)
        start, stop = gaps.start[own], gaps.stop[own]
        middle = (start + stop - cycle) // 2
        swing, _ = _swing(wiggle, wave, middle, middle + cycle)
        sides = [_swing(wiggle, wave, edge, edge + 3 * cycle) for edge in (start - 3 * cycle, stop)]
        beside, share = np.mean(sides, axis=0)
        lost[own] = (share > 0.3) & (swing < beside / 2)
    return lost


def _swing(wiggle: Floats, wave: np.ndarray, start: Ints, stop: Ints) -> tuple[Floats, Floats]:
    """The cycle's amplitude in ranges of rows, and its share of their variance."""
    start, stop = (np.clip(rows, 0, len(wiggle)) for rows in (start, stop))
    turning, power = (np.cumsum(np.append(0, each)) for each in (wiggle * wave, wiggle**2))
    rows = np.maximum(stop - start, 1)
    amplitude = 2 * np.abs(turning[stop] - turning[start]) / rows
    return amplitude, amplitude**2 / 2 * rows / (power[stop] - power[start] + 1e-300)


def _no_better_than_mean(record: Record, gaps: Gaps, blend: Blend, columns: Ints) -> Bools:
    useless = np.zeros((len(record.channels), blend.scores.shape[1]), dtype=bool)
    scores = dict(zip(SCORES, np.moveaxis(blend.scores, -1, 0), strict=True))
    useless[columns] = (scores["cells"] >= 10) & (scores["error"] >= 0.95 * scores["mean_error"])
    return np.asarray(useless[gaps.channel, gaps.kinds(record.known)])


def gap_checks(
    record: Record, cleaned: Cleaned, found: Estimates, blend: Blend, columns: Ints
) -> Ints:
    """The gap table's `checks` for each gap."""
    gaps = found.gaps
    if not len(gaps):
        return np.zeros(0, dtype=np.int64)
    costly = (
        lambda: _loses_cycle(cleaned, found),
        lambda: _rate_differs(cleaned, gaps),
        lambda: _event_nearby(cleaned, gaps),
        lambda: _near_extreme(record, cleaned, gaps),
    )
    loses_cycle, rate_differs, event_nearby, near_extreme = side_by_side(call, costly)
    suspects = gaps.total(record.known[gaps.cells])
    checks = {
        Code.JUMP_IN_GAP: found.stepped,
        Code.BESIDE_SUSPECTS: (suspects > 0) & (suspects < gaps.length),
        Code.RATE_CHANGE: found.accelerating | rate_differs,
        Code.NEAR_EXTREME: near_extreme,
        Code.EVENT_NEARBY: event_nearby,
        Code.CYCLE_LOST: loses_cycle,
        Code.NO_BETTER_THAN_MEAN: _no_better_than_mean(cleaned.record, gaps, blend, columns),
        Code.UNCHECKED_INTERVAL: ~found.checked,
    }
    bits: Ints = np.sum([BITS[code] * applies for code, applies in checks.items()], axis=0)
    for column, channel in enumerate(record.channels):
        if channel.triggers:
            own = gaps.cells[1] == column
            crossed = crossed_triggers(channel, found.lower[own], found.upper[own])
            np.bitwise_or.at(bits, gaps.owner[own], crossed)
    return bits
