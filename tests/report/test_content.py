import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from report_pages import figures, trace
from small_sites import waves

import gapmend
from gapmend.record.codes import Code
from gapmend.report.wording import OWN_WORDS, PLAIN_WORDS
from gapmend.results.plotted import RecordPlots
from gapmend.results.result import filled_record

OPTIONS = r"--[a-z]|site file|max_gap|\w = |\d% \+"


@pytest.fixture
def written(tmp_path):
    def write(result, **heading):
        gapmend.write_report(result, tmp_path / "report.html", overwrite=True, **heading)
        return (tmp_path / "report.html").read_text("utf-8").partition("</main>")[0]

    return write


@pytest.fixture(scope="module")
def result(slope):
    return gapmend.fill(slope[0], "linear", site=slope[1])


def text(page, section=None):
    part = page.partition(f'id="{section}">')[2].partition("</section>")[0] if section else page
    part = re.sub(r"<(script|style).*?</\1>", "", part, flags=re.DOTALL)
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", part)).split())


def test_the_heading_comes_from_the_site_file_unless_python_gives_it(written, result, slope):
    page = written(result)
    assert "North cutting Site Line 4 Period 2025-01-01 to 2026-02-04" in text(page)
    assert re.findall(r'class="notes">(.*?)<', page) == ["One.", "Two."]
    assert f"Prepared by {slope[1]['report']['author']} Checked by" in text(page, "sign-off")
    assert "February Site Line 4" in text(written(result, title="February"))
    with pytest.raises(gapmend.InputError, match="titel is not a known key"):
        gapmend.fill(slope[0], "linear", site={"report": {"titel": "x"}})


def test_passed_triggers_come_first_and_each_exceedance_is_listed(written, result):
    page = written(result)
    assert re.findall(r'<section id="(\w+)"', page)[:4] == [
        "findings",
        "exceedances",
        "movement",
        "velocity",
    ]
    assert text(page, "findings").startswith(
        "Findings Still past a trigger level at the last reading: gauge_mm (red, fast)"
    )
    assert "1 Act Trigger level" in text(page, "findings")
    told = text(page, "exceedances")
    assert "far Reading above 500 mm Not passed" in told
    for row in result.exceedances.query("probability == 1").itertuples():
        assert f"{row.trigger} Measured {row.start:%Y-%m-%d}" in told


def test_movement_is_stitched_over_its_drivers_with_its_velocity_and_the_inverse(written, slope):
    table, site = slope
    weather = pd.DataFrame({"air_temp_c": np.sin(np.arange(400) / 58)}, table.index)
    weather.iloc[100:140] = np.nan
    drawn = figures(written(gapmend.fill(table, "linear", site=site, covariates=[weather])))
    velocity = "velocity-1-604800000"
    assert list(drawn)[:6] == [
        "movement-1",
        "driver-2",
        "covariate-1",
        "driver-4",
        velocity,
        f"inverse-{velocity}",
    ]
    assert trace(drawn["movement-1"], "measured")["y"][-1] == pytest.approx(table.iloc[-1, 0] + 30)
    assert trace(drawn["sensor-1"], "measured")["y"][-1] == pytest.approx(table.iloc[-1, 0])
    assert [shape["y0"] for shape in drawn["movement-1"]["layout"]["shapes"]] == [80]
    speed = (table.iloc[-1, 0] - table.iloc[-8, 0]) / 7
    assert trace(drawn[velocity], "from readings")["y"][-1] == pytest.approx(speed, rel=1e-5)
    assert trace(drawn[f"inverse-{velocity}"], "from readings")["y"][-1] == pytest.approx(
        1 / speed, rel=1e-5
    )
    assert not np.isin(
        table.index[100:140], trace(drawn["covariate-1"], "from its readings")["x"]
    ).any()


def test_a_record_that_does_not_move_has_no_velocity(written):
    assert list(figures(written(gapmend.fill(waves(), "linear")))) == [
        "sensor-1",
        "sensor-2",
        "sensor-3",
    ]


