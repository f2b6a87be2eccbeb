"""Fit an autoregression to a complete record, shrunk as far as the evidence says.

The channels are first rotated into components that change independently. Each component gets its
own autoregression; everything else is a ridge regression on top of that, with later lags held
back harder and the ridge chosen by marginal likelihood.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from gapmend.compute import kernel
from gapmend.methods.smoother.conditional import Dynamics
from gapmend.record import Floats

RIDGES = np.logspace(-7, 1, 25)
NOISE_FLOOR = 1e-11  # of a channel's variance: band-passed or noise-free data are singular
WEIGHT_SLACK = 1.5
ROWS_AT_ONCE = 2048


@kernel
def levelled(weights: Floats) -> Floats:
    """The weights, held constant until they have moved by more than a factor of WEIGHT_SLACK."""
    held = weights.copy()
    for t in range(1, len(held)):
        if held[t - 1] / WEIGHT_SLACK < weights[t] < held[t - 1] * WEIGHT_SLACK:
            held[t] = held[t - 1]
    return held


def _weighted_outer(windows: Floats, weights: Floats) -> Floats:
    """Σ w z zᵀ over the rows with positive weight."""
    used = np.flatnonzero(weights > 0)
    total = np.zeros((windows.shape[1],) * 2)
    for first in range(0, len(used), ROWS_AT_ONCE):
        rows = used[first : first + ROWS_AT_ONCE]
        design = windows[rows] * np.sqrt(weights[rows, None])
        total += design.T @ design
    return total


@kernel
def _unrolled(oldest: Floats, values: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """The moments from their first block row and their `moves` down each diagonal; and Σ w z.

    `oldest` holds the weighted oldest lag by row, and below that the weights.
    """
    width, size = values.shape[1], len(moves)
    moments, sums = np.empty((size, size)), np.empty(size)
    for lag in range(size // width):
        block = np.dot(oldest, values[lag : lag + oldest.shape[1]])
        for j in range(width):
            sums[lag * width + j] = block[width, j]
            for i in range(width):
                moments[i, lag * width + j] = moments[lag * width + j, i] = block[i, j]
    for i in range(width, size):
        for j in range(width, size):
            moments[i, j] = moments[i - width, j - width] + moves[i - width, j - width]
    return moments, sums


def lagged_moments(values: Floats, order: int, weights: Floats) -> tuple[Floats, Floats]:
    """Σ wₜ (zₜ − m)(zₜ − m)ᵀ and the weighted mean m of zₜ = [xₜ₋ₚ … xₜ], for t from p on.

    A block of the sum differs from the one up and to its left only through the rows where the
    weight changes, so piecewise constant weights make this far cheaper than the plain product.
    """
    width, span, weights = values.shape[1], order + 1, weights[order:]
    centre = weights @ values[order:] / weights.sum()
    padded = np.concatenate([values - centre, np.zeros((1, width))])
    windows = sliding_window_view(padded.ravel(), span * width)[::width]
    changes = -np.diff(weights, prepend=0, append=0)
    moves = _weighted_outer(windows, changes) - _weighted_outer(windows, -changes)
    oldest = np.ascontiguousarray(np.vstack([padded[: len(weights)].T * weights, weights]))
    moments, sums = _unrolled(oldest, padded, moves)
    mean = sums / weights.sum()
    moments -= np.outer(mean, sums)
    return moments, mean + np.tile(centre, span)


def _components(moments: Floats) -> Floats:
    """The rotation that decorrelates both the channels' levels and their one-step changes."""
    level = moments[0, :, 0]
    if len(level) == 1:
        return np.ones((1, 1))
    change = level + moments[1, :, 1] - moments[0, :, 1] - moments[1, :, 0]
    whiten = np.linalg.inv(np.linalg.cholesky(change))
    return np.asarray(whiten.T @ np.linalg.eigh(whiten @ level @ whiten.T)[1])


@cache
def _nearby_lags(order: int) -> Floats:
    log_lags = np.log(np.arange(1, order + 1))
    nearness = np.exp(-8 * np.abs(log_lags[:, None] - log_lags))
    return np.asarray(nearness / nearness.sum(axis=0))


