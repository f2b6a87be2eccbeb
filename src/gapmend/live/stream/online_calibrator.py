"""Mix forecasts and size their intervals, by how they have fared on the stream so far.

Every reading is compared with what would have been estimated without it.

    half-width = factor[channel] · exp(growth · depth) · size[channel] · volatility · deviation

The deviation is the models' own. Size and volatility are running means of error ÷ deviation, for
one channel and for all. Factor and growth rise with each miss and fall with each hit, which holds
the share of misses to the level asked for (adaptive conformal inference). Growth is learnt where
gaps end, and depth goes from 0 to 1 with the logarithm of the steps since the last reading.
Deep in a gap, the interval also widens by as much as the forecasts disagree.
"""

import numpy as np

from gapmend.rehearsal.intervals import LEAST_HALF_WIDTH, cautious_quantile
from gapmend.support.arrays import Bools, Floats
from gapmend.support.compute import kernel

OUTLIER_RATIO = 10.0  # times the usual error; beyond this a reading is an outlier
WARM_UP = 8  # errors seen, before any is called an outlier
LONG_GAP = 48  # steps
SIZE_RATE, LOSS_RATE, VOLATILITY_RATE, BASELINE_RATE = 1 / 24, 1 / 100, 1 / 4, 1 / 200
FACTOR_RATE, GROWTH_RATE = 0.003, 0.02  # over the share of misses
WEIGHT_POWER = 8  # a candidate's weight is its mean error to minus this power
FIRST_GROWTH = 0.2

SEEN, SIZE, LOG_FACTOR, GAP_VARIANCE = range(4)  # rows of the state by channel
VOLATILITY, BASELINE, GROWTH = range(3)  # and of the state that the channels share


class OnlineCalibrator:
    """For forecasts of one kind. These come as candidates × (mean, deviation) × channels."""

    def __init__(self, candidates: int, modelled: Bools, level: float) -> None:
        """The deviations of channels that are not `modelled` are in unknown units."""
        self._missed = 1 - level
        self._losses = np.ones((candidates, len(modelled)))
        self._own = np.ones((4, len(modelled)))
        self._own[SEEN] = modelled
        self._own[LOG_FACTOR] = np.log(cautious_quantile(level) * 0.85)
        self._shared = np.array([1.0, 1.0, FIRST_GROWTH])

    @property
    def errors(self) -> Floats:
        """The candidates' running mean errors, by channel."""
        return self._losses.copy()

    def advance(self, depths: Floats) -> None:
        """A new row opens, `depths` steps after each channel's last reading."""
        _advance(depths, self._own, self._shared)

    def mixed(self, forecasts: Floats, depths: Floats, resolutions: Floats) -> Floats:
        """The mean, the outlier threshold, the half-width and the usual error, by channel."""
        return _mixed(forecasts, depths, resolutions, self._losses, self._own, self._shared)

    def learn(
        self,
        readings: Floats,
        forecasts: Floats,
        mixed: Floats,
        depths: Floats,
        resolutions: Floats,
    ) -> None:
        state = (self._losses, self._own, self._shared)
        _learn(readings, forecasts, mixed, depths, resolutions, self._missed, *state)


@kernel
def _depth(steps: float) -> float:
    return float(min(np.log(max(steps, 1.0)) / np.log(LONG_GAP), 1.0))


@kernel
def _advance(depths: Floats, own: Floats, shared: Floats) -> None:
    """Keep the mean square volatility over a channel's gap, since errors build up in it."""
    shared[VOLATILITY] += (shared[BASELINE] - shared[VOLATILITY]) / LONG_GAP
    for i in range(len(depths)):
        steps = min(depths[i], LONG_GAP)
        own[GAP_VARIANCE, i] += (shared[VOLATILITY] ** 2 - own[GAP_VARIANCE, i]) / steps


@kernel
def _mixture(means: Floats, deviations: Floats, losses: Floats) -> tuple[float, float, float]:
    """The weighted mean and deviation, and how far the candidates disagree.

    The first candidate is the last reading, carried forward.
    """
    best = 1e300
    for k in range(len(means)):
        if not np.isnan(means[k]):
            best = min(best, losses[k])
    shift = square = deviation = total = 0.0
    for k in range(len(means)):
        if not np.isnan(means[k]):
            weight = ((best + 1e-150) / (losses[k] + 1e-150)) ** WEIGHT_POWER
            shift += weight * (means[k] - means[0])
            square += weight * (means[k] - means[0]) ** 2
            deviation += weight * deviations[k]
            total += weight
    shift /= total
    return means[0] + shift, deviation / total, np.sqrt(max(square / total - shift**2, 0.0))


