"""ImputeFormer (Nie and others, 2024): a token for every cell, and attention of low rank."""

from typing import Any, ClassVar, Self

import torch
from pydantic import NonNegativeFloat, PositiveInt, model_validator
from torch import Tensor, nn

from gapmend.methods.neural.batches import Inputs, InputSizes, TrainingBatch
from gapmend.methods.neural.method import Dropout, NeuralMethod
from gapmend.methods.neural.training import Network


class ImputeFormer(NeuralMethod):
    """A network of low-rank attention along time, and learned attention across channels.

    It also takes the training settings of `NeuralMethod`.

    Args:
        layers: The pairs of attention layers.
        input_width: The features made from each reading.
        embedding_width: The learned features of each channel and step, which are joined to those.
        inner_width: The units in each feed-forward layer.
        rank: The rank of the attention along time.
        heads: The attention heads. They must divide the sum of the two widths of features.
        readout_layers: The layers that turn features into an estimate.
        dropout: The share of units dropped in training.
        fourier: The weight of the loss that favours a sparse spectrum.

    Examples:
        >>> from gapmend.methods import ImputeFormer
        >>> method = ImputeFormer(input_width=16)  # for gapmend.fill(table, method)
        >>> method.width
        24
    """

    name = "imputeformer"
    point_shares = (0.2, 0.5, 0.8)
    paper: ClassVar[dict[str, Any]] = {
        "layers": 3,
        "input_width": 32,
        "embedding_width": 96,
        "inner_width": 256,
        "rank": 8,
        "heads": 4,
        "dropout": 0.1,
        "window": 24,
        "batch": 32,
        "epochs": 300,
        "patience": 20,
        "schedule": "restarts",
        "clip": 5.0,
    }

    layers: PositiveInt = 1
    input_width: PositiveInt = 24
    embedding_width: PositiveInt = 8
    inner_width: PositiveInt = 32
    rank: PositiveInt = 4
    heads: PositiveInt = 2
    readout_layers: PositiveInt = 3
    dropout: Dropout = 0.0
    fourier: NonNegativeFloat = 0.01

    @property
    def width(self) -> int:
        return self.input_width + self.embedding_width

    @model_validator(mode="after")
    def _heads_share_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError("heads must divide input_width + embedding_width")
        return self

    def build(self, shape: InputSizes) -> Network:
        return ImputeFormerNetwork(self, shape)


