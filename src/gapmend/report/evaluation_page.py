"""The report of a comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapmend.evaluation.cell import excerpt_rows
from gapmend.evaluation.comparison import Evaluation
from gapmend.evaluation.design import Loss, describe
from gapmend.evaluation.patterns import PATTERNS
from gapmend.evaluation.ranking import by_channel, standings
from gapmend.evaluation.summary import KEY, cells_of, standing_tables, trial_title
from gapmend.plots.figures import BLUE, INK, Figure, axis, figure, log_axis, packed, plain, styled
from gapmend.plots.time_axis import TimeAxis
from gapmend.report.page import FigureSet, Rows, provenance_rows, render
from gapmend.results.summary_text import outline
from gapmend.support.text import counted

OFF_THE_SCALE = 10  # times a straight line's error
MOST_ROWS = 5000  # of all the channels' tables
OWN_UNITS = {
    "mae": "MAE",
    "mse": "MSE",
    "rmse": "RMSE",
    "median_error": "median",
    "r2": "R²",
    "width": "interval width",
}


def evaluation_page(found: Evaluation, inputs: Sequence[Mapping[str, Any]]) -> bytes:
    design, table = found.design, standings(found.scores)
    settings = {
        "methods": [describe(recipe) for recipe in design.recipes.values()],
        "patterns": [f"{each} ({PATTERNS[each.name]})" for each in design.patterns],
        **{name: getattr(design, name) for name in ("rates", "repeats", "seed", "level")},
        "raw_fills": design.raw,
    }
    channels = _channels(found)
    return render(
        "evaluation.html",
        title=", ".join(each["name"] for each in inputs[:3]),
        outline=outline(found.prepared),
        advice=found.advice,
        extent=f"{counted(len(design.recipes), 'method')} on {counted(len(design.losses), 'set')}",
        warnings=found.warnings,
        standings=standing_tables(found.scores),
        key=KEY,
        errors=[
            FigureSet(
                f"Pattern {pattern}",
                {"Mean error as a share of a straight line's": _errors(own, list(design.recipes))},
            )
            for pattern, own in table.groupby("pattern", sort=False)
        ],
        channels=channels,
        left_out=found.scores["channel"].nunique() - len(channels),
        curves=_curves(found),
        times=[
            FigureSet("", {"Seconds to fit and fill once": _by_method(table, "seconds", "seconds")})
        ],
        provenance=provenance_rows(found.prepared, inputs, settings),
    )


def _spread(table: pd.DataFrame, column: str) -> dict[str, Any]:
    return {"array": packed(table[f"{column}_sd"].fillna(0)), "thickness": 1, "width": 3}


def _series(number: int, method: str, x: Any, y: Any, in_scale: bool) -> dict[str, Any]:
    """A method's line. One that would flatten the others waits in the legend for a click."""
    name = method if in_scale else f"{method} (off the scale)"
    return styled(number, name, x, y, "lines") | {"visible": in_scale or "legendonly"}


def _by_method(table: pd.DataFrame, column: str, title: str) -> Figure:
    """A dot for each method, the lowest on top."""
    means = table.groupby("method")[[column, f"{column}_sd"]].mean().sort_values(column)
    dots = {
        "x": packed(means[column]),
        "y": [plain(str(name)) for name in means.index],
        "error_x": _spread(means, column),
        "mode": "markers",
        "marker": {"color": BLUE, "size": 9},
    }
    names = axis("", type="category", autorange="reversed")
    return figure(
        [dots], log_axis(title, means[column]), names, 90 + 28 * len(means), showlegend=False
    )


def _errors(table: pd.DataFrame, methods: list[str]) -> Figure:
    if table["rate"].nunique() == 1:
        return _by_method(table, "relative_mae", f"at {100 * table['rate'].iloc[0]:g}% hidden")
    hopeless = table.groupby("method")["relative_mae"].transform("min") > OFF_THE_SCALE
    traces = [
        _series(
            number, method, 100 * own["rate"], own["relative_mae"], not hopeless[own.index].any()
        )
        | {"error_y": _spread(own, "relative_mae"), "mode": "lines+markers"}
        for number, method in enumerate(methods)
        if len(own := table[table["method"] == method])
    ]
    rates = axis(
        "% of the readings hidden", tickvals=(100 * table["rate"].unique()).round(6).tolist()
    )
    return figure(traces, rates, log_axis("", table["relative_mae"][~hopeless]), 400)


