"""Which gaps may be filled, and why the others may not."""

from dataclasses import dataclass

import numpy as np

from gapmend.record.channel import Span
from gapmend.record.codes import Reason
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Bools, Floats, Ints, Texts, no_texts
from gapmend.support.errors import InputError

ALWAYS_REHEARSABLE = 5  # steps


@dataclass(frozen=True)
class Policy:
    """Which cells may be filled, and how sure the intervals must be."""

    max_gap: Span | None = None
    edges: bool = False
    level: float = 0.9
    replace_suspects: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.level < 1:
            raise InputError(f"The level must lie between 0 and 1, such as 0.9, not {self.level}.")


def rehearsable(record: Record, gaps: Gaps) -> Floats:
    """The longest gap that can be rehearsed where each of `gaps` lies."""
    first, last = gaps.segment_limits(record.bounds)
    return np.maximum((last - first) // 10, ALWAYS_REHEARSABLE).astype(np.float64)


def durations(record: Record, gaps: Gaps) -> Floats:
    """Seconds lost in each gap. For irregular readings, the time between those on each side."""
    first, last = gaps.start - 1 + gaps.leading, gaps.stop - gaps.trailing
    between = record.elapsed[last] - record.elapsed[first]
    return between if record.step is None else between * gaps.length / np.maximum(last - first, 1)


def _exceeds(record: Record, gaps: Gaps, limit: Span) -> Bools:
    lengths = gaps.length if limit.unit == "steps" else durations(record, gaps)
    return np.asarray(lengths > limit.amount * (1 + 1e-6))


def refusals(record: Record, gaps: Gaps, policy: Policy, shown: int = 0) -> tuple[Ints, Texts]:
    """The `Reason`, and its detail, why each run of unknown or suspect cells must stay as it is.

    `shown` is the longest gap that a model was rehearsed on elsewhere.
    """
    reason, detail = np.zeros(len(gaps), dtype=np.int64), no_texts(len(gaps))
    limits = [channel.max_gap or policy.max_gap for channel in record.channels]
    for limit in set(limits):  # a later reason replaces an earlier one
        own = np.array([each == limit for each in limits])[gaps.channel]
        if limit is None:
            too_long = gaps.length > np.maximum(rehearsable(record, gaps), shown)
            reason[own & too_long] = Reason.TOO_LONG
        else:
            reason[own & _exceeds(record, gaps, limit)] = Reason.OVER_MAX_GAP
    if not policy.edges:
        reason[gaps.leading] = Reason.BEFORE_FIRST_READING
        reason[gaps.trailing] = Reason.AFTER_LAST_READING
    outermost = record.values[np.where(gaps.leading, gaps.start, gaps.stop - 1), gaps.channel]
    reason[~gaps.inner & ~np.isnan(outermost)] = Reason.SUSPECTS_AT_EDGE
    reason[gaps.leading & gaps.trailing] = Reason.NO_READINGS
    for ruling in record.rulings:
        if ruling.action == "veto":
            own = (gaps.start < ruling.stop) & (gaps.stop > ruling.start)
            own &= gaps.channel == ruling.channel
            reason[own], detail[own] = Reason.VETOED, ruling.reason
    for column, channel in enumerate(record.channels):
        if not channel.fillable:
            own = gaps.channel == column
            reason[own], detail[own] = Reason.NOT_FOR_FILLING, channel.kind
    return reason, detail


def allowed(record: Record, gaps: Gaps, policy: Policy, shown: int = 0) -> Bools:
    return np.asarray(refusals(record, gaps, policy, shown)[0] == Reason.NONE)


def gaps_to_fill(record: Record, policy: Policy, shown: int = 0) -> Gaps:
    """The runs of unknown or suspect cells that are not refused, and have a cell to be filled."""
    gaps = Gaps.of(~clean(record).record.known, record.bounds)
    wanted = allowed(record, gaps, policy, shown)
    if not policy.replace_suspects:
        wanted &= gaps.total(~record.known[gaps.cells]) > 0
    return gaps[wanted]
