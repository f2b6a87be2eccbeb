"""A connection to an MQTT broker, which mends itself."""

import logging
import os
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion

from gapmend.support.errors import InputError

PORTS = {"mqtt": 1883, "mqtts": 8883}
BACK_OFF = (1, 60)  # seconds, doubling
MOST_UNSENT = 1000  # messages

Acknowledge = Callable[[], None]
Receive = Callable[[str, bytes, Acknowledge], None]  # topic, payload

log = logging.getLogger(__name__)


class Broker:
    """The user name and password come from the environment, as `credentials`_USERNAME and so on."""

    def __init__(
        self,
        url: str,
        certificates: Path | None = None,
        credentials: str = "GAPMEND_MQTT",
    ) -> None:
        secure, self._host, self._port = _address(url, credentials)
        if certificates and not secure:
            raise InputError("Certificates are given, so the broker's URL should start mqtts://.")
        self.name = f"{self._host}:{self._port}"
        self.ready = Event()
        self.fault = "no answer"  # the latest
        self._tls, self._credentials = _verifying(certificates) if secure else None, credentials
        self._topic, self._session = "", ""
        self._connections = 0

    def subscribe(self, topic: str, receive: Receive, session: str = "") -> None:
        """Call before `start`. `receive` runs on the connection's thread.

        For a named session, the broker keeps what arrives while the client is away.
        """
        self._topic, self._receive, self._session = topic, receive, session

    def start(self) -> None:
        name = self._session and f"gapmend{self._session}"
        client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not name, manual_ack=True)
        if self._tls:
            client.tls_set_context(self._tls)
        if user := os.environ.get(f"{self._credentials}_USERNAME"):
            client.username_pw_set(user, os.environ.get(f"{self._credentials}_PASSWORD"))
        client.reconnect_delay_set(*BACK_OFF)
        client.max_queued_messages_set(MOST_UNSENT)
        client.on_socket_open, client.on_message = _send_at_once, self._received
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_connect_fail = lambda *_: self._failed(str(sys.exception()))
        client.on_disconnect = self._disconnected
        client.connect_async(self._host, self._port, keepalive=30)
        self._client = client
        client.loop_start()

    def publish(self, topic: str, payload: str, retain: bool = False) -> MQTTMessageInfo:
        return self._client.publish(topic, payload, qos=1, retain=retain)

    def stop(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def _received(self, client: Client, _: Any, message: MQTTMessage) -> None:
        acknowledge = partial(self._acknowledge, self._connections, message.mid, message.qos)
        self._receive(message.topic, bytes(message.payload), acknowledge)

    def _acknowledge(self, connection: int, number: int, qos: int) -> None:
        # After a reconnection the number may be another message's. This one will come again.
        if connection == self._connections:
            self._client.ack(number, qos)

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, __: Any) -> None:
        if reason.is_failure:
            self._failed(f"it refused the connection: {reason}")
        elif self._topic:
            client.subscribe(self._topic, qos=1)
        else:
            self.ready.set()

    def _subscribed(self, client: Client, _: Any, number: int, reasons: Any, __: Any) -> None:
        if reasons[0].is_failure:
            log.error("The broker %s does not allow a subscription to %s.", self.name, self._topic)
            return
        log.info("Listening to %s on %s, at QoS %d.", self._topic, self.name, reasons[0].value)
        self.ready.set()

    def _disconnected(self, client: Client, _: Any, flags: Any, reason: Any, __: Any) -> None:
        self._connections += 1
        if reason.is_failure and self.ready.is_set():
            self._failed("the connection was lost")
        self.ready.clear()

    def _failed(self, fault: str) -> None:
        self.fault = fault
        log.warning("Cannot use the broker %s: %s. Trying again.", self.name, fault)


def _address(url: str, credentials: str) -> tuple[bool, str, int]:
    """Whether to use TLS, the host and the port. No message repeats `url`: it may hold a secret."""
    if "@" in url:
        raise InputError(
            f"Take the user and password out of the broker's URL, and set {credentials}_USERNAME "
            f"and {credentials}_PASSWORD."
        )
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in PORTS and parts.hostname and parts.hostname.encode("idna"):
            return parts.scheme == "mqtts", parts.hostname, parts.port or PORTS[parts.scheme]
    raise InputError("Give the broker as mqtts://HOST:PORT, or as mqtt://HOST:PORT without TLS.")


def _verifying(certificates: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=certificates)
    except OSError as error:
        raise InputError(f"Cannot read the certificates in {certificates}: {error}.") from None


def _send_at_once(client: Client, _: Any, connection: Any) -> None:
    """The broker sends no more until it has the acknowledgements, so they must not wait."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
