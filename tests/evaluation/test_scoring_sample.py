import numpy as np
import pandas as pd
import pytest
from logger_files import run

import gapmend
from gapmend.engine import scoring_sample
from gapmend.engine.scoring_sample import ScoringSample
from gapmend.inputs.prepared import prepare


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    limits = {"MOST_CELLS": 5000, "SAMPLE_CELLS": 2400, "GROUPS": 2, "GROUP_SIZE": 3}
    for name, limit in (limits | {"STREAM_ROWS": (100, 150)}).items():
        monkeypatch.setattr(scoring_sample, name, limit)


@pytest.fixture(scope="module")
def table():
    """Four structures of three gauges each, named `a0` to `d2`, in a mixed order."""
    rng = np.random.default_rng(0)
    walks = rng.normal(size=(2000, 4)).cumsum(axis=0)
    values = np.tile(walks, 3) + rng.normal(0, 0.1, (2000, 12))
    names = [f"{structure}{gauge}" for gauge in range(3) for structure in "abcd"]
    times = pd.date_range("2024-01-01", periods=2000, freq="s", name="time")
    return pd.DataFrame(values, times, names).mask(rng.random(values.shape) < 0.03)


def names_in(sample):
    return sorted(channel.name for channel in sample.record.channels)


def test_channels_come_with_their_companions_whatever_their_order(table):
    sample, turned = (
        ScoringSample.spread(prepare(each).record, 0) for each in (table, table.iloc[:, ::-1])
    )
    assert names_in(sample) == names_in(turned)
    assert pd.Series(names_in(sample)).str[0].value_counts().tolist() == [3, 3]
    kept = [channel.name for channel in sample.record.channels]
    np.testing.assert_array_equal(sample.record.values, table[kept].iloc[sample.rows])


def test_rulings_follow_their_channels_and_rows(table):
    span = {"start": table.index[0], "end": table.index[999], "reason": "loose"}
    record = prepare(table, {"exclude": [span | {"channels": ["*1"]}]}).record
    sample = ScoringSample.spread(record, 0)
    ruled = [sample.record.channels[each.channel].name for each in sample.record.rulings]
    assert [name[1] for name in ruled] == ["1", "1"]
    assert {each.stop for each in sample.record.rulings} == {np.count_nonzero(sample.rows < 1000)}


def test_stretches_hold_the_blocks_that_were_asked_for(table):
    assert np.diff(ScoringSample.spread(prepare(table).record, 40).record.bounds).min() >= 400


def test_evaluate_says_when_it_samples(table):
    sampled, whole = (
        gapmend.evaluate(table, "linear", "random", repeats=1, whole=each) for each in (False, True)
    )
    assert "of its 2,000 steps" in sampled.attrs["warnings"][0]
    assert "6 of its 12 channels" in sampled.attrs["warnings"][0]
    assert not whole.attrs["warnings"]
    assert (sampled["channel"].nunique(), whole["channel"].nunique()) == (6, 12)


def test_replay_takes_a_stretch_with_readings_and_says_so(table, tmp_path, capsys):
    table = table.copy()
    table.iloc[1500:-1] = np.nan
    table.to_csv(tmp_path / "site.csv")
    settings = "".join(f"[channels.{name}]\nunit = 'mm'\n" for name in table)
    (tmp_path / "site.toml").write_text(settings, encoding="utf-8")
    options = "--method", "linear", "--site", tmp_path / "site.toml"
    assert run("replay", tmp_path / "site.csv", *options) == 0
    printed = capsys.readouterr().out
    assert "150 of its 2,000 steps, in one stretch, and 6 of its 12 channels" in printed
    assert "Replayed 150 rows. Mean error" in printed
