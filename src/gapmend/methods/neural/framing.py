"""How readings become a network's inputs, and its outputs readings again: the papers' way."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gapmend.methods.baselines import channel_means, channel_spreads
from gapmend.methods.neural.batches import Anchors, Inputs
from gapmend.record.record import DAY_SECONDS, Record
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

FEWEST_DAYS = 3  # with fewer, the time of day only tells the network where in the record it is
GRID = 2.0**-14


def tensor(array: NDArray[np.generic]) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32))


def spans_days(record: Record) -> bool:
    dated = record.origin is not None and (record.step is None or record.step < DAY_SECONDS)
    return dated and bool(np.ptp(record.elapsed) >= FEWEST_DAYS * DAY_SECONDS)


def snap(values: Floats) -> Floats:
    """Training magnifies the last digit, so round away what a change of unit leaves there."""
    return np.round(values / GRID) * GRID


@dataclass(frozen=True)
class Encoding:
    """A whole record as a network sees it, with steps as the leading axis.

    A network's answer `a` for a cell means the scaled value `base + reach × a`.
    """

    inputs: Inputs
    anchors: Anchors | None = None
    base: Floats | float = 0.0
    reach: Floats | float = 1.0
    weight: Floats | float = 1.0  # of each cell in the loss


@dataclass(frozen=True)
class Framing(ABC):
    """A scaling of each channel, and a way to present the scaled record."""

    centre: Floats
    unit: Floats  # NaN for a channel that never varied in training: it is not read or filled
    daily: bool  # the time of day is shown

    side: ClassVar[int] = 0  # F of `Inputs.side`

    @property
    def context(self) -> int:
        """The rows on each side of a cell that its inputs depend on."""
        return 0

    def scaled(self, record: Record) -> Record:
        return record.with_values(snap((record.values - self.centre) / self.unit))

    def unscaled(self, values: Floats) -> Floats:
        return self.centre + self.unit * values

    def clock(self, record: Record) -> Tensor:
        if not self.daily:
            return torch.zeros(len(record), 2)
        if record.origin is None:
            raise InputError("This model reads the time of day. Give the data dates and times.")
        angle = (record.origin + record.elapsed) % DAY_SECONDS * (2 * np.pi / DAY_SECONDS)
        return tensor(np.column_stack([np.sin(angle), np.cos(angle)]))

    @abstractmethod
    def encode(self, scaled: Record) -> Encoding:
        """Present a scaled record."""


@dataclass(frozen=True)
class PlainFraming(Framing):
    """One scale for the whole of each channel, and zero in unknown cells."""

    @classmethod
    def standard(cls, record: Record) -> Self:
        least, most = record.extremes
        spread = np.where(most > least, channel_spreads(record), np.nan)
        return cls(channel_means(record), spread, spans_days(record))

    @classmethod
    def minmax(cls, record: Record) -> Self:
        least, most = record.extremes
        return cls(least, np.where(most > least, most - least, np.nan), spans_days(record))

    def encode(self, scaled: Record) -> Encoding:
        values = tensor(np.where(scaled.known, scaled.values, 0))
        side = torch.empty(*values.shape, 0)
        return Encoding(Inputs(values, tensor(scaled.known), side, self.clock(scaled)))
