"""Put readings, estimates, flags and reasons together."""

import numpy as np
import pandas as pd

from gapmend.engine.draws import Sampler
from gapmend.engine.estimates import Estimates, estimate
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.findings import cautions
from gapmend.engine.policy import Policy, Texts, no_texts, refusals
from gapmend.record.gaps import LONGEST_SHORT_GAP, GapKind, Gaps
from gapmend.record.record import Flag, Record
from gapmend.rehearsal.blend import SCORES, Blend
from gapmend.screening.cleaning import Cleaned, clean
from gapmend.screening.outliers import Verdict
from gapmend.support.arrays import Bools, Floats, Ints

SUSPICIONS = {
    Verdict.SPIKE: "a spike",
    Verdict.WILD: "far outside the channel's range",
    Verdict.STUCK: "stuck at one value",
    Verdict.OUT_OF_BOUNDS: "outside the channel's bounds",
    Verdict.EXCLUDED: "excluded",
}
DISPUTED = (
    "the fill depends on whether the suspect readings beside it are real; "
    "confirm or exclude them in the site file"
)
TOO_WIDE = "the interval is wider than the tolerance of ±{:g}"
REPLACES = "replaces a suspect reading: "
KIND_NAMES = np.array([kind.name.lower() for kind in GapKind], dtype=object)


def _second_thoughts(record: Record, cleaned: Cleaned, found: Estimates) -> Texts:
    """Why a gap that was allowed should stay unfilled after all; empty if it should not."""
    gaps = found.gaps
    reasons = no_texts(len(gaps))
    verdicts, readings = cleaned.verdicts[gaps.cells], record.values[gaps.cells]
    lost = gaps.total(np.isnan(readings))
    # With them, the fill would pass through the suspect readings. That matters if they lie
    # outside the interval, and only a short gap or a gross error settles which fill is right.
    disputed = (readings < found.lower) | (readings > found.upper)
    spiked = gaps.total(disputed & (verdicts == Verdict.SPIKE)) > 0
    stuck = gaps.total(disputed & (verdicts == Verdict.STUCK)) > 0
    reasons[(spiked & (lost > LONGEST_SHORT_GAP)) | (stuck & (lost > 0))] = DISPUTED
    widest = gaps.largest(np.maximum(found.upper - found.value, found.value - found.lower))
    for column, channel in enumerate(record.channels):
        if channel.tolerance is not None:
            reasons[(gaps.channel == column) & (widest > channel.tolerance)] = TOO_WIDE.format(
                channel.tolerance
            )
    return reasons


def _suspicions(record: Record, cleaned: Cleaned, runs: Gaps) -> Texts:
    """Why the first reading of each run is suspect."""
    names = np.array([SUSPICIONS.get(verdict, "") for verdict in Verdict], dtype=object)
    verdicts = cleaned.verdicts[runs.start, runs.channel]
    texts = names[verdicts]
    for ruling in record.rulings:
        if ruling.action == "exclude":
            inside = (runs.start >= ruling.start) & (runs.start < ruling.stop)
            texts[inside & (runs.channel == ruling.channel)] = f"excluded: {ruling.reason}"
    return texts


def _run_table(
    record: Record, cleaned: Cleaned, flags: Ints, notes: pd.DataFrame, gaps: Gaps
) -> pd.DataFrame:
    """Split each gap's row of `notes` where suspect readings interrupt it."""
    keys = gaps.channel * len(record) + gaps.start
    classes = [Verdict.SOUND, *np.unique(cleaned.verdicts[cleaned.verdicts > 0])]
    tables = []
    for verdict in classes:
        runs = Gaps.of((cleaned.verdicts == verdict) & ~cleaned.record.known, record.bounds)
        parent = np.searchsorted(keys, runs.channel * len(record) + runs.start, side="right") - 1
        flag = flags[runs.start, runs.channel]
        table = notes.iloc[parent].reset_index(drop=True)
        if verdict != Verdict.SOUND:
            why, replaced = _suspicions(record, cleaned, runs), flag == Flag.FILLED
            table["reason"] = np.where(replaced, REPLACES + why, why)
            table.loc[~replaced, ["method", "warning"]] = ""
        place = {"channel": runs.channel, "start": runs.start, "stop": runs.stop, "flag": flag}
        tables.append(pd.concat([pd.DataFrame(place), table], axis=1))
    if len(tables) == 1:
        return tables[0]
    return pd.concat(tables).sort_values(["channel", "start"], ignore_index=True)


