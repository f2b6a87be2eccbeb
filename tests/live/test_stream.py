import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend import InputError, Stream
from gapmend.simulation import bridge, with_outages

STEP = 0.01
NAMES = ["a", "b", "c", "d"]


@pytest.fixture(scope="module")
def whole():
    return bridge(6000, 4, 1).table().set_axis(NAMES, axis=1)


@pytest.fixture(scope="module")
def model(whole):
    return gapmend.fit(whole.iloc[:2000], gapmend.methods.Smoother(order=8))


@pytest.fixture(scope="module")
def truth(whole):
    return whole.to_numpy()[2000:]


@pytest.fixture(scope="module")
def gappy(truth):
    lossy = with_outages(
        pd.DataFrame(truth), lost=0.1, sensor_outages=60, logger_outages=20, longest=24
    )
    return lossy.reindex(range(len(truth))).to_numpy()


def played(stream, values):
    """Rows × (value, lower, upper) × channels, and the last word on each cell."""
    rows = [stream.push(number * stream.step, row) for number, row in enumerate(values)]
    updates = pd.concat([*(row.updates for row in rows if row.changes), stream.flush()])
    updates["row"] = (updates["time"] / stream.step).round().astype(int)
    found = np.array([[row.data, row.lower, row.upper] for row in rows])
    return found, updates.drop_duplicates(["row", "channel"], keep="last")


def plain(**settings):
    return Stream(channels=["a", "b"], step=1, refit=False, **settings)


def walk(rows, seed=0):
    return np.random.default_rng(seed).standard_normal((rows, 2)).cumsum(axis=0)


def test_a_provisional_estimate_never_depends_on_later_rows(model, gappy):
    other = gappy[:900].copy()
    other[600:] = 5 * other[600:] + 1
    first, second = (played(Stream(model, lag=40), each)[0] for each in (gappy[:900], other))
    assert np.array_equal(first[:600], second[:600], equal_nan=True)
    assert not np.allclose(first[600:], second[600:], equal_nan=True)


@pytest.mark.parametrize("level", [0.7, 0.9])
def test_provisional_estimates_beat_the_last_value_inside_honest_intervals(
    model, gappy, truth, level
):
    value, lower, upper = played(Stream(model, level=level), gappy)[0].transpose(1, 0, 2)
    lost, held = np.isnan(gappy), pd.DataFrame(gappy).ffill().to_numpy()
    assert np.array_equal(value[~lost], truth[~lost])
    assert np.abs(value - truth)[lost].mean() < 0.4 * np.abs(held - truth)[lost].mean()
    deep = lost & np.roll(lost, 1, axis=0) & np.roll(lost, 2, axis=0)
    for cells in (lost & ~deep, deep):
        assert ((lower <= truth) & (truth <= upper))[cells].mean() == pytest.approx(level, abs=0.06)


def test_revisions_match_fill_with_the_same_model(model, gappy):
    _, updates = played(Stream(model), gappy)
    result = model.fill(pd.DataFrame(gappy, np.arange(len(gappy)) * STEP, NAMES))
    assert len(updates) == np.isnan(gappy).sum()
    assert set(updates["flag"]) == {"filled"}
    cells = (updates["row"], updates["channel"].map(NAMES.index))
    for name, table in (("value", result.data), ("lower", result.lower), ("upper", result.upper)):
        apart = np.abs(updates[name] - table.to_numpy()[cells]) / np.nanstd(gappy, axis=0)[cells[1]]
        assert apart.max() < (0.01 if name == "value" else 0.1)


@pytest.mark.parametrize("lag", [0, 1, 5, 30])
def test_a_gap_is_revised_within_the_lag_of_its_end(lag):
    for end in range(40, 43):
        stream, values = plain(lag=lag), walk(end + lag + 1)
        values[end - 2 : end, 0] = np.nan
        told = [n for n, row in enumerate(values) if stream.push(n, row).changes]
        assert len(told) == 1
        assert end + lag // 2 <= told[0] <= end + lag


@pytest.mark.parametrize("fault", [[5.0], [-9999.0] * 6, [3.0, -4.0]])
def test_a_spike_does_not_poison_later_estimates(model, gappy, truth, fault):
    clean = gappy[:800].copy()
    after = 600 + len(fault)
    clean[600:after, 0] = clean[after : after + 3, :2] = np.nan
    spiked = clean.copy()
    spiked[600:after, 0] = fault
    (expected, _), (found, updates) = (played(Stream(model), each) for each in (clean, spiked))
    assert np.array_equal(found[600:after, 0, 0], fault)
    assert np.abs(found[after:, 0] - expected[after:, 0]).max() < 0.02 * truth.std()
    assert found[after, 1, 0] < fault[-1] < found[after, 2, 0]  # it might yet be real
    assert list(updates.query("flag == 'suspect'")["row"]) == list(range(600, after))


