import numpy as np
import pytest
from scipy.signal import lfilter

from gapmend.methods import Smoother
from gapmend.methods.baselines import interpolate
from gapmend.methods.smoother import model, panel, sizing
from gapmend.methods.smoother.moments import Moments, piecewise_constant
from gapmend.methods.smoother.volatility import moving_sum
from gapmend.record.record import Record
from gapmend.simulation import bridge
from gapmend.support import compute
from gapmend.support.errors import FitError
from gapmend.support.scratch import scratch


def error_ratio(method, truth, hidden, step=1.0):
    record = Record.of(np.where(hidden, np.nan, truth), step)
    filled = method.fit(record).fill(record).mean
    return (
        np.abs(filled - truth)[hidden].mean() / np.abs(interpolate(record) - truth)[hidden].mean()
    )


@pytest.mark.parametrize("width", [1, 3, 8, 11])
def test_lagged_moments_equal_the_plain_weighted_product(width):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, width)).cumsum(axis=0)
    weights = piecewise_constant(rng.uniform(0.5, 2, 400) * (rng.random(400) > 0.2))
    windows = np.array([values[t - 4 : t + 1].ravel() for t in range(4, 400)])
    mean = np.average(windows, axis=0, weights=weights[4:])
    whole = Moments.of(values, 4, weights)
    halves = Moments.of(values[:150], 4, weights[:150]) + Moments.of(values[146:], 4, weights[146:])
    for found in (whole, halves):
        np.testing.assert_allclose(found.mean, mean)
        np.testing.assert_allclose(
            found.scatter, (windows - mean).T * weights[4:] @ (windows - mean)
        )
        assert found.rows == np.count_nonzero(weights[4:])


def test_held_weights_change_seldom_and_stay_close():
    weights = np.exp(np.sin(np.arange(500) / 20))
    held = piecewise_constant(weights)
    assert np.count_nonzero(np.diff(held)) < 50
    assert np.abs(np.log(held / weights)).max() < np.log(1.5)


def test_moving_sum_is_a_convolution():
    values = np.random.default_rng(0).normal(size=40)
    np.testing.assert_allclose(moving_sum(values, 7), np.convolve(values, np.ones(7), "same"))


def test_a_planted_autoregression_is_recovered_through_heavy_loss():
    rng = np.random.default_rng(1)
    truth = lfilter([1], [1, -1.5, 0.8], rng.normal(size=8000))
    record = Record.of(np.where(rng.random(8000) < 0.4, np.nan, truth))
    whitened = Smoother(order=2).fit(record).groups[0].model.filter[0]
    np.testing.assert_allclose(whitened / whitened[-1], [0.8, -1.5, 1], atol=0.03)


def test_its_variances_describe_its_errors():
    truth = bridge(3000, 4, 1).readings[:, :, 0]
    hidden = np.random.default_rng(0).random(truth.shape) < 0.2
    record = Record.of(np.where(hidden, np.nan, truth))
    estimate = Smoother(order=8).fit(record).fill(record, variance=True)
    assert np.std((estimate.mean - truth)[hidden] / np.sqrt(estimate.variance[hidden])) == (
        pytest.approx(1, abs=0.12)
    )


def test_a_silent_sensor_is_read_from_its_neighbours():
    truth = bridge(3000, 6, 1).readings[:, :, 0]
    hidden = np.zeros(truth.shape, dtype=bool)
    hidden[1000:1250, 2] = True
    assert error_ratio(Smoother(), truth, hidden) < 0.15
    assert error_ratio(Smoother(joint=False), truth, hidden) > 0.3


def test_a_daily_cycle_survives_seven_weeks_with_every_channel_out():
    rng, steps = np.random.default_rng(0), np.arange(144 * 200)
    truth = np.sin(2 * np.pi * steps / 144)[:, None] * [1, 2] + rng.normal(0, 0.05, (len(steps), 2))
    hidden = np.zeros(truth.shape, dtype=bool)
    hidden[144 * 80 : 144 * 129] = True
    assert error_ratio(Smoother(brief=True), truth, hidden, step=600) < 0.15


@pytest.mark.parametrize("warp", [False, True])
def test_noise_free_and_duplicated_channels_are_filled_closely(warp):
    steps = np.arange(300.0)
    truth = np.column_stack([steps, np.sin(steps / 5), 3 * np.sin(steps / 5) + 1])
    hidden = np.zeros(truth.shape, dtype=bool)
    hidden[100:112] = True
    assert error_ratio(Smoother(warp=warp), truth, hidden) < (0.3 if warp else 0.05)


