"""What a comparison covers: methods × patterns × rates × repeats."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from gapmend.api.fill import policy_of
from gapmend.api.tuned import recipe_of
from gapmend.evaluation.cell import Task
from gapmend.evaluation.holdout import HoldoutSampler
from gapmend.evaluation.patterns import Pattern
from gapmend.methods.contract import Recipe
from gapmend.support.arrays import Bools
from gapmend.support.errors import InputError, check_count

USUAL_METHODS = ("auto", "smoother", "rlft", "pchip")
REFERENCES = ("linear", "mean")
HIGHEST_RATE = 0.95


class Loss(NamedTuple):
    """One set of hidden readings, which every method is given."""

    pattern: Pattern
    rate: float
    repeat: int

    def hidden(self, sampler: HoldoutSampler, seed: int) -> Bools:
        """The same cells whatever else the comparison covers."""
        own = zlib.crc32(f"{self.pattern} {self.rate!r}".encode())
        return sampler.hide(
            self.pattern, self.rate, np.random.default_rng([seed, own, self.repeat])
        )


@dataclass(frozen=True)
class Design:
    recipes: dict[str, Recipe]  # by the name that the tables give them
    patterns: tuple[Pattern, ...]
    rates: tuple[float, ...]
    repeats: int
    seed: int
    level: float
    raw: bool

    @classmethod
    def of(
        cls,
        methods: Any,
        patterns: Any,
        rates: Any,
        repeats: int,
        seed: int,
        level: float,
        raw: bool,
    ) -> Self:
        """Check what the user asked for, and add the two references."""
        level = policy_of(level=level).level
        if isinstance(methods, Mapping):
            recipes = {str(name): recipe_of(method) for name, method in methods.items()}
        else:
            recipes = {describe(each): each for each in map(recipe_of, several(methods))}
        for name in REFERENCES:
            if recipes.setdefault(name, recipe_of(name)).name != name:
                raise InputError(f"The name {name} belongs to the reference. Choose another.")
        for rate in (shares := several(rates)):
            if not isinstance(rate, Real) or not 0 < float(rate) <= HIGHEST_RATE:
                raise InputError(
                    f"A rate is a share above 0, up to {HIGHEST_RATE}, such as 0.1, not {rate!r}."
                )
        check_count("repeats", repeats, 1)
        check_count("seed", seed, 0)
        named = tuple(dict.fromkeys(map(Pattern.named, several(patterns))))
        if not named or not shares:
            raise InputError("Give at least one pattern and one rate.")
        ordered = tuple(sorted(set(map(float, shares))))
        return cls(recipes, named, ordered, int(repeats), int(seed), float(level), raw)

    @property
    def losses(self) -> list[Loss]:
        grid = product(self.patterns, self.rates, range(1, self.repeats + 1))
        return [Loss(*each) for each in grid]

    def task(self, method: str, loss: Loss) -> Task:
        return Task(self.recipes[method], self.seed + loss.repeat - 1, self.level, self.raw)


def several(given: Any) -> list[Any]:
    many = isinstance(given, Iterable) and not isinstance(given, str | Recipe)
    return list(given) if many else [given]


def describe(recipe: Recipe) -> str:
    """A method's name, with the settings that differ from its own or its preset's."""
    preset = getattr(recipe, "preset", None)
    usual = type(recipe)(**{"preset": preset} if preset else {})
    changed = [
        f"{name}={value[0] if isinstance(value, tuple) and len(set(value)) == 1 else value}"
        for name, value in recipe
        if value != getattr(usual, name)
    ]
    settings = ", ".join([preset, *changed] if preset else changed)
    return f"{recipe.name}({settings})" if settings else recipe.name
