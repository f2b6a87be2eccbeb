"""`--covariates`, `--together`, and one site file for several loggers."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest
from logger_files import run, save

import gapmend

SITE = """
covariates = ["a.csv", "b.csv", {file = "weather.txt", separator = ";", header_line = 2}]
[channels.tilt]
unit = "mrad"
[channels.head]
maximum = 900
[[exclude]]
channels = ["head"]
time = 2024-03-01 03:07:00
reason = "bailed"
[[veto]]
time = 2024-03-01 10:07:00
reason = "only one logger has a row then"
"""


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(0)
    for name, channel, start, step, rows in [
        ("a.csv", "tilt", "2024-03-01", "h", 48),
        ("b.csv", "head", "2024-03-01 00:07", "30min", 96),
        ("weather.txt", "temp", "2024-03-01 00:05", "10min", 288),
    ]:
        times = pd.date_range(start, periods=rows, freq=step, name="time")
        frame = pd.DataFrame({channel: rng.normal(size=rows).round(2)}, times).drop(times[30:33])
        text = frame.to_csv(sep=";" if channel == "temp" else ",").splitlines()
        save(tmp_path, ["Station 4"] * (channel == "temp") + text, name)
    return tmp_path


def fill(*arguments):
    return run("fill", *arguments, "--method", "linear")


def used(folder, stem):
    told = json.loads((folder / f"{stem}.filled.run.json").read_bytes())
    return {each["name"]: each["channels"] for each in told["covariates"]}


def test_covariates_takes_several_files_and_is_in_the_run_file(folder, capsys):
    a, b, weather = (folder / name for name in ("a.csv", "b.csv", "weather.txt"))
    assert fill(a, "--covariates", b, weather) == 0
    assert used(folder, "a") == {"b.csv": ["head"], "weather.txt": ["temp"]}
    assert [path.name for path in folder.glob("*.filled.csv")] == ["a.filled.csv"]
    assert list(pd.read_csv(folder / "a.filled.csv")) == ["time", "tilt"]
    settings = json.loads((folder / "a.filled.run.json").read_bytes())["settings"]
    assert settings["covariates"][0]["sha256"] == hashlib.sha256(b.read_bytes()).hexdigest()
    assert "b.csv: head, every 30 min" in capsys.readouterr().out


def test_a_changed_covariate_is_not_skipped_and_none_is_overwritten(folder, capsys):
    a, b = folder / "a.csv", folder / "b.csv"
    assert fill("--covariates", b, a) == fill("--covariates", b, a) == 0
    assert "Skipped as already filled" in capsys.readouterr().out
    b.write_bytes(changed := b.read_bytes() + b"2024-03-03 00:07:00,0.5\n")
    assert fill(a, "--covariates", b, "--overwrite") == 0
    assert "Skipped" not in capsys.readouterr().out
    assert fill(a, "--covariates", b, "-o", b, "--overwrite") == 2
    with pytest.raises(gapmend.InputError):
        gapmend.fill(a, "linear", covariates=b).save(b, overwrite=True)
    assert b.read_bytes() == changed


def test_together_writes_each_logger_on_its_own_clock(folder):
    assert fill(folder / "a.csv", folder / "b.csv", "--together") == 0
    assert (used(folder, "a"), used(folder, "b")) == ({"b.csv": ["head"]}, {"a.csv": ["tilt"]})
    for stem, rows in {"a": 48, "b": 96}.items():
        assert pd.read_csv(folder / f"{stem}.filled.csv").dropna().shape == (rows, 2)


def test_one_site_file_serves_every_logger(folder, capsys):
    site = save(folder, [SITE], "site.toml")
    assert fill(folder / "a.csv", folder / "b.csv", folder / "weather.txt", "--site", site) == 0
    assert list(used(folder, "a")) == ["b.csv", "weather.txt"]
    assert list(used(folder, "weather")) == ["a.csv", "b.csv"]
    assert capsys.readouterr().out.count("excluded in head: bailed") == 1
    assert run("inspect", folder / "a.csv", "--site", site) == 0
    alone = gapmend.fill(folder / "a.csv", "linear", site=site, covariates=False)
    assert "Covariates" not in alone.summary()
    save(folder, [SITE.replace("channels.head", "channels.haed")], "site.toml")
    assert fill(folder / "a.csv", "--site", site, "--overwrite") == 2
    assert "no channel is called 'haed'" in capsys.readouterr().err


def test_a_listed_logger_of_another_year_is_a_finding(folder):
    old = (folder / "b.csv").read_text("utf-8").replace("2024", "2020").replace("head", "old")
    listed = {"covariates": [folder / "b.csv", save(folder, [old], "old.csv")]}
    findings = gapmend.fill(folder / "a.csv", "linear", site=listed).findings
    assert "old.csv do not overlap" in findings.set_index("code")["message"]["covariates_unused"]


def test_downloads_of_one_logger_are_not_taken_for_two(folder, capsys):
    copy = save(folder, (folder / "a.csv").read_text("utf-8").splitlines(), "a2.csv")
    assert fill(folder / "a.csv", copy, "--together") == 2
    assert "join them with --join" in capsys.readouterr().err


def test_a_listed_file_is_no_covariate_of_its_own_readings(folder):
    site, own = save(folder, [SITE], "site.toml"), gapmend.read(folder / "a.csv")
    for data in (own.iloc[5:], own.shift(freq="2D")):
        result = gapmend.fill(data, "linear", site={"covariates": folder / "a.csv"})
        assert "a.csv: not used, as it is of the same logger." in result.summary()
    with pytest.raises(gapmend.InputError, match="names clash"):
        gapmend.fill(own + 1, "linear", site=site)
    with pytest.raises(gapmend.InputError, match="is the file being filled"):
        gapmend.fill(folder / "a.csv", "linear", covariates=folder / "a.csv")
    assert fill(folder / "a.csv", folder / "b.csv", "--covariates", folder / "b.csv") == 0
