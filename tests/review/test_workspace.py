"""What the page's actions do to a site. The long work is done at once, in this process."""

import json
import shlex
import sys
import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import gapmend
from gapmend.cli import app
from gapmend.plots.figures import unpacked
from gapmend.review import actions
from gapmend.review.commands import typed
from gapmend.review.deciding import actions_for
from gapmend.review.site_files import SiteFiles
from gapmend.review.worker import Worker, message_of
from gapmend.review.workspace import Workspace

no_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


@pytest.fixture(autouse=True)
def _at_once(monkeypatch, tmp_path):
    def start(_, doing, work, then, after=0):
        try:
            outcome = work(), ""
        except gapmend.InputError as error:
            outcome = None, message_of(error)
        then(*outcome)

    monkeypatch.setattr(Worker, "start", start)
    monkeypatch.setattr("gapmend.review.workspace.Workspace._warm_up", lambda *_: None)
    monkeypatch.chdir(tmp_path)


class Page:
    def __init__(self, *given):
        self.work = Workspace(SiteFiles.of(given))
        self.work.update()

    def __getattr__(self, name):
        action = (actions.READING | actions.CHANGING)[name]
        return lambda **given: json.loads(json.dumps(action(self.work, **given), allow_nan=False))

    def rows(self, shelf="open"):
        return self.findings(shelf=shelf)["rows"]

    def file(self, name):
        return next(each for each in self.site()["files"] if each["name"] == name)

    def answer(self, name):
        first = self.file(name)["questions"][0]["answers"][0]
        self.reading(file=name, keys={first["option"]: first["value"]}, reason=first["label"])

    def drop(self, name, text):
        (draft := self.work.files.place_for(name).with_name(".draft")).write_text(text, "utf-8")
        actions.keep(self.work, draft, name)

    @property
    def stated(self):
        return tomllib.loads(self.work.files.site_file.read_text("utf-8"))


def opened(table, tmp_path):
    table.to_csv(tmp_path / "a.csv")
    return Page(tmp_path / "a.csv")


def assert_the_commands_write_the_same(page, folder):
    assert page.save() == {"replaces": []}
    site = page.site()
    assert (site["errors"], bool(site["outputs"])) == ([], True)
    written = {path: path.read_bytes() for path in folder.glob("*.filled.*")}
    for path in written:
        path.unlink()
    for line in site["command"].splitlines():
        words = shlex.split(line, posix=sys.platform != "win32")[1:]
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0
    assert {path: path.read_bytes() for path in folder.glob("*.filled.*")} == written


