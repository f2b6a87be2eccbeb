"""Remake docs/pictures/report.png from the simulated site. It needs Chromium.

python benchmarks/report_picture.py
"""

import sys
import tempfile
from pathlib import Path

import gapmend
from gapmend.simulation import slope_site

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import chromium

PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "report.png"
WIDTH, TALLEST = 960, 4000
PLOTS = 2  # at which the picture ends

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = slope_site().save(Path(name))
        result = gapmend.fill(folder / "crest.csv", site=folder / "site.toml")
        gapmend.write_report(result, folder / "report.html")
        page = browser.new_page(viewport={"width": WIDTH, "height": TALLEST})
        page.goto((folder / "report.html").as_uri())
        last = page.locator("figure").nth(PLOTS - 1)
        last.locator(".main-svg").first.wait_for()
        box = last.bounding_box()
        page.screenshot(
            path=PICTURE, clip={"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"]}
        )
