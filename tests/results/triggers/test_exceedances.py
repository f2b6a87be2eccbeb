"""Which triggers were passed, and how that is told."""

import pickle

import numpy as np
import pandas as pd
import pytest

import gapmend

TIMES = pd.date_range("2025-01-01", periods=400, freq="D")
RED = {"name": "red", "above": 15}


def flood(height=10.0):
    """Near 10, with a smooth peak on row 200."""
    rows = np.arange(len(TIMES))
    noise = np.random.default_rng(0).normal(0, 0.1, len(rows))
    return pd.DataFrame({"x": 10 + noise + height * np.exp(-(((rows - 200) / 20) ** 2))}, TIMES)


def fill(table, triggers, options=None, **site):
    site["channels"] = {"x": {"triggers": triggers} | site.get("channels", {})}
    return gapmend.fill(table, "linear", site=site, **options or {})


def told(result):
    return result.findings.query("code == 'trigger' and severity == 'act'")


def test_a_measured_exceedance_has_its_times_and_peak_and_heads_the_summary():
    table = flood()
    with pytest.warns(gapmend.FindingsWarning, match="trigger"):
        result = fill(table, [RED, {"above": 30}])
    past = table.index[table["x"] > 15]
    assert result.exceedances.to_dict("records") == [
        {"channel": "x", "trigger": "red", "start": past[0], "end": past[-1]}
        | {"peak": table["x"].max(), "probability": 1}
    ]
    assert told(result)[["start", "end", "size"]].to_numpy().tolist() == [
        [past[0], past[-1], table["x"].max() - 15]
    ]
    assert result.needs_attention
    assert result.summary().splitlines()[1].startswith("x: Trigger red (above 15) was passed")
    assert f"{past[0]:%Y-%m-%d}" in result.warnings[0]
    assert pickle.loads(pickle.dumps(result)).exceedances.equals(result.exceedances)


def test_a_trigger_that_is_not_passed_is_no_finding():
    result = fill(flood().clip(upper=15).round(1), [RED, {"below": 5}], confirm=[ALL])
    assert result.exceedances.empty
    assert not result.needs_attention
    assert "No reading passed a trigger." in result.summary()
    assert list(gapmend.fill(flood(), "linear").exceedances) == list(result.exceedances)


ALL = {"start": "2025-01-01", "reason": "all are right"}


@pytest.mark.parametrize(
    ("shape", "level", "peak", "doubtful"),
    [
        (lambda x: x, 15, max, False),
        (lambda x: -x, -15, min, False),
        (lambda x: x.iloc[195:], 15, max, False),  # it begins in the flood
        (lambda x: x, 5, max, False),  # it is past throughout
        (lambda x: 110 - x, 95, min, True),
        (lambda x: x - 110, -95, max, True),
    ],
)
def test_a_bare_number_is_never_passed_quietly(shape, level, peak, doubtful):
    table = shape(flood())
    result = fill(table, [level])
    assert result.exceedances[["trigger", "peak"]].to_numpy().tolist() == [
        [str(level), peak(table["x"])]
    ]
    assumed = result.findings.query("code in ('assumed', 'doubtful_trigger')").squeeze()
    assert ("an upper level" if peak is max else "a lower level") in assumed["message"][:45]
    assert (assumed["severity"] == "check") == doubtful


def test_a_period_that_begins_past_the_level_says_so():
    period = fill(flood(), [15]).between(TIMES[205].date(), TIMES[260].date())
    assert period.exceedances["start"].tolist() == [TIMES[205]]
    assert "past at the first reading" in told(period)["message"].item()


def test_chatter_is_listed_in_full_and_told_once():
    table = flood(0)
    result = fill(table, [{"above": 10}])
    passings = (np.diff(table["x"] > 10, prepend=False) & (table["x"] > 10)).sum()
    assert len(result.exceedances) == passings > 50
    assert f"passed {passings} times" in told(result)["message"].item()


