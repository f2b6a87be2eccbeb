"""Which reader a file needs. A new format is a function that gives a `Table`, and a line here."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from gapmend.io.joining import joined
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.support.errors import InputError

# name: (module, reader, suffixes). Every other file is delimited text.
FORMATS = {
    "Parquet": ("formats.parquet", "read_parquet", (".parquet", ".pq")),
    "Excel": ("formats.workbook", "read_workbook", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")),
    "TDMS": ("formats.waveforms", "read_tdms", (".tdms",)),
    "LVM": ("formats.waveforms", "read_lvm", (".lvm",)),
    "UFF58": ("formats.waveforms", "read_uff", (".uff", ".unv", ".uf", ".uff58")),
    "miniSEED": (
        "formats.waveforms",
        "read_miniseed",
        (".mseed", ".mseed2", ".mseed3", ".miniseed", ".msd"),
    ),
    "MATLAB": ("formats.arrays", "read_matlab", (".mat",)),
    "NetCDF": ("formats.arrays", "read_netcdf", (".nc", ".nc4", ".cdf")),
    "HDF5": ("formats.arrays", "read_hdf5", (".h5", ".hdf5", ".hdf")),
    "live store": ("formats.live_store", "read_store", ()),
    "delimited text": (
        "text.delimited",
        "read_delimited",
        (".csv", ".tsv", ".txt", ".dat", ".rdb", ".mon", ".asc", ".gz"),
    ),
}
_FIRST_BYTES = {
    b"PAR1": "Parquet",
    b"PK\x03\x04": "Excel",
    b"\xd0\xcf\x11\xe0": "Excel",
    b"TDSm": "TDMS",
    b"SQLi": "live store",
}


def format_named(path: Path) -> str | None:
    """The format that a file's suffix stands for."""
    return next(
        (name for name, (*_, suffixes) in FORMATS.items() if path.suffix.lower() in suffixes), None
    )


def format_of(path: Path) -> str:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a stream. Name a file.")
    try:
        with path.open("rb") as file:
            start = file.read(4)
    except FileNotFoundError:
        raise InputError(f"There is no such file: {path}. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not start:
        raise InputError(f"{path} is empty. Check that it was exported or copied whole.")
    named = "live store" if path.suffix.lower() == ".toml" else format_named(path)
    # Some programs give tab-separated text the suffix .xls.
    return _FIRST_BYTES.get(start) or (named if named and named != "Excel" else "delimited text")


def read_table(path: Path, options: ReadOptions) -> Table:
    name = format_of(path)
    module, reader, _ = FORMATS[name]
    read = getattr(import_module(f"gapmend.io.{module}"), reader)
    try:
        table: Table = read(path, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        if name == "delimited text":
            raise
        # Each format's library has errors of its own for a damaged file.
        raise InputError(
            f"Cannot read {path} as {name}: {error}. The file may be damaged or cut short."
        ) from error
    return replace(table, notes={"format": name} | table.notes)


def read_tables(paths: Sequence[Path], options: ReadOptions) -> Table:
    """One file's table, or several files' joined."""
    return joined([read_table(path, options) for path in paths])
