"""The one training loop."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from time import perf_counter

import torch
from torch import Tensor, nn

from gapmend.methods.neural.batches import Inputs, TrainingBatch
from gapmend.support import progress
from gapmend.support.errors import FitError

WARM_UP = 0.04
LEAST_RATE = 0.1


class Network(nn.Module, ABC):
    """An architecture and its loss."""

    @abstractmethod
    def forward(self, inputs: Inputs) -> Tensor:
        """The estimate Y of every cell, B×T×D."""

    @abstractmethod
    def loss(self, batch: TrainingBatch) -> Tensor:
        """What training minimises."""

    @abstractmethod
    def readouts(self) -> list[nn.Parameter]:
        """The parameters which, set to zero, make the estimate zero."""

    def start_from_zero(self) -> None:
        """A correction begins as none at all, and so as good as the fill that it corrects."""
        for parameter in self.readouts():
            nn.init.zeros_(parameter)


def one_cycle(done: float) -> float:
    """The rate's multiplier when the share `done` of training has passed."""
    return min((done + 1e-3) / WARM_UP, (1 - done) / (1 - WARM_UP))


def restarts(done: float) -> float:
    """ImputeFormer's schedule: a warm-up, then three cosines that each start lower."""
    if done < WARM_UP:
        return max(LEAST_RATE, done / WARM_UP)
    after = (done - WARM_UP) / (1 - WARM_UP)
    return max(LEAST_RATE, (1 + math.cos(math.pi * (3 * after % 1))) / 2 * (1 - 0.67 * after))


SCHEDULES: dict[str, Callable[[float], float]] = {
    "constant": lambda done: 1.0,
    "one_cycle": one_cycle,
    "restarts": restarts,
}


@dataclass(frozen=True)
class TrainingSchedule:
    """How long and how fast to train."""

    name: str
    epochs: int
    steps: int  # in an epoch
    patience: int
    time_limit: float | None
    learning_rate: float
    schedule: str
    l2: float
    clip: float | None
    device: torch.device


def train(
    network: Network,
    epoch: Callable[[], Iterable[TrainingBatch]],
    checks: Sequence[TrainingBatch],
    schedule: TrainingSchedule,
) -> list[float]:
    """Leave `network` as it was at its best epoch. Gives each epoch's validation error."""
    network.to(schedule.device)
    checks = [batch.to(schedule.device) for batch in checks]
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=schedule.l2, fused=True)
    errors: list[float] = []
    best: dict[str, Tensor] = {}
    best_epoch, started, limit = 0, perf_counter(), schedule.time_limit or math.inf
    with progress.task(f"Training {schedule.name}", schedule.epochs) as advance:
        for number in range(schedule.epochs):
            network.train()
            for step, batch in enumerate(epoch(), number * schedule.steps):
                spent = (perf_counter() - started) / limit
                if spent >= 1 and step:
                    break
                done = min(max(step / (schedule.epochs * schedule.steps), spent), 1)
                _learn(network, optimiser, batch.to(schedule.device), done, schedule)
            errors.append(validation_error(network, checks))
            advance()
            if not math.isfinite(errors[-1]):
                raise FitError(f"Training {schedule.name} diverged. Lower its learning_rate.")
            if errors[-1] <= errors[best_epoch]:
                best_epoch = number
                best = {key: value.clone() for key, value in network.state_dict().items()}
            if number - best_epoch >= schedule.patience or perf_counter() - started >= limit:
                break
    network.load_state_dict(best)
    network.cpu()
    return errors


def _learn(
    network: Network,
    optimiser: torch.optim.Optimizer,
    batch: TrainingBatch,
    done: float,
    schedule: TrainingSchedule,
) -> None:
    optimiser.param_groups[0]["lr"] = schedule.learning_rate * SCHEDULES[schedule.schedule](done)
    optimiser.zero_grad()
    torch.autograd.backward(network.loss(batch))
    if schedule.clip:
        nn.utils.clip_grad_norm_(
            network.parameters(), schedule.clip, foreach=schedule.device.type != "mps"
        )
    optimiser.step()


def validation_error(network: Network, checks: Sequence[TrainingBatch]) -> float:
    """The mean absolute error over all the hidden cells of `checks`."""
    network.eval()
    total = cells = 0.0
    with torch.no_grad():
        for batch in checks:
            count = float(batch.hidden.sum())
            total += count * float(batch.hidden_error(network(batch.inputs)))
            cells += count
    return total / max(cells, 1e-6)
