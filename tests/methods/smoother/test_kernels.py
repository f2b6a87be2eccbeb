"""The compiled loops that no dense solve checks, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gapmend.methods.smoother import filtering, regression, view, volatility
from gapmend.methods.smoother.moments import WEIGHT_SLACK, piecewise_constant


def window_sums(values, width):
    return np.convolve(np.pad(values, width // 2), np.ones(width // 2 * 2 + 1), "valid")


@pytest.mark.parametrize("rows", [1, 3, 700])
@pytest.mark.parametrize("width", [1, 4])
def test_row_weights_follow_the_local_level_and_student_t(rows, width):
    rng, tails = np.random.default_rng(rows), 5.0
    readings = np.append(width, rng.integers(width + 1, size=rows - 1)).astype(float)
    readings[300:400] = 0
    squares = readings * (rng.standard_t(3, rows) * np.linspace(0.001, 3, rows)) ** 2
    evidence = window_sums(readings, 5) / (5 * width)
    sizes = np.sqrt(window_sums(squares, 5) / (5 * width) * evidence)
    level = overall = sizes.sum() / evidence.sum()
    for span in volatility.WINDOWS:
        total, count = (window_sums(window_sums(each, span), span) for each in (sizes, evidence))
        prior = volatility.PRIOR_ROWS * span
        level = (total + prior * level) / (count + prior)
    variance = level**2 + (volatility.QUIETEST * overall) ** 2
    variance *= (squares / variance).sum() / readings.sum()
    weights = (tails + width) / (tails + width - readings + squares / variance) / variance
    weights /= np.interp(readings, [0, width], [1, weights @ squares / readings.sum()])
    assert_allclose(volatility.row_weights(squares, readings, width, tails), weights, rtol=1e-6)


def test_rows_without_any_error_weigh_the_same():
    assert_array_equal(volatility.row_weights(np.zeros(9), np.ones(9), 1, 5.0), 1)


def test_a_weight_is_held_until_the_first_that_is_far_from_it():
    weights = np.exp(np.random.default_rng(0).normal(0, 0.2, 300).cumsum())
    weights[[0, 50, 51]] = 0
    expected, start = weights.copy(), 0
    while start < len(weights):
        pairs = np.sort(np.broadcast_arrays(weights[start], weights[start + 1 :]), axis=0)
        stop = start + 1 + np.append(pairs[1] >= WEIGHT_SLACK * pairs[0], True).argmax()
        expected[start:stop], start = weights[start], stop
    assert_array_equal(piecewise_constant(weights), expected)


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_the_filter_takes_out_the_clear_part_of_its_mean_error(rate):
    rng = np.random.default_rng(0)
    taps, offset, mixing = rng.normal(size=(2, 6)), np.array([0.0, 9]), rng.normal(size=(2, 2))
    rows, running, constant = rng.normal(size=(60, 6)), np.zeros((2, 2)), np.empty(2)
    for means in rows:
        filtering._track_bias(means, taps, offset, mixing, running, rate, constant)

    def fading_means(series):
        ages = np.subtract.outer(np.arange(60), np.arange(60))
        return np.tril(rate * (1 - rate) ** ages) @ series

    errors = rows @ taps.T - offset
    biases = fading_means(errors)
    variance = fading_means((errors - np.vstack([[0, 0], biases[:-1]])) ** 2)[-1]
    clear = 1 / (1 + (filtering.CHANCE * rate * variance / biases[-1] ** 2) ** 2) if rate else 0
    assert_allclose(constant, mixing @ (offset + clear * biases[-1]))


def test_a_harmonic_is_summed_by_turn_and_moved_into_the_cycle():
    rng, columns, starts = np.random.default_rng(0), np.array([0, 2]), np.array([0, 7, 13, 20])
    values, known = rng.normal(size=(25, 3)), rng.random((25, 3)) < 0.7
    wave, place = np.exp(1j * np.arange(25.0)), np.linspace(0, 2.9, 25)
    totals = view._turn_totals(values, columns, wave, starts)
    assert_allclose(totals, np.add.reduceat(values[:, columns] * wave[:, None].conj(), starts))
    rest, cycle, expected = values.copy(), np.zeros((25, 3)), np.zeros((25, 3))
    view._move_harmonic(rest, cycle, known, columns, totals, wave, place)
    expected[:, columns] = np.real([np.interp(place, range(4), own) * wave for own in totals.T]).T
    assert_allclose(cycle, expected)
    assert_allclose(rest, values - expected * known)


def test_own_terms_are_shrunk_where_nearby_lags_look_like_noise():
    cross = (
        np.random.default_rng(0).normal(size=(2, 9, 2)) * 0.3 ** np.arange(1, 10)[:, None] ** 0.5
    )
    own, nearby = np.array([cross[0, :, 0], cross[1, :, 1]]), regression._nearby_lags(9)
    squared_z = own**2 * 500 / (1 - (own**2).sum(axis=1, keepdims=True))
    signal = np.maximum(np.minimum(squared_z, 20) @ nearby, squared_z / 4)
    kept = np.where(signal > 12, 1, 1 - 1 / np.maximum(signal, 1))
    assert {0, 1} < set(kept.ravel())
    found = regression._shrunk_own_terms(cross, np.eye(2), nearby, 500.0)
    assert_allclose(found, np.einsum("il,ij->ilj", own * kept, np.eye(2)))
