"""A source's columns as they lie in it, before any is taken for a time or a channel."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.record.codes import Finding
from gapmend.support.arrays import Bools, Ints
from gapmend.support.errors import InputError
from gapmend.support.text import listing

Column: TypeAlias = Any  # an Arrow array, chunked or not; null where a cell is empty

PADDING = " \t\"'\u00a0\u202f\ufeff"
SAMPLE_ROWS = 300
MOST_COLUMNS = 10_000

# Why a row may be set aside.
NO_TIME = "it has no readable time"
NOTE = "it is a heading or a note"
REPEAT = "it repeats another row"


@dataclass(frozen=True)
class SetAside:
    """A row that was read but is in no output table."""

    place: str
    reason: str
    cells: str


@dataclass(frozen=True)
class TextLayout:
    """What it takes to write a text file as it came."""

    encoding: str
    byte_order_mark: bytes
    newline: str
    separator: str  # empty where blanks separate the cells, which then keep their own
    above: tuple[str, ...]  # every line before the first row
    names_line: int | None  # its position in `above`
    width: int  # the cells in a usual row, which may leave out empty ones at its end
    below: str  # all that follows the last row's last cell
    spellings: dict[str, bytes] = field(default_factory=dict)  # the file's own, of some characters
    sections: tuple["Section", ...] = ()  # where the file holds several tables that are read as one


@dataclass(frozen=True)
class Section:
    """One of a text file's tables."""

    layout: TextLayout
    columns: tuple[int, ...]  # in its own order
    first_line: int


@dataclass(frozen=True)
class SheetLayout:
    """What it takes to write a workbook's values as they came."""

    sheets: dict[str, list[list[Any]]]  # for the data's own sheet, only the rows above the data
    name: str
    names_line: int | None
    below: list[list[Any]]
    width: int  # the table's columns, as it was read
    heading: range = range(0)  # the rows that its names are made of
    beside: dict[tuple[int, int], Any] = field(default_factory=dict)  # cells to its right
    # For each column that mixes kinds of cell and so is text, the cell behind each text.
    originals: dict[str, dict[str, Any]] = field(default_factory=dict)
    errors: dict[str, dict[int, Any]] = field(default_factory=dict)  # by column and row number
    hidden: dict[str, str] = field(default_factory=dict)  # by sheet: "hidden" or "very hidden"
    merged: dict[str, list[Any]] = field(default_factory=dict)  # by sheet: first and last cells
    has_legend: bool = False  # gapmend's, so it holds estimates


Layout: TypeAlias = TextLayout | SheetLayout | None


