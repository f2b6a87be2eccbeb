"""`gapmend.Stream`: push readings, and get each row back filled from the past alone."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from math import isclose
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gapmend.compute import kernel
from gapmend.errors import InputError
from gapmend.files.clock import Clock, duration_text
from gapmend.live.forecasts import forecaster
from gapmend.live.refitting import Refitter
from gapmend.live.revision import Reviser
from gapmend.live.rows import Change, Layout, Row, provisional, table_of
from gapmend.live.timeline import Timeline
from gapmend.live.window import PENDING, Window, steps_in
from gapmend.methods.contract import Recipe
from gapmend.pipeline.fill import Request
from gapmend.pipeline.fit import STEP_TOLERANCE, SiteModel, load
from gapmend.pipeline.model import Model
from gapmend.pipeline.permission import ALWAYS_REHEARSABLE
from gapmend.preparation.site import Site, SiteSource, span_of
from gapmend.record import Bools, Channel, Floats, Record, Span
from gapmend.rehearsal.surroundings import Scales
from gapmend.selection.blend import Blend

USUAL_LAG = 14 * 86400.0  # seconds
SHORTEST_LAG, LONGEST_LAG = 128, 1024  # steps, by default
WARMING_GAP = 24  # steps
SILENT = "silent: no reading within max_gap"


class Stream:
    """Fills readings as they arrive, in constant memory.

    Args:
        model: A model from `gapmend.fit`, or its file. Without one the stream fits its own.
        channels: The channels' names, if there is no model. By default, those of the first push.
        step: The time between rows, as seconds or a duration, if there is no model.
        method: What to fit, if there is no model.
        max_gap: Past this, estimates stop and the channel is silent. By default, the longest
            gap that the model was rehearsed on, or 24 steps without a model.
        lag: A gap is revised within this long of its end. By default two weeks, but from 128 to
            1024 steps.
        level: The share of true values that the intervals should hold.
        refit: True refits in the background when errors drift, and a length also does so that
            often. By default only a stream without a model refits.
        history: The rows to keep for refits and late readings.
        wait: Fit inside `push`, which stalls it but makes the results repeatable.
        site: A site file, whose channel settings are used.
        timeline: The rows' times. By default they count from the first push.
    """

    def __init__(
        self,
        model: SiteModel | str | PathLike[str] | None = None,
        *,
        channels: Sequence[str | Channel] | None = None,
        step: object = None,
        method: str | Recipe = "auto",
        max_gap: object = None,
        lag: object = None,
        level: float = 0.9,
        refit: object = None,
        history: int = 10_000,
        wait: bool = False,
        seed: int = 0,
        site: SiteSource = None,
        timeline: Timeline | None = None,
    ) -> None:
        given = load(model) if isinstance(model, str | PathLike) else model
        if not isinstance(given, SiteModel | None):
            raise InputError("A stream takes a model from gapmend.fit, its file, or no model.")
        self.step = _step_of(given, step)
        usual_gap = max(given.model.longest_gap, ALWAYS_REHEARSABLE) if given else WARMING_GAP
        max_gap = usual_gap if max_gap is None else max_gap
        request = Request.of(method, max_gap, False, level, seed, False)
        usual_lag = Span(np.clip(round(USUAL_LAG / self.step), SHORTEST_LAG, LONGEST_LAG))
        self.lag = steps_in(usual_lag if lag is None else _span(lag, "lag"), self.step)
        self.counts: Counter[str] = Counter()  # of readings that were late, repeated or too late
        self.timeline = timeline
        self._given, self._request, self._site = given, request, Site.load(site)
        self._history, self._wait = history, wait
        self._refit = given is None if refit is None else refit
        self._leap: tuple[int, Floats] | None = None
        self._layout = Layout(())
        if given:
            self._open(given.channels)
        elif channels is not None:
            self._open(tuple(c if isinstance(c, Channel) else Channel(str(c)) for c in channels))

    @property
    def channels(self) -> list[str]:
        return self._layout.names

    @property
    def silent(self) -> list[str]:
        """The channels that have given no reading for longer than `max_gap`."""
        if not self.channels or not len(self.window.readings):
            return []
        return [self.channels[column] for column in np.flatnonzero(self.window.silent)]

    def push(self, time: Any, readings: Any) -> Row:
        """Add readings, and get their row back with provisional estimates in its gaps.

        Args:
            time: A datetime or seconds. Moments within one step share a row.
            readings: A dict or Series by channel, or a value for every channel. NaN, None and
                channels left out are lost, so `{}` says that the time has passed without a word.
        """
        if not self.channels:
            self._open(_channels_in(readings))
        values = self._layout.values(readings)
        self.timeline = self.timeline or Timeline.starting(time, self.step)
        number = self.timeline.row_at(time)
        if self._is_stray(number, values):
            row = np.tile(values, (3, 1))
            return Row(number, values, row, [], "", readings, self._layout, self.timeline)
        return self.put(number, values, readings)

    def put(self, number: int, values: Floats, given: Any = None) -> Row:
        """`push`, for a row's number and an array that is known to be sound."""
        window, changes = self.window, []
        if not len(window.readings):
            self._begin(number)
        if self._leap is not None:
            (leap, held), self._leap = self._leap, None
            changes = (row := self.put(leap, held)).changes + row.provisional()
        if number >= window.stop:
            changes += self._advance_to(number)
        own = self._take(number, values)
        found = self._estimate() if number == window.newest else np.tile(own, (3, 1))
        changes += self._reviser.when_due(self.model)
        method, timeline = self._forecaster.method, self.timeline or Timeline(self.step)
        return Row(number, own, found, changes, method, given, self._layout, timeline)

    def flush(self) -> pd.DataFrame:
        """Revise every gap that has ended, without waiting for the lag. See `Row.updates`."""
        changes = self.settle() if self.channels else []
        return table_of(changes, self._layout, self.timeline or Timeline(self.step))

    def settle(self) -> list[Change]:
        return self._reviser.revise(self.model)

    def await_fit(self) -> None:
        """Wait for a fit that is under way, and use it."""
        if self.channels and self._refitter:
            self._adopt(self._refitter.finished(wait=True))

    def resume(self, first: int, rows: Floats, pending: Bools) -> None:
        """Carry on from stored rows, whose `pending` cells have yet to be revised."""
        self._begin(first)
        for number, (values, waiting) in enumerate(zip(rows, pending, strict=True), first):
            self.window.advance()
            self.window.told[number][waiting] = PENDING
            self.window.put(number, values)
        self._reviser.begin(max(self.window.stop - self.lag, first))
        self._alarmed = self.window.silent
        self._forecaster = forecaster(self.model, self.window)

    def _open(self, channels: tuple[Channel, ...]) -> None:
        names, request = [channel.name for channel in channels], self._request
        if not names or len(set(names)) < len(names):
            raise InputError("A stream needs at least one channel, and each its own name.")
        nothing = replace(Record.of(np.empty((0, len(names)))), channels=channels)
        described = Site(channels=self._site.channels).apply(nothing, Clock(np.zeros(0, np.int64)))
        self.window = Window(described.channels, self.step, request.policy, self.lag, self._history)
        lines = Blend.straight(Scales(*np.zeros((3, 0))))
        unfitted = (request.recipe, tuple(names), self.step, request.seed, np.arange(0), lines, 0)
        self.model = self._given.model if self._given else Model(*unfitted)
        self._refitter = None
        if self._refit is not False:
            every = (
                None if self._refit is True else steps_in(_span(self._refit, "refit"), self.step)
            )
            self._refitter = Refitter(self.window, not self._given, every, self._wait)
        self._reviser = Reviser(self.window, self.lag)
        self._tolerances = np.array([c.tolerance or np.inf for c in described.channels])
        self._alarmed = np.zeros(len(names), dtype=bool)
        self._layout = Layout(names)

    def _is_stray(self, number: int, values: Floats) -> bool:
        """One wrong date must not carry the stream off, so a great leap takes two pushes."""
        rows, earlier = self.window.readings, self._leap
        leaps = len(rows) > 0 and number > rows.stop + rows.size
        if leaps and earlier and abs(number - earlier[0]) <= rows.size:
            return False
        if earlier:
            self.counts["far in the future"] += _counted(earlier[1])
        self._leap = (number, values) if leaps else None
        return leaps

    def _begin(self, number: int) -> None:
        self.window.begin(number)
        self._reviser.begin(number)
        self._forecaster = forecaster(self.model, self.window)

    def _adopt(self, model: Model | None) -> None:
        if model is not None:
            self.model, self._forecaster = model, forecaster(model, self.window)
            self.counts["fits"] += 1

    def _advance_to(self, number: int) -> list[Change]:
        """Open the rows up to `number`, and estimate those on the way."""
        window, changes = self.window, []
        while True:
            changes += self._alarms()
            if self._refitter:
                self._adopt(self._refitter.advance(self.model))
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
            changes += self._reviser.when_due(self.model)

    def _take(self, number: int, values: Floats) -> Floats:
        """Put readings in their row, and give all that it has."""
        window = self.window
        if number < window.readings.start:
            self.counts["too late"] += _counted(values)
            return values
        fresh = window.put(number, values)
        kept, offered = _counted(fresh), _counted(values)
        if kept < offered:
            self.counts["repeated"] += offered - kept
        if kept:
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


