import re

import pytest
from logger_files import run


@pytest.mark.slow
def test_the_demo_says_it_is_simulated_and_beats_straight_lines(tmp_path, capsys):
    assert run("demo", "-o", tmp_path) == 0
    shown = capsys.readouterr().out
    assert "simulated" in shown.splitlines()[0]
    assert (tmp_path / "simulated-slope.filled.csv").read_text().startswith("Simulated")
    assert "Gap-filling report" in (tmp_path / "simulated-bridge.filled.report.html").read_text(
        "utf-8"
    )
    errors = re.findall(r"^accel\S+ +(\S+) +(\S+) +\d+%$", shown, re.MULTILINE)
    assert errors
    assert all(float(ours) < float(linear) for ours, linear in errors)
