"""`gapmend.tune`: search a method's settings by cross-validation over blocks of time."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from math import inf, isfinite
from os import PathLike
from time import monotonic
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend import __version__
from gapmend.evaluation.cell import Task
from gapmend.evaluation.checkpoint import Checkpoint
from gapmend.evaluation.design import describe
from gapmend.evaluation.holdout import HoldoutSampler
from gapmend.evaluation.ranking import pooled
from gapmend.evaluation.search import Search, split
from gapmend.inputs.prepared import prepare
from gapmend.inputs.site import SiteSource
from gapmend.io.atomic import save_whole
from gapmend.io.options import check_keywords
from gapmend.methods.contract import Recipe
from gapmend.record.record import Record
from gapmend.support import progress
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError, import_extra
from gapmend.support.text import aligned, counted

SHOWN = 10


@dataclass
class _Judge:
    """Scores settings on the folds of a record from which the test cells are already gone."""

    record: Record
    folds: list[Bools]
    search: Search
    checkpoint: Checkpoint
    deadline: float
    tried: dict[str, dict[str, Any]] = field(default_factory=dict)

    def __call__(self, settings: dict[str, Any]) -> float:
        """The mean over the folds of the error over linear's; infinite for a failure."""
        key = repr(settings)
        if key not in self.tried:
            errors, failure = [], ""
            try:
                recipe = self.search.recipe(settings)
                for hidden in self.folds:
                    if len(self.tried) > 1 and monotonic() > self.deadline:
                        return inf
                    errors.append(_error(self.record, hidden, recipe, self.search, self.checkpoint))
            except InputError as error:
                errors, failure = [np.nan] * len(self.folds), str(error)
            scores = {"relative_mae": np.mean(errors), "sd": np.std(errors, ddof=1)}
            self.tried[key] = {"settings": settings, **scores, "failure": failure}
        return inf if self.tried[key]["failure"] else float(self.tried[key]["relative_mae"])


def _error(
    record: Record, hidden: Bools, recipe: Recipe, search: Search, checkpoint: Checkpoint
) -> float:
    (outcome,) = checkpoint.run(record, [(hidden, [Task(recipe, search.design.seed, raw=True)])])
    if outcome.failure:
        raise InputError(outcome.failure)
    scores = pd.DataFrame(outcome.scores).assign(failure="")
    return float(pooled(scores, ["kind"]).set_index("kind")["relative_mae"]["all"])


def _sample(judge: _Judge, search: Search) -> None:
    """Optuna's tree of Parzen estimators, over each setting's position in its list of values."""
    optuna = import_extra("optuna", "tune")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=search.design.seed % 2**32))
    most = min(search.trials or search.size, search.size)
    with progress.task("Searching", most) as advance:
        # The sampler may keep returning to settings that it has tried, which cost nothing.
        for _ in range(20 * most):
            before = len(judge.tried)
            if before > most or (before > 1 and monotonic() > judge.deadline):
                break
            trial = study.ask()
            settings = {
                name: values[trial.suggest_int(name, 0, len(values) - 1)]
                for name, values in search.space.items()
            }
            study.tell(trial, judge(settings))
            if len(judge.tried) > before:
                advance()


