"""A sensor that leaves its neighbours is named, with the date and size; others are left alone."""

import numpy as np
import pandas as pd
import pytest

import gapmend

ROWS = 1200


def gauges(width=4, seed=0, rows=ROWS):
    """They follow the same weather, each with noise of 0.1."""
    rng, hours = np.random.default_rng(seed), np.arange(rows)
    weather = 2 * np.sin(2 * np.pi * hours / 24) + 0.2 * rng.normal(size=rows).cumsum()
    values = np.outer(weather, 1 + 0.2 * np.arange(width)) + rng.normal(0, 0.1, (rows, width))
    times = pd.date_range("2025-01-01", periods=rows, freq="h", name="time")
    return pd.DataFrame(values, times, list("abcdef"[:width]))


def ramp(start, stop, rows=ROWS):
    return np.interp(np.arange(rows), [start, stop], [0, 1])


def drifts(table, site=None):
    return gapmend.fill(table, "linear", site=site).findings.query("code == 'drift'")


@pytest.fixture
def drifting():
    table = gauges()
    table["b"] -= 0.8 * ramp(800, 1100)
    return table


def test_the_one_that_left_is_named_with_its_date_and_size(drifting):
    result = gapmend.fill(drifting, "linear")
    (told,) = result.findings.to_dict("records")
    assert (told["code"], told["severity"], told["channel"]) == ("drift", "check", "b")
    assert abs(told["start"] - drifting.index[800]) < pd.Timedelta("30h")
    assert (told["end"], told["size"]) == (drifting.index[-1], pytest.approx(-0.8, rel=0.1))
    assert "either a fault or real movement: the data cannot tell which" in result.summary()
    assert result.needs_attention


def test_order_unit_and_offset_do_not_matter(drifting):
    usual, other = drifts(drifting), drifts(drifting[list("dbca")] * [2, 1e-6, -3, 1e5] + 40)
    assert other["size"].item() == pytest.approx(1e-6 * usual["size"].item())
    pd.testing.assert_frame_equal(other.drop(columns="size"), usual.drop(columns="size"))


def test_gaps_spikes_a_dead_neighbour_and_a_copy_do_not_hide_it(drifting):
    table = drifting.mask(np.random.default_rng(1).random(drifting.shape) < 0.15)
    table.iloc[600:, 3] = table.iloc[200:300, 0] = np.nan
    table.iloc[400:404, 1] = 9999
    found = drifts(table.assign(inches=table["b"] / 25.4))
    assert {name for each in found["channel"] for name in each.split(", ")} == {"b", "inches"}


def test_of_two_that_part_both_are_named_in_one_finding(drifting):
    found = drifts(drifting[["a", "b"]])
    told = found.query("severity == 'check'").squeeze()
    assert sorted(told["channel"].split(", ")) == ["a", "b"]
    assert "either may have left" in told["message"]
    assert found.query("channel == 'b'")["size"].item() == pytest.approx(-0.8, rel=0.15)


def test_a_covariate_is_a_neighbour_and_gets_no_finding(drifting):
    def told(own, others):
        findings = gapmend.fill(drifting[own], "linear", covariates=[drifting[others]]).findings
        return findings.query("code == 'drift'")["channel"].tolist()

    assert told(["b"], ["a", "c", "d"]) == ["b"]
    assert told(["a"], ["b", "c", "d"]) == []


def test_a_departure_that_comes_back_ends():
    table = gauges()
    table["c"] += 3 * (ramp(500, 520) - ramp(560, 580))
    told = drifts(table).squeeze()
    assert (told["channel"], told["size"]) == ("c", pytest.approx(3, rel=0.1))
    assert table.index[490] < told["start"] < table.index[515]
    assert table.index[565] < told["end"] < table.index[595]


@pytest.mark.parametrize(("size", "declared"), [(40, False), (40, True), (1, True)])
def test_a_jump_or_a_declared_event_is_no_drift(size, declared):
    table = gauges()
    table.iloc[700:, 1] += size
    event = {"time": str(table.index[700]), "channels": "b", "reason": "re-zeroed"}
    findings = gapmend.fill(table, "linear", site={"event": [event] * declared}).findings
    assert findings["code"].tolist() == ["jump"] * (not declared)


def test_a_declared_repair_ends_it():
    table = gauges()
    table["b"] += 1.5 * ramp(400, 800) * (np.arange(ROWS) < 800)
    event = {"time": str(table.index[800]), "channels": "b", "reason": "recalibrated"}
    told = drifts(table, {"event": [event]}).squeeze()
    assert (told["channel"], told["size"]) == ("b", pytest.approx(1.5, rel=0.1))
    assert abs(told["end"] - table.index[800]) < pd.Timedelta("6h")


@pytest.mark.parametrize("habit", [3 * ramp(0, ROWS), 3 * np.exp(-np.arange(ROWS) / 150)])
def test_creep_or_settling_from_the_start_is_no_drift_and_hides_none(habit):
    table = gauges()
    table["a"] += habit
    assert drifts(table).empty
    table["a"] += ramp(900, 1100)
    assert drifts(table)["channel"].tolist() == ["a"]


def test_what_all_the_channels_do_together_is_no_drift():
    assert drifts(gauges() + np.outer(5 * ramp(800, 1000), [1, 1.2, 1.4, 1.6])).empty


def test_a_movement_is_no_drift_if_a_neighbour_that_later_died_shared_it():
    table = gauges(3)
    table["c"] += np.random.default_rng(5).normal(0, 2, ROWS)  # it follows only loosely
    table[["a", "b"]] += np.outer(30 * ramp(500, 600), [1, 1.2])
    site = {"channels": {"c": {"kind": "covariate"}}}
    assert drifts(table.assign(b=table["b"][:900]), site).empty
    assert drifts(table.drop(columns="b"), site)["channel"].tolist() == ["a"]


def test_independent_random_walks_and_vibration_raise_none(drifting):
    assert drifts(np.random.default_rng(0).normal(size=(ROWS, 30)).cumsum(axis=0)).empty
    assert drifts(drifting.set_axis(pd.Index(np.arange(ROWS) / 100, name="time"))).empty


def test_it_is_told_in_the_periods_that_it_touches_until_acknowledged(drifting):
    site = {"acknowledge": [{"code": "drift", "end": "2025-02-14", "reason": "being watched"}]}
    result = gapmend.fill(drifting, "linear", site=site)
    assert result.between(end="2025-01-28").findings.empty
    assert result.between("2025-02-08", "2025-02-14").findings["acknowledged"].tolist() == [True]
    assert result.between("2025-02-15").needs_attention


def test_a_drift_within_the_tolerance_is_a_note(drifting):
    assert drifts(drifting, {"channels": {"b": {"tolerance": 2}}})["severity"].tolist() == ["note"]


def test_a_saved_model_finds_it_too(drifting):
    findings = gapmend.fit(gauges(seed=1), "linear").fill(drifting).findings
    assert findings.query("code == 'drift'")["channel"].tolist() == ["b"]