def _score_table(scores: Floats, columns: Ints, name: str, labels: np.ndarray) -> pd.DataFrame:
    channel, place = np.nonzero(scores[..., 0])
    table = pd.DataFrame(scores[channel, place], columns=list(SCORES)).astype({"cells": int})
    table.insert(0, name, labels[place])
    table.insert(0, "channel", columns[channel])
    return table


def _record_warnings(cleaned: Cleaned, blend: Blend, unchecked: Bools) -> list[str]:
    warnings = [f"A candidate was left out. {failure}" for failure in blend.failures]
    if unchecked.any():
        warnings.append(
            f"The intervals of {unchecked.sum():,} filled gap(s) are cautious guesses: the record "
            "is too short, or holds too little like them, to check them."
        )
    if cleaned.unexplained:
        warnings.append(
            f"The level jumps in {', '.join(cleaned.unexplained)}. The jumps are kept in the data, "
            "and were left out of the fit. Declare any that you know of as events in the site file."
        )
    return warnings


def fill_gaps(
    record: Record, policy: Policy, blend: Blend, columns: Ints, longest_gap: int
) -> FilledArrays:
    """Fill what `policy` allows, with `blend` for the channels in `columns`."""
    cleaned = clean(record)
    gaps = Gaps.of(~cleaned.record.known, record.bounds)
    reason = refusals(record, gaps, policy, longest_gap)
    open_cells = ~cleaned.record.known if policy.replace_suspects else ~record.known
    tried = np.flatnonzero((reason == "") & (gaps.total(open_cells[gaps.cells]) > 0))
    found = estimate(cleaned, gaps[tried], blend, columns, policy.level)
    doubts = _second_thoughts(record, cleaned, found)
    kept = doubts == ""
    method, warning = no_texts(len(gaps)), no_texts(len(gaps))
    reason[tried] = np.where(kept, found.remark, doubts)
    method[tried[kept]] = found.method[kept]
    warning[tried[kept]] = cautions(record, cleaned, found, blend, columns)[kept]

    flags = np.where(cleaned.verdicts > 0, np.int8(Flag.SUSPECT), np.int8(Flag.MEASURED))
    flags[~record.known] = Flag.MISSING
    written = kept[found.gaps.owner] & open_cells[found.gaps.cells]
    cells = tuple(index[written] for index in found.gaps.cells)
    flags[cells] = Flag.FILLED
    values, lower, upper = (record.values.copy() for _ in range(3))
    for array, amounts in ((values, found.value), (lower, found.lower), (upper, found.upper)):
        array[cells] = amounts[written]
    kinds = KIND_NAMES[gaps.kinds(cleaned.record.known)]
    texts = {"kind": kinds, "method": method, "reason": reason, "warning": warning}
    return FilledArrays(
        values,
        lower,
        upper,
        flags,
        runs=_run_table(record, cleaned, flags, pd.DataFrame(texts, dtype=object), gaps),
        rehearsal=_score_table(blend.scores, columns, "kind", KIND_NAMES),
        by_length=_score_table(blend.scores_by_length, columns, "steps", 2 ** np.arange(48)),
        warnings=tuple(_record_warnings(cleaned, blend, kept & ~found.checked)),
        draws=Sampler(cleaned, found, written, values, blend, columns, policy.level),
    )
