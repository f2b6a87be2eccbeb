"""The smoother run forwards: a Kalman filter for the newest row of a stream.

Readings are exact, so the state is only the unknown cells of the last p + 1 rows. A row costs
about 2 · channels · unknowns² operations, however long the stream has run.

A model pulls towards the levels that it was fitted to, which a creeping slope leaves for good.
So the filter tracks the mean of its own one-step errors, and takes that out where it is clear.
"""

import numpy as np

from gapmend.methods.smoother.dynamics import Dynamics
from gapmend.methods.smoother.model import FittedSmoother
from gapmend.methods.smoother.view import piecewise_linear
from gapmend.record.record import Record
from gapmend.support.arrays import Floats, Ints
from gapmend.support.compute import kernel

FIRST_VARIANCE = 100.0  # of a channel before its first reading, in scores
BIAS_RATE = 1 / 32
CHANCE = 1.5
RUNAWAY = 1e12  # a variance at which an unstable model starts afresh


class GroupFilter:
    """One autoregression. `means` holds rows t − p to t, and `cells` index the unknown ones."""

    def __init__(self, model: Dynamics, columns: Ints, bias_rate: float) -> None:
        width, self._order = len(columns), model.order
        mixing = np.linalg.inv(model.filter[:, -width:]).astype(np.float64)
        lagged = np.ascontiguousarray((-mixing @ model.filter[:, :-width]).T)
        held = np.eye(len(lagged), width, k=width - len(lagged))
        self._constant = mixing @ model.offset
        self._running = (lagged, self._constant, mixing @ mixing.T)
        self._errors = (model.filter, model.offset, mixing, np.zeros((2, width)), bias_rate)
        self._walking = (held, np.zeros(width), np.diag(model.walk_variance))
        self._first = (0 * held, np.zeros(width), FIRST_VARIANCE * np.eye(width))
        size = model.filter.shape[1]
        means, cells, covariance = np.zeros(size), np.zeros(size, np.int64), np.zeros((size, size))
        self._state = (np.ascontiguousarray(columns), means, cells, covariance)
        self._unknowns = self._age = 0
        self._was_read = False

    def advance(self, moments: Floats) -> None:
        if self._age > self._order and self._was_read:
            _track_bias(self._state[1], *self._errors, self._constant)
        self._was_read = False
        # As in `Conditional`, rows without a full past follow a random walk.
        early = self._walking if self._age else self._first
        lagged, constant, noise = self._running if self._age >= self._order else early
        self._unknowns = _advance(*self._state, self._unknowns, lagged, constant, noise, moments)
        self._age += 1
        if not self._unknowns:
            self.restart()
            self.advance(moments)

    def restart(self) -> None:
        self._unknowns = self._age = 0
        self._state[1][:] = 0

    def observe(self, scores: Floats, ago: int, moments: Floats) -> None:
        if ago <= min(self._order, self._age - 1):
            left = _observe(*self._state, self._unknowns, scores, ago, moments)
            self._was_read |= left < self._unknowns
            self._unknowns = left


class Filter:
    """Follows a stream. Results are means over standard deviations, in the record's units.

    Every row has weight 1, so the deviations are right only up to the rows' volatility.
    """

    def __init__(self, fitted: FittedSmoother, bias_rate: float = BIAS_RATE) -> None:
        self.view = fitted.view
        self._groups = [GroupFilter(each.model, each.columns, bias_rate) for each in fitted.groups]
        self._moments = np.zeros((2, len(self.view.levels)))  # means and variances, in scores
        self._cycle = np.zeros((1, len(self.view.levels)))  # up to the row `_since` rows ago
        self._since = 0
        self._cycle_now = self._cycle[0]

    def recall(self, past: Record) -> None:
        """Take the cycle from the rows up to the newest, and repeat its last turn from now on."""
        self._cycle, self._since = np.asarray(self.view.scored(past)[1]), 0

    def restart(self) -> None:
        """Forget the rows so far."""
        for group in self._groups:
            group.restart()

    def advance(self) -> Floats:
        """Open a new row, and predict it from the rows before."""
        self._since += 1
        self._cycle_now = self._cycle_at(0)
        for group in self._groups:
            group.advance(self._moments)
        return _in_units(self._moments, self._cycle_now, self.view.scores, self.view.levels)

    def observe(self, readings: Floats, ago: int = 0) -> Floats:
        """Take readings (NaN for none) of the row `ago` rows back.

        Gives each cell of the newest row as predicted from all but its own reading.
        """
        cycle = self._cycle_at(ago) if ago else self._cycle_now
        scores = _in_scores(readings, cycle, self.view.levels, self.view.scores)
        for group in self._groups:
            group.observe(scores, ago, self._moments)
        return _in_units(self._moments, self._cycle_now, self.view.scores, self.view.levels)

    def _cycle_at(self, ago: int) -> Floats:
        beyond, period = self._since - ago, self.view.period or 1.0
        back = round(-beyond % period) if beyond > 0 else -beyond
        row: Floats = self._cycle[max(len(self._cycle) - 1 - back, 0)]
        return row


@kernel
def _in_scores(readings: Floats, cycle: Floats, levels: Floats, scores: Floats) -> Floats:
    scored = np.empty(len(readings))
    for i in range(len(readings)):
        scored[i] = piecewise_linear(readings[i], levels, scores, i)[0] - cycle[i]
    return scored


@kernel
def _in_units(moments: Floats, cycle: Floats, scores: Floats, levels: Floats) -> Floats:
    restored = np.empty_like(moments)
    for i in range(len(cycle)):
        restored[0, i], slope = piecewise_linear(moments[0, i] + cycle[i], scores, levels, i)
        restored[1, i] = slope * np.sqrt(moments[1, i])
    return restored


