"""Remake docs/pictures/review.png from the simulated site. It needs Chromium.

python benchmarks/review_picture.py
"""

import sys
import tempfile
from pathlib import Path

from gapmend.simulation import slope_site

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import chromium
from reviewing import reviewing

PICTURE = Path(__file__).parents[1] / "docs" / "pictures" / "review.png"

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder = slope_site().save(Path(name))
        with reviewing(folder, folder=folder) as review:
            review.settled()
            page = browser.new_page(viewport={"width": 1360, "height": 660})
            page.goto(review.address + "#review")
            page.wait_for_selector(".js-plotly-plot")
            page.evaluate("goTo(list.rows[0])")
            page.evaluate("find('#plots').scrollTo(0, 0), document.activeElement.blur()")
            page.wait_for_timeout(2000)
            page.screenshot(path=PICTURE)
