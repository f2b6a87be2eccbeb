"""A table given back: its own rows and columns, with absent rows and new values in place."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.columns.names import (
    IDENTIFIER,
    QUALIFIER,
    REMARK,
    UNIT_COLUMN,
    VERDICT,
    VERDICT_NAME,
    words_of,
)
from gapmend.io.columns.numerals import PLAIN
from gapmend.io.readings import Origin
from gapmend.io.table import PADDING, Column, array_of, chunks_of, holds_text, unique_names
from gapmend.record.clock import Clock
from gapmend.record.record import Flag
from gapmend.support.arrays import Bools, Floats, Ints

FLAG_NAMES = [flag.name.lower() for flag in Flag]
PANDAS_INDEX = "__index_level_0__"


@dataclass(frozen=True, eq=False)
class Placement:
    """The rows of the table that is given back."""

    origin: Origin
    model: Ints  # the table's own row; for a new one, a row that it is modelled on
    new: Bools
    row: Ints  # where its cells are in the result's arrays
    sensor: Ints | int
    clock: Clock

    @classmethod
    def of(
        cls, origin: Origin, reading: Ints, restored: Bools, clock: Clock, filled: Floats
    ) -> Self:
        """A wide table gets every absent row back, a long one a row for each new value."""
        rows = origin.rows[reading]
        if origin.groups is None or origin.groups.are_runs:
            return cls(origin, rows[:, 0], restored, np.arange(len(rows)), 0, clock)
        own = (rows >= 0) & ~restored[:, None]
        wanted = own | ~np.isnan(filled).reshape(*rows.shape, -1).all(axis=2)
        by_sensor = (np.diff(origin.groups.codes) >= 0).all()
        row, sensor = np.nonzero(wanted.T)[::-1] if by_sensor else np.nonzero(wanted)
        new = ~own[row, sensor]
        model = np.where(new, _usual_rows(origin)[sensor], rows[row, sensor])
        times = clock[row]
        if origin.turns:
            times = origin.turns.times(times, reading[row], restored[row], sensor)
        placed = cls(origin, model, new, row, sensor, times)
        if not (origin.turns or origin.shots):
            return placed
        return placed._with_shots()._in_time_order(bool(by_sensor))

    def _with_shots(self) -> Self:
        """With the further shots of each round at the end."""
        if (shots := self.origin.shots) is None:
            return self
        place = np.full(len(self.origin.table), -1)
        place[self.model[~self.new]] = np.flatnonzero(~self.new)
        further = shots.further & (place[shots.lead] >= 0)
        longer = self._taken(np.append(np.arange(len(self.row)), place[shots.lead[further]]))
        ticks = np.append(self.clock.ticks, shots.ticks[further])
        model = np.append(self.model, shots.rows[further])
        return replace(longer, model=model, clock=longer.clock.moved(ticks))

    def _in_time_order(self, by_sensor: bool) -> Self:
        """Rows with the same stamp stay in the table's order."""
        before = np.maximum.accumulate(np.where(self.new, 0, np.arange(len(self.new))))
        line = self.model[before] * (-1 if self.origin.newest_first else 1)
        block = np.broadcast_to(self.sensor * by_sensor, len(line))
        return self._taken(np.lexsort((line, self.clock.ticks, block)))

    def _taken(self, order: Ints) -> Self:
        sensor = self.sensor if isinstance(self.sensor, int) else self.sensor[order]
        model, new, row = self.model[order], self.new[order], self.row[order]
        return type(self)(self.origin, model, new, row, sensor, self.clock[order])

    def in_file_order(self) -> Self:
        """Newest first, where the source was."""
        if not self.origin.newest_first:
            return self
        groups = self.origin.groups
        block = groups.codes[self.model] if groups else np.zeros_like(self.model)
        order = np.lexsort((-np.arange(len(block)), block * (np.diff(block) >= 0).all()))
        return self._taken(order)

    @cached_property
    def unmoved(self) -> bool:
        return np.array_equal(self.model, np.arange(len(self.origin.table)))

    @cached_property
    def _is_every_row(self) -> bool:
        in_order = np.array_equal(self.row, np.arange(len(self.row)))
        return in_order and isinstance(self.sensor, int) and not self.origin.shots

    def cells(self, array: np.ndarray, column: int) -> np.ndarray:
        """One channel column's share of a result's array of rows × channels."""
        position = self.origin.columns.index(column)
        if self._is_every_row:
            return np.ascontiguousarray(array[: len(self.row), position])
        cells = np.asarray(array[self.row, self.sensor * len(self.origin.columns) + position])
        if shots := self.origin.shots:
            rows = shots.rows[shots.apart[:, position]]
            apart = np.isin(self.model, rows) & ~self.new
            own = shots.values[np.searchsorted(shots.rows, self.model[apart]), position]
            cells[apart] = _untouched(own, array.dtype)
        return cells

    def sources(self, column: int) -> Ints:
        """The table's row for each cell of a column that is carried through, or -1 for none."""
        if not self.new.any() or self._identifies(column):
            return self.model
        return np.where(self.new, -1, self.model)

    def _identifies(self, column: int) -> bool:
        """Whether a column says whose row it is. Counters and qualifiers say more than we know."""
        table, groups = self.origin.table, self.origin.groups
        if groups and column in groups.columns:
            return True
        words, cells = words_of(table.names[column]), table.columns[column]
        if column in self.origin.columns or pa.types.is_nested(cells.type):
            return False
        named = bool(IDENTIFIER.search(words))
        if REMARK.search(words) or not (named or groups or holds_text(cells)):
            return False
        first = np.unique(groups.codes, return_index=True)[1] if groups else np.zeros(1, int)
        if not named and _passes_judgement(words, cells.take(first)):
            return False
        codes = groups.codes if groups else np.zeros(len(table), dtype=np.int64)
        return bool(cells.equals(cells.take(first[codes])))

    def carried(self, column: int) -> Column:
        """A column as it came. New rows get their time, their identifiers, and nothing else."""
        cells = self.origin.table.columns[column]
        if self.unmoved:
            return cells
        if column in self.origin.writers and self.new.any():
            return with_cells(cells.take(self.model), self.new, self.new_times(column))
        if self.origin.table.names[column] == PANDAS_INDEX and pa.types.is_integer(cells.type):
            return pa.array(_row_labels(array_of(cells)[self.model], self.new)).cast(cells.type)
        sources = self.sources(column)
        return cells.take(pa.array(sources, mask=sources < 0))

    def new_times(self, column: int) -> Column:
        return self.origin.writers[column](self.clock[self.new])

    def numbers(self, values: Floats, column: int) -> Column:
        """A channel column, in its own type if that holds every value exactly."""
        cells, kind = self.cells(values, column), self.origin.table.columns[column].type
        if pa.types.is_integer(kind) and self.is_unchanged(cells, column):
            return self.carried(column)
        numbers = pa.array(cells, from_pandas=True)
        return numbers.cast(kind, safe=False) if kind == pa.float32() else numbers

    def is_unchanged(self, cells: Floats, column: int) -> bool:
        own = array_of(self.carried(column).cast(pa.float64(), safe=False))
        return np.array_equal(own, cells, equal_nan=True)


