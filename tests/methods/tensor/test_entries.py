from dataclasses import replace

import numpy as np
import pytest

from gapmend.methods.tensor.entries import Windows
from gapmend.record.record import Record


def numbered(steps=50, channels=4, bounds=(0, 7, 30, 50)):
    """Unequal segments, in which a cell's value says where it is."""
    values = np.arange(steps * channels, dtype=float).reshape(steps, channels)
    values[np.random.default_rng(0).random(values.shape) < 0.3] = np.nan
    return replace(Record.of(values), bounds=np.array(bounds))


LAYOUTS = {
    "runs": (Windows.of_runs, 1),
    "cycle": (lambda record: Windows.of_cycles(record, 6.5), 1),
    "delay": (lambda record: Windows.of_delays(record, 3), 3),
}


@pytest.mark.parametrize(("cut", "copies"), LAYOUTS.values(), ids=LAYOUTS)
def test_entries_are_the_known_cells_and_no_window_crosses_a_segment(cut, copies):
    record = numbered()
    windows = cut(record)
    entries = windows.entries(record.values, np.random.default_rng(0))
    step, channel, window = (entries.rows - np.cumsum([0, *entries.shape[:2]])).T
    assert np.array_equal(entries.values, record.values[windows.anchors[window] + step, channel])
    assert np.array_equal(np.sort(entries.values), np.repeat(record.values[record.known], copies))
    assert np.array_equal(
        entries.counts, np.bincount(entries.rows.ravel(), None, sum(entries.shape))
    )
    first, last = (np.digitize(rows, record.bounds) for rows in (windows.starts, windows.stops - 1))
    assert np.array_equal(first, last)


@pytest.mark.parametrize(("cut", "copies"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_average_is_that_of_the_dense_tensor(cut, copies):
    record, rng = numbered(), np.random.default_rng(1)
    windows = cut(record)
    factors = [rng.standard_normal((n, 2)) for n in (windows.length, 4, len(windows.anchors))]
    dense = np.einsum("ir,jr,kr->kij", *factors)
    sums, weights = np.zeros((2, 50, 4))
    for k, anchor in enumerate(windows.anchors):
        rows = np.arange(windows.starts[k], windows.stops[k])
        weight = record.known[rows].sum() + 1e-3
        sums[rows] += weight * dense[k, rows - anchor]
        weights[rows] += weight
    np.testing.assert_allclose(windows.average(factors, record.known), sums / weights)


def test_a_day_is_cut_at_midnight():
    from_five_oclock = replace(Record.of(np.ones(60), step=3600), origin=86_400 * 9 + 5 * 3600)
    assert Windows.of_cycles(from_five_oclock, 24).anchors.tolist() == [-5, 19, 43]


def test_neighbouring_entries_seldom_share_a_row():
    values = np.ones((300, 18, 5))
    values[np.random.default_rng(0).random(values.shape) < 0.5] = np.nan
    record = Record.of(values)
    rows = Windows.of_runs(record).entries(record.values, np.random.default_rng(0)).rows
    assert (rows[1:] == rows[:-1]).any(axis=1).mean() < 0.05  # a plain shuffle gives 0.25
