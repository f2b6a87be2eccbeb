"""Provisional estimates: the newest row, from itself and the rows before it."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from gapmend.engine.limits import levels_of, limited
from gapmend.engine.model import Model
from gapmend.live.stream.history import History
from gapmend.live.stream.online_calibrator import OnlineCalibrator
from gapmend.live.stream.outlier_gate import OutlierGate
from gapmend.live.stream.window import Window
from gapmend.methods.baselines import FittedCurve
from gapmend.methods.creep import FittedCreep
from gapmend.methods.smoother.filtering import Filter
from gapmend.methods.smoother.model import FittedSmoother
from gapmend.record.record import Flag, Record
from gapmend.screening.level_shifts import direction
from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel

HOLDING = (FittedCurve, FittedCreep)  # with nothing after a gap, these keep the last reading
LATEST = 128  # rows; a reading that is later still is left to revision
CYCLE_ROWS = 256  # between looks at a short cycle
DOWNPOUR = 100.0  # times a rain gauge's mean change; less is never doubted
RUN_IN = 512  # rows from which a new forecaster learns its errors


class Forecaster(ABC):
    """Told of each row and reading that has been put in the window."""

    method: str

    @property
    def errors(self) -> Floats | None:
        """The model's running errors, in any shape, if they are known."""
        return None

    def trust(self, model: Model) -> None:  # noqa: B027
        """The model has been checked. Intervals that are not learnt here must be this one's."""

    def advance(self) -> None:  # noqa: B027
        """A new row has opened."""

    def observe(self, readings: Floats, ago: int = 0) -> None:  # noqa: B027
        """New readings (NaN for none) of the row `ago` rows back."""

    @abstractmethod
    def estimate(self) -> Floats:
        """The newest row's values, lower and upper bounds; NaN where there is nothing to say."""


def forecaster(model: Model, window: Window) -> Forecaster:
    """The quickest one for this model, caught up with the window."""
    if not all(isinstance(each, (FittedSmoother, *HOLDING)) for each in model.members.values()):
        return FillForecaster(model, window)
    made = FilterForecaster(model, window)
    for readings in window.readings.since(window.stop - max(RUN_IN, model.blend.context)):
        made.advance()
        made.observe(readings)
    return made


class FillForecaster(Forecaster):
    """Any model's own fill of a gap at the end of the recent rows, with its rehearsed interval."""

    def __init__(self, model: Model, window: Window) -> None:
        self._model, self._window = model, window
        self.method = model.recipe.name

    def trust(self, model: Model) -> None:
        self._model = model

    def estimate(self) -> Floats:
        window = self._window
        start = window.newest - int(window.depths[window.wanted].max(initial=0))
        record = window.record(start - window.margin(self._model))
        policy = replace(window.policy, edges=True)
        filled = self._model.fill(record, policy)
        found = np.stack([filled.values[-1], filled.lower[-1], filled.upper[-1]])
        return np.where(filled.flags[-1] == Flag.FILLED, found, np.nan)


