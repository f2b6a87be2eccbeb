"""Data made ready for the engine: read, on its grid, and with the site's word on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.inputs.covariates.checks import lack_of_overlap
from gapmend.inputs.covariates.lined_up import Covariates, line_up
from gapmend.inputs.covariates.other_files import OTHER_CLOCK, Logger, OtherFiles, title_of
from gapmend.inputs.covariates.timed_record import TimedRecord
from gapmend.inputs.grid import Grid
from gapmend.inputs.in_memory import ArraySource
from gapmend.inputs.opening import open_source, refuse_flagged
from gapmend.inputs.outer_join.merging import Placing, joint_record
from gapmend.inputs.outer_join.recognition import clocks_as_fitted
from gapmend.inputs.outer_join.splitting import joint_grid, on_each_clock, split
from gapmend.inputs.site import Acknowledgement, Event, Site, SiteSource
from gapmend.inputs.site.shares import input_options, share_of
from gapmend.inputs.sources import Source, paths_in
from gapmend.io.own_outputs import refuse_own_output
from gapmend.io.readings import Readings
from gapmend.record.channel import Channel
from gapmend.record.clock import Clock
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Record
from gapmend.screening.channel_kinds import with_kinds
from gapmend.support.arrays import Ints
from gapmend.support.text import listing


@dataclass(frozen=True, eq=False)
class Prepared:
    source: Source
    grid: Grid
    record: Record  # the grid's, with channel settings and rulings
    paths: tuple[Path, ...] = ()  # the files that it was read from
    events: tuple[Event, ...] = ()  # as declared, for the findings
    acknowledgements: tuple[Acknowledgement, ...] = ()
    site: Site = field(default_factory=Site)
    covariates: Covariates | None = None  # from other files, on the rows of `record`
    # For a table whose channels keep to several clocks, a record for each. This one then has the
    # rows of them all, and no step. See `outer_join`.
    clocks: "tuple[Prepared, ...]" = ()

    @property
    def main_clock(self) -> "Prepared":
        """For work that takes one clock: that with the most readings of channels to be filled."""

        def readings(own: Prepared) -> int:
            return int(own.record.known[:, [each.fillable for each in own.record.channels]].sum())

        if not self.clocks:
            return self
        main = max(self.clocks, key=readings)
        names = listing(each.name for each in main.record.channels)
        message = f"The table is on several clocks, and only that of {names} is scored."
        findings = (*self.findings, Finding(Code.LEFT_OUT, message, len(self.clocks) - 1))
        return replace(main, grid=replace(main.grid, findings=findings))

    @property
    def timed(self) -> TimedRecord:
        return TimedRecord.of(self.record, self.grid.clock[self.grid.on_grid])

    @property
    def with_covariates(self) -> Record:
        """What the engine sees: the record's own channels, and then the covariates."""
        return self.covariates.beside(self.record) if self.covariates else self.record

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that no output may replace."""
        return self.paths + (self.covariates.paths if self.covariates else ())

    @property
    def notes(self) -> dict[str, Any]:
        """Every decision that reading made."""
        return self.source.readings.notes | self.grid.notes

    @property
    def findings(self) -> tuple[Finding, ...]:
        unused = self.covariates.findings if self.covariates else ()
        return self.source.readings.findings + self.grid.findings + unused

    def answered_by(self, site: Site) -> Self:
        """With what the site file has to say of its findings."""
        return replace(self, events=site.event, acknowledgements=site.acknowledge, site=site)

    def runs_at(self, rows: Ints) -> Ints:
        """The number of the run that holds each of the grid's rows; 0 if there are no runs."""
        run = self.source.readings.run
        return np.zeros_like(rows) if run is None else run[self.grid.reading[rows]]

    def times_at(self, rows: Ints) -> "pd.Index[Any]":
        """The times of some of the record's rows."""
        return self.grid.clock[self.grid.on_grid[rows]].index()

    def cell_clock(self, rows: Ints, channels: Ints) -> Clock:
        """For cells of the grid. Sensors that are read in turn have their own times in a row."""
        grid, turns = self.grid, self.source.readings.turns
        if turns is None:
            return grid.clock[rows]
        return turns.of_channels(
            grid.clock[rows], grid.reading[rows], grid.restored[rows], channels
        )

    def between(self, start: int, stop: int) -> Self:
        """Rows `start` to `stop` of the grid."""
        grid = self.grid
        low, high = np.searchsorted(grid.on_grid, [start, stop]).tolist()
        part = replace(
            grid,
            clock=grid.clock[start:stop],
            reading=grid.reading[start:stop],
            restored=grid.restored[start:stop],
            on_grid=grid.on_grid[low:high] - start,
            record=grid.record.window(low, high),
        )
        covariates = self.covariates and self.covariates.window(low, high)
        return replace(self, grid=part, record=self.record.window(low, high), covariates=covariates)


