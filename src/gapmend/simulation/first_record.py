"""A small record to try things on."""

import numpy as np
import pandas as pd


def example() -> pd.DataFrame:
    """Ten simulated days of a tiltmeter that follows the temperature, and loses six hours.

    Returns:
        Hourly columns `tilt` and `temperature`.

    Examples:
        >>> example().isna().sum().to_dict()
        {'tilt': 6, 'temperature': 0}
    """
    rng, hours = np.random.default_rng(0), np.arange(240)
    temperature = 8 - 4 * np.cos(2 * np.pi * (hours - 3) / 24) + rng.normal(0, 0.2, 240).cumsum()
    tilt = 0.05 * temperature + 0.001 * hours + rng.normal(0, 0.01, 240)
    tilt[108:114] = np.nan
    times = pd.date_range("2024-03-01", periods=240, freq="h", name="time")
    return pd.DataFrame({"tilt": tilt.round(3), "temperature": temperature.round(2)}, times)
