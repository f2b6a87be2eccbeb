"""BRITS (Cao and others, 2018): recurrent imputation, forwards and backwards.

Both directions advance in one batched product, and whatever does not depend on the state is
worked out for all steps before the loop. Axes here are 2 directions × T × B × features.
"""

from typing import Any, ClassVar

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from gapmend.methods.neural.batches import Inputs, InputSizes, TrainingBatch
from gapmend.methods.neural.brits_loop import CompiledLoop
from gapmend.methods.neural.method import Dropout, NeuralMethod
from gapmend.methods.neural.training import Network

CONSISTENCY = 0.1


class BRITS(NeuralMethod):
    """A bidirectional LSTM that feeds on its own estimates, and forgets as a gap ages.

    It also takes the training settings of `NeuralMethod`.

    Args:
        layers: The recurrent layers in each direction.
        width: The units in each layer.
        dropout: The share of units dropped between layers in training.

    Examples:
        >>> from gapmend.methods import BRITS
        >>> method = BRITS(layers=2, width=32)  # for gapmend.fill(table, method)
        >>> method.width
        32
    """

    name = "brits"
    reconstructs = True
    paper: ClassVar[dict[str, Any]] = {
        "masking": "none",
        "width": 108,
        "window": 48,
        "batch": 64,
        "epochs": 1000,
        "patience": 30,
    }

    layers: int = Field(default=1, ge=1, le=3)
    width: PositiveInt = 48
    dropout: Dropout = 0.0

    def build(self, shape: InputSizes) -> Network:
        return BritsNetwork(self, shape)


def both_ways(windows: Tensor) -> Tensor:
    """B×T×F as 2×T×B×F, with time reversed in the second direction."""
    by_step = windows.transpose(0, 1)
    return torch.stack([by_step, by_step.flip(0)])


def realigned(steps: Tensor) -> tuple[Tensor, Tensor]:
    """The two directions of 2×T×B×D, each as B×T×D in the order of time."""
    forwards, backwards = steps.transpose(1, 2)
    return forwards.contiguous(), backwards.flip(1).contiguous()


def gap_ages(mask: Tensor) -> Tensor:
    """δ: the steps since each channel's previous reading, or since the window began."""
    step = torch.arange(mask.shape[1], device=mask.device)[:, None, None]
    latest = mask * step
    # A running maximum, by doubling its reach: before PyTorch 2.8, Apple's MPS has no cummax.
    for reach in (1 << power for power in range((len(step) - 1).bit_length())):
        further = torch.maximum(latest[:, reach:], latest[:, :-reach])
        latest = torch.cat([latest[:, :reach], further], dim=1)
    return torch.cat([torch.zeros_like(mask[:, :1]), step[1:] - latest[:, :-1]], dim=1)


def decay(drive: Tensor) -> Tensor:
    return torch.exp(-functional.relu(drive))


def uniform(fan: int, *size: int) -> nn.Parameter:
    """Parameters for both directions, within ±1/√fan."""
    return nn.Parameter((2 * torch.rand(2, *size) - 1) / fan**0.5)


class TwoWayLinear(nn.Module):
    """An affine map for each direction."""

    def __init__(self, inputs: int, outputs: int, fan: int) -> None:
        super().__init__()
        self.weight, self.bias = uniform(fan, inputs, outputs), uniform(fan, 1, outputs)

    def forward(self, step: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, step, self.weight)

    def throughout(self, steps: Tensor) -> Tensor:
        """The map applied to all steps at once."""
        return torch.unflatten(self(steps.flatten(1, 2)), 1, steps.shape[1:3])


