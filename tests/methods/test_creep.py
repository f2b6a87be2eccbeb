import numpy as np
import pytest

from gapmend.methods import creep


@pytest.mark.parametrize("size", [4, 16])
def test_the_parabolas_are_those_of_least_squares(size):
    rng = np.random.default_rng(0)
    x, y = -np.sort(rng.random((5, size))), rng.normal(size=(5, size))
    for found, own_x, own_y in zip(creep._parabolas(x, y).T, x, y, strict=True):
        terms, covariance = np.polyfit(own_x, own_y, 2, cov="unscaled")
        misfit = np.linalg.norm(own_y - np.polyval(terms, own_x)) / np.sqrt(size - 3)
        np.testing.assert_allclose(found, [terms[2], terms[1], covariance[1, 1], misfit], 1e-5)
