"""Time the tensor methods beside a plain Numba loop and TensorLy, on a planted tensor.

    pip install tensorly
    taskset -c 0 python benchmarks/tensor_speed.py [epoch] [accuracy] [scaling] [convergence]

The tensor is 8,704 × 18 × 5, of rank 5 with normal factors, 5% noise, and half its entries missing.
Each time is the best of a few, after compiling.
"""

import argparse
import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numba
import numpy as np

from gapmend.methods.tensor.entries import Windows
from gapmend.methods.tensor.factors import free_columns
from gapmend.methods.tensor.settings import ALS, LFT, RLFT
from gapmend.methods.tensor.starts import start
from gapmend.methods.tensor.training import Descent
from gapmend.methods.tensor.variants import balanced
from gapmend.record.record import Record
from gapmend.support.errors import FitError

SHAPE = (8704, 18, 5)
RANK = 5
NOISE = 0.05
SEEDS = range(3)
MOST_EPOCHS = 20
MOST_PEER_ITERATIONS = 150
PEER_STARTS = ({"init": "svd"}, {"init": "random"})


@dataclass(frozen=True)
class Planted:
    noisy: np.ndarray
    missing: np.ndarray

    @classmethod
    def draw(cls, seed, shape=SHAPE):
        rng = np.random.default_rng(seed)
        truth = np.einsum("ir,jr,kr->ijk", *(rng.standard_normal((n, RANK)) for n in shape))
        return cls(
            truth / truth.std() + NOISE * rng.standard_normal(shape), rng.random(shape) < 0.5
        )

    def record(self):
        return Record.of(np.where(self.missing, np.nan, self.noisy))

    def error(self, cube):
        return np.sqrt(np.mean((cube - self.noisy)[self.missing] ** 2))


def milliseconds(work: Callable[[], object], repeat=5) -> float:
    work()
    return 1e3 * min(timeit.repeat(work, number=1, repeat=repeat))


@numba.njit
def plain_epoch(factors, accumulators, rows, values, rate, ridge, gamma, delta):
    """RLFT's update as one would first write it: float64, one element at a time."""
    for entry in range(len(values)):
        i, j, k = rows[entry, 0], rows[entry, 1], rows[entry, 2]
        error = values[entry]
        for r in range(factors.shape[1]):
            error -= factors[i, r] * factors[j, r] * factors[k, r]
        for r in range(factors.shape[1]):
            time, place, case = factors[i, r], factors[j, r], factors[k, r]
            g_time = ridge * time - error * place * case
            g_place = ridge * place - error * time * case
            g_case = ridge * case - error * time * place
            accumulators[i, r] = gamma * accumulators[i, r] + (1 - gamma) * g_time * g_time
            accumulators[j, r] = gamma * accumulators[j, r] + (1 - gamma) * g_place * g_place
            accumulators[k, r] = gamma * accumulators[k, r] + (1 - gamma) * g_case * g_case
            factors[i, r] = time - rate * g_time / np.sqrt(accumulators[i, r] + delta)
            factors[j, r] = place - rate * g_place / np.sqrt(accumulators[j, r] + delta)
            factors[k, r] = case - rate * g_case / np.sqrt(accumulators[k, r] + delta)


def epoch():
    """One RLFT epoch on one core. Both loops visit the same entries in the same order."""
    record, rng = Planted.draw(0).record(), np.random.default_rng(0)
    entries = Windows.of_runs(record).entries(record.values, rng)
    rate, ridge, gamma, delta = 1e-3, 1e-5, 0.99, 1e-20
    solver = Descent(np.full(3, rate), np.full(3, ridge), 1.0, gamma, delta)
    for rank in (5, 3, 9, 16, 32):
        stack = start(entries, free_columns(rank, False, 3), 1.0, rng)
        factors = np.vstack(stack.factors())
        arrays = (factors, np.zeros_like(factors), entries.rows, entries.values.astype(float))
        plain = milliseconds(partial(plain_epoch, *arrays, rate, ridge, gamma, delta), 9)
        ours = milliseconds(partial(solver.prepare(stack, entries), 0), 9)
        each = 1e6 / len(entries)
        print(
            f"rank {rank:2}: {ours * each:5.1f} ns an entry, plain loop {plain * each:5.1f} ns, "
            f"{plain / ours:.1f} times faster"
        )


def plain_rlft(epochs):
    """The paper's model and update, with a rate for each factor that falls fiftyfold."""
    rates = (0.05, 5e-4, 2.5e-4)
    return RLFT(preset="paper", rate=rates, decay=0.02 ** (1 / epochs), gamma=0.9, epochs=epochs)