@dataclass(frozen=True, eq=False, repr=False)
class Tuning:
    """The settings that did best. Errors are mean absolute ones, over linear interpolation's."""

    method: Recipe  # for `gapmend.fill` and `gapmend.evaluate`
    trials: pd.DataFrame  # settings, relative_mae, sd (over the folds), failure; the best first
    test: dict[str, float]  # of the `chosen` and the `starting` settings, on unseen readings
    search: Search

    @classmethod
    def of(cls, record: Record, search: Search, journal: str | PathLike[str] | None = None) -> Self:
        deadline, kept = monotonic() + (search.seconds or inf), Checkpoint(journal)
        sampler = HoldoutSampler.of(record)
        folds, test = split(sampler, search)
        judge = _Judge(sampler.record.without(test), folds, search, kept, deadline)
        judge({})
        if search.sampled:
            _sample(judge, search)
        else:
            with progress.task("Searching", search.size) as advance:
                for values in product(*search.space.values()):
                    judge(dict(zip(search.space, values, strict=True)))
                    advance()
        trials = pd.DataFrame(judge.tried.values())
        if (trials["failure"][1:] != "").all():
            raise InputError(f"None of the settings could be used. {trials['failure'][1]}")
        trials = trials.sort_values("relative_mae", kind="stable", ignore_index=True)
        chosen, scores = search.recipe(trials["settings"][0]), {}
        for name, recipe in (("chosen", chosen), ("starting", search.base)):
            try:
                scores[name] = _error(sampler.record, test, recipe, search, kept)
            except InputError:
                scores[name] = np.nan
        return cls(chosen, trials, scores, search)

    def save(self, path: str | PathLike[str], overwrite: bool = False) -> None:
        """Write a file to give as the `method` of `fill`, `fit` or `evaluate`."""
        loss = self.search.design.losses[0]
        told = {
            "version": __version__,
            "method": self.method.name,
            "settings": self.method.model_dump(mode="json", exclude_unset=True, exclude={"device"}),
            "hidden": {"pattern": str(loss.pattern), "rate": loss.rate, "folds": self.search.folds},
            "seed": self.search.design.seed,
            "test": {name: each if isfinite(each) else None for name, each in self.test.items()},
            "trials": json.loads(self.trials.to_json(orient="records")),
        }
        save_whole(path, (json.dumps(told, indent=2) + "\n").encode(), overwrite)

    def __repr__(self) -> str:
        failed = self.trials["failure"] != ""
        rows = [
            [_settings_text(row.settings), f"{row.relative_mae:.3f} ± {row.sd:.3f}"]
            for row in self.trials[~failed].head(SHOWN).itertuples()
        ]
        chosen, starting = (
            f"{each:.3f}" if isfinite(each) else "a failure" for each in self.test.values()
        )
        lines = [
            f"Tried {counted(len(self.trials), 'setting')} on {self.search.folds} folds.",
            *aligned([["settings", "error over linear"], *rows]),
            *(
                f"{counted(int(n), 'setting')} failed: {why}"
                for why, n in _causes(self.trials[failed])
            ),
            f"\nChosen: {describe(self.method)}",
            f"On test readings that the search never saw: {chosen}, against {starting} as it was.",
        ]
        return "\n".join(lines)


def _settings_text(settings: Any) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items()) or "as it was"


def _causes(failed: pd.DataFrame) -> Iterable[tuple[Any, int]]:
    return failed["failure"].value_counts().head(3).items()


def tune(
    data: Any,
    method: Any,
    space: Mapping[str, Any] | None = None,
    *,
    pattern: str = "like",
    loss: float = 0.2,
    folds: int = 3,
    budget: object = None,
    trials: int | None = None,
    seed: int = 0,
    journal: str | PathLike[str] | None = None,
    site: SiteSource = None,
    covariates: Any = None,
    **reading: Any,
) -> Tuning:
    """Search a method's settings, and test the best on readings that the search never saw.

    Args:
        data: As for `gapmend.fill`.
        method: A name, or a configured method whose settings hold unless they are searched.
        space: The values to try for each setting. By default, the method's own space.
        pattern: How to hide readings, as for `gapmend.evaluate`.
        loss: The share of the readings to hide. The folds and the test divide them.
        folds: The number of sets of hidden readings that each setting is scored on.
        budget: A duration such as `"10min"`. Optuna then samples the grid until it is spent.
        trials: The most settings for Optuna to try. Unlike a budget, this repeats exactly.
        seed: The same seed hides the same readings.
        journal: A file that keeps finished trials, so that an interrupted search resumes.
        site: A site file, or its keys as a dict.
        covariates: Other files or tables of the site, as for `gapmend.fill`.
        **reading: Any of `gapmend.read`'s options.

    Returns:
        The best settings as `method`, every setting's error as `trials`, and the `test` of the
        best. Its `save` writes a file to give as any `method`.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> tuned = gapmend.tune(readings, "smoother", {"order": [2, 6]})
        >>> result = gapmend.fill(readings, tuned.method)
    """
    check_keywords(tune, reading)
    search = Search.of(method, space, pattern, loss, folds, budget, trials, seed)
    return Tuning.of(
        prepare(data, site, covariates, **reading).main_clock.with_covariates, search, journal
    )
