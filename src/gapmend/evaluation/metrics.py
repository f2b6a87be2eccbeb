"""How far a fill is from the truth."""

import numpy as np

from gapmend.support.arrays import Floats


def error_scores(truth: Floats, fill: Floats) -> dict[str, float]:
    """The errors of one channel's fill, in its own unit. R² is NaN where the truth is constant."""
    errors = np.abs(fill - truth)
    mse, variance = float(np.mean(errors**2)), float(np.var(truth))
    return {
        "mae": float(errors.mean()),
        "mse": mse,
        "rmse": mse**0.5,
        "r2": 1 - mse / variance if np.ptp(truth) else np.nan,
        "median_error": float(np.median(errors)),
    }


def interval_scores(truth: Floats, lower: Floats, upper: Floats) -> dict[str, float]:
    """The share of the truth inside the intervals, and their mean width; NaN without intervals."""
    width = float(np.mean(upper - lower))
    inside = float(np.mean((lower <= truth) & (truth <= upper)))
    return {"coverage": np.nan if np.isnan(width) else inside, "width": width}


def relative(error: float, reference: float, negligible: float) -> float:
    """One error over another. Errors below `negligible` are alike, so the ratio is finite."""
    return max(error, negligible) / max(reference, negligible)
