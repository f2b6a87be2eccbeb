"""The report's size and speed for ten million cells, and whether thinning is honest.

python benchmarks/report_size.py [--data FOLDER]
"""

import argparse
import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd

import gapmend
from gapmend.plots.figures import unpacked
from gapmend.results.plotted import RecordPlots
from gapmend.results.result import filled_record

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from browsing import chromium, watched_page
from report_pages import figures

SHAPES = ((2_000_000, 5), (250_000, 40), (20_000, 500))
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def vibration(steps, channels):
    """Noise on a large offset at 100 Hz, which thins and packs worst, with 5% of it lost."""
    rng = np.random.default_rng(0)
    values = 1e4 + rng.standard_normal((steps, channels))
    values[rng.random(values.shape) < 0.05] = np.nan
    return pd.DataFrame(values, pd.date_range("2025-01-01", periods=steps, freq="10ms"))


def opening(browser, path):
    """Seconds until the first sensor's plot is painted, and the page's processor seconds."""
    page, troubles = watched_page(browser)
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    started = perf_counter()
    page.goto(path.as_uri())
    page.locator("#sensor-1").scroll_into_view_if_needed()
    page.wait_for_selector("#sensor-1 .main-svg")
    page.evaluate(PAINTED)
    seconds = perf_counter() - started
    metrics = {
        each["name"]: each["value"] for each in session.send("Performance.getMetrics")["metrics"]
    }
    page.close()
    if troubles:
        raise RuntimeError(troubles)
    return seconds, metrics["ProcessTime"]


def slowest_window(result):
    """Milliseconds for a channel's traces, over windows from the whole record to a thousandth."""
    plots, seconds = RecordPlots.of(filled_record(result), result.findings), []
    plots.figure(0)
    start, end = plots.time_axis.whole
    for share in (1, 0.1, 0.01, 0.001):
        started = perf_counter()
        plots.figure(0, (end - (0.01 + share) * (end - start), end - 0.01 * (end - start)))
        seconds.append(perf_counter() - started)
    return 1000 * max(seconds)


def sizes(folder):
    print(
        "| Steps × channels | MB | Writing, s | Opening, s | Its processor time, s | A window, ms |"
    )
    print("|---|---|---|---|---|---|")
    with chromium() as browser:
        for steps, channels in SHAPES:
            result = gapmend.fill(vibration(steps, channels), "linear", max_gap=2)
            path, started = Path(folder, f"{channels}.html"), perf_counter()
            gapmend.write_report(result, path)
            row = [path.stat().st_size / 1e6, perf_counter() - started]
            row += [*min(opening(browser, path) for _ in range(3)), slowest_window(result)]
            print(f"| {steps:,} × {channels} |", *(f"{each:.1f} |" for each in row))


def thinning(folder, data, length):
    """Count what the report's own traces show of the footbridge's strains, with 2% lost."""
    table = pd.read_parquet(data / "scb-footbridge-strain.parquet").set_index("time")
    starts = np.random.default_rng(0).random((len(table) // length, table.shape[1])) < 0.02
    result = gapmend.fill(table.mask(starts.repeat(length, axis=0)))
    gapmend.write_report(result, path := Path(folder, f"strain-{length}.html"))
    drawn = figures(path.read_text("utf-8"))
    warned, lost, crossed = result.gaps.query("flag == 'filled' and warning != ''"), 0, 0
    for number, name in enumerate(table, 1):
        traces, flags = drawn[f"sensor-{number}"]["data"], result.flags[name]
        x = {each["name"]: unpacked(each["x"]) for each in reversed(traces) if "name" in each}
        rows = {
            key: np.where(pd.isna(own), -1, flags.index.get_indexer(own, "nearest"))
            for key, own in x.items()
        }
        starts = flags.index.get_indexer(warned["start"][warned["channel"] == name])
        shown = [np.isin(starts, rows.get(key, [])) for key in ("filled, to check", "90% interval")]
        lost += np.count_nonzero(~np.all(shown, axis=0))
        line, before = rows["measured"], (flags != "measured").cumsum().to_numpy()
        crossed += np.count_nonzero(
            (np.minimum(line[:-1], line[1:]) >= 0) & (np.diff(before[line]) > 0)
        )
    print(f"Gaps of {length}: {lost} of {len(warned)} warned gaps lack a fill or an interval.")
    print(f"The measured line crosses a gap {crossed} times. {path.stat().st_size / 1e6:.1f} MB.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="check the thinning on the measured records")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        if not data:
            sizes(folder)
        for length in (1, 20) if data else ():
            thinning(folder, data, length)
