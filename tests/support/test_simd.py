"""Each vector operation against NumPy, at offsets that are not aligned."""

import numba
import numpy as np
import pytest

from gapmend.support.simd import (
    add_products,
    item,
    lane,
    load,
    put,
    root,
    set_products,
    spread,
    store,
    subtract_products,
    total,
    transpose,
)

# Not cached, since a cached caller would go on running the operations as they once were.
compiled = numba.njit(error_model="numpy")


@compiled
def arithmetic(source, out):
    a, b, number = load(source, 1), load(source, 11), item(source, 20)
    running = a
    running += b
    running *= number
    running -= a
    found = (a + b, a - b, a * b, a / b, a + number, a - number, a * number, a / number)
    for n, lanes in enumerate((*found, running, root(a))):
        store(out, 3 + 8 * n, lanes)
    for n in range(8):
        put(out, 83 + n, lane(b, 7 - n))
    put(out, 91, total(b))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lanes_do_arithmetic_like_arrays_and_write_nowhere_else(dtype):
    source, out = np.random.default_rng(0).normal(size=(3, 7)).astype(dtype), np.ones(95, dtype)
    source[0, 1:4] = 0, np.nan, np.inf
    a, b, number = source.flat[1:9], source.flat[11:19], source.flat[20]
    arithmetic(source, out)
    with np.errstate(invalid="ignore"):
        pairs = [
            f(a, x) for x in (b, number) for f in (np.add, np.subtract, np.multiply, np.divide)
        ]
        rest = [(a + b) * number - a, np.sqrt(a), b[::-1], [b.sum()]]
    expected = np.concatenate([[1] * 3, *pairs, *rest, [1] * 3])
    np.testing.assert_allclose(out, expected, rtol=100 * np.finfo(dtype).eps)


def test_a_number_is_spread_in_single_precision():
    out = np.zeros(10, np.float32)
    compiled(lambda out: store(out, 1, spread(0.1)))(out)
    np.testing.assert_array_equal(out, np.float32([0, *[0.1] * 8, 0]))


def test_a_tile_is_transposed_also_onto_itself():
    turn = compiled(lambda target, at, source, start: transpose(target, at, source, start))
    source, target = np.arange(70.0), np.zeros(70)
    expected = source[5:69].reshape(8, 8).T.ravel()
    turn(target, 3, source, 5)
    turn(source, 5, source, 5)
    np.testing.assert_array_equal(target, np.pad(expected, 3))
    np.testing.assert_array_equal(source, [*range(5), *expected, 69])


@compiled
def products(outs, left, right, count):
    set_products((outs[0], 2, 11), left, right, count)
    add_products((outs[1], 2, 11), left, right, count)
    subtract_products((outs[2], 2, 11), left, right, count)


@pytest.mark.parametrize("count", [0, 1, 8, 13])
@pytest.mark.parametrize(("step_k", "step_j"), [(8, 1), (1, 15), (1, 1)])
def test_products_of_tiles_are_matrix_products(count, step_k, step_j):
    rng = np.random.default_rng(count)
    outs, left, right = rng.normal(size=(3, 8, 11)), rng.normal(size=(13, 9)), rng.normal(size=130)
    factors = right[3 + step_j * np.arange(8)[:, None] + step_k * np.arange(count)]
    product, expected = factors @ left[:count, 1:], outs.copy()
    expected[0, :, 2:10] = product
    expected[1, :, 2:10] += product
    expected[2, :, 2:10] -= product
    products(outs, (left, 1, 9), (right, 3, step_k, step_j), count)
    np.testing.assert_allclose(outs, expected, atol=1e-13)


def test_an_array_with_holes_between_its_numbers_is_refused():
    with pytest.raises(numba.TypingError):
        compiled(lambda array: total(load(array, 0)))(np.zeros(32)[::2])
