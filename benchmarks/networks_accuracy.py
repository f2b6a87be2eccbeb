"""The networks' default fills of slow measured records, over linear interpolation's error.

    python benchmarks/networks_accuracy.py DATA [--methods saits hybrid]

DATA is a folder of Parquet records. Each loses 10% of its single readings, 10% in outages of one
channel and 4% in outages of all. The figure is the MAE over linear's, as a geometric mean over
channels and records. A cell that is left missing counts as linear.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

import gapmend

LONGEST_OUTAGE = {
    "cleveland-corral": 30,
    "etth1": 96,
    "glacier-gnss": 30,
    "houston-gnss": 30,
    "kabasan-failure": 96,
    "swiss-groundwater": 60,
}
MOST_ROWS = 24_600  # the Kabasan slope fails just after
KINDS = ("points", "one channel", "all channels")


def losses(shape, longest, rng):
    """The kind of each lost cell, as its place in `KINDS`; −1 where nothing is lost."""
    kind = np.where(rng.random(shape) < 0.1, 0, -1)
    for rows, label, share in [*((column, 1, 0.1) for column in kind.T), (kind, 2, 0.04)]:
        for length in rng.integers(5, longest, round(2 * share * len(kind) / (longest + 5))):
            start = rng.integers(1, len(kind) - length - 1)
            rows[start : start + length] = label
    return kind


def score(path, method):
    truth = pd.read_parquet(path).set_index("time").astype(float).iloc[:MOST_ROWS]
    kind = losses(truth.shape, LONGEST_OUTAGE[path.stem], np.random.default_rng(0))
    gappy, started = truth.mask(kind >= 0), time.process_time()
    result = gapmend.fill(gappy, method)
    row = {"cpu seconds": time.process_time() - started}
    linear = gappy.interpolate(limit_area="inside")
    scored = (kind >= 0) & (linear - truth).notna() & ~truth.columns.str.startswith("rain")
    for label, name in enumerate(KINDS):
        ours, theirs = (
            (fill - truth).abs()[scored & (kind == label)].sum()
            for fill in (result.data.fillna(linear), linear)
        )
        row[name] = gmean((ours / theirs)[theirs > 0])
    inside = (result.lower <= truth) & (truth <= result.upper)
    return row | {"covered": inside.to_numpy()[scored & result.data.notna()].mean()}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    everything = ["auto", "saits", "brits", "imputeformer", "lstm", "hybrid"]
    parser.add_argument("--methods", nargs="+", default=everything)
    args = parser.parse_args()
    for method in args.methods:
        rows = pd.DataFrame(score(args.data / f"{name}.parquet", method) for name in LONGEST_OUTAGE)
        errors = rows[list(KINDS)]
        figures = {
            **errors.apply(gmean),
            "all": gmean(errors, axis=None),
            "worst": errors.max(axis=None),
        }
        figures |= {
            "covered": rows["covered"].mean(),
            "most cpu seconds": rows["cpu seconds"].max(),
        }
        print(
            method,
            *(f"{name} {value:.3f}" for name, value in figures.items()),
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    main()
