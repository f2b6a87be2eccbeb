"""Several channels, one above another on one time axis, as a figure for Python's Plotly."""

from collections.abc import Mapping
from typing import Any

import plotly.graph_objects as go

from gapmend.plots.budgets import most_points, most_warned
from gapmend.plots.channel_plot import HEIGHT, ChannelPlot
from gapmend.plots.figures import plain, unpacked


def stacked_figure(plots: Mapping[str, ChannelPlot]) -> Any:
    traces, shapes, axes, named = [], [], {}, {None}
    warned = most_warned(plot.points for plot in plots.values())
    for place, (name, plot) in enumerate(plots.items()):
        drawn = plot.figure(None, most_points(len(plot.points), len(plots)), warned)
        layout, ids = drawn["layout"], {"y": f"y{2 * place + 2}", "y2": f"y{2 * place + 3}"}
        top = 1 - place / len(plots)
        axes[f"yaxis{2 * place + 2}"] = layout["yaxis"] | {
            "domain": [max(top - 0.92 / len(plots), 0), top],
            "title": {"text": plain(_with_unit(name, plot.unit))},
        }
        axes[f"yaxis{2 * place + 3}"] = layout["yaxis2"] | {"overlaying": ids["y"]}
        shapes += [{"yref": ids["y"]} | shape for shape in layout["shapes"]]
        for trace in drawn["data"]:
            label = trace.get("name") if trace.get("showlegend", True) else None
            legend = {
                "legendgroup": trace.get("legendgroup", label),
                "showlegend": label not in named,
            }
            points = {key: unpacked(trace[key]) for key in ("x", "y", "customdata") if key in trace}
            traces.append(trace | points | legend | {"yaxis": ids[trace.get("yaxis", "y")]})
            named.add(label)
    shared = {key: layout[key] for key in ("margin", "font", "legend", "hovermode")}
    x_axis = layout["xaxis"] | {"anchor": ids["y"]}
    whole = {"xaxis": x_axis, "shapes": shapes, "height": 100 + HEIGHT * len(plots)}
    return go.Figure(traces, shared | axes | whole | {"template": "plotly_white"})


def _with_unit(name: str, unit: str) -> str:
    said = name.rstrip(")]").endswith(tuple(mark + unit for mark in "_ (["))
    return name if said or not unit else f"{name}, {unit}"
