"""What a network is shown, and how its answer is judged. Axes: B windows, T steps, D channels."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor


@dataclass(frozen=True)
class Tensors:
    """Tensors that share their leading axes."""

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(*(change(getattr(self, field.name)) for field in fields(self)))


@dataclass(frozen=True)
class Inputs(Tensors):
    """All that a network may read. It is worked out after hiding, so it holds no hidden value."""

    values: Tensor  # B×T×D; an unknown cell holds the simple fill, which is zero if there is none
    mask: Tensor  # B×T×D; 1 where a reading is seen
    side: Tensor  # B×T×D×F; more about each cell
    clock: Tensor  # B×T×2; sine and cosine of the time of day

    def fill(self, estimate: Tensor) -> Tensor:
        """The readings, and `estimate` in the other cells."""
        return torch.addcmul(self.values, 1 - self.mask, estimate)

    def row_context(self) -> Tensor:
        """B×T×`InputSizes.row_context`: `side` and the clock, for networks that read whole rows."""
        flat = self.side.flatten(2)
        return torch.cat([flat, self.clock], dim=2) if flat.shape[2] else flat


@dataclass(frozen=True)
class InputSizes:
    """The sizes of `Inputs`."""

    steps: int
    channels: int
    side: int = 0

    @property
    def row_context(self) -> int:
        return self.channels * self.side + 2 if self.side else 0


@dataclass(frozen=True)
class Anchors(Tensors):
    """Turns a network's curve Y into a correction, by pinning it to the readings at a gap's ends.

    correction[t] = Y[t] − left_share·Y[t + left] − right_share·Y[t + right]

    Each tensor is stretches × rows × D. A stretch is several windows on end, so a gap may be
    longer than a window.
    """

    left: Tensor
    right: Tensor
    left_share: Tensor
    right_share: Tensor
    gain: Tensor  # a correction of 1, in the unit of `Inputs.values`; zero at readings

    def pin(self, curve: Tensor) -> Tensor:
        stretches = curve.reshape(self.left.shape)
        rows = torch.arange(stretches.shape[1], device=curve.device)[:, None]
        for offset, share in ((self.left, self.left_share), (self.right, self.right_share)):
            curve = curve - (share * stretches.gather(1, rows + offset)).view_as(curve)
        return curve


@dataclass(frozen=True)
class TrainingBatch:
    """Inputs, and the answers for the readings that were hidden from them."""

    inputs: Inputs
    truth: Tensor  # B×T×D
    hidden: Tensor  # B×T×D; the weight of each hidden reading, and 0 elsewhere
    anchors: Anchors | None = None  # present where the network learns a correction

    @property
    def corrects(self) -> bool:
        """A correction has no readings to reconstruct: it is zero there by design."""
        return self.anchors is not None

    def to(self, device: torch.device) -> "TrainingBatch":
        def move(held: Tensor) -> Tensor:
            return held.to(device)

        anchors = self.anchors.map(move) if self.anchors else None
        return TrainingBatch(self.inputs.map(move), move(self.truth), move(self.hidden), anchors)

    def hidden_error(self, estimate: Tensor) -> Tensor:
        """mae(Y, I)."""
        answer = self.anchors.pin(estimate) if self.anchors else estimate
        return weighted_mean((answer - self.truth).abs(), self.hidden)

    def reconstruction_error(self, estimate: Tensor) -> Tensor:
        """mae(Y, M), averaged over any further leading axis."""
        error = (estimate - self.inputs.values).abs()
        return weighted_mean(error, self.inputs.mask.expand_as(error))

    def completed(self, estimate: Tensor) -> Tensor:
        """The windows as they would be filled, in the unit of the inputs."""
        if self.anchors is None:
            return self.inputs.fill(estimate)
        gain = self.anchors.gain.view_as(estimate)
        return torch.addcmul(self.inputs.values, gain, self.anchors.pin(estimate))


def weighted_mean(amounts: Tensor, weights: Tensor) -> Tensor:
    return (amounts * weights).sum() / weights.sum().clamp(min=1e-6)
