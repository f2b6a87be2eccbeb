"""SAITS (Du, Côté and Liu, 2023): two stacks of self-attention in which no step sees itself."""

from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from gapmend.methods.neural.batches import Inputs, InputSizes, TrainingBatch
from gapmend.methods.neural.method import Dropout, NeuralMethod
from gapmend.methods.neural.training import Network

WIDE = 128 * 128  # weights


class SAITS(NeuralMethod):
    """A network of self-attention over the rows of a window.

    It also takes the training settings of `NeuralMethod`.

    Args:
        layers: The layers in each of its two stacks.
        width: The features that describe a row.
        inner_width: The units in each feed-forward layer.
        heads: The attention heads.
        head_width: The features in each head. None is width / heads, rounded up.
        dropout: The share of units dropped in training.

    Examples:
        >>> from gapmend.methods import SAITS
        >>> method = SAITS(preset="paper", epochs=50)  # for gapmend.fill(table, method)
        >>> method.width, method.epochs
        (256, 50)
    """

    name = "saits"
    paper: ClassVar[dict[str, Any]] = {
        "layers": 2,
        "width": 256,
        "inner_width": 128,
        "heads": 4,
        "dropout": 0.1,
        "window": 48,
        "batch": 128,
        "epochs": 1000,
        "patience": 30,
    }

    layers: PositiveInt = 1
    width: PositiveInt = 64
    inner_width: PositiveInt = 128
    heads: PositiveInt = 2
    head_width: PositiveInt | None = None
    dropout: Dropout = 0.0

    def build(self, shape: InputSizes) -> Network:
        return SaitsNetwork(self, shape)


def sinusoids(steps: int, width: int) -> Tensor:
    """P[t, 2i] = sin(t / 10000^(2i/d)), and P[t, 2i+1] the matching cosine."""
    feature = torch.arange(width)
    angle = torch.arange(steps)[:, None] / 10000 ** (feature // 2 * 2 / width)
    return torch.where(feature % 2 == 0, angle.sin(), angle.cos())


class WideLinear(nn.Linear):
    """On a CPU, a large map of B×T×d runs as a 1×1 convolution, whose kernels use wider vectors."""

    def forward(self, state: Tensor) -> Tensor:
        if not state.is_cpu or self.weight.numel() < WIDE:
            return super().forward(state)
        image = state.unsqueeze(1).permute(0, 3, 1, 2)
        mapped = functional.conv2d(image, self.weight[:, :, None, None], self.bias)
        return mapped.permute(0, 2, 3, 1).flatten(1, 2)


class Layer(nn.Module):
    """Diagonally masked attention and a feed-forward map, each normalised on the way in."""

    diagonal: Tensor

    def __init__(self, settings: SAITS, steps: int) -> None:
        super().__init__()
        width, self.heads = settings.width, settings.heads
        attended = self.heads * (settings.head_width or -(-width // self.heads))
        self.norm = nn.LayerNorm(width)
        self.project = WideLinear(width, 3 * attended, bias=False)
        self.merge = WideLinear(attended, width, bias=False)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            WideLinear(width, settings.inner_width),
            nn.ReLU(),
            WideLinear(settings.inner_width, width),
        )
        self.dropout = nn.Dropout(settings.dropout)
        self.register_buffer("diagonal", -1e9 * torch.eye(steps), persistent=False)

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The new state, B×T×d, and the attention, B×h×T×T."""
        projected = torch.unflatten(self.project(self.norm(state)), 2, (3, self.heads, -1))
        query, key, value = projected.permute(2, 0, 3, 1, 4).flatten(1, 2)
        scores = torch.baddbmm(self.diagonal, query, key.mT, alpha=query.shape[2] ** -0.5)
        attention = scores.softmax(dim=2)
        attended = (
            torch.unflatten(attention @ value, 0, (-1, self.heads)).transpose(1, 2).flatten(2)
        )
        state = state + self.dropout(self.merge(attended))
        state = state + self.dropout(self.feed_forward(state))
        return state, torch.unflatten(attention, 0, (-1, self.heads))


class SaitsNetwork(Network):
    positions: Tensor

    def __init__(self, settings: SAITS, shape: InputSizes) -> None:
        super().__init__()
        width, channels = settings.width, shape.channels
        self.first_embedding = nn.Linear(2 * channels + shape.row_context, width)
        self.second_embedding = nn.Linear(2 * channels + shape.row_context, width)
        self.first_stack, self.second_stack = (
            nn.ModuleList(Layer(settings, shape.steps) for _ in range(settings.layers))
            for _ in range(2)
        )
        self.first_readout = nn.Linear(width, channels)
        self.second_hidden = nn.Linear(width, channels)
        self.second_readout = nn.Linear(channels, channels)
        self.combine = nn.Linear(channels + shape.steps, channels)
        self.dropout = nn.Dropout(settings.dropout)
        self.register_buffer("positions", sinusoids(shape.steps, width), persistent=False)

    def estimates(self, inputs: Inputs) -> tuple[Tensor, Tensor, Tensor]:
        """Y₁ and Y₂ from the two stacks, and Y₃, their mix."""
        rest = [inputs.mask, inputs.row_context()]
        state = self.first_embedding(torch.cat([inputs.values, *rest], dim=2))
        state = self.dropout(state + self.positions)
        for layer in self.first_stack:
            state, _ = layer(state)
        first = self.first_readout(state)

        state = self.second_embedding(torch.cat([inputs.fill(first), *rest], dim=2))
        state = state + self.positions
        for layer in self.second_stack:
            state, attention = layer(state)
        second = self.second_readout(functional.relu(self.second_hidden(state)))

        share = self.combine(torch.cat([inputs.mask, attention.mean(dim=1)], dim=2)).sigmoid()
        return first, second, torch.lerp(second, first, share)

    def forward(self, inputs: Inputs) -> Tensor:
        return self.estimates(inputs)[2]

    def loss(self, batch: TrainingBatch) -> Tensor:
        """⅓ Σₖ mae(Yₖ, M) + mae(Y₃, I)."""
        estimates = self.estimates(batch.inputs)
        loss = batch.hidden_error(estimates[2])
        return loss if batch.corrects else loss + batch.reconstruction_error(torch.stack(estimates))

    def readouts(self) -> list[nn.Parameter]:
        return [*self.first_readout.parameters(), *self.second_readout.parameters()]
