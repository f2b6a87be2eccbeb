"""Intervals learnt from rehearsed errors.

A log-linear model predicts the size of each cell's error from its place in the gap, the
volatility around it, the methods' own variances and how far they disagree. The interval is that
size times a quantile of error ÷ size, taken on gaps that the size model had not seen.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import Self

import numpy as np

from gapmend.record.gaps import GapKind
from gapmend.rehearsal.predictions import FLOOR, FOLDS, Predictions
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

LEVELS = 1 - np.geomspace(1, 1e-3, 121)
CELLS_AT_ONCE = 30_000  # their features then stay in the processor's cache
FEWEST_GAPS = 20  # fewer rehearsed gaps of a kind cannot check its intervals
RIDGE = 10.0
POOLED_RIDGE = 200.0  # draws one kind of inner gap towards the slopes that all of them show
POOLED_CELLS = 6000
NO_FOLD = -1
VOLATILITY = slice(3, 8)  # the features that say how much the channel moves
CHANNEL_RIDGE = 30.0
LEAST_HALF_WIDTH = 0.5 + 1e-6  # resolutions; just enough to hold a rounded reading
LARGEST_RATIO = 5.0  # one wild error moves the size model no more than this


def cautious_quantile(level: Floats | float) -> Floats:
    """Error ÷ random-walk deviation where nothing is known: a tail as heavy as Student's t₃."""
    return np.asarray(2.0 * ((1 - level) ** (-1 / 3) - 1) + 0.6 * level)


def widening(level: float) -> float:
    """How much wider than at 90% a guessed interval is at this level."""
    return float(cautious_quantile(level) / cautious_quantile(0.9))


@dataclass(frozen=True)
class Mixture:
    """The candidates' shares in each cell (cells × candidates), and what they give."""

    predictions: Predictions
    shares: Floats

    @cached_property
    def offset_from_linear(self) -> Floats:
        return np.asarray(np.einsum("nk,nk->n", self.shares, self.predictions.offsets_from_linear))

    @cached_property
    def disagreement(self) -> Floats:
        """How far the candidates lie from their mixture, on average."""
        apart = np.abs(self.predictions.offsets_from_linear - self.offset_from_linear[:, None])
        return np.asarray(np.einsum("nk,nk->n", self.shares, apart))

    def rounded(self, level_spacing: Floats) -> Floats:
        """The offset from linear, moved to the nearest level that a quantised channel can show.

        That is the median of what it would have read, and so has the least absolute error.
        """
        cells, spacing = self.predictions, level_spacing[self.predictions.channel]
        levels = (self.offset_from_linear - cells.anchor) / np.where(spacing, spacing, 1)
        levels = np.sign(levels) * np.floor(np.abs(levels) + 0.5 - 1e-6)
        return np.where(spacing > 0, cells.anchor + levels * spacing, self.offset_from_linear)

    def part(self, cells: slice) -> Self:
        own = self.predictions[cells]
        return type(self)(replace(own, gap=own.gap - own.gap[:1]), self.shares[cells])

    def features(self) -> Floats:
        """Cells × features, all relative to the random walk where they have its unit."""
        cells, offset_from_linear, disagreement = (
            self.predictions,
            self.offset_from_linear,
            self.disagreement,
        )
        has_spread = np.isfinite(cells.spreads) & (self.shares > 0)
        votes = np.where(has_spread, self.shares, 0.0)
        logs = np.log(np.where(has_spread, cells.spreads, 1.0) + 1e-12)
        prior = 1e-6 * np.log(cells.walk)
        spread = np.exp(((votes * logs).sum(axis=1) + prior) / (votes.sum(axis=1) + 1e-6))
        sizes = (
            spread,
            cells.gap_mean(disagreement) + disagreement + 0.3 * spread,
            cells.gap_mean(np.abs(offset_from_linear)) + np.abs(offset_from_linear) + 0.3 * spread,
        )
        relative = [np.log(size / cells.walk + FLOOR**3) for size in sizes]
        return np.column_stack([*relative, np.log(cells.walk), cells.features])


