"""Fill a record's gaps with a fitted blend: put readings, estimates, flags and reasons together."""

import numpy as np
import pandas as pd

from gapmend.engine.draws import Sampler
from gapmend.engine.estimates import Estimates, estimate
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.findings import gap_checks
from gapmend.engine.gap_table import KIND_NAMES, in_gap_order, revise, rows_holding, unfilled_table
from gapmend.engine.policy import Policy, refusals
from gapmend.record.codes import Code, Finding, Reason
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps
from gapmend.record.record import Flag, Record
from gapmend.rehearsal.blend import SCORES, Blend
from gapmend.screening.cleaning import Cleaned, clean
from gapmend.support.arrays import Floats, Ints, Texts, no_texts


def fill_gaps(
    record: Record, policy: Policy, blend: Blend, columns: Ints, longest_gap: int, drivers: bool
) -> FilledArrays:
    """Fill what `policy` allows, with `blend` for the channels in `columns`.

    With `drivers`, those of each long gap join the blend.
    """
    cleaned = clean(record)
    gaps = Gaps.of(~cleaned.record.known, record.bounds)
    reason, detail = refusals(record, gaps, policy, longest_gap)
    open_cells = ~cleaned.record.known if policy.replace_suspects else ~record.known
    tried = np.flatnonzero((reason == Reason.NONE) & (gaps.total(open_cells[gaps.cells]) > 0))
    found = estimate(cleaned, gaps[tried], blend, columns, policy.level, drivers)
    reason[tried], detail[tried] = _withdrawals(record, cleaned, found)
    kept = reason[tried] == Reason.NONE
    method, checks = no_texts(len(gaps)), np.zeros(len(gaps), dtype=np.int64)
    method[tried[kept]] = found.method[kept]
    checks[tried[kept]] = gap_checks(record, cleaned, found, blend, columns)[kept]
    table = unfilled_table(gaps, gaps.kinds(cleaned.record.known), reason, detail)
    table = table.assign(method=pd.Series(method, dtype=object), checks=checks)

    flags = np.maximum(
        (cleaned.verdicts > 0) * np.int8(Flag.SUSPECT), ~record.known * np.int8(Flag.MISSING)
    )
    written = kept[found.gaps.owner] & open_cells[found.gaps.cells]
    cells = tuple(index[written] for index in found.gaps.cells)
    flags[cells] = Flag.FILLED
    values, lower, upper = (record.values.copy() for _ in range(3))
    for array, amounts in ((values, found.value), (lower, found.lower), (upper, found.upper)):
        array[cells] = amounts[written]
    failures = (f"The fill was made without one method. {failure}" for failure in blend.failures)
    return FilledArrays(
        values,
        lower,
        upper,
        flags,
        gap_table=_split_at_suspects(record, cleaned, flags, table),
        rehearsal=_score_table(blend.scores, columns, "kind", KIND_NAMES),
        by_length=_score_table(blend.scores_by_length, columns, "steps", 2 ** np.arange(48)),
        findings=(*(Finding(Code.METHOD_FAILED, each, 1) for each in failures), *cleaned.jumps),
        draws=Sampler(cleaned, found, written, values, blend, columns, policy.level),
    )


def _withdrawals(record: Record, cleaned: Cleaned, found: Estimates) -> tuple[Ints, Texts]:
    """Why a gap that was allowed should stay unfilled after all, or else the remark on its fill."""
    gaps = found.gaps
    reason, detail = np.zeros(len(gaps), dtype=np.int64), found.remark.copy()
    verdicts, readings = cleaned.verdicts[gaps.cells], record.values[gaps.cells]
    lost = gaps.total(np.isnan(readings))
    # With them, the fill would pass through the suspect readings. That matters if they lie
    # outside the interval, and only a short gap or a gross error settles which fill is right.
    disputed = (readings < found.lower) | (readings > found.upper)
    spiked = gaps.total(disputed & (verdicts == Reason.SPIKE)) > 0
    stuck = gaps.total(disputed & (verdicts == Reason.STUCK)) > 0
    own = (spiked & (lost > LONGEST_SHORT_GAP)) | (stuck & (lost > 0))
    reason[own], detail[own] = Reason.DISPUTED, ""
    widest = gaps.largest(np.maximum(found.upper - found.value, found.value - found.lower))
    for column, channel in enumerate(record.channels):
        if channel.tolerance is not None:
            own = (gaps.channel == column) & (widest > channel.tolerance)
            reason[own], detail[own] = Reason.OVER_TOLERANCE, f"{channel.tolerance:g}"
    return reason, detail


def _split_at_suspects(
    record: Record, cleaned: Cleaned, flags: Ints, gap_table: pd.DataFrame
) -> pd.DataFrame:
    """Give each run of suspect readings in a gap a row of its own."""
    if not cleaned.verdicts.any():
        return gap_table.assign(flag=flags[gap_table["start"], gap_table["channel"]])
    tables = []
    for verdict in [Reason.NONE, *np.unique(cleaned.verdicts[cleaned.verdicts > 0])]:
        runs = Gaps.of((cleaned.verdicts == verdict) & ~cleaned.record.known, record.bounds)
        flag = flags[runs.start, runs.channel]
        table = gap_table.iloc[rows_holding(gap_table, runs.start, runs.channel)]
        table = table.assign(start=runs.start, stop=runs.stop, flag=flag).reset_index(drop=True)
        if verdict != Reason.NONE:
            revise(table, table.index, reason=int(verdict), detail="")
            revise(table, flag != Flag.FILLED, method="", checks=0)
        for ruling in record.rulings if verdict == Reason.EXCLUDED else ():
            if ruling.action == "exclude":
                own = (runs.start >= ruling.start) & (runs.start < ruling.stop)
                own &= runs.channel == ruling.channel
                revise(table, own, reason=ruling.fault, detail=ruling.reason)
        tables.append(table)
    return in_gap_order(tables) if len(tables) > 1 else tables[0]


def _score_table(scores: Floats, columns: Ints, name: str, labels: np.ndarray) -> pd.DataFrame:
    channel, place = np.nonzero(scores[..., 0])
    table = pd.DataFrame(scores[channel, place], columns=list(SCORES)).astype({"cells": int})
    table.insert(0, name, labels[place])
    table.insert(0, "channel", columns[channel])
    return table.sort_values("channel", kind="stable", ignore_index=True)
