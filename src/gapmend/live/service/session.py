"""The session under which the broker keeps a store's backlog. It outlasts a change of topic."""

import hashlib
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Session:
    name: str
    broker: str
    topic: str
    former: list[str]  # topics that it may still be subscribed to

    @classmethod
    def of(cls, facts: Mapping[str, str], topic: str, broker: str) -> Self:
        """The one that a store's `facts` tell of, for the topic and broker that are now wanted."""
        # Stores of version 1 did not record the name, but derived it like this.
        derived = hashlib.sha256(f"{facts['id']} {topic}".encode()).hexdigest()[:16]
        topics = json.loads(facts.get("topics", "[]"))
        if facts.get("broker", broker) != broker:
            log.warning(
                "The broker was %s. If that is another server, any backlog stays there until "
                "the service is run with it again.",
                facts["broker"],
            )
        if topics and topics[-1] != topic:
            log.warning(
                "The topic was %s. Its backlog is still taken, and from now on only %s.",
                *(topics[-1], topic),
            )
        former = [each for each in topics if each != topic]
        return cls(facts.get("session", derived), broker, topic, former)

    @property
    def facts(self) -> dict[str, str]:
        topics = json.dumps([*self.former, self.topic])
        return {"session": self.name, "broker": self.broker, "topics": topics}
