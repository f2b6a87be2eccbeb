import numpy as np
import pandas as pd
import pytest

ODD_NAME = "<img src=x onerror=alert(1)>*"


@pytest.fixture(scope="session")
def readings():
    """A jump on 8 March, a spike on 3 March, a short gap, and one that is too long to fill."""
    rng, hours = np.random.default_rng(0), np.arange(288)
    cycle = np.sin(hours * np.pi / 12)
    table = pd.DataFrame(
        {
            "tilt": cycle + rng.normal(0, 0.03, 288) - 6 * (hours >= 168),
            "temperature": 10 + 5 * cycle + rng.normal(0, 0.1, 288),
            ODD_NAME: 3 - cycle + rng.normal(0, 0.03, 288),
        },
        pd.date_range("2024-03-01", periods=288, freq="h", name="time"),
    )
    table.iloc[53, 1] += 40
    table.iloc[100:105, 0] = table.iloc[200:240, 2] = np.nan
    return table.round(3)
