"""The default framing: the network corrects straight lines, and sees neither level nor trend.

A cell is described by its bends: how far it lies from the mean of the w rows on each side, for
several w. A slope that drifts out of the range seen in training bends as it did before.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray

from gapmend.compute import kernel
from gapmend.errors import FitError
from gapmend.methods.neural.batches import Anchors, Inputs
from gapmend.methods.neural.framing import Framing, Scene, snap, spans_days, tensor
from gapmend.record import Floats, Ints, Record
from gapmend.scoring.gaps import LONGEST_SHORT_GAP

WIDTHS = np.array([1, 3, 9, 27, 64])
SOFT_LIMIT = 3.0  # inputs beyond this many typical sizes grow only as their logarithm
MOST_SAMPLES = 20_000


@dataclass(frozen=True)
class ResidualFraming(Framing):
    bend_sizes: Floats  # channels × widths
    misses: Floats  # 2 × channels × octaves: a line's usual error in inner and in edge gaps

    side = len(WIDTHS) + 3

    @classmethod
    def of(cls, record: Record, longest: int) -> Self:
        """The framing of a record with gaps of up to `longest` steps."""
        readings = [series[~np.isnan(series)] for series in record.values.T]
        unit = np.array([typical_size(np.diff(series)) for series in readings])
        if not unit.all():
            name = record.channels[int(unit.argmin())].name
            raise FitError(f"Channel {name} has too few differing readings for a network.")
        centre = np.array([series[0] for series in readings])
        scaled = record.with_values(snap((record.values - centre) / unit))
        bends = _bends(_lines(scaled)[0], scaled.known, scaled.bounds, WIDTHS)
        sizes = np.array(
            [
                [typical_size(bend) or 1.0 for bend in bends[known, channel].T]
                for channel, known in enumerate(scaled.known.T)
            ]
        )
        return cls(centre, unit, spans_days(record), sizes, _usual_misses(scaled, longest))

    @property
    def context(self) -> int:
        return int(WIDTHS[-1])

    def scene(self, scaled: Record) -> Scene:
        base, left, right, share = _lines(scaled)
        unknown = ~scaled.known
        edge = unknown & ((left == 0) | (right == 0))
        # At an edge only the distance to the reading counts, as a stream knows nothing else.
        length = np.maximum(right - left - ~edge, 1)
        pinned = edge | (length > LONGEST_SHORT_GAP)
        reach = _look_up(self.misses, edge, length)

        bends = tensor(_bends(base, scaled.known, scaled.bounds, WIDTHS) / self.bend_sizes)
        bends = SOFT_LIMIT * torch.asinh(bends / SOFT_LIMIT)
        place = [np.log2(length) / 4, unknown & ~pinned, edge]
        side = torch.cat([bends, tensor(np.stack(place, axis=2))], dim=2)
        inputs = Inputs(bends[..., -1], tensor(scaled.known), side, self.clock(scaled))
        anchors = Anchors(
            torch.from_numpy(left),
            torch.from_numpy(right),
            tensor(pinned * (left < 0) * (1 - share)),
            tensor(pinned * share),
            tensor(unknown * reach / self.bend_sizes[:, -1]),
        )
        return Scene(inputs, anchors, base, reach)


def typical_size(amounts: Floats) -> float:
    """The mean size, with the largest hundredth capped so that spikes and resets do not set it."""
    sizes = np.abs(amounts[~np.isnan(amounts)])
    moved = sizes[sizes > 0]
    if not len(moved):
        return 0.0
    return float(np.minimum(sizes, np.quantile(moved, 0.99, method="lower")).mean())


def _usual_misses(scaled: Record, longest: int) -> Floats:
    """The error of a line in the middle of a gap, and of a held reading, at lengths 1, 2, 4..."""
    lengths = 2 ** np.arange(int(np.ceil(np.log2(longest))) + 1)
    misses = np.zeros((2, scaled.values.shape[1], len(lengths)))
    rows = np.arange(0, len(scaled), -(-len(scaled) // MOST_SAMPLES))
    segment = np.searchsorted(scaled.bounds, rows, side="right")
    first, stop = scaled.bounds[segment - 1], scaled.bounds[segment]

    def change(lag: int) -> Floats:
        inside = (rows + lag >= first) & (rows + lag < stop)
        other = scaled.values[np.where(inside, rows + lag, 0)]
        return np.where(inside[:, None], other - scaled.values[rows], np.nan)

    for octave, length in enumerate(lengths):
        half = length // 2 + 1 if length > 2 else 1
        for edge, errors in enumerate([(change(half) + change(-half)) / 2, change(length)]):
            misses[edge, :, octave] = [typical_size(series) for series in errors.T]
    misses[..., 0] = np.where(misses[..., 0] > 0, misses[..., 0], 1.0)
    return np.maximum.accumulate(misses, axis=2)


def _look_up(misses: Floats, edge: NDArray[np.bool_], length: Ints) -> Floats:
    octave = np.minimum(np.log2(length), misses.shape[2] - 1)
    below = octave.astype(np.int64)
    above = np.minimum(below + 1, misses.shape[2] - 1)
    kind, channel = edge.astype(np.int64), np.arange(misses.shape[1])
    low, high = misses[kind, channel, below], misses[kind, channel, above]
    return np.asarray(low + (octave - below) * (high - low))


def _lines(record: Record) -> tuple[Floats, Ints, Ints, Floats]:
    return _join_readings(record.values, record.elapsed, record.bounds)


@kernel
def _join_readings(
    values: Floats, elapsed: Floats, bounds: Ints
) -> tuple[Floats, Ints, Ints, Floats]:
    """Straight lines across the gaps; the offset from each unknown cell to the reading on its left
    and on its right (0 if there is none); and the right one's share in the line."""
    base, share = values.copy(), np.zeros_like(values)
    left, right = np.zeros(values.shape, np.int64), np.zeros(values.shape, np.int64)
    for segment in range(len(bounds) - 1):
        first, stop = bounds[segment], bounds[segment + 1]
        for channel in range(values.shape[1]):
            before = -1
            for after in range(first, stop + 1):
                if after < stop and np.isnan(values[after, channel]):
                    continue
                for row in range(max(before + 1, first), after):
                    start, end = (before if before >= 0 else row), (after if after < stop else row)
                    part = (elapsed[row] - elapsed[start]) / (elapsed[end] - elapsed[start])
                    if start == row or end == row:
                        part = 1.0 if end > row else 0.0
                        base[row, channel] = values[start + end - row, channel]
                    else:
                        rise = values[end, channel] - values[start, channel]
                        base[row, channel] = values[start, channel] + part * rise
                    left[row, channel], right[row, channel] = start - row, end - row
                    share[row, channel] = part
                before = after
    return base, left, right, share


@kernel
def _bends(base: Floats, known: NDArray[np.bool_], bounds: Ints, widths: Ints) -> Floats:
    """steps × channels × widths. A width shrinks near the outermost readings, to stay even."""
    bends = np.zeros((base.shape[0], base.shape[1], len(widths)))
    total = np.zeros(len(base) + 1)
    for segment in range(len(bounds) - 1):
        for channel in range(base.shape[1]):
            rows = bounds[segment] + np.flatnonzero(
                known[bounds[segment] : bounds[segment + 1], channel]
            )
            if len(rows) < 3:
                continue
            first, last = rows[0], rows[-1]
            level, total[first] = base[first, channel], 0.0
            for row in range(first, last + 1):
                total[row + 1] = total[row] + (base[row, channel] - level)
            for row in range(first + 1, last):
                own = base[row, channel] - level
                for index, widest in enumerate(widths):
                    width = min(widest, row - first, last - row)
                    around = total[row + width + 1] - total[row - width] - own
                    bends[row, channel, index] = own - around / (2 * width)
    return bends
