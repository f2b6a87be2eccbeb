from itertools import pairwise

import numpy as np
import pytest

from gapmend.plots.channel_plot import ChannelPlot
from gapmend.plots.figures import unpacked
from gapmend.plots.paths import BREAK, outlines
from gapmend.plots.readings import OFF_SCALE, TO_CHECK
from gapmend.plots.thinning import OFTEN_WARNED, WARNED, Points
from gapmend.plots.time_axis import TimeAxis
from gapmend.record.record import Flag

STEPS = 100_000
AXIS = TimeAxis(np.arange(float(STEPS)), np.array([0, STEPS // 2, STEPS]), False, [])


def lossy(seed, gaps=1000):
    """Gaps of every flag, mostly of a few rows, with one long one of each."""
    rng = np.random.default_rng(seed)
    value, flags = rng.standard_normal(STEPS), np.zeros(STEPS, dtype=np.int8)
    starts = rng.choice(STEPS // 10 - 1, gaps, replace=False) * 10 + 2
    for start in starts:
        flags[start : start + rng.integers(1, 6)] = rng.integers(1, 5)
    for flag in range(1, 5):
        flags[flag * 9000 - 1 : flag * 9000 + 701] = 0
        flags[flag * 9000 : flag * 9000 + 700] = flag
    value[flags == Flag.MISSING] = np.nan
    reach = np.isin(flags, (Flag.FILLED, WARNED)) * rng.random(STEPS)
    return Points.of(AXIS.places, (value, value - reach, value + reach), flags, AXIS.bounds[1:-1])


def traces(points, span=None, most=1500):
    drawn = ChannelPlot(points, AXIS, "mm", 0.9).figure(span, most, 2000)
    keys = ("x", "y", "customdata")
    found = {}
    for trace in drawn["data"]:
        found.setdefault(trace["name"], {k: unpacked(trace[k]) for k in keys if k in trace})
    return found, drawn["note"]


def in_parts(points):
    return Points.joined([points[k : k + 7001].thinned(400, 2000) for k in range(0, STEPS, 7001)])


def test_the_kernel_keeps_what_a_plain_search_does():
    from gapmend.plots.thinning import kept_rows

    points, cuts = lossy(0)[8000:12_000], np.array([0, 7, 900, 901, 4000])
    kept = np.isin(np.arange(4000), [0, 3999])
    expected = {0, 3999}
    for start, stop in pairwise(cuts):
        for flag in np.unique(points.flags[start:stop]):
            own = start + np.flatnonzero(points.flags[start:stop] == flag)
            expected |= {own[points.lower[own].argmin()], own[points.upper[own].argmax()]}
    rows, skipped = kept_rows(points.lower, points.upper, points.flags, points.skipped, cuts, kept)
    assert rows.tolist() == sorted(expected)
    between = (set(points.flags[a + 1 : b].tolist()) for a, b in pairwise(rows))
    assert skipped[1:].tolist() == [sum(1 << flag for flag in each) for each in between]


@pytest.mark.parametrize("source", [lambda points: points, in_parts], ids=["whole", "in parts"])
@pytest.mark.parametrize("gaps", [40, 3000])
def test_thinning_draws_no_gap_as_measured_and_keeps_peaks_and_warned_gaps(source, gaps):
    points = lossy(1, gaps)
    peaks = np.flatnonzero(points.flags == Flag.MEASURED)[500::2000]
    points.value[peaks] = points.lower[peaks] = points.upper[peaks] = 50
    drawn, note = traces(source(points))
    assert "Thinned" in note
    assert "too many" not in note

    x, lost = drawn["measured"]["x"], np.cumsum(points.flags != Flag.MEASURED)
    starts, ends = (each[np.isfinite(x[1:] + x[:-1])].astype(int) for each in (x[:-1], x[1:]))
    assert len(starts) > 100
    assert (lost[ends] == lost[starts]).all()
    assert (points.flags[starts] == Flag.MEASURED).all()
    assert not ((starts < STEPS // 2) & (ends >= STEPS // 2)).any()
    assert np.isin(peaks, source(points).thinned(1500).x).all()

    rows = drawn[TO_CHECK]["x"].astype(int)
    ends_of_gaps = np.flatnonzero(np.diff(points.flags == WARNED, prepend=False)).reshape(-1, 2)
    assert np.isin(ends_of_gaps - [0, 1], rows).all()
    assert np.isin(rows, drawn["90% interval"]["x"]).all()
    bounds = np.column_stack([points.lower[rows], points.upper[rows]])
    np.testing.assert_allclose(drawn[TO_CHECK]["customdata"], bounds, rtol=1e-6)


def test_no_line_of_readings_crosses_a_gap_that_can_be_seen():
    x = traces(lossy(2, 3000))[0]["with short gaps"]["x"]
    for flag in range(1, 5):
        assert not ((x[:-1] < flag * 9000) & (x[1:] > flag * 9000)).any()


def test_of_too_many_warned_gaps_those_of_rare_findings_are_kept_and_the_plot_says_so():
    points = lossy(3, 3000)
    rare = np.flatnonzero(points.flags[:3000] == WARNED)
    points.flags[3000:][points.flags[3000:] == WARNED] = OFTEN_WARNED
    assert points.warned_gaps > 500
    drawn, note = traces(points.thinned(1000, most_warned=100))
    assert "too many" in note
    assert np.isin(rare[np.diff(rare, prepend=-9) > 1], drawn[TO_CHECK]["x"]).all()


def test_a_short_window_has_every_reading():
    points = lossy(4, 0)
    drawn, note = traces(points, (60_000, 61_000))
    assert drawn["measured"]["x"].tolist() == list(range(59_999, 61_002))
    assert note == ""


def test_an_error_code_stands_at_the_edge_with_its_value():
    points = lossy(5, 0)
    points.flags[70_000] = Flag.SUSPECT
    points.value[70_000] = points.lower[70_000] = points.upper[70_000] = -9999
    drawn, note = traces(points)
    assert drawn[OFF_SCALE]["customdata"].tolist() == [-9999]
    assert drawn["suspect"]["y"].min() > -6
    assert "off the scale" in note


def test_each_stretch_has_its_own_outline():
    rows, back = outlines(np.array([1, 2, 7]), np.array([1, 1, 2]))
    assert rows.tolist() == [1, 2, 2, 1, BREAK, 7, 7]
    assert back.tolist() == [False, False, True, True, False, False, True]