def lstm_cell(gates: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
    """The next hidden and cell states, from gates ordered input, forget, output, candidate."""
    shares, candidate = torch.split(gates, 3 * cell.shape[2], dim=2)
    enter, keep, show = shares.sigmoid().chunk(3, dim=2)
    cell = torch.addcmul(keep * cell, enter, candidate.contiguous().tanh())
    return show * cell.tanh(), cell


class BritsNetwork(Network):
    off_diagonal: Tensor

    def __init__(self, settings: BRITS, shape: InputSizes) -> None:
        super().__init__()
        channels, width = shape.channels, settings.width
        self.state_decay = TwoWayLinear(channels, width, fan=width)
        self.age_weight, self.age_bias = (uniform(channels, 1, channels) for _ in range(2))
        self.history = TwoWayLinear(width, channels, fan=width)
        self.across = uniform(channels, channels, channels)
        self.across_context = TwoWayLinear(shape.row_context, channels, fan=channels)
        self.balance = TwoWayLinear(2 * channels, channels, fan=2 * channels)
        heard = channels + width + channels + shape.row_context + 1  # fill, state, mask, rest, bias
        self.recurrence = uniform(width, heard, 4 * width)
        self.upper = nn.ModuleList(
            TwoWayLinear(2 * width, 4 * width, fan=width) for _ in range(settings.layers - 1)
        )
        self.dropout = nn.Dropout(settings.dropout)
        self.register_buffer("off_diagonal", 1 - torch.eye(channels), persistent=False)

    def estimates(self, inputs: Inputs, compiled: bool = True) -> Tensor:
        """3×2×T×B×D: the estimates from history (a), from other channels (z), and their mix (u)."""
        values, mask, context = map(both_ways, (inputs.values, inputs.mask, inputs.row_context()))
        ages = gap_ages(mask)
        fades = decay(self.state_decay.throughout(ages))
        freshness = decay(self.age_weight[:, None] * ages + self.age_bias[:, None])
        shares = self.balance.throughout(torch.cat([freshness, mask], dim=3)).sigmoid()
        # The context is known ahead, so the state hears of a row before it estimates it.
        sides = torch.cat([mask, context.roll(-1, dims=1), torch.ones_like(mask[..., :1])], dim=3)
        given = (values, 1 - mask, sides, fades, shares, self.across_context.throughout(context))
        across = self.across * self.off_diagonal
        if not compiled or self.upper or not values.is_cpu:
            return self._loop(given, across)
        weights = (self.history.weight, self.history.bias, across, self.recurrence)
        found: Tensor = CompiledLoop.apply(*given, *weights)  # type: ignore[no-untyped-call]
        return found

    def _loop(self, given: tuple[Tensor, ...], across: Tensor) -> Tensor:
        """The steps, for any depth and device."""
        states = [torch.zeros_like(given[3][:, 0])] * (1 + len(self.upper))
        cells, found = states.copy(), []
        steps = zip(*(each.unbind(1) for each in given), strict=True)
        for value, unknown, side, fade, share, offset in steps:
            states = [fade * state for state in states]
            history = self.history(states[-1])
            others = torch.baddbmm(offset, torch.addcmul(value, unknown, history), across)
            mix = torch.lerp(history, others, share)
            found += [history, others, mix]
            heard = torch.cat([torch.addcmul(value, unknown, mix), states[0], side], dim=2)
            states[0], cells[0] = lstm_cell(heard @ self.recurrence, cells[0])
            for level, layer in enumerate(self.upper, start=1):
                heard = torch.cat([self.dropout(states[level - 1]), states[level]], dim=2)
                states[level], cells[level] = lstm_cell(layer(heard), cells[level])
        return torch.unflatten(torch.stack(found), 0, (-1, 3)).permute(1, 2, 0, 3, 4)

    def forward(self, inputs: Inputs) -> Tensor:
        forwards, backwards = realigned(self.estimates(inputs)[2])
        return (forwards + backwards) / 2

    def loss(self, batch: TrainingBatch) -> Tensor:
        """κ(R_forward + R_backward) + 0.1·mean|y_forward − y_backward| + mae(Y, I), κ = 1/3T."""
        estimates = self.estimates(batch.inputs)
        forwards, backwards = realigned(estimates[2])
        loss = batch.hidden_error((forwards + backwards) / 2)
        disagreement = (1 - batch.inputs.mask) * (forwards - backwards).abs()
        loss = loss + CONSISTENCY * disagreement.mean()
        if batch.corrects:
            return loss
        values, mask = both_ways(batch.inputs.values), both_ways(batch.inputs.mask)
        errors = ((estimates - values).abs() * mask).sum(dim=(3, 4))
        return loss + (errors / mask.sum(dim=(2, 3)).clamp(min=1)).mean(dim=(0, 2)).sum()

    def readouts(self) -> list[nn.Parameter]:
        return [*self.history.parameters(), self.across, *self.across_context.parameters()]
