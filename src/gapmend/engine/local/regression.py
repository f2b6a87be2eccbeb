"""Many small regressions of a channel on its drivers, each blind to one gap of a window.

The drivers are the calendar, the neighbours and their recent averages. The fits differ in which
they use, in how far off they learn, in their ridge, and in fitting levels or changes.
"""

import numpy as np

from gapmend.engine.local.window import GapWindow, likeness_to
from gapmend.support.arrays import TINY, Bools, Floats, Ints
from gapmend.support.compute import kernel

AVERAGES = np.array([2.0, 8.0, 32.0, 128.0])  # steps
MOST_AVERAGES = 10
MEMORIES = np.array([0.7, 3.0, 20.0])  # blocks
RIDGES = np.array([2e-4, 0.03])


def drivers_and_target(window: GapWindow, neighbours: Ints) -> tuple[Floats, Ints]:
    """Blocks × rows × (drivers, target), and how many drivers each of the nested sets has."""
    rows, lag = window.rows.ravel(), window.lag
    known, target = window.known.ravel(), window.target.ravel()
    now = window.channels.lines[rows[:, None], neighbours]
    now = now - now[0]
    averages = _running_averages(now, 1 - np.exp(-1 / AVERAGES))
    read = np.flatnonzero(known[lag:] & known[:-lag])[:: lag // 2 + 1]
    likeness = likeness_to(target[read + lag] - target[read], averages[read + lag] - averages[read])
    chosen = np.argsort(-likeness.round(9), kind="stable")[:MOST_AVERAGES]
    calendar = window.calendar.reshape(len(rows), -1)
    series = np.column_stack([calendar, now, averages[:, chosen], target - target[known].mean()])
    sets = np.cumsum([calendar.shape[1], len(neighbours[:1]), len(neighbours[1:]), len(chosen)])
    return series.reshape(*window.rows.shape, -1), np.unique([0, 1, *sets])


def residual_weights(
    window: GapWindow, series: Floats, known: Bools, blocks: Ints, counts: Ints
) -> Floats:
    """Blocks × series × fits, which turn `series` into the residual of fits without that gap.

    The first half of the fits are to levels, and the second to changes.
    """
    apart, lag = np.arange(len(series)) - blocks[:, None], window.lag
    seen = (apart < 0) * window.sides[0] | (apart > 0) * window.sides[1]
    nearness = seen[:, None] * np.exp(-np.abs(apart)[:, None] / MEMORIES[:, None])
    changes = series[:, lag:] - series[:, :-lag], known[:, lag:] & known[:, :-lag]
    found, least = [], np.zeros(1)
    for rows, used in ((series, known), changes):
        usual = _mean_squares(rows, rows is series)[:, :-1]
        # A driver is shrunk by how far it moves in the gap too, which limits extrapolation.
        scales = np.maximum(usual.mean(axis=0), usual[blocks]) + least + TINY
        least = scales / 10  # a cycle as long as the lag has no changes, and must get no slope
        weighted = np.dstack([rows * used[..., None], used])
        grams = weighted.mT @ weighted
        means = grams[:, -2, -2:] / np.maximum(grams[:, -1, -1:], 1)
        power = np.maximum(means[:, 0] - means[:, 1] ** 2, 0)
        # One wild block must not settle the fit.
        tempered = (power + np.median(power) + 1e-9 * power.max() + TINY) ** -0.5
        weights = nearness * (tempered / tempered.max())
        weights[0, :, window.own] = tempered[window.own] / tempered.max()  # beside the real gap
        moments = np.tensordot(weights, grams, 1)
        moments /= np.maximum(moments[..., -1:, -1:], TINY)
        if rows is series:
            moments -= moments[..., -1:] * moments[..., -1:, :]
        found.append(_nested_ridges(moments, scales, RIDGES, counts))
    slopes = np.concatenate(found, axis=2)
    return np.concatenate([-slopes, np.ones_like(slopes[:, :1])], axis=1)


def _mean_squares(rows: Floats, centred: bool) -> Floats:
    rows = rows - rows.mean(axis=1, keepdims=True) if centred else rows
    return np.asarray(np.einsum("btk,btk->bk", rows, rows) / rows.shape[1])


@kernel
def _running_averages(series: Floats, rates: Floats) -> Floats:
    """Rows × (channels · rates): exponential averages, from 0."""
    averages = np.zeros((len(series), series.shape[1] * len(rates)))
    for t in range(1, len(series)):
        for i in range(series.shape[1]):
            for k in range(len(rates)):
                last = averages[t - 1, i * len(rates) + k]
                averages[t, i * len(rates) + k] = last + rates[k] * (series[t, i] - last)
    return averages


@kernel
def _nested_ridges(moments: Floats, scales: Floats, ridges: Floats, counts: Ints) -> Floats:
    """Blocks × drivers × fits: slopes on the first `counts` drivers, for each memory and ridge.

    `moments` are blocks × memories × (drivers, target, 1)². One Cholesky factor serves all counts.
    """
    size = scales.shape[1]
    slopes = np.zeros((len(moments), size, moments.shape[1] * len(ridges) * len(counts)))
    factor, solved = np.zeros((size + 1, size)), np.zeros(size)
    for block in range(len(moments)):
        fit = 0
        for memory in range(moments.shape[1]):
            for ridge in ridges:
                for i in range(size + 1):
                    for j in range(min(i + 1, size)):
                        rest = moments[block, memory, i, j]
                        for k in range(j):
                            rest -= factor[i, k] * factor[j, k]
                        if i == j:
                            factor[i, j] = np.sqrt(max(rest, 0) + ridge * scales[block, j])
                        else:
                            factor[i, j] = rest / factor[j, j]
                for count in counts:
                    solved[:] = factor[size]
                    for i in range(count - 1, -1, -1):
                        slopes[block, i, fit] = slope = solved[i] / factor[i, i]
                        for k in range(i):
                            solved[k] -= factor[i, k] * slope
                    fit += 1
    return slopes