def test_a_long_fault_in_a_rain_gauge_spares_the_other_channels(model, gappy, truth):
    faulty, site = gappy[:700].copy(), {"channels": {"a": {"kind": "rain"}}}
    faulty[600:620, 0] = 9999
    found = played(Stream(model, site=site), faulty)[0]
    assert np.abs(found[600:, 0, 1:] - truth[600:700, 1:]).max() < 3 * truth.std()


def test_a_jump_in_level_is_followed_and_spares_the_other_channels(model, gappy, truth):
    jump = np.zeros((800, 4))
    jump[500:, 0] = 10
    found = played(Stream(model), gappy[:800] + jump)[0][:, 0]
    usual = played(Stream(model), gappy[:800])[0][:, 0]
    errors = [np.abs(each - truth[:800])[520:].mean() for each in (found - jump, usual)]
    assert errors[0] < 1.5 * errors[1]


def test_a_slope_that_began_to_creep_after_the_fit_does_not_look_at_rest():
    rng = np.random.default_rng(0)
    values = walk(1500) / 50 + rng.standard_normal((1500, 2)) / 50
    values[800:] += np.arange(700)[:, None] / 50
    gappy = values[800:].copy()
    gappy[-20:] = np.nan
    value, lower, upper = played(Stream(gapmend.fit(values[:800], "smoother")), gappy)[0][-1]
    assert np.mean(value - gappy[-21]) > 0.1  # it moves by about 0.4, and the bare model by 0
    assert ((lower < values[-1]) & (values[-1] < upper)).all()


def test_a_movement_that_runs_away_is_followed():
    values = walk(240) / 100
    values[200:, 0] += 1.3 ** np.arange(40)
    values[-1] = np.nan
    assert played(plain(), values)[0][-1, 0, 0] == values[-2, 0]


def test_past_max_gap_estimates_stop_and_the_channel_is_silent():
    stream, values = plain(max_gap="3s", lag=4), walk(60)
    values[30:50, 1] = np.nan
    flags, silent, updates = [], [], []
    for number, readings in enumerate(values):
        row = stream.push(number, readings)
        flags.append(row.flags[1])
        silent.append(stream.silent == ["b"])
        updates += [(change.row, change.flag, change.reason[:6]) for change in row.changes]
    assert flags[29:35] == ["measured", *["provisional"] * 3, "missing", "missing"]
    assert np.flatnonzero(silent).tolist() == list(range(33, 50))
    withdrawn = [(number, "missing", "longer") for number in (30, 31, 32)]
    assert [each[:2] for each in updates[1:]] == [each[:2] for each in withdrawn]
    assert updates[0] == (33, "missing", "silent")


def test_rows_that_never_came_are_estimated_when_time_moves_on():
    stream, values = plain(), walk(30)
    played(stream, values)
    updates = stream.push(32, {}).updates
    assert updates["time"].tolist() == [30, 30, 31, 31]
    assert set(updates["flag"]) == {"provisional"}
    assert updates["value"].tolist() == 2 * values[-1].tolist()


def test_a_late_reading_replaces_its_estimate_and_a_repeat_changes_nothing():
    stream, values = plain(lag=4), walk(60)
    values[20:23, 0] = np.nan
    played(stream, values)
    late = values[19, 0] + 1
    assert stream.push(21, {"a": late}).data == {"a": late, "b": values[21, 1]}
    assert stream.push(21, {"a": 0.0}).data["a"] == late
    revised = stream.flush()
    assert revised["time"].tolist() == [20, 22]
    assert revised["value"].tolist() == pytest.approx([late - 0.5, (late + values[23, 0]) / 2])
    assert stream.counts == {"late": 1, "repeated": 1}


def test_late_readings_that_split_a_long_gap_get_it_filled():
    stream, values = plain(lag=4, max_gap=3), walk(80)
    kept, values[20:27, 0] = values[23, 0], np.nan
    assert "filled" not in set(played(stream, values)[1]["flag"])
    stream.push(23, {"a": kept})
    assert stream.flush().query("flag == 'filled'")["time"].tolist() == [20, 21, 22, 24, 25, 26]


