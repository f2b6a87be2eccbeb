"""One reader for delimited text, whatever logger or program wrote it."""

import codecs
import gzip
import re
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from gapmend.errors import InputError
from gapmend.files.options import ReadOptions
from gapmend.files.preambles import CAMPBELL_CODES, is_campbell, listed_channels, stated_units
from gapmend.files.splitting import (
    BLANKS,
    LONGEST_LINE,
    WHOLE_LINE,
    bare_cells,
    split_any,
    split_evenly,
)
from gapmend.files.structure import (
    HEAD_LINES,
    Cells,
    Structure,
    find_structure,
    is_stamp,
    probes,
    units_in,
    weight_by_width,
)
from gapmend.files.table import SetAside, Table, TextLayout, unique_names

# Left to choose among all encodings, the detector takes a lone "°C" for Chinese.
USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
MOST_COLUMNS = 10_000
SEPARATOR_NAMES = {"\t": "tab", BLANKS: "space", WHOLE_LINE: "none"}
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


def read_delimited(path: Path, options: ReadOptions) -> Table:
    data, encoding, mark = _as_utf8(path, options.encoding)
    head = _head(data, path.name)
    lines = [line.rstrip(b"\r\n").decode() for line in head]
    separator = _separator(lines, options)
    cells = [bare_cells(line, separator) for line in lines]
    structure = find_structure(cells, options.header_line, path.name, loose=separator == BLANKS)
    if structure.shape.width > MOST_COLUMNS:
        raise InputError(f"{path.name} has more than {MOST_COLUMNS:,} columns. Split it.")
    start = sum(map(len, head[: structure.start]))
    stop = _end_of_rows(data, start, structure, separator)
    ends = Counter(line[len(line.rstrip(b"\r\n")) :] for line in head if line[-1:] in b"\r\n")
    newline = max(ends, key=ends.__getitem__, default=b"\n").decode()
    above = tuple(lines[: structure.start])
    layout = TextLayout(
        encoding, mark, newline, separator, above, structure.names_line, data[stop:].decode()
    )
    names = _names(cells, structure, layout)
    table = _rows(path.name, data, slice(start, stop), names, structure, layout, options)
    units_line = (
        structure.names_line + 1
        if is_campbell(above) and structure.names_line == 1 < len(above) - 1
        else structure.units_line
    )
    units = {} if units_line is None else units_in(table.names, cells[units_line])
    return replace(
        table,
        units=stated_units(above, table.names) | units,
        codes=CAMPBELL_CODES if is_campbell(above) else (),
        set_aside=table.set_aside + _stray_rows(table, cells, structure, layout),
        notes=_notes(layout, units_line),
    )


def _as_utf8(path: Path, stated: str | None) -> tuple[bytes, str, bytes]:
    """The file's text as UTF-8, its own encoding, and its byte-order mark."""
    raw = path.read_bytes()
    try:
        raw = gzip.decompress(raw) if raw.startswith(b"\x1f\x8b") else raw
        match = (
            None if stated else from_bytes(raw, cp_isolation=USUAL_ENCODINGS, threshold=1.0).best()
        )
        mark = next((mark for mark in _MARKS if raw.startswith(mark)), b"")
        encoding = (
            _MARKS.get(mark) or codecs.lookup(stated or (match.encoding if match else "utf-8")).name
        )
        if match and encoding == "utf-8":
            return raw[len(mark) :], encoding, mark
        return raw[len(mark) :].decode(encoding).encode(), encoding.removesuffix("-sig"), mark
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {path.name}: {error}. It may be cut short.") from None
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {path.name} as text: {error}. If it is text, name its encoding with "
            "--encoding, such as cp1250, gb18030 or shift_jis."
        ) from None


