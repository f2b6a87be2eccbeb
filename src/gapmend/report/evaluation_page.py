"""The report of a comparison."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from gapmend.evaluation.cell import excerpt_rows
from gapmend.evaluation.comparison import Evaluation
from gapmend.evaluation.design import Loss, describe
from gapmend.evaluation.patterns import PATTERNS
from gapmend.evaluation.ranking import KINDS, by_channel, over_repeats, pooled, standings
from gapmend.evaluation.summary import KEY, cells_of, standing_tables, trial_title
from gapmend.plots.figures import BLUE, INK, Figure, axis, figure, log_axis, packed, plain, styled
from gapmend.plots.time_axis import TimeAxis
from gapmend.report.page import FigureSet, Plot, Table, cut_note, provenance_rows, render
from gapmend.results.summary_text import outline
from gapmend.support.text import counted

OFF_THE_SCALE = 3  # times a straight line's error
MOST_ROWS = 600  # of all the channels' tables
RELATIVE = "mean error as a share of a straight line's"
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
    channels, total = _channels(found), found.scores["channel"].nunique()
    seconds = _by_method(table, "seconds", "seconds")
    return render(
        "evaluation.html",
        title=", ".join(each["name"] for each in inputs[:3]),
        outline=outline(found.prepared),
        advice=found.advice,
        extent=f"{counted(len(design.recipes), 'method')} on {counted(len(design.losses), 'set')}",
        warnings=found.warnings,
        key=KEY,
        lengths=_lengths(found),
        errors=_patterns(found, table),
        channels=channels,
        left_out=cut_note(len(channels), total, "The table of scores has them all.", "channels"),
        curves=_curves(found),
        times=[FigureSet([Plot("seconds", "Seconds to fit and fill once", seconds)])],
        provenance=provenance_rows(found.prepared, inputs, settings),
    )


def _lengths(found: Evaluation) -> list[FigureSet]:
    """The scores for each kind of gap, on which its recommendation rests."""
    sets = []
    for kind, title in KINDS.items():
        own = found.by_kind[found.by_kind["kind"] == kind]
        if own.empty:
            continue
        spreads = over_repeats(pooled(own, ["method", "repeat"]), ["method"], ["relative_mae"])
        table = pooled(own, ["method"]).merge(spreads.drop(columns="relative_mae"))
        rows = cells_of(
            table.sort_values("relative_mae"), {"relative_mae": "MAE"}, ["coverage", "fallback"]
        )
        plot = Plot(
            f"length-{kind}", title, _by_method(table, "relative_mae", RELATIVE, OFF_THE_SCALE)
        )
        caption = f"{title}: {table['cells'].max():,.0f} readings hidden"
        sets.append(FigureSet([plot], [Table(rows[0], rows[1:], caption=caption)]))
    return sets


def _patterns(found: Evaluation, table: pd.DataFrame) -> list[FigureSet]:
    scores, methods = found.scores, list(found.design.recipes)
    return [
        FigureSet(
            [Plot(f"pattern-{number}", f"Pattern {pattern}", _errors(own, methods), RELATIVE)],
            [
                Table(rows[0], rows[1:], caption=caption)
                for caption, rows in standing_tables(scores[scores["pattern"] == pattern]).items()
            ],
        )
        for number, (pattern, own) in enumerate(table.groupby("pattern", sort=False))
    ]


def _spread(table: pd.DataFrame, column: str) -> dict[str, Any]:
    return {"array": packed(table[f"{column}_sd"].fillna(0)), "thickness": 1, "width": 3}


def _series(number: int, method: str, x: Any, y: Any, in_scale: bool) -> dict[str, Any]:
    """A method's line. One that would flatten the others waits in the legend for a click."""
    name = method if in_scale else f"{method} (off the scale)"
    return styled(number, name, x, y, "lines") | {"visible": in_scale or "legendonly"}


