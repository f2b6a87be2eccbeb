"""Each compiled loop against a literal transcription of its equations."""

import numpy as np
import pytest

from gapmend.methods.tensor.entries import Entries
from gapmend.methods.tensor.factors import Grouped, Prior, Stack, free_columns
from gapmend.methods.tensor.training import Descent

SHAPE = (9, 4, 3)
RATES, RIDGES = np.array([0.03, 0.02, 0.01]), np.array([0.1, 0.02, 0.3])
SINGLE = {"rtol": 2e-4, "atol": 2e-5}  # float32 over many updates


def problem(rank, bias=False, count=150):
    """Entries in any order, so that neighbours often share a row."""
    rng = np.random.default_rng(rank)
    index = rng.integers(SHAPE, size=(count, 3))
    rows = (index + np.cumsum([0, *SHAPE[:2]])).astype(np.int32)
    entries = Entries(SHAPE, rows, rng.standard_normal(count).astype(np.float32))
    free = free_columns(rank, bias, 3)
    drawn = [
        np.where(f, rng.normal(0, 0.5, (n, len(f))), 1) for n, f in zip(SHAPE, free, strict=True)
    ]
    return index, entries, Stack(drawn, free)


def literal_update(factors, accumulators, cell, y, gamma, delta):
    time, place, case = (factor[row].copy() for factor, row in zip(factors, cell, strict=True))
    e = y - np.sum(time * place * case)
    gradients = (
        RIDGES[0] * time - e * place * case,
        RIDGES[1] * place - e * time * case,
        RIDGES[2] * case - e * time * place,
    )
    for mode, (row, g) in enumerate(zip(cell, gradients, strict=True)):
        if gamma is None:
            factors[mode][row] -= RATES[mode] * g
        else:
            accumulators[mode][row] = gamma * accumulators[mode][row] + (1 - gamma) * g**2
            factors[mode][row] -= RATES[mode] * g / np.sqrt(accumulators[mode][row] + delta)
    return e


@pytest.mark.parametrize("rank", [1, 5, 9, 32])
@pytest.mark.parametrize(("gamma", "delta"), [(None, 0.0), (0.9, 1e-3), (0.5, 0.5)])
def test_descent_matches_its_equations_update_for_update(rank, gamma, delta):
    index, entries, begun = problem(rank, count=60)
    factors = begun.factors()
    accumulators = [np.zeros_like(factor) for factor in factors]
    errors = []
    for count, (cell, y) in enumerate(zip(index, entries.values, strict=True), start=1):
        errors.append(literal_update(factors, accumulators, cell, y, gamma, delta))
        stack = Stack(begun.factors(), begun.free)
        so_far = Entries(SHAPE, entries.rows[:count], entries.values[:count])
        rmse = Descent(RATES, RIDGES, 1.0, gamma, delta).prepare(stack, so_far)(0)
        np.testing.assert_allclose(np.vstack(stack.factors()), np.vstack(factors), **SINGLE)
        np.testing.assert_allclose(stack.state[:, 1, :rank], np.vstack(accumulators), **SINGLE)
        assert rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=1e-4)


def test_matrix_descent_matches_two_factor_sgd():
    index, entries, _ = problem(3)
    rng = np.random.default_rng(0)
    left, right = rng.normal(0, 0.5, (9, 3)), rng.normal(0, 0.5, (12, 3))
    stack = Stack((left, right, np.ones((12, 3))), free_columns(3, False, 2))
    Descent(RATES, RIDGES, 1.0).prepare(stack, entries.unfolded())(0)
    for (i, j, k), y in zip(index, entries.values, strict=True):
        u, v = left[i].copy(), right[3 * j + k].copy()
        e = y - u @ v
        left[i] -= RATES[0] * (RIDGES[0] * u - e * v)
        right[3 * j + k] -= RATES[1] * (RIDGES[1] * v - e * u)
    expected = np.vstack([left, right, np.ones((12, 3))])
    np.testing.assert_allclose(np.vstack(stack.factors()), expected, **SINGLE)


def test_biases_are_added_and_their_ones_stay():
    index, entries, stack = problem(2, bias=True)
    Descent(RATES, RIDGES, 1.0, 0.9, 1e-8).prepare(stack, entries)(0)
    time, place, case = (factor[index[:, mode]] for mode, factor in enumerate(stack.factors()))
    model = (time * place * case)[:, :2].sum(axis=1) + time[:, 2] + place[:, 3] + case[:, 4]
    assert stack.rmse(entries) == pytest.approx(np.sqrt(np.mean((entries.values - model) ** 2)))


@pytest.mark.parametrize("mode", range(3))
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("prior_weight", [0, 2])
def test_a_solve_matches_the_normal_equations(mode, bias, prior_weight):
    index, entries, stack = problem(3, bias, count=600)
    factors, free = stack.factors(), stack.free[mode]
    mean, precision = np.arange(free.sum()) / 3, prior_weight * (np.eye(free.sum()) + 0.2)
    stack.solve(Grouped.of(entries, mode), 0.05, Prior(mean, precision) if prior_weight else None)
    products = np.prod([factors[m][index[:, m]] for m in range(3) if m != mode], axis=0)
    for row, solved in enumerate(stack[mode]):
        own = index[:, mode] == row
        design, y = (
            products[own][:, free],
            entries.values[own] - products[own][:, ~free].sum(axis=1),
        )
        normal = design.T @ design + 0.05 * own.sum() * np.eye(free.sum()) + precision
        expected = np.linalg.solve(normal, design.T @ y + precision @ mean)
        np.testing.assert_allclose(solved[free], expected, **SINGLE)
        assert (solved[~free] == 1).all()


@pytest.mark.parametrize("bias", [False, True])
def test_no_solve_raises_the_loss(bias):
    index, entries, stack = problem(4, bias)
    losses = []
    for mode in [0, 1, 2] * 10:
        stack.solve(Grouped.of(entries, mode), RIDGES[mode] / 10)
        sizes = [np.sum(stack[m][index[:, m]][:, stack.free[m]] ** 2) for m in range(3)]
        losses.append(len(entries) * stack.rmse(entries) ** 2 + RIDGES / 10 @ sizes)
    assert (np.diff(losses) <= 1e-6 * losses[0]).all()
    assert losses[-1] < 0.9 * losses[0]
