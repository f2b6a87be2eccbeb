"""The channels to show under one whose movement is to be explained."""

import numpy as np
import pandas as pd

from gapmend.record.record import Flag
from gapmend.report.movement import is_driver
from gapmend.review.site_view import Sensor, SiteView

MOST_DRIVERS, MOST_NEIGHBOURS = 3, 2
LEAST_CORRELATION = 0.5  # of a neighbour's changes
MOST_ROWS, STRETCHES = 5000, 200


def drivers_of(sensor: Sensor, view: SiteView) -> list[Sensor]:
    """Weather, water and load, and then the neighbours that move most like it."""
    filled, _ = sensor.on_own_clock
    rows = slice(None, None, 1 + len(filled.arrays.values) // MOST_ROWS)
    values = np.where(
        filled.arrays.flags[rows] == Flag.MEASURED, filled.arrays.values[rows], np.nan
    )
    table = pd.DataFrame(values, columns=[each.name for each in filled.channels])
    if covariates := filled.prepared.covariates:
        names = [each.name for each in covariates.record.channels]
        table = table.join(pd.DataFrame(covariates.record.values[rows], columns=names))
    changes = table.diff(1 + len(table) // STRETCHES)
    with np.errstate(all="ignore"):  # a constant channel correlates with nothing
        likeness = changes.corrwith(changes[sensor.channel.name]).abs().fillna(0).to_dict()
    others = [each for each in view.sensors.values() if each is not sensor]
    others.sort(key=lambda each: -likeness.get(each.channel.name, 0))
    drivers = [each for each in others if is_driver(each.channel)][:MOST_DRIVERS]
    near = [e for e in others if likeness.get(e.channel.name, 0) > LEAST_CORRELATION]
    return drivers + [each for each in near if each not in drivers][:MOST_NEIGHBOURS]
