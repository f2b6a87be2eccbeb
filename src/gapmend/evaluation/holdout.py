"""Which of a record's readings a comparison hides."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.engine.model import own_order
from gapmend.engine.policy import Policy, allowed
from gapmend.evaluation.patterns import Pattern
from gapmend.record.gaps import Gaps
from gapmend.record.masks import Outages
from gapmend.record.record import Record
from gapmend.rehearsal.planning import plan_rehearsal
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Bools, Ints
from gapmend.support.errors import InputError

FEWEST_READINGS = 20


@dataclass(frozen=True, eq=False)
class HoldoutSampler:
    """A record made ready for hiding readings in."""

    record: Record
    columns: Ints  # the channels that a method can learn from
    hideable: Bools  # steps × columns: readings whose loss leaves a gap that may be filled
    outages: Outages  # the record's own or, where it has few, assorted ones
    sensor: Ints  # of `columns`: twins, the same sensor in two units, share a number

    @classmethod
    def of(cls, record: Record) -> Self:
        # The site's limits on what is filled would leave each method its own cells to be scored on.
        record = replace(
            record,
            channels=tuple(replace(each, max_gap=None, tolerance=None) for each in record.channels),
            rulings=tuple(each for each in record.rulings if each.action != "veto"),
        )
        cleaned = clean(record)
        columns = own_order(record, cleaned.modelled)
        fillable = [record.channels[column].fillable for column in columns]
        if record.known[:, columns[fillable]].sum(axis=0).max(initial=0) < FEWEST_READINGS:
            raise InputError(
                f"There is nothing to hide: no channel that is filled has {FEWEST_READINGS} "
                "readings that vary. Give a longer record."
            )
        part = record.select(columns)
        gaps = Gaps.of(~part.known, part.bounds)
        wanted = allowed(part, gaps, Policy())
        plan = plan_rehearsal(part, gaps[wanted], cleaned.resolutions[columns], 0, not wanted.any())
        hideable = part.known & ~_anchors(part, gaps[~wanted])
        hideable &= [not channel.aligned for channel in part.channels]  # on another logger
        return cls(record, columns, hideable, plan.inner, plan.sensor)

    def hide(self, pattern: Pattern, rate: float, rng: np.random.Generator) -> Bools:
        """Steps × channels. Twins are lost together, or one would give the other away."""
        part, hideable = self.record.select(self.columns), self.hideable
        if pattern.name not in ("like", "blackout", "periodic"):
            hideable = hideable & np.array([channel.fillable for channel in part.channels])
        hidden = np.zeros_like(self.record.known)
        lost = pattern.hide(part, hideable, rate, self.outages, rng)
        hidden[:, self.columns] = lost[:, self.sensor] & hideable
        return hidden


def _anchors(record: Record, refused: Gaps) -> Bools:
    """The ends of each segment, and the readings on each side of a gap that is not filled."""
    beside = np.zeros_like(record.known)
    beside[record.bounds[:-1]] = beside[record.bounds[1:] - 1] = True
    beside[refused.start - 1 + refused.leading, refused.channel] = True
    beside[refused.stop - refused.trailing, refused.channel] = True
    return beside
