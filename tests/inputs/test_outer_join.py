"""One table whose channels keep to different clocks is filled as if it were several files."""

import json

import numpy as np
import pandas as pd
import pytest
from logger_files import run

import gapmend
from gapmend.inputs.prepared import prepare

OUTAGE = slice(50, 62)


def loggers(offset="5min", days=5, zone=None):
    """An hourly one and one of ten minutes, each with rows absent."""
    rng = np.random.default_rng(0)
    hours = pd.date_range("2024-03-29", periods=days * 24, freq="h", tz=zone, name="time")
    times = pd.date_range(hours[0], periods=days * 144, freq="10min", name="time")
    fast = pd.DataFrame({"temp": rng.normal(size=len(times)).cumsum().round(2)}, times)
    slow = (2 * fast["temp"][hours] + rng.normal(size=len(hours)).round(2) / 10).to_frame("tilt")
    fast = fast.shift(freq=offset)
    return slow.drop(hours[OUTAGE]), fast.drop(fast.index[500:520])


def joined(*arguments, **keywords):
    slow, fast = loggers(*arguments, **keywords)
    return slow.join(fast, how="outer")


def clocks_of(data, **keywords):
    parts = prepare(data, **keywords).clocks
    return [([each.name for each in own.record.channels], own.record.step) for own in parts]


@pytest.mark.parametrize(("offset", "zone"), [("5min", None), ("0min", "Europe/Zurich")])
def test_each_clock_is_filled_as_with_together(offset, zone):
    slow, fast = loggers(offset, zone=zone)
    result = gapmend.fill(slow.join(fast, how="outer"), "smoother")
    assert result.gaps[["channel", "steps"]].to_numpy().tolist() == [["tilt", 12], ["temp", 20]]
    apart = [gapmend.fill(a, "smoother", covariates=b) for a, b in ((slow, fast), (fast, slow))]
    for name in ("data", "lower", "upper"):
        both = getattr(apart[0], name).join(getattr(apart[1], name), how="outer")
        pd.testing.assert_frame_equal(getattr(result, name), both, check_freq=False)
    for name in ("gaps", "channels", "rehearsal"):
        both = pd.concat([getattr(each, name) for each in apart], ignore_index=True)
        pd.testing.assert_frame_equal(getattr(result, name), both)
    both = pd.concat([each.aggregate("1D") for each in apart]).sort_values("time", kind="stable")
    pd.testing.assert_frame_equal(result.aggregate("1D"), both.reset_index(drop=True))
    assert result.draws(1)[0].isna().equals(result.data.isna())
    assert len(result.estimates) == (result.flags != "measured").sum().sum()
    assert result.estimates.query("flag == 'missing'")["reason"].str.startswith("not due").all()
    assert "on 2 clocks: tilt every 1 h; temp every 10 min" in result.summary()


def test_the_file_is_written_back_in_its_own_layout(tmp_path):
    joined().to_csv(path := tmp_path / "site.csv")
    assert run("fill", path, "--method", "linear", "--report") == 0
    given, written = (
        each.read_text("utf-8").splitlines() for each in (path, tmp_path / "site.filled.csv")
    )
    added = [line for line in written if line not in set(given)]
    assert [line for line in written if line not in added] == given
    assert [line.endswith(",") for line in added] == [True] * 12 + [False] * 20
    assert len(json.loads((tmp_path / "site.filled.run.json").read_bytes())["gaps"]) == 2


def test_which_tables_are_on_several_clocks():
    rng, expected = np.random.default_rng(1), [(["tilt"], 3600), (["temp"], 600)]
    slow, fast = loggers()
    jittered = slow.set_axis(slow.index + pd.to_timedelta(rng.integers(0, 9, len(slow)), "s"))
    assert clocks_of(jittered.join(fast, how="outer")) == expected
    assert clocks_of(joined("0min").mask(rng.random((len(joined("0min")), 2)) < 0.2)) == expected
    assert clocks_of(slow.join(fast[450:], how="outer")) == expected
    same_step = slow.join(slow.shift(freq="1min").add_prefix("other "), how="outer")
    assert clocks_of(same_step) == [(["tilt"], 3600), (["other tilt"], 3600)]
    sparse = joined().assign(rare=slow["tilt"].sample(20, random_state=0))
    assert clocks_of(sparse)[0] == (["tilt", "rare"], 3600)
    long = joined("0min").melt(var_name="sensor", ignore_index=False).dropna().reset_index()
    assert sorted(clocks_of(long)) == sorted(expected)
    assert clocks_of(joined("0min"), clocks="one") == []


