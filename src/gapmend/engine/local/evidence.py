"""What the readings around one long gap say: does it close, and are the neighbours behaving?"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.engine.local.driver_fill import DriverFill
from gapmend.engine.local.neighbours import UNUSUAL, OddNeighbour
from gapmend.engine.local.window import GapWindow
from gapmend.methods.smoother.volatility import moving_sum
from gapmend.rehearsal.intervals import widening
from gapmend.screening.level_shifts import unknown_step
from gapmend.support.arrays import TINY, Floats, Ints

LIKELY_JUMP = 5.0  # times the usual miss: as likely a step as not


@dataclass(frozen=True)
class Evidence:
    window: GapWindow
    fill: DriverFill
    left_out: tuple[int, ...] = ()  # faulty neighbours, which the fill does not use
    odd: int | None = None  # a neighbour that it uses, though that behaves unusually
    without: DriverFill | None = None  # the fill without that one

    @classmethod
    def of(cls, window: GapWindow, level: float) -> Self | None:
        if not (fill := DriverFill.of(window, window.neighbours, level)):
            return None
        found = cls(window, fill).checking_neighbours(level)
        if found.fill.surprise > LIKELY_JUMP:  # the step must not bend the fit
            miss = found.fill.miss
            if level_fill := DriverFill.of(replace(window, step=miss), found.neighbours, level):
                value = level_fill.value + miss * window.progress
                found = replace(found, fill=replace(found.fill, value=value, half=level_fill.half))
        return found

    @property
    def neighbours(self) -> Ints:
        return self.window.neighbours[~np.isin(self.window.neighbours, self.left_out)]

    @property
    def is_doubted(self) -> bool:
        return bool(self.left_out) or self.odd is not None

    def checking_neighbours(self, level: float) -> Self:
        """Less each faulty one in turn, since one fault may spoil several, as swapped cables do."""
        window, fill, neighbours = self.window, self.fill, self.neighbours
        if not (odd := OddNeighbour.of(window, neighbours)):
            return self
        # With one found, another must be plain, or chance would strip the fill of its drivers.
        if odd.size > (UNUSUAL if self.left_out else UNUSUAL / 2):
            others = neighbours[neighbours != odd.column]
            is_rain = window.channels.record.channels[odd.column].kind == "rain"  # always sudden
            without = fill if is_rain else DriverFill.of(window, others, level) or fill
            closes = abs(fill.miss) > 2 * max(abs(without.miss), fill.usual_miss)
            opens = abs(without.miss) > 2 * max(abs(fill.miss), without.usual_miss)
            if without is not fill and (
                closes or (odd.is_fault and not opens) or np.isinf(odd.size)
            ):
                fewer = replace(self, fill=without, left_out=(*self.left_out, odd.column))
                return fewer.checking_neighbours(level)
            if self.left_out and not is_rain:  # the fault may be the logger's, and spare none
                alone = DriverFill.of(window, neighbours[:0], level) or without
                return replace(self, odd=odd.column, without=alone)
            if odd.size > UNUSUAL:  # if the gap closes only with it, it felt the same event
                vouched = opens and not odd.uneven
                return replace(self, odd=odd.column, without=fill if vouched else without)
        return self.doubting_closest(level) if odd.strays and not self.left_out else self

    def doubting_closest(self, level: float) -> Self:
        """With the fill without the closest neighbour too, if that alone vouches for the fill."""
        closest, others = int(self.window.neighbours[0]), self.window.neighbours[1:]
        if self.window.channels.record.channels[closest].kind in ("rain", "status"):
            return self
        if not (without := DriverFill.of(self.window, others, level)):
            return self
        by_chance = (self.fill.half + without.half) / widening(level)
        differs = (np.abs(without.value - self.fill.value) > by_chance).any()
        return replace(self, odd=closest, without=without) if differs else self

    def share(self, half: Floats) -> float:
        """The drivers' share beside a blend whose interval has these half-widths."""
        if self.left_out:  # the blend has believed that neighbour
            return 1.0
        # Alone in a gap, the blend has learnt from the whole record all that the drivers can.
        alone = all(self.window.sides) and not len(self.window.neighbours)
        own = np.hypot(self.fill.half.mean(), alone * self.fill.miss)
        ratio = min((own + TINY) / (half.mean() + TINY), 1e9)
        odds = (1.2 * ratio) ** 8 if alone else ratio**2
        return float(np.clip(1.2 / (1 + odds) - 0.1, 0, 1))

    def mixed(self, value: Floats, half: Floats, share: float) -> Floats:
        """Value, lower and upper, with this share for the drivers."""
        apart = self.fill.value - value
        value = value + share * apart
        width = len(apart) // 16 * 2 + 3
        apart = moving_sum(np.abs(apart), width) / width
        if not all(self.window.sides):  # only the drivers' forecasts were tried as long as this
            half = np.minimum(half, self.fill.half)
        half = np.hypot(
            half ** (1 - share) * self.fill.half**share, 3 * share * (1 - share) * apart
        )
        half = np.hypot(half, share * self.fill.untried)
        lower, upper = value - half, value + half
        if self.without:
            lower = np.minimum(lower, self.without.value - self.without.half / 2)
            upper = np.maximum(upper, self.without.value + self.without.half / 2)
        return np.array([value, lower, upper])

    @cached_property
    def surprise(self) -> float:
        """The fill's, but short of a jump where the channel is on its way beside the gap."""
        if self.fill.surprise > LIKELY_JUMP and self.window.is_under_way(self.fill.miss):
            return LIKELY_JUMP
        return self.fill.surprise

    @property
    def step_chance(self) -> float:
        odds = min(self.fill.surprise / LIKELY_JUMP, 1e9) ** 4
        return odds / (1 + odds)

    def for_step(self, chance: float, shaped: bool, level: float) -> Floats:
        """What to add to value, lower and upper if the miss may be a step and not a ramp.

        The channel then keeps to the level on one side, less surely the further it is from it.
        """
        ramp, weight = self.window.progress, min(2 * chance, 1)
        levels = weight * self.fill.miss * np.array([-ramp, 1 - ramp])
        doubts = weight * self.fill.usual_miss * widening(level) * np.array([ramp, 1 - ramp])
        shape = shaped * self.fill.miss * (unknown_step(ramp) - ramp)
        return np.array([shape, (levels - doubts).min(axis=0), (levels + doubts).max(axis=0)])
