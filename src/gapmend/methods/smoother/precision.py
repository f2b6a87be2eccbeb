"""The precision matrix Q of the unknown cells, and the gradient that goes with it."""

import numpy as np

from gapmend.methods.smoother import band
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel
from gapmend.support.simd import LANES, TILE, item, put, set_products

BATCH = 2 * LANES


def ages(bounds: Ints) -> Ints:
    """How many rows each row lies after the start of its segment."""
    return np.arange(bounds[-1]) - bounds[:-1].repeat(bounds[1:] - bounds[:-1])


class Unknowns:
    """The unknown cells in time order, and the shape of their band at a given order."""

    def __init__(self, known: Bools, bounds: Ints, order: int) -> None:
        self.ages = ages(bounds)
        self.flat, self.rows, self.columns, earliest, self.next_alike = _listed(
            known, self.ages, order
        )
        self.firsts, self.origins, self.length = band.layout(earliest)


@kernel
def _listed(known: Bools, ages: Ints, order: int) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """For each unknown cell: its flat index, row and column; the first unknown cell that it meets;
    and the next in its channel, or −1."""
    steps, width = known.shape
    before, flat = np.zeros(steps + 1, np.int64), np.empty(known.size + 1, np.int64)
    count = 0
    for t in range(steps):
        for i in range(width):
            flat[count] = t * width + i
            count += not known[t, i]
        before[t + 1] = count
    found, following = np.empty((5, count), np.int64), np.full(width, -1, np.int64)
    for t in range(steps - 1, -1, -1):
        for cell in range(before[t], before[t + 1]):
            i = flat[cell] - t * width
            found[0, cell], found[1, cell], found[2, cell] = flat[cell], t, i
            found[3, cell], found[4, cell] = before[t - min(order, ages[t])], following[i]
            following[i] = cell
    return found[0], found[1], found[2], found[3], found[4]


@kernel
def write_right_side(
    rows: Ints,
    columns: Ints,
    by_cell: Floats,
    weighted_errors: Floats,
    order: int,
    right_side: Floats,
    guess: Floats,
    ages: Ints,
    weights: Floats,
    walk_variance: Floats,
) -> Floats:
    """Write minus the gradient at the guess.

    Gives what the random walk of a segment's first rows, whose start is N(the guess, 1), adds to
    Q: for each cell, with itself and with the cell before it.
    """
    width, errors = guess.shape[1], weighted_errors.reshape(-1)
    extras = np.zeros((len(rows), 2))
    for cell in range(len(rows)):
        t, i = rows[cell], columns[cell]
        gradient = 0.0
        for k in range(min(by_cell.shape[1], len(errors) - t * width)):
            gradient += by_cell[i, k] * errors[np.uint64(t * width + k)]
        if ages[t] == 0:
            extras[cell, 0] = 1.0
        elif ages[t] < order:
            stiffness = weights[t] / walk_variance[i]
            extras[cell, 0], extras[cell, 1] = stiffness, -stiffness
            gradient += stiffness * (guess[t, i] - guess[t - 1, i])
        if t + 1 < len(ages) and 0 < ages[t + 1] < order:
            stiffness = weights[t + 1] / walk_variance[i]
            extras[cell, 0] += stiffness
            gradient += stiffness * (guess[t, i] - guess[t + 1, i])
        right_side[cell] = -gradient
    return extras


@kernel
def write_factor(
    terms: tuple[Ints, Ints, Ints, Ints, Floats, Floats, Floats],
    precision: Floats,
    firsts: Ints,
    origins: Ints,
    right_side: Floats,
) -> None:
    """Write Q, and factorise each strip while it is still in the cache.

    Eight cells of one channel share their overlaps, so their rows of Q are one matrix product.
    That covers every earlier cell within reach, and the unknown ones are then picked out.
    """
    rows, columns, flat, next_alike, overlaps, weights, extras = terms
    width, groups, span, _ = overlaps.shape
    size, length = len(rows), (groups + 1) * LANES
    dense = np.zeros((BATCH, length))  # the first lanes stay 0, for cells out of reach
    later, batch = np.zeros((span, BATCH)), np.empty(BATCH, np.int64)
    waiting = np.zeros(width, np.int64)  # no cell of the channel before this one is unwritten
    for strip in range(len(firsts)):
        for cell in range(strip * LANES, min((strip + 1) * LANES, size)):
            channel, count = item(columns, cell), 0
            if cell < item(waiting, channel):
                continue
            member = cell
            while count < BATCH and member >= 0:
                row = item(rows, member)
                for lag in range(span):
                    put(later, lag * BATCH + count, item(weights, row + lag))
                batch[count], waiting[channel], member = member, member + 1, next_alike[member]
                count += 1
            for group in range(((span - 1) * width + channel) // LANES + 1):
                for n in range(0, count, LANES):
                    set_products(
                        (dense, n * length + (group + 1) * LANES, length),
                        (overlaps, (channel * groups + group) * span * LANES, LANES),
                        (later, n, BATCH, 1),
                        min(((group + 1) * LANES - 1) // width + 1, span),
                    )
            for n in range(count):
                member, own = batch[n], n * length + LANES + (span - 1) * width + channel
                put(dense, own, item(dense, own) + extras[member, 0])
                put(dense, own - width, item(dense, own - width) + extras[member, 1])
                first, last = item(firsts, member // LANES), member // LANES
                row, shift = item(origins, last) + member % LANES * LANES, own - item(flat, member)
                for column in range(first, last + 1):
                    at, other = row + column * TILE, column * LANES
                    if column < last and shift + item(flat, other) >= n * length:
                        for k in range(LANES):
                            put(precision, at + k, item(dense, shift + item(flat, other + k)))
                    else:
                        for k in range(LANES):
                            place = max(shift + item(flat, min(other + k, member)), n * length)
                            put(precision, at + k, item(dense, place))
        for cell in range(size, (strip + 1) * LANES):  # the last strip is padded with the identity
            row = origins[strip] + cell % LANES * LANES
            for other in range(firsts[strip] * LANES, (strip + 1) * LANES):
                precision[row + other // LANES * TILE + other % LANES] = other == cell
        band.factorise(precision, firsts, origins, right_side, strip, strip + 1)
