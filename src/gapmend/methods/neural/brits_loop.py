"""One layer of BRITS on a CPU: a compiled loop over time, with its gradient derived by hand.

PyTorch spends most of such a loop on calling its small operations. Arrays are T×B×features.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gapmend.support.compute import kernel

Singles = NDArray[np.float32]
Arrays = tuple[Singles, ...]

ONE, HALF, LIMIT = np.float32(1), np.float32(0.5), np.float32(4.5)
ABOVE = tuple(np.float32(term) for term in (135135, 17325, 378, 1))
BELOW = tuple(np.float32(term) for term in (135135, 62370, 3150, 28))


@kernel
def _tanh(x: np.float32) -> np.float32:
    """Lambert's fraction for t = tanh(x/2), then 2t/(1 + t²). Unlike libm's, this vectorises."""
    half = min(max(HALF * x, -LIMIT), LIMIT)
    square = half * half
    above = half * (ABOVE[0] + square * (ABOVE[1] + square * (ABOVE[2] + square * ABOVE[3])))
    below = BELOW[0] + square * (BELOW[1] + square * (BELOW[2] + square * BELOW[3]))
    return (above + above) * below / (above * above + below * below)


@kernel
def _advance_cell(gates: Singles, cell: Singles, after: Singles, state: Singles) -> None:
    """Squash `gates` (input, forget, output, candidate), and write the next cell and state."""
    width = cell.shape[1]
    for b in range(len(cell)):
        shares, candidate = gates[b, : 3 * width], gates[b, 3 * width :]
        for j in range(3 * width):
            shares[j] = HALF + HALF * _tanh(HALF * shares[j])
        for j in range(width):
            candidate[j] = _tanh(candidate[j])
        enter, keep, show = shares[:width], shares[width : 2 * width], shares[2 * width :]
        for j in range(width):
            after[b, j] = keep[j] * cell[b, j] + enter[j] * candidate[j]
        for j in range(width):
            state[b, j] = show[j] * _tanh(after[b, j])


@kernel
def _undo_cell(
    gates: Singles, cell: Singles, after: Singles, d_state: Singles, d_cell: Singles, out: Singles
) -> None:
    """Write the gradient of the gates to `out`, and take `d_cell` back one step."""
    width = cell.shape[1]
    for b in range(len(cell)):
        enter, keep, show, candidate = gates[b].reshape(4, width)
        d_enter, d_keep, d_show, d_candidate = out[b].reshape(4, width)
        for j in range(width):
            squashed = _tanh(after[b, j])
            d_show[j] = d_state[b, j] * squashed * show[j] * (ONE - show[j])
            d_cell[b, j] += d_state[b, j] * show[j] * (ONE - squashed * squashed)
        for j in range(width):
            d_enter[j] = d_cell[b, j] * candidate[j] * enter[j] * (ONE - enter[j])
        for j in range(width):
            d_candidate[j] = d_cell[b, j] * enter[j] * (ONE - candidate[j] * candidate[j])
        for j in range(width):
            d_keep[j] = d_cell[b, j] * cell[b, j] * keep[j] * (ONE - keep[j])
            d_cell[b, j] *= keep[j]


@kernel
def _forward(given: Arrays, weights: Arrays) -> Arrays:
    """One direction's estimates a, z and u, then what its gradient will need."""
    values, unknown, sides, fades, shares, offsets = given
    history_weight, history_bias, across, recurrence = weights
    steps, count, width = fades.shape
    history, others, mix = np.empty_like(values), np.empty_like(values), np.empty_like(values)
    heard = np.empty((steps, count, len(recurrence)), np.float32)
    gates = np.empty((steps, count, 4 * width), np.float32)
    states = np.zeros((steps + 1, count, width), np.float32)
    cells = np.zeros_like(states)
    for t in range(steps):
        faded = fades[t] * states[t]
        history[t] = faded @ history_weight + history_bias
        others[t] = (values[t] + unknown[t] * history[t]) @ across + offsets[t]
        mix[t] = history[t] + shares[t] * (others[t] - history[t])
        filled = values[t] + unknown[t] * mix[t]
        for b in range(count):
            start = 0
            for part in (filled[b], faded[b], sides[t, b]):
                row = heard[t, b, start:]
                for j in range(len(part)):
                    row[j] = part[j]
                start += len(part)
        np.dot(heard[t], recurrence, gates[t])
        _advance_cell(gates[t], cells[t], cells[t + 1], states[t + 1])
    return history, others, mix, heard, gates, states, cells


