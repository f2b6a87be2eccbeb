"""The tridiagonal ridge regression against plain dense solves."""

import numpy as np
import pytest

from gapmend.methods.smoother.ridge import RIDGES, ridge_terms


@pytest.mark.parametrize("size", [1, 2, 9, 40])
@pytest.mark.parametrize("singular", [False, True])
def test_each_target_gets_the_ridge_with_the_best_evidence(size, singular):
    rng, rows = np.random.default_rng(size), 300
    design = rng.normal(size=(rows, size)) / rows**0.5
    if singular:
        design[:, -1], design[:, size // 2] = design[:, 0], 0
    signal = design @ rng.normal(size=(size, 3)) * [0.02, 0.3, 30]
    targets = signal + rng.normal(size=(rows, 3)) / rows**0.5
    gram, cross, variance = design.T @ design, design.T @ targets, (targets**2).sum(axis=0)
    terms = np.array([np.linalg.solve(gram + ridge * np.eye(size), cross) for ridge in RIDGES])
    complexity = [np.linalg.slogdet(np.eye(size) + gram / ridge)[1] for ridge in RIDGES]
    costs = rows * np.log(variance - (terms * cross).sum(axis=1)) + np.c_[complexity]
    expected = terms[costs.argmin(axis=0), :, np.arange(3)].T
    np.testing.assert_allclose(ridge_terms(gram, cross, variance, rows), expected, atol=1e-6)
