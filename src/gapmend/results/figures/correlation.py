"""How alike the errors within one gap are. Those of different gaps are taken as independent."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapmend.rehearsal.likeness import LAG_POWERS, far_lag
from gapmend.support.arrays import Floats, Ints

POWERS = np.array(list(LAG_POWERS.values()))
OCTAVES = np.arange(48)  # of the lengths of gaps
QUADRATURE = (np.arange(8) + 0.5) / 8
# Without a rehearsal, errors are a random walk's: 1 − correlation at the far lag, and its growth.
WALK_UNLIKENESS, WALK_GROWTH = 0.5, 0.85
WALK_WEIGHT = 0.25  # as much as this many rehearsed gaps
OTHER_CHANNELS = 1.0  # likewise, at most
NEARNESS = 0.3  # the weight of a rehearsed gap that is twice or half as long


@dataclass(frozen=True, eq=False)
class Correlation:
    """Of one channel's errors, each in units of its own interval."""

    unlike: Floats  # 1 − correlation: octaves × `LAG_POWERS`

    @classmethod
    def of(cls, by_length: pd.DataFrame, column: int) -> Self:
        """From rehearsed gaps of about each length. See `FilledArrays.by_length`."""
        table = by_length[(by_length["steps"] > 1) & (by_length["rank_square"] > 0)]
        channel, steps, cells, square = (
            table[["channel", "steps", "cells", "rank_square"]].to_numpy(float).T
        )
        by_rank = 1 - table[list(LAG_POWERS)].to_numpy(float) / square[:, None]
        found = 1 - 2 * np.sin(np.pi / 6 * by_rank)  # Spearman's correlation to Pearson's
        # A gap longer than any that was rehearsed is taken to be like the longest.
        octaves = np.minimum(OCTAVES, np.log2(steps.max(initial=2))) if len(steps) else OCTAVES
        weights = cells / steps * NEARNESS ** np.abs(octaves[:, None] - np.log2(steps))
        others = weights[:, channel != column].sum(axis=1, keepdims=True)
        weights[:, channel != column] /= np.maximum(others / OTHER_CHANNELS, 1)
        walk = WALK_UNLIKENESS * far_lag(0.75 * 2.0**octaves)[:, None] ** (
            (POWERS - 1) * WALK_GROWTH
        )
        total = weights.sum(axis=1, keepdims=True) + WALK_WEIGHT
        return cls(((weights @ found + WALK_WEIGHT * walk) / total).clip(1e-9, 1))

    def between(self, lag: Floats | Ints, length: Floats | Ints) -> Floats:
        """For two cells `lag` steps apart, in a gap of `length` steps."""
        near, mid, far = np.moveaxis(
            np.log(self.unlike)[np.ceil(np.log2(length)).astype(int)], -1, 0
        )
        power = np.log(lag) / np.log(np.maximum(far_lag(length), 2))
        slope = np.where(power < POWERS[1], mid - near, np.maximum(far - mid, 0)) / POWERS[1]
        return np.asarray(1 - np.exp(np.minimum(mid + slope * (power - POWERS[1]), 0)))

    def within(self, count: Ints, length: Ints) -> Floats:
        """The mean over all pairs among `count` successive cells."""
        shares = np.ones(len(count))
        many = count > 1
        lags = np.maximum(np.rint(count[many, None] * (1 - np.sqrt(QUADRATURE))), 1)
        alike = self.between(lags, length[many, None]).mean(axis=1)
        shares[many] = alike + (1 - alike) / count[many]
        return shares