def _channels(found: Evaluation) -> list[FigureSet]:
    design, record = found.design, found.sampler.record
    time_axis, figures = TimeAxis.of(found.prepared), dict[str, dict[str, Figure]]()
    for pattern in design.patterns:
        loss = Loss(pattern, design.rates[(len(design.rates) - 1) // 2], 1)
        hidden = loss.hidden(found.sampler, design.seed)
        for column, rows in excerpt_rows(record, hidden).items():
            drawn = _excerpt(found, loss, time_axis, column, rows, hidden[rows, column])
            own = figures.setdefault(record.channels[column].name, {})
            own[f"{trial_title(pattern, loss.rate)}: around a typical gap"] = drawn
    panels, rows_so_far = list[FigureSet](), 0
    for name, table in by_channel(found.scores).groupby("channel", sort=False):
        if (rows_so_far := rows_so_far + len(table)) > MOST_ROWS and panels:
            break
        unit = table["unit"].iloc[0]
        tables = {
            trial_title(own["pattern"].iloc[0], own["rate"].iloc[0])
            + f", in {unit}" * bool(unit): _own_units(own)
            for _, own in table.groupby(["pattern", "rate"], sort=False)
        }
        panels.append(FigureSet(str(name), figures.get(str(name), {}), tables))
    return panels


def _own_units(table: pd.DataFrame) -> Rows:
    """With each spread under its figure, so that the table fits a page."""
    rows = cells_of(table.sort_values("mae"), OWN_UNITS, ["coverage"])
    return [[name, *(cell.replace(" ±", "\n±") for cell in cells)] for name, *cells in rows]


def _excerpt(
    found: Evaluation, loss: Loss, time_axis: TimeAxis, column: int, rows: slice, hidden: np.ndarray
) -> Figure:
    channel, truth = (
        found.sampler.record.channels[column],
        found.sampler.record.values[rows, column],
    )
    x = time_axis.packed(time_axis.places[found.prepared.grid.on_grid[rows]])
    near = np.convolve(hidden, [1, 1, 1])[1:-1] > 0
    traces: list[dict[str, Any]] = [
        {"name": "seen", "x": x, "y": packed(np.where(hidden, np.nan, truth)), "mode": "lines"}
        | {"line": {"color": INK, "width": 1.5}},
        {"name": "hidden truth", "x": x, "y": packed(np.where(hidden, truth, np.nan))}
        | {"mode": "markers", "marker": {"color": INK, "size": 6, "symbol": "circle-open"}},
    ]
    low, high = np.nanmin(truth), np.nanmax(truth)
    room = 0.3 * (high - low) or 1e-3 * abs(high) or 1.0  # a wild fill must not flatten the rest
    for number, method in enumerate(found.design.recipes):
        if excerpt := found.outcomes[method, loss].excerpts.get(channel.name):
            fill = np.where(near, excerpt, np.nan)
            inside = (fill[hidden] > low - room) & (fill[hidden] < high + room)
            traces.append(_series(number, method, [], fill, bool(inside.any())) | {"x": x})
    return figure(
        traces, time_axis.axis(), axis(channel.unit, range=[low - room, high + room]), 360
    )


def _curves(found: Evaluation) -> list[FigureSet]:
    """For each method that trains, the first repeat's longest curve at each pattern and rate."""
    curves: dict[str, dict[str, list[float]]] = {}
    for (method, loss), outcome in found.outcomes.items():
        if outcome.curves and loss.repeat == 1:
            name = f"{loss.pattern} {100 * loss.rate:g}%"
            curves.setdefault(method, {})[name] = max(outcome.curves.values(), key=len)
    panels = []
    for method, own in curves.items():
        mode = "lines+markers" if max(map(len, own.values())) <= 40 else "lines"
        traces = [
            styled(number, name, np.arange(len(curve)) + 1, curve, mode)
            for number, (name, curve) in enumerate(own.items())
        ]
        scores = log_axis("", np.concatenate(list(own.values()))) | {"rangemode": "normal"}
        drawn = figure(traces, axis("epoch"), scores)
        panels.append(FigureSet(method, {"Error on held-back readings during training": drawn}))
    return panels
