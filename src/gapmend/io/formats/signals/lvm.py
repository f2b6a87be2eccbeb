"""LabVIEW's text format: a header, then segments that each have a header and rows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.formats.signals.inventory import Inventory
from gapmend.io.formats.signals.time_units import LABVIEW_EPOCH, LABVIEW_SECONDS, ticks_in
from gapmend.io.formats.signals.traces import Trace, table_of_traces
from gapmend.io.options import ReadOptions
from gapmend.io.table import NO_TIME, Column, SetAside, Table, array_of, unique_names
from gapmend.io.text.encoding import decoded
from gapmend.record.clock import SECOND
from gapmend.support.arrays import Bools, Floats
from gapmend.support.errors import InputError

TIMES, COMMENT = "X_Value", "Comment"
_NUMBER = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|nan)$"


@dataclass
class _Segment:
    """Each line of the header has a cell above every column."""

    header: dict[str, list[str]]
    names: list[str]
    rows: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)

    def told(self, key: str, column: int) -> str:
        cells = self.header.get(key, [])[column : column + 1]
        return _unescaped(cells[0].strip()) if cells else ""

    def number(self, key: str, column: int, otherwise: float) -> float:
        return float((self.told(key, column) or self.told(key, 1)).replace(",", ".") or otherwise)

    def moment(self, column: int) -> int | None:
        date, time = (self.told(key, column) or self.told(key, 1) for key in ("Date", "Time"))
        if not (date and time):
            return None
        moment = pd.Timestamp(f"{date} {time.replace(',', '.')[:18]}")
        return int(moment.as_unit("ns").value) if moment.year > 1904 else None


@dataclass(frozen=True)
class _Start:
    """How a channel's latest segment began, in nanoseconds."""

    stated: int  # the header's date and time
    x: int  # the first X value
    first_x: int  # and that of the segment that the X values count on from
    zero: int  # the moment at which X is zero


def read_lvm(path: Path, options: ReadOptions) -> Table:
    inventory = Inventory(path.name, options)
    text = bytes(decoded(path.read_bytes(), options.encoding, path.name).data).decode()
    stated = re.search(r"^Separator(.)", text[:5000], re.MULTILINE)
    separator, lines = stated[1] if stated else "\t", text.replace("\r\n", "\n").split("\n")
    segments = _segments(lines, separator)
    if segments and segments[-1].lines[-1:] == [len(lines)] and _is_cut(segments[-1], separator):
        place = f"{path.name}, line {segments[-1].lines.pop()}"
        inventory.set_aside.append(SetAside(place, "it is cut short", segments[-1].rows.pop()))
        inventory.cut_short("in its last line")
    starts: dict[str, _Start] = {}
    traces = [
        trace
        for segment in segments
        if segment.rows
        for trace in _traces(segment, separator, starts, inventory)
    ]
    inventory.set_aside = list(dict.fromkeys(inventory.set_aside))
    return table_of_traces(traces, inventory)


def _segments(lines: list[str], separator: str) -> list[_Segment]:
    segments: list[_Segment] = []
    header: dict[str, list[str]] = {}
    in_rows = special = False
    for number, line in enumerate(lines, 1):
        if special or line.startswith("***Start_Special"):
            special = not line.startswith("***End_Special")
        elif not line.strip(f" \0{separator}"):
            continue
        elif line.startswith(TIMES + separator):
            names = [_unescaped(name) for name in line.rstrip(separator).split(separator)]
            segments.append(_Segment(dict(header), names))
            in_rows = True
        elif in_rows and not (line[0].isalpha() and line[:3] not in ("NaN", "Inf")):
            segments[-1].rows.append(line)
            segments[-1].lines.append(number)
        else:
            cells = line.split(separator)
            header[cells[0]] = cells
            in_rows = in_rows and cells[0] not in ("Channels", "LabVIEW Measurement")
    return segments


def _is_cut(segment: _Segment, separator: str) -> bool:
    """A last line without its end is whole only if it is written out like the one before."""
    before, last = (row.rstrip(separator).split(separator) for row in (segment.rows * 2)[-2:])
    channels = len(segment.names) - (segment.names[-1] == COMMENT)
    before, last = before[:channels], last[:channels]
    decimals = [len(re.sub(r"^[-+]?\d*|E.*", "", row[-1])) for row in (before, last)]
    return len(last) < len(before) or decimals[1] < decimals[0]


def _unescaped(text: str) -> str:
    """Separators and line ends in text are written as a backslash and their code."""
    return re.sub(r"\\(09|0A|0D|2C|5C)", lambda code: chr(int(code[1], 16)), text, flags=re.I)


def _columns(segment: _Segment, separator: str) -> list[Column]:
    """Rows may stop early, and whatever follows the channels is the comment."""
    width = len(segment.names) + (segment.names[-1] != COMMENT)
    rows = pc.split_pattern(pa.array(segment.rows), separator, max_splits=width - 1)
    cells = pc.list_slice(rows, 0, width, return_fixed_size_list=True).flatten()
    cells = pc.utf8_trim(cells, f" {separator}")
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    return [cells.take(np.arange(column, len(cells), width)) for column in range(width)]