def test_filling_in_pieces_leaves_no_seam(monkeypatch):
    truth = bridge(6000, 3, 1).readings[:, :, 0]
    hidden = np.random.default_rng(0).random(truth.shape) < 0.2
    hidden[2900:3100, 0] = True
    record = Record.of(np.where(hidden, np.nan, truth))
    fitted = Smoother(order=8).fit(record)
    whole = fitted.fill(record).mean
    monkeypatch.setattr(sizing, "BAND_ENTRIES", 60_000)
    assert len(sizing.pieces(record.known, 8)) > 3
    assert np.abs(fitted.fill(record).mean - whole).max() < 0.01 * truth.std()


def test_many_channels_are_grouped_with_their_relatives():
    rng = np.random.default_rng(0)
    family = rng.permutation(np.arange(96) % 4)
    values = rng.normal(size=(400, 4))[:, family] + 0.3 * rng.normal(size=(400, 96))
    groups = sizing.related_groups(Record.of(values))
    assert sorted(np.unique(family[group]).tolist() for group in groups) == [[0], [1], [2], [3]]


def test_an_order_that_the_record_cannot_carry_is_refused():
    with pytest.raises(FitError, match="order of 40"):
        Smoother(order=40).fit(Record.of(np.sin(np.arange(60))))


def test_the_first_rows_of_a_record_are_filled_as_well_as_the_rest():
    truth = bridge(3000, 4, 1).readings[:, :, 0]
    early, late = np.zeros((2, *truth.shape), dtype=bool)
    early[2:20:3, :2] = late[1002:1020:3, :2] = True
    assert error_ratio(Smoother(), truth, early) < 2 * error_ratio(Smoother(), truth, late)


def test_work_shared_in_halves_fills_as_well_and_does_not_depend_on_the_cores(monkeypatch):
    rng = np.random.default_rng(5)
    truth = lfilter([1], [1, -1.8, 0.95], rng.normal(size=(6000, 3)), axis=0) @ rng.random((3, 3))
    record = Record.of(np.where(rng.random(truth.shape) < 0.5, np.nan, truth))

    def filled(cores):
        monkeypatch.setattr(compute, "cores", lambda: cores)
        return Smoother(order=8).fit(record).fill(record).mean

    whole = filled(2)
    monkeypatch.setattr(sizing, "SHARED_WORK", 0)
    (first, _), (second, _) = sizing.halves(record.known, record.bounds, 8)
    assert (first.start, first.stop - second.start, second.stop) == (0, 8, 6000)
    assert len(sizing.pieces(record.known, 8)) == 2
    shared = filled(2)
    np.testing.assert_array_equal(shared, filled(1))
    assert np.abs(shared - truth).mean() == pytest.approx(np.abs(whole - truth).mean(), rel=0.01)


def test_a_long_blackout_is_not_solved_for_every_piece_and_keeps_to_the_memory_limit(monkeypatch):
    truth = lfilter([1], [1, -1.5, 0.8], np.random.default_rng(2).normal(size=(9000, 2)), axis=0)
    values = truth.copy()
    values[4000:5500] = np.nan
    record = Record.of(values)
    fitted = Smoother(order=40).fit(record)
    exact = fitted.fill(record, variance=True)
    monkeypatch.setattr(sizing, "BAND_ENTRIES", 40_000)
    monkeypatch.setattr(model, "LARGEST_BAND", 120_000)
    assert sum(wide.start < 4750 < wide.stop for wide, _ in sizing.pieces(record.known, 40)) <= 2
    lengths = []
    monkeypatch.setattr(panel, "scratch", lambda n: lengths.append(n) or scratch(n))
    bounded = fitted.fill(record, variance=True)
    assert max(lengths) < 120_000
    np.testing.assert_allclose(bounded.mean, exact.mean, atol=0.2 * truth.std())
    np.testing.assert_allclose(bounded.variance[4750], exact.variance[4750], rtol=0.25)


@pytest.mark.parametrize(
    ("echo", "step", "lost", "is_short"),
    [(0, 0.01, 0.1, True), (0.6, 0.01, 0.1, False), (0, 60, 0.1, False), (0, 0.01, 0.6, False)],
)
def test_much_vibration_keeps_a_long_memory_only_if_it_may_help(
    monkeypatch, echo, step, lost, is_short
):
    monkeypatch.setattr(model, "SHORT_MEMORY_CELLS", 0)
    rng = np.random.default_rng(0)
    values = lfilter([1], [1, -0.3, *[0] * 58, -echo], rng.normal(size=12_000))
    record = Record.of(np.where(rng.random(12_000) < lost, np.nan, values), step)
    fitted = Smoother().refit(Smoother().fit(record), record)
    assert (fitted.groups[0].model.order < 60) == is_short
