"""Ridge regression of several targets, each with the ridge that its evidence favours.

The Gram matrix is reflected into a tridiagonal one, where each ridge costs next to nothing. An
eigendecomposition would serve too, but takes five times as long.
"""

import numpy as np

from gapmend.support.arrays import Floats
from gapmend.support.compute import kernel

RIDGES = np.logspace(-7, 1, 25)


def ridge_terms(gram: Floats, cross: Floats, variance: Floats, count: float) -> Floats:
    """Coefficients (terms × targets) from `gram` = ZᵀZ, `cross` = Zᵀr and `variance` = rᵀr."""
    mirrors, loads = gram.copy(), cross.T.copy()
    diagonal, beside = _tridiagonalise(mirrors)
    _reflect(mirrors, loads, 1)
    _solve_at_best_ridge(diagonal, beside, loads, np.array(variance), count, RIDGES)
    _reflect(mirrors, loads, -1)
    return loads.T


@kernel
def _tridiagonalise(matrix: Floats) -> tuple[Floats, Floats]:
    """Householder's reduction, from the last row up. Row k is left holding u of I − u uᵀ.

    Each reflection A − u wᵀ − w uᵀ is applied in the same sweep that finds A u for the next.
    """
    size = len(matrix)
    diagonal, beside = np.empty(size), np.zeros(size)
    u, w, product = np.zeros(size), np.zeros(size), np.zeros(size)
    for k in range(size - 1, -1, -1):
        square = 0.0
        for j in range(k + 1):
            matrix[k, j] -= u[k] * w[j] + w[k] * u[j]
        diagonal[k] = matrix[k, k]
        if not k:
            break
        for j in range(k):
            square += matrix[k, j] ** 2
        beside[k] = -np.copysign(np.sqrt(square), matrix[k, k - 1])
        scale = 1 / np.sqrt(square - matrix[k, k - 1] * beside[k] + 1e-300)
        matrix[k, k - 1] -= beside[k]
        for j in range(k):
            matrix[k, j] *= scale
        for i in range(k):
            u_i, w_i, next_i, own = u[i], w[i], matrix[k, i], 0.0
            for j in range(i):
                entry = matrix[i, j] - (u_i * w[j] + w_i * u[j])
                matrix[i, j] = entry
                own += entry * matrix[k, j]
                product[j] += entry * next_i
            matrix[i, i] -= 2 * u_i * w_i
            product[i] = own + matrix[i, i] * next_i
        along = 0.0
        for j in range(k):
            along += product[j] * matrix[k, j]
        for j in range(k):
            u[j], w[j] = matrix[k, j], product[j] - along / 2 * matrix[k, j]
    return diagonal, beside


@kernel
def _reflect(mirrors: Floats, vectors: Floats, direction: int) -> None:
    """Take each row of `vectors` into the tridiagonal basis or, with `direction` −1, back."""
    for n in range(1, len(mirrors)):
        k = len(mirrors) - n if direction > 0 else n
        for target in range(len(vectors)):
            along = 0.0
            for j in range(k):
                along += mirrors[k, j] * vectors[target, j]
            for j in range(k):
                vectors[target, j] -= along * mirrors[k, j]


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