def test_decisions_have_their_reasons_and_times(written, slope):
    table, site = slope
    change = {"table": ["channels", "gauge_mm"], "to": {"max_gap": "3D"}, "was": {"max_gap": 9}}
    more = {
        "acknowledge": [{"code": "jump", "reason": "Seen on site"}],
        "changed": [change | {"reason": "Agreed with the client"}],
    }
    page = written(gapmend.fill(table, "linear", site=site | more))
    told = text(page, "decisions")
    assert "at 2025-07-20 with an offset of -30 gauge_mm A new wire 2026-02-10 09:30 UTC" in told
    assert "Finding acknowledged Jump in level all Seen on site" in told
    assert "Longest gap to fill: 3 d (was 9 steps) gauge_mm Agreed with the client" in told
    assert "(Acknowledged: Seen on site)" in text(page, "findings")
    assert not re.search(OPTIONS, told)


def test_options_and_blends_are_named_only_in_the_appendix(written, slope):
    table = slope[0].copy()
    table.iloc[:9, 0], table.iloc[250, 0] = np.nan, 700
    body, _, appendix = written(gapmend.fill(table, site=slope[1])).partition('id="appendix"')
    assert not re.search(OPTIONS, text(body))
    assert "It is too long for an estimate to be checked." in text(body)
    assert "It lies before the first reading." in text(body)
    for named in ("--max-gap", "--edges", "site file", "% + "):
        assert named in text(appendix)


def test_every_code_has_words_for_a_client():
    assert set(Code) == set(OWN_WORDS) ^ set(PLAIN_WORDS)
    assert not re.search(OPTIONS, str([OWN_WORDS.values(), PLAIN_WORDS.values()]))


def test_suspect_runs_are_not_counted_as_gaps_and_a_cut_table_says_so(written):
    table = waves(3000)
    table.iloc[20:-20:50, 0] += 90
    told = text(written(gapmend.fill(table, "linear")), "gaps")
    assert "There are no gaps. 60 runs of suspect readings" in told
    assert "20 of the 60 rows are shown." in told
    table.iloc[33:-20:100, 1] = np.nan
    assert "30 gaps" in text(written(gapmend.fill(table, "linear")), "gaps")


def test_the_availability_map_has_dates_along_it(written, result):
    ticks = re.findall(r'style="left: ([\d.]+)%"[^>]*>([^<]*)', written(result))
    assert [label for _, label in ticks] == [
        "Jan 2025",
        "Apr 2025",
        "Jul 2025",
        "Oct 2025",
        "Jan 2026",
    ]
    assert float(ticks[-1][0]) == pytest.approx(100 * 365 / 399, abs=0.01)


def test_time_out_of_service_is_not_drawn_as_lost(written):
    table = waves()
    table.iloc[:120, 0] = np.nan
    page = written(
        gapmend.fill(table, "linear", site={"channels": {"east": {"installed": "2025-01-06"}}})
    )
    assert [each["name"] for each in figures(page)["sensor-1"]["data"]] == ["measured"]
    assert "not in service" in text(page, "sensors")


