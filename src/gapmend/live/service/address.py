"""Where a broker is, and how each side proves who it is."""

import os
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from gapmend.support.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+(%\w+)?")  # a name, or an IPv6 address


@dataclass(frozen=True)
class Address:
    """Secrets come from the environment, as `credentials`_USERNAME and so on."""

    host: str
    port: int
    tls: ssl.SSLContext | None
    credentials: str
    has_certificate: bool

    @classmethod
    def of(
        cls,
        url: str,
        authorities: Path | None = None,
        certificate: Path | None = None,
        key: Path | None = None,
        credentials: str = "GAPMEND_MQTT",
    ) -> Self:
        secure, host, port = _parts(url, credentials)
        if (authorities or certificate or key) and not secure:
            raise InputError("Certificates are given, so the broker's URL should start mqtts://.")
        if key and not certificate:
            raise InputError(f"The client key {key} is given without its client certificate.")
        tls = _verifying(authorities) if secure else None
        if tls and certificate:
            _identify(tls, certificate, key, f"{credentials}_KEY_PASSWORD")
        return cls(host, port, tls, credentials, certificate is not None)

    @property
    def name(self) -> str:
        return f"{self.host}:{self.port}"

    @property
    def login(self) -> tuple[str | None, str | None]:
        user = os.environ.get(f"{self.credentials}_USERNAME")
        return (user, os.environ.get(f"{self.credentials}_PASSWORD")) if user else (None, None)

    @property
    def why_unanswered(self) -> str:
        """The likely reason that the broker hung up without a word."""
        if not self.tls:
            return "If this port takes TLS, write mqtts://. If not, it may have too many clients"
        if self.has_certificate:
            return "It may not trust the client certificate, or that may have expired"
        return "It may want a client certificate"


def _parts(url: str, credentials: str) -> tuple[bool, str, int]:
    """Whether to use TLS, the host and the port. No message repeats `url`: it may hold a secret."""
    if "@" in url or "=" in url:
        raise InputError(
            "Take the user, password and any options out of the broker's URL, and set "
            f"{credentials}_USERNAME and {credentials}_PASSWORD."
        )
    with suppress(ValueError):
        parts = urlsplit(url)
        host = parts.hostname or ""
        if parts.scheme in PORTS and HOST.fullmatch(host) and host.encode("idna"):
            return parts.scheme == "mqtts", host, parts.port or PORTS[parts.scheme]
    raise InputError("Give the broker as mqtts://HOST:PORT, or as mqtt://HOST:PORT without TLS.")


def _verifying(authorities: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=authorities)
    except OSError as error:
        raise InputError(f"Cannot read the certificates in {authorities}: {error}.") from None


def _identify(tls: ssl.SSLContext, certificate: Path, key: Path | None, variable: str) -> None:
    try:
        # Without a password, OpenSSL would ask at a terminal that a service does not have.
        tls.load_cert_chain(certificate, key, os.environ.get(variable, ""))
    except OSError as error:
        raise InputError(
            f"Cannot use the client certificate {certificate} with the key in "
            f"{key or 'that file'}: {error.strerror}. Both must be PEM files that belong "
            f"together. If the key has a password, set {variable}."
        ) from None
