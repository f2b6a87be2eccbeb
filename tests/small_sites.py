"""Short records that every method fits quickly."""

import numpy as np
import pandas as pd


def waves(steps=400, start="2025-01-01", seed=0):
    """Three hourly channels that share a cycle."""
    rng, phase = np.random.default_rng(seed), 2 * np.pi * np.arange(steps)[:, None] / 12
    values = np.sin(phase + np.arange(3)) + 0.05 * rng.standard_normal((steps, 3))
    times = pd.date_range(start, periods=steps, freq="h", name="time")
    return pd.DataFrame(values.round(3), times, ["east", "north", "up"])
