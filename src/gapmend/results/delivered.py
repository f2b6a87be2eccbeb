"""What rehearsal says of the cells that were really filled, at the level that was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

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
    kind, kinds = pd.factorize(table["kind"])
    shape = len(filled.channels), len(kinds) + 1, 64
    sort = np.ravel_multi_index((channel, kind[own], np.ceil(np.log2(length)).astype(int)), shape)
    found = np.flatnonzero(cells := np.bincount(sort, here).astype(np.int64))
    channel, kind, octave = np.unravel_index(found, shape)
    sorts = [channel, np.asarray(kinds, dtype=object)[kind], 2**octave]
    return pd.Series(cells[found], pd.MultiIndex.from_arrays(sorts, names=SORT_OF_GAP)).sort_index()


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
    kinds, lengths = _by_channel(by_kind, "kind"), _by_channel(by_length, "steps")
    for row, (channel, name, steps) in enumerate(cells.index):
        if channel not in kinds:
            continue
        (kind, weights, scores), (rehearsed, _, nearest) = kinds[channel], lengths[channel]
        if name in kind and steps <= 2 * max(rehearsed.max(), LONGEST_SHORT_GAP):
            peers, mine = (kind == "short") == (name == "short"), scores[kind == name][0]
            usual = np.average(scores[peers], axis=0, weights=weights[peers])
            like = nearest[np.abs(np.log(rehearsed / steps)).argmin()]
            scaled = like * mine / np.where(usual > 0, usual, np.nan)
            amounts[row] = np.where(np.isnan(scaled), mine, scaled)
    table[AMOUNTS] = amounts
    return table.assign(coverage=table["coverage"].clip(upper=1))


def _by_channel(scores: pd.DataFrame, label: str) -> dict[Any, list[np.ndarray]]:
    """Each channel's labels, cells and `AMOUNTS`."""
    columns = [scores[names].to_numpy() for names in (label, "cells", AMOUNTS)]
    groups = scores.groupby("channel").indices
    return {channel: [each[rows] for each in columns] for channel, rows in groups.items()}


def mean_scores(table: pd.DataFrame, names: Sequence[str]) -> Floats:
    """Over the cells that have them."""
    scores = np.column_stack([table[name].to_numpy(float) for name in names])
    if not (known := ~np.isnan(scores).any(axis=1)).any():
        return np.full(len(names), np.nan)
    return np.asarray(np.average(scores[known], axis=0, weights=table["cells"].to_numpy()[known]))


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