@kernel
def _sums_and_ranges(
    features: Floats, weighted: Floats, channel: Ints, width: int
) -> tuple[Floats, Floats, Floats]:
    """`weighted` summed by channel (features × channels), and each feature's two extremes."""
    size = features.shape[1]
    sums, low, high = np.zeros((size, width)), np.full(size, np.inf), np.full(size, -np.inf)
    for n in range(len(features)):
        for k in range(size):
            sums[k, channel[n]] += weighted[n, k]
            low[k], high[k] = min(low[k], features[n, k]), max(high[k], features[n, k])
    return sums, low, high


@kernel
def _clipped_products(features: Floats, low: Floats, high: Floats, slopes: Floats) -> Floats:
    products = np.zeros(len(features))
    for n in range(len(features)):
        for k in range(len(slopes)):
            products[n] += min(max(features[n, k], low[k]), high[k]) * slopes[k]
    return products


@dataclass(frozen=True)
class SizeModel:
    """log(size ÷ walk) = slopes · (features − centre) + level[channel], within the range seen."""

    centre: Floats
    low: Floats
    high: Floats
    slopes: Floats
    levels: Floats

    @classmethod
    def fit(
        cls,
        features: Floats,
        errors: Floats,
        weights: Floats,
        channel: Ints,
        width: int,
        pooled: Floats | None,
    ) -> Self:
        """Gamma regression of `errors` (already ÷ walk), with channel levels shrunk together.

        The slopes are shrunk towards `pooled`, if it is given.
        """
        ridge, prior = (RIDGE, 0.0) if pooled is None else (POOLED_RIDGE, pooled)
        total = weights.sum()
        centre = weights @ features / total
        design = features - centre
        weighted = design * weights[:, None]
        counts = np.bincount(channel, weights, width)
        by_channel, low, high = _sums_and_ranges(features, weighted, channel, width)
        # The channel levels are eliminated, so that only the slopes need a dense solve.
        pooling = 1 / (counts + CHANNEL_RIDGE)
        cross = np.vstack([by_channel, counts])
        gram = np.zeros((len(cross), len(cross)))
        gram[:-1, :-1] = weighted.T @ design + ridge * np.eye(len(centre))
        gram[-1, -1] = total + 1e-9
        inverse = np.linalg.inv(gram - (cross * pooling) @ cross.T)
        working = np.log(errors + 0.2 * np.median(errors) + 1e-3 * errors.mean() + 1e-12)
        for _ in range(6):
            sums = np.bincount(channel, weights * working, width)
            pulls = np.append(working @ weighted + ridge * prior, working @ weights)
            solution = inverse @ (pulls - cross @ (pooling * sums))
            levels = solution[-1] + pooling * (sums - solution @ cross)
            logs = design @ solution[:-1] + levels[channel]
            working = logs + np.minimum(errors * np.exp(-np.maximum(logs, -30)), LARGEST_RATIO) - 1
        return cls(centre, low, high, solution[:-1], levels)

    def familiar(self, features: Floats) -> Bools:
        """The cells that are not far more volatile than any that were rehearsed."""
        excesses = map(np.subtract, features.T[VOLATILITY], self.high[VOLATILITY])
        return np.asarray(reduce(np.maximum, excesses) < 1)

    def predict(self, features: Floats, channel: Ints) -> Floats:
        logs = _clipped_products(features, self.low - 0.3, self.high + 0.3, self.slopes.copy())
        return np.asarray(np.exp(logs - self.centre @ self.slopes + self.levels[channel]))


@dataclass(frozen=True)
class KindCalibration:
    sizes: SizeModel
    quantiles: Floats  # of error ÷ size, at LEVELS
    gaps: int
    longest: int

    def factor(self, level: float) -> float:
        """The conformal quantile, extended with a power-law tail past what the gaps can show."""
        wanted = 1 - (1 - level) * self.gaps / (self.gaps + 1 / (1 - level) / 2)
        shown = min(wanted, LEVELS[-1], max(1 - 0.5 / self.gaps, 0.9))
        tail = ((1 - shown) / (1 - wanted)) ** (1 / 3)
        return float(np.interp(shown, LEVELS, self.quantiles) * tail)


