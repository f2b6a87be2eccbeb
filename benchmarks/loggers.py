"""Score covariates on the measured slow records, each split into two loggers with their own clocks.

    python benchmarks/loggers.py --data FOLDER [--only NAME] [--seeds 0 1 2]

Logger A keeps every second channel, or the first half of them, and logger B the others, with the
rain. Each keeps every n-th row, from a different first one; its rain is summed. Blocks are hidden
in A, in one channel at a time or in all at once, and A is filled in three ways:

    alone       without B
    by hand     from one table, with B put on A's times by pandas: interpolated, or averaged where
                it is faster, whichever then fills better; its rain is summed
    covariates  with B as it is

A ratio is the geometric mean, over A's channels, of that of the mean absolute errors.
"""

import argparse
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scorecard import geometric_mean, hide_runs

import gapmend

RECORDS = ("cleveland-corral", "etth1", "glacier-gnss", "houston-gnss", "swiss-groundwater")
MOST_ROWS = 6000
# Every how many rows A and B are read, and the first row of each.
CLOCKS = {"B faster": ((3, 1), (2, 0)), "B slower": ((2, 0), (3, 1)), "B thrice": ((3, 1), (1, 0))}
SHARES = ("alternate", "first half")
RAIN = "rain_mm"


def logged(record: pd.DataFrame, every: int, first: int) -> pd.DataFrame:
    if RAIN in record:
        record = record.assign(**{RAIN: record[RAIN].rolling(every).sum()})
    return record.iloc[first::every]


def split(record: pd.DataFrame, share: str, clocks: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    names = record.columns[::2] if share == "alternate" else record.columns[: record.shape[1] // 2]
    own = [name for name in names if not name.startswith("rain")]
    first, second = CLOCKS[clocks]
    return logged(record[own], *first), logged(record.drop(columns=own), *second)


def by_hand(other: pd.DataFrame, times: pd.DatetimeIndex) -> list[pd.DataFrame]:
    def line(table: pd.DataFrame) -> pd.DataFrame:
        at, known = times.as_unit("s").asi8, table.index.as_unit("s").asi8
        columns = {name: np.interp(at, known, table[name], np.nan, np.nan) for name in table}
        return pd.DataFrame(columns, times)

    tables, step = [line(other)], times[1] - times[0]
    if other.index[1] - other.index[0] < step:
        means = other.shift(freq=step / 2).resample(step, origin=times[0]).mean()
        tables.append(means.reindex(times))
    if RAIN in other:
        rain = line(other[[RAIN]].fillna(0).cumsum())[RAIN].diff().round(6)
        tables = [table.assign(**{RAIN: rain}) for table in tables]
    return tables


def hidden_blocks(own: pd.DataFrame, seed: int) -> np.ndarray:
    rng, labels = np.random.RandomState(seed), np.zeros(own.shape, dtype=int)
    lengths = (8, max(min(len(own) // 25, 48), 12))
    for channel in range(own.shape[1]):
        hide_runs(labels[:, channel], 1, 0.08, lengths, rng)
    hide_runs(labels, 2, 0.06, lengths, rng)
    return (labels > 0) & own.notna().to_numpy()


def scores(own: pd.DataFrame, other: pd.DataFrame, seed: int) -> dict[str, float]:
    hidden, names = hidden_blocks(own, seed), list(own)
    gappy, site = own.mask(hidden), {"channels": {name: {"fill": False} for name in other}}
    ours = gapmend.fill(gappy, seed=seed, covariates=[other])
    hand = [gapmend.fill(gappy.join(b), seed=seed, site=site) for b in by_hand(other, own.index)]
    results = [ours, gapmend.fill(gappy, seed=seed), *hand]
    errors = [(each.data[names] - own).abs().where(hidden) for each in results]
    scored = np.all([each.notna() for each in errors], axis=0)
    error, alone, *lined_up = (each.where(scored).mean().dropna() for each in errors)
    held = [((r.lower <= own) & (own <= r.upper)).to_numpy()[scored].mean() for r in results[:2]]
    return {
        "vs by hand": max(geometric_mean(error / each) for each in lined_up),
        "vs alone": geometric_mean(error / alone),
        "coverage": held[0],
        "coverage alone": held[1],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", default=RECORDS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given, rows = parser.parse_args(), []
    warnings.simplefilter("ignore", gapmend.FindingsWarning)
    for name in given.only:
        record = pd.read_parquet(given.data / f"{name}.parquet").set_index("time")[-MOST_ROWS:]
        for share, clocks, seed in product(SHARES, CLOCKS, given.seeds):
            place = {"record": name, "A has": share, "clocks": clocks}
            rows.append(place | scores(*split(record, share, clocks), seed))
    table = pd.DataFrame(rows)
    means = {name: geometric_mean if "vs" in name else "mean" for name in table.columns[3:]}
    for keys in (["record", "A has", "clocks"], ["record"]):
        print(table.groupby(keys).agg(means).round(3).to_string(), end="\n\n")
    print(table.assign(record="all").groupby("record").agg(means).round(3))


if __name__ == "__main__":
    main()
