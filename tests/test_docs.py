"""Every example in the manual runs, every link and path in it leads somewhere, and no code or
public name is left out.
"""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gapmend
from gapmend.cli import app
from gapmend.inputs.site import Site
from gapmend.methods import METHODS
from gapmend.record.codes import Code, Reason

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BRIEFLY = "--set epochs=1 --set steps=1"
# The examples' budgets suit real work. These cut them down, and change nothing else.
SHORTCUTS = {
    r"--budget \S+": "--budget 1s",
    r"--pattern random,(\S+) --rates \S+": r"--pattern \1 --rates 0.2",
    r"--repeats \d+": "--repeats 1 --set saits.epochs=1 --set saits.steps=1",
    r"evaluate site\.csv(?! --method)": r"\g<0> --method auto,linear --rates 0.1 --repeats 1",
    r'"rank": \[3, 5, 9\]\}': '"rank": [3]}, pattern="random", folds=2',
    r"\[0\.1, 0\.3\]": "[0.1], repeats=1",
    r"--method (brits|saits|hybrid)\b": rf"\g<0> {BRIEFLY}",
}
NEED_A_SERVER = ("gapmend live", "gapmend review", "--scheduler")  # their own tests start one


def text_of(name):
    return (ROOT / "docs" / f"{name}.md").read_text("utf-8")


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [text for kind, text in found if kind == language]


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    wanted = [line for line in lines if line.startswith("gapmend ")]
    return [line for line in wanted if not any(words in line for words in NEED_A_SERVER)]


def shortened(example):
    for pattern, shorter in SHORTCUTS.items():
        example = re.sub(pattern, shorter, example)
    return example


def run(line):
    words = shlex.split(shortened(line), comments=True)[1:]
    return CliRunner().invoke(app, words, catch_exceptions=False)


@pytest.fixture
def names(tmp_path, monkeypatch):
    """The files and variables that the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    hours = np.arange(160)
    noise = np.random.default_rng(0).normal(0, 0.1, (160, 2))
    index = pd.date_range("2025-02-25", periods=160, freq="1h", name="time")
    data = pd.DataFrame(np.sin(hours / 4)[:, None] + noise, index, ["tilt", "crack"]).round(3)
    data.iloc[[30, 31, 120], 0] = np.nan
    Path("logger").mkdir()
    Path("reports").mkdir()
    for name in ("site", "2023", "2024", "last-year", "logger/a"):
        data.to_csv(f"{name}.csv")
    for name, channel, step in (("weather", "air_temp", "20min"), ("toe", "head", "2h")):
        data["tilt"].rename(channel).resample(step).nearest().to_csv(f"{name}.csv")
    Path("site.toml").write_text('[channels.tilt]\nunit = "mrad"\n')
    run("gapmend fill logger --join --to 2025-02 -o reports/2025-02.csv")
    rows = data.to_numpy()
    return {
        "__name__": __name__,
        "gapmend": gapmend,
        "data": data,
        "time": index[-1] + pd.Timedelta("1h"),
        "X_train": rows[:100],
        "y_train": hours[:100],
        "X_test": rows[100:],
    }


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
@pytest.mark.slow
def test_commands(page, names):
    for line in commands(page):
        for earlier in [*Path().rglob("*.filled.*"), *Path().glob("*.evaluation.*")]:
            earlier.unlink()
        outcome = run(line)
        assert outcome.exit_code in ((0, 1) if "--strict" in line else (0,)), (line, outcome.output)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python(page, names):
    for example in blocks(page, "python"):
        exec(compile(shortened(example), page.name, "exec"), names)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "toml")], ids=lambda p: p.name)
def test_site_files(page):
    for example in blocks(page, "toml"):
        assert Site.load(tomllib.loads(example)) != Site()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_and_source_paths_exist(page):
    text = page.read_text("utf-8")
    links = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert [path for path in links if not path.exists()] == []
    named = re.findall(r"\b\w+/[\w/]*\w\.py\b", text)
    named += re.findall(r"`((?:\w+/)+(?:\w+\.(?:md|html))?)`", text)
    homes = ROOT, ROOT / "src" / "gapmend"
    absent = {name for name in named if not any((home / name).exists() for home in homes)}
    assert absent - {"site/"} == set()


def test_the_architecture_page_names_every_folder():
    folders = {path.parent.name for path in ROOT.glob("src/gapmend/*/__init__.py")}
    assert folders - set(re.findall(r"`(\w+)/`", text_of("architecture"))) == set()


def test_every_code_is_listed_with_its_severity():
    listed = re.findall(r"^\| `(\w+)` \| (act|check|note) \|", text_of("findings"), re.MULTILINE)
    assert sorted(listed) == sorted((code.value, code.severity) for code in Code)


def test_every_reason_is_listed():
    listed = re.findall(r"`(\w+)`", text_of("findings").partition("## Why a gap stays empty")[2])
    assert {reason.name.lower() for reason in Reason if reason} - set(listed) == set()


def test_the_reference_has_every_public_name():
    public = {f"gapmend.{name}" for name in (*gapmend.__all__, "GapFiller") if name != "methods"}
    public |= {f"gapmend.methods.{name}" for _, name in METHODS.values()}
    public |= {f"gapmend.simulation.{name}" for name in gapmend.simulation.__all__}
    pages = "".join(map(text_of, ("api", "api-methods", "api-simulation")))
    assert public - set(re.findall(r"^::: (\S+)", pages, re.MULTILINE)) == set()


def test_every_page_is_in_the_sites_menu():
    listed = re.findall(r"- (\S+\.md)$", (ROOT / "mkdocs.yml").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(page.name for page in PAGES[1:])
