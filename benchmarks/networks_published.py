"""The networks' plain recipe on ETTh1, under TSI-Bench's protocol with 10% of points missing.

    python benchmarks/networks_published.py DATA saits

DATA is a folder with etth1.parquet. The split is 14, 5 and 5 months in order of time. Each part is
cut into separate windows of 48 steps and loses 10% of its points. The score is the MAE on the test
part's lost points, in standard deviations of the training part.
"""

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from gapmend.methods import recipe_type
from gapmend.methods.baselines import interpolate
from gapmend.record.record import Record

WINDOW = 48
SHARE = 0.1
TRAINING = {"window": WINDOW, "batch": 32, "epochs": 100, "patience": 10}
TUNED = {"brits": {"learning_rate": 0.00536}}  # TSI-Bench's own rate


def parts(folder: Path) -> list[Record]:
    """The training, validation and test parts, each window a segment of its own."""
    table = pd.read_parquet(folder / "etth1.parquet").set_index("time")
    cuts = table.index.searchsorted([table.index[0] + pd.DateOffset(months=n) for n in (14, 19)])
    pieces = np.split(table.to_numpy(float), cuts)
    mean, spread = pieces[0].mean(axis=0), pieces[0].std(axis=0)
    whole = [(piece[: len(piece) // WINDOW * WINDOW] - mean) / spread for piece in pieces]
    return [replace(Record.of(x), bounds=np.arange(0, len(x) + 1, WINDOW)) for x in whole]


def score(folder: Path, name: str, settings: dict, seed: int) -> dict:
    training, checking, test = records = parts(folder)
    rng = np.random.default_rng(seed)
    lost = [rng.random(record.values.shape) < SHARE for record in records]
    method = recipe_type(name)(preset="paper", **TRAINING | TUNED.get(name, {}) | settings)
    started = time.perf_counter()
    fitted = method.fit_apart(training.without(lost[0]), checking, lost[1], seed)
    seconds = time.perf_counter() - started
    gappy = test.without(lost[2])
    fills = {name: fitted.fill(gappy).mean, "linear": interpolate(gappy)}
    errors = {key: np.abs(fill - test.values)[lost[2]].mean() for key, fill in fills.items()}
    return errors | {
        "validation": fitted.curve.min(),
        "epochs": len(fitted.curve),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("method")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4])
    parser.add_argument("--settings", type=json.loads, default={}, help="JSON, over the preset")
    args = parser.parse_args()
    rows = {seed: score(args.data, args.method, args.settings, seed) for seed in args.seeds}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
