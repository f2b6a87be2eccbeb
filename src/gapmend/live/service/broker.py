"""A connection to an MQTT broker. It speaks MQTT 3.1.1, which brokers of version 5 also do."""

import logging
import socket
import ssl
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.reasoncodes import ReasonCode

from gapmend.live.service.address import Address

BACK_OFF: tuple[Any, Any] = (0.25, 60)  # seconds, doubling
PATIENCE = 10.0  # seconds for a broker to answer
NAME_REFUSED = ReasonCode(PacketTypes.CONNACK, "Client identifier not valid")

Acknowledge = Callable[[], None]
Receive = Callable[[str, bytes, Acknowledge], None]  # topic, payload

log = logging.getLogger(__name__)


class Broker:
    """For a named `session`, the broker keeps what arrives while the client is away."""

    def __init__(self, address: Address, session: str = "") -> None:
        self.address, self.name, self._session = address, address.name, session
        self.ready = Event()
        self.fault = "no answer"  # the latest
        self.endings = 0  # of connections
        self._topic = ""
        self._client: Client | None = None
        self._answered = Event()
        self._mending = self._greeted = self._subscribing = self._expects_backlog = False

    def subscribe(
        self, topic: str, receive: Receive, former: Sequence[str] = (), resumed: bool = False
    ) -> None:
        """Call before `start`. `receive` runs on the connection's thread.

        A session that is `resumed` should be known to the broker. It gives up `former` topics.
        """
        self._topic, self._receive = topic, receive
        self._former, self._expects_backlog = list(former), resumed

    def start(self) -> None:
        """Connect in the background, and again whenever the connection is lost."""
        self._mending = True
        self._open()

    def connect(self) -> bool:
        """Connect once, and say if it worked."""
        self.stop()
        self._answered.clear()
        self.fault = "no answer"
        self._open()
        self._answered.wait(PATIENCE)
        return self.ready.is_set()

    def publish(self, topic: str, payload: str) -> MQTTMessageInfo:
        assert self._client
        return self._client.publish(topic, payload, qos=1)

    def deliver(self, topic: str, payload: str, qos: int, retain: bool = False) -> bool:
        """After `connect`: publish, and say if the broker took it. It refuses by hanging up."""
        assert self._client
        self._answered.clear()
        if self.ready.is_set():
            self._client.on_publish = (lambda *_: self._answered.set()) if qos else None
            self._client.publish(topic, payload, qos, retain)
            if not qos:  # which gets no answer, but the next request does
                self._client.unsubscribe(topic)
            if self._answered.wait(PATIENCE) and self.ready.is_set():
                return True
        self.stop()
        return False

    def stop(self) -> None:
        self._mending = False
        if client := self._client:
            client.disconnect()
            _join(client)
        self.ready.clear()

    def _open(self) -> None:
        name = self._session and f"gapmend{self._session}"
        client = Client(CallbackAPIVersion.VERSION2, name, clean_session=not name, manual_ack=True)
        if self.address.tls:
            client.tls_set_context(self.address.tls)
        client.username_pw_set(*self.address.login)
        client.reconnect_delay_set(*BACK_OFF)
        client.on_socket_open, client.on_message = _send_at_once, self._received
        client.on_connect, client.on_subscribe = self._connected, self._subscribed
        client.on_connect_fail, client.on_disconnect = self._unreached, self._disconnected
        client.on_unsubscribe = lambda *_: self._answered.set()
        client.connect_async(self.address.host, self.address.port, keepalive=30)
        self._client, self._greeted = client, False
        client.loop_start()

    def _received(self, client: Client, _: Any, message: MQTTMessage) -> None:
        if self._topic:
            acknowledge = partial(self._acknowledge, client, self.endings, message.mid, message.qos)
            self._receive(message.topic, bytes(message.payload), acknowledge)

    def _acknowledge(self, client: Client, endings: int, number: int, qos: int) -> None:
        # After a reconnection the number may be another message's. This one will come again.
        if endings == self.endings:
            client.ack(number, qos)

    def _connected(self, client: Client, _: Any, flags: Any, reason: Any, __: Any) -> None:
        self._greeted = True
        if reason == NAME_REFUSED and self._session:
            self._without_session(client)
        elif reason.is_failure:
            self._failed(f"it refused the connection: {reason}")
        elif self._topic:
            if self._expects_backlog and not flags.session_present:
                log.warning(
                    "The broker %s kept no backlog: what was sent in the meantime is lost.",
                    self.name,
                )
            self._expects_backlog = True
            self._ask(client, qos=1)
        else:
            self.ready.set()
            self._answered.set()

    def _without_session(self, client: Client) -> None:
        if self._topic:
            log.warning("The broker %s refuses gapmend's session, so keeps no backlog.", self.name)
        client.on_disconnect, self._session = None, ""
        client.loop_stop()
        self._open()

    def _ask(self, client: Client, qos: int) -> None:
        self._asked, self._subscribing = qos, True
        client.subscribe(self._topic, qos)

    def _subscribed(self, client: Client, _: Any, number: int, reasons: Any, __: Any) -> None:
        granted = reasons[0]
        if granted.is_failure and self._asked:
            self._ask(client, qos=0)
        elif granted.is_failure:
            log.error("The broker %s does not allow a subscription to %s.", self.name, self._topic)
        else:
            if self._former:
                client.unsubscribe(self._former)
            if not granted.value:
                log.warning("At QoS 0, what is sent while the service is away is lost.")
            log.info("Listening to %s on %s, at QoS %d.", self._topic, self.name, granted.value)
            self.ready.set()

    def _unreached(self, client: Client, _: Any) -> None:
        error = sys.exception()
        advice = ""
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = ". Check its host name, and the file of authorities that vouch for it"
        elif isinstance(error, ssl.SSLError | ConnectionResetError):
            advice = ". This port may take no TLS (mqtt://), or want another client certificate"
        self._failed(f"{error}{advice}")
        self._ended(client)

    def _disconnected(self, client: Client, _: Any, flags: Any, reason: Any, __: Any) -> None:
        if reason.is_failure and not self._greeted:
            self._failed(f"it hung up without an answer. {self.address.why_unanswered}")
        elif reason.is_failure and self._mending and self.ready.is_set():
            self._failed("the connection was lost")
        elif reason.is_failure and self._mending and self._subscribing:
            self._failed(f"it hung up when asked for {self._topic}. Check this user's rights")
        self._ended(client)

    def _ended(self, client: Client) -> None:
        self.endings += 1
        self._greeted = self._subscribing = False
        self.ready.clear()
        if not self._mending:
            client.loop_stop()
        self._answered.set()

    def _failed(self, fault: str) -> None:
        self.fault = fault
        if self._mending:
            log.warning("Cannot use the broker %s: %s. Trying again.", self.name, fault)


def _join(client: Client) -> None:
    with suppress(AttributeError):  # paho forgets a thread that ends just as it is stopped
        client.loop_stop()


def _send_at_once(client: Client, _: Any, connection: Any) -> None:
    """The broker sends no more until it has the acknowledgements, so they must not wait."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
