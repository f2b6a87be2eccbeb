"""All that is told of a fill besides its cells and gaps. It stays small for any record."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.engine.offsets.events import Offset
from gapmend.engine.request import Request
from gapmend.inputs.prepared import Prepared
from gapmend.io.restoring import FLAG_NAMES
from gapmend.record.channel import Channel
from gapmend.record.clock import SECOND, Clock, stamps_of
from gapmend.record.codes import OUT_OF_SERVICE, Code, Finding
from gapmend.record.record import Flag
from gapmend.results.channel_stats import HIGHEST, LAST, LOWEST, ChannelStats
from gapmend.results.continuous import stitched
from gapmend.results.delivered import SORT_OF_GAP, at_level, delivered_scores, filled_cells
from gapmend.results.filled_record import FilledRecord, words
from gapmend.results.findings import (
    GAP_CODES,
    condensed,
    gap_findings,
    in_period,
    other_findings,
    presented,
    unanswered,
)
from gapmend.results.movement import net_changes, offset_table
from gapmend.results.outages import gathered, parts_of, with_outages
from gapmend.results.period import Period
from gapmend.results.rulings import acknowledged, clock_of, without_declared
from gapmend.results.silences import Silences, silent_clocks
from gapmend.results.told_once import ending_by, with_extremes_in_suspects, without_silent_gaps
from gapmend.results.triggers.exceedances import Pieces, pieces_of
from gapmend.results.triggers.outcome import TriggerOutcome
from gapmend.results.unused_entries import unused_entries
from gapmend.support.arrays import Ints

LastReading = Callable[[int], tuple[float, Any]]  # a channel's, with its time; NaN if there is none
NO_READING = np.nan, np.nan
ASSUMED_KINDS = {
    "rain": "rain, which is not filled",
    "status": "a status code, which is not filled",
    "angle": "an angle that wraps round at {turn:.4g}",
}


@dataclass(frozen=True, eq=False)
class Totals:
    """What is counted in some rows. Those of a large record's parts add up."""

    steps: int
    gaps: Ints  # channels × flags
    cells: Ints
    idle: Ints  # channels × flags: those of the cells that are outside the dates in service
    stats: ChannelStats
    stitched_stats: ChannelStats
    findings: pd.DataFrame  # about gaps, condensed
    filled: "pd.Series[int]"  # as from `filled_cells`
    exceedances: tuple[Pieces, ...]

    @classmethod
    def of(cls, filled: FilledRecord) -> Self:
        channel, flag = filled.arrays.gap_table[["channel", "flag"]].to_numpy(int).T
        (steps, width), lengths = filled.arrays.values.shape, filled.gap_steps
        due = filled.due.sum(axis=0) if filled.clocks else steps
        is_idle = filled.arrays.gap_table["reason"].isin(OUT_OF_SERVICE).to_numpy()
        gaps, cells, idle = (
            np.bincount(channel * len(Flag) + flag, each, width * len(Flag)).reshape(width, -1)
            for each in (filled.starts_here, lengths, lengths * is_idle)
        )
        cells[:, Flag.MEASURED] = due - cells.sum(axis=1)
        cells[:, Flag.MISSING] -= idle[:, Flag.MISSING]
        findings, own = condensed([gap_findings(filled)]), ChannelStats.of(filled)
        counts = steps, gaps.astype(int), cells.astype(int), idle.astype(int)
        stats = own, own if stitched(filled) is filled else ChannelStats.of(stitched(filled))
        return cls(*counts, *stats, findings, filled_cells(filled), pieces_of(filled))

    def __add__(self, later: Self) -> Self:
        counts = self.steps + later.steps, self.gaps + later.gaps, self.cells + later.cells
        stats = self.stats + later.stats, self.stitched_stats + later.stitched_stats
        findings = condensed([self.findings, later.findings])
        filled = pd.concat([self.filled, later.filled]).groupby(SORT_OF_GAP).sum()
        exceedances = self.exceedances + later.exceedances
        return type(self)(*counts, self.idle + later.idle, *stats, findings, filled, exceedances)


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
    offsets: tuple[Offset, ...] = ()  # of the whole record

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
        noted = (*whole.findings, *unused_entries(whole.prepared, period))
        told = whole.arrays.rehearsal, whole.arrays.by_length, noted
        totals = totals or Totals.of(filled)
        return cls(totals, *record, *told, period, last_before, whole.changes, whole.offsets)

    @property
    def channels(self) -> tuple[Channel, ...]:
        return self.prepared.record.channels

    @cached_property
    def _silences(self) -> Silences:
        return Silences.of(self.prepared, self.steps, self.period)

    @property
    def silences(self) -> list[tuple[int, int, int]]:
        """As from `Period.silences`. A table on several clocks has none of its own."""
        spans, steps = self._silences.spans.tolist(), self._silences.steps.tolist()
        return [(since, until, lost) for (since, until), lost in zip(spans, steps, strict=True)]

    @cached_property
    def triggers(self) -> TriggerOutcome:
        return TriggerOutcome.of(self.totals.exceedances, self.prepared)

    @property
    def exceedances(self) -> pd.DataFrame:
        """As in `Result`, and with each one's `peak_time` and `basis`."""
        return self.triggers.table

    @cached_property
    def single_findings(self) -> pd.DataFrame:
        """Before those of one outage are told as one. Very many alike have a `count`."""
        prepared, stats, clock = self.prepared, self.totals.stats, self.prepared.grid.clock
        step = prepared.record.step or np.ptp(clock.ticks) / SECOND / self.steps
        found = [*self.noted, *_assumptions(self.channels), *stats.findings()]
        found += self.triggers.assumptions
        found += silent_clocks(prepared, self.period) if prepared.clocks else ()
        ends = clock[np.array([0, -1])]
        if period := self.period:
            found += period.findings(prepared, self.silences)
            ends = Clock(stamps_of(ends).clip(period.first, period.last), clock.dated, clock.zone)
        others = stats.graded(other_findings(found, ends.index()))
        others = ending_by(in_period(others, period, step), ends.index()[1]) if period else others
        others = others.assign(acknowledgement=acknowledged(others, prepared.acknowledgements))
        of_gaps = without_silent_gaps(self.totals.findings.query("count > 0"), others)
        table = pd.concat([others, of_gaps], ignore_index=True)
        table = without_declared(table, prepared.events, step)
        return with_outages(table, prepared.acknowledgements, step)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """Many notes about gaps are told as one, with a `count`."""
        return self.findings_with(None)

    def findings_with(self, of_gaps: pd.DataFrame | None) -> pd.DataFrame:
        """With all of `gap_findings`, each gap can be found by its own channel and times."""
        singles = self.single_findings
        about_gaps = singles["code"].isin(GAP_CODES)
        hidden = about_gaps & (singles["severity"] == "note") & (of_gaps is not None)
        tables = [table := gathered(singles[~hidden], self.totals.stats.stakes)]
        tables.append(parts_of(table, singles[singles["code"].isin([Code.JUMP, Code.DRIFT])]))
        tables[:0] = self.triggers.findings
        if of_gaps is not None:
            of_gaps = without_silent_gaps(of_gaps, singles)
            tables += [of_gaps[of_gaps["severity"] == "note"], parts_of(table, of_gaps)]
        return presented(with_extremes_in_suspects(pd.concat(tables, ignore_index=True)))

    @property
    def needs_attention(self) -> bool:
        return not unanswered(self.findings).empty

    @cached_property
    def channel_table(self) -> pd.DataFrame:
        """A row for each channel, from sound measurements alone."""
        cells, stats = self.totals.cells, self.totals.stats
        table = pd.DataFrame(cells, columns=FLAG_NAMES)
        table.insert(0, "channel", [channel.name for channel in self.channels])
        table.insert(1, "unit", [channel.unit for channel in self.channels])
        silent = self._silences.lost(-np.inf, np.inf, np.arange(len(cells)))
        expected = cells.sum(axis=1) - self.totals.idle[:, : Flag.MISSING].sum(axis=1) + silent
        table["availability"] = table["measured"] / np.where(expected > 0, expected, np.nan)
        for name, which in {"last": LAST, "minimum": LOWEST, "maximum": HIGHEST}.items():
            table[name], table[f"{name}_time"] = stats.measured(which)
        for column in np.flatnonzero(table["last"].isna()).tolist():
            table.loc[column, ["last", "last_time"]] = self.last_before(column)
        moved = net_changes(self.totals.stitched_stats, self.offsets, self.prepared.record.runs)
        return pd.concat([table, moved], axis=1)

    @property
    def offset_table(self) -> pd.DataFrame:
        """Those taken out of the stitched series, up to the period's end."""
        times = self.prepared.grid.clock[:0].index().dtype
        table = offset_table(self.offsets, self.channels, times).query("basis != 'undeclared'")
        last = self.period.last if self.period else np.inf
        return table[stamps_of(clock_of(table["time"])) <= last].reset_index(drop=True)

    @cached_property
    def scores(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """`rehearsal` and `by_length`, at the level asked for."""
        level = self.request.policy.level
        return at_level(self.rehearsal, level), at_level(self.by_length, level)

    @property
    def scored_level(self) -> float:
        return float(next(iter(self.scores[0]["level"]), self.request.policy.level))

    @cached_property
    def delivered(self) -> pd.DataFrame:
        """See `delivered_scores`. A saved model's say nothing of a channel in which it fails."""
        misfits = {each.channel for each in self.noted if each.code == Code.MODEL_MISFIT}
        sound = [k for k, channel in enumerate(self.channels) if channel.name not in misfits]
        scores = (table[table["channel"].isin(sound)] for table in self.scores)
        return delivered_scores(self.totals.filled, *scores)

    @property
    def named_rehearsal(self) -> pd.DataFrame:
        columns = self.rehearsal["channel"].to_numpy(int)
        names, units = zip(*((each.name, each.unit) for each in self.channels), strict=True)
        return self.scores[0].assign(channel=words(names, columns), unit=words(units, columns))

    @property
    def set_aside(self) -> pd.DataFrame:
        rows = self.prepared.source.readings.set_aside
        return pd.DataFrame(map(vars, rows), columns=["place", "reason", "cells"])

    @property
    def rulings(self) -> pd.DataFrame:
        rulings = [
            each
            for each in self.prepared.record.rulings
            if each.fault not in OUT_OF_SERVICE and each.action != "reset"
        ]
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
            message = (
                f"From its {channel.kind_source}, it is taken for {taken}. If that is wrong, set "
                'kind = "level" in the site file.'
            )
            yield Finding(Code.ASSUMED, message, 0, channel.name)
        elif channel.kind == "level" and channel.floor > -np.inf:
            message = (
                f"It rests at {channel.floor:g}, so no estimate lies below that. If that is wrong, "
                "set its minimum in the site file."
            )
            yield Finding(Code.ASSUMED, message, 0, channel.name)
