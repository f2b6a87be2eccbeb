"""How much of each candidate to take, for each channel and kind of gap."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from gapmend.methods.contract import Method, Recipe
from gapmend.record.gaps import GapKind
from gapmend.rehearsal.predictions import FOLDS, REGIMES, SUDDEN_MOVEMENT, Predictions
from gapmend.rehearsal.trials import Rehearsal
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

POOLED_GAPS = 30.0  # the other channels count as much as this many of a channel's own gaps
INCUMBENT_GAPS = 30.0  # likewise the preference for the cheap blend over a costly candidate
HOPELESS = 6.0  # times the blend's loss
STANDBY_GAPS = 30.0  # and that for the standby candidate at a shock or an acceleration
STANDBY_SHARE = 1e-6  # counts only where every other candidate was dropped
SMALLEST_SHARE = 0.02
SWEEPS = 4
NEGLIGIBLE = 0.005, 0.02  # of the error in a kind of gap, and in one channel
SLIGHT = 2e-4  # of all the error

Chooser = Callable[[Bools], Floats]  # cells to learn from → channels × regimes × candidates


def shares_of(weights: Floats, cells: Predictions, border: bool) -> Floats:
    """Cells × candidates. A dropped candidate's share goes to the rest; if none is left, 0.

    With `border`, the first steps of a long gap are mixed like a short one, which they resemble.
    """
    shares = weights[cells.channel, cells.regime]
    if border:
        shares += cells.border[:, None] * (weights[cells.channel, GapKind.SHORT] - shares)
    shares *= cells.usable
    return np.asarray(shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-300))


@kernel
def _grams(errors: Floats, group: Ints, counts: Floats, floors: Floats, weights: Floats) -> Floats:
    """Per group, Σ count · e eᵀ / |wᵀe|: its quadratic form touches the absolute error at w."""
    size = errors.shape[1]
    grams = np.zeros((len(weights), size, size))
    for n in range(len(errors)):
        mixed = 0.0
        for k in range(size):
            mixed += weights[group[n], k] * errors[n, k]
        scale = counts[n] / np.sqrt(mixed * mixed + floors[n] ** 2)
        for j in range(size):
            for k in range(size):
                grams[group[n], j, k] += scale * errors[n, j] * errors[n, k]
    return grams


@kernel
def _minimise_on_simplex(grams: Floats, weights: Floats) -> None:
    """Lower each wᵀGw in place, with w ≥ 0 and Σw = 1, by trading between pairs."""
    size = weights.shape[1]
    for group in range(len(grams)):
        gram, w = grams[group], weights[group]
        for _ in range(60):
            moved = 0.0
            for j in range(size):
                for k in range(j):
                    slope = 0.0
                    for i in range(size):
                        slope += (gram[j, i] - gram[k, i]) * w[i]
                    curvature = gram[j, j] + gram[k, k] - 2 * gram[j, k]
                    if curvature > 1e-9 * (gram[j, j] + gram[k, k]):
                        trade = min(max(-slope / curvature, -w[j]), w[k])
                        w[j] += trade
                        w[k] -= trade
                        moved += abs(trade)
            if moved < 1e-13:
                break


def _blender(cells: Predictions, errors: Floats, width: int, priors: Floats) -> Chooser:
    """Least absolute error, each channel drawing on the others.

    `priors` (regimes × candidates) counts imagined gaps on which only that candidate is right.
    """
    size = errors.shape[1]
    group = cells.channel * REGIMES + cells.regime
    # Volatile gaps hold most of the error but are few, so their say is tempered.
    counts = cells.walk**-0.3
    sums = [np.bincount(group, np.abs(each) / cells.walk, width * REGIMES) for each in errors.T]
    typical = np.min(sums, axis=0)[group] / np.bincount(group, minlength=1)[group] * cells.walk
    lumps = 1 / cells.cells_in_gap**0.75
    wrong = 1 - np.eye(size)
    imagined = np.einsum("rm,mj,mk->rjk", priors, wrong, wrong)

    def choose(chosen: Bools) -> Floats:
        evidence = np.bincount(group[chosen], lumps[chosen], width * REGIMES).reshape(
            width, REGIMES
        )
        evidence = evidence[:, :, None, None]
        weights = np.full((width * REGIMES, size), 1 / size)
        parts = (errors[chosen], group[chosen], counts[chosen], 0.7 * typical[chosen] + 1e-9)
        for _ in range(SWEEPS):
            grams = _grams(*parts, weights)
            loss = np.einsum("gj,gjk,gk->g", weights, grams, weights) + 1e-12
            own = (grams / loss[:, None, None]).reshape(width, REGIMES, size, size) * evidence
            # A candidate that is hopeless on one channel must not be barred from the rest.
            worth = np.einsum("ckjj->ckj", own) / np.maximum(evidence[..., 0], 1e-12)
            tamed = np.sqrt(HOPELESS / np.maximum(worth, HOPELESS))
            shared = own * tamed[..., None] * tamed[..., None, :]
            pooled = shared.sum(axis=0) + 1e-3 * shared.sum(axis=(0, 1))
            pooled /= evidence.sum(axis=0) + 1e-3 * evidence.sum() + 1e-12
            total = own + np.minimum(POOLED_GAPS, evidence.sum(axis=0) + 1) * pooled + imagined
            _minimise_on_simplex(total.reshape(-1, size, size), weights)
        weights[weights < SMALLEST_SHARE] = 0
        weights /= weights.sum(axis=1, keepdims=True)
        return weights.reshape(width, REGIMES, size)

    return choose


def _picker(cells: Predictions, errors: Floats, width: int) -> Chooser:
    """All on the candidate with the lowest geometric mean error over channels and kinds."""
    group = cells.channel * REGIMES + cells.regime

    def choose(chosen: Bools) -> Floats:
        losses = [np.log(np.bincount(group[chosen], np.abs(e[chosen])) + 1e-9) for e in errors.T]
        weights = np.zeros((width, REGIMES, len(losses)))
        weights[:, :, np.argmin(np.sum(losses, axis=1))] = 1
        return weights

    return choose


def _with_costly(
    rehearsal: Rehearsal, costly: Bools, errors: Floats, width: int, priors: Floats
) -> Chooser:
    """Blend the cheap candidates on all rounds, then mix that with the costly ones on the first."""
    cells, first = rehearsal.predictions, rehearsal.rounds == 0
    blend_cheap = _blender(
        cells, np.ascontiguousarray(errors[:, ~costly]), width, priors[:, ~costly]
    )
    incumbent = np.zeros((REGIMES, 1 + costly.sum()))
    incumbent[:, 0] = INCUMBENT_GAPS

    def choose(chosen: Bools) -> Floats:
        cheap = blend_cheap(chosen)
        blended = (cheap[cells.channel, cells.regime] * errors[:, ~costly]).sum(axis=1)
        finalists = np.column_stack([blended, errors[:, costly]])
        second = _blender(cells, finalists, width, incumbent)(chosen & first)
        weights = np.empty((width, REGIMES, len(costly)))
        weights[..., ~costly], weights[..., costly] = cheap * second[..., :1], second[..., 1:]
        return weights

    return choose


def _chooser(
    recipe: Recipe, methods: Sequence[Method], rehearsal: Rehearsal, width: int, working: Bools
) -> Chooser:
    """Among the `working` candidates. The others get no weight."""
    cells = rehearsal.predictions
    errors = np.ascontiguousarray(rehearsal.truth[:, None] - cells.offsets_from_linear[:, working])
    costly = np.array([method.costly for method in methods])[working]
    standby = np.array([recipe.blends and method.standby for method in methods])
    priors = np.zeros((REGIMES, len(costly)))
    examples = len(np.unique(cells.gap[cells.regime == SUDDEN_MOVEMENT]))
    priors[SUDDEN_MOVEMENT] = standby[working] * STANDBY_GAPS / (1 + (examples / 20) ** 2)
    if not recipe.blends or len(costly) == 1 or not len(cells):
        choose = _picker(cells, errors, width)
    elif costly.any() and not costly.all():
        choose = _with_costly(rehearsal, costly, errors, width, priors)
    else:
        choose = _blender(cells, errors, width, priors)

    def among_all(chosen: Bools) -> Floats:
        weights = np.zeros((width, REGIMES, len(methods)))
        weights[..., working] = choose(chosen)
        return np.asarray(np.maximum(weights, STANDBY_SHARE * standby))

    return among_all


def _worth_their_time(
    chooser: Callable[[Bools], Chooser], rehearsal: Rehearsal, working: Bools, needed: Bools
) -> Bools:
    """Less each candidate without which no kind of gap, and no channel, fares much worse."""
    cells = rehearsal.predictions
    every = np.ones(len(cells), dtype=bool)

    def losses(among: Bools) -> tuple[Floats, Floats]:
        """By regime, then by channel; and the candidates' mean shares."""
        shares = shares_of(chooser(among)(every), cells, border=True)
        errors = np.abs(rehearsal.truth - np.einsum("nk,nk->n", shares, cells.offsets_from_linear))
        sums = [np.bincount(cells.regime, errors, REGIMES), np.bincount(cells.channel, errors)]
        return np.concatenate(sums), shares.mean(axis=0)

    least, shares = losses(working)
    allowed = least * (1 + np.where(np.arange(len(least)) < REGIMES, *NEGLIGIBLE))
    allowed += SLIGHT * least[:REGIMES].sum()  # a kind with a handful of gaps varies by chance
    for k in np.argsort(shares.round(6), kind="stable")[:-1]:
        fewer = working & (np.arange(len(working)) != k)
        if working[k] and not needed[k] and (losses(fewer)[0] <= allowed).all():
            working = fewer
    return working


