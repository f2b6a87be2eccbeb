"""The calibrator and the outlier gate against slow versions, over whole seeded streams."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gapmend.live.stream import online_calibrator as calibrator
from gapmend.live.stream import outlier_gate as gate
from gapmend.rehearsal.intervals import cautious_quantile


def towards(mean, value, rate):
    return (1 - rate) * mean + rate * value


def depth_of(steps):
    return np.log(steps.clip(1, calibrator.LONG_GAP)) / np.log(calibrator.LONG_GAP)


class PlainCalibrator:
    """The formulas of `online_calibrator`, on whole arrays."""

    def __init__(self, candidates, modelled, level):
        self.alpha, self.seen = 1 - level, modelled.astype(float)
        self.losses = np.ones((candidates, len(modelled)))
        self.size, self.gap_variance = np.ones((2, len(modelled)))
        self.factor = np.full(len(modelled), 0.85 * cautious_quantile(level))
        self.volatility, self.growth = 1.0, calibrator.FIRST_GROWTH

    def advance(self, steps):
        self.volatility = towards(self.volatility, 1, 1 / calibrator.LONG_GAP)
        rates = 1 / np.minimum(steps, calibrator.LONG_GAP)
        self.gap_variance = towards(self.gap_variance, self.volatility**2, rates)

    def mixed(self, forecasts, steps, resolutions):
        means, deviations = np.ma.masked_invalid(forecasts).transpose(1, 0, 2)
        weights = np.maximum(self.losses, 1e-30) ** -calibrator.WEIGHT_POWER
        mean = np.ma.average(means, 0, weights).data
        disagreement = np.ma.average((means - mean) ** 2, 0, weights).data ** 0.5
        usual = self.size * self.gap_variance**0.5 * np.ma.average(deviations, 0, weights).data
        grown = usual * np.exp(self.growth * depth_of(steps))
        threshold = np.maximum(calibrator.OUTLIER_RATIO * grown, 3 * resolutions)
        half = self.factor * (grown + disagreement * depth_of(steps)) * (1 + 4 / self.seen.clip(1))
        return np.array(
            [
                np.where(self.seen > 0, mean, np.nan),
                np.where(self.seen >= calibrator.WARM_UP, threshold, 0),
                np.maximum(half, 0.500001 * resolutions),
                usual,
            ]
        )

    def learn(self, readings, forecasts, mixed, steps, resolutions):
        read = np.isfinite(readings)
        self.seen += read
        readings, means, (mean, threshold, half, usual), steps, floor, seen = (
            each[..., read]
            for each in (readings, forecasts[:, 0], mixed, steps, resolutions / 10, self.seen)
        )
        mean = np.where(np.isnan(mean), means[0], mean)
        limit, depth = np.where(threshold > 0, threshold, np.inf), depth_of(steps)
        error, clipped = np.abs(readings - mean), readings.clip(mean - limit, mean + limit)

        losses, before = (np.abs(clipped - means) + floor) / steps**0.5, self.losses[:, read]
        after = towards(before, losses, np.clip(2 / seen, calibrator.LOSS_RATE, 1))
        self.losses[:, read] = np.where(np.isnan(means), before, after)

        moves = usual > 0
        grown = np.where(moves, usual, np.nan) * np.exp(self.growth * depth)
        ratios = (np.abs(clipped - mean) + floor) / grown
        sizes = self.size[read] * towards(1, ratios, np.maximum(1 / seen, calibrator.SIZE_RATE))
        self.size[read] = np.where(moves, sizes, error / steps**0.5)
        self.learn_volatility(ratios[moves & (seen > calibrator.WARM_UP)])

        excess = (error > half) / self.alpha - 1
        self.factor[read] *= np.exp(calibrator.FACTOR_RATE * excess * (1 - depth))
        self.factor = self.factor.clip(np.exp(-2), np.exp(3))
        push = excess @ depth / max(np.count_nonzero(depth), 1) ** 0.5
        self.growth = np.clip(self.growth + calibrator.GROWTH_RATE * push, -1, 3)

    def learn_volatility(self, ratios):
        if len(ratios):
            rate = calibrator.VOLATILITY_RATE * len(ratios) / (len(ratios) + 2)
            self.volatility *= towards(1, ratios.clip(max=calibrator.OUTLIER_RATIO).mean(), rate)
            lasting = towards(1, self.volatility, calibrator.BASELINE_RATE)  # passes to the sizes
            self.size, self.gap_variance = self.size * lasting, self.gap_variance / lasting**2
            self.volatility = max(self.volatility / lasting, 1e-3)


@pytest.mark.parametrize(("candidates", "level"), [(1, 0.5), (4, 0.9), (3, 0.999)])
def test_the_calibrator_follows_its_formulas(candidates, level):
    rng, modelled = np.random.default_rng(candidates), np.array([True, True, False, False, True])
    fast = calibrator.OnlineCalibrator(candidates, modelled, level)
    slow = PlainCalibrator(candidates, modelled, level)
    steps, resolutions = np.ones(5), np.array([0, 0.01, 0.1, 8, 0.2])
    for t in range(250):
        forecasts = np.stack(
            [rng.normal(size=(candidates, 5)), rng.uniform(0.5, 2, (candidates, 5))], axis=1
        )
        forecasts[1:] += np.where(rng.random((candidates - 1, 1, 5)) < 0.2, np.nan, 0)
        forecasts[:, 1, 2] *= t > 20  # a channel that has not yet moved
        readings = rng.normal(size=5) * rng.choice([1, 300, np.nan], 5, p=[0.7, 0.05, 0.25])
        readings[[100 < t < 170, False, False, t < 30, False]] = np.nan
        readings[:] = np.nan if 200 < t < 205 else readings
        found = []
        for each in (fast, slow):
            each.advance(steps)
            found.append(each.mixed(forecasts, steps, resolutions))
            each.learn(readings, forecasts, found[-1], steps, resolutions)
        assert_allclose(*found, rtol=1e-6, atol=1e-9, err_msg=f"row {t}")
        steps = np.where(np.isnan(readings), steps + 1, 1)


class PlainGate:
    """One channel. It keeps the outliers since the last ordinary reading, and names each case."""

    def __init__(self, turn):
        self.turn, self.offset, self.movement = turn, 0.0, 0.0
        self.outliers = []  # NaN for one that proved real

    def judge(self, reading, centre, threshold, latest):
        """The case, the value to learn errors from, and the value that is believed."""
        if math.isnan(reading):
            return "none", math.nan, math.nan
        value = reading - self.offset
        if self.turn and not math.isnan(centre):
            value = centre + math.remainder(value - centre, self.turn)
        self.movement -= self.movement / gate.FADING_READINGS
        distance = abs(value - centre)
        if not (0 < threshold < distance and self.movement < distance):
            self.outliers = [] if latest else self.outliers
            return "ordinary", value, value
        if not latest:
            return "late outlier", value, math.nan
        self.outliers.append(value)
        if len(self.outliers) == 1:
            return "first outlier", value, math.nan
        moved = abs(value - self.outliers[-2])
        if len(self.outliers) < gate.CONFIRMING_READINGS:
            return "unconfirmed", math.nan, math.nan
        if moved == 0 and len(self.outliers) < gate.CONFIRMING_IF_FROZEN:
            return "frozen", math.nan, math.nan
        if moved < threshold and moved < distance / 8:
            self.offset, self.outliers = self.offset + value - centre, []
            return "jump" if moved else "frozen jump", math.nan, centre
        self.movement, self.outliers[-1] = distance, math.nan
        return "movement", value, value


def troubled_series(rng):
    """Noise with spikes, jumps, error codes and floods, in 64ths so that sums are exact."""
    level, parts = 0, []
    for kind in rng.permutation(np.arange(15) % 5):
        level += 40 * (kind == 0)
        quiet = level + rng.normal(0, 0.2, 8)
        trouble = [[], [90], [170] * 5, [130] * 32, rng.uniform(4, 9) * np.arange(1, 7)][kind]
        parts += [quiet, level + np.array(trouble)]
    return np.round(np.concatenate(parts) * 64) / 64


def test_the_gate_follows_its_rules():
    rng, turns = np.random.default_rng(0), np.array([0.0, 0, 0, 360, 360, 400])
    fast, slow, cases = gate.OutlierGate(turns), [PlainGate(turn) for turn in turns], set()
    for readings in np.column_stack([troubled_series(rng) for _ in turns]):
        readings += turns * rng.integers(-1, 2, 6) + rng.choice([0, np.nan], 6, p=[0.95, 0.05])
        centres = rng.choice([0.25, np.nan], 6, p=[0.99, 0.01])
        thresholds, latest = rng.choice([3.0, 0], 6, p=[0.99, 0.01]), rng.random(6) < 0.95
        found = fast.passed(readings, np.array([centres, thresholds]), latest)
        given = zip(slow, readings, centres, thresholds, latest, strict=True)
        case, *expected = zip(*(each.judge(*rest) for each, *rest in given), strict=True)
        assert_allclose(found, expected, atol=1e-9)
        assert_allclose(fast.offsets, [each.offset for each in slow], atol=1e-9)
        assert_allclose(fast.doubted, [[np.nan, *each.outliers][-1] for each in slow], atol=1e-9)
        cases.update(case)
    assert len(cases) == 9  # every rule was met
