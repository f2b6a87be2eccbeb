"""A named array, and what the attributes on and beside it say of its numbers."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.io.columns.names import words_of
from gapmend.io.formats.signals.inventory import Inventory, group_of, leaf_of
from gapmend.io.formats.signals.time_units import counts_from_date, moments, ticks_in
from gapmend.io.formats.signals.traces import Trace
from gapmend.io.table import check_width, unique_names
from gapmend.io.timestamps.notations.serials import MATLAB_OF_1970
from gapmend.io.timestamps.notations.stamps import stamp_kind
from gapmend.io.timestamps.numeric_times import MATLAB_DAYS
from gapmend.record.clock import DAY, SECOND
from gapmend.record.codes import Code
from gapmend.support.text import counted

# What writers call these, as `words_of` spells them.
STEP = r"delta( [tx])?|d ?t|(time )?step|increment|sampl(e|ing) (interval|period)"
RATE = r"(fs|sr|rate|sampl(e|ing) ?(rate|freq(uency)?))( hz)?"
START = r"start( ?time)?|t 0|x 0"
UNIT = r"y?units?|unit string"
TIME_UNIT = r"(x|t|dt|time) ?units?"
LABELS = r"labels?|names|columns|channels|(channel|column) names"
CODE = r"fill ?value|missing value|no ?data( value)?"
FLAG = r"flag (values|masks|meanings)"
TIMING = "|".join((STEP, RATE, START, TIME_UNIT))
DESCRIBES = "|".join((TIMING, UNIT, LABELS))


def _entries(attributes: Mapping[str, Any], keys: str, kind: Any) -> list[Any]:
    found = (v for key, v in attributes.items() if re.fullmatch(keys, words_of(key)))
    entries = (entry for value in found for entry in np.ravel(value).tolist())
    return [entry for entry in map(as_text, entries) if isinstance(entry, kind)]


def as_text(entry: Any) -> Any:
    """Bytes as text. These formats' strings are UTF-8, but older programs write Latin-1."""
    if not isinstance(entry, bytes):
        return entry
    text = entry.decode(errors="replace")
    return entry.decode("latin-1") if "\ufffd" in text else text


