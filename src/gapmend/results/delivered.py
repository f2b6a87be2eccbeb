"""What rehearsal says of the cells that were really filled, at the level that was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from gapmend.record.gaps import LONGEST_SHORT_GAP
from gapmend.record.record import Flag
from gapmend.rehearsal.blend import COVERAGES, SCORED_LEVEL
from gapmend.rehearsal.likeness import LIKENESS
from gapmend.results.filled_record import FilledRecord
from gapmend.support.arrays import Floats

SORT_OF_GAP = ["channel", "kind", "steps"]
AMOUNTS = ["error", "linear_error", "coverage"]


def filled_cells(filled: FilledRecord) -> "pd.Series[int]":
    """How many, by channel, kind of gap, and its length rounded up to 1, 2, 4, … steps."""
    table = filled.arrays.gap_table
    own = np.flatnonzero(table["flag"] == Flag.FILLED)
    channel, here = table["channel"].to_numpy(int)[own], filled.gap_steps[own]
    length = here if filled.spans is None else filled.spans["steps"].to_numpy(int)[own]
    steps = 2 ** np.ceil(np.log2(length)).astype(np.int64)
    sorts = [channel, table["kind"].to_numpy(object)[own], steps]
    return pd.Series(here).groupby(sorts).sum().rename_axis(SORT_OF_GAP)


def at_level(scores: pd.DataFrame, level: float) -> pd.DataFrame:
    """A table of rehearsed scores with one `coverage`, and the `level` that it is for."""
    levels = np.array([0, *COVERAGES.values(), 1])
    shares = [np.interp(level, levels, unit) for unit in np.eye(len(levels))]
    known = scores[list(COVERAGES)].to_numpy(float)
    coverage = known @ shares[1:-1] + shares[-1]
    if (np.isnan(coverage) & scores["coverage"].notna()).any():  # a model of format 1
        coverage, level = scores["coverage"].to_numpy(), SCORED_LEVEL
    plain = scores.drop(columns=[name for name in (*COVERAGES, *LIKENESS) if name != "coverage"])
    return plain.assign(coverage=coverage, level=level)


def delivered_scores(
    cells: "pd.Series[int]", by_kind: pd.DataFrame, by_length: pd.DataFrame
) -> pd.DataFrame:
    """For each row of `filled_cells`, the scores of gaps like its own; NaN if none was rehearsed.

    Rehearsal is scored by length and by kind. So those of the nearest length are scaled by how
    this kind fared among all kinds of gap that may be so long.
    """
    table = cells.rename("cells").reset_index()
    amounts = np.full((len(table), len(AMOUNTS)), np.nan)
    kinds, lengths = (dict(list(each.groupby("channel"))) for each in (by_kind, by_length))
    for channel, wanted in table[table["channel"].isin(kinds)].groupby("channel"):
        own, rehearsed = kinds[channel], lengths[channel]["steps"].to_numpy(int)
        scores, nearest = own[AMOUNTS].to_numpy(), lengths[channel][AMOUNTS].to_numpy()
        kind, weights = own["kind"].to_numpy(object), own["cells"].to_numpy()
        for row, name, steps in zip(wanted.index, wanted["kind"], wanted["steps"], strict=True):
            if name in kind and steps <= 2 * max(rehearsed.max(), LONGEST_SHORT_GAP):
                peers, mine = (kind == "short") == (name == "short"), scores[kind == name][0]
                usual = np.average(scores[peers], axis=0, weights=weights[peers])
                like = nearest[np.abs(np.log(rehearsed / steps)).argmin()]
                scaled = like * mine / np.where(usual > 0, usual, np.nan)
                amounts[row] = np.where(np.isnan(scaled), mine, scaled)
    table[AMOUNTS] = amounts
    return table.assign(coverage=table["coverage"].clip(upper=1))


def mean_scores(table: pd.DataFrame, names: Sequence[str]) -> Floats:
    """Over the cells that have them."""
    known = table.dropna(subset=list(names))
    if known.empty:
        return np.full(len(names), np.nan)
    return np.asarray(np.average(known[list(names)], axis=0, weights=known["cells"]))


@dataclass(frozen=True)
class Pooled:
    """Scores of several channels together."""

    ratio: float  # of the error to a straight line's: a geometric mean over cells
    coverage: float
    rehearsed: float  # the share of the cells that these figures are for

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        errors = table[["error", "linear_error"]].to_numpy(float)
        errors = np.maximum(errors, 1e-2 * errors.max(axis=1, keepdims=True) + 1e-300)
        table = table.assign(log=np.log(errors[:, 0] / errors[:, 1]))
        (log,), (coverage,) = (mean_scores(table, [name]) for name in ("log", "coverage"))
        rehearsed = table["cells"][table["log"].notna()].sum() / max(table["cells"].sum(), 1)
        return cls(float(np.exp(log)), float(coverage), float(rehearsed))