def _head(data: bytes, title: str) -> list[bytes]:
    """The first lines: all of a preamble, and enough rows to show their form."""
    size = 1 << 15
    while True:
        lines = data[:size].splitlines(keepends=True)
        if max(map(len, lines), default=0) > LONGEST_LINE:
            raise InputError(
                f"{title} has a line of more than {LONGEST_LINE:,} bytes: it is no table."
            )
        if size >= len(data):
            return lines[:HEAD_LINES]
        last = b"".join(lines[-41:-1])
        numeric = len(re.findall(rb"[0-9]", last)) > len(re.findall(rb"[A-Za-z]", last))
        if (len(lines) > 100 and numeric) or len(lines) > HEAD_LINES or size > 4 * LONGEST_LINE:
            return lines[:-1][:HEAD_LINES]
        size *= 4


def _separator(lines: list[str], options: ReadOptions) -> str:
    """The one that leaves the most digits in well-formed numbers and times."""
    if options.separator:
        return {"tab": "\t", "space": BLANKS, " ": BLANKS}.get(options.separator, options.separator)
    if lines and (told := re.fullmatch(r'"?sep=([,;|\t])"?', lines[0])):
        return told[1]
    sample = probes([line for line in lines[options.header_line or 0 :] if line.strip()])

    def merit(separator: str) -> float:
        weights = weight_by_width([bare_cells(line[:2000], separator) for line in sample])
        best = max(
            (weight for width, weight in weights.items() if width > 1 or separator == WHOLE_LINE),
            default=0,
        )
        # Blanks also split the remarks and preambles of other files. "12,5" under a single name is one column.
        lone = (
            separator == ","
            and weights.keys() == {2}
            and "," not in "".join(lines[:1])
            and len(lines) > 1
            and "," in lines[1]
            and not is_stamp(lines[1].split(",")[0])
            and bool(options.rate)
        )
        return best * (0.8 if separator == BLANKS or lone else 1.0)

    return max(("\t", ";", ",", "|", WHOLE_LINE, BLANKS), key=merit)


def _end_of_rows(data: bytes, start: int, structure: Structure, separator: str) -> int:
    """Where the last row's cells end."""
    stop = len(data)
    tail = data[max(start, stop - 2 * LONGEST_LINE) :].splitlines(keepends=True)
    for line in reversed(tail):
        stop -= len(line)
        text = line.rstrip(b"\r\n")
        cells = bare_cells(text.decode(errors="replace"), separator)
        # A last line that lacks both cells and a line end was cut off, perhaps in mid-number.
        is_cut = text == line and len(cells) < structure.shape.width and stop > start
        if (structure.shape.is_row(cells) and not is_cut) or text.count(b'"') % 2 > is_cut:
            return stop + len(text)
    return len(data)


def _names(cells: list[list[str]], structure: Structure, layout: TextLayout) -> list[str]:
    width, key = structure.shape.width, structure.shape.key
    first = cells[structure.start]
    stamps = [column for column, cell in enumerate(first) if is_stamp(cell)]
    if structure.names_line is None:
        listed = listed_channels(layout.above)
        times = ["date", "time"][2 - len(stamps) :] if stamps in ([0], [0, 1]) else []
        return times + listed if len(times + listed) == width else [""] * width
    names = list(cells[structure.names_line])
    if len(names[0]) > 1 or layout.separator == BLANKS:
        names[0] = names[0].lstrip("#% ")
    if layout.separator == BLANKS:
        names = [name for name in names if name]
        spaced = re.split(r"\s{2,}|\t", layout.above[structure.names_line].strip().lstrip("#% "))
        for each in (names, spaced):
            if len(each) == width - 1 and key + 1 in stamps:
                return [*each[: key + 1], "", *each[key + 1 :]]  # one name over a date and a time
            if len(each) == width:
                return each
        return [""] * width
    while len(names) > width and not names[-1]:
        names.pop()
    return names


