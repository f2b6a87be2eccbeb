"""Rehearsal, blending and calibration, seen through whole fills."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend.methods import Linear, Mean
from gapmend.methods.baselines import interpolate
from gapmend.methods.contract import Estimate, Fitted, Method, Recipe
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record
from gapmend.rehearsal.blend import Blend
from gapmend.rehearsal.gap_context import Scales
from gapmend.rehearsal.planning import plan_rehearsal, same_sensor
from gapmend.rehearsal.trials import MOST_ROUNDS
from gapmend.simulation import bridge, slope, with_outages
from gapmend.support.errors import FitError


@dataclass(frozen=True)
class Recalled(Fitted):
    values: np.ndarray
    shift: float
    context = 1

    def fill(self, record, variance=False):
        return Estimate(
            np.where(np.isnan(self.values), interpolate(record), self.values) + self.shift
        )


class Memoriser(Method):
    """Perfect on any cell that it was fitted on, and a straight line elsewhere."""

    name = "memoriser"
    shift: float = 0.0

    def fit(self, record, validation=None, seed=0):
        return Recalled(record.values, self.shift)


class Broken(Method):
    name = "broken"

    def fit(self, record, validation=None, seed=0):
        raise FitError("It diverged.")


class Mix(Recipe):
    name = "mix"
    blends = True
    methods: tuple

    def candidates(self, record):
        return self.methods


def walk_and_noise(seed=0):
    rng = np.random.default_rng(seed)
    truth = np.column_stack([rng.normal(size=6000).cumsum(), rng.normal(size=6000)])
    return pd.DataFrame(np.where(rng.random(truth.shape) < 0.1, np.nan, truth))


def test_nothing_that_is_scored_was_seen_in_fitting():
    scores = gapmend.fill(walk_and_noise(), Memoriser()).rehearsal
    np.testing.assert_allclose(scores["error"], scores["linear_error"])


def test_each_channel_gets_the_candidate_that_suits_it():
    gaps = gapmend.fill(walk_and_noise(), Mix(methods=(Linear(), Mean()))).gaps
    leaders = gaps.query("kind == 'short'").groupby("channel")["method"].first().str.split().str[0]
    assert list(leaders) == ["linear", "mean"]


def test_a_fill_that_strays_is_dropped_and_that_is_recorded():
    table = walk_and_noise()
    result = gapmend.fill(table, Memoriser(shift=1e4))
    filled = result.gaps.query("flag == 'filled'")
    assert set(filled["method"]) == {"linear"}
    assert filled["reason"].str.contains("memoriser was dropped").all()
    pd.testing.assert_frame_equal(result.data, table.interpolate(limit_area="inside"))


def test_a_failing_candidate_is_reported_and_a_failing_method_is_an_error():
    result = gapmend.fill(walk_and_noise(), Mix(methods=(Linear(), Broken())))
    assert any("broken: It diverged" in warning for warning in result.warnings)
    with pytest.raises(gapmend.InputError, match="diverged"):
        gapmend.fill(walk_and_noise(), Broken())


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_hold_the_truth_as_often_as_they_say(level):
    truth = slope(5000, spikes=0, noise=0.1).readings.iloc[:, :-1]
    gappy = with_outages(truth, lost=0.05, sensor_outages=60, logger_outages=0, longest=30)
    result = gapmend.fill(gappy, "smoother", level=level)
    inside = ((result.lower <= truth) & (truth <= result.upper)).to_numpy()[
        result.flags == "filled"
    ]
    assert inside.mean() == pytest.approx(level, abs=0.12 * (1 - level) ** 0.5)


def test_99_percent_intervals_are_no_wider_than_they_need_be():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(30_000, 2)).cumsum(axis=0)
    lost = np.zeros(truth.shape, dtype=bool)
    lost[1:-1:5] = rng.random((6000, 2)) < 0.5
    result = gapmend.fill(np.where(lost, np.nan, truth), "linear", level=0.99)
    misses = ((truth < result.lower) | (truth > result.upper))[lost].mean()
    assert 0.005 < misses < 0.015
    ideal = 2 * 2.576 / np.sqrt(2)  # of a unit random walk, between two readings
    assert (result.upper - result.lower)[lost].mean() == pytest.approx(ideal, rel=0.06)


def test_intervals_widen_in_mid_gap_and_in_lively_spells():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=8000) * np.where(np.arange(8000) // 500 % 2, 10, 1)).cumsum()
    for start in range(230, 8000, 500):
        values[start : start + 30] = np.nan
    result = gapmend.fill(values)
    widths = (result.upper - result.lower).reshape(8, 2, 500)[:, :, 230:260].mean(axis=0)
    assert widths[1, 15] / widths[0, 15] == pytest.approx(10, rel=0.3)
    assert widths[1, 15] / widths[1, 0] == pytest.approx((15 * 16 / 30) ** 0.5, rel=0.3)


def test_one_sensor_in_two_units_is_recognised():
    readings = bridge(1000, 3, 1).readings[:, :, 0]
    values = np.column_stack([readings, 3.28 * readings[:, 1] + 5])
    assert same_sensor(Record.of(values), np.zeros(4)).tolist() == [0, 1, 2, 1]
    values[100:200, 3] = np.nan  # it fails alone, so its twin is what fills it
    assert same_sensor(Record.of(values), np.zeros(4)).tolist() == [0, 1, 2, 3]


@pytest.mark.slow
def test_the_default_beats_a_straight_line_on_hundreds_of_channels():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(200, 4)) @ rng.normal(size=(4, 200)) + rng.normal(0, 0.1, (200, 200))
    hidden = rng.random(truth.shape) < 0.05
    hidden[[0, -1]] = False
    gappy = np.where(hidden, np.nan, truth)
    linear = np.abs(interpolate(Record.of(gappy)) - truth)[hidden].mean()
    assert np.abs(gapmend.fill(gappy).data - truth)[hidden].mean() < 0.2 * linear


class Witness(Memoriser):
    """Notes the readings that each fit is given."""

    few_parameters: ClassVar[bool] = True
    seen: list

    def fit(self, record, validation=None, seed=0):
        self.seen.append(record.known.mean(axis=0))
        return super().fit(record, validation, seed)


def test_rounds_that_share_a_fit_hide_all_their_cells_from_it_and_leave_half_the_readings():
    gappy, witness = walk_and_noise(), Witness(seen=[])
    scores = gapmend.fill(gappy, Mix(methods=(witness, Broken()))).rehearsal
    np.testing.assert_allclose(scores["error"], scores["linear_error"])
    assert 2 < len(witness.seen) < MOST_ROUNDS
    assert (np.array(witness.seen) >= gappy.notna().mean().to_numpy() / 2).all()


@pytest.mark.parametrize(("sampled", "dropped"), [(False, 0), (True, 1)])
def test_a_large_record_is_filled_only_by_the_candidates_that_it_needs(sampled, dropped):
    record = Record.of(walk_and_noise())
    gaps, finest = Gaps.of(~record.known, record.bounds), np.zeros(2)
    plan = replace(plan_rehearsal(record, gaps[gaps.inner], finest, 0, False), sampled=sampled)
    recipe = Mix(methods=(Linear(), Memoriser(), Mean()))  # the first two are the same
    members = Blend.fit(record, recipe, plan, Scales.of(record, finest), record).members
    assert len(members) == 3 - dropped
    assert "mean" in members
