"""From a file's named arrays to one table: those that share a time, side by side."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from gapmend.io import questions
from gapmend.io.columns.names import names_time, words_of
from gapmend.io.formats.signals.inventory import Inventory, group_of, leaf_of
from gapmend.io.formats.signals.series import DESCRIBES, RATE, STEP, TIME_UNIT, TIMING, Series
from gapmend.io.formats.signals.time_arrays import (
    nearly,
    same_times,
    time_axis,
    time_of,
    time_ranks,
)
from gapmend.io.formats.signals.traces import Trace, table_of_traces
from gapmend.io.joining import joined
from gapmend.io.table import Column, Table, column_of, unique_names
from gapmend.record.codes import Code
from gapmend.support.errors import InputError
from gapmend.support.text import listing


def table_of_series(
    found: Mapping[str, Series], inventory: Inventory, traces: Sequence[Trace] = ()
) -> Table:
    """The arrays that run along one time: a time array's, or that of a step given beside them.

    `traces` are the file's other channels, whose times are already known.
    """
    every = {p: s.decoded(p, inventory) for p, s in found.items() if _usable(p, s, inventory)}
    ranks = time_ranks(every, inventory.options)
    chosen = inventory.chosen([*(trace.path for trace in traces), *every])
    traces = [trace for trace in traces if inventory.is_wanted(trace.path)]
    paths = [path for path in chosen if path in every and path not in ranks]
    timed = _by_time(paths, ranks, every, inventory)
    rest = [path for path in paths if not any(path in own for own in timed.values())]
    stepped = _stepped(rest, every, bool(timed), inventory)
    traces += [trace for path in stepped for trace in every[path].traces(path, inventory.title)]
    if timed and traces:
        raise _different_times([*timed.values(), [trace.path for trace in traces]], inventory)
    if not (timed or traces):
        timed = _without_time(paths, ranks, every, inventory)
    used = {*timed, *stepped, *(path for own in timed.values() for path in own)}
    for path in chosen:
        if path in every and path not in used:
            _leave_untimed(path, every[path], path in ranks, inventory)
    if traces:
        unfiltered = replace(inventory, options=inventory.options.updated({"dataset": ()}))
        return table_of_traces(traces, unfiltered)
    for path in used:  # a time is used even if --dataset did not name it
        inventory.left_out.pop(path, None)
    tables = [_side_by_side(time, own, every, inventory) for time, own in timed.items()]
    notes = {"datasets": [p for time, own in timed.items() for p in (time, *own) if p]}
    return inventory.entered_in(replace(_in_turn(tables, timed, every, inventory), notes=notes))


def _usable(path: str, series: Series, inventory: Inventory) -> bool:
    array = series.array
    is_text = array.dtype.kind in "SUO" and all(isinstance(e, str | bytes) for e in array.flat[:9])
    if (array.size == 1 or is_text) and re.fullmatch(DESCRIBES, words_of(leaf_of(path))):
        inventory.leave(path, "describes the series")
    elif array.size < 2:
        inventory.leave(path, "a single value" if array.size else "empty")
    elif not (is_text or array.dtype.kind in "iufMb"):
        kind = "complex numbers" if array.dtype.kind == "c" else "no plain array"
        inventory.leave(path, kind, holds_readings=True)
    return path not in inventory.left_out


def _by_time(
    paths: list[str], ranks: dict[str, int], every: Mapping[str, Series], inventory: Inventory
) -> dict[str, list[str]]:
    """Each time array in use, with the series that run along it."""
    timed: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        time = time_of(path, ranks, every, inventory)
        if time and (path.startswith(group_of(time)) or not every[path].own(f"{STEP}|{RATE}")):
            same = (other for other in timed if same_times(every[other].array, every[time].array))
            timed[next(same, time)].append(path)
    timed = {time: own for time, own in timed.items() if any(_has_numbers(every[p]) for p in own)}
    for time, own in timed.items():  # other forms and parts of the time come along
        own[:0] = [
            other
            for other in ranks
            if other not in timed
            and group_of(other) == group_of(time)
            and len(every[other].array) == len(every[time].array)
            and (inventory.is_wanted(other) or every[other].array.dtype.kind in "OU")
        ]
    return timed


def _has_numbers(series: Series) -> bool:
    return series.array.dtype.kind in "iuf"


def _stepped(
    paths: list[str], every: dict[str, Series], others_timed: bool, inventory: Inventory
) -> list[str]:
    """A step beside several arrays is that of the longest, and not of a spectrum or a filter."""
    longest: dict[str, int] = defaultdict(int)
    for path in paths:
        longest[group_of(path)] = max(longest[group_of(path)], *every[path].array.shape)

    def has_step(path: str) -> bool:
        series = every[path]
        is_long = nearly(max(series.array.shape), longest[group_of(path)])
        return bool(
            series.step and (series.own(f"{STEP}|{RATE}") or (is_long and not others_timed))
        )

    stepped = list(filter(has_step, paths))
    models = {(group_of(p), max(every[p].array.shape)): p for p in stepped}
    for path in paths:
        series = every[path]
        model = models.get((group_of(path), max(series.array.shape)))
        if model and path not in stepped and not series.own(TIME_UNIT, str):
            told = {**every[model].beside, **every[model].attributes}
            timing = {k: v for k, v in told.items() if re.fullmatch(TIMING, words_of(k))}
            every[path] = replace(series, beside={**series.beside, **timing})
            inventory.borrowed_times(path, model)
            stepped.append(path)
    return [path for path in paths if path in stepped]


def _without_time(
    paths: list[str], ranks: dict[str, int], every: Mapping[str, Series], inventory: Inventory
) -> dict[str, list[str]]:
    """Arrays of one length, whose time may yet be in a column of a matrix, or given by --rate."""
    lengths = {path: max(every[path].array.shape) for path in paths if _has_numbers(every[path])}
    if not lengths:
        for path in (*ranks, *paths):
            inventory.leave(path, "a time" if path in ranks else "not numbers")
        raise inventory.nothing_to_read()
    options, longest = inventory.options, max(lengths.values())
    if ranks and not options.rate:
        times = listing(f"{path} has {len(every[path].array):,}" for path in ranks)
        others = listing(f"{path} has {length:,}" for path, length in lengths.items())
        raise InputError(
            f"{inventory.title}: no series has as many values as there are times: {times}, but "
            f"{others}. Save each with its own times, or give the rate in hertz with --rate.",
            questions.rate(),
        )
    may_hold_time = any(every[path].array.ndim > 1 or names_time(leaf_of(path)) for path in paths)
    if inventory.with_readings and not (may_hold_time or options.rate):
        raise inventory.no_time()
    if not all(nearly(length, longest) for length in lengths.values()):
        alike = [[p for p in lengths if lengths[p] == n] for n in dict.fromkeys(lengths.values())]
        raise _different_times(alike, inventory)
    fitting = [path for path in paths if nearly(max(every[path].array.shape), longest)]
    return {"": sorted(fitting, key=lambda path: leaf_of(path) == "T")}  # first, it is a time


def _leave_untimed(path: str, series: Series, is_time: bool, inventory: Inventory) -> None:
    if is_time:
        inventory.leave(path, "a time that is not needed, or the same as that used")
    elif series.axes:
        inventory.leave(path, "it is not a time series")
    else:
        shape = " × ".join(f"{size:,}" for size in series.array.shape)
        inventory.leave(path, f"its {shape} values match no list of times", _has_numbers(series))


def _different_times(sets: Sequence[Sequence[str]], inventory: Inventory) -> InputError:
    choices = "; ".join(listing(dict.fromkeys(paths), 4) for paths in sets[:6])
    return InputError(
        f"{inventory.title} holds series on different times: {choices}. "
        "Choose those of one with --dataset.",
        questions.dataset(sets),
    )


def _side_by_side(
    time: str, paths: list[str], every: Mapping[str, Series], inventory: Inventory
) -> Table:
    members = [time, *paths] if time else paths
    leaves_differ = len(set(map(leaf_of, members))) == len(members)
    found: list[tuple[str, str, Column, str]] = []
    for path in members:
        series, name = every[path], leaf_of(path) if leaves_differ or path == time else path
        axis = time_axis(series, every[time]) if time else int(np.argmax(series.array.shape))
        if path == time:  # a unit beside it is that of the readings
            series = replace(series, beside={"unit": series.told(TIME_UNIT, str)})
        for label, unit, cells in series.columns(name, axis or 0, inventory.title):
            found.append((label, unit, _column(cells, series.zone), series.carried))
    labels, units, columns, carried = zip(*found, strict=True)
    names, length = unique_names(labels), max(map(len, columns))
    expected = len(columns[0]) if time else length
    for name, column in zip(names, columns, strict=True):
        if len(column) != expected:
            message = (
                f"{name} has {len(column):,} values for {expected:,} times. They are taken to "
                "begin together, so check that none was lost before the end."
            )
            inventory.report(Code.DOUBTFUL_READING, message, abs(expected - len(column)), name)
    return Table.of(
        inventory.title,
        names,
        [_padded(column, length) for column in columns],
        units=dict(zip(names, units, strict=True)),
        time=names[:1] if time and _has_numbers(every[time]) and not names_time(names[0]) else (),
        carried={name: why for name, why in zip(names, carried, strict=True) if why},
    )


def _column(cells: np.ndarray, zone: str | None) -> Column:
    if cells.dtype.kind == "M":
        return column_of(cells.astype("M8[ns]")).cast(pa.timestamp("ns", zone))
    return column_of(cells)


def _padded(column: Column, length: int) -> Column:
    absent = length - len(column)
    return pa.concat_arrays([column, pa.nulls(absent, column.type)]) if absent else column


def _in_turn(
    tables: list[Table],
    timed: dict[str, list[str]],
    every: Mapping[str, Series],
    inventory: Inventory,
) -> Table:
    """Groups with the same channels, each begun after the last had ended, are one record."""
    if len(tables) == 1:
        return tables[0]
    times = [every[time].array for time in timed]
    alike = all((t.names, t.units) == (tables[0].names, tables[0].units) for t in tables)
    if alike and {each.dtype.kind for each in times} in ({"M"}, {"f"}, {"i"}, {"u"}):
        order = sorted(range(len(times)), key=lambda number: times[number][0])
        if all(times[one][-1] < times[other][0] for one, other in pairwise(order)):
            inventory.joined_groups(map(group_of, timed))
            titles = [f"{inventory.title} ({group_of(time)})" for time in timed]
            return joined([replace(tables[n], files=(titles[n],)) for n in order])
    raise _different_times(list(timed.values()), inventory)
