"""The probability that a level was passed somewhere in a gap, from its estimates and intervals.

The errors in a gap are taken as a Gaussian Markov chain, times one scale for the whole gap that
makes each error Student's t. Each has the size that its interval says. The chain's correlation
follows from how the intervals widen: with half-widths h, of which h₁ is the gap's narrowest end,
ρᵢ² = 1 − (h₁ / hᵢ)². That is exact for white noise, and nearly so for a random walk.
"""

from functools import cache

import numpy as np

from gapmend.screening.changes import resolution
from gapmend.support.arrays import Floats, Ints
from gapmend.support.compute import kernel

FREEDOM = 4  # degrees, of Student's t
PATHS, TURN = 987, 610  # Fibonacci numbers, which spread the first cell and the scale evenly
NOISE = 262_139  # random numbers, used in turn; a prime, so that no path repeats soon
FAR = 12.0  # scales of t; a level further than this from every estimate is not passed
SUREST = 0.999  # an estimate is never certain


def probabilities(
    margin: Floats, half: Floats, lengths: Ints, level: float, shared: Floats | float = 0.0
) -> Floats:
    """For each gap, of `lengths` cells, that some true value lies past a trigger.

    `margin` is how far each estimate falls short of the trigger, and `half` how far its interval
    at `level` reaches towards it. A `shared` part of that is the same error in every cell.
    """
    from scipy.special import stdtrit

    half = np.maximum(half, 1e-150)
    distance = margin / half * stdtrit(FREEDOM, (1 + level) / 2)
    own = np.sqrt(np.maximum(half**2 - shared**2, 0))
    return np.minimum(_share_passing(distance, half, own, lengths, *_random()), SUREST)


def between_readings(level: float, sign: int, readings: Floats) -> float:
    """Halfway between the last value that the sensor can show short of a level, and the next."""
    if not (len(readings) and (step := resolution(readings))):
        return level
    nearest = readings[np.abs(readings - level).argmin()]
    return float(nearest + sign * step * (np.floor(sign * (level - nearest) / step + 1e-6) + 0.5))


@cache
def _random() -> tuple[Floats, Floats]:
    """Standard normal numbers, and each path's divisor √(χ² / ν). Every gap uses the same."""
    from scipy.special import chdtri, ndtri

    shares = (np.arange(PATHS) + 0.5) / PATHS
    noise = np.random.default_rng(0).standard_normal(NOISE + PATHS)
    noise[:PATHS] = ndtri(shares[np.arange(PATHS) * TURN % PATHS])
    return noise, np.sqrt(chdtri(FREEDOM, shares) / FREEDOM)


@kernel
def _share_passing(
    distance: Floats, half: Floats, own: Floats, lengths: Ints, noise: Floats, divisors: Floats
) -> Floats:
    shares, stop = np.zeros(len(lengths)), 0
    for gap in range(len(lengths)):
        start, stop = stop, stop + lengths[gap]
        if distance[start:stop].min() > FAR:
            continue
        least = min(own[start], own[stop - 1])
        errors, passed = np.zeros(PATHS), np.zeros(PATHS, np.bool_)
        for i in range(start, stop):
            fresh = 1.0 if i == start else min(least / max(half[i - 1], half[i]), 1.0)
            kept, shocks = np.sqrt(1 - fresh**2), noise[(i - start) * PATHS % NOISE :]
            for path in range(PATHS):
                errors[path] = kept * errors[path] + fresh * shocks[path]
                passed[path] |= errors[path] > distance[i] * divisors[path]
        shares[gap] = passed.mean()
    return shares
