"""How far the moving channels went in each month or year."""

from collections.abc import Sequence
from string import ascii_lowercase

import numpy as np

from gapmend.record.clock import DAY
from gapmend.report.page import Table, amount_text, places_for
from gapmend.results.figures.figure import Figure
from gapmend.results.report_data import ReportData

MOST_CHANNELS = 6
PERIODS = {"year": (750, "%Y"), "month": (45, "%b %Y")}  # for a report on more than so many days
DIGITS = 1e-3  # of a channel's largest change


def movement_table(data: ReportData, moving: Sequence[int]) -> Table:
    prepared, days = data.summary.prepared, np.ptp(data.tally.stamps) / DAY
    period = next((name for name, (least, _) in PERIODS.items() if days > least), None)
    if (
        not (moving and period and data.figures and prepared.grid.clock.dated)
        or prepared.record.runs
    ):
        return Table([], [])
    table, notes = data.figures(Figure.of(period, "change")), dict[str, str]()
    channels = [data.summary.channels[column] for column in moving[:MOST_CHANNELS]]
    cells: dict[tuple[object, str], str] = {}
    for channel in channels:
        own = table[table["channel"] == channel.name]
        places = places_for(own["value"].tolist(), DIGITS * own["value"].abs().max())
        for row in own.to_dict("records"):
            value, lower, upper = (
                amount_text(row[name], places) for name in ("value", "lower", "upper")
            )
            marks = [
                notes.setdefault(each, ascii_lowercase[len(notes)])
                for each in row["note"].split("; ")
                if each
            ]
            remarks = [f"{lower} to {upper}"] * bool(
                lower != upper and np.isfinite(row["upper"] - row["lower"])
            )
            cells[row["time"], channel.name] = "\n".join(
                [f"({','.join(marks)}) " * bool(marks) + value, *remarks]
            )
    rows = [
        [f"{time:{PERIODS[period][1]}}", *(cells.get((time, each.name), "–") for each in channels)]
        for time in sorted(set(table["time"]))
    ]
    heading = [
        period.capitalize(),
        *(each.name + f"\n{each.unit}" * bool(each.unit) for each in channels),
    ]
    key = " ".join(f"({mark}) {note.capitalize()}." for note, mark in notes.items())
    rest = f" It has the first {MOST_CHANNELS} of these sensors." * (len(moving) > MOST_CHANNELS)
    return Table(heading, rows, caption=f"Movement by {period}", cut=key + rest)
