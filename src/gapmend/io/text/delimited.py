"""One reader for delimited text, whatever logger or program wrote it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gapmend.io.columns.names import units_in
from gapmend.io.options import ReadOptions
from gapmend.io.table import NO_TIME, NOTE, SetAside, Table, TextLayout, check_width
from gapmend.io.text.column_names import column_names, may_split_numbers
from gapmend.io.text.encoding import Bytes, Text
from gapmend.io.text.head import find_separator, first_lines, read_text, usual_newline
from gapmend.io.text.influx import bookkeeping, has_tables, read_tables
from gapmend.io.text.preambles import CAMPBELL_CODES, is_campbell, stated_units
from gapmend.io.text.row_shape import RowShape, is_comment, is_value
from gapmend.io.text.splitting import (
    BLANKS,
    LINE_END,
    LONGEST_LINE,
    WHOLE_LINE,
    bare_cells,
    split_any,
    split_evenly,
)
from gapmend.io.text.structure import Structure, find_structure
from gapmend.record.codes import Code, Finding
from gapmend.support.errors import InputError
from gapmend.support.text import listing

SEPARATOR_NAMES = {"\t": "tab", BLANKS: "space", WHOLE_LINE: "none"}
LONGEST_LIST = 12  # lines of a table that is taken to describe the readings


@dataclass(frozen=True)
class _Body:
    """The part of a file that holds its rows, and what is known of them."""

    title: str
    data: Bytes
    start: int
    stop: int
    first_line: int
    names: list[str]
    shape: RowShape
    layout: TextLayout
    skipped: int

    def holds(self, *texts: bytes) -> bool:
        return any(self.data.find(text, self.start, self.stop) >= 0 for text in texts)


def read_delimited(path: Path, options: ReadOptions) -> Table:
    text = read_text(path, options.encoding)
    if options.header_line is None and has_tables(text.data):
        return read_tables(text, path.name, options, table_in)
    return table_in(text, path.name, options)


def table_in(text: Text, title: str, options: ReadOptions, skipped: int = 0) -> Table:
    """`skipped` lines of the file lie between the text's header and its rows."""
    head = first_lines(text.data)
    lines = [line.rstrip(b"\r\n").decode() for line in head]
    separator = find_separator(lines, options)
    cells = [_cells(line, separator) for line in lines]
    structure = find_structure(cells, options.header_line, title, loose=separator == BLANKS)
    check_width(title, structure.shape.width)
    above = tuple(lines[: structure.start])
    if is_campbell(above) and len(above) == 4:
        structure = replace(structure, names_line=1, units_line=2)
    start = sum(map(len, head[: structure.start]))
    stop = _end_of_rows(text.data, start, structure.shape, separator)
    layout = TextLayout(
        text.encoding,
        text.byte_order_mark,
        usual_newline(head),
        separator,
        above,
        structure.names_line,
        structure.shape.width,
        text.data[stop:].decode(),
        text.spellings,
    )
    first_line = len(text.data[:start].splitlines()) + 1 + skipped
    body = _Body(
        title,
        text.data,
        start,
        stop,
        first_line,
        column_names(cells, structure, layout),
        structure.shape,
        layout,
        skipped,
    )
    table = _even_rows(body, options) or _uneven_rows(body, options)
    units = (
        {} if structure.units_line is None else units_in(table.names, cells[structure.units_line])
    )
    return replace(
        table,
        units=stated_units(above, table.names) | {n: u for n, u in units.items() if u != "-"},
        carried=bookkeeping(table.names),
        codes=CAMPBELL_CODES if is_campbell(above) else (),
        set_aside=(*table.set_aside, *_spoilt_rows(body, int(table.line.max(initial=0)))),
        notes=_notes(body, structure),
        findings=tuple(_findings(table, cells, structure, separator)),
    )


def _cells(line: str, separator: str) -> list[str]:
    """Between blanks, a comment's mark is no cell of its own."""
    if separator == BLANKS:
        line = re.sub(r"^\s*([#%*!]+|//)\s+", r"\1", line)
    return bare_cells(line, separator)


def _end_of_rows(data: Bytes, start: int, shape: RowShape, separator: str) -> int:
    """Where the last row's cells end."""
    stop = len(data)
    for line in reversed(data[max(start, stop - 2 * LONGEST_LINE) :].splitlines(keepends=True)):
        stop -= len(line)
        text = line.rstrip(b"\r\n")
        cells = _cells(text.decode(errors="replace"), separator)
        # A last line that lacks both cells and a line end was cut off, perhaps in mid-number.
        is_cut = text == line and len(cells) < shape.width and stop > start
        ends_quoted_break = text.count(b'"') % 2 == 1 and not text.startswith(b'"')
        if (shape.is_row(cells) and not is_cut) or ends_quoted_break:
            return stop + len(text)
    return len(data)


def _even_rows(body: _Body, options: ReadOptions) -> Table | None:
    width, separator = body.shape.width, body.layout.separator
    # Without times, a blank line must be told from a row of empty cells.
    blank_lines = options.rate and width > 1 and body.holds(b"\n\n", b"\n\r", b"\r\r")
    if separator == BLANKS or len(body.names) < width or blank_lines:
        return None
    rows = memoryview(body.data)[body.start : body.stop]
    columns = split_evenly(rows, separator, width, quotes=body.holds(b'"'))
    if columns is None:
        return None
    line = np.arange(len(columns[0])) + body.first_line
    return Table.of(body.title, body.names[:width], columns, line, layout=body.layout)


