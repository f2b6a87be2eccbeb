"""Which channels follow which, judged on a sample of rows that is small for any record."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.record.record import YEAR_SECONDS
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import TINY, Bools, Floats, Ints

BINS = 256  # stretches of the record, over each of which a departure is averaged
BIN_ROWS = 8  # that are sampled from each, at most; they fit in a byte
LAGS = (1, 8, 32)  # sampled rows over which changes are compared
FOLLOWS = 5.0  # standard errors by which a channel's changes must be correlated with another's
HELPS = 2.5  # likewise, for its further neighbours
MOST_NEIGHBOURS = 8
COVERAGE = 0.85  # of a channel's bins, that its neighbours must share
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Followers:
    """A screened record's modelled channels, standardised."""

    rows: Ints  # bins × sampled rows
    values: Floats  # channels × bins × sampled rows; 0 where there is no reading
    known: Bools
    breaks: Bools  # channels × bins: the level jumps there, or may have at a declared event
    times: Floats  # of the bins, from 0 to 1
    season: Floats  # bins × the yearly cycle's two terms, or none in under two years
    scales: Floats  # of `values`, in each channel's unit
    rounding: Floats  # the standard error of each channel's `values` that its resolution explains
    likeness: Floats  # channels × channels, in standard errors

    @classmethod
    def of(cls, cleaned: Cleaned, stepped: Bools) -> Self:
        record, columns, rows = cleaned.record, cleaned.modelled, _sampled(len(cleaned.record))
        values = np.ascontiguousarray(record.values[rows.ravel()].T[columns])
        known = ~np.isnan(values)
        values -= _mean(np.where(known, values, 0), known)
        scales = np.sqrt(_mean(np.where(known, values, 0) ** 2, known))
        values /= np.where(scales > 0, scales, 1)
        likeness = np.max([_likeness(values[:, ::lag]) for lag in LAGS], axis=0).round(6)
        np.fill_diagonal(likeness, 0)
        elapsed, shape = record.elapsed[rows].mean(axis=1), (len(columns), *rows.shape)
        angle, span = 2 * np.pi * elapsed / YEAR_SECONDS, np.ptp(elapsed)
        return cls(
            rows=rows,
            values=np.where(known, values, 0).reshape(shape),
            known=known.reshape(shape),
            breaks=np.logical_or.reduceat(stepped, rows[:, 0]).T[columns],
            times=(elapsed - elapsed.min()) / span,
            season=np.column_stack([np.cos(angle), np.sin(angle)])[
                :, : 2 * (span > 2 * YEAR_SECONDS)
            ],
            scales=scales[:, 0],
            rounding=(cleaned.resolutions[columns] / 12**0.5 / (scales[:, 0] + 1e-100)).clip(
                1e-7, 1
            ),
            likeness=likeness,
        )

    @cached_property
    def _known_bits(self) -> np.ndarray:
        """Channels × bins, with a bit for each sampled row."""
        return np.packbits(self.known, axis=2)[..., 0]

    def closest(self, channel: int) -> list[int]:
        """Those that it follows, closest first, however little of the record they have."""
        order = np.argsort(-self.likeness[channel], kind="stable")[:MOST_NEIGHBOURS]
        return [int(other) for other in order if self.likeness[channel, other] >= FOLLOWS]

    def neighbours(self, channel: int, allowed: Bools) -> list[int]:
        """Those that it follows most closely, closest first.

        One that misses much of the channel's record, or its end, serves only for want of others.
        """
        likeness, shared = self.likeness[channel] * allowed, self._known_bits[channel]
        closest = np.argsort(-likeness, kind="stable")[: 2 * MOST_NEIGHBOURS]
        if likeness[closest[0]] < FOLLOWS:
            return []
        bins, chosen = np.flatnonzero(shared), list[int]()
        for other in closest[likeness[closest] > HELPS].tolist():
            both = shared & self._known_bits[other]
            if np.count_nonzero(both) >= COVERAGE * len(bins) and np.count_nonzero(both[bins[-3:]]):
                chosen, shared = [*chosen, other], both
            if len(chosen) == MOST_NEIGHBOURS:
                break
        return chosen if chosen and likeness[chosen[0]] >= FOLLOWS else [int(closest[0])]


def _sampled(steps: int) -> Ints:
    """Bins × rows. They are unevenly spaced, so that they do not keep time with any cycle."""
    each = min(-(-steps // BINS), BIN_ROWS)
    count = min(steps // each, BINS) * each
    edges = np.arange(count + 1) * steps // count
    offsets = (np.arange(count) ** 2 * GOLDEN % 1 * np.diff(edges)).astype(np.int64)
    return np.asarray(edges[:-1] + offsets).reshape(-1, each)


def _mean(values: Floats, known: Bools) -> Floats:
    """Of each row, which has 0 where it is not known."""
    counts = np.maximum(np.count_nonzero(known, axis=1), 1)
    return np.asarray((values.sum(axis=1) / counts)[:, None])


def _likeness(values: Floats) -> Floats:
    """|Σ xy| / √(Σ x²y²) for each pair's changes, with Bartlett's allowance for smooth ones.

    Levels would not do: any two random walks seem related. One shared event counts only once.
    """
    changes = np.diff(values)
    read = ~np.isnan(changes)
    changes[~read] = 0
    changes -= read * _mean(changes, read)
    changes = np.tanh(changes / (2 * _mean(np.abs(changes), read) + 1e-9))
    squares = changes**2
    smooth = (changes[:, 1:] * changes[:, :-1]).sum(axis=1) / (squares.sum(axis=1) + TINY)
    both = np.outer(smooth, smooth).clip(0, 0.999)
    variances = (squares @ squares.T) * (1 + both) / (1 - both)
    return np.asarray(np.abs(changes @ changes.T) / np.sqrt(variances + 1e-9))
