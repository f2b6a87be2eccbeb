"""Which channels a device feeds, and whether its uplink is a new measurement."""

from collections.abc import Mapping, Sequence
from typing import Any

from gapmend.live.service.settings import LiveSettings

RESENT_WITHIN = 0.75  # of a step. Later, it may be a device whose counter never moves.


class Devices:
    """`holders` has, for each name in the site file, the first device to have used it."""

    def __init__(self, settings: LiveSettings, names: Sequence[str], step: int) -> None:
        columns = {name: column for column, name in enumerate(names)}
        self.fields = {
            device.casefold(): {columns[name]: field for name, field in own.items()}
            for device, own in settings.devices.items()
        }
        self.holders: dict[str, str] = {}
        self._soon = RESENT_WITHIN * step
        self._frames: dict[str, tuple[Any, Mapping[int, float], int]] = {}

    def listed_as(self, names: Sequence[Any]) -> str | None:
        folded = (str(name).casefold() for name in names if name is not None)
        return next((name for name in folded if name in self.fields), None)

    def other_holder(self, listed: str, identity: Any) -> str | None:
        """The device that has this name already, if that is another."""
        own = ascii(str(identity).casefold()).strip("'")  # any database takes this
        if not identity or own == listed:
            return None
        holder = self.holders.setdefault(listed, own)
        return None if holder == own else holder

    def resent(self, listed: str, frame: Any, readings: Mapping[int, float], tick: int) -> bool:
        """A device that hears no confirmation sends its frame again, and that gets a new time."""
        earlier = self._frames.get(listed)
        if earlier and earlier[:2] == (frame, readings) and 0 < tick - earlier[2] < self._soon:
            return True
        self._frames[listed] = frame, readings, tick
        return False
