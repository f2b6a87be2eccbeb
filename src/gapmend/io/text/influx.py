"""InfluxDB's CSV, in which each change of columns or of type begins a table of its own."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import pyarrow as pa

from gapmend.io.joining import stacked
from gapmend.io.options import ReadOptions
from gapmend.io.table import Column, Section, Table, TextLayout
from gapmend.io.text.encoding import Bytes, Text
from gapmend.io.text.row_shape import is_value
from gapmend.io.text.splitting import LINE_END, bare_cells
from gapmend.record.codes import Code, Finding
from gapmend.support.errors import InputError
from gapmend.support.text import listing

ANNOTATION = r"#(group|datatype|default)[,;\t]"
_NAMES = r"[,;\t](result[,;\t]table|error[,;\t]reference)\b"
_HEADER = re.compile(rf"(({ANNOTATION}.*\n)+|(?={_NAMES})).*\n?".encode())
_NUMERIC = ("double", "long", "unsignedLong")

Reader = Callable[[Text, str, ReadOptions, int], Table]


@dataclass(frozen=True)
class _AnnotatedTable:
    data: bytes
    skipped: int  # the file's lines before it
    separator: str
    header: list[list[str]]  # the annotations, and then the names
    rows: list[dict[str, str]]  # the first few

    @property
    def is_error(self) -> bool:
        return self.header[-1][1:3] == ["error", "reference"]

    @property
    def has_readings(self) -> bool:
        names = self.header[-1]
        if self.is_error or not self.rows or "_value" not in names:
            return bool(self.rows) and not self.is_error
        for cells in self.header[:-1]:
            if cells[0] == "#datatype":
                return dict(zip(names, cells, strict=False)).get("_value") in _NUMERIC
        return all(is_value(cell) for row in self.rows if (cell := row.get("_value")))


def has_tables(data: Bytes) -> bool:
    """Whether this is an export from InfluxDB with more in it than one table of readings."""
    starts = _table_starts(data)
    return len(starts) > 1 or bool(starts and re.search(b"error.reference", data[:200]))


def _table_starts(data: Bytes) -> list[int]:
    """Where each table begins; nowhere, if this is no export from InfluxDB."""
    if not re.match(f"{ANNOTATION}|{_NAMES}".encode(), data[:100]):
        return []
    openings = re.finditer(f"\n(?={ANNOTATION}|{_NAMES})".encode(), data)
    starts, stop = [], 0
    for start in (0, *(match.end() for match in openings)):
        if start >= stop and (header := _HEADER.match(data, start)):
            starts.append(start)
            stop = header.end()
    return starts


def read_tables(text: Text, title: str, options: ReadOptions, read: Reader) -> Table:
    """The tables of numbers as one, with their columns matched by name."""
    parts = _parts(text.data)
    tables, sections, kept = [], [], b""
    for part in parts:
        if not part.has_readings:
            kept += part.data
            continue
        own = options.updated({"header_line": len(part.header), "separator": part.separator})
        tables.append(table := read(replace(text, data=part.data), title, own, part.skipped))
        layout, before = cast(TextLayout, table.layout), LINE_END.split(kept.decode())[:-1]
        names_line = len(before) + len(part.header) - 1
        sections.append(replace(layout, above=(*before, *layout.above), names_line=names_line))
        kept = b""
    findings = _findings(parts, title)
    if not tables:
        said = " ".join(each.message for each in findings)
        raise InputError(f"{title} has no table of numbers. {said}".strip())
    sections[-1] = replace(sections[-1], below=sections[-1].below + kept.decode())
    return _named_by_field(replace(_united(tables, sections), findings=findings))


def bookkeeping(names: Sequence[str]) -> dict[str, str]:
    """The columns that InfluxDB adds to every table."""
    is_influx = tuple(names[1:3]) == ("result", "table")
    return {"result": "names the query", "table": "a counter"} if is_influx else {}


def _named_by_field(table: Table) -> Table:
    """Where one field of several is left, no column tells channels apart, so it names its own."""
    if not {"_field", "_value"} <= set(table.names):
        return table
    fields = table.text(table.position("_field")).unique().to_pylist()
    if len(fields) > 1 or not fields[0] or fields[0] in table.names:
        return table
    return replace(table, names=tuple(fields[0] if n == "_value" else n for n in table.names))


def _parts(data: Bytes) -> list[_AnnotatedTable]:
    starts, parts, skipped = _table_starts(data), [], 0
    for start, stop in zip(starts, [*starts[1:], len(data)], strict=True):
        lines = [line.decode().rstrip("\r") for line in data[start:stop].split(b"\n", 12)[:12]]
        separator = re.findall(r"[,;\t]", lines[0])[0]
        cells = [bare_cells(line, separator) for line in lines]
        size = min(sum(bool(re.match(ANNOTATION, line)) for line in lines) + 1, len(lines))
        rows = [dict(zip(cells[size - 1], row, strict=False)) for row in cells[size:] if any(row)]
        parts.append(_AnnotatedTable(data[start:stop], skipped, separator, cells[:size], rows))
        skipped += parts[-1].data.count(b"\n")
    return parts


def _united(tables: list[Table], layouts: list[TextLayout]) -> Table:
    first = tables[0]
    for table in tables:
        are_long = "_value" in first.names and "_value" in table.names
        if set(table.names) != set(first.names) and not are_long:
            raise InputError(
                f"{table.place(0)} starts a table with other columns: {listing(table.names)}. "
                "Export without pivot(), or split the file there."
            )
    names = tuple(dict.fromkeys(name for table in tables for name in table.names))

    def column(table: Table, name: str) -> Column:
        has_it = name in table.names
        return table.columns[table.names.index(name)] if has_it else pa.repeat("", len(table))

    sections = tuple(
        Section(layout, tuple(map(names.index, table.names)), int(table.line[0]))
        for table, layout in zip(tables, layouts, strict=True)
    )
    line = np.concatenate([table.line for table in tables])
    return replace(
        first,
        names=names,
        columns=tuple(stacked([column(table, name) for table in tables]) for name in names),
        file=np.zeros_like(line),
        line=line,
        layout=replace(layouts[0], sections=sections),
        set_aside=tuple(row for table in tables for row in table.set_aside),
    )


def _findings(parts: list[_AnnotatedTable], title: str) -> tuple[Finding, ...]:
    found = []
    for part in parts:
        place = f"{title}, line {part.skipped + 1}"
        if part.is_error:
            said = part.rows[0].get("error", "") if part.rows else ""
            message = (
                f"{place}: InfluxDB stopped this export with an error ({said}), so readings may "
                "be lacking. Export it again."
            )
            found.append(Finding(Code.INCOMPLETE_FILE, message, 1))
        elif part.rows and not part.has_readings:
            rows = [bare_cells(x, part.separator) for x in LINE_END.split(part.data.decode())]
            rows = [row for row in rows[len(part.header) :] if any(row)]
            named = (dict(zip(part.header[-1], row, strict=False)) for row in rows)
            fields = listing(list(dict.fromkeys(row.get("_field", "_value") for row in named)))
            message = (
                f"{place}: the table of {fields} holds no numbers. It is not filled, and only an "
                "output in text keeps it."
            )
            found.append(Finding(Code.ASSUMED, message, len(rows)))
    return tuple(found)
