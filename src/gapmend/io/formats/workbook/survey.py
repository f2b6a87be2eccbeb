"""What calamine does not tell, or finds out too dearly, taken from the file's own bytes.

It holds every cell from A1 to the last one used, so one stray cell can take all the memory.
"""

import re
import struct
from dataclasses import dataclass, field
from html import unescape
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from gapmend.support.errors import InputError

Place = tuple[int, int]  # a row and a column, from 0
Span = tuple[Place, Place]  # the first and last cell

AFFORDABLE_BYTES = 200e6
_LAST_ROW = re.compile(rb'(?s).* r="[A-Z]*(\d+)"')
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_XLSX_USED = re.compile(rb' r="([A-Z]+)(\d+)"[^<>]*(?<!/)>\s*<[^/]')
_XLSX_FORMULA = re.compile(
    rb' r="(\w+)"([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*>([^<]*)(?:</(?:\w+:)?f>)?'
    rb"\s*(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
)
_VALUE = rb"\s*<(?:\w+:)?v\b[^<>/]*>"
_NO_RESULT = re.compile(rb"f>(?=\s*<)(?!%b[^<])" % _VALUE)
_OTHER_THAN_ZERO = re.compile(rb"f>%b(?!0?<)" % _VALUE)
_ODS_CELL = re.compile(rb"<table:(?:covered-)?table-cell\b([^>]*)>")
_XLS_SHEET = b"\x09\x08\x10\x00\x00\x06\x10\x00"
_XLS_SIZE = re.compile(rb"(?s)\x00\x02\x0e\x00.{4}(.{4})..(..)\x00\x00")
_XLS_CELL = re.compile(rb"(?s)(?:\x03\x02\x0e|\xfd\x00\x0a|\x7e\x02\x0a|\x05\x02\x08)\x00(...\x00)")


@dataclass(frozen=True)
class Survey:
    merged: list[Span] = field(default_factory=list)
    formulas: dict[Place, str] = field(default_factory=dict)  # those saved without a result


