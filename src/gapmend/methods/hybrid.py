"""The slope study's proposal: a different method for each kind of gap."""

from collections.abc import Mapping
from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from gapmend.methods.auto import Auto
from gapmend.methods.contract import Method, Recipe
from gapmend.methods.registry import recipe_type
from gapmend.record.gaps import GapKind
from gapmend.record.record import Record


class Hybrid(Recipe):
    """`Auto`'s candidates and three networks, mixed for each channel and kind of gap.

    It needs the extra `neural`. A setting that is given goes to each network, and one that is
    None leaves the networks their own.

    Args:
        preset: "paper" is the slope study's own rule: BRITS for scattered gaps, SAITS for blocks.
        epochs: The most epochs of training.
        steps: The batches in an epoch.
        time_limit: The most seconds for each fit. The result then depends on the machine.
        device: Where PyTorch runs.
        threads: PyTorch's threads on a CPU.

    Examples:
        >>> from gapmend.methods import Hybrid
        >>> method = Hybrid(epochs=5)  # for gapmend.fill(table, method)
        >>> method.epochs
        5
    """

    name = "hybrid"
    blends = True
    uses_drivers = True

    preset: Literal["paper"] | None = None
    epochs: PositiveInt | None = None
    steps: PositiveInt | None = None
    time_limit: PositiveFloat | None = None
    device: Literal["auto", "cpu", "cuda", "mps"] | None = None
    threads: PositiveInt | None = None

    def candidates(self, record: Record) -> tuple[Method, ...]:
        recipes: list[Recipe] = [] if self.preset else [Auto()]
        names = ["brits", "saits"] if self.preset else ["brits", "saits", "imputeformer"]
        recipes += [recipe_type(name)(**self.model_dump(exclude_none=True)) for name in names]
        return tuple(method for recipe in recipes for method in recipe.candidates(record))

    def assignment(self) -> Mapping[GapKind, int] | None:
        return {GapKind.SHORT: 0, GapKind.BLOCK: 1} if self.preset else None
