"""Which writer an output's name calls for."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gapmend.io.columns.numerals import PLAIN
from gapmend.io.formats.parquet import parquet_writer
from gapmend.io.formats.registry import format_named
from gapmend.io.formats.workbook import write_workbook
from gapmend.io.restoring import Filled
from gapmend.io.table import Column, TextLayout, holds_text
from gapmend.io.text.writer import write_text
from gapmend.support.errors import InputError

Kind = Literal["text", "Parquet", "xlsx"]

_NOT_TABLES = (".json", ".html", ".htm", ".xml", ".pdf", ".docx", ".zip", ".db", ".npy", ".feather")
_FORMULA = r"^([=@+\-\t\r])"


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
TIME_UNITS = ("s", "ms", "us", "ns")


def kind_of(output: Path) -> Kind:
    name = format_named(output)
    if name == "Parquet" or output.suffix.lower() == ".xlsx":
        return "Parquet" if name == "Parquet" else "xlsx"
    if name not in (None, "delimited text") or output.suffix.lower() in _NOT_TABLES:
        raise InputError(
            f"Cannot write {output.suffix} files. Name a .csv, .parquet or .xlsx output."
        )
    return "text"


def write_filled(draft: Path, output: Path, filled: Filled, portion: Portion = WHOLE) -> None:
    """Write to `draft` what is to become `output`."""
    table, kind = filled.rows.origin.table, kind_of(output)
    packed = output.suffix.lower() == ".gz"
    if kind == "xlsx":
        write_workbook(draft, filled)
    elif kind == "text" and isinstance(table.layout, TextLayout):
        write_text(draft, filled, portion.of(table.layout), packed)
    elif kind == "text":
        separator = "\t" if ".tsv" in output.suffixes else ","
        write_csv(draft, filled.typed(own_times=False)[0], packed, separator, portion)
    else:
        columns = parquet_columns(filled)
        with parquet_writer(draft, columns.schema) as writer:
            writer.write_table(columns)


def parquet_columns(filled: Filled) -> pa.Table:
    table = filled.rows.origin.table
    columns, _ = filled.typed(own_times=table.notes["format"] == "Parquet")
    return columns.replace_schema_metadata(table.metadata)


def write_csv(
    path: Path,
    table: pa.Table,
    packed: bool = False,
    separator: str = ",",
    portion: Portion = WHOLE,
) -> None:
    """Plain CSV, in which text stays text when a spreadsheet opens it."""
    names = _inert(pa.array(table.column_names)).to_pylist()
    names = [
        '"' + n.replace('"', '""') + '"' if re.search(rf'["\n{separator}]', n) else n for n in names
    ]
    columns = [
        _inert(column) if holds_text(column) else readable(column, portion.unit)
        for column in table.columns
    ]
    with pa.output_stream(str(path), compression="gzip" if packed else None) as file:
        file.write((separator.join(names) + "\n").encode() * portion.first)
        options = csv.WriteOptions(include_header=False, delimiter=separator)
        csv.write_csv(pa.table(columns, table.column_names), file, options)


def _inert(cells: Column) -> Column:
    words = pc.unique(cells)
    harmless = pc.match_substring_regex(words, f"^{PLAIN}$")
    return pc.if_else(harmless, words, pc.replace_substring_regex(words, _FORMULA, r"'\1")).take(
        pc.index_in(cells, words)
    )


def readable(column: Column, coarsest: str = "s") -> Column:
    """Datetimes with no more digits than they need, and anything nested as text."""
    if pa.types.is_nested(column.type):
        return pa.array(
            [None if cell is None else str(cell) for cell in column.to_pylist()], pa.string()
        )
    if pa.types.is_timestamp(column.type):
        for unit in TIME_UNITS[TIME_UNITS.index(coarsest) : -1]:
            coarse = column.cast(pa.timestamp(unit, column.type.tz), safe=False)
            if coarse.cast(column.type).equals(column):
                return coarse
    return column
