"""A large record's silent and drifting sensors are those of the whole."""

import json

import numpy as np
import pandas as pd
import pytest
from logger_files import run


def test_a_large_file_has_the_same_drift_and_silence_and_its_jump_once(small_chunks, tmp_path):
    rng, rows = np.random.default_rng(0), np.arange(6000)
    values = np.outer(np.sin(rows / 4) + 0.05 * rng.normal(size=6000).cumsum(), [1, 1, 2, 2, 3])
    values += rng.normal(0, 0.05, values.shape)
    values[:, 0] += np.interp(rows, [4000, 5500], [0, 1])
    values[3000:, 1] += 14  # among the thinned rows, it would pass for an ordinary change
    values[5900:, 2] = np.nan
    times = pd.date_range("2025-01-01", periods=6000, freq="10min", name="time")
    pd.DataFrame(values, times, list("abcde")).to_parquet(path := tmp_path / "site.parquet")
    for name in ("whole", "chunks"):
        assert run("fill", path, "-o", tmp_path / f"{name}.csv", "--method", "linear") == 0
        told = pd.DataFrame(json.loads((tmp_path / f"{name}.run.json").read_bytes())["findings"])
        told = told[told["severity"] != "note"].set_index("code")
        assert told["channel"].tolist() == ["b", "c", "a"]
        starts = pd.to_datetime(told["start"])
        assert starts[["jump", "silent"]].tolist() == list(times[[2999, 5900]])
        assert abs(starts["drift"] - times[4000]) < pd.Timedelta("1D")
        assert told["size"]["drift"] == pytest.approx(1, rel=0.1)
        small_chunks()
