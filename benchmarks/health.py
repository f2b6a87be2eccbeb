"""How often a planted drift is found, how often one is reported that was not planted, and the cost.

    python benchmarks/health.py [--data FOLDER] [--seeds 40] [planted] [untouched] [cost]

A drift is a straight ramp up to five times the channel's usual departure, which then stays. The
usual departure is the standard deviation of the residual from a least-squares regression of the
untouched, screened channel on all the others. A drift is found if a `drift` finding names the
channel and was not there before, or has moved. The date's error is a share of the record.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import gapmend
from gapmend.engine.health.drifting_sensors import drifting_sensors
from gapmend.engine.health.silent_sensors import silent_sensors
from gapmend.inputs.prepared import prepare
from gapmend.record.record import Record
from gapmend.screening.cleaning import clean

TIMES_USUAL = 5
RAMPS = [(0.35, 0.6), (0.5, 0.7), (0.5, 1), (0.7, 1), (0.75, 0.8), (0.85, 1)]  # of the readings
SLOW = {
    "cleveland-corral": None,
    "kabasan-failure": 24_600,  # rows before the failure
    "glacier-gnss": None,
    "houston-gnss": None,
    "swiss-groundwater": None,
    "etth1": None,
}
VIBRATION = [
    *("hayward-bridge", "meloland-overpass", "owi-wind-turbine"),
    *("palisaden-building", "scb-footbridge-strain"),
]


def wander(rng, memory, shape):
    keep = np.exp(-1 / memory)
    noise = rng.normal(size=(shape[0] + 3 * memory, shape[1]))
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], noise, axis=0)[3 * memory :]


def gauges(rng, memory, rows=2400, width=4):
    """Hourly gauges that follow the weather. Each also wanders, with no memory as a random walk."""
    weather = 4 * np.sin(2 * np.pi * np.arange(rows) / 24)[:, None] + 3 * wander(rng, 70, (rows, 1))
    shape = rows, width
    own = wander(rng, memory, shape) if memory else rng.normal(size=shape).cumsum(axis=0) / 20
    return weather * rng.uniform(0.5, 1.5, width) + 0.5 * own + 0.1 * rng.normal(size=shape)


def with_losses(rng, values, share):
    return np.where(rng.random(values.shape) < share, np.nan, values)


SIMULATED = {
    "gauges, own memory 5 h": lambda rng: gauges(rng, 5),
    "gauges, own memory 50 h": lambda rng: gauges(rng, 50),
    "the same, 20% lost": lambda rng: with_losses(rng, gauges(rng, 50), 0.2),
    "the same, only two": lambda rng: gauges(rng, 50, width=2),
    "the same, thirty": lambda rng: gauges(rng, 50, width=30),
    "gauges, own memory 200 h": lambda rng: gauges(rng, 200),
    "gauges, own random walks": lambda rng: gauges(rng, 0),
}
UNRELATED = {"independent random walks": lambda rng: rng.normal(size=(2400, 8)).cumsum(axis=0)}


def measured(folder, name, rows=None):
    return pd.read_parquet(folder / f"{name}.parquet").set_index("time").iloc[:rows]


def usual_departure(record, column):
    values = clean(record).record.values
    read = ~np.isnan(values[:, column])
    others = pd.DataFrame(np.delete(values, column, axis=1)).interpolate(limit_direction="both")
    design, series = others.assign(level=1).to_numpy()[read], values[read, column]
    return (series - design @ np.linalg.lstsq(design, series)[0]).std()


def trials(record, columns):
    before = {each.channel: each for each in drifting_sensors(record)}
    for column in columns:
        name, size = record.channels[column].name, TIMES_USUAL * usual_departure(record, column)
        first, last = np.flatnonzero(record.known[:, column])[[0, -1]]
        for number, shares in enumerate(RAMPS):
            ends, signed = (
                first + (last - first) * np.array(shares),
                size * (-1) ** (column + number),
            )
            values = record.values.copy()
            values[:, column] += np.interp(np.arange(len(record)), ends, [0, signed])
            after = {each.channel: each for each in drifting_sensors(record.with_values(values))}
            own, old = after.get(name), before.get(name)
            if not own or (old and abs(own.start - old.start) < len(record) / 16):
                yield {"found": False, "had one": bool(old)}
                continue
            yield {
                "found": True,
                "had one": bool(old),
                "alone": not after.keys() - before.keys() - {name},
                "date error": abs(own.start - ends[0]) / len(record),
                "size ratio": own.size / signed,
            }


def planted(args):
    tables = {}
    for name, rows in SLOW.items() if args.data else ():
        record = prepare(measured(args.data, name, rows), None).record
        columns = [k for k, each in enumerate(record.channels) if "rain" not in each.name]
        tables[name] = pd.DataFrame(trials(record, columns))
    if tables:
        tables["all measured"] = pd.concat(tables.values())
    for name, make in SIMULATED.items():
        seeds = range(args.seeds, args.seeds + args.seeds // 4)
        records = (Record.of(make(np.random.default_rng(seed)), 3600) for seed in seeds)
        tables[name] = pd.DataFrame(row for each in records for row in trials(each, [0]))
    rows = {
        name: {"cases": len(table), **table[["found", "had one", "alone"]].astype(float).mean()}
        | table[["date error", "size ratio"]].median().to_dict()
        for name, table in tables.items()
    }
    print(pd.DataFrame(rows).T.to_string(float_format="{:.2f}".format))


def untouched(args):
    for name in SLOW if args.data else ():
        prepared = prepare(measured(args.data, name), None)
        print(f"{name}: {len(found := drifting_sensors(prepared.record))}")
        for each in found:
            start, end = prepared.times_at(np.array([each.start, each.end]))
            print(f"  {each.channel} by {each.size:.3g}, {start} to {end}")
    for name in VIBRATION if args.data else ():
        table = measured(args.data, name)
        runs = (
            [run.drop(columns="run") for _, run in table.groupby("run")]
            if "run" in table
            else [table]
        )
        timed = sum(len(drifting_sensors(prepare(run, None).record)) for run in runs)
        bare = sum(len(drifting_sensors(Record.of(run))) for run in runs)
        print(f"{name}: {timed}; as an array with no times: {bare}")
    for name, make in (SIMULATED | UNRELATED).items():
        records = [Record.of(make(np.random.default_rng(seed)), 3600) for seed in range(args.seeds)]
        count = sum(len(drifting_sensors(each)) for each in records)
        print(f"{name}: {count / len(records) / len(records[0].channels):.1%} of channels")


def cpu_seconds(work, repeats):
    times = []
    for _ in range(repeats):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def cost(args):
    for rows, width in ((1000, 4), (20_000, 8), (5000, 50), (2000, 500)):
        rng = np.random.default_rng(0)
        values = with_losses(rng, gauges(rng, 50, rows, width), 0.02)
        values[rows // 2 : rows // 2 + 24, 0] = np.nan
        table = pd.DataFrame(values, pd.date_range("2024", periods=rows, freq="h"))
        clean(record := prepare(table, None).record)
        own = cpu_seconds(lambda r=record: (drifting_sensors(r), silent_sensors(lambda: r)), 3)
        whole = cpu_seconds(lambda t=table: gapmend.fill(t), 3 if width < 10 else 1)
        print(f"{rows:,} × {width}: {1000 * own:.1f} ms of {whole:.2f} s of CPU, {own / whole:.1%}")


def main():
    parts = {part.__name__: part for part in (planted, untouched, cost)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, help="the folder of measured records")
    parser.add_argument("--seeds", type=int, default=40)
    args = parser.parse_args()
    warnings.simplefilter("ignore", gapmend.FindingsWarning)
    for name in args.parts:
        parts[name](args)


if __name__ == "__main__":
    main()
