"""The networks beside PyPOTS 1.5, in one process and on the same threads.

    python benchmarks/networks_speed.py epochs DATA    seconds per epoch, at equal size
    python benchmarks/networks_speed.py race DATA      seconds to reach PyPOTS's validation MAE
    python benchmarks/networks_speed.py profile DATA   what an epoch is spent on; needs no PyPOTS

DATA is a folder of Parquet records. PyPOTS is no dependency of gapmend: install it apart.
Both sides train on the same standardised rows, less 10% of the points in every fifth window, on
which both are validated after each epoch.
"""

import argparse
import logging
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gapmend.methods import recipe_type
from gapmend.record.record import Record
from gapmend.support.arrays import Bools

WINDOW, BATCH = 48, 32
RECORDS = ["etth1", "houston-gnss", "owi-wind-turbine"]
OPERATIONS = {
    "products": r"^aten::.*(mm$|conv)",
    "softmax": r"^aten::.*softmax",
    "dropout": r"^aten::bernoulli",
    "copies": r"^aten::(copy_|cat)$",
}
SIZES = {
    "small": {
        "saits": {"layers": 2, "width": 64, "inner_width": 64, "heads": 4},
        "brits": {"width": 64},
        "imputeformer": {"layers": 2, "input_width": 16, "embedding_width": 16, "inner_width": 64},
    },
    "paper": {"saits": {}, "brits": {}, "imputeformer": {}},
}


