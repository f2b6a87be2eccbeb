from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from gapmend.methods.baselines import interpolate
from gapmend.methods.tensor.memory import Memory
from gapmend.record.record import Record

TAPS = np.array([1, -1.5, 0.9, -0.1])


def test_following_innovations_is_the_dense_least_squares_solution():
    rng = np.random.default_rng(0)
    values, target = rng.standard_normal((2, 40, 1))
    values[[0, 1, 5, 6, 7, 9, 18, 19, 21, 30, 38]] = np.nan
    record = replace(Record.of(values), bounds=np.array([0, 20, 40]))
    filled = Memory(TAPS[None], np.array([0.5])).follow(record, target)[:, 0]
    for rows in record.segments:
        guess = interpolate(record)[rows, 0]
        series = np.append(np.full(3, guess[0]), guess)  # three unknown rows come first
        known = np.append([False] * 3, record.known[rows, 0])
        outside = ~(np.maximum.accumulate(known) & np.maximum.accumulate(known[::-1])[::-1])
        equations = sum(tap * np.eye(20, 23, 3 - lag) for lag, tap in enumerate(TAPS))
        design = np.vstack([equations, 0.5 * np.eye(23)[outside]])
        wanted = np.append(0.5 * target[rows, 0], 0.5 * series[outside])
        series[~known] += np.linalg.lstsq(design[:, ~known], wanted - design @ series)[0]
        np.testing.assert_allclose(filled[rows], series[3:], atol=1e-8)


def test_the_filter_and_its_innovations_are_recovered():
    rng = np.random.default_rng(0)
    shocks = rng.standard_normal(5000)
    values = lfilter([1], TAPS, shocks)
    values[1000:1100] = np.nan
    record = Record.of(values)
    memory = Memory.fit(record, 3)
    assert memory.taps[0] == pytest.approx(TAPS, abs=0.05)
    found = memory.innovations(record)[:, 0] * memory.sizes
    assert np.array_equal(np.isnan(found), np.isnan(values))
    assert np.nanmedian(np.abs(found - shocks)) < 0.05


def test_a_gap_early_in_exponential_growth_stays_between_its_readings():
    values = np.exp(np.linspace(0, 8, 400))
    values[100:140] = np.nan
    record = Record.of((values - np.nanmean(values)) / np.nanstd(values))
    filled = Memory.fit(record, 8).follow(record, np.zeros((400, 1)))[:, 0]
    assert (np.diff(filled[99:141]) > 0).all()
