"""The report's size, and the time that Chromium takes to open it, for ten million cells."""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import gapmend

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import chromium, watched_page

SHAPES = ((2_000_000, 5), (250_000, 40), (20_000, 500))
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def vibration(steps, channels):
    """Noise on a large offset at 100 Hz, which thins and packs worst, with 5% of it lost."""
    rng = np.random.default_rng(0)
    values = 1e4 + rng.standard_normal((steps, channels))
    values[rng.random(values.shape) < 0.05] = np.nan
    return pd.DataFrame(values, pd.date_range("2025-01-01", periods=steps, freq="10ms"))


def opening(browser, path):
    """Seconds until the first plots are painted, and the page's processor seconds."""
    page, troubles = watched_page(browser)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    started = perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector(".plot .main-svg")
    page.evaluate(PAINTED)
    seconds = perf_counter() - started
    metrics = {
        each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]
    }
    page.close()
    if troubles:
        raise RuntimeError(troubles)
    return seconds, metrics["ProcessTime"]


def main():
    print("| Steps × channels | MB | Writing, s | Opening, s | Its processor time, s |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for steps, channels in SHAPES:
            result = gapmend.fill(vibration(steps, channels), "linear", max_gap=2)
            path, started = Path(folder, f"{channels}.html"), perf_counter()
            gapmend.write_report(result, path)
            figures = [path.stat().st_size / 1e6, perf_counter() - started]
            figures += min(opening(browser, path) for _ in range(3))
            print(f"| {steps:,} × {channels} |", *(f"{each:.1f} |" for each in figures))


if __name__ == "__main__":
    main()