@dataclass(frozen=True)
class Calibration:
    """What rehearsal showed, by the name of the kind of gap."""

    kinds: dict[str, KindCalibration]

    @classmethod
    def learn(cls, mixture: Mixture, truth: Floats, width: int) -> tuple[Self, Floats]:
        """The calibration, and each rehearsed cell's rank among other errors of its kind (0 to 1).

        `mixture` must be cross-fitted.
        """
        cells, features = mixture.predictions, mixture.features()
        errors = np.abs(truth - mixture.offset_from_linear) / cells.walk
        # A gap's cells err together, and a miss costs more where the channel is volatile.
        say = np.sqrt(np.minimum(cells.walk, np.quantile(cells.walk, 0.99) if len(cells) else 1))
        weights = say / (say.sum() / max(len(cells), 1)) / np.sqrt(cells.cells_in_gap)
        kinds, ranks = {}, np.full(len(cells), np.nan)

        def fitted(chosen: Bools, pooled: Floats | None = None, every: int = 1) -> SizeModel:
            at = np.flatnonzero(chosen)[::every]
            parts = (features.take(at, axis=0), errors[at], every * weights[at], cells.channel[at])
            return SizeModel.fit(*parts, width, pooled)

        @cache
        def pooled_without(fold: int) -> Floats:
            inner = (cells.kind != GapKind.EDGE) & (cells.fold != fold)
            return fitted(inner, every=1 + int(inner.sum()) // POOLED_CELLS).slopes

        def sizes_without(kind: GapKind, fold: int) -> SizeModel:
            pooled = None if kind == GapKind.EDGE else pooled_without(fold)
            return fitted((cells.kind == kind) & (cells.fold != fold), pooled)

        for kind in GapKind:
            own = cells.kind == kind
            if len(np.unique(cells.fold[own])) < 2:
                continue
            ratios = np.empty(len(cells))
            for fold in range(FOLDS):
                held = own & (cells.fold == fold)
                sizes = sizes_without(kind, fold).predict(features[held], cells.channel[held])
                ratios[held] = errors[held] / sizes
            quantiles = np.quantile(ratios[own], LEVELS)
            for fold in range(FOLDS):  # ranked among the others, or coverage could not fail
                held = own & (cells.fold == fold)
                others = np.sort(ratios[own & ~held])
                ranks[held] = np.searchsorted(others, ratios[held]) / len(others)
            gaps, longest = len(np.unique(cells.gap[own])), int(cells.length[own].max())
            kinds[kind.name] = KindCalibration(
                sizes_without(kind, NO_FOLD), quantiles, gaps, longest
            )
        return cls(kinds), ranks

    def half_widths(self, mixture: Mixture, level: float) -> tuple[Floats, Bools]:
        """Each cell's half-width, and whether enough gaps like its own were rehearsed."""
        gap = mixture.predictions.gap
        cuts = np.unique(gap.searchsorted(gap[::CELLS_AT_ONCE]))  # between whole gaps
        ends = pairwise([0, *cuts[1:].tolist(), len(gap)])
        found = [self._half_widths(mixture.part(slice(*each)), level) for each in ends]
        widths, checked = map(np.concatenate, zip(*found, strict=True))
        return widths, checked

    def _half_widths(self, mixture: Mixture, level: float) -> tuple[Floats, Bools]:
        cells = mixture.predictions
        features = mixture.features()
        widths = cells.walk * cautious_quantile(level) + np.abs(mixture.offset_from_linear)
        checked = np.zeros(len(cells), dtype=bool)
        for name, learnt in self.kinds.items():
            own = cells.kind == GapKind[name]
            own_features = features.compress(own, axis=0)
            sizes = cells.walk[own] * learnt.sizes.predict(own_features, cells.channel[own])
            trust = min(learnt.gaps / FEWEST_GAPS, 1.0) ** 2 * learnt.sizes.familiar(own_features)
            trust *= ~cells.unseen[own]
            calibrated = sizes * learnt.factor(level)
            widths[own] = np.maximum(calibrated, (1 - trust) * widths[own])
            checked[own] = (trust == 1) & (cells.length[own] <= 2 * learnt.longest)
        # Rehearsal holds few movements like the ones that matter most, so it cannot vouch for them.
        least = np.maximum(cells.runaway, mixture.disagreement)
        return np.maximum(widths, least * widening(level)), checked
