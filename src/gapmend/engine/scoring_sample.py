"""The part of a large record on which methods are compared, or a stream is replayed."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.engine.model import own_order
from gapmend.record.record import Record
from gapmend.rehearsal.sampling import windows_of
from gapmend.support.arrays import Ints
from gapmend.support.text import counted

MOST_CELLS = 1_000_000  # a record with no more is taken whole
SAMPLE_CELLS, STRETCHES = 200_000, 4
GROUPS, GROUP_SIZE = 5, 8  # of channels that move together
STREAM_ROWS = 2000, 15_000  # the fewest and the most, in one stretch
CORRELATED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class ScoringSample:
    record: Record
    rows: Ints  # of the whole record
    note: str = ""  # what was left out, if anything

    @classmethod
    def whole(cls, record: Record) -> Self:
        return cls(record, np.arange(len(record)))

    @classmethod
    def spread(cls, record: Record, longest_gap: int) -> Self:
        """Stretches from all over the record, long enough to have such gaps hidden in them."""
        if record.values.size <= MOST_CELLS:
            return cls.whole(record)
        narrow = _with_fewer_channels(record)
        budget = SAMPLE_CELLS // len(narrow.channels)
        chosen = windows_of(narrow, budget, max(budget // STRETCHES, 10 * longest_gap))
        return cls._of(record, narrow, np.flatnonzero(chosen))

    @classmethod
    def stretch(cls, record: Record, every_channel: bool) -> Self:
        """Consecutive rows: the latest of the stretches that have about the most readings."""
        if record.values.size <= MOST_CELLS:
            return cls.whole(record)
        narrow = record if every_channel else _with_fewer_channels(record)
        length = min(int(np.clip(SAMPLE_CELLS // len(narrow.channels), *STREAM_ROWS)), len(record))
        starts = np.arange(len(record) % length, len(record), length)
        counts = np.add.reduceat(narrow.known.sum(axis=1), starts)
        start = starts[counts >= 0.95 * counts.max()][-1]
        return cls._of(record, narrow, np.arange(start, start + length))

    @classmethod
    def _of(cls, whole: Record, narrow: Record, rows: Ints) -> Self:
        record, parts = narrow, []
        if len(rows) < len(whole):
            record = replace(narrow.with_only(rows), runs=False)
            lengths = np.diff(record.bounds)
            stretches = "one stretch"
            if len(lengths) > 1:
                stretches = f"{len(lengths):,} stretches of up to {lengths.max():,}"
            parts.append(f"{len(rows):,} of its {len(whole):,} steps, in {stretches}")
        if (width := len(narrow.channels)) < len(whole.channels):
            parts.append(f"{width} of its {counted(len(whole.channels), 'channel')}")
        note = f"The record is large, so the scores are for a sample: {', and '.join(parts)}."
        return cls(record, rows, f"{note} To score all of it, give --whole." if parts else "")


def _with_fewer_channels(record: Record) -> Record:
    """Some channels of every sort, each with those that it follows most closely."""
    if len(record.channels) <= GROUPS * GROUP_SIZE:
        return record
    varying = np.flatnonzero(np.less(*record.extremes))
    order = own_order(record, varying)
    leaders = np.flatnonzero([record.channels[column].fillable for column in order])
    if not len(leaders):
        return record
    changes = _unit_changes(record)[:, order]
    chosen = np.zeros(len(order), dtype=bool)
    for leader in leaders[((np.arange(GROUPS) + 0.5) * len(leaders) / GROUPS).astype(int)]:
        closeness = np.abs(changes[:, leader] @ changes).round(6)
        closeness[leader] = np.inf
        chosen[np.argsort(np.where(chosen, 1, -closeness), kind="stable")[:GROUP_SIZE]] = True
    columns = np.sort(order[chosen])
    places = {int(column): place for place, column in enumerate(columns)}
    rulings = [replace(r, channel=places[r.channel]) for r in record.rulings if r.channel in places]
    return replace(record.select(columns), rulings=tuple(rulings))


@np.errstate(all="ignore")
def _unit_changes(record: Record) -> np.ndarray:
    """The signs of changes, which a spike cannot sway, scaled so that products are correlations."""
    stride = 1 + len(record) // CORRELATED_ROWS
    signs = np.nan_to_num(np.sign(record.values[1::stride] - record.values[:-1:stride]))
    return np.asarray(signs / np.maximum(np.linalg.norm(signs, axis=0), 1))
