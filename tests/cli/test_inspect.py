import json

from logger_files import ramp_lines, run, save


def test_inspect_shows_decisions_channels_and_gaps(tmp_path, capsys):
    rows = ramp_lines("{time};{level};{temp}", absent=(5, 10, 11, 12))
    path = save(tmp_path, ["Dam", "time;level [m];temp", *rows, "2024-03-14 16:00:00;N.C.;12"])
    assert run("inspect", path, "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["rows"], report["step_seconds"], report["absent_rows"]) == (27, 3600, 4)
    assert (report["reading"]["separator"], report["reading"]["header_line"]) == (";", 2)
    assert report["reading"]["missing_marks"] == {"level [m]": {"N.C.": 1}}
    assert [(each["unit"], each["missing"]) for each in report["channels"]] == [("m", 5), ("", 4)]
    assert [
        (each["longest"], each["gaps"], each["at_an_end"]) for each in report["gaps_by_length"]
    ] == [(1, 3, 1), (3, 2, 0)]
    assert run("inspect", path) == 0
    assert "2 channels, every 1 h" in capsys.readouterr().out