def weigh(
    recipe: Recipe, methods: Sequence[Method], rehearsal: Rehearsal, width: int, sampled: bool
) -> tuple[Floats, Floats]:
    """The weights (channels × regimes × candidates), and cross-fitted shares for the rehearsal.

    If the record was `sampled`, each candidate kept must fill all of it, and has to earn that.
    """
    cells = rehearsal.predictions
    assignment = recipe.assignment()
    if assignment is not None:
        chosen = [
            assignment.get(kind, assignment[GapKind.BLOCK]) for kind in (*GapKind, GapKind.BLOCK)
        ]
        weights = np.tile(np.eye(len(methods))[chosen], (width, 1, 1))
        return weights, shares_of(weights, cells, border=False)
    working = np.array([not isinstance(fit, Exception) for fit in rehearsal.fits])
    chooser = partial(_chooser, recipe, methods, rehearsal, width)
    if sampled and recipe.blends and len(cells):
        standby = np.array([method.standby for method in methods])
        working = _worth_their_time(chooser, rehearsal, working, standby)
    among_all = chooser(working)
    shares = np.zeros_like(cells.offsets_from_linear)
    for fold in range(FOLDS):
        held = cells.fold == fold
        shares[held] = shares_of(among_all(~held), cells[held], border=True)
    return among_all(np.ones(len(cells), dtype=bool)), shares
