"""How lively each row is: the weight 1/σₜ² of its equation."""

import numpy as np

from gapmend.record import Floats

WINDOWS = (256, 64, 16)  # each local level is pulled towards the one before it
PRIOR_ROWS = 2.0
QUIETEST = 0.01  # σₜ never falls below this share of its mean
TAIL_DEGREES = 4.0


def moving_sum(values: Floats, width: int) -> Floats:
    """Sums along the first axis over a centred window of `width` rows (made odd)."""
    half = width // 2
    sums = np.cumsum(values, axis=0)
    before, after = np.zeros((half + 1, *sums.shape[1:])), np.repeat(sums[-1:], half, axis=0)
    padded = np.concatenate([before, sums, after])
    return padded[2 * half + 1 :] - padded[: len(values)]


def row_weights(errors: Floats, evidence: Floats) -> Floats:
    """Weights from whitened errors (steps × channels), trusting each row as `evidence` (0 to 1).

    The local level averages |e|, which one outlier moves far less than e². A Student-t step then
    discounts the row's own surprise.
    """
    square = np.einsum("ti,ti->t", errors, errors) / errors.shape[1]
    sizes = np.stack([np.sqrt(square) * evidence, evidence], axis=1)
    overall = max(sizes[:, 0].sum() / max(evidence.sum(), 1e-9), 1e-9) if evidence.any() else 1.0
    level = np.full(len(square), overall)
    for width in WINDOWS:
        total, count = moving_sum(moving_sum(sizes, width), width).T / width
        level = (total + PRIOR_ROWS * level) / (count + PRIOR_ROWS)
    variance = level**2 + (QUIETEST * overall) ** 2
    seen = errors.shape[1] * evidence
    weights = (TAIL_DEGREES + seen) / (TAIL_DEGREES * variance + seen * square)
    fit = (weights * square) @ evidence
    return np.asarray(weights * evidence.sum() / fit if fit > 0 else weights)
