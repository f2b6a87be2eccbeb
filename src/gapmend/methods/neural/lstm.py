"""The tensor study's baseline: one forward LSTM that predicts the next row."""

from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from gapmend.methods.neural.batches import Inputs, InputSizes, TrainingBatch, weighted_mean
from gapmend.methods.neural.method import Dropout, NeuralMethod
from gapmend.methods.neural.training import Network


class LSTM(NeuralMethod):
    """A recurrent network that predicts each row from the rows before it.

    It also takes the training settings of `NeuralMethod`.

    Args:
        width: The units in the recurrent layer.
        inner_width: The units in the layer that reads it out.
        dropout: The share of units dropped between the two in training.

    Examples:
        >>> from gapmend.methods import LSTM
        >>> method = LSTM(width=32)  # for gapmend.fill(table, method)
        >>> method.width
        32
    """

    name = "lstm"
    reconstructs = True
    paper: ClassVar[dict[str, Any]] = {
        "masking": "gaps",
        "dropout": 0.2,
        "l2": 1e-3,
        "window": 50,
        "batch": 32,
        "epochs": 1000,
        "patience": 50,
    }

    width: PositiveInt = 64
    inner_width: PositiveInt = 32
    dropout: Dropout = 0.0

    def build(self, shape: InputSizes) -> Network:
        return LstmNetwork(self, shape)


class LstmNetwork(Network):
    def __init__(self, settings: LSTM, shape: InputSizes) -> None:
        super().__init__()
        inputs = 2 * shape.channels + shape.row_context
        self.recurrence = nn.LSTM(inputs, settings.width, batch_first=True)
        self.readout = nn.Sequential(
            nn.Dropout(settings.dropout),
            nn.Linear(settings.width, settings.inner_width),
            nn.ReLU(),
            nn.Linear(settings.inner_width, shape.channels),
        )

    def forward(self, inputs: Inputs) -> Tensor:
        previous = functional.pad(torch.cat([inputs.values, inputs.mask], dim=2), (0, 0, 1, -1))
        states, _ = self.recurrence(torch.cat([previous, inputs.row_context()], dim=2))
        estimate: Tensor = self.readout(states)
        return estimate

    def loss(self, batch: TrainingBatch) -> Tensor:
        """The squared error of every row that is known, seen or hidden; for a correction, mae."""
        estimate = self(batch.inputs)
        if batch.corrects:
            return batch.hidden_error(estimate)
        errors = estimate - (batch.inputs.values + batch.truth)
        return weighted_mean(errors.square(), batch.inputs.mask + batch.hidden)

    def readouts(self) -> list[nn.Parameter]:
        return list(self.readout[-1].parameters())
