"""Keep the estimates that were already issued, and list what has changed since."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import gaps_in, revise, rows_holding
from gapmend.inputs.prepared import Prepared
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.clock import SECOND, stamps_of
from gapmend.record.codes import Code, Finding, Reason
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.results.previous_run import NUMBERS, PreviousRun, checksums, kind_of_times
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError
from gapmend.support.text import counted, listing

LATE = "a late measurement"
DOUBTED = "an estimate is kept, but a new fill contradicts it"
WITHDRAWN = "an estimate is withdrawn"
LOST = "a measurement is gone or now suspect"
TROUBLING = (DOUBTED, WITHDRAWN, LOST)
BARRED = (Reason.VETOED, Reason.NOT_FOR_FILLING, Reason.OUT_OF_SERVICE)
SAME_TIME = 0.25  # of a step: a late row's own stamp need not be exactly on the grid


def check_follows(prepared: Prepared, level: float, earlier: PreviousRun) -> None:
    """Refuse a run that this one cannot continue."""
    clock, channels = prepared.grid.clock, prepared.record.channels
    stamps, shared = stamps_of(clock), [each for each in channels if each.name in earlier.units]
    faults = {
        "separate runs have no common time": prepared.record.runs,
        f"its times are {earlier.times}, unlike these": earlier.times != kind_of_times(clock),
        "some times occur twice, which --timezone settles": (np.diff(stamps) <= 0).any(),
        "it has none of these channels": not shared,
        "its channels are in other units": any(c.unit != earlier.units[c.name] for c in shared),
        "this record holds none of its time": earlier.last < stamps[0]
        or earlier.first > stamps[-1],
        f"its intervals are at --level {earlier.level}": earlier.level != level,
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(f"Cannot continue {earlier.path}: {fault}. Check --previous.")


def keeping(filled: FilledRecord, runs: Sequence[PreviousRun]) -> FilledRecord:
    """The result with issued estimates in place. Where runs overlap, the last one given holds."""
    if not runs:
        return filled
    if filled.clocks:
        return _keeping_on_clocks(filled, runs)
    findings, tables = list(filled.findings), []
    covered = np.zeros(len(filled.times), dtype=bool)
    for earlier in reversed(runs):
        check_follows(filled.prepared, filled.request.policy.level, earlier)
        cells = _located(filled, earlier)
        findings += _revisions(filled, earlier, cells)
        cells = pd.concat([cells, _formerly_measured(filled, earlier, cells)], ignore_index=True)
        tables.append(cells[~covered[cells["row"]]])
        stamps = stamps_of(filled.prepared.grid.clock)
        covered |= (stamps >= earlier.first) & (stamps <= earlier.last)
    cells = pd.concat(tables).sort_values(["row", "column"], ignore_index=True)
    change, kept = _compared(filled, cells)
    after = replace(filled, arrays=_with_kept(filled, cells[kept]))
    changes = _change_table(after, cells[change != ""], change[change != ""])
    for what, times in changes[changes["change"].isin(TROUBLING)].groupby("change")["time"]:
        message = f"Since the previous run, in {counted(len(times), 'cell')}: {what}."
        findings.append(
            Finding(Code.CHANGED_SINCE_ISSUED, message, len(times), "", times.min(), times.max())
        )
    return replace(after, findings=tuple(findings), changes=changes)


def _keeping_on_clocks(filled: FilledRecord, runs: Sequence[PreviousRun]) -> FilledRecord:
    for earlier in runs:
        check_follows(filled.prepared, filled.request.policy.level, earlier)
    kept = [
        keeping(own, [share for each in runs if (share := _share_of(each, own, filled))])
        for own in filled.clocks
    ]
    none = pd.DataFrame(columns=["row", "column", "flag", *NUMBERS])
    tables = [each.changes for each in kept if each.changes is not None]
    changes = pd.concat(tables or [_change_table(filled, none, np.zeros(0, str))])
    changes = changes.sort_values("time", kind="stable", ignore_index=True)
    return replace(FilledRecord.on_clocks(filled.prepared, kept, filled.request), changes=changes)


def _share_of(earlier: PreviousRun, own: FilledRecord, table: FilledRecord) -> PreviousRun | None:
    """What was issued for one of a table's clocks, if anything."""
    stamps, cells = stamps_of(own.prepared.grid.clock), earlier.cells
    names = [name for name in _columns(own) if name in earlier.units]
    unspoken = (
        [] if earlier.spans else [max(earlier.first, stamps[0]), min(earlier.last, stamps[-1])]
    )
    span = next((earlier.spans[name] for name in names if name in earlier.spans), unspoken)
    if not (names and span) or span[0] > stamps[-1] or span[1] < stamps[0]:
        return None
    is_other_row = cells["stamp"].isin(stamps_of(table.prepared.grid.clock))
    not_due = (is_other_row | (cells["flag"] == "missing")) & ~cells["stamp"].isin(stamps)
    elsewhere = _columns(table).keys() - names
    return replace(
        earlier,
        first=int(span[0]),
        last=int(span[1]),
        measured={name: own for name, own in earlier.measured.items() if name not in elsewhere},
        cells=cells[~not_due & cells["stamp"].between(*span)],
    )


