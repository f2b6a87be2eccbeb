"""Decide what to rehearse on a record."""

import numpy as np

from gapmend.record.gaps import GapKind, Gaps
from gapmend.record.masks import Outages
from gapmend.record.record import Record
from gapmend.rehearsal.trials import Plan
from gapmend.support.arrays import Floats, Ints

ENOUGH_GAPS = 30  # with fewer, gaps of other lengths are rehearsed too
LONGEST_ASSORTED = 256
LONGEST_ASSORTED_EDGE = 24
TWIN_ROWS = 2000


def same_sensor(record: Record, resolutions: Floats) -> Ints:
    """For each column, the first that is the same sensor in another unit (often itself)."""
    width = len(record.channels)
    changes = np.diff(record.values[:: max(len(record) // TWIN_ROWS, 1)], axis=0)
    seen = np.isfinite(changes).astype(np.float64)
    changes = np.nan_to_num(changes)
    squares = (changes**2).T @ seen + 1e-300  # [i, j]: of channel i, where j was read too
    unexplained = 1 - (changes.T @ changes) / squares * (changes.T @ changes) / squares.T
    rounding = (seen.T @ seen) * resolutions[:, None] ** 2 / 3 / squares
    alike = unexplained < np.minimum(rounding + rounding.T + 1e-9, 0.01)
    sensor = np.arange(width)
    for column, other in zip(*np.nonzero(np.tril(alike & (seen.T @ seen >= 8), -1)), strict=True):
        lost = ~record.known[:, [column, other]]
        # Where one often fails alone, the other is what fills it, and rehearsal must see that.
        if lost.all(axis=1).sum() >= 0.9 * lost.any(axis=1).sum():
            sensor[column] = min(sensor[column], sensor[other])
    return sensor


def plan_rehearsal(
    record: Record,
    wanted: Gaps,
    resolutions: Floats,
    seed: int,
    general: bool,
    sample: Record | None = None,
    elsewhere: Outages | None = None,
) -> Plan:
    """Imitate the `wanted` gaps and, for a model that will meet other data, all usual ones.

    They will be hidden in `sample`, if that is given. Outages from `elsewhere` are imitated too.
    """
    sample = sample or record
    width, rows = len(record.channels), int(np.diff(sample.bounds).max())
    longest = max(rows // 4, 1)
    tenth = max(rows // 10, 1)
    parts = [Outages.like(record, wanted[wanted.inner])] if wanted.inner.any() else []
    if general:
        parts.append(Outages.assorted(np.arange(width), width, min(tenth, LONGEST_ASSORTED)))
    elif len(wanted) and wanted.inner.sum() < ENOUGH_GAPS:
        reach = min(int(wanted.length.max()), longest)
        parts.append(Outages.assorted(np.unique(wanted.channel), width, reach))
    edges = [Outages.like(record, wanted[~wanted.inner])] if not wanted.inner.all() else []
    if general:
        edges.append(Outages.assorted(np.arange(width), width, min(tenth, LONGEST_ASSORTED_EDGE)))
    if elsewhere:
        at_edge = elsewhere.kind == GapKind.EDGE
        parts.append(elsewhere[~at_edge] or Outages.assorted(np.arange(width), width, 1))
        edges += filter(None, [elsewhere[at_edge]])
    return Plan(
        inner=Outages.joined(parts, longest),
        edge=Outages.joined(edges, longest) if edges else None,
        sensor=same_sensor(sample, resolutions),
        seed=seed,
        general=general,
        sampled=not general and (elsewhere is not None or len(record) > 2 * len(sample)),
    )
