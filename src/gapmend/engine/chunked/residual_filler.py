"""Fill a chunk's share of the long gaps, from their trends and what the members make of it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gapmend.engine.chunked.coarse_trend import Fills, GapPart
from gapmend.engine.model import Model
from gapmend.methods.contract import Estimate
from gapmend.record.codes import Code, Finding
from gapmend.record.gaps import GapKind
from gapmend.record.record import Record
from gapmend.rehearsal.blend import SCORES
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Floats, Ints

SKILFUL = 0.9  # of a line's or the mean's rehearsed error; fills that do worse add no detail
LEAST_SHARE = 0.005


@dataclass
class ResidualFiller:
    """Rows are counted in the `window`. Its rows `heard` make the record `live`."""

    model: Model
    window: Record
    live: Record
    heard: Ints
    level: float
    draws: tuple[int, int]  # how many, and their seed
    findings: list[Finding] = field(default_factory=list)
    _fills: dict[str, Estimate] = field(default_factory=dict)

    def numbers(self, part: GapPart, column: int, kind: str) -> Floats:
        """(value, lower, upper, then each draw) × the stretch's rows."""
        modelled = np.flatnonzero(self.model.columns == column)
        fills = []
        if len(modelled) and part.trend.channel.kind == "level" and kind != "blackout":
            fills = self._predictions(part, int(modelled[0]))
        numbers = part.numbers(fills, self.level)
        deviations = [None] * self.draws[0]
        if deviations and len(modelled) and self._deviations is not None:
            deviations = list(self._deviations[:, :, modelled[0]])
        drawn = [part.draw(k, numbers[0], each) for k, each in enumerate(deviations)]
        return np.vstack([numbers, *drawn])

    def _predictions(self, part: GapPart, place: int) -> Fills:
        blend = self.model.blend
        scores = dict(zip(SCORES, blend.scores[place, GapKind.BLOCK].tolist(), strict=True))
        if not scores["error"] < SKILFUL * min(scores["linear_error"], scores["mean_error"]):
            return []
        fills = []
        for label, share in zip(blend.members, blend.weights[place, GapKind.BLOCK], strict=True):
            if share > LEAST_SHARE:
                fill = self._fill(label, place)
                if part.strays(fill.mean):
                    message = (
                        "In part of a long gap only the slow trend was filled, because "
                        f"{label} gave implausible values."
                    )
                    ends, name = part.rows[[0, -1]].tolist(), part.trend.channel.name
                    self.findings.append(
                        Finding(Code.METHOD_FAILED, message, part.trend.between, name, *ends)
                    )
                    return []
                fills.append((float(share), fill))
        return fills

    def _fill(self, label: str, place: int) -> Estimate:
        """A member's fill of one channel; NaN in the rows that are not heard."""
        seen = clean(self.live).record.select(self.model.columns)
        if label not in self._fills:
            self._fills[label] = self.model.members[label].fill(seen, variance=True)
        fill, known = self._fills[label], seen.known[:, place]
        mean, variance = np.full((2, len(self.window)), np.nan)
        mean[self.heard] = np.where(known, seen.values[:, place], fill.mean[:, place])
        if fill.variance is None:
            return Estimate(mean)
        variance[self.heard] = np.where(known, np.nan, fill.variance[:, place])
        return Estimate(mean, variance)

    @cached_property
    def _deviations(self) -> Floats | None:
        count, seed = self.draws
        seen = clean(self.window).record.select(self.model.columns)
        return self.model.blend.deviations(seen, count, np.random.default_rng([seed, 3]))
