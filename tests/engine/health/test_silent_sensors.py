"""A sensor that has stopped is told once, with its date."""

import numpy as np
import pytest
from small_sites import waves

import gapmend


def grave(table, site=None, **options):
    return gapmend.fill(table, "linear", site=site, **options).findings.query("severity != 'note'")


@pytest.fixture
def dead():
    table = waves(600)
    table.iloc[500:, 1] = np.nan
    return table


def test_a_dead_sensor_is_one_finding_with_its_date_and_size(dead):
    with pytest.warns(gapmend.FindingsWarning, match="silent"):
        result = gapmend.fill(dead, "linear")
    (told,) = result.findings.to_dict("records")
    assert (told["code"], told["severity"], told["channel"]) == ("silent", "act", "north")
    assert (told["start"], told["end"]) == tuple(dead.index[[500, -1]])
    assert told["size"] == pytest.approx(10 * dead["north"].diff().abs().mean())
    assert "gone silent" in result.summary()
    assert result.gaps["code"].tolist() == ["after_last_reading"]


def test_a_forecast_does_not_hide_it(dead):
    assert "silent" in set(grave(dead, edges=True, max_gap=200)["code"])


def test_a_dead_rain_gauge_is_silent_too(dead):
    findings = gapmend.fill(dead, "linear", site={"channels": {"north": {"kind": "rain"}}}).findings
    assert findings["code"].tolist() == ["silent"]


@pytest.mark.parametrize(
    ("rows", "columns"),
    [(np.s_[-3:], 1), (np.s_[500:], np.s_[:]), (np.s_[:], 1), (np.arange(600) % 24 > 0, 1)],
    ids=["briefly", "with all the others", "never read", "read daily"],
)
def test_other_gaps_at_the_end_are_only_unfilled(rows, columns):
    table = waves(600)
    table.iloc[rows, columns] = np.nan
    codes = set(grave(table, clocks="one")["code"])
    assert "unfilled" in codes
    assert "silent" not in codes


def test_a_vetoed_end_is_accounted_for(dead):
    veto = {"start": "2025-01-21", "channels": "north", "reason": "dry"}
    assert grave(dead, {"veto": [veto]})["code"].tolist() == ["unfilled"]


def test_a_sensor_that_was_removed_is_not_silent(dead):
    assert grave(dead, {"channels": {"north": {"removed": "2025-01-21T19:30"}}}).empty


@pytest.mark.parametrize("code", ["unfilled", "silent"])
def test_either_code_acknowledges_it_up_to_the_end_of_a_period(dead, code):
    site = {"acknowledge": [{"code": code, "end": "2025-01-23", "reason": "repair booked"}]}
    result = gapmend.fill(dead, "linear", site=site)
    assert result.needs_attention
    assert result.between(end="2025-01-23").findings["acknowledged"].tolist() == [True]
    assert result.between(end="2025-01-20").findings.empty


def frozen_creep(sign=1):
    table = waves(600)
    table["north"] = sign * (0.05 * np.arange(600) + np.random.default_rng(0).normal(0, 0.01, 600))
    table.iloc[500:, 1] = table["north"].iloc[500]
    return table


@pytest.mark.parametrize("sign", [1, -1])
def test_a_moving_gauge_that_freezes_does_not_pass_for_a_slope_at_rest(sign):
    table = frozen_creep(sign)
    (told,) = grave(table).query("code == 'silent'").to_dict("records")
    assert (told["channel"], told["severity"]) == ("north", "act")
    assert (told["start"], told["end"]) == tuple(table.index[[500, -1]])


def test_rest_is_no_silence_if_it_is_confirmed_or_a_habit():
    table = frozen_creep()
    confirmed = {"confirm": [{"start": table.index[500].to_pydatetime(), "reason": "pump off"}]}
    assert "silent" not in set(grave(table, confirmed)["code"])
    table.iloc[200:260, 1] = table["north"].iloc[200]
    assert "silent" not in set(grave(table)["code"])
