"""Findings are few, graded, kept to the period, and can be acknowledged."""

import json

import numpy as np
import pytest
from logger_files import run
from small_sites import waves

import gapmend

pytestmark = pytest.mark.filterwarnings("ignore::gapmend.FindingsWarning")


def grave(result):
    return result.findings.query("severity != 'note'")


def fill(table, site=None, **options):
    return gapmend.fill(table, "linear", site=site, **options)


@pytest.fixture
def jumpy():
    table = waves(600)
    table.iloc[300:, 0] += 40  # at 2025-01-13 12:00
    return table


def test_one_outage_is_one_finding_and_each_channel_can_still_be_found():
    table = waves(600)
    table.iloc[100:200, 0] = table.iloc[102:200, 1] = table.iloc[400:500, 2] = np.nan
    result = fill(table, max_gap=5)
    both, alone = grave(result).to_dict("records")
    assert sorted(both["channel"].split(", ")) == ["east", "north"]
    assert (both["start"], both["end"], alone["channel"]) == (*table.index[[100, 199]], "up")
    own = result.findings.query("channel == 'north'").squeeze()
    assert (own["code"], own["severity"], own["start"]) == ("unfilled", "note", table.index[102])
    assert set(result.gaps["warning"]) == {both["message"]}


@pytest.mark.parametrize("gaps", [6, 250])
def test_many_alike_are_one(gaps):
    table = waves(3000)
    table.iloc[10 : 10 + 10 * gaps : 10, 0] = table.iloc[11 : 11 + 10 * gaps : 10, 0] = np.nan
    result = fill(table, max_gap=1)
    told = grave(result).squeeze()
    assert told["message"].startswith(f"{gaps} like this")
    assert (told["start"], told["end"]) == tuple(table.index[[10, 10 * gaps + 1]])
    one = {"code": "unfilled", "time": str(table.index[20]), "reason": "a visit"}
    assert fill(table, {"acknowledge": [one]}, max_gap=1).needs_attention


@pytest.mark.parametrize(
    ("channel", "severity"),
    [({}, "act"), ({"tolerance": 50}, "note"), ({"tolerance": 50, "triggers": [60]}, "act")],
)
def test_a_jump_is_graded_in_the_channels_own_terms(jumpy, channel, severity):
    findings = fill(jumpy, {"channels": {"east": channel}}).findings
    assert findings.query("code == 'jump'")["severity"].tolist() == [severity]


def test_a_jump_inside_a_gap_is_one_finding(jumpy):
    jumpy.iloc[298:302, 0] = np.nan
    result = fill(jumpy)
    told = grave(result).squeeze()
    assert (told["code"], told["size"]) == ("jump", pytest.approx(40, abs=3))
    assert all(text in told["message"] for text in result.gaps["warning"][0].split("; "))


@pytest.mark.parametrize(
    ("time", "cleared"),
    [("2025-01-13", True), ("2025-01-13T14:00", True), ("2025-01-13T18:00", False)],
)
def test_a_declared_event_need_not_be_exact(jumpy, time, cleared):
    result = fill(jumpy, {"event": [{"time": time, "reason": "re-zeroed"}]})
    assert ("jump" not in set(result.findings["code"])) == cleared


def test_a_period_has_only_its_own_findings(jumpy):
    result = fill(jumpy)
    assert result.between("2025-01-13", "2025-01-13").needs_attention
    assert result.between(end="2025-01-13T11:00").findings.empty
    assert result.between("2025-01-14").findings.empty


@pytest.mark.parametrize(
    ("entry", "cleared"),
    [
        ({"code": "jump"}, True),
        ({"channels": "east"}, True),
        ({"time": "2025-01-13"}, True),
        ({"start": "2025-01-10", "end": "2025-01-13T11:00Z"}, True),
        ({"code": ["unfilled", "trigger"]}, False),
        ({"code": "jump", "channels": "n*"}, False),
        ({"time": "2025-01-14"}, False),
    ],
)
def test_an_acknowledgement_clears_what_it_names(jumpy, entry, cleared):
    jumpy = jumpy.tz_localize("Europe/Zurich")
    result = fill(jumpy, {"acknowledge": [entry | {"reason": "seen on site"}]})
    assert grave(result)["acknowledged"].tolist() == [cleared]
    assert result.needs_attention != cleared
    assert ("jump in east: seen on site" in result.summary()) == cleared


def test_a_sensor_that_stays_dead_outlasts_its_acknowledgement():
    table = waves(600)
    table.iloc[500:, 0] = np.nan
    site = {"acknowledge": [{"end": "2025-01-23", "reason": "repair booked"}]}
    assert not fill(table.loc[:"2025-01-23"], site).needs_attention
    assert fill(table, site).needs_attention


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({}, "every finding for ever"),
        ({"start": "2025-01-01", "channels": "*"}, "every finding for ever"),
        ({"code": "jumps"}, "Did you mean 'jump'"),
        ({"code": "jump", "reason": " "}, "give a reason"),
        ({"channels": "west"}, "no channel is called"),
        ({"time": 5}, "times are dates"),
    ],
)
def test_a_careless_acknowledgement_is_refused(jumpy, entry, message):
    with pytest.raises(gapmend.InputError, match=message):
        fill(jumpy, {"acknowledge": [{"reason": "fine"} | entry]})


@pytest.mark.filterwarnings("error")
def test_an_acknowledged_finding_passes_strict_and_is_shown_with_its_reason(jumpy, tmp_path):
    jumpy.to_csv(path := tmp_path / "site.csv")
    site = tmp_path / "site.toml"
    site.write_text('[[acknowledge]]\ncode = "jump"\nreason = "a <new> anchor"\n', "utf-8")
    assert run("fill", path, "--method", "linear", "--site", site, "--strict", "--report") == 0
    (told,) = json.loads(path.with_suffix(".filled.run.json").read_bytes())["findings"]
    assert told["acknowledged"] is True
    assert told["message"].endswith("(Acknowledged: a <new> anchor)")
    assert "a &lt;new&gt; anchor" in path.with_suffix(".filled.report.html").read_text("utf-8")
    assert not gapmend.fit(jumpy, "linear").fill(jumpy, site=site).needs_attention


def test_the_headline_is_about_the_cells_that_were_filled():
    rng = np.random.default_rng(0)
    table = waves(2000).assign(walk=rng.normal(size=2000).cumsum())
    table[["east", "north"]] = 5 * np.sin(np.arange(2000)[:, None] / [2, 3])
    table.iloc[np.arange(2000) % 100 > 91, 3] = np.nan
    table.iloc[500:508, :2] = np.nan
    result = gapmend.fill(table.iloc[:-20], "smoother", level=0.5)
    rehearsed = result.rehearsal.query("channel == 'east' and kind == 'block'").squeeze()
    assert rehearsed["error"] < 0.1 * rehearsed["linear_error"]
    assert set(result.rehearsal["level"]) == {0.5}
    assert result.rehearsal["coverage"].mean() == pytest.approx(0.5, abs=0.15)
    assert "the 50% intervals held" in result.summary()
    only_walk = result.between("2025-02-01").summary().splitlines()[3]
    assert "about the same as" in only_walk or "times as large" in only_walk
