"""Findings and trigger levels, as they are marked on a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from gapmend.plots.figures import BLUE, GREY, ORANGE, PALE, RED, Trace, packed, plain
from gapmend.plots.time_axis import Span, TimeAxis

HOVER_WIDTH = 44  # characters
# Each grade has its own colour, symbol and height on the plot.
GRADES = {
    "note": (GREY, "circle", 0.87),
    "acknowledged": (BLUE, "square", 0.87),
    "check": (ORANGE, "diamond", 0.9),
    "act": (RED, "star", 0.94),
}


@dataclass(frozen=True)
class Mark:
    """A finding. A click on it gives the page its `key`."""

    key: int | str
    span: Span
    grade: str
    text: str
    label: str = ""  # written beside it


def mark_traces(marks: Sequence[Mark], time_axis: TimeAxis, window: Span) -> list[Trace]:
    """A bar along the top of the plot for each finding's time, with a symbol at its start."""
    traces: list[Trace] = []
    for grade, (colour, symbol, height) in GRADES.items():
        seen = [each for each in marks if each.grade == grade]
        if not seen:
            continue
        spans = np.clip([each.span for each in seen], *window)
        shared = {"yaxis": "y2", "showlegend": False}
        bars = np.column_stack([spans, np.full(len(seen), np.nan)]).ravel()
        traces.append(
            shared
            | {"x": time_axis.packed(bars), "y": packed(np.full(len(bars), height))}
            | {"mode": "lines", "hoverinfo": "skip", "opacity": 0.4}
            | {"line": {"color": colour, "width": 1.5 if grade == "note" else 4}}
        )
        traces.append(
            shared
            | {"x": time_axis.packed(spans[:, 0]), "y": packed(np.full(len(seen), height))}
            | {
                "name": "findings",
                "mode": "markers+text",
                "meta": {
                    "findings": [each.key for each in seen],
                    "labels": [plain(each.label) for each in seen],
                    "starts": spans[:, 0].tolist(),
                },
                "marker": {"color": colour, "symbol": symbol, "size": 6 if grade == "note" else 9},
                "textposition": "middle left",
                "cliponaxis": False,
                "legendrank": 2000,
                "textfont": {"color": colour, "size": 10},
                "hovertext": ["<br>".join(map(plain, wrap(m.text, HOVER_WIDTH))) for m in seen],
                "hoverinfo": "text",
            }
        )
    if traces:  # the gravest stands for them all
        traces[-1]["showlegend"] = True
    return traces


def event_traces(times: Sequence[Any], time_axis: TimeAxis) -> list[Trace]:
    """A dotted line at each. Among runs, a time alone does not say where it lies."""
    if not times or time_axis.run_shifts is not None:
        return []
    x = np.repeat(time_axis.places_of(pd.Series(times)), 3)
    lines = {"x": time_axis.packed(x), "y": packed(np.tile([0, 1, np.nan], len(times)))}
    look = {
        "mode": "lines",
        "hoverinfo": "skip",
        "line": {"color": PALE, "width": 0.8, "dash": "dot"},
    }
    return [{"name": "event", "yaxis": "y2"} | lines | look]


def level_lines(levels: Mapping[str, float]) -> list[dict[str, Any]]:
    """Neighbours have their labels at different places, in case they lie close."""
    line = {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "line": {"color": RED, "width": 1, "dash": "longdash"},
    }
    ordered, shapes = sorted(levels, key=levels.__getitem__), []
    for label, place in zip(ordered, cycle(("start", "middle", "end"))):
        under = label == ordered[0] and len(ordered) > 1
        words = {"text": plain(label), "textposition": place, "font": {"color": RED, "size": 10}}
        words["yanchor"] = "top" if under else "bottom"
        shapes.append(line | {"y0": levels[label], "y1": levels[label], "label": words})
    return shapes
