"""Data made ready for the engine: read, on its grid, and with the site's word on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.inputs.covariates.lined_up import Covariates, line_up
from gapmend.inputs.covariates.other_files import OtherFiles, input_options, title_of
from gapmend.inputs.covariates.timed_record import TimedRecord
from gapmend.inputs.grid import Grid, lay_grid
from gapmend.inputs.opening import open_source, refuse_flagged
from gapmend.inputs.site import Acknowledgement, Event, Site, SiteSource
from gapmend.inputs.site.shares import share_of
from gapmend.inputs.sources import Source, paths_in
from gapmend.io.own_outputs import refuse_own_output
from gapmend.record.clock import Clock
from gapmend.record.codes import Finding
from gapmend.record.record import Record
from gapmend.screening.channel_kinds import with_kinds
from gapmend.support.arrays import Ints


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
    source = open_source(data, input_options(settings, paths, reading))
    grid = lay_grid(source.readings, source.place)
    loggers, clock = others.read(settings, paths, reading), grid.clock[grid.on_grid]
    names = [channel.name for channel in grid.record.channels]
    settings = share_of(settings, names, others.names(settings, loggers))
    record = with_kinds(settings.apply(grid.record, clock))
    prepared = Prepared(source, grid, record, tuple(map(Path.absolute, paths)))
    if loggers:
        target = TimedRecord.of(record, clock)
        lined_up, values = line_up(loggers, target, title_of(paths), others.fitted)
        prepared = replace(prepared, covariates=lined_up.on(record, values()))
    return prepared.answered_by(settings)


def site_of(site: SiteSource, paths: Sequence[Path]) -> Site:
    """A site file given as the data stands for its live store."""
    return Site.load(site or next((p for p in paths if p.suffix.lower() == ".toml"), None))
