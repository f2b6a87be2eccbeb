"""The four methods from outside, on records with known answers."""

from dataclasses import replace

import numpy as np
import pytest

import gapmend
from gapmend.methods import ALS, LFT, MF, RLFT
from gapmend.methods.baselines import interpolate
from gapmend.record.record import Record
from gapmend.simulation import bridge, slope
from gapmend.support import compute
from gapmend.support.errors import FitError, InputError

NOISE = 0.05


def planted(loss, shape=(300, 18, 5), rank=3):
    """The gappy record and the truth without its noise, both of unit size."""
    rng = np.random.default_rng(0)
    truth = np.einsum("ir,jr,kr->ijk", *(rng.standard_normal((n, rank)) for n in shape))
    truth /= truth.std()
    noisy = truth + NOISE * rng.standard_normal(shape)
    return Record.of(np.where(rng.random(shape) < loss, np.nan, noisy)), Record.of(truth).values


def filled(method, record, **options):
    return method.fit(record, **options).fill(record).mean


def rmse(estimate, truth, record):
    return np.sqrt(np.mean((estimate - truth)[~record.known] ** 2))


def over_linear(method, record, truth):
    estimates = (filled(method, record), interpolate(record))
    return np.divide(*(np.abs(estimate - truth)[~record.known].mean() for estimate in estimates))


@pytest.mark.parametrize("method", [RLFT, LFT, ALS, MF])
@pytest.mark.parametrize(("loss", "limit"), [(0.1, 0.03), (0.5, 0.04), (0.7, 0.06), (0.9, 0.25)])
def test_a_planted_tensor_is_recovered(method, loss, limit):
    record, truth = planted(loss, shape=(600, 18, 5))
    assert rmse(filled(method(layout="runs", rank=3), record), truth, record) < limit


@pytest.mark.parametrize(
    "method",
    [
        RLFT(preset="paper", rank=3, rate=1e-4, ridge=1e-11),
        ALS(preset="paper", rank=3),
    ],
    ids=lambda method: method.name,
)
def test_the_papers_model_works_on_raw_accelerations(method):
    record, truth = planted(0.5)
    record = record.with_values(1e-3 * record.values)
    fitted = method.fit(record)
    assert [factor.shape for factor in fitted.factors] == [(300, 3), (18, 3), (5, 3)]
    estimate = fitted.fill(record).mean
    np.testing.assert_allclose(
        estimate, Record.of(np.einsum("ir,jr,kr->ijk", *fitted.factors)).values
    )
    assert rmse(1e3 * estimate, truth, record) < NOISE


def test_the_preset_has_the_papers_settings_and_nothing_to_tune():
    (method,) = RLFT(preset="paper").candidates(planted(0.5)[0])
    assert (method.rank, method.rate, method.ridge) == (5, (1e-6,) * 3, (1e-5,) * 3)
    assert (method.gamma, method.decay, method.bias, method.layout) == (0.99, 1, False, "runs")
    assert (method.epochs, method.tolerance, method.patience) == (1000, 1e-10, 50)


def test_candidates_vary_only_what_was_left_open():
    record = Record.of(slope().readings, step=3600)
    everything = RLFT().candidates(record)
    assert {(each.layout, each.period) for each in everything} == {("delay", None), ("cycle", 24)}
    for name in ("rank", "rate", "ridge"):
        assert len({getattr(each, name) for each in everything}) > 1
    assert all(each.candidates(record) == (each,) for each in everything)
    chosen = RLFT(rank=7, rate="0.1,0.2,0.3").candidates(record)
    assert {(each.rank, each.rate) for each in chosen} == {(7, (0.1, 0.2, 0.3))}


def test_each_stopping_rule_ends_training():
    record, _ = planted(0.5)
    validation = record.known & (np.random.default_rng(0).random(record.known.shape) < 0.2)
    base = {"preset": "paper", "rank": 8, "rate": 0.01, "epochs": 200, "tolerance": 0}

    def curve(**rule):
        return RLFT(**base | rule).fit(record, validation).curve

    assert len(curve(epochs=7)) == 7
    patient = curve(patience=4)
    assert len(patient) - 1 - patient.argmin() == 4
    changes = np.abs(np.diff(curve(tolerance=0.003)))
    assert changes[-1] < 0.003 <= changes[:-1].min()


def test_the_best_epoch_is_kept_and_validation_cells_are_not_learnt():
    record, _ = planted(0.5)
    validation = record.known & (np.random.default_rng(0).random(record.known.shape) < 0.2)
    fitted = RLFT(preset="paper", rank=8, rate=0.01, patience=5).fit(record, validation)
    error = rmse(
        fitted.fill(record).mean, record.values, Record.of(np.where(validation, np.nan, 0))
    )
    assert error == pytest.approx(fitted.curve.min(), rel=1e-4)
    once, spoilt = RLFT(epochs=1), record.with_values(record.values + 9 * validation)
    first, second = (once.fit(each, validation).factors[1] for each in (record, spoilt))
    assert np.array_equal(first, second)


