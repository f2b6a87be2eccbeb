"""The banded kernels against dense linear algebra."""

from itertools import pairwise

import numpy as np
import pytest

from gapmend.methods.smoother import band
from gapmend.methods.smoother.conditional import Conditional
from gapmend.methods.smoother.dynamics import Dynamics
from gapmend.methods.smoother.precision import Unknowns


def dense_conditional(model, values, known, bounds, weights):
    """Write out every equation of the model, and condition the joint Gaussian."""
    steps, width = values.shape
    unit = np.eye(steps * width).reshape(steps, width, -1)
    rows, targets = [], []
    for start, stop in pairwise(bounds):
        rows.append(unit[start])
        targets.append(values[start])
        for t in range(start + 1, stop):
            if t - start < model.order:
                rows.append(
                    (unit[t] - unit[t - 1]) * np.sqrt(weights[t] / model.walk_variance)[:, None]
                )
                targets.append(np.zeros(width))
            else:
                window = unit[t - model.order : t + 1].reshape(-1, steps * width)
                rows.append(np.sqrt(weights[t]) * model.filter @ window)
                targets.append(np.sqrt(weights[t]) * model.offset)
    design, target = np.vstack(rows), np.concatenate(targets)
    covariance = np.linalg.inv(design.T @ design)
    mean, seen = covariance @ design.T @ target, known.ravel()
    gain = covariance[np.ix_(~seen, seen)] @ np.linalg.inv(covariance[np.ix_(seen, seen)])
    return (
        mean[~seen] + gain @ (values.ravel()[seen] - mean[seen]),
        covariance[np.ix_(~seen, ~seen)] - gain @ covariance[np.ix_(seen, ~seen)],
    )


def small_case(width, order, loss, seed):
    rng = np.random.default_rng(seed)
    lags = rng.normal(0, 0.5 / (order * width) ** 0.5, (width, order * width))
    mixing = np.eye(width) + 0.3 * rng.normal(size=(width, width)) / width
    model = Dynamics(
        mixing @ np.hstack([lags, np.eye(width)]), rng.normal(size=width), rng.uniform(1, 2, width)
    )
    values, known = rng.normal(size=(50, width)), rng.random((50, width)) > loss
    known[:2], known[20:26], known[-2:] = False, False, False
    bounds, weights = np.array([0, 33, 36, 50]), rng.uniform(0.2, 5, 50)
    cells = Unknowns(known, bounds, order)
    space = np.full(cells.length, np.nan)  # as if left over from another solve
    conditional = Conditional(model, cells, values, weights, space)
    return conditional, known, dense_conditional(model, values, known, bounds, weights)


@pytest.mark.parametrize(
    ("width", "order"), [(1, 1), (1, 6), (1, 19), (2, 9), (3, 2), (7, 5), (8, 1), (19, 2)]
)
@pytest.mark.parametrize("loss", [0.1, 0.8])
def test_mean_and_variance_equal_the_dense_gaussian_conditional(width, order, loss):
    conditional, known, (mean, covariance) = small_case(width, order, loss, seed=width + order)
    np.testing.assert_allclose(conditional.mean()[~known], mean, atol=1e-7)
    np.testing.assert_allclose(conditional.variance()[~known], np.diag(covariance), rtol=1e-7)


def test_draws_have_the_conditional_covariance():
    conditional, known, (mean, covariance) = small_case(2, 2, 0.2, seed=0)
    rng = np.random.default_rng(0)
    draws = np.array(
        [conditional.moved(*conditional.mean_and_deviation(rng))[~known] for _ in range(6000)]
    )
    whitened = np.linalg.solve(np.linalg.cholesky(covariance), (draws - mean).T)
    np.testing.assert_allclose(whitened @ whitened.T / len(draws), np.eye(len(mean)), atol=0.08)


@pytest.mark.parametrize("seed", range(5))
def test_a_band_of_any_profile_solves_and_inverts_like_a_dense_matrix(seed):
    rng, size = np.random.default_rng(seed), 96
    starts = np.arange(size) - rng.integers(0, 45, size) * (rng.random(size) < 0.1)
    starts = np.maximum(np.minimum.accumulate(starts[::-1])[::-1], 0)
    lower = np.tril(rng.normal(size=(size, size))) * (np.arange(size) >= starts[:, None])
    matrix, vector = lower + lower.T + 40 * np.eye(size), rng.normal(size=size)
    firsts, origins, length = band.layout(starts)
    tiles = matrix.reshape(12, 8, 12, 8).transpose(0, 2, 1, 3)
    packed = np.concatenate([tiles[n, first : n + 1] for n, first in enumerate(firsts)]).ravel()
    assert len(packed) == length
    solved, diagonal = vector.copy(), np.empty(size)
    band.factorise(packed, firsts, origins, solved, 0, len(firsts))
    np.testing.assert_allclose(solved, np.linalg.solve(np.linalg.cholesky(matrix), vector))
    band.solve_upper(packed, firsts, origins, solved[None])
    np.testing.assert_allclose(solved, np.linalg.solve(matrix, vector))
    band.inverse_diagonal(packed, firsts, origins, diagonal, np.empty((2, 8 * size)))
    np.testing.assert_allclose(diagonal, np.diag(np.linalg.inv(matrix)))


def test_variances_stay_exact_along_a_long_ill_conditioned_band():
    steps, notch = 1500, np.poly(0.97 * np.exp(1j * np.array([0.1, -0.1, 0.3, -0.3]))).real
    model = Dynamics(np.append(np.zeros(20), notch[::-1])[None], np.zeros(1), np.ones(1))
    known = np.random.default_rng(0).random((steps, 1)) < 0.15
    values, bounds, weights = np.zeros((steps, 1)), np.array([0, steps]), np.ones(steps)
    cells = Unknowns(known, bounds, model.order)
    found = Conditional(model, cells, values, weights, np.empty(cells.length)).variance()
    _, covariance = dense_conditional(model, values, known, bounds, weights)
    np.testing.assert_allclose(found[~known], np.diag(covariance), rtol=1e-3)
