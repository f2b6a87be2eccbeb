"""Spellings of a sensor's name that differ only in case, spacing or the form of a character."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np
import pandas as pd

from gapmend.support.arrays import Bools, Ints

INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
DASHES = re.compile("[\u2010-\u2015\u2212]")
MOST_COMPARED = 50


def _plain(name: str) -> str:
    visible = INVISIBLE.sub("", unicodedata.normalize("NFKC", name))
    return " ".join(DASHES.sub("-", visible).replace("\u2019", "'").casefold().split())


def same_sensors(names: list[str], codes: Ints, ticks: Ints | None) -> Ints:
    """For each of `names`, the one that stands for its sensor: the most used of its spellings.

    Spellings that have readings at the same times, such as `t` and `T`, stay apart.
    """
    chosen, counts = np.arange(len(names)), np.bincount(codes)
    spellings: dict[str, list[int]] = {}
    for code in np.argsort(-counts, kind="stable").tolist():
        spellings.setdefault(_plain(names[code]), []).append(code)
    for usual, *others in spellings.values():
        for other in others:
            if ticks is None or not _side_by_side(ticks[codes == usual], ticks[codes == other]):
                chosen[other] = usual
    return chosen


def likely_misspelt(names: Sequence[str], was_read: Bools) -> Iterator[tuple[str, str]]:
    """Rare names that occur only where a like one is absent. `was_read` is rounds × sensors."""
    counts = was_read.sum(axis=0)
    for rare in np.flatnonzero(10 * counts <= counts.max())[:MOST_COMPARED]:
        absent = ~was_read[was_read[:, rare]].any(axis=0) & (counts >= 10 * counts[rare])
        for usual in np.flatnonzero(absent)[:MOST_COMPARED]:
            one, other = _plain(names[rare]), _plain(names[usual])
            if one in other or other in one or SequenceMatcher(None, one, other).ratio() > 0.7:
                yield names[rare], names[usual]
                break


def _side_by_side(usual: Ints, other: Ints) -> bool:
    """Whether `other` was read in the rounds of `usual`, and not in its pauses."""
    usual = np.sort(pd.unique(usual))
    if np.isin(other, usual).mean() >= 0.5:
        return True
    if len(other) < 3 or len(intervals := np.diff(usual)) == 0:
        return False
    around = np.r_[np.inf, intervals, np.inf][np.searchsorted(usual, other)]
    return bool(np.mean(around < 1.5 * np.median(intervals)) > 0.5 and 4 * len(other) > len(usual))
