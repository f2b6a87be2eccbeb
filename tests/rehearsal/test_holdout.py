import numpy as np
import pytest

from gapmend.rehearsal.holdout import error_scores, interval_scores, relative

TRUTH = np.array([1.0, 2.0, 3.0, 6.0])  # mean 3, so squares about it sum to 14


def test_errors_equal_hand_worked_values():
    scores = error_scores(TRUTH, np.array([2.0, 2.0, 1.0, 11.0]))  # off by 1, 0, 2 and 5
    expected = {"mae": 2, "mse": 7.5, "rmse": 2.7386128, "r2": 1 - 30 / 14, "median_error": 1.5}
    assert scores == pytest.approx(expected)


def test_r2_is_undefined_for_a_constant_truth():
    assert np.isnan(error_scores(np.full(3, 0.1), np.ones(3))["r2"])


def test_a_bound_is_inside_its_interval():
    scores = interval_scores(TRUTH, np.array([1.0, 0, 4, 0]), np.array([2.0, 3, 5, 5]))
    assert scores == {"coverage": 0.5, "width": 2.5}


def test_no_intervals_give_no_coverage():
    assert np.isnan(interval_scores(TRUTH, TRUTH * np.nan, TRUTH * np.nan)["coverage"])


def test_a_ratio_is_finite_where_the_reference_is_exact():
    assert [relative(1, 4, 0.1), relative(0, 0, 0.1), relative(1, 0, 0.1)] == [0.25, 1, 10]
