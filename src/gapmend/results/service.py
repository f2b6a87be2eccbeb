"""Dates in service. Outside them an empty cell is not a gap, and nothing is estimated."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gapmend.engine.filled_arrays import FilledArrays
from gapmend.engine.gap_table import in_gap_order, leave_missing, revise
from gapmend.record.codes import Reason
from gapmend.record.record import Flag, Ruling
from gapmend.support.arrays import Floats


def in_service(
    arrays: FilledArrays, readings: Floats, rulings: Sequence[Ruling], first_row: int = 0
) -> FilledArrays:
    """The fill of `readings`, with the gaps at its ends cut where service starts or stops."""
    idle = [each for each in rulings if each.action == "out_of_service"]
    if not idle:
        return arrays
    table, flags = arrays.gap_table, arrays.flags.copy()
    for each in idle:
        start, stop = each.start - first_row, each.stop - first_row
        own = (table["channel"] == each.channel) & (table["kind"] == "edge")
        own &= (table["start"] < stop) & (table["stop"] > start)
        own &= table["flag"] != Flag.SUSPECT
        cut = table[own]
        inside = cut.assign(start=cut["start"].clip(start), stop=cut["stop"].clip(upper=stop))
        read = inside["reason"] >= Reason.SPIKE
        leave_missing(inside, ~read, Reason.OUT_OF_SERVICE, each.reason)
        revise(inside, read, flag=Flag.SUSPECT, method="", checks=0)
        for a, b, flag in inside[["start", "stop", "flag"]].to_numpy(int):
            flags[max(a, 0) : max(b, 0), each.channel] = flag
        rest = (
            cut[cut["start"] < start].assign(stop=start),
            cut[cut["stop"] > stop].assign(start=stop),
        )
        table = in_gap_order([table[~own], inside, *rest])
    withdrawn = flags != arrays.flags

    def restored(array: Floats) -> Floats:
        return np.where(withdrawn, readings, array)

    return replace(
        arrays,
        values=restored(arrays.values),
        lower=restored(arrays.lower),
        upper=restored(arrays.upper),
        flags=flags,
        gap_table=table,
        draws=lambda count, seed: list(map(restored, arrays.draws(count, seed))),
    )
