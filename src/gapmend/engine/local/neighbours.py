"""Is each neighbour behaving in a gap? It is set against the calendar and the other neighbours."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gapmend.engine.local.window import GapWindow
from gapmend.support.arrays import TINY, Floats, Ints

UNUSUAL = 2.5  # times what is usual
FEWEST_BLOCKS = 4
UNMATCHED = 1.15  # times the greatest excursion in the blocks around, if there are enough to tell
ENOUGH_BLOCKS = 10
ENOUGH_ROWS = 24  # to judge roughness by; in fewer it varies more by chance
CALM_SPELL = 2.0  # times smoother than the blocks around, which is only the weather


@dataclass(frozen=True)
class OddNeighbour:
    """The neighbour that behaves least as it does in the blocks around."""

    column: int
    size: float  # times what is usual
    is_fault: bool  # no real movement looks like this
    uneven: bool = False  # it is far smoother or rougher, which leaves no sign in how a gap closes
    strays: bool = False  # the closest neighbour, whichever this is, goes far off and comes back

    @classmethod
    def of(cls, window: GapWindow, neighbours: Ints) -> Self | None:
        channels = window.channels.record.channels
        neighbours = neighbours[[channels[k].kind != "status" for k in neighbours]]
        span, own = slice(window.inside.start - 1, window.inside.stop + 1), window.own
        others = np.flatnonzero(window.usable(neighbours)[:, span].mean(axis=1) > 0.9)
        others = others[others != own]
        if not len(neighbours) or len(others) < FEWEST_BLOCKS:
            return None
        # Between a jump away and a jump back, it may have read something else altogether.
        steps = window.channels.stepped[window.rows[:, span, None], neighbours].sum(axis=1)
        if (twice := (steps[own] > 1) & (steps[others] < 2).all(axis=0)).any():
            return cls(int(neighbours[twice][0]), np.inf, True)
        lines = window.channels.lines[window.rows[:, span, None], neighbours]
        if (derived := _derived(lines[own, 1:-1], lines[others, 1:-1])) is not None:
            return cls(int(neighbours[derived]), np.inf, True)
        series = np.dstack([lines, window.calendar[:, span, 1:]])
        fast, _ = _unexplained(series, 1, others, len(neighbours))
        slow, explained = _unexplained(series, window.lag, others, len(neighbours))
        jumps, spreads = np.abs(np.diff(fast, axis=1)), slow[:, 1:-1].std(axis=1)
        finest = window.channels.resolutions[neighbours]
        most = np.array([jumps.max(axis=1), np.abs(slow).max(axis=1)])
        abrupt, far = most[:, own] / (np.quantile(most[:, others], 0.85, axis=1) + finest + TINY)
        still = (spreads[others].min(axis=0) - finest) / (spreads[own] + TINY)
        smooth, rough = _textures(window, neighbours, lines, others)
        sizes = np.max([abrupt, far, still, smooth, rough], axis=0)
        k = int(sizes.round(6).argmax())
        # A real event dies away. It does not end with a jump back to where it began.
        off, at = np.abs(fast[own, :, k]), int(jumps[own, :, k].argmax())
        snaps_back = abrupt[k] > UNUSUAL and off[at + 1] < off[at] / 2
        outvoted = far[k] > UNUSUAL and explained[k] > 0.8 and len(neighbours) > 2
        is_fault = snaps_back or outvoted or max(still[k], smooth[k]) > UNUSUAL
        uneven, strays = max(smooth[k], rough[k]) > UNUSUAL, _strays(slow[..., 0], own, others)
        return cls(int(neighbours[k]), float(sizes[k]), bool(is_fault), bool(uneven), strays)


def _textures(window: GapWindow, neighbours: Ints, lines: Floats, others: Ints) -> Floats:
    """How far smoother each neighbour is than in any other block, and how far rougher; else 0.

    The first is a sensor under snow, or a gap that someone has drawn a line across. The second is
    a loose contact.
    """
    record, rows = window.channels.record, window.rows[window.own, window.inside]
    kinks = np.median(np.abs(np.diff(lines, 2, axis=1)), axis=1)
    kinks += window.channels.resolutions[neighbours] + TINY
    own, around = np.log(kinks[window.own]), np.log(kinks[others])
    logs = np.array([around.min(axis=0) - own - np.log(CALM_SPELL), own - around.max(axis=0)])
    ratios = np.exp(np.minimum(logs, 20) * min(np.sqrt(len(rows) / ENOUGH_ROWS), 1))
    judged = record.known[np.ix_(rows, neighbours)].mean(axis=0) > 0.8  # our own lines are smooth
    judged &= [record.channels[k].kind != "rain" for k in neighbours]
    return np.where(judged & (ratios > UNUSUAL), ratios, 0)


def _strays(series: Floats, own: int, others: Ints) -> bool:
    """Whether it goes further from the line between the gap's ends than in any other block.

    A fault that passes within the gap looks so, and leaves no sign in how the gap closes.
    """
    line = series[:, -1:] * np.linspace(0, 1, series.shape[1])  # each block starts at 0
    furthest = np.abs(series - line).max(axis=1)
    return len(others) >= ENOUGH_BLOCKS and bool(furthest[own] > UNMATCHED * furthest[others].max())


def _derived(inside: Floats, around: Floats) -> int | None:
    """A neighbour that is a formula of the others in the gap alone, as an AVERAGE of the rest is,
    or a channel whose cable was swapped.

    Of those in the formula it is the first, which is most like the lost channel.
    """
    rows, count = inside.shape
    changes = np.diff(np.concatenate([inside[None], around]), axis=1)
    sizes = np.sqrt(np.mean(changes**2, axis=1, keepdims=True))
    if count < 2 or rows < 4 * count or not sizes.all():
        return None
    changes, sizes = changes / sizes[0], sizes[:, 0] / sizes[0]
    formula = np.linalg.eigh(changes[0].T @ changes[0])[1][:, 0]
    # How far each block is from that formula, beside the size of its terms.
    powers = np.mean((changes @ formula) ** 2, axis=1) / (sizes**2 @ formula**2)
    if max(powers[0], 1e-12) * UNUSUAL**4 > powers[1:].min():
        return None
    formula = np.abs(formula)
    return int(np.argmax(formula > formula.max() / 4))


def _unexplained(series: Floats, lag: int, blocks: Ints, count: int) -> tuple[Floats, Floats]:
    """The first `count` series less what the rest explain of their changes in `blocks`; and R²."""
    changes = (series[blocks, lag:] - series[blocks, :-lag]).reshape(-1, series.shape[2])
    sizes = np.sqrt(np.mean(changes**2, axis=0) + 1e-6 * series[blocks].var(axis=1).mean(axis=0))
    scales = 1 / np.where(sizes > 0, sizes, np.inf)
    changes = changes * scales
    precision = np.linalg.inv(changes.T @ changes / len(changes) + 1e-3 * np.eye(len(sizes)))
    own = np.diag(precision)[:count]
    weights = precision[:, :count] / own * scales[:, None] * sizes[:count]
    np.fill_diagonal(weights, 1)
    return (series - series[:, :1]) @ weights, 1 - 1 / own
