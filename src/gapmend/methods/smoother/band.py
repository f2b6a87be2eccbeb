"""Cholesky factors of a symmetric matrix whose band varies in width.

Column j holds rows j, j + 1, ... in `band[offsets[j]:offsets[j + 1]]`. The last row of a column
never comes before the last row of the one to its left, so the factor fits in the same place.
"""

import numpy as np

from gapmend.compute import kernel
from gapmend.record import Floats, Ints

PANEL = 8  # columns whose updates are applied in one sweep over the rest
PIVOT_FLOOR = 1e-13  # added to the diagonal, as a share of it, to outweigh rounding


@kernel
def factorise(band: Floats, offsets: Ints) -> None:
    """Overwrite Q with L, where Q = L Lᵀ."""
    size = len(offsets) - 1
    widest = 0
    for j in range(size):
        band[offsets[j]] *= 1 + PIVOT_FLOOR
        widest = max(widest, offsets[j + 1] - offsets[j])
    panel = np.zeros((PANEL, widest + PANEL))
    first = 0
    while first < size:
        count = min(PANEL, size - first) if offsets[first + 1] - offsets[first] > 2 * PANEL else 1
        last = first + count
        for j in range(first, last):
            column = band[offsets[j] : offsets[j + 1]]
            inverse_root = 1 / np.sqrt(column[0])
            for i in range(len(column)):
                column[i] *= inverse_root
            for below in range(1, len(column) if count == 1 else min(len(column), last - j)):
                target, source = band[offsets[j + below] :], column[below:]
                factor = source[0]
                for i in range(len(source)):
                    target[i] -= factor * source[i]
        if count > 1:
            _subtract_panel(band, offsets, first, last, panel)
        first = last


@kernel
def _subtract_panel(band: Floats, offsets: Ints, first: int, last: int, panel: Floats) -> None:
    """Subtract the outer products of finished columns `first` to `last` from all later ones."""
    height = offsets[last] - offsets[last - 1] - 1
    for k in range(PANEL):
        row = panel[k]
        source = band[offsets[first + k] + last - first - k : offsets[min(first + k + 1, last)]]
        for i in range(len(source)):
            row[i] = source[i]
        for i in range(len(source), height):
            row[i] = 0.0
    for j in range(height):
        target = band[offsets[last + j] :]
        a, b, c, d = panel[0, j:], panel[1, j:], panel[2, j:], panel[3, j:]
        e, f, g, h = panel[4, j:], panel[5, j:], panel[6, j:], panel[7, j:]
        a0, b0, c0, d0, e0, f0, g0, h0 = a[0], b[0], c[0], d[0], e[0], f[0], g[0], h[0]
        for i in range(height - j):
            target[i] -= (a0 * a[i] + b0 * b[i] + c0 * c[i] + d0 * d[i]) + (
                e0 * e[i] + f0 * f[i] + g0 * g[i] + h0 * h[i]
            )


@kernel
def solve_lower(band: Floats, offsets: Ints, vector: Floats) -> None:
    """Overwrite b with L⁻¹ b."""
    for j in range(len(vector)):
        vector[j] /= band[offsets[j]]
        column, rest, solved = band[offsets[j] + 1 : offsets[j + 1]], vector[j + 1 :], vector[j]
        for i in range(len(column)):
            rest[i] -= solved * column[i]


@kernel
def solve_upper(band: Floats, offsets: Ints, vector: Floats) -> None:
    """Overwrite b with L⁻ᵀ b."""
    for j in range(len(vector) - 1, -1, -1):
        column, rest = band[offsets[j] + 1 : offsets[j + 1]], vector[j + 1 :]
        total = 0.0
        for i in range(len(column)):
            total += column[i] * rest[i]
        vector[j] = (vector[j] - total) / band[offsets[j]]


@kernel
def invert_within_band(band: Floats, offsets: Ints) -> None:
    """Overwrite L with the entries of Z = (L Lᵀ)⁻¹ inside the band (Takahashi's recurrence).

    With l the column below the pivot, divided by it: Z[below, j] = −Z[below, below] l and
    Z[j, j] = 1 / pivot² − lᵀ Z[below, j].
    """
    size = len(offsets) - 1
    product = np.empty(size)
    for j in range(size - 1, -1, -1):
        pivot, column = band[offsets[j]], band[offsets[j] + 1 : offsets[j + 1]]
        for i in range(len(column)):
            column[i] /= pivot
            product[i] = 0.0
        for k in range(len(column)):
            inverse, rest, sums = band[offsets[j + 1 + k] + 1 :], column[k + 1 :], product[k + 1 :]
            weight = column[k]
            total = band[offsets[j + 1 + k]] * weight
            for i in range(len(rest)):
                total += inverse[i] * rest[i]
                sums[i] += inverse[i] * weight
            product[k] += total
        diagonal = 1 / pivot**2
        for i in range(len(column)):
            diagonal += column[i] * product[i]
            column[i] = -product[i]
        band[offsets[j]] = diagonal
