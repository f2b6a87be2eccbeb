"""Gaps in which another channel does what it never did while this one was read.

No rehearsal can show how the channel answers that, so a narrow interval is no comfort.
"""

from collections.abc import Iterator

import numpy as np

from gapmend.methods.smoother.model import SLOW_STEP
from gapmend.record.codes import Reason
from gapmend.record.gaps import LONGEST_SHORT_GAP, Gaps
from gapmend.record.record import Record
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints

OUTER = 1 / 3  # of a channel's range, so half as far again as the rest of it
FEWEST_READINGS = 2  # that show an event, in any channels; one may be a spike
MOST_UNREAD = 0.5  # of a channel's rows; one that is seldom read misses much by chance


def unseen_events(record: Record, cleaned: Cleaned, gaps: Gaps) -> Bools:
    """The longer inner gaps with such an event, as when a pump trips or a bridge is test-loaded."""
    wanted, counts = gaps.inner & (gaps.length > LONGEST_SHORT_GAP), np.zeros(len(gaps), np.int64)
    if not wanted.any() or 0 < (record.step or 0) < SLOW_STEP:
        return counts > 0
    known = cleaned.record.known
    lacking = np.isin(np.arange(known.shape[1]), gaps.channel[wanted])
    lacking &= known.mean(axis=0) > 1 - MOST_UNREAD
    for rows in _unusual_rows(record, cleaned):
        if len(rows) and (blind := lacking & ~record.known[rows[0]]).any():
            blind[blind] = ~known[np.ix_(rows, blind)].any(axis=0)
            own = np.flatnonzero(wanted & blind[gaps.channel])
            counts[own] += rows.searchsorted(gaps.stop[own]) - rows.searchsorted(gaps.start[own])
    return counts >= FEWEST_READINGS


def _unusual_rows(record: Record, cleaned: Cleaned) -> Iterator[Ints]:
    """Those in which several channels spike at once; then each channel's low ones, and its high."""
    yield np.flatnonzero(np.count_nonzero(cleaned.verdicts == Reason.SPIKE, axis=1) > 1)
    for column, (channel, series) in enumerate(zip(record.channels, record.series, strict=True)):
        readings = _believable(series, cleaned.verdicts[:, column])
        low, high = np.fmin.reduce(readings), np.fmax.reduce(readings)
        if channel.kind != "angle" and low < high:
            yield np.flatnonzero(readings <= low + OUTER * (high - low))
            yield np.flatnonzero(readings >= high - OUTER * (high - low))


def _believable(readings: Floats, verdicts: np.ndarray) -> Floats:
    """Without the suspect ones, except zeros that last: a pump that stops looks like a dropout."""
    if not verdicts.any():
        return readings
    zeros = Gaps.of(((readings == 0) & (verdicts == Reason.WILD))[:, None], np.array([0]))
    lasting = zeros[zeros.length > LONGEST_SHORT_GAP].mask((len(readings), 1))[:, 0]
    return np.where((verdicts == Reason.NONE) | lasting, readings, np.nan)
