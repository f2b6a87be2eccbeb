"""Several records of the same sensors as the runs of one, and back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.inputs.covariates.other_files import OtherFiles
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.site import SiteSource
from gapmend.record.record import Record
from gapmend.support.errors import InputError
from gapmend.support.text import listing


def prepare_runs(
    records: Sequence[Any], site: SiteSource, others: OtherFiles, **reading: Any
) -> list[Prepared]:
    """The covariates of all are lined up as the first's are."""
    reading |= {"clocks": "one"} if len(records) > 1 and len(others.fitted) < 2 else {}
    first = prepare(records[0], site, others, **reading)
    if first.covariates and not others.fitted:
        others = replace(others, fitted=(first.record.channels + first.covariates.record.channels,))
    return [first, *(prepare(each, site, others, **reading) for each in records[1:])]


def with_covariates(parts: Sequence[Prepared]) -> list[Prepared]:
    """As if the covariates were among their own channels."""
    return [replace(part, record=part.with_covariates, covariates=None) for part in parts]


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
                continues=None if ruling.continues is None else own.index(ruling.continues),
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


def unstacked(filled: FilledArrays, parts: Sequence[Prepared]) -> list[FilledArrays]:
    """Each part's own rows and channels of the fill of `stacked(parts)`."""
    if len(parts) == 1:
        return [filled]
    shares, start = [], 0
    for part in parts:
        stop = start + len(part.record)
        share = filled.with_rows(start, stop)
        shares.append(share.with_columns(_columns_in(part, parts[0].record)))
        start = stop
    return shares
