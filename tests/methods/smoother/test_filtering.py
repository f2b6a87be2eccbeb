from dataclasses import replace

import numpy as np
import pytest

from gapmend.methods.smoother import Smoother
from gapmend.methods.smoother.conditional import Conditional
from gapmend.methods.smoother.filtering import Filter
from gapmend.methods.smoother.precision import Unknowns
from gapmend.record.record import Record
from gapmend.simulation import bridge


@pytest.fixture(scope="module")
def values():
    whole = bridge(1500, 4, 1).readings[:, :, 0] + 3
    lost = np.random.default_rng(0).random(whole.shape) < 0.15
    lost[0], lost[300:330, 1], lost[350:360] = False, True, True
    return np.where(lost, np.nan, whole)


def without_cycle(values, warp=False):
    fitted = Smoother(order=6, warp=warp).fit(Record.of(values[500:]))
    return replace(fitted, view=replace(fitted.view, period=None))


def solved(fitted, past):
    """The newest row's means and deviations by the smoother's own solve, at weight 1."""
    record, (group,) = Record.of(past), fitted.groups
    cells = Unknowns(record.known, record.bounds, group.model.order)
    start = fitted.view.scored(record)[0]
    exact = Conditional(group.model, cells, start, np.ones(len(past)), np.empty(cells.length))
    means, slopes = fitted.view.restored(exact.mean())
    return np.stack([means[-1], (slopes * np.sqrt(exact.variance()))[-1]])


def followed(fitted, past):
    follower = Filter(fitted, bias_rate=0)
    for row in past:
        follower.advance()
        moments = follower.observe(row)
    return follower, moments


@pytest.mark.parametrize("warp", [False, True])
@pytest.mark.parametrize("rows", [4, 200, 325, 355, 362])
def test_each_cell_is_what_the_smoother_makes_of_it_without_its_reading(values, warp, rows):
    fitted = without_cycle(values, warp)
    _, moments = followed(fitted, values[:rows])
    for column in range(4):
        past = values[:rows].copy()
        past[-1, column] = np.nan
        assert moments[:, column] == pytest.approx(solved(fitted, past)[:, column], rel=1e-6)


def test_a_late_reading_counts_as_if_it_had_come_on_time(values):
    fitted, past = without_cycle(values), values[:200].copy()
    past[-1], past[-3] = np.nan, np.nan
    follower, before = followed(fitted, past)
    after = follower.observe(values[197], ago=2)
    past[-3] = values[197]
    assert after == pytest.approx(followed(fitted, past)[1], rel=1e-9)
    assert (after[1] < before[1]).all()


def test_it_is_close_to_fill_which_also_weighs_the_rows(values):
    fitted = without_cycle(values)
    for rows in (150, 310, 353):
        past = values[:rows].copy()
        past[-1, 1] = np.nan
        filled = fitted.fill(Record.of(past)).mean[-1, 1]
        mean, deviation = followed(fitted, past)[1][:, 1]
        assert abs(mean - filled) < 0.25 * deviation
