"""Parquet."""

import json
import re
from base64 import b64encode
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gapmend.io.atomic import scratch_beside
from gapmend.io.columns.numerals import read_numeral
from gapmend.io.formats.plain_cells import bytes_of, holds_bytes, is_uuid, readable
from gapmend.io.options import ReadOptions
from gapmend.io.ordering import MOST_CELLS
from gapmend.io.own_outputs import SIGNATURE
from gapmend.io.restoring import Filled, with_cells
from gapmend.io.table import Column, Table, array_of, check_width, holds_text, plain, unique_names
from gapmend.support.errors import InputError

_SAMPLED_ROWS = 10_000
_SOURCE = b"gapmend:source"  # the source's schema, kept in a table's metadata until it is written
# These describe the columns too, and their readers believe them over the file's own schema.
_OTHERS_SCHEMAS = (
    b"org.apache.spark.sql.parquet.row.metadata",
    b"parquet.avro.schema",
    b"avro.schema",
)


def read_parquet(path: Path, options: ReadOptions) -> Table:
    with open_parquet(path) as file:
        if file.metadata.num_rows * file.metadata.num_columns > MOST_CELLS:
            raise InputError(
                f"{path.name} has more than {MOST_CELLS:,} cells, too many to hold at once. Split "
                "it; or fill it with the command, which takes a wide table in time order in chunks."
            )
        return table_of(file.read(), path.name)


def open_parquet(path: Path) -> Any:
    file = pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20)
    check_width(path.name, file.metadata.num_columns)
    return file


def table_of(table: pa.Table, title: str, skipped: int = 0) -> Table:
    """`skipped` rows of the file come before these."""
    units = {
        name: field.metadata[b"unit"].decode(errors="replace")
        for name, field in zip(unique_names(table.column_names), table.schema, strict=True)
        if b"unit" in (field.metadata or {})
    }
    # pandas keeps an unnamed index of seconds under this name.
    unnamed = "__index_level_0__"
    is_time = unnamed in table.column_names and pa.types.is_floating(table[unnamed].type)
    periods = _periods(table.schema)
    return Table.of(
        title,
        table.column_names,
        [
            _starts(column, periods[name]) if name in periods else plain(_names_as_text(column))
            for name, column in zip(table.column_names, table.columns, strict=True)
        ],
        np.arange(len(table)) + skipped + 1,
        units=units,
        time=(unnamed,) if is_time else (),
        metadata=(table.schema.metadata or {})
        | {_SOURCE: table.schema.remove_metadata().serialize().to_pybytes()},
    )


def _names_as_text(column: Column) -> Column:
    """A few UUIDs or strings of bytes that repeat may well name the sensors."""
    if not (holds_bytes(column) or is_uuid(column.type)):
        return column
    stored = column.cast(column.type.storage_type) if is_uuid(column.type) else column
    sample = stored[:10_000].cast(pa.large_binary())
    if 2 * len(pc.unique(sample)) > len(sample):
        return column
    names = pc.unique(stored := stored.cast(pa.large_binary()))
    texts = readable(names.cast(pa.binary(16)).cast(column.type) if is_uuid(column.type) else names)
    if any(read_numeral(text, ".") for text in texts.drop_null().to_pylist()):
        return column  # as text, it would pass for readings
    return texts.take(pc.index_in(stored, names))


def _text_as_bytes(cells: Column, kind: Any) -> Column:
    texts = pc.unique(cells).drop_null()
    names = pa.array([bytes_of(text, kind) for text in texts.to_pylist()], pa.binary())
    stored = names.take(pc.index_in(cells, texts))
    return (stored.cast(pa.binary(16)) if is_uuid(kind) else stored).cast(kind)


def _periods(schema: pa.Schema) -> dict[str, str]:
    """The columns in which pandas counts months or the like, and their frequencies."""
    told = (schema.pandas_metadata or {}).get("columns", ())
    kinds = {each.get("field_name"): str(each.get("numpy_type")) for each in told}
    return {
        field.name: kinds[field.name].removeprefix("period[").removesuffix("]")
        for field in schema
        if kinds.get(field.name, "").startswith("period[") and not pa.types.is_temporal(field.type)
    }


def _starts(periods: Column, frequency: str) -> Column:
    counts = array_of(periods.cast(pa.int64()).fill_null(pd.NaT.value))
    return pa.array(pd.PeriodIndex.from_ordinals(counts, freq=frequency).to_timestamp())


def parquet_columns(filled: Filled) -> pa.Table:
    """With a Parquet source's own names, types and metadata, where they still hold."""
    table = filled.rows.origin.table
    typed, _ = filled.typed(own_times=table.notes["format"] == "Parquet")
    if _SOURCE not in table.metadata:
        return typed
    source = pa.ipc.read_schema(pa.py_buffer(table.metadata[_SOURCE])).with_metadata(table.metadata)
    own, periods = dict(zip(unique_names(source.names), source, strict=True)), _periods(source)
    channels = {table.names[column]: column for column in filled.rows.origin.columns}
    fields, columns = [], []
    for field, cells in zip(typed.schema, typed.columns, strict=True):
        field = own.get(name := field.name, field)
        if name in channels:
            cells = _numbers_as(field.type, cells, filled, channels[name])
        elif field.name in periods:
            counts = pd.DatetimeIndex(array_of(cells)).to_period(periods[field.name])
            cells = pa.array(counts).storage.cast(field.type)
        elif holds_text(cells) and (holds_bytes(field) or is_uuid(field.type)):
            cells = _text_as_bytes(cells, field.type)
        elif pa.types.is_dictionary(field.type) and holds_text(cells):
            cells = pc.dictionary_encode(cells.cast(field.type.value_type))
            cells = cells.cast(pa.dictionary(field.type.index_type, field.type.value_type))
        elif pa.types.is_string_view(field.type):
            cells = cells.cast(field.type)
        # Restored rows and readings that were set aside leave empty cells.
        fields.append(field.with_type(cells.type).with_nullable(True))
        columns.append(cells)
    return pa.table(columns, schema=pa.schema(fields, table.metadata))


