"""The promises, held against every registered method."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gapmend
from gapmend.methods import METHODS, recipe_type
from gapmend.simulation import slope
from gapmend.support import compute
from gapmend.support.errors import FitError

BRIEF = {"epochs": 2, "steps": 3}  # the promises do not depend on how well a method is trained


@pytest.fixture(scope="module", params=METHODS)
def method(request):
    recipe = recipe_type(request.param)
    return recipe(**{key: value for key, value in BRIEF.items() if key in recipe.model_fields})


@pytest.fixture(scope="module")
def gappy():
    table = slope(300, 1, spikes=0).readings.iloc[:, :3].copy()
    table.columns = ["a", "b", "c"]
    table = table.mask(np.random.default_rng(0).random(table.shape) < 0.05)
    table.iloc[:4, 0] = table.iloc[-3:, 1] = np.nan
    table.iloc[60:72, 0] = table.iloc[150:158] = table.iloc[200:250, 2] = np.nan
    table.iloc[99:102, 1] = [table.iloc[90:99, 1].mean() + shift for shift in (0, 500, 0)]
    return table


@pytest.fixture(scope="module")
def result(method, gappy):
    return gapmend.fill(gappy, method)


def check_invariants(table, result):
    flags, known = np.asarray(result.flags), np.isfinite(np.asarray(table))
    data, lower, upper = (np.asarray(each) for each in (result.data, result.lower, result.upper))
    np.testing.assert_array_equal(data[known], np.asarray(table)[known])
    assert set(flags[known]) <= {"measured", "suspect"}
    assert set(flags[~known]) <= {"filled", "missing"}
    np.testing.assert_array_equal(np.isnan(data), flags == "missing")
    filled = flags == "filled"
    assert np.isfinite([lower[filled], upper[filled]]).all()
    assert ((lower <= data) & (data <= upper))[filled].all()
    gaps = result.gaps
    assert gaps["steps"].sum() == (flags != "measured").sum()
    assert (gaps.loc[gaps["flag"] != "filled", "reason"] != "").all()
    assert (gaps.loc[gaps["flag"] == "filled", "method"] != "").all()
    beside = np.stack([flags[1:], flags[:-1]])
    assert not ((beside == "filled").any(axis=0) & (beside == "missing").any(axis=0)).any()


def test_readings_flags_intervals_and_reasons(gappy, result):
    check_invariants(gappy, result)
    filled = result.flags == "filled"
    assert filled.iloc[60:72, 0].all()
    assert filled.iloc[150:158].all(axis=None)
    assert (result.upper - result.lower)[filled].min(axis=None) >= 0.01


def test_edges_and_long_gaps_wait_to_be_asked_for(method, gappy, result):
    asked = gapmend.fill(gappy, method, edges=True, max_gap=60)
    check_invariants(gappy, asked)
    for cells in (np.s_[:4, 0], np.s_[-3:, 1], np.s_[200:250, 2]):
        assert (result.flags.iloc[cells] == "missing").all()
        assert (asked.flags.iloc[cells] == "filled").all()


def test_a_spike_is_kept_flagged_and_out_of_the_fit(method, gappy, result):
    assert result.flags.iloc[100, 1] == "suspect"
    taller = gappy.copy()
    taller.iloc[100, 1] += 1000
    again = gapmend.fill(taller, method)
    filled = result.flags == "filled"
    pd.testing.assert_frame_equal(again.data[filled], result.data[filled], check_exact=True)


def test_the_same_seed_gives_the_same_result_on_any_number_of_cores(
    method, gappy, result, monkeypatch
):
    before = gappy.copy()
    monkeypatch.setattr(compute, "cores", lambda: 1)
    again = gapmend.fill(gappy, method)
    pd.testing.assert_frame_equal(gappy, before)
    for name in ("data", "lower", "upper", "flags", "gaps"):
        pd.testing.assert_frame_equal(getattr(again, name), getattr(result, name), check_exact=True)


def test_units_and_offsets_do_not_matter(method, gappy, result):
    scale, offset = np.array([1e-6, 1e3, 25.4]), np.array([0.0, -4e4, 273.0])
    other = gapmend.fill(gappy * scale + offset, method)
    pd.testing.assert_frame_equal(other.flags, result.flags)
    for name in ("data", "lower", "upper"):
        difference = (getattr(other, name) - offset) / scale - getattr(result, name)
        assert (difference.abs().max() < 2e-3 * gappy.diff().abs().median()).all()


def test_empty_constant_and_nearly_empty_channels_change_nothing(method, gappy, result):
    crowded = gappy.assign(empty=np.nan, constant=gappy["c"] * 0 + 7, sparse=np.nan)
    crowded.iloc[[10, 14], -1] = [1.0, 2.0]
    again = gapmend.fill(crowded, method)
    check_invariants(crowded, again)
    pd.testing.assert_frame_equal(again.data[gappy.columns], result.data)
    assert set(again.data["constant"].dropna()) == {7}
    assert set(again.gaps.query("channel == 'sparse' and flag == 'filled'")["method"]) == {"linear"}


def test_ten_rows_are_filled_and_said_to_be_too_few(method):
    values = np.array([1.0, 2.1, 2.9, 4.2, np.nan, 6.1, 6.8, 8.0, 9.1, 9.9])
    result = gapmend.fill(values, method)
    check_invariants(values[:, None], gapmend.fill(values[:, None], method))
    assert result.lower[4] < 5.1 < result.upper[4]
    assert any("too short" in warning for warning in result.warnings)


SHAPES = {
    "noise": lambda rng, n: rng.normal(size=n),
    "walk": lambda rng, n: rng.normal(size=n).cumsum(),
    "line": lambda rng, n: np.arange(n) * 0.1,
    "counts": lambda rng, n: rng.poisson(0.2, n).astype(float),
    "heavy": lambda rng, n: rng.standard_cauchy(n) ** 3,
    "far": lambda rng, n: 1e9 + rng.normal(0, 1e-3, n),
    "tiny": lambda rng, n: rng.normal(0, 1e-20, n),
    "growth": lambda rng, n: np.exp(np.linspace(0, 25, n)),
    "step": lambda rng, n: 100.0 * (np.arange(n) > n / 2),
    "constant": lambda rng, n: np.full(n, 3.0),
}


@settings(max_examples=6, derandomize=True, deadline=None, database=None)
@given(
    shapes=st.lists(st.sampled_from(sorted(SHAPES)), min_size=1, max_size=4),
    steps=st.sampled_from([10, 11, 17, 40, 130]),
    loss=st.sampled_from([0.05, 0.3, 0.6, 0.9]),
    edges=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_record_keeps_the_invariants(method, shapes, steps, loss, edges, seed):
    rng = np.random.default_rng(seed)
    values = np.column_stack([SHAPES[shape](rng, steps) for shape in shapes])
    values[rng.random(values.shape) < loss] = np.nan
    values[steps // 2, 0] = 1.0
    try:
        check_invariants(values, gapmend.fill(values, method, edges=edges))
    except FitError:
        assert getattr(method, "stops_early", False), "only a trained method may refuse a record"
        assert np.isfinite(values).sum(axis=0).max() < 10