@pytest.mark.parametrize(
    "method", [RLFT(preset="paper", rate=0.005, epochs=60), ALS(layout="runs")]
)
def test_a_step_without_any_reading_lies_between_its_neighbours(method):
    record, _ = planted(0.2)
    estimate = filled(method, record.without((record.elapsed == 100)[:, None]))
    np.testing.assert_allclose(estimate[100], (estimate[99] + estimate[101]) / 2, atol=1e-6)


@pytest.mark.parametrize("method", [ALS, MF])
def test_runs_may_differ_in_length(method):
    record, truth = planted(0.3)
    kept = np.concatenate([np.arange(300) < length for length in (300, 220, 300, 150, 280)])
    bounds = np.cumsum([0, 300, 220, 300, 150, 280])
    record = replace(
        record, values=record.values[kept], elapsed=record.elapsed[kept], bounds=bounds
    )
    assert rmse(filled(method(layout="runs", rank=3), record), truth[kept], record) < NOISE


def test_an_outage_in_vibration_is_filled_from_the_other_sensors():
    site = bridge(2000, runs=1)
    gappy = site.readings.copy()
    gappy[500:700, 1] = gappy[1200:1300, 4] = np.nan
    assert over_linear(RLFT(), Record.of(gappy), site.truth[:, :, 0]) < 0.35


def test_folding_keeps_the_daily_cycle_through_a_week_without_any_reading():
    site = slope(spikes=0)
    gappy = site.readings.to_numpy(copy=True)
    gappy[1000:1168] = np.nan
    crack = filled(RLFT(layout="cycle"), Record.of(gappy, step=3600))[1000:1168, 3]
    truth = site.truth["crackmeter_mm"].to_numpy()[1000:1168]
    assert np.corrcoef(np.diff(crack), np.diff(truth))[0, 1] > 0.9
    assert np.diff(crack).std() == pytest.approx(np.diff(truth).std(), rel=0.3)


def test_a_model_of_windows_fills_other_data_and_one_of_runs_refuses():
    site = bridge(3000, runs=1)
    later = site.readings[2000:].copy()
    later[400:500, 2] = np.nan
    earlier, later = Record.of(site.readings[:2000]), Record.of(later)
    fitted = RLFT().fit(earlier)
    assert fitted.portable
    assert rmse(fitted.fill(later).mean, site.truth[2000:, :, 0], later) < 0.5 * site.truth.std()
    with pytest.raises(InputError, match="another record"):
        RLFT(layout="runs").fit(earlier).fill(later)


def test_no_candidate_depends_on_units_or_cores(monkeypatch):
    record, _ = planted(0.3, shape=(400, 6, 3))
    unit, offset = np.logspace(-6, 4, 6), 1e3 * np.logspace(-6, 4, 6)
    converted = record.with_values(record.values * unit + offset)
    for method in (*RLFT(epochs=10).candidates(record), ALS(epochs=3)):
        monkeypatch.setattr(compute, "cores", lambda: 3)
        expected = filled(method, record)
        monkeypatch.setattr(compute, "cores", lambda: 1)
        assert np.array_equal(filled(method, record), expected)
        np.testing.assert_allclose((filled(method, converted) - offset) / unit, expected, atol=1e-4)


@pytest.mark.parametrize("method", [RLFT, LFT, ALS, MF])
@pytest.mark.parametrize("shape", [(10, 1), (30, 200)])
@pytest.mark.slow
def test_tiny_and_wide_records_get_a_sensible_fill(method, shape):
    truth = np.arange(shape[0])[:, None] + np.random.default_rng(0).normal(0, 0.05, shape)
    gappy = truth.copy()
    gappy[4, ::3] = np.nan
    record = Record.of(gappy)
    for candidate in method(epochs=10).candidates(record):
        if candidate.memory:
            assert rmse(filled(candidate, record), truth, record) < 0.6


@pytest.mark.parametrize(
    "method", [LFT(rate=50), MF(rate=50), RLFT(rate=50), RLFT(layout="runs", rate=0.7, decay=1)]
)
def test_divergence_is_reported_with_its_cause(method):
    with pytest.raises(FitError, match=r"diverged.*rate \S+ is too high"):
        method.fit(planted(0.5)[0])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"rank": 0}, "rank"),
        ({"rate": "1,2"}, "rate"),
        ({"ridge": -1}, "ridge"),
        ({"gamma": 1}, "gamma"),
        ({"standardise": False}, "raw readings"),
        ({"preset": "paper", "memory": 4}, "standardise=true"),
        ({"layout": "delay", "period": 24}, "layout=cycle"),
        ({"layout": "cycle"}, "No cycle stands out"),
        ({"period": 1e9}, "longer than the record"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        RLFT(**settings).fit(planted(0.5)[0])


def test_a_named_variant_is_the_only_candidate_and_labels_are_distinct():
    record, _ = planted(0.5)
    by_label = {each.label: each for each in RLFT().candidates(record)}
    assert len(by_label) == 6
    assert RLFT(variant="firm").candidates(record) == (by_label["rlft/firm"],)


@pytest.mark.slow
def test_with_no_settings_rehearsal_finds_the_model_of_a_planted_array():
    record, truth = planted(0.3, shape=(200, 8, 4))
    result = gapmend.fill(record.values.reshape(4, 200, 8).transpose(1, 2, 0), "rlft", edges=True)
    assert rmse(Record.of(result.data).values, truth, record) < 2 * NOISE
