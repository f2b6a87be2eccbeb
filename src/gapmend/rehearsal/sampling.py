"""A bounded part of a large record, to rehearse and fit on."""

from dataclasses import dataclass, replace

import numpy as np

from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Ints

SAMPLE_CELLS = 500_000
FEWEST_ROWS = 2400  # however many channels there are
WINDOWS = 8
RESCUE_ROWS = 64


@dataclass(frozen=True)
class Landmarks:
    """Rows that were found beforehand, in a record too large to search at once."""

    most_volatile: int
    extremes: Ints  # channels × (lowest, highest)


def sample_of(record: Record, longest_gap: int, landmarks: Landmarks | None = None) -> Record:
    """The record if it is small; else windows spread over it, one of them at its most volatile.

    The windows grow, within limits, to hold gaps as long as `longest_gap`.
    """
    budget = max(SAMPLE_CELLS // len(record.channels), FEWEST_ROWS)
    if len(record) <= budget * (4 if record.runs else 1.25):
        return record
    length = int(np.clip(4 * longest_gap, max(budget // WINDOWS, 600), 2 * budget))
    chosen = windows_of(record, budget, length, landmarks)
    _rescue_channels(record, chosen, landmarks)
    return replace(record.with_only(np.flatnonzero(chosen)), runs=False)


def windows_of(
    record: Record, budget: int, length: int, landmarks: Landmarks | None = None
) -> Bools:
    """Marks about `budget` rows, in two or more windows of this length."""
    length = min(length, len(record))
    count = max(budget // length, 2)
    chosen = np.zeros(len(record), dtype=bool)
    for centre in (
        *((np.arange(count - 1) + 0.5) * len(record) / (count - 1)),
        landmarks.most_volatile if landmarks else _most_volatile(record, length),
    ):
        start = int(np.clip(centre - length / 2, 0, len(record) - length))
        chosen[start : start + length] = True
    return chosen


def _most_volatile(record: Record, length: int) -> float:
    stride = max(length // 64, 1)
    changes = np.nan_to_num(np.abs(record.values[1::stride] - record.values[:-1:stride]))
    activity = (changes / (changes.mean(axis=0) + 1e-300)).sum(axis=1)
    return float(np.convolve(activity, np.ones(32), "same").round(6).argmax() * stride)


def _rescue_channels(record: Record, chosen: Bools, landmarks: Landmarks | None) -> None:
    """Add the rows around the extremes of any channel that the windows show as dead or constant."""
    seen = record.values[chosen]
    for column in np.flatnonzero(~(np.fmax.reduce(seen) > np.fmin.reduce(seen))):
        series = record.values[:, column]
        for row in (
            landmarks.extremes[column]
            if landmarks
            else (np.nanargmin(series), np.nanargmax(series))
        ):
            chosen[max(int(row) - RESCUE_ROWS, 0) : row + RESCUE_ROWS] = True
