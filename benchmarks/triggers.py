"""Check the triggers on measured records: a known exceedance, and the probabilities in gaps.

    python benchmarks/triggers.py --data FOLDER [--seeds 0 1 2] [--rows 6000]

Gaps of 1 and 3 steps, and of each record's two outage lengths, are hidden in every channel. Ten
upper and ten lower triggers lie at quantiles of the readings that are left. Each pair of a filled
gap and a trigger is one forecast, and a gap without a row in `exceedances` counts as 0.
Pairs with a reading past the level beside the gap are easy, and are also tabled apart.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import gapmend

QUANTILES = np.linspace(0.02, 0.98, 10)
BINS = [0, 0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1]
MOST_CHANNELS = 8
Gap = tuple[str, int, int]  # channel, first row, row after the last


def march_2011(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        site, output = Path(scratch, "site.toml"), Path(scratch, "march.csv")
        site.write_text("[channels.ext_toe_E5_cm]\ntriggers = [25, 50]\n", "utf-8")
        command = [sys.executable, "-m", "gapmend", "fill", folder / "cleveland-corral.parquet"]
        options = ["--site", site, "--from", "2011-03", "--to", "2011-03", "--strict", "-o", output]
        status = subprocess.run([*command, *options], capture_output=True, check=False).returncode
        print(f"Cleveland Corral, March 2011. --strict exits with {status}.")
        print(output.with_suffix(".exceedances.csv").read_text("utf-8"))


def hidden_gaps(truth: pd.DataFrame, outages: list[int], seed: int) -> Iterator[Gap]:
    rng = np.random.RandomState(seed)
    for name, series in truth.items():
        start = 20
        while True:
            start += rng.randint(20, 40 + 4 * max(outages))
            stop = start + rng.choice([1, 3, *outages])
            if stop + 20 > len(truth):
                break
            if series.iloc[start - 1 : stop + 1].notna().all():
                yield str(name), start, stop
            start = stop


def forecasts(truth: pd.DataFrame, gaps: list[Gap]) -> Iterator[dict[str, object]]:
    gappy = truth.copy()
    for name, start, stop in gaps:
        gappy.loc[truth.index[start:stop], name] = np.nan
    triggers = {
        name: [
            {"name": f"{side} {number}", side: level}
            for number, level in enumerate(series.quantile(QUANTILES).unique())
            for side in ("above", "below")
        ]
        for name, series in gappy.items()
    }
    result = gapmend.fill(
        gappy, site={"channels": {k: {"triggers": v} for k, v in triggers.items()}}
    )
    told = result.exceedances.set_index(["channel", "trigger", "start"])["probability"].to_dict()
    filled = result.flags.reindex(truth.index) == "filled"
    for name, start, stop in gaps:
        if filled[name].iloc[start:stop].all():
            values = truth[name].to_numpy()[start - 1 : stop + 1]
            for each in triggers[name]:
                past = values > each["above"] if "above" in each else values < each["below"]
                yield {
                    "said": told.get((name, each["name"], truth.index[start]), 0.0),
                    "passed": past[1:-1].any(),
                    "easy": past[0] or past[-1],
                }


def all_forecasts(folder: Path, seeds: list[int], rows: int) -> pd.DataFrame:
    tables = []
    for name, spec in json.loads((folder / "cases.json").read_text("utf-8")).items():
        record = pd.read_parquet(folder / f"{name}.parquet")
        if "run" in record:
            record = record[record["run"] == record["run"].iloc[0]].drop(columns="run")
        truth = record.set_index("time").drop(columns=spec.get("unscored", []))
        truth = truth.iloc[:rows, :MOST_CHANNELS].astype(float).dropna(axis=1, how="all")
        for seed in seeds:
            found = forecasts(truth, list(hidden_gaps(truth, spec["outage"], seed)))
            tables.append(pd.DataFrame(found).assign(record=name))
    return pd.concat(tables, ignore_index=True)


def reliability(table: pd.DataFrame, by: object) -> str:
    groups = table.groupby(by, observed=True)
    means = groups.agg(pairs=("said", "size"), said=("said", "mean"), passed=("passed", "mean"))
    return means.to_string(float_format="{:.3f}".format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--rows", type=int, default=6000)
    given = parser.parse_args()
    warnings.simplefilter("ignore", gapmend.FindingsWarning)
    march_2011(given.data)
    table = all_forecasts(given.data, given.seeds, given.rows)
    table["bin"] = pd.cut(table["said"], BINS, right=False)
    print("All pairs", reliability(table, "bin"), sep="\n")
    print(
        "\nNo reading past the level beside the gap",
        reliability(table[~table["easy"]], "bin"),
        sep="\n",
    )
    print(
        "\nFrom 0.01 to 0.99", reliability(table.query("0.01 <= said < 0.99"), "record"), sep="\n"
    )


if __name__ == "__main__":
    main()