def test_moments_within_a_step_share_a_row():
    stream, start = Stream(channels=["a", "b"], step="10min"), pd.Timestamp("2024-03-01 09:00Z")
    stream.push(start, {"a": 1, "b": 2})
    stream.push("2024-03-01T09:09:58Z", {"a": 3})
    row = stream.push("2024-03-01T10:17:00+01:00", {"b": 4})
    assert (row.time, row.data) == (start + pd.Timedelta("10min"), {"a": 3, "b": 4})


def test_a_row_comes_back_in_the_type_that_was_pushed():
    stream = plain()
    played(stream, walk(20))
    last = walk(20)[-1, 0]
    assert stream.push(20, {"a": None, "b": 1}).flags == {"a": "provisional", "b": "measured"}
    series = stream.push(21, pd.Series({"b": 2.0, "a": np.nan}, name="now")).data
    pd.testing.assert_series_equal(series, pd.Series({"a": last, "b": 2.0}, name="now"))
    assert stream.push(22, [None, 3]).data.tolist() == [last, 3]


def test_one_wrong_date_does_not_carry_the_stream_off():
    stream = plain()
    played(stream, walk(20))
    stream.push(1e9, [1, 2])
    assert list(stream.push(20, [np.nan, 0]).flags) == ["provisional", "measured"]
    assert stream.counts["far in the future"] == 2
    stream.push(1e9, [1, 2])
    assert stream.push(1e9 + 1, [3, 4]).time == 1e9 + 1
    assert stream.push(1e9, {}).data == {"a": 1, "b": 2}


def test_channel_kinds_and_limits_hold():
    kinds = {"wind": {"kind": "angle"}, "rain": {"kind": "rain"}, "depth": {"minimum": 0}}
    site = {"channels": kinds | {"tilt": {"tolerance": 1e-3}}}
    stream = Stream(channels=["wind", "rain", "depth", "tilt"], step=1, refit=False, site=site)
    for number, (a, b) in enumerate(np.random.default_rng(0).random((60, 2))):
        stream.push(number, [(358 + 4 * a) % 360, b, b**4, a])
    stream.push(60, [359.5, 0, -9999, 0])
    row = stream.push(61, [None] * 4)
    assert list(row.flags) == ["provisional", "missing", "provisional", "missing"]
    assert row.data[0] == pytest.approx(359.5)
    assert row.upper[0] - row.lower[0] < 20
    assert (row.data[2], row.lower[2]) == (b**4, 0)


def test_a_cycle_is_carried_through_a_gap():
    hours = np.arange(1500)
    values = 5 * np.sin(hours * np.pi / 24)[:, None] * [1, -1] + walk(1500) / 20
    model = gapmend.fit(values[:1000], gapmend.methods.Smoother(order=2))
    assert Stream(model)._engine.model.blend.context > 500
    gappy = values[1000:].copy()
    gappy[-30:] = np.nan
    assert (
        np.abs(played(Stream(model), gappy)[0][:, 0] - values[1000:]).max() < 2
    )  # of a swing of 10


def test_any_other_model_serves_by_its_own_fill(whole, gappy):
    model = gapmend.fit(whole.iloc[:600], gapmend.methods.RLFT(rank=3, epochs=3))
    values = whole.to_numpy()[2000:2100].copy()
    values[-2:, 1] = np.nan
    table = pd.DataFrame(values, np.arange(100) * STEP, NAMES)
    expected = model.fill(table, edges=True)
    found = played(Stream(model), values)[0][-1]
    assert found == pytest.approx(
        np.array([t.iloc[-1] for t in (expected.data, expected.lower, expected.upper)])
    )


def test_it_warms_up_by_itself_in_another_process_while_pushes_go_on(gappy, truth):
    stream = Stream(step=STEP, method="smoother")
    played(stream, gappy[:129])
    assert not stream._engine.model.members
    assert stream.push(129 * STEP, [None] * 4).flags.tolist() == ["provisional"] * 4
    stream._engine.await_fit()
    assert list(stream._engine.model.members) == ["smoother"]


def test_it_refits_on_drift_and_on_schedule_and_not_otherwise():
    def record(frequencies, seed):
        return bridge(1100, 3, 1, frequencies=frequencies, seed=seed).readings[:, :, 0]

    model = gapmend.fit(record((2.1, 7.9), 0), gapmend.methods.Smoother(order=6))
    same, changed = record((2.1, 7.9), 1), record((4.0, 13.0, 21.0), 1)
    for values, refit, fits in (
        (same, True, 0),
        (changed, True, 1),
        (same, 1050, 1),
        (changed, None, 0),
    ):
        played(stream := Stream(model, refit=refit, wait=True), values)
        assert stream.counts["fits"] == fits


