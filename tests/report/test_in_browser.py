import re

import numpy as np
import pytest
from browsing import CHROMIUM, chromium, watched_page
from small_sites import waves

import gapmend

PLOTS = "[...document.querySelectorAll('.plot')]"
TRACE = "(plot, name) => plot.data.find(trace => trace.name == name)"


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("chromium is not on the PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def report(slope, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "slope.html"
    gapmend.write_report(gapmend.fill(slope[0], "linear", site=slope[1]), path)
    return path


@pytest.fixture(scope="module")
def opened(browser, report):
    page, troubles = watched_page(browser)
    page.goto(report.as_uri())
    return page, troubles


@pytest.fixture
def page(opened):
    page, troubles = opened
    page.evaluate("stack.zoom(null)")
    yield page
    assert troubles == []


def drawn(page, key):
    """A plot, once it is in view and up to date."""
    plot = page.locator(f"#{key} .plot")
    plot.evaluate("plot => plot.scrollIntoView({block: 'center'})")
    plot.locator(".nsewdrag").first.wait_for()
    settle(page)
    return plot


def settle(page):
    page.evaluate("() => new Promise(done => requestAnimationFrame(() => setTimeout(done, 50)))")


def days(plot):
    return [end[:10] for end in plot.evaluate("plot => plot.layout.xaxis.range")]


def height(plot):
    return np.ptp(plot.evaluate("plot => plot.layout.yaxis.range"))


def place(plot, name, point=0):
    """Of a trace's point, on the screen."""
    return plot.evaluate(
        f"""(plot, [name, k]) => {{
            const trace = ({TRACE})(plot, name), box = plot.getBoundingClientRect();
            const x = plot._fullLayout.xaxis;
            const y = plot._fullLayout[trace.yaxis ? "yaxis2" : "yaxis"];
            return [box.x + x._offset + x.d2p(trace.x[k]), box.y + y._offset + y.d2p(trace.y[k])];
        }}""",
        [name, point],
    )


def drag(page, plot, start, stop):
    box = plot.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + stop * box["width"], box["y"] + 100, steps=2)
    page.mouse.up()
    page.wait_for_selector(".zoombox", state="detached")
    settle(page)


def test_plots_are_drawn_as_they_come_into_view_and_names_stay_text(page, slope):
    assert page.evaluate(f"{PLOTS}.filter(plot => plot.data).length") < 3
    measured = drawn(page, "sensor-3").evaluate(f"p => ({TRACE})(p, 'measured').x[0]")
    assert measured == "2025-01-01T00:00:00.000"  # though the reader is in Tokyo
    value = drawn(page, "sensor-3").evaluate(f"p => ({TRACE})(p, 'measured').y[3]")
    assert value == pytest.approx(slope[0].iloc[3, 2], abs=1e-6)
    assert page.inner_text("#sensor-3 figcaption b") == slope[0].columns[2]
    assert page.locator("body img").count() == 0


def test_a_zoom_moves_every_plot_and_its_vertical_axis_and_hovering_gives_the_interval(page):
    gauge = drawn(page, "sensor-1")
    before = height(gauge)
    drag(page, gauge, 0.24, 0.29)
    assert "2025-04-01" < days(gauge)[0] < days(gauge)[1] < "2025-05-01"
    assert height(gauge) < before / 10
    assert days(drawn(page, "sensor-4")) == days(drawn(page, "movement-1")) == days(gauge)

    page.mouse.move(*place(drawn(page, "sensor-1"), "filled", 2))
    told = gauge.locator(".hovertext").text_content()
    value, lower, upper = map(
        float, re.search(r"2025([\d.]+)90% interval (\S+) to ([\d.]+)filled", told).groups()
    )
    assert lower < value < upper


def test_every_finding_is_on_its_plot_and_leads_to_it(page):
    links = page.locator(".findings tr[id] a[data-span]")
    assert links.count() == page.locator(".findings tr[id]").count() > 5
    for link in links.all():
        number = int(link.evaluate("a => a.closest('tr').id").removeprefix("finding-"))
        start = link.evaluate("a => a.closest('tr').cells[3].textContent")[:10]
        link.click()
        settle(page)
        plot = page.locator(f"{link.get_attribute('href')} .plot")
        assert 0 < plot.bounding_box()["y"] < 700
        assert days(plot)[0] <= start <= days(plot)[1]
        assert number in plot.evaluate("p => p.data.flatMap(trace => trace.meta?.findings ?? [])")
    page.evaluate("stack.zoom(null)")
    page.mouse.click(*place(drawn(page, "sensor-3"), "findings"))
    first = drawn(page, "sensor-3").evaluate(f"p => ({TRACE})(p, 'findings').meta.findings[0]")
    assert page.locator("tr:target").get_attribute("id") == f"finding-{first}"


def test_an_error_code_does_not_flatten_the_plot_after_a_double_click(page):
    plot = drawn(page, "sensor-2")
    drag(page, plot, 0.1, 0.2)
    plot.locator(".nsewdrag").first.dblclick()
    settle(page)
    assert days(plot)[1] > "2026-02-01"
    assert 2 < height(plot) < 4
    page.mouse.move(*place(plot, "suspect, off the scale"))
    assert "9999" in plot.locator(".hovertext").text_content()


