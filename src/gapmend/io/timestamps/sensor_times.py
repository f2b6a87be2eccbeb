"""Sensors that stand side by side in one table, each with a time column of its own.

A row of such a table is not one moment, so only the readings on the table's time are filled.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from gapmend.io import questions
from gapmend.io.columns.names import named_role, names_time, words_of
from gapmend.io.columns.roles import runs_one_way
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.io.timestamps.notations.stamps import stamp_kind
from gapmend.io.timestamps.time_columns import Times, stated_times
from gapmend.io.timestamps.time_parts import is_numeric, numbers_of
from gapmend.record.clock import DAY
from gapmend.record.codes import Code, Finding
from gapmend.support.errors import InputError
from gapmend.support.text import listing

Columns = tuple[int, ...]

SAME_ROW = 0.25  # of a step: sensors that are scanned in turn still share a row
# The time of something else, or the row's time on another clock.
_NO_SENSORS = re.compile(
    r"\b(max\w*|minimum|t?mx|t?mn|peak|gust|high|low|start|end|receiv\w*|sent|creat\w*|updat\w*|"
    r"modified|export\w*|upload\w*|server|gateway|calib\w*|elapsed|utc|gmt|local)\b"
    r"|\bmin time|\bof min\b"
)


def without_other_sensors(table: Table, times: Times, options: ReadOptions) -> tuple[Table, Times]:
    """With the readings that were taken at other times marked to be left as they are."""
    main = tuple(column for column in times.writers if column not in times.other_forms)
    wanted = {table.position(name) for name in options.channels}
    unwanted = {table.position(name) for name in options.carry}
    apart: dict[int, str] = {}
    for own, readings in _owners(table, main).items():
        insisted = options.time and wanted.issuperset(readings)
        if insisted or not (other := _other_times(table, own, main, times, options)):
            continue
        remedy = " ".join(f'--time "{table.names[column]}"' for column in own)
        stated = (
            f"{table.title}: the times of {listing(table.names[c] for c in readings)} are in "
            f"{table.names[own[-1]]!r}, and differ from those in {table.names[main[-1]]!r}."
        )
        names = ([table.names[column] for column in each] for each in (readings, own))
        question = questions.other_times(*names)
        if (other.valid & ~times.valid).any():
            raise InputError(
                f"{stated} Some rows have only the former. Give {remedy}, or save each sensor "
                "with its times in a file of its own.",
                question,
            )
        if wanted.intersection(readings) and not options.time:
            raise InputError(f"{stated} To fill these readings, give {remedy}.", question)
        apart |= dict.fromkeys(own, "the times of other readings")
        left = [column for column in readings if column not in wanted]
        apart |= dict.fromkeys(left, f"read at other times, in {table.names[own[-1]]!r}")
        message = f"{stated} These readings are not filled. To fill them, run again with {remedy}."
        if not wanted and not unwanted.issuperset(readings):
            found = Finding(Code.LEFT_OUT, message, int(other.valid.sum()), question=question)
            table = replace(table, findings=(*table.findings, found))
    writers = {c: write for c, write in times.writers.items() if c not in apart}
    forms = {c: form for c, form in times.other_forms.items() if c not in apart}
    return table, replace(times, writers=writers, other_forms=forms, apart=apart)


def _owners(table: Table, main: Columns) -> dict[Columns, list[int]]:
    """The other time columns that have readings, by their names or else by their places."""
    if not (others := list(_time_columns(table, main))):
        return {}
    clocks = sorted([main, *others], key=min)
    taken = {column for own in clocks for column in own}
    readings = [
        column
        for column, name in enumerate(table.names)
        if column not in taken and not named_role(name) and is_numeric(table, column)
    ]
    if not readings:
        return {}
    words = [set(words_of(" ".join(table.names[c] for c in own)).split()) for own in clocks]
    labels = [each - set.intersection(*words) for each in words]
    starts = [max(own) for own in clocks]
    times_follow = readings[0] < starts[0] and readings[-1] < starts[-1]
    alternate = any(starts[0] < column < starts[-1] for column in readings)
    owned: dict[Columns, list[int]] = {}
    for column in readings:
        name = set(words_of(table.names[column]).split())
        named = [own for own, label in zip(clocks, labels, strict=True) if label and label <= name]
        nearest = clocks[max(int(np.searchsorted(starts, column)) - (not times_follow), 0)]
        owner = nearest if alternate else named[0] if len(named) == 1 else main
        owned.setdefault(owner, []).append(column)
    return owned if owned.pop(main, None) else {}


def _time_columns(table: Table, main: Columns) -> Iterator[Columns]:
    """Those that are headed like the table's time, or stand past an empty column."""
    heading = " ".join(table.names[column] for column in main)
    kinds = {c: _kind(table, c) for c in range(len(table.names)) if c not in main}
    for column, kind in kinds.items():
        name = table.names[column]
        if not set(_events_in(name)) <= set(_events_in(heading)):
            continue
        if kind == "time" and kinds.get(column - 1) == "date":
            continue
        is_headed = names_time(name) or _letters(name) in (_letters(table.names[c]) for c in main)
        if kind and (is_headed or _is_spacer(table, column - 1)):
            has_clock = kind == "date" and kinds.get(column + 1) == "time"
            yield (column, column + 1) if has_clock else (column,)
        elif is_headed and len(main) == 1 and _counts_like(table, column, main[0]):
            yield (column,)


