"""Covariates of a large record, and large covariates, give what small ones do."""

import json

import numpy as np
import pandas as pd
import pytest
from logger_files import run

from gapmend.inputs.covariates.other_files import OtherFiles
from gapmend.inputs.prepared import prepare
from gapmend.jobs import file_fill, large_covariates
from gapmend.jobs.large_covariates import Scratch


@pytest.fixture
def loggers(tmp_path):
    rng = np.random.default_rng(0)
    times = pd.date_range("2024-03-01 00:05", periods=12_000, freq="10min", name="time")
    wander = np.convolve(rng.normal(size=12_060), np.hanning(61), "valid")
    fast = pd.DataFrame({"load": wander, "rain": rng.normal(size=12_000).clip(0)}, times)
    slow = (3 * fast["load"].shift(1).resample("h").first()).iloc[1:].to_frame("tilt")
    truth = pd.concat([fast["load"].iloc[7000:7060], slow["tilt"].iloc[500:512]])
    fast.iloc[7000:7060, 0], fast.iloc[4000], slow.iloc[500:512] = np.nan, 1e5, np.nan
    fast.iloc[9000:, 0] += 500
    fast.to_csv(tmp_path / "fast.csv")
    (slow + rng.normal(size=slow.shape) / 20).to_csv(tmp_path / "slow.csv")
    return tmp_path / "fast.csv", tmp_path / "slow.csv", truth


def test_a_covariate_in_blocks_is_lined_up_as_a_whole_one(loggers, small_chunks, tmp_path):
    fast, slow, _ = loggers
    whole = prepare(slow, covariates=fast).covariates.record.values
    small_chunks()
    others = OtherFiles((fast,), reader=Scratch(lambda: tmp_path).read)
    pieced = prepare(slow, covariates=others).covariates.record.values
    assert any(tmp_path.glob("*/array"))
    np.testing.assert_allclose(pieced, whole, atol=1e-8)
    assert np.nanmax(np.abs(whole)) < 50


def test_together_reads_no_large_file_whole(loggers, small_chunks, monkeypatch):
    fast, slow, truth = loggers
    small_chunks()
    read = []
    for module, name in ((large_covariates, "read_whole"), (file_fill, "prepare_runs")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, real=real: read.append(a[0]) or real(*a))
    assert run("fill", fast, slow, "--together", "--method", "smoother") == 0
    assert len(read) == 2
    assert not any("fast.csv" in str(each) for each in read)
    for path, names, own in ((fast, ["load", "rain"], truth[:60]), (slow, ["tilt"], truth[60:])):
        filled = pd.read_csv(path.with_suffix(".filled.csv"), index_col=0, parse_dates=True)
        told = json.loads(path.with_suffix(".filled.run.json").read_bytes())
        assert list(filled) == [each["name"] for each in told["channels"]] == names
        assert {each["channel"] for each in told["findings"] + told["rehearsal"]} <= {"", *names}
        assert len(told["covariates"]) == 1
        assert (filled[names[0]][own.index] - own).abs().mean() < own.std() / 3


def test_a_large_table_on_two_clocks_gets_no_false_gaps(loggers, small_chunks, tmp_path):
    fast, slow = (pd.read_csv(path, index_col=0) for path in loggers[:2])
    fast["tilt"] = pd.Series(slow["tilt"].to_numpy(), fast.index[5::6][: len(slow)])
    fast.to_csv(path := tmp_path / "joined.csv")
    small_chunks()
    assert run("fill", path, "--method", "linear") == 0
    gaps = pd.DataFrame(json.loads(path.with_suffix(".filled.run.json").read_bytes())["gaps"])
    assert gaps.query("channel == 'tilt' and flag == 'filled'")["steps"].tolist() == [12]


@pytest.mark.slow
def test_a_model_fills_a_period_of_a_large_record(loggers, small_chunks, tmp_path, capsys):
    (fast, slow, truth), model = loggers, tmp_path / "fast.gapmend"
    assert run("fit", fast, "--covariates", slow, "--method", "smoother", "-o", model) == 0
    small_chunks()
    assert run("fill", fast, "--model", model) == 2
    assert "covariates tilt, which were not given" in capsys.readouterr().err
    extras = "--from", "2024-04-10", "--report", "--stitched", "--aggregate", "1D:mean"
    assert run("fill", fast, "--model", model, "--covariates", slow, "--draws", 1, *extras) == 0
    assert "blocks" in json.loads(fast.with_suffix(".filled.run.json").read_bytes())["reading"]
    filled = pd.read_csv(fast.with_suffix(".filled.csv"), index_col=0, parse_dates=True)
    assert (filled["load"][truth[:60].index] - truth[:60]).abs().mean() < truth[:60].std() / 3
    assert set(pd.read_csv(fast.with_suffix(".filled.mean-1D.csv"))["channel"]) == {"load", "rain"}
