"""What every method provides. Saved models, rehearsal and blending rest on this alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from gapmend.record.gaps import GapKind
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats
from gapmend.support.errors import InputError


@dataclass(frozen=True)
class Estimate:
    """A fill, steps × channels in the record's own units. Only its unknown cells are read.

    NaN marks a cell on which the method has nothing to say.
    """

    mean: Floats
    variance: Floats | None = None
    learnt: bool = True  # rests on a model of the record, not only on the readings nearby
    literal: bool = False  # a plain reference, never dropped for straying from its surroundings


class Fitted(ABC):
    """A fitted method: a frozen dataclass of numbers, text, arrays, settings and other such
    dataclasses, or tuples and dicts of them, so that it can be saved without any code."""

    portable: ClassVar[bool] = True  # can fill other data from the same sensors

    @property
    @abstractmethod
    def context(self) -> int:
        """The rows that it needs on each side of a gap."""

    @abstractmethod
    def fill(self, record: Record, variance: bool = False) -> Estimate:
        """Estimate the unknown cells, with variances if they are wanted and the model has them."""

    def deviations(self, record: Record, count: int, rng: np.random.Generator) -> Floats | None:
        """Random realisations less their mean, count × steps × channels, if the model has them."""
        return None

    def remark(self, gap_length: int) -> str:
        """What the gap table should say of how a gap of this length was filled."""
        return ""


class Recipe(BaseModel, ABC):
    """What a user asks for by name: settings, and the candidates that they lead to."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    blends: ClassVar[bool] = False  # mix the candidates, rather than keep the best one

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            faults = "; ".join(
                f"{'.'.join(map(str, fault['loc'])) or 'settings'}: {fault['msg']}"
                for fault in error.errors()
            )
            offered = ", ".join(type(self).model_fields) or "none"
            raise InputError(f"Method {self.name}: {faults}. Its settings: {offered}.") from None

    @abstractmethod
    def candidates(self, record: Record) -> tuple["Method", ...]:
        """The fully set methods that rehearsal should compare on this record."""

    def assignment(self) -> Mapping[GapKind, int] | None:
        """The candidate for each kind of gap, where that is fixed in advance."""
        return None


class Method(Recipe):
    """A way to fill gaps. It sees only channels that vary, with suspect readings removed."""

    costly: ClassVar[bool] = False  # rehearsed once, and never beside another fit
    standby: ClassVar[bool] = False  # a blend's choice where rehearsal cannot speak
    stops_early: ClassVar[bool] = False  # wants validation cells

    @property
    def label(self) -> str:
        """Its name in the gap table."""
        return self.name

    def candidates(self, record: Record) -> tuple["Method", ...]:
        return (self,)

    def for_other_data(self) -> "Method":
        """The variant to fit for a model that will fill other records."""
        return self

    @abstractmethod
    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        """Learn from the known cells, or raise `FitError`.

        `validation` marks known cells to keep out of training and to stop early on.
        """

    def refit(
        self, earlier: Fitted, record: Record, validation: Bools | None = None, seed: int = 0
    ) -> Fitted:
        """Like `fit`, where `earlier` was fitted to part of the same readings and may save work."""
        return self.fit(record, validation, seed)
