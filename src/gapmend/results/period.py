"""One period of a filled record, for a report that is issued again and again."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.inputs.prepared import Prepared
from gapmend.record.clock import DAY, HOUR, SECOND, Clock, duration_text, stamps_of
from gapmend.record.codes import Code, Finding
from gapmend.support.arrays import Ints
from gapmend.support.errors import InputError

YEAR_MONTH_OR_DAY = r"\d{4}(-\d\d){0,2}"


@dataclass(frozen=True)
class Period:
    """From the stamp `first` to the stamp `last`, both included."""

    first: int
    last: int
    label: str

    @classmethod
    def of(cls, prepared: Prepared, start: object, end: object) -> Self:
        if prepared.record.runs and (start is not None or end is not None):
            raise InputError("Separate recordings have no common time. Leave out --from and --to.")
        clock = prepared.grid.clock
        period = cls.asked(clock, start, end)
        if not any(map(period.has_rows, prepared.clocks or [prepared])):
            raise InputError(
                f"There is no row from {' to '.join(_ends(clock, start, end))}: the record runs "
                f"from {clock.label(0)} to {clock.label(-1)}. Check the period, and the logger."
            )
        return period

    @classmethod
    def asked(cls, clock: Clock, start: object, end: object) -> Self:
        """An end that is not given is the clock's own."""
        stamps = stamps_of(clock)
        first = int(stamps.min()) if start is None else _limits(start, clock)[0]
        last = int(stamps.max()) if end is None else _limits(end, clock)[1]
        if start is not None and end is not None and first > last:
            raise InputError(f"The period ends, at {end}, before it starts. Swap --from and --to.")
        return cls(first, last, " to ".join(dict.fromkeys(_ends(clock, start, end))))

    def holds(self, stamps: Ints) -> np.ndarray:
        return np.asarray((stamps >= self.first) & (stamps <= self.last))

    def has_rows(self, prepared: Prepared) -> bool:
        return bool(self.holds(stamps_of(prepared.grid.clock)[prepared.grid.on_grid]).any())

    def silences(self, prepared: Prepared, steps: int) -> list[tuple[int, int, int]]:
        """Stretches of the period for which the grid has no rows: (from, to, steps lost)."""
        record = prepared.record
        stamps = stamps_of(prepared.grid.clock)[prepared.grid.on_grid]
        if record.runs or len(stamps) < 2:
            return []
        pauses = np.diff(stamps)
        if record.step and "bursts" not in prepared.notes:
            steady = "steps_seconds" not in prepared.notes
            early, late = [round(record.step * SECOND)] * 2 if steady else pauses[[0, -1]]
            leeway = _leeway(prepared, late)
            stretches = [
                (self.first, stamps[0] - early + leeway, early),
                (stamps[-1] + late + leeway, self.last, late),
            ]
            for row in record.bounds[1:-1]:
                step = pauses[np.clip([row - 2, row], 0, len(pauses) - 1)].max()
                stretches.append((stamps[row - 1] + step, stamps[row] - step, step))
        else:  # only a pause longer than any in the record is a silence
            usual = np.ptp(stamps) / (steps - 1)  # a large record is given by only some rows
            stretches = [
                (self.first, stamps[0] - pauses.max() - 1, usual),
                (stamps[-1] + pauses.max() + 1, self.last, usual),
            ]
        clipped = [(max(a, self.first), min(b, self.last), step) for a, b, step in stretches]
        return [
            (int(a), int(b), int((b - a) // step) + 1)
            for a, b, step in clipped
            if a <= b and step > 0
        ]

    def findings(self, prepared: Prepared, silences: list[tuple[int, int, int]]) -> list[Finding]:
        clock, stamps = prepared.grid.clock, stamps_of(prepared.grid.clock)
        found = []
        for since, until, steps in silences:
            ends = Clock(np.array([since, until]), clock.dated, clock.zone).index()
            if since > stamps[-1]:
                lost = duration_text((self.last - stamps[-1]) / SECOND)
                message = (
                    f"The last row is at {clock.label(-1)}, {lost} before the period ends. "
                    "The logger may be dead, and that time counts as unavailable."
                )
                found.append(Finding(Code.SILENT, message, steps, "", *ends))
            elif until < stamps[0]:
                message = (
                    f"The first row is at {clock.label(0)}, after the period starts. "
                    "The time before it counts as unavailable."
                )
                found.append(Finding(Code.LATE_START, message, steps, "", *ends))
        return found


def _ends(clock: Clock, start: object, end: object) -> list[str]:
    return [
        clock.label(row) if given is None else f"{given}{'' if clock.dated else ' s'}"
        for row, given in ((0, start), (-1, end))
    ]


def _leeway(prepared: Prepared, step: int) -> int:
    """How much later than a whole step a row may be due: by jitter, or by the calendar."""
    jitter = round(2 * prepared.notes["largest_jitter_seconds"] * SECOND)
    if step >= 28 * DAY:
        return 3 * DAY
    return int(jitter + HOUR * (step >= DAY and prepared.grid.clock.zone is not None))


def _limits(given: Any, clock: Clock) -> tuple[int, int]:
    """The first and last stamp of a moment. A year, month or date alone is the whole of it."""
    text = str(given).strip()
    try:
        if not clock.dated:
            return (round(float(text) * SECOND),) * 2
        if re.fullmatch(YEAR_MONTH_OR_DAY, text):
            span = pd.Period(text)
            return _stamp(span.start_time, clock), _stamp((span + 1).start_time, clock) - 1
        if re.match(r"\d{4}-\d\d-\d\d[T ]", text):
            return (_stamp(pd.Timestamp(text), clock),) * 2
    except InputError:
        raise
    except (ValueError, OverflowError):
        pass
    form = (
        "2025, 2025-03, 2025-03-31 or 2025-03-31T18:00"
        if clock.dated
        else "seconds, like the record's"
    )
    raise InputError(f"{text!r} is no time in this record. Give --from and --to as {form}.")


def _stamp(moment: pd.Timestamp, clock: Clock) -> int:
    if moment.tzinfo is None and clock.zone:
        moment = moment.tz_localize(clock.zone, ambiguous=True, nonexistent="shift_forward")
    elif moment.tzinfo and not clock.zone:
        raise InputError(
            f"{moment} has an offset, but the record's zone is not known. "
            "Leave the offset out, or give --timezone."
        )
    return moment.as_unit("ns").value
