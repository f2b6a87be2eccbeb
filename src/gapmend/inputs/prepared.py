"""Data made ready for the engine: read, on its grid, and with the site's word on it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.inputs.grid import Grid, lay_grid
from gapmend.inputs.in_memory import open_data
from gapmend.inputs.labelled_arrays import is_labelled, open_labelled
from gapmend.inputs.site import Acknowledgement, Event, Site, SiteSource
from gapmend.inputs.sources import Source, TableSource, open_files, paths_in
from gapmend.io.own_outputs import HOLDS_ESTIMATES, flags_estimates, own_output, refuse_own_output
from gapmend.record.clock import Clock
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Record
from gapmend.screening.channel_kinds import with_kinds
from gapmend.support.arrays import Ints

SECOND_HAND = (
    "This table came from an earlier fill, whose estimates are flagged as measured here. "
    "Fill the original readings instead."
)


@dataclass(frozen=True, eq=False)
class Prepared:
    source: Source
    grid: Grid
    record: Record  # the grid's, with channel settings and rulings
    paths: tuple[Path, ...] = ()  # the files that it was read from
    events: tuple[Event, ...] = ()  # as declared, for the findings
    acknowledgements: tuple[Acknowledgement, ...] = ()
    site: Site = field(default_factory=Site)

    @property
    def notes(self) -> dict[str, Any]:
        """Every decision that reading made."""
        return self.source.readings.notes | self.grid.notes

    @property
    def findings(self) -> tuple[Finding, ...]:
        return self.source.readings.findings + self.grid.findings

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
        return replace(self, grid=part, record=self.record.window(low, high))


def prepare(data: Any, site: SiteSource = None, **reading: Any) -> Prepared:
    """Read data that must be measurements. `reading` overrides the site's `[read]` table."""
    for path in paths_in(data):
        refuse_own_output(path)
    prepared = prepare_any(data, site, **reading)
    if isinstance(source := prepared.source, TableSource) and flags_estimates(source.origin.table):
        raise own_output(source.origin.table.title)
    return prepared


def prepare_any(data: Any, site: SiteSource = None, **reading: Any) -> Prepared:
    """Like `prepare`, for work that may also look at gapmend's own outputs."""
    paths = paths_in(data)
    # A site file given as the data stands for its live store.
    settings = Site.load(site or next((p for p in paths if p.suffix.lower() == ".toml"), None))
    options = settings.read.updated(reading)
    opened = open_labelled if is_labelled(data) else open_data
    source = open_files(paths, options) if paths else opened(data, options)
    if getattr(data, "attrs", {}).get(HOLDS_ESTIMATES):
        findings = (Finding(Code.HOLDS_ESTIMATES, SECOND_HAND), *source.readings.findings)
        source = replace(source, readings=replace(source.readings, findings=findings))
    grid = lay_grid(source.readings, source.place)
    record = with_kinds(settings.apply(grid.record, grid.clock[grid.on_grid]))
    return Prepared(source, grid, record, tuple(map(Path.absolute, paths))).answered_by(settings)
