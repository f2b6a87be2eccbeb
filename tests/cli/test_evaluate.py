import json

import pandas as pd
import pytest
from logger_files import run
from small_sites import waves


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waves().to_csv("site.csv")


def test_evaluate_ends_with_advice_resumes_and_keeps_its_files_out_of_fills(capsys, tmp_path):
    command = "evaluate site.csv --method smoother,pchip --set brief=true --pattern block:6"
    command += " --rates 0.1,0.2 --repeats 1"
    assert run(*command.split()) == 0
    assert "other channels go on: smoother(brief=True)" in capsys.readouterr().out
    assert len(pd.read_csv("site.evaluation.csv")) == 4 * 2 * 3
    assert run(*command.split(), "--report") == 0
    assert "Reused 8 trials" in capsys.readouterr().out
    assert run(*command.split(), "--seed", "1", "--method", "mean") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert run("fill", "*", "--method", "linear") == 0
    assert [path.name for path in tmp_path.glob("*.run.json")] == ["site.filled.run.json"]


def test_a_tuned_file_serves_fill_and_evaluate(tmp_path):
    search = "--method smoother --set order=1 --try order=2,8 --pattern block:6 --folds 2"
    assert run("tune", "site.csv", *search.split()) == 0
    name = "site.smoother.tuned.json"
    chosen = json.loads((tmp_path / name).read_text())["settings"]["order"]
    assert chosen in (2, 8)
    assert run("fill", "site.csv", "--method", name) == 0
    settings = json.loads((tmp_path / "site.filled.run.json").read_text())["settings"]
    assert settings["method_settings"]["order"] == chosen
    assert run("evaluate", "site.csv", "--method", name, "--repeats", "1") == 0
    assert name in set(pd.read_csv("site.evaluation.csv")["method"])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate site.csv -o site.csv --overwrite", "never overwritten"),
        ("evaluate site.csv -o scores.xlsx", "ends in .csv"),
        ("evaluate site.csv --method pchip --set rank=3", "suits none"),
        ("evaluate site.csv --rates 10%", "such as 0.1"),
        ("tune site.csv --method smoother --try order", "KEY=A,B"),
    ],
)
def test_a_mistake_is_explained_and_writes_nothing(command, message, capsys, tmp_path):
    assert run(*command.split()) == 2
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["site.csv"]
