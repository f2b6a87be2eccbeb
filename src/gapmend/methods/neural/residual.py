"""The default framing: the network corrects straight lines, and sees neither level nor trend.

A cell is described by its offsets: how far it lies from the mean of the w rows on each side, for
several w. A slope that drifts out of the range seen in training keeps the same offsets. Inputs and
corrections are measured against the activity nearby, so quiet and volatile stretches teach alike.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch

from gapmend.methods.baselines import interpolate
from gapmend.methods.neural import shapes
from gapmend.methods.neural.batches import Anchors, Inputs
from gapmend.methods.neural.framing import Encoding, Framing, snap, spans_days, tensor
from gapmend.record.gaps import LONGEST_SHORT_GAP
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats, Ints

WIDTHS = np.array([1, 3, 9, 27, 64])
SOFT_LIMIT = 3.0  # inputs beyond this many typical sizes grow only as their logarithm
ACTIVITY_ROWS = 32  # on each side
LEAST_ACTIVITY = 0.02
ACTIVITY_POWER = 0.75  # 1 would follow the local activity fully, and its noise with it
SHORT_GAP_WEIGHT = 2.5  # offsets their small share of the hidden cells
MOST_SAMPLES = 20_000


@dataclass(frozen=True)
class ResidualFraming(Framing):
    offset_sizes: Floats  # channels × widths
    misses: Floats  # 2 × channels × octaves: a line's usual error in inner and in edge gaps

    side = len(WIDTHS) + 4

    @classmethod
    def of(cls, record: Record, longest: int) -> Self:
        """The framing of a record with gaps of up to `longest` steps."""
        readings = [series[~np.isnan(series)] for series in record.values.T]
        unit = np.array([typical_size(np.diff(series)) or np.nan for series in readings])
        centre = np.array([series[0] if len(series) else np.nan for series in readings])
        scaled = record.with_values(snap((record.values - centre) / unit))
        offsets = shapes.offsets(interpolate(scaled), scaled.known, scaled.bounds, WIDTHS)
        sizes = np.array(
            [
                [typical_size(each) or 1.0 for each in offsets[known, channel].T]
                for channel, known in enumerate(scaled.known.T)
            ]
        )
        return cls(centre, unit, spans_days(record), sizes, _usual_line_errors(scaled, longest))

    @property
    def context(self) -> int:
        return int(WIDTHS[-1])

    def encode(self, scaled: Record) -> Encoding:
        known, bounds = scaled.known, scaled.bounds
        left, right = shapes.nearest_readings(known, bounds)
        share = shapes.right_shares(scaled.elapsed, left, right)
        base = shapes.join(scaled.values, left, right, share)
        edge = ~known & ((left == 0) | (right == 0))
        # At an edge only the distance to the reading counts, as a stream knows nothing else.
        length = np.maximum(right - left - ~edge, 1)
        pinned = edge | (length > LONGEST_SHORT_GAP)
        miss = _look_up(self.misses, edge, length)

        offsets = shapes.offsets(base, known, bounds, WIDTHS) / self.offset_sizes
        activity = shapes.local_means(np.abs(offsets[..., 1]), known, bounds, ACTIVITY_ROWS)
        activity = np.nan_to_num(shapes.join(activity, left, right, share)) + LEAST_ACTIVITY
        local = activity**ACTIVITY_POWER
        shown = SOFT_LIMIT * torch.asinh(tensor(offsets / local[..., None]) / SOFT_LIMIT)
        place = np.stack([np.log(activity), np.log2(length) / 4, ~known & ~pinned, edge], axis=2)
        side = torch.cat([shown, tensor(place)], dim=2)
        anchors = Anchors(
            left=torch.from_numpy(left),
            right=torch.from_numpy(right),
            left_share=tensor(pinned * (left < 0) * (1 - share)),
            right_share=tensor(pinned * share),
            gain=tensor(~known * miss / self.offset_sizes[:, -1]),
        )
        inputs = Inputs(shown[..., -1], tensor(known), side, self.clock(scaled))
        weight = local * np.where(pinned, 1.0, SHORT_GAP_WEIGHT)
        return Encoding(inputs, anchors, base, miss * local, weight)


def typical_size(amounts: Floats) -> float:
    """The mean size, with the largest hundredth capped so that spikes and resets do not set it."""
    sizes = np.abs(amounts[~np.isnan(amounts)])
    moved = sizes[sizes > 0]
    if not len(moved):
        return 0.0
    return float(np.minimum(sizes, np.quantile(moved, 0.99, method="lower")).mean())


def _usual_line_errors(scaled: Record, longest: int) -> Floats:
    """The error of a line in the middle of a gap, and of a held reading, at lengths 1, 2, 4..."""
    lengths = [2**octave for octave in range((longest - 1).bit_length() + 1)]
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
        for edge, errors in enumerate([np.add(change(half), change(-half)) / 2, change(length)]):
            misses[edge, :, octave] = [typical_size(series) for series in errors.T]
    misses[..., 0] = np.where(misses[..., 0] > 0, misses[..., 0], 1.0)
    return np.maximum.accumulate(misses, axis=2)


def _look_up(misses: Floats, edge: Bools, length: Ints) -> Floats:
    octave = np.minimum(np.log2(length), misses.shape[2] - 1)
    below = octave.astype(np.int64)
    above = np.minimum(below + 1, misses.shape[2] - 1)
    kind, channel = edge.astype(np.int64), np.arange(misses.shape[1])
    low, high = misses[kind, channel, below], misses[kind, channel, above]
    return np.asarray(low + (octave - below) * (high - low))