def test_a_channel_that_comes_to_life_is_taken_into_the_model():
    values = walk(1400)
    values[:300, 1] = np.nan
    stream = Stream(gapmend.fit(values[:300], "linear"), refit=True, wait=True)
    assert stream._engine.model.columns.tolist() == [0]
    played(stream, values[300:])
    assert sorted(stream._engine.model.columns) == [0, 1]


def test_memory_does_not_grow(model, gappy):
    stream, sizes = Stream(model, history=100, lag=200, max_gap=30), []
    tracemalloc.start()
    for number, row in enumerate(gappy[:3000], 1):
        stream.push(number * STEP, row)
        if number % 1500 == 0:
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] - sizes[0] < 30_000  # a row of floats for each push would be 48,000


def test_it_needs_no_extra():
    code = (
        "import gapmend, sys; gapmend.Stream(step=1).push(0, [1]); "
        "assert not {'torch', 'paho', 'sqlalchemy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("time", "readings", "message"),
    [
        (1, {"c": 1}, "no channel 'c'"),
        (1, [1, 2, 3], "A row has 2 readings"),
        (1, ["high", 2], "Readings are numbers"),
        (1, [np.inf, 2], "reading of a is inf"),
        ("2024-01-01", [1, 2], "times are seconds"),
        ("03/04/2024", [1, 2], "is no time"),
        (np.nan, [1, 2], "is no time"),
    ],
)
def test_a_bad_push_is_refused_and_changes_nothing(time, readings, message):
    stream = plain()
    stream.push(0, [1, 2])
    with pytest.raises(InputError, match=message):
        stream.push(time, readings)
    assert stream.push(1, [3, 4]).data.tolist() == [3, 4]


def test_bad_settings_are_refused(model):
    for settings, message in (
        ({}, "needs its step"),
        ({"step": "soon"}, "step is a number"),
        ({"model": model, "step": "1s"}, "fitted to readings every 10 ms"),
        ({"model": model, "max_gap": "400d"}, "Shorten"),
        ({"step": 1, "channels": ["a", "a"]}, "its own name"),
    ):
        with pytest.raises(InputError, match=message):
            Stream(**settings)


def test_a_stream_reads_names_and_missing_marks_as_fill_does():
    stream = Stream(step="1h", site={"read": {"missing": [-9999]}})
    for k, time in enumerate(pd.date_range("2024-01-01", periods=40, freq="h")):
        stream.push(time, {"rain": k % 3, "wind direction": (358 + k % 2 * 4) % 360, "x": k / 10})
    row = stream.push(time + pd.Timedelta("1h"), {"x": -9999})
    assert row.flags == {"rain": "missing", "wind direction": "provisional", "x": "provisional"}
    assert row.upper["wind direction"] - row.lower["wind direction"] < 90
    assert row.data["x"] == 3.9


def test_a_late_first_push_costs_no_later_reading():
    stream, rng = Stream(step=600), np.random.default_rng(0)
    times = np.append(70, 600 * np.arange(1, 100) + rng.uniform(-30, 30, 99))
    assert [stream.push(time, [k]).data[0] for k, time in enumerate(times)] == list(range(100))
    assert stream.push(times[-1], [99]).number == 99


def test_a_settlement_that_counts_down_is_not_held_above_its_last_reading():
    stream = Stream(step=1, site={"channels": {"0": {"kind": "cumulative"}}})
    for k in range(60):
        stream.push(k, [-0.1 * k])
    row = stream.push(60, [None])
    assert row.lower[0] < -6 < row.upper[0] <= -5.9


def test_a_network_that_reads_the_time_of_day_can_serve_a_stream():
    pytest.importorskip("torch")
    times = pd.date_range("2024-01-01", periods=300, freq="h")
    table = pd.DataFrame({"a": np.sin(np.arange(300) * np.pi / 12)}, times).round(3)
    model = gapmend.fit(table[:200], gapmend.methods.LSTM(epochs=1, steps=2))
    stream = Stream(model)
    for time, row in table[200:-1].iterrows():
        stream.push(time, row)
    assert stream.push(times[-1], {}).flags == {"a": "provisional"}
