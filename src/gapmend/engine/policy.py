"""Which gaps may be filled, and why the others may not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gapmend.record.channel import Span
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Bools, Floats
from gapmend.support.errors import InputError

ALWAYS_REHEARSABLE = 5  # steps

Texts = NDArray[np.object_]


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


def no_texts(count: int) -> Texts:
    return np.full(count, "", dtype=object)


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


def refusals(record: Record, gaps: Gaps, policy: Policy, shown: int = 0) -> Texts:
    """Why each run of unknown or suspect cells must stay as it is; empty if it may be filled.

    `shown` is the longest gap that a model was rehearsed on elsewhere.
    """
    reasons = no_texts(len(gaps))  # a later reason replaces an earlier one
    limits = [channel.max_gap or policy.max_gap for channel in record.channels]
    for limit in set(limits):
        own = np.array([each == limit for each in limits])[gaps.channel]
        if limit is None:
            too_long = gaps.length > np.maximum(rehearsable(record, gaps), shown)
            reasons[own & too_long] = "too long to rehearse; --max-gap allows it"
        else:
            reasons[own & _exceeds(record, gaps, limit)] = "longer than max_gap"
    if not policy.edges:
        reasons[gaps.leading] = "before the first reading; --edges allows it"
        reasons[gaps.trailing] = "after the last reading; --edges allows it"
    outermost = record.values[np.where(gaps.leading, gaps.start, gaps.stop - 1), gaps.channel]
    reasons[~gaps.inner & ~np.isnan(outermost)] = (
        "only suspect readings lie on one side, so a fill would be a forecast"
    )
    reasons[gaps.leading & gaps.trailing] = "the channel has no usable reading here"
    for ruling in record.rulings:
        if ruling.action == "veto":
            touched = (gaps.start < ruling.stop) & (gaps.stop > ruling.start)
            reasons[touched & (gaps.channel == ruling.channel)] = f"vetoed: {ruling.reason}"
    for column, channel in enumerate(record.channels):
        if not channel.fillable:
            reasons[gaps.channel == column] = f"this {channel.kind} channel is not filled"
    return reasons


def gaps_to_fill(record: Record, policy: Policy, shown: int = 0) -> Gaps:
    """The runs of unknown or suspect cells that are not refused, and have a cell to be filled."""
    gaps = Gaps.of(~clean(record).record.known, record.bounds)
    wanted = refusals(record, gaps, policy, shown) == ""
    if not policy.replace_suspects:
        wanted &= gaps.total(~record.known[gaps.cells]) > 0
    return gaps[wanted]
