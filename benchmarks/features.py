"""Time every feature through Python and the command line, with peak memory, beside its peer.

    python benchmarks/features.py [PATTERN ...] [--inputs small wide] [--seed 1] [--list]
    python benchmarks/features.py fill:auto 'read:*' --inputs small long wide sparse
    python benchmarks/features.py 'script:*'

Each figure is one run in a fresh process. In Python, importing and compiling are left out, by a
first run on a tiny input; the command's time runs from start to exit. A new seed gives new inputs.
The `script:` features run the benchmarks that bring inputs of their own.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from importlib import import_module
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from inputs import INPUTS, WRITERS, command, gappy, measured, saved
from peers_speed import ar_smoother

import gapmend
from gapmend.api.inspection import inspect
from gapmend.methods import METHODS
from gapmend.report.fill_page import write_report

HERE = Path(__file__).parent
WARM_UP_ROWS = 300
STREAM_ROWS = 5000
SCRIPTS = {
    "script:start-up": ["command_line.py"],
    "script:csv": ["read_csv.py"],
    "script:tensorly": ["tensor_speed.py", "accuracy"],
    "script:stream": ["live_speed.py", "stream"],
    "script:report": ["report_size.py"],
    "script:hours": ["large.py", "hours"],
    "script:live-start": ["live_start.py"],
    "script:fleet": ["large.py", "fleet"],
}

Setup = Callable[[Path], Callable[[], object]]  # does all that is not timed, and gives the rest


@dataclass(frozen=True)
class Feature:
    python: Setup
    arguments: tuple[str, ...]  # of the command, after which come the input and -o
    peer: tuple[str, Setup] | None = None
    suffix: str = "parquet"
    output: str = ""
    given: Callable[[Path], list] = lambda path: [path]  # the input, and options that depend on it


def on_table(work, *arguments, **options) -> Setup:
    return lambda path: partial(work, pd.read_parquet(path), *arguments, **options)


def on_path(module: str, name: str, then=lambda found: found, **options) -> Setup:
    return lambda path: lambda: then(getattr(import_module(module), name)(str(path), **options))


def filled(table, method):
    result = gapmend.fill(table, method)
    return result.data, result.lower, result.upper


def writing(suffix: str, path: Path):
    """All of a fill's files: the data, the estimates and the run file."""
    return partial(
        gapmend.fill(path, "linear").save, path.with_name(f"written.{suffix}"), overwrite=True
    )


def arrow_writing(module: str, name: str, path: Path):
    table = (
        import_module("pyarrow.parquet").read_table(path.with_suffix(".parquet")).combine_chunks()
    )
    return partial(getattr(import_module(module), name), table, path.with_name("written"))


def reporting(path: Path):
    result = gapmend.fill(path, "linear")
    return partial(write_report, result, path.with_name("written.html"), overwrite=True)