def _rows(
    title: str,
    data: bytes,
    body: slice,
    names: list[str],
    structure: Structure,
    layout: TextLayout,
    options: ReadOptions,
) -> Table:
    width, separator, first_line = structure.shape.width, layout.separator, structure.start + 1
    quotes = data.find(b'"', body.start, body.stop) >= 0
    # Without times, a blank line must be told from a row of empty cells, which the quick way cannot.
    quick = separator != BLANKS and len(names) >= width and not options.rate
    columns = split_evenly(memoryview(data)[body], separator, width, quotes) if quick else None
    if columns is not None:
        line = np.arange(len(columns[0])) + first_line
        return Table.of(title, names[:width], columns, line, layout=layout)
    text = data[body].decode()
    columns, line, lengths = split_any(text, separator, max(width, len(names)))
    used = max(width, int(lengths[lengths <= len(columns)].max(initial=0)))
    all_names = unique_names([*names, *[""] * used][:used])
    table = Table.of(title, all_names, columns[:used], line + first_line, layout=layout)
    lines = re.split(r"\r\n?|\n", text)
    # Between blanks an empty cell leaves no trace, so a short row's cells cannot be placed.
    unfit = (lengths > len(names)) | (
        (separator == BLANKS) & (lengths < width) & (lengths > structure.shape.key + 2)
    )
    if unfit.sum() > max(1, len(table) // 10):
        row = int(unfit.argmax())
        raise InputError(
            f"{table.place(row)} has {lengths[row]} cells for {len(names)} column names, and "
            f"{unfit.sum() - 1} more rows do not fit either. If the numbers hold the separator, as "
            "with decimal commas, export them with semicolons. Otherwise check --separator and --header-line."
        )
    set_aside = tuple(
        SetAside(
            table.place(row),
            f"it has {lengths[row]} cells for {len(names)} columns",
            lines[line[row]],
        )
        for row in np.flatnonzero(unfit).tolist()
    )
    blank = np.array([not lines[number].strip() for number in line.tolist()]) & (width > 1)
    if options.rate:  # an unfit row still takes up its step
        return replace(table.blanked(unfit).take(np.flatnonzero(~blank)), set_aside=set_aside)
    return replace(table.take(np.flatnonzero(~unfit & ~blank)), set_aside=set_aside)


def _stray_rows(
    table: Table, head: list[list[str]], structure: Structure, layout: TextLayout
) -> tuple[SetAside, ...]:
    """Lines just above and below the rows that hold numbers, but are no rows."""
    shape = structure.shape
    after_names = structure.start if structure.names_line is None else structure.names_line + 1
    above = [
        (n + 1, layout.above[n])
        for n in range(after_names, structure.start)
        if _is_garbled(head[n], shape.key)
    ]
    below = enumerate(re.split(r"\r\n?|\n", layout.below), int(table.line[-1]) if len(table) else 0)
    return tuple(
        SetAside(f"{table.title}, line {number}", reason, line)
        for number, line in (*above, *below)
        for cells in [bare_cells(line, layout.separator)]
        for reason in ["it is cut short" if shape.is_row(cells) else "it has no readable time"]
        if shape.has_numbers(cells) or shape.is_row(cells)
    )


def _is_garbled(cells: Cells, key: int) -> bool:
    """As opposed to a labelled line, such as one of calibration factors."""
    return key < len(cells) and not re.match(r"[^\W\d]{3}", cells[key])


def _notes(layout: TextLayout, units_line: int | None) -> dict[str, object]:
    lines = {"header_line": layout.names_line, "units_line": units_line}
    return {
        "encoding": layout.encoding + (" with byte-order mark" if layout.byte_order_mark else ""),
        "line_ending": {"\n": "LF", "\r": "CR"}.get(layout.newline, "CRLF"),
        "separator": SEPARATOR_NAMES.get(layout.separator, layout.separator),
        **{name: number + 1 for name, number in lines.items() if number is not None},
        "first_row_line": len(layout.above) + 1,
        "footer_lines": sum(bool(line.strip()) for line in layout.below.splitlines()),
    }