@dataclass(frozen=True)
class Problem:
    record: Record
    validation: Bools

    @classmethod
    def read(cls, path: Path, most_rows: int | None = None) -> "Problem":
        table = pd.read_parquet(path).set_index("time").iloc[:most_rows]
        table = table.iloc[: len(table) // WINDOW * WINDOW]
        record = Record.of((table - table.mean()) / table.std(ddof=0))
        if isinstance(table.index, pd.DatetimeIndex):
            elapsed = (table.index - table.index[0]).total_seconds().to_numpy()
            origin = table.index[0].timestamp()
            record = replace(record, elapsed=elapsed, step=elapsed[1], origin=origin)
        checked = np.arange(len(record)) // WINDOW % 5 == 2
        points = np.random.default_rng(0).random(record.values.shape) < 0.1
        return cls(record, points & checked[:, None] & record.known)

    def windows(self) -> tuple[dict, dict]:
        """PyPOTS's training and validation sets."""
        shape = (-1, WINDOW, len(self.record.channels))
        whole = self.record.values.reshape(shape)
        gappy = self.record.without(self.validation).values.reshape(shape)
        return {"X": gappy}, {"X": gappy[2::5], "X_ori": whole[2::5]}

    def error(self, filled: np.ndarray) -> float:
        return float(np.abs(filled - self.record.values)[self.validation].mean())


def plain(name: str, size: str, epochs: int, threads: int):
    """gapmend's network under the papers' recipe, without early stopping."""
    shared = {"window": WINDOW, "batch": BATCH, "epochs": epochs, "patience": epochs}
    settings = shared | SIZES[size][name] | {"threads": threads, "device": "cpu"}
    return recipe_type(name)(preset="paper", **settings)


def twin(ours, channels: int):
    """PyPOTS's network of the same size."""
    from pypots import imputation
    from pypots.nn.modules.loss import MAE

    shared = {"batch_size": BATCH, "epochs": ours.epochs, "validation_metric": MAE, "device": "cpu"}
    if ours.name == "brits":
        return imputation.BRITS(WINDOW, channels, ours.width, **shared)
    if ours.name == "saits":
        head = ours.width // ours.heads
        sizes = (ours.layers, ours.width, ours.heads, head, head, ours.inner_width)
        return imputation.SAITS(WINDOW, channels, *sizes, ours.dropout, **shared)
    widths = (ours.input_width, ours.embedding_width, ours.rank, ours.inner_width)
    sizes = (ours.layers, *widths, ours.heads)
    return imputation.ImputeFormer(WINDOW, channels, *sizes, ours.dropout, **shared)


class EpochLog(logging.Handler):
    """The time and validation MAE of each epoch that PyPOTS logs."""

    def __init__(self) -> None:
        super().__init__()
        self.epochs: list[tuple[float, float]] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (text := record.getMessage()).startswith("Epoch"):
            self.epochs.append((time.perf_counter(), float(text.split()[-1])))


def run_peer(ours, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The seconds at the end of each epoch, and its validation MAE."""
    from pypots.utils.logging import logger

    logger.handlers = [log := EpochLog()]
    torch.manual_seed(0)
    np.random.seed(0)  # noqa: NPY002  (PyPOTS masks from the global generator)
    model, sets = twin(ours, len(problem.record.channels)), problem.windows()
    started = time.perf_counter()
    model.fit(*sets)
    ends, errors = np.array(log.epochs).T
    return ends - started, errors


def run_ours(ours, problem: Problem):
    started = time.perf_counter()
    fitted = ours.fit(problem.record, problem.validation)
    return time.perf_counter() - started, fitted


def epoch_times(name: str, problem: Problem, args: argparse.Namespace) -> dict:
    """The best of three turns each, with validation and setting up counted."""
    row = {}
    for size in SIZES:
        ours = plain(
            name, size, 1 if (name, size) == ("imputeformer", "paper") else 3, args.threads
        )
        turns = [(run_peer(ours, problem)[0][-1], run_ours(ours, problem)[0]) for _ in range(3)]
        theirs, seconds = np.min(turns, axis=0) / ours.epochs
        row |= {f"{size} PyPOTS": theirs, f"{size} gapmend": seconds, f"{size} ×": theirs / seconds}
    return row


def profile(name: str, problem: Problem, args: argparse.Namespace) -> dict:
    """The shares of an epoch that go to each sort of PyTorch's operations."""
    row = {}
    for size in SIZES:
        ours = plain(name, size, 3, args.threads)
        run_ours(ours, problem)
        with torch.profiler.profile() as recorded:
            seconds, _ = run_ours(ours, problem)
        events = recorded.key_averages()
        for sort, pattern in OPERATIONS.items():
            own = sum(each.self_cpu_time_total for each in events if re.search(pattern, each.key))
            row[f"{size} {sort}"] = own / 1e6 / seconds
    return row


def race(name: str, problem: Problem, args: argparse.Namespace) -> dict:
    """PyPOTS trains for about `args.seconds`, and is timed up to its best epoch."""
    one_epoch = run_peer(plain(name, "small", 1, args.threads), problem)[0][0]
    ours = plain(name, "small", max(2, round(args.seconds / one_epoch)), args.threads)
    ends, errors = run_peer(ours, problem)
    target, theirs = errors.min(), ends[errors.argmin()]
    row = {"PyPOTS MAE": target, "PyPOTS s": theirs}
    # The rate's schedule spans the budget, so each budget is a fresh training.
    for epochs in (1, 2, 4, 8, 16):
        default = recipe_type(name)(epochs=epochs, threads=args.threads, device="cpu")
        seconds, fitted = run_ours(default, problem)
        error = problem.error(fitted.fill(problem.record.without(problem.validation)).mean)
        if error <= target:
            break
    return row | {"MAE": error, "s": seconds, "×": theirs / seconds if error <= target else np.nan}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["epochs", "race", "profile"])
    parser.add_argument("data", type=Path)
    parser.add_argument("--records", nargs="+", default=RECORDS)
    parser.add_argument("--methods", nargs="+", default=list(SIZES["small"]))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=30, help="PyPOTS's training in a race")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    measure = {"epochs": epoch_times, "race": race, "profile": profile}[args.measure]
    most_rows = None if measure is race else 64 * WINDOW
    warm_up = Problem.read(args.data / f"{args.records[0]}.parquet", 5 * WINDOW)
    rows = {}
    for name in args.methods:
        if measure is not profile:
            run_peer(plain(name, "small", 1, args.threads), warm_up)
        run_ours(recipe_type(name)(epochs=1, steps=1), warm_up)
        for record in args.records:
            problem = Problem.read(args.data / f"{record}.parquet", most_rows)
            rows[name, record] = measure(name, problem, args)
    print(pd.DataFrame(rows).T.to_string(float_format="%.3f"))


if __name__ == "__main__":
    main()
