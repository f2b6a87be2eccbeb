import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pytest
from logger_files import RAMP, TIMES

import gapmend
from gapmend import InputError

FRAMES = {
    "datetimes": RAMP,
    "zoned": RAMP.tz_localize("Europe/Zurich"),
    "periods": RAMP.to_period("h"),
    "timedeltas": RAMP.set_axis(TIMES - TIMES[0]),
    "seconds": RAMP.set_axis(np.arange(30) / 4),
    "steps": RAMP.reset_index(drop=True),
    "text stamps": RAMP.set_axis(TIMES.astype(str)),
    "time column": RAMP.reset_index(),
    "narrow and nullable": RAMP.astype({"level": "float32", "temp": "Float64"}),
    "tuples for names": RAMP.set_axis(pd.MultiIndex.from_product([["dam"], RAMP.columns]), axis=1),
    "runs in the index": pd.concat({"a": RAMP, "b": RAMP}, names=["run"]),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_dataframe_comes_back_as_it_would_have_been(name):
    whole = FRAMES[name]
    gappy = whole.drop(whole.index[[5, 6]])
    before = gappy.copy()
    result = gapmend.fill(gappy, "linear")
    pd.testing.assert_frame_equal(result.data, whole, check_freq=False)
    pd.testing.assert_frame_equal(gappy, before)
    assert list(result.flags.iloc[4:8, -1]) == ["measured", "filled", "filled", "measured"]
    assert result.lower.shape == result.upper.shape == whole.shape


def test_a_series_stays_a_series():
    result = gapmend.fill(RAMP["temp"].drop(TIMES[3]), "linear")
    pd.testing.assert_series_equal(result.data, RAMP["temp"], check_freq=False)


def test_other_columns_are_carried_through():
    data = RAMP.assign(RECORD=range(30), who=pd.Categorical(["me"] * 30), ok=True).drop(TIMES[3])
    filled = gapmend.fill(data, "linear").data
    assert filled.iloc[3].isna().tolist() == [False, False, True, True, True]
    assert filled.iloc[4].tolist() == data.iloc[3].tolist()


def test_polars_stays_polars():
    whole = pl.from_pandas(RAMP.reset_index())
    gappy = pl.concat([whole[:5], whole[7:]])
    polars.testing.assert_frame_equal(gapmend.fill(gappy, "linear").data, whole)
    polars.testing.assert_frame_equal(gapmend.fill(gappy.lazy(), "linear").data, whole.lazy())
    assert gapmend.fill(pl.Series("a", [1.0, None, 3.0]), "linear").data.to_list() == [1, 2, 3]


@pytest.mark.parametrize("shape", [(30,), (30, 2), (30, 2, 3)])
def test_an_array_keeps_its_shape(shape):
    whole = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    hidden = whole == whole[7].max()
    result = gapmend.fill(np.ma.array(whole + 99 * hidden, mask=hidden, dtype=np.float32), "linear")
    np.testing.assert_array_equal(result.data, whole, strict=True)
    np.testing.assert_array_equal(result.flags, np.where(hidden, "filled", "measured"))


def test_filling_a_filled_table_is_pointed_out():
    first = gapmend.fill(RAMP.drop(TIMES[3]), "linear")
    assert "earlier fill" not in first.summary()
    assert "earlier fill" in gapmend.fill(first.data, "linear").warnings[0]


def test_the_tables_speak_in_names_and_times():
    data = RAMP.copy()
    data.iloc[[4, 5, 29], 1] = np.nan
    result = gapmend.fill(data, "linear")
    assert result.gaps[["channel", "start", "end", "steps", "flag"]].to_numpy().tolist() == [
        ["temp", TIMES[4], TIMES[5], 2, "filled"],
        ["temp", TIMES[29], TIMES[29], 1, "missing"],
    ]
    estimates = result.estimates
    assert list(estimates.columns) == [
        "time",
        "channel",
        "value",
        "lower",
        "upper",
        "flag",
        "method",
        "reason",
    ]
    assert list(estimates["value"][:2]) == [-1.25, -0.75]
    assert list(estimates["method"]) == ["linear", "linear", ""]
    assert estimates["reason"][2] == result.gaps["reason"][1] != ""
    assert "Filled 1 gap (2 cells)" in result.summary()
    assert estimates["reason"][2] in result.summary()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (RAMP[:0], {}, "no rows"),
        (RAMP[[]], {}, "no numeric column"),
        (RAMP.set_axis(list("abcdefghij") * 3), {}, "no time column"),
        (RAMP.replace(1235.5, np.inf), {}, "row 5, column 'level'.*infinite"),
        (np.array([1, np.inf]), {}, "step 1"),
        (np.zeros((2, 2, 2, 2)), {}, "shape"),
        ({"a": 1}, {}, "Cannot fill this dict"),
        ("nowhere.csv", {}, "no such file"),
        (RAMP, {"level": 90}, "between 0 and 1"),
        (RAMP, {"seed": -1}, "seed"),
        (RAMP, {"maxgap": 3}, "no keyword 'maxgap'. Did you mean 'max_gap'"),
        (RAMP, {"timezone": "Mars"}, "no time zone"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        gapmend.fill(data, "linear", **options)
