"""A logger's code for overflow, told from a reading that happens to have the same value."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gapmend.io.columns.numerals import Numerals
from gapmend.support.arrays import Bools, Floats

# Campbell's two-byte numbers end at 7999, and on its older loggers at 6999.
OVERFLOW_CODES = ("7999", "-7999", "6999", "-6999")
LARGEST = 7999
NEIGHBOURS = 10  # how far to look for a reading on each side
LONGEST_RUN = 2  # a longer one is a sensor held at its limit
NEAR = 0.02  # of the code


def drop_overflows(read: Numerals, codes: Iterable[str]) -> None:
    """Count these codes as no reading, but for those that suit the readings around them."""
    for mark in codes:
        if (coded := read.values == float(mark)).any():
            coded &= ~_are_readings(read.values, coded, float(mark))
            read.values[coded] = np.nan
            read.marks[mark] += int(coded.sum())
    read.marks = +read.marks


def _are_readings(values: Floats, coded: Bools, code: float) -> Bools:
    others = pd.Series(np.where(coded | np.isinf(values), np.nan, values - code))
    before = others.ffill(limit=NEIGHBOURS).to_numpy()
    after = others.bfill(limit=NEIGHBOURS).to_numpy()
    off = np.fmin(np.abs(before), np.abs(after))
    passes_through = (before * after < 0) & (np.abs(after - before) < abs(code) / 4)
    run = np.cumsum(~coded)
    is_short = np.bincount(run, coded)[run] <= LONGEST_RUN
    # A slow signal rests on each value for a while, unless that is the most its column can hold.
    has_room = abs(code) < LARGEST or bool((others / code > 0).any())
    is_near = (off <= NEAR * abs(code)) | passes_through
    return np.asarray((is_near & is_short) | ((off <= 2) & has_room))
