"""Outside a sensor's dates in service, nothing counts as lost."""

import numpy as np
import pandas as pd
import pytest

import gapmend

pytestmark = pytest.mark.filterwarnings("ignore::gapmend.FindingsWarning")
TIMES = pd.date_range("2024-03-01", periods=720, freq="h", name="time")
DATES = {"installed": "2024-03-05", "removed": "2024-03-25"}


def filled(first="2024-03-05 14:00", last="2024-03-25 09:00", stray=(), dates=DATES, **options):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(720, 2)).cumsum(axis=0), TIMES)
    table.columns = ["tilt", "temp"]
    table["tilt"] = table["tilt"].where(((first <= TIMES) & (last >= TIMES)) | TIMES.isin(stray))
    return gapmend.fill(table, "linear", site={"channels": {"tilt": dates}}, **options)


@pytest.mark.parametrize("edges", [False, True])
def test_empty_cells_outside_the_dates_are_no_gaps(edges):
    result = filled(edges=edges, max_gap=500)
    assert result.gaps.empty
    assert result.findings.empty
    assert result.channels[["missing", "availability"]].to_numpy().tolist() == [[0, 1], [0, 1]]
    assert result.data["tilt"].isna().sum() == len(result.estimates) == 244
    assert result.estimates["reason"].iloc[0] == "not in service: installed 2024-03-05"
    days = result.aggregate("1D", "sum").query("channel == 'tilt'")
    assert (len(days), days["value"].isna().sum(), days["measured"].min()) == (21, 0, 1)
    assert result.aggregate("1MS", "change")["value"][0] == result.channels["net_change"][0]


def test_a_sensor_that_died_before_it_was_removed_lost_that_time():
    result = filled(last="2024-03-20 23:00")
    assert result.gaps[["end", "steps"]].to_numpy().tolist() == [[TIMES[575], 96]]
    assert result.channels["availability"][0] == pytest.approx(370 / 466)
    assert result.needs_attention


def test_readings_outside_the_dates_are_kept_but_not_used():
    result = filled(stray=TIMES[[3, 700]])
    assert result.flags["tilt"].iloc[[3, 700]].tolist() == ["suspect"] * 2
    assert result.data["tilt"].count() == 478
    assert result.channels["availability"][0] == 1
    assert result.channels["net_change"][0] == filled().channels["net_change"][0]
    assert set(result.findings["severity"]) == {"note"}


def test_a_silent_logger_costs_a_removed_sensor_nothing():
    availability = filled().between("2024-03-20", "2024-04-10").channels["availability"]
    assert availability.tolist() == pytest.approx([1, 0.5])


def test_dates_in_the_wrong_order_are_refused():
    with pytest.raises(gapmend.InputError, match="removed before it is installed"):
        filled(dates={"installed": "2024-03-25", "removed": "2024-03-05"})
