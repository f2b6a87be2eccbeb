"""A monitoring record as the methods see it: steps × channels, with NaN where nothing is known."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from gapmend.record.channel import Channel
from gapmend.record.codes import Reason
from gapmend.support.arrays import Bools, Floats, Ints, transposed

DAY_SECONDS = 86_400.0
YEAR_SECONDS = 365.25 * DAY_SECONDS
LARGEST_READING = 1e100  # squares of larger ones would overflow

Action = Literal["event", "exclude", "confirm", "veto", "continues", "out_of_service", "reset"]


class Flag(IntEnum):
    """What a cell of the result is."""

    MEASURED = 0
    FILLED = 1
    SUSPECT = 2
    MISSING = 3


@dataclass(frozen=True)
class Ruling:
    """The engineer's word on rows `start` to `stop` (exclusive) of one channel.

    exclude: the readings are wrong, so treat them as suspect. confirm: they are right, whatever
    screening finds. veto: fill no gap that touches these rows. event: the level may have jumped
    just before one of these rows, as after a re-zeroing. continues: there the channel takes over
    from another. out_of_service: no reading is due. reset: not the engineer's word, but the
    offset of a total that starts again in the gap before row `start`.
    """

    action: Action
    channel: int
    start: int
    stop: int
    reason: str
    fault: Reason = Reason.EXCLUDED  # what is wrong with excluded readings, if screening found it
    offset: float | None = None  # at an event, the new level less the old
    continues: int | None = None  # the channel that is taken over from


@dataclass(frozen=True, eq=False)
class Record:
    """Readings on a time grid. Never changed in place.

    Segments (runs, bursts, stretches at another logging rate) are stacked along the steps.
    No gap or model reaches from one into the next.
    """

    values: Floats  # steps × channels
    elapsed: Floats  # seconds from `origin`, rising within each segment
    bounds: Ints  # the first row of each segment, then the number of steps
    channels: tuple[Channel, ...]
    step: float | None = 1.0  # the usual seconds per step; None for irregular readings
    origin: float | None = None  # the site's clock at elapsed 0, in seconds from 1970
    runs: bool = False  # the segments are separate runs of the same sensors
    rulings: tuple[Ruling, ...] = ()

    @classmethod
    def of(cls, array: ArrayLike, step: float = 1.0) -> Self:
        """A record of evenly spaced steps, steps × channels, or steps × channels × runs."""
        cube = np.asarray(array, dtype=np.float64)
        has_runs = cube.ndim == 3
        cube = np.atleast_3d(cube[:, None] if cube.ndim == 1 else cube)
        steps, channels, runs = cube.shape
        return cls(
            values=np.ascontiguousarray(cube.transpose(2, 0, 1).reshape(-1, channels)),
            elapsed=np.tile(np.arange(steps) * float(step), runs),
            bounds=np.arange(runs + 1) * steps,
            channels=tuple(Channel(str(number)) for number in range(channels)),
            step=step,
            runs=has_runs,
        )

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def known(self) -> Bools:
        return ~np.isnan(self.values)

    @property
    def series(self) -> Floats:
        """A copy as channels × steps, on which work on one channel at a time is much faster."""
        return transposed(self.values)

    @property
    def extremes(self) -> tuple[Floats, Floats]:
        """Each channel's lowest and highest reading; NaN where it has none."""
        return np.fmin.reduce(self.values), np.fmax.reduce(self.values)

    @property
    def own(self) -> Bools:
        """The channels that are not covariates from another file."""
        return np.array([not channel.aligned for channel in self.channels], dtype=bool)

    @property
    def segments(self) -> list[slice]:
        return [slice(start, stop) for start, stop in pairwise(self.bounds.tolist())]

    def with_values(self, values: Floats) -> Self:
        return replace(self, values=values)

    def without(self, cells: Bools) -> Self:
        """The record with `cells` hidden."""
        return self.with_values(np.where(cells, np.nan, self.values))

    def select(self, columns: Ints) -> Self:
        """Some of the channels, without rulings."""
        channels = tuple(self.channels[column] for column in columns)
        values = self.values.take(columns, axis=1)
        return replace(self, values=values, channels=channels, rulings=())

    def with_only(self, rows: Ints) -> Self:
        """These rows (rising), with a new segment after each break."""
        breaks = np.flatnonzero(np.diff(rows) > 1) + 1
        return replace(
            self,
            values=self.values[rows],
            elapsed=self.elapsed[rows],
            bounds=np.union1d(breaks, rows.searchsorted(self.bounds)),
            rulings=self.rulings_on(rows),
        )

    def rulings_on(self, rows: Ints) -> tuple[Ruling, ...]:
        """The rulings that touch `rows` (rising), counted among those."""
        moved = ((each, rows.searchsorted([each.start, each.stop])) for each in self.rulings)
        return tuple(replace(each, start=int(a), stop=int(b)) for each, (a, b) in moved if a < b)

    def window(self, start: int, stop: int) -> Self:
        """Rows `start` to `stop`, without rulings."""
        return replace(
            self,
            values=self.values[start:stop],
            elapsed=self.elapsed[start:stop],
            bounds=np.unique(np.clip(self.bounds, start, stop)) - start,
            rulings=(),
        )
