"""Named ways to lose readings, for comparing methods.

Each pattern ranks the cells by how soon they are lost. Hiding the first of them gives the rate
exactly, at the cost of one gap that is cut short.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.record.gaps import LONGEST_SHORT_GAP, GapKind, Gaps
from gapmend.record.masks import Outages, inner_gaps
from gapmend.record.record import DAY_SECONDS, YEAR_SECONDS, Record
from gapmend.support.arrays import Bools, Floats
from gapmend.support.errors import InputError

PATTERNS = {
    "like": "gaps like this record's own",
    "random": "single readings, at random",
    "block": "blocks of one channel, at random",
    "blackout": "blocks of every channel at once",
    "periodic": "every channel, at the same time in each period",
    "seasonal": "blocks that crowd into one season",
    "trend": "blocks where the channel moves fastest",
    "extremes": "blocks where the channel is furthest from its median",
}
USUAL_BLOCK = 24
USUAL_PERIOD = 100
LEANING = 8.0  # the log of the odds that the likeliest block is lost before the least likely
MOST_ROUNDS = 200


@dataclass(frozen=True)
class Pattern:
    """A way to lose readings. `steps` is the length of its blocks, or its period."""

    name: str
    steps: int | None = None

    @classmethod
    def named(cls, text: str) -> Self:
        """From a name such as `block`, or `block:48` with a length."""
        match = re.fullmatch(r"([a-z]+)(?::([1-9][0-9]{0,9}))?", str(text).strip())
        if not match or match[1] not in PATTERNS or (match[2] and match[1] in ("like", "random")):
            raise InputError(
                f"There is no pattern {text!r}. Choose from: {', '.join(PATTERNS)}. All but the "
                "first two take a number of steps, as in block:48."
            )
        return cls(match[1], int(match[2]) if match[2] else None)

    def __str__(self) -> str:
        return self.name + (f":{self.steps}" if self.steps else "")

    def hide(
        self, record: Record, allowed: Bools, rate: float, own: Outages, rng: np.random.Generator
    ) -> Bools:
        """The share `rate` of the `allowed` cells. `own` are the outages that `like` imitates."""
        if self.steps and self.steps > len(record) // 2:
            raise InputError(f"Pattern {self} is longer than half the record. Give fewer steps.")
        if self.name == "like":
            return _like(record, allowed, rate, own, rng)
        if self.name in ("blackout", "periodic"):
            order = (
                self._phases(record, rng) if self.name == "periodic" else self._turns(record, rng)
            )
            return _earliest(np.broadcast_to(order[:, None], allowed.shape), allowed, rate)
        hidden = np.zeros_like(allowed)
        season = rng.random()
        for column in np.flatnonzero(allowed.any(axis=0)).tolist():
            if self.name == "random":
                order = rng.random(len(record))
            else:
                order = self._turns(record, rng, self._hazard(record, column, season))
            hidden[:, column] = _earliest(order, allowed[:, column], rate)
        return hidden

    def _block(self, record: Record) -> int:
        return self.steps or int(np.clip(len(record) // 100, LONGEST_SHORT_GAP + 1, USUAL_BLOCK))

    def _turns(
        self, record: Record, rng: np.random.Generator, hazard: Floats | None = None
    ) -> Floats:
        """Each row's turn to be lost: block by block, and the row between two blocks last."""
        pitch = self._block(record) + 1
        block, place = np.divmod(np.arange(len(record)) + rng.integers(pitch), pitch)
        # Sorting by log odds plus Gumbel noise draws blocks in proportion to their odds.
        odds = rng.gumbel(size=block[-1] + 1)
        if hazard is not None:
            peaks = np.maximum.reduceat(hazard, np.flatnonzero(np.diff(block, prepend=-1)))
            odds += LEANING * np.searchsorted(np.sort(peaks), peaks) / len(peaks)
        return np.asarray(np.argsort(np.argsort(-odds))[block] + len(odds) * (place == pitch - 1))

    def _hazard(self, record: Record, column: int, season: float) -> Floats | None:
        """For each row, an amount that rises with its chance of being lost."""
        if self.name == "block":
            return None
        if self.name == "seasonal":
            span = np.ptp(record.elapsed)
            year = YEAR_SECONDS if span >= YEAR_SECONDS else span / 2
            return np.asarray(np.cos(2 * np.pi * (record.elapsed / year - season)))
        rows, known = np.arange(len(record)), record.known[:, column]
        series = np.interp(rows, rows[known], record.values[known, column])
        if self.name == "extremes":
            return np.asarray(np.abs(series - np.median(series[known])))
        reach = -(-self._block(record) // 2)
        padded = np.pad(series, reach, mode="edge")
        return np.asarray(np.abs(padded[2 * reach :] - padded[: -2 * reach]))

    def _phases(self, record: Record, rng: np.random.Generator) -> Floats:
        """Each row's place in its period: a day where the record resolves days."""
        day = round(DAY_SECONDS / record.step) if record.step else 0
        usual = day if 12 <= day <= len(record) / 4 else min(USUAL_PERIOD, len(record) // 4 + 2)
        period = self.steps or usual
        turn, phase = np.divmod(np.arange(len(record)) + rng.integers(period), period)
        return np.asarray(phase + rng.random(turn[-1] + 1)[turn])


def _earliest(order: Floats, allowed: Bools, rate: float) -> Bools:
    """The share `rate` of the allowed cells that come first in `order`, and then in time."""
    cells = np.flatnonzero(allowed)
    hidden = np.zeros(allowed.size, dtype=bool)
    hidden[cells[np.argsort(order[allowed], kind="stable")[: round(rate * len(cells))]]] = True
    return hidden.reshape(allowed.shape)


def _like(
    record: Record, allowed: Bools, rate: float, own: Outages, rng: np.random.Generator
) -> Bools:
    """Rehearsal's gaps, until they hide the share `rate` of the channels that fail."""
    partial = own.channels[own.kind != GapKind.BLACKOUT].any(axis=0)
    counted = allowed & partial if (allowed & partial).any() else allowed
    order, wanted = np.full(allowed.shape, np.inf), round(rate * counted.sum())
    for number in range(MOST_ROUNDS):
        gaps = Gaps.of(inner_gaps(record, own, rate, rng) & np.isinf(order), record.bounds)
        # Channels that fail together start together, and so get the same turn.
        order[gaps.cells] = number + rng.random(len(record))[gaps.start][gaps.owner]
        if np.isfinite(order[counted]).sum() >= wanted:
            break
    hidden = _earliest(order, counted, rate) & np.isfinite(order)
    return np.asarray(hidden | (allowed & ~counted & (order <= order[hidden].max(initial=-1))))
