"""What rehearsal should compare, for the settings that the user left open."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from gapmend.methods.cycles import dominant_period
from gapmend.methods.tensor.entries import Shape
from gapmend.methods.tensor.model import LayoutName
from gapmend.record.record import Record
from gapmend.support.arrays import Floats

LONG_MEMORY = 32  # steps: reaches past a day of hourly readings, and rings with a few modes
READINGS_PER_TAP = 20
SHORTEST_FOLD = 8  # steps; memory does better with a shorter cycle
UPDATES = 2_000_000  # the budget of a fit, within the range of `EPOCHS`
EPOCHS = (8, 100)
MOST_ENTRIES = 1_000_000  # to train on, where a sample of the windows will do
LAST_RATE = 0.1  # over the first epoch's


@dataclass(frozen=True)
class Variant:
    """`rate_factor` scales the method's usual rate. The other fields are settings."""

    layout: LayoutName
    memory: int
    rank: int  # with three biases, each of those below fills whole vectors
    rate_factor: float
    ridge: float
    shrinkage: float
    restarts: int = 1


VariantName = Literal["long", "firm", "short", "calm", "cycle", "shared", "rich", "matrix", "lean"]
VARIANTS: dict[VariantName, Variant] = {
    "long": Variant("delay", LONG_MEMORY, rank=29, rate_factor=1.0, ridge=0.005, shrinkage=0.2),
    "firm": Variant("delay", LONG_MEMORY, rank=13, rate_factor=0.5, ridge=0.015, shrinkage=1.0),
    "short": Variant("delay", 1, rank=29, rate_factor=1.0, ridge=0.002, shrinkage=0.05),
    "calm": Variant("delay", 1, rank=5, rate_factor=0.5, ridge=0.015, shrinkage=20.0),
    "cycle": Variant("cycle", 1, rank=13, rate_factor=1.0, ridge=0.005, shrinkage=1.0),
    "shared": Variant("runs", 0, rank=5, rate_factor=1.0, ridge=1e-4, shrinkage=0.01, restarts=2),
    "rich": Variant("runs", 0, rank=13, rate_factor=0.5, ridge=0.002, shrinkage=0.1),
    "matrix": Variant("runs", LONG_MEMORY, rank=13, rate_factor=1.0, ridge=0.02, shrinkage=0.3),
    "lean": Variant("runs", 1, rank=5, rate_factor=0.5, ridge=0.02, shrinkage=0.3),
}


def foldable_period(record: Record) -> float | None:
    period = dominant_period(record)
    return period if period and period >= SHORTEST_FOLD else None


def worth_trying(record: Record, layout: LayoutName | None, cyclic: bool) -> list[VariantName]:
    """The variants for a record, the safest first."""
    if layout == "runs":
        return ["shared", "rich", "matrix"] if record.runs else ["matrix", "lean", "shared"]
    if layout == "cycle":
        return ["cycle", "firm", "calm"]
    names: list[VariantName] = ["long", "firm", "short", "calm"]
    if cyclic:
        names.append("cycle")
    if record.runs and not layout:
        names += ["shared", "rich"]
    return names


def affordable_memory(record: Record, memory: int) -> int:
    """`memory`, cut to what the readings and the segments can support."""
    readings = int(np.median(record.known.sum(axis=0)))
    supported = min(readings // READINGS_PER_TAP, int(np.diff(record.bounds).max()) // 4)
    return min(memory, max(supported, 1))


def balanced(rate: float, shape: Shape) -> Floats:
    """η for each factor. A row that is updated n times as often takes steps √n times smaller."""
    return np.asarray(rate * np.sqrt(np.divide(shape, max(shape))))


def affordable_epochs(entries: int) -> int:
    return int(np.clip(UPDATES // max(entries, 1), *EPOCHS))
