"""Gather readings into rows, and close each row when it is complete or overdue.

A lost packet sends nothing, so only a clock can find it. This one runs on from the newest
reading's own time. A backlog or a replay therefore leaves no false gaps behind it.
"""

import numpy as np

from gapmend.live.service.store import Past, Transaction
from gapmend.live.service.uplinks import Uplink
from gapmend.live.stream.stream import NumberedStream
from gapmend.live.stream.timeline import Timeline
from gapmend.record.clock import SECOND
from gapmend.support.arrays import Floats


class Intake:
    """Times are ticks, and `grace` is how long a row stays open after its step has ended."""

    def __init__(self, stream: NumberedStream, timeline: Timeline, grace: int, now: int) -> None:
        self._stream, self._timeline, self._grace = stream, timeline, grace
        self._open: dict[int, Floats] = {}
        self._closed: int | None = None
        self._newest: int | None = None
        self._newest_seen = now
        self._silent: list[str] | None = None
        self._batch = Transaction()

    def resume(self, past: Past) -> None:
        rows = np.full(past.pending.shape, np.nan)
        for uplink in past.uplinks:
            row = self._timeline.row(uplink.tick)
            self._merge(rows[row - past.first] if row <= past.closed else self._opened(row), uplink)
            self._wind(uplink.tick, uplink.received)
        self._stream.engine.findings.resume(past.findings)
        if len(rows):
            self._closed = past.closed
            self._stream.engine.resume(past.first, rows, past.pending)
        if self._newest is None:  # every channel has been silent for longer than the history
            self._wind(self._timeline.tick(past.closed + 1), self._newest_seen)

    def add(self, uplink: Uplink, now: int) -> None:
        self._batch.uplinks.append(uplink)
        row = self._timeline.row(uplink.tick)
        self._wind(uplink.tick, now)
        if self._closed is None or row > self._closed:
            self._stream.counts["repeated"] += self._merge(self._opened(row), uplink)
            return
        for column in uplink.readings:
            self._batch.superseded.add((row, column))
            if (told := self._batch.changes.get((row, column))) and told.flag != "suspect":
                del self._batch.changes[row, column]
        self._merge(late := self._blank(), uplink)
        self._put(row, late)

    def close_due(self, now: int, timer: bool = True) -> None:
        """Without the `timer`, only later readings make a row overdue."""
        if self._newest is None:
            return
        clock = min(self._newest + (now - self._newest_seen) * timer, now)
        due = self._timeline.row(clock - self._grace) - 1
        for row in sorted(self._open):
            next_in_line = self._closed is not None and row == self._closed + 1
            if row > due and not (next_in_line and not np.isnan(self._open[row]).any()):
                break
            self._close(row, self._open.pop(row))
        if self._closed is not None and due > self._closed:
            self._close(due, self._blank())

    def take(self, now: int) -> Transaction:
        """All that has yet to be stored."""
        silent = self._stream.silent
        if self._newest is None:
            waited = (now - self._newest_seen) / SECOND / self._timeline.step
            limits = zip(self._stream.channels, self._stream.window.limits, strict=True)
            silent = [name for name, limit in limits if waited > limit + 1]
        if silent != self._silent:
            self._silent = self._batch.silent = silent
        batch, self._batch = self._batch, Transaction()
        return batch

    def _wind(self, tick: int, now: int) -> None:
        if self._newest is None or tick >= self._newest:
            self._newest, self._newest_seen = tick, now

    def _blank(self) -> Floats:
        return np.full(len(self._stream.channels), np.nan)

    def _opened(self, row: int) -> Floats:
        if row not in self._open:
            self._open[row] = self._blank()
        return self._open[row]

    @staticmethod
    def _merge(values: Floats, uplink: Uplink) -> int:
        """Put in the readings whose cells are empty, and count the others."""
        held = values.tolist()
        fresh = {k: value for k, value in uplink.readings.items() if held[k] != held[k]}
        values[list(fresh)] = list(fresh.values())
        return len(uplink.readings) - len(fresh)

    def _close(self, row: int, values: Floats) -> None:
        self._closed = self._batch.closed = row
        self._put(row, values, estimates=True)

    def _put(self, row: int, values: Floats, estimates: bool = False) -> None:
        result = self._stream.put(row, values)
        self._batch.findings += result.noted
        # The row's own estimates come first, since a revision may already replace them.
        for change in (*(result.provisional() if estimates else ()), *result.changes):
            self._batch.changes[change.row, change.column] = change
