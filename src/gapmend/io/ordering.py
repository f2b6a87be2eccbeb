"""A table's rows put in time order, with repeats merged and a long table's sensors side by side."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io import questions
from gapmend.io.columns.groups import Groups
from gapmend.io.columns.names import FACE, words_of
from gapmend.io.rounds import MOST_SHOTS, Turns, read_in_turn, round_ticks
from gapmend.io.table import REPEAT, Column, Table, array_of
from gapmend.record.clock import Clock
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError

MOST_CELLS = 400_000_000
ROUGHER = 4.0
RARE = 0.1  # of the rows


@dataclass(frozen=True, eq=False)
class Shots:
    """The rows of sensors that were read more than once in a round. All are given back."""

    rows: Ints  # of the table, rising
    lead: Ints  # for each, the one of its round that is among the readings
    ticks: Ints
    values: Floats  # rows × the columns of channels
    apart: Bools  # the cells that the readings do not speak for

    @property
    def further(self) -> Bools:
        return np.asarray(self.rows != self.lead)


@dataclass(frozen=True, eq=False)
class Ordered:
    table: Table  # with each kept row completed from its repeats, and those listed as set aside
    rows: Ints  # times × sensors: the table's row, or -1. A wide table has one "sensor".
    clock: Clock
    values: Floats  # times × channels
    misplaced: int | None = None  # a row of the table whose time does not suit its readings
    turns: Turns | None = None
    shots: Shots | None = None


def in_order(
    table: Table, clock: Clock, values: Floats, columns: tuple[int, ...], groups: Groups | None
) -> Ordered:
    """`values` are those of `columns`, for each row of the table."""
    if groups is None and (clock.ticks[1:] > clock.ticks[:-1]).all():
        return Ordered(table, np.arange(len(table))[:, None], clock, values)
    group = groups.codes if groups else np.zeros(len(table), dtype=np.int64)
    order = np.lexsort((clock.ticks, group))
    repeat = np.append(False, (np.diff(clock.ticks[order]) == 0) & (np.diff(group[order]) == 0))
    if groups and repeat.any() and _may_be_shots(table, clock, groups, order, repeat):
        repeat[repeat] = ~_disagree(table, order[np.flatnonzero(repeat) - 1], order[repeat])
    kept = order[~repeat]
    if repeat.any():
        first = kept[np.cumsum(~repeat) - 1][repeat]
        table, values = _merged(table, clock, values, columns, first, order[repeat])
    misplaced = _misplaced(values, kept, group * len(table.files) + table.file)
    if groups is None or groups.are_runs:
        return Ordered(table, kept[:, None], clock[kept], values[kept], misplaced)
    return replace(_side_by_side(table, clock, values, groups, kept), misplaced=misplaced)


def _may_be_shots(table: Table, clock: Clock, groups: Groups, order: Ints, repeat: Bools) -> bool:
    """Whether a sensor may be read twice under one stamp. If not, a column was overlooked."""
    if groups.are_runs or np.bincount(np.cumsum(~repeat)).max() > MOST_SHOTS:
        return False
    if repeat.mean() < RARE:
        return groups.is_survey or read_in_turn(clock.ticks, groups.codes)
    one, other = order[np.flatnonzero(repeat) - 1], order[repeat]
    return groups.is_survey and not any(
        len(cells.unique()) <= MOST_SHOTS and np.mean(_differ(cells, one, other)) > 0.9
        for name, cells in zip(table.names, table.columns, strict=True)
        if not (FACE.search(words_of(name)) or pa.types.is_nested(cells.type))
    )


def _differ(cells: Column, one: Ints, other: Ints) -> Bools:
    return np.asarray(array_of(pc.not_equal(cells.take(one), cells.take(other)).fill_null(False)))


def _disagree(table: Table, one: Ints, other: Ints) -> Bools:
    """Whether rows differ in a cell that both have."""
    comparable = (each for each in table.columns if not pa.types.is_nested(each.type))
    return np.asarray(np.any([_differ(each, one, other) for each in comparable], axis=0))


def _side_by_side(
    table: Table, clock: Clock, values: Floats, groups: Groups, kept: Ints
) -> Ordered:
    """A row for each round. `kept` is sorted by sensor and then by time."""
    sensor = groups.codes[kept]
    rounds = round_ticks(clock.ticks[kept], sensor, groups.is_survey)
    moments, number = np.unique(rounds, return_inverse=True)
    if len(moments) * len(groups.names) * values.shape[1] > MOST_CELLS:
        raise InputError(
            f"{table.title}: its {len(groups.names)} sensors share too few times to be set side "
            "by side. Split the file by logger."
        )
    rows = np.full((len(moments), len(groups.names)), -1)
    first = ~pd.Series(number * len(groups.names) + sensor).duplicated().to_numpy()
    rows[number[first], sensor[first]] = kept[first]
    values, shots = _with_shots(clock, values, kept, rows[number, sensor])
    wide = np.where(rows[..., None] < 0, np.nan, values[rows]).reshape(len(rows), -1)
    turns = Turns.of(moments, clock.ticks, rows, values.shape[1])
    return Ordered(table, rows, clock[rows.max(axis=1)].moved(moments), wide, None, turns, shots)


def _with_shots(
    clock: Clock, values: Floats, kept: Ints, lead: Ints
) -> tuple[Floats, Shots | None]:
    """A round's reading is its first: a mean was never measured, and is wrong for two faces."""
    if (kept == lead).all():
        return values, None
    several = np.isin(lead, lead[kept != lead])
    rows, lead, completed = kept[several], lead[several], values.copy()
    for column in range(values.shape[1]):
        read = np.flatnonzero(~np.isnan(values[rows, column]))
        read = read[np.unique(lead[read], return_index=True)[1]]
        completed[lead[read], column] = values[rows[read], column]
    rows, lead = np.sort(rows), lead[np.argsort(rows)]
    apart = (rows != lead)[:, None] | (np.isnan(values[rows]) & ~np.isnan(completed[rows]))
    return completed, Shots(rows, lead, clock.ticks[rows], values[rows], apart)


