"""A stream's triggers. An exceedance is told at its first reading, and has no end until over."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from math import isnan

import numpy as np

from gapmend.engine.gap_table import checks_of
from gapmend.live.stream.findings import FindingLog, Passing
from gapmend.live.stream.window import Window
from gapmend.record.channel import Channel, Trigger
from gapmend.record.codes import Code, Finding
from gapmend.record.record import DAY_SECONDS
from gapmend.results.trigger_directions import away_from_zero
from gapmend.results.triggers.findings import CHATTER, title_of
from gapmend.support.arrays import Floats

RETOLD = 24  # rows, at least, before it is told again that an exceedance has gone further
ESTIMATED = "{} may have been passed: an estimate for a lost reading is past it."
UNWATCHED = {
    "stitched": "a stream does not carry the stitched value across declared events",
    "rate": "its length is more than half of the stream's history",
}


def gap_messages(channel: Channel) -> list[str]:
    """Those of the findings about a trigger that rest on estimates alone."""
    own = [ESTIMATED.format(title_of(channel, each)) for each in channel.triggers]
    return own + [message for code, message in checks_of(channel) if code == Code.TRIGGER]


@dataclass(eq=False)
class _Alarm:
    """One trigger, in one direction."""

    column: int
    channel: str
    sign: int
    level: float
    rows_back: int  # over which a rate is taken; 0 for a value
    measured: str  # the messages of its findings
    estimated: str
    open: Finding | None = None  # the exceedance that lasts, with its size so far
    told: tuple[int, float] = (0, 0.0)  # the row and the size when it was last told
    last_past: int = 0  # row
    safe: int = 0  # readings since then
    foretold: bool = False  # an estimate has passed it since the last reading


class TriggerWatch:
    def __init__(self, window: Window, log: FindingLog, with_events: Collection[int]) -> None:
        """`with_events` are the columns for which the site file declares an event."""
        self._window, self._log = window, log
        self._alarms: list[_Alarm] = []
        self._reversed: list[_Alarm] = []  # bare numbers, as if passed by going towards zero
        self._unwatched: list[Finding] = []
        for column, channel in enumerate(window.channels):
            for trigger in channel.triggers:
                self._add(column, trigger, trigger.on == "stitched" and column in with_events)

    def _add(self, column: int, trigger: Trigger, crosses_events: bool) -> None:
        window, channel = self._window, self._window.channels[column]
        rows = max(trigger.over.steps(window.step), 1) if trigger.over else 0
        title = title_of(channel, trigger)
        if crosses_events or 2 * rows > window.readings.size:
            message = (
                f"{title} is not watched live, since {UNWATCHED[trigger.on]}. "
                "It is checked when the readings are filled as a record."
            )
            self._unwatched.append(Finding(Code.DOUBTFUL_TRIGGER, message, channel=channel.name))
            return

        def alarm(sign: int) -> _Alarm:
            measured = f"{title_of(channel, replace(trigger, sign=sign))} was passed by a reading."
            texts = measured, ESTIMATED.format(title)
            return _Alarm(column, channel.name, sign, trigger.level, rows, *texts)

        self._alarms.append(alarm(trigger.sign or away_from_zero(trigger)))
        if not trigger.sign:
            self._reversed.append(alarm(-away_from_zero(trigger)))

    def begin(self, row: int) -> None:
        """Take up the exceedances that lasted when it stopped, and end those of former triggers."""
        self._log.add([replace(each, start=row, end=row) for each in self._unwatched])
        alarms = {(each.channel, each.measured): each for each in self._alarms + self._reversed}
        for key, finding in list(self._log.passings.items()):
            if (alarm := alarms.get(key)) is None:
                self._log.passing(replace(finding, end=max(row, finding.start)))
                continue
            alarm.open, alarm.last_past = finding, max(row, finding.start)
            alarm.told = finding.start, finding.size
        self._alarms += [each for each in self._reversed if each.open]
        self._reversed = [each for each in self._reversed if not each.open]

    def read(self, row: int, readings: Floats) -> None:
        """New readings, which may be late. NaN is none."""
        if self._reversed:
            self._choose_directions(readings)
        values = readings.tolist() if self._alarms else []
        for alarm in self._alarms:
            excess = self._excess(alarm, row, values[alarm.column])
            alarm.foretold &= isnan(excess)
            if excess > 0:
                self._past(alarm, row, excess)
            elif alarm.open and excess <= 0 and row > alarm.last_past:
                alarm.safe += 1
                if alarm.safe > CHATTER:
                    self._log.passing(replace(alarm.open, end=alarm.last_past))
                    alarm.open = None

    def estimated(self, row: int, values: Floats) -> None:
        """The newest row, with provisional estimates for the readings that it lacks."""
        for alarm in self._alarms:
            if alarm.open or alarm.foretold or self._window.last_rows[alarm.column] == row:
                continue
            if (excess := self._excess(alarm, row, float(values[alarm.column]))) > 0:
                alarm.foretold, place = True, (alarm.channel, row, row)
                self._log.add([Finding(Code.TRIGGER, alarm.estimated, excess, *place)])

    def _choose_directions(self, readings: Floats) -> None:
        """A bare number that the first reading is beyond may be meant either way. Both are told."""
        for alarm in [each for each in self._reversed if not isnan(readings[each.column])]:
            self._reversed.remove(alarm)
            if alarm.sign * (readings[alarm.column] - alarm.level) < 0:
                self._alarms.append(alarm)

    def _excess(self, alarm: _Alarm, row: int, value: float) -> float:
        if alarm.rows_back and not isnan(value):
            value = self._rate(alarm, row, value)
        return alarm.sign * (value - alarm.level)

    def _rate(self, alarm: _Alarm, row: int, value: float) -> float:
        """Per day, since the latest reading that is at least `rows_back` old."""
        window, rows = self._window, self._window.readings
        for earlier in range(row - alarm.rows_back, rows.start - 1, -1):
            if not isnan(change := value - float(rows[earlier][alarm.column])):
                channel = window.channels[alarm.column]
                if channel.kind == "angle":
                    change -= channel.turn * round(change / channel.turn)
                return change * DAY_SECONDS / ((row - earlier) * window.step)
        return np.nan

    def _past(self, alarm: _Alarm, row: int, excess: float) -> None:
        if alarm.open is None:
            found = Passing(Code.TRIGGER, alarm.measured, excess, alarm.channel, row, row)
            if row < self._window.newest and self._log.has(found):
                return  # a late reading, inside one that is over
            alarm.open, alarm.last_past = replace(found, end=None), row
            alarm.told = row - RETOLD, 0.0
        elif excess > alarm.open.size:
            alarm.open = replace(alarm.open, size=excess)
        if row >= alarm.last_past:
            alarm.last_past, alarm.safe = row, 0
        if row >= alarm.told[0] + RETOLD and alarm.open.size > alarm.told[1]:
            alarm.told = row, alarm.open.size
            self._log.passing(alarm.open)
