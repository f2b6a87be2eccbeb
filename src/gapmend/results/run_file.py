"""The record of a run as JSON: a short opening, then tables with a row on each line."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.formats.plain_cells import readable
from gapmend.io.table import Column
from gapmend.support.errors import InputError
from gapmend.support.json_members import first_members

FORMAT = 2  # files of format 1 do not say so
TABLES = ("set_aside", "rulings", "findings", "rehearsal", "gaps")
MOST_TABLE_BYTES = 2_000_000  # about 10,000 gaps; a longer table gets a file of its own
# Where these are not all ahead of the first table, the file was saved again in another order.
_OPENING = {"version", "output", "inputs", "settings", "seed", "issued", "channels", "warnings"}
_TEXT = pa.large_string()


def json_rows(table: pd.DataFrame) -> bytes | None:
    """The rows, each on a new line; or None if they are too much for a run file."""
    if table.empty:
        return b""
    if table.size * len('"a":0,') > MOST_TABLE_BYTES:
        return None
    pieces = []
    for number, name in enumerate(table.columns):
        lead = ("," if number else ",\n    {") + json.dumps(name) + ":"
        pieces += [pa.scalar(lead, _TEXT), _json_cells(table[name])]
    rows = pc.binary_join_element_wise(*pieces, pa.scalar("}", _TEXT), pa.scalar("", _TEXT))
    _, offsets, text = rows.buffers()
    size = np.frombuffer(offsets, np.int64)[len(rows)]
    return None if size > MOST_TABLE_BYTES else bytes(text[1:size])


def _json_cells(cells: "pd.Series[Any]") -> Column:
    """Each distinct value is encoded once, since many gaps share a few texts."""
    codes, values = pd.factorize(cells)
    if values.dtype.kind == "M":
        times = readable(pa.array(values)).cast(pa.string())
        texts = pc.binary_join_element_wise('"', times, '"', "")
    elif values.dtype.kind == "f":
        texts = pa.array(values, mask=~np.isfinite(values))
    else:
        encoded = (json.dumps(each, ensure_ascii=False, default=str) for each in values.tolist())
        texts = pa.array([each.encode(errors="replace") for each in encoded], _TEXT)
    return texts.cast(_TEXT).take(pa.array(codes, mask=codes < 0)).fill_null("null")


def write_run_file(path: Path, opening: dict[str, Any], tables: Mapping[str, bytes]) -> None:
    """Each table comes as its `json_rows`."""
    with path.open("wb") as file:
        text = json.dumps({"format": FORMAT} | opening, indent=2, ensure_ascii=False)
        file.write(text.removesuffix("\n}").encode(errors="replace"))
        for name, rows in tables.items():
            file.write(f',\n  "{name}": ['.encode() + rows + (b"\n  ]" if rows else b"]"))
        file.write(b"\n}\n")


def opening_of(path: Path) -> Any:
    """All but the tables, which in format 1 may run to gigabytes.

    They come too if the keys were rearranged. A later format gives an InputError.
    """
    told = first_members(path, lambda found, key: key in TABLES and found.keys() >= _OPENING)
    if told.setdefault("format", 1) > FORMAT:
        raise InputError(
            f"{path} is a run file of format {told['format']}, from a later release, and this "
            f"gapmend reads up to format {FORMAT}. Upgrade gapmend."
        )
    return told