@kernel
def _mixed(
    forecasts: Floats,
    depths: Floats,
    resolutions: Floats,
    losses: Floats,
    own: Floats,
    shared: Floats,
) -> Floats:
    mixed = np.empty((4, len(depths)))
    for i in range(len(depths)):
        mean, deviation, disagreement = _mixture(
            forecasts[:, 0, i], forecasts[:, 1, i], losses[:, i]
        )
        seen, depth = own[SEEN, i], _depth(depths[i])
        usual = own[SIZE, i] * np.sqrt(own[GAP_VARIANCE, i]) * deviation
        growth = np.exp(shared[GROWTH] * depth)
        half = (
            (usual * growth + disagreement * depth)
            * np.exp(own[LOG_FACTOR, i])
            * (1 + 4 / max(seen, 1.0))
        )
        mixed[0, i] = mean if seen else np.nan
        mixed[1, i] = max(OUTLIER_RATIO * usual * growth, 3 * resolutions[i]) * (seen >= WARM_UP)
        mixed[2, i] = max(half, resolutions[i] * LEAST_HALF_WIDTH)
        mixed[3, i] = usual
    return mixed


@kernel
def _learn(
    readings: Floats,
    forecasts: Floats,
    mixed: Floats,
    depths: Floats,
    resolutions: Floats,
    missed: float,
    losses: Floats,
    own: Floats,
    shared: Floats,
) -> None:
    ratios, count, gradient, ends = 0.0, 0, 0.0, 0
    for i in range(len(readings)):
        held_error = abs(readings[i] - forecasts[0, 0, i])
        if np.isnan(held_error):
            continue
        own[SEEN, i] += 1
        seen, depth = own[SEEN, i], _depth(depths[i])
        floor, limit = 0.1 * resolutions[i], mixed[1, i] or np.inf
        error = held_error if np.isnan(mixed[0, i]) else abs(readings[i] - mixed[0, i])
        clipped = readings[i]
        if error > limit:
            clipped = mixed[0, i] + np.copysign(limit, clipped - mixed[0, i])
        for k in range(len(losses)):
            loss = (abs(clipped - forecasts[k, 0, i]) + floor) / np.sqrt(depths[i])
            if not np.isnan(loss):
                losses[k, i] += (loss - losses[k, i]) * max(LOSS_RATE, min(2 / seen, 1.0))
        miss = ((error > mixed[2, i]) - missed) / missed
        own[LOG_FACTOR, i] = min(
            max(own[LOG_FACTOR, i] + FACTOR_RATE * miss * (1 - depth), -2.0), 3.0
        )
        gradient, ends = gradient + miss * depth, ends + (depth > 0)
        if mixed[3, i] > 0:
            ratio = (min(error, limit) + floor) / mixed[3, i] / np.exp(shared[GROWTH] * depth)
            own[SIZE, i] *= 1 + (ratio - 1) * max(SIZE_RATE, 1 / seen)
            if seen > WARM_UP:
                ratios, count = ratios + min(ratio, OUTLIER_RATIO), count + 1
        else:  # a channel that had never moved
            own[SIZE, i] = error / np.sqrt(depths[i])
    if ends:  # gaps that end together are far from independent
        shared[GROWTH] = min(
            max(shared[GROWTH] + GROWTH_RATE * gradient / np.sqrt(ends), -1.0), 3.0
        )
    if count:
        shared[VOLATILITY] *= 1 + (ratios / count - 1) * VOLATILITY_RATE * count / (count + 2)
        shared[BASELINE] += (shared[VOLATILITY] - shared[BASELINE]) * BASELINE_RATE
        # Only the product of volatility and size counts, so neither may wander off.
        own[SIZE] *= shared[BASELINE]
        own[GAP_VARIANCE] /= shared[BASELINE] ** 2
        shared[VOLATILITY] = max(shared[VOLATILITY] / shared[BASELINE], 1e-3)
        shared[BASELINE] = 1.0
