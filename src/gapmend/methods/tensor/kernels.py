"""The compiled loops over known entries.

The three factors are stacked in one `state` array, rows × 2 × width: each row's elements, then
their RMSprop accumulators. The width is the rank padded with zeros to whole vectors. `rows` is
entries × 3, the row of `state` that an entry has in each factor.
"""

from typing import Any

import numpy as np

from gapmend.methods.tensor.entries import Rows, Singles
from gapmend.support.arrays import Floats, Ints
from gapmend.support.compute import kernel
from gapmend.support.simd import LANES, load, root, spread, store, total

BATCH = 128  # entries whose products are summed together, from the fastest cache


@kernel
def descend(
    state: Singles,
    rows: Rows,
    values: Singles,
    rates: Singles,
    ridges: Singles,
    gamma: float,
    delta: float,
    adaptive: bool,
    vectors: tuple[int, ...],
) -> float:
    """One epoch of per-entry descent, in place. Gives the sum of the squared errors that it met.

    With e = y − Σ t l w, the gradient for t is g = λ t − e l w, and likewise for l and w.
    Plain: θ ← θ − η g. Adaptive: A ← γA + (1 − γ) g², then θ ← θ − η g / √(A + δ).
    `rates` (η) and `ridges` (λ) are 3 × width. `vectors` has an item for each vector of the width:
    a tuple's length is known when compiling, so the inner loops unroll.
    """
    width = LANES * len(vectors)
    kept, fresh, floor = spread(gamma), spread(1 - gamma), spread(delta)

    def locate(entry: int) -> tuple[int, int, int]:
        return 2 * width * rows[entry, 0], 2 * width * rows[entry, 1], 2 * width * rows[entry, 2]

    def error_at(entry: int) -> Any:
        i, j, k = locate(entry)
        products = load(state, i) * load(state, j) * load(state, k)
        for r in range(LANES, width, LANES):
            products = products + load(state, i + r) * load(state, j + r) * load(state, k + r)
        return values[entry] - total(products)

    def step(at: int, setting: int, element: Any, pull: Any) -> None:
        gradient = load(ridges, setting) * element - pull
        change = load(rates, setting) * gradient
        if adaptive:
            accumulated = kept * load(state, at + width) + fresh * gradient * gradient
            store(state, at + width, accumulated)
            change = change / root(accumulated + floor)
        store(state, at, element - change)

    squares, coming = 0.0, error_at(0)
    for entry in range(len(values)):
        error, following = coming, min(entry + 1, len(values) - 1)
        # Started early, to give the processor work while this update waits on its roots.
        coming = error_at(following)
        squares += error * error
        i, j, k = locate(entry)
        e = spread(error)
        for r in range(0, width, LANES):
            time, place, case = load(state, i + r), load(state, j + r), load(state, k + r)
            step(i + r, r, time, e * (place * case))
            step(j + r, width + r, place, e * (time * case))
            step(k + r, 2 * width + r, case, e * (time * place))
        next_i, next_j, next_k = locate(following)
        if (i == next_i) | (j == next_j) | (k == next_k):
            coming = error_at(following)
    return squares


@kernel
def squared_error(state: Singles, rows: Rows, values: Singles) -> float:
    """Σ (y − Σ t l w)² over the entries."""
    width, squares = state.shape[2], 0.0
    for entry in range(len(values)):
        i, j, k = 2 * width * rows[entry, 0], 2 * width * rows[entry, 1], 2 * width * rows[entry, 2]
        products = spread(0)
        for r in range(0, width, LANES):
            products = products + load(state, i + r) * load(state, j + r) * load(state, k + r)
        squares += (values[entry] - total(products)) ** 2
    return squares


@kernel
def group(rows: Rows, values: Singles, mode: int, free: Ints, others: Rows, moved: Singles) -> None:
    """Counting sort by the row in factor `mode`, keeping each entry's value and other two rows.

    `free` starts as the first place of each row of `state`.
    """
    first, second = (mode + 1) % 3, (mode + 2) % 3
    for entry in range(len(values)):
        place = free[rows[entry, mode]]
        free[rows[entry, mode]] += 1
        others[place, 0], others[place, 1] = rows[entry, first], rows[entry, second]
        moved[place] = values[entry]


@kernel
def add_moments(
    state: Singles, others: Rows, values: Singles, places: Ints, moments: Floats
) -> None:
    """Add Σ d dᵀ over each row's entries to `moments`, where d = (l₁w₁ … l_R w_R, y).

    That holds both sides of the row's normal equations. Row n's entries start at `places[n]`.
    """
    rank = moments.shape[1] - 1
    design = np.empty((rank + 1, BATCH))
    for row in range(len(moments)):
        for first in range(places[row], places[row + 1], BATCH):
            count = min(BATCH, places[row + 1] - first)
            for n in range(count):
                one, other = others[first + n, 0], others[first + n, 1]
                for r in range(rank):
                    design[r, n] = np.float64(state[one, 0, r]) * state[other, 0, r]
                design[rank, n] = values[first + n]
            for r in range(rank):
                for s in range(r, rank + 1):
                    moment = moments[row, r, s]
                    for n in range(count):
                        moment += design[r, n] * design[s, n]
                    moments[row, r, s] = moments[row, s, r] = moment
