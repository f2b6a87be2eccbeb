"""The four tensor methods: their settings, the paper's preset, and how each one is fitted."""

from abc import abstractmethod
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from gapmend.methods.contract import Method
from gapmend.methods.tensor import variants
from gapmend.methods.tensor.entries import Entries, Factors, Shape
from gapmend.methods.tensor.factors import free_columns
from gapmend.methods.tensor.model import (
    FittedTensor,
    Layout,
    LayoutName,
    PortableTensor,
    Preparation,
    tensor_of,
)
from gapmend.methods.tensor.training import Alternation, Descent, Stopping, train
from gapmend.methods.tensor.variants import VARIANTS, VariantName
from gapmend.record.record import Record
from gapmend.support.arrays import Bools, Floats
from gapmend.support.compute import side_by_side
from gapmend.support.errors import FitError

Settings = dict[str, Any]
Value = TypeVar("Value")

PAPER: Settings = {
    "rank": 5,
    "bias": False,
    "memory": 0,
    "standardise": False,
    "resolve": False,
    "epochs": 1000,
    "tolerance": 1e-10,
    "patience": 50,
    "restarts": 1,
}


def _for_each_factor(given: Any) -> Any:
    """One number stands for all three factors. The command line gives three as "a,b,c"."""
    parts = np.ravel(given.split(",") if isinstance(given, str) else given).tolist()
    return parts * 3 if len(parts) == 1 else parts


if TYPE_CHECKING:  # what may be given; three numbers are always kept
    PerFactor = float | tuple[float, float, float]
else:
    PerFactor = Annotated[
        tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat],
        BeforeValidator(_for_each_factor),
    ]


def _chosen(setting: Value | None) -> Value:
    if setting is None:
        raise RuntimeError("Only a candidate, whose settings are all chosen, can be trained.")
    return setting


