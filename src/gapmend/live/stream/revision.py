"""Final estimates: `fill`'s own, on the recent rows, once enough have followed a gap."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import checks_of, reason_texts, rows_holding
from gapmend.io.restoring import FLAG_NAMES
from gapmend.live.stream.drift_watch import DriftWatch
from gapmend.live.stream.findings import FindingLog
from gapmend.live.stream.rows import Change
from gapmend.live.stream.window import LEAST_MARGIN, PENDING, SETTLED, UNTOLD, Window
from gapmend.record.codes import Finding, warnings_in
from gapmend.record.gaps import Gaps
from gapmend.record.record import Flag
from gapmend.support.arrays import Bools, Ints, Texts, no_texts

LONGEST_WAIT = 256  # rows; later ones say next to nothing of a gap
FACTS = ("flag", "checks", "channel", "start", "stop")  # of the gap table


class Reviser:
    """Works in batches, since a fill of many rows costs little more than a fill of one.

    A gap is revised before `lag` rows have followed its end, and waits for about half of them.
    """

    def __init__(self, window: Window, lag: int, watch: DriftWatch, log: FindingLog) -> None:
        self._window, self._watch, self._log = window, watch, log
        self._wait = min(lag // 2, LONGEST_WAIT)
        self._batch = lag - self._wait + 1
        self._screened: int | None = None  # the rows before this have had their suspects named
        self._last_run = 0

    def begin(self, row: int) -> None:
        self._screened = self._last_run = row

    def reopen(self, row: int, fresh: Bools) -> None:
        """Late readings have come in `row`, so the estimates around it are out of date."""
        window, start = self._window, max(row - self._wait, self._window.readings.start)
        near = window.told.since(start)[: row + self._wait + 1 - start]
        near[(near == SETTLED) & np.isnan(window.readings.since(start)[: len(near)])] = PENDING
        for column in np.flatnonzero(fresh & window.fillable):
            # The gap that the reading fell in may now be two that are short enough to fill.
            reach = int(window.limits[column]) + 1
            start = max(row - reach, window.readings.start)
            known = start + np.flatnonzero(~np.isnan(window.readings.since(start)[:, column]))
            place = int(np.searchsorted(known, row))
            for side in (known[max(place - 1, 0) : place + 1], known[place : place + 2]):
                if len(side) == 2 and side[1] - side[0] <= reach:
                    window.told.since(side[0] + 1)[: side[1] - side[0] - 1, column] = PENDING
        self._screened = min(self._screened or 0, row)

    def distrust(self, names: Collection[str], start: int) -> None:
        """Revise again what was filled in some channels before the model was known to fail."""
        window = self._window
        told, readings = window.told.since(start), window.readings.since(start)
        failing = np.array([channel.name in names for channel in window.channels])
        told[(told == SETTLED) & np.isnan(readings) & failing] = PENDING

    def when_due(self) -> list[Change]:
        if self._window.stop - self._last_run < self._batch:
            return []
        return self.revise(self._wait)

    def revise(self, wait: int = 0) -> list[Change]:
        """Settle the gaps that `wait` rows have followed, and those that have grown too long."""
        window = self._window
        self._last_run, ripe = window.stop, window.stop - wait
        if self._screened is None or not len(window.readings):
            return []
        waiting = np.flatnonzero((window.told.since(window.told.start) == PENDING).any(axis=1))
        first = min([self._screened, *(window.told.start + waiting[:1]).tolist()])
        start = max(first - window.margin(self._watch.latest.model), window.readings.start)
        record, told = window.record(start), window.told.since(start)
        gaps = Gaps.of(~record.known, record.bounds)
        overdue = gaps.length > window.limits[gaps.channel] + wait
        due = gaps[(start + gaps.stop < ripe) | overdue].mask(told.shape) & (told == PENDING)
        unscreened = told == UNTOLD
        unscreened[: max(self._screened - start, 0)] = unscreened[max(ripe - start, 0) :] = False
        self._screened, changes = max(self._screened, ripe), []
        # Screening knows little of the first rows, unless there are no others.
        sure = start + LEAST_MARGIN // 2 * (start > window.readings.start)
        for verdict, rows in self._watch.verdicts(start):
            if not (due[rows].any() or unscreened[rows].any()):
                continue
            filled, cells = verdict.model.fill(record, window.policy), np.zeros_like(due)
            cells[rows] = due[rows] | (unscreened[rows] & (filled.flags[rows] == Flag.SUSPECT))
            told[cells] = SETTLED
            changes += self._changes(filled, cells, start)
            timed = [_moved(each, start) for each in filled.findings if each.start is not None]
            self._log.add([each for each in timed if sure <= each.start and each.end < ripe])
        return changes

    def _changes(self, filled: FilledArrays, cells: Bools, start: int) -> list[Change]:
        rows, columns = np.nonzero(cells)
        table = filled.gap_table
        gap, (reasons, which) = rows_holding(table, rows, columns), reason_texts(table)
        codes, warnings = self._warnings(filled, np.unique(gap), start)
        parts = (
            rows + start,
            columns,
            *(each[cells] for each in (filled.values, filled.lower, filled.upper)),
            np.array(FLAG_NAMES, dtype=object)[filled.flags[cells]],
            table["method"].to_numpy()[gap],
            reasons[which[gap]],
            codes[gap],
            warnings[gap],
        )
        return list(map(Change._make, zip(*(part.tolist() for part in parts), strict=True)))

    def _warnings(self, filled: FilledArrays, gaps: Ints, start: int) -> tuple[Texts, Texts]:
        """Log the findings of some `gaps`. Gives their codes and messages, by row of the table."""
        table, channels = filled.gap_table, self._window.channels
        facts = np.column_stack([table[name].to_numpy(np.int64)[gaps] for name in FACTS])
        failing = np.array(
            [bool(self._log.misfit_in(c.name, start, self._window.stop)) for c in channels]
        )
        doubted = (facts[:, 0] == Flag.FILLED) & ((facts[:, 1] != 0) | failing[facts[:, 2]])
        codes, warnings, found = no_texts(len(table)), no_texts(len(table)), []
        for gap, (_, bits, column, first, stop) in zip(
            gaps[doubted], facts[doubted].tolist(), strict=True
        ):
            name, cells = channels[column].name, (slice(first, stop), column)
            value = filled.values[cells]
            reach = np.maximum(filled.upper[cells] - value, value - filled.lower[cells]).max()
            own = [
                Finding(code, message, float(reach), name, start + first, start + stop - 1)
                for bit, (code, message) in enumerate(checks_of(channels[column]))
                if bits >> bit & 1
            ]
            found += own
            own += self._log.misfit_in(name, start + first, start + stop - 1)
            codes[gap] = " ".join(dict.fromkeys(each.code for each in own))
            warnings[gap] = "; ".join(warnings_in(own))
        self._log.add(found)
        return codes, warnings


def _moved(finding: Finding, rows: int) -> Finding:
    return replace(finding, start=finding.start + rows, end=finding.end + rows)
