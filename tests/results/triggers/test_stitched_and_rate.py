"""Triggers on the stitched value and on the rate."""

import numpy as np
import pandas as pd
import pytest

import gapmend

TIMES = pd.date_range("2025-01-01", periods=300, freq="D")
RESET = {"time": TIMES[150].date(), "reason": "re-zeroed"}
FAST = {"name": "fast", "above": 0.6, "on": "rate", "over": "10D"}


def slope(reset=True):
    """0.2 a day, but 1 a day in rows 200 to 219. It is re-zeroed from 30."""
    rows = np.arange(len(TIMES))
    moved = 0.2 * rows + 0.8 * (rows - 199).clip(0, 20) - 30 * reset * (rows >= 150)
    return pd.DataFrame({"x": moved + np.random.default_rng(0).normal(0, 0.01, len(rows))}, TIMES)


def fill(table, trigger, channel=None, **site):
    channels = {"x": {"triggers": [trigger]} | (channel or {})}
    return gapmend.fill(table, "linear", site={"channels": channels, **site})


def measured(result):
    return result.exceedances.query("probability == 1")[["start", "end"]].to_numpy(object).tolist()


@pytest.mark.parametrize("event", [RESET, RESET | {"offset": -30}])
def test_the_stitched_value_passes_what_no_reading_does(event):
    assert fill(slope(), {"above": 60.1}, event=[event]).exceedances.empty
    result = fill(slope(), {"above": 60.1, "on": "stitched"}, event=[event])
    assert measured(result) == [[pytest.approx(TIMES[221], abs=pd.Timedelta("1D")), TIMES[-1]]]
    assert result.exceedances["peak"].max() == pytest.approx(75.8, abs=0.1)
    assert measured(result.between(TIMES[250].date())) == [[TIMES[250], TIMES[-1]]]


def test_a_passing_within_the_doubt_about_an_offset_is_not_measured():
    table = slope() + np.random.default_rng(1).normal(0, 0.3, (len(TIMES), 1))
    table.iloc[250:] = table.iloc[249]
    table.iloc[250:] += np.random.default_rng(2).normal(0, 0.001, (50, 1))
    confirm = [{"start": TIMES[240].date(), "reason": "it has come to rest"}]
    rest = fill(table, {"above": 99}, event=[RESET], confirm=confirm).stitched().data["x"].max()
    result = fill(table, {"above": rest - 0.01, "on": "stitched"}, event=[RESET], confirm=confirm)
    assert 0.4 < result.exceedances["probability"].item() < 0.8
    assert "may have been passed" in result.warnings[0]


def test_a_rate_is_per_day_skips_resets_and_looks_back_before_a_period():
    result = fill(slope(), FAST | {"above": 0.65}, event=[RESET])
    assert measured(result) == [[TIMES[205], TIMES[223]]]
    assert result.exceedances["peak"].max() == pytest.approx(1, abs=0.01)
    assert measured(result.between(TIMES[207].date())) == [[TIMES[207], TIMES[223]]]
    assert measured(fill(slope(), FAST | {"above": None, "below": 0}, event=[RESET])) == []


def test_a_rate_that_rests_on_an_estimate_is_not_measured():
    table = slope(reset=False)
    table.iloc[200:222] = np.nan
    found = fill(table, FAST | {"above": 0.85}).exceedances.dropna()
    assert len(found)
    assert 0.5 < found["probability"].max() < 1


def test_a_record_too_short_for_a_rate_says_that_it_is_not_known():
    result = fill(slope(reset=False), FAST | {"over": "2y"})
    assert result.exceedances[["start", "end"]].to_numpy(object).tolist() == [[TIMES[0], TIMES[-1]]]
    assert "not known" in result.summary()


def test_nothing_is_unknown_outside_a_sensors_service():
    table = slope(reset=False)
    table.iloc[:100] = np.nan
    assert len(fill(table.assign(y=1), {"above": 99}).exceedances) == 1
    service = {"installed": TIMES[100].date()}
    assert fill(table.assign(y=1), {"above": 99}, service).exceedances.empty


def test_a_models_stitched_trigger_is_doubted_without_the_site_file():
    times = pd.date_range("2024-01-01", periods=200, freq="h", name="time")
    creep = pd.DataFrame({"crack": np.arange(200) % 100 / 10}, times)
    site = {
        "channels": {"crack": {"triggers": [{"above": 15, "on": "stitched"}]}},
        "event": [{"time": str(times[100]), "reason": "re-zeroed"}],
    }
    model = gapmend.fit(creep, "linear", site=site)
    informed, blind = model.fill(creep, site=site), model.fill(creep)
    assert informed.exceedances["probability"].max() == 1
    assert blind.exceedances.empty
    assert "doubtful_trigger" not in informed.findings["code"].tolist()
    assert "doubtful_trigger" in blind.findings.query("severity == 'check'")["code"].tolist()
