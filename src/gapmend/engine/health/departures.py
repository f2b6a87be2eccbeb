"""How one channel departs from a regression on its neighbours.

Over the bins, channel = neighbours + season + a level between jumps + habit + size × ramp + error.
The habit is a steady trend or a settling from the start, which the channel has always had. The
ramp is the one that fits best. A departure that comes back is looked for apart.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gapmend.engine.health.followers import Followers
from gapmend.record.gaps import runs_in
from gapmend.support.arrays import Bools, Floats, Ints

FEWEST_BINS = 48
EARLIEST = 0.15  # of the bins must lie before a departure, to show what the channel used to do
ONSETS = np.r_[np.arange(15) / 16, 1 - np.array([24, 12, 9, 6, 4]) / 256]  # shares of the bins
LENGTHS = np.array([1 / 64, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1])
SETTLING = np.array([0.03, 0.1, 0.3, 1e3])  # time constants; the last gives a steady trend
CLEAR = 3.0  # times the usual departure; and standard errors, for a habit
PASSING = 10.0  # times the usual departure, for one that comes back


@dataclass(frozen=True)
class Departure:
    first: int  # bin
    last: int  # where its ramp tops out; once `dated`, the last bin in which it is away
    size: float  # standardised
    gain: float  # the log of how many times it lessens the squared error
    evidence: float  # standard errors, less for a short time before it; 0 if it is small
    terms: Floats  # the regression's bins × (habit, shape); the size multiplies the shape


@dataclass(frozen=True)
class Ramps:
    """Each rises from 0 at one bin to 1 at a later one, and stays there."""

    onsets: Ints
    tops: Ints
    shapes: Floats  # bins × ramps

    @classmethod
    def of(cls, times: Floats, onsets: Floats, lengths: Floats) -> Self:
        """Every onset with every length, both as shares of the bins."""
        count = len(times)
        first = (onsets.clip(0, 1)[:, None] * count).round().astype(np.int64).clip(0, count - 3)
        top = np.minimum(first + np.ceil(lengths * count).astype(np.int64), count - 1)
        first, top = np.divmod(np.unique(first * count + top), count)
        shapes = (times[:, None] - times[first]) / (times[top] - times[first] + 1e-12)
        return cls(first, top, shapes.clip(0, 1))


@dataclass(frozen=True)
class Regression:
    """Arrays are over the bins in which the channel and its neighbours were read together."""

    followers: Followers
    channel: int
    neighbours: list[int]
    shared: Bools  # all bins × sampled rows
    bins: Ints
    fixed: Floats  # the levels between jumps, and the season
    means: Floats  # the channel, then its neighbours

    @classmethod
    def of(cls, followers: Followers, channel: int, neighbours: list[int]) -> Self | None:
        every = [channel, *neighbours]
        breaks = np.asarray(followers.breaks[every].any(axis=0))
        shared = followers.known[every].all(axis=0) & ~breaks[:, None]
        counts = np.count_nonzero(shared, axis=1)
        bins = np.flatnonzero(counts)
        if not neighbours or len(bins) < max(FEWEST_BINS, 6 * breaks.sum()):
            return None
        stretch = np.cumsum(breaks)[bins]
        levels = stretch[:, None] == np.flatnonzero(np.bincount(stretch))
        fixed = np.column_stack([levels, followers.season[bins]])
        sums = np.einsum("cbr,br->bc", followers.values[every], shared.astype(float))
        found = cls(
            followers, channel, neighbours, shared, bins, fixed, sums[bins] / counts[bins, None]
        )
        if found.residual.std() < 2 * followers.rounding[channel] / counts.max() ** 0.5:
            # A copy in other units, or a formula such as an average, drifts with the channel.
            return cls.of(followers, channel, neighbours[1:]) or found
        return found

    @cached_property
    def design(self) -> Floats:
        return np.column_stack([self.fixed, self.means[:, 1:]])

    @cached_property
    def basis(self) -> Floats:
        powers, directions = np.linalg.eigh(self.design.T @ self.design)
        kept = powers > 1e-12 * powers[-1]
        return np.asarray(self.design @ (directions[:, kept] / np.sqrt(powers[kept])))

    @cached_property
    def residual(self) -> Floats:
        return self.unexplained(self.means[:, 0])

    @cached_property
    def floor(self) -> float:
        """The squared error that rounding alone would give."""
        return float(len(self.bins) * self.followers.rounding[self.channel] ** 2)

    def unexplained(self, series: Floats) -> Floats:
        return np.asarray(series - self.basis @ (self.basis.T @ series))

    def usual(self, terms: Floats, bins: Bools) -> float:
        """The standard error of single readings in some bins, with further terms for each bin."""
        place, rows = np.nonzero(self.shared[self.bins] & bins[:, None])
        values = self.followers.values[[self.channel, *self.neighbours]][:, self.bins[place], rows]
        design = np.column_stack([self.fixed[place], terms[place], values[1:].T])
        slopes = np.linalg.lstsq(design.T @ design, design.T @ values[0])[0]
        return float(
            np.hypot((values[0] - design @ slopes).std(), self.followers.rounding[self.channel])
        )

    def gain(self, before: Floats, after: Floats) -> float:
        return float(np.log((before @ before + self.floor) / (after @ after + self.floor)))


def departure_in(fit: Regression, ramps: Ramps) -> Departure:
    lasting, passing = _lasting(fit, ramps), _passing(fit)
    return passing if passing and passing.gain > lasting.gain else lasting


def _lasting(fit: Regression, ramps: Ramps) -> Departure:
    shapes = fit.unexplained(ramps.shapes[fit.bins])
    habit = _habit(fit, shapes)
    residual = _less(fit.residual, own := fit.unexplained(habit))
    best, size, shape = _best(residual, _less(shapes, own))
    errors = residual - size * shape
    gain, first = fit.gain(residual, errors), int(ramps.onsets[best])
    before = np.count_nonzero(fit.bins < first) / len(fit.bins)
    terms, evidence = np.column_stack([habit, ramps.shapes[fit.bins, best]]), 0.0
    if before >= EARLIEST and abs(size) > CLEAR * errors.std():
        is_clear = abs(size) > CLEAR * fit.usual(terms, np.ones(len(terms), dtype=bool))
        evidence = is_clear * _standard_errors(size * shape, errors) * before**0.5
    return Departure(first, int(ramps.tops[best]), size, gain, evidence, terms)


def dated(fit: Regression, found: Departure) -> Departure:
    """A lasting departure on a finer choice of ramps, and with `last` where it is seen to end."""
    if not found.terms[-1, 1]:
        return found
    times, habit = fit.followers.times, found.terms[:, :1]
    onsets = found.first / len(times) + np.arange(-16, 17) / 256
    ramps = Ramps.of(
        times, onsets, (found.last - found.first) / len(times) * 2 ** np.linspace(-1, 1, 9)
    )
    own = fit.unexplained(habit)
    best, size, _ = _best(
        _less(fit.residual, own), _less(fit.unexplained(ramps.shapes[fit.bins]), own)
    )
    # A jump, or a declared event, once it has all but stopped growing is taken for its repair.
    breaks = np.flatnonzero(fit.followers.breaks[fit.channel])
    last = int(np.append(breaks[ramps.shapes[breaks, best] > 0.75], fit.bins[-1]).min())
    reached, first = ramps.shapes[last, best] or 1, min(int(ramps.onsets[best]), last)
    terms = np.column_stack([habit, ramps.shapes[fit.bins, best] / reached])
    return replace(found, first=first, last=last, size=size * reached, terms=terms)


def suspects_of(fit: Regression, found: Departure) -> dict[int, tuple[float, float]]:
    """The gain and size, if the channel left; or if one that it leans on left the other way.

    With P the inverse of the channels' moments, channel k's regression on the rest has the squared
    error 1 / P[k, k] and the slopes −P[k] / P[k, k].
    """
    series = np.column_stack([fit.means, found.terms[:, 1]])
    fixed = np.column_stack([fit.fixed, found.terms[:, 0]])
    series = series - fixed @ np.linalg.lstsq(fixed, series)[0]
    every = [fit.channel, *fit.neighbours]
    floors = len(series) * np.append(fit.followers.rounding[every], 1e-7) ** 2
    moments = series.T @ series + np.diag(floors)
    without, inverse = np.linalg.inv(moments[:-1, :-1]), np.linalg.inv(moments)
    own = np.diag(inverse)[:-1]
    gains, sizes = np.log(own / np.diag(without)), -inverse[-1, :-1] / own
    leaned_on = inverse[0, :-1] ** 2 > own[0] * own / 2  # the partial correlation, squared
    return {every[k]: (float(gains[k]), float(sizes[k])) for k in np.flatnonzero(leaned_on)}


def is_shared(fit: Regression, found: Departure) -> bool:
    """Whether a close neighbour that is not in the regression, being faulty or dead, went along."""
    for other in fit.followers.closest(fit.channel):
        if other not in fit.neighbours and (
            wider := Regression.of(fit.followers, fit.channel, [other, *fit.neighbours])
        ):
            terms = found.terms[fit.bins.searchsorted(wider.bins).clip(max=len(fit.bins) - 1)]
            _, size = suspects_of(wider, replace(found, terms=terms))[fit.channel]
            if np.ptp(terms[:, 1]) > 0.25 and CLEAR * abs(size) < abs(found.size):
                return True
    return False


def _habit(fit: Regression, shapes: Floats) -> Floats:
    """Bins × 1: the one that fits best beside a ramp, or zeros if none is clearly there."""
    times = fit.followers.times[fit.bins] - fit.followers.times[fit.bins[0]]
    curves = np.expm1(-times[:, None] / SETTLING) / np.expm1(-1 / SETTLING)
    own, residual = fit.unexplained(curves), fit.residual
    own /= np.sqrt(np.einsum("bh,bh->h", own, own) + 1e-9)
    alone, overlaps = residual @ own, own.T @ shapes
    powers = np.einsum("bs,bs->s", shapes, shapes) + 1e-6
    further = (residual @ shapes - alone[:, None] * overlaps) ** 2 / (powers - overlaps**2)
    chosen = int((alone**2 + further.max(axis=1)).argmax())
    habit, ramp = own[:, chosen], shapes[:, [int(further[chosen].argmax())]]
    _, size, shape = _best(rest := _less(residual, ramp), _less(habit[:, None], ramp))
    errors = rest - size * shape
    # What the best ramp could explain by itself is no sign of a habit.
    added = (residual @ residual - errors @ errors) - ((residual @ shapes) ** 2 / powers).max()
    signal = shape * np.sqrt(max(added, 0) / (shape @ shape + 1e-9))
    return np.asarray(curves[:, [chosen]] * (_standard_errors(signal, errors) > CLEAR))


def _passing(fit: Regression) -> Departure | None:
    """The stretch of the greatest departure, if it ends and no other is nearly as great."""
    middle = len(fit.bins) // 2
    sizes = np.abs(fit.residual - np.sort(fit.residual)[middle])
    peak = int(sizes.argmax())
    if sizes[peak] <= PASSING * np.sort(sizes)[middle]:
        return None
    start, stop = next(run for run in runs_in(sizes > sizes[peak] / 4) if run[1] > peak)
    places, margin = np.arange(len(sizes)), 1 + (stop - start) // 4
    outside = (places < start - margin) | (places >= stop + margin)
    if stop - start < 3 or start - margin < EARLIEST * len(sizes) or not outside[-1]:
        return None
    design, series = fit.design, fit.means[:, 0]
    errors = series - design @ np.linalg.lstsq(design[outside], series[outside])[0]
    size = float(errors[start + np.abs(errors[start:stop]).argmax()])
    usual = fit.usual(design[:, :0], outside)
    if abs(size) < max(PASSING * usual, CLEAR * np.abs(errors[outside]).max()):
        return None
    first, last = fit.bins[[start - 1, stop]].tolist()
    terms = np.column_stack([np.zeros(len(errors)), np.where(outside, 0, errors / size)])
    gain = fit.gain(fit.residual, errors[outside])
    return Departure(first, last, size, gain, abs(size) / usual, terms)


def _less(series: Floats, term: Floats) -> Floats:
    """What one term (bins × 1) does not explain."""
    if not term.any():
        return series
    return np.asarray(series - term @ (term.T @ series) / ((term.T @ term)[0, 0] + 1e-9))


def _best(residual: Floats, shapes: Floats) -> tuple[int, float, Floats]:
    """Of the shape that fits best: its number, its size and itself."""
    products, powers = residual @ shapes, np.einsum("bs,bs->s", shapes, shapes) + 1e-6
    best = int((products**2 / powers).argmax())
    return best, float(products[best] / powers[best]), shapes[:, best]


def _standard_errors(signal: Floats, errors: Floats) -> float:
    """A fitted term's t ratio, with errors that are AR(1): the least over three lengths of bin."""
    ratios = []
    for width in (1, 4, 8):
        both = np.array([signal, errors])[:, len(errors) % width :]
        both = both.reshape(2, -1, width).sum(axis=2)
        memory = max(both[1, 1:] @ both[1, :-1] / (both[1] @ both[1] + 1e-30), 0)
        memory = min(memory + (1 + 3 * memory) / both.shape[1], 1)  # Kendall's bias
        own, noise = both[:, 1:] - memory * both[:, :-1]
        ratios.append(len(noise) * (own @ own) / (noise @ noise + 1e-30))
        if ratios[-1] < CLEAR**2:  # no term counts with less, so the rest need not be tried
            break
    return float(np.sqrt(min(ratios)))
