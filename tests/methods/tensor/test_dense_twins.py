"""The loops that count, sample and score entries, against the dense tensor."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gapmend.methods.tensor.entries import Entries
from gapmend.methods.tensor.kernels import squared_error
from gapmend.methods.tensor.starts import _scatter

FIRSTS = np.array([0, 7, 10])


@pytest.fixture(params=[0, 0.5, 1])
def tensor(request):
    """A dense tensor with zeros for its unknown cells, and its entries."""
    rng = np.random.default_rng(0)
    dense = np.float32(rng.normal(size=(7, 3, 5)) * (rng.random((7, 3, 5)) >= request.param))
    cells = rng.permutation(np.argwhere(dense))
    return dense, Entries(dense.shape, (cells + FIRSTS).astype(np.int32, "C"), dense[*cells.T])


def test_each_rows_entries_are_counted(tensor):
    dense, entries = tensor
    expected = [np.count_nonzero(dense, axis) for axis in ((1, 2), (0, 2), (0, 1))]
    assert_array_equal(entries.counts, np.concatenate(expected))


@pytest.mark.parametrize("width", [8, 24])
def test_the_squared_error_is_that_of_the_dense_product(tensor, width):
    dense, entries = tensor
    state = np.random.default_rng(1).normal(size=(15, 2, width)).astype(np.float32)
    model = np.einsum("ir,jr,kr->ijk", *np.split(state[:, 0], FIRSTS[1:]))
    expected = np.sum((dense - model)[dense != 0] ** 2)
    assert squared_error(state, entries.rows, entries.values) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("long", [0, 2])
@pytest.mark.parametrize("stride", [1, 3])
def test_a_sample_is_every_so_many_slices(tensor, long, stride):
    dense, entries = tensor
    slices = dense.swapaxes(0, long)[::stride]
    sample = np.zeros((2, *slices.shape), np.float32)
    _scatter(entries.rows, entries.values, FIRSTS, long, stride, sample)
    assert_array_equal(sample, [slices, slices != 0])
