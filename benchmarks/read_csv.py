"""Time gapmend.read on a clean CSV beside PyArrow's own reader.

python benchmarks/read_csv.py [--megabytes 100] [--channels 8]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

import gapmend


def write_record(path: Path, megabytes: float, channels: int) -> None:
    """Random walks at 1 Hz, to four places, with one reading in a hundred empty."""
    rng = np.random.default_rng(0)
    rows = int(megabytes * 1e6 / (20 + 8.6 * channels))
    columns = {"time": pa.array(np.datetime64("2024-01-01T00:00:00") + np.arange(rows))}
    for number in range(channels):
        walk = np.round(500 + rng.normal(0, 0.05, rows).cumsum(), 4)
        columns[f"sensor_{number + 1}"] = pa.array(walk, mask=rng.random(rows) < 0.01)
    csv.write_csv(pa.table(columns), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=100)
    parser.add_argument("--channels", type=int, default=8)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    readers = {
        "pyarrow read_csv": csv.read_csv,
        "pyarrow read_csv, to pandas": lambda path: csv.read_csv(path).to_pandas(),
        "gapmend.read": gapmend.read,
    }
    seconds: dict[str, list[float]] = {name: [] for name in readers}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "record.csv"
        write_record(path, options.megabytes, options.channels)
        print(f"{path.stat().st_size / 1e6:.0f} MB, median of {options.repeats}")
        for _ in range(options.repeats):
            for name, read in readers.items():
                start = time.perf_counter()
                read(path)
                seconds[name].append(time.perf_counter() - start)
    for name, each in seconds.items():
        ratio = np.median(each) / np.median(seconds["pyarrow read_csv"])
        print(f"{name:28} {np.median(each):6.3f} s  {ratio:4.2f} x")


if __name__ == "__main__":
    main()
