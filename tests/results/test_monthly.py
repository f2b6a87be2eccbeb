import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logger_files import run
from small_sites import waves

import gapmend

WHOLE = waves(24 * 59)  # January and February


def gappy(table=WHOLE):
    table = table.copy()
    table.loc["2025-01-10 03:00":"2025-01-10 07:00", "east"] = np.nan
    table.loc["2025-01-31 22:00":"2025-02-01 02:00", "north"] = np.nan
    return table


def fill(table, name, *options):
    table.to_csv(f"{name}.csv")
    return run("fill", f"{name}.csv", "--method", "smoother", "--set", "order=4", *options)


def estimates(name):
    return pd.read_csv(f"{name}.filled.estimates.csv").set_index(["channel", "time"])


def warnings(name):
    return " ".join(json.loads(Path(f"{name}.filled.run.json").read_text())["warnings"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_period_is_cut_from_the_fit_on_all_history():
    whole = gapmend.fill(gappy(), "pchip")
    february = whole.between("2025-02", "2025-02")
    pd.testing.assert_frame_equal(february.data, whole.data.loc["2025-02"], check_freq=False)
    assert february.gaps[["channel", "steps", "flag"]].to_numpy().tolist() == [
        ["north", 3, "filled"]
    ]
    assert february.channels["availability"].tolist() == [1, 669 / 672, 1]


def test_a_period_of_an_array_is_counted_in_steps():
    values = WHOLE.to_numpy()
    np.testing.assert_array_equal(gapmend.fill(values).between(10, 20).data, values[10:21])


def test_the_files_hold_the_period_and_a_date_is_its_whole_day():
    assert fill(gappy(), "site", "--from", "2025-01-10", "--to", "2025-01-11") == 0
    lines = Path("site.filled.csv").read_text().splitlines()
    assert len(lines) == 1 + 48
    assert lines[-1] in Path("site.csv").read_text()
    assert lines[-1].startswith("2025-01-11 23:00")
    assert len(estimates("site")) == 5


def test_a_dead_logger_is_not_fully_available():
    result = gapmend.fill(WHOLE[:"2025-02-07"], "linear").between("2025-02", "2025-02")
    assert result.channels["availability"].tolist() == [0.25] * 3
    assert "may be dead" in result.warnings[0]
    assert fill(WHOLE[:"2025-02-07"], "site", "--to", "2025-02", "--strict") == 1
    assert fill(WHOLE, "sound", "--to", "2025-02", "--strict") == 0


@pytest.mark.parametrize(
    "times",
    [
        pd.date_range("2020-01", "2021-12", freq="MS"),
        pd.date_range("2021-03-01", "2021-10-31", freq="D", tz="Europe/Zurich"),
        pd.date_range("2021-03-01", "2021-03-31 23:00", freq="h")
        + pd.to_timedelta(np.arange(744) % 5 * -3 * (np.arange(744) > 0), "s"),
    ],
    ids=["monthly", "clocks change", "jitter"],
)
def test_a_logger_that_keeps_its_schedule_is_fully_available(times):
    result = gapmend.fill(pd.Series(np.arange(len(times)) ** 0.5, times), "linear")
    result = result.between(f"{times[0]:%Y-%m}", f"{times[-1]:%Y-%m}")
    assert (result.channels["availability"][0], result.warnings) == (1, ())


def test_the_channel_figures_come_from_measurements_alone():
    hours = np.arange(400.0)
    table = waves().assign(
        east=100 - ((hours - 200) / 20) ** 2, north=np.where(hours < 50, hours, np.nan)
    )
    table.iloc[190:211, 0], table.iloc[100, 0] = np.nan, 9000
    result = gapmend.fill(table, "smoother")
    east = result.channels.iloc[0]
    assert (east["maximum"], east["maximum_time"]) == (100 - 0.55**2, table.index[189])
    assert (east["minimum"], east["net_change"]) == pytest.approx((0, 100 - 9.95**2))
    assert east["availability"] == (400 - 22) / 400
    assert result.findings.query("code == 'new_extreme'")["channel"].tolist() == ["east"]
    north = result.between("2025-01-10", "2025-01-12").channels.iloc[1]
    assert (north["availability"], north["last"], north["last_time"]) == (0, 49, table.index[49])
    assert np.isnan(north["maximum"])


@pytest.mark.parametrize("zone", [None, "+02:00"])
def test_issued_estimates_are_kept_and_late_measurements_listed(zone):
    def named(table):
        return table.tz_localize(zone).rename(columns={"east": "=east"})

    fill(named(gappy()[:"2025-01-31"]), "january")
    later = gappy()
    later.loc["2025-01-10 05:00", "east"] = 0.25
    assert fill(named(later), "february", "--previous", "january.filled.run.json") == 0
    fill(named(later), "afresh")
    issued, kept, afresh = (
        estimates(name).loc["'=east"] for name in ("january", "february", "afresh")
    )
    figures = ["value", "lower", "upper", "method"]
    pd.testing.assert_frame_equal(kept[figures], issued.drop(issued.index[2])[figures])
    assert (kept["value"] != afresh["value"]).all()
    assert set(kept["reason"]) == {"kept as issued"}
    assert pd.read_csv("february.filled.csv")["=east"][24 * 9 + 3] == issued["value"].iloc[0]
    changes = pd.read_csv("february.filled.changes.csv")
    assert changes["change"].tolist() == ["a late measurement", "newly filled", "newly filled"]
    assert changes.loc[0, ["value", "issued_value"]].tolist() == [0.25, issued["value"].iloc[2]]
    assert "altered" not in warnings("february")


def test_altered_and_lost_measurements_and_vetoes_are_not_quiet():
    fill(gappy(), "first")
    later = gappy()
    later.loc["2025-01-05 00:00", ["north", "up"]] += [np.nan, 0.001]
    Path("site.toml").write_text('[[veto]]\nchannels = "east"\ntime = 2025-01-10\nreason = "works"')
    assert fill(later, "next", "--previous", "first.filled.csv", "--site", "site.toml") == 0
    assert "Measurements of north, up were altered or removed" in warnings("next")
    assert pd.read_csv("next.filled.changes.csv")["change"].value_counts().to_dict() == {
        "an estimate is withdrawn": 5,
        "a measurement is gone or now suspect": 1,
    }
    assert estimates("next").loc["east", "value"].isna().all()


def test_a_kept_estimate_that_later_readings_contradict_is_a_warning():
    seconds = pd.Index(np.arange(600) / 4, name="time")
    bump = 50 * np.exp(-(((np.arange(600) - 320) / 8) ** 2))
    tilt = pd.DataFrame({"tilt": bump + 0.1 * WHOLE["east"].to_numpy()[:600]}, seconds)
    first, later = tilt.copy(), tilt.copy()
    first.iloc[295:345] = later.iloc[320] = np.nan
    fill(first, "first")
    result = gapmend.fill(later, "linear").keeping("first.filled.run.json")
    assert abs(result.data["tilt"][80.0]) < 1
    assert "in 1 cell: an estimate is kept, but a new fill contradicts it" in result.warnings[-1]
    assert abs(result.draws(1)[0]["tilt"][80.0]) < 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--from 03/02/2025", "2025-03-31"),
        ("--from 2025-02 --to 2025-01", "Swap"),
        ("--from 2025-04", "no row from"),
        ("--to 2025-01-10T00:00+01:00", "--timezone"),
        ("--previous absent.run.json", "Cannot read"),
        ("--previous first.filled.run.json --level 0.5", "--level 0.9"),
        ("--previous first.filled.run.json --timezone UTC", "without a zone"),
        ("--previous edited.run.json", "has changed since"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(options, message, capsys):
    fill(WHOLE[:200], "first")
    Path("edited.run.json").write_bytes(Path("first.filled.run.json").read_bytes())
    Path("edited.estimates.csv").write_text("time")
    assert fill(WHOLE, "site", *options.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("site.filled*"))


@pytest.mark.parametrize("year", [2024, "2024"])
def test_a_year_alone_is_the_whole_of_it(year):
    days = pd.date_range("2023-12-01", "2025-01-31")
    result = gapmend.fill(pd.DataFrame({"level": np.sin(np.arange(len(days)))}, days), "linear")
    assert result.between(year, year).data.index.equals(pd.date_range("2024-01-01", "2024-12-31"))
