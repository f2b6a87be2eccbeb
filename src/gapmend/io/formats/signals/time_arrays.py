"""Which arrays are times, and which time each of the others runs along."""

import re
from collections.abc import Mapping

import numpy as np

from gapmend.io.columns.names import SURELY_TIME, names_time, words_of
from gapmend.io.columns.roles import runs_one_way
from gapmend.io.formats.signals.inventory import Inventory, group_of, leaf_of
from gapmend.io.formats.signals.series import UNIT, Series
from gapmend.io.formats.signals.time_units import ticks_in
from gapmend.io.options import ReadOptions
from gapmend.io.timestamps.notations.stamps import stamp_kind
from gapmend.support.errors import InputError
from gapmend.support.text import listing

# How sure it is that an array is the time.
DOUBTFUL, LIKELY, CALLED_T, NAMED, DATED = range(1, 6)


def time_ranks(every: Mapping[str, Series], options: ReadOptions) -> dict[str, int]:
    ranks = {path: _rank(leaf_of(path), each, options) for path, each in every.items()}
    best = max(ranks.values(), default=0)
    return {path: rank for path, rank in ranks.items() if rank > DOUBTFUL or 0 < rank == best}


def _rank(name: str, series: Series, options: ReadOptions) -> int:
    array, words = series.array, words_of(name)
    if array.ndim != 1:
        return 0
    if options.time:
        return NAMED if name in options.time else 0
    surely = name == "t" or SURELY_TIME.fullmatch(words) is not None
    if array.dtype.kind in "OU":
        sample = [str(cell) for cell in array[:20] if cell]
        return DATED + surely if sample and stamp_kind(sample) else 0
    if array.dtype.kind == "M":
        return DATED + surely
    if array.dtype.kind not in "iuf":
        return 0
    if (surely and name != "t") or series.text("axis") == "T":
        return NAMED
    if name == "t" or (name != "T" and names_time(name)):
        return (CALLED_T if surely else LIKELY) * runs_one_way(array.astype(float))
    if not re.match(r"T$|t(_|\d|[A-Z])", name) or series.step or not ticks_in(series.text(UNIT)):
        return 0
    # Such names are more often a temperature's, which may rise too, but does not count up.
    numbers = array.astype(float)
    steps = np.diff(numbers)
    counts = 0 <= numbers[0] <= steps[0] or numbers[0] > 25_000
    is_even = np.mean(np.isclose(steps, np.median(steps))) > 0.9
    if not runs_one_way(numbers) or not (counts or (is_even and name != "T")):
        return 0
    return DOUBTFUL if name == "T" else LIKELY


def nearly(length: int, other: int) -> bool:
    """As when logging stops between the writing of one channel and the next."""
    return abs(length - other) <= max(min(2, other // 5), other // 50)


def time_axis(series: Series, time: Series) -> int | None:
    if series.axes and time.axes:
        (name,) = time.axes
        return list(series.axes).index(name) if name in series.axes else None
    misses = [abs(size - len(time.array)) for size in series.array.shape]
    axis = misses.index(min(misses))
    return axis if nearly(series.array.shape[axis], len(time.array)) else None


def time_of(
    path: str, ranks: Mapping[str, int], every: Mapping[str, Series], inventory: Inventory
) -> str | None:
    """The time array that fits: from the nearest group, and named after the series if any is."""
    series, words = every[path], set(words_of(leaf_of(path)).split())

    def merit(time: str) -> tuple[int, bool, bool, int]:
        group = group_of(time)
        nearness = len(group) if not group or path.startswith(f"{group}/") else -1
        subject = {word for word in words_of(leaf_of(time)).split() if not names_time(word)}
        exact = len(every[time].array) in series.array.shape
        return nearness, exact, bool(subject and subject <= words), ranks[time]

    fitting = {time: merit(time) for time in ranks if time_axis(series, every[time]) is not None}
    fitting = {time: m for time, m in fitting.items() if m[0] >= 0 or m[1]}
    if not fitting:
        return None
    first, *others = (time for time, m in fitting.items() if m == max(fitting.values()))
    rivals = [time for time in others if _contradict(every[first].array, every[time].array)]
    if rivals and not (inventory.options.time and group_of(rivals[0]) == group_of(first)):
        raise InputError(
            f"{inventory.title}: {path} could run along any of {listing([first, *rivals])}, which "
            "differ. Name its time with --time, and the series on that time with --dataset."
        )
    return first


def same_times(one: np.ndarray, other: np.ndarray) -> bool:
    alike = (one.dtype.kind == "M") == (other.dtype.kind == "M")
    return alike and np.array_equal(one, other, equal_nan=one.dtype.kind == other.dtype.kind == "f")


def _contradict(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two arrays are different times, rather than one time in two units or parts."""
    kinds = {one.dtype.kind, other.dtype.kind}
    if same_times(one, other) or not (kinds <= set("iuf") or kinds == {"M"}):
        return False
    span, its = (float(np.fmax.reduce(t) - np.fmin.reduce(t)) for t in map(_floats, (one, other)))
    return span < 20 * its and its < 20 * span


def _floats(times: np.ndarray) -> np.ndarray:
    return (times[~np.isnat(times)].astype("M8[ns]") if times.dtype.kind == "M" else times).astype(
        float
    )
