"""Take a copy of a stream through all that it does, so that its code is compiled beforehand."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from gapmend.engine.model import Model
from gapmend.engine.saved_model import SavedModel
from gapmend.live.stream.engine import Engine
from gapmend.live.stream.window import Window
from gapmend.record.channel import Channel
from gapmend.record.record import Record
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

ROWS = 300  # enough for a fit, and for a check of the model
CYCLE = 24  # rows
LAG = 128
ORDER = (*range(150), 151, 152, 150, *range(153, 260), *range(263, ROWS))  # one late, some skipped


def warm_up(like: Window, model: Model, fits: bool) -> None:
    """With this model and, if the stream `fits`, with one of the kind that it will fit."""
    values, models = _readings(like.channels), [model]
    if fits:
        record = replace(Record.of(values, like.step), channels=like.channels)
        with suppress(InputError):  # as the stream's own fit would fail
            models.append(SavedModel.of(record, model.recipe, model.seed).model)
    for each in models:
        window = Window(like.channels, like.step, like.policy, LAG, ROWS)
        engine = Engine(window, each, LAG, None, Counter())
        for row in ORDER:
            engine.put(row, values[row].copy())
        engine.settle()


def _readings(channels: Sequence[Channel]) -> Floats:
    """Made up, with a cycle, a trend, losses of each kind, a spike and a jump."""
    rng, rows = np.random.default_rng(0), np.arange(ROWS)[:, None]
    shape, phases = (ROWS, len(channels)), np.arange(len(channels))
    values = np.sin(2 * np.pi * rows / CYCLE + phases) + rows / ROWS + rng.normal(0, 0.05, shape)
    values[200, 0] += 30
    values[240:, -1] += 10
    values[1:-1][rng.random((ROWS - 2, len(channels))) < 0.05] = np.nan
    values[40:52, 0] = values[70:76] = values[170:190, 0] = values[215:221] = np.nan
    low, high = np.array([(each.minimum, each.maximum) for each in channels]).T
    low = np.where(np.isfinite(low), low, np.minimum(high - 50, 0))
    return np.asarray(low + (values + 2) * np.minimum((high - low) / 50, 1))