def test_jumps_that_are_told_as_one_are_declared_one_by_one(tmp_path):
    hours = np.arange(640)
    level = np.random.default_rng(0).normal(0, 0.02, 640) + 5 * (hours // 80 % 2)
    index = pd.date_range("2024-03-01", periods=640, freq="h", tz="+01:00", name="time")
    page = opened(pd.DataFrame({"p": level}, index), tmp_path)
    (finding,) = page.rows()
    assert len(page.findings(shelf="open", part_of=finding["id"])["rows"]) == 7
    done = page.settle(action="event", findings=[finding["id"]], reason="Swapped")
    assert [each["time"] for each in page.stated["event"]] == list(index[80::80])
    assert page.rows() == []
    page.undo(ids=done["ids"])
    assert page.rows() == [finding]


def test_findings_are_on_their_plots_and_a_spike_is_ruled_on_alone(readings, tmp_path):
    page = opened(readings, tmp_path)
    (spike,) = page.rows("suspect")
    for row in (spike, *page.rows()):
        marks = (
            each.get("meta", {}).get("findings", ())
            for each in page.figure(channel=row["key"])["data"]
        )
        assert any(row["id"] in each for each in marks)
    page.settle(action="exclude", findings=[spike["id"]], reason="Lightning")
    (entry,) = page.stated["exclude"]
    assert entry["start"] == entry["end"] == readings.index[53]
    assert (page.rows("suspect"), len(page.rows("settled"))) == ([], 1)


def test_acknowledging_one_trigger_leaves_the_other_open(readings, tmp_path):
    page = opened(readings, tmp_path)
    triggers = [{"name": "amber", "below": -3}, {"name": "red", "below": -4}]
    page.sensor(channels=["a.csv/tilt"], keys={"triggers": triggers}, reason="Design")
    first, second, *_ = page.rows()
    assert (first["title"], second["title"]) == ("Trigger: amber", "Trigger: red")
    assert page.settle(action="acknowledge", findings=[first["id"]], reason="Told")["also"] == 0
    assert page.rows()[0] == second
    assert [(e["id"], e["title"]) for e in page.rows("settled")] == [(first["id"], first["title"])]
    assert page.stated["acknowledge"][0]["trigger"] == "amber"


def test_a_yearly_reset_is_declared_once_and_left_out_of_the_change(tmp_path):
    index = pd.date_range("2020-01-01", "2023-12-31", freq="D", name="time")
    rng, water_year = np.random.default_rng(0), index.shift(92).year
    level = pd.Series(rng.uniform(0, 0.2, len(index)), index).groupby(water_year).cumsum()
    page = opened(level.round(2).to_frame("e"), tmp_path)
    last = page.rows()[-1]
    assert "1 October in 4 years" in last["message"]
    assert "counting 4 jumps as movement" in page.figure(channel="a.csv/e")["change"]
    page.settle(action="event", findings=[last["id"]], reason="Zeroed", every="year")
    assert [str(each["time"]) for each in page.stated["event"]] == ["2020-10-01 00:00:00"]
    assert (page.rows(), len(page.rows("settled"))) == ([], 4)
    start, end = (pd.Timestamp(each).timestamp() * 1000 for each in ("2021-01-01", "2021-12-31"))
    result = gapmend.fill(tmp_path / "a.csv", site=page.work.files.site_file)
    (change,) = result.between("2021-01-01", "2021-12-31").channels["net_change"]
    assert change == pytest.approx(36.5, abs=2)
    assert f"{change:+.4g}" in page.figure(channel="a.csv/e", start=start, end=end)["change"]


def test_a_name_with_a_star_means_one_channel_and_a_bad_time_is_not_saved(readings, tmp_path):
    page = opened(readings.set_axis(["p1", "p2", "p*"], axis=1), tmp_path)
    stretch = {"action": "exclude", "channels": ["a.csv/p*"], "reason": "Wet"}
    for start in ("2 March", "2024-03-09"):
        with pytest.raises(gapmend.InputError, match=r"not understood|end comes before start"):
            page.rule(**stretch, start=start, end="2024-03-02")
    assert not page.work.files.site_file.exists()
    page.rule(**stretch, start="2024-03-02", end="2024-03-02")
    assert ["24 suspect" in each["about"] for each in page.site()["channels"]] == [0, 0, 1]


@pytest.mark.parametrize("period", [{}, {"start": "2024-03-02"}])
def test_a_trial_never_sees_the_hidden_readings(readings, tmp_path, period):
    fills = []
    for shift in (0, 0.2):
        changed = readings.copy()
        changed.iloc[74:80, 0] += shift
        page = opened(changed, tmp_path)
        page.options(keys=period)
        times = {"start": "2024-03-04 02:00", "end": "2024-03-04 07:00"}
        page.trial(channels=["a.csv/tilt"], method="auto", **times)
        drawn = page.figure(channel="a.csv/tilt")["data"][-1]
        fills.append(unpacked(drawn["y"]))
        error = np.abs(fills[-1] - changed.iloc[74:80, 0]).mean()
        assert (
            f"6 readings hidden. “auto” missed them by {error:.3g} "
            in page.site()["trial"]["lines"][0]
        )
    assert np.array_equal(*fills)
    assert np.abs(fills[0] - readings.iloc[74:80, 0]).max() < 0.15


def test_runs_in_seconds(tmp_path):
    runs = {k: gapmend.simulation.bridge(300, 3, 1, seed=k).table() for k in range(2)}
    page = opened(pd.concat(runs, names=["run"]), tmp_path)
    page.reading(file="a.csv", keys={"runs": "run"}, reason="Two tests")
    site = page.site()
    key, (low, high) = site["channels"][0]["key"], site["extent"]
    times = page.stretch(channel=key, start=low + 0.7 * (high - low), end=low + 0.72 * (high - low))
    page.trial(channels=[key], method="linear", **times)
    assert times["run"] == 1
    assert page.site()["trial"]["span"][0] == pytest.approx(low + 0.7 * (high - low), rel=0.01)


def test_a_table_on_two_clocks(readings, tmp_path):
    slow = readings[["temperature"]][::3].shift(20, freq="min")
    page = opened(readings[["tilt"]].join(slow, how="outer"), tmp_path)
    page.trial(channels=["a.csv/temperature"], start="2024-03-05", end="2024-03-05", method="pchip")
    assert "8 readings hidden" in page.site()["trial"]["lines"][0]
    page.settle(action="acknowledge", findings=[each["id"] for each in page.rows()], reason="Seen")
    assert page.rows() == []
    assert page.drivers(channel="a.csv/tilt") == ["a.csv/tilt", "a.csv/temperature"]


def test_options_give_the_bytes_of_their_command(readings, tmp_path):
    page = opened(readings, tmp_path)
    with pytest.raises(gapmend.InputError, match="no period of the record"):
        page.options(keys={"start": "2031"})
    keys = {"end": "2024-03-10", "figures": ["mean", "rate"], "replace_suspects": True}
    page.options(keys=keys | {"workbook": True, "stitched": True})
    assert_the_commands_write_the_same(page, tmp_path)
    assert {"a.filled.xlsx", "a.filled.rate-day.csv"} < {each.name for each in tmp_path.iterdir()}


def test_files_that_do_not_yet_go_together_are_asked_about(readings, tmp_path):
    zoned = readings.tz_localize("+01:00").assign(battery=12 + np.arange(288) % 7 / 7.3)
    zoned[["tilt", "battery"]][:150].to_csv(tmp_path / "a1.csv")
    zoned[["tilt", "battery"]][150:].to_csv(tmp_path / "a2.csv")
    zoned[["temperature", "battery"]].tz_localize(None).to_csv(tmp_path / "b.csv")
    page = Page(tmp_path)
    for name, asked in (("a2", "one logger"), ("b", "time zone"), ("b", "also has battery")):
        assert asked in page.file(f"{name}.csv")["questions"][0]["text"]
        assert "--" not in str(page.site()["errors"])
        page.answer(f"{name}.csv")
    assert [each["name"] for each in page.site()["channels"]] == ["tilt", "battery", "temperature"]
    assert_the_commands_write_the_same(page, tmp_path)
    page.role(file="b.csv", role="leave out")
    assert [each["name"] for each in Page(tmp_path).site()["channels"]] == ["tilt", "battery"]


def test_a_weather_file_only_helps_and_a_file_of_another_time_stands_alone(readings, tmp_path):
    readings[["tilt"]].to_csv(tmp_path / "a.csv")
    readings[["temperature"]].add_prefix("air_").to_csv(tmp_path / "b.csv")
    readings[["tilt"]].add_prefix("old_").shift(-400, freq="D").to_csv(tmp_path / "c.csv")
    page = Page(tmp_path)
    assert [each["helps"] for each in page.site()["channels"]] == [False, True]
    assert "no time in common" in page.file("c.csv")["questions"][0]["text"]
    page.answer("c.csv")
    page.sensor(channels=["a.csv/tilt", "c.csv/old_tilt"], keys={"unit": "mrad"}, reason="Known")
    page.options(keys={"workbook": True})
    assert [each["unit"] for each in page.site()["channels"]] == ["mrad", "mrad", ""]
    assert_the_commands_write_the_same(page, tmp_path)
    assert sorted(each.name for each in tmp_path.glob("*.xlsx")) == [
        "a.filled.xlsx",
        "c.filled.xlsx",
    ]
    page.start_again()
    assert page.site()["files"] == page.site()["channels"] == []


def test_two_wells_with_the_same_columns_are_not_joined_unasked(readings, tmp_path):
    readings.to_csv(tmp_path / "well-1.csv")
    (readings + 1).to_csv(tmp_path / "well-2.csv")
    page = Page(tmp_path)
    assert "downloads of one logger?" in page.file("well-2.csv")["questions"][0]["text"]
    assert {each["file"] for each in page.site()["channels"]} == {"well-1.csv"}


def test_a_dropped_file_replaces_nothing(readings, tmp_path):
    page, first, second = Page(), readings[:150].to_csv(), readings[150:].to_csv()
    for text in (first, first, second):
        page.drop("a.csv", text)
    page.drop("mine.toml", "# Mine\n")
    with pytest.raises(gapmend.InputError, match="has a site file already"):
        page.drop("other.toml", "# Other\n")
    folder = tmp_path / "gapmend-review" / "a"
    kept = {each.name: each.read_text("utf-8").split() for each in folder.glob("[!.]*")}
    assert kept == {"a.csv": first.split(), "a-2.csv": second.split(), "site.toml": ["#", "Mine"]}
    assert "--join" in page.site()["command"]


def test_edits_by_hand_are_noticed(readings, tmp_path):
    page = opened(readings, tmp_path)
    (tmp_path / "b.csv").write_text("time,other\n2024-03-01,1\n2024-03-02,2\n", "utf-8")
    for text, told in (("[[event", "not valid TOML"), ('covariates = ["b.csv"]', "was not given")):
        page.work.files.site_file.write_text(text, "utf-8")
        page.status()
        assert told in page.site()["errors"][0]
        with pytest.raises(gapmend.InputError):
            page.save()
    page.work.files.site_file.write_text('[channels.tilt]\nunit = "mrad"', "utf-8")
    page.status()
    assert (page.site()["errors"], page.site()["channels"][0]["unit"]) == ([], "mrad")


@no_links
def test_links_out_of_the_folder_are_not_followed(readings, tmp_path):
    readings.to_csv(tmp_path / "secret.csv")
    (folder := tmp_path / "site").mkdir()
    (folder / "a.csv").symlink_to(tmp_path / "secret.csv")
    page = Page(folder)
    assert "link to a file outside" in page.file("a.csv")["error"]
    assert page.site()["channels"] == []
    with pytest.raises(gapmend.InputError, match="not one of this site's files"):
        page.role(file="a.csv", role="helps")
    (folder / "site.toml").symlink_to(tmp_path / "elsewhere.toml")
    with pytest.raises(gapmend.InputError, match="link"):
        page.heading(keys={"title": "T"})
    with pytest.raises(gapmend.InputError, match="link"):
        Page(folder)
    assert not (tmp_path / "elsewhere.toml").exists()


def test_a_decision_does_not_reach_another_files_channel_of_the_same_name(readings, tmp_path):
    readings[["tilt", "temperature"]].to_csv(tmp_path / "a.csv")
    readings[["temperature"]].to_csv(tmp_path / "b.csv")
    stated = 'covariates = [{file = "b.csv", prefix = "mast "}]\n'
    (tmp_path / "site.toml").write_text(stated, "utf-8")
    page, (day, why) = Page(tmp_path / "a.csv"), ("2024-03-02", "Iced")
    with pytest.raises(gapmend.InputError, match=r"a\.csv also has a channel called temperature"):
        page.rule(action="exclude", channels=["b.csv/temperature"], start=day, reason=why)
    with pytest.raises(gapmend.InputError, match=r"b\.csv also has"):
        page.settle(action="exclude", findings=[page.rows("suspect")[0]["id"]], reason=why)
    assert list(page.stated) == ["covariates"]
    both = ["a.csv/temperature", "b.csv/temperature"]
    assert page.sensor(channels=both, keys={"unit": "K"}, reason=why)["ids"]


def test_a_comma_in_a_name_does_not_make_a_pair_of_a_drifting_sensor(readings, tmp_path):
    view = opened(readings.set_axis(["p1, north", "p2", "p3"], axis=1), tmp_path).work.view
    drift = {"code": "drift", "severity": "check", "settled": False, "logger": 0}
    for channel, may_exclude in (("p1, north", True), ("p2, p3", False)):
        offered = actions_for(view, SimpleNamespace(channel=channel, **drift))
        assert ("exclude" in offered) == may_exclude


def test_a_file_on_another_drive_is_named_in_full(readings, tmp_path, monkeypatch):
    def as_across_drives(*_):
        raise ValueError("path is on mount 'Z:', start on mount 'C:'")

    paths = SimpleNamespace(relpath=as_across_drives)
    monkeypatch.setattr("gapmend.review.inputs.os", SimpleNamespace(path=paths))
    readings[["tilt"]].to_csv(tmp_path / "a.csv")
    readings[["temperature"]].to_csv(other := tmp_path / "b.csv")
    page = Page(tmp_path)
    page.role(file=other.as_posix(), role="helps")
    assert page.stated["covariates"] == [other.resolve().as_posix()]
    assert [each["helps"] for each in page.site()["channels"]] == [False, True]


def test_a_name_stays_one_word_in_a_command_for_windows(monkeypatch):
    monkeypatch.setattr("gapmend.review.commands.os", SimpleNamespace(name="nt"))
    words = [r"C:\dam\a.csv", "R&D.csv", "a(1).csv", "east pier\\", "--report"]
    assert typed(words) == r'C:\dam\a.csv "R&D.csv" "a(1).csv" "east pier\\" --report'
