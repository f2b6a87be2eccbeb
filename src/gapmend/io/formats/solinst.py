"""Solinst's XML (.xle), as a table in the layout of the CSV that Solinst's own software exports."""

import codecs
import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

import numpy as np
import pyarrow as pa

from gapmend.io.formats.plain_cells import inert
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, TextLayout, unique_names
from gapmend.io.text.encoding import decoded
from gapmend.record.codes import Code, Finding
from gapmend.support.errors import InputError


def read_solinst(path: Path, options: ReadOptions) -> Table:
    root, lines, fault = _parsed(path, options)
    logs = [log for log in root.iterfind("Data/*") if log in lines]
    rows = [{cell.tag.lower(): _text(cell) for cell in log} for log in logs]
    headers = {
        match[1].lower(): each
        for each in root
        if (match := re.fullmatch(r"(ch\d+)_data_header", each.tag, re.IGNORECASE))
    }
    tags = {cell.tag.lower(): cell.tag for log in logs for cell in log}
    titles = {tag: _text(header.find("Identification")) for tag, header in headers.items()}
    names = unique_names(_as_text([titles.get(tag) or written for tag, written in tags.items()]))
    named = {name: headers[tag] for tag, name in zip(tags, names, strict=True) if tag in headers}
    separator = ";" if any("," in cell for row in rows for cell in row.values()) else ","
    above = [_quoted(line, separator) for line in _preamble(root, named)]
    above.append(separator.join(_quoted(name, separator) for name in names))
    mark = b"" if "".join(above).isascii() else codecs.BOM_UTF8  # or Excel garbles °C
    columns = [
        [_quoted(cell, separator) or None for cell in _as_text([row.get(tag, "") for row in rows])]
        for tag in tags
    ]
    stated = _text(root.find("*/Num_log"))
    if not fault and stated.isdecimal() and int(stated) > len(rows):
        fault = f"it holds {len(rows):,} of the {int(stated):,} readings that it announces"
    message = f"{path.name} may be cut short: {fault}. Check that it was copied whole."
    return Table.of(
        path.name,
        names,
        [pa.array(cells, pa.string()) for cells in columns],
        np.array([lines[log] for log in logs]),
        units={name: _text(header.find("Unit")) for name, header in named.items()},
        layout=TextLayout(
            "utf-8", mark, "\n", separator, tuple(above), len(above) - 1, len(names), "\n"
        ),
        left_out={titles[tag] or tag: "it has no readings" for tag in headers if tag not in tags},
        findings=(Finding(Code.INCOMPLETE_FILE, message, 1),) if fault else (),
    )


def _parsed(path: Path, options: ReadOptions) -> tuple[Element, dict[Element, int], str]:
    """The document, the line of each whole element, and how it ends early if it does."""
    raw = path.read_bytes()
    # Solinst's software declares UTF-8, or nothing, and then writes Windows' own encoding.
    declared = re.match(rb"""<\?xml[^>]*encoding=["'](?!(?i:utf))([\w-]+)""", raw)
    encoding = options.encoding or (declared[1].decode() if declared else None)
    text = bytes(decoded(raw, encoding, path.name).data)
    parser, builder = expat.ParserCreate("utf-8"), TreeBuilder()
    opened: list[tuple[Element, int]] = []
    lines: dict[Element, int] = {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        opened.append((builder.start(tag, attributes), parser.CurrentLineNumber))

    def end(tag: str) -> None:
        builder.end(tag)
        lines.update([opened.pop()])

    def refuse(*_: object) -> None:  # entities can only be declared in a document type
        raise InputError(
            f"{path.name} has a DOCTYPE, which no Solinst file has and which is unsafe to follow. "
            "Export it again from the Levelogger software."
        )

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse
    # It also leaves the & in a project's name as it was typed.
    parser.Parse(re.sub(rb"&(?!#?\w+;)", b"&amp;", text.strip(b" \r\n\0")), False)
    if opened:
        return opened[0][0], lines, f"it ends on line {parser.CurrentLineNumber}, unfinished"
    return builder.close(), lines, ""


def _text(element: Element | None) -> str:
    return "" if element is None else " ".join((element.text or "").split())


def _preamble(root: Element, channels: dict[str, Element]) -> list[str]:
    """The logger's settings, then each channel's name, unit and parameters."""

    def settings(part: Element, *apart_from: str) -> list[str]:
        told = ((e.tag, " ".join([_text(e), *e.attrib.values()]).split()) for e in part.iter())
        return [
            f"{tag}: {' '.join(words)}" for tag, words in told if words and tag not in apart_from
        ]

    general = [part for part in root if part.tag != "Data" and part not in channels.values()]
    lines = [line for part in general for line in settings(part)]
    for name, header in channels.items():
        unit = [f"UNIT: {stated}"] if (stated := _text(header.find("Unit"))) else []
        lines += [name, *unit, *settings(header, "Identification", "Unit")]
    return lines


def _as_text(cells: list[str]) -> list[str]:
    """None of them a formula. A dash, as a mark for no reading, is none either."""
    guarded = inert(pa.array(cells, pa.string()), decimal=",").to_pylist()
    return [new if cell.strip("-") else cell for cell, new in zip(cells, guarded, strict=True)]


def _quoted(cell: str, separator: str) -> str:
    return '"' + cell.replace('"', '""') + '"' if re.search(f'["{separator};]', cell) else cell
