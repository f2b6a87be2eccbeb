import re

import numpy as np
import pandas as pd
from logger_files import run

ENTRY = '[[exclude]]\nchannels = "a"\nreason = "{}"\nstart = {}\nend = {}\n'


def test_entries_that_touch_no_reading_are_noted_in_a_large_record(tmp_path, small_chunks, capsys):
    times = pd.date_range("2024-03-05", periods=9000, freq="h", tz="UTC", name="time")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(9000, 3)), times, [*"abc"])
    table.iloc[3001:3030, 0] = table.iloc[[4001, 4003], 0] = np.nan
    table.to_parquet(path := tmp_path / "site.parquet")
    text = ENTRY.format("gap", *times[[3001, 3029]]) + ENTRY.format("used", *times[[4001, 4003]])
    text += ENTRY.format("typo", "2042-01-01", "2042-01-02")
    (site := tmp_path / "site.toml").write_text(text, "utf-8")
    small_chunks()
    assert run("fill", path, "--method", "linear", "--site", site) == 0
    assert b'"blocks"' in (tmp_path / "site.filled.run.json").read_bytes()
    shown = " ".join(capsys.readouterr().out.split())
    noted = re.findall(r'"(\w+)"\) touches no reading: (\w+ \w+ \w+ \w+)', shown)
    assert noted == [("gap", "the record has only"), ("typo", "it lies outside the")]
