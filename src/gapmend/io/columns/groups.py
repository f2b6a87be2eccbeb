"""Columns that split a table's rows: by sensor in a long table, or into runs."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from gapmend.io.columns.names import (
    COUNTER,
    QUALIFIER,
    REMARK,
    RUN,
    SENSOR,
    UNIT,
    UNIT_COLUMN,
    names_survey,
    words_of,
)
from gapmend.io.columns.roles import SEXAGESIMAL, Roles, unit_changes
from gapmend.io.columns.sensor_names import same_sensors
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, array_of, holds_numbers, holds_text
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError

MOST_SENSORS = 5000
ALTERNATING = 0.4  # of the rows have another label than the row before
SMOOTHER = 0.3  # the mean change within a label, over that from row to row


@dataclass(frozen=True, eq=False)
class Groups:
    columns: tuple[int, ...]
    codes: Ints  # each row's group, numbered as they first appear
    names: tuple[Any, ...]
    are_runs: bool
    is_survey: bool = False  # of a total station, which may shoot a prism several times a round
    respelt: tuple[tuple[str, str], ...] = ()  # a spelling, and the name that it was taken for

    def rows(self) -> list[Ints]:
        """Each group's rows, in the table's order."""
        return np.split(
            np.argsort(self.codes, kind="stable"), np.cumsum(np.bincount(self.codes))[:-1]
        )

    def units(self, table: Table) -> list[str]:
        """Each group's unit, where a column gives it."""
        first = _first_rows(self.codes)
        for column, name in enumerate(table.names):
            if UNIT_COLUMN.match(words_of(name)):
                return [unit or "" for unit in table.text(column).take(first).to_pylist()]
        return [""] * len(first)


def find_groups(
    table: Table, ticks: Ints | None, roles: Roles, options: ReadOptions
) -> Groups | None:
    """The groups that were asked for, or else those that the table's names or repeats call for."""
    if options.runs and options.sensor:
        raise InputError("A table is split by --runs or by --sensor. Give only one of them.")
    if asked := [table.position(name) for name in (*options.sensor, options.runs) if name]:
        return _grouped(table, asked, ticks, are_runs=bool(options.runs))
    if ticks is None:
        return None
    words = {
        column: words_of(table.names[column])
        for column in sorted([*roles.carried, *roles.channels])
    }
    sensors = [c for c in words if SENSOR.match(words[c]) and _is_label(table, c, roles)]
    repeats = 0 if (ticks[1:] > ticks[:-1]).all() else len(ticks) - len(pd.unique(ticks))
    runs = [column for column in words if RUN.match(words[column])]
    never = (COUNTER, QUALIFIER, REMARK, UNIT_COLUMN)
    others = [
        c
        for c in roles.carried
        if not any(p.search(words[c]) for p in never)
        and roles.carried[c] != SEXAGESIMAL
        and _is_label(table, c, roles)
    ]
    is_survey = not runs and names_survey(table.names)
    if is_survey or 10 * repeats < len(ticks):  # sensors that are read in turn share no time
        alone = np.zeros(len(ticks), dtype=np.int64)
        sensors = (
            sensors or [c for c in others if _are_read_in_turn(table, c, ticks, roles, alone)][:1]
        )
    if is_survey and not sensors and (repeats or _come_in_pairs(ticks)):  # of a single prism?
        named = [c for c in roles.carried if SENSOR.match(words[c])]
        sensors = [c for c in named if len(table.columns[c].unique()) == 1]
    if 10 * repeats < len(ticks):
        chosen = _in_turn(table, sensors, ticks, roles)
        return _grouped(table, chosen, ticks, are_runs=False) if chosen else None
    if is_survey and sensors:  # a few shots may share a time, and nothing need tell them apart
        chosen = _in_turn(table, sensors, ticks, roles)
        if 10 * _repeats(_combined(table, chosen), pd.factorize(ticks)[0]) >= len(ticks):
            chosen += _telling_apart(table, chosen + sensors + others, ticks, repeats)
        return _grouped(table, list(dict.fromkeys(chosen)), ticks, are_runs=False)
    chosen = _telling_apart(table, list(dict.fromkeys(runs + sensors + others)), ticks, repeats)
    return _grouped(table, chosen, ticks, are_runs=chosen[0] in runs) if chosen else None