@dataclass(frozen=True, eq=False)
class Series:
    """An array that may be a time, a channel, or several channels."""

    array: np.ndarray
    attributes: Mapping[str, Any] = field(default_factory=dict)
    beside: Mapping[str, Any] = field(default_factory=dict)  # what its groups say
    # Where the format names the axes: each one's name, and a label for each place along it.
    axes: Mapping[str, np.ndarray] = field(default_factory=dict)
    zone: str | None = None

    def own(self, keys: str, kind: Any = int | float) -> list[Any]:
        """The entries of this kind in the attributes with one of these names."""
        return _entries(self.attributes, keys, kind)

    def told(self, keys: str, kind: Any = int | float) -> list[Any]:
        return self.own(keys, kind) or _entries(self.beside, keys, kind)

    def text(self, keys: str) -> str:
        return next(iter(self.own(keys, str)), "")

    @property
    def step(self) -> float | None:
        """In seconds. A step in metres or hertz is none."""
        size = ticks_in(next(iter(self.told(TIME_UNIT, str)), ""))
        if size is None:
            return None
        for told in (self.attributes, self.beside):
            steps = [step * size / SECOND for step in _entries(told, STEP, int | float)]
            steps += [1 / rate for rate in _entries(told, RATE, int | float) if rate]
            if step := next((float(step) for step in steps if step > 0), None):
                return step
        return None

    @property
    def carried(self) -> str:
        is_flag = self.own(FLAG, object) or self.text("standard name").endswith("_flag")
        return "a flag, as the file says" if is_flag else ""

    def decoded(self, path: str, inventory: Inventory) -> Self:
        """With the CF conventions applied: marks for no reading, packing, and dates."""
        array = self.array.astype(self.array.dtype.newbyteorder("="), copy=False)
        if array.dtype.kind in "SO":
            texts = [as_text(entry) for entry in array.ravel().tolist()]
            return replace(self, array=np.array(texts, object).reshape(array.shape))
        if array.dtype.kind not in "iuf":
            return replace(self, array=array)
        array = self._unpacked(array, path, inventory)
        if not counts_from_date(unit := self.text(UNIT)):
            return replace(self, array=array)
        array, zoned = moments(array, unit, self.text("calendar"), f"{inventory.title}: {path}")
        # Without a zone CF means UTC, which matters once the site's own zone is given.
        zone = "UTC" if zoned or inventory.options.timezone else None
        return replace(self, array=array, attributes={}, beside={}, zone=zone)

    @np.errstate(over="ignore", invalid="ignore")
    def _unpacked(self, stored: np.ndarray, path: str, inventory: Inventory) -> np.ndarray:
        is_whole, codes = stored.dtype.kind != "f", self.told(CODE)
        absent = np.isin(stored, codes if is_whole else np.array(codes, stored.dtype))
        if stored.dtype.kind == "i" and self.text("unsigned").lower() == "true":
            stored = stored.view(stored.dtype.str.replace("i", "u"))
        scale, offset = self._factor("scale factor", 1), self._factor("add offset", 0)
        values = stored if (scale, offset) == (1, 0) else stored.astype(float) * scale + offset
        if (invalid := self._invalid(stored, values)) is not None:
            if (count := int((invalid & ~absent).sum())) and inventory.is_wanted(path):
                message = (
                    f"{path} has {counted(count, 'value')} outside the valid range that the file "
                    "states. They count as no reading."
                )
                inventory.report(Code.ASSUMED, message, count, leaf_of(path))
            absent |= invalid
        unclear = self.own("scale|gain|slope|offset|intercept") if is_whole else []
        if set(unclear) - {0, 1} and inventory.is_wanted(path):
            message = (
                f"{path} has a scale or an offset, but the file does not say how it applies. "
                "The numbers are read as they are stored."
            )
            inventory.report(Code.DOUBTFUL_READING, message, 1, leaf_of(path))
        return np.where(absent, np.nan, values) if absent.any() else values

    def _invalid(self, stored: np.ndarray, unpacked: np.ndarray) -> np.ndarray | None:
        """Limits apply to the stored numbers, unless only the unpacked ones are of their type."""
        ends = self.own("valid range")
        ends = ends if len(ends) == 2 else []
        low, high = self.own("valid min") or ends[:1], self.own("valid max") or ends[1:]
        if not (limits := low + high):
            return None
        judged = unpacked if stored.dtype.kind != "f" and isinstance(limits[0], float) else stored
        return np.asarray((judged < [*low, -np.inf][0]) | (judged > [*high, np.inf][0]))

    def _factor(self, key: str, otherwise: float) -> float:
        """A single-precision 0.01 means 0.01, and not 0.0099999998."""
        number = float(next(iter(self.own(key)), otherwise))
        short = np.float32(number)
        return float(str(short)) if float(short) == number and number % 1 else number

    def columns(self, name: str, axis: int, title: str) -> Iterator[tuple[str, str, np.ndarray]]:
        """The name, unit and samples of each channel in the array, whose time runs along `axis`."""
        array = np.moveaxis(self.array, axis, 0)
        matrix = array.reshape(len(array), -1)
        width = matrix.shape[1]
        check_width(f"{title}: {name}", width)
        labels, units = self.told(LABELS, str), self.told(UNIT, str)
        if array.ndim == 1 or not len(labels) == len(set(labels)) == width:
            places: list[Any] = list(self.axes.values()) or [
                range(1, n + 1) for n in self.array.shape
            ]
            del places[axis]
            labels = [" ".join([name, *map(str, place)]) for place in product(*places)]
        if len(units) != width:
            units = [units[0] if len(set(units)) == 1 else ""] * width
        return zip(unique_names(labels), units, matrix.T, strict=True)

    def traces(self, path: str, title: str) -> Iterator[Trace]:
        (start, dated, zone), group = self._start(), group_of(path)
        step, axis = self.step or 1.0, int(np.argmax(self.array.shape))
        for name, unit, samples in self.columns(leaf_of(path), axis, title):
            yield Trace(name, unit, samples, step, start, dated, group, None, zone, self.carried)

    def _start(self) -> tuple[int, bool, str | None]:
        for text in self.told(START, str):
            if re.match(r"\d{4}-", text) and stamp_kind([text]):
                moment = pd.Timestamp(text)
                return int(moment.as_unit("ns").value), True, "UTC" if moment.tz else None
        start = next(iter(self.told(START)), 0)
        if MATLAB_DAYS[0] < start < MATLAB_DAYS[1]:
            return round((start - MATLAB_OF_1970) * DAY / 10**6) * 10**6, True, None
        size = ticks_in(next(iter(self.told(TIME_UNIT, str)), "")) or SECOND
        return round(start * size), False, None
