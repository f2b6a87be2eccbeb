"""Final estimates: `fill`'s own, on the recent rows, once enough have followed a gap."""

import numpy as np

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import reason_texts, rows_holding
from gapmend.engine.model import Model
from gapmend.io.restoring import FLAG_NAMES
from gapmend.live.stream.rows import Change
from gapmend.live.stream.window import PENDING, SETTLED, UNTOLD, Window
from gapmend.record.gaps import Gaps
from gapmend.record.record import Flag
from gapmend.support.arrays import Bools

LONGEST_WAIT = 256  # rows; later ones say next to nothing of a gap


class Reviser:
    """Works in batches, since a fill of many rows costs little more than a fill of one.

    A gap is revised before `lag` rows have followed its end, and waits for about half of them.
    """

    def __init__(self, window: Window, lag: int) -> None:
        self._window = window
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

    def when_due(self, model: Model) -> list[Change]:
        if self._window.stop - self._last_run < self._batch:
            return []
        return self.revise(model, self._wait)

    def revise(self, model: Model, wait: int = 0) -> list[Change]:
        """Settle the gaps that `wait` rows have followed, and those that have grown too long."""
        window = self._window
        self._last_run, ripe = window.stop, window.stop - wait
        if self._screened is None or not len(window.readings):
            return []
        waiting = np.flatnonzero((window.told.since(window.told.start) == PENDING).any(axis=1))
        first = min([self._screened, *(window.told.start + waiting[:1]).tolist()])
        start = max(first - window.margin(model), window.readings.start)
        record, told = window.record(start), window.told.since(start)
        filled = model.fill(record, window.policy)
        gaps = Gaps.of(~record.known, record.bounds)
        overdue = gaps.length > window.limits[gaps.channel] + wait
        due = gaps[(start + gaps.stop < ripe) | overdue].mask(told.shape) & (told == PENDING)
        suspect = (filled.flags == Flag.SUSPECT) & (told == UNTOLD)
        suspect[: max(self._screened - start, 0)] = suspect[max(ripe - start, 0) :] = False
        self._screened = max(self._screened, ripe)
        told[due | suspect] = SETTLED
        return _changes(filled, due | suspect, start)


def _changes(filled: FilledArrays, cells: Bools, start: int) -> list[Change]:
    rows, columns = np.nonzero(cells)
    table = filled.gap_table
    gap, (reasons, which) = rows_holding(table, rows, columns), reason_texts(table)
    parts = (
        rows + start,
        columns,
        *(each[cells] for each in (filled.values, filled.lower, filled.upper)),
        np.array(FLAG_NAMES, dtype=object)[filled.flags[cells]],
        table["method"].to_numpy()[gap],
        reasons[which[gap]],
    )
    return list(map(Change._make, zip(*(part.tolist() for part in parts), strict=True)))