def prepare(data: Any, site: SiteSource = None, covariates: Any = None, **reading: Any) -> Prepared:
    """Read data that must be measurements. `reading` overrides the site's `[read]` table.

    `covariates` are as for `gapmend.fill`, or `OtherFiles`.
    """
    for path in paths_in(data):
        refuse_own_output(path)
    prepared = prepare_any(data, site, covariates, **reading)
    refuse_flagged(prepared.source)
    return prepared


def prepare_any(
    data: Any, site: SiteSource = None, covariates: Any = False, **reading: Any
) -> Prepared:
    """Like `prepare`, for work that may also look at gapmend's own outputs."""
    paths, others = paths_in(data), OtherFiles.of(covariates)
    settings = site_of(site, paths)
    options = input_options(settings, paths, reading)
    source = open_source(data, options)
    if len(others.fitted) > 1:
        groups = clocks_as_fitted(source.readings, others.fitted)
        laid = split(source.readings, groups, source.place)
    else:
        laid = on_each_clock(source, options.updated({"clocks": "one" if others.fitted else None}))
    loggers = others.read(settings, paths, reading)
    elsewhere, absolute = others.names(settings, loggers), tuple(map(Path.absolute, paths))
    if len(laid) > 1:
        return _on_clocks(source, laid, absolute, settings, elsewhere, loggers, others)
    own = _described(source, laid[0][1], absolute, settings, elsewhere)
    return _informed(own, loggers, next(iter(others.fitted), ()))


def _described(
    source: Source, grid: Grid, paths: tuple[Path, ...], site: Site, elsewhere: list[str] | None
) -> Prepared:
    """With the site's word on it. `elsewhere` are the names of the site's other channels."""
    site = share_of(site, [channel.name for channel in grid.record.channels], elsewhere)
    record = with_kinds(site.apply(grid.record, grid.clock[grid.on_grid]))
    return Prepared(source, grid, record, paths).answered_by(site)


def _informed(own: Prepared, loggers: list[Logger], fitted: Sequence[Channel]) -> Prepared:
    if not loggers:
        return own
    lined_up, values = line_up(loggers, own.timed, title_of(own.paths), fitted)
    return replace(own, covariates=lined_up.on(own.record, values()))


def _on_clocks(
    source: Source,
    laid: list[tuple[Readings, Grid]],
    paths: tuple[Path, ...],
    site: Site,
    elsewhere: list[str] | None,
    loggers: list[Logger],
    others: OtherFiles,
) -> Prepared:
    """Each clock is a record of its own, with the others among its covariates."""
    names, parts = [channel.name for channel in source.readings.channels], []
    for readings, grid in laid:
        own = ArraySource(readings, readings.values.shape, readings.values.dtype)
        rest = [name for name in names if name not in {each.name for each in readings.channels}]
        parts.append(
            _described(own, grid, paths, site, None if elsewhere is None else rest + elsewhere)
        )
    beside = [Logger(OTHER_CLOCK, each.timed, each.grid.notes, ()) for each in parts]
    for number, part in enumerate(parts):
        rest_of_table = beside[:number] + beside[number + 1 :]
        helpers = [each for each in rest_of_table if not lack_of_overlap(each, part.timed, "")]
        fitted = others.fitted[number] if others.fitted else ()
        parts[number] = _informed(part, helpers + loggers, fitted)
    grid = joint_grid(source.readings, [each.grid for each in parts])
    placings = [Placing.of(each.grid, grid) for each in parts]
    record = joint_record(grid.record, [each.record for each in parts], placings)
    used = [each.covariates for each in parts if each.covariates]
    covariates = Covariates.of_table(record, used) if loggers else None
    table = Prepared(source, grid, record, paths, covariates=covariates, clocks=tuple(parts))
    return table.answered_by(share_of(site, names, elsewhere))


def site_of(site: SiteSource, paths: Sequence[Path]) -> Site:
    """A site file given as the data stands for its live store."""
    return Site.load(site or next((p for p in paths if p.suffix.lower() == ".toml"), None))