def _columns(filled: FilledRecord) -> dict[str, int]:
    return {each.name: column for column, each in enumerate(filled.prepared.record.channels)}


def _located(filled: FilledRecord, earlier: PreviousRun) -> pd.DataFrame:
    """The issued cells that lie in this record, with their row and column."""
    prepared, cells = filled.prepared, earlier.cells
    slack, rows = (
        int(SAME_TIME * (prepared.record.step or 0) * SECOND),
        np.arange(len(prepared.grid)),
    )
    cells = cells.assign(row=-1, column=cells["channel"].map(_columns(filled))).dropna(
        subset="column"
    )
    cells = cells.astype({"column": int})
    for column, own in cells.groupby("column")["stamp"]:
        stamps = pd.Index(stamps_of(prepared.cell_clock(rows, np.full(len(rows), column))))
        cells.loc[own.index, "row"] = stamps.get_indexer(pd.Index(own), "nearest", tolerance=slack)
    cells = cells[cells["row"] >= 0]
    return cells.drop_duplicates(["row", "column"])


def _was_measured(filled: FilledRecord, earlier: PreviousRun, cells: pd.DataFrame) -> np.ndarray:
    stamps = stamps_of(filled.prepared.grid.clock)
    measured = np.outer(
        (stamps >= earlier.first) & (stamps <= earlier.last),
        [name in earlier.units for name in _columns(filled)],
    )
    measured[cells["row"], cells["column"]] = False
    return measured


def _formerly_measured(
    filled: FilledRecord, earlier: PreviousRun, cells: pd.DataFrame
) -> pd.DataFrame:
    rows, columns = np.nonzero(_was_measured(filled, earlier, cells) & (filled.flags > 0))
    return pd.DataFrame({"row": rows, "column": columns, "flag": "measured"})


def _revisions(filled: FilledRecord, earlier: PreviousRun, cells: pd.DataFrame) -> list[Finding]:
    """What cannot be listed cell by cell."""
    stamps = stamps_of(filled.prepared.grid.clock)
    if stamps[0] > earlier.first or stamps[-1] < earlier.last:
        text = f"This record lacks part of the time of {earlier.path.name}, which is not compared."
        return [Finding(Code.NOT_COMPARED, text, 1)]
    readings = filled.all_rows(filled.prepared.record.values)
    sums = checksums(stamps, readings, _was_measured(filled, earlier, cells) & ~np.isnan(readings))
    now = dict(zip(_columns(filled), sums, strict=True))
    revised = [name for name, issued in earlier.measured.items() if now.get(name) != issued]
    text = f"Measurements of {listing(revised)} were altered or removed since {earlier.path.name}."
    return [Finding(Code.CHANGED_SINCE_ISSUED, text, len(revised))] if revised else []


