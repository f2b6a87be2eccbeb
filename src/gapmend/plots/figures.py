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
FAINT = 1e-2  # a range below this share of the values is stored from their lowest
TICKS = 1e6  # in a unit of the time axis


def packed(array: ArrayLike, exact: bool = False, dated: bool = False) -> dict[str, Any]:
    """Numbers, or pairs of them, as base 64 for the page's script. `dated` are ms from 1970.

    Each is `offset` + `scale` × what is stored, which is in single precision where that is enough.
    """
    numbers = np.asarray(array, dtype=np.float64)
    finite = numbers[np.isfinite(numbers)]
    size, spread = np.abs(finite).max(initial=0), np.ptp(finite) if len(finite) else 0
    offset, scale, single = 0.0, 1.0, bool(spread > 1e-30 and size < 1e30)
    if single and (exact or dated):  # times are mostly whole numbers of a step
        offset, ticks = float(finite.min()), np.rint((finite - finite.min()) * TICKS)
        scale = max(int(np.gcd.reduce(ticks.clip(max=2.0**62).astype(np.int64))), 1) / TICKS
        single = bool(
            spread / scale < 2**24 and np.allclose(ticks, (finite - offset) * TICKS, 0, 1e-3)
        )
        offset, scale = (offset, scale) if single else (0.0, 1.0)
    elif single and spread < FAINT * size:
        offset = float(finite.min())
    stored = ((numbers - offset) / scale).astype("<f4" if single else "<f8")
    form = {
        "single": single,
        "offset": offset,
        "scale": scale,
        "dated": dated,
        "pairs": numbers.ndim > 1,
    }
    return {"packed": b64encode(stored.tobytes()).decode()} | form


def unpacked(numbers: dict[str, Any]) -> np.ndarray:
    """What was `packed`. Dates are datetimes: Plotly moves numbers into the reader's zone."""
    stored = np.frombuffer(b64decode(numbers["packed"]), "<f4" if numbers["single"] else "<f8")
    array: np.ndarray = numbers["offset"] + numbers["scale"] * stored.astype(np.float64)
    if numbers["dated"]:
        array = np.round(array * 1000).astype("M8[us]")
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
