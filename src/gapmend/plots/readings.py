"""One channel's readings, estimates, intervals and gaps."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gapmend.plots.figures import GREY, INK, ORANGE, RED, Figure, Trace, axis, figure, packed
from gapmend.plots.thinning import at, outlines, peak_rows, stretch_numbers, thinned, with_breaks
from gapmend.plots.time_axis import TimeAxis
from gapmend.record.channel import Channel
from gapmend.record.record import Flag
from gapmend.support.arrays import Bools, Floats

MOST_WHOLE = 20_000  # a channel of more rows is thinned,
MOST_THINNED = 6_000  # to this many, since a dense zigzag is slow to paint
ALL_POINTS = 130_000  # of all channels' readings; fills, intervals and breaks add as many again
MOST_MARKERS = 1500
OFF_THE_SCALE = 10  # times the range of the other values


def most_points(time_axis: TimeAxis, channels: int) -> int:
    most = MOST_WHOLE if len(time_axis.places) <= MOST_WHOLE else MOST_THINNED
    return min(most, ALL_POINTS // channels)


def readings_figure(
    time_axis: TimeAxis,
    channel: Channel,
    flags: np.ndarray,
    numbers: Sequence[Floats],
    level: float,
    most: int,
) -> Figure:
    """`numbers` are the values, and the lower and upper bounds."""
    flags, value, lower, upper = map(np.ascontiguousarray, (flags, *numbers))
    traces = [
        *_unfilled(time_axis, flags == Flag.MISSING, most // 16),
        *_fills(time_axis, flags, value, lower, upper, level, most // 4),
        *_readings(time_axis, flags, value, most),
    ]
    return figure(
        sorted(traces, key=lambda trace: trace["mode"] == "markers"),  # markers on top
        time_axis.whole_axis(),
        axis(channel.unit, **_scale_without_codes(flags, value, lower, upper)),
        height=360,
        yaxis2={"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True},
        shapes=[*time_axis.run_marks(), *map(_trigger, channel.triggers)],
    )


def _scale_without_codes(
    flags: np.ndarray, value: Floats, lower: Floats, upper: Floats
) -> dict[str, Any]:
    """The range of the axis, where an error code would flatten all the rest."""
    suspect, sound = value[flags == Flag.SUSPECT], np.isin(flags, (Flag.MEASURED, Flag.FILLED))
    if not (len(suspect) and sound.any()):
        return {}
    low, high = float(lower[sound].min()), float(upper[sound].max())
    room = (high - low) or abs(high) or 1.0
    if low - OFF_THE_SCALE * room < suspect.min() and suspect.max() < high + OFF_THE_SCALE * room:
        return {}
    return {"range": [low - room / 20, high + room / 20]}


def _trigger(level: float) -> dict[str, Any]:
    return {
        "type": "line",
        "xref": "paper",
        "x0": 0,
        "x1": 1,
        "y0": level,
        "y1": level,
        "line": {"color": RED, "width": 1, "dash": "longdash"},
        "label": {"text": f"trigger {level:g}", "textposition": "start", "yanchor": "bottom"},
    }


def _markers(
    time_axis: TimeAxis, shown: Bools, value: Floats, most: int, name: str, **marker: Any
) -> list[Trace]:
    rows = peak_rows(np.flatnonzero(shown), [value], min(most, MOST_MARKERS))
    trace = {"name": name, "legendgroup": name, "mode": "markers", "marker": marker}
    return [trace | {"x": time_axis.x(rows), "y": packed(value[rows])}] if len(rows) else []


def _readings(time_axis: TimeAxis, flags: np.ndarray, value: Floats, most: int) -> list[Trace]:
    rows, stretch = thinned(flags == Flag.MEASURED, time_axis.bounds, [value], most, bridge=True)
    path, alone = with_breaks(rows, stretch), np.zeros(len(flags), dtype=bool)
    alone[rows[np.bincount(stretch)[stretch] == 1]] = True
    line = {
        "name": "measured",
        "legendgroup": "measured",
        "legendrank": 1,
        "mode": "lines",
        "x": time_axis.x(path),
        "y": packed(at(value, path)),
        "line": {"color": INK, "width": 1.2},
    }
    dots = _markers(time_axis, alone, value, most // 4, "measured", color=INK, size=3)
    cross = {"symbol": "x-thin", "size": 9, "line": {"color": RED, "width": 2}}
    return [
        line,
        *(each | {"showlegend": False} for each in dots),
        *_markers(time_axis, flags == Flag.SUSPECT, value, most // 8, "suspect", **cross),
    ]


def _fills(
    time_axis: TimeAxis,
    flags: np.ndarray,
    value: Floats,
    lower: Floats,
    upper: Floats,
    level: float,
    most: int,
) -> list[Trace]:
    filled = flags == Flag.FILLED
    if not filled.any():
        return []
    beside = np.convolve(filled, [1, 1, 1])[1:-1].astype(bool) & (flags == Flag.MEASURED)
    rows, stretch = thinned(filled | beside, time_axis.bounds, [value, lower, upper], most)
    path, (around, back) = with_breaks(rows, stretch), outlines(rows, stretch)
    band = {
        "name": f"{100 * level:g}% interval",
        "legendrank": 3,
        "hoverinfo": "skip",
        "mode": "lines",
        "fill": "toself",
        "fillcolor": "rgba(230,140,40,0.25)",
        "x": time_axis.x(around),
        "y": packed(np.where(back, at(lower, around), at(upper, around))),
        "line": {"color": "rgba(196,90,0,0.55)", "width": 0.6},
    }
    line = {
        "legendgroup": "filled",
        "showlegend": False,
        "mode": "lines",
        "hoverinfo": "skip",
        "x": time_axis.x(path),
        "y": packed(at(value, path)),
        "line": {"color": ORANGE, "width": 1, "dash": "dot"},
    }
    look = {"symbol": "circle-open", "size": 5, "color": ORANGE}
    (rings,) = _markers(time_axis, filled, value, most, "filled", **look)
    return [band, line, rings | {"legendrank": 2}]


def _unfilled(time_axis: TimeAxis, missing: Bools, most: int) -> list[Trace]:
    """A hatched band over each gap left missing, from the row before it to the row after."""
    rows, stretch = stretch_numbers(missing, time_axis.bounds)
    if not len(rows):
        return []
    if stretch[-1] > most:
        rows, stretch = stretch_numbers(missing, time_axis.bounds[[0, -1]], len(missing) // most)
    opens = np.flatnonzero(np.diff(stretch, prepend=0))
    left, right = np.maximum(rows[opens] - 1, 0), rows[np.roll(opens, -1) - 1] + 1
    right = np.minimum(right, len(missing) - 1)
    corners = np.column_stack([left, left, right, right, left, np.full(len(left), -1)]).ravel()
    return [
        {
            "name": "unfilled",
            "yaxis": "y2",
            "mode": "lines",
            "hoverinfo": "skip",
            "x": time_axis.x(corners),
            "y": packed(np.tile([0, 1, 1, 0, 0, np.nan], len(left))),
            "fill": "toself",
            "fillcolor": "rgba(0,0,0,0)",
            "line": {"color": "#c3cad1", "width": 0.5},
            "fillpattern": {"shape": "/", "size": 7, "solidity": 0.15, "fgcolor": GREY},
        }
    ]
