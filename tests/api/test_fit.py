import numpy as np
import pandas as pd
import pytest
from stored_models import readings

import gapmend
from gapmend import InputError
from gapmend.methods import LSTM, RLFT


@pytest.fixture(scope="module")
def model():
    return gapmend.fit(readings(0, 600), site={"channels": {"tilt": {"unit": "mrad"}}})


def test_a_model_fills_new_data_better_than_a_line_and_inside_its_intervals(model):
    truth = readings(1000, 400).iloc[100:]
    gappy = truth.copy()
    gappy.iloc[50:70, 0] = gappy.iloc[150:170, 1] = gappy.iloc[220:240, 2] = np.nan
    result, lost = model.fill(gappy), gappy.isna().to_numpy()
    error, linear = (
        (each - truth).abs().to_numpy()[lost] for each in (result.data, gappy.interpolate())
    )
    assert error.mean() < 0.3 * linear.mean()
    assert ((result.lower <= truth) & (truth <= result.upper)).to_numpy()[lost].mean() > 0.7


def test_channels_may_come_in_any_order(model):
    data, order = readings(700, 100), ["level", "tilt", "crack"]
    site = {"veto": [{"channels": ["tilt"], "time": data.index[20], "reason": "works"}]}
    usual, moved = model.fill(data, site=site), model.fill(data[order], site=site)
    pd.testing.assert_frame_equal(moved.data, usual.data[order])
    pd.testing.assert_frame_equal(moved.upper, usual.upper[order])
    one, other = (
        r.estimates.sort_values(["time", "channel"], ignore_index=True) for r in (usual, moved)
    )
    pd.testing.assert_frame_equal(one, other)
    pd.testing.assert_frame_equal(moved.draws(1)[0], usual.draws(1)[0][order])
    assert moved.flags["tilt"].iloc[20] == "missing"


def test_a_lost_sensor_does_not_stop_the_others(model):
    flags = model.fill(readings(700, 100).assign(tilt=np.nan)).flags
    assert set(flags["tilt"]) == {"missing"}
    assert set(flags["crack"]) == {"measured", "filled"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.drop(columns="crack"), "needs the channels.*crack"),
        (lambda data: data.assign(rain=1.0), "without the channels.*rain"),
        (lambda data: data.iloc[::2], "every 1 h.*every 2 h"),
    ],
)
def test_other_channels_or_another_step_are_refused(model, change, message):
    with pytest.raises(InputError, match=message):
        model.fill(change(readings(700, 100)))


def test_another_unit_is_refused(model):
    with pytest.raises(InputError, match=r"tilt is in deg.*mrad"):
        model.fill(readings(700, 100), site={"channels": {"tilt": {"unit": "deg"}}})


def test_the_sites_channel_settings_travel_with_the_model():
    model = gapmend.fit(readings(0, 200), "linear", site={"channels": {"crack": {"fill": False}}})
    assert model.fill(readings(700, 100)).flags["crack"].iloc[45] == "missing"
    allowed = model.fill(readings(700, 100), site={"channels": {"crack": {"fill": True}}})
    assert allowed.flags["crack"].iloc[45] == "filled"


def test_a_network_that_reads_the_time_of_day_refuses_data_without_it():
    model = gapmend.fit(readings(0, 200), LSTM(epochs=1, steps=1))
    with pytest.raises(InputError, match="time of day"):
        model.fill(readings(700, 100).set_axis(3600.0 * np.arange(100)))


def test_factors_of_one_record_are_not_offered_as_a_model():
    with pytest.raises(InputError, match="cannot carry over"):
        gapmend.fit(readings(0, 200), RLFT(layout="runs", epochs=2))


def test_constant_data_are_not_offered_as_a_model():
    with pytest.raises(InputError, match="nothing to fit"):
        gapmend.fit(np.ones((50, 2)))


def test_saving_replaces_a_different_file_only_on_request(model, tmp_path):
    path = tmp_path / "site.gapmend"
    path.write_text("something else")
    with pytest.raises(InputError, match="overwrite"):
        model.save(path)
    assert path.read_text() == "something else"
    model.save(path, overwrite=True)
    model.save(path)
    assert repr(gapmend.load(path)) == repr(model)
