"""The files beside the filled data, and run files of earlier and later formats.

`stored/format-1` holds simulated records, and what commit f9ca638 wrote for their first 80 rows
with `gapmend fill --method pchip`.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from logger_files import ramp_lines, run, save

import gapmend
from gapmend.io.own_outputs import digest, is_own_output
from gapmend.results import run_file

STORED = Path(__file__).parent / "stored" / "format-1"
RECORDS = ["plain.csv", "zoned.parquet", "seconds.csv"]
LINEAR = "--method", "linear"
NUMBERS = ["value", "lower", "upper"]


def told_in(path):
    return json.loads(path.read_bytes())


@pytest.fixture
def site(tmp_path):
    return save(tmp_path, ["time,level,temp", *ramp_lines(absent=(5, 9)), *ramp_lines()[-3:]])


@pytest.mark.parametrize("name", RECORDS)
def test_beside_parquet_the_tables_are_parquet_and_exact(tmp_path, name):
    result = gapmend.fill(STORED / name, "pchip")
    result.save(tmp_path / "a.parquet")
    told = told_in(tmp_path / "a.run.json")
    assert (told["format"], "gaps" in told) == (2, False)
    gaps = result.gaps.sort_values("start", kind="stable", ignore_index=True)
    for role, table in {"estimates": result.estimates, "gaps": gaps}.items():
        path = tmp_path / f"a.{role}.parquet"
        pd.testing.assert_frame_equal(pd.read_parquet(path), table, check_exact=True)
        assert told["files"][role]["sha256"] == digest(path)
        assert is_own_output(path.rename(tmp_path / f"moved-{role}.parquet"))


@pytest.mark.parametrize("name", RECORDS)
def test_estimates_issued_as_parquet_are_kept_to_the_last_digit(tmp_path, name):
    issued = gapmend.fill(STORED / name, "pchip")
    issued.save(tmp_path / "a.parquet")
    kept = gapmend.fill(STORED / name, "linear").keeping(tmp_path / "a.parquet")
    np.testing.assert_array_equal(kept.estimates[NUMBERS], issued.estimates[NUMBERS])
    assert "kept as issued" in set(kept.estimates["reason"])


def test_a_record_without_gaps_has_empty_tables(tmp_path):
    complete = save(tmp_path, ["time,level,temp", *ramp_lines()])
    assert run("fill", complete, *LINEAR, "-o", tmp_path / "a.parquet") == 0
    assert pd.read_parquet(tmp_path / "a.gaps.parquet").shape == (0, 10)
    assert gapmend.fill(complete, "linear").keeping(tmp_path / "a.run.json").changes.empty


@pytest.mark.parametrize("name", RECORDS)
def test_a_run_file_of_format_1_still_serves(tmp_path, name):
    earlier = (STORED / name).with_suffix(".filled.run.json")
    issued = pd.read_csv((STORED / name).with_suffix(".filled.estimates.csv"))
    issued = issued.query("flag == 'filled'")
    output = tmp_path / "a.parquet"
    assert run("fill", STORED / name, *LINEAR, "--previous", earlier, "-o", output) == 0
    in_python = gapmend.fill(STORED / name, "linear").keeping(earlier)
    for table in pd.read_parquet(tmp_path / "a.estimates.parquet"), in_python.estimates:
        kept = table.query("reason == 'kept as issued'")
        np.testing.assert_allclose(kept[NUMBERS], issued[NUMBERS], rtol=1e-12)
        assert list(kept["method"]) == list(issued["method"]) != []
    assert not in_python.findings["message"].str.contains("altered").any()


def test_a_run_file_of_format_1_still_gives_away_a_renamed_output(tmp_path):
    copy = shutil.copy(STORED / "plain.filled.csv", tmp_path / "copy.csv")
    assert not is_own_output(copy)
    shutil.copy(STORED / "plain.filled.run.json", tmp_path)
    assert is_own_output(copy)


def test_a_later_format_is_refused(site, capsys):
    assert run("fill", site, *LINEAR) == 0
    path = site.with_suffix(".filled.run.json")
    path.write_text(json.dumps({"format": 3, "all": "different"}), encoding="utf-8")
    assert run("fill", site, "--previous", path, "-o", site.with_name("b.csv")) == 2
    assert "format 3, from a later release" in capsys.readouterr().err


def test_a_small_fill_keeps_its_tables_in_the_run_file(site):
    assert run("fill", site, *LINEAR) == 0
    told = told_in(site.with_suffix(".filled.run.json"))
    assert list(told["files"]) == ["estimates"]
    assert (len(told["gaps"]), len(told["set_aside"])) == (4, 3)
    assert len(list(site.parent.iterdir())) == 4


@pytest.mark.parametrize(("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_long_tables_get_files_of_their_own(site, monkeypatch, capsys, suffix, read):
    site.with_name("site.toml").write_text(
        '[[veto]]\nstart = 2024-03-13T15:00:00\nend = 2024-03-13T15:00:00\nreason = "works"',
        encoding="utf-8",
    )
    command = "fill", site, *LINEAR, "--site", site.with_name("site.toml"), "-o"
    assert run(*command, site.with_name("short.csv")) == 0
    monkeypatch.setattr(run_file, "MOST_TABLE_BYTES", 10)
    assert run(*command, output := site.with_name(f"long.{suffix}")) == 0
    short, long = (told_in(site.with_name(f"{name}.run.json")) for name in ("short", "long"))
    printed = capsys.readouterr().out
    for name in filter(short.get, run_file.TABLES):
        path = site.with_name(long["files"][name]["name"])
        assert name not in long
        assert path.name in printed
        assert read(path).shape == pd.DataFrame(short[name]).shape
        (apart := site.parent / name).mkdir()
        assert is_own_output(Path(shutil.copy(path, apart)))
    assert run(*command, output) == 0
    assert "Skipped as already filled" in capsys.readouterr().out
    site.with_name(f"long.gaps.{suffix}").unlink()
    assert run(*command, output) == 0
    assert site.with_name(f"long.gaps.{suffix}").exists()


def test_tables_of_an_earlier_run_are_named(site, capsys):
    assert run("fill", site, *LINEAR, "-o", site.with_name("a.parquet")) == 0
    assert run("fill", site, *LINEAR, "-o", site.with_name("a.csv"), "--overwrite") == 0
    warning = capsys.readouterr().out.split("not replaced:")[1]
    assert "a.estimates.parquet" in warning
    assert "a.gaps.parquet" in warning


def test_an_input_with_the_name_of_a_gap_table_is_safe(site, monkeypatch, capsys):
    readings, site = site.read_bytes(), site.rename(site.with_name("a.gaps.csv"))
    command = "fill", site, *LINEAR, "-o", site.with_name("a.csv"), "--overwrite"
    assert run(*command) == 0
    assert "not replaced" not in capsys.readouterr().out
    monkeypatch.setattr(run_file, "MOST_TABLE_BYTES", 10)
    assert run(*command, "--seed", 1) == 2
    assert site.read_bytes() == readings
