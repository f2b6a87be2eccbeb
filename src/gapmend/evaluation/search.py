"""What a search of settings covers, and the readings that it is scored on."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any, Self

from gapmend.api.tuned import recipe_of
from gapmend.evaluation.cell import Task, scored_cells
from gapmend.evaluation.design import Design, several
from gapmend.evaluation.holdout import HoldoutSampler
from gapmend.evaluation.spaces import Space, usual_space
from gapmend.methods.contract import Recipe
from gapmend.record.durations import span_of
from gapmend.record.gaps import Gaps
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError, check_count, import_extra

BLOCKS_PER_FOLD = 3
LARGEST_GRID = 10_000


@dataclass(frozen=True)
class Search:
    """What to search, and how. With `seconds` or `trials`, Optuna chooses what to try."""

    base: Recipe
    space: Space
    design: Design  # of one loss
    folds: int
    seconds: float | None
    trials: int | None

    @classmethod
    def of(
        cls,
        method: Any,
        space: Mapping[str, Any] | None,
        pattern: str,
        loss: float,
        folds: int,
        budget: object,
        trials: int | None,
        seed: int,
    ) -> Self:
        base = recipe_of(method)
        offered = type(base).model_fields
        if not offered:
            raise InputError(f"Method {base.name} has no settings to search. Choose another.")
        choices: Space = {
            name: several(each) for name, each in (space or usual_space(base)).items()
        }
        if not choices or not all(choices.values()) or set(choices) - set(offered):
            raise InputError(
                f"Name the settings to search, each with its values, as in --try KEY=A,B. "
                f"Method {base.name} has: {', '.join(offered)}."
            )
        check_count("folds", folds, 2)
        check_count("trials", 1 if trials is None else trials, 1)
        design = Design.of([], [pattern], [loss], 1, seed, Task.level, raw=True)
        search = cls(base, choices, design, folds, _seconds(budget), trials)
        if search.sampled:
            import_extra("optuna", "tune")
        elif search.size > LARGEST_GRID:
            raise InputError(f"A grid of {search.size:,} is too large. Give --budget or --trials.")
        return search

    @property
    def size(self) -> int:
        return prod(map(len, self.space.values()))

    @property
    def sampled(self) -> bool:
        return self.seconds is not None or self.trials is not None

    def recipe(self, settings: dict[str, Any]) -> Recipe:
        return type(self.base)(**self.base.model_dump(exclude_unset=True) | settings)


def _seconds(budget: object) -> float | None:
    if budget is None:
        return None
    try:
        seconds = span_of(f"{budget}s" if isinstance(budget, float) else budget).amount
    except InputError:
        seconds = 0
    if not seconds:
        raise InputError(f"The budget is a duration, such as 90s, 10min or 2h, not {budget!r}.")
    return seconds


def split(sampler: HoldoutSampler, search: Search) -> tuple[list[Bools], Bools]:
    """The folds' cells and the test's. Blocks of time are dealt out in turn, with whole gaps."""
    record, parts = sampler.record, search.folds + 1
    gaps = Gaps.of(search.design.losses[0].hidden(sampler, search.design.seed), record.bounds)
    part = gaps.start * parts * BLOCKS_PER_FOLD // len(record) % parts
    *folds, test = (
        gaps[part == k].mask(record.values.shape) for k in range(min(parts, len(gaps) + 2))
    )
    if not all(scored_cells(record, cells).any() for cells in (*folds, test)):
        raise InputError(
            f"There are too few gaps for {search.folds} folds and a test. Lower --folds, "
            "raise --loss, or give --pattern random."
        )
    return folds, test
