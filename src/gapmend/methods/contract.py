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
from gapmend.support.spelling import did_you_mean


@dataclass(frozen=True)
class Estimate:
    """What a fitted method makes of a record. Only its unknown cells are read.

    Attributes:
        mean: Steps × channels, in the record's units. NaN where the method has no estimate.
        variance: Of each cell, if it was asked for and the model has one.
        learnt: It rests on a model of the record, and not only on the readings nearby.
        literal: It is a plain reference, never dropped for straying from the readings nearby.

    Examples:
        >>> Estimate(np.zeros((5, 2)), learnt=False).mean.shape
        (5, 2)
    """

    mean: Floats
    variance: Floats | None = None
    learnt: bool = True
    literal: bool = False


class Fitted(ABC):
    """What a method has learnt from a record.

    Each is a frozen dataclass of numbers, text, arrays, settings and other such dataclasses, or
    tuples and dicts of them, so that it can be saved without any code.

    Attributes:
        portable: It can fill other records from the same sensors.

    Examples:
        >>> from gapmend.methods import Mean
        >>> fitted = Mean().fit(Record.of([1, 2, 6]))
        >>> fitted.fill(Record.of([np.nan, 4])).mean.tolist()
        [[3.0], [4.0]]
    """

    portable: ClassVar[bool] = True

    @property
    @abstractmethod
    def context(self) -> int:
        """The rows that it needs on each side of a gap."""

    @abstractmethod
    def fill(self, record: Record, variance: bool = False) -> Estimate:
        """Estimate the unknown cells.

        Args:
            record: Readings of the channels that were fitted.
            variance: Also give variances, if the model has them.

        Returns:
            The estimates, in the record's shape.
        """

    def deviations(self, record: Record, count: int, rng: np.random.Generator) -> Floats | None:
        """Draw ways in which the gaps might have gone.

        Args:
            record: Readings of the channels that were fitted.
            count: How many draws.
            rng: The source of random numbers.

        Returns:
            The draws less their mean, count × steps × channels; None if the model cannot draw.
        """
        return None

    def remark(self, gap_length: int) -> str:
        """What the gap table should say of how a gap of this length was filled."""
        return ""


class Recipe(BaseModel, ABC):
    """What a user asks for by name: settings, and the candidate methods that they lead to.

    A subclass declares its settings as fields. They are checked when given, and cannot be changed.

    Attributes:
        name: Its name on the command line.
        blends: The candidates are mixed. Otherwise the best one is kept.
        uses_drivers: In long gaps, a regression on the other channels and the calendar joins them.

    Raises:
        InputError: A setting is unknown or out of range.

    Examples:
        >>> from gapmend.methods import Smoother
        >>> Smoother(ordre=12)
        Traceback (most recent call last):
        gapmend.support.errors.InputError: ... 'ordre' is not a setting. Did you mean 'order'? ...
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    name: ClassVar[str]
    blends: ClassVar[bool] = False
    uses_drivers: ClassVar[bool] = False

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            names = list(type(self).model_fields)
            faults = " ".join(_describe(fault, names) for fault in error.errors())
            offered = ", ".join(names) or "none"
            raise InputError(f"Method {self.name}: {faults} Its settings: {offered}.") from None

    @abstractmethod
    def candidates(self, record: Record) -> tuple["Method", ...]:
        """List what rehearsal should compare.

        Args:
            record: The readings to be filled.

        Returns:
            The methods that suit the record, with all their settings chosen.
        """

    def assignment(self) -> Mapping[GapKind, int] | None:
        """The candidate for each kind of gap, where that is fixed in advance."""
        return None


def _describe(fault: Any, names: list[str]) -> str:
    setting = ".".join(map(str, fault["loc"])) or "settings"
    if fault["type"] == "extra_forbidden":
        return f"{setting!r} is not a setting.{did_you_mean(setting, names)}"
    return f"{setting}: {fault['msg'].removeprefix('Value error, ')}."


class Method(Recipe):
    """A way to fill gaps. It sees only channels that vary, with suspect readings removed.

    Attributes:
        costly: It is slow to fit, so it is rehearsed once, and never beside another fit.
        standby: A blend falls back on it for kinds of gap that could not be rehearsed.
        stops_early: It wants validation cells, to know when to stop training.

    Examples:
        A method of your own needs a name and `fit`:

        >>> from gapmend.methods.baselines import FittedMean
        >>> class Median(Method):
        ...     name = "median"
        ...
        ...     def fit(self, record, validation=None, seed=0):
        ...         return FittedMean(np.nanmedian(record.values, axis=0))
        >>> record = Record.of([1, np.nan, 2, 9])
        >>> Median().fit(record).fill(record).mean.ravel().tolist()
        [1.0, 2.0, 2.0, 9.0]
    """

    costly: ClassVar[bool] = False
    standby: ClassVar[bool] = False
    stops_early: ClassVar[bool] = False

    @property
    def label(self) -> str:
        """Its name in the gap table."""
        return self.name

    @property
    def few_parameters(self) -> bool:
        """It fits as well on fewer readings, so rounds of rehearsal may share one fit."""
        return False

    def candidates(self, record: Record) -> tuple["Method", ...]:
        return (self,)

    def for_other_data(self) -> "Method":
        """The variant to fit for a model that will fill other records."""
        return self

    @abstractmethod
    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        """Learn from the known cells.

        Args:
            record: The readings.
            validation: Marks known cells to keep out of training and to stop early on.
            seed: The same seed gives the same fit.

        Returns:
            What was learnt, ready to fill.

        Raises:
            FitError: The method cannot serve this record.
        """

    def refit(
        self, earlier: Fitted, record: Record, validation: Bools | None = None, seed: int = 0
    ) -> Fitted:
        """Like `fit`, where `earlier` was fitted to part of the same readings and may save work."""
        return self.fit(record, validation, seed)
