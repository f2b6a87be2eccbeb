"""A large file as blocks of rows that can be read one at a time, and side by side.

Each block but the last ends with the next one's first row, which shows the rows absent between.
"""

import codecs
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import BinaryIO, Self, cast

import numpy as np
import pyarrow as pa
from pyarrow import feather

from gapmend.io.across.turning import check_points, dates_across
from gapmend.io.formats.parquet import open_parquet, table_of
from gapmend.io.formats.registry import format_of
from gapmend.io.joining import joined
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, TextLayout
from gapmend.io.text.date_headings import dated_columns
from gapmend.io.text.delimited import table_in
from gapmend.io.text.encoding import decoded
from gapmend.io.text.head import GZIP_START, check_lines, unpacked
from gapmend.io.text.influx import has_tables
from gapmend.io.text.row_shape import is_value
from gapmend.io.text.splitting import LONGEST_LINE, bare_cells
from gapmend.support.errors import InputError

FEWEST_BLOCKS = 4
SMALLEST_TEXT = 4_000_000  # bytes, packed or not; a smaller file is not even looked into
SAMPLED_BLOCKS, SAMPLED_ROWS = 12, 200

BlockRows = Callable[[int], int]  # the rows of a block, given the number of columns


@dataclass(frozen=True)
class Block(ABC):
    path: Path
    title: str
    skipped: int  # the rows or lines before it, below any header
    last: bool

    @abstractmethod
    def table(self, options: ReadOptions) -> Table: ...

    @abstractmethod
    def opening(self) -> "Block":
        """Its first few rows."""


@dataclass(frozen=True)
class ArrowBlock(Block):
    rows: int | None = None

    def table(self, options: ReadOptions) -> Table:
        columns = feather.read_table(self.path, memory_map=bool(self.rows))[: self.rows]
        return replace(table_of(columns, self.title, self.skipped), notes={"format": "Parquet"})

    def opening(self) -> Self:
        return replace(self, rows=SAMPLED_ROWS)


@dataclass(frozen=True)
class TextBlock(Block):
    header: bytes  # all before the file's first row
    start: int
    stop: int
    opening_stop: int
    encoding: str

    def table(self, options: ReadOptions) -> Table:
        with self.path.open("rb") as file:
            file.seek(self.start)
            raw = self.header + file.read(self.stop - self.start)
        text = decoded(raw, self.encoding, self.title)
        table = table_in(text, self.title, options, self.skipped)
        return replace(table, notes={"format": "delimited text"} | table.notes)

    def opening(self) -> Self:
        return replace(self, stop=self.opening_stop)


def may_be_large(path: Path, block_rows: BlockRows) -> bool:
    """A quick look, which spares small files all the rest."""
    name = format_of(path)
    if name != "Parquet":
        return name == "delimited text" and path.stat().st_size > SMALLEST_TEXT
    try:
        with open_parquet(path) as file:
            size = file.metadata
    except (pa.ArrowException, OSError):
        return False  # reading it whole will say what is wrong
    return bool(size.num_rows >= FEWEST_BLOCKS * block_rows(size.num_columns))


def split(path: Path, options: ReadOptions, block_rows: BlockRows, scratch: Path) -> list[Block]:
    """The file's blocks, or none if it is too small or cannot be cut."""
    if format_of(path) != "Parquet":
        return _text_blocks(_unpacked(path, scratch), path.name, options, block_rows)
    try:
        if _has_dates_across(path, options):
            return []
        return list(_parquet_blocks(path, block_rows, scratch))
    except (pa.ArrowInvalid, OSError) as error:
        if getattr(error, "errno", None):
            raise  # the disk's fault, not the file's
        raise InputError(
            f"Cannot read {path}: {error}. The file may be damaged or cut short."
        ) from None


def sample(blocks: list[Block], options: ReadOptions) -> Table:
    """Some rows from all over the file."""
    chosen = np.unique(np.linspace(0, len(blocks) - 1, SAMPLED_BLOCKS).astype(int))
    table = joined([blocks[number].opening().table(options) for number in chosen])
    return replace(table, files=table.files[:1], file=table.file * 0)


def _has_dates_across(path: Path, options: ReadOptions) -> bool:
    with open_parquet(path) as file:
        if not dated_columns(file.schema_arrow.names):
            return False
        opening = pa.Table.from_batches([next(file.iter_batches(SAMPLED_ROWS))])
        if found := bool(dates_across(table_of(opening, path.name), options)):
            check_points(path.name, file.metadata.num_rows, options)
    return found


