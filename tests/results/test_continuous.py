"""The stitched series, against a planted one."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest

import gapmend

pytestmark = pytest.mark.filterwarnings("ignore::gapmend.FindingsWarning")
HOURS = np.arange(960)
TIMES = pd.date_range("2024-03-01", periods=len(HOURS), freq="h", name="time")
NOISE = np.random.default_rng(0).normal(0, 0.05, len(HOURS))
CREEP = pd.Series(0.02 * HOURS + NOISE, TIMES, name="wire")
AT = "2024-03-20 14:00"


def rezeroed(truth=CREEP, by=-30.0, at=AT):
    return truth + by * (truth.index >= at)


def filled(readings, time=AT, channel=None, **keys):
    site = {"event": [{"time": time, "reason": "re-zeroed", **keys}]}
    return gapmend.fill(readings, "linear", site=site | {"channels": {"*": channel or {}}})


def holds(result, truth):
    return ((result.lower - 0.15 <= truth) & (truth <= result.upper + 0.15)).all()


@pytest.fixture(scope="module")
def result():
    return filled(rezeroed().mask((HOURS >= 100) & (HOURS < 110)))


def test_an_estimated_offset_is_taken_out_and_widens_what_follows(result):
    stitched, (offset,) = result.stitched(), result.offsets.itertuples()
    assert offset.lower < -30 < offset.upper < offset.lower + 0.3
    assert stitched.data.to_numpy() == pytest.approx(CREEP, abs=0.2)
    width = stitched.upper - stitched.lower
    assert width[AT:].to_numpy() == pytest.approx(offset.upper - offset.lower)
    assert width[:"2024-03-04"].eq(0).all()
    assert stitched.flags.equals(result.flags)
    assert result.data[AT:].equals(rezeroed()[AT:])


def test_stitching_twice_and_cutting_a_period_commute(result):
    stitched, period = result.stitched(), ("2024-03-25", "2024-03-30")
    assert stitched.stitched().upper.equals(stitched.upper)
    for name in ("data", "lower", "channels"):
        one, other = result.between(*period).stitched(), stitched.between(*period)
        assert getattr(one, name).equals(getattr(other, name))
    assert pickle.loads(pickle.dumps(one)).rate("2D").equals(one.rate("2D"))


def test_net_change_is_stitched_in_a_plain_result_too(result):
    for each in (result, result.stitched()):
        (row,) = each.channels.itertuples()
        assert row.net_change_lower < CREEP.iloc[-1] - CREEP.iloc[0] < row.net_change_upper
        assert row.net_change_upper - row.net_change_lower < 0.3
    assert "with 1 offset taken out" in result.summary()


def test_an_undeclared_jump_stays_and_the_interval_holds_both_readings_of_it():
    result = gapmend.fill(rezeroed(), "linear")
    assert result.stitched().data.equals(result.data)
    (row,), (month, _) = (
        result.channels.itertuples(),
        result.aggregate("1MS", "change").itertuples(),
    )
    assert (row.net_change, row.net_change_upper) == pytest.approx((-10.8, 19.2), abs=0.2)
    assert (month.value, month.upper) == pytest.approx((-15.1, 14.9), abs=0.2)
    assert "jump" in month.note
    assert "counting 1 undeclared jump as movement" in result.summary()


def test_an_offset_of_zero_says_that_a_jump_is_real():
    result = filled(rezeroed(), offset=0)
    assert result.stitched().upper.equals(result.data)
    assert result.channels["net_change_upper"][0] == pytest.approx(-10.8, abs=0.2)
    assert not result.needs_attention


@pytest.mark.parametrize(("offset", "left"), [(-30, []), (30, [-60])])
def test_a_stated_offset_is_exact_and_a_wrong_one_is_found(offset, left):
    result = filled(rezeroed(), offset=offset)
    assert result.stitched().lower.to_numpy() == pytest.approx(rezeroed(by=-30 - offset))
    misfits = result.findings.query("code == 'offset_misfit'")
    assert misfits["size"].tolist() == pytest.approx(left, abs=0.2)


@pytest.mark.parametrize("keys", [{}, {"offset": -30}, {"time": "2024-03-20"}])
@pytest.mark.parametrize("max_gap", [100, 2])
def test_an_event_inside_a_gap(keys, max_gap):
    readings = rezeroed()
    readings["2024-03-20 02:00":"2024-03-21 06:00"] = np.nan
    stitched = filled(readings, channel={"max_gap": max_gap}, **keys).stitched()
    known = stitched.data.notna()
    assert known.all() == (max_gap == 100)
    assert stitched.data[known].to_numpy() == pytest.approx(CREEP[known], abs=0.3)
    assert (stitched.upper - stitched.lower).max() < 3
    assert max((draw - CREEP).abs().max() for draw in stitched.draws(3)) < 3


@pytest.mark.parametrize("time", ["2024-03-20", "2024-03-20T13:00:00", "2024-03-20T15:30:00"])
@pytest.mark.parametrize("by", [-30, 1])
def test_a_rough_time_finds_its_jump(time, by):
    result = filled(rezeroed(by=by), time)
    assert result.offsets["time"].tolist() == [pd.Timestamp(AT)]
    assert result.stitched().data.to_numpy() == pytest.approx(CREEP, abs=0.15)


def test_two_jumps_on_an_event_s_day_are_both_taken_out():
    result = filled(rezeroed(rezeroed(at="2024-03-20 01:00"), 12, "2024-03-20 22:00"), "2024-03-20")
    assert result.offsets["offset"].tolist() == pytest.approx([-30, 12], abs=0.15)


@pytest.mark.parametrize("lost", [0, 12])
@pytest.mark.parametrize(
    "course", [np.exp(HOURS / 80), 5 * np.sin(HOURS * np.pi / 12)], ids=["runaway", "daily"]
)
def test_what_the_channel_moves_meanwhile_is_no_offset(course, lost):
    readings = rezeroed(truth := CREEP + course)
    readings.iloc[465 : 465 + lost] = np.nan
    result = filled(readings)
    assert result.offsets["offset"].item() == pytest.approx(-30, abs=0.4)
    assert holds(result.stitched().between("2024-03-22"), truth["2024-03-22":])


def test_a_total_that_is_set_to_zero_keeps_what_it_gained_since():
    rng = np.random.default_rng(1)
    rain = pd.Series(rng.gamma(1, 3, 960).round(1) * (rng.random(960) < 0.2), TIMES)
    rain[AT] = 6.0
    total = rain.groupby(TIMES >= AT).cumsum().rename("rain")
    for result in (filled(total), gapmend.fill(total, "linear")):
        assert result.stitched().data.to_numpy() == pytest.approx(rain.cumsum(), abs=0.5)
    assert result.aggregate("1D", "sum")["value"].isna().all()


def test_a_reset_inside_a_gap_counts_what_was_gained_only_once():
    total = rezeroed(by=-CREEP[AT])
    total["2024-03-20 02:00":"2024-03-21 06:00"] = np.nan
    result = gapmend.fill(total, "linear", site={"channels": {"wire": {"kind": "cumulative"}}})
    series = result.stitched().data
    assert series.to_numpy() == pytest.approx(0.02 * HOURS, abs=0.2)
    assert series["2024-03-20 01:00":"2024-03-21 07:00"].is_monotonic_increasing
    assert result.rulings.empty


def test_noise_about_zero_is_no_reset():
    flicker = pd.Series((NOISE > 0.08) * 0.1, TIMES, name="wire")
    site = {"channels": {"wire": {"kind": "cumulative"}}}
    assert gapmend.fill(flicker, "linear", site=site).offsets.empty


def test_an_event_for_all_channels_leaves_rain_alone_and_keeps_an_angle_on_its_circle():
    bearing = (350 + CREEP) % 360
    table = pd.DataFrame({"azimuth": rezeroed(bearing, 100) % 360, "rain": (NOISE > 0.05) * 2.0})
    stitched = filled(table).stitched().data
    assert stitched["rain"].equals(table["rain"])
    assert ((stitched["azimuth"] - bearing + 180) % 360).to_numpy() == pytest.approx(180, abs=0.15)
    assert stitched["azimuth"].between(0, 360).all()


def test_a_recurring_event_is_its_separate_events():
    readings = CREEP - 7 * np.maximum((HOURS - 38) // 168 + 1, 0)
    days = [f"{day:%Y-%m-%d}" for day in pd.date_range("2024-03-02", periods=6, freq="7D")]
    site = {"event": [{"time": day, "reason": "re-zeroed"} for day in days]}
    result = filled(readings, days[0], every="week")
    assert result.offsets.equals(gapmend.fill(readings, "linear", site=site).offsets)
    assert len(result.offsets) == 6
    assert result.findings.empty
    assert len(filled(readings, days[0], every="7d", until=days[2]).offsets) == 3


@pytest.mark.parametrize(("old_ends", "new_starts"), [(470, 470), (460, 475), (500, 440)])
def test_a_new_column_continues_an_old_one(old_ends, new_starts):
    old, new = CREEP.where(old_ends > HOURS), (CREEP + 100).where(new_starts <= HOURS)
    table = pd.DataFrame({"old": rezeroed(old, 8, "2024-03-05"), "new": new})
    events = [{"channels": "old", "time": "2024-03-05"}, {"channels": "new", "time": AT}]
    events[1]["continues"] = "old"
    result = gapmend.fill(table, "linear", site={"event": [e | {"reason": "-"} for e in events]})
    series = result.stitched().data["new"]
    assert series.isna().sum() == max(new_starts - old_ends, 0)
    assert series.dropna().to_numpy() == pytest.approx(CREEP[series.notna()], abs=0.25)
    assert result.channels["net_change"][1] == pytest.approx(19.2, abs=0.3)
    assert result.channels["availability"].min() > 0.97
    assert result.data["new"].equals(new.rename("new"))
    march = result.stitched().aggregate("1MS").query("channel == 'new'").iloc[0]
    assert march["missing"] * 744 == pytest.approx(series.isna().sum())


def test_runs_are_stitched_each_on_its_own():
    run = 0.02 * HOURS + NOISE
    cube = np.stack([run + by * (HOURS >= 400) for by in (-30, 12)], axis=-1)[:, None]
    result = filled(cube, 400)
    assert pytest.approx(np.array([run, run]), abs=0.15) == result.stitched().data[:, 0].T
    changes = result.aggregate("400s", "change")
    assert changes.groupby("run")["value"].sum().tolist() == pytest.approx([19.2] * 2, abs=0.2)
    assert changes["measured"].tolist() == [1, 1, 0.4] * 2


def test_a_reading_between_steps_is_stitched_too():
    extra = pd.to_datetime(["2024-03-20 13:25", "2024-03-28 09:25"])
    readings = pd.concat([rezeroed(), pd.Series([-20.6, -16.9], extra, name="wire")]).sort_index()
    stitched = filled(readings).stitched()
    assert stitched.data[extra].tolist() == pytest.approx([9.4, 13.1], abs=0.15)
    assert stitched.between("2024-03-25").data[extra[1]] == stitched.data[extra[1]]


def test_a_saved_model_stitches_with_the_site_file(result):
    model = gapmend.fit(CREEP, "linear")
    site = {"event": [{"time": AT, "reason": "re-zeroed"}]}
    assert model.fill(rezeroed(), site=site).offsets["offset"].item() == pytest.approx(-30, abs=0.1)


def test_a_saved_stitched_series_is_whole_and_is_not_taken_for_the_fill(result, tmp_path):
    result.stitched().save(tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv")["wire"]
    assert written.to_numpy() == pytest.approx(result.stitched().data)
    assert json.loads((tmp_path / "out.run.json").read_bytes())["settings"]["stitched"]
    with pytest.raises(gapmend.InputError, match="stitched"):
        result.keeping(tmp_path / "out.run.json")
    with pytest.raises(gapmend.InputError, match="before stitched"):
        result.stitched().keeping(tmp_path / "out.run.json")


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ({"every": "fortnight"}, "no period"),
        ({"until": "2025-01-01"}, "until goes with every"),
        ({"every": "year", "until": "2023-01-01"}, "until comes before time"),
        ({"every": "6h", "time": "2024-03-20"}, "time of day"),
        ({"continues": "wire"}, "one other channel"),
        ({"continues": "wirr"}, "no channel is called 'wirr'"),
    ],
)
def test_an_event_that_makes_no_sense_is_refused(keys, fault):
    with pytest.raises(gapmend.InputError, match=fault):
        filled(CREEP, **keys)


@pytest.mark.parametrize("time", ["2024-03-20", AT, "2024-03-20 10:00"])
def test_a_gauge_that_is_handled_for_hours_has_one_offset(time):
    readings = rezeroed(by=-10.0)
    readings["2024-03-20 10:00":"2024-03-20 13:00"] += [-4, 7, 3, -9]
    (change,) = filled(readings, time).channels.itertuples()
    assert change.net_change == pytest.approx(CREEP.iloc[-1] - CREEP.iloc[0], abs=0.3)


@pytest.mark.parametrize("slip", [0, 5])
def test_an_offset_in_a_gap_is_unsure_by_what_a_neighbour_moved_there(slip):
    truth = CREEP + slip * np.clip((HOURS - 440) / 20, 0, 1)
    wire = rezeroed(truth).mask((HOURS >= 430) & (HOURS < 490))
    table = pd.DataFrame({"wire": wire, "other": 0.8 * (truth - NOISE) + NOISE[::-1]})
    (offset,) = filled(table, channels=["wire"]).offsets.query("channel == 'wire'").itertuples()
    assert offset.lower < -30 < offset.upper < -29 + 2.7 * slip


STITCHED_TRIGGER = {"triggers": [{"above": 15, "on": "stitched"}]}


@pytest.mark.parametrize("lost", [0, 100])
def test_a_stated_offset_with_no_reading_before_it_is_still_taken_out(lost):
    readings = rezeroed()[500 - lost :].mask(lambda wire: wire.index < TIMES[500])
    result = filled(readings, channel=STITCHED_TRIGGER, offset=-30)
    assert result.stitched().data.dropna().to_numpy() == pytest.approx(CREEP[500:])
    assert result.exceedances["probability"].max() == 1
    assert result.channels["net_change"][0] == pytest.approx(CREEP.iloc[-1] - CREEP.iloc[500])
    assert result.aggregate("1D", "change")["value"].abs().max() < 1


def test_an_unknown_offset_from_before_the_record_puts_a_stitched_trigger_in_doubt():
    result = filled(rezeroed()[500:], channel=STITCHED_TRIGGER)
    assert result.findings.query("severity == 'check'")["code"].tolist() == ["doubtful_trigger"]
    assert not filled(rezeroed()[500:]).needs_attention


def test_a_new_sensor_takes_over_a_trigger_on_the_stitched_value():
    table = pd.DataFrame({"old": CREEP[:400], "new": CREEP[400:] - 8})
    event = {"time": TIMES[400], "channels": "new", "continues": "old", "reason": "replaced"}
    site = {"event": [event], "channels": {"old": STITCHED_TRIGGER}}
    passed = gapmend.fill(table, "linear", site=site).exceedances.query("probability == 1")
    assert set(passed["channel"]) == {"new"}
    assert passed["peak"].max() == pytest.approx(CREEP.max(), abs=0.2)
