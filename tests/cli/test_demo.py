import re

import pytest
from logger_files import run


@pytest.mark.slow
def test_the_demo_says_it_is_simulated_and_finds_what_was_planted(tmp_path, capsys):
    assert run("demo", "-o", tmp_path) == 0
    shown = capsys.readouterr().out
    assert "simulated" in shown.splitlines()[0]
    assert "not found" not in shown
    assert "pore_pressure_kPa" in (tmp_path / "toe.filled.report.html").read_text("utf-8")
    figures = re.findall(r"(\S+) \((\S+) to (\S+)\) +(\S+)$", shown, re.MULTILINE)
    assert len(figures) == 4
    for value, lower, upper, truth in (map(float, each) for each in figures):
        assert abs(value - truth) <= upper - lower < 1
    errors = re.findall(r"^\w+_mm +([\d.]+) +([\d.]+) +([\d.]+)$", shown, re.MULTILINE)
    assert len(errors) == 3
    assert all(together < min(others) for together, *others in (map(float, e) for e in errors))

    # The command that it shows gives the same files.
    filled = (tmp_path / "crest.filled.csv").read_bytes()
    assert filled.startswith(b"# Simulated")
    loggers = [tmp_path / "crest.csv", tmp_path / "toe.csv", "--together"]
    assert run("fill", *loggers, "--site", tmp_path / "site.toml", "-o", tmp_path / "again") == 0
    assert (tmp_path / "again" / "crest.filled.csv").read_bytes() == filled
