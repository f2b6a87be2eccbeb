"""Fit once on a sample of the whole record, then follow slow change by refitting in windows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import Opener, excerpt
from gapmend.engine.chunked.scan import Scan
from gapmend.engine.model import Model
from gapmend.engine.request import Request
from gapmend.methods.contract import Method
from gapmend.record.record import Record
from gapmend.rehearsal.sampling import Landmarks, sample_of
from gapmend.screening.cleaning import clean
from gapmend.support.arrays import Floats
from gapmend.support.errors import FitError

REFIT_CHUNKS = 4


@dataclass(frozen=True)
class RefittableModel:
    """A model, and what it takes to fit its members again. Weights and intervals stay."""

    model: Model
    methods: tuple[Method, ...] = ()  # none for a saved model, which is never refitted
    coverage: Floats | None = None  # the share of each modelled channel that was read

    @classmethod
    def of(cls, whole: Record, scan: Scan, request: Request) -> Self:
        longest = int(scan.outages.length.max(initial=1))
        sample = _sample(whole, longest, scan.landmarks(0, len(whole)))
        model = request.model(sample, scan.outages)
        if request.saved or not model.members:
            return cls(model)
        seen = clean(sample).record.select(model.columns)
        methods = [each for each in model.recipe.candidates(seen) if each.label in model.members]
        return cls(model, tuple(methods), seen.known.mean(axis=0))

    @property
    def followers(self) -> list[Method]:
        """The members that can be brought up to date cheaply."""
        return [
            method
            for method in self.methods
            if not method.costly and type(method).refit is not Method.refit
        ]

    def refitted_on(self, source: Opener, window: tuple[int, int, Landmarks]) -> Self:
        """Refitted on a sample of these rows, unless they show too little of some channel."""
        (start, stop, landmarks), whole = window, source()
        rows = replace(whole.window(start, stop), rulings=whole.rulings_on(np.arange(start, stop)))
        cleaned, columns = clean(_sample(rows, 1, landmarks)), self.model.columns
        seen = cleaned.record.select(columns)
        lacking = self.coverage is None or (2 * seen.known.mean(axis=0) < self.coverage).any()
        if lacking or not np.isin(columns, cleaned.modelled).all():
            return self
        try:
            return replace(self, model=self._refitted(self.followers, seen))
        except FitError:
            return self

    def for_chunk(self, chunk: Record) -> Model:
        """The model, with any member that cannot carry over fitted to the chunk."""
        bound = [each for each in self.methods if not self.model.members[each.label].portable]
        if not bound:
            return self.model
        return self._refitted(bound, clean(chunk).record.select(self.model.columns))

    def _refitted(self, methods: list[Method], seen: Record) -> Model:
        model, members = self.model, self.model.members
        fits = {m.label: m.refit(members[m.label], seen, None, model.seed) for m in methods}
        return replace(model, blend=replace(model.blend, members=members | fits))


def _sample(record: Record, longest_gap: int, landmarks: Landmarks) -> Record:
    sample = sample_of(record, longest_gap, landmarks)
    return excerpt(sample, 0, len(sample))
