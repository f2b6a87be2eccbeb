"""Plotly figures as plain dicts. Series differ in dash and marker, so colour is never needed."""

from base64 import b64decode, b64encode
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Figure = dict[str, Any]
Trace = dict[str, Any]

INK, GREY, ORANGE, RED, BLUE = "#1f3347", "#77828c", "#c45a00", "#b3003c", "#0b6aa8"
PALE = "#93a7ba"
_COLOURS = (BLUE, ORANGE, "#00805c", RED, "#6a4fb3", GREY, "#8a6d00")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "triangle-down", "star", "x")
FAINT = 1e-2  # a range below this share of the values needs double precision


def packed(array: ArrayLike, exact: bool = False, dated: bool = False) -> dict[str, Any]:
    """Numbers, or pairs of them, as base 64 for the page's script. `dated` are ms from 1970."""
    numbers = np.asarray(array, dtype=np.float64)
    finite = numbers[np.isfinite(numbers)]
    size = np.abs(finite).max(initial=0)
    single = not (exact or dated) and 1e-30 < size < 1e30 and np.ptp(finite) > FAINT * size
    data = b64encode(numbers.astype("<f4" if single else "<f8").tobytes()).decode()
    return {"packed": data, "single": bool(single), "dated": dated, "pairs": numbers.ndim > 1}


def unpacked(numbers: dict[str, Any]) -> np.ndarray:
    """What was `packed`. Dates are datetimes: Plotly moves numbers into the reader's zone."""
    array = np.frombuffer(b64decode(numbers["packed"]), "<f4" if numbers["single"] else "<f8")
    if numbers["dated"]:
        return np.round(array * 1000).astype("M8[us]")
    return array.reshape(-1, 2) if numbers["pairs"] else array


def plain(text: str) -> str:
    """Text that Plotly will show as it is, and not read as markup."""
    return escape(text, quote=False).replace("%{", "%&#123;")


def styled(
    number: int, name: str, x: ArrayLike, y: ArrayLike, mode: str = "lines+markers"
) -> Trace:
    """The `number`th of several series."""
    colour = _COLOURS[number % len(_COLOURS)]
    return {
        "name": plain(name),
        "x": packed(x),
        "y": packed(y),
        "mode": mode,
        "line": {"color": colour, "width": 1.6, "dash": _DASHES[number % len(_DASHES)]},
        "marker": {"color": colour, "size": 7, "symbol": _SYMBOLS[number % len(_SYMBOLS)]},
    }


def axis(title: str, **more: Any) -> dict[str, Any]:
    look = {"gridcolor": "#e6e9ec", "linecolor": GREY, "zeroline": False, "automargin": True}
    numbers = {"exponentformat": "power", "minexponent": 7, "hoverformat": ".7~g"}
    if more.get("type") == "date":
        numbers = {}
    return {
        "title": {"text": plain(title), "standoff": 8, "font": {"size": 11}},
        **look,
        **numbers,
        **more,
    }


def log_axis(title: str, values: ArrayLike) -> dict[str, Any]:
    """Logarithmic where the values span enough for that to help."""
    numbers = np.asarray(values, dtype=np.float64)
    numbers = numbers[np.isfinite(numbers) & (numbers > 0)]
    decades = np.log10(numbers.max() / numbers.min()) if len(numbers) else 0
    if decades < 1.2:
        return axis(title, rangemode="tozero")
    ticks: dict[str, Any] = {"dtick": int(np.ceil(decades / 6)), "minexponent": 4}
    if decades < 3:
        powers = 10.0 ** np.arange(np.floor(np.log10(numbers.min())), np.log10(numbers.max()) + 1)
        ticks = {"tickvals": np.outer(powers, (1, 3)).ravel().tolist(), "tickformat": ".3~g"}
    return axis(title, type="log", **ticks)


def figure(
    traces: list[Trace], x: dict[str, Any], y: dict[str, Any], height: int = 300, **more: Any
) -> Figure:
    layout = {
        "xaxis": x,
        "yaxis": y,
        "height": height,
        "margin": {"l": 56, "r": 12, "t": 28, "b": 44},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "showlegend": True,
    }
    return {"data": traces, "layout": layout | more}
