"""The site file's `[live]` table."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from gapmend.inputs.site import Site
from gapmend.live.service.address import Address
from gapmend.record.durations import Length
from gapmend.support.errors import InputError
from gapmend.support.settings import Settings

Format = Literal["json", "chirpstack", "things-stack"]

USUAL_TOPICS: dict[Format, str] = {
    "json": "sensors/#",
    "chirpstack": "application/+/device/+/event/up",
    "things-stack": "v3/+/devices/+/up",
}
TOPIC_FILTER = r"^((\+|[^+#/\x00]*)/)*(\+|#|[^+#/\x00]*)$"


class LiveSettings(Settings):
    broker: str
    certificates: str | None = None  # a file of authorities, instead of the system's
    client_certificate: str | None = None
    client_key: str | None = None  # unless it is in the certificate's file
    format: Format = "json"
    topic: Annotated[str, Field(pattern=TOPIC_FILTER, min_length=1)] | None = None
    time_field: str | None = None
    channels: tuple[str, ...] = ()
    devices: dict[str, dict[str, str]] = Field(default_factory=dict)  # device: {channel: field}

    store: str | None = None
    publish: Annotated[str, Field(pattern=r"^[^+#\x00]*$")] = "gapmend"  # the topics' first level
    publish_broker: str | None = None
    publish_certificates: str | None = None
    publish_client_certificate: str | None = None
    publish_client_key: str | None = None

    model: str | None = None
    method: str = "auto"
    step: str | float | None = None
    origin: AwareDatetime = datetime(1970, 1, 1, tzinfo=UTC)
    grace: Length | None = None
    max_gap: Length | None = None
    lag: Length | None = None
    level: float = 0.9
    refit: bool | Length = True
    history: Annotated[int, Field(gt=0)] = 10_000

    @model_validator(mode="after")
    def _names_its_channels(self) -> Self:
        if self.format != "json" and not self.devices:
            raise ValueError("list each device's channels, in [live.devices.NAME]")
        if not (self.devices or self.channels or self.model):
            raise ValueError("give channels, devices or a model")
        if self.devices and self.channels:
            raise ValueError("give either channels or devices")
        if len({name.casefold() for name in self.devices}) < len(self.devices):
            raise ValueError("two devices' names differ only in case; list them by their EUIs")
        if any(self._publish_files) and not self.publish_broker:
            raise ValueError("certificates for publishing need a publish_broker")
        return self

    @classmethod
    def of(cls, site: Site, path: Path) -> Self:
        if not site.live:
            raise InputError(
                f"{path} has no [live] table. It needs at least a broker, such as "
                '"mqtt://localhost", a step, such as "10min", and a list of channels.'
            )
        return cls.checked(site.live, f"{path}, [live]")

    @property
    def subscription(self) -> str:
        return self.topic or USUAL_TOPICS[self.format]

    @property
    def names(self) -> list[str]:
        """The channels that the site file lists."""
        return [*self.channels, *(name for own in self.devices.values() for name in own)]

    @property
    def publishes(self) -> bool:
        # The Things Stack's server takes downlinks only.
        return bool(self.publish and (self.publish_broker or self.format != "things-stack"))

    @property
    def _publish_files(self) -> tuple[str | None, ...]:
        return self.publish_certificates, self.publish_client_certificate, self.publish_client_key

    def addresses(self, site: Path) -> tuple[Address, Address]:
        """The broker to listen to, and the one to publish to."""
        files = self.certificates, self.client_certificate, self.client_key
        authorities, certificate, key = (beside(site, name) for name in files)
        source = Address.of(self.broker, authorities, certificate, key)
        if not self.publish_broker:
            return source, source
        own, certificate, key = (beside(site, name) for name in self._publish_files)
        outlet = Address.of(self.publish_broker, own, certificate, key, "GAPMEND_PUBLISH")
        if outlet.tls and authorities and not own:  # beside the system's
            outlet.tls.load_verify_locations(authorities)
        return source, outlet

    def stream_options(self) -> dict[str, Any]:
        keys = ("method", "step", "max_gap", "lag", "level", "refit", "history")
        return {key: getattr(self, key) for key in keys}


def beside(site: Path, name: str | None) -> Path | None:
    """A file that the site file names."""
    return None if name is None else site.parent / Path(name).expanduser()