class Factorisation(Method):
    """The settings that `RLFT`, `LFT`, `ALS` and `MF` share.

    The record is cut into windows, and the tensor step × channel × window is fitted as a sum of a
    few products (a CP model). A setting left at None is chosen from the data or by rehearsal.

    Args:
        preset: "paper" gives the bridge study's published settings.
        variant: Try only this named set of settings, and not every one that suits the record.
        layout: What a window is: a whole run ("runs"), one turn of a cycle ("cycle"), or the next
            few steps from every row ("delay").
        period: The steps in a turn, for the layout "cycle".
        lags: The steps in a window, for the layout "delay".
        memory: The order of each channel's own autoregression, whose errors are then factorised.
        rank: The number of products, not counting biases.
        bias: Add a constant for each row of each factor.
        ridge: The penalty on large factors: one number, or one for each of the three.
        standardise: Centre and scale each channel first. Only the preset may do without.
        resolve: Solve the factor for time afresh when filling, so that other records can be filled.
        shrinkage: The variance of an entry's noise, in that solve.
        epochs: The most passes over the readings.
        tolerance: Stop when the error changes by less than this.
        patience: Stop this many epochs after the best, which is kept.
        restarts: How many starts to train. The best is kept.

    Examples:
        >>> from gapmend.methods import ALS
        >>> method = ALS(layout="cycle", period=24)  # for gapmend.fill(table, method)
        >>> method.period
        24.0
    """

    blends = True
    paper: ClassVar[Settings]
    moving: ClassVar[int] = 3  # how many factors are learnt
    epoch_cost: ClassVar[int] = 1  # in epochs of descent

    preset: Literal["paper"] | None = None
    variant: VariantName | None = None
    layout: LayoutName | None = None
    period: Annotated[float, Field(ge=2)] | None = None
    lags: Annotated[int, Field(ge=1, le=64)] = 4
    memory: Annotated[int, Field(ge=0, le=256)] | None = None
    rank: Annotated[int, Field(ge=1, le=128)] | None = None
    bias: bool = True
    ridge: PerFactor | None = None
    standardise: bool = True
    resolve: bool = True
    shrinkage: Annotated[float, Field(gt=0)] | None = None
    epochs: PositiveInt | None = None
    tolerance: NonNegativeFloat = 1e-7
    patience: PositiveInt = 20
    restarts: PositiveInt | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, given: Settings) -> Settings:
        return PAPER | cls.paper | given if given.get("preset") == "paper" else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.standardise and (not self.preset or self.memory != 0 or self.resolve):
            raise ValueError(
                "only preset=paper, without memory or resolve, works on raw readings; "
                "set standardise=true"
            )
        if self.period and self.layout not in (None, "cycle"):
            raise ValueError("a period is for layout=cycle")
        return self

    @property
    def stops_early(self) -> bool:  # type: ignore[override]
        """Not where rows of innovations are solved afresh: trained rows are no guide to them."""
        return not (self.resolve and self.memory)

    @property
    def label(self) -> str:
        kind = self.variant or self.preset
        return f"{self.name}/{kind}" if kind else self.name

    def candidates(self, record: Record) -> tuple[Self, ...]:
        layout, period = self._layout_and_period(record)
        given = {name: value for name, value in self if value is not None}
        given |= {"layout": layout} if layout else {}
        names = variants.worth_trying(record, layout, cyclic=bool(period))
        distinct: dict[Self, VariantName] = {}
        for name in [self.variant] if self.variant else names:
            usual = asdict(VARIANTS[name])
            usual["memory"] = variants.affordable_memory(record, usual["memory"])
            distinct.setdefault(self._completed(usual | given, period, record), name)
        if len(distinct) == 1:
            return tuple(distinct)
        return tuple(each.model_copy(update={"variant": name}) for each, name in distinct.items())

    def _layout_and_period(self, record: Record) -> tuple[LayoutName | None, float | None]:
        """The layout, unless rehearsal is to choose it, and the period if one is wanted."""
        layout = self.layout or ("cycle" if self.period else None)
        if self.variant:
            layout = layout or VARIANTS[self.variant].layout
        if self.preset and record.runs:
            layout = layout or "runs"
        if layout in ("runs", "delay"):
            return layout, None
        period = self.period or variants.foldable_period(record)
        if layout and not period:
            raise FitError("No cycle stands out in this record. Set `period` to its steps.")
        if period and period > len(record):
            raise FitError(f"The period, {period:g} steps, is longer than the record. Lower it.")
        if self.preset and not layout:
            layout = "cycle" if period else "runs"
        return layout, period

    def _completed(self, settings: Settings, period: float | None, record: Record) -> Self:
        """A candidate, with the settings that follow from the size of its tensor."""
        rate_factor = settings.pop("rate_factor")
        settings["period"] = period if settings["layout"] == "cycle" else None
        settings["shrinkage"] = settings["shrinkage"] if self.resolve else None
        layout = Layout.of(settings["layout"], settings["period"], self.lags)
        windows, channels = layout.windows(record), len(record.channels)
        copies = int((windows.stops - windows.starts).sum()) // len(record)
        epochs = variants.affordable_epochs(copies * int(record.known.sum()))
        settings.setdefault("epochs", -(-epochs // self.epoch_cost))
        cases = len(windows.anchors)
        shape = (channels, cases) if self.moving == 3 else (channels * cases, 1)
        steps = self._steps(rate_factor, (windows.length, *shape), settings["epochs"])
        return type(self)(**steps | settings)

    def _steps(self, rate_factor: float, shape: Shape, epochs: int) -> Settings:
        """The solver's own open settings."""
        return {}

    @abstractmethod
    def _solver(self) -> Descent | Alternation: ...

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> FittedTensor:
        """Fit the first of the candidates, which is this method itself if nothing is left open."""
        return self.candidates(record)[0]._fit(record, validation, seed)

    def _fit(self, record: Record, validation: Bools | None, seed: int) -> FittedTensor:
        if record.step is None and (self.memory or self.layout != "runs"):
            raise FitError(f"Method {self.name} needs evenly spaced readings. Use linear or pchip.")
        training = record if validation is None else record.without(validation)
        layout = Layout.of(_chosen(self.layout), self.period, self.lags)
        preparation = Preparation.fit(training, self.standardise, _chosen(self.memory))
        free = free_columns(_chosen(self.rank), self.bias, self.moving)
        windows, rng = layout.windows(record), np.random.default_rng(seed)
        portable = self.resolve and layout.name != "runs"
        if portable:
            windows = windows.thinned(training.known, variants.MOST_ENTRIES)
        entries, held = tensor_of(preparation.series(training)[0], windows, free, rng), None
        if validation is not None:
            series = np.where(validation, preparation.series(record)[0], np.nan)
            held = tensor_of(series, windows, free, rng)
        factors, curve = self._best_restart(entries, held, free, rng)
        return (PortableTensor if portable else FittedTensor)(
            factors=preparation.interpolated(factors, entries),
            curve=curve,
            free=free,
            layout=layout,
            extent=windows.extent,
            preparation=preparation,
            shrinkage=self.shrinkage,
        )

    def _best_restart(
        self, entries: Entries, held: Entries | None, free: Bools, rng: np.random.Generator
    ) -> tuple[Factors, Floats]:
        if not entries:
            raise FitError(f"Method {self.name} has no readings to learn from.")
        stopping = Stopping(_chosen(self.epochs), self.tolerance, self.patience)
        attempt = partial(train, entries, held, free, self._solver(), stopping)
        attempts = side_by_side(attempt, rng.spawn(_chosen(self.restarts)))
        return min(attempts, key=lambda found: float(found[1].min()))


class ALS(Factorisation):
    """Tensor factorisation by alternating least squares on the readings.

    Its settings are those of `Factorisation`.

    Examples:
        >>> from gapmend.methods import ALS
        >>> method = ALS(rank=5, ridge=0.01)  # for gapmend.fill(table, method)
        >>> method.ridge
        (0.01, 0.01, 0.01)
    """

    name = "als"
    paper: ClassVar[Settings] = {"ridge": 1.5e-10}
    epoch_cost = 4

    def _solver(self) -> Alternation:
        return Alternation(np.array(self.ridge))


class LFT(Factorisation):
    """Latent factorisation of tensors: plain gradient steps, one reading at a time.

    It also takes the settings of `Factorisation`.

    Args:
        rate: The learning rate: one number, or one for each of the three factors.
        decay: Multiplies the rate after each epoch.

    Examples:
        >>> from gapmend.methods import LFT
        >>> method = LFT(preset="paper", rank=8)  # for gapmend.fill(table, method)
        >>> method.label, method.rank
        ('lft/paper', 8)
    """

    name = "lft"
    paper: ClassVar[Settings] = {"rate": 2e-6, "ridge": 1e-5, "decay": 1.0}
    usual_rate: ClassVar[float] = 0.05  # on standardised entries

    rate: PerFactor | None = None
    decay: Annotated[float, Field(gt=0, le=1)] | None = None

    def _steps(self, rate_factor: float, shape: Shape, epochs: int) -> Settings:
        rates = variants.balanced(rate_factor * self.usual_rate, shape)
        return {"rate": rates, "decay": variants.LAST_RATE ** (1 / epochs)}

    def _solver(self) -> Descent:
        return Descent(np.array(self.rate), np.array(self.ridge), _chosen(self.decay))


class MF(LFT):
    """Matrix factorisation of time × (channel · run), by plain gradient steps.

    It also takes the settings of `LFT` and `Factorisation`.

    Args:
        layout: Only "runs" is possible.

    Examples:
        >>> from gapmend.methods import MF
        >>> method = MF(rank=3)  # for gapmend.fill(table, method)
        >>> method.layout
        'runs'
    """

    name = "mf"
    paper: ClassVar[Settings] = LFT.paper | {"rate": 1e-5}
    moving = 2

    layout: Literal["runs"] = "runs"


class RLFT(LFT):
    """`LFT` with each step scaled by RMSprop, for each element of each factor.

    It also takes the settings of `LFT` and `Factorisation`.

    Args:
        gamma: The share of the running mean of squared gradients that each step keeps.
        delta: Added to that mean, so that no step divides by zero.

    Examples:
        >>> from gapmend.methods import RLFT
        >>> method = RLFT(variant="cycle")  # for gapmend.fill(table, method)
        >>> method.label
        'rlft/cycle'
    """

    name = "rlft"
    paper: ClassVar[Settings] = LFT.paper | {"rate": 1e-6}
    usual_rate = 0.02

    gamma: Annotated[float, Field(ge=0, lt=1)] = 0.99
    delta: Annotated[float, Field(ge=1e-30)] = 1e-20

    def _solver(self) -> Descent:
        return replace(super()._solver(), gamma=self.gamma, delta=self.delta)
