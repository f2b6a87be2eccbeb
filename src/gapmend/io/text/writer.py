"""A filled table in its text file's own layout, with measured cells character for character."""

import gzip
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.columns.number_style import NumberStyle
from gapmend.io.columns.numerals import INFINITY
from gapmend.io.readings import Origin
from gapmend.io.restoring import Filled, flag_text, with_cells
from gapmend.io.table import PADDING, Column, Section, Table, TextLayout
from gapmend.io.text.encoding import encoded
from gapmend.io.text.header_lines import header_lines
from gapmend.io.text.splitting import BLANKS, WHOLE_LINE

ROWS_AT_ONCE = 100_000


def number_style(origin: Origin, column: int) -> NumberStyle:
    unit = origin.suffixes[origin.columns.index(column)]
    if across := origin.table.across:  # as the table will have them once it is turned back
        return _style(across.source, across.dates[-1], across.sample, origin.decimal, "")
    return _style(origin.table, column, origin.table.samples[column], origin.decimal, unit)


def _style(table: Table, column: int, sample: list[str], decimal: str, unit: str) -> NumberStyle:
    space = " " if any(f" {unit}" in cell for cell in sample[:5]) else ""
    style = NumberStyle.of(sample, decimal, space + unit if unit else "")
    # More places would push the later columns out of line, and programs read those by position.
    is_fixed = style.fewest == style.most > 0 and _fixed_width(table, column)
    return style if is_fixed else style.finer(sample)


def _fixed_width(table: Table, column: int) -> int:
    """The length of every cell in this column, if the file is padded so that its columns align."""
    if not isinstance(table.layout, TextLayout):
        return 0
    lengths = pc.unique(pc.utf8_length(table.columns[column].slice(0, 200).drop_null()))
    if len(lengths) != 1:
        return 0
    is_padded = any(
        pc.any(pc.starts_with(cells.slice(0, 200), "  ")).as_py() for cells in table.columns[:30]
    )
    return int(lengths[0].as_py()) if is_padded else 0


def write_text(path: Path, filled: Filled, layout: TextLayout, packed: bool) -> None:
    origin = filled.rows.origin
    separator = (
        "," if layout.separator == WHOLE_LINE and origin.decimal == "." else layout.separator
    )
    separator = ";" if separator == WHOLE_LINE else separator
    columns = [[_cells(filled, column, layout)] for column in range(len(origin.table.names))]
    if filled.flags is not None:
        for column in origin.columns:
            flags = flag_text(filled.rows.cells(filled.flags, column)).cast(pa.string())
            columns[column].append(flags if separator else pc.utf8_lpad(flags, 10))
    sections = layout.sections or (Section(layout, tuple(range(len(columns))), 0),)
    first_lines = [section.first_line for section in sections[1:]]
    within = np.searchsorted(first_lines, origin.table.line[filled.rows.model], side="right")
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 6, raw, 0) if packed else raw as file:
        file.write(layout.byte_order_mark)
        for number, section in enumerate(sections):
            own = [cells for column in section.columns for cells in columns[column]]
            own = [cells.filter(within == number) for cells in own] if first_lines else own
            above = header_lines(filled, section, separator, within == number)
            file.write(encoded("".join(line + layout.newline for line in above), layout))
            for text in _rows(own, section, separator):
                file.write(encoded(text, layout))
            file.write(encoded(section.layout.below, layout))


def _rows(columns: list[Column], section: Section, separator: str) -> Iterator[str]:
    newline = section.layout.newline
    for start in range(0, len(columns[0]), ROWS_AT_ONCE):
        block = [column.slice(start, ROWS_AT_ONCE).fill_null("") for column in columns]
        joined = pc.binary_join_element_wise(*block, separator)
        if optional := min(len(section.columns) - section.layout.width, 999):
            joined = pc.replace_substring_regex(
                joined, f"{re.escape(separator or ' ')}{{1,{optional}}}$", ""
            )
        yield newline * (start > 0) + newline.join(joined.to_pylist())


def _cells(filled: Filled, column: int, layout: TextLayout) -> Column:
    rows = filled.rows
    origin, table = rows.origin, rows.origin.table
    if column in origin.writers and rows.new.any():
        stamps = _dressed(rows.new_times(column).to_pylist(), table, layout, column)
        return with_cells(table.columns[column].take(rows.model), rows.new, stamps)
    cells = rows.carried(column)
    if column in origin.columns:
        values, changed = rows.cells(filled.values, column), rows.cells(filled.changed, column)
        estimated, emptied = changed & ~np.isnan(values), (changed | rows.new) & np.isnan(values)
        if estimated.any():
            numbers = number_style(origin, column).write(values[estimated])
            cells = with_cells(cells, estimated, _dressed(numbers, table, layout, column))
        if emptied.any() and (mark := _missing_mark(origin, layout)):
            mark = _aligned(mark, table, layout, column)
            cells = with_cells(cells, emptied, pa.repeat(mark, int(emptied.sum())))
        elif emptied.any():
            cells = pc.if_else(emptied, None, cells)
    if layout.separator == BLANKS and cells.null_count:
        return cells.fill_null(_aligned("NaN", table, layout, column))
    return cells


def _aligned(mark: str, table: Table, layout: TextLayout, column: int) -> str:
    if layout.separator != BLANKS:
        return mark
    return (" " * (column > 0) + mark.strip()).rjust(_fixed_width(table, column))


def _dressed(texts: list[str], table: Table, layout: TextLayout, column: int) -> Column:
    """New cells with the quotes and padding of the column's own."""
    own = table.columns[column].drop_null().slice(0, 200).to_pylist()
    models = [cell for cell in own if re.search(r"\d", cell)]
    model = models[0] if models else ""
    quote = '"' if sum('"' in cell for cell in models) * 2 > len(models) else ""
    lead = " " * min((len(cell) - len(cell.lstrip(" ")) for cell in models), default=0)
    aligned = any(cell[0] == " " for cell in models) and len(set(map(len, models))) == 1
    if layout.separator == BLANKS and column and (aligned or not lead):
        lead = model[:1] or " "
    elif aligned:
        lead = lead[:1]

    def dress(text: str) -> str:
        marks = quote or ('"' if layout.separator and layout.separator in text else "")
        return f"{lead}{marks}{text}{marks}".rjust(len(model) if aligned else 0)

    return pa.array(map(dress, texts), pa.string())


def _missing_mark(origin: Origin, layout: TextLayout) -> str:
    """How this file says that there is no reading, where it has a word for that."""
    if origin.table.codes:
        return f'"{origin.table.codes[0]}"'
    marks: Counter[str] = Counter()
    for column in origin.columns[:20]:
        cells = origin.table.columns[column].slice(0, 1000).to_pylist()
        bare = {cell: (cell or "").strip(PADDING) for cell in set(cells)}
        words = {
            c
            for c, text in bare.items()
            if not re.search(r"\d", text) and not INFINITY.fullmatch(text)
        }
        marks.update(cell or "" for cell in cells if cell in words)
    return marks.most_common(1)[0][0] if marks else " NaN" if layout.separator == BLANKS else ""
