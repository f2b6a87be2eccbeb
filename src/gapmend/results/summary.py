"""All that is told of a fill besides its cells and gaps. It stays small for any record."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.engine.gap_table import PLACE
from gapmend.engine.request import Request
from gapmend.inputs.prepared import Prepared
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.channel import Channel
from gapmend.record.clock import stamps_of
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Flag
from gapmend.results.channel_stats import HIGHEST, LAST, LOWEST, ChannelStats
from gapmend.results.filled_record import FilledRecord, words
from gapmend.results.findings import condensed, findings_table, gap_findings
from gapmend.results.period import Period
from gapmend.support.arrays import Ints

LastReading = Callable[[int], tuple[float, Any]]  # a channel's, with its time; NaN if there is none
NO_READING = np.nan, np.nan
ASSUMED_KINDS = {
    "rain": "taken for rain, which is not filled",
    "status": "taken for a status code, which is not filled",
    "angle": "taken for an angle that wraps round at {turn:.4g}",
}


@dataclass(frozen=True, eq=False)
class Totals:
    """What is counted in some rows. Those of a large record's parts add up."""

    steps: int
    gaps: Ints  # channels × flags
    cells: Ints
    stats: ChannelStats
    findings: pd.DataFrame  # about gaps, condensed

    @classmethod
    def of(cls, filled: FilledRecord) -> Self:
        channel, start, stop, flag = filled.arrays.gap_table[[*PLACE, "flag"]].to_numpy(int).T
        steps, width = filled.arrays.values.shape
        gaps, cells = (
            np.bincount(channel * len(Flag) + flag, each, width * len(Flag)).reshape(width, -1)
            for each in (filled.starts_here, stop - start)
        )
        cells[:, Flag.MEASURED] = steps - cells.sum(axis=1)
        findings = condensed([gap_findings(filled)])
        return cls(steps, gaps.astype(int), cells.astype(int), ChannelStats.of(filled), findings)

    def __add__(self, later: Self) -> Self:
        counts = self.steps + later.steps, self.gaps + later.gaps, self.cells + later.cells
        findings = condensed([self.findings, later.findings])
        return type(self)(*counts, self.stats + later.stats, findings)


@dataclass(frozen=True, eq=False)
class Summary:
    totals: Totals  # of the period
    prepared: Prepared  # the whole record; of a large one, enough rows to show its schedule
    steps: int  # in the whole record
    request: Request
    rehearsal: pd.DataFrame  # as in `FilledArrays`
    by_length: pd.DataFrame
    noted: tuple[Finding, ...]  # in reading and filling
    period: Period | None
    last_before: LastReading  # the period
    changes: pd.DataFrame | None = None

    @classmethod
    def of(cls, filled: FilledRecord, totals: Totals | None = None) -> Self:
        whole, period = filled.whole, filled.cut[0] if filled.cut else None

        def last_before(column: int) -> tuple[float, Any]:
            earlier = stamps_of(whole.prepared.grid.clock) < (period.first if period else -np.inf)
            read = np.flatnonzero(earlier & (whole.flags[:, column] == Flag.MEASURED))[-1:]
            return (
                (whole.values[read[0], column], whole.times[read[0]]) if len(read) else NO_READING
            )

        record = whole.prepared, len(whole.prepared.record), whole.request
        told = whole.arrays.rehearsal, whole.arrays.by_length, whole.findings
        return cls(totals or Totals.of(filled), *record, *told, period, last_before, whole.changes)

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.prepared.record.channels

    @cached_property
    def silences(self) -> list[tuple[int, int, int]]:
        period = self.period or Period.of(self.prepared, None, None)
        return period.silences(self.prepared, self.steps)

    def findings_with(self, of_gaps: pd.DataFrame) -> pd.DataFrame:
        others = [*self.noted, *_assumptions(self.channels), *self.totals.stats.findings()]
        others += self.period.findings(self.prepared, self.silences) if self.period else []
        return findings_table(others, of_gaps, self.prepared.grid.clock[np.array([0, -1])].index())

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Those about gaps are condensed, so each row has a `count`."""
        return self.findings_with(self.totals.findings)

    @property
    def needs_attention(self) -> bool:
        findings = self.findings
        return bool(((findings["severity"] != "note") & ~findings["acknowledged"]).any())

    @cached_property
    def channel_table(self) -> pd.DataFrame:
        """A row for each channel, from sound measurements alone."""
        cells, stats = self.totals.cells, self.totals.stats
        table = pd.DataFrame(cells, columns=FLAG_NAMES)
        table.insert(0, "channel", [channel.name for channel in self.channels])
        table.insert(1, "unit", [channel.unit for channel in self.channels])
        expected = self.totals.steps + sum(steps for *_, steps in self.silences)
        table["availability"] = table["measured"] / expected
        for name, which in {"last": LAST, "minimum": LOWEST, "maximum": HIGHEST}.items():
            table[name], table[f"{name}_time"] = stats.measured(which)
        for column in np.flatnonzero(table["last"].isna()).tolist():
            table.loc[column, ["last", "last_time"]] = self.last_before(column)
        moves = [channel.kind not in ("rain", "status") for channel in self.channels]
        has_change = moves & (cells[:, Flag.MEASURED] > 1) & (not self.prepared.record.runs)
        return table.assign(net_change=np.where(has_change, stats.net_change, np.nan))

    @property
    def named_rehearsal(self) -> pd.DataFrame:
        columns = self.rehearsal["channel"].to_numpy(int)
        names, units = zip(*((each.name, each.unit) for each in self.channels), strict=True)
        return self.rehearsal.assign(channel=words(names, columns), unit=words(units, columns))

    @property
    def set_aside(self) -> pd.DataFrame:
        rows = self.prepared.source.readings.set_aside
        return pd.DataFrame(map(vars, rows), columns=["place", "reason", "cells"])

    @property
    def rulings(self) -> pd.DataFrame:
        rulings = self.prepared.record.rulings
        ends = np.array([(each.start, each.stop - 1) for each in rulings], dtype=int).reshape(-1, 2)
        return pd.DataFrame(
            {
                "action": [each.action for each in rulings],
                "channel": [self.channels[each.channel].name for each in rulings],
                "start": self.prepared.times_at(ends[:, 0]),
                "end": self.prepared.times_at(ends[:, 1]),
                "reason": [each.reason for each in rulings],
            }
        )


def _assumptions(channels: Sequence[Channel]) -> Iterator[Finding]:
    for channel in channels:
        if channel.kind in ASSUMED_KINDS and channel.kind_source != "site":
            taken = ASSUMED_KINDS[channel.kind].format(turn=channel.turn)
            message = f"By its {channel.kind_source}, {taken}. `kind` in the site file overrides."
            yield Finding(Code.ASSUMED, message, 0, channel.name)
        elif channel.kind == "level" and channel.floor > -np.inf:
            message = (
                f"It rests at {channel.floor:g}, so no estimate lies below that. `minimum` in the "
                "site file overrides."
            )
            yield Finding(Code.ASSUMED, message, 0, channel.name)
