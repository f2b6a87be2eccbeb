"""Several downloads of one logger as one table. Their overlaps are merged with other repeats."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gapmend.io.table import Column, Layout, Table, TextLayout, chunks_of, holds_numbers, holds_text
from gapmend.support.errors import InputError
from gapmend.support.text import listing


def joined(tables: Sequence[Table]) -> Table:
    """The rows of all `tables`, in the layout of the one with the most columns."""
    widest = max(tables, key=lambda table: len(table.names))
    if len(tables) == 1:
        return widest
    for table in tables:
        _check_alike(table, widest)
    return replace(
        widest,
        layout=joint_layout(widest.layout, tables),
        columns=tuple(stacked([_column(table, name) for table in tables]) for name in widest.names),
        files=tuple(table.files[0] for table in tables),
        file=np.repeat(np.arange(len(tables)), [len(table) for table in tables]),
        line=np.concatenate([table.line for table in tables]),
        set_aside=tuple(row for table in tables for row in table.set_aside),
        left_out={name: why for table in tables for name, why in table.left_out.items()},
        findings=tuple(dict.fromkeys(each for table in tables for each in table.findings)),
    )


def joint_layout(layout: Layout, tables: Sequence[Table]) -> Layout:
    """`layout`, fit to write the rows of all `tables` under its one header."""
    if not isinstance(layout, TextLayout):
        return layout
    spellings = dict(layout.spellings)
    for table in tables:
        if isinstance(own := table.layout, TextLayout) and own.encoding == layout.encoding:
            spellings = own.spellings | spellings
    return replace(layout, spellings=spellings, sections=())


def _check_alike(table: Table, widest: Table) -> None:
    def form(each: Table) -> object:
        return each.layout.separator if isinstance(each.layout, TextLayout) else type(each.layout)

    strange = [name for name in table.names if name not in widest.names]
    units = [name for name, unit in table.units.items() if widest.units.get(name, unit) != unit]
    if table.across:
        raise InputError(
            f"Cannot join {table.title}, whose dates run across. Put all dates in one table."
        )
    sections = table.layout.sections if isinstance(table.layout, TextLayout) else ()
    if any(each.columns != tuple(range(len(table.names))) for each in sections):
        fault = "the former holds several tables with different columns"
    elif strange:
        fault = f"only the former has {listing(strange)}"
    elif units:
        fault = f"their units for {listing(units)} differ"
    elif form(table) != form(widest):
        fault = "their formats or separators differ"
    else:
        return
    raise InputError(
        f"Cannot join {table.title} to {widest.title}: {fault}. "
        "Only files of one logger, exported in one way, can be joined."
    )


def _column(table: Table, name: str) -> Column:
    return table.columns[table.names.index(name)] if name in table.names else pa.nulls(len(table))


def stacked(parts: Sequence[Column]) -> Column:
    """Columns end to end, in a type that holds them all."""
    used = [part for part in parts if part.null_count < len(part)] or [pa.array([], pa.string())]
    if len({part.type for part in used}) == 1:
        kind = used[0].type
    elif any(map(holds_text, used)):
        kind = pa.string()
    else:
        kind = pa.float64() if all(map(holds_numbers, used)) else used[0].type
    parts = [
        part.cast(kind) if part.null_count < len(part) else pa.nulls(len(part), kind)
        for part in parts
    ]
    return pa.chunked_array([chunk for part in parts for chunk in chunks_of(part)], kind)
