"""Keep the estimates that were already issued, and list what has changed since."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.inputs.prepared import Prepared
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.clock import SECOND, stamps_of
from gapmend.record.gaps import Gaps
from gapmend.record.record import Flag
from gapmend.results.previous_run import NUMBERS, PreviousRun, checksums, kind_of_times
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError
from gapmend.support.text import listing

if TYPE_CHECKING:
    from gapmend.results.result import Result

KEPT = "kept as issued"
LATE = "a late measurement"
DOUBTED = "an estimate is kept, but a new fill contradicts it"
WITHDRAWN = "an estimate is withdrawn"
LOST = "a measurement is gone or now suspect"
TROUBLING = (DOUBTED, WITHDRAWN, LOST)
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


def keeping(result: "Result", runs: Sequence[PreviousRun]) -> "Result":
    """The result with issued estimates in place. Where runs overlap, the last one given holds."""
    if not runs:
        return result
    warnings, tables = [], []
    covered = np.zeros(len(result.times), dtype=bool)
    for earlier in reversed(runs):
        check_follows(result.prepared, result.policy.level, earlier)
        cells = _located(result, earlier)
        warnings += _revisions(result, earlier, cells)
        cells = pd.concat([cells, _formerly_measured(result, earlier, cells)], ignore_index=True)
        tables.append(cells[~covered[cells["row"]]])
        stamps = stamps_of(result.prepared.grid.clock)
        covered |= (stamps >= earlier.first) & (stamps <= earlier.last)
    cells = pd.concat(tables).sort_values(["row", "column"], ignore_index=True)
    change, kept = _compared(result, cells)
    counts = pd.Series(change[np.isin(change, TROUBLING)]).value_counts()
    warnings += [f"Since the previous run, in {n:,} cell(s): {what}." for what, n in counts.items()]
    filled_arrays = _with_kept(result, cells[kept])
    after = replace(
        result, filled_arrays=replace(filled_arrays, warnings=(*filled_arrays.warnings, *warnings))
    )
    return replace(after, changes=_change_table(after, cells[change != ""], change[change != ""]))


def _columns(result: "Result") -> dict[str, int]:
    return {each.name: column for column, each in enumerate(result.prepared.record.channels)}


def _located(result: "Result", earlier: PreviousRun) -> pd.DataFrame:
    """The issued cells that lie in this record, with their row and column."""
    stamps, cells = stamps_of(result.prepared.grid.clock), earlier.cells
    slack = int(SAME_TIME * (result.prepared.record.step or 0) * SECOND)
    row = pd.Index(stamps).get_indexer(pd.Index(cells["stamp"]), "nearest", tolerance=slack)
    cells = cells.assign(row=row, column=cells["channel"].map(_columns(result)).fillna(-1))
    cells = cells[(cells["row"] >= 0) & (cells["column"] >= 0)].astype({"column": int})
    return cells.drop_duplicates(["row", "column"])


def _was_measured(result: "Result", earlier: PreviousRun, cells: pd.DataFrame) -> np.ndarray:
    stamps = stamps_of(result.prepared.grid.clock)
    measured = np.outer(
        (stamps >= earlier.first) & (stamps <= earlier.last),
        [name in earlier.units for name in _columns(result)],
    )
    measured[cells["row"], cells["column"]] = False
    return measured


def _formerly_measured(result: "Result", earlier: PreviousRun, cells: pd.DataFrame) -> pd.DataFrame:
    rows, columns = np.nonzero(_was_measured(result, earlier, cells) & (result.flag_codes > 0))
    return pd.DataFrame({"row": rows, "column": columns, "flag": "measured"})


def _revisions(result: "Result", earlier: PreviousRun, cells: pd.DataFrame) -> list[str]:
    """Warnings of what cannot be listed cell by cell."""
    stamps = stamps_of(result.prepared.grid.clock)
    if stamps[0] > earlier.first or stamps[-1] < earlier.last:
        return [
            f"This record lacks part of the time of {earlier.path.name}, which is not compared."
        ]
    readings = result.all_rows(result.prepared.record.values)
    sums = checksums(stamps, readings, _was_measured(result, earlier, cells) & ~np.isnan(readings))
    now = dict(zip(_columns(result), sums, strict=True))
    revised = [name for name, issued in earlier.measured.items() if now.get(name) != issued]
    text = f"Measurements of {listing(revised)} were altered or removed since {earlier.path.name}."
    return [text] if revised else []


def _compared(result: "Result", cells: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """For each cell, what has changed (empty for nothing), and whether its estimate is kept."""
    place = cells["row"].to_numpy(int), cells["column"].to_numpy(int)
    was, now = cells["flag"].to_numpy(), np.array(FLAG_NAMES, object)[result.flag_codes[place]]
    on_grid, filled_arrays = result.prepared.grid.on_grid, result.filled_arrays
    reasons = np.append(filled_arrays.runs["reason"].to_numpy(object), "")
    reason = pd.Series(reasons[filled_arrays.run_of(np.searchsorted(on_grid, place[0]), place[1])])
    barred = reason.str.contains("^vetoed|is not filled$").to_numpy(bool) & (now == "missing")
    arrived, estimated = np.isin(now, ("measured", "suspect")), was == "filled"
    kept = estimated & ~arrived & ~barred & np.isin(place[0], on_grid)
    lower, upper = (
        result.all_rows(each)[place] for each in (filled_arrays.lower, filled_arrays.upper)
    )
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


def _with_kept(result: "Result", kept: pd.DataFrame) -> FilledArrays:
    filled_arrays = result.filled_arrays
    rows = np.searchsorted(result.prepared.grid.on_grid, kept["row"].to_numpy(int))
    place = rows, kept["column"].to_numpy(int)
    values, lower, upper = (
        each.copy() for each in (filled_arrays.values, filled_arrays.lower, filled_arrays.upper)
    )
    flags = filled_arrays.flags.copy()
    values[place], lower[place], upper[place] = kept[NUMBERS].to_numpy(float).T
    flags[place] = Flag.FILLED
    codes, methods = pd.factorize(kept["method"])
    issued_by = np.full(flags.shape, -1, dtype=np.int32)
    issued_by[place] = codes

    def draws(count: int, seed: int) -> list[Floats]:
        drawn = filled_arrays.draws(count, seed)
        for each in drawn:
            each[place] = values[place] + np.nan_to_num(each[place] - filled_arrays.values[place])
        return drawn

    runs = _split_runs(filled_arrays, issued_by, np.asarray(methods, dtype=object))
    return replace(
        filled_arrays, values=values, lower=lower, upper=upper, flags=flags, runs=runs, draws=draws
    )


def _split_runs(
    filled_arrays: FilledArrays, issued_by: np.ndarray, methods: np.ndarray
) -> pd.DataFrame:
    """The runs, cut where kept cells begin and end. `issued_by` is −1 for the other cells."""
    runs = filled_arrays.runs
    channel, start, stop = runs[["channel", "start", "stop"]].to_numpy(int).T
    gaps = Gaps(channel, start, stop, start == 0, stop == len(issued_by))
    codes, rows = issued_by[gaps.cells], gaps.cells[0]
    opens = np.flatnonzero(
        (np.diff(gaps.owner, prepend=-1) != 0) | (np.diff(codes, prepend=-2) != 0)
    )
    table = runs.iloc[gaps.owner[opens]].reset_index(drop=True)
    table["start"], table["stop"] = rows[opens], rows[opens] + np.diff(opens, append=len(rows))
    kept = codes[opens] >= 0
    table.loc[kept, "method"] = methods[codes[opens][kept]]
    table.loc[kept, "reason"], table.loc[kept, "flag"] = KEPT, int(Flag.FILLED)
    return table


def _change_table(result: "Result", cells: pd.DataFrame, change: np.ndarray) -> pd.DataFrame:
    rows, columns = cells["row"].to_numpy(int), cells["column"].to_numpy(int)
    return pd.DataFrame(
        {
            "time": result.times[rows],
            "channel": np.array(list(_columns(result)))[columns],
            "change": change,
            "flag": np.array(FLAG_NAMES)[result.flag_codes[rows, columns]],
            "value": result.values[rows, columns],
            "issued_flag": cells["flag"].to_numpy(str),
            **{f"issued_{name}": cells[name].to_numpy(float) for name in NUMBERS},
        }
    )
