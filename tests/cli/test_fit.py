import json
from pathlib import Path

import numpy as np
import pytest
from stored_models import readings

import gapmend
from gapmend.cli import main
from gapmend.io.own_outputs import digest


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    readings(0, 300).round(4).to_csv("spring.csv", index_label="time")
    readings(300, 100).round(4).to_csv("summer.csv", index_label="time")

    def run(command):
        with pytest.raises(SystemExit) as stop:
            main(command.split())
        return stop.value.code, "".join(capsys.readouterr())

    return run


def test_a_fitted_model_fills_another_file_and_the_run_names_it(run):
    assert run("fit spring.csv -o site.gapmend")[0] == 0
    assert run("fill summer.csv --model site.gapmend --level 0.8")[0] == 0
    expected = gapmend.fit("spring.csv").fill("summer.csv", level=0.8).estimates
    written = np.loadtxt("summer.filled.estimates.csv", delimiter=",", skiprows=1, usecols=(2, 3))
    np.testing.assert_allclose(written, expected[["value", "lower"]], atol=1e-4)
    settings = json.loads(Path("summer.filled.run.json").read_text())["settings"]
    assert settings["model"]["sha256"] == digest(Path("site.gapmend"))


def test_settings_and_the_device_reach_the_network(run):
    run("fit spring.csv -o net --method lstm --set epochs=1 --set steps=1 --device cpu")
    recipe = gapmend.load("net")._saved.model.recipe
    assert (recipe.name, recipe.epochs, recipe.device) == ("lstm", 1, "cpu")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit spring.csv -o spring.csv --overwrite", "never overwritten"),
        ("fit spring.csv -o summer.csv --method linear", "--overwrite"),
        ("fit spring.csv summer.csv -o model", "--join"),
        ("fit spring.csv -o model --device cuda", "Only the networks"),
        ("fill summer.csv --model spring.csv", "not a gapmend model"),
        ("fill summer.csv --model model --method saits", "already fitted"),
    ],
)
def test_a_mistake_is_explained_and_changes_no_file(run, command, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, said = run(command)
    assert status == 2
    assert message in said
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_channel_that_could_not_be_learnt_is_named(run):
    readings(0, 200).assign(crack=1.0).to_csv("flat.csv", index_label="time")
    assert "Warning: Too few differing readings of" in run("fit flat.csv -o model")[1]
