import numpy as np
import pytest

from gapmend.screening.changes import (
    BLOCK,
    JUMP,
    TYPICAL,
    jumps_and_thresholds,
    middle_of_three,
    typical,
)


def plain_thresholds(rows, readings, finest):
    changes = np.abs(np.diff(readings)) / np.sqrt(np.diff(rows))
    blocks = np.pad(changes, (0, -len(changes) % BLOCK), mode="symmetric").reshape(-1, BLOCK)
    each = np.sort(blocks, axis=1)[:, int(TYPICAL * BLOCK) - 1]
    around = middle_of_three(np.pad(each, 2, mode="reflect"))
    moved = changes[changes > 0]
    usual = typical(moved) if len(moved) > len(changes) / 5 else finest
    return JUMP * np.maximum(np.maximum(around[:-2], around[2:]), max(usual, finest))


@pytest.mark.parametrize("count", [8, 25, 30, 60, 500])
@pytest.mark.parametrize("places", [0, 3])
def test_jumps_are_those_of_the_plain_formula(count, places):
    rng = np.random.default_rng(count)
    rows, readings = rng.integers(1, 4, count).cumsum(), rng.normal(size=count).round(places)
    readings[count // 2 :] += 50
    jumps, thresholds = jumps_and_thresholds(rows, readings, 10.0**-places)
    np.testing.assert_allclose(thresholds, plain_thresholds(rows, readings, 10.0**-places))
    limits = thresholds.repeat(BLOCK)[: count - 1] * np.sqrt(np.diff(rows))
    np.testing.assert_array_equal(jumps, np.abs(np.diff(readings)) > limits)
    assert jumps[count // 2 - 1]
