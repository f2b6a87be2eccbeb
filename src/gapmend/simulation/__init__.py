"""Simulated sites with known answers."""

from gapmend.simulation.bridges import Bridge, bridge
from gapmend.simulation.first_record import example
from gapmend.simulation.outages import with_outages
from gapmend.simulation.sites import SlopeSite, slope_site
from gapmend.simulation.slopes import Slope, slope

__all__ = [
    "Bridge",
    "Slope",
    "SlopeSite",
    "bridge",
    "example",
    "slope",
    "slope_site",
    "with_outages",
]
