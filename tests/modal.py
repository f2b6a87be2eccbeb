"""Modes and fatigue of a record, judged by pyOMA2 and rainflow, complete and filled."""

import numpy as np
import rainflow
from pyoma2.functions import ssi

import gapmend

SLOPE = 3  # of the S-N curve


def modes(values, rate, near, order, block_rows=30):
    """Frequency and damping of the identified mode nearest to each of `near` (covariance SSI)."""
    series = (values - values.mean(axis=0)).T
    hankel, _ = ssi.build_hank(series, series, block_rows, "cov")
    observability, dynamics, outputs, *_ = ssi.SSI_fast(hankel, block_rows, order)
    poles = ssi.SSI_poles(observability, dynamics, outputs, order, 1 / rate, xi_max=0.2)
    frequency, damping = poles[0][:, -1], poles[1][:, -1]
    chosen = np.nanargmin(np.abs(frequency[:, None] - np.asarray(near)), axis=0)
    return frequency[chosen], damping[chosen]


def damage(values):
    """Miner's sum for each channel, up to a constant."""
    return np.array(
        [
            sum(count * size**SLOPE for size, _, count, *_ in rainflow.extract_cycles(series))
            for series in values.T
        ]
    )


def lose_packets(values, rate, rng, together, share=0.1):
    """Lose one-second packets: the logger's (`together`), or each sensor's own."""
    packets = np.arange(len(values)) // round(rate)
    lost = rng.random((packets[-1] + 1, 1 if together else values.shape[1])) < share
    lost[[0, -1]] = False
    return np.where(lost[packets], np.nan, values)


def relative_errors(values, rate, near, order, together, seeds, fills=("draws",)):
    """For each kind of fill: frequency, damping and damage over the complete record's, less 1.

    Each is averaged over the seeds, which choose the lost packets and the draws.
    """

    def measures(each):
        return (*modes(each, rate, near, order), damage(each))

    found = {fill: [] for fill in fills}
    for seed in seeds:
        gappy = lose_packets(values, rate, np.random.default_rng(seed), together)
        result = gapmend.fill(gappy, seed=seed)
        for fill in fills:
            if fill == "draws":
                found[fill] += map(measures, result.draws(2))
            else:
                found[fill].append(
                    measures((result if fill == "auto" else gapmend.fill(gappy, fill)).data)
                )
    complete = measures(values)
    return {
        fill: [
            np.mean(each, axis=0) / whole - 1
            for each, whole in zip(zip(*rows, strict=True), complete, strict=True)
        ]
        for fill, rows in found.items()
    }
