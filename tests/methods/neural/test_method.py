"""Fitting and filling with the networks."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from gapmend.methods import BRITS, LSTM, SAITS, ImputeFormer
from gapmend.methods.baselines import interpolate
from gapmend.methods.neural import training
from gapmend.record.record import Record
from gapmend.support.errors import FitError, InputError

NETWORKS = [SAITS, BRITS, ImputeFormer, LSTM]
BRIEF = {"epochs": 2, "steps": 2, "batch": 4, "window": 8}


def slope(rows=1200, start=0):
    """Three noisy sensors on a creeping slope with a shared cycle; and the same with gaps."""
    rng, time = np.random.default_rng(start), np.arange(start, start + rows)[:, None]
    truth = 0.3 * time * [1, 2, -1] + np.sin(time / 3) * [2, 1, -2] + rng.normal(0, 0.1, (rows, 3))
    lost = rng.random(truth.shape) < 0.05
    for number, first in enumerate(range(30, rows - 30, 50)):
        lost[first : first + 10, number % 3] = True
    lost[[0, -1]] = False
    return truth, Record.of(np.where(lost, np.nan, truth))


def against_linear(fitted, truth, record):
    return (
        np.abs(fitted.fill(record).mean - truth).sum() / np.abs(interpolate(record) - truth).sum()
    )


@pytest.mark.parametrize("network", NETWORKS)
def test_learns_a_cycle_and_carries_it_far_beyond_the_training_range(network):
    fitted = network(epochs=3, steps=50, window=16, batch=16, learning_rate=0.01).fit(slope()[1])
    assert against_linear(fitted, *slope(400, start=100_000)) < 0.6


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("scaling", ["standard", "minmax"])
def test_the_plain_recipe_learns_one_channel_from_another(network, scaling):
    time = np.arange(600)[:, None]
    truth = 50 + np.sin(time / 4) * [1, -3]
    lost = np.random.default_rng(0).random(truth.shape) < 0.1
    small = {SAITS: {"width": 16, "layers": 1}, ImputeFormer: {"embedding_width": 8, "layers": 1}}
    settings = {"epochs": 2, "steps": 40, "batch": 8, "window": 8, "learning_rate": 0.01}
    method = network(preset="paper", scaling=scaling, **settings, **small.get(network, {}))
    record = Record.of(np.where(lost, np.nan, truth))
    error = np.abs(method.fit(record).fill(record).mean - truth)[lost].mean()
    assert error < 0.6 * np.abs(truth - 50).mean()


@pytest.mark.parametrize("network", NETWORKS)
def test_the_fill_follows_the_seed_and_not_the_unit_or_offset(network):
    _, record = slope(200)
    scale, offset = np.array([1e-6, 25.4, 1e5]), np.array([1.0, -4e5, 7.0])
    converted = record.with_values(record.values * scale + offset)
    first, again, other = (
        network(**BRIEF).fit(record, seed=s).fill(record).mean for s in (0, 0, 1)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    back = (network(**BRIEF).fit(converted).fill(converted).mean - offset) / scale
    assert np.allclose(back, first, rtol=0, atol=1e-7)


def test_validation_readings_are_never_trained_on():
    _, record = slope(200)
    validation = record.known & (np.arange(200) % 9 == 4)[:, None]
    poisoned = record.with_values(np.where(validation, 1e3, record.values))
    one, other = (SAITS(**BRIEF | {"epochs": 1}).fit(r, validation) for r in (record, poisoned))
    assert one.curve[0] != other.curve[0]
    assert all(np.array_equal(one.weights[name], other.weights[name]) for name in one.weights)


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("shape", [(10, 1, 1), (60, 40, 1), (7, 2, 12)])
def test_odd_shapes_are_filled_close_to_their_lines(network, shape):
    cube = np.random.default_rng(0).normal(0, 0.01, shape) + np.arange(shape[0])[:, None, None]
    cube[4, 0] = np.nan
    record = Record.of(cube)
    filled = network(epochs=1, steps=2).fit(record).fill(record).mean
    assert np.array_equal(filled[record.known], record.values[record.known])
    assert np.allclose(filled[~record.known], 4, atol=0.1)


@pytest.mark.parametrize("scaling", ["residual", "standard", "minmax"])
def test_channels_that_hiding_leaves_constant_or_empty_do_not_touch_the_others(scaling):
    values = slope(200)[1].values
    poor = np.column_stack(
        [values, np.where(np.arange(200) % 7, 0.1, np.nan), np.full(200, np.nan)]
    )
    fitted = LSTM(**BRIEF, scaling=scaling).fit(Record.of(poor))
    filled = fitted.fill(Record.of(poor)).mean
    assert np.isfinite(filled[:, :3]).all()
    assert np.array_equal(filled[:, 3:], poor[:, 3:], equal_nan=True)
    poor[::2, 3:] = 1e6
    assert np.array_equal(fitted.fill(Record.of(poor)).mean[:, :3], filled[:, :3])


def test_a_short_record_is_filled_whatever_the_seed():
    record = Record.of([0, 1, np.nan, 3, np.nan, np.nan, 6, np.nan, 8, 9])
    for seed in range(12):
        filled = LSTM(**BRIEF).fit(record, seed=seed).fill(record).mean
        assert np.allclose(filled.ravel(), np.arange(10), atol=0.3)


def test_a_record_without_enough_readings_is_refused():
    with pytest.raises(FitError, match="too few readings"):
        LSTM(**BRIEF).fit(Record.of([1.0, np.nan, 2.0]))


def test_a_gap_longer_than_the_window_is_filled_without_seams_and_says_how():
    truth, record = slope()
    fitted = LSTM(epochs=2, steps=50, window=16, learning_rate=0.01).fit(record)
    values = truth.copy()
    values[500:580, 0] = np.nan
    error = (fitted.fill(Record.of(values)).mean - truth)[500:580, 0]
    assert (
        np.abs(error).mean()
        < 0.7 * np.abs(interpolate(Record.of(values)) - truth)[500:580, 0].mean()
    )
    assert np.abs(np.diff(error)).max() < np.abs(np.diff(truth[:, 0])).max()
    assert "window of 16 steps" in fitted.remark(80)
    assert fitted.remark(16) == ""


def test_one_run_does_not_reach_into_the_next():
    record = replace(slope(200)[1], bounds=np.array([0, 100, 200]))
    fitted = BRITS(**BRIEF).fit(record)
    changed = record.with_values(np.where(np.arange(200)[:, None] < 100, 1, -5) * record.values)
    assert np.array_equal(fitted.fill(record).mean[:100], fitted.fill(changed).mean[:100])


def test_training_stops_when_patience_runs_out_and_keeps_the_best_epoch(monkeypatch):
    def fit(epochs):
        errors = iter([3.0, 1.0, 2.0, 2.0, 0.0])
        monkeypatch.setattr(training, "validation_error", lambda *_: next(errors))
        return LSTM(**BRIEF | {"epochs": epochs}, patience=2, schedule="constant").fit(
            slope(200)[1]
        )

    patient, best = fit(9), fit(2)
    assert patient.curve.tolist() == [3, 1, 2, 2]
    assert all(np.array_equal(patient.weights[name], best.weights[name]) for name in best.weights)


def test_a_time_limit_ends_training(monkeypatch):
    monkeypatch.setattr(training, "perf_counter", count().__next__)
    fitted = LSTM(**BRIEF | {"epochs": 50}, patience=50, time_limit=8).fit(slope(200)[1])
    assert len(fitted.curve) == 3


def test_fitting_leaves_pytorch_as_it_was():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    LSTM(**BRIEF, threads=threads + 1).fit(slope(200)[1])
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads


def test_an_absent_device_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no cuda device"):
        SAITS(device="cuda").fit(slope(200)[1])


@pytest.mark.parametrize(
    ("network", "settings"),
    [
        (SAITS, {"heads": 6, "layers": 6, "width": 64, "dropout": 0.5}),
        (ImputeFormer, {"readout_layers": 5, "batch": 16, "learning_rate": 1e-4, "l2": 0.01}),
        (BRITS, {"layers": 3, "width": 256, "dropout": 0.2, "learning_rate": 1e-4}),
    ],
)
@pytest.mark.slow
def test_each_setting_in_the_slope_studys_search_changes_the_fill(network, settings):
    record = slope(100)[1]

    def fill(**chosen):
        return network(**BRIEF | chosen).fit(record).fill(record).mean

    chosen = fill(**settings)
    for name, value in settings.items():
        assert not np.array_equal(fill(**settings | {name: type(value)(value / 2)}), chosen), name


@pytest.mark.parametrize(
    ("network", "settings"),
    [(BRITS, {"layers": 4}), (ImputeFormer, {"heads": 5}), (SAITS, {"masking": "none"})],
)
def test_settings_that_cannot_work_are_refused(network, settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        network(**settings)
