"""The site file: what the engineer knows of the sensors, and has ruled on their readings."""

from gapmend.inputs.site.entries import Acknowledgement, Event
from gapmend.inputs.site.model import Site, SiteSource
from gapmend.inputs.site.moments import against
from gapmend.inputs.site.names import is_named

__all__ = ["Acknowledgement", "Event", "Site", "SiteSource", "against", "is_named"]