def _uneven_rows(body: _Body, options: ReadOptions) -> Table:
    shape, separator, named = body.shape, body.layout.separator, len(body.names)
    text = body.data[body.start : body.stop].decode()
    ends_in_remarks = named >= shape.width and named - 1 not in shape.valued
    columns, line, lengths = split_any(text, separator, max(shape.width, named), ends_in_remarks)
    used = max(shape.width, int(lengths[lengths <= named].max(initial=0)))
    names = (body.names + [""] * used)[:used]
    table = Table.of(body.title, names, columns[:used], line + body.first_line, layout=body.layout)
    lines = LINE_END.split(text)
    unfit = lengths > named
    if separator == BLANKS:  # an empty cell leaves no trace, so a short row's cannot be placed
        unfit |= (lengths <= max(shape.valued)) & (lengths > shape.key + 2)
    comments = np.zeros(len(table), dtype=np.bool_)
    if body.holds(b"\n#", b"\r#"):
        comments[:] = [re.match(r"#+( |[a-z]|$)", lines[n]) is not None for n in line.tolist()]
        unfit &= ~comments
    if unfit.sum() > max(1, len(table) // 10) or unfit.all():
        row = int(unfit.argmax())
        raise _misfit(body, table.place(row), lines[line[row]], int(unfit.sum()))
    set_aside = tuple(
        SetAside(
            table.place(row),
            NOTE if comments[row] else f"it has {lengths[row]} cells for {named} columns",
            lines[line[row]],
        )
        for row in np.flatnonzero(unfit | comments).tolist()
    )
    dropped = np.array([not lines[number].strip() for number in line.tolist()]) & (shape.width > 1)
    dropped |= comments
    # Where rows are counted, an unfit one still takes up its step.
    table, dropped = (table.blanked(unfit), dropped) if options.rate else (table, dropped | unfit)
    return replace(table.take(np.flatnonzero(~dropped)), set_aside=set_aside)


def _misfit(body: _Body, place: str, line: str, count: int) -> InputError:
    separator = body.layout.separator
    cells = bare_cells(line, separator)
    if not any(map(is_value, cells)) and set(cells) & set(body.names) - {""}:
        return InputError(
            f"{place} starts a table with other columns: {listing(cells)}. Split the file there."
        )
    advice = (
        "If commas in numbers are the cause, export the file with semicolons. Otherwise check"
        if may_split_numbers([cells], separator)
        else "Give each column a name in the header, or check"
    )
    return InputError(
        f"{place} has {len(cells)} cells for {len(body.names)} column names, and {count - 1} more "
        f"rows do not fit either. {advice} --separator and --header-line."
    )


def _findings(
    table: Table, lines: list[list[str]], structure: Structure, separator: str
) -> Iterator[Finding]:
    for other in structure.other_tables:
        message = (
            f"{table.title}, lines {other.start + 1} to {other.stop}, are another table "
            f"({listing(list(filter(None, lines[other.start])), 4)}). It is not filled, and only "
            "an output in text keeps it."
        )
        is_long = len(other) > LONGEST_LIST  # then it may well hold readings
        yield Finding(Code.LEFT_OUT if is_long else Code.ASSUMED, message, len(other) - 1)
    if structure.names_line is not None and separator != BLANKS:
        spare = range(len(lines[structure.names_line]), len(table.names))
        unnamed = [table.names[c] for c in spare if table.samples[c]]
        if unnamed and table.is_unnamed(len(table.names) - 1):
            message = (
                f"The rows of {table.title} have more cells than its header has names. The names "
                f"were given to the first ones, and the rest are called {listing(unnamed)}."
            )
            yield Finding(Code.DOUBTFUL_READING, message, len(unnamed))


def _spoilt_rows(body: _Body, last_line: int) -> Iterator[SetAside]:
    """Lines just above and below the rows that hold numbers, but cannot be read as rows."""
    layout, shape = body.layout, body.shape
    below_names = () if layout.names_line is None else layout.above[layout.names_line + 1 :]
    below_names = () if body.skipped else below_names
    above = enumerate(below_names, body.first_line - len(below_names))
    for number, line in (*above, *enumerate(LINE_END.split(layout.below), last_line)):
        cells = _cells(line, layout.separator)
        if is_comment(cells) and not shape.is_row(cells):
            continue
        if shape.is_row(cells):
            yield SetAside(f"{body.title}, line {number}", "it is cut short", line)
        elif shape.has_numbers(cells) and not re.fullmatch(r"[^\W\d]{3}\D*", cells[shape.key]):
            yield SetAside(f"{body.title}, line {number}", NO_TIME, line)  # unlike "Gain" or "Mean"


def _notes(body: _Body, structure: Structure) -> dict[str, object]:
    layout = body.layout
    lines = {"header_line": structure.names_line, "units_line": structure.units_line}
    return {
        "encoding": layout.encoding + (" with byte-order mark" if layout.byte_order_mark else ""),
        "line_ending": {"\n": "LF", "\r": "CR", "\r\n": "CRLF"}[layout.newline],
        "separator": SEPARATOR_NAMES.get(layout.separator, layout.separator),
        **{name: number + 1 for name, number in lines.items() if number is not None},
        "first_row_line": body.first_line,
        "footer_lines": sum(bool(line.strip()) for line in layout.below.splitlines()),
    }
