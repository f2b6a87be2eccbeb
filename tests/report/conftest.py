import numpy as np
import pandas as pd
import pytest

MARKUP = "<b>up</b></script><img src=x>&amp;"
LONG_NAME = "Piezometer_" + "north_abutment_" * 5 + "kPa"


@pytest.fixture(scope="module")
def slope():
    """A creeping gauge that is re-zeroed once, with its drivers, and what the engineer knows."""
    rng, days = np.random.default_rng(0), np.arange(400)
    table = pd.DataFrame(
        {
            "gauge_mm": 0.05 * days + 5e-4 * days**2 + 0.05 * rng.standard_normal(400),
            LONG_NAME: 50 + np.sin(days / 20) + 0.05 * rng.standard_normal(400),
            MARKUP: 4e6 + np.sin(days / 3) + 0.05 * rng.standard_normal(400),
            "rain_mm": rng.exponential(4, 400) * (rng.random(400) < 0.3),
        },
        pd.date_range("2025-01-01", periods=400, name="time"),
    ).round(3)
    table.iloc[200:, 0] -= 30
    table.iloc[100:106, 0] = table.iloc[150:230, 1] = table.iloc[50, 2] = np.nan
    table.iloc[300, 1], table.iloc[300:350, 2] = -9999, table.iloc[300:350, 2] + 9
    triggers = [
        {"name": "red", "above": 80, "on": "stitched"},
        {"name": "fast", "above": 0.4, "on": "rate", "over": "7D"},
        {"name": "far", "above": 500},
    ]
    event = {"time": "2025-07-20", "channels": "gauge_mm", "offset": -30}
    site = {
        "report": {
            "title": "North cutting",
            "site": "Line 4",
            "author": MARKUP,
            "notes": "One.\n\nTwo.",
        },
        "channels": {"gauge_mm": {"triggers": triggers}},
        "event": [event | {"reason": "A new wire", "decided": "2026-02-10T09:30:00Z"}],
    }
    return table, site
