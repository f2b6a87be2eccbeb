"""Rehearsal's compiled loops against their definitions."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gapmend.rehearsal.gap_context import (
    FAR,
    NEAR,
    WIDEST,
    _mean_changes,
    _readings_by_phase,
    _sides,
)
from gapmend.rehearsal.intervals import _clipped_products, _sums_and_ranges
from gapmend.rehearsal.weights import _grams, _minimise_on_simplex


def plain_side(outwards, gap_length):
    """From the cells on one side of a gap, nearest first."""
    places = np.flatnonzero(~np.isnan(outwards))
    if not len(places):
        return [np.nan] * 6
    changes = np.abs(np.diff(outwards[places]))
    near, far = (changes[:most].mean() if len(changes) else np.nan for most in (NEAR, FAR))
    places = places[: np.clip(2 * gap_length, FAR, WIDEST)]
    readings = outwards[places]
    return [readings[0], near, far, readings.min(), readings.max(), places[-1]]


@pytest.mark.parametrize("loss", [0, 0.5, 0.99, 1])
def test_each_side_of_a_gap_is_described_by_the_nearest_readings_of_its_segment(loss):
    rng = np.random.default_rng(0)
    series = np.where(rng.random((3, 4000)) < loss, np.nan, rng.normal(size=(3, 4000)).cumsum(1))
    channel, start = rng.integers(3, size=200), rng.integers(1500, 1600, 200)
    stop = start + rng.choice([1, 3, 24, 25, 100, 700], 200)
    before, after = rng.choice([0, 1, 2, 7, 8, 48, 49, 50, 1500], (2, 200))
    limits = np.column_stack([start - before, stop + after])
    expected = [
        [plain_side(side, b - a) for side in (series[c, first:a][::-1], series[c, b:last])]
        for c, a, b, (first, last) in zip(channel, start, stop, limits, strict=True)
    ]
    assert_allclose(_sides(series, channel, start, stop, limits), expected, rtol=1e-12)


@pytest.mark.parametrize(("rows", "period"), [(0, 3), (5, 24), (300, 1), (300, 7)])
def test_readings_are_counted_by_phase(rows, period):
    rng = np.random.default_rng(0)
    known, phase = rng.random((rows, 3)) < [0, 0.6, 1], rng.integers(period, size=rows)
    expected = [known[phase == each].sum(axis=0) for each in range(period)]
    assert_array_equal(_readings_by_phase(known, phase, period), expected)


@pytest.mark.parametrize("cells", [0, 1, 200])
def test_features_are_summed_by_channel_and_their_range_is_found(cells):
    rng = np.random.default_rng(0)
    features, weighted = rng.normal(size=(2, cells, 3)) + np.array([-9, 0, 9])
    channel = rng.choice([0, 2, 3], cells)
    sums, low, high = _sums_and_ranges(features, weighted, channel, 5)
    assert_allclose(sums, weighted.T @ np.eye(5)[channel])
    assert_array_equal(low, features.min(axis=0, initial=np.inf))
    assert_array_equal(high, features.max(axis=0, initial=-np.inf))


@pytest.mark.parametrize(("cells", "size"), [(0, 2), (50, 1), (200, 6)])
def test_grams_weigh_each_cell_by_the_inverse_of_its_blended_error(cells, size):
    rng = np.random.default_rng(0)
    errors, group = rng.normal(size=(cells, size)), rng.choice([0, 1, 3], cells)
    errors[::9] = 0
    counts, floors = rng.uniform(0.01, 2, (2, cells))
    weights = rng.dirichlet(np.ones(size), 4)
    scales = counts / np.hypot((weights[group] * errors).sum(axis=1), floors)
    expected = np.einsum("ng,n,nj,nk->gjk", np.eye(4)[group], scales, errors, errors)
    assert_allclose(_grams(errors, group, counts, floors, weights), expected, atol=1e-10)


def least_on_simplex(gram):
    """The least wᵀGw: solve on every face of the simplex, and keep the best that lies in it."""
    losses = []
    for count in range(1, len(gram) + 1):
        for face in combinations(range(len(gram)), count):
            part = gram[np.ix_(face, face)]
            w = np.linalg.lstsq(part, np.ones(count))[0]
            w /= w.sum()
            if (w >= 0).all():
                losses.append(w @ part @ w)
    return min(losses)


@pytest.mark.parametrize("size", [1, 2, 6])
@pytest.mark.parametrize("duplicate", [False, True])
def test_the_weights_are_the_best_that_are_positive_and_sum_to_one(size, duplicate):
    rng = np.random.default_rng(size)
    errors = rng.normal(size=(12, 40, size)) + rng.normal(size=(12, 40, 1))
    errors *= rng.uniform(0.3, 3, (12, 1, size))
    if duplicate:
        errors[..., -1] = errors[..., 0]
    grams, weights = errors.mT @ errors, np.full((12, size), 1 / size)
    _minimise_on_simplex(grams, weights)
    assert (weights >= 0).all()
    assert_allclose(weights.sum(axis=1), 1)
    losses = np.einsum("gj,gjk,gk->g", weights, grams, weights)
    assert_allclose(losses, [least_on_simplex(gram) for gram in grams], rtol=1e-6)


def test_weights_stay_where_there_is_no_evidence():
    weights = np.array([[0.2, 0.3, 0.5]])
    _minimise_on_simplex(np.zeros((1, 3, 3)), weights)
    assert weights.tolist() == [[0.2, 0.3, 0.5]]


def test_a_rows_activity_is_the_mean_change_of_the_channels_that_were_read():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((200, 3)) < 0.5, np.nan, rng.normal(size=(200, 3)))
    weights = np.array([1, 10, 0.1])
    changes = np.ma.masked_invalid(np.abs(np.diff(values, axis=0, prepend=np.nan)) * weights)
    assert_allclose(_mean_changes(values, weights), changes.mean(axis=1).filled(np.nan))


def test_features_are_held_to_their_range_before_they_are_weighed():
    features, (low, slopes) = np.random.default_rng(0).normal(size=(50, 2)), np.eye(2) - 0.3
    expected = np.clip(features, low, low + 1) @ slopes
    assert_allclose(_clipped_products(features, low, low + 1, slopes), expected)
