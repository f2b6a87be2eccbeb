"""Check the figures that an engineer signs, on the measured slow records.

    python benchmarks/figures.py --data FOLDER [--only NAME] [--seeds 0 1 2] [--parts movement ...]

    movement  Cleveland Corral's movement in 2011, with its yearly resets declared in both ways
    coverage  readings are hidden, and each figure that rests on a hidden one is compared with that
              of the whole record: how often does the 90% interval hold it?
    offsets   a channel is re-zeroed by a known amount, between two readings or inside a gap: how
              often does the estimated offset's interval hold it?

"short" hides single readings and outages of up to a record's shortest usual length, and "long"
outages of its usual lengths. A figure is scored only if the whole record gives it from
measurements alone. Each record counts equally in "all".
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scorecard import hide_runs

import gapmend

MOST_ROWS = 12_000
# For each record, what stands for a day and a month: a short period and a long one.
PERIODS = {
    "cleveland-corral": ("7D", "month"),
    "houston-gnss": ("7D", "month"),
    "swiss-groundwater": ("7D", "month"),
    "etth1": ("1D", "month"),
    "glacier-gnss": ("3h", "1D"),
    "kabasan-failure": ("1min", "10min"),
}
RESET = {"channels": ["ext_*", "rain_cum_mm"], "reason": "the yearly reset"}
RECURRING = {"event": [RESET | {"time": "2007-10-01", "every": "year"}]}
EVENTS_PER_CHANNEL = 8


def movement(folder: Path) -> pd.DataFrame:
    separate = {"event": [RESET | {"time": f"{year}-10-01"} for year in range(2007, 2017)]}
    rows = {}
    for name, site in {"recurring": RECURRING, "separate": separate, "undeclared": None}.items():
        result = gapmend.fill(folder / "cleveland-corral.parquet", site=site)
        years = result.aggregate("year", "change").set_index(["channel", "time"])
        own = result.between("2011-01", "2011-12").channels.set_index("channel")
        rows[name, "aggregate"] = years.loc[
            ("ext_toe_E5_cm", "2011-01-01"), "value":"upper"
        ].tolist()
        rows[name, "net change"] = own.loc["ext_toe_E5_cm"].filter(like="net_change").tolist()
    return pd.DataFrame(rows, ["cm", "lower", "upper"]).T


def records(folder: Path, only: str) -> Iterator[tuple[str, pd.DataFrame, dict]]:
    for name, spec in json.loads((folder / "cases.json").read_text()).items():
        if name in PERIODS and only in name:
            truth = pd.read_parquet(folder / f"{name}.parquet").set_index("time").astype(float)
            yield name, truth.iloc[: spec.get("rows")].iloc[-MOST_ROWS:], spec


def hidden(shape: tuple[int, int], outage: list[int], loss: str, seed: int) -> np.ndarray:
    rng, lengths = np.random.RandomState(seed), (2, outage[0] + 1) if loss == "short" else outage
    labels = (rng.random_sample(shape) < 0.05 * (loss == "short")).astype(int)
    for channel in range(shape[1]):
        hide_runs(labels[:, channel], 2, 0.1, lengths, rng)
    hide_runs(labels, 3, 0.04, lengths, rng)
    return labels > 0


def figures(result: gapmend.Result, periods: tuple[str, str]) -> dict[str, pd.DataFrame]:
    short, long = periods
    asked = {"short mean": (short, "mean"), "long mean": (long, "mean")}
    asked |= {"short rate": (short, "rate"), "long rate": (long, "rate"), "max": (long, "max")}
    return {name: result.aggregate(*each) for name, each in asked.items()}


def held(truth: pd.DataFrame, found: pd.DataFrame, unscored: list[str]) -> pd.Series:
    """For each figure that rests on an estimate. A jump that is not declared widens both tables."""
    exact = (truth["upper"] == truth["lower"]) & ~truth["channel"].isin(unscored)
    width, slack = found["upper"] - found["lower"], 1e-9 * truth["value"].abs()
    inside = (found["lower"] - slack <= truth["value"]) & (truth["value"] <= found["upper"] + slack)
    return inside[exact & (width > 0) & np.isfinite(width) & ~found["note"].str.contains("jump")]


def fills(folder: Path, only: str, seeds: list[int]) -> Iterator[tuple]:
    for name, truth, spec in records(folder, only):
        site = RECURRING if name == "cleveland-corral" else None
        whole = gapmend.fill(truth, "linear", site=site)
        for loss in ("short", "long"):
            for seed in seeds:
                gappy = truth.mask(hidden(truth.shape, spec["outage"], loss, seed))
                yield name, loss, spec, whole, gapmend.fill(gappy, seed=seed, site=site)


def coverage(cases: Iterator[tuple]) -> pd.DataFrame:
    rows = []
    for name, loss, spec, whole, result in cases:
        truths, found = (figures(each, PERIODS[name]) for each in (whole, result))
        for figure, truth in truths.items():
            inside = held(truth, found[figure], spec.get("unscored", []))
            rows.append((loss, name, figure, inside.sum(), len(inside)))
        cells = ((result.flags == "filled") & (whole.flags == "measured")).to_numpy()
        inside = ((result.lower <= whole.data) & (whole.data <= result.upper)).to_numpy()
        rows.append((loss, name, "cells", inside[cells].sum(), cells.sum()))
    return shares(rows, ["gaps", "record", "figure"])


def offsets(folder: Path, only: str, seeds: list[int]) -> pd.DataFrame:
    rows = []
    for name, truth, spec in records(folder, only):
        truth = truth.drop(columns=spec.get("unscored", []))
        for where, length in {"between readings": 0, "in a gap": spec["outage"][1]}.items():
            for seed in seeds:
                data, events = rezeroed(truth, length, np.random.RandomState(seed))
                found = gapmend.fill(data, "linear", site={"event": events}).offsets
                found = found.groupby("reason")[["lower", "upper"]].sum()
                planted = found.index.astype(float)
                inside = (found["lower"] <= planted) & (planted <= found["upper"])
                rows.append(("", name, where, inside.sum(), len(inside)))
    return shares(rows, ["", "record", "event"])


def rezeroed(
    truth: pd.DataFrame, length: int, rng: np.random.RandomState
) -> tuple[pd.DataFrame, list[dict]]:
    """Each event's reason is its true offset."""
    data, events, stretch = truth.copy(), [], len(truth) // EVENTS_PER_CHANNEL
    for column, name in enumerate(truth):
        for row in np.arange(EVENTS_PER_CHANNEL) * stretch + rng.randint(20, stretch - length - 20):
            size, at = float(rng.normal() * truth[name].std()), row + rng.randint(length + 1)
            data.iloc[at:, column] += size
            data.iloc[row : row + length, column] = np.nan
            time = truth.index[at]
            time = time.to_pydatetime() if isinstance(time, pd.Timestamp) else float(time)
            events.append({"channels": name, "time": time, "reason": repr(size)})
    return data, events


def shares(rows: list[tuple], keys: list[str]) -> pd.DataFrame:
    sums = pd.DataFrame(rows, columns=[*keys, "held", "count"]).groupby(keys, sort=False).sum()
    table = (100 * sums["held"] / sums["count"]).unstack(sort=False)
    for group, own in table.groupby(level=0, sort=False):
        table.loc[(group, "all"), :] = own.mean()
    table.loc[("", "number scored"), :] = sums["count"].groupby(keys[2]).sum()
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", default="", help="part of a record's name")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--parts", nargs="+", default=["movement", "coverage", "offsets"])
    given = parser.parse_args()
    warnings.simplefilter("ignore", gapmend.FindingsWarning)
    parts = {
        "movement": lambda: movement(given.data),
        "coverage": lambda: coverage(fills(given.data, given.only, given.seeds)),
        "offsets": lambda: offsets(given.data, given.only, given.seeds),
    }
    for name in given.parts:
        print(f"\n{name}\n{parts[name]().round(1).to_string()}", flush=True)


if __name__ == "__main__":
    main()
