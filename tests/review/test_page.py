"""The page in a real Chromium, from a raw export to a report."""

import re
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
from browsing import CHROMIUM, chromium
from reviewing import PATIENCE, reviewing

import gapmend

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=PATIENCE * 1000)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
DROP = """([name, text]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def opened(browser, review, step=""):
    """A page, and the list that its errors and any request to another place go to."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, timezone_id="Asia/Tokyo")
    page.set_default_timeout(PATIENCE * 1000)
    troubles, own = [], f"http://127.0.0.1:{review.port}/"
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("dialog", lambda dialog: troubles.append(dialog.message))
    page.on("request", lambda asked: asked.url.startswith(own) or troubles.append(asked.url))
    page.goto(review.address + step)
    return page, troubles


def press(page, name):
    page.get_by_role("button", name=name).first.click()


def give_reason(page, reason):
    page.locator("dialog[open] [name=reason]").fill(reason)
    page.keyboard.press("Enter")
    expect(page.locator("dialog[open]")).to_have_count(0)


def traces(page, channel):
    """A plot's values by the name of their trace, once it shows what was last asked for."""
    plot = page.get_by_role("region", name=channel, exact=True).locator(".js-plotly-plot")
    plot.wait_for()
    page.evaluate("stack.refresh()")
    return plot.evaluate("p => Object.fromEntries(p.data.map((t) => [t.name, [...t.y]]))")


def place_of(page, trace):
    """Where the first point of one of the top plot's traces is on the screen."""
    return page.locator(".js-plotly-plot").first.evaluate(
        """(plot, name) => {
          const traces = [...plot.querySelectorAll(".scatterlayer .trace")];
          const own = traces.find((each) => each.__data__[0].trace.name === name);
          const box = own.querySelector(".point").getBoundingClientRect();
          return [box.x + box.width / 2, box.y + box.height / 2];
        }""",
        trace,
    )


def test_from_a_dropped_export_to_the_report(browser, readings, tmp_path):
    export = readings.to_csv(date_format="%d/%m/%Y %H:%M").encode()
    with reviewing(folder=tmp_path) as review:
        page, troubles = opened(browser, review)
        expect(page.locator("#drop")).to_contain_text("500 MB")
        page.evaluate(DROP, ["logger.csv", export.decode()])
        expect(page.locator(".question")).to_be_visible()
        page.set_input_files("#chosen", {"name": "broken.csv", "mimeType": "", "buffer": b"\0\1"})
        expect(page.locator(".question")).to_contain_text("Which comes first?")
        expect(page.locator(".card .bad")).to_contain_text("broken.csv")
        assert "--" not in page.locator(".question").inner_text()
        press(page, "Day first")
        expect(page.locator("#file-cards")).to_contain_text("12 Mar 2024 23:00")

        page.get_by_role("link", name="Review the findings").click()
        expect(page.locator("#findings li").first).to_contain_text("Jump in level")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("s")
        give_reason(page, "<b>Re-zeroed</b>")
        expect(page.locator("#findings")).not_to_contain_text("Jump in level")
        page.keyboard.press("ArrowDown")
        expect(page.locator("#findings [aria-current=true]")).to_contain_text("<img src=x")
        expect(page.locator("#window [name=start]")).to_have_value("2024-03-06T21:30")
        page.locator("#tick-all").check()
        page.locator("#bulk-actions").get_by_role("button", name="Acknowledge").click()
        give_reason(page, "Cable cut")
        expect(page.locator("#findings")).to_contain_text("Nothing is left to settle")

        second, more_troubles = opened(browser, review, "#decisions")
        expect(second.locator("#decision-list")).to_contain_text("<b>Re-zeroed</b>")
        page.get_by_role("link", name="Go on to sign off").click()
        page.get_by_label("Title").fill("March at the east pier")
        press(page, "Write the filled files and the report")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download logger.filled.csv").click()
        with page.expect_popup() as report:
            page.get_by_role("link", name="Open the report").click()
        expect(report.value.locator("h1")).to_have_text("March at the east pier")
        report.value.locator(".js-plotly-plot").first.wait_for()
        command = page.locator("#command").text_content()
        assert troubles == more_troubles == []

    folder = tmp_path / "gapmend-review" / "logger"
    site = tomllib.loads((folder / "site.toml").read_text("utf-8"))
    assert (folder / "logger.csv").read_bytes() == export
    assert str(site["event"][0]["time"]) == "2024-03-08 00:00:00"
    assert site["event"][0]["decided"].tzinfo
    written = {path: path.read_bytes() for path in folder.glob("*.filled.*")}
    assert download.value.path().read_bytes() == written[folder / "logger.filled.csv"]
    for path in written:
        path.unlink()
    words = shlex.split(command, posix=sys.platform != "win32")
    subprocess.run([sys.executable, "-m", *words, "--strict"], check=True, capture_output=True)
    assert {path: path.read_bytes() for path in folder.glob("*.filled.*")} == written


