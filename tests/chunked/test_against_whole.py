"""Large records beside small ones with the default method, and the order of columns in each."""

import json

import numpy as np
import pandas as pd
import pytest
from logger_files import run
from scipy.signal import lfilter

import gapmend
from gapmend.methods import Smoother

QUICK = Smoother(order=3, brief=True)


def related(steps=6000):
    rng = np.random.default_rng(0)
    shared = lfilter([1], [1, -1.5, 0.7], rng.normal(size=(steps, 2)), axis=0)
    truth = pd.DataFrame(shared @ rng.normal(size=(2, 3)) + rng.normal(0, 0.3, (steps, 3)))
    truth = truth.set_axis(list("abc"), axis=1).set_axis(
        pd.Index(np.arange(steps) / 4, name="time")
    )
    lost = rng.random(truth.shape) < 0.08
    for start in range(300, steps - 100, 310):
        lost[start : start + 25, start % 3] = True
    lost[[0, -1]] = False
    return truth, truth.mask(lost)


def test_auto_in_chunks_gives_the_whole_records_estimates_and_bounds(small_chunks):
    truth, gappy = related()
    whole = gapmend.fill(gappy)
    small_chunks()
    chunked, lost = gapmend.fill(gappy), gappy.isna().to_numpy()
    assert chunked.flags.equals(whole.flags)
    reach = ((whole.upper - whole.lower) / 2).to_numpy()[lost]
    for name in ("data", "lower", "upper"):
        apart = (getattr(chunked, name) - getattr(whole, name)).to_numpy()[lost] / reach
        assert np.abs(apart).mean() < 0.15
        assert abs(apart.mean()) < 0.05
    errors = [(each.data - truth).abs().to_numpy()[lost].mean() for each in (chunked, whole)]
    assert errors[0] < 1.05 * errors[1]
    assert (
        0.86 < ((chunked.lower <= truth) & (truth <= chunked.upper)).to_numpy()[lost].mean() < 0.94
    )


def streamed(table):
    stream = gapmend.Stream(step=0.25, method=QUICK, wait=True)
    rows = [stream.push(time, row).upper for time, row in table.iloc[:300].iterrows()]
    return pd.DataFrame(rows)


def evaluated(table):
    scores = gapmend.evaluate(table.iloc[:900], QUICK, repeats=1)
    return scores.pivot(index="method", columns="channel", values="width")


WAYS = {
    "fit": lambda table: gapmend.fit(table.iloc[:900], QUICK).fill(table.iloc[900:1500]).upper,
    "draws": lambda table: gapmend.fill(table.iloc[:900], "linear").draws(1)[0],
    "chunks": lambda table: gapmend.fill(table, QUICK).upper,
    "stream": streamed,
    "evaluate": evaluated,
}


@pytest.mark.parametrize("way", WAYS)
def test_the_order_of_the_columns_is_no_seed(way, small_chunks):
    _, gappy = related(4000)
    gappy.iloc[2000:2300, 1] = np.nan
    small_chunks()
    first, second = (WAYS[way](gappy[list(order)])[list("abc")] for order in ("abc", "cab"))
    pd.testing.assert_frame_equal(first, second, rtol=1e-7)


def test_a_large_files_findings_and_kinds_are_those_of_the_whole(small_chunks, tmp_path):
    truth, table = related()
    table["gauge"] = (
        (truth["a"] - 4).clip(0).round(1).mask(truth.index.to_series().between(200, 290))
    )
    table.iloc[4100:, 0] += 900
    table.iloc[-700:, 1] = np.nan
    table.to_parquet(path := tmp_path / "site.parquet")
    found = []
    for name in ("whole", "chunks"):
        assert run("fill", path, "-o", tmp_path / f"{name}.csv", "--method", "linear") == 0
        told = pd.DataFrame(json.loads((tmp_path / f"{name}.run.json").read_bytes())["findings"])
        found.append(told[told["code"].isin(["jump", "silent", "not_for_filling", "assumed"])])
        small_chunks()
    place = ["code", "channel", "start", "end", "count"]
    assert found[1][place].to_numpy().tolist() == found[0][place].to_numpy().tolist()
    assert found[0]["code"].tolist() == ["jump", "silent", "assumed", "not_for_filling"]


def test_a_large_files_outages_and_acknowledgements_are_those_of_the_whole(small_chunks, tmp_path):
    table, _ = related()
    table.iloc[990:1100, 0] = table.iloc[1003:1100, 1] = table.iloc[2900:3050, :2] = np.nan
    table.iloc[4100:, 2] += 900
    table.iloc[500:, 1] += 900
    table.to_parquet(path := tmp_path / "site.parquet")
    when = table.index[[3020, 4102, 600]].astype(str)
    (site := tmp_path / "site.toml").write_text(
        f'[[acknowledge]]\ntime = {when[0]}\nreason = "cable"\n'
        f'[[event]]\ntime = {when[1]}\nchannels = "c"\nreason = "reset"\n',
        "utf-8",
    )
    for name in ("whole", "chunks"):
        options = "--method", "linear", "--max-gap", "5", "--site", site, "--from", when[2]
        assert run("fill", path, "-o", tmp_path / f"{name}.csv", *options) == 0
        told = pd.DataFrame(json.loads((tmp_path / f"{name}.run.json").read_bytes())["findings"])
        told = told[told["severity"] != "note"]
        assert told["code"].tolist() == ["unfilled"] * 2
        assert [sorted(each.split(", ")) for each in told["channel"]] == [["a", "b"]] * 2
        assert told["acknowledged"].tolist() == [False, True]
        small_chunks()
