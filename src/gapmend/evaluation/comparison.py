"""`gapmend.evaluate`: run every cell of a design, and gather the scores."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, Self

import pandas as pd

from gapmend.engine.scoring_sample import ScoringSample
from gapmend.evaluation.cell import CellScores, Task, scored_cells
from gapmend.evaluation.checkpoint import Checkpoint
from gapmend.evaluation.design import USUAL_METHODS, Design, Loss
from gapmend.evaluation.holdout import HoldoutSampler
from gapmend.evaluation.ranking import Advice, recommend
from gapmend.inputs.prepared import Prepared, prepare
from gapmend.inputs.site import SiteSource
from gapmend.io.options import check_keywords
from gapmend.record.codes import warnings_in
from gapmend.support import progress
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError
from gapmend.support.workers import cluster


@dataclass(frozen=True, eq=False)
class Evaluation:
    prepared: Prepared
    design: Design
    sample: ScoringSample
    sampler: HoldoutSampler  # of the sample
    outcomes: dict[tuple[str, Loss], CellScores]
    resumed: int  # the cells that came from the journal

    @classmethod
    def of(
        cls,
        prepared: Prepared,
        design: Design,
        journal: str | PathLike[str] | None = None,
        scheduler: str | None = None,
        whole: bool = False,
    ) -> Self:
        prepared = prepared.main_clock
        record, longest = prepared.with_covariates, max(p.steps or 0 for p in design.patterns)
        sample = ScoringSample.whole(record) if whole else ScoringSample.spread(record, longest)
        sampler, kept = HoldoutSampler.of(sample.record), Checkpoint(journal)
        cells = [(method, loss) for loss in design.losses for method in design.recipes]
        trials = (_trial(sampler, design, loss) for loss in design.losses)
        outcomes = {}
        with cluster(scheduler) as workers, progress.task("Comparing", len(cells)) as advance:
            for cell, outcome in zip(cells, kept.run(sampler.record, trials, workers), strict=True):
                outcomes[cell] = outcome
                advance()
        if all(outcome.failure for outcome in outcomes.values()):
            raise InputError(f"Every method failed. {next(iter(outcomes.values())).failure}")
        return cls(prepared, design, sample, sampler, outcomes, kept.resumed)

    @cached_property
    def by_kind(self) -> pd.DataFrame:
        """The scores for each kind of gap, and for `all` together. A failure has one row."""
        rows = [
            {
                "method": method,
                "pattern": str(loss.pattern),
                "rate": loss.rate,
                "repeat": loss.repeat,
            }
            | row
            | {"failure": outcome.failure}
            for (method, loss), outcome in self.outcomes.items()
            for row in outcome.scores or [{"kind": "all"}]
        ]
        table = pd.DataFrame(rows).astype({"cells": "Int64"})
        first = ["method", "pattern", "rate", "repeat", "channel", "unit", "kind"]
        return table[[*first, *table.columns.drop([*first, "failure"]), "failure"]]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each method, pattern, rate, repeat and channel."""
        table = self.by_kind
        return table[table["kind"] == "all"].drop(columns="kind").reset_index(drop=True)

    @cached_property
    def advice(self) -> list[Advice]:
        return recommend(self.by_kind)

    @property
    def warnings(self) -> list[str]:
        failures = Counter(
            (method, each.failure) for (method, _), each in self.outcomes.items() if each.failure
        )
        trials = len(self.design.losses)
        return [
            *filter(None, [self.sample.note]),
            *warnings_in(self.prepared.findings),
            *(
                f"{method} failed in {count} of {trials} trials, and is not recommended: {why}"
                for (method, why), count in failures.items()
            ),
        ]


def _trial(sampler: HoldoutSampler, design: Design, loss: Loss) -> tuple[Bools, list[Task]]:
    hidden = loss.hidden(sampler, design.seed)
    if not scored_cells(sampler.record, hidden).any():
        raise InputError(
            f"Pattern {loss.pattern} at a rate of {loss.rate:g} hides no reading of "
            "this record. Raise the rate."
        )
    return hidden, [design.task(method, loss) for method in design.recipes]


def evaluate(
    data: Any,
    methods: Any = USUAL_METHODS,
    patterns: Any = "like",
    rates: Any = 0.1,
    repeats: int = 3,
    seed: int = 0,
    *,
    level: float = 0.9,
    raw: bool = False,
    whole: bool = False,
    journal: str | PathLike[str] | None = None,
    scheduler: str | None = None,
    site: SiteSource = None,
    covariates: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Hide known readings, fill them with each method, and score the fills.

    Args:
        data: As for `gapmend.fill`.
        methods: Names or configured methods, or a dict of them by the names that the table should
            use. `linear` and `mean` are always added.
        patterns: Any of like, random, block, blackout, periodic, seasonal, trend and extremes.
            `block:48` sets a length in steps.
        rates: The shares of the readings to hide.
        repeats: How many different sets of readings to hide for each pattern and rate.
        seed: The same seed hides the same readings.
        level: The share of true values that the intervals should hold.
        raw: Score a single model's own fill, with no rehearsal, intervals or fallback.
        whole: Score all of a record of over a million cells, and not a sample of it.
        journal: A file that keeps finished trials, so that an interrupted run resumes.
        scheduler: The address of a Dask scheduler, whose workers then run the cells.
        site: A site file, or its keys as a dict.
        covariates: Other files or tables of the site, as for `gapmend.fill`.
        **reading: Any of `gapmend.read`'s options.

    Returns:
        A row for each method, pattern, rate, repeat and channel. `attrs["recommended"]` holds the
        best method for each kind of gap, and `attrs["warnings"]` what the command would warn of.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> scores = gapmend.evaluate(readings, "pchip", patterns="block", repeats=1)
        >>> sorted(set(scores["method"]))
        ['linear', 'mean', 'pchip']
    """
    check_keywords(evaluate, reading)
    design = Design.of(methods, patterns, rates, repeats, seed, level, raw)
    prepared = prepare(data, site, covariates, **reading)
    found = Evaluation.of(prepared, design, journal, scheduler, whole)
    found.scores.attrs["recommended"] = {each.kind: each.method for each in found.advice}
    found.scores.attrs["warnings"] = found.warnings
    return found.scores
