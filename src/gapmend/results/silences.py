"""The readings that were due while the record has no rows, from each sensor then in service."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.inputs.outer_join.merging import Placing
from gapmend.inputs.prepared import Prepared
from gapmend.record.clock import SECOND
from gapmend.record.codes import Finding
from gapmend.record.gaps import LONGEST_SHORT_GAP
from gapmend.results.period import Period
from gapmend.support.arrays import Floats, Ints
from gapmend.support.text import listing


@dataclass(frozen=True, eq=False)
class Silences:
    spans: Ints  # silences × (the stamp of the first reading lost, and of the last)
    steps: Ints
    service: Floats  # channels × (the first stamp in service, and the last)
    clocks: "tuple[tuple[Ints, Silences], ...]" = ()  # a table's, each with its columns

    @classmethod
    def of(cls, prepared: Prepared, steps: int, period: Period | None) -> Self:
        if prepared.clocks:  # each was due for as long as the table runs
            period = period or Period.of(prepared, None, None)
            own = tuple(
                (
                    Placing.of(each.grid, prepared.grid).columns,
                    cls.of(each, len(each.record), period),
                )
                for each in prepared.clocks
            )
            return cls(np.zeros((0, 2), np.int64), np.zeros(0, np.int64), np.zeros((0, 2)), own)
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
        if self.clocks:
            lost = np.zeros(sum(len(columns) for columns, _ in self.clocks))
            for columns, own in self.clocks:
                lost[columns] = own.lost(first, after, np.arange(len(columns)))
            return lost[channel]
        ends = np.array([np.clip(each, *self.service[channel].T) for each in (first, after)])
        lost = np.zeros(len(channel))
        for (since, until), steps in zip(self.spans.astype(float), self.steps, strict=True):
            pace = max((until - since) * (1 - 1e-9) / max(steps - 1, 1), 1)
            lost += np.diff(np.ceil((ends - since) / pace).clip(0, steps), axis=0)[0]
        return lost


def silent_clocks(table: Prepared, period: Period | None) -> Iterator[Finding]:
    """For each clock that starts late or stops early, in the period or else in the table's time."""
    span, least = period or Period.of(table, None, None), 0 if period else LONGEST_SHORT_GAP
    for own in table.clocks:
        channels, silences = own.record.channels, Silences.of(own, len(own.record), span)
        for (since, until), steps in zip(silences.spans.tolist(), silences.steps, strict=True):
            lost = silences.lost(since, until + SECOND, np.arange(len(channels)))
            names = listing(
                c.name for c, count in zip(channels, lost, strict=True) if count > least
            )
            for each in span.findings(own, [(since, until, steps)]) if names else ():
                yield replace(each, message=f"On the clock of {names}: {each.message}")
