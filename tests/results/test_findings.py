import json

import numpy as np
import pandas as pd
import pytest
from logger_files import run
from small_sites import waves

import gapmend

SITE = {"channels": {"north": {"triggers": [0.5, 7], "unit": "mm"}}}


@pytest.fixture(scope="module")
def troubled():
    table = waves(600)
    table.iloc[300:, 0] += 40
    table.iloc[100:108, 1] = table.iloc[-5:, 2] = np.nan
    table.iloc[450, 2] += 90
    return table


def test_each_finding_has_its_code_place_and_size(troubled):
    with pytest.warns(gapmend.FindingsWarning, match="jump, silent, trigger") as caught:
        result = gapmend.fill(troubled, "linear", site=SITE)
    assert caught[0].filename == __file__
    findings, times = result.findings.set_index("code"), troubled.index
    findings = findings[
        findings["message"].str.contains("interval") | (findings.index != "trigger")
    ]
    assert list(result.findings) == [
        *("code", "severity", "channel", "start", "end", "size", "message", "acknowledged")
    ]
    expected = {
        "jump": ["act", "east", times[299], times[300]],
        "trigger": ["act", "north", times[100], times[107]],
        "silent": ["act", "up", times[595], times[599]],
        "suspect": ["note", "up", times[450], times[450]],
    }
    for code, place in expected.items():
        assert findings.loc[code, ["severity", "channel", "start", "end"]].tolist() == place
    assert findings["size"][["jump", "suspect"]].tolist() == pytest.approx([40, 90], abs=1)
    reach = np.maximum(result.upper - result.data, result.data - result.lower)
    assert findings["size"]["trigger"] == pytest.approx(reach.max(axis=None))
    assert findings[["start", "end", "size"]].notna().all(axis=None)
    assert findings["severity"].map(["act", "check", "note"].index).is_monotonic_increasing
    assert "east at 2025-01-13 12:00 (by 40" in result.summary()


def test_a_gaps_warning_is_the_messages_of_its_findings(troubled):
    result = gapmend.fill(troubled, "linear", site=SITE)
    gap = result.gaps.query("flag == 'filled'").squeeze()
    own = result.findings.query("channel == 'north' and start == @gap.start")
    assert sorted(own["message"].item().split("; ")) == sorted(gap["warning"].split("; "))


def test_a_declared_event_leaves_nothing_to_act_on(troubled, recwarn):
    event = {"channels": "east", "time": str(troubled.index[300]), "reason": "re-zeroed"}
    result = gapmend.fill(troubled.iloc[200:590], "linear", site={"event": [event]})
    assert set(result.findings["severity"]) == {"note"}
    assert not result.needs_attention
    assert not recwarn


def test_strict_the_run_file_and_the_report_present_the_same_table(troubled, tmp_path):
    troubled.iloc[150:400].to_csv(path := tmp_path / "site.csv")
    assert run("fill", path, "--method", "linear", "--strict", "--report") == 1
    (told,) = json.loads(path.with_suffix(".filled.run.json").read_bytes())["findings"]
    assert (told["code"], pd.Timestamp(told["end"])) == ("jump", troubled.index[300])
    page = path.with_suffix(".filled.report.html").read_text("utf-8")
    assert "2025-01-13 12:00" in page.partition('id="findings"')[2].partition("</section>")[0]


def test_many_alike_are_counted_in_the_summary_and_all_listed_in_the_table():
    table = waves(3000)
    table.iloc[20:-20:50, 0] += 90
    result = gapmend.fill(table, "linear")
    assert (result.findings["code"] == "suspect").sum() == 60
    assert "60 places in east" in result.summary()
