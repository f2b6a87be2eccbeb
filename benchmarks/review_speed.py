"""How soon the review page redraws after a decision and after a zoom, in a real Chromium.

python benchmarks/review_speed.py [--data FOLDER] [--only decisions long wide]

With --data, decisions are also timed on the measured records there that have dates.
"""

import argparse
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import psutil
from inputs import gappy

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import chromium
from reviewing import reviewing

PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
ZOOMS = (0.9, 0.5, 0.1, 0.01, 0.001, 1)  # shares of the record
MEASURED = ("cleveland-corral", "swiss-groundwater", "etth1")


@contextmanager
def opened(browser, path):
    """The page on its plots, and a stopwatch that gives wall and processor seconds.

    The latter are the server's and the page's, without the fill that goes on behind.
    """
    with reviewing(path, folder=path.parent) as review:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(600_000)
        page.goto(review.address + "#review")
        page.wait_for_selector(".js-plotly-plot")
        page.wait_for_timeout(3000)  # the time to look at it
        tools, server = page.context.new_cdp_session(page), psutil.Process(review.process.pid)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def now():
            told = {m["name"]: m["value"] for m in tools.send("Performance.getMetrics")["metrics"]}
            return np.array([perf_counter(), sum(server.cpu_times()[:2]) + told["TaskDuration"]])

        def timed(work, *arguments):
            start = now()
            work(*arguments)
            page.evaluate(PAINTED)
            return now() - start

        yield review, page, timed
        page.close()


def decisions(browser, path):
    """From Enter in the dialog until the list and plots are painted. Each follows the last."""
    with opened(browser, path) as (review, page, timed):
        site, seconds = review.get("site"), []

        def enter():
            drawing = page.evaluate("site.drawing")
            page.keyboard.press("Enter")
            page.wait_for_function("() => !document.querySelector('dialog[open]')")
            if page.evaluate("site.drawing") == drawing:
                raise RuntimeError("The decision was not drawn.")

        for number, action in enumerate(("exclude", "event", "veto", "confirm", "acknowledge") * 2):
            key = site["channels"][number % 2]["key"]
            span = [np.interp(0.08 * number + at, [0, 1], site["extent"]) for at in (0.1, 0.102)]
            page.evaluate("([key, span]) => markStretch(key, span)", [key, span])
            page.locator(f"[name=action][value={action}]").check()
            page.locator("#stretch [name=reason]").fill("Timing")
            seconds.append(timed(enter))
        return seconds


def zooms(browser, path):
    """Until every plot in view is painted: first at the top, then far down the stack."""
    with opened(browser, path) as (review, page, timed):
        (low, high), seconds = review.get("site")["extent"], []
        for panel in (page.locator(".panel").first, page.locator(".panel").last):
            panel.scroll_into_view_if_needed()
            panel.locator(".js-plotly-plot").wait_for()
            page.wait_for_timeout(1000)
            for share in ZOOMS:
                start = low + (high - low) * (1 - share) / 3
                span = [start, start + share * (high - low)]
                seconds.append(timed(page.evaluate, "(span) => stack.zoom(span)", span))
        return seconds


def tell(what, table, seconds):
    median, most = np.median(seconds, axis=0), np.max(seconds, axis=0)
    print(
        f"{what}, {table.shape[1]} × {len(table):,}: median {median[0]:.2f} s, longest "
        f"{most[0]:.2f} s; processor {median[1]:.2f} s and {most[1]:.2f} s",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", nargs="+", default=["decisions", "long", "wide"])
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        tables = {"slope": gappy("slope", 1)} if "decisions" in asked.only else {}
        for name in MEASURED if asked.data else ():
            tables[name] = pd.read_parquet(asked.data / f"{name}.parquet").set_index("time")
        for name, table in tables.items():
            table.round(4).to_csv(path := Path(folder, f"{name}.csv"))
            tell(f"A decision on {name}", table, decisions(browser, path))
        for name in (each for each in ("long", "wide") if each in asked.only):
            table = gappy(name, 1)
            table.reset_index().to_parquet(path := Path(folder, f"{name}.parquet"))
            tell(f"A zoom on {name}", table, zooms(browser, path))


if __name__ == "__main__":
    main()
