"""The record of a run as JSON: a short opening, then tables with a row on each line."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.formats.plain_cells import readable
from gapmend.io.table import Column
from gapmend.support.json_members import first_members

FIRST_TABLE = "set_aside"
# Where these are not all ahead of the first table, the file was saved again in another order.
_OPENING = {"version", "output", "inputs", "settings", "seed", "issued", "channels", "warnings"}
_TEXT = pa.large_string()


def json_rows(table: pd.DataFrame, coarsest: str = "s") -> tuple[memoryview, np.ndarray]:
    """The rows, each led by a comma and a line end; and where each starts, then their length."""
    if table.empty:
        return memoryview(b""), np.zeros(1, dtype=np.int64)
    pieces = []
    for number, name in enumerate(table.columns):
        lead = ("," if number else ",\n    {") + json.dumps(name) + ":"
        pieces += [pa.scalar(lead, _TEXT), _json_cells(table[name], coarsest)]
    rows = pc.binary_join_element_wise(*pieces, pa.scalar("}", _TEXT), pa.scalar("", _TEXT))
    _, offsets, text = rows.buffers()
    starts = np.frombuffer(offsets, np.int64)[: len(rows) + 1]
    return memoryview(text)[: starts[-1]], starts


def _json_cells(cells: "pd.Series[Any]", coarsest: str) -> Column:
    """Each distinct value is encoded once, since a million gaps share a few texts."""
    codes, values = pd.factorize(cells)
    if values.dtype.kind == "M":
        times = readable(pa.array(values), coarsest).cast(pa.string())
        texts = pc.binary_join_element_wise('"', times, '"', "")
    elif values.dtype.kind == "f":
        texts = pa.array(values, mask=~np.isfinite(values))
    else:
        encoded = (json.dumps(each, ensure_ascii=False, default=str) for each in values.tolist())
        texts = pa.array([each.encode(errors="replace") for each in encoded], _TEXT)
    return texts.cast(_TEXT).take(pa.array(codes, mask=codes < 0)).fill_null("null")


def write_run_file(
    path: Path, opening: dict[str, Any], tables: Mapping[str, Iterable[bytes | memoryview]]
) -> None:
    """Each table comes as any number of stretches of `json_rows`."""
    with path.open("wb") as file:
        text = json.dumps(opening, indent=2, ensure_ascii=False).removesuffix("\n}")
        file.write(text.encode(errors="replace"))
        for name, stretches in tables.items():
            file.write(f',\n  "{name}": ['.encode())
            begun = False
            for rows in filter(len, stretches):
                file.write(rows if begun else rows[1:])
                begun = True
            file.write(b"\n  ]" if begun else b"]")
        file.write(b"\n}\n")


def opening_of(path: Path) -> Any:
    """All but the tables, which may run to gigabytes; with them, if the keys were rearranged."""
    return first_members(path, lambda found, key: key == FIRST_TABLE and found.keys() >= _OPENING)
