"""Time whole runs of the command, from start to exit, on simulated files.

python benchmarks/command_line.py

Beside each is the same fill in a Python process that has done one before. Modules are compiled
first, as `pip install` does.
"""

import compileall
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gapmend
from gapmend import simulation

REPEATS = 3


def wide_record() -> pd.DataFrame:
    """450 channels of 150 rows: 40 that vary, 200 that are empty, and 210 that are constant."""
    values = np.random.default_rng(0).normal(size=(150, 450)).cumsum(axis=0).round(3)
    values[:, 40:240], values[:, 240:] = np.nan, 1.5
    times = pd.date_range("2024-01-01", periods=150, freq="h", name="time")
    return pd.DataFrame(values, times).add_prefix("sensor_")


def seconds_for(*arguments: str) -> float:
    """The median of a few runs, after one that compiles whatever is not yet cached."""
    seconds = []
    for run in range(REPEATS + 1):
        seed = ["--seed", str(run)] if "fill" in arguments else []  # or a rerun would be skipped
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "gapmend", *arguments, *seed], check=True, capture_output=True
        )
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:]))


def seconds_in_python(path: Path) -> float:
    seconds = []
    for run in range(REPEATS + 1):
        start = time.perf_counter()
        gapmend.fill(path, seed=run).data  # noqa: B018
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds[1:]))


def main() -> None:
    compileall.compile_dir(Path(gapmend.__file__).parent, quiet=1)
    print(f"{'--help':16} {seconds_for('--help'):5.2f} s")
    records = {"5,000 x 8": simulation.slope(5000, 4).readings, "150 x 450": wide_record()}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "record.csv"
        for name, record in records.items():
            simulation.with_outages(record).to_csv(path)
            whole, work = seconds_for("fill", str(path), "--overwrite"), seconds_in_python(path)
            print(f"fill {name:11} {whole:5.2f} s, {whole - work:.2f} s more than in Python")


if __name__ == "__main__":
    main()
