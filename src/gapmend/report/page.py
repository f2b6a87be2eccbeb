"""The parts that both reports are made of, and the page that holds them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from gapmend import __version__
from gapmend.inputs.prepared import Prepared
from gapmend.plots.figures import Figure
from gapmend.plots.time_axis import Span
from gapmend.results.findings import time_text

LONGEST_FACT = 600  # characters
DATE = re.compile(r"\d{4}-\d\d-\d\d( \d\d:\d\d[\d:.+-]*(?<=\d))?")
MIDNIGHT = re.compile(r"(?<=\d{4}-\d\d-\d\d) 00:00(?!:)([+-]\d\d:\d\d)?")


@dataclass(frozen=True)
class Link:
    """To a place in the page. A plot is also zoomed to `span`."""

    text: str
    target: str
    span: Span | None = None


Cell = str | Sequence[Link | str]  # the later lines of a text are set smaller


@dataclass(frozen=True)
class Table:
    """It prints as it shows. Where rows were left out, `cut` says so."""

    heading: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    words: Sequence[int] = (0,)  # the columns that hold text, and not figures
    caption: str = ""
    cut: str = ""
    attributes: Sequence[Mapping[str, Any]] = ()  # of each row


@dataclass(frozen=True)
class Plot:
    key: str
    title: str
    figure: Figure
    remark: str = ""
    links: Sequence[Link | str] = ()  # to its findings
    column: int | None = None  # by which it follows the table of sensors when that is sorted


@dataclass(frozen=True)
class FigureSet:
    """Plots and tables about one thing."""

    plots: Sequence[Plot]
    tables: Sequence[Table] = field(default_factory=list)


def render(template: str, daily: bool = False, **content: Any) -> bytes:
    """Every text is escaped here, so names from a file stay text. `daily` leaves out midnight."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["dates"] = partial(_with_dates, daily)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    stack = (files("gapmend.plots") / "static" / "stack.js").read_text("utf-8")
    page = environment.get_template(template).render(
        plotly=get_plotlyjs(), stack_script=stack, version=__version__, **content
    )
    return page.encode("utf-8", "replace")


def _with_dates(daily: bool, text: str) -> str:
    """The text as HTML, with each date kept on one line."""
    text = MIDNIGHT.sub("", text) if daily else text
    return DATE.sub(r"<time>\g<0></time>", escape(text))


def cut_note(shown: int, total: int, rest: str, things: str = "rows") -> str:
    """Nothing, if nothing was left out."""
    return f"{shown:,} of the {total:,} {things} are shown. {rest}" if shown < total else ""


def some_links(links: Sequence[Link | str], most: int) -> list[Link | str]:
    return [*links[:most], *[f"and {len(links) - most:,} more"] * (len(links) > most)]


def span_text(start: Any, end: Any) -> str:
    return time_text(start) + f"\nto {time_text(end)}" * bool(start != end)


def rounded_text(amount: float, digits: int = 3) -> str:
    """To so many digits, or to a whole number."""
    whole = int(np.log10(abs(amount))) + 1 if abs(amount) >= 1 else 0
    return np.format_float_positional(amount, max(digits, whole), fractional=False, trim="-")


def places_for(amounts: Sequence[float], finest: float) -> int | None:
    """The fewest decimals that show these values whole, or else show a difference of `finest`."""
    known = np.array([each for each in amounts if not pd.isna(each)], dtype=np.float64)
    for places in range(11 if np.abs(known).max(initial=0) < 1e12 else 0):
        if 10.0**-places <= finest or np.allclose(known.round(places), known, rtol=1e-13, atol=0):
            return places
    return None


def amount_text(amount: Any, places: int | None = None) -> str:
    if pd.isna(amount):
        return "–"
    return f"{amount:.10g}" if places is None else f"{amount:z,.{places}f}"


def provenance_rows(
    prepared: Prepared, inputs: Sequence[Mapping[str, Any]], settings: Mapping[str, Any]
) -> dict[str, list[tuple[str, str]]]:
    """The inputs and settings, and how the data were read, under a heading each."""

    def rows(facts: Mapping[str, Any]) -> list[tuple[str, str]]:
        return [
            (name.replace("_", " ").capitalize(), _fact(value))
            for name, value in facts.items()
            if _is_told(value)
        ]

    run = [*(("Input", _fact(each)) for each in inputs), ("Program", f"gapmend {__version__}")]
    return {"The run": run + rows(settings), "How the data were read": rows(prepared.notes)}


def _is_told(value: Any) -> bool:
    return value not in (None, "", {}, [], ())


def _fact(value: Any, inner: bool = False) -> str:
    if isinstance(value, Mapping) and "name" in value and set(value) <= {"name", "bytes", "sha256"}:
        return str(value["name"]) + (f", SHA-256 {value['sha256']}" if "sha256" in value else "")
    if isinstance(value, Mapping):
        text = ", ".join(
            f"{key}: {_fact(each, True)}" for key, each in value.items() if _is_told(each)
        )
        text = f"({text})" if inner else text
    elif isinstance(value, list | tuple):
        text = "; ".join(map(_fact, value))
    elif isinstance(value, bool):
        text = "yes" if value else "no"
    else:
        text = repr(value) if isinstance(value, str) and len(value) == 1 else str(value)
    return text if len(text) <= LONGEST_FACT else text[:LONGEST_FACT] + "…"
