"""Three factor matrices in the form that the kernels work on, and exact solves for their rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.methods.tensor import kernels
from gapmend.methods.tensor.entries import Entries, Factors, Rows, Singles
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import side_by_side
from gapmend.support.simd import LANES

CACHE_LINE = 64  # bytes
WORK_PER_JOB = 3_000_000  # entries × rank²: enough to outweigh handing a job to a thread
JITTER = 1e-12  # of a row's normal matrix, so that a row with too few entries can be solved


def free_columns(rank: int, bias: bool, moving: int) -> Bools:
    """Which columns of each factor are learnt (3 × columns); the others stay at one.

    A bias is a component in which only one factor varies. Only the first `moving` factors learn.
    """
    free = np.hstack([np.ones((3, rank), dtype=bool), np.eye(3, moving if bias else 0, dtype=bool)])
    free[moving:] = False
    return free


@dataclass(frozen=True, eq=False)
class Grouped:
    """Entries sorted by their row in one factor. Its row n has `places[n]` to `places[n + 1]`."""

    mode: int
    places: Ints
    others: Rows
    values: Singles

    @classmethod
    def of(cls, entries: Entries, mode: int) -> Self:
        first = sum(entries.shape[:mode])
        places = np.append(0, np.cumsum(entries.counts[first : first + entries.shape[mode]]))
        others, values = np.empty((len(entries), 2), np.int32), np.empty_like(entries.values)
        kernels.group(
            entries.rows, entries.values, mode, np.pad(places, (first, 0)), others, values
        )
        return cls(mode, places, others, values)


@dataclass(frozen=True, eq=False)
class Prior:
    """What is expected of a row's learnt elements before its entries are seen."""

    mean: Floats  # μ
    precision: Floats  # P, in units of one entry's


class Stack:
    """The factors as one `state` array (see `kernels`), changed in place."""

    def __init__(self, factors: Factors, free: Bools) -> None:
        self.free = free
        self.bounds = np.cumsum([0, *map(len, factors)])
        width = -(-free.shape[1] // LANES) * LANES
        size = 4 * self.bounds[-1] * 2 * width
        # Aligned, so that no vector straddles two cache lines.
        memory = np.zeros(size + CACHE_LINE, dtype=np.uint8)
        aligned = memory[-memory.ctypes.data % CACHE_LINE :][:size]
        self.state: Singles = aligned.view(np.float32).reshape(-1, 2, width)
        for mode, factor in enumerate(factors):
            self[mode][:] = factor

    def __getitem__(self, mode: int) -> Singles:
        """A view of one factor."""
        return self.state[self.bounds[mode] : self.bounds[mode + 1], 0, : self.free.shape[1]]

    def factors(self) -> Factors:
        return self[0].astype(np.float64), self[1].astype(np.float64), self[2].astype(np.float64)

    def per_element(self, per_factor: Floats) -> Singles:
        """A setting for each lane of each factor, 3 × width; zero where nothing is learnt."""
        lanes = np.zeros((3, self.state.shape[2]), dtype=np.float32)
        lanes[:, : self.free.shape[1]] = self.free * per_factor[:, None]
        return lanes

    def rmse(self, entries: Entries) -> float:
        squares = kernels.squared_error(self.state, entries.rows, entries.values)
        return float(np.sqrt(squares / len(entries)))

    def solve(self, entries: Grouped, ridge: float, prior: Prior | None = None) -> None:
        """Replace each row of one factor by the solution of (DᵀD + λ n I + P) θ = Dᵀy + P μ.

        D holds the products of the other two factors at the row's n entries.
        """
        factor, free = self[entries.mode], self.free[entries.mode]
        columns, learnt, fixed = len(free), np.flatnonzero(free), np.flatnonzero(~free)
        identity = np.eye(len(learnt))

        def solve_rows(rows: Ints) -> None:
            places = entries.places[rows[0] : rows[-1] + 2]
            moments = np.zeros((len(rows), columns + 1, columns + 1))
            kernels.add_moments(self.state, entries.others, entries.values, places, moments)
            equations = moments[:, learnt]
            normal = equations[:, :, learnt]
            target = equations[:, :, -1] - equations[:, :, fixed].sum(axis=2)
            diagonal = ridge * np.diff(places) + JITTER * np.einsum("nrr->n", normal) + 1e-100
            normal += diagonal[:, None, None] * identity
            if prior:
                normal += prior.precision
                target += prior.precision @ prior.mean
            factor[rows[:, None], learnt] = np.linalg.solve(normal, target[:, :, None])[:, :, 0]

        work = (len(entries.values) + columns * len(factor)) * columns**2
        jobs = min(len(factor), 1 + work // WORK_PER_JOB)
        side_by_side(solve_rows, np.array_split(np.arange(len(factor)), jobs))
