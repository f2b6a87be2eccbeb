"""Parquet."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gapmend.files.options import ReadOptions
from gapmend.files.own_outputs import SIGNATURE
from gapmend.files.table import Table, plain


def read_parquet(path: Path, options: ReadOptions) -> Table:
    table = pq.ParquetFile(path).read()
    units = {
        f.name: f.metadata[b"unit"].decode() for f in table.schema if b"unit" in (f.metadata or {})
    }
    # pandas keeps an unnamed index of seconds under this name.
    unnamed = "__index_level_0__"
    is_time = unnamed in table.column_names and pa.types.is_floating(table[unnamed].type)
    return Table.of(
        path.name,
        table.column_names,
        [plain(column) for column in table.columns],
        units=units,
        time=(unnamed,) if is_time else (),
        metadata={
            key: text for key, text in (table.schema.metadata or {}).items() if key == b"pandas"
        },
    )


def write_parquet(path: Path, columns: pa.Table) -> None:
    signed = (columns.schema.metadata or {}) | {b"gapmend": SIGNATURE}
    pq.write_table(columns.replace_schema_metadata(signed), path)
