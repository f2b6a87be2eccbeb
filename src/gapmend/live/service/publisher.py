"""Publish estimates and alarms, as well as the broker allows.

A broker refuses a message by hanging up: for its QoS, its retain flag, its size or its topic.
So publishing has a connection and a thread of its own, and can never cost a reading.
"""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, Full, Queue
from threading import Event, Thread
from typing import Any, NamedTuple

from gapmend.live.service.broker import BACK_OFF, Broker

MOST_UNSENT = 1000  # batches
TIMER = 0.1  # seconds
LAST_WORDS = 2.0  # seconds, for what is unsent on stopping

log = logging.getLogger(__name__)


class Way(NamedTuple):
    qos: int
    retain: bool = False
    most: int | None = None  # items in a message


# For each topic, the best first.
LISTS = [Way(qos, most=most) for most in (500, 20, 1) for qos in (1, 0)]
WAYS = {
    "estimates": LISTS,
    "findings": LISTS,
    "silent": [Way(qos, retain) for retain in (True, False) for qos in (1, 0)],
}


class Publisher:
    """`source` is the connection that brings the readings, and always comes first."""

    def __init__(
        self, outlet: Broker, source: Broker, prefix: str, note: Callable[[str, str], None]
    ) -> None:
        self._outlet, self._prefix, self._note = outlet, prefix, note
        self._rival = source if source.name == outlet.name else None
        self._ways = {kind: ways[0] for kind, ways in WAYS.items()}
        self._unsent: Queue[tuple[str, list[Any]]] = Queue(MOST_UNSENT)
        self._pause: float = BACK_OFF[0]
        self._stopping = Event()
        self._thread = Thread(target=self._run, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def publish(self, kind: str, items: list[Any]) -> None:
        try:
            if not self._stopping.is_set():
                self._unsent.put_nowait((kind, items))
        except Full:
            self._note("not published", "too many messages await the broker")

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(LAST_WORDS)

    def _run(self) -> None:
        while not (self._stopping.is_set() and self._unsent.empty()):
            with suppress(Empty):
                self._send(*self._unsent.get(timeout=TIMER))
        self._outlet.stop()

    def _send(self, kind: str, items: list[Any]) -> None:
        topic = f"{self._prefix}/{kind}"
        # A lost connection looks like a refusal, so after either the best way is tried afresh.
        for way in (self._ways[kind], *WAYS[kind]):
            while True:
                if not self._connected():
                    return
                some = items[: way.most]
                if not self._outlet.deliver(topic, json.dumps({kind: some}), way.qos, way.retain):
                    break
                self._settle_on(kind, way)
                if not (items := items[len(some) :]):
                    return
        self._note("not published", f"the broker {self._outlet.name} refuses {topic}")
        self._wait()

    def _settle_on(self, kind: str, way: Way) -> None:
        if way != self._ways[kind]:
            how = f"{way.most} to a message" if way.most else "not retained"
            log.info(
                "Publishing %s/%s as the broker allows: at QoS %d, %s.",
                *(self._prefix, kind, way.qos, "retained" if way.retain else how),
            )
        self._ways[kind], self._pause = way, BACK_OFF[0]

    def _connected(self) -> bool:
        rival = self._rival
        while not (self._outlet.ready.is_set() or self._stopping.is_set()):
            if rival and not rival.ready.wait(TIMER):
                continue
            endings = rival.endings if rival else 0
            if not self._outlet.connect():
                name, fault = self._outlet.name, self._outlet.fault
                log.warning("Cannot publish to the broker %s: %s. Trying again.", name, fault)
                self._wait()
            elif rival and self._displaced(rival, endings):
                log.warning(
                    "The broker %s allows this user one connection, so nothing is published. "
                    "Name it as publish_broker too, with a second user in "
                    "GAPMEND_PUBLISH_USERNAME.",
                    rival.name,
                )
                self._outlet.stop()
                self._stopping.set()
        return self._outlet.ready.is_set()

    def _displaced(self, rival: Broker, endings: int) -> bool:
        time.sleep(TIMER)
        return rival.endings != endings and self._outlet.ready.is_set()

    def _wait(self) -> None:
        self._stopping.wait(self._pause)
        self._pause = min(2 * self._pause, BACK_OFF[1])
