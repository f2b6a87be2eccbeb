"""Simulated sites with known answers."""

from gapmend.simulation.bridges import Bridge, bridge
from gapmend.simulation.first_record import example
from gapmend.simulation.outages import with_outages
from gapmend.simulation.slopes import Slope, slope

__all__ = ["Bridge", "Slope", "bridge", "example", "slope", "with_outages"]