@kernel
def _backward(given: Arrays, weights: Arrays, found: Arrays, d_estimates: Singles) -> Arrays:
    """Add each step's effect on later ones to `d_estimates`. Gives ∂gates and ∂(faded state)."""
    values, unknown, _, fades, shares, _ = given
    history_weight, _, across, recurrence = weights
    gates, cells = found[4], found[6]
    d_history, d_others, d_mix = d_estimates[0], d_estimates[1], d_estimates[2]
    channels, width = values.shape[2], fades.shape[2]
    to_filled, to_faded = recurrence[:channels], recurrence[channels : channels + width].T.copy()
    d_gates, d_faded = np.empty_like(gates), np.empty_like(fades)
    d_state, d_cell = np.zeros_like(fades[0]), np.zeros_like(fades[0])
    for t in range(len(values) - 1, -1, -1):
        _undo_cell(gates[t], cells[t], cells[t + 1], d_state, d_cell, d_gates[t])
        d_mix[t] += unknown[t] * (d_gates[t] @ to_filled.T)
        d_others[t] += shares[t] * d_mix[t]
        d_history[t] += (ONE - shares[t]) * d_mix[t] + unknown[t] * (d_others[t] @ across.T)
        np.add(d_gates[t] @ to_faded, d_history[t] @ history_weight.T, d_faded[t])
        d_state = fades[t] * d_faded[t]
    return d_gates, d_faded


def _gradients(given: Arrays, weights: Arrays, found: Arrays, d_estimates: Singles) -> Arrays:
    """One direction's gradients of fades, shares, offsets, and then the weights."""

    def over_all_steps(inputs: Singles, d_outputs: Singles) -> Singles:
        return np.tensordot(inputs, d_outputs, axes=([0, 1], [0, 1]))

    d_gates, d_faded = _backward(given, weights, found, d_estimates)
    (values, unknown, _, fades, _, _), (history, others, _, heard, _, states, _) = given, found
    d_history, d_others, d_mix = d_estimates
    return (
        d_faded * states[:-1],
        d_mix * (others - history),
        d_others,
        over_all_steps(fades * states[:-1], d_history),
        d_history.sum(axis=(0, 1))[None],
        over_all_steps(values + unknown * history, d_others),
        over_all_steps(heard, d_gates),
    )


class CompiledLoop(torch.autograd.Function):
    """Takes `_forward`'s ten arrays, each with a leading axis of directions. Gives 3×2×T×B×D."""

    @staticmethod
    def forward(context: Any, *tensors: Tensor) -> Tensor:
        ways = zip(*(each.detach().contiguous().numpy() for each in tensors), strict=True)
        context.ways = [(way[:6], way[6:], _forward(way[:6], way[6:])) for way in ways]
        return torch.from_numpy(np.stack([found[:3] for *_, found in context.ways], axis=1))

    @staticmethod
    def backward(context: Any, d_estimates: Tensor) -> tuple[Tensor | None, ...]:
        ways = [
            _gradients(given, weights, found, d_estimates[:, way].numpy().copy())
            for way, (given, weights, found) in enumerate(context.ways)
        ]
        learnt = (torch.from_numpy(np.stack(both)) for both in zip(*ways, strict=True))
        return (None, None, None, *learnt)
