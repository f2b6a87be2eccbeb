"""Several channels, one above another on one time axis, as a figure for Python's Plotly."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import plotly.graph_objects as go

from gapmend.inputs.prepared import Prepared
from gapmend.plots.figures import plain, unpacked
from gapmend.plots.readings import most_points, readings_figure
from gapmend.plots.time_axis import TimeAxis
from gapmend.support.arrays import Floats

HEIGHT = 220  # pixels, of each channel


def stacked_figure(
    prepared: Prepared,
    columns: list[int],
    flags: np.ndarray,
    numbers: Sequence[Floats],
    level: float,
) -> Any:
    time_axis, named = TimeAxis.of(prepared), {None}
    most, traces, shapes, axes = most_points(time_axis, len(columns)), [], [], {}
    for place, column in enumerate(columns):
        channel, own = prepared.record.channels[column], [each[:, column] for each in numbers]
        drawn = readings_figure(time_axis, channel, flags[:, column], own, level, most)
        layout, ids = drawn["layout"], {"y": f"y{2 * place + 2}", "y2": f"y{2 * place + 3}"}
        said = channel.name.rstrip(")]").endswith(tuple(mark + channel.unit for mark in "_ (["))
        title = channel.name if said or not channel.unit else f"{channel.name}, {channel.unit}"
        top = 1 - place / len(columns)
        axes[f"yaxis{2 * place + 2}"] = layout["yaxis"] | {
            "domain": [max(top - 0.92 / len(columns), 0), top],
            "title": {"text": plain(title)},
        }
        axes[f"yaxis{2 * place + 3}"] = layout["yaxis2"] | {"overlaying": ids["y"]}
        shapes += [{"yref": ids["y"]} | shape for shape in layout["shapes"]]
        for trace in drawn["data"]:
            name = trace.get("name") if trace.get("showlegend", True) else None
            legend = {
                "legendgroup": trace.get("legendgroup", name),
                "showlegend": name not in named,
            }
            points = {key: unpacked(trace[key]) for key in "xy"}
            traces.append(trace | points | legend | {"yaxis": ids[trace.get("yaxis", "y")]})
            named.add(name)
    shared = {key: layout[key] for key in ("margin", "font", "legend")}
    x_axis = layout["xaxis"] | {"anchor": ids["y"]}
    whole = {"xaxis": x_axis, "shapes": shapes, "height": 100 + HEIGHT * len(columns)}
    return go.Figure(traces, shared | axes | whole | {"template": "plotly_white"})