@kernel
def _track_bias(
    means: Floats,
    filter: Floats,
    offset: Floats,
    mixing: Floats,
    running: Floats,
    rate: float,
    constant: Floats,
) -> None:
    """Keep the running mean and variance of the whitened errors, and set `constant` from them."""
    bias, variance = running
    errors = filter @ means - offset - bias
    bias += rate * errors
    variance += rate * (errors**2 - variance)
    # By chance alone the mean's square is about rate / 2 times the variance.
    clear = bias**4 / (bias**4 + (CHANCE * rate * variance) ** 2 + 1e-300)
    constant[:] = mixing @ (offset + clear * bias)


@kernel
def _marginalise(cells: Ints, covariance: Floats, count: int, place: int) -> int:
    """Drop one unknown, by moving the last into its place."""
    last = count - 1
    cells[place] = cells[last]
    for a in range(count):
        covariance[a, place] = covariance[a, last]
    for a in range(count):
        covariance[place, a] = covariance[last, a]
    return last


@kernel
def _add(target: Floats, factor: float, source: Floats) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@kernel
def _advance(
    columns: Ints,
    means: Floats,
    cells: Ints,
    covariance: Floats,
    count: int,
    lagged: Floats,
    constant: Floats,
    noise: Floats,
    moments: Floats,
) -> int:
    """Append xₜ = laggedᵀ [xₜ₋ₚ … xₜ₋₁] + constant + N(0, noise). Gives the unknowns; 0 if lost."""
    width, past = len(columns), len(lagged)
    for a in range(count - 1, -1, -1):
        cells[a] -= width
        if cells[a] < 0:
            count = _marginalise(cells, covariance, count, a)
    for k in range(past):
        means[k] = means[k + width]
    means[past:] = constant + means[:past] @ lagged
    gains = lagged[cells[:count]]
    cross = np.ascontiguousarray(covariance[:count, :count]) @ gains
    spread = noise + gains.T @ cross
    for i in range(width):
        cells[count + i] = past + i
        for a in range(count):
            covariance[a, count + i] = covariance[count + i, a] = cross[a, i]
        for j in range(width):
            covariance[count + i, count + j] = (spread[i, j] + spread[j, i]) / 2
        moments[0, columns[i]], moments[1, columns[i]] = means[past + i], spread[i, i]
        if not (0 < spread[i, i] < RUNAWAY and abs(means[past + i]) < RUNAWAY):
            return 0
    return count + width


@kernel
def _leave_out(means: Floats, spread: Floats, readings: Floats) -> Floats:
    """For a Gaussian row, each cell's mean and variance given the other cells' readings.

    Sweeping the cells that were read leaves minus their inverse covariance in their place.
    """
    errors = np.where(np.isnan(readings), 0.0, readings - means)
    floors = 1e-14 * np.diag(spread)
    for k in np.flatnonzero(~np.isnan(readings)):
        pivot, own, error = max(spread[k, k], floors[k]), spread[k].copy(), errors[k]
        for i in range(len(means)):
            _add(spread[i], -own[i] / pivot, own)
            errors[i] -= own[i] / pivot * error
        for i in range(len(means)):
            spread[i, k] = spread[k, i] = own[i] / pivot
        spread[k, k], errors[k] = -1 / pivot, error / pivot
    moments = np.empty((2, len(means)))
    for i in range(len(means)):
        if np.isnan(readings[i]):
            moments[0, i], moments[1, i] = means[i] - errors[i], max(spread[i, i], floors[i])
        else:
            moments[0, i], moments[1, i] = readings[i] + errors[i] / spread[i, i], -1 / spread[i, i]
    return moments


@kernel
def _observe(
    columns: Ints,
    means: Floats,
    cells: Ints,
    covariance: Floats,
    count: int,
    scores: Floats,
    ago: int,
    moments: Floats,
) -> int:
    """Condition on one row's readings, and write the newest row's leave-one-out `moments`."""
    width = len(columns)
    newest = len(means) - width
    readings = scores[columns]
    if ago:
        count = _condition(means, cells, covariance, count, readings, newest - ago * width)
        readings[:] = np.nan
    places = np.flatnonzero(cells[:count] >= newest)
    open_cells = cells[places] - newest
    spread = np.empty((len(places), len(places)))
    for a in range(len(places)):
        for b in range(len(places)):
            spread[a, b] = covariance[places[a], places[b]]
    left_out = _leave_out(means[newest + open_cells], spread, readings[open_cells])
    for a in range(len(places)):
        column = columns[open_cells[a]]
        moments[0, column], moments[1, column] = left_out[0, a], left_out[1, a]
    return _condition(means, cells, covariance, count, readings, newest)


@kernel
def _condition(
    means: Floats, cells: Ints, covariance: Floats, count: int, readings: Floats, first: int
) -> int:
    """Condition on the readings of the row that starts at cell `first`, one at a time."""
    own = np.empty(count)
    for a in range(count - 1, -1, -1):
        cell = cells[a]
        if not 0 <= cell - first < len(readings) or np.isnan(readings[cell - first]):
            continue
        own[:count] = covariance[a, :count]
        if own[a] > 0:  # rounding can leave no doubt about a cell
            scaled_error = (readings[cell - first] - means[cell]) / own[a]
            for b in range(count):
                means[cells[b]] += own[b] * scaled_error
                _add(covariance[b, :count], -own[b] / own[a], own)
        means[cell] = readings[cell - first]
        count = _marginalise(cells, covariance, count, a)
    return count
