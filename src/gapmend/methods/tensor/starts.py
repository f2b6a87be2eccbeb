"""Where training starts. The paper leaves this open.

The longest factor starts at zero, so a row with few entries or none keeps no trace of a random
start. The other two come from the covariance of the entries where that is practical, which spares
most of the slow crawl that CP makes from a random start.
"""

import numpy as np

from gapmend.methods.tensor.entries import Entries, Rows, Singles
from gapmend.methods.tensor.factors import Stack
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.compute import kernel

SAMPLED_CELLS = 1_000_000  # at most, for the covariance
WIDEST_SLICE = 512  # cells; a larger covariance costs more than it saves
CELLS_PER_COMPONENT = 4  # in a slice, below which the covariance does not pin the factors down
SWEEPS = 60
TOLERANCE = 1e-3
RIDGE = 1e-3


def long_mode(entries: Entries, free: Bools) -> int:
    """The longer of the step and window factors, which has the fewest entries to a row."""
    return 2 if free[2].any() and entries.shape[2] > entries.shape[0] else 0


def start(entries: Entries, free: Bools, size: float, rng: np.random.Generator) -> Stack:
    """Factors suited to entries of RMS `size`, with the biases at zero."""
    rank, long = int((free[0] & free[1]).sum()), long_mode(entries, free)
    other = 2 - long
    cases = entries.shape[other] if free[other].any() else 1
    short = [rng.standard_normal((rows, rank)) for rows in (entries.shape[1], cases)]
    if CELLS_PER_COMPONENT * rank <= entries.shape[1] * cases <= WIDEST_SLICE:
        short = _separated(_leading_slices(entries, long, cases, rank), *short)
    spread = (size / np.sqrt(rank)) ** (1 / free.any(axis=1).sum())
    factors = [
        np.tile(1.0 * ~learnt, (rows, 1)) for rows, learnt in zip(entries.shape, free, strict=True)
    ]
    for mode, factor in zip((1, other), short, strict=True):
        if free[mode].any():
            factors[mode][:, :rank] = spread * _unit_columns(factor) * np.sqrt(len(factor))
    return Stack((factors[0], factors[1], factors[2]), free)


def _leading_slices(entries: Entries, long: int, cases: int, rank: int) -> Floats:
    """Leading eigenvectors of the covariance of the long mode's slices: channels × cases × rank.

    Each covariance is a mean over the slices in which both of its cells are known.
    """
    channels = entries.shape[1]
    stride = 1 + entries.shape[long] * channels * cases // SAMPLED_CELLS
    sample = np.zeros((2, -(-entries.shape[long] // stride), channels, cases), dtype=np.float32)
    firsts = np.cumsum([0, *entries.shape[:2]])
    _scatter(entries.rows, entries.values, firsts, long, stride, sample)
    values, known = sample.reshape(2, -1, channels * cases)
    covariance = (values.T @ values).astype(np.float64) / np.maximum(known.T @ known, 1)
    vectors = np.linalg.eigh(np.nan_to_num(covariance))[1][:, -rank:]
    # An eigenvector's sign is arbitrary, and must not hang on rounding.
    vectors *= np.where(np.cos(np.arange(len(vectors))) @ vectors < 0, -1, 1)
    return np.asarray(vectors.reshape(channels, cases, rank))


@kernel
def _scatter(
    rows: Rows, values: Singles, firsts: Ints, long: int, stride: int, sample: Singles
) -> None:
    """Write every `stride`th slice into `sample[0]`, and mark its known cells in `sample[1]`."""
    for entry in range(len(values)):
        row = rows[entry, long] - firsts[long]
        if stride == 1 or row % stride == 0:
            row = row if stride == 1 else row // stride
            channel = rows[entry, 1] - firsts[1]
            case = min(rows[entry, 2 - long] - firsts[2 - long], sample.shape[3] - 1)
            sample[0, row, channel, case], sample[1, row, channel, case] = values[entry], 1


def _separated(slices: Floats, first: Floats, second: Floats) -> list[Floats]:
    """The two factors whose outer products span the `slices`: dense ALS on that tiny tensor."""
    ridge = RIDGE * np.eye(slices.shape[2])

    def solved(formula: str, one: Floats, other: Floats) -> Floats:
        normal = (one.T @ one) * (other.T @ other) + ridge
        return _unit_columns(np.linalg.solve(normal, np.einsum(formula, slices, one, other)).T)

    for _ in range(SWEEPS):
        mixing = solved("jks,jr,kr->rs", first, second)
        earlier, first = first, solved("jks,kr,sr->rj", second, mixing)
        second = solved("jks,jr,sr->rk", first, mixing)
        if np.abs(first - earlier).max() < TOLERANCE:
            break
    return [first, second]


def _unit_columns(factor: Floats) -> Floats:
    return np.asarray(factor / (np.sqrt((factor**2).sum(axis=0)) + 1e-300))
