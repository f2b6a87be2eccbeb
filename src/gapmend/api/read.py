"""`gapmend.read`: a file's readings, with nothing added."""

from os import PathLike
from typing import Any

import pandas as pd

from gapmend.inputs.site import Site, SiteSource
from gapmend.inputs.site.shares import input_options
from gapmend.inputs.sources import open_files, paths_in
from gapmend.io.options import check_keywords
from gapmend.io.own_outputs import HOLDS_ESTIMATES, flags_estimates, is_own_output
from gapmend.record.codes import warnings_in
from gapmend.support.errors import InputError


def read(
    path: str | PathLike[str] | list[Any],
    *,
    site: SiteSource = None,
    **reading: Any,
) -> pd.DataFrame:
    """Read a file, or a list of one logger's files: a time index and a float column per channel.

    The rows are the file's own, in time order. `attrs` holds the units, every decision that
    reading made, the rows that were set aside, and any warnings.

    Args:
        path: The file.
        site: A site file, whose `[read]` table is used.
        **reading: Overrides for what is otherwise worked out from the file: `encoding`,
            `separator`, `decimal`, `header_line`, `sheet`, `dataset`, `time`, `date_order`,
            `time_unit`, `timezone`, `rate`, `missing`, `channels`, `carry`, `sensor` and `runs`.

    Returns:
        The readings, with NaN where a cell holds none.

    Examples:
        >>> readings = gapmend.simulation.example()
        >>> readings.to_csv("site.csv")
        >>> gapmend.read("site.csv", missing=-9999).shape
        (240, 2)
    """
    check_keywords(read, reading)
    paths = paths_in(path)
    if not paths:
        raise InputError(
            f"gapmend.read takes a path or a list of paths, not a {type(path).__name__}."
        )
    source = open_files(paths, input_options(Site.load(site), paths, reading))
    readings = source.readings
    frame = source.frame(readings.values, readings.clock, slice(None))
    frame.attrs = {
        "units": {channel.name: channel.unit for channel in readings.channels if channel.unit},
        "reading": readings.notes,
        "set_aside": [vars(row) for row in readings.set_aside],
        "warnings": list(warnings_in(readings.findings)),
    }
    if any(map(is_own_output, paths)) or flags_estimates(source.origin.table):
        frame.attrs[HOLDS_ESTIMATES] = True
    return frame
