"""Mix forecasts and size their intervals, by how they have fared on the stream so far.

Every reading is a rehearsal: it is compared with what would have been estimated without it.

    half-width = exp(reach[channel] + growth · depth) · size[channel] · volatility · deviation

The deviation is the models' own. Size and volatility are running means of error ÷ deviation, for
one channel and for all. Reach and growth rise with each miss and fall with each hit, which holds
the share of misses to the level asked for (adaptive conformal inference). Growth is learnt where
gaps end, and depth goes from 0 to 1 with the logarithm of the steps since the last reading.
Deep in a gap, the interval also widens by as much as the forecasts disagree.
"""

import numpy as np

from gapmend.rehearsal.intervals import cautious_quantile
from gapmend.support.arrays import Bools, Floats
from gapmend.support.compute import kernel

SURPRISE = 10.0  # times the usual error; beyond this a reading is doubted
SEASONED = 8  # errors seen, before any is called a surprise
DEEP = 48  # steps
SIZE_RATE, LOSS_RATE, VOLATILE_RATE, CALM_RATE = 1 / 24, 1 / 100, 1 / 4, 1 / 200
REACH_RATE, GROWTH_RATE = 0.003, 0.02  # over the share of misses
SHARPNESS = 8  # a candidate's weight is its mean error to minus this power
FIRST_GROWTH = 0.2

SEEN, SIZE, REACH, EXPOSURE = range(4)  # rows of the state by channel
VOLATILE, CALM, GROWTH = range(3)  # and of the state that the channels share


class OnlineCalibrator:
    """For forecasts of one kind. These come as candidates × (mean, deviation) × channels."""

    def __init__(self, candidates: int, modelled: Bools, level: float) -> None:
        """The deviations of channels that are not `modelled` are in unknown units."""
        self._missed = 1 - level
        self._losses = np.ones((candidates, len(modelled)))
        self._own = np.ones((4, len(modelled)))
        self._own[SEEN] = modelled
        self._own[REACH] = np.log(cautious_quantile(level) * 0.85)
        self._shared = np.array([1.0, 1.0, FIRST_GROWTH])

    def advance(self, depths: Floats) -> None:
        """A new row opens, `depths` steps after each channel's last reading."""
        _advance(depths, self._own, self._shared)

    def mixed(self, forecasts: Floats, depths: Floats, resolutions: Floats) -> Floats:
        """The mean, the distance of a surprise, the half-width and the usual error, by channel."""
        return _mixed(forecasts, depths, resolutions, self._losses, self._own, self._shared)

    def learn(
        self, readings: Floats, forecasts: Floats, mixed: Floats, depths: Floats, finest: Floats
    ) -> None:
        state = (self._losses, self._own, self._shared)
        _learn(readings, forecasts, mixed, depths, finest, self._missed, *state)


@kernel
def _depth(steps: float) -> float:
    return float(min(np.log(max(steps, 1.0)) / np.log(DEEP), 1.0))


@kernel
def _advance(depths: Floats, own: Floats, shared: Floats) -> None:
    """Exposure is the mean square volatility over a channel's gap, since errors build up in it."""
    shared[VOLATILE] += (shared[CALM] - shared[VOLATILE]) / DEEP
    for i in range(len(depths)):
        own[EXPOSURE, i] += (shared[VOLATILE] ** 2 - own[EXPOSURE, i]) / min(depths[i], DEEP)


@kernel
def _mixture(means: Floats, deviations: Floats, losses: Floats) -> tuple[float, float, float]:
    """The weighted mean and deviation, and how far the candidates disagree. The first is held."""
    best = 1e300
    for k in range(len(means)):
        if not np.isnan(means[k]):
            best = min(best, losses[k])
    shift = square = deviation = total = 0.0
    for k in range(len(means)):
        if not np.isnan(means[k]):
            weight = ((best + 1e-150) / (losses[k] + 1e-150)) ** SHARPNESS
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
        usual = own[SIZE, i] * np.sqrt(own[EXPOSURE, i]) * deviation
        growth = np.exp(shared[GROWTH] * depth)
        half = (
            (usual * growth + disagreement * depth)
            * np.exp(own[REACH, i])
            * (1 + 4 / max(seen, 1.0))
        )
        mixed[0, i] = mean if seen else np.nan
        mixed[1, i] = max(SURPRISE * usual * growth, 3 * resolutions[i]) * (seen >= SEASONED)
        mixed[2, i] = max(half, resolutions[i] * (0.5 + 1e-6))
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
    ratios, count, push, ends = 0.0, 0, 0.0, 0
    for i in range(len(readings)):
        held_error = abs(readings[i] - forecasts[0, 0, i])
        if np.isnan(held_error):
            continue
        own[SEEN, i] += 1
        seen, depth = own[SEEN, i], _depth(depths[i])
        floor, limit = 0.1 * resolutions[i], mixed[1, i] or np.inf
        error = held_error if np.isnan(mixed[0, i]) else abs(readings[i] - mixed[0, i])
        credible = readings[i]
        if error > limit:
            credible = mixed[0, i] + np.copysign(limit, credible - mixed[0, i])
        for k in range(len(losses)):
            loss = (abs(credible - forecasts[k, 0, i]) + floor) / np.sqrt(depths[i])
            if not np.isnan(loss):
                losses[k, i] += (loss - losses[k, i]) * max(LOSS_RATE, min(2 / seen, 1.0))
        miss = ((error > mixed[2, i]) - missed) / missed
        own[REACH, i] = min(max(own[REACH, i] + REACH_RATE * miss * (1 - depth), -2.0), 3.0)
        push, ends = push + miss * depth, ends + (depth > 0)
        if mixed[3, i] > 0:
            ratio = (min(error, limit) + floor) / mixed[3, i] / np.exp(shared[GROWTH] * depth)
            own[SIZE, i] *= 1 + (ratio - 1) * max(SIZE_RATE, 1 / seen)
            if seen > SEASONED:
                ratios, count = ratios + min(ratio, SURPRISE), count + 1
        else:  # a channel that had never moved
            own[SIZE, i] = error / np.sqrt(depths[i])
    if ends:  # gaps that end together are far from independent
        shared[GROWTH] = min(max(shared[GROWTH] + GROWTH_RATE * push / np.sqrt(ends), -1.0), 3.0)
    if count:
        shared[VOLATILE] *= 1 + (ratios / count - 1) * VOLATILE_RATE * count / (count + 2)
        shared[CALM] += (shared[VOLATILE] - shared[CALM]) * CALM_RATE
        # Only the product of volatility and size counts, so neither may wander off.
        own[SIZE] *= shared[CALM]
        own[EXPOSURE] /= shared[CALM] ** 2
        shared[VOLATILE] = max(shared[VOLATILE] / shared[CALM], 1e-3)
        shared[CALM] = 1.0
