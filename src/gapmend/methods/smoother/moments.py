"""The weighted second moments of a record's lagged rows."""

from dataclasses import dataclass

import numpy as np

from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel
from gapmend.support.simd import LANES, add_products, load, store

WEIGHT_SLACK = 1.5
ROWS_AT_ONCE = 96  # as many as stay in the cache


@kernel
def piecewise_constant(weights: Floats) -> Floats:
    """The weights, held constant until they have moved by more than a factor of WEIGHT_SLACK."""
    held = weights.copy()
    for t in range(1, len(held)):
        if held[t - 1] / WEIGHT_SLACK < weights[t] < held[t - 1] * WEIGHT_SLACK:
            held[t] = held[t - 1]
    return held


@dataclass(frozen=True)
class Moments:
    """Of zₜ = [xₜ₋ₚ … xₜ], over the rows from p on."""

    scatter: Floats  # Σ wₜ (zₜ − m)(zₜ − m)ᵀ
    mean: Floats  # m
    weight: float  # Σ wₜ
    rows: int  # with any weight

    @classmethod
    def of(cls, values: Floats, order: int, weights: Floats) -> "Moments":
        """With the weights made `piecewise_constant`.

        A block of the sum differs from the one up and to its left only through the rows where
        the weight changes, which makes this far cheaper than the plain product.
        """
        held = piecewise_constant(weights[order:])
        weight = float(held.sum())
        scatter, mean = _moments(values, held @ values[order:] / weight, held, weight)
        return cls(scatter, mean, weight, int(np.count_nonzero(held)))

    def __add__(self, other: "Moments") -> "Moments":
        weight, apart = self.weight + other.weight, other.mean - self.mean
        scatter = np.outer(apart, apart * (self.weight * other.weight / weight))
        scatter += self.scatter
        scatter += other.scatter
        mean = self.mean + apart * (other.weight / weight)
        return Moments(scatter, mean, weight, self.rows + other.rows)


@kernel
def _moments(
    values: Floats, centre: Floats, weights: Floats, total: float
) -> tuple[Floats, Floats]:
    steps, width = values.shape
    size = (steps - len(weights) + 1) * width
    flat = np.zeros((steps + LANES) * width + LANES)
    for t in range(steps):
        for i in range(width):
            flat[t * width + i] = values[t, i] - centre[i]
    oldest, sums = _first_rows(flat, weights, width, size)
    terms, sum_terms = _boundary_terms(flat, weights, width, size - width)
    moments, mean = np.empty((size, size)), np.empty(size)
    for i in range(size):
        mean[i] = sums[i] / total if i < width else mean[i - width] + sum_terms[i - width] / total
    for i in range(size):
        for j in range(i, size):
            moments[i, j] = (
                oldest[i, j]
                if i < width
                else moments[i - width, j - width] + terms[i - width, j - width]
            )
    for i in range(size):
        for j in range(i, size):
            moments[i, j] = moments[j, i] = moments[i, j] - total * mean[i] * mean[j]
    for i in range(size):
        mean[i] += centre[i % width]
    return moments, mean


@kernel
def _first_rows(flat: Floats, weights: Floats, width: int, size: int) -> tuple[Floats, Floats]:
    """Σ w x zᵀ and Σ w x, where x is the oldest row in z."""
    tall, wide = -(-width // LANES) * LANES, -(-size // LANES) * LANES
    rows, sums, weighted = np.zeros((tall, wide)), np.zeros(tall), np.empty((ROWS_AT_ONCE, tall))
    for first in range(0, len(weights), ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, len(weights) - first)
        for i in range(0, tall, LANES):
            for n in range(count):
                lanes = load(flat, (first + n) * width + i) * weights[first + n]
                store(weighted, n * tall + i, lanes)
                store(sums, i, load(sums, i) + lanes)
            for j in range(0, wide, LANES):
                windows = (flat, first * width + j, width)
                add_products((rows, i * wide + j, wide), windows, (weighted, i, tall, 1), count)
    return rows, sums


@kernel
def _boundary_terms(flat: Floats, weights: Floats, width: int, size: int) -> tuple[Floats, Floats]:
    """Σ c z zᵀ, on and above the diagonal, and Σ c z, where c is each fall in the weight."""
    groups = -(-size // LANES)
    wide, step = groups * LANES, ROWS_AT_ONCE * LANES
    terms, sums = np.zeros((wide, wide)), np.zeros(wide)
    plain, weighted = np.empty(groups * step), np.empty(groups * step)
    count = 0
    for t in range(len(weights) + 1):
        fall = (weights[t - 1] if t else 0.0) - (weights[t] if t < len(weights) else 0.0)
        if fall:
            for group in range(groups):
                lanes = load(flat, t * width + group * LANES)
                store(plain, group * step + count * LANES, lanes)
                store(weighted, group * step + count * LANES, lanes * fall)
                store(sums, group * LANES, load(sums, group * LANES) + lanes * fall)
            count += 1
        if count == ROWS_AT_ONCE or t == len(weights):
            for i in range(groups):
                for j in range(i, groups):
                    tile = (terms, (i * wide + j) * LANES, wide)
                    add_products(
                        tile, (plain, j * step, LANES), (weighted, i * step, LANES, 1), count
                    )
            count = 0
    return terms, sums
