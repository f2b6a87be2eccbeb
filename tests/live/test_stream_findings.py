"""A stream notices a changed site, and tells of what it finds."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import gapmend
from gapmend import Stream

NAMES, STEP = ["a", "b", "c"], 60
FAULTS = {
    "swapped": lambda rows: rows[:, [1, 0, 2]],
    "reversed": lambda rows: rows * [-1, 1, 1],
    "rescaled": lambda rows: rows * [10, 1, 1],
}


def readings(rows, seed):
    rng = np.random.default_rng(seed)
    driver = lfilter([1], [1, -0.9], rng.standard_normal(rows))
    return driver[:, None] * [1, -0.8, 0.6] + 0.05 * rng.standard_normal((rows, 3))


def lossy(values):
    return np.where(np.random.default_rng(2).random(values.shape) < 0.1, np.nan, values)


@pytest.fixture(scope="module")
def model():
    table = pd.DataFrame(readings(1000, 0), np.arange(1000.0) * STEP, NAMES)
    return gapmend.fit(table, gapmend.methods.Smoother(order=2))


def played(stream, truth):
    """The last word on each filled cell, and the findings as they were delivered."""
    rows = [stream.push(k * STEP, row) for k, row in enumerate(lossy(truth))]
    cells = pd.concat([*(row.updates for row in rows if row.changes), stream.flush()])
    cells = cells.drop_duplicates(["time", "channel"], keep="last").query("flag == 'filled'")
    cells["row"] = (cells["time"] / STEP).round().astype(int)
    real = truth[cells["row"], cells["channel"].map(NAMES.index)]
    cells["inside"] = (cells["lower"] <= real) & (real <= cells["upper"])
    cells["error"] = np.abs(cells["value"] - real)
    return cells, pd.concat([rows[0].findings, *(row.findings for row in rows if row.noted)])


@pytest.mark.parametrize("fault", FAULTS)
def test_a_changed_sensor_is_noticed_and_so_is_its_repair(model, fault):
    truth = readings(1700, 1)
    truth[500:1000] = FAULTS[fault](truth[500:1000])
    cells, told = played(Stream(model, lag=300), truth)
    during, after = cells.query("500 <= row < 1000"), cells.query("row > 1400")
    assert during["inside"].mean() > 0.82
    name = told.query("code == 'model_misfit'")["channel"].iloc[0]
    assert during[during["channel"] == name]["codes"].str.contains("model_misfit").all()
    assert after["error"].mean() < 0.2  # a straight line's is 0.5
    assert not after["codes"].str.contains("model_misfit").any()
    begun, ended = told[told["channel"] == name].query("code == 'model_misfit'").itertuples()
    assert (begun.severity, begun.start, np.isnan(begun.end)) == ("act", ended.start, True)
    assert 240 < begun.start / STEP <= 500
    assert 1000 <= ended.end / STEP < 1400


def test_a_change_just_before_a_flush_is_noticed_the_same_way_each_time(model):
    truth = readings(560, 1)
    truth[460:, 0] *= -1
    (cells, _), (again, _) = (played(stream := Stream(model), truth) for _ in range(2))
    assert cells.query("row >= 460")["inside"].mean() > 0.75  # of 35 cells
    lasting = stream.findings.query("code == 'model_misfit' and end.isna()")
    assert "a" in set(lasting["channel"])
    pd.testing.assert_frame_equal(cells, again)


def test_an_unchanged_site_has_no_misfit_and_few_checks(model, monkeypatch):
    from gapmend.live.stream import drift_watch

    checks, check = [], drift_watch.checked_for_drift
    monkeypatch.setattr(
        drift_watch, "checked_for_drift", lambda *given: checks.append(1) or check(*given)
    )
    cells, told = played(Stream(model), readings(2000, 1))
    assert "model_misfit" not in set(told["code"])
    assert cells["inside"].mean() == pytest.approx(0.9, abs=0.05)
    assert 1 <= len(checks) <= 6


def stepped():
    """Row 40 is lost at a trigger level, and the level jumps after row 59."""
    values = np.random.default_rng(0).standard_normal(100) / 100
    values[60:] += 5
    values[39:42] = -0.01, np.nan, 0.01
    return values


def test_a_jump_is_told_once_and_a_cell_carries_its_gaps_findings():
    stream = Stream(step="1min", lag=4, refit=False, site={"channels": {"0": {"triggers": [0]}}})
    assert stream.findings.empty
    times = pd.date_range("2024-05-01", periods=100, freq="min", tz="Europe/Zurich")
    rows = [stream.push(time, [x]) for time, x in zip(times, stepped(), strict=True)]
    told = pd.concat([row.findings for row in rows if row.noted], ignore_index=True)
    assert " ".join(told) == "code severity channel start end size message acknowledged"
    told, kept = (t[~t["message"].str.endswith("a reading.")] for t in (told, stream.findings))
    pd.testing.assert_frame_equal(told.reset_index(drop=True), kept.reset_index(drop=True))
    (jump,), (trigger,) = (told[told["code"] == code].itertuples() for code in ("jump", "trigger"))
    assert (jump.start, jump.end, jump.size) == (times[59], times[60], pytest.approx(5, abs=0.1))
    updates = pd.concat([row.updates for row in rows if row.changes])
    (cell,) = updates.query("flag == 'filled'").itertuples()
    assert (trigger.start, trigger.end) == (cell.time, times[40])
    assert "trigger" in cell.codes.split()
    assert trigger.message in cell.warning


def acknowledging(tmp_path, entry):
    text = f'[read]\ntimezone = "Europe/Zurich"\n[[acknowledge]]\nreason = "Reset"\n{entry}'
    (tmp_path / "site.toml").write_text(text, "utf-8")
    return Stream(channels=["a"], step=STEP, lag=4, refit=False, site=tmp_path / "site.toml")


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ('code = "jump"', True),
        ('code = "unfilled"', False),
        ("time = 2024-05-01T13:00:00", True),
        ("time = 2024-05-01T11:00:00Z", True),
        ("time = 2024-05-01T11:00:00", False),
    ],
)
def test_the_site_file_acknowledges_findings_by_the_sites_clock(tmp_path, entry, expected):
    stream = acknowledging(tmp_path, entry)
    values = np.random.default_rng(0).standard_normal(100) / 100 + 5 * (np.arange(100) >= 60)
    times = pd.date_range("2024-05-01 10:00", periods=100, freq="min", tz="UTC")
    rows = [stream.push(time, [value]) for time, value in zip(times, values, strict=True)]
    told = pd.concat([row.findings for row in rows if row.noted])
    for table in (told, stream.findings):
        assert table[["code", "acknowledged"]].to_numpy().tolist() == [["jump", expected]]


def test_an_acknowledgement_in_another_kind_of_time_is_refused_at_once(tmp_path):
    with pytest.raises(gapmend.InputError, match="times are seconds"):
        acknowledging(tmp_path, "time = 2024-05-01T11:00:00").push(0, [1.0])
