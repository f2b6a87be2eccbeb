"""The lines above a table's rows, as the filled table needs them."""

import re

from gapmend.io.restoring import Filled, flag_name
from gapmend.io.table import Section
from gapmend.io.text.influx import ANNOTATION
from gapmend.io.text.splitting import BLANKS, split_line
from gapmend.support.arrays import Bools

_FLAG_ANNOTATIONS = {"#group": "false", "#datatype": "string"}


def header_lines(filled: Filled, section: Section, separator: str, rows: Bools) -> list[str]:
    """`rows` marks those of the output that are in this section."""
    layout, origin = section.layout, filled.rows.origin
    lines = list(layout.above)
    if layout.names_line is None or not lines:
        # Some formats state their count of rows just above them.
        if lines and lines[-1].strip() == str(len(origin.table)):
            lines[-1] = str(len(filled.rows.row))
        return lines
    channels = {n: column for n, column in enumerate(section.columns) if column in origin.columns}
    first = layout.names_line
    while first and re.match(ANNOTATION, lines[first - 1]):
        first -= 1
    for number in range(first, len(lines)):
        cells = split_line(lines[number], layout.separator)
        if cells[0] == "#datatype":  # estimates are no whole numbers
            for place, column in channels.items():
                is_changed = filled.rows.cells(filled.changed, column)[rows].any()
                if is_changed and cells[place : place + 1] in (["long"], ["unsignedLong"]):
                    cells[place] = "double"
            lines[number] = separator.join(cells)
        if filled.flags is not None and (number == layout.names_line or len(cells) > 1):
            names = [origin.table.names[column] for column in section.columns]
            flags = {
                place: flag_name(names[place])
                if number == layout.names_line
                else _FLAG_ANNOTATIONS.get(cells[0], "")
                for place in channels
            }
            lines[number] = separator.join(_with_flags(cells, flags, names, separator))
    return lines


def _with_flags(
    cells: list[str], flags: dict[int, str], names: list[str], separator: str
) -> list[str]:
    """A line's cells, which may be more or fewer than `names`, and one beside each channel's."""
    shift = len(cells) - len(names)
    is_names = any(flag.endswith(flag_name("")) for flag in flags.values())
    if separator != BLANKS:
        lacks_first = is_names and shift < 0 and names[-1] != f"column {len(names)}"
        cells = cells + [""] * (-shift * (is_names and not lacks_first))
        shift = shift if lacks_first else 0
    for place, flag in reversed(flags.items()):
        if 0 <= place + shift < len(cells):
            cells.insert(place + shift + 1, _heading(flag, cells[place + shift], separator))
    return cells


def _heading(name: str, beside: str, separator: str) -> str:
    if '"' in beside or (separator or " ") in name:
        name = '"' + name.replace('"', '""') + '"'
    return name if separator else f" {name or '-'}"
