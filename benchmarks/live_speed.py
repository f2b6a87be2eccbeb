"""Measure the stream and the live service.

python benchmarks/live_speed.py stream [--rows 1000000]    rows a second, delay and memory
python benchmarks/live_speed.py broker [--rows 30000]      from Mosquitto into SQLite
python benchmarks/live_speed.py records FOLDER             provisional error on measured records
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

import gapmend

CHANNELS, RATE, LOSS = 18, 200.0, 0.1
FITTED_ROWS, REPEATED_ROWS = 10_000, 40_000


def bridge() -> pd.DataFrame:
    table = gapmend.simulation.bridge(FITTED_ROWS + REPEATED_ROWS, CHANNELS, 1, rate=RATE).table()
    return table.mask(np.random.default_rng(0).random(table.shape) < LOSS)


def fit(model: Path) -> pd.DataFrame:
    table = bridge()
    gapmend.fit(table.iloc[:FITTED_ROWS], "smoother").save(model)
    return table.iloc[FITTED_ROWS:]


def fitted(folder: Path) -> tuple[Path, pd.DataFrame]:
    """A model and the rows to stream, made by another process so that its memory is not counted."""
    with ProcessPoolExecutor(1) as pool:
        return folder / "bridge.gapmend", pool.submit(fit, folder / "bridge.gapmend").result()


def megabytes(key: str) -> float:
    lines = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(lines[key].split()[0]) / 1024


def stream_speed(folder: Path, rows: int) -> None:
    model, table = fitted(folder)
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    values = table.to_numpy().copy()
    forms = {
        "array": (values, rows),
        "dict": (table.iloc[:5000].to_dict("records"), min(rows, 20_000)),
        "Series": ([row for _, row in table.iloc[:5000].iterrows()], min(rows, 20_000)),
    }
    for form, (readings, count) in forms.items():
        stream, seconds, held = gapmend.Stream(model), np.ones(count), []
        for row in range(-1000, count):  # the first rows load the compiled kernels
            started = time.perf_counter()
            _ = stream.push(row / RATE, readings[row % len(readings)]).data
            seconds[row] = time.perf_counter() - started
            if (row + 1) % (count // 5) == 0 < row:
                held.append(f"{megabytes('VmRSS'):.0f}")
        median, high, worst = 1e3 * np.quantile(seconds, [0.5, 0.99, 1])
        print(
            f"{form}: {count:,} rows, {count / seconds.sum():,.0f} a second; median {median:.2f} "
            f"ms, p99 {high:.2f} ms, most {worst:.0f} ms; MB after each fifth {', '.join(held)}"
        )
    print(f"Peak memory {megabytes('VmHWM'):.0f} MB")


def broker_speed(folder: Path, rows: int) -> None:
    """A backlog of messages, each a row of the bridge, is timed from first stored to last."""
    from gapmend.live.service.address import Address
    from gapmend.live.service.broker import Broker

    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from servers import Mosquitto, until

    model, table = fitted(folder)
    table, first = table.iloc[:rows], int(time.time()) - 1000
    messages = [
        json.dumps({"time": first + row / RATE} | {k: v for k, v in each.items() if v == v})
        for row, each in enumerate(table.to_dict("records"))
    ]

    def reached(row: int) -> bool:
        with closing(sqlite3.connect(folder / "site.db")) as store:
            (newest,) = store.execute("SELECT max(time) FROM measurements").fetchone()
        return newest is not None and newest > first + (row - 0.5) / RATE

    def serving() -> subprocess.Popen[str]:
        command = [sys.executable, "-m", "gapmend", "live", folder / "site.toml"]
        service = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        next(line for line in service.stderr if "Listening" in line)
        return service

    with Mosquitto() as mosquitto:
        site = f'[live]\nbroker = "{mosquitto.url}"\nmodel = "{model.name}"\n'
        (folder / "site.toml").write_text(site)
        (service := serving()).terminate()  # its session now collects the backlog
        service.wait()
        (sender := Broker(Address.of(mosquitto.url))).start()
        sender.ready.wait()
        for row, message in enumerate(messages, 1):
            sent = sender.publish("sensors/bridge", message)
            if row % 500 == 0 or row == len(messages):
                sent.wait_for_publish()
        sender.stop()
        service = serving()
        try:
            until(lambda: reached(1000), "the first rows")
            started = time.perf_counter()
            until(lambda: reached(len(messages) - 1), "the last row")
            seconds = time.perf_counter() - started
        finally:
            service.terminate()
            print(service.communicate()[1], end="")
    with closing(sqlite3.connect(folder / "site.db")) as store:
        (stored,) = store.execute("SELECT count(*) FROM measurements").fetchone()
    print(f"{(len(messages) - 1000) / seconds:,.0f} messages a second")
    print(f"{stored:,} of {table.count().sum():,} readings stored")


def geometric_mean(values: np.ndarray) -> float:
    return float(np.exp(np.mean(np.log(values))))


def record_errors(path: Path, method: str, rows: int) -> dict[str, float]:
    """Fit to the first half, and stream the second. Both lose single readings and stretches."""
    table = pd.read_parquet(path)
    if "run" in table:
        table = table[table["run"] == table["run"].iloc[0]].drop(columns="run")
    truth = table.set_index("time").astype(float).iloc[: 2 * rows]
    half, width = len(truth) // 2, truth.shape[1]
    longest = min(len(truth) // 50, 100)
    outages = len(truth) // longest
    gappy = gapmend.simulation.with_outages(
        truth,
        lost=LOSS,
        sensor_outages=outages * width // 6,
        logger_outages=outages // 15,
        longest=longest,
    ).reindex(truth.index)
    model, later = gapmend.fit(gappy.iloc[:half], method), gappy.iloc[half:]
    stream = gapmend.Stream(model, max_gap=3 * longest)
    pushed = [
        stream.push(time, row) for time, row in zip(later.index, later.to_numpy(), strict=True)
    ]
    value, lower, upper = np.stack([row.found for row in pushed], axis=1)
    real, held = truth.to_numpy()[half:], later.ffill().to_numpy()
    scored = later.isna().to_numpy() & ~np.isnan(real + value)
    ours, theirs = (np.where(scored, np.abs(each - real), 0).sum(axis=0) for each in (value, held))
    whole = model.fill(later, max_gap=3 * longest).data.to_numpy() / later.std().to_numpy()
    changes = [*(change for row in pushed for change in row.changes), *stream._settle()]
    revisions = [change for change in changes if change.flag == "filled"]
    row, column, revised = map(np.array, list(zip(*revisions, strict=True))[:3])
    apart = np.abs(revised / later.std().to_numpy()[column] - whole[row, column])
    return {
        "error over last value's": geometric_mean(ours[theirs > 0] / theirs[theirs > 0]),
        "inside 90% interval": ((lower <= real) & (real <= upper))[scored].mean(),
        "revised within 1% of fill": np.mean(apart < 0.01),
        "furthest, in deviations": np.nanmax(apart),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["stream", "broker", "records"])
    parser.add_argument("folder", nargs="?", type=Path, help="Parquet files with a time column")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--method", default="smoother")
    given = parser.parse_args()
    if given.what == "records":
        paths, rows = sorted(given.folder.glob("*.parquet")), given.rows or 6000
        table = pd.DataFrame({p.stem: record_errors(p, given.method, rows) for p in paths}).T
        print(table.to_string(float_format="%.3f"))
        print(f"Geometric mean of the errors: {geometric_mean(table.iloc[:, 0]):.3f}")
        return
    with tempfile.TemporaryDirectory() as folder:
        if given.what == "stream":
            stream_speed(Path(folder), given.rows or 1_000_000)
        else:
            broker_speed(Path(folder), given.rows or 30_000)


if __name__ == "__main__":
    main()
