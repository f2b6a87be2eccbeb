"""What several fitted methods say about the same gaps."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.methods.baselines import interpolate
from gapmend.methods.contract import Estimate
from gapmend.record.gaps import GapKind, Gaps
from gapmend.rehearsal.gap_context import GapContext
from gapmend.support.arrays import Bools, Floats, Ints

STRAY = 2.0  # times the range of the readings around the gap
FOLDS = 4
BORDER_STEPS = 4.0  # steps
RUNAWAY = 0.25  # of the rise across the gap, at its middle
SUDDEN_MOVEMENT = len(GapKind)  # weighed apart from the kinds of gap
REGIMES = SUDDEN_MOVEMENT + 1
FLOOR = 0.03  # of a typical change, so that logarithms stay finite where nothing moves


@dataclass(frozen=True, eq=False)
class Predictions:
    """Arrays with a row for each cell. Amounts are in the channel's typical change."""

    gap: Ints  # rising; the cells of a gap are together
    channel: Ints
    kind: Ints
    length: Ints  # of the cell's gap
    border: Floats  # from 1 beside a reading to 0 deep in a gap
    runaway: Floats  # at a shock or an acceleration, how far off a guess may be; else 0
    unseen: Bools  # the channel is never read at such times
    fold: Ints  # cells are cross-fitted in stretches of time, by whole gaps
    linear: Floats  # the straight line across the gap
    anchor: Floats  # the reading beside the gap, less the straight line
    offsets_from_linear: (
        Floats  # cells × candidates: each fill less the straight line; 0 if it is not usable
    )
    usable: Bools  # cells × candidates; the same throughout a gap
    spreads: Floats  # cells × candidates: the model's standard deviation, or NaN
    walk: Floats  # the standard deviation of a random walk as volatile as the surroundings
    features: Floats  # cells × features: logarithms of what else bears on the error

    @classmethod
    def of(cls, around: GapContext, estimates: Sequence[Estimate | None]) -> Self:
        """The estimates are those `in_gaps`."""
        gaps = around.gaps
        unit = around.scales.change[gaps.cells[1]]
        fills, spreads = np.full((2, len(unit), len(estimates)), np.nan)
        for number, estimate in enumerate(estimates):
            if estimate is not None:
                fills[:, number] = estimate.mean / unit
                if estimate.variance is not None:
                    spreads[:, number] = np.sqrt(np.abs(estimate.variance)) / unit
        linear = interpolate(around.record)[gaps.cells] / unit
        literal = np.array([each is not None and each.literal for each in estimates], dtype=bool)
        learnt = np.array([each is None or each.learnt for each in estimates], dtype=bool)
        trusted = _plausible(around, fills) & ~(around.unseen[:, None] & learnt)
        usable = trusted[gaps.owner] | (literal & np.isfinite(fills))
        volatility = around.across(around.near + around.far) / 2 + FLOOR
        runaway = np.minimum(0.15 * around.speed_up, RUNAWAY) * np.abs(around.rise)
        runaway = np.maximum(runaway, around.shock)
        ordinary = gaps.inner & (around.shock == 0)
        arch: Floats = np.sqrt(4 * around.progress * (1 - around.progress))
        return cls(
            gap=gaps.owner,
            channel=gaps.cells[1],
            kind=around.kinds[gaps.owner],
            length=gaps.length[gaps.owner],
            fold=(gaps.start * 5 * FOLDS // len(around.record) % FOLDS)[gaps.owner],
            border=np.clip((BORDER_STEPS - around.depth) / (BORDER_STEPS - 1), 0, 1)
            * ordinary[gaps.owner],
            runaway=runaway[gaps.owner] * arch,
            unseen=around.unseen[gaps.owner],
            linear=linear,
            anchor=around.nearest[gaps.owner, 0] - linear,
            offsets_from_linear=np.where(usable, fills - linear[:, None], 0.0),
            usable=usable,
            spreads=spreads,
            walk=volatility * np.sqrt(around.depth),
            features=_features(around),
        )

    def __len__(self) -> int:
        return len(self.gap)

    def __getitem__(self, cells: Bools | Ints | slice) -> Self:
        return type(self)(*(getattr(self, field.name)[cells] for field in fields(self)))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """All the parts' cells, with the gaps numbered from 0 without holes."""
        columns = {
            field.name: np.concatenate([getattr(part, field.name) for part in parts])
            for field in fields(cls)
        }
        opens = np.concatenate([np.diff(part.gap, prepend=-1) != 0 for part in parts])
        return cls(**{**columns, "gap": np.cumsum(opens) - 1})

    @cached_property
    def regime(self) -> Ints:
        return np.where(self.runaway > 0, SUDDEN_MOVEMENT, self.kind)

    @cached_property
    def cells_in_gap(self) -> Ints:
        return np.bincount(self.gap)[self.gap]

    def gap_mean(self, per_cell: Floats) -> Floats:
        """For each cell, the mean over its gap."""
        return np.asarray(np.bincount(self.gap, per_cell)[self.gap] / self.cells_in_gap)


def in_gaps(estimate: Estimate, gaps: Gaps) -> Estimate:
    """Only its cells in the gaps. Several methods' whole estimates would fill the memory."""
    variance = None if estimate.variance is None else estimate.variance[gaps.cells]
    return replace(estimate, mean=estimate.mean[gaps.cells], variance=variance)


def _plausible(around: GapContext, fills: Floats) -> Bools:
    """Gaps × candidates: whether the fill stays near the readings around it, or has cause not to.

    It may leave their range by a multiple of that range, which grows when the other channels show
    an event. It must also stay within reach of the two nearest readings.
    """
    gaps = around.gaps
    finest = (around.scales.resolution / around.scales.change)[gaps.channel]
    near, far = (np.maximum(pace, finest[:, None]) for pace in (around.near, around.far))
    surge = np.maximum(gaps.largest(around.surge), 1)
    slack = STRAY * surge**2 * np.where(gaps.inner, 1, np.maximum(gaps.length / 8, 1))
    low, high = around.low.min(axis=1), around.high.max(axis=1)
    room = slack * np.maximum(high - low, 3 * far.max(axis=1))
    reach = slack * 3 * near.max(axis=1) * gaps.length
    # A steady movement gives no cause to turn back, and a model rings after a shock.
    steady = around.accelerating | (around.steady.all(axis=1) & (surge < 2))
    reach = np.where(steady, 0.1 * np.abs(around.rise) + 3 * far.min(axis=1), reach)
    reach = np.where(
        around.shock > 0,
        np.minimum(reach, around.near.max(axis=1) * gaps.length / 2 + np.abs(around.rise) / 2),
        reach,
    )
    low = np.maximum(low - room, around.nearest.min(axis=1) - reach)[gaps.owner, None]
    high = np.minimum(high + room, around.nearest.max(axis=1) + reach)[gaps.owner, None]
    return np.asarray(gaps.largest(np.maximum(low - fills, fills - high)) <= 0)


def _features(around: GapContext) -> Floats:
    gaps = around.gaps
    rows, known = gaps.cells[0], around.record.known
    change = np.abs(around.nearest[:, 1] - around.nearest[:, 0])
    depth = np.log(around.depth)
    amounts = (
        around.across(around.near),
        around.across(around.far),
        around.across(around.high - around.low),
        (change + around.far.mean(axis=1) * np.sqrt(gaps.length) / 2)[gaps.owner],
    )
    return np.column_stack(
        [
            *(np.log(np.nan_to_num(amount) + FLOOR) for amount in amounts),
            depth,
            depth**2 / 4,
            np.exp(-np.maximum(depth, -1)),
            np.log(gaps.length)[gaps.owner],
            np.log(around.surge),
            (known @ np.ones(known.shape[1]))[rows] / known.shape[1],
        ]
    )
