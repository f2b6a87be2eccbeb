import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gapmend.record.gaps import GapKind, Gaps
from gapmend.record.masks import Outages, edge_gaps, inner_gaps
from gapmend.record.record import Record


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 10_000))
def test_gaps_are_the_longest_runs_within_segments(seed):
    rng = np.random.default_rng(seed)
    marked, bounds = rng.random((30, 3)) < 0.6, np.array([0, rng.integers(1, 29), 30])
    gaps = Gaps.of(marked, bounds)
    np.testing.assert_array_equal(gaps.mask(marked.shape), marked)
    assert not ((gaps.start < bounds[1]) & (gaps.stop > bounds[1])).any()
    assert not marked[gaps.start - 1, gaps.channel][~gaps.leading].any()
    assert not marked[gaps.stop % 30, gaps.channel][~gaps.trailing].any()


def planted():
    values = np.ones((6000, 4))
    values[1000:1040, :2] = values[3000:3015] = values[5000, 3] = values[:5, 2] = np.nan
    record = Record.of(values)
    return record, Gaps.of(~record.known, record.bounds)


def test_kinds_of_gap():
    record, gaps = planted()
    kinds = dict(zip(gaps.start, gaps.kinds(record.known), strict=True))
    assert kinds == {
        0: GapKind.EDGE,
        1000: GapKind.BLOCK,
        3000: GapKind.BLACKOUT,
        5000: GapKind.SHORT,
    }


def test_hidden_gaps_have_the_real_lengths_and_fail_together_like_them():
    record, gaps = planted()
    outages = Outages.like(record, gaps[gaps.inner])
    hidden = inner_gaps(record, outages, 0.05, np.random.default_rng(0))
    assert not (hidden & ~record.known).any()
    assert 0.02 < hidden.mean() < 0.06
    found = Gaps.of(hidden, record.bounds)
    assert np.isin(found.length, [1, 15, 40]).mean() > 0.9
    middles = (found.start + found.stop) // 2
    assert hidden[middles[found.length == 40], :2].all()
    assert hidden[middles[found.length == 15]].all()


def test_edge_rehearsal_hides_readings_next_to_its_cuts():
    record, gaps = planted()
    outages = Outages.like(record, gaps[~gaps.inner])
    cut, hidden = edge_gaps(record, outages, 0.05, np.random.default_rng(0))
    found = Gaps.of(hidden, cut.bounds)
    assert (~found.inner).mean() > 0.95
    assert found.leading.any()
    assert found.trailing.any()


def test_two_channels_that_fail_together_are_not_hidden_away_entirely():
    values = np.where(np.random.default_rng(0).random((300, 100)) < 0.02, np.nan, 1.0)
    values[100:106, :2] = np.nan
    record = Record.of(values)
    gaps = Gaps.of(~record.known, record.bounds)
    hidden = inner_gaps(
        record, Outages.like(record, gaps[gaps.inner]), 0.1, np.random.default_rng(0)
    )
    assert hidden.mean(axis=0).max() < 0.2