def _usual_rows(origin: Origin) -> Ints:
    """For each sensor, its last row that spells its name in the usual way."""
    groups, rows = origin.groups, origin.rows
    if groups and groups.respelt:
        labels = [origin.table.text(column).fill_null("") for column in groups.columns]
        names = pc.binary_join_element_wise(*labels, " ")
        is_usual = array_of(pc.is_in(names, pa.array(groups.names)))[rows] & (rows >= 0)
        rows = np.where(is_usual | ~is_usual.any(axis=0), rows, -1)
    return np.asarray(rows.max(axis=0))


def _untouched(readings: Floats, kind: np.dtype) -> np.ndarray:
    """What an array of changed cells, of flags or of numbers holds for readings left alone."""
    if kind.kind == "b":
        return np.zeros(len(readings), dtype=bool)
    if kind.kind == "i":
        return np.where(np.isnan(readings), Flag.MISSING, Flag.MEASURED)
    return readings


def _passes_judgement(words: str, cells: Column) -> bool:
    """Whether a column, by its name or by these cells, vouches for the readings in its row."""
    if QUALIFIER.search(words) or VERDICT_NAME.search(words) or pa.types.is_boolean(cells.type):
        return True
    texts = [(cell or "").strip(PADDING) for cell in cells.to_pylist()] if holds_text(cells) else []
    is_alike = len(set(texts)) == 1 and not UNIT_COLUMN.match(words)
    return is_alike and bool(re.fullmatch(r"[A-Za-z]", texts[0]) or VERDICT.search(texts[0]))


