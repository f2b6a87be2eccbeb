"""Lining other files up with a record, and what comes of a fill with them."""

import numpy as np
import pandas as pd
import pytest

import gapmend
from gapmend.inputs.prepared import prepare


def table(start, step, count, zone=None, **columns):
    index = pd.date_range(start, periods=count, freq=step, tz=zone, name="time")
    return pd.DataFrame(columns, index, dtype=float)


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def hourly(count=48, zone=None):
    return table("2024-03-01", "h", count, zone, tilt=noise(count, 9))


def lined_up(data, *covariates, **keywords):
    prepared = prepare(data, covariates=list(covariates), **keywords)
    record = prepared.covariates.record
    names = [channel.name for channel in record.channels]
    return pd.DataFrame(record.values, prepared.grid.clock.index(), names)


def test_faster_levels_are_averaged_around_each_time():
    weather = table("2024-02-29 23:05", "10min", 300, temp=noise(300))
    means = weather["temp"].resample("h", offset="30min").mean()
    np.testing.assert_allclose(lined_up(hourly(), weather)["temp"], means.iloc[1:49])


def test_slower_levels_are_interpolated_but_never_across_a_gap():
    slow = table("2024-03-01 01:30", "3h", 14, level=np.arange(14) * 3 + 1.5)
    found = lined_up(hourly(), slow.drop(slow.index[5]))["level"].to_numpy()
    unknown = [0, 1, *range(14, 20), *range(41, 48)]
    assert np.flatnonzero(np.isnan(found)).tolist() == unknown
    np.testing.assert_allclose(np.delete(found, unknown), np.delete(np.arange(48), unknown))


@pytest.mark.parametrize(("stamp", "closed"), [(None, "right"), ("start", "left")])
def test_rain_is_summed_and_a_partly_lost_hour_is_no_total(stamp, closed):
    rain = table("2024-02-29 23:00", "10min", 300, rain=noise(300).clip(0).round(1))
    rain.iloc[100] = np.nan
    totals = rain["rain"].resample("h", closed=closed, label="right").sum(min_count=6)
    found = lined_up(hourly(), {"file": rain, "stamp": stamp})["rain"]
    assert found.isna().sum() == 1
    np.testing.assert_allclose(found, totals[hourly().index], atol=1e-9)


def test_a_date_has_the_rain_of_its_own_day():
    rain = table("2024-03-01 01:00", "h", 240, rain=noise(240).clip(0))
    days = rain["rain"].to_numpy().reshape(10, 24).sum(axis=1)
    daily = table("2024-03-01", "D", 10, head=noise(10))
    np.testing.assert_allclose(lined_up(daily, rain)["rain"], days)
    shared = lined_up(hourly(), table("2024-03-01", "D", 10, rain=days))["rain"]
    np.testing.assert_allclose(shared.iloc[1:25], days[0] / 24)


def test_angles_pass_through_north_and_codes_stay_codes():
    columns = {"wind_dir": [350, 10] * 12, "status": [1, 1, 4] * 8}
    found = lined_up(hourly(), table("2024-03-01", "2h", 24, **columns))
    assert np.abs((found["wind_dir"].iloc[1:46:2] + 180) % 360 - 180).max() < 1e-6
    assert found["status"].iloc[:7].tolist() == [1, 1, 1, 1, 4, 4, 1]


def test_spikes_error_codes_and_resets_do_not_leak_in():
    smooth = np.sin(np.arange(300) / 30) + noise(300) / 100
    total = np.cumsum(noise(300).clip(0))
    clean = table("2024-02-29 23:05", "10min", 300, temp=smooth, rain_total=total)
    faulty = clean.copy()
    faulty.iloc[[50, 120], 0] = 40, -9999
    faulty.iloc[200:, 1] -= total[199]
    found, wanted = (lined_up(hourly(), each) for each in (faulty, clean))
    np.testing.assert_allclose(found["temp"], wanted["temp"], atol=0.05)
    np.testing.assert_allclose(found["rain_total"], wanted["rain_total"], atol=2)


@pytest.mark.parametrize("way", ["spot", "left", "right"])
def test_the_record_shows_whether_it_holds_spot_readings_or_means(way):
    fast = table("2024-02-29", "10min", 1500, load=noise(1500))
    wanted = (
        fast["load"] if way == "spot" else fast["load"].resample("h", closed=way, label=way).mean()
    )
    data = hourly(200).assign(tilt=2 * wanted)
    np.testing.assert_allclose(2 * lined_up(data, fast)["load"], data["tilt"], atol=1e-9)


def test_zones_and_seconds():
    weather = table("2024-02-29 23:00", "h", 48, "UTC", temp=noise(48))
    for data, keywords in [(hourly(zone="Europe/Zurich"), {}), (hourly(), {"timezone": "+01:00"})]:
        np.testing.assert_array_equal(lined_up(data, weather, **keywords)["temp"], weather["temp"])
    seconds = pd.DataFrame({"strain": noise(50)}, np.arange(50) / 10)
    load = pd.DataFrame({"load": np.arange(6.0)}, np.arange(6.0))
    np.testing.assert_allclose(lined_up(seconds, load)["load"], seconds.index, atol=1e-9)