def _numbers(cells: Column, segment: _Segment, title: str) -> Floats:
    cells = pc.replace_substring(cells, ",", ".")
    try:
        return np.asarray(array_of(cells.cast(pa.float64())))
    except pa.ArrowInvalid:
        row = pc.index(pc.match_substring_regex(cells, _NUMBER), False).as_py()
        raise InputError(
            f"{title}, line {segment.lines[row]}: {cells[row].as_py()[:60]!r} is not a number. "
            "Correct or remove it."
        ) from None


def _traces(
    segment: _Segment, separator: str, starts: dict[str, _Start], inventory: Inventory
) -> Iterator[Trace]:
    *columns, comments = _columns(segment, separator)
    numbers = [_numbers(cells, segment, inventory.title) for cells in columns]
    names = segment.names[: len(columns)]
    channels = [column for column, name in enumerate(names) if name != TIMES]
    labels = unique_names(names[column] for column in channels)
    first, spaced = (
        None,
        not any(segment.told("Delta_X", c) for c in range(1, len(names)) if names[c] == TIMES),
    )
    for column, name in zip(channels, labels, strict=True):
        x = max(c for c in range(column) if names[c] == TIMES)
        # Some writers leave no blank in the header above the further columns of times.
        entry = column if spaced else channels.index(column) + 1
        if not columns[column].null_count < len(comments):
            yield Trace(name, "", np.empty(0), 1.0)
        elif timing := _timing(segment, name, entry, x + 1 == column, numbers[x], inventory):
            trace, timed = _started(timing[0], starts), timing[1]
            if trace.offsets is not None and len(trace.offsets) < timed.sum():
                trace = replace(trace, start=trace.span[0], offsets=None)
            first = first or (trace, timed)
            written = array_of(columns[column].is_valid())
            _set_aside_untimed(segment, written & ~timed, inventory)
            unit = segment.told("Y_Unit_Label", entry)
            yield replace(trace, name=name, unit=unit, samples=numbers[column][timed])
    if first and comments.null_count < len(comments):
        words = [each and _unescaped(each) for each in comments.to_pylist()]
        samples = np.array(words, object)[first[1]]
        yield replace(first[0], name=COMMENT, samples=samples, carried="remarks or events")


def _timing(
    segment: _Segment, name: str, entry: int, owns_times: bool, times: Floats, inventory: Inventory
) -> tuple[Trace, Bools] | None:
    """A channel's times, as a trace without samples, and the rows that have one.

    Evenly spaced rows have an offset for the first only.
    """
    axis, unit = segment.told("X_Dimension", entry) or "Time", segment.told("X_Unit_Label", entry)
    if axis.lower() != "time" or not (size := ticks_in(unit)):
        inventory.leave(name, f"it is measured against {unit or axis.lower()}, not time", True)
        return None
    moment, step = segment.moment(entry), segment.number("Delta_X", entry, 1)
    timed, start = np.isfinite(times), moment or 0
    # A single column of times is the first channel's, and holds for others only at its rate.
    if not timed.any() or not (owns_times or step == segment.number("Delta_X", 1, 1)):
        times, timed = np.array([segment.number("X0", entry, 0)]), np.ones(len(times), bool)
    else:
        times = times[timed]
    trace = Trace(name, "", np.empty(0), step * size / SECOND, start, moment is not None)
    if LABVIEW_SECONDS[0] < times[0] < LABVIEW_SECONDS[1]:
        trace = replace(trace, start=LABVIEW_EPOCH, dated=True, zone="UTC")
        offsets = np.rint(times * 10**6).astype(np.int64) * 1000
    else:
        offsets = np.rint(times * size).astype(np.int64)
    return replace(trace, offsets=offsets), timed


def _started(trace: Trace, starts: dict[str, _Start]) -> Trace:
    """Where a later header's time of day and its X values both moved on, that counts once."""
    x = trace.span[0] - trace.start
    last = starts.get(trace.name)
    start = _Start(trace.start, x, x, trace.start)
    if last and x > last.x and trace.start >= last.stated:
        zero = trace.start - (x - last.first_x)
        holds = trace.start == last.stated or abs(zero - last.zero) < (x - last.x) / 4
        start = _Start(trace.start, x, last.first_x, last.zero if holds else zero)
    starts[trace.name] = start
    return replace(trace, start=start.zero)


def _set_aside_untimed(segment: _Segment, rows: Bools, inventory: Inventory) -> None:
    for row in np.flatnonzero(rows).tolist():
        place = f"{inventory.title}, line {segment.lines[row]}"
        inventory.set_aside.append(SetAside(place, NO_TIME, segment.rows[row]))
