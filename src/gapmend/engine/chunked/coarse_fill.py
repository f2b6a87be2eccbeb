"""Fill the long gaps on the thinned record. It spans the whole, so their like can be rehearsed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from gapmend.engine.chunked.chunk_sizes import ChunkSizes, screened
from gapmend.engine.chunked.coarse_trend import CoarseTrend
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.limits import levels_of
from gapmend.engine.model import fit_model, own_order
from gapmend.engine.policy import Policy
from gapmend.engine.request import Request
from gapmend.record.channel import Span
from gapmend.record.codes import Reason
from gapmend.record.gaps import GapKind, Gaps
from gapmend.record.masks import Outages
from gapmend.record.record import Flag, Record
from gapmend.rehearsal.sampling import Landmarks, sample_of
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Bools, Floats, Ints

REHEARSED_SHARE = 0.03  # of the cells, in one channel's longest outage; two rounds then hide 24
SLIDING = ("level", "cumulative")  # kinds of channel that can read any value between two others


@dataclass(frozen=True)
class Sides:
    """A long gap, and what the readings before and after it say."""

    column: int
    start: int
    stop: int
    readings: Floats  # the one on each side; NaN at an edge
    verdicts: Ints  # on those
    between: float  # as in `CoarseTrend`

    @classmethod
    def of(cls, whole: Record, gap: Gaps, level: float) -> Self:
        start, stop, column = int(gap.start[0]), int(gap.stop[0]), int(gap.channel[0])
        first, last = (int(each[0]) for each in gap.segment_limits(whole.bounds))
        sizes = ChunkSizes.of(len(whole.channels))
        ranges = (max(start - sizes.reach, first), start), (stop, min(stop + sizes.reach, last))
        readings, verdicts, misses = np.full(2, np.nan), np.zeros(2, dtype=np.int64), [np.zeros(1)]
        for side, (low, high) in enumerate(ranges):
            if low < high:
                seen = screened(whole, column, low, high)
                readings[side] = whole.values[(start - 1, stop)[side], column]
                verdicts[side] = seen.verdicts[side - 1, 0]
                misses.append(_missed(seen.record.values[:, 0], low, sizes.stride(len(whole))))
        between = float(np.quantile(np.concatenate(misses), level))
        return cls(column, start, stop, readings, verdicts, between)

    @property
    def sound(self) -> Bools:
        return np.asarray(np.isfinite(self.readings) & (self.verdicts == Reason.NONE))

    @property
    def rows(self) -> Ints:
        return np.array([self.start - 1, self.stop])

    def dispute(self, trend: CoarseTrend) -> bool:
        """Whether a reading that may be real lies outside the interval next to it."""
        value, (below, above) = trend.values[0, [0, -1]], trend.reaches[:, [0, -1]]
        outside = (self.readings < value - below) | (self.readings > value + above)
        return bool((outside & np.isin(self.verdicts, (Reason.SPIKE, Reason.STUCK))).any())


def coarse_fill(scan: Scan, gaps: Gaps, sides: list[Sides], request: Request) -> FilledArrays:
    """Fitted for these `gaps` of the thinned record alone, as its short ones are of no interest."""
    policy, thinned = request.policy, _with_borders(scan, sides)
    longest, marks = int(gaps.length.max()), scan.landmarks(0, int(scan.cuts[-1]))
    marks = Landmarks(marks.most_volatile // scan.stride, marks.extremes // scan.stride)
    sample = sample_of(thinned, longest, marks)
    outages = _rehearsable(Outages.like(thinned, gaps[np.lexsort((gaps.stop, gaps.start))]), sample)
    model = fit_model(sample, request.recipe, Policy(Span(0)), request.seed, elsewhere=outages)
    # The gaps have been allowed already.
    return model.fill(thinned, Policy(Span(len(thinned)), policy.edges, policy.level))


def trend_of(whole: Record, filled: FilledArrays, sides: Sides) -> CoarseTrend:
    column, sizes = sides.column, ChunkSizes.of(len(whole.channels))
    channel, stride = whole.channels[column], sizes.stride(len(whole))
    kept = np.arange(-(-sides.start // stride), -(-sides.stop // stride))
    kept = kept[filled.flags[kept, column] == Flag.FILLED]
    value, lower, upper = (x[kept, column] for x in (filled.values, filled.lower, filled.upper))
    knots = np.array([kept * stride, value, value - lower, upper - value])
    # An interval closes on a reading as fast as it was closing, which at a step is not at all.
    outer, inner = knots[:, [0, -1]], knots.take([1, len(kept) - 2], axis=1, mode="clip")
    closing = np.maximum(inner[2:] ** 2 - outer[2:] ** 2, 0) * abs(outer[0] - sides.rows) / stride
    reaches = np.maximum(outer[2:] ** 2 - closing, (outer[2:] / stride) ** 2) ** 0.5
    borders = np.vstack([sides.rows, sides.readings, reaches])[:, sides.sound]
    knots = np.hstack([knots, borders])
    knots = knots[:, knots[0].argsort()]
    readings = filled.values[filled.flags[:, column] == Flag.MEASURED, column]
    span = max(sizes.spacing // stride, 1)
    wiggles = readings - pd.Series(readings).rolling(span, center=True).mean().to_numpy()
    span = span if _is_restless(wiggles)[0] else 1
    for ruling in whole.rulings:  # the level steps at a declared event, and does not slide
        after = knots[0].searchsorted(ruling.start)
        if (ruling.action, ruling.channel) == ("event", column) and 0 < after < len(knots[0]):
            step = np.vstack([[ruling.start - 1, ruling.start], knots[1:, after - 1 : after + 1]])
            knots, span = np.unique(np.hstack([knots, step]), axis=1), 1
    levels = levels_of(channel, readings)
    trend = CoarseTrend(
        channel, knots[0].astype(np.int64), knots[1:2], knots[2:], span, sides.between, levels
    )
    return trend.with_values(trend.values)


def _with_borders(scan: Scan, sides: list[Sides]) -> Record:
    """The thinned record with the readings beside each long gap, so that its trend meets them.

    Each moves to the thinned row at or before it, along the line across the gap.
    In a restless channel a reading moved to another row would only be an outlier.
    """
    thinned, values = scan.thinned, scan.thinned.values.copy()
    restless = _is_restless(clean(thinned).record.values)
    for each in sides:
        if not restless[each.column]:
            slides = each.sound.all() and thinned.channels[each.column].kind in SLIDING
            slope = np.diff(each.readings) / np.diff(each.rows) if slides else 0.0
            rows, moved = np.divmod(each.rows, scan.stride)
            values[rows[each.sound], each.column] = (each.readings - slope * moved)[each.sound]
    return thinned.with_values(values)


def _missed(series: Floats, first: int, stride: int) -> Floats:
    """How far each reading, from row `first` on, lies from the line through the thinned rows."""
    read = np.flatnonzero(np.isfinite(series))
    knots = np.arange(-first % stride, len(series), stride)
    if not (len(read) and len(knots)):
        return np.zeros(0)
    line = np.interp(read, knots, np.interp(knots, read, series[read]))
    return np.abs(line - series[read])


def _rehearsable(real: Outages, sample: Record) -> Outages:
    """Outages like these, in every channel, and shorter, so that many can be hidden.

    With only a few, an interval would be a cautious guess as wide as the channel's range.
    """
    turns = np.arange(len(sample.channels))
    moved = real[turns % len(real)]
    order = own_order(sample, turns)
    rolled = np.array(list(map(np.roll, moved.channels[:, order], turns)))
    moved = replace(moved, channels=rolled[:, np.argsort(order)])
    every = Outages.joined([real, moved], len(sample))
    cells = np.count_nonzero(sample.known.any(axis=1)) * np.count_nonzero(sample.known.any(axis=0))
    longest = REHEARSED_SHARE * cells / np.sqrt(every.channels.sum(axis=1))
    longest = np.where(every.kind == GapKind.EDGE, len(sample), longest)
    length = np.minimum(every.length, longest).astype(np.int64)
    shorter = [replace(every, length=np.maximum(length // 4**k, 4)) for k in range(4)]
    return Outages.joined(shorter, len(sample))


def _is_restless(values: Floats) -> Bools:
    """For each channel: one row says little about the next."""
    table = pd.DataFrame(values)
    return np.asarray(table.diff().var() > table.var() / 2)