def test_vibration_gets_a_spectrum_that_peaks_at_its_frequency(written):
    seconds = np.arange(4096) / 128
    series = pd.Series(np.sin(2 * np.pi * 8 * seconds), seconds).mask(seconds == 10)
    hertz, power = trace(
        figures(written(gapmend.fill(series, "pchip")))["check-1-1"], "as filled"
    ).values()
    assert hertz[power.argmax()] == 8
    assert power.sum() * hertz[0] == pytest.approx(0.5, rel=0.01)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.arange(3.0), "There are no gaps."),
        (np.array([[1.0, np.nan]] * 2), "The least complete sensor is 1, at 0%."),
        (np.where(np.eye(40, 4).reshape(40, 2, 2) > 0, np.nan, 1.0), "2 runs"),
        (pd.Series([1, np.nan, 2, 5, 3.0], [0, 1.0, 3.7, 4.1, 9.9]), "at irregular times"),
        (waves().tz_localize("Europe/Zurich").mask(waves().to_numpy() > 1), "00:00+01:00"),
    ],
    ids=["tiny", "an empty channel", "runs", "irregular", "zoned"],
)
def test_odd_records_get_a_report_that_is_the_same_each_time(data, words, tmp_path):
    for _ in range(2):  # a report that differed would be refused
        gapmend.write_report(gapmend.fill(data, "linear"), tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text("utf-8")


def test_a_table_on_two_clocks_is_drawn_clock_by_clock(written):
    slow, fast = waves(200)[["east"]], waves(200)[["north"]].resample("10min").interpolate()
    slow.iloc[50:55] = np.nan
    table = slow.shift(freq="5min").join(fast, how="outer")
    weather = waves(200)[["up"]].rename(columns={"up": "air_temp"})
    result = gapmend.fill(table, "linear", covariates=weather)
    page = written(result)
    drawn = figures(page)
    assert [key for key in drawn if "check" not in key] == ["sensor-1", "sensor-2", "covariate-1"]
    assert len(trace(drawn["sensor-1"], "measured")["x"]) == 195 + 1  # with one break
    assert [each["name"] for each in drawn["sensor-2"]["data"] if "yaxis" not in each] == [
        "measured"
    ]
    assert 'class="missing" d="M' not in page
    assert "every 1 h or 10 min" in text(page)
    plots = RecordPlots.of(filled_record(result), result.findings)
    span = plots.time_axis.places_of(pd.Series(slow.index[[100, 110]]))
    assert len(trace(plots.figure(0, tuple(span)), "measured")["x"]) == 12


def test_an_acknowledged_trigger_still_heads_the_report_and_a_reset_is_no_recovery(written, slope):
    table, site = slope
    more = {
        "channels": {"gauge_mm": {"triggers": [{"name": "amber", "above": 25}]}},
        "acknowledge": [{"code": "trigger", "reason": "Client told"}],
    }
    page = written(gapmend.fill(table.iloc[:250], "linear", site=site | more))
    assert text(page, "findings").startswith("Findings Trigger levels were passed at gauge_mm")
    assert '<tr class="act" id="finding-1">' in page
    assert "1 Seen Trigger level" in text(page, "findings")
    assert "It ends at a declared event" in text(page, "exceedances")
    assert str(trace(figures(page)["movement-1"], "event")["x"][0]).startswith("2025-07-20")


def test_movement_is_given_in_all_and_by_month(written, result, slope):
    page, gauge = written(result), slope[0]["gauge_mm"]
    assert f"gauge_mm {gauge.iloc[-1] + 30 - gauge.iloc[0]:.3g} mm" in text(page, "findings")
    (july,) = re.findall(r"Jul 2025 ([\d.]+)", text(page, "movement"))
    assert float(july) == pytest.approx(gauge["2025-07-31"] + 30 - gauge["2025-06-30"], abs=0.01)


def test_triggers_that_are_passed_together_lead_each_to_its_own_plot(written):
    index = pd.date_range("2024-03-01", periods=60, freq="D")
    level = np.random.default_rng(0).normal(0, 0.01, 60) + np.maximum(np.arange(60) - 40, 0)
    fast = {"name": "fast", "above": 0.5, "on": "rate", "over": "1D"}
    site = {"channels": {"e": {"triggers": [{"name": "far", "above": 0.5}, fast]}}}
    result = gapmend.fill(pd.DataFrame({"e": level}, index), "linear", site=site)
    assert result.findings.query("code == 'trigger'")["start"].tolist() == [index[41]] * 2
    rows = re.findall(r'id="finding-\d">(.*?)href="#([a-z]+)', written(result), re.DOTALL)
    assert {("fast" in words, plot) for words, plot in rows[:2]} == {
        (False, "sensor"),
        (True, "velocity"),
    }
