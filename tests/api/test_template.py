import re
import tomllib

import numpy as np
import pandas as pd
import pytest
from logger_files import run

import gapmend
from gapmend.inputs.site import Site

NAME = 'wire "2".a* [mm]'


def logged(index):
    noise = np.random.default_rng(0).normal(0, 0.05, (len(index), 2))
    table = pd.DataFrame(np.sin(np.arange(len(index)) / 9)[:, None] + noise, index, [NAME, "tilt"])
    table.iloc[100:, 0] -= 30
    table.iloc[40:43] = np.nan
    return table.round(3).rename_axis("time")


HOURS = pd.date_range("2024-10-23", periods=200, freq="h")


def with_events_declared(text):
    return tomllib.loads(
        re.sub(r"# \[\[event\]\]\n(# .*\n)+", lambda m: m[0].replace("# ", ""), text)
    )


@pytest.mark.parametrize(
    "index", [HOURS, HOURS.tz_localize("UTC").tz_convert("Europe/Zurich"), np.arange(200) / 10]
)
def test_it_changes_nothing_until_its_event_is_declared(index):
    data = logged(index).reset_index()
    text = gapmend.site_template(data)
    sites = None, tomllib.loads(text), with_events_declared(text)
    plain, same, declared = (gapmend.fill(data, method="linear", site=site) for site in sites)
    assert same.summary() == plain.summary()
    pd.testing.assert_frame_equal(same.data, plain.data)
    assert "jump" in set(plain.findings["code"]) - set(declared.findings["code"])
    assert declared.rulings[["channel", "start"]].to_numpy().tolist() == [[NAME, index[100]]]


def test_every_key_that_it_offers_is_valid():
    text = gapmend.site_template(logged(HOURS))
    site = Site.load(tomllib.loads(re.sub(r"^# (\[\[?\w+\]|\w+ = )", r"\1", text, flags=re.M)))
    assert (len(site.event), len(site.exclude), site.channels["tilt"].kind) == (1, 1, "level")
    shown = tomllib.loads("\n".join(re.findall(r"^#   (\w+ = .*?)(?:  .*)?$", text, re.M)))
    assert Site.load({"channels": {"x": shown}}).channels["x"].triggers


def test_the_command_takes_a_whole_site_and_replaces_no_file(tmp_path, capsys):
    table = logged(HOURS)
    table[:100].to_csv(tmp_path / "a1.csv")
    table[100:].to_csv(tmp_path / "a2.csv")
    table["tilt"][::2].rename("level").to_csv(tmp_path / "b.csv")
    assert run("inspect", tmp_path, "--site-template", "--missing", "-99") == 0
    text = (site := tmp_path / "site.toml").read_text("utf-8")
    assert capsys.readouterr().out == text
    assert '# covariates = [{file = ["a1.csv", "a2.csv"]}, "b.csv"]' in text
    assert len(with_events_declared(text)["event"]) == 1  # between the two downloads
    assert Site.load(site).read.missing == ("-99",)
    assert run("fill", tmp_path / "b.csv", "--site", site, "--method", "linear") == 0
    assert run("inspect", tmp_path / "b.csv", "--site-template") == 2
    assert "already exists" in capsys.readouterr().err
    assert site.read_text("utf-8") == text
    assert run("inspect", tmp_path / "b.csv", "--site-template", tmp_path / "b.toml") == 0
    assert list(Site.load(tmp_path / "b.toml").channels) == ["level"]


def test_a_table_on_two_clocks():
    other = logged(HOURS + pd.Timedelta("5min"))["tilt"][::2]
    data = logged(HOURS)[[NAME]].join(other, how="outer")
    site = with_events_declared(gapmend.site_template(data))
    assert [each["time"] for each in site["event"]] == [HOURS[100]]
    site["exclude"] = [{"time": HOURS[9] + pd.Timedelta("1min"), "reason": "no clock's"}]
    found = gapmend.fill(data, method="linear", site=site).findings
    assert "jump" not in set(found["code"])
    assert "between two rows" in found.query("code == 'unused_entry'")["message"].item()