def _span(given: object, name: str) -> Span:
    try:
        return span_of(given)
    except InputError:
        raise InputError(
            f"Give {name} as steps, such as 12, or as a duration, not {given!r}."
        ) from None


def _step_of(model: SiteModel | None, step: object) -> float:
    fitted = model.model.step if model else None
    if step is None:
        if fitted is None:
            raise InputError('A stream needs its step, such as step="10min", or a model with one.')
        return fitted
    if isinstance(step, str | timedelta | np.timedelta64):
        with suppress(InputError):
            step = span.amount if (span := span_of(step)).unit == "seconds" else step
    if not isinstance(step, Real) or not 1e-6 <= float(step) < np.inf:
        raise InputError(
            f'The step is a number of seconds or a duration such as "10min", not {step!r}.'
        )
    if fitted and not isclose(float(step), fitted, rel_tol=STEP_TOLERANCE):
        raise InputError(
            f"The model was fitted to readings every {duration_text(fitted)}, but the step is "
            f"{duration_text(float(step))}. Fit a model to data with this step."
        )
    return float(step)


def _channels_in(readings: Any) -> tuple[Channel, ...]:
    named = isinstance(readings, Mapping | pd.Series)
    names = readings.keys() if named else range(np.size(readings))
    return tuple(Channel(str(name)) for name in names)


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
