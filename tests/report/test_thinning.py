import numpy as np
import pytest

from gapmend.plots.thinning import BREAK, outlines, thinned, with_breaks

STEPS = 100_000
BOUNDS = np.array([0, STEPS])


@pytest.mark.parametrize("seed", range(3))
def test_thinning_keeps_every_peak(seed):
    rng = np.random.default_rng(seed)
    values, shown = rng.standard_normal(STEPS), rng.random(STEPS) > 0.1
    peaks = np.flatnonzero(shown)[rng.integers(1000) :: 1000]
    values[peaks] = rng.choice([-50, 50], len(peaks))
    rows, _ = thinned(shown, BOUNDS, [values], 1000, bridge=True)
    assert len(rows) <= 1002
    assert shown[rows].all()
    assert np.isin(peaks, rows).all()


def test_no_line_crosses_a_gap_that_can_be_seen_or_the_end_of_a_run():
    shown = np.ones(STEPS, dtype=bool)
    shown[5000:6000] = shown[7000] = False
    path = with_breaks(*thinned(shown, np.array([0, 50_000, STEPS]), [np.zeros(STEPS)], 1000, True))
    lifts = np.flatnonzero(path == BREAK)
    assert [path[lifts - 1].tolist(), path[lifts + 1].tolist()] == [[4999, 49_999], [6000, 50_000]]


def test_each_stretch_has_its_own_outline():
    rows, back = outlines(np.array([1, 2, 7]), np.array([1, 1, 2]))
    assert rows.tolist() == [1, 2, 2, 1, BREAK, 7, 7]
    assert back.tolist() == [False, False, True, True, False, False, True]
