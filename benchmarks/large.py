"""Records larger than memory, and fleets of files.

    python benchmarks/large.py hours [--hours 1 10]   18 channels at 200 Hz with 10% loss
    python benchmarks/large.py error                  an hour in pieces, beside the same unpieced
    python benchmarks/large.py losses [--losses ...]  an hour with long outages: memory, intervals
    python benchmarks/large.py fleet [--files 200]    a folder, alone and on a local Dask cluster

Ten hours need about 8 GB of disk in the temporary folder.
"""

import argparse
import filecmp
import os
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from inputs import HOUR, RATE, command, gappy, measured, vibration

from gapmend import simulation
from gapmend.engine.model import fit_model
from gapmend.engine.policy import Policy
from gapmend.inputs.prepared import prepare
from gapmend.methods import Auto

CHANNELS = 18
SECOND = int(RATE)  # rows
# name: the share of single readings lost, the channels that fail, and when (from and to, seconds)
LOSSES = {
    "seconds": (0.01, np.s_[:], [(start, start + 5) for start in range(100, 3500, 400)]),
    "minute": (0.01, np.s_[:], [(1000, 1060)]),
    "minutes": (0.01, np.s_[:], [(1000, 1300)]),
    "third": (0.01, np.s_[:], [(1000, 2200)]),
    "channel": (0.01, np.s_[:1], [(1000, 1300)]),
    "channel-third": (0.01, np.s_[:1], [(1000, 2200)]),
    "all-but-one": (0.01, np.s_[1:], [(1000, 1300)]),
    "dead": (0.01, np.s_[:1], [(0, 3600)]),
    "sparse": (0.9, np.s_[:], []),
}


def save_hours(path: Path, hours: int, seed: int) -> None:
    writer = None
    for hour in range(hours):
        table = gappy("long", seed + hour)
        steps = np.rint(table.index * RATE).astype(int) + hour * HOUR
        times = pd.Timestamp("2025-01-01") + pd.to_timedelta(steps * int(1000 / RATE), "ms")
        columns = pa.Table.from_pandas(table.set_axis(times.rename("time")))
        writer = writer or pq.ParquetWriter(path, columns.schema)
        writer.write_table(columns)
    writer.close()


def warm_up(folder: Path, seed: int) -> None:
    """Compiles whatever is not yet cached."""
    gappy("small", seed).to_parquet(folder / "warm-up.parquet")
    measured(command("fill", folder / "warm-up.parquet"))


def hours(folder: Path, args: argparse.Namespace) -> None:
    for count in args.hours:
        save_hours(path := folder / "record.parquet", count, args.seed)
        seconds, megabytes, _ = measured(command("fill", path, "-o", folder / "out"))
        sizes = {each.name: each.stat().st_size for each in (folder / "out").iterdir()}
        del sizes["record.filled.parquet"]
        print(
            f"{count} h: {seconds:.1f} s, {megabytes:,.0f} MB, side files "
            f"{sum(sizes.values()) / path.stat().st_size:.3f} of the input, run file "
            f"{sizes['record.filled.run.json'] / 1e3:.0f} kB",
            flush=True,
        )
        shutil.rmtree(folder / "out")


def error(folder: Path, args: argparse.Namespace) -> None:
    save_hours(path := folder / "record.parquet", 1, args.seed)
    measured(command("fill", path))
    record = prepare(path).record
    whole = fit_model(record, Auto(), Policy(), 0).fill(record, Policy())
    cells = np.nonzero(whole.flags)  # in the order of the estimates file
    pieced = pd.read_parquet(
        folder / "record.filled.estimates.parquet", columns=["value", "lower", "upper"]
    )
    truth, lost = vibration(HOUR, CHANNELS, args.seed).to_numpy()[cells], ~record.known[cells]
    unpieced = [each[cells] for each in (whole.values, whole.lower, whole.upper)]
    for name, (value, lower, upper) in {"pieces": pieced.to_numpy().T, "whole": unpieced}.items():
        covered = ((lower <= truth) & (truth <= upper))[lost].mean()
        print(f"{name}: MAE {np.abs(value - truth)[lost].mean():.6f}, coverage {covered:.3f}")


def losses(folder: Path, args: argparse.Namespace) -> None:
    truth, path = vibration(HOUR, CHANNELS, args.seed).rename_axis("time"), folder / "a.parquet"
    for name in args.losses:
        share, columns, outages = LOSSES[name]
        lost = np.random.default_rng(args.seed).random(truth.shape) < share
        scored = np.zeros_like(lost)
        for start, stop in outages:
            scored[start * SECOND : stop * SECOND, columns] = True
        truth.mask(lost | scored).to_parquet(path)
        seconds, megabytes, _ = measured(command("fill", path, "--max-gap", "1h", "--overwrite"))
        cells = pd.read_parquet(folder / "a.filled.estimates.parquet").dropna(subset="value")
        rows = np.rint((cells["time"] - truth.index[0]) * RATE).astype(int)
        place = rows, truth.columns.get_indexer(cells["channel"])
        scored = scored if scored[place].any() else lost  # the outages, if any is filled
        cells, true = cells[scored[place]], truth.to_numpy()[place][scored[place]]
        covered = ((cells["lower"] <= true) & (true <= cells["upper"])).mean()
        needed, half = (cells["value"] - true).abs().quantile(0.9), cells["upper"] - cells["value"]
        print(
            f"{name}: {seconds:.1f} s, {megabytes:,.0f} MB, coverage {covered:.3f}, half-width "
            f"{half.mean():.5f}, 90% of errors within {needed:.5f}",
            flush=True,
        )


def fleet(folder: Path, args: argparse.Namespace) -> None:
    from distributed import LocalCluster

    (sites := folder / "sites").mkdir()
    for number in range(args.files):
        readings = simulation.slope(args.rows, 2, seed=args.seed + number).readings
        simulation.with_outages(readings, seed=number).to_csv(sites / f"site-{number}.csv")

    def run(title: str, *options: str) -> None:
        seconds, _, _ = measured(command("fill", sites, "-o", folder / title, *options))
        first = folder / "no cluster"
        names = sorted(os.listdir(first))  # noqa: PTH208
        same = sorted(os.listdir(folder / title)) == names  # noqa: PTH208
        same = same and filecmp.cmpfiles(first, folder / title, names, shallow=False)[0] == names
        print(f"{title}: {seconds:.1f} s, {len(names)} files, the same: {same}", flush=True)

    run("no cluster")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    for title, count in {"one worker": 1, "two workers": 2, "one of two killed": 2}.items():
        with LocalCluster(n_workers=count, **loopback) as local, local.get_client() as client:
            if "killed" in title:
                victim = next(iter(client.run(os.getpid).values()))
                threading.Timer(args.files / 40, os.kill, [victim, signal.SIGKILL]).start()
            run(title, "--scheduler", local.scheduler_address)
    run("no cluster")  # a rerun, which skips them all


def main() -> None:
    parts = {part.__name__: part for part in (hours, error, losses, fleet)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--hours", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=list(LOSSES))
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--rows", type=int, default=200, help="of each file in the fleet")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        warm_up(Path(folder), args.seed)
        parts[args.part](Path(folder), args)


if __name__ == "__main__":
    main()
