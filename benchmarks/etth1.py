"""The default's error on ETTh1 under random loss, in the units that papers use.

The whole record is filled at once. It is standardised on its first 14 months and scored on its
last 5. Usage: python benchmarks/etth1.py DATA_FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gapmend

SEEDS = (0, 1, 2)


def main(folder):
    table = pd.read_parquet(Path(folder) / "etth1.parquet").set_index("time").astype(float)
    training = table[table.index < table.index[0] + pd.DateOffset(months=14)]
    truth = (table - training.mean()) / training.std()
    scored = (table.index >= table.index[0] + pd.DateOffset(months=19))[:, None]
    for loss in (0.1, 0.5, 0.9):
        rows = []
        for seed in SEEDS:
            hidden = np.random.default_rng(seed).random(truth.shape) < loss
            gappy, began = truth.mask(hidden), time.perf_counter()
            filled = gapmend.fill(gappy, edges=True).data
            seconds = time.perf_counter() - began
            linear = gappy.interpolate(limit_direction="both")
            errors = [
                (each - truth).abs().to_numpy()[hidden & scored].mean()
                for each in (filled.fillna(linear), linear)
            ]
            rows.append([*errors, filled.isna().to_numpy()[hidden & scored].mean(), seconds])
        ours, linear, unfilled, seconds = np.mean(rows, axis=0)
        print(
            f"{loss:.0%} loss: MAE {ours:.4f}, linear {linear:.4f}, "
            f"left to linear {unfilled:.1%}, {seconds:.1f} s"
        )


if __name__ == "__main__":
    main(sys.argv[1])
