"""Cholesky factors of a symmetric matrix whose band varies in width, in tiles of 8 × 8.

Each eight rows make a strip, from the tile column `firsts[strip]` up to the diagonal. Tile
(strip, column) starts at `origins[strip] + column * TILE`. No strip starts to the left of the one
above it, so the factor fits in the same place. A tile of Q lies by rows and a tile of L by
columns, with the reciprocals of L's diagonal in place of the diagonal.
"""

import numpy as np

from gapmend.support.arrays import Floats, Ints
from gapmend.support.compute import kernel
from gapmend.support.simd import (
    LANES,
    TILE,
    item,
    lane,
    load,
    put,
    set_products,
    store,
    subtract_products,
    total,
    transpose,
)

PIVOT_FLOOR = 1e-13  # added to the diagonal, as a share of it, to outweigh rounding


def layout(first_columns: Ints) -> tuple[Ints, Ints, int]:
    """`firsts`, `origins` and the length of a band whose rows start at these columns."""
    firsts = first_columns[::LANES] // LANES
    stops = np.arange(1, len(firsts) + 1)
    ends = np.cumsum(stops - firsts)
    return firsts, (ends - stops) * TILE, int(ends.max(initial=0)) * TILE


@kernel
def factorise(
    band: Floats, firsts: Ints, origins: Ints, vector: Floats, start: int, stop: int
) -> None:
    """In these strips, overwrite Q with L, where Q = L Lᵀ, and b with L⁻¹ b."""
    for strip in range(start, stop):
        first, origin = firsts[strip], origins[strip]
        corner, rest = origin + strip * TILE, load(vector, strip * LANES)
        for at in range(corner, corner + TILE, LANES + 1):
            put(band, at, item(band, at) * (1 + PIVOT_FLOOR))
        for column in range(first, strip + 1):
            tile, above = origin + column * TILE, item(origins, column)
            transpose(band, tile, band, tile)
            subtract_products(
                (band, tile, LANES),
                (band, origin + first * TILE, LANES),
                (band, above + first * TILE, LANES, 1),
                (column - first) * LANES,
            )
            if column < strip:
                pivots = above + column * TILE
                for j in range(LANES):
                    lanes = load(band, tile + j * LANES)
                    for k in range(j):
                        lanes -= load(band, tile + k * LANES) * item(band, pivots + k * LANES + j)
                    lanes *= item(band, pivots + j * LANES + j)
                    store(band, tile + j * LANES, lanes)
                    rest -= lanes * item(vector, column * LANES + j)
        for j in range(LANES):
            own = corner + j * LANES
            lanes = load(band, own)
            inverse = 1 / lane(lanes, j)  # the next column then need not wait for a square root
            for k in range(LANES):
                if k > j:
                    later = corner + k * LANES
                    store(band, later, load(band, later) - lanes * (lane(lanes, k) * inverse))
            inverse_root, share = np.sqrt(inverse), lane(rest, j)
            rest -= lanes * (share * inverse)
            put(vector, strip * LANES + j, share * inverse_root)
            store(band, own, lanes * inverse_root)
            put(band, own + j, inverse_root)


@kernel
def solve_upper(band: Floats, firsts: Ints, origins: Ints, vectors: Floats) -> None:
    """Overwrite each row b of `vectors` with L⁻ᵀ b."""
    for strip in range(len(firsts) - 1, -1, -1):
        top, origin = strip * LANES, origins[strip]
        for start in range(0, vectors.size, vectors.shape[1]):
            for j in range(LANES - 1, -1, -1):
                own, rest = origin + (top + j) * LANES, item(vectors, start + top + j)
                for i in range(LANES - 1, j, -1):
                    rest -= item(band, own + i) * item(vectors, start + top + i)
                put(vectors, start + top + j, rest * item(band, own + j))
            solved = load(vectors, start + top)
            for k in range(top - 1, firsts[strip] * LANES - 1, -1):
                share = total(load(band, origin + k * LANES) * solved)
                put(vectors, start + k, item(vectors, start + k) - share)


@kernel
def inverse_diagonal(
    band: Floats, firsts: Ints, origins: Ints, diagonal: Floats, work: Floats
) -> None:
    """Write the diagonal of Z = (L Lᵀ)⁻¹, overwriting L with Z (Takahashi's recurrence).

    With M the inverse of a diagonal tile and U the tiles below it times M, the tiles of Z below
    are −Z[below, below] U, and the one on the diagonal is MᵀM − Uᵀ times those.
    `work` is two rows, each as long as the longest strip. It holds M and U, and Z, by rows.
    """
    last, found = len(firsts) - 1, work.shape[1]
    for column in range(len(firsts) - 1, -1, -1):
        while firsts[last] > column:
            last -= 1
        corner = origins[column] + column * TILE
        for i in range(LANES):
            for j in range(LANES):
                work[0, i * LANES + j] = i == j
            lanes = load(work, i * LANES)
            for k in range(i):
                lanes -= load(work, k * LANES) * band[corner + k * LANES + i]
            store(work, i * LANES, lanes * band[corner + i * LANES + i])
        for below in range(1, last - column + 1):
            tile = (band, origins[column + below] + column * TILE, LANES, 1)
            set_products((work, below * TILE, LANES), (work, 0, LANES), tile, LANES)
        for below in range(1, last - column + 1):
            strip, out = column + below, (work, found + below * TILE, LANES)
            for n in range(TILE):
                work[1, below * TILE + n] = 0.0
            beside = (band, origins[strip] + (column + 1) * TILE, LANES, 1)
            subtract_products(out, (work, TILE, LANES), beside, below * LANES)
            for lower in range(strip + 1, last + 1):
                mirrored = (band, origins[lower] + strip * TILE, 1, LANES)
                subtract_products(out, (work, (lower - column) * TILE, LANES), mirrored, LANES)
            transpose(band, origins[strip] + column * TILE, work, found + below * TILE)
        out = (band, corner, LANES)
        set_products(out, (work, 0, LANES), (work, 0, LANES, 1), LANES)
        subtract_products(
            out, (work, TILE, LANES), (work, found + TILE, LANES, 1), (last - column) * LANES
        )
        transpose(work, 0, band, corner)
        for j in range(LANES):  # rounding leaves the tile lopsided, and that would grow
            own = corner + j * LANES
            store(band, own, (load(band, own) + load(work, j * LANES)) * 0.5)
            diagonal[column * LANES + j] = band[own + j]