class Attention(nn.Module):
    """The four maps of multi-head attention."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.merge = (nn.Linear(width, width) for _ in range(4))


class TemporalBlock(nn.Module):
    """S = Attn(C, Z, Z) sums a window up in r vectors, and Attn(Z, C, S) spreads them out again.

    C is the same for all windows, so it is folded into the weights, and the value and output maps
    act on the r summaries and not on the T tokens.
    """

    def __init__(self, settings: ImputeFormer) -> None:
        super().__init__()
        width, self.heads = settings.width, settings.heads
        self.projector = nn.Parameter(torch.randn(settings.rank, width))
        self.gather, self.spread = Attention(width), Attention(width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(settings.dropout)

    def _by_head(self, features: Tensor) -> Tensor:
        """A leading axis of d features as h × dₖ."""
        return torch.unflatten(features, 0, (self.heads, -1))

    def attend(self, tokens: Tensor) -> Tensor:
        """Both attentions, on N×T×d."""
        gather, spread, by_head = self.gather, self.spread, self._by_head
        scale = (tokens.shape[2] / self.heads) ** -0.5
        queries = scale * by_head(gather.query(self.projector).T).mT  # h×r×dₖ
        keys = scale * by_head(spread.key(self.projector).T).mT
        folded = torch.stack(
            [queries @ by_head(gather.key.weight), keys @ by_head(spread.query.weight)]
        )
        scores = torch.bmm(folded.flatten(0, 2).expand(len(tokens), -1, -1), tokens.mT)
        inward, outward = scores.chunk(2, dim=1)  # each N × hr × T

        # The keys' bias adds the same to every step's score, so the softmax drops it.
        pooled = torch.unflatten(inward.softmax(dim=2) @ tokens, 1, (self.heads, -1))
        values = torch.einsum("nhrd,hkd->nrhk", pooled, by_head(gather.value.weight))
        summaries = gather.merge(values.flatten(2) + gather.value.bias)

        values = torch.unflatten(spread.value(summaries), 2, (self.heads, -1))
        merged = torch.einsum("nrhk,hkd->nhrd", values, by_head(spread.merge.weight.T))
        bias = keys @ by_head(spread.query.bias[:, None])
        outward = torch.unflatten(outward, 1, (self.heads, -1)) + bias
        weights = outward.softmax(dim=2).flatten(1, 2)
        return torch.baddbmm(spread.merge.bias, weights.mT, merged.flatten(1, 2))

    def forward(self, tokens: Tensor) -> Tensor:
        attended = self.attend(tokens.flatten(0, 1)).view_as(tokens)
        tokens = self.first_norm(tokens + self.dropout(attended))
        mixed: Tensor = self.second_norm(tokens + self.dropout(self.feed_forward(tokens)))
        return mixed


class SpatialBlock(nn.Module):
    """Channels attend to each other by their learned embeddings, whatever their values."""

    def __init__(self, settings: ImputeFormer) -> None:
        super().__init__()
        width, inner = settings.width, settings.inner_width
        self.affinity = nn.Linear(settings.embedding_width, width)
        self.value = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.Linear(width, inner), nn.ReLU(), nn.Linear(inner, width)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, tokens: Tensor, embedding: Tensor) -> Tensor:
        affinity = self.affinity(embedding)  # T×D×d
        mixing = affinity.softmax(dim=2) @ affinity.softmax(dim=1).mT  # T×D×D
        tokens = self.first_norm(
            tokens + torch.einsum("tij,bjtd->bitd", mixing, self.value(tokens))
        )
        mixed: Tensor = self.second_norm(tokens + self.feed_forward(tokens))
        return mixed


def fourier_term(windows: Tensor) -> Tensor:
    """mean|FFT|/B over windows, steps and channels. It is small where the data have low rank."""
    return torch.abs(torch.fft.fftn(windows)).mean() / len(windows)


class ImputeFormerNetwork(Network):
    def __init__(self, settings: ImputeFormer, shape: InputSizes) -> None:
        super().__init__()
        width, self.fourier = settings.width, settings.fourier
        table = torch.empty(shape.steps, shape.channels, settings.embedding_width)
        if settings.preset == "paper":
            nn.init.xavier_uniform_(table)
        else:  # channels start far apart, or a short training never learns which go together
            table[:] = 2 * torch.randn(table.shape[1:])
        self.embedding = nn.Parameter(table)
        self.read = nn.Linear(3 + shape.side, settings.input_width)
        self.temporal = nn.ModuleList(TemporalBlock(settings) for _ in range(settings.layers))
        self.spatial = nn.ModuleList(SpatialBlock(settings) for _ in range(settings.layers))
        self.readout = nn.Sequential()
        for _ in range(settings.readout_layers - 1):
            self.readout.extend([nn.Linear(width, width), nn.ReLU()])
        self.readout.append(nn.Linear(width, 1))

    def forward(self, inputs: Inputs) -> Tensor:
        count, _, channels = inputs.values.shape
        clock = inputs.clock[:, :, None].expand(-1, -1, channels, -1)
        cells = torch.cat([inputs.values[..., None], clock, inputs.side], dim=3).transpose(1, 2)
        embedding = self.embedding.transpose(0, 1).expand(count, -1, -1, -1)
        tokens = torch.cat([self.read(cells.contiguous()), embedding], dim=3)  # B×D×T×d
        for temporal, spatial in zip(self.temporal, self.spatial, strict=True):
            tokens = spatial(temporal(tokens), self.embedding)
        estimate: Tensor = self.readout(tokens)[..., 0].mT.contiguous()
        return estimate

    def loss(self, batch: TrainingBatch) -> Tensor:
        """mae(Y, I) + λ·F(fill(Y))."""
        estimate = self(batch.inputs)
        return batch.hidden_error(estimate) + self.fourier * fourier_term(batch.completed(estimate))

    def readouts(self) -> list[nn.Parameter]:
        return list(self.readout[-1].parameters())
