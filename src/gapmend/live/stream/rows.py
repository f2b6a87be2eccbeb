"""What goes into a stream, and what comes out of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gapmend.live.stream.findings import findings_table
from gapmend.live.stream.timeline import Timeline
from gapmend.record.codes import Finding
from gapmend.record.record import LARGEST_READING
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError
from gapmend.support.text import listing

FLAGS = np.array(["measured", "provisional", "missing"], dtype=object)


class Change(NamedTuple):
    """A new word on one cell, which replaces any earlier one."""

    row: int
    column: int
    value: float
    lower: float
    upper: float
    flag: str  # provisional, filled, suspect or missing
    method: str = ""
    reason: str = ""
    codes: str = ""  # of its gap's findings, with spaces between
    warning: str = ""  # their messages


class RowForms:
    """A stream's channels, and the forms in which a row of them may be given.

    `codes` stand for no reading.
    """

    def __init__(self, names: Sequence[str], codes: Sequence[float] = ()) -> None:
        self.names, self._codes = list(names), codes
        self._columns: dict[Any, int] = {name: column for column, name in enumerate(names)}
        self._index = pd.Index(self.names)
        self._usual: Any = None  # an index that was found to hold all the names in order

    def values(self, readings: Any) -> Floats:
        """One row of floats, with NaN where there is no reading."""
        try:
            if isinstance(readings, pd.Series):
                values = self._from_series(readings)
            elif isinstance(readings, Mapping):
                values = self._placed(readings, np.array(list(readings.values()), dtype=float))
            else:
                values = np.ma.filled(readings, np.nan) if np.ma.isMA(readings) else readings
                values = np.array(values, dtype=float, ndmin=1)
        except InputError:
            raise
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"Readings are numbers, or None or NaN for none: {error}.") from None
        if values.shape != (len(self.names),):
            raise InputError(
                f"A row has {len(self.names)} readings, of {listing(self.names)}, but this one "
                f"has shape {values.shape}. Give NaN for a lost one, or give a dict by channel."
            )
        for code in self._codes:
            values[values == code] = np.nan
        if np.fmax.reduce(np.abs(values)) >= LARGEST_READING:
            column = int(np.nanargmax(np.abs(values)))
            raise InputError(
                f"The reading of {self.names[column]} is {values[column]}. If it is lost, give NaN."
            )
        return values

    def like(self, given: Any, row: np.ndarray) -> Any:
        """`row` in the form that `given` has."""
        if isinstance(given, pd.Series):
            index = given.index if given.index is self._usual else self._index
            return pd.Series(row, index, dtype=row.dtype, name=given.name, copy=False)
        if isinstance(given, Mapping):
            return dict(zip(self.names, row.tolist(), strict=True))
        return row

    def _from_series(self, readings: "pd.Series[Any]") -> Floats:
        plain = readings.dtype == np.float64
        numbers = readings.to_numpy() if plain else readings.to_numpy(float, na_value=np.nan)
        if readings.index is not self._usual:
            if list(map(str, readings.index.tolist())) != self.names:
                return self._placed(readings.index, numbers)
            self._usual = readings.index
        return np.array(numbers)

    def _placed(self, names: Any, numbers: Floats) -> Floats:
        values = np.full(len(self.names), np.nan)
        try:
            values[[self._columns[str(name)] for name in names]] = numbers
        except KeyError as error:
            raise InputError(
                f"The stream has no channel {error}. It has: {listing(self.names)}."
            ) from None
        return values


@dataclass(eq=False, repr=False)
class Row:
    """One row of a stream. `data`, `lower`, `upper` and `flags` are of the type that was pushed."""

    number: int
    readings: Floats
    found: Floats  # values, lower and upper bounds; a reading is its own
    changes: list[Change]  # to other rows, and the alarms
    method: str
    _given: Any
    _forms: RowForms
    _timeline: Timeline
    noted: Sequence[Finding] = ()

    @property
    def time(self) -> Any:
        return self._timeline.times(np.array([self.number]))[0]

    @property
    def data(self) -> Any:
        """The readings, with provisional estimates for those that are lost."""
        return self._forms.like(self._given, self.found[0])

    @property
    def lower(self) -> Any:
        return self._forms.like(self._given, self.found[1])

    @property
    def upper(self) -> Any:
        return self._forms.like(self._given, self.found[2])

    @property
    def flags(self) -> Any:
        """`measured`, `provisional` or `missing`, for every channel."""
        return self._forms.like(self._given, self._flags())

    @cached_property
    def updates(self) -> pd.DataFrame:
        """What this push settled about other cells: revisions, skipped rows and silences."""
        return table_of(self.changes, self._forms, self._timeline)

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What this push found for a person to look at. A misfit comes again when it has ended."""
        return findings_table(self.noted, self._timeline)

    def provisional(self) -> list[Change]:
        """This row's own estimates."""
        return provisional(self.number, self.readings, self.found, self.method)

    def __repr__(self) -> str:
        table = pd.DataFrame(self.found.T, self._forms.names, ["value", "lower", "upper"])
        return f"Row at {self.time}\n{table.assign(flag=self._flags())}"

    def _flags(self) -> np.ndarray:
        return np.asarray(FLAGS[np.isnan(self.readings).astype(int) + np.isnan(self.found[0])])


def provisional(row: int, readings: Floats, found: Floats, method: str) -> list[Change]:
    columns = np.flatnonzero(np.isnan(readings) & ~np.isnan(found[0])).tolist()
    values, lower, upper = found.tolist()
    return [Change(row, k, values[k], lower[k], upper[k], "provisional", method) for k in columns]


def table_of(changes: list[Change], forms: RowForms, timeline: Timeline) -> pd.DataFrame:
    """The changes, in the columns of a fill's table of estimates, and their findings."""
    table = pd.DataFrame(changes, columns=list(Change._fields))
    rows, columns = (table.pop(name).to_numpy(np.int64) for name in ("row", "column"))
    table.insert(0, "channel", np.array(forms.names, dtype=object)[columns])
    table.insert(0, "time", timeline.times(rows))
    return table