def plain_als(epochs):
    return ALS(preset="paper", ridge=1e-5, epochs=epochs)


def completed(method, record):
    filled = method.fit(record).fill(record).mean
    return filled.reshape(SHAPE[2], -1, SHAPE[1]).transpose(1, 2, 0)


def peer_runs(planted):
    """For each of TensorLy's starts: its test error at each iteration, and a way to rerun it."""
    from tensorly import cp_to_tensor
    from tensorly.decomposition import parafac

    zeroed, mask = np.where(planted.missing, 0, planted.noisy), 1.0 - planted.missing

    def run(options, iterations, callback=None):
        settings = {"n_iter_max": iterations, "tol": 1e-14, "random_state": 0, "callback": callback}
        return cp_to_tensor(parafac(zeroed, RANK, mask=mask, **settings, **options))

    def errors_of(options):
        errors = []

        def watch(model, _):
            errors.append(planted.error(cp_to_tensor(model)))
            return len(errors) > 5 and bool(abs(errors[-6] - errors[-1]) < 1e-5)

        run(options, MOST_PEER_ITERATIONS, watch)
        return np.array(errors)  # the first is that of the start

    return [(errors_of(options), partial(run, options)) for options in PEER_STARTS]


def time_to_reach(target, family, planted):
    record = planted.record()
    for epochs in range(1, MOST_EPOCHS + 1):
        if planted.error(completed(family(epochs), record)) <= target:
            return milliseconds(partial(completed, family(epochs), record)), epochs
    return np.inf, MOST_EPOCHS


def accuracy():
    """The whole fit and fill, to within 5% of the best test error that any method reaches.

    Each method runs just the epochs that it needs, and TensorLy has the faster of its two starts.
    """
    ratios = []
    for seed in SEEDS:
        planted = Planted.draw(seed)
        peers = peer_runs(planted)
        ours = planted.error(completed(plain_als(MOST_EPOCHS), planted.record()))
        target = 1.05 * min(ours, *(errors.min() for errors, _ in peers))
        peer_times = [
            milliseconds(partial(run, int(np.argmax(errors <= target))), 1)
            if errors.min() <= target
            else np.inf
            for errors, run in peers
        ]
        rlft, rlft_epochs = time_to_reach(target, plain_rlft, planted)
        als, als_epochs = time_to_reach(target, plain_als, planted)
        ratios.append(np.divide(min(peer_times), [rlft, als]))
        print(
            f"seed {seed}: RMSE {target:.4f}; TensorLy {np.round(peer_times)} ms; "
            f"rlft {rlft:.0f} ms ({rlft_epochs} epochs), {ratios[-1][0]:.1f} times faster; "
            f"als {als:.0f} ms ({als_epochs}), {ratios[-1][1]:.1f} times"
        )
    print("median: rlft {:.1f} times faster, als {:.1f} times".format(*np.median(ratios, axis=0)))


def scaling():
    """The same fit and fill on ten times the steps."""
    small, large = (Planted.draw(0, (n * SHAPE[0], *SHAPE[1:])).record() for n in (1, 10))
    for method in (plain_rlft(10), plain_als(3)):
        times = [milliseconds(partial(completed, method, record)) for record in (small, large)]
        print(
            f"{method.name}: {times[0]:.0f} and {times[1]:.0f} ms, {times[1] / times[0]:.1f} times"
        )


def convergence():
    """Epochs to a test RMSE of 1.5 times the noise, each method at its best constant rate."""
    planted = Planted.draw(0)
    record, test = Record.of(planted.noisy), Record.of(planted.missing).values > 0

    def epochs_needed(method, rate):
        try:
            curve = method(preset="paper", rate=rate, epochs=100).fit(record, test).curve
        except FitError:
            return np.inf
        return 1 + np.argmax(curve <= 1.5 * NOISE) if curve.min() <= 1.5 * NOISE else np.inf

    for title, rates in (
        ("one rate", float),
        ("a rate per factor", partial(balanced, shape=SHAPE)),
    ):
        for method in (RLFT, LFT):
            needed = {rate: epochs_needed(method, rates(rate)) for rate in 2.0 ** np.arange(-11, 1)}
            best = min(needed, key=needed.get)
            print(f"{title}: {method.name} needs {needed[best]} epochs, at {best:.2g}")


def main():
    parts = {part.__name__: part for part in (epoch, accuracy, scaling, convergence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    for name in parser.parse_args().parts:
        print(f"\n{name}: {parts[name].__doc__.splitlines()[0]}")
        parts[name]()


if __name__ == "__main__":
    main()