def _row_labels(labels: Ints, new: Bools) -> Ints:
    """pandas' row labels, which must stay whole and distinct: those skipped, or else fresh ones."""
    places = np.arange(len(new))
    following = labels + places - np.maximum.accumulate(np.where(new, 0, places))
    if len(np.unique(following)) == len(following):
        return np.asarray(following)
    return np.where(new, labels.max() + np.cumsum(new), labels)


def with_cells(column: Column, where: Bools, cells: Column) -> Column:
    """`column` with `cells` in the places marked."""
    chunks = chunks_of(column) + chunks_of(cells.cast(column.type))
    source = np.where(where, len(column) + np.cumsum(where) - 1, np.arange(len(column)))
    return pa.chunked_array(chunks).take(source)


def flag_text(flags: np.ndarray) -> Column:
    return pa.array(FLAG_NAMES, pa.large_string()).take(flags)


def flag_name(channel: str) -> str:
    return f"{channel}_flag"


@dataclass(frozen=True, eq=False)
class Filled:
    """What a writer needs. The arrays are a result's rows × channels."""

    rows: Placement
    values: Floats
    changed: Bools  # the cells that are not as the source has them
    suspect: Bools
    flags: np.ndarray | None  # where they are to be written beside the values

    def typed(self, own_times: bool) -> tuple[pa.Table, dict[int, Bools]]:
        """The table in proper types, and the changed cells of its columns.

        Without `own_times`, the source's time columns give way to one of datetimes or seconds.
        """
        rows, origin, table = self.rows, self.rows.origin, self.rows.origin.table
        named: list[tuple[str, Column]] = []
        changed, stamps = {}, [c for c in origin.writers if c not in origin.other_forms]
        for column, name in enumerate(table.names):
            if column in origin.columns:
                changed[len(named)] = rows.cells(self.changed, column)
                named.append((name, rows.numbers(self.values, column)))
                if self.flags is not None:
                    named.append((flag_name(name), flag_text(rows.cells(self.flags, column))))
            elif column not in stamps or own_times:
                cells = unquoted(rows.carried(column)) if table.is_text else rows.carried(column)
                if column in origin.other_forms and not own_times:
                    name = "time (as given)" if name == "time" else name
                    cells = _as_numbers(cells) if table.is_text else cells
                named.append((name, cells))
            elif column == min(stamps):
                named.append(("time", pa.array(rows.clock.index())))
        names = unique_names(name for name, _ in named)
        units = table.units if own_times else table.units | {"time": ""}
        fields = [
            pa.field(name, cells.type, metadata={"unit": units[name]} if units.get(name) else None)
            for name, (_, cells) in zip(names, named, strict=True)
        ]
        return pa.table([cells for _, cells in named], schema=pa.schema(fields)), changed


def _as_numbers(cells: Column) -> Column:
    """Text as numbers, if that is all it holds."""
    is_plain = pc.all(pc.match_substring_regex(cells, f"^{PLAIN}$")).as_py()
    return cells.cast(pa.float64()) if is_plain else cells


def unquoted(cells: Column) -> Column:
    inner = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), '(?s)^"(.*)"$', r"\1")
    return pc.replace_substring(inner, '""', '"')