def test_sorting_the_sensors_orders_their_plots_and_back_keeps_each_name_on_its_plot(page, slope):
    page.click("th button:text('Available')")
    for each in ("#sensors .sortable tr", ".map tr", "#measured tr", "#channels figure"):
        order = page.locator(f"{each}[data-column]").evaluate_all(
            "all => all.map(e => e.dataset.column)"
        )
        assert order == ["1", "0", "2", "3"]
    page.goto("about:blank")
    page.go_back()
    for column, name in enumerate(slope[0]):
        plot = drawn(page, f"sensor-{column + 1}")
        assert plot.evaluate("p => p.parentElement.querySelector('b').textContent") == name
        first = plot.evaluate(f"p => ({TRACE})(p, 'measured').y[0]")
        assert first == pytest.approx(slope[0][name].iloc[0], abs=1e-4)


def test_on_a_phone_a_swipe_scrolls_and_nothing_is_too_wide(browser, report):
    page = browser.new_page(viewport={"width": 380, "height": 700}, has_touch=True, is_mobile=True)
    page.goto(report.as_uri())
    plot = drawn(page, "sensor-1")
    before, top, y = days(plot), page.evaluate("scrollY"), plot.bounding_box()["y"] + 130
    touch = page.context.new_cdp_session(page)
    for k, kind in enumerate(["touchStart", *["touchMove"] * 6]):
        point = {"x": 200 + 5 * k, "y": y - 25 * k}
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    page.wait_for_function("top => scrollY > top + 50", arg=top)
    # A finger that is lifted would fling the page on, and the next tap would only stop it.
    touch.send("Input.dispatchTouchEvent", {"type": "touchCancel", "touchPoints": []})
    assert days(plot) == before
    page.locator("#channels [data-move=in]").tap()
    page.wait_for_function("() => stack.span")
    assert days(drawn(page, "sensor-1"))[0] > "2025-03"
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(e => e.scrollWidth <= e.clientWidth)"
    )
    page.close()


def test_all_the_rows_and_plots_on_the_screen_are_printed(browser, tmp_path):
    rng = np.random.default_rng(0)
    values = rng.standard_normal((60, 26))
    values[20:40] = np.nan
    gapmend.write_report(gapmend.fill(values, "linear"), tmp_path / "wide.html")
    page, troubles = watched_page(browser)
    page.goto((tmp_path / "wide.html").as_uri())
    shown = "[...document.querySelectorAll('tr, figure')].filter(e => e.checkVisibility()).length"
    on_screen = page.evaluate(shown)
    assert on_screen == page.locator("tr, figure").count()
    assert page.locator("#gaps tbody tr:has-text('too long')").count() == 26
    # What a browser prints is the page as it stands once this event has been handled.
    page.evaluate(
        f"addEventListener('beforeprint', () => window.lines = {PLOTS}.map("
        "plot => plot.querySelector('.js-line')?.getBoundingClientRect().width))"
    )
    page.pdf()
    assert len(page.evaluate("lines")) == 26
    assert all(100 < width < 670 for width in page.evaluate("lines"))
    page.emulate_media(media="print")
    assert page.evaluate(shown) == on_screen
    assert troubles == []
    page.close()


def test_the_comparison_scores_each_length_of_gap_and_mean_squashes_nothing(
    browser, slope, tmp_path
):
    from gapmend.evaluation.comparison import Evaluation
    from gapmend.evaluation.design import Design
    from gapmend.inputs.prepared import prepare
    from gapmend.report.evaluation_page import evaluation_page

    markup, table = slope[0].columns[2], waves().cumsum() + np.arange(400)[:, None] / 10
    methods = {markup: gapmend.methods.RLFT(variant="short", epochs=5), "pchip": "pchip"}
    design = Design.of(methods, ["random", "block:5"], [0.1, 0.2], 1, 0, 0.9, raw=True)
    found, path = Evaluation.of(prepare(table), design), tmp_path / "comparison.html"
    path.write_bytes(evaluation_page(found, [{"name": "site.csv"}]))
    page, troubles = watched_page(browser, width=380)
    page.goto(path.as_uri())
    assert page.locator("#lengths table").count() == len(found.advice) > 1
    for advice in found.advice:
        row = page.locator(f".set:has(#length-{advice.kind}) tr:has(td:text-is('{advice.method}'))")
        assert float(row.locator("td").nth(1).inner_text()) == pytest.approx(
            advice.relative_mae, abs=0.01
        )
    plot = drawn(page, "length-short")
    assert plot.evaluate("plot => plot.layout.xaxis.range[1]") < 4
    assert "off the scale" in plot.inner_text()
    assert markup in drawn(page, "seconds").locator(".ytick").all_text_contents()
    assert "hidden truth" in drawn(page, "channel-0-0").locator(".legendtext").all_text_contents()
    assert "random 10%" in drawn(page, "curve-0").locator(".legendtext").all_text_contents()
    captions = page.locator("#channels caption").all_text_contents()
    assert [caption.partition(".")[0] for caption in captions] == list(np.repeat(list(table), 4))
    assert page.evaluate("document.documentElement.scrollWidth") == 380
    assert troubles == []
    page.close()