@pytest.mark.parametrize("replace", [False, True])
def test_a_suspect_peak_is_not_quiet_until_it_is_ruled_on(replace):
    table, options = flood(0), {"replace_suspects": replace}
    table.iloc[100] = 40
    result = fill(table, [RED], options)
    row = result.exceedances.squeeze()
    assert (row["start"], row["peak"], np.isnan(row["probability"])) == (TIMES[100], 40, True)
    assert "suspect" in told(result)["message"].item()
    assert "No reading passed" not in result.summary()
    ruling = [{"time": TIMES[100].date(), "reason": "checked"}]
    assert fill(table, [RED], options, confirm=ruling).exceedances["probability"].item() == 1
    excluded = fill(table, [RED], options, exclude=ruling)
    assert told(excluded).empty
    assert excluded.exceedances["peak"].isna().all()


def test_a_gap_has_a_probability_below_one_or_none_if_it_is_left_missing():
    table = flood()
    table.iloc[195:205] = table.iloc[20:25] = table.iloc[250:350] = np.nan
    result = fill(table, [RED, {"name": "crest", "above": table["x"].max() + 0.05}])
    found = result.exceedances.set_index(["trigger", "start"])["probability"]
    assert found["red"].index.tolist() == [TIMES[184], TIMES[195], TIMES[250]]
    assert found["red"].iloc[0] == 1 > found["red"].iloc[1] > 0.99
    assert 0.1 < found["crest", TIMES[195]] < 0.99
    assert found[:, TIMES[250]].isna().all()
    assert "crest" in next(line for line in result.warnings if "may have been passed" in line)
    assert "not known in 1 place" in result.summary()


def test_a_passing_in_the_gap_before_the_first_reading_past_it_is_dated():
    table = flood()
    table.iloc[180:190] = np.nan
    (line,) = (each for each in fill(table, [RED]).warnings if "red" in each)
    assert f"from {TIMES[190]:%F}" in line
    assert f"Estimates from {TIMES[180]:%F}" in line


def test_an_estimate_cannot_pass_a_level_that_the_channel_cannot():
    table = flood()
    table.iloc[195:205] = np.nan
    top = table["x"].max() + 0.01
    assert len(fill(table, [{"above": top}]).exceedances) == 1
    assert fill(table, [{"above": top}], channels={"maximum": top}).exceedances.empty


def test_an_acknowledged_exceedance_that_goes_further_is_news():
    seen = [{"code": "trigger", "end": TIMES[190].date(), "reason": "the engineer was told"}]
    early = fill(flood().iloc[:191], [RED], acknowledge=seen)
    assert not early.needs_attention
    assert "Acknowledged: the engineer was told" in early.summary()
    assert told(fill(flood(), [RED], acknowledge=seen))["acknowledged"].tolist() == [False]
    seen[0]["end"] = TIMES[205].date()
    assert not fill(flood(), [RED], acknowledge=seen).needs_attention


def test_a_reading_between_steps_counts():
    table = flood(0)
    table.loc[moment := TIMES[50] + pd.Timedelta("7h")] = 16
    assert fill(table.sort_index(), [RED]).exceedances["start"].tolist() == [moment]


def test_runs_are_kept_apart_and_may_be_timed_in_seconds():
    values = flood()["x"].to_numpy()
    table = pd.DataFrame({"time": np.arange(400.0) % 200, "x": values})
    result = fill(table.assign(test=np.repeat(["a", "b"], 200)), [RED], {"runs": "test"})
    assert result.exceedances[["run", "start", "end"]].to_numpy().tolist() == [
        ["a", 184, 199],
        ["b", 0, 216 - 200],
    ]
    assert sorted(told(result)["run"]) == ["a", "b"]


def test_a_saved_model_keeps_its_triggers(tmp_path):
    model = gapmend.fit(flood(0), "linear", site={"channels": {"x": {"triggers": [RED, 18]}}})
    model.save(tmp_path / "site.model")
    result = gapmend.load(tmp_path / "site.model").fill(flood())
    assert result.exceedances["trigger"].tolist() == ["red", "18"]
