"""Findings and trigger levels, as they are marked on a plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from textwrap import wrap
from typing import Any

import numpy as np

from gapmend.plots.figures import GREY, ORANGE, RED, Trace, packed, plain
from gapmend.plots.time_axis import Span, TimeAxis

HOVER_WIDTH = 44  # characters
# Each grade has its own colour, symbol and height on the plot.
GRADES = {
    "note": (GREY, "circle", 0.905),
    "acknowledged": ("#00805c", "square", 0.905),
    "check": (ORANGE, "diamond", 0.935),
    "act": (RED, "star", 0.965),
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
                "textposition": "bottom center",
                "textfont": {"color": colour, "size": 10},
                "hovertext": ["<br>".join(map(plain, wrap(m.text, HOVER_WIDTH))) for m in seen],
                "hoverinfo": "text",
            }
        )
    return traces


def level_lines(levels: Mapping[str, float]) -> list[dict[str, Any]]:
    """Neighbours have their labels at different places, in case they lie close."""
    line = {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "line": {"color": RED, "width": 1, "dash": "longdash"},
    }
    words = {"font": {"color": RED, "size": 10}, "yanchor": "bottom"}
    return [
        line
        | {
            "y0": levels[label],
            "y1": levels[label],
            "label": words | {"text": plain(label), "textposition": place},
        }
        for label, place in zip(
            sorted(levels, key=levels.__getitem__), cycle(("start", "middle", "end"))
        )
    ]
