"""Scores pooled over channels and repeats, and the method to recommend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

RATIOS = ["relative_mae", "relative_rmse", "relative_median_error"]
SHARES = ["coverage", "fallback", "unfilled"]
COSTS = ["epochs", "best_epoch", "seconds", "cpu_seconds"]
OWN_UNITS = ["mae", "mse", "rmse", "r2", "median_error", "width"]
KINDS = {
    "short": "Gaps of 1 to 3 steps",
    "block": "Longer gaps, while other channels go on",
    "blackout": "Longer gaps of every channel",
    "edge": "Gaps at either end",
}
WORTHWHILE = 0.97  # of linear's error; a smaller gain is not worth a model
ENOUGH_CELLS = 100
NOTABLE_FALLBACK = 0.01


def pooled(scores: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Channels in any units as one row for each group, weighted by their hidden readings.

    Ratios to linear are averaged geometrically, so that halving and doubling cancel.
    """
    done = scores[scores["failure"] == ""]
    keys, cells = [done[name] for name in by], done["cells"].astype(float)
    amounts = pd.concat([done[RATIOS].apply(np.log), done[[*SHARES, *COSTS]]], axis=1)
    totals = amounts.mul(cells, axis=0).groupby(keys, sort=False).sum(min_count=1)
    counts = cells.groupby(keys, sort=False).sum()
    means = totals.div(counts, axis=0)
    means[RATIOS] = np.exp(means[RATIOS])
    return means.assign(cells=counts).reset_index()


def over_repeats(table: pd.DataFrame, by: Sequence[str], columns: Sequence[str]) -> pd.DataFrame:
    """Each column's mean and, as `<column>_sd`, its standard deviation over the repeats."""
    groups = table[[*by, *columns]].groupby(list(by), sort=False)
    return groups.mean().join(groups.std().add_suffix("_sd")).reset_index()


def standings(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each pattern, rate and method, the best method first."""
    by = ["pattern", "rate", "method"]
    table = over_repeats(pooled(scores, [*by, "repeat"]), by, [*RATIOS, *SHARES, *COSTS])
    trial = table.groupby(by[:2], sort=False).ngroup()
    return table.iloc[np.lexsort((table["relative_mae"], trial))].reset_index(drop=True)


def by_channel(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each channel, pattern, rate and method, in the channel's own unit."""
    by = ["channel", "unit", "pattern", "rate", "method"]
    return over_repeats(scores[scores["failure"] == ""], by, [*OWN_UNITS, *RATIOS, *SHARES])


@dataclass(frozen=True)
class Advice:
    """The method for one kind of gap."""

    kind: str
    method: str
    relative_mae: float
    fallback: float
    cells: int  # the hidden readings that it rests on
    rivals: tuple[str, ...]  # which beat it in some repeat

    def __str__(self) -> str:
        text = f"{KINDS[self.kind]}: {self.method}"
        if self.method == "linear":
            text += ". No method was clearly better than a straight line."
        else:
            text += f", with {self.relative_mae:.2g} times the error of a straight line."
        if self.cells < ENOUGH_CELLS:
            text += f" That rests on only {self.cells} hidden readings."
        if self.fallback >= NOTABLE_FALLBACK:
            text += f" A straight line stood in for {self.fallback:.0%} of its fills."
        if self.rivals:
            text += f" In some repeat it lost to {' and '.join(self.rivals)}."
        return text


def recommend(by_kind: pd.DataFrame) -> list[Advice]:
    """For each kind of gap, the lowest error among the methods that never failed."""
    failed = by_kind.loc[by_kind["failure"] != "", "method"]
    sound = by_kind[~by_kind["method"].isin(failed)]
    advice = []
    for kind in KINDS:
        own = sound[sound["kind"] == kind]
        if own.empty:
            continue
        overall = pooled(own, ["method"]).set_index("method").sort_values("relative_mae")
        method, best = str(overall.index[0]), overall.iloc[0]
        cells = int(best["cells"])
        if best["relative_mae"] > WORTHWHILE:
            advice.append(Advice(kind, "linear", 1.0, 0.0, cells, ()))
            continue
        repeats = pooled(own, ["repeat", "method"]).sort_values("relative_mae")
        winners = repeats.drop_duplicates("repeat")["method"]
        rivals = tuple(name for name in winners.unique() if name != method)
        advice.append(Advice(kind, method, best["relative_mae"], best["fallback"], cells, rivals))
    return advice
