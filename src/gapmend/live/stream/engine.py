"""A stream's work, on row numbers and arrays: keep readings, estimate the rest, and revise."""

from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from gapmend.engine.model import Model
from gapmend.live.stream.drift_watch import LOOK, DriftWatch
from gapmend.live.stream.findings import FindingLog
from gapmend.live.stream.forecasts import forecaster
from gapmend.live.stream.refitting import CHECKED_ROWS, Refitter
from gapmend.live.stream.revision import Reviser
from gapmend.live.stream.rows import Change, provisional
from gapmend.live.stream.trigger_watch import TriggerWatch
from gapmend.live.stream.window import PENDING, Window
from gapmend.support.arrays import Bools, Floats
from gapmend.support.compute import kernel

SILENT = "silent: no reading for longer than the limit (max_gap)"


class Engine:
    def __init__(
        self,
        window: Window,
        model: Model,
        lag: int,
        refitter: Refitter | None,
        counts: Counter[str],
        with_events: Collection[int] = (),
    ) -> None:
        self.window, self.model, self.counts = window, model, counts
        self._lag, self._refitter, self.findings = lag, refitter, FindingLog()
        # A model that is warming up is soon replaced, and its misfit is no news.
        self._watch = DriftWatch(window, model, LOOK // 2 if len(model.columns) else CHECKED_ROWS)
        self._reviser = Reviser(window, lag, self._watch, self.findings)
        self._triggers = TriggerWatch(window, self.findings, with_events)
        self._tolerances = np.array([each.tolerance or np.inf for each in window.channels])
        self._alarmed = np.zeros(len(window.channels), dtype=bool)

    @property
    def method(self) -> str:
        """What makes the provisional estimates."""
        return self._forecaster.method

    def put(self, number: int, values: Floats) -> tuple[Floats, Floats, list[Change]]:
        """The row's readings; its values with their bounds; and what changed in other rows."""
        window = self.window
        if not len(window.readings):
            self._begin(number)
            self._triggers.begin(number)
        changes = self._advance_to(number) if number >= window.stop else []
        own = self._take(number, values)
        found = self._estimate() if number == window.newest else np.tile(own, (3, 1))
        return own, found, changes + self._reviser.when_due()

    def settle(self) -> list[Change]:
        if self._watch.ready:
            self._look(last=True)
        return self._reviser.revise()

    def await_fit(self) -> None:
        if self._refitter:
            self._adopt(self._refitter.finished(wait=True))

    def resume(self, first: int, rows: Floats, pending: Bools) -> None:
        """Carry on from stored rows, whose `pending` cells have yet to be revised."""
        self._begin(first)
        for number, (values, waiting) in enumerate(zip(rows, pending, strict=True), first):
            self.window.advance()
            self.window.told[number][waiting] = PENDING
            self.window.put(number, values)
        self._reviser.begin(max(self.window.stop - self._lag, first))
        self._triggers.begin(self.window.newest)
        self._alarmed = self.window.silent
        self._watch.confirmed = dict(self.findings.lasting)
        self._restart_forecasts()

    def _begin(self, number: int) -> None:
        self.window.begin(number)
        self._reviser.begin(number)
        self._restart_forecasts()

    def _restart_forecasts(self) -> None:
        self._forecaster = forecaster(self._watch.latest.model, self.window)

    def _look(self, last: bool = False) -> None:
        if not (verdict := self._watch.look(self._forecaster.errors, last)):
            return
        self._forecaster.trust(verdict.model)
        self._reviser.distrust(verdict.misfits, verdict.start)
        for name, misfit in self._watch.confirmed.items():
            if name not in self.findings.lasting:
                self._reviser.distrust([name], misfit.start)
        self.findings.misfits(self._watch.confirmed, self.window.newest)

    def _adopt(self, model: Model | None) -> None:
        if model is not None:
            self.model = model
            self._watch.adopt(model)
            self._restart_forecasts()
            self.counts["fits"] += 1

    def _advance_to(self, number: int) -> list[Change]:
        """Open the rows up to `number`, and estimate those on the way."""
        window, changes = self.window, []
        while True:
            changes += self._alarms()
            if self._watch.due:
                self._look()
            if self._refitter:
                self._adopt(self._refitter.advance(self.model, self._watch.confirmed))
            if window.learns_kinds():
                self._restart_forecasts()
            if number - window.stop > window.readings.size and window.silent.all():
                changes += self.settle()
                self._begin(number)
            window.advance()
            self._forecaster.advance()
            if window.newest == number:
                return changes
            if window.wanted.any():
                lost, method = window.readings[window.newest], self._forecaster.method
                changes += provisional(window.newest, lost, self._estimate(), method)
            changes += self._reviser.when_due()

    def _take(self, number: int, values: Floats) -> Floats:
        """Put readings in their row, and give all that it has."""
        window = self.window
        if number < window.readings.start:
            self.counts["too late"] += _counted(values)
            self._triggers.read(number, values)
            return values
        fresh = window.put(number, values)
        kept, offered = _counted(fresh), _counted(values)
        if kept < offered:
            self.counts["repeated"] += offered - kept
        if kept:
            self._triggers.read(number, fresh)
            self._forecaster.observe(fresh, window.newest - number)
            if number < window.newest:
                self.counts["late"] += kept
                self._reviser.reopen(number, ~np.isnan(fresh))
        return window.readings[number].copy()

    def _estimate(self) -> Floats:
        window, wanted = self.window, self.window.wanted
        readings = window.readings[window.newest]
        if not wanted.any():
            return np.array([readings] * 3)
        found = self._forecaster.estimate()
        _complete(found, readings, wanted, self._tolerances, window.told[window.newest])
        self._triggers.estimated(window.newest, found[0])
        return found

    def _alarms(self) -> list[Change]:
        """A missing cell for each channel that has fallen silent in the row that now closes."""
        window = self.window
        silent, before = window.silent, self._alarmed
        self._alarmed = silent
        if not silent.any():
            return []
        columns: Iterable[int] = np.flatnonzero(silent & ~before).tolist()
        return [
            Change(window.newest, k, np.nan, np.nan, np.nan, "missing", "", SILENT) for k in columns
        ]


@kernel
def _counted(readings: Floats) -> int:
    return int(np.count_nonzero(~np.isnan(readings)))


@kernel
def _complete(
    found: Floats, readings: Floats, wanted: Bools, tolerances: Floats, told: np.ndarray
) -> None:
    """Keep the estimates that are wanted and sure enough, and put the readings between them."""
    for i in range(len(readings)):
        half = max(found[2, i] - found[0, i], found[0, i] - found[1, i])
        if wanted[i]:
            told[i] = PENDING
        if not (wanted[i] and np.isfinite(found[0, i]) and half <= tolerances[i]):
            found[:, i] = readings[i]