@dataclass(frozen=True, eq=False)
class Across:
    """What it takes to turn a table back whose dates ran across."""

    source: "Table"  # a row for each point
    dates: tuple[int, ...]  # its columns of readings

    @cached_property
    def sample(self) -> list[str]:
        """Some readings of all dates, which show how numbers are written."""
        cells = [cell for column in self.dates for cell in self.source.samples[column]]
        return cells[:: 1 + len(cells) // SAMPLE_ROWS]


@dataclass(frozen=True, eq=False)
class Table:
    """Text cells are kept character for character, with their quotes and padding."""

    names: tuple[str, ...]
    columns: tuple[Column, ...]
    files: tuple[str, ...]
    file: Ints  # for each row, which of `files` it is from
    line: Ints  # and its line or row number there
    units: dict[str, str] = field(default_factory=dict)
    layout: Layout = None
    codes: tuple[str, ...] = ()  # the format's own marks for a missing reading
    time: tuple[str, ...] = ()  # the time columns, where the format says which they are
    carried: dict[str, str] = field(default_factory=dict)  # no channels, by the format's word: why
    notes: dict[str, Any] = field(default_factory=dict)  # the reading decisions so far
    set_aside: tuple[SetAside, ...] = ()
    # The source's variables, sheets and the like that are in no output, and why.
    left_out: dict[str, str] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    metadata: dict[bytes, bytes] = field(default_factory=dict)  # Parquet's, to be given back
    sampled: list[list[str]] | None = None  # the whole file's `samples`, where this is a block
    across: Across | None = None  # where this was turned; `line` then holds the source's columns

    @classmethod
    def of(
        cls,
        file: str,
        names: Iterable[object],
        columns: Sequence[Column],
        line: Ints | None = None,
        **rest: Any,
    ) -> Self:
        rows = len(columns[0]) if columns else 0
        if rows == 0:
            raise InputError(f"{file} has no rows of data. Check that it was exported whole.")
        line = np.arange(1, rows + 1) if line is None else line
        zeros = np.broadcast_to(np.int64(0), rows)
        return cls(unique_names(names), tuple(columns), (file,), zeros, line, **rest)

    def __len__(self) -> int:
        return len(self.line)

    @property
    def title(self) -> str:
        return listing(self.files, 3)

    @property
    def is_text(self) -> bool:
        return isinstance(self.layout, TextLayout)

    def place(self, row: int) -> str:
        """Where a user finds this row."""
        if self.across:
            return f"{self.title}, under {self.across.source.names[self.line[row] - 1]!r}"
        return f"{self.files[self.file[row]]}, {'line' if self.is_text else 'row'} {self.line[row]}"

    def position(self, name: str) -> int:
        """The column with this name, or this number counted from 1."""
        folded = [each.casefold() for each in self.names]
        if name in self.names:
            return self.names.index(name)
        if name.strip().casefold() in folded:
            return folded.index(name.strip().casefold())
        if name.isdecimal() and 0 < int(name) <= len(folded):
            return int(name) - 1
        raise InputError(f"{self.title} has no column {name!r}. It has: {listing(self.names)}.")

    def is_unnamed(self, column: int) -> bool:
        return self.names[column] == f"column {column + 1}"

    def text(self, column: int) -> Column:
        """A column's cells as text, without quotes and padding."""
        cells = self.columns[column]
        if pa.types.is_timestamp(cells.type) and cells.type.tz:
            # In UTC, since Arrow has no zone database on Windows.
            utc = cells.cast(pa.timestamp(cells.type.unit)).cast(pa.string())
            return pc.binary_join_element_wise(utc, "Z", "")
        if "binary" in str(getattr(cells.type, "storage_type", cells.type)):
            shown = (c.hex() if isinstance(c, bytes) else c and str(c) for c in cells.to_pylist())
            return pa.array(shown, pa.string())
        return pc.utf8_trim(cells.cast(pa.string()), PADDING)

    @cached_property
    def samples(self) -> list[list[str]]:
        """For each text column, some cells that are not empty, from all over the table."""
        return self.sampled or [_sample(each) if holds_text(each) else [] for each in self.columns]

    def take(self, rows: Ints) -> Self:
        columns = tuple(column.take(rows) for column in self.columns)
        return replace(self, columns=columns, file=self.file[rows], line=self.line[rows])

    def blanked(self, rows: Bools) -> Self:
        return replace(self, columns=tuple(pc.if_else(rows, None, each) for each in self.columns))

    def listed(self, rows: Ints, reason: str) -> tuple[SetAside, ...]:
        """These rows, as set aside for `reason`."""
        if not len(rows):
            return ()
        cells = zip(*(column.take(rows).to_pylist() for column in self.columns), strict=True)
        separator = self.layout.separator if isinstance(self.layout, TextLayout) else ","
        texts = (separator.join("" if c is None else str(c) for c in row) for row in cells)
        return tuple(
            SetAside(self.place(row), reason, text)
            for row, text in zip(rows.tolist(), texts, strict=True)
        )


def check_width(title: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"{title} has more than {MOST_COLUMNS:,} columns. Split it.")


def holds_text(column: Column) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def holds_numbers(column: Column) -> bool:
    kind = column.type
    return bool(
        pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind)
    )


def chunks_of(column: Column) -> list[Column]:
    return list(column.chunks) if isinstance(column, pa.ChunkedArray) else [column]


def array_of(column: Column) -> Any:
    """A column as a NumPy array."""
    return column.to_numpy(zero_copy_only=False)


def decoded_once(texts: Column, meaning: Callable[[str], int]) -> Ints:
    """`meaning` of each cell, worked out once for each spelling."""
    spellings = pc.unique(texts)
    meanings = np.array([meaning(text) for text in spellings.to_pylist()], dtype=np.int64)
    return np.asarray(meanings[array_of(pc.index_in(texts, spellings))])


def column_of(values: Any) -> Column:
    """Python or pandas values as a column: typed if they are all alike, otherwise as text."""
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())
    return plain(column)


def plain(column: Column) -> Column:
    """A column in the simplest type that holds it."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(pa.dictionary(column.type.index_type, _simple(column.type.value_type)))
        return column.cast(column.type.value_type)
    return column.cast(_simple(column.type))


def _simple(kind: Any) -> Any:
    return pa.string() if pa.types.is_string_view(kind) or pa.types.is_null(kind) else kind


def unique_names(names: Iterable[object]) -> tuple[str, ...]:
    """Empty names become `column 3`, and repeated ones `level (2)`."""
    given: dict[str, None] = {}
    for number, raw in enumerate(names, 1):
        name = first = str(raw).strip() or f"column {number}"
        count = 1
        while name in given:
            count += 1
            name = f"{first} ({count})"
        given[name] = None
    return tuple(given)


def _sample(column: Column) -> list[str]:
    # A few slices cost nothing, whereas `take` would first join a large column's chunks.
    if column.null_count > len(column) // 2:
        column = column.drop_null()
    piece = SAMPLE_ROWS // 10
    starts = np.unique(np.linspace(0, max(len(column) - piece, 0), 10).astype(int))
    pieces = [column] if len(column) <= SAMPLE_ROWS else [column.slice(s, piece) for s in starts]
    cells = (cell.strip(PADDING) for part in pieces for cell in part.to_pylist() if cell)
    return [cell for cell in cells if cell]
