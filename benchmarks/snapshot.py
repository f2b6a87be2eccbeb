"""Save the outputs of each way of filling, to show that a change left the numbers alone.

    python benchmarks/snapshot.py save BEFORE      # on the old code
    python benchmarks/snapshot.py save AFTER       # on the new
    python benchmarks/snapshot.py compare BEFORE AFTER

It uses only the documented interface, so it runs on any release. Differences in wording are
shown, and only those in numbers, flags or in which gaps are warned of fail the comparison.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import gapmend

WORDING = ("method", "reason", "warning", "message")


def record(rows, channels, seed, step="h"):
    """Related channels with a cycle, scattered loss, outages, a blackout, a spike and a jump."""
    rng = np.random.default_rng(seed)
    shared = lfilter([1], [1, -0.98], rng.normal(size=(rows, 2)), axis=0)
    values = shared @ rng.normal(size=(2, channels)) + rng.normal(0, 0.3, (rows, channels))
    values += 3 * np.sin(2 * np.pi * np.arange(rows) / 24)[:, None]
    values[rows // 3 :, 1] += 80
    values[rng.random(values.shape) < 0.02] = np.nan
    values[rows // 5, 0] += 60
    values[rows // 2 : rows // 2 + rows // 11, 2] = np.nan
    values[rows // 4 : rows // 4 + 30] = np.nan
    values[-8:, 0] = np.nan
    times = pd.date_range("2024-01-01", periods=rows, freq=step, name="time")
    return pd.DataFrame(values.round(3), times).add_prefix("gauge ")


def tables_of(result):
    return {
        "estimates": result.estimates,
        "gaps": result.gaps,
        "rehearsal": result.rehearsal,
        "warnings": pd.DataFrame({"message": result.warnings}, dtype=str),
    }


def in_memory():
    site = {"channels": {"gauge 3": {"kind": "cumulative"}, "gauge 0": {"triggers": [0]}}}
    result = gapmend.fill(record(3000, 4, 0), edges=True, site=site)
    return tables_of(result) | {"draw": result.draws(1)[0]}


def saved_model():
    model = gapmend.fit(record(3000, 4, 1))
    return tables_of(model.fill(record(3000, 4, 1).iloc[1000:] * [1, 1, -3, 1]))


def chunked():
    return tables_of(gapmend.fill(record(800_000, 4, 2, "s")))


def chunked_file():
    with tempfile.TemporaryDirectory() as name:
        record(900_000, 4, 3, "s").to_parquet(path := Path(name) / "long.parquet")
        command = [sys.executable, "-m", "gapmend", "fill", str(path), "--method", "smoother"]
        subprocess.run(command, check=True, capture_output=True)
        return {"estimates": pd.read_parquet(path.with_suffix(".filled.estimates.parquet"))}


def stream():
    table = record(1500, 4, 4)
    live = gapmend.Stream(gapmend.fit(table.iloc[:1000]))
    rows = [live.push(time, row.dropna().to_dict()) for time, row in table.iloc[1000:].iterrows()]
    provisional = {
        name: pd.DataFrame([dict(getattr(row, name)) for row in rows])
        for name in ("data", "lower", "upper")
    }
    return provisional | {"updates": pd.concat([*(row.updates for row in rows), live.flush()])}


CASES = {each.__name__: each for each in (in_memory, saved_model, chunked, chunked_file, stream)}


def save(folder, cases):
    folder.mkdir(exist_ok=True)
    for case in cases:
        for name, table in CASES[case]().items():
            table.to_parquet(folder / f"{case}.{name}.parquet")


def alike(old, new):
    """Equal, but for rounding."""
    if old.dtype.kind == new.dtype.kind == "f":
        return np.allclose(old, new, rtol=1e-7, atol=1e-7 * old.abs().max(), equal_nan=True)
    return old.equals(new)


def differences(old, new):
    """The columns whose numbers or flags differ, and those that differ only in wording."""
    if "message" in old:
        return [], ["message"] * (list(old["message"]) != list(new["message"]))
    if len(old) != len(new):
        return [f"{len(old)} rows, now {len(new)}"], []
    differ = [name for name in old if name not in new or not alike(old[name], new[name])]
    if "warning" in differ and ((old["warning"] == "") != (new["warning"] == "")).any():
        differ.append("which gaps are warned of")
    return [name for name in differ if name not in WORDING], [n for n in differ if n in WORDING]


def compare(before, after):
    changed = False
    for path in sorted(after.iterdir()):
        numbers, wording = differences(pd.read_parquet(before / path.name), pd.read_parquet(path))
        verdict = f"DIFFERS: {', '.join(numbers)}" if numbers else "same"
        print(f"{path.stem:26}{verdict}" + f" (wording: {', '.join(wording)})" * bool(wording))
        changed |= bool(numbers)
    return changed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["save", "compare"])
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    given = parser.parse_args()
    if given.action == "save":
        save(given.folders[0], given.cases)
    else:
        sys.exit(compare(*given.folders))