def _by_method(table: pd.DataFrame, column: str, title: str, limit: float = np.inf) -> Figure:
    """A dot for each method, the lowest on top. One beyond `limit` stands at the edge."""
    means = table.groupby("method")[[column, f"{column}_sd"]].mean().sort_values(column)
    near, far = means[means[column] <= limit], means[means[column] > limit]
    edge = 1.15 * np.max((near[column] + near[f"{column}_sd"].fillna(0)).to_numpy(), initial=1)
    dots = {"x": packed(near[column]), "error_x": _spread(near, column), "mode": "markers"}
    arrows = {
        "x": [edge] * len(far),
        "mode": "markers+text",
        "text": [f"{amount:.3g}, off the scale" for amount in far[column]],
        "textposition": "middle left",
        "hoverinfo": "text",
    }
    traces = [
        own
        | {
            "y": [plain(str(name)) for name in rows.index],
            "marker": {"color": BLUE, "size": 9, "symbol": symbol},
        }
        for own, rows, symbol in ((dots, near, "circle"), (arrows, far, "triangle-right"))
    ]
    scale = (
        log_axis(title, means[column]) if np.isinf(limit) else axis(title, range=[0, 1.03 * edge])
    )
    names = axis("", type="category", autorange="reversed")
    return figure(traces, scale, names, 80 + 26 * len(means), showlegend=False)


def _errors(table: pd.DataFrame, methods: list[str]) -> Figure:
    if table["rate"].nunique() == 1:
        return _by_method(
            table, "relative_mae", f"at {100 * table['rate'].iloc[0]:g}% hidden", OFF_THE_SCALE
        )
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
    return figure(traces, rates, log_axis("", table["relative_mae"][~hopeless]), 320)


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
        unit = f", in {table['unit'].iloc[0]}" * bool(table["unit"].iloc[0])
        tables = [
            _own_units(
                own, f"{name}{unit}. {trial_title(own['pattern'].iloc[0], own['rate'].iloc[0])}"
            )
            for _, own in table.groupby(["pattern", "rate"], sort=False)
        ]
        plots = [
            Plot(f"channel-{len(panels)}-{k}", str(name), drawn, remark)
            for k, (remark, drawn) in enumerate(figures.get(str(name), {}).items())
        ]
        panels.append(FigureSet(plots, tables))
    return panels


def _own_units(table: pd.DataFrame, caption: str) -> Table:
    """With each spread under its figure, so that the table fits a page."""
    rows = cells_of(table.sort_values("mae"), OWN_UNITS, ["coverage"])
    body = [[name, *(cell.replace(" ±", "\n±") for cell in cells)] for name, *cells in rows[1:]]
    return Table(rows[0], body, caption=caption)


def _excerpt(
    found: Evaluation, loss: Loss, time_axis: TimeAxis, column: int, rows: slice, hidden: np.ndarray
) -> Figure:
    channel, truth = (
        found.sampler.record.channels[column],
        found.sampler.record.values[rows, column],
    )
    x = time_axis.packed(time_axis.places[found.prepared.grid.on_grid[found.sample.rows[rows]]])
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
        traces, time_axis.axis(), axis(channel.unit, range=[low - room, high + room]), 300
    )


def _curves(found: Evaluation) -> list[FigureSet]:
    """For each method that trains, the first repeat's longest curve at each pattern and rate."""
    curves: dict[str, dict[str, list[float]]] = {}
    for (method, loss), outcome in found.outcomes.items():
        if outcome.curves and loss.repeat == 1:
            name = f"{loss.pattern} {100 * loss.rate:g}%"
            curves.setdefault(method, {})[name] = max(outcome.curves.values(), key=len)
    panels: list[FigureSet] = []
    for method, own in curves.items():
        mode = "lines+markers" if max(map(len, own.values())) <= 40 else "lines"
        traces = [
            styled(number, name, np.arange(len(curve)) + 1, curve, mode)
            for number, (name, curve) in enumerate(own.items())
        ]
        scores = log_axis("", np.concatenate(list(own.values()))) | {"rangemode": "normal"}
        drawn = figure(traces, axis("epoch"), scores)
        remark = "error on held-back readings during training"
        panels.append(FigureSet([Plot(f"curve-{len(panels)}", method, drawn, remark)]))
    return panels
