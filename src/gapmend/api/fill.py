"""`gapmend.fill`: fit a model to a record, and fill the record with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from gapmend.api.tuned import recipe_of
from gapmend.engine.chunked.chunk_sizes import is_large
from gapmend.engine.chunked.stitching import fill_in_chunks
from gapmend.engine.drift_check import checked_for_drift
from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.model import Model, fit_and_fill
from gapmend.engine.policy import Policy
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.runs import stacked, unstacked
from gapmend.inputs.site import SiteSource
from gapmend.methods.contract import Recipe
from gapmend.record.durations import span_of
from gapmend.record.record import Record
from gapmend.results.result import Result
from gapmend.support.errors import InputError


@dataclass(frozen=True)
class Request:
    """How to fill: everything but the data."""

    recipe: Recipe
    policy: Policy
    seed: int

    @classmethod
    def of(
        cls,
        method: str | Recipe,
        max_gap: object,
        edges: bool,
        level: float,
        seed: int,
        replace_suspects: bool,
    ) -> Self:
        if not isinstance(level, float | int | np.floating):
            raise InputError(f"The level must be a number such as 0.9, not {level!r}.")
        recipe = recipe_of(method)
        longest = None if max_gap is None else span_of(max_gap)
        return cls(recipe, Policy(longest, edges, float(level), replace_suspects), seed)

    def carry_out(self, parts: Sequence[Prepared]) -> list[Result]:
        """Fill one record, or several as runs of the same sensors."""
        shares = unstacked(self.fill(stacked(parts)), parts)
        return [Result(*each, self.policy, self.seed) for each in zip(parts, shares, strict=True)]

    @property
    def fitted(self) -> Model | None:
        """The model to fill with, if it is not to be fitted afresh."""
        return None

    def arranged(self, record: Record) -> tuple[Record, list[int]]:
        """The record as `fill` takes it, and where each of its channels came from."""
        return record, list(range(len(record.channels)))

    def fill(self, record: Record) -> FilledArrays:
        request = self.recipe, self.policy, self.seed
        if is_large(*record.values.shape) and not record.runs:
            return fill_in_chunks(record, request, self.fitted)
        if self.fitted is None:
            return fit_and_fill(record, *request)[1]
        model, warnings = checked_for_drift(self.fitted, record, self.policy)
        filled_arrays = model.fill(record, self.policy)
        return replace(filled_arrays, warnings=warnings + filled_arrays.warnings)


def fill(
    data: Any,
    method: str | Recipe = "auto",
    max_gap: object = None,
    edges: bool = False,
    level: float = 0.9,
    seed: int = 0,
    *,
    replace_suspects: bool = False,
    site: SiteSource = None,
    **reading: Any,
) -> Result:
    """Fill the gaps in a record, with a flag for every cell and an interval for every estimate.

    Args:
        data: A path (or a list of one logger's files, to be joined), a pandas or Polars table, a
            Series, or an array of steps, steps × channels, or steps × channels × runs.
        method: A method's name, a file from `gapmend tune`, or a configured method such as
            `gapmend.methods.RLFT(rank=5)`.
        max_gap: The longest gap to fill, as a count of steps or a duration such as `"6h"`.
            By default, the longest that can be rehearsed on this record.
        edges: Also fill gaps at either end, which are forecasts.
        level: The share of true values that the intervals should hold.
        seed: The same data and seed give the same result.
        replace_suspects: Replace spikes by estimates, rather than only flag them.
        site: A site file, or its keys as a dict.
        **reading: Any of `gapmend.read`'s options, such as `runs="event"` or `missing=-9999`.
    """
    request = Request.of(method, max_gap, edges, level, seed, replace_suspects)
    return request.carry_out([prepare(data, site, **reading)])[0]
