"""A table's rows put in time order, with repeats merged and a long table's sensors side by side."""

from dataclasses import dataclass, replace

import numpy as np

from gapmend.io.columns.groups import Groups
from gapmend.io.table import REPEAT, Table, array_of
from gapmend.record.clock import Clock
from gapmend.support.arrays import Floats, Ints
from gapmend.support.errors import InputError

MOST_CELLS = 400_000_000
ROUGHER = 4.0


@dataclass(frozen=True, eq=False)
class Ordered:
    table: Table  # with each kept row completed from its repeats, and those listed as set aside
    rows: Ints  # times × sensors: the table's row, or -1. A wide table has one "sensor".
    clock: Clock
    values: Floats  # times × channels
    misplaced: int | None = None  # a row of the table whose time does not suit its readings


def in_order(
    table: Table, clock: Clock, values: Floats, columns: tuple[int, ...], groups: Groups | None
) -> Ordered:
    """`values` are those of `columns`, for each row of the table."""
    if groups is None and (clock.ticks[1:] > clock.ticks[:-1]).all():
        return Ordered(table, np.arange(len(table))[:, None], clock, values)
    group = groups.codes if groups else np.zeros(len(table), dtype=np.int64)
    order = np.lexsort((clock.ticks, group))
    repeat = np.append(False, (np.diff(clock.ticks[order]) == 0) & (np.diff(group[order]) == 0))
    kept = order[~repeat]
    if repeat.any():
        first = kept[np.cumsum(~repeat) - 1][repeat]
        table, values = _merged(table, clock, values, columns, first, order[repeat])
    misplaced = _misplaced(values, kept, group * len(table.files) + table.file)
    if groups is None or groups.are_runs:
        return Ordered(table, kept[:, None], clock[kept], values[kept], misplaced)
    scans = _scan_ticks(clock.ticks[kept], group[kept])
    moments, scan = np.unique(scans, return_inverse=True)
    if len(moments) * len(groups.names) * len(columns) > MOST_CELLS:
        raise InputError(
            f"{table.title}: its {len(groups.names)} sensors share too few times to be set side "
            "by side. Split the file by logger."
        )
    rows = np.full((len(moments), len(groups.names)), -1)
    rows[scan, group[kept]] = kept
    wide = np.where(rows[..., None] < 0, np.nan, values[rows]).reshape(len(rows), -1)
    return Ordered(table, rows, clock[rows.max(axis=1)].moved(moments), wide, misplaced)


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
                f"{values[one, k]} and {values[other, k]}. Remove one of these duplicate "
                "rows; or give --sensor or --runs if a column tells them apart, --timezone if the "
                "clocks went back, or --rate if the stamps are coarser than the readings."
            )
    set_aside = table.set_aside + table.listed(np.sort(again), REPEAT)
    return replace(table, columns=tuple(cells), set_aside=set_aside), values


def _scan_ticks(ticks: Ints, sensor: Ints) -> Ints:
    """One time for each round of readings, where a logger stamps its sensors moments apart.

    The rows come sorted by sensor and then by time.
    """
    same_sensor = sensor[1:] == sensor[:-1]
    if not same_sensor.any():
        return ticks
    moments, which = np.unique(ticks, return_inverse=True)
    step = np.median(np.diff(ticks)[same_sensor])
    opens = np.append(True, np.diff(moments) > step / 4)
    scans: Ints = moments[opens][np.cumsum(opens) - 1][which]
    are_rounds = (ticks - scans).max() < step and np.diff(scans)[same_sensor].all()
    return scans if are_rounds else ticks