class FilterForecaster(Forecaster):
    """A mixture of the model's smoothers, run as filters, and the last reading.

    A row is forecast twice, each with its own calibrator: alone, before any of its readings, and
    together with the other channels' readings.
    """

    def __init__(self, model: Model, window: Window) -> None:
        self._window, self._columns = window, model.columns
        smoothers = {k: m for k, m in model.members.items() if isinstance(m, FittedSmoother)}
        self._filters = [Filter(member) for member in smoothers.values()]
        self._cyclic = [each for each in self._filters if each.view.period]
        self.method = " + ".join([*smoothers, "last reading"])
        channels, width = window.channels, len(window.channels)
        self._gate = OutlierGate(
            np.array([c.turn * (c.kind == "angle") for c in channels], dtype=float)
        )
        self._bounds = np.array([(c.minimum, c.maximum) for c in channels], dtype=float).T.copy()
        self._special = np.flatnonzero([channel.is_limited for channel in channels])
        self._change, self._resolutions = np.ones(width), np.zeros(width)
        self._change[model.columns] = model.blend.scales.change
        self._resolutions[model.columns] = model.blend.scales.resolution
        leeway = {"rain": DOWNPOUR, "status": np.inf}
        self._leeway = self._change * [leeway.get(channel.kind, 0.0) for channel in channels]
        modelled, count = np.isin(np.arange(width), model.columns), len(self._filters) + 1
        self._calibrators = [
            OnlineCalibrator(count, modelled, window.policy.level) for _ in range(2)
        ]
        self._alone, self._together = np.full((2, count, 2, width), np.nan)
        self._last, self._depths = np.full(width, np.nan), np.ones(width)
        self._believed = History(max(window.margin(model), LATEST), width)
        self._expected = History(LATEST, 2 * width)
        self._silence, self._next_recall = 0, 1
        self._longest_gap = int(window.limits.max()) + 1

    @property
    def errors(self) -> Floats:
        errors = self._calibrators[1].errors[:, self._columns]
        return errors[1:] if self._filters else errors

    def advance(self) -> None:
        if self._cyclic and self._believed.stop >= self._next_recall:
            self._recall()
        self._silence += 1
        if self._silence > self._longest_gap:  # nothing is estimated, and such rows cost the most
            for each in self._filters:
                each.restart()
        self._depths += 1
        self._believed.append()
        self._alone[0, 0], self._alone[0, 1] = self._last, self._change * np.sqrt(self._depths)
        self._together[0] = self._alone[0]
        for forecast, each in zip(self._alone[1:], self._filters, strict=True):
            forecast[:, self._columns] = each.advance()
        for calibrator in self._calibrators:
            calibrator.advance(self._depths)
        self._prior = self._calibrators[0].mixed(self._alone, self._depths, self._resolutions)
        np.maximum(self._prior[1], self._leeway, out=self._prior[1], where=self._prior[1] > 0)
        self._expected.append()[:] = self._prior[:2].ravel()
        self._mixed, self._blackout = self._prior, self._silence > 1

    def observe(self, readings: Floats, ago: int = 0) -> None:
        if ago >= len(self._expected) or not _within(readings := readings.copy(), self._bounds):
            return
        row = self._expected.stop - 1 - ago
        expected = self._expected[row].reshape(2, -1)
        levelled, believed = self._gate.passed(readings, expected, ago < self._depths)
        for forecast, each in zip(self._together[1:], self._filters, strict=True):
            forecast[:, self._columns] = each.observe(believed[self._columns], ago)
        alone, together = self._calibrators
        state = (self._depths, self._resolutions)
        if not ago:
            alone.learn(levelled, self._alone, self._prior, *state)
            self._mixed = together.mixed(self._together, *state)
            if not self._blackout:  # else each reading is foretold by others just as new
                together.learn(levelled, self._together, self._mixed, *state)
        self._silence = min(self._silence, ago)
        _note(believed, ago, self._believed[row], self._last, *state)
        if ago:
            self._together[0, 0] = self._last
            self._together[0, 1] = self._change * np.sqrt(self._depths)
            calibrator = alone if self._silence else together
            self._mixed = calibrator.mixed(self._together, *state)

    def estimate(self) -> Floats:
        found = _intervals(self._mixed, self._gate.doubted, self._gate.offsets)
        for column in self._special[self._window.wanted[self._special]].tolist():
            found[:, column] = self._as_its_kind(column, found[:, column])
        return found

    def _as_its_kind(self, column: int, triple: Floats) -> Floats:
        channel = self._window.channels[column]
        if channel.kind == "cumulative":
            sign = direction(self._window.recent(column))
            last = float(self._last[column] + self._gate.offsets[column])
            triple = sign * np.maximum(sign * triple, sign * last)
        elif channel.kind == "status":
            triple[0] = self._window.last[column]
        return limited(channel, triple[:, None], levels_of(channel, self._window.recent(column)))[
            :, 0
        ]

    def _recall(self) -> None:
        past = Record.of(self._believed.since(0)[:, self._columns])
        for each in self._cyclic:
            each.recall(past)
        period = max(each.view.period or 0 for each in self._cyclic)
        rows = self._believed.stop
        self._next_recall = rows + max(round(period / 4), min(rows // 4, CYCLE_ROWS), 1)


@kernel
def _within(readings: Floats, bounds: Floats) -> bool:
    """Blank the readings that are out of bounds, and say whether any are left."""
    left = False
    for i in range(len(readings)):
        if bounds[0, i] <= readings[i] <= bounds[1, i]:
            left = True
        else:
            readings[i] = np.nan
    return left


@kernel
def _note(
    believed: Floats, ago: int, row: Floats, last: Floats, depths: Floats, resolutions: Floats
) -> None:
    """Keep the believed readings, and each channel's latest, and its finest change."""
    for i in np.flatnonzero(~np.isnan(believed)):
        row[i] = believed[i]
        change = abs(believed[i] - last[i])
        if change > 1e-12 * abs(believed[i]) and not 0 < resolutions[i] < change:
            resolutions[i] = change
        if ago < depths[i] or np.isnan(last[i]):
            last[i], depths[i] = believed[i], ago


@kernel
def _intervals(mixed: Floats, doubted: Floats, offsets: Floats) -> Floats:
    """A doubted reading may yet prove real, so the interval takes it in."""
    found = np.empty((3, len(offsets)))
    for i in range(len(offsets)):
        value, half = mixed[0, i], mixed[2, i]
        other = value if np.isnan(doubted[i]) else doubted[i]
        found[:, i] = value, min(value, other) - half, max(value, other) + half
        found[:, i] += offsets[i]
    return found
