"""What an earlier run issued, read back from its files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from gapmend.io.own_outputs import RUN_SUFFIX, digest
from gapmend.record.clock import SECOND, Clock, stamps_of
from gapmend.record.record import Flag
from gapmend.results.filled_record import FilledRecord
from gapmend.results.outputs import stem_of
from gapmend.results.run_file import opening_of
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError

NUMBERS = ["value", "lower", "upper"]


def kind_of_times(clock: Clock) -> str:
    if not clock.dated:
        return "seconds"
    return "dates with a zone" if clock.zone else "dates without a zone"


def checksums(stamps: Ints, values: Floats, counted: Bools) -> list[str]:
    """For each channel, a number that changes with any counted reading or its time."""
    bits = np.where(counted, values + 0.0, 0).view(np.uint64)  # adding 0 turns −0 into 0
    bits ^= bits >> np.uint64(29)
    bits += counted
    return [f"{total:016x}" for total in (pd.util.hash_array(stamps) | np.uint64(1)) @ bits]


def statement(filled: FilledRecord) -> dict[str, Any]:
    """What a later run needs in the run file, to tell what has changed."""
    clock = filled.prepared.grid.clock
    stamps = stamps_of(clock)
    return {
        "times": kind_of_times(clock),
        "first": int(stamps.min()),
        "last": int(stamps.max()),
        "measured": checksums(stamps, filled.values, filled.flags == Flag.MEASURED),
    } | ({"spans": _spans(filled)} if filled.clocks else {})


def _spans(filled: FilledRecord) -> dict[str, list[int]]:
    """The first and last stamp of each channel's clock."""
    return {
        channel.name: stamps_of(own.prepared.grid.clock)[[0, -1]].tolist()
        for own in filled.clocks
        for channel in own.channels
    }


def joint_statement(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """That of a whole record, from those of its parts in order."""
    sums = zip(*(part["measured"] for part in parts), strict=True)
    measured = [f"{sum(int(each, 16) for each in own) % 2**64:016x}" for own in sums]
    return parts[0] | {"last": parts[-1]["last"], "measured": measured}


@dataclass(frozen=True, eq=False)
class PreviousRun:
    path: Path  # the run file
    fingerprint: dict[str, str]
    level: float
    times: str
    first: int
    last: int
    units: dict[str, str]  # by channel
    measured: dict[str, str]  # each channel's checksum
    cells: pd.DataFrame  # the estimates file, with each row's `stamp`
    spans: dict[str, list[int]]  # for a table on several clocks; see `_spans`

    @classmethod
    def load(cls, given: Path) -> Self:
        """From a run file, or the filled file beside it."""
        path = given.expanduser()
        if not path.name.endswith(RUN_SUFFIX):
            path = path.with_name(stem_of(path) + RUN_SUFFIX)
        try:
            run = opening_of(path)
            estimates = _estimates_beside(path, run)
            told = run["issued"]
            units = {channel["name"]: channel["unit"] for channel in run["channels"]}
            measured = dict(zip(units, told["measured"], strict=True))
            span = str(told["times"]), int(told["first"]), int(told["last"])
            level, intact = run["settings"]["level"], digest(estimates) == told["estimates_sha256"]
        except OSError as error:
            raise InputError(
                f"Cannot read {error.filename}: {error.strerror}. --previous needs an earlier "
                f"run's {RUN_SUFFIX} file, with its estimates file beside it."
            ) from None
        except InputError:
            raise
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is not a run file of gapmend fill. Give one.") from None
        if run["settings"].get("stitched"):
            raise InputError(
                f"{path} is of a stitched series. Give the run file of the fill itself."
            )
        if not intact:
            raise InputError(
                f"{estimates} has changed since it was issued. Restore it, or leave out --previous."
            )
        fingerprint = {"name": path.name, "sha256": digest(path)}
        cells = _cells(estimates, span[0], list(units))
        return cls(path, fingerprint, level, *span, units, measured, cells, told.get("spans", {}))


def _estimates_beside(path: Path, run: dict[str, Any]) -> Path:
    """By the run file's present name, since the two may have been renamed together."""
    kind = Path(run["files"]["estimates"]["name"]).suffix if run["format"] > 1 else ".csv"
    return path.with_name(f"{path.name.removesuffix(RUN_SUFFIX)}.estimates{kind}")


def _cells(estimates: Path, times: str, names: list[str]) -> pd.DataFrame:
    if estimates.suffix == ".parquet":
        cells = pd.read_parquet(estimates)
    else:
        cells = pd.read_csv(estimates, dtype=str, keep_default_na=False)
        cells[NUMBERS] = cells[NUMBERS].replace("", "nan").astype(float)
        # A name that a spreadsheet would take for a formula was written behind an apostrophe.
        written = cells["channel"]
        cells["channel"] = written.where(written.isin(names), written.str[1:])
    if times == "seconds":
        return cells.assign(stamp=(cells["time"].astype(float) * SECOND).round().astype(np.int64))
    moments = pd.to_datetime(cells["time"], format="ISO8601", utc=True)
    return cells.assign(stamp=moments.dt.as_unit("ns").astype(np.int64))
