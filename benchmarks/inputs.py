"""Simulated inputs for the benchmarks, in every format, and a stopwatch for whole processes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gapmend import simulation

RATE = 200.0
HOUR = 720_000  # rows
MODES = (1.3, 2.9, 4.4, 7.1, 11.8, 17.3, 26.0, 38.5)  # Hz

# A process inherits its parent's peak memory, so a small one stands between.
_STOPWATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[2:], capture_output=True, text=True, timeout=float(sys.argv[1]))
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
megabytes = peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6
print(json.dumps([time.perf_counter() - start, megabytes, done.stdout]))
sys.exit(done.returncode and done.stderr)
"""


def measured(command: list, limit: float = 3600) -> tuple[float, float, str]:
    """A command's seconds, the peak megabytes of its largest process, and what it printed."""
    watch = [sys.executable, "-c", _STOPWATCH, str(limit), *map(str, command)]
    done = subprocess.run(watch, capture_output=True, text=True, check=False)
    if done.returncode:
        why = (done.stderr.strip() or "killed").splitlines()[-1]
        raise RuntimeError(f"over {limit:g} s" if "TimeoutExpired" in why else why)
    return tuple(json.loads(done.stdout))


def command(*arguments) -> list:
    return [sys.executable, "-m", "gapmend", *arguments]


def vibration(steps: int, channels: int, seed: int) -> pd.DataFrame:
    """A bridge in the wind, whose frequencies differ a little from seed to seed."""
    modes = np.array(MODES) * np.random.default_rng(seed).uniform(0.98, 1.02)
    return simulation.bridge(steps, channels, 1, rate=RATE, frequencies=modes, seed=seed).table()


def gappy(name: str, seed: int) -> pd.DataFrame:
    """One of `INPUTS`, with single readings lost and some outages."""
    whole, lost = INPUTS[name]
    truth = whole(seed)
    longest = min(len(truth) // 40, 2000)
    return simulation.with_outages(truth, lost=lost, longest=longest, seed=seed)


INPUTS = {
    "small": (lambda seed: simulation.slope(2000, 4, seed=seed).readings, 0.05),
    "slope": (lambda seed: simulation.slope(34_000, 4, step="10min", seed=seed).readings, 0.05),
    "long": (lambda seed: vibration(HOUR, 18, seed), 0.1),
    "wide": (lambda seed: vibration(10_000, 500, seed), 0.1),
    "sparse": (lambda seed: vibration(20_000, 18, seed), 0.9),
}


def _matlab(table, path):
    from scipy.io import savemat

    savemat(path, {"fs": RATE, "signal": table.to_numpy()})


def _hdf5(table, path):
    import h5py

    with h5py.File(path, "w") as file:
        for name, series in table.items():
            file.create_dataset(name, data=series).attrs["delta"] = 1 / RATE


def _tdms(table, path):
    from nptdms import ChannelObject, TdmsWriter

    told = {"wf_increment": 1 / RATE}
    with TdmsWriter(path) as file:
        file.write_segment([ChannelObject("site", n, s.to_numpy(), told) for n, s in table.items()])


def _lvm(table, path):
    width = table.shape[1]
    told = {"Samples": len(table), "X0": 0, "Delta_X": 1 / RATE, "Y_Unit_Label": "g"}
    head = ["LabVIEW Measurement\t", "Separator\tTab", "Decimal_Separator\t.", "X_Columns\tOne"]
    head += [
        "Multi_Headings\tNo",
        "***End_of_Header***\t",
        "\t",
        f"Channels\t{width}" + "\t" * width,
    ]
    head += [key + f"\t{value}" * width + "\t" for key, value in told.items()]
    head += ["***End_of_Header***\t", "\t".join(["X_Value", *table.columns, "Comment"]), ""]
    rows = table.set_axis(np.arange(len(table)) / RATE).to_csv(sep="\t", header=False, na_rep="NaN")
    path.write_text("\n".join(head) + rows)


def _uff(table, path):
    import pyuff

    kinds = {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12, "func_type": 1}
    rest = {"binary": 1, "rsp_dir": 3, "ref_node": 0, "ref_dir": 0, "orddenom_spec_data_type": 0}
    axis = {"x": np.arange(len(table)) / RATE, "abscissa_spacing": 1}
    sets = [
        pyuff.prepare_58(id1=name, rsp_node=node, data=series.to_numpy(), **kinds, **rest, **axis)
        for node, (name, series) in enumerate(table.fillna(0).items(), 1)
    ]
    pyuff.UFF(str(path)).write_sets(sets, "add")


def _miniseed(table, path):
    from pymseed import MS3TraceList

    traces, start = MS3TraceList(), "2024-01-01T00:00:00Z"
    for number, samples in enumerate(table.to_numpy().T):
        source = f"FDSN:XX_S{number}__H_N_Z"
        traces.add_data(source, samples.copy(), "d", RATE, starttime_str=start)
    traces.to_file(str(path), encoding=5)


WRITERS = {
    "csv": lambda table, path: table.round(6).to_csv(path),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": lambda table, path: table.to_excel(path, engine="xlsxwriter"),
    "nc": lambda table, path: table.to_xarray().to_netcdf(path),
    "mat": _matlab,
    "h5": _hdf5,
    "tdms": _tdms,
    "lvm": _lvm,
    "uff": _uff,
    "mseed": _miniseed,
}


def saved(name: str, seed: int, suffix: str, folder: Path) -> Path:
    """The input as a file, which is written only once."""
    path = folder / f"{name}.{suffix}"
    if not path.exists():
        WRITERS[suffix](gappy(name, seed), path)
    return path
