"""What the networks are shown."""

from dataclasses import fields, replace

import numpy as np
import pytest
import torch

from gapmend.methods.baselines import interpolate
from gapmend.methods.neural import shapes
from gapmend.methods.neural.framing import PlainFraming
from gapmend.methods.neural.residual import ResidualFraming
from gapmend.methods.neural.training_batches import (
    GapMasking,
    TrainingBatches,
    covering_starts,
    excerpt_rows,
)
from gapmend.record.gaps import Gaps
from gapmend.record.record import Record

FRAMINGS = [PlainFraming.standard, PlainFraming.minmax, lambda r: ResidualFraming.of(r, 16)]


@pytest.fixture
def record():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(240, 3)).cumsum(axis=0)
    values[rng.random(values.shape) < 0.15] = np.nan
    values[:4, 0] = values[60:75, 1] = values[130:150, 2] = np.nan
    elapsed = rng.uniform(0.5, 2, 240).cumsum()
    return replace(Record.of(values), bounds=np.array([0, 140, 240]), elapsed=elapsed, step=None)


@pytest.mark.parametrize("frame", FRAMINGS)
def test_hidden_values_never_reach_an_input(record, frame):
    framing = frame(record)
    hidden = record.known & (np.random.default_rng(1).random(record.values.shape) < 0.2)
    (honest,), (poisoned,) = (
        TrainingBatches(framing.scaled(each), framing, 8, 32, 16).fixed(hidden, 1)
        for each in (record, record.with_values(np.where(hidden, -1e4, record.values)))
    )
    assert not torch.equal(honest.truth, poisoned.truth)
    for field in fields(honest.inputs):
        assert torch.equal(getattr(honest.inputs, field.name), getattr(poisoned.inputs, field.name))


def test_lines_are_those_of_linear_interpolation(record):
    left, right = shapes.nearest_readings(record.known, record.bounds)
    shares = shapes.right_shares(record.elapsed, left, right)
    assert np.allclose(shapes.join(record.values, left, right, shares), interpolate(record))


def test_offsets_and_local_means_match_their_definitions(record):
    joined, widths = interpolate(record), np.array([1, 5])
    offsets = shapes.offsets(joined, record.known, record.bounds, widths)
    means = shapes.local_means(joined, record.known, record.bounds, 6)
    first, *_, last = readings = 140 + np.flatnonzero(record.known[140:, 2])
    for row in readings[1:-1]:
        for index, width in enumerate(np.minimum(widths, min(row - first, last - row))):
            around = np.delete(joined[row - width : row + width + 1, 2], width)
            assert offsets[row, 2, index] == pytest.approx(joined[row, 2] - around.mean())
        near = readings[np.abs(readings - row) <= 6]
        assert means[row, 2] == pytest.approx(joined[near, 2].mean())


def test_the_inputs_hold_neither_level_nor_trend(record):
    framing = ResidualFraming.of(record, 16)
    drifted = record.with_values(record.values + 1e4 + 30 * np.arange(240)[:, None])
    even = [replace(each, elapsed=np.arange(240.0)) for each in (record, drifted)]
    before, after = (framing.encode(framing.scaled(each)).inputs.side for each in even)
    assert torch.allclose(before, after, atol=0.01)


def test_one_spike_leaves_the_scale_alone():
    values = np.random.default_rng(0).normal(size=2000)
    spiked = np.where(np.arange(2000) == 700, 1e6, values)
    clean, wild = (ResidualFraming.of(Record.of(each), 16).unit for each in (values, spiked))
    assert wild == pytest.approx(clean, rel=0.02)


def test_a_correction_is_pinned_at_both_ends_of_a_long_gap(record):
    record = replace(record, elapsed=np.arange(240.0))
    framing = ResidualFraming.of(record, 16)
    anchors = framing.encode(framing.scaled(record)).anchors.map(lambda held: held[None])
    tilted = torch.arange(240.0)[:, None].expand(-1, 3) * 0.1 + 5
    assert anchors.pin(tilted)[60:75, 1].abs().max() < 1e-5


def test_training_gaps_are_like_the_records_own():
    values = np.random.default_rng(0).normal(size=(4000, 4))
    complete = replace(Record.of(values.copy()), bounds=np.arange(0, 4001, 500))
    for start in range(100, 3900, 200):
        values[start : start + 17, :2] = np.nan
    hidden = GapMasking.like(Record.of(values), 32).draw(complete, np.random.default_rng(0))
    assert np.bincount(Gaps.of(hidden, complete.bounds).length).argmax() == 17
    assert hidden[hidden[:, 0], 1].mean() > 0.8 > 0.4 > hidden[hidden[:, 0], 2].mean()


def test_windows_cover_each_segment_and_never_cross_into_the_next():
    bounds = np.array([0, 9, 12])
    rows = excerpt_rows(bounds, covering_starts(bounds, 4, 3), 4)
    assert rows.tolist() == [[0, 1, 2, 3], [3, 4, 5, 6], [5, 6, 7, 8], [9, 10, 11, -1]]
