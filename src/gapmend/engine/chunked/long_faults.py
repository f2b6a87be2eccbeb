"""Readings that are wrong for longer than a chunk can see, which it would take for a habit."""

import numpy as np

from gapmend.engine.chunked.chunk_sizes import ChunkSizes
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.filling import SUSPICIONS
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record, Ruling
from gapmend.screening.cleaning import clean
from gapmend.screening.outliers import Verdict
from gapmend.support.arrays import Floats

# What a chunk says of the readings that these rulings exclude, and what it should.
REASONS = {f"excluded: {text}": text for text in SUSPICIONS.values()}


def faults_in(whole: Record, scan: Scan, sizes: ChunkSizes) -> tuple[Ruling, ...]:
    """Rulings on the long stuck or wild stretches of the thinned record."""
    thinned, stride = scan.thinned, scan.stride
    verdicts, found = clean(thinned).verdicts, []
    for verdict in (Verdict.WILD, Verdict.STUCK):
        runs = Gaps.of((verdicts == verdict) | ~thinned.known, thinned.bounds)
        runs = runs[runs.length * stride > sizes.reach]
        for column, start, stop in zip(runs.channel.tolist(), runs.start, runs.stop, strict=True):
            rows = (start + np.flatnonzero(verdicts[start:stop, column] == verdict)) * stride
            if 2 * len(rows) * stride > sizes.reach:
                series, first, last = whole.values[:, column], int(rows[0]), int(rows[-1])
                # The first of a run of equal readings is a real one.
                first += (verdict == Verdict.STUCK) - _repeats(series[first::-1][: 2 * stride])
                span = column, first, last + _repeats(series[last:][: 2 * stride]) + 1
                found.append(Ruling("exclude", *span, SUSPICIONS[verdict]))
                if verdict == Verdict.STUCK:  # they may be real
                    found.append(Ruling("veto", *span, f"the readings are {SUSPICIONS[verdict]}"))
    return tuple(found)


def _repeats(series: Floats) -> int:
    """For how many rows the first reading goes on."""
    unbroken = np.logical_and.accumulate((series == series[0]) | np.isnan(series))
    return int(np.flatnonzero(unbroken & (series == series[0]))[-1])