def _shrunk_own_terms(terms: Floats, variance: Floats, count: float) -> Floats:
    """Shrink orthonormal coefficients (components × lags) where nearby lags look like noise."""
    left = np.maximum(variance - (terms**2).sum(axis=1), NOISE_FLOOR * variance)
    squared_z = terms**2 * count / left[:, None]
    signal = np.maximum(np.minimum(squared_z, 20) @ _nearby_lags(terms.shape[1]), squared_z / 4)
    return np.asarray(terms * np.where(signal > 12, 1, 1 - 1 / np.maximum(signal, 1)))


def _cross_terms(gram: Floats, left: Floats, variance: Floats, count: float) -> Floats:
    """Ridge coefficients for what the own terms left: `left` = Zᵀr, `variance` = rᵀr."""
    order = len(gram) // len(variance)
    prior = np.tile(1 / np.arange(1, order + 1), len(variance))[:, None]
    spectrum, basis = np.linalg.eigh(gram * prior * prior.T)
    spectrum = np.maximum(spectrum, 0)
    loads = basis.T @ (left * prior)
    unexplained = variance - (1 / (spectrum + RIDGES[:, None])) @ loads**2
    complexity = np.log1p(spectrum / RIDGES[:, None]).sum(axis=1, keepdims=True)
    best = RIDGES[(count * np.log(np.maximum(unexplained, 1e-30)) + complexity).argmin(axis=0)]
    return np.asarray(prior * (basis @ (loads / (spectrum[:, None] + best))))


def regress(
    values: Floats, order: int, weights: Floats, count: float, walk: Floats, drift: Floats | float
) -> Dynamics:
    """The dynamics of `values`, shrunk as befits `count` rows of evidence.

    They learn to ignore an imagined offset in each channel, of `drift` times its variance.
    """
    width = values.shape[1]
    flat, mean = lagged_moments(values, order, levelled(weights))
    flat /= np.count_nonzero(weights)
    flat += np.diag(NOISE_FLOOR * (np.diag(flat) + 1e-4 * weights.mean()))
    if np.any(drift):
        flat += np.tile(np.diag(drift * np.diag(flat)[:width]), (order + 1, order + 1))
    moments = flat.reshape(order + 1, width, order + 1, width)[::-1, :, ::-1]  # lag 0 first
    rotation = _components(moments)
    # Axes from here on: component, lag, component, lag.
    moments = ((moments @ rotation).transpose(0, 2, 3, 1) @ rotation).transpose(3, 0, 2, 1)
    each, size = np.arange(width), width * order
    present, own = moments[:, 0, :, 0], moments[each, 1:, each, 1:]
    # Z: each component's lags, made orthonormal from the most recent backwards.
    unmix = np.linalg.inv(np.linalg.cholesky(own))
    half = (unmix @ moments[:, 1:, :, 1:].reshape(width, order, size)).reshape(size, width, order)
    gram = (unmix @ half.transpose(1, 2, 0)).reshape(size, size)
    cross = unmix @ moments[:, 1:, :, 0]
    own_terms = np.zeros_like(cross)
    own_terms[each, :, each] = _shrunk_own_terms(cross[each, :, each], np.diag(present), count)
    cross, terms = cross.reshape(size, width), own_terms.reshape(size, width)

    def noise_of(terms: Floats) -> Floats:
        return np.asarray(present - cross.T @ terms - terms.T @ cross + terms.T @ gram @ terms)

    if width > 1:
        terms = terms + _cross_terms(gram, cross - gram @ terms, np.diag(noise_of(terms)), count)
    noise = noise_of(terms)
    noise += np.diag(np.diag(noise) * (1e-6 + 1 / count**2))
    lags = unmix.transpose(0, 2, 1) @ terms.reshape(width, order, width)
    errors = np.concatenate([np.eye(width)[:, None], -lags.transpose(2, 1, 0)], axis=1) @ rotation.T
    whitened = np.linalg.solve(np.linalg.cholesky(noise), errors[:, ::-1].reshape(width, -1))
    return Dynamics(np.ascontiguousarray(whitened), whitened @ mean, walk)