@pytest.mark.parametrize("share", [0.1, 0.5, 0.7, 0.9])
@pytest.mark.parametrize("rows", [30, 100, 1000])
def test_lost_readings_make_no_clock(share, rows):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((rows, 40)) < share, np.nan, rng.normal(size=(rows, 40)))
    values[:, 0] = rng.normal(size=rows)
    assert clocks_of(values) == []


def test_a_sensor_that_slows_down_or_is_replaced_makes_no_clock():
    slow, fast = loggers("0min")
    slowed = fast.assign(
        tilt=fast["temp"].where(fast.index.isin(slow.index) | (fast.index.day < 9))
    )
    assert clocks_of(slowed) == []
    assert clocks_of(slow[:40].join(fast[400:], how="outer")) == []


@pytest.mark.parametrize("offset", ["0min", "5min"])
def test_a_logger_that_stops_is_silent(offset):
    slow, fast = loggers(offset)
    with pytest.warns(gapmend.FindingsWarning, match="silent"):
        result = gapmend.fill(slow[:48].join(fast, how="outer"), "linear")
    assert result.channels["availability"][0] == pytest.approx(0.4, abs=0.01)
    april = result.between("2024-04")
    assert april.channels["availability"][0] == 0
    assert "silent" in set(april.findings["code"])


def test_the_site_file_triggers_and_stitching_go_by_each_clock():
    data = joined()
    data.loc["2024-04-01 12:00":, "tilt"] += 500
    event = {"channels": "tilt", "time": "2024-04-01T12:00", "offset": 500, "reason": "moved"}
    site = {"channels": {"tilt": {"triggers": [{"above": 300}]}}, "event": [event]}
    with pytest.warns(gapmend.FindingsWarning, match="trigger"):
        result = gapmend.fill(data, "linear", site=site)
    assert result.exceedances["start"].tolist() == [pd.Timestamp("2024-04-01 12:00")]
    assert result.rulings["start"].tolist() == result.offsets["time"].tolist()
    pd.testing.assert_frame_equal(result.stitched().data, gapmend.fill(joined(), "linear").data)


def test_issued_estimates_are_kept(tmp_path):
    data = joined()
    first = gapmend.fill(data[:"2024-04-01 18:20"], "linear", 30)
    first.save(tmp_path / "first.csv")
    later = gapmend.fill(data, "pchip").keeping(tmp_path / "first.run.json")
    assert later.changes.empty
    assert {"changed_since_issued", "not_compared"}.isdisjoint(later.findings["code"])
    np.testing.assert_allclose(later.data[: len(first.data)], first.data)


def test_a_model_keeps_the_clocks(tmp_path):
    gapmend.fit(joined(), "linear").save(tmp_path / "a.gapmend")
    model = gapmend.load(tmp_path / "a.gapmend")
    assert repr(model) == "Model (linear) of tilt, temp, every 1 h and every 10 min."
    few = joined()["2024-04-02 01:00":"2024-04-02 06:00"].drop(pd.Timestamp("2024-04-02 03:00"))
    assert model.fill(few).gaps[["channel", "steps"]].to_numpy().tolist() == [["tilt", 1]]


def test_as_a_covariate_it_is_two_loggers():
    slow, _ = loggers()
    used = prepare(slow.add_prefix("own "), covariates=joined("0min")).covariates.files
    assert [(each.channels, each.step) for each in used] == [(("tilt",), 3600), (("temp",), 600)]


def test_a_channel_cannot_continue_one_on_another_clock():
    event = {"channels": "temp", "continues": "tilt", "time": "2024-03-31", "reason": "replaced"}
    with pytest.raises(gapmend.InputError, match="tilt is on another clock"):
        prepare(joined(), {"event": [event]})
