"""Mix the variants by how they did on the trials, and take the interval from those trials too."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.engine.local.variants import Variants
from gapmend.engine.local.window import GapWindow
from gapmend.rehearsal.intervals import widening
from gapmend.support.arrays import TINY, Floats, Ints

SHARPNESS = 4.0  # a variant's share falls as its error to this power × √trials
CLOSING = 0.2  # of a variant's miss at the far side is counted as error in the gap
TAIL = 1.3  # the 90% quantile of errors over the 80% one, which few trials show better


@dataclass(frozen=True)
class DriverFill:
    value: Floats  # for the gap's rows
    half: Floats  # the interval's half-width
    untried: Floats  # more of it, where the fill moves further than those of the trials
    miss: float  # the level after the gap, less what the level before and the drivers foretold
    usual_miss: float  # in the trials
    trials: Ints  # their blocks, the nearest first

    @classmethod
    def of(cls, window: GapWindow, neighbours: Ints, level: float) -> Self | None:
        """None where too few gaps can be tried."""
        if not (variants := Variants.of(window, neighbours)):
            return None
        trials, errors, scored = variants.blocks[1:], variants.errors, variants.scored
        say = 1 / np.abs(trials - window.own)
        portions = scored / np.maximum(scored.sum(axis=1, keepdims=True), 1)
        mean_errors = np.einsum("btv,bt->bv", np.abs(errors), portions)
        shares = _shares(mean_errors, say, SHARPNESS, CLOSING * variants.closing + variants.unrest)
        value, mixed = variants.fills @ shares[0], np.einsum("btv,bv->bt", errors, shares[1:])
        sizes = _sizes(variants, shares)
        half = _half_widths(window, variants.rows, np.abs(mixed), scored * say[:, None], sizes)
        # A movement far beyond those that were tried is unsure by half.
        tried = 2 * np.median(np.abs(mixed - errors[..., 0]).max(axis=1))
        untried = np.maximum(np.abs(value - variants.fills[:, 0]) - tried, 0) / 2
        misses = variants.misses
        miss = np.einsum("bv,bv->b", misses, _shares(np.abs(misses[1:]), say, SHARPNESS / 2))
        finest = window.channels.resolutions[window.column]
        usual = max(float(np.average(np.abs(miss[1:]), weights=say)), finest / 2, TINY)
        scale = widening(level)
        return cls(value, half * scale, untried * scale, float(miss[0]), usual, trials)

    @property
    def surprise(self) -> float:
        """How badly the gap fails to close, in usual misses."""
        return abs(self.miss) / self.usual_miss


def _shares(errors: Floats, say: Floats, sharpness: float, own: Floats | float = 0.0) -> Floats:
    """The variants' shares in the real gap, and then in each trial as the others would have it.

    `errors` are trials × variants. `own` is an error that each gap adds on its own evidence.
    """
    typical = np.median(errors, axis=1, keepdims=True) + TINY
    usual = np.median(typical)
    votes = say * (1 - np.eye(len(say) + 1, len(say), -1))
    losses = votes @ (errors / np.sqrt(typical / usual)) / votes.sum(axis=1, keepdims=True) + own
    losses += 1e-9 * usual
    weights = (losses.min(axis=1, keepdims=True) / losses) ** (sharpness * np.sqrt(len(say)))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _sizes(variants: Variants, shares: Floats) -> Floats:
    """How hard each gap looks: by how far the variants differ, and by the readings beside it."""
    spreads = np.einsum("bv,bv->b", variants.unrest, shares)
    for block, fills in enumerate((variants.fills, *variants.errors)):
        spreads[block] += np.mean(np.abs(fills - fills @ shares[block, :, None]) @ shares[block])
    sizes = np.array([spreads, variants.roughness(shares)])
    # Most blocks of a coarse or held channel may be flat, and the median is then no yardstick.
    usual = np.maximum(np.median(sizes, axis=1), sizes[:, 1:].mean(axis=1) / 5)
    sizes += usual[:, None] / 3
    sizes[usual <= 1e-9 * sizes[:, 0]] = 1
    return np.asarray(np.cbrt(sizes[0]) ** 2 * np.cbrt(sizes[1]))


def _half_widths(
    window: GapWindow, rows: Ints, errors: Floats, weights: Floats, sizes: Floats
) -> Floats:
    """At 90%: a quantile of the trials' errors, shaped along the gap and scaled by `sizes`."""
    back = np.arange(1.0, window.length + 1)
    depth = 1 / (window.sides[0] / back + window.sides[1] / back[::-1])
    errors = errors / sizes[1:, None]
    # The errors grow as a power of the distance from the readings.
    typical = np.average(errors, weights=weights + 1e-9, axis=0)
    logs = np.log(depth[rows]) - np.log(depth[rows]).mean()
    power = np.clip(logs @ np.log(typical + 1e-3 * typical.mean() + TINY) / (logs @ logs), 0, 1.5)
    ratios = (errors / depth[rows] ** power).ravel()
    quantile = np.quantile(ratios, 0.8, weights=weights.ravel() + TINY, method="inverted_cdf")
    return np.asarray(quantile * TAIL * (1 + 1 / len(errors)) * sizes[0] * depth**power)