def _events_in(heading: str) -> list[str]:
    return [match[0] for match in _NO_SENSORS.finditer(words_of(heading))]


def _kind(table: Table, column: int) -> str | None:
    """However few of its cells are filled."""
    kind = table.columns[column].type
    if pa.types.is_temporal(kind):
        return "time" if pa.types.is_time(kind) else "date" if pa.types.is_date(kind) else "both"
    sample = table.samples[column][::5]
    return stamp_kind(sample) if sample and not is_numeric(table, column) else None


def _letters(name: str) -> str:
    return "".join(filter(str.isalpha, name))


def _is_spacer(table: Table, column: int) -> bool:
    return column > 0 and table.is_unnamed(column) and not is_numeric(table, column)


def _counts_like(table: Table, column: int, main: int) -> bool:
    """Numbers that run one way, under a heading that begins or ends as the time's does."""
    if table.is_unnamed(column) or not (is_numeric(table, main) and is_numeric(table, column)):
        return False
    own, other = (words_of(table.names[each]).split() or [""] for each in (column, main))
    is_alike = own[0] == other[0] or (own[-1] == other[-1] and len(own) == len(other))
    if not is_alike or (len(table.names[main]) == 1 and "(" not in table.names[column]):
        return False  # beside t, t1 and t2 are temperatures
    return runs_one_way(numbers_of(table, column, ReadOptions())[0])


def _other_times(
    table: Table, own: Columns, main: Columns, times: Times, options: ReadOptions
) -> Times | None:
    """The times in these columns, unless they are the table's or are no series of times."""
    if all(any(table.columns[c].equals(table.columns[m]) for m in main) for c in own):
        return None
    other = None
    with suppress(InputError):
        other = stated_times(table, list(own), options)
    if other is None or 2 * len(np.unique(other.clock.wall[other.valid])) <= other.valid.sum():
        return None
    lags = (other.clock.wall - times.clock.wall)[other.valid & times.valid]
    if other.clock.dated != times.clock.dated:  # a time of day, under a date that is shared
        lags = (lags + DAY // 2) % DAY - DAY // 2
    steps = np.diff(np.unique(times.clock.wall[times.valid]))
    if not (lags.size and steps.size):
        return other
    # A mistyped time or two do not make another series.
    return other if np.mean(np.abs(lags) > SAME_ROW * np.median(steps)) > 0.01 else None
