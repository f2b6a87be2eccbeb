"""What the networks share as methods: their settings, fitting, and filling by windows."""

from abc import abstractmethod
from dataclasses import dataclass, fields, replace
from operator import itemgetter
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator
from torch import Tensor

from gapmend.methods.contract import Estimate, Fitted, Method
from gapmend.methods.neural.batches import Inputs, InputSizes
from gapmend.methods.neural.framing import Framing, PlainFraming
from gapmend.methods.neural.residual import ResidualFraming
from gapmend.methods.neural.runtime import choose_device, session
from gapmend.methods.neural.training import Network, TrainingSchedule, train
from gapmend.methods.neural.training_batches import (
    GapMasking,
    Masking,
    PointMasking,
    TrainingBatches,
    covering_starts,
    excerpt_rows,
)
from gapmend.record.gaps import Gaps
from gapmend.record.masks import inner_gaps
from gapmend.record.record import Record
from gapmend.support.arrays import Bools
from gapmend.support.errors import FitError

Dropout = Annotated[float, Field(ge=0, lt=1)]

VALIDATION_SHARE = 0.08
MOST_CHECKS = 12  # validation batches, where an epoch is a set number of steps
WINDOWS_AT_ONCE = 64
PLAIN_RECIPE = {
    "scaling": "standard",
    "masking": "points",
    "learning_rate": 1e-3,
    "schedule": "constant",
    "clip": None,
    "steps": None,
}


