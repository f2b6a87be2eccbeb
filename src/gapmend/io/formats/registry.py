"""Which reader a file needs. A new format is a function that gives a `Table`, and a line here."""

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from gapmend.io.across.turning import turned
from gapmend.io.formats.foreign import opening_text, refuse_foreign
from gapmend.io.joining import joined
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table
from gapmend.io.text.head import GZIP_START
from gapmend.support.errors import InputError

_GNSS = (
    ".tenv3",
    ".tenv",
    ".txyz2",
    ".txyz",
    ".kenv",
    ".mom",
    ".pos",
    ".neu",
    ".enu",
    ".rneu",
    ".series",
)

# name: (module, reader, suffixes). Every other file is delimited text.
FORMATS = {
    "Parquet": ("formats.parquet", "read_parquet", (".parquet", ".pq")),
    "Excel": ("formats.workbook", "read_workbook", (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")),
    "TDMS": ("formats.signals.tdms", "read_tdms", (".tdms",)),
    "LVM": ("formats.signals.lvm", "read_lvm", (".lvm",)),
    "UFF58": ("formats.signals.waveforms", "read_uff", (".uff", ".unv", ".uf", ".uff58")),
    "miniSEED": (
        "formats.signals.waveforms",
        "read_miniseed",
        (".mseed", ".mseed2", ".mseed3", ".miniseed", ".msd"),
    ),
    "MATLAB": ("formats.signals.matlab", "read_matlab", (".mat",)),
    "NetCDF": ("formats.signals.arrays", "read_netcdf", (".nc", ".nc4", ".cdf")),
    "HDF5": ("formats.signals.arrays", "read_hdf5", (".h5", ".hdf5", ".hdf")),
    "Solinst XML": ("formats.solinst", "read_solinst", (".xle",)),
    "live store": ("formats.live_store", "read_store", ()),
    "delimited text": (
        "text.delimited",
        "read_delimited",
        (".csv", ".tsv", ".txt", ".dat", ".rdb", ".mon", ".lev", ".asc", ".gz", *_GNSS),
    ),
}
_FIRST_BYTES = {
    b"PAR1": "Parquet",
    b"TDSm": "TDMS",
    b"SQLite format": "live store",
    rb"MATLAB \d\.\d MAT-file": "MATLAB",
    rb"CDF[\x01\x02\x05]": "NetCDF",
    rb"MS\x03|[\d \0]{6}[DRQM][ \0][\w \0-]{12}[\x07\x08\xb2-\xff]": "miniSEED",
    rb" {4}-1 *\r?\n +\d+b?\s": "UFF58",
}
_HDF5, _ZIP, _OLD_OFFICE = b"\x89HDF", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PEEK = 8192
# A day of one channel in a seismic archive: network.station.location.channel.type.year.day
SEED_DAY = re.compile(r"\w*\.\w+\.[\w-]*\.\w+\.[A-Z]\.\d{4}\.\d{3}")


def format_named(path: Path) -> str | None:
    """The format that a file's name stands for."""
    if SEED_DAY.fullmatch(path.name):
        return "miniSEED"
    return next(
        (name for name, (*_, suffixes) in FORMATS.items() if path.suffix.lower() in suffixes), None
    )


def format_of(path: Path) -> str:
    """By what the file holds, and failing that by its name. One that is not read is refused."""
    head = _head(path)
    named = "live store" if path.suffix.lower() == ".toml" else format_named(path)
    if found := _format_within(path, head, named):
        return found
    if head.startswith(GZIP_START):
        with suppress(zlib.error):  # the reader of text says what is wrong with it
            _check_packed(path, zlib.decompressobj(wbits=31).decompress(head, _PEEK))
        return "delimited text"
    # Programs give plain text the suffix .xls, and LabVIEW can leave out all of an LVM's headers.
    if named in (None, "delimited text", "Excel", "LVM"):
        refuse_foreign(path, head)
        return "delimited text"
    return str(named)


def _head(path: Path) -> bytes:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a stream. Name a file.")
    try:
        with path.open("rb") as file:
            head = file.read(_PEEK)
    except FileNotFoundError:
        if re.match(r"[a-z][a-z0-9+]+:[/\\]", str(path)):  # not repeated, as it may hold a password
            raise InputError(
                "Give a file, not a URL. For a live store, give its site file."
            ) from None
        raise InputError(f"There is no such file: {path}. Check the name and the folder.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if not head:
        raise InputError(f"{path} is empty. Check that it was exported or copied whole.")
    return head


def _format_within(path: Path, head: bytes, named: str | None) -> str | None:
    if head.startswith(_HDF5):
        return "NetCDF" if named == "NetCDF" else "HDF5"
    if head.startswith((_ZIP, _OLD_OFFICE)):
        return "Excel" if named == "Excel" or _holds_sheets(path, head) else None
    text = opening_text(head)
    if text.startswith("LabVIEW Measurement"):
        return "LVM"
    if text.startswith("<") and "<Body_xle" in text:
        return "Solinst XML"
    return next((name for start, name in _FIRST_BYTES.items() if re.match(start, head)), None)


def _holds_sheets(path: Path, head: bytes) -> bool:
    """Whether an office file or archive under some other suffix is a workbook."""
    if head.startswith(_OLD_OFFICE):
        return path.suffix.lower() not in (".doc", ".ppt", ".msg")
    with suppress(BadZipFile), ZipFile(path) as archive:
        has_book = any(name.startswith("xl/workbook") for name in archive.namelist())
        return has_book or b"opendocument.spreadsheet" in head[:100]
    return False


def _check_packed(path: Path, head: bytes) -> None:
    """Only text is read through gzip."""
    inner = Path(path.stem)
    if not head.startswith((_ZIP, _OLD_OFFICE)) and (name := _format_within(inner, head, None)):
        raise InputError(f"{path.name} is a gzipped {name} file. Unpack it first.")
    if head:
        refuse_foreign(path, head)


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
    return turned(replace(table, notes={"format": name} | table.notes), options)


def read_tables(paths: Sequence[Path], options: ReadOptions) -> Table:
    """One file's table, or several files' joined."""
    return joined([read_table(path, options) for path in paths])
