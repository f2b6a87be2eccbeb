"""Data made ready for the engine: read, on its grid, and with the site's word on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gapmend.errors import InputError
from gapmend.files.options import listing
from gapmend.files.own_outputs import HOLDS_ESTIMATES, refuse_own_output
from gapmend.pipeline.in_memory import open_data
from gapmend.pipeline.mending import Mending
from gapmend.pipeline.sources import Source, open_files, paths_in
from gapmend.preparation.grid import Grid, lay_grid
from gapmend.preparation.site import Site, SiteSource
from gapmend.record import Record

SECOND_HAND = (
    "This table came from an earlier fill, whose estimates are flagged as measured here. "
    "Fill the original readings instead."
)


@dataclass(frozen=True, eq=False)
class Prepared:
    source: Source
    grid: Grid
    record: Record  # the grid's, with channel settings and rulings

    @property
    def notes(self) -> dict[str, Any]:
        """Every decision that reading made."""
        return self.source.readings.notes | self.grid.notes

    @property
    def warnings(self) -> tuple[str, ...]:
        return self.source.readings.warnings + self.grid.warnings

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
    return prepare_any(data, site, **reading)


def prepare_any(data: Any, site: SiteSource = None, **reading: Any) -> Prepared:
    """Like `prepare`, for work that may also look at gapmend's own outputs."""
    paths = paths_in(data)
    # A site file given as the data stands for its live store.
    settings = Site.load(site or next((p for p in paths if p.suffix.lower() == ".toml"), None))
    options = settings.read.updated(reading)
    source = open_files(paths, options) if paths else open_data(data, options)
    if getattr(data, "attrs", {}).get(HOLDS_ESTIMATES):
        warnings = (SECOND_HAND, *source.readings.warnings)
        source = replace(source, readings=replace(source.readings, warnings=warnings))
    grid = lay_grid(source.readings, source.place)
    return Prepared(source, grid, settings.apply(grid.record, grid.clock[grid.on_grid]))


def stacked(parts: Sequence[Prepared]) -> Record:
    """Records of the same sensors as the runs of one, in the first's order of channels."""
    first = parts[0].record
    if len(parts) == 1:
        return first
    records = [part.record for part in parts]
    columns = [_columns_in(part, first) for part in parts]
    starts = np.cumsum([0, *map(len, records)]).tolist()
    dated = all(record.origin is not None for record in records)
    late = [(record.origin or 0) - (first.origin or 0) if dated else 0 for record in records]
    regular = all(record.step for record in records)
    return replace(
        first,
        values=np.concatenate([r.values[:, own] for r, own in zip(records, columns, strict=True)]),
        elapsed=np.concatenate([r.elapsed + by for r, by in zip(records, late, strict=True)]),
        bounds=np.concatenate(
            [[0], *(r.bounds[1:] + at for r, at in zip(records, starts, strict=False))]
        ),
        step=max(records, key=len).step if regular else None,
        origin=first.origin if dated else None,
        runs=True,
        rulings=tuple(
            replace(
                ruling,
                channel=own.index(ruling.channel),
                start=ruling.start + at,
                stop=ruling.stop + at,
            )
            for record, own, at in zip(records, columns, starts, strict=False)
            for ruling in record.rulings
        ),
    )


def _columns_in(part: Prepared, first: Record) -> list[int]:
    """Where each of the first record's channels is in `part`."""
    own, wanted = ([channel.name for channel in each.channels] for each in (part.record, first))
    if set(own) != set(wanted):
        raise InputError(
            f"Runs must have the same channels, but {listing(sorted(set(own) ^ set(wanted)))} "
            f"are not in both the first run and that at {part.source.place(0)}. "
            "Choose the shared ones with --channels."
        )
    columns = [own.index(name) for name in wanted]
    for column, channel in zip(columns, first.channels, strict=True):
        unit = part.record.channels[column].unit
        if unit and channel.unit and unit != channel.unit:
            raise InputError(
                f"{channel.name} is in {channel.unit} in the first run, but in {unit} at "
                f"{part.source.place(0)}. Convert it, or fill these files apart."
            )
    return columns


def unstacked(mending: Mending, parts: Sequence[Prepared]) -> list[Mending]:
    """Each part's own rows and channels of the mending of `stacked(parts)`."""
    if len(parts) == 1:
        return [mending]
    shares, start = [], 0
    for part in parts:
        stop = start + len(part.record)
        share = mending.with_rows(start, stop)
        shares.append(share.with_columns(_columns_in(part, parts[0].record)))
        start = stop
    return shares


def described_like(part: Prepared, record: Record, columns: Sequence[int]) -> Prepared:
    """`part` with what `record` knows of the channels. Its channel k is `columns[k]` in `part`."""
    channels = tuple(record.channels[k] for k in np.argsort(columns))
    return replace(part, record=replace(part.record, channels=channels))


with_rows, with_columns = Mending.with_rows, Mending.with_columns
