"""The order in which a pen visits points."""

import numpy as np

from gapmend.support.arrays import Bools, Floats, Ints

BREAK = -1  # among the points of a path: lift the pen


def stretches(joined: Bools, alone: Bools | None = None) -> tuple[Ints, Ints]:
    """The points that are `joined` to the one before or after, and a number for each stretch.

    Points marked `alone` are among them even if they are joined to nothing.
    """
    shown = joined | np.append(joined[1:], False)
    points = np.flatnonzero(shown if alone is None else shown | alone)
    return points, np.cumsum(~joined[points])


def with_breaks(points: Ints, stretch: Ints) -> Ints:
    return np.insert(points, np.flatnonzero(np.diff(stretch)) + 1, BREAK)


def outlines(points: Ints, stretch: Ints) -> tuple[Ints, Bools]:
    """For each stretch, its points forwards and then backwards; and which are on the way back."""
    both, back = np.tile(points, 2), np.repeat([False, True], len(points))
    order = np.lexsort((np.where(back, -both, both), back, np.tile(stretch, 2)))
    cuts = np.flatnonzero(np.diff(np.tile(stretch, 2)[order])) + 1
    return np.insert(both[order], cuts, BREAK), np.insert(back[order], cuts, False)


def at(values: Floats, path: Ints) -> Floats:
    return np.where(path == BREAK, np.nan, values[path])