def _come_in_pairs(ticks: Ints) -> bool:
    intervals = np.sort(np.abs(np.diff(ticks[:1000])))
    return (
        len(intervals) > 4 and 4 * intervals[len(intervals) // 3] < intervals[-len(intervals) // 3]
    )


def _in_turn(table: Table, sensors: list[int], ticks: Ints, roles: Roles) -> list[int]:
    """The first of these columns, and those that divide it further, as prisms do a station."""
    chosen = sensors[:1]
    for column in sensors[1:]:
        if _are_read_in_turn(table, column, ticks, roles, _combined(table, chosen)):
            chosen.append(column)
    return chosen


def _repeats(group: Ints, moment: Ints) -> int:
    return len(group) - len(pd.unique(group * len(group) + moment))


def _telling_apart(table: Table, candidates: list[int], ticks: Ints, repeats: int) -> list[int]:
    """Each candidate that explains many of the repeated times left by those before it."""
    chosen, group = [], np.zeros(len(ticks), dtype=np.int64)
    moment = pd.factorize(ticks)[0]
    for column in candidates:
        finer = pd.factorize(group * len(table) + _codes(table, column))[0]
        left = _repeats(finer, moment)
        if left < 0.9 * repeats:
            chosen.append(column)
            group, repeats = finer, left
    return chosen


def _are_read_in_turn(table: Table, column: int, ticks: Ints, roles: Roles, within: Ints) -> bool:
    """Whether the labels in this column keep alternating, and each has a course of its own."""
    by_time = np.lexsort((ticks, within))
    labels = (within * len(table) + _codes(table, column))[by_time]
    if np.mean(np.diff(labels) != 0) < ALTERNATING:
        return False
    by_label = np.argsort(labels, kind="stable")
    same = np.diff(labels[by_label]) == 0
    for channel in roles.channels.values():
        values = channel.values[by_time]
        mixed, apart = (
            np.abs(each[np.isfinite(each)])
            for each in (np.diff(values), np.diff(values[by_label])[same])
        )
        if len(mixed) and apart.any() and apart.mean() < SMOOTHER * mixed.mean():
            return True
    return False


def check_units(table: Table, groups: Groups | None) -> None:
    """Refuse a sensor whose unit, as a column gives it, changes along the way."""
    for column, name in enumerate(table.names):
        if not (UNIT_COLUMN.match(words_of(name)) and holds_text(table.columns[column])):
            continue
        sensor = groups.codes if groups and not groups.are_runs else 0
        cells = pd.DataFrame({"sensor": sensor, "unit": array_of(table.text(column).fill_null(""))})
        cells = cells.drop_duplicates()
        cells = cells[cells["unit"].str.fullmatch(UNIT) & (cells["unit"] != "-")]
        cells = cells[~cells.assign(unit=cells["unit"].str.casefold()).duplicated()]
        if len(changed := cells[cells.duplicated("sensor")]):
            earlier = cells["unit"][cells["sensor"] == changed["sensor"].iloc[0]].iloc[0]
            raise unit_changes(table.place(changed.index[0]), earlier, changed["unit"].iloc[0])


def _is_label(table: Table, column: int, roles: Roles) -> bool:
    """Whether every row has one of a few names or numbers in this column."""
    cells = table.columns[column]
    if not (holds_text(cells) or holds_numbers(cells)) or 10 * cells.null_count > len(cells):
        return False
    if column in roles.channels:
        # "channel 1" is a channel, and so is a lone "sensor"; but "sensor" beside "value" is a key.
        has_values = any(re.match(r"value|reading", words_of(name)) for name in table.names)
        if (
            not (has_values or names_survey(table.names))
            or (roles.channels[column].values % 1).any()
        ):
            return False
    return 1 < len(cells.unique()) <= (len(table) + 1) // 2


def _codes(table: Table, column: int) -> Ints:
    labels = table.text(column).fill_null("")
    return np.asarray(array_of(pc.index_in(labels, pc.unique(labels))), dtype=np.int64)


def _first_rows(codes: Ints) -> Ints:
    """Where each group first appears, given that they are numbered in that order."""
    return np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))


def _combined(table: Table, columns: list[int]) -> Ints:
    codes = np.zeros(len(table), dtype=np.int64)
    for column in columns:
        codes = pd.factorize(codes * len(table) + _codes(table, column))[0].astype(np.int64)
    return codes


def _grouped(table: Table, columns: list[int], ticks: Ints | None, are_runs: bool) -> Groups:
    codes = _combined(table, columns)
    first = _first_rows(codes)
    if not are_runs and len(first) > MOST_SENSORS:
        raise InputError(
            f"{table.title}: column {table.names[columns[0]]!r} names {len(first)} sensors, and "
            f"at most {MOST_SENSORS} can be filled together. Split the file, or check --sensor."
        )
    if are_runs and not table.is_text:
        return Groups(
            tuple(columns), codes, tuple(table.columns[columns[0]].take(first).to_pylist()), True
        )
    labels = zip(
        *(table.text(c).fill_null("").take(first).to_pylist() for c in columns), strict=True
    )
    names = [" ".join(label) for label in labels]
    if are_runs:
        return Groups(tuple(columns), codes, tuple(names), True)
    usual = same_sensors(names, codes, ticks)
    respelt = tuple((names[k], names[each]) for k, each in enumerate(usual) if k != each)
    sensor, spelling = pd.factorize(usual)
    kept = tuple(names[each] for each in spelling)
    return Groups(tuple(columns), sensor[codes], kept, False, names_survey(table.names), respelt)