def surveyed(path: Path) -> dict[str, Survey]:
    """By sheet, for xlsx and ods. A sheet that is far larger than its contents is refused."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            _check_xls(file.read(), path.name)
            return {}
    with ZipFile(path) as book:
        if "content.xml" in book.namelist():
            tables = re.split(rb"<table:table(?=\s)", book.read("content.xml"))[1:]
            return dict(_ods_sheet(each, path.name) for each in tables)
        return _xlsx_sheets(book, path.name) if "xl/workbook.xml" in book.namelist() else {}


def _bytes_for(rows: int, columns: int) -> int:
    return rows * (80 + 40 * columns)


def _check_reach(ends: dict[int, int], sheet: str) -> None:
    """`ends` has the last column that is used in each row that is."""
    if not ends:
        return
    bottom, widths = max(ends), sorted(ends.values())
    usual = widths[-min(len(widths), 20)] + 1
    needed = _bytes_for(bottom + 1, widths[-1] + 1)
    if needed > max(AFFORDABLE_BYTES, 10 * _bytes_for(len(ends), usual)):
        row = bottom if bottom > 2 * len(ends) + 1000 else max(ends, key=ends.__getitem__)
        raise InputError(
            f"{sheet}: cell {xl_rowcol_to_cell(row, ends[row])} lies far from the rest, which "
            "makes the sheet too large to read. Delete it or move it nearer, and save again."
        )


def _xlsx_sheets(book: ZipFile, title: str) -> dict[str, Survey]:
    contents = book.read("xl/workbook.xml")
    links = ElementTree.fromstring(book.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {name.casefold().replace("\\", "/"): name for name in book.namelist()}
    found = {}
    for sheet in ElementTree.fromstring(contents).iterfind(".//{*}sheet"):
        link = next((text for key, text in sheet.items() if key.endswith("}id")), None)
        target = targets.get(link, "").removeprefix("/").removeprefix("xl/")
        if part := parts.get(f"xl/{target}".casefold()):
            name, xml = sheet.attrib["name"], book.read(part)
            _check_xlsx(xml, f"{title}, sheet {name!r}")
            merged = re.findall(rb'mergeCell ref="(\w+):(\w+)"', xml[xml.rfind(b"sheetData") :])
            found[name] = Survey(
                [(_place(first), _place(last)) for first, last in merged],
                _without_results(xml, to_be_calculated=b"fullCalcOnLoad" in contents),
            )
    return found


def _place(cell: bytes) -> Place:
    row, column = xl_cell_to_rowcol(cell.decode())
    return row, column


def _check_xlsx(xml: bytes, sheet: str) -> None:
    if not (last := _LAST_ROW.match(xml)):
        return
    stated = _DIMENSION.search(xml, 0, 4096)  # some programs state none, or a wrong one
    agrees = stated and stated[2] == last[1]
    letters = {stated[1]} if stated and agrees else set(re.findall(rb' r="([A-Z]+)', xml))
    width = max((_place(each + b"1")[1] + 1 for each in letters), default=0)
    if _bytes_for(int(last[1]), width) > max(AFFORDABLE_BYTES, 4 * len(xml)):
        ends = {int(cell[2]) - 1: cell[1] for cell in _XLSX_USED.finditer(xml)}
        columns = {each: _place(each + b"1")[1] for each in set(ends.values())}
        _check_reach({row: columns[each] for row, each in ends.items()}, sheet)


def _without_results(xml: bytes, to_be_calculated: bool) -> dict[Place, str]:
    """Programs that cannot calculate save no result, or 0 for every formula."""
    if xml.find(b"f", xml.find(b"sheetData"), xml.rfind(b"sheetData")) < 0:  # by far the quickest
        return {}
    zeros = to_be_calculated and b"f>" in xml and not _OTHER_THAN_ZERO.search(xml)
    if not (zeros or any(_is_no_text(xml, each.start()) for each in _NO_RESULT.finditer(xml))):
        return {}
    return {
        _place(cell): "=" + unescape(formula.decode())
        for cell, kind, formula, value in _XLSX_FORMULA.findall(xml)
        if (not value.strip() and b't="str"' not in kind) or (zeros and value == b"0")
    }


def _is_no_text(xml: bytes, position: int) -> bool:
    """A formula may well give empty text, and its cell then says so."""
    return b't="str"' not in xml[xml.rfind(b' r="', 0, position) : position]


def _ods_count(attributes: bytes, name: bytes) -> int:
    stated = name in attributes and re.search(name + rb'="(\d+)"', attributes)
    return int(stated[1]) if stated else 1


def _ods_sheet(xml: bytes, title: str) -> tuple[str, Survey]:
    head, *rows = re.split(rb"<table:table-row(?=[\s/>])", xml)
    named = re.search(rb'table:name="([^"]*)"', head)
    name, survey = unescape(named[1].decode()) if named else "", Survey()
    ends, row = {}, 0
    for cells in rows:
        if (end := _ods_row(cells, row, survey)) >= 0:
            ends[row] = end
        row += _ods_count(cells[: cells.find(b">")], b"rows-repeated")
    _check_reach(ends, f"{title}, sheet {name!r}")
    return name, survey


def _ods_row(xml: bytes, row: int, survey: Survey) -> int:
    """The last column that is used, or -1. Merged cells and formulas are entered in `survey`."""
    if b"table:number-" not in xml and b"table:formula" not in xml:
        return xml.count(b"<table:table-cell", 0, xml.rfind(b"value-type") + 1) - 1
    column, end = 0, -1
    for cell in _ODS_CELL.findall(xml):
        if b"-spanned" in cell:
            down, across = _ods_count(cell, b"rows-spanned"), _ods_count(cell, b"columns-spanned")
            survey.merged.append(((row, column), (row + down - 1, column + across - 1)))
        used = b"value-type" in cell
        if not used and (formula := re.search(rb'table:formula="(?:\w+:)?([^"]*)"', cell)):
            survey.formulas[row, column], used = unescape(formula[1].decode()), True
        column += _ods_count(cell, b"columns-repeated")
        end = column - 1 if used else end
    return end


def _check_xls(content: bytes, title: str) -> None:
    """Its records are found by their first bytes, in a sheet that states a very large size."""
    for number, sheet in enumerate(content.split(_XLS_SHEET)[1:], 1):
        size = _XLS_SIZE.search(sheet)
        needed = _bytes_for(*struct.unpack("<IH", size[1] + size[2])) if size else 0
        if needed > max(AFFORDABLE_BYTES, 50 * len(sheet)):
            ends = dict(struct.unpack("<HH", cell) for cell in _XLS_CELL.findall(sheet))
            _check_reach(ends, f"{title}, sheet {number}")