def _parquet_blocks(path: Path, block_rows: BlockRows, scratch: Path) -> Iterator[Block]:
    """A row group may be any size and can only be read from its start, so the blocks are copies."""
    with open_parquet(path) as file:
        total, rows = file.metadata.num_rows, block_rows(file.metadata.num_columns)
        edges = np.linspace(0, total, -(-total // rows) + 1).astype(int).tolist()
        batches, held = file.iter_batches(rows), file.schema_arrow.empty_table()
        for start, stop in pairwise(edges):
            wanted = stop - start + (stop < total)
            while len(held) < wanted:
                held = pa.concat_tables([held, pa.Table.from_batches([next(batches)], held.schema)])
            copy = scratch / f"block-{start}"
            feather.write_feather(held[:wanted], copy, "uncompressed", chunksize=wanted)
            yield ArrowBlock(copy, path.name, start, stop == total)
            held = held[stop - start :]


def _unpacked(path: Path, scratch: Path) -> Path:
    with path.open("rb") as file:
        if file.read(2) != GZIP_START:
            return path
    with (scratch / "unpacked").open("wb") as plain:
        plain.writelines(unpacked(path))
    return scratch / "unpacked"


def _text_blocks(
    path: Path, title: str, options: ReadOptions, block_rows: BlockRows
) -> list[Block]:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(2 * LONGEST_LINE + 2)
        if b"\0" in head[:100] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return []  # a line's end is no single byte there
        check_lines(head, title)
        with mmap(file.fileno(), 0, access=ACCESS_READ) as mapped:
            if has_tables(mapped):
                return []
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1] or head
        first = table_in(decoded(head, options.encoding, title), title, options)
        layout = cast(TextLayout, first.layout)
        header = b"".join(head.splitlines(keepends=True)[: first.notes["first_row_line"] - 1])
        row_bytes = (len(head) - len(header)) / len(first)
        if dates_across(first, options):
            check_points(title, int(0.8 * size / row_bytes), options)  # before all of it is read
            return []
        count = round(size / row_bytes / block_rows(len(first.names)))
        if count < FEWEST_BLOCKS:
            return []
        marks = np.linspace(len(header), size, count, endpoint=False).astype(int).tolist()
        cuts = [_row_after(file, mark, layout) for mark in marks[1:]]
        rows = [(len(header), 0), *dict.fromkeys(filter(None, cuts)), (size, size)]
        starts = [start for start, _ in rows]
        skipped, telling = _scanned(file, starts, layout, title)
        encoding = decoded(head + telling, options.encoding, title).encoding
        blocks: list[Block] = []
        for start, (following, stop), lines in zip(starts, rows[1:], skipped, strict=False):
            few = _row_after(file, start + int(SAMPLED_ROWS * row_bytes), layout) or (stop,)
            span = start, stop, min(few[0], stop)
            blocks.append(TextBlock(path, title, lines, following == size, header, *span, encoding))
    return blocks


def _scanned(
    file: BinaryIO, starts: list[int], layout: TextLayout, title: str
) -> tuple[list[int], bytes]:
    """The lines from the first of `starts` to each; and some that show the encoding, if any do."""
    skipped, telling = [0], b""
    file.seek(starts[0])
    for stop in starts[1:]:
        skipped.append(skipped[-1])
        while stretch := file.read(min(stop - file.tell(), 4 * LONGEST_LINE)):
            check_lines(stretch, title)
            skipped[-1] += stretch.count(layout.newline[-1].encode())
            if telling.isascii() and not stretch.isascii():
                telling = b"".join(stretch.splitlines(keepends=True)[1:-1])
    return skipped, telling


def _row_after(file: BinaryIO, place: int, layout: TextLayout) -> tuple[int, int] | None:
    """Where the next plain row starts and stops: a whole line, and surely outside any quotes."""
    for size in (1 << 14, 4 * LONGEST_LINE):
        file.seek(place)
        lines = file.read(size).splitlines(keepends=True)
        ends = np.cumsum([place, *map(len, lines)]).tolist()
        for number, line in enumerate(lines[1:-1], 1):
            cells = bare_cells(line.rstrip(b"\r\n").decode("latin-1"), layout.separator)
            is_whole = len(cells) == layout.width and line.count(b'"') % 2 == 0
            if is_whole and any(map(is_value, cells[:3])):
                return ends[number], ends[number + 1]
    return None
