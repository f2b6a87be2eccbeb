"""Small hourly records with one long gap, and how its fill turned out."""

import numpy as np
import pandas as pd

import gapmend

ROWS, GAP = 1200, slice(700, 748)
HOUR = np.arange(ROWS)


def smoothed(series, steps):
    return pd.Series(series).ewm(alpha=1 / steps, adjust=False).mean().to_numpy()


def table(rng, **channels):
    times = pd.date_range("2025-03-03", periods=ROWS, freq="h", name="time")
    return pd.DataFrame(channels, times) + rng.normal(0, 0.01, (ROWS, len(channels)))


def cracks(count=2, seed=0):
    rng = np.random.default_rng(seed)
    common = 4 + 0.3 * np.sin(HOUR * np.pi / 12) + 2 * smoothed(rng.normal(size=ROWS), 15)
    return table(rng, **{name: common * (1 + k / 7) for k, name in enumerate("abcd"[:count])})


def outcome(truth, seen=None, rows=GAP, lost=("a",), **settings):
    """The error over a straight line's, the share covered, the gap's row, and the result."""
    seen = (truth if seen is None else seen).copy()
    seen.loc[seen.index[rows], list(lost)] = np.nan
    result, true = gapmend.fill(seen, **settings), truth["a"].iloc[rows]
    error, line = ((each["a"] - true).abs().mean() for each in (result.data, seen.interpolate()))
    covered = true.between(result.lower["a"].iloc[rows], result.upper["a"].iloc[rows]).mean()
    return error / line, covered, result.gaps.query("channel == 'a'").iloc[0], result
