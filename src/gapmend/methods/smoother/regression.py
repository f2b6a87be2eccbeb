"""Fit an autoregression to a complete record, shrunk as far as the evidence says.

The channels are first rotated into components that change independently. Each component gets its
own autoregression; everything else is a ridge regression on top of that, with later lags held
back harder and the ridge chosen by marginal likelihood.
"""

from functools import cache

import numpy as np

from gapmend.methods.smoother.dynamics import Dynamics
from gapmend.methods.smoother.moments import Moments
from gapmend.methods.smoother.ridge import ridge_terms
from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel

NOISE_FLOOR = 1e-11  # of a channel's variance: band-passed or noise-free data are singular


def _whitening(moments: Floats) -> Floats:
    """L⁻¹, where the moments are L Lᵀ. NumPy's general inverse takes several times as long."""
    from scipy.linalg.lapack import dpotrf, dtrtri

    factor, failure = dpotrf(moments, lower=True)
    if failure or not np.isfinite(factor[-1, -1]):
        raise np.linalg.LinAlgError("The moments are not positive definite.")
    return np.asarray(dtrtri(factor, lower=True)[0])


def _components(moments: Floats) -> Floats:
    """The rotation that decorrelates both the channels' levels and their one-step changes."""
    level = moments[0, :, 0]
    if len(level) == 1:
        return np.ones((1, 1))
    change = level + moments[1, :, 1] - moments[0, :, 1] - moments[1, :, 0]
    whiten = _whitening(change)
    return np.asarray(whiten.T @ np.linalg.eigh(whiten @ level @ whiten.T)[1])


@cache
def _nearby_lags(order: int) -> Floats:
    log_lags = np.log(np.arange(1, order + 1))
    nearness = np.exp(-8 * np.abs(log_lags[:, None] - log_lags))
    return np.asarray(nearness / nearness.sum(axis=0))


@kernel
def _shrunk_own_terms(cross: Floats, variances: Floats, nearby: Floats, count: float) -> Floats:
    """Each component's orthonormal coefficients on its own lags, shrunk where nearby lags look like
    noise. They lie as in `cross` (component × lag × component), whose other entries become 0."""
    terms, order = np.zeros(cross.shape), cross.shape[1]
    squared_z = np.empty(order)
    for i in range(len(cross)):
        left = variances[i, i]
        for lag in range(order):
            left -= cross[i, lag, i] ** 2
        for lag in range(order):
            squared_z[lag] = (
                cross[i, lag, i] ** 2 * count / max(left, NOISE_FLOOR * variances[i, i])
            )
        for lag in range(order):
            signal = 0.0
            for other in range(order):
                signal += min(squared_z[other], 20) * nearby[other, lag]
            signal = max(signal, squared_z[lag] / 4)
            terms[i, lag, i] = cross[i, lag, i] * (1 if signal > 12 else 1 - 1 / max(signal, 1))
    return terms


def _cross_terms(gram: Floats, left: Floats, variance: Floats, count: float) -> Floats:
    """Ridge coefficients for what the own terms left: `left` = Zᵀr, `variance` = rᵀr."""
    order = len(gram) // len(variance)
    prior = np.tile(1 / np.arange(1, order + 1), len(variance))[:, None]
    return np.asarray(prior * ridge_terms(gram * (prior * prior.T), left * prior, variance, count))


def regress(lagged: Moments, count: float, walk: Floats, drift: Floats) -> Dynamics:
    """The dynamics that these moments show, shrunk as befits `count` rows of evidence.

    They learn to ignore an imagined offset in each channel, of `drift` times its variance.
    """
    width, flat = len(walk), lagged.scatter / lagged.rows
    order, floor = len(flat) // width - 1, NOISE_FLOOR * 1e-4 * lagged.weight / lagged.rows
    np.fill_diagonal(flat, (1 + NOISE_FLOOR) * flat.diagonal() + floor)
    if np.any(drift):
        flat += np.tile(np.diag(drift * np.diag(flat)[:width]), (order + 1, order + 1))
    moments = flat.reshape(order + 1, width, order + 1, width)[::-1, :, ::-1]  # lag 0 first
    rotation = _components(moments)
    # Axes from here on: component, lag, component, lag.
    moments = ((moments @ rotation).transpose(0, 2, 3, 1) @ rotation).transpose(3, 0, 2, 1)
    each, size = np.arange(width), width * order
    present, own = moments[:, 0, :, 0], moments[each, 1:, each, 1:]
    # Z: each component's lags, made orthonormal from the most recent backwards.
    unmix = np.array([_whitening(each) for each in own])
    half = (unmix @ moments[:, 1:, :, 1:].reshape(width, order, size)).reshape(size, width, order)
    gram = (unmix @ half.transpose(1, 2, 0)).reshape(size, size)
    cross = unmix @ moments[:, 1:, :, 0]
    own_terms = _shrunk_own_terms(
        np.ascontiguousarray(cross), present.copy(), _nearby_lags(order), float(count)
    )
    cross, terms = cross.reshape(size, width), own_terms.reshape(size, width)

    def noise_of(terms: Floats) -> Floats:
        return np.asarray(present - cross.T @ terms - terms.T @ cross + terms.T @ gram @ terms)

    if width > 1:
        terms = terms + _cross_terms(gram, cross - gram @ terms, np.diag(noise_of(terms)), count)
    noise = noise_of(terms)
    noise += np.diag(np.diag(noise) * (1e-6 + 1 / count**2))
    lags = unmix.transpose(0, 2, 1) @ terms.reshape(width, order, width)
    errors = np.concatenate([np.eye(width)[:, None], -lags.transpose(2, 1, 0)], axis=1) @ rotation.T
    whitened = _whitening(noise) @ errors[:, ::-1].reshape(width, -1)
    return Dynamics(np.ascontiguousarray(whitened), whitened @ lagged.mean, walk)
