"""Lines of text into cells that keep their quotes and padding, so that joining undoes it."""

import re
from contextlib import suppress
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from gapmend.io.table import PADDING, Column, array_of
from gapmend.support.arrays import Ints

BLANKS = ""  # as a separator: runs of blanks, each of which stays with the cell after it
WHOLE_LINE = "\x1f"  # as a separator: one that no text holds
LONGEST_LINE = 1 << 20
LINE_END = re.compile(r"\r\n?|\n")

# Stand-ins, while lines are split, for separators and line ends that lie between quotes.
_INNER_SEPARATOR, _INNER_BREAK = "\x1d", "\x1e"


@cache
def _quoted_cell(separator: str) -> re.Pattern[str]:
    edge = re.escape(separator or " \t") + "\n"
    return re.compile(rf'(?<![^{edge}]) *+"(?:[^"]|""){{0,5000}}+"(?= *(?:[{edge}]|$))')


def _marked(text: str, separator: str) -> str:
    """`text` with `WHOLE_LINE` between its cells, and stand-ins inside quoted ones."""

    def shielded(match: re.Match[str]) -> str:
        padding, quote, rest = match[0].partition('"')
        return (
            padding
            + quote
            + rest.replace(separator or " ", _INNER_SEPARATOR).replace("\n", _INNER_BREAK)
        )

    if '"' in text:
        text = _quoted_cell(separator).sub(shielded, text)
    if separator == BLANKS:
        return re.sub(r"(?<=\S)(?=[ \t]+(?![AaPp][Mm]\b)\S)", WHOLE_LINE, text)
    return text.replace(separator, WHOLE_LINE)


def split_line(line: str, separator: str) -> list[str]:
    marked = _marked(line, separator).replace(_INNER_BREAK, "\n")
    return [cell.replace(_INNER_SEPARATOR, separator or " ") for cell in marked.split(WHOLE_LINE)]


def bare_cells(line: str, separator: str) -> list[str]:
    """A line's cells without their quotes and padding."""
    is_quoted = '"' in line or "'" in line
    cells = split_line(line, separator) if is_quoted or not separator else line.split(separator)
    cells = [cell.strip(" \t\u00a0\ufeff") for cell in cells]
    return list(map(_unquoted, cells)) if is_quoted else cells


def _unquoted(cell: str) -> str:
    if len(cell) > 1 and cell[0] == cell[-1] == '"':
        return cell[1:-1].replace('""', '"').strip()
    return cell.strip(PADDING) if cell.startswith(("'", '"')) else cell


def split_evenly(body: memoryview, separator: str, width: int, quotes: bool) -> list[Column] | None:
    """The quick way, for rows of one width with no separator between quotes."""
    names = [str(column) for column in range(width)]
    with suppress(pa.ArrowInvalid):
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            csv.ReadOptions(column_names=names, block_size=2 * LONGEST_LINE),
            csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
        if not (quotes and any(map(_has_open_quote, table.columns))):
            return list(table.columns)
    return None


def _has_open_quote(column: Column) -> bool:
    cells = pc.ascii_trim_whitespace(column)
    return bool(pc.any(pc.xor(pc.starts_with(cells, '"'), pc.ends_with(cells, '"'))).as_py())


def split_any(
    body: str, separator: str, width: int, ends_in_remarks: bool
) -> tuple[list[Column], Ints, Ints]:
    """The first `width` columns; and for each row, its line from 0 and its last full cell's place.

    Remarks in a last column may hold the separator without being quoted.
    """
    lines = pa.array(_marked(LINE_END.sub("\n", body), separator).split("\n"), pa.large_string())
    breaks = array_of(pc.count_substring(lines, _INNER_BREAK))
    lists = pc.split_pattern(lines, WHOLE_LINE)
    if ends_in_remarks:
        is_prose = pc.match_substring_regex(
            lines, rf"^([^\x1f]*\x1f){{{min(width - 1, 999)}}} *\pL"
        )
        lists = pc.if_else(
            is_prose, pc.split_pattern(lines, WHOLE_LINE, max_splits=width - 1), lists
        )
    cells = lists.values
    for stand_in, text in (
        (_INNER_SEPARATOR, separator or " "),
        (_INNER_BREAK, "\n"),
        (WHOLE_LINE, separator),
    ):
        cells = pc.replace_substring(cells, stand_in, text)
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    starts, lengths = array_of(lists.offsets)[:-1], array_of(pc.list_value_length(lists))
    columns = [
        cells.take(pa.array(starts + column, mask=column >= lengths)).cast(pa.string())
        for column in range(width)
    ]
    full = array_of(pc.not_equal(pc.utf8_trim(cells, PADDING), "").fill_null(False))
    place = np.arange(len(cells)) - np.repeat(starts, lengths) + 1
    numbers = np.arange(len(lines)) + np.cumsum(breaks) - breaks
    return columns, numbers, np.maximum.reduceat(place * full, starts)