@pytest.mark.parametrize(
    ("covariate", "message"),
    [
        (table("2023-03-01", "h", 48, temp=noise(48)), "do not overlap the data in time"),
        (table("2024-03-01", "h", 48, "UTC", temp=noise(48)), "have a time zone .* have none"),
        (hourly(), "names clash: the data and table 1 both have tilt"),
        (noise(48), "are dates, but table 1 has only seconds"),
        ("nowhere.csv", "nowhere.csv as a covariate. There is no such file"),
        ({"file": hourly(), "zone": "UTC"}, "zone is not a known key"),
    ],
)
def test_bad_covariates_are_named(covariate, message):
    with pytest.raises(gapmend.InputError, match=message):
        gapmend.fill(hourly(), "linear", covariates=[covariate])


def test_an_earlier_fill_is_no_covariate():
    gappy = hourly().rename(columns={"tilt": "temp"}).drop(hourly().index[5])
    with pytest.raises(gapmend.InputError, match="estimates would pass for measurements"):
        prepare(hourly(), covariates=gapmend.fill(gappy, "linear").data)


def test_a_prefix_settles_a_clash():
    assert list(lined_up(hourly(), {"file": hourly(), "prefix": "B "})) == ["B tilt"]


@pytest.fixture(scope="module")
def site():
    wander = np.convolve(noise(2440), np.hanning(41), "valid")
    weather = table("2024-02-29 23:05", "10min", 2400, temp=wander)
    truth = table("2024-03-01", "h", 390, tilt=3 * wander[5:2345:6] + noise(390, 1) / 10)
    weather.iloc[300:400], weather.iloc[900], weather.iloc[2200:] = np.nan, 1e4, np.nan
    gappy = truth.copy()
    gappy.iloc[200:224] = np.nan
    return gappy, weather, truth


def test_covariates_inform_the_fill_and_are_not_in_the_result(site):
    gappy, weather, truth = site
    result = gapmend.fill(gappy, "smoother", covariates=[weather])
    line = (gappy.interpolate() - truth).abs().sum().item()
    assert (result.data - truth).abs().sum().item() < line / 5
    assert list(result.data) == list(result.flags) == list(result.draws(1)[0]) == ["tilt"]
    for name in ("gaps", "estimates", "channels", "rehearsal"):
        assert set(getattr(result, name)["channel"]) == {"tilt"}
    assert "temp" not in set(result.findings["channel"])
    assert result.summary().startswith("1 channel, every 1 h")
    assert "table 1: temp, every 10 min; " in result.between("2024-03-09").summary()


def test_a_model_needs_the_covariates_that_it_was_fitted_with(site, tmp_path):
    gappy, weather, truth = site
    gapmend.fit(truth.iloc[:190], "smoother", covariates=[weather]).save(tmp_path / "a.gapmend")
    model = gapmend.load(tmp_path / "a.gapmend")
    assert (model.channels, model.covariates) == (["tilt"], ["temp"])
    result = model.fill(gappy.iloc[190:], 30, covariates=[weather.assign(new=noise(2400))])
    assert (result.data - truth).abs().max().item() < 2
    with pytest.raises(gapmend.InputError, match="covariates temp, which were not given"):
        model.fill(gappy)
    with pytest.raises(gapmend.InputError, match="covariates temp, which a stream"):
        gapmend.Stream(model)
    with pytest.raises(gapmend.InputError, match="fitted without covariates"):
        gapmend.fit(gappy, "linear").fill(gappy, covariates=[weather])


def test_arrays_need_no_names():
    record = prepare(noise(50), covariates=noise(50, 1)).covariates.record
    np.testing.assert_array_equal(record.values[:, 0], noise(50, 1))


def test_calm_covariates_do_not_turn_an_event_into_spikes():
    data = table("2024-03-01", "h", 200, east=noise(200), north=noise(200, 1))
    data.iloc[100, 0] += 30
    data.iloc[100:, 1] += 30
    calm = table("2024-03-01", "h", 200, **{f"t{k}": noise(200, k + 2) for k in range(10)})
    with pytest.warns(gapmend.FindingsWarning, match="jump"):
        assert gapmend.fill(data, "linear", covariates=calm).gaps.empty


def test_an_unrelated_covariate_does_not_excuse_a_blackout():
    data = table("2024-03-01", "h", 400, east=noise(400).cumsum(), north=noise(400, 1).cumsum())
    data.iloc[200:230] = np.nan
    other = table("2024-03-01", "h", 400, battery=noise(400, 2))
    assert "long_blackout" in set(gapmend.fill(data, "linear", covariates=other).findings["code"])
