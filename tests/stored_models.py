"""Models saved by each format, which every later release must open and fill alike.

python tests/stored_models.py    writes the current format's, and leaves any that exist
"""

from pathlib import Path

import numpy as np
import pandas as pd

import gapmend
from gapmend.api.model_file import FORMAT
from gapmend.methods import recipe_type

FOLDER = Path(__file__).parent / "api" / "stored"
BRIEF = {"epochs": 1, "steps": 5, "window": 8}
TINY = BRIEF | {"width": 8}
SETTINGS = {
    "auto": {},
    "mean": {},
    "linear": {},
    "rlft": {"rank": 2, "epochs": 3},
    "saits": TINY | {"inner_width": 8},
    "brits": TINY | {"layers": 2},
    "imputeformer": BRIEF | {"input_width": 4, "embedding_width": 4, "inner_width": 8},
    "lstm": TINY | {"scaling": "standard"},
}
TRIGGERS = [9, {"name": "fast", "above": 20, "on": "rate", "over": "6h"}, {"below": -5}]
SITES = {"linear": {"channels": {"tilt": {"triggers": TRIGGERS}}}}


def readings(first, rows):
    """Hourly readings of three sensors from hour `first` on, with gaps. No generator is used."""
    hour = np.arange(first, first + rows)
    noise = np.sin(hour[:, None] ** 2 * [1.0, 2.0, 3.0]) / 10
    values = (
        np.sin(hour * np.pi / 12)[:, None] * [1, 2, -1] + hour[:, None] * [0.01, 0, 0.02] + noise
    )
    values[20, 0] = values[40:50, 1] = values[70:76] = np.nan
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(hour, unit="h")
    return pd.DataFrame(values, times, ["tilt", "crack", "level"])


def outcome(model):
    """The values and bounds that a model gives for the readings after those it was fitted to."""
    result = model.fill(readings(400, 100))
    return np.stack([result.data, result.lower, result.upper])


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, settings in SETTINGS.items():
        if not (path := folder / f"{name}.gapmend").exists():
            model = gapmend.fit(
                readings(0, 400), recipe_type(name)(**settings), site=SITES.get(name)
            )
            model.save(path)
            np.save(path.with_suffix(".npy"), outcome(model))


if __name__ == "__main__":
    write(FOLDER / f"format-{FORMAT}")
