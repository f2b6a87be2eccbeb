import re

import pytest
from logger_files import run


@pytest.mark.slow
def test_the_demo_says_it_is_simulated_and_finds_what_was_planted(tmp_path, capsys, monkeypatch):
    assert run("demo", "-o", tmp_path) == 0
    shown = capsys.readouterr().out
    assert "simulated" in shown.splitlines()[0]
    assert "not found" not in shown
    assert "A simulated slope" in (tmp_path / "toe.filled.report.html").read_text("utf-8")
    figures = re.findall(r"(\S+) \((\S+) to (\S+)\) +(\S+)$", shown, re.MULTILINE)
    assert len(figures) == 4
    for value, lower, upper, truth in (map(float, each) for each in figures):
        assert abs(value - truth) <= upper - lower < 1
    errors = re.findall(r"^\w+_mm +([\d.]+) +([\d.]+) +([\d.]+)$", shown, re.MULTILINE)
    assert len(errors) == 3
    assert all(together < min(others) for together, *others in (map(float, e) for e in errors))

    # The command that it shows gives the same files.
    words = re.search(r"^  gapmend (fill .*)$", shown, re.MULTILINE)[1].split()
    monkeypatch.chdir(tmp_path)
    assert run(*words, "-o", "again") == 0
    for name in ("crest.filled.csv", "crest.filled.stitched.csv", "toe.filled.rate-1D.csv"):
        assert (tmp_path / "again" / name).read_bytes() == (tmp_path / name).read_bytes()
