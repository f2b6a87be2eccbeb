"""The parts that both reports are made of, and the page that holds them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from gapmend import __version__
from gapmend.pipeline.prepared import Prepared
from gapmend.report.figures import Figure

MOST_PRINTED = 24  # panels of one picker
LONGEST_FACT = 600  # characters

Rows = Sequence[Sequence[str]]  # a table: its heading, then its body


@dataclass(frozen=True)
class Panel:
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


def amount_text(amount: Any, finest: float) -> str:
    """A value to the places that show a difference of `finest`."""
    if pd.isna(amount):
        return "–"
    if not finest > 0 or abs(amount) >= 1e12 or finest < 1e-10:
        return f"{amount:.7g}"
    return f"{amount:z,.{max(int(np.ceil(-np.log10(finest))), 0)}f}"


def time_text(moment: Any) -> str:
    if pd.isna(moment):
        return "–"
    if not isinstance(moment, pd.Timestamp):
        return f"{moment:.10g} s"
    whole_minute = not (moment.second or moment.microsecond)
    text = moment.isoformat(" ", "minutes" if whole_minute else "auto")
    return text.removesuffix("000") if moment.microsecond else text


def provenance_rows(
    prepared: Prepared, inputs: Sequence[Mapping[str, Any]], settings: Mapping[str, Any]
) -> list[tuple[str, str]]:
    """The inputs, the settings and how the data were read."""
    rows = [("Input", _fact(each)) for each in inputs]
    rows += [
        (name.replace("_", " ").capitalize(), _fact(value))
        for name, value in settings.items()
        if value not in (None, {}, [], ())
    ]
    return [
        *rows,
        ("How it was read", _fact(prepared.notes)),
        ("Program", f"gapmend {__version__}"),
    ]


def _fact(value: Any) -> str:
    if isinstance(value, Mapping):
        if "sha256" in value:
            return f"{value['name']}, SHA-256 {value['sha256']}"
        if set(value) == {"name"}:
            return str(value["name"])
        told = {key: each for key, each in value.items() if each not in (None, "", [], {}, ())}
        return "; ".join(
            f"{key}: {_fact(each)}".replace("_", " ", key.count("_")) for key, each in told.items()
        )
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        text = ", ".join(map(_fact, value))
    else:
        text = value if isinstance(value, str) and value.strip() else json.dumps(value, default=str)
    return text if len(text) <= LONGEST_FACT else text[:LONGEST_FACT] + "…"
