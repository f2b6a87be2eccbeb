import hashlib
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from logger_files import RAMP, fill_file, ramp_lines, run, save

import gapmend
from gapmend.cli.options import READING
from gapmend.io.options import ReadOptions


@pytest.fixture
def site(tmp_path):
    return save(tmp_path, ["time,level,temp", *ramp_lines(absent=(5,))])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_three_files_are_written(site, capsys):
    fill_file(site, "--seed", 3, "--max-gap", "2h")
    estimates = pd.read_csv(site.with_name("site.filled.estimates.csv"))
    assert estimates[["time", "channel", "value", "flag", "method"]].to_numpy().tolist() == [
        ["2024-03-13 15:00:00", "level", 1235.5, "filled", "linear"],
        ["2024-03-13 15:00:00", "temp", -0.75, "filled", "linear"],
    ]
    record = json.loads(site.with_name("site.filled.run.json").read_text())
    assert record["inputs"][0]["sha256"] == hashlib.sha256(site.read_bytes()).hexdigest()
    assert (record["seed"], record["reading"]["absent_rows"], len(record["gaps"])) == (3, 1, 2)
    assert record["settings"]["max_gap"] == {"amount": 7200, "unit": "seconds"}
    assert "Filled 2 gaps" in capsys.readouterr().out


def test_a_differing_output_is_replaced_only_on_request(site, capsys):
    filled = fill_file(site)
    first = contents(site.parent)
    assert run("fill", site, "--method", "linear") == 0
    assert run("fill", site, "--method", "mean") == 2
    assert contents(site.parent) == first
    filled.write_text("edited by hand")
    assert run("fill", site, "--method", "linear") == 2
    assert filled.read_text() == "edited by hand"
    assert "--overwrite" in capsys.readouterr().err
    assert run("fill", site, "--method", "linear", "--overwrite") == 0
    assert contents(site.parent) == first


@pytest.mark.parametrize(
    "output", ["site.csv", "link.csv", "nowhere/out.csv", "site.csv/out.csv", "out.mat"]
)
def test_an_impossible_output_is_refused_before_the_work(site, output, monkeypatch, capsys):
    link = os.link if os.name == "nt" else os.symlink  # Windows keeps the latter for administrators
    link(site, site.with_name("link.csv"))
    monkeypatch.delattr("gapmend.results.filled_record.FilledRecord.of")
    before = contents(site.parent)
    assert run("fill", site, "-o", site.parent / output, "--overwrite") == 2
    assert "Cannot write" in capsys.readouterr().err
    assert contents(site.parent) == before


def test_a_full_disk_leaves_nothing_behind(site, monkeypatch, capsys):
    def fail(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("gapmend.results.writer.write_csv", fail)
    assert run("fill", site, "--method", "linear") == 2
    assert "No space left" in capsys.readouterr().err
    assert list(contents(site.parent)) == ["site.csv"]


def test_own_outputs_are_skipped_in_folders_and_globs(site):
    fill_file(site, "-o", site.with_name("report.csv"))
    shutil.copy(site.with_name("report.csv"), site.with_name("renamed.csv"))
    for given in (site.parent, site.parent / "*"):
        assert run("fill", given, "--method", "linear") == 0
    assert [name for name in contents(site.parent) if name.endswith(".filled.csv")] == [
        "site.filled.csv"
    ]


@pytest.mark.parametrize("options", [["out.parquet"], ["out.xlsx"], ["out.csv", "--flag-columns"]])
def test_an_output_is_recognised_away_from_its_run_file(site, options, tmp_path_factory, capsys):
    filled = fill_file(site, "-o", site.with_name(options[0]), *options[1:])
    assert run("fill", shutil.copy(filled, tmp_path_factory.mktemp("elsewhere"))) == 2
    assert "written by gapmend" in capsys.readouterr().err


def test_flags_go_beside_their_values(tmp_path):
    path = save(tmp_path, ["time,level,temp", ",m,K", *ramp_lines(absent=(1,))])
    assert fill_file(path, "--flag-columns").read_text().splitlines()[:4] == [
        "time,level,level_flag,temp,temp_flag",
        ",m,,K,",
        "2024-03-13 10:00:00,1230.5,measured,-3.25,measured",
        "2024-03-13 11:00:00,1231.5,filled,-2.75,filled",
    ]


def test_a_spike_is_replaced_only_on_request(tmp_path):
    rows = ramp_lines()
    path = save(
        tmp_path, ["time,level,temp", *rows[:9], rows[9].replace("1239.5", "9.10e3"), *rows[10:]]
    )
    assert fill_file(path).read_bytes() == path.read_bytes()
    assert fill_file(path, "--replace-suspects", "--overwrite").read_text().splitlines()[1:] == rows


def test_draws_differ_only_in_the_gaps_and_are_known_as_outputs(tmp_path):
    noisy = RAMP + np.random.default_rng(0).normal(size=RAMP.shape).round(2)
    noisy.drop(noisy.index[5:7]).to_csv(tmp_path / "site.csv")
    filled = gapmend.read(
        fill_file(tmp_path / "site.csv", "--draws", 2, "-o", tmp_path / "out.csv")
    )
    result = gapmend.fill(tmp_path / "site.csv", "linear")
    for number, expected in enumerate(result.draws(2), 1):
        drawn = gapmend.read(tmp_path / f"out.draw-{number}.csv")
        np.testing.assert_allclose(drawn, expected, atol=1e-4)
        np.testing.assert_array_equal(drawn != filled, result.flags == "filled")
        assert run("fill", tmp_path / f"out.draw-{number}.csv") == 2


def test_a_name_never_becomes_a_formula(tmp_path):
    fill_file(save(tmp_path, ["time,=cmd(),-5", *ramp_lines(absent=(5,))]))
    assert list(pd.read_csv(tmp_path / "site.filled.estimates.csv")["channel"]) == ["'=cmd()", "-5"]


def test_one_bad_file_fails_alone(site, capsys):
    site.with_name("empty.csv").touch()
    assert run("fill", site.parent, "-o", site.parent / "out", "--method", "linear") == 2
    assert "empty.csv is empty" in capsys.readouterr().err
    assert len(contents(site.parent / "out")) == 3


def test_strict_fails_on_a_gap_left_missing(tmp_path):
    whole = save(tmp_path, ["time,level,temp", *ramp_lines()], "whole.csv")
    dead = save(tmp_path, ["time,level,temp", *ramp_lines(), "2024-03-14 16:00:00,,12"], "dead.csv")
    assert [run("fill", path, "--strict", "--method", "linear") for path in (whole, dead)] == [0, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "rank"], "KEY=VALUE"),
        (["--method", "linear", "--set", "rank=5"], "rank"),
        (["--method", "magic"], "no method"),
        (["--max-gap", "soon"], "6h"),
        (["--date-order", "x"], "dmy"),
        (["--site", "none.toml"], "site file"),
        (["--time", "when"], "no column 'when'"),
    ],
)
def test_a_bad_option_is_named(site, options, message, capsys):
    assert run("fill", site, *options) == 2
    assert message in capsys.readouterr().err


def test_every_reading_option_is_on_the_command_line():
    assert READING.keys() == ReadOptions.model_fields.keys()


def test_help_loads_no_heavy_library():
    code = "import sys, gapmend.cli; print({'numpy', 'pandas', 'pydantic'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