@np.errstate(all="ignore")
def _misplaced(values: Floats, by_time: Ints, series: Ints) -> int | None:
    """The first row that sorting tears from neighbours that it suits, to put it where it does not.

    Rows that merely came late get smoother for being sorted. Those with a wrong time get rougher.
    """
    by_time = by_time[np.argsort(series[by_time], kind="stable")]
    as_filed = by_time[np.lexsort((by_time, series[by_time]))]
    within = np.diff(series[by_time]) == 0

    def lost(order: Ints, other: Ints) -> Ints:
        """The places in `order` of neighbours that are none in `other`."""
        place = np.empty(len(series), dtype=np.int64)
        place[other] = np.arange(len(other))
        return np.flatnonzero(within & (np.abs(np.diff(place[order])) != 1))

    def change(order: Ints, places: Ints) -> Floats:
        steps = np.abs(values[order[places + 1]] - values[order[places]])
        return np.asarray(np.nansum(steps, axis=0) / np.isfinite(steps).sum(axis=0))

    torn, joined = lost(as_filed, by_time), lost(by_time, as_filed)
    if not len(torn):
        return None
    usual = change(as_filed, np.flatnonzero(within)[:: 1 + len(within) // 10_000])
    before, after = (
        np.nansum(each / np.where(usual > 0, usual, np.nan))
        for each in (change(as_filed, torn), change(by_time, joined))
    )
    return int(as_filed[torn[0] + 1]) if after > ROUGHER * max(before, sum(usual > 0)) else None


def _telling_apart(table: Table, one: int, other: int) -> list[str]:
    """The columns in which two rows differ, and that have few values, as names do."""
    return [
        name
        for name, cells in zip(table.names, table.columns, strict=True)
        if not pa.types.is_nested(cells.type)
        and cells[one] != cells[other]
        and 2 * len(cells.unique()) <= len(cells)
    ]


def _merged(
    table: Table, clock: Clock, values: Floats, columns: tuple[int, ...], first: Ints, again: Ints
) -> tuple[Table, Floats]:
    """Complete each `first` row from the one that repeats its time, unless they disagree."""
    values, cells = values.copy(), list(table.columns)
    for column, own in enumerate(table.columns):
        k = columns.index(column) if column in columns else None
        written = array_of(own.is_valid()) if k is None else ~np.isnan(values[:, k])
        donor, gives = np.arange(len(table)), ~written[first] & written[again]
        donor[first[gives]] = again[gives]
        cells[column] = own.take(donor)
        if k is None:
            continue
        values[:, k] = values[donor, k]
        clashes = np.flatnonzero((values[first, k] != values[again, k]) & written[again])
        if clashes.size:
            one, other = donor[first[clashes[0]]], again[clashes[0]]
            raise InputError(
                f"{table.place(one)} and {table.place(other)} have the same time, "
                f"{clock.label(one)}, but disagree on {table.names[column]!r}: "
                f"{values[one, k]} and {values[other, k]}.\n"
                "  If one of these duplicate rows is wrong, remove it.\n"
                "  If a column tells them apart, give --sensor or --runs.\n"
                "  If the clocks went back, give --timezone.\n"
                "  If another column holds the time, give --time.\n"
                "  If the stamps are coarser than the readings, give --rate.",
                questions.repeated_time(clock.label(one), _telling_apart(table, one, other)),
            )
    set_aside = table.set_aside + table.listed(np.sort(again), REPEAT)
    return replace(table, columns=tuple(cells), set_aside=set_aside), values
