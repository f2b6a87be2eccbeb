"""Random realisations of the gaps. A mean fill loses energy; these keep it."""

from dataclasses import dataclass, replace
from statistics import NormalDist

import numpy as np

from gapmend.engine.estimates import Estimates, hold_to_limits
from gapmend.record.gaps import Gaps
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

        The model with the largest share supplies the deviations. Where none can, they are random
        walks as wide as the intervals.
        """
        rng, found = np.random.default_rng([seed, 2]), self.found
        rows, channels = found.gaps.cells
        modelled = np.isin(channels, self.columns)
        place = rows[modelled], np.searchsorted(self.columns, channels[modelled])
        deviations = self.blend.deviations(self.cleaned.record.select(self.columns), count, rng)
        sigma = (found.upper - found.lower) / 2 / NormalDist().inv_cdf((1 + self.level) / 2)
        draws = []
        for number in range(count):
            deviation = sigma * _standard_bridges(found.gaps, rng)
            if deviations is not None:
                deviation[modelled] = deviations[number][place]
            value = found.value + deviation
            hold_to_limits(
                self.cleaned, replace(found, value=value, lower=value * 1, upper=value * 1)
            )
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
