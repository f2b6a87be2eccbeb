"""The parts that both reports are made of, and the page that holds them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from gapmend import __version__
from gapmend.inputs.prepared import Prepared
from gapmend.plots.figures import Figure

MOST_PRINTED = 24  # panels of one picker
LONGEST_FACT = 600  # characters

Rows = Sequence[Sequence[str]]  # a table: its heading, then its body


@dataclass(frozen=True)
class FigureSet:
    """What a picker shows for one choice. Each figure has a caption."""

    label: str
    figures: dict[str, Figure]
    tables: Mapping[str, Rows] = field(default_factory=dict)


def render(template: str, **content: Any) -> bytes:
    """Every text is escaped here, so names from a file stay text."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(
        plotly=get_plotlyjs(), version=__version__, most_printed=MOST_PRINTED, **content
    )
    return page.encode("utf-8", "replace")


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
