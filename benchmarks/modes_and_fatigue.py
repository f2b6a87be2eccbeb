"""What 10% loss in one-second packets does to modes and fatigue, by kind of fill.

Usage: python benchmarks/modes_and_fatigue.py [DATA_FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gapmend.simulation import bridge

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from modal import relative_errors

SEEDS = range(6)
TURBINE_MODES = (0.37, 1.54, 3.18)  # Hz: the poles of the complete record that hold across orders


def report(name, values, rate, near, order):
    for together in (True, False):
        errors = relative_errors(
            values, rate, near, order, together, SEEDS, ("linear", "auto", "draws")
        )
        for fill, measures in errors.items():
            worst = [f"{each[np.abs(each).argmax()]:+.2%}" for each in measures]
            lost = "logger" if together else "sensor"
            print(f"{name} | {lost} | {fill} |", " | ".join(worst))


def main():
    print("record | packets of | fill | worst frequency | worst damping | worst damage")
    site = bridge(30_000, 4, 1, seed=5)
    report("simulated bridge", site.readings[:, :, 0], site.rate, site.frequencies, 6)
    if len(sys.argv) > 1:
        table = pd.read_parquet(Path(sys.argv[1]) / "owi-wind-turbine.parquet").set_index("time")
        report("owi-wind-turbine", table.to_numpy(float), 30.0, TURBINE_MODES, 30)


if __name__ == "__main__":
    main()
