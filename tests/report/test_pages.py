import numpy as np
import pandas as pd
import pytest
from browsing import CHROMIUM, chromium, watched_page
from logger_files import run
from small_sites import waves

import gapmend
from gapmend.report.channels import channel_panels
from gapmend.results.report_data import ReportData
from gapmend.results.result import filled_record
from gapmend.results.summary import Summary

MARKUP = "<b>up</b></script><img src=x>&amp;"
PLOT = ".panel.chosen .plot.on-screen"


def first_panel(result):
    filled = filled_record(result)
    return channel_panels(ReportData.of(filled, Summary.of(filled)), [0])[0]


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    table = waves().rename(columns={"up": MARKUP})
    table["north"] += 4e6  # a coordinate, whose millimetres single precision would lose
    table.iloc[100:110, 0] = table.iloc[380:, 0] = table.iloc[50, 1:] = np.nan
    table.iloc[200, 0] = 40
    path = tmp_path_factory.mktemp("site") / "a&amp;b.csv"
    table.to_csv(path)
    return path


def shown(page, script):
    return page.locator(PLOT).first.evaluate(f"plot => {script}")


@pytest.mark.slow
def test_the_fill_report_zooms_switches_and_prints_without_the_network(browser, site):
    assert run("fill", site, "--method", "pchip", "--report") == 0
    page, troubles = watched_page(browser)
    page.goto(site.with_suffix(".filled.report.html").as_uri())
    assert page.inner_text("h1") == site.name
    assert "Check the points" in page.inner_text("#verdict")
    legend = set(page.locator(PLOT).first.locator(".legendtext").all_text_contents())
    assert legend >= {"measured", "filled", "90% interval", "suspect", "left missing"}
    measured = "plot.data.find(trace => trace.name == 'measured')"
    assert shown(page, f"{measured}.x[0]") == "2025-01-01T00:00:00.000"

    span = "plot.layout.xaxis.range.map(Date.parse).reduce((low, high) => high - low)"
    area, before = page.locator(f"{PLOT} .nsewdrag").first, shown(page, span)
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 100, steps=2)
    page.mouse.up()
    page.wait_for_selector(f"{PLOT} .zoombox", state="detached")
    assert shown(page, span) == pytest.approx(0.2 * before, rel=0.1)

    page.select_option("select", "north")
    assert shown(page, f"{measured}.y[3]") == pytest.approx(
        waves()["north"].iloc[3] + 4e6, abs=1e-6
    )
    page.select_option("select", MARKUP)
    assert page.locator("main b, main img").count() == 0
    page.pdf()
    assert page.locator(".panel figure:first-child .on-paper > .plot-container").count() == 3
    assert troubles == []


def test_the_comparison_report_fits_a_narrow_screen_and_keeps_names_as_text(browser, site):
    from gapmend.evaluation.comparison import Evaluation
    from gapmend.evaluation.design import Design
    from gapmend.inputs.prepared import prepare
    from gapmend.report.evaluation_page import evaluation_page

    methods = {MARKUP: gapmend.methods.RLFT(variant="short", epochs=5)}
    design = Design.of(methods, "block", [0.1, 0.2], 1, 0, 0.9, raw=True)
    path = site.with_suffix(".html")
    path.write_bytes(evaluation_page(Evaluation.of(prepare(site), design), [{"name": site.name}]))
    page, troubles = watched_page(browser, width=380)
    page.goto(path.as_uri())
    assert page.locator("#errors .legendtext").all_text_contents() == [MARKUP, "linear", "mean"]
    assert "hidden truth" in page.locator("#channels .legendtext").all_text_contents()
    assert page.locator("#curves .legendtext").all_text_contents() == ["block 10%", "block 20%"]
    assert MARKUP in page.locator("#times .ytick").all_text_contents()
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert troubles == []


def test_vibration_gets_a_spectrum_that_peaks_at_its_frequency(tmp_path):
    from base64 import b64decode

    seconds = np.arange(4096) / 128
    series = pd.Series(np.sin(2 * np.pi * 8 * seconds), seconds).mask(seconds == 10)
    spectrum = first_panel(gapmend.fill(series, "pchip")).figures["Spectrum"]
    hertz, power = (np.frombuffer(b64decode(spectrum["data"][0][k]["packed"]), "<f4") for k in "xy")
    assert hertz[power.argmax()] == 8
    assert power.sum() * hertz[0] == pytest.approx(0.5, rel=0.01)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (np.arange(3.0), "There are no gaps."),
        (np.array([[1.0, np.nan]] * 2), "The least complete channel is 1, at 0%."),
        (np.where(np.eye(40, 4).reshape(40, 2, 2) > 0, np.nan, 1.0), "the last run"),
        (pd.Series([1, np.nan, 2, 5, 3.0], [0, 1.0, 3.7, 4.1, 9.9]), "at irregular times"),
    ],
    ids=["tiny", "an empty channel", "runs", "irregular"],
)
def test_odd_records_get_a_report_that_is_the_same_each_time(data, words, tmp_path):
    for _ in range(2):  # a report that differed would be refused
        gapmend.write_report(gapmend.fill(data, "linear"), tmp_path / "report.html")
    assert words in (tmp_path / "report.html").read_text("utf-8")
