import numpy as np
import pytest

from gapmend import InputError
from gapmend.evaluation.holdout import HoldoutSampler
from gapmend.evaluation.patterns import PATTERNS, Pattern
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record

STEPS = 24 * 365 * 2
WALKS = np.random.default_rng(0).standard_normal((STEPS, 3)).cumsum(axis=0)
HOURLY = HoldoutSampler.of(Record.of(WALKS, step=3600))


def hide(name, rate=0.1, sampler=HOURLY, seed=0):
    return sampler.hide(Pattern.named(name), rate, np.random.default_rng(seed))


def lengths(hidden):
    return Gaps.of(hidden, np.array([0, len(hidden)])).length


@pytest.mark.parametrize("rate", [0.01, 0.3, 0.9])
@pytest.mark.parametrize("name", PATTERNS)
def test_each_pattern_hits_its_rate_and_spares_the_ends(name, rate):
    hidden = hide(name, rate)
    assert hidden.mean() == pytest.approx(rate, rel=0.005)
    assert not hidden[[0, -1]].any()
    assert (hidden != hide(name, rate, seed=1)).any()


def test_random_losses_are_independent():
    hidden = hide("random")
    assert lengths(hidden).mean() == pytest.approx(1 / 0.9, rel=0.02)
    assert hidden[hidden[:, 0], 1].mean() == pytest.approx(0.1, abs=0.03)


def test_blocks_have_their_length_and_strike_channels_apart():
    hidden = hide("block:10")
    assert lengths(hidden).max() == 10
    assert (lengths(hidden) == 10).mean() > 0.98
    assert hidden.all(axis=1).mean() < 0.01


def test_a_blackout_takes_every_channel():
    hidden = hide("blackout:10")
    assert hidden.any(axis=1).sum() - hidden.all(axis=1).sum() <= 1
    assert np.median(lengths(hidden)) == 10


def test_periodic_loss_takes_the_same_hours_of_each_day():
    by_hour = hide("periodic", 0.25)[:, 0].reshape(-1, 24).mean(axis=0)
    assert np.sort(by_hour.round(2)).tolist() == [0] * 18 + [1] * 6


def test_seasonal_loss_crowds_into_the_same_season_of_each_year():
    rows = np.nonzero(hide("seasonal"))[0]
    assert abs(np.exp(4j * np.pi * rows / STEPS).mean()) > 0.75
    assert (rows < STEPS / 2).mean() == pytest.approx(0.5, abs=0.15)


def test_loss_follows_the_trend_and_the_extremes():
    speed = np.abs(WALKS[24:] - WALKS[:-24])
    assert speed[hide("trend")[12:-12]].mean() > 1.5 * speed.mean()
    distance = np.abs(WALKS - np.median(WALKS, axis=0))
    assert distance[hide("extremes")].mean() > 1.7 * distance.mean()


def test_like_imitates_the_records_own_gaps():
    values = WALKS.copy()
    for start in range(100, STEPS - 100, 400):
        values[start : start + 7, :2] = np.nan
    hidden = hide("like", 0.05, HoldoutSampler.of(Record.of(values)))
    assert not hidden[:, 2].any()
    assert not hidden[np.isnan(values)].any()
    assert (hidden[:, 0] != hidden[:, 1]).sum() <= 7
    assert (lengths(hidden) == 7).mean() > 0.8
    assert hidden[:, :2].sum() / np.isfinite(values[:, :2]).sum() == pytest.approx(0.05, rel=0.01)


def test_the_same_sensor_in_two_units_is_lost_together():
    sampler = HoldoutSampler.of(Record.of(np.column_stack([WALKS[:, 0], WALKS[:, 0] * 1.8 + 32])))
    hidden = hide("random", sampler=sampler)
    np.testing.assert_array_equal(hidden[:, 0], hidden[:, 1])


@pytest.mark.parametrize("name", ["blocks", "block:0", "random:3", "block:99999"])
def test_a_wrong_pattern_is_refused(name):
    with pytest.raises(InputError, match=r"[pP]attern"):
        hide(name)