@pytest.mark.slow
def test_marking_a_stretch_and_setting_a_trigger(browser, readings, tmp_path):
    readings.to_csv(tmp_path / "a.csv")
    (site_file := tmp_path / "site.toml").write_text("# Pier 4\n", encoding="utf-8")
    with reviewing("a.csv", folder=tmp_path) as review:
        page, troubles = opened(browser, review, "#review")
        assert len(traces(page, "tilt")["filled"]) == 5
        page.mouse.move(*place_of(page, "filled"))
        expect(page.locator(".hovertext")).to_contain_text(
            re.compile("90% interval .* to .*filled")
        )
        page.mouse.click(*place_of(page, "findings"), delay=50)
        expect(page.locator("#findings [aria-current=true]")).to_contain_text("Jump in level")
        press(page, "Whole record")
        expect(page.locator("#window [name=start]")).to_have_value(re.compile("2024-02-29"))
        traces(page, "tilt")
        press(page, "Drag to mark")
        area = page.locator(".nsewdrag").first.bounding_box()
        page.mouse.move(area["x"] + area["width"] * 0.1, area["y"] + 60)
        page.mouse.down()
        page.mouse.move(area["x"] + area["width"] * 0.13, area["y"] + 60, steps=4)
        page.mouse.up()
        page.get_by_label("Readings are wrong").check()
        give_reason(page, "Knocked")
        (entry,) = tomllib.loads(site_file.read_text("utf-8"))["exclude"]
        excluded = readings.loc[entry["start"] : entry["end"], "tilt"]
        assert 7 <= len(excluded) <= 10
        assert excluded.index[0].day == 2
        assert traces(page, "tilt")["suspect"] == pytest.approx(excluded.tolist(), abs=1e-6)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        for _ in range(3):  # held down
            page.keyboard.down("u")
        page.keyboard.up("u")
        expect(page.locator("#toast")).to_contain_text("Undone")
        assert "suspect" not in traces(page, "tilt")
        assert sum("/undo?" in each for each in asked) == 1
        assert site_file.read_text("utf-8") == "# Pier 4\n"

        press(page, "Triggers and settings")
        page.get_by_label("Lowest it can read").fill("9")
        page.get_by_label("Highest it can read").fill("5")
        page.locator("dialog[open] [name=reason]").fill("From the design")
        page.keyboard.press("Enter")
        expect(page.locator("dialog[open] .bad")).to_contain_text("minimum must be below maximum")
        page.get_by_label("Lowest it can read").fill("-20")
        press(page, "Add a trigger")
        page.get_by_label("Name of the trigger").fill("red")
        page.get_by_label("Side", exact=True).select_option("below")
        page.get_by_label("Level", exact=True).fill("-4")
        give_reason(page, "From the design")
        expect(page.locator("#findings li").first).to_contain_text("Trigger: red")
        page.reload()
        expect(page.locator("#findings li").first).to_contain_text("Trigger: red")
        assert [each for each in troubles if "status of 400" not in each] == []
    stated = tomllib.loads(site_file.read_text("utf-8"))["channels"]["tilt"]
    assert stated == {"minimum": -20, "maximum": 5, "triggers": [{"name": "red", "below": -4}]}


@pytest.mark.slow
def test_a_site_of_three_files(browser, tmp_path):
    folder = gapmend.simulation.slope_site().save(tmp_path / "site")
    with reviewing(folder, folder=tmp_path) as review:
        page, troubles = opened(browser, review)
        expect(page.get_by_label("What to do with weather.csv")).to_have_value("helps")
        page.get_by_role("link", name="Review the findings").click()
        expect(page.locator(".panel")).to_have_count(8)
        note = page.locator(".panel .note").nth(1)
        expect(note).to_contain_text("Thinned")
        for _ in range(4):
            page.keyboard.press("+")
        expect(note).not_to_contain_text("Thinned")
        press(page, "With its drivers")
        expect(page.get_by_role("region", name="rain_mm")).to_be_visible()
        expect(page.locator("#plot-notice")).to_be_visible()
        press(page, "Test the fill")
        page.get_by_label("Fill it with").select_option("linear")
        press(page, "Hide and fill")
        expect(page.locator("#trial")).to_contain_text("readings hidden")
        assert traces(page, "extensometer_1_mm")["test by linear"]

        page.get_by_role("link", name="Sign off").click()
        page.get_by_role("checkbox", name="Rate per day").check()
        press(page, "Write the filled files")
        expect(page.get_by_role("link", name="Open the report")).to_have_count(2)
        with page.expect_download() as download:
            page.get_by_role("link", name="Download toe.filled.rate-day.csv").click()
        assert download.value.path().read_text("utf-8").startswith("time,channel,value,lower,upper")
        assert troubles == []
    copy = shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("*.filled.*"))
    command = ["fill", "crest.csv", "toe.csv", "--together", "--site", "site.toml", "--report"]
    command += ["--rate-over", "day"]
    subprocess.run([sys.executable, "-m", "gapmend", *command], cwd=copy, check=True)
    files = [{path.name: path.read_bytes() for path in each.iterdir()} for each in (folder, copy)]
    assert files[0] == files[1]
