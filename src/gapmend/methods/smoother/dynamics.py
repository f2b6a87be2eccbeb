"""A vector autoregression, and the tables that the kernels need of it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel
from gapmend.support.scratch import aligned
from gapmend.support.simd import LANES, TILE, load, set_products, store


@dataclass(frozen=True)
class Dynamics:
    """A whitened autoregression of standardised channels: B [xₜ₋ₚ … xₜ] − b ~ N(0, I)."""

    filter: Floats  # B: channels × (p + 1)·channels, oldest lag first
    offset: Floats  # b
    walk_variance: Floats  # of each channel's change over one step

    @property
    def order(self) -> int:
        return len(self.filter.T) // len(self.filter) - 1

    @cached_property
    def by_cell(self) -> Floats:
        """[i, (k, ·)]: how channel i enters the equation k rows later."""
        width = len(self.filter)
        lags = self.filter.reshape(width, -1, width)[:, ::-1]
        return np.ascontiguousarray(lags.transpose(2, 1, 0)).reshape(width, -1)

    @cached_property
    def overlaps(self) -> Floats:
        """What the equation l rows later adds to Q between a cell of channel j and the cell at
        place q of its own equation, as [j, q // 8, l, q % 8]. Set only as far as l can reach q."""
        width, size = self.filter.shape
        shape = (width, -(-size // LANES), self.order + 1, LANES)
        table = aligned(math.prod(shape)).reshape(shape)
        _by_place(self.filter.T @ self.filter, table)
        return table

    @cached_property
    def _stacked(self) -> Floats:
        """Bᵀ for as many successive equations as fit in the lanes, side by side."""
        width, size = self.filter.shape
        count = max(LANES // width, 1)
        stacked = np.zeros((size + (count - 1) * width, -(-width // LANES) * LANES))
        for first in range(0, count * width, width):
            stacked[first : first + size, first : first + width] = self.filter.T
        return stacked

    @property
    def log_precision(self) -> float:
        """Minus the log of a typical one-step standard deviation, at weight 1."""
        width = len(self.filter)
        if width == 1:
            return math.log(abs(self.filter[0, -1]))
        return float(np.linalg.slogdet(self.filter[:, -width:])[1] / width)

    def extrapolated(self, earlier: "Dynamics", share: float) -> "Dynamics":
        """These dynamics, moved on by `share` of the way that they have come from `earlier`."""
        width = len(self.filter)
        # A whitened filter is fixed only up to a rotation, so turn the earlier one to match.
        now, before = self.filter[:, -width:], earlier.filter[:, -width:]
        if width == 1:  # a library call takes far longer than a division
            turn, gains = np.sign(now / before), np.abs(now / before)
        else:
            left, gains, right = np.linalg.svd(now @ np.linalg.inv(before))
            turn = left @ right
        # Going on as the filter weakens must stop well short of leaving a direction unconstrained.
        share = min(share, 0.25 / max(1 / gains.min() - 1, 1e-9))
        return Dynamics(
            self.filter + share * (self.filter - turn @ earlier.filter),
            self.offset + share * (self.offset - turn @ earlier.offset),
            self.walk_variance,
        )

    def innovations(self, values: Floats) -> Floats:
        """The whitened one-step errors of a complete record; zero in its first p rows."""
        return _innovations(values, self._stacked, self.offset, self.order)


@kernel
def _by_place(gram: Floats, table: Floats) -> None:
    width, groups, span, _ = table.shape
    for j in range(width):
        for lag in range(span):
            row = gram[(span - 1 - lag) * width + j]
            for group in range(lag * width // LANES, groups):
                for lane in range(LANES):
                    place = group * LANES + lane
                    inside = lag * width <= place < len(row)
                    table[j, group, lag, lane] = row[place - lag * width] if inside else 0.0


@kernel
def _innovations(values: Floats, stacked: Floats, offset: Floats, order: int) -> Floats:
    steps, width = values.shape
    size, lanes = stacked.shape
    step = size - order * width  # cells that one product yields
    errors, tile = np.empty((steps + TILE, width)), np.empty((LANES, lanes))
    source, target, cells = np.empty(errors.size), errors.reshape(-1), values.reshape(-1)
    for n in range(len(cells)):
        source[n] = cells[n]
    for n in range(len(cells), len(source)):
        source[n] = 0.0
    for n in range(min(order * width, len(target))):
        target[n] = 0.0
    for first in range(0, (steps - order) * width, LANES * step):
        for group in range(0, lanes, LANES):
            windows = (source, first, 1, step)
            set_products((tile, group, lanes), (stacked, group, lanes), windows, size)
        for j in range(LANES):
            for group in range(0, lanes, LANES):  # spare lanes are overwritten by the next j
                place = first + order * width + j * step + group
                store(target, place, load(tile, j * lanes + group))
    for t in range(order, steps):
        for i in range(width):
            errors[t, i] -= offset[i]
    return errors[:steps]
