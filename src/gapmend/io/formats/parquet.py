"""Parquet."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from gapmend.io.options import ReadOptions
from gapmend.io.ordering import MOST_CELLS
from gapmend.io.own_outputs import SIGNATURE
from gapmend.io.table import Table, check_width, plain
from gapmend.support.errors import InputError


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
        f.name: f.metadata[b"unit"].decode() for f in table.schema if b"unit" in (f.metadata or {})
    }
    # pandas keeps an unnamed index of seconds under this name.
    unnamed = "__index_level_0__"
    is_time = unnamed in table.column_names and pa.types.is_floating(table[unnamed].type)
    return Table.of(
        title,
        table.column_names,
        [plain(column) for column in table.columns],
        np.arange(len(table)) + skipped + 1,
        units=units,
        time=(unnamed,) if is_time else (),
        metadata={
            key: text for key, text in (table.schema.metadata or {}).items() if key == b"pandas"
        },
    )


def parquet_writer(path: Path, schema: pa.Schema) -> Any:
    """To be used in a `with`. It takes tables one after another."""
    signed = (schema.metadata or {}) | {b"gapmend": SIGNATURE}
    if told := schema.pandas_metadata:
        # pandas would try to turn a column that has gained estimates back into whole numbers.
        floats = {field.name for field in schema if field.type == pa.float64()}
        for column in told["columns"]:
            if column["field_name"] in floats and "int" in column["pandas_type"]:
                column.update(pandas_type="float64", numpy_type="float64")
        signed[b"pandas"] = json.dumps(told).encode()
    return pq.ParquetWriter(path, schema.with_metadata(signed))
