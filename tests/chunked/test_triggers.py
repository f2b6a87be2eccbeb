"""A large record's exceedances are those of the same record read whole."""

import numpy as np
import pandas as pd
import pytest
from logger_files import run

import gapmend

SITE = """
[channels.a]
triggers = [0.5, {name = "low", below = -0.9}]
[channels.b]
triggers = [99.5]
[channels.c]
triggers = [{above = 0.8, on = "stitched"}, {above = 0.03, on = "rate", over = "20D"}]
[[event]]
channels = "c"
time = 2024-05-01
offset = -5
reason = "re-zeroed"
"""


@pytest.fixture
def site(tmp_path):
    times = pd.date_range("2024-03-05", periods=9000, freq="h", tz="UTC", name="time")
    wave = np.sin(np.arange(9000) / 700)[:, None] + [0, 100, 0]
    table = pd.DataFrame(wave + np.random.default_rng(0).normal(0, 0.01, wave.shape), times)
    table.columns = [*"abc"]
    table.iloc[995:1005, 0] = table.iloc[4990:6010, 0] = table.iloc[3995:4005, 1] = np.nan
    table.loc["2024-05-01":, "c"] -= 5
    table.to_parquet(tmp_path / "site.parquet")
    (tmp_path / "site.toml").write_text(SITE, "utf-8")
    return tmp_path / "site.parquet", "--method", "linear", "--site", tmp_path / "site.toml"


@pytest.mark.parametrize("period", [(), ("--from", "2024-04-20", "--to", "2024-11-30")])
def test_exceedances_that_span_parts_are_joined(site, period, tmp_path, small_chunks):
    assert run("fill", *site, *period, "--strict", "-o", tmp_path / "whole.csv") == 1
    small_chunks()
    assert run("fill", *site, *period, "--strict", "-o", tmp_path / "parts.parquet") == 1
    assert b'"blocks"' in (tmp_path / "parts.run.json").read_bytes()
    whole = pd.read_csv(tmp_path / "whole.exceedances.csv", parse_dates=["start", "end"])
    parts = pd.read_parquet(tmp_path / "parts.exceedances.parquet")
    assert (whole["end"] - whole["start"]).max() > pd.Timedelta(hours=1000)
    assert set(whole["basis"]) == {"measured", "estimated", "missing"}
    assert whole.query("basis == 'measured'")["trigger"].nunique() == 5
    for name in ("channel", "trigger", "start", "end", "basis"):
        assert parts[name].tolist() == whole[name].tolist()
    for name in ("peak", "probability"):
        assert parts[name].tolist() == pytest.approx(whole[name].tolist(), abs=0.05, nan_ok=True)
    with pytest.raises(gapmend.InputError, match="written by gapmend"):
        gapmend.fill(tmp_path / "whole.exceedances.csv")


@pytest.mark.slow
def test_a_periods_report_may_take_its_rate_over_more_than_a_chunk(tmp_path, small_chunks):
    times = pd.date_range("2024-01-01", periods=19_000, freq="min", name="time")
    walks = np.random.default_rng(0).normal(size=(len(times), 3)).cumsum(axis=0).round(2)
    pd.DataFrame(walks, times, [*"abc"]).to_parquet(path := tmp_path / "site.parquet")
    small_chunks()
    assert run("fill", path, "--method", "linear", "--report", "--from", "2024-01-04") == 0
    assert b'"blocks"' in (tmp_path / "site.filled.run.json").read_bytes()
    assert (tmp_path / "site.filled.report.html").exists()
