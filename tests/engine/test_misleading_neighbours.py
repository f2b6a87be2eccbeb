"""Neighbours that mislead a fill, though the gap closes well and rehearsal saw nothing wrong."""

import numpy as np
import pytest
from long_outages import GAP, HOUR, ROWS, cracks, outcome, smoothed, table

pytestmark = pytest.mark.filterwarnings("ignore::gapmend.FindingsWarning")

UNUSUAL = "another channel shows an event or a fault"
SHORT_GAPS = (np.arange(1110, 1180, 16)[:, None] + np.arange(5)).ravel()


@pytest.mark.parametrize("apart", [1, 5])  # screening finds only the larger jumps
def test_swapped_cables_are_left_out(apart):
    rng = np.random.default_rng(0)
    one, other = (4 * smoothed(rng.normal(size=ROWS), 15) for _ in range(2))
    other += apart
    truth = table(rng, a=one, b=1.1 * one, c=other, d=0.9 * other)
    seen = truth.copy()
    seen.iloc[GAP, [1, 2]] = truth.iloc[GAP, [2, 1]].to_numpy()
    error, covered, gap, _ = outcome(truth, seen)
    assert error < 1.5
    assert covered > 0.75
    assert "b was left out" in gap.reason


@pytest.mark.parametrize("fault", ["interpolated", "noisy"])
def test_a_neighbour_of_another_texture_does_not_vouch_for_the_fill(fault):
    truth, rows = cracks(), slice(700, 730)
    seen = truth.copy()
    seen.iloc[rows, 1] += (
        np.random.default_rng(1).normal(0, 0.6, 30) if fault == "noisy" else np.nan
    )
    _, covered, gap, _ = outcome(truth, seen.interpolate(), rows)
    assert covered > 0.7
    assert UNUSUAL in gap.warning


def test_short_gaps_do_not_follow_a_neighbour_that_was_lately_reversed():
    truth = cracks()
    seen = truth.copy()
    seen.iloc[1090:, 1] = 2 * seen.iloc[1089, 1] - seen.iloc[1090:, 1]
    error, covered, gap, _ = outcome(truth, seen, SHORT_GAPS)
    assert error == pytest.approx(1)
    assert covered > 0.85
    assert UNUSUAL in gap.warning


def test_short_gaps_follow_a_sound_neighbour_through_a_lively_spell():
    truth = cracks()
    truth += np.outer(np.sin(HOUR / 2) * (HOUR > 1090), [1, 8 / 7])
    error, _, _, result = outcome(truth, rows=SHORT_GAPS)
    assert error < 0.1
    assert "neighbour_unusual" not in set(result.findings.code)


def pumped_well(running, **columns):
    rng = np.random.default_rng(2)
    level = 10 - 3 * smoothed(running, 3) + smoothed(rng.normal(size=ROWS), 40)
    return table(rng, a=level, air=np.sin(HOUR * np.pi / 12)).assign(**columns)


def test_a_well_is_filled_from_the_state_of_its_pump():
    running = np.cumsum(np.random.default_rng(4).random(ROWS) < 1 / 20) % 2.0
    error, covered, _, _ = outcome(pumped_well(running, pump_status=running))
    assert error < 0.2
    assert covered > 0.7


@pytest.mark.parametrize("column", ["pump_status", "flow"])
@pytest.mark.parametrize("seen_before", [False, True])
def test_a_pump_that_trips_only_in_the_gap_is_a_finding(column, seen_before):
    running = 1.0 - (abs(HOUR - 715) < 12) - seen_before * (abs(HOUR - 100) < 12)
    flow = 12 + smoothed(np.random.default_rng(5).normal(size=ROWS), 10) if column == "flow" else 1
    truth = pumped_well(np.ones(ROWS), **{column: running * flow})
    gap = outcome(truth, method="linear")[2]
    assert (UNUSUAL in gap.warning) != seen_before


@pytest.mark.parametrize("felt_by", [1, 2])
def test_a_brief_load_is_a_finding_if_several_channels_feel_it(felt_by):
    truth = cracks(3)
    truth.iloc[702:704, 1 : 1 + felt_by] += 5
    gap = outcome(truth, rows=slice(700, 705), method="linear")[2]
    assert (UNUSUAL in gap.warning) == (felt_by == 2)


@pytest.mark.parametrize("length", [2, 12])
def test_a_neighbour_that_shifts_whenever_the_channel_is_lost_is_not_copied(length):
    truth, rows = cracks(), (np.arange(100, 1100, 97)[:, None] + np.arange(length)).ravel()
    seen = truth.copy()
    seen.iloc[rows, 1] += 0.7
    error, covered, gap, _ = outcome(truth, seen, rows)
    assert error < 1.1
    assert covered > 0.9
    assert UNUSUAL in gap.warning
