"""Open a path, a table or an array as readings."""

from dataclasses import replace
from typing import Any

from gapmend.inputs.in_memory import open_data
from gapmend.inputs.labelled_arrays import is_labelled, open_labelled
from gapmend.inputs.sources import Source, TableSource, open_files, paths_in
from gapmend.io.options import ReadOptions
from gapmend.io.own_outputs import HOLDS_ESTIMATES, flags_estimates, own_output
from gapmend.record.codes import Code, Finding

SECOND_HAND = (
    "This table came from an earlier fill, whose estimates are flagged as measured here. "
    "Fill the original readings instead."
)


def open_source(data: Any, options: ReadOptions) -> Source:
    opened = open_labelled if is_labelled(data) else open_data
    source = open_files(paths, options) if (paths := paths_in(data)) else opened(data, options)
    if getattr(data, "attrs", {}).get(HOLDS_ESTIMATES):
        findings = (Finding(Code.HOLDS_ESTIMATES, SECOND_HAND), *source.readings.findings)
        source = replace(source, readings=replace(source.readings, findings=findings))
    return source


def refuse_flagged(source: Source) -> None:
    if isinstance(source, TableSource) and flags_estimates(source.origin.table):
        raise own_output(source.origin.table.title)
