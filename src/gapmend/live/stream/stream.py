"""`gapmend.Stream`: push readings, and get each row back filled from the past alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from math import isclose
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from gapmend.api.fill import policy_of
from gapmend.api.fit import SiteModel, load, saved_request
from gapmend.api.tuned import recipe_of
from gapmend.engine.model import Model
from gapmend.engine.policy import ALWAYS_REHEARSABLE, Policy
from gapmend.engine.request import Request
from gapmend.engine.saved_model import STEP_TOLERANCE, SavedModel
from gapmend.inputs.site import Site, SiteSource, is_named
from gapmend.inputs.site.shares import share_of
from gapmend.io.columns.names import channel_named
from gapmend.io.columns.numerals import codes_in
from gapmend.live.stream.engine import Engine
from gapmend.live.stream.findings import Acknowledgements, findings_table
from gapmend.live.stream.refitting import Refitter
from gapmend.live.stream.rows import Change, Row, RowForms, table_of
from gapmend.live.stream.timeline import EARLY, Timeline
from gapmend.live.stream.warm_up import warm_up
from gapmend.live.stream.window import Window
from gapmend.methods.contract import Recipe
from gapmend.record.channel import Channel, Span
from gapmend.record.clock import SECOND, Clock, duration_text
from gapmend.record.codes import Finding
from gapmend.record.durations import span_of
from gapmend.record.record import Record
from gapmend.rehearsal.blend import Blend
from gapmend.rehearsal.gap_context import Scales
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError
from gapmend.support.text import listing

USUAL_LAG = 14 * 86400.0  # seconds
SHORTEST_LAG, LONGEST_LAG = 128, 1024  # steps, by default
WARMING_GAP = 24  # steps
JITTER = 0.25  # of a step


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
        refit: True refits in the background when the model fails, and a length also does so
            that often. By default only a stream without a model refits.
        history: The rows to keep for refits and late readings.
        wait: Fit inside `push`, which stalls it but makes the results repeatable.
        site: A site file, whose channel settings, missing marks and acknowledgements are used.
        seed: For the fits.

    Attributes:
        step: The seconds between rows.
        lag: The lag, in steps.
        counts: How many readings were `late`, `repeated`, `too late` or `far in the future`.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> stream = gapmend.Stream(gapmend.fit(readings))
        >>> rows = [stream.push(time, row) for time, row in readings.iterrows()]
        >>> rows[110].flags.tolist()
        ['provisional', 'measured']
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
    ) -> None:
        model = load(model) if isinstance(model, str | PathLike) else model
        if not isinstance(model, SiteModel | None):
            raise InputError("A stream takes a model from gapmend.fit, its file, or no model.")
        if model and model.covariates:
            raise InputError(
                f"The model was fitted with the covariates {listing(model.covariates)}, which a "
                "stream cannot take from other files. Fit one with --no-covariates."
            )
        given = saved_request(model, Policy()).saved if model else None
        if given and given.others:
            raise InputError(
                "The model was fitted to a table on several clocks, and a stream has one. "
                "Fit one with --clocks one."
            )
        self.step = _step_of(given, step)
        usual_gap = max(given.model.longest_gap, ALWAYS_REHEARSABLE) if given else WARMING_GAP
        max_gap = usual_gap if max_gap is None else max_gap
        request = Request(recipe_of(method), policy_of(max_gap, level=level), seed)
        usual_lag = Span(np.clip(round(USUAL_LAG / self.step), SHORTEST_LAG, LONGEST_LAG))
        self.lag = span_of(usual_lag if lag is None else lag, "lag").steps(self.step)
        self.counts: Counter[str] = Counter()  # of readings that were late, repeated or too late
        self._timeline: Timeline | None = None
        self._acknowledgements: Acknowledgements | None = None
        self._given, self._request, self._site = given, request, Site.load(site)
        self._history, self._wait = history, wait
        self._refit = given is None if refit is None else refit
        self._leap: tuple[int, Floats] | None = None
        self._forms = RowForms(())
        if given:
            self._open(given.channels)
        elif channels is not None:
            self._open(
                tuple(c if isinstance(c, Channel) else channel_named(str(c)) for c in channels)
            )

    @property
    def channels(self) -> list[str]:
        """The channels' names, in the order of a row."""
        return self._forms.names

    @property
    def silent(self) -> list[str]:
        """The channels that have given no reading for longer than `max_gap`."""
        if not self.channels or not len(self._window.readings):
            return []
        return [self.channels[column] for column in np.flatnonzero(self._window.silent)]

    @property
    def findings(self) -> pd.DataFrame:
        """The last 1,000 findings, in the columns of `Result.findings`.

        A misfit of the model, or a passed trigger, has no `end` for as long as it lasts.
        """
        recent = self._engine.findings.recent if self.channels else []
        return findings_table(self._answered(recent), self._timeline or Timeline(self.step))

    def warm_up(self) -> None:
        """Compile now what a later push would stop for, by giving a copy made-up readings.

        That takes a minute or two after installing, and a second or two from then on.

        Examples:
            >>> gapmend.Stream(channels=["tilt"], step="10min", refit=False).warm_up()
        """
        if not self.channels:
            raise InputError("A stream can warm up once it has a model, or its channels' names.")
        model = self._engine.model
        # A given model shows what its refits will need, unless they choose among methods.
        fits = self._refit is not False and (not self._given or model.recipe.name == "auto")
        warm_up(self._window, model, fits)

    def push(self, time: Any, readings: Any) -> Row:
        """Add readings, and get their row back with provisional estimates in its gaps.

        Args:
            time: A datetime or seconds. Moments within one step share a row.
            readings: A dict or Series by channel, or a value for every channel. NaN, None and
                channels left out are lost, so `{}` says that the time has passed without a word.

        Returns:
            The row's `data`, `lower`, `upper` and `flags`, of the type that was pushed; its
            `updates`, a table of what this push settled about other cells; and new `findings`.

        Examples:
            >>> stream = gapmend.Stream(step="10min")
            >>> for time, tilt in [(0, 0.31), (600, 0.32), (1200, None)]:
            ...     row = stream.push(time, {"tilt": tilt})
            >>> row.data, row.flags
            ({'tilt': 0.32}, {'tilt': 'provisional'})
        """
        if not self.channels:
            self._open(_channels_in(readings))
        values = self._forms.values(readings)
        timeline = self._timeline or self._start(Timeline.starting(time, self.step))
        number = self._row_for(timeline, timeline.tick_at(time), values)
        if self._is_stray(number, values):
            row = np.tile(values, (3, 1))
            return Row(number, values, row, [], "", readings, self._forms, timeline)
        return self._put(number, values, readings)

    def _start(self, timeline: Timeline) -> Timeline:
        self._acknowledgements = Acknowledgements(self._site, timeline)
        self._window.timeline = self._timeline = timeline
        return timeline

    def _answered(self, findings: list[Finding]) -> list[Finding]:
        if not (findings and self._acknowledgements):
            return findings
        return self._acknowledgements.applied(findings, self._window.newest)

    def _put(self, number: int, values: Floats, given: Any = None) -> Row:
        """`push`, for a row's number and an array that is known to be sound."""
        earlier: list[Change] = []
        noted: list[Finding] = []
        if self._leap is not None:
            (leap, held), self._leap = self._leap, None
            earlier = (row := self._put(leap, held)).changes + row.provisional()
            noted += row.noted
        own, found, changes = self._engine.put(number, values)
        forms = given, self._forms, self._window.timeline
        noted += self._answered(self._engine.findings.take())
        return Row(number, own, found, earlier + changes, self._engine.method, *forms, noted)

    def flush(self) -> pd.DataFrame:
        """Revise every gap that has ended, without waiting for the lag.

        Returns:
            A table of the revised cells, with the columns of `Result.estimates`, and the `codes`
            and `warning` of their findings. New findings are in `findings`, and in the next row's.

        Examples:
            >>> stream = gapmend.Stream(step=1)
            >>> rows = [stream.push(time, {"tilt": x}) for time, x in enumerate([1, None, 3])]
            >>> stream.flush()["value"].tolist()
            [2.0]
        """
        return table_of(self._settle(), self._forms, self._timeline or Timeline(self.step))

    def _settle(self) -> list[Change]:
        return self._engine.settle() if self.channels else []

    def _open(self, channels: tuple[Channel, ...]) -> None:
        names, request = tuple(channel.name for channel in channels), self._request
        if not names or len(set(names)) < len(names):
            raise InputError("A stream needs at least one channel, and each its own name.")
        nothing = replace(Record.of(np.empty((0, len(names)))), channels=channels)
        site = share_of(self._site, names, None if self._site.covariates else ())
        described = Site(channels=site.channels).apply(nothing, Clock(np.zeros(0, np.int64)))
        self._window = Window(
            described.channels, self.step, request.policy, self.lag, self._history
        )
        lines = Blend.straight(Scales(*np.zeros((3, 0))))
        unfitted = Model(request.recipe, names, self.step, request.seed, np.arange(0), lines, 0)
        refitter = None
        if self._refit is not False:
            every = None if self._refit is True else span_of(self._refit, "refit").steps(self.step)
            refitter = Refitter(self._window, not self._given, every, self._wait)
        model = self._given.model if self._given else unfitted
        ruled = [pattern for event in self._site.event for pattern in event.channels]
        with_events = [k for k, name in enumerate(names) if any(is_named(name, p) for p in ruled)]
        self._engine = Engine(self._window, model, self.lag, refitter, self.counts, with_events)
        self._forms = RowForms(names, codes_in(self._site.read.missing))

    def _row_for(self, timeline: Timeline, tick: int, values: Floats) -> int:
        """Readings a little before a row's time are that row's, if the one before has its own."""
        number, rows = timeline.row(tick), self._window.readings
        soon = timeline.row(tick + round((JITTER - EARLY) * self.step * SECOND)) > number
        if not (soon and rows.start <= number < rows.stop):
            return number
        held = rows[number][offered := ~np.isnan(values)]
        return number + bool(not np.isnan(held).any() and (held != values[offered]).any())

    def _is_stray(self, number: int, values: Floats) -> bool:
        """One wrong date must not carry the stream off, so a great leap takes two pushes."""
        rows, earlier = self._window.readings, self._leap
        leaps = len(rows) > 0 and number > rows.stop + rows.size
        if leaps and earlier and abs(number - earlier[0]) <= rows.size:
            return False
        if earlier:
            self.counts["far in the future"] += int(np.count_nonzero(~np.isnan(earlier[1])))
        self._leap = (number, values) if leaps else None
        return leaps


class NumberedStream(Stream):
    """For the service and for replays, which number the rows themselves."""

    start, put, settle = Stream._start, Stream._put, Stream._settle

    @property
    def engine(self) -> Engine:
        return self._engine

    @property
    def window(self) -> Window:
        return self._window


def _step_of(model: SavedModel | None, step: object) -> float:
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
    return tuple(channel_named(str(name)) for name in names)
