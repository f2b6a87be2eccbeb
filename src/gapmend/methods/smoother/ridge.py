"""Ridge regression of several targets, each with the ridge that its evidence favours.

The Gram matrix is reduced to Q T Qᵀ with T tridiagonal, where each ridge costs next to nothing.
An eigendecomposition would serve too, but takes over twice as long.
"""

import numpy as np

from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel

RIDGES = np.logspace(-7, 1, 25)
BLOCK = 64  # the most columns that LAPACK works on at once


def ridge_terms(gram: Floats, cross: Floats, variance: Floats, count: float) -> Floats:
    """Coefficients (terms × targets) from `gram` = ZᵀZ, `cross` = Zᵀr and `variance` = rᵀr."""
    from scipy.linalg.lapack import dormqr, dsytrd

    work = BLOCK * (max(cross.shape) + BLOCK + 1)
    packed, diagonal, beside, scales, _ = dsytrd(gram.T, lower=True, lwork=work)
    # Reflector k starts in row k + 1. With an identity in front, they lie as those of a QR do.
    reflectors = np.roll(packed, 1, axis=1), np.append(0.0, scales)
    loads = dormqr("L", "T", *reflectors, cross, work)[0]
    _solve_at_best_ridge(
        diagonal, np.append(0.0, beside), loads.T, np.array(variance), count, RIDGES
    )
    return np.asarray(dormqr("L", "N", *reflectors, loads, work)[0])


@kernel
def _solve_at_best_ridge(
    diagonal: Floats, beside: Floats, loads: Floats, variance: Floats, count: float, ridges: Floats
) -> None:
    """Minimise count · log(unexplained) + log det(I + T / ridge), by way of T + ridge = L D Lᵀ."""
    size, tried = len(diagonal), len(ridges)
    inverse, ratios = np.zeros((size + 1, tried)), np.zeros((size + 1, tried))  # of D; of L
    complexity, solved = np.zeros(tried), np.zeros((size + 1, tried))
    for k in range(size):
        for r in range(tried):
            ratios[k, r] = beside[k] * inverse[k - 1, r]
            pivot = max(diagonal[k] - ratios[k, r] * beside[k], 0.0) + ridges[r]
            inverse[k, r] = 1 / pivot
            complexity[r] += np.log(pivot / ridges[r])
    for target in range(len(loads)):
        explained = np.zeros(tried)
        for k in range(size):
            for r in range(tried):
                solved[k, r] = loads[target, k] - ratios[k, r] * solved[k - 1, r]
                explained[r] += solved[k, r] ** 2 * inverse[k, r]
        best, lowest, after = 0, np.inf, 0.0
        for r in range(tried):
            cost = count * np.log(max(variance[target] - explained[r], 1e-30)) + complexity[r]
            if cost < lowest:
                best, lowest = r, cost
        for k in range(size - 1, -1, -1):
            after = solved[k, best] * inverse[k, best] - ratios[k + 1, best] * after
            loads[target, k] = after
