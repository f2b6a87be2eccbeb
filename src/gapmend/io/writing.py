"""Which writer an output's name calls for."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.across.turning_back import turned_back
from gapmend.io.formats.parquet import parquet_columns as parquet_columns
from gapmend.io.formats.parquet import parquet_writer
from gapmend.io.formats.plain_cells import TIME_UNITS as TIME_UNITS
from gapmend.io.formats.plain_cells import inert
from gapmend.io.formats.plain_cells import readable as readable
from gapmend.io.formats.registry import format_named
from gapmend.io.own_outputs import Annex
from gapmend.io.restoring import Filled
from gapmend.io.table import Column, TextLayout, holds_text
from gapmend.io.text.writer import write_text
from gapmend.support.errors import InputError

Kind = Literal["text", "Parquet", "xlsx"]

_NOT_TABLES = (".json", ".html", ".htm", ".xml", ".pdf", ".docx", ".zip", ".db", ".npy", ".feather")
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Portion:
    """Where some rows stand in a text file that is written part by part."""

    first: bool = True
    last: bool = True
    unit: str = "s"  # times have at least this unit's digits, so that all parts agree

    def of(self, layout: TextLayout) -> TextLayout:
        layout = layout if self.first else replace(layout, above=(), byte_order_mark=b"")
        return layout if self.last else replace(layout, below=layout.newline)


WHOLE = Portion()


def kind_of(output: Path) -> Kind:
    name = format_named(output)
    if name == "Parquet" or output.suffix.lower() == ".xlsx":
        return "Parquet" if name == "Parquet" else "xlsx"
    if name not in (None, "delimited text") or output.suffix.lower() in _NOT_TABLES:
        raise InputError(
            f"Cannot write {output.suffix} files. Name a .csv, .parquet or .xlsx output."
        )
    return "text"


def write_filled(
    draft: Path, output: Path, filled: Filled, portion: Portion = WHOLE, annex: Annex | None = None
) -> None:
    """Write to `draft` what is to become `output`. Only a workbook has an `annex`."""
    filled = turned_back(filled)
    table, kind = filled.rows.origin.table, kind_of(output)
    packed = output.suffix.lower() == ".gz"
    if kind == "xlsx":
        from gapmend.io.formats.workbook.writing import write_workbook  # slow to import

        write_workbook(draft, filled, annex or Annex())
    elif kind == "text" and isinstance(table.layout, TextLayout):
        write_text(draft, filled, portion.of(table.layout), packed)
    elif kind == "text":
        separator = "\t" if ".tsv" in output.suffixes else ","
        write_csv(draft, filled.typed(own_times=False)[0], packed, separator, portion)
    else:
        columns = parquet_columns(filled)
        with parquet_writer(draft, columns.schema, columns) as writer:
            writer.write_table(columns)


def write_csv(
    path: Path,
    table: pa.Table,
    packed: bool = False,
    separator: str = ",",
    portion: Portion = WHOLE,
) -> None:
    """Plain CSV, in which text stays text when a spreadsheet opens it."""
    names = inert(pa.array(table.column_names)).to_pylist()
    names = [
        '"' + n.replace('"', '""') + '"' if re.search(rf'["\n{separator}]', n) else n for n in names
    ]
    cells = pa.table([_csv_ready(each, portion.unit) for each in table.columns], table.column_names)
    # Arrow's own writer would put quotes round zoned times, which are text by now.
    quoted = [
        holds_text(cells[number]) and not pa.types.is_timestamp(field.type)
        for number, field in enumerate(table.schema)
    ]
    with pa.output_stream(str(path), compression="gzip" if packed else None) as file:
        file.write((separator.join(names) + "\n").encode() * portion.first)
        for rows in cells.to_batches(max(_CELLS_AT_ONCE // len(names), 1)):
            file.write(_csv_lines(rows.columns, quoted, separator))


def _csv_ready(column: Column, unit: str) -> Column:
    cells = readable(column, unit)
    return inert(cells) if holds_text(cells) and not pa.types.is_timestamp(column.type) else cells


def _csv_lines(columns: list[Column], quoted: list[bool], separator: str) -> Any:
    texts = [column.cast(pa.string()) for column in columns]
    texts = [
        _in_quotes(each) if needed else each for each, needed in zip(texts, quoted, strict=True)
    ]
    rows = pc.binary_join_element_wise(*texts, separator, null_handling="replace")
    lines = pc.binary_join_element_wise(rows, "\n", "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()


def _in_quotes(cells: Column) -> Column:
    words = pc.dictionary_encode(cells)
    inner = pc.replace_substring(words.dictionary, '"', '""')
    return pc.binary_join_element_wise('"', inner, '"', "").take(words.indices)