def _compared(filled: FilledRecord, cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, what has changed (empty for nothing), and whether its estimate is kept."""
    place = cells["row"].to_numpy(int), cells["column"].to_numpy(int)
    was, now = cells["flag"].to_numpy(), np.array(FLAG_NAMES, object)[filled.flags[place]]
    on_grid, table = filled.prepared.grid.on_grid, filled.arrays.gap_table
    gap = rows_holding(table, np.searchsorted(on_grid, place[0]), place[1])
    reason = np.append(table["reason"], Reason.NONE)[gap]
    barred = np.isin(reason, BARRED) & (now == "missing")
    arrived, estimated = np.isin(now, ("measured", "suspect")), was == "filled"
    kept = estimated & ~arrived & ~barred & np.isin(place[0], on_grid)
    lower, upper = (each[place] for each in filled.bounds)
    # Issued values were rounded, so the intervals themselves must fail to meet.
    apart = (cells["upper"].to_numpy() < lower) | (cells["lower"].to_numpy() > upper)
    outcomes = {
        DOUBTED: kept & apart,
        "": kept | (was == now),
        LATE: arrived & np.isin(was, ("filled", "missing")),
        WITHDRAWN: estimated,
        LOST: was == "measured",
        "newly filled": now == "filled",
    }
    return np.select(list(outcomes.values()), list(outcomes), "no longer suspect"), kept


def _with_kept(filled: FilledRecord, kept: pd.DataFrame) -> FilledArrays:
    arrays = filled.arrays
    rows = np.searchsorted(filled.prepared.grid.on_grid, kept["row"].to_numpy(int))
    place = rows, kept["column"].to_numpy(int)
    values, lower, upper = (each.copy() for each in (arrays.values, arrays.lower, arrays.upper))
    flags = arrays.flags.copy()
    values[place], lower[place], upper[place] = kept[NUMBERS].to_numpy(float).T
    flags[place] = Flag.FILLED
    codes, methods = pd.factorize(kept["method"])
    issued_by = np.full(flags.shape, -1, dtype=np.int32)
    issued_by[place] = codes

    def draws(count: int, seed: int) -> list[Floats]:
        drawn = arrays.draws(count, seed)
        for each in drawn:
            each[place] = values[place] + np.nan_to_num(each[place] - arrays.values[place])
        return drawn

    table = _split_gaps(arrays, issued_by, np.asarray(methods, dtype=object))
    return replace(
        arrays, values=values, lower=lower, upper=upper, flags=flags, gap_table=table, draws=draws
    )


def _split_gaps(arrays: FilledArrays, issued_by: np.ndarray, methods: np.ndarray) -> pd.DataFrame:
    """The gap table, cut where kept cells begin and end. `issued_by` is −1 for the other cells."""
    gaps = gaps_in(arrays.gap_table, np.array([0, len(issued_by)]))
    codes, rows = issued_by[gaps.cells], gaps.cells[0]
    opens = np.flatnonzero(
        (np.diff(gaps.owner, prepend=-1) != 0) | (np.diff(codes, prepend=-2) != 0)
    )
    table = arrays.gap_table.iloc[gaps.owner[opens]].reset_index(drop=True)
    table["start"], table["stop"] = rows[opens], rows[opens] + np.diff(opens, append=len(rows))
    kept = codes[opens] >= 0
    revise(table, kept, flag=Flag.FILLED, method=methods[codes[opens][kept]])
    revise(table, kept, reason=Reason.KEPT_AS_ISSUED, detail="")
    return table


def _change_table(filled: FilledRecord, cells: pd.DataFrame, change: np.ndarray) -> pd.DataFrame:
    rows, columns = cells["row"].to_numpy(int), cells["column"].to_numpy(int)
    return pd.DataFrame(
        {
            "time": filled.prepared.cell_clock(rows, columns).index(),
            "channel": np.array(list(_columns(filled)))[columns],
            "change": change,
            "flag": np.array(FLAG_NAMES)[filled.flags[rows, columns]],
            "value": filled.values[rows, columns],
            "issued_flag": cells["flag"].to_numpy(str),
            **{f"issued_{name}": cells[name].to_numpy(float) for name in NUMBERS},
        }
    )
