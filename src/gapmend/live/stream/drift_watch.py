"""When to try a stream's model on hidden readings, and which rows each outcome holds for.

The check is the one that a file gets, and costs as much as a revision. The forecasts' running
errors cost nothing, so it is made when they have changed, and twice more as evidence gathers.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gapmend.engine.drift_check import checked_for_drift
from gapmend.engine.model import Model
from gapmend.live.stream.window import Window
from gapmend.record.codes import Finding
from gapmend.record.record import Record
from gapmend.support.arrays import Floats

LOOK = 128  # rows between looks at the running errors
FEWEST_ROWS, MOST_ROWS = 256, 1024  # in a check
CHANGE = 1.5  # times the errors at the last check, up or down
LEAP = 2.0  # times those errors, past which the newest rows are also checked alone


@dataclass(frozen=True, eq=False)
class Verdict:
    """From row `start` on, this model is the one to fill with."""

    start: int
    model: Model
    misfits: dict[str, Finding]  # by channel

    def is_worse_than(self, other: "Verdict") -> bool:
        """The model fails in more channels, or in as many and mostly by more."""
        if len(self.misfits) != len(other.misfits):
            return len(self.misfits) > len(other.misfits)
        grown = [
            k not in other.misfits or f.size > other.misfits[k].size
            for k, f in self.misfits.items()
        ]
        return 2 * sum(grown) >= len(grown)


class DriftWatch:
    def __init__(self, window: Window, model: Model, first_look: int) -> None:
        """Nothing is checked until the window has `first_look` rows."""
        self._window, self._first_look = window, min(first_look, window.readings.size)
        self.confirmed: dict[str, Finding] = {}  # misfits that a person should hear of
        self.adopt(model)

    def adopt(self, model: Model) -> None:
        self._model, self._verdicts = model, [Verdict(self._window.readings.start, model, {})]
        self._errors: Floats | None = None
        self._failing: dict[str, int] = {}  # since which row
        self._looked = self._changed = -(2**62)  # rows
        self._follow_ups: list[int] = []  # rows after the change

    @property
    def latest(self) -> Verdict:
        return self._verdicts[-1]

    @property
    def due(self) -> bool:
        return self._window.stop - self._looked >= LOOK and self.ready

    @property
    def ready(self) -> bool:
        rows = self._window.readings
        return len(rows) >= self._first_look and rows.stop > self._looked

    def verdicts(self, start: int) -> Iterator[tuple[Verdict, slice]]:
        """Those that hold from row `start` on, each with its rows counted from there."""
        edges = [0, *(max(each.start - start, 0) for each in self._verdicts[1:]), None]
        for verdict, first, stop in zip(self._verdicts, edges, edges[1:], strict=False):
            if first != stop:
                yield verdict, slice(first, stop)

    def look(self, errors: Floats | None, last: bool = False) -> Verdict | None:
        """The outcome of a check, if these running `errors` (or the lack of any) call for one.

        The `last` look cannot wait for more evidence.
        """
        stop = self._looked = self._window.stop
        if errors is None or self._errors is None or _differ(errors, self._errors):
            self._changed, self._follow_ups = stop, [FEWEST_ROWS, MOST_ROWS]
            start = stop - FEWEST_ROWS
        elif self._follow_ups and stop - self._changed >= self._follow_ups[0]:
            start = stop - self._follow_ups.pop(0)
        elif last and self._failing.keys() - self.confirmed.keys():
            start = stop - FEWEST_ROWS
        else:
            return None
        record = self._window.record(start)
        if not len(self._model.columns) or record.known.any(axis=1).sum() < LOOK // 2:
            self._errors = None  # nothing is known either way, so the next look tries again
            return None
        before, self._errors = self._errors, errors
        leapt = errors is not None and before is not None and np.any(errors > LEAP * before)
        verdict = self._checked(record)
        if (verdict.misfits or leapt) and not self.latest.misfits:
            # The change may be so recent that most of those rows understate it.
            lately = self._checked(self._window.record(stop - LOOK))
            if lately.is_worse_than(verdict):
                verdict = replace(lately, start=verdict.start)
        self._confirm(verdict, last)
        return self._kept(verdict)

    def _confirm(self, verdict: Verdict, last: bool) -> None:
        """Any site has a rough spell now and then, which wider intervals are enough to meet.

        So a misfit counts once the model is worse than straight lines, or goes on failing.
        """
        self._failing = {k: self._failing.get(k, verdict.start) for k in verdict.misfits}
        gave_way = not np.array_equal(verdict.model.blend.weights, self._model.blend.weights)
        self.confirmed = {
            name: replace(verdict.misfits[name], start=since)
            for name, since in self._failing.items()
            if last or gave_way or name in self.confirmed or verdict.start - since >= FEWEST_ROWS
        }

    def _checked(self, record: Record) -> Verdict:
        model, found = checked_for_drift(self._model, _probed(record), self._window.policy)
        return Verdict(self._window.stop - len(record), model, {f.channel: f for f in found})

    def _kept(self, verdict: Verdict) -> Verdict:
        """Worse news holds for all the rows checked, and better news only from now on."""
        latest = self.latest
        if not (latest.misfits or verdict.misfits):
            return latest
        if not verdict.is_worse_than(latest):
            verdict = replace(verdict, start=self._window.stop)
        elif latest.misfits and 0 < verdict.start - latest.start <= FEWEST_ROWS:
            verdict = replace(verdict, start=latest.start)  # which saw only the change's beginning
        earlier = [each for each in self._verdicts if each.start < verdict.start]
        forgotten = sum(each.start <= self._window.readings.start for each in earlier[1:])
        self._verdicts = [*earlier[forgotten:], verdict]
        return verdict


def _differ(errors: Floats, before: Floats) -> bool:
    return bool(np.any((errors > CHANGE * before) | (before > CHANGE * errors)))


def _probed(record: Record) -> Record:
    """Copies of a short record, since the check hides only a small share of the readings.

    It imitates the gaps that it finds, and the next may come in any channel, so each gets one.
    """
    rows, width = record.values.shape
    lost, columns = np.zeros_like(record.known), np.arange(width)
    lost[1 + columns * 7 % (rows - 2), columns] = True
    copies = MOST_ROWS // max(rows, LOOK)
    return replace(
        record,
        values=np.tile(record.without(lost).values, (copies, 1)),
        elapsed=np.tile(record.elapsed, copies),
        bounds=rows * np.arange(copies + 1),
    )
