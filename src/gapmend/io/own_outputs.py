"""Recognising gapmend's own outputs, so that an estimate never comes back as a measurement."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import BadZipFile, ZipFile

import pyarrow as pa

from gapmend.io.table import SheetLayout, Table, holds_text
from gapmend.record.record import Flag
from gapmend.support.errors import InputError
from gapmend.support.json_members import first_members

SIGNATURE = b"Filled by gapmend"  # in the metadata of the formats that have any
HOLDS_ESTIMATES = "holds_estimates"  # in the attrs of a pandas table
RUN_SUFFIX = ".run.json"
_OWN_HEADERS = (  # of the estimates, and the other tables beside the data
    b"time,channel,value,lower,upper,flag,method,reason",
    b"channel,start,end,steps,flag,kind,method,reason",
    b"channel,run,start,end,steps,flag,kind,method,reason",
    b"channel,trigger,start,end,peak,probability",
    b"time,channel,value,lower,upper,measured,missing",
    b"time,channel,offset,lower,upper,basis",
    b"place,reason,cells",
    b"action,channel,start,end,reason",
    b"code,severity,channel,start,end,size,message",
    b"channel,kind,cells,error,linear_error",
)

_OWN_NAME = re.compile(
    r"\.(filled|draw-\d+)(\.|$| \(| - )"
    r"|\.(run\.json|tuned\.json|changes\.csv|report\.html|evaluation\.(csv|html)|journal)$",
    re.IGNORECASE,
)
_FLAG_COLUMNS = re.compile(rb'_flag.*?[0-9]"? *[,;|\t ]"?measured\b', re.DOTALL)
_PEEK = 1 << 16


@dataclass(frozen=True)
class Annex:
    """What a workbook tells besides the data: sentences for its legend, and tables."""

    remarks: list[str] = field(default_factory=list)
    tables: dict[str, pa.Table] = field(default_factory=dict)


def has_own_heading(text: bytes) -> bool:
    return text.startswith(_OWN_HEADERS)


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_own_output(path: Path) -> bool:
    """By its name, by what it says of itself, or by a run file in the same folder."""
    if _OWN_NAME.search(path.name):
        return True
    with suppress(OSError), path.open("rb") as file:
        size = path.stat().st_size
        head = file.read(_PEEK)
        if has_own_heading(head):
            return True
        if b"measured" in head and _FLAG_COLUMNS.match(head, max(head.find(b"_flag"), 0)):
            return True
        if head.startswith(b"PAR1") and SIGNATURE in _parquet_footer(file, size):
            return True
        if head.startswith(b"PK") and SIGNATURE in _workbook_properties(path):
            return True
        return any(_lists(run, path, size) for run in path.parent.glob(f"*{RUN_SUFFIX}"))
    return False


def _parquet_footer(file: BinaryIO, size: int) -> bytes:
    file.seek(size - 8)
    length = int.from_bytes(file.read(4), "little")
    file.seek(size - 8 - length)
    return file.read(length)


def _workbook_properties(path: Path) -> bytes:
    with suppress(KeyError, BadZipFile), ZipFile(path) as book:
        return book.read("docProps/core.xml")
    return b""


def _lists(run_file: Path, path: Path, size: int) -> bool:
    """Whether a run file names `path`, or an output with the same bytes and with estimates."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        told = _files_of(run_file, run_file.stat().st_mtime_ns)
        output, others = told["output"], told.get("files", {}).values()
        may_be_copy = output["estimates"] and output["bytes"] == size
        is_named = any(each["name"] == path.name for each in (output, *others))
        return bool(is_named or (may_be_copy and output["sha256"] == digest(path)))
    return False


@lru_cache(maxsize=10_000)
def _files_of(run_file: Path, modified: int) -> Any:
    def enough(found: dict[str, Any], _: str) -> bool:
        """Format 1 has no `format` and no `files`."""
        return "output" in found and ("files" in found or "format" not in found)

    return first_members(run_file, enough)


def flags_estimates(table: Table) -> bool:
    """Whether it has gapmend's legend, or flags that say `filled`, however it was saved since."""
    if isinstance(table.layout, SheetLayout) and table.layout.has_legend:
        return True
    for column, name in enumerate(table.names):
        is_flag = name.endswith("_flag") or (
            name == "flag" and {"lower", "upper", "method"} <= set(table.names)
        )
        if is_flag and holds_text(table.columns[column]):
            words = set(table.text(column).unique().to_pylist()) - {None, ""}
            if "filled" in words and words <= {flag.name.lower() for flag in Flag}:
                return True
    return False


def own_output(title: object) -> InputError:
    return InputError(
        f"{title} was written by gapmend, and its estimates would pass for measurements. "
        "Fill the original file instead."
    )


def refuse_own_output(path: Path) -> None:
    if path.is_file() and is_own_output(path):
        raise own_output(path)
