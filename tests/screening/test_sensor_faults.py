from dataclasses import replace

import numpy as np
import pytest

from gapmend.record.codes import Reason
from gapmend.record.record import Record
from gapmend.screening.channel_kinds import with_kinds
from gapmend.screening.cleaning import clean

HOURS = np.arange(2400)
DAY = np.sin(2 * np.pi * HOURS / 24)


def noisy(course, seed=0):
    return course + np.random.default_rng(seed).normal(0, 0.01, len(course))


def storms(*starts, decay=30):
    return sum(np.exp(-np.maximum(HOURS - at, 0) / decay) * (at <= HOURS) for at in starts)


def cleaned(*channels):
    return clean(with_kinds(Record.of(np.column_stack(channels), 3600)))


def suspects(*channels):
    return np.flatnonzero(cleaned(*channels).verdicts[:, 0]).tolist()


@pytest.mark.parametrize("length", [1, 2, 12, 60, 500])
@pytest.mark.parametrize("level", [5, -5])
def test_a_dropout_of_any_length_is_settled_and_is_no_jump(length, level):
    values = noisy(level + DAY)
    values[700 : 700 + length] = 0
    found = cleaned(values)
    np.testing.assert_array_equal(found.verdicts[:, 0], Reason.WILD * (values == 0))
    assert not found.jumps


REAL_ZEROS = {
    "dry well": np.maximum(noisy(np.sin(HOURS / 50)), 0),
    "crossing": noisy(DAY).round(1),
    "coarse": noisy(0.1 * np.sin(HOURS / 200)).round(1),
    "zeroed at the start": noisy(DAY) - noisy(DAY)[0],
    "zeroed again": (0.01 * (HOURS % 900)).round(1),
    "pump": noisy(50 + 10 * DAY) * (HOURS % 100 < 50),
}


@pytest.mark.parametrize("name", REAL_ZEROS)
def test_real_zeros_pass(name):
    assert suspects(REAL_ZEROS[name]) == []


def test_a_total_that_starts_again_has_no_dropout():
    total = np.cumsum(20.0 * (HOURS % 50 == 0) + 0.2 * (HOURS % 7 == 0))
    total[2360:] = 0
    record = Record.of(total)
    record = replace(record, channels=(replace(record.channels[0], kind="cumulative"),))
    assert not clean(record).verdicts.any()


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (150, 3800), (-1e-4, 7)])
def test_spikes_smaller_than_the_daily_swing_are_found(unit, offset):
    values, at = noisy(DAY), np.arange(100, 2300, 97)
    values[at] += np.resize([1.0, -1.5], len(at))
    assert suspects(unit * values + offset) == at.tolist()


def test_floods_on_a_daily_swing_pass():
    assert suspects(noisy(DAY + 2 * storms(500, 1207, decay=2))) == []


def test_longer_faults_do_not_excuse_a_burst_like_them():
    values = noisy(DAY / 10 + HOURS / 300)
    for start in (300, 900, 1500):
        values[start : start + 20] += 2
    values[2000:2004] += 2
    assert suspects(values) == [2000, 2001, 2002, 2003]


@pytest.mark.parametrize(("start", "stop"), [(1202, 1274), (1202, 1502), (2210, 2400)])
def test_a_gauge_that_always_swings_is_seized_when_only_noise_is_left(start, stop):
    course = DAY.copy()
    course[start:stop] = course[start]
    found = cleaned(noisy(course)).verdicts[:, 0]
    assert (found[start:stop] == Reason.STUCK).all()
    assert np.count_nonzero(found) <= stop - start + 2


def test_a_slope_that_halts_is_seized_only_if_its_companion_moves_on():
    course = np.cumsum(0.01 + 0.2 * storms(*range(100, 2400, 170), decay=10))
    halted = course.copy()
    halted[1200:1500] = course[1200]
    rested = halted - (HOURS >= 1500) * (course[1500] - course[1200])
    assert suspects(noisy(rested)) == suspects(noisy(rested), noisy(2 * rested, 1)) == []
    assert set(suspects(noisy(halted), noisy(2 * course, 1))) >= set(range(1200, 1500))


def test_a_copy_that_holds_its_last_value_through_a_short_gap_is_found():
    source = noisy(DAY)
    copy = 2.5 * source
    source[700:704], copy[700:704] = np.nan, copy[699]
    assert suspects(copy, source) == [700, 701, 702, 703]
    assert suspects(copy, noisy(DAY)) == []