class NeuralMethod(Method):
    """The training settings that the networks share. All need the extra `neural`.

    Args:
        preset: "paper" gives the published size and training, in place of the quick ones.
        scaling: "residual" has the network correct straight lines across the gaps. "standard" and
            "minmax" give it the rescaled readings themselves.
        masking: What is hidden for it to learn from: "gaps" like the record's own, or single
            "points". "none" suits only `BRITS` and `LSTM`, and not the scaling "residual".
        window: The rows that the network sees at once.
        batch: The windows in each step of training.
        epochs: The most epochs of training.
        steps: The batches in an epoch. None is one pass over the record.
        patience: Stop this many epochs after the best, which is kept.
        time_limit: The most seconds for each fit. The result then depends on the machine.
        learning_rate: The step size of the optimiser, Adam.
        schedule: How the learning rate changes during training.
        l2: The weight decay.
        clip: The largest norm of a gradient. None sets no limit.
        device: Where PyTorch runs.
        threads: PyTorch's threads on a CPU. A fixed number keeps the result repeatable.

    Examples:
        >>> from gapmend.methods import LSTM
        >>> method = LSTM(epochs=5, device="cpu")  # for gapmend.fill(table, method)
        >>> method.epochs
        5
    """

    costly = True
    stops_early = True
    paper: ClassVar[dict[str, Any]]  # what the preset "paper" sets, beyond `PLAIN_RECIPE`
    reconstructs: ClassVar[bool] = False  # learns from readings that it sees, without masking
    point_shares: ClassVar[tuple[float, ...]] = (0.2,)

    preset: Literal["paper"] | None = None
    scaling: Literal["residual", "standard", "minmax"] = "residual"
    masking: Literal["gaps", "points", "none"] = "gaps"
    window: int = Field(default=32, ge=2)
    batch: PositiveInt = 16
    epochs: PositiveInt = 20
    steps: PositiveInt | None = 100
    patience: PositiveInt = 8
    time_limit: PositiveFloat | None = None
    learning_rate: PositiveFloat = 3e-3
    schedule: Literal["constant", "one_cycle", "restarts"] = "one_cycle"
    l2: NonNegativeFloat = 0.0
    clip: PositiveFloat | None = 1.0
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    threads: PositiveInt = 1

    @model_validator(mode="before")
    @classmethod
    def _start_from_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return PLAIN_RECIPE | cls.paper | given if given.get("preset") == "paper" else given

    @model_validator(mode="after")
    def _has_something_to_learn(self) -> Self:
        if self.masking == "none" and (self.scaling == "residual" or not self.reconstructs):
            raise ValueError("masking none suits only brits and lstm, with a plain scaling")
        return self

    @abstractmethod
    def build(self, shape: InputSizes) -> Network:
        """The untrained network."""

    def fit(self, record: Record, validation: Bools | None = None, seed: int = 0) -> Fitted:
        if validation is None or not (validation & record.known).any():
            outages = GapMasking.like(record, self._longest_gap(record)).own
            validation = inner_gaps(record, outages, VALIDATION_SHARE, np.random.default_rng(seed))
            # A short record's draw may hit no reading, so add each channel's middle one.
            rank = record.known.cumsum(axis=0)
            validation |= (rank == (rank[-1] + 1) // 2) & (rank[-1] > 2)
        return self.fit_apart(record.without(validation), record, validation & record.known, seed)

    def fit_apart(
        self, training: Record, checking: Record, validation: Bools, seed: int = 0
    ) -> "FittedNetwork":
        """Learn from one record, and stop early on the cells `validation` of another."""
        device, rng = choose_device(self.device), np.random.default_rng(seed)
        longest = self._longest_gap(checking.without(validation))
        framing = self._framing(training, longest)
        if not validation[:, np.isfinite(framing.unit)].any():
            raise FitError(f"The record has too few readings to train {self.name}.")
        training_batches = self._training_batches(training, framing, longest)
        total = (
            self.steps * training_batches.count
            if self.steps
            else -(-len(training) // training_batches.stretch)
        )
        schedule = self._training_schedule(-(-total // training_batches.count), device)
        masking = self._masking(checking, longest)
        shape = InputSizes(training_batches.window, len(training.channels), framing.side)
        with session(seed, self.threads):
            checks = replace(training_batches, scaled=framing.scaled(checking)).fixed(
                validation, MOST_CHECKS if self.steps else len(checking)
            )
            network = self.build(shape)
            if self.scaling == "residual":
                network.start_from_zero()
            curve = train(
                network, lambda: training_batches.random(total, masking, rng), checks, schedule
            )
        weights = {name: values.numpy() for name, values in network.state_dict().items()}
        return FittedNetwork(self, shape, framing, weights, np.array(curve))

    def refit(
        self, earlier: Fitted, record: Record, validation: Bools | None = None, seed: int = 0
    ) -> Fitted:
        """A second training would double the time for a few more readings, so keep the first."""
        return earlier

    def _longest_gap(self, record: Record) -> int:
        """The longest gap to train on: the record's own, as far as a batch has room for it."""
        gaps = Gaps.of(~record.known, record.bounds)
        lengths = gaps.length[gaps.inner & (gaps.length <= self.batch * self.window // 2)]
        longest = max(int(lengths.max(initial=0)), self.window)
        return max(1, min(longest, int(np.diff(record.bounds).max()) // 4))

    def _training_batches(
        self, record: Record, framing: Framing, longest_gap: int
    ) -> TrainingBatches:
        longest_segment = int(np.diff(record.bounds).max())
        window, windows = min(self.window, longest_segment), 1
        if self.scaling == "residual":
            wanted = min(max(3 * longest_gap, 2 * framing.context), longest_segment)
            windows = min(-(-wanted // window), self.batch)
        count = round(self.batch / windows)
        return TrainingBatches(framing.scaled(record), framing, window, windows * window, count)

    def _framing(self, record: Record, longest: int) -> Framing:
        if self.scaling == "residual":
            return ResidualFraming.of(record, longest)
        return (PlainFraming.minmax if self.scaling == "minmax" else PlainFraming.standard)(record)

    def _masking(self, record: Record, longest_gap: int) -> Masking:
        if self.masking == "gaps":
            return GapMasking.like(record, longest_gap)
        return PointMasking(self.point_shares if self.masking == "points" else (0.0,))

    def _training_schedule(self, steps: int, device: torch.device) -> TrainingSchedule:
        shared = self.model_dump(
            include={f.name for f in fields(TrainingSchedule)} - {"steps", "device"}
        )
        return TrainingSchedule(name=self.name, steps=steps, device=device, **shared)


@dataclass(frozen=True)
class FittedNetwork(Fitted):
    method: NeuralMethod
    shape: InputSizes
    framing: Framing
    weights: dict[str, NDArray[np.float32]]
    curve: NDArray[np.float64]  # the validation error after each epoch

    @property
    def context(self) -> int:
        return self.shape.steps + self.framing.context

    def network(self) -> Network:
        network = self.method.build(self.shape)
        network.load_state_dict({name: torch.tensor(held) for name, held in self.weights.items()})
        return network.eval()

    def fill(self, record: Record, variance: bool = False) -> Estimate:
        with session(0, self.method.threads), torch.no_grad():
            encoding = self.framing.encode(self.framing.scaled(record))
            answer = self._overlapped(encoding.inputs, record)
            if encoding.anchors:
                answer = encoding.anchors.map(lambda held: held[None]).pin(answer)
        estimate = self.framing.unscaled(encoding.base + encoding.reach * answer.double().numpy())
        return Estimate(np.where(record.known, record.values, estimate))

    def _overlapped(self, inputs: Inputs, record: Record) -> Tensor:
        """The network's estimates, faded from each window into the next so that no seam shows."""
        window, network = self.shape.steps, self.network()
        starts = covering_starts(record.bounds, window, max(1, window // 4))
        rows = excerpt_rows(record.bounds, starts, window)
        near_gap = np.convolve(~record.known.all(axis=1), [1, 1, 1])[1:-1] > 0
        rows = rows[near_gap[rows].any(axis=1)]
        fade = torch.sin(torch.pi * (torch.arange(window) + 0.5) / window) ** 2
        # Row −1 is a blank one, which pads a segment that is shorter than the window.
        padded = inputs.map(lambda held: torch.cat([held, torch.zeros_like(held[:1])]))
        total, weight = torch.zeros_like(padded.values), torch.zeros(len(record) + 1, 1)
        for start in range(0, len(rows), WINDOWS_AT_ONCE):
            some = torch.from_numpy(rows[start : start + WINDOWS_AT_ONCE]) % len(total)
            estimate = network(padded.map(itemgetter(some)))
            total.index_add_(0, some.ravel(), (estimate * fade[:, None]).flatten(0, 1))
            weight.index_add_(0, some.ravel(), fade.repeat(len(some))[:, None])
        return (total / weight.clamp(min=1e-12))[:-1]

    def remark(self, gap_length: int) -> str:
        if gap_length <= self.shape.steps:
            return ""
        how = "overlapping windows, which in its middle see none of this channel's readings"
        if isinstance(self.framing, ResidualFraming):
            how = "a straight line, corrected by overlapping windows"
        return f"longer than the network's window of {self.shape.steps} steps: filled by {how}"