def _numbers_as(kind: Any, cells: Column, filled: Filled, column: int) -> Column:
    """Estimates in a column's own type, unless that holds only whole numbers."""
    if kind == pa.float16():
        return pa.array(array_of(cells).astype(np.float16), from_pandas=True)
    if not pa.types.is_decimal(kind):
        return cells
    values, own = array_of(cells), filled.rows.carried(column)
    changed = filled.rows.cells(filled.changed, column) | filled.rows.new | np.isnan(values)
    if own.type != kind or np.nanmax(np.abs(values[changed]), initial=0).round(
        kind.scale
    ) >= 10 ** (kind.precision - kind.scale):
        return cells
    # A double may have fewer digits than the readings.
    return with_cells(own, changed, pa.array(values[changed], from_pandas=True))


def parquet_writer(path: Path, schema: pa.Schema, first: pa.Table) -> Any:
    """For filled data. It takes tables one after another, like the `first`, and must be closed."""
    signed = (schema.metadata or {}) | {b"gapmend": SIGNATURE}
    source = signed.pop(_SOURCE, None)
    if source and not pa.ipc.read_schema(pa.py_buffer(source)).equals(schema):
        signed = {key: text for key, text in signed.items() if key not in _OTHERS_SCHEMAS}
    if told := schema.pandas_metadata:
        signed[b"pandas"] = json.dumps(_for_pandas(told, schema)).encode()
    return pq.ParquetWriter(path, schema.with_metadata(signed), use_dictionary=_repeating(first))


def _repeating(table: pa.Table) -> list[str]:
    """The columns that a dictionary would shrink. On the others it takes most of the time."""
    sample = table[:_SAMPLED_ROWS]
    return [
        name
        for name, cells in zip(table.column_names, sample.columns, strict=True)
        if cells.type not in (pa.float32(), pa.float64())
        or len(pc.unique(cells)) < 0.8 * (len(cells) - cells.null_count)
    ]


class ParquetInParts:
    """A decimal column becomes one of doubles throughout if any part's estimates outgrow it."""

    def __init__(self, path: Path, schema: pa.Schema, first: pa.Table) -> None:
        self._path, self._schema = path, schema
        self._writer = parquet_writer(path, schema, first)

    def add(self, part: pa.Table) -> None:
        fields = [
            new if pa.types.is_decimal(own.type) and pa.types.is_floating(new.type) else own
            for own, new in zip(self._schema, part.schema, strict=True)
        ]
        if fields != list(self._schema):
            self._rewrite(pa.schema(fields, self._schema.metadata), part)
        self._writer.write_table(part.cast(self._schema))

    def close(self) -> None:
        self._writer.close()

    def _rewrite(self, schema: pa.Schema, part: pa.Table) -> None:
        self.close()
        with scratch_beside(self._path) as folder:
            narrow = self._path.replace(folder / "narrow")
            self._schema, self._writer = schema, parquet_writer(self._path, schema, part)
            with pq.ParquetFile(narrow) as written:
                for group in range(written.num_row_groups):
                    self._writer.write_table(written.read_row_group(group).cast(schema))


class SideTable:
    """A table of gapmend's own, such as the estimates: small, but with every digit of its numbers.

    Categories are written as they are, which is quick, but are read back as plain text.
    """

    def __init__(self, path: Path, schema: pa.Schema) -> None:
        coded = [each.name for each in schema if pa.types.is_dictionary(each.type)]
        kinds = {each.name: each.type for each in schema} | dict.fromkeys(coded, pa.string())
        # Times rise by small steps, and a channel's numbers share their leading bytes.
        encodings = {n: "DELTA_BINARY_PACKED" for n in kinds if pa.types.is_timestamp(kinds[n])}
        encodings |= {n: "BYTE_STREAM_SPLIT" for n in ("value", "lower", "upper") if n in kinds}
        self._writer = pq.ParquetWriter(
            path,
            pa.schema(kinds | dict.fromkeys(coded, pa.dictionary(pa.int32(), pa.string()))),
            compression="zstd",
            use_dictionary=[n for n in kinds if n not in encodings and kinds[n] != pa.float64()],
            column_encoding=encodings,
            write_statistics=[name for name in kinds if name not in coded],
            store_schema=False,
        )
        read_as = b64encode(pa.schema(kinds, {b"gapmend": SIGNATURE}).serialize())
        self._writer.add_key_value_metadata({b"gapmend": SIGNATURE, b"ARROW:schema": read_as})

    def add(self, part: pa.Table) -> None:
        self._writer.write_table(part.cast(self._writer.schema))

    def close(self) -> None:
        self._writer.close()


def _for_pandas(told: dict[str, Any], schema: pa.Schema) -> dict[str, Any]:
    # It would try to turn a column that has gained estimates back into whole numbers,
    floats = {field.name for field in schema if field.type == pa.float64()}
    for column in told["columns"]:
        if column["field_name"] in floats and re.search("int|decimal", column["pandas_type"]):
            column.update(pandas_type="float64", numpy_type="float64", metadata=None)
    # and the name of a column of flags into a number, date or tuple like the other names.
    levels = [level["pandas_type"] for level in told.get("column_indexes", ())]
    known = {column["field_name"] for column in told["columns"]}
    if levels != ["unicode"] and not known.issuperset(schema.names):
        told["column_indexes"] = []
    return told
