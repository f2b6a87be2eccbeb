"""Random realisations of the gaps. A mean fill loses energy; these keep it."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from gapmend.engine.estimates import Estimates
from gapmend.engine.limits import limit_gaps
from gapmend.record.gaps import Gaps, places_in
from gapmend.rehearsal.blend import Blend
from gapmend.screening.cleaning import Cleaned
from gapmend.support.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Sampler:
    """Draws around the estimates `found`, of which the cells `written` are in `values`."""

    cleaned: Cleaned
    found: Estimates
    written: Bools
    values: Floats
    blend: Blend
    columns: Ints
    level: float

    def __call__(self, count: int, seed: int) -> list[Floats]:
        """`count` completed copies of the values.

        Their spread is that of the intervals. The model with the largest share supplies their
        roughness; where none can, they are random walks.
        """
        rng, found = np.random.default_rng([seed, 2]), self.found
        rows, channels = found.gaps.cells
        place = places_in(self.columns, channels)
        modelled = place >= 0
        # Random numbers are dealt out in an order that is not that of the record's columns.
        gaps = found.gaps
        order = np.lexsort((gaps.stop, gaps.start, places_in(self.columns, gaps.channel)))
        record = self.cleaned.record.select(self.columns)
        deviations = self.blend.deviations(record, count, rng, standard=True)
        reach = np.array([found.value - found.lower, found.upper - found.value])
        sigmas = reach / NormalDist().inv_cdf((1 + self.level) / 2)
        draws = []
        for number in range(count):
            standard = np.empty(len(rows))
            standard[gaps.cells_of(order)] = _standard_bridges(gaps[order], rng)
            if deviations is not None:
                standard[modelled] = deviations[number][rows[modelled], place[modelled]]
            numbers = np.tile(found.value + standard * np.where(standard < 0, *sigmas), (3, 1))
            value = limit_gaps(self.cleaned, found.gaps, numbers, found.stepped)[0]
            draws.append(self.values.copy())
            draws[-1][rows[self.written], channels[self.written]] = value[self.written]
        return draws


def _standard_bridges(gaps: Gaps, rng: np.random.Generator) -> Floats:
    """Brownian bridges through the gaps, scaled to unit variance at every cell."""
    steps = rng.standard_normal(len(gaps.owner))
    totals = gaps.total(steps)
    walk = np.cumsum(steps) - (np.cumsum(totals) - totals)[gaps.owner]
    place = gaps.cells[0] + 1 - gaps.start[gaps.owner]
    share = place / (gaps.length[gaps.owner] + 1)
    end = (totals + rng.standard_normal(len(gaps)))[gaps.owner]
    return np.asarray((walk - share * end) / np.sqrt(place * (1 - share)))