def site_of(path: Path) -> Path:
    """A site file that re-zeroes the first channel half way, and gives it two triggers."""
    series = pd.read_parquet(path).iloc[:, 0].dropna()
    middle, level = series.index[len(series) // 2], series.quantile(0.99)
    time = middle.isoformat() if isinstance(middle, pd.Timestamp) else middle
    triggers = f'{{above = {level}}}, {{above = {level}, on = "stitched"}}'
    (site := path.with_suffix(".toml")).write_text(
        f'[[event]]\ntime = {time}\nchannels = ["{series.name}"]\nreason = "re-zeroed"\n'
        f'[channels."{series.name}"]\ntriggers = [{triggers}]\n',
        encoding="utf-8",
    )
    return site


def period_of(path: Path) -> str:
    return "1D" if isinstance(pd.read_parquet(path, columns=[]).index, pd.DatetimeIndex) else "1s"


def after_a_fill(work: Callable[[gapmend.Result, str], object], path: Path):
    """The fill is timed too, since with triggers it does some of this work."""
    site, period = site_of(path), period_of(path)
    return lambda: work(gapmend.fill(path, "linear", site=site), period)


def loggers_of(path: Path) -> list[Path]:
    """The input as two loggers' files. The second has a quarter of the channels, and is slower."""
    paths = [path.with_name(f"{path.stem}-{logger}.parquet") for logger in "ab"]
    if not paths[1].exists():
        table = pd.read_parquet(path)
        table.drop(columns=table.columns[1::4]).to_parquet(paths[0])
        other = table.iloc[:, 1::4]
        step = table.index.diff().min()
        other[np.rint((table.index - table.index[0]) / step) % 2 == 0].to_parquet(paths[1])
    return paths


def with_covariates(path: Path, both_ways: bool = False):
    pairs = [loggers := loggers_of(path), loggers[::-1]][: 1 + both_ways]
    return lambda: [gapmend.fill(own, covariates=[other]).data for own, other in pairs]


def streaming(path: Path):
    """The first rows, pushed one by one to a stream with a fitted smoother."""
    table = pd.read_parquet(path)[:STREAM_ROWS]
    stream = gapmend.Stream(gapmend.fit(table, "smoother"))
    rows = list(zip(table.index, table.to_numpy(), strict=True))
    return lambda: [stream.push(*row).data for row in rows]


def standardised_ar(table):
    return ar_smoother(((table - table.mean()) / table.std()).dropna(axis=1, how="all").to_numpy())


FILL_PEERS = {
    "mean": ("pandas", on_table(lambda table: table.fillna(table.mean()))),
    "linear": ("pandas", on_table(pd.DataFrame.interpolate)),
    "pchip": ("pandas", on_table(pd.DataFrame.interpolate, "pchip")),
    **dict.fromkeys(("auto", "smoother"), ("statsmodels AR", on_table(standardised_ar))),
}
READ_PEERS = {
    "csv": ("PyArrow", on_path("pyarrow.csv", "read_csv")),
    "parquet": ("PyArrow", on_path("pyarrow.parquet", "read_table")),
    "xlsx": ("pandas, calamine", on_path("pandas", "read_excel", engine="calamine")),
    "nc": ("xarray", on_path("xarray", "load_dataset")),
    "mat": ("SciPy", on_path("scipy.io", "loadmat")),
    "h5": ("h5py", on_path("h5py", "File", lambda file: [each[:] for each in file.values()])),
    "tdms": ("npTDMS", on_path("nptdms", "TdmsFile")),
    "lvm": None,
    "uff": ("pyuff", on_path("pyuff", "UFF", lambda file: file.read_sets())),
    "mseed": ("pymseed", on_path("pymseed", "MS3TraceList", unpack_data=True)),
}
WRITE_PEERS = {
    "csv": ("PyArrow", partial(arrow_writing, "pyarrow.csv", "write_csv")),
    "parquet": ("PyArrow", partial(arrow_writing, "pyarrow.parquet", "write_table")),
    "xlsx": (
        "pandas, XlsxWriter",
        lambda path: partial(WRITERS["xlsx"], pd.read_parquet(path), path.with_name("w.xlsx")),
    ),
}
DERIVED = {  # what is asked of a result, and the options that ask for it
    "stitched": (lambda result, _: result.stitched().data, "--stitched"),
    "aggregate": (gapmend.Result.aggregate, "--aggregate {}:mean"),
    "rate": (gapmend.Result.rate, "--rate-over {}"),
    "exceedances": (lambda result, _: result.exceedances, ""),
}
LINEAR = ("fill", "--method", "linear")
FEATURES = {
    **{
        f"fill:{name}": Feature(
            on_table(filled, name),
            ("fill", "--method", name),
            FILL_PEERS.get(name),
            output="f.parquet",
        )
        for name in METHODS
    },
    **{
        f"read:{suffix}": Feature(on_path("gapmend", "read"), ("inspect",), peer, suffix)
        for suffix, peer in READ_PEERS.items()
    },
    **{
        f"write:{suffix}": Feature(
            partial(writing, suffix), LINEAR, peer, suffix.replace("xlsx", "parquet"), f"f.{suffix}"
        )
        for suffix, peer in WRITE_PEERS.items()
    },
    "inspect": Feature(lambda path: partial(inspect, path), ("inspect",)),
    "fit": Feature(on_table(gapmend.fit), ("fit",), output="site.model"),
    "evaluate": Feature(on_table(gapmend.evaluate), ("evaluate",), output="e.csv"),
    "report": Feature(reporting, (*LINEAR, "--report"), output="f.parquet"),
    "covariates": Feature(
        with_covariates,
        ("fill",),
        output="f.parquet",
        given=lambda path: [loggers_of(path)[0], "--covariates", loggers_of(path)[1]],
    ),
    "together": Feature(
        partial(with_covariates, both_ways=True),
        ("fill", "--together"),
        output=".",
        given=loggers_of,
    ),
    **{
        name: Feature(
            partial(after_a_fill, work),
            LINEAR,
            output="f.parquet",
            given=lambda path, options=options: [
                path,
                "--site",
                site_of(path),
                *options.format(period_of(path)).split(),
            ],
        )
        for name, (work, options) in DERIVED.items()
    },
    "stream": Feature(streaming, ("replay",)),
}


def time_here(name: str, side: str, tiny: str, path: str) -> None:
    setup = FEATURES[name].python if side == "ours" else FEATURES[name].peer[1]
    setup(Path(tiny))()
    work = setup(Path(path))
    start = perf_counter()
    work()
    print(perf_counter() - start)


def cell(line: list, limit: float, times_itself: bool) -> str:
    try:
        seconds, megabytes, printed = measured(line, limit)
    except RuntimeError as error:
        return str(error)[:80]
    return f"{float(printed.split()[-1]) if times_itself else seconds:.3g} s, {megabytes:,.0f} MB"


def row(name: str, size: str, folder: Path, args: argparse.Namespace) -> list[str]:
    feature, tiny = FEATURES[name], folder / "tiny"
    for suffix in ("parquet", feature.suffix):
        path = saved(size, args.seed, suffix, folder)
        if not (tiny / path.name).exists():
            WRITERS[suffix](gappy(size, args.seed).iloc[:WARM_UP_ROWS, :8], tiny / path.name)
    shutil.rmtree(out := folder / "out", ignore_errors=True)
    out.mkdir()

    def in_python(side: str) -> str:
        line = [sys.executable, __file__, "--here", name, side, tiny / path.name, path]
        return cell(line, args.limit, True)

    output = ["-o", out / feature.output] if feature.output else []
    ours = (
        in_python("ours"),
        cell(command(*feature.arguments, *feature.given(path), *output), args.limit, False),
    )
    return [name, size, *ours, f"{feature.peer[0]}: {in_python('peer')}" if feature.peer else "-"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("patterns", nargs="*", help="by default, all but the scripts")
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=float, default=120, help="seconds for each figure")
    parser.add_argument("--list", action="store_true", help="only name the features")
    parser.add_argument("--here", nargs=4, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.here:
        return time_here(*args.here)
    patterns = args.patterns or [*FEATURES, *(SCRIPTS if args.list else ())]
    chosen = [name for name in (*FEATURES, *SCRIPTS) if any(fnmatch(name, p) for p in patterns)]
    if args.list or not chosen:
        return print(*(chosen or ["No such feature. See --list."]), sep="\n")
    print("| Feature | Input | Python | Command | Peer |\n|---|---|---|---|---|")
    for size in args.inputs:
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "tiny").mkdir()
            for name in filter(FEATURES.get, chosen):
                print(f"| {' | '.join(row(name, size, Path(folder), args))} |", flush=True)
    for script, *arguments in filter(None, map(SCRIPTS.get, chosen)):
        print(f"\n{script} {' '.join(arguments)}", flush=True)
        subprocess.run([sys.executable, HERE / script, *arguments], check=False)
    return None


if __name__ == "__main__":
    main()
