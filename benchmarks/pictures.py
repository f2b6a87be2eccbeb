"""Draw the manual's pictures from simulated data, into docs/pictures. It needs Chromium.

python benchmarks/pictures.py
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from playwright.sync_api import sync_playwright

import gapmend
from gapmend.simulation import bridge, example

FOLDER = Path(__file__).parents[1] / "docs" / "pictures"
WIDTH, HEIGHT = 760, 280
READING = {"mode": "lines+markers", "line": {"color": "#222", "width": 1}, "marker": {"size": 4}}
ESTIMATE = {"mode": "markers", "marker": {"color": "#0b62c4", "symbol": "circle-open", "size": 8}}
HIDDEN = {
    "mode": "markers",
    "marker": {"color": "#222", "symbol": "x-thin", "line": {"width": 1.3}},
}
LINE = {"mode": "lines", "line": {"color": "#c4570b", "dash": "dash", "width": 1.5}}
BAND = {"mode": "none", "fill": "toself", "fillcolor": "rgba(11, 98, 196, 0.2)"}


def figure(axis: str, *series: tuple[str, pd.Series, dict]) -> go.Figure:
    drawn = go.Figure([go.Scatter(x=s.index, y=s, name=name, **style) for name, s, style in series])
    return drawn.update_layout(
        template="simple_white",
        width=WIDTH,
        height=HEIGHT,
        margin={"l": 60, "r": 10, "t": 30, "b": 40},
        legend={"orientation": "h", "y": 1.15},
        yaxis_title=axis,
    )


def fill() -> go.Figure:
    """A hundred days, so that there is room to rehearse a gap of 18 hours."""
    rng, hours = np.random.default_rng(0), np.arange(2400)
    warmth = 8 - 4 * np.cos(2 * np.pi * (hours - 3) / 24) + rng.normal(0, 0.2, 2400).cumsum()
    table = pd.DataFrame(
        {"tilt": 0.05 * warmth + rng.normal(0, 0.025, 2400), "temperature": warmth},
        pd.date_range("2024-03-01", periods=2400, freq="h"),
    )
    table.iloc[102:120, 0] = np.nan
    tilt, result, lost = table["tilt"], gapmend.fill(table), table.index[102:120]
    band = pd.concat([result.upper["tilt"][lost], result.lower["tilt"][lost][::-1]])
    return figure(
        "tilt, mrad",
        ("readings", tilt.iloc[66:156], READING),
        ("estimates", result.data["tilt"][lost], ESTIMATE),
        ("90% interval", band, BAND),
        ("a straight line", tilt.iloc[[101, 120]], LINE),
    )


def rehearsal() -> go.Figure:
    whole, table = example()["tilt"], example()
    table.iloc[60:66, 0] = np.nan
    tilt, result, hidden = table["tilt"], gapmend.fill(table, "smoother"), table.index[60:66]
    drawn = figure(
        "tilt, mrad",
        ("readings", tilt.iloc[48:126], READING),
        ("hidden readings", whole[hidden], HIDDEN),
        ("one method's fill", result.data["tilt"][hidden], ESTIMATE),
        ("another's", tilt.iloc[[59, 66]], LINE),
    )
    for start, stop, text in ((59, 66, "rehearsed gap"), (107, 114, "real gap")):
        ends = tilt.index[[start, stop]]
        drawn.add_vrect(*ends, fillcolor="#888", opacity=0.12, line_width=0)
        drawn.add_annotation(x=ends.mean(), y=0.03, yref="paper", text=text, showarrow=False)
    return drawn


def draws() -> go.Figure:
    table = bridge(4000, runs=1).table()
    table.iloc[2000:2380] = np.nan
    result, name, near, gap = (
        gapmend.fill(table),
        table.columns[4],
        slice(1850, 2530),
        slice(1999, 2381),
    )
    thin = {"mode": "lines", "line": {"color": "#c4570b", "width": 1}}
    thick = {"mode": "lines", "line": {"color": "#0b62c4", "width": 2}}
    return figure(
        "acceleration",
        ("readings", table[name].iloc[near], READING | {"mode": "lines"}),
        ("one draw", result.draws(1)[0][name].iloc[gap], thin),
        ("the best estimate", result.data[name].iloc[gap], thick),
    ).update_xaxes(title="seconds")


if __name__ == "__main__":
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for picture in (fill, rehearsal, draws):
            page = browser.new_page(device_scale_factor=1.5)
            page.set_content(picture().to_html(config={"staticPlot": True}), timeout=0)
            page.locator(".plotly-graph-div").screenshot(path=FOLDER / f"{picture.__name__}.png")
