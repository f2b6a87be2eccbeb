"""How much a file holds, without reading it, and whether the memory could hold that."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa

from gapmend.io.formats.registry import format_of
from gapmend.support.errors import InputError
from gapmend.support.memory_cap import memory_cap
from gapmend.support.text import listing

BYTES_PER_CELL = 12  # of text, times included; other formats seldom take more
PACKING = 2  # gzip's, at the least
CONTAINER_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")  # cgroups 2 and 1


def cells_in(path: Path) -> int:
    """Exact for Parquet, and otherwise a low guess."""
    if format_of(path) == "Parquet":
        from gapmend.io.formats.parquet import open_parquet  # slow to import

        with suppress(pa.ArrowException, OSError), open_parquet(path) as file:
            return int(file.metadata.num_rows * file.metadata.num_columns)
    return path.stat().st_size * (PACKING if path.suffix.lower() == ".gz" else 1) // BYTES_PER_CELL


def memory() -> float:
    """The bytes that the machine has, or fewer where its container or `ulimit` says so."""
    limits: list[float] = [psutil.virtual_memory().total, memory_cap()]
    for name in CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path("/sys/fs/cgroup", name).read_bytes()))
    return min(limits)


def check_memory(paths: Sequence[Path], bytes_per_cell: int, remedy: str) -> None:
    """Refuse files that the system would end the process for, before they are read."""
    tables = [path for path in paths if format_of(path) in ("Parquet", "delimited text")]
    if (needed := bytes_per_cell * sum(map(cells_in, tables))) > memory():
        raise InputError(
            f"Reading {listing([path.name for path in tables], 3)} whole needs at least "
            f"{needed / 1e9:.1f} GB of memory, and there are {memory() / 1e9:.1f}. {remedy}"
        )
