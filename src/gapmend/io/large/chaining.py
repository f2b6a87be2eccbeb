"""One logger's files, one after another, as the blocks of a single record."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gapmend.io.formats.parquet import open_parquet
from gapmend.io.formats.registry import format_of, read_table
from gapmend.io.joining import joined, joint_layout
from gapmend.io.large.blocks import (
    FEWEST_BLOCKS,
    SAMPLED_ROWS,
    Block,
    BlockRows,
    may_be_large,
    split,
)
from gapmend.io.large.sizes import cells_in
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, TextLayout


@dataclass(frozen=True)
class FileBlock(Block):
    """All of a small file."""

    rows: int | None = None

    def table(self, options: ReadOptions) -> Table:
        table = read_table(self.path, options)
        return table.take(np.arange(len(table))[: self.rows]) if self.rows else table

    def opening(self) -> "FileBlock":
        return replace(self, rows=SAMPLED_ROWS)


@dataclass(frozen=True)
class Link(Block):
    """A block and the small files after it, in the `layout` of the record's first file."""

    members: tuple[Block, ...]
    following: Block | None  # the next file's first block, if this ends a file
    layout: TextLayout | None

    def table(self, options: ReadOptions) -> Table:
        tables = [member.table(options) for member in self.members]
        if self.following:
            shared = self.following.opening().table(options).take(np.arange(1))
            tables.append(replace(shared, set_aside=()))
        return replace(joined(tables), layout=joint_layout(self.layout, tables))

    def opening(self) -> Block:
        return self.members[0].opening()


def may_be_chained(paths: Sequence[Path], block_rows: BlockRows) -> bool:
    if len(paths) == 1:
        return may_be_large(paths[0], block_rows)
    alike = set(map(format_of, paths)) in ({"Parquet"}, {"delimited text"})
    return alike and sum(map(cells_in, paths)) >= FEWEST_BLOCKS * block_rows(1)


def chained(
    paths: Sequence[Path], options: ReadOptions, block_rows: BlockRows, scratch: Path
) -> list[Block]:
    """The blocks of these files in this order, or none if they cannot be taken so."""
    if len(paths) == 1:
        return split(paths[0], options, block_rows, scratch)
    if format_of(paths[0]) == "Parquet" and len(set(map(_schema, paths))) > 1:
        return []
    groups: list[list[Block]] = []
    cells = list(map(cells_in, paths))
    room, left = 0, np.cumsum(cells[::-1])[::-1]  # cells: for the last group, and in later files
    for number, path in enumerate(paths):
        (folder := scratch / f"file-{number}").mkdir()
        if may_be_large(path, block_rows) and (blocks := split(path, options, block_rows, folder)):
            groups, room = groups + [[block] for block in blocks], 0
            continue
        if not groups or (room <= 0 and 2 * left[number] > block_rows(1)):
            groups, room = [*groups, []], block_rows(1)
        groups[-1].append(FileBlock(path, path.name, 0, True))
        room -= cells[number]
    layout = groups[0][0].opening().table(options).layout
    layout = layout if isinstance(layout, TextLayout) else None
    links: list[Block] = []
    for number, (group, after) in enumerate(zip(groups, [*groups[1:], []], strict=True)):
        following, first = after[0] if after and group[-1].last else None, group[0]
        links.append(Link(first.path, first.title, number, not after, (*group,), following, layout))
    return links


def _schema(path: Path) -> str:
    with open_parquet(path) as file:
        return str(file.schema_arrow.remove_metadata())
