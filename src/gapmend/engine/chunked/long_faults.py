"""Readings that are wrong for longer than a chunk can see, which it would take for a habit."""

import numpy as np

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.gap_table import REASONS
from gapmend.record.codes import Reason
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record, Ruling
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Floats


def faults_in(whole: Record, scan: Scan, sizes: ChunkSizes) -> tuple[Ruling, ...]:
    """Rulings on the long stuck or wild stretches of the thinned record."""
    thinned, stride = scan.thinned, scan.stride
    verdicts, found = clean(thinned).verdicts, []
    for verdict in (Reason.WILD, Reason.STUCK):
        runs = Gaps.of((verdicts == verdict) | ~thinned.known, thinned.bounds)
        runs = runs[runs.length * stride > sizes.reach]
        for column, start, stop in zip(runs.channel.tolist(), runs.start, runs.stop, strict=True):
            rows = (start + np.flatnonzero(verdicts[start:stop, column] == verdict)) * stride
            if 2 * len(rows) * stride > sizes.reach:
                series, first, last = whole.values[:, column], int(rows[0]), int(rows[-1])
                # The first of a run of equal readings is a real one.
                first += (verdict == Reason.STUCK) - _repeats(series[first::-1][: 2 * stride])
                span = column, first, last + _repeats(series[last:][: 2 * stride]) + 1
                found.append(Ruling("exclude", *span, "", verdict))
                if verdict == Reason.STUCK:  # they may be real
                    found.append(Ruling("veto", *span, f"the readings are {REASONS[verdict]}"))
    return tuple(found)


def _repeats(series: Floats) -> int:
    """For how many rows the first reading goes on."""
    unbroken = np.logical_and.accumulate((series == series[0]) | np.isnan(series))
    return int(np.flatnonzero(unbroken & (series == series[0]))[-1])
