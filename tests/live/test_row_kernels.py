"""The compiled loops over one row of a stream, against their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gapmend.live.stream.engine import _complete, _counted
from gapmend.live.stream.forecasts import _intervals, _note, _within
from gapmend.live.stream.window import PENDING, SETTLED, UNTOLD, _put, _wanted

WIDTH = 600  # enough channels for every combination of the cases in one


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def row(rng, loss=0.3):
    """Small whole numbers, so that ties and exact limits are common."""
    return np.where(rng.random(WIDTH) < loss, np.nan, rng.integers(-4, 5, WIDTH))


def bounds_of(rng):
    return np.array([rng.choice([-np.inf, -2, 0], WIDTH), rng.choice([0, 3, np.inf], WIDTH)])


def test_an_estimate_is_wanted_for_an_open_gap_within_its_limit(rng):
    last_rows, limits = rng.integers(5, 11, WIDTH), rng.integers(4, size=WIDTH)
    fillable, last = rng.random(WIDTH) < 0.8, row(rng)
    expected = [
        fillable[i] and not np.isnan(last[i]) and 10 - last_rows[i] in range(1, limits[i] + 1)
        for i in range(WIDTH)
    ]
    assert_array_equal(_wanted(10, last_rows, limits, fillable, last), expected)


def test_only_the_first_reading_of_a_cell_is_kept(rng):
    readings, cells, last = row(rng), row(rng, 0.6), row(rng)
    told, last_rows = rng.choice([UNTOLD, PENDING, SETTLED], WIDTH), rng.integers(4, 7, WIDTH)
    new = np.isfinite(readings) & np.isnan(cells)
    latest = new & (np.isnan(last) | (last_rows < 5))
    expected = [
        np.where(new, readings, np.nan),
        np.where(new, readings, cells),
        np.where(new, UNTOLD, told),
        np.where(latest, readings, last),
        np.where(latest, 5, last_rows),
    ]
    fresh = _put(5, readings, cells, told, last, last_rows)
    assert_array_equal([fresh, cells, told, last, last_rows], expected)


@pytest.mark.parametrize("loss", [0, 0.5, 1])
def test_readings_are_counted(rng, loss):
    readings = row(rng, loss)
    assert _counted(readings) == sum(value == value for value in readings)


def test_a_row_holds_its_readings_and_the_wanted_estimates_within_tolerance(rng):
    value, readings, wanted = row(rng, 0.2), row(rng), rng.random(WIDTH) < 0.7
    below, above = rng.choice([0, 1, 2, np.inf], (2, WIDTH))
    found, tolerances = (
        np.array([value, value - below, value + above]),
        rng.choice([1, np.inf], WIDTH),
    )
    told = rng.choice([UNTOLD, SETTLED], WIDTH)
    kept = wanted & np.isfinite(value) & (below <= tolerances) & (above <= tolerances)
    expected = [*np.where(kept, found, readings), np.where(wanted, PENDING, told)]
    _complete(found, readings, wanted, tolerances, told)
    assert_array_equal([*found, told], expected)


@pytest.mark.parametrize("loss", [0.3, 1])
def test_readings_out_of_bounds_are_blanked(rng, loss):
    readings, bounds = row(rng, loss), bounds_of(rng)
    expected = np.where(readings.clip(*bounds) == readings, readings, np.nan)
    assert _within(readings, bounds) == np.isfinite(expected).any()
    assert_array_equal(readings, expected)


def test_a_row_with_no_reading_in_bounds_is_said_to_be_empty():
    assert not _within(np.array([5.0, np.nan]), np.array([[0.0, 0], [1, 1]]))


@pytest.mark.parametrize("ago", [0, 2])
def test_the_latest_reading_and_the_finest_change_are_kept(rng, ago):
    believed, cells, last = row(rng) * rng.choice([1, 1 + 1e-15], WIDTH), row(rng), row(rng)
    depths, resolutions = rng.integers(4, size=(2, WIDTH)).astype(float)
    read, change = np.isfinite(believed), np.abs(believed - last)
    latest = read & (np.isnan(last) | (depths > ago))
    steps = np.array([change, resolutions])
    expected = [
        np.where(read, believed, cells),
        np.where(latest, believed, last),
        np.where(latest, ago, depths),
        np.nan_to_num(np.fmin.reduce(np.where(steps > 1e-9, steps, np.nan))),
    ]
    _note(believed, ago, cells, last, depths, resolutions)
    assert_array_equal([cells, last, depths, resolutions], expected)


def test_an_interval_takes_in_the_outlier_and_the_offset(rng):
    value, outlier, offsets = row(rng, 0.1), row(rng, 0.5), row(rng, 0)
    half = rng.choice([0, 0.5, 2, np.inf], WIDTH)
    low, high = np.fmin(value, outlier) - half, np.fmax(value, outlier) + half
    expected = np.array([value, low, high]) + offsets
    found = _intervals(np.array([value, row(rng), half, row(rng)]), outlier, offsets)
    assert_array_equal(found[0], expected[0])
    assert_array_equal(found[:, np.isfinite(value)], expected[:, np.isfinite(value)])
