"""The readings that were due while the record has no rows, from each sensor then in service."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.inputs.prepared import Prepared
from gapmend.results.period import Period
from gapmend.support.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Silences:
    spans: Ints  # silences × (the stamp of the first reading lost, and of the last)
    steps: Ints
    service: Floats  # channels × (the first stamp in service, and the last)

    @classmethod
    def of(cls, prepared: Prepared, steps: int, period: Period | None) -> Self:
        found = (period or Period.of(prepared, None, None)).silences(prepared, steps)
        table, channels = np.array(found, dtype=np.int64).reshape(-1, 3), prepared.record.channels
        service = np.tile([-np.inf, np.inf], (len(channels), 1))
        for column, dates in prepared.site.dates_in_service(channels).items() if found else ():
            for side, moment in enumerate(dates):
                if moment is not None:
                    day = Period.asked(prepared.grid.clock, moment, moment)
                    service[column, side] = day.first if side else day.last
        return cls(table[:, :2], table[:, 2], service)

    def lost(self, first: Floats | float, after: Floats | float, channel: Ints) -> Floats:
        """The steps from the stamp `first` up to `after`, for each of `channel`."""
        ends = np.array([np.clip(each, *self.service[channel].T) for each in (first, after)])
        lost = np.zeros(len(channel))
        for (since, until), steps in zip(self.spans.astype(float), self.steps, strict=True):
            pace = max((until - since) * (1 - 1e-9) / max(steps - 1, 1), 1)
            lost += np.diff(np.ceil((ends - since) / pace).clip(0, steps), axis=0)[0]
        return lost
