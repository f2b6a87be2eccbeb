"""Play a record as a stream that loses some readings and delivers others late."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from gapmend.engine.scoring_sample import ScoringSample
from gapmend.inputs.prepared import Prepared
from gapmend.live.service.address import Address
from gapmend.live.stream.rows import Change
from gapmend.live.stream.stream import NumberedStream
from gapmend.live.stream.timeline import Timeline
from gapmend.record.clock import SECOND, Clock
from gapmend.record.record import Record
from gapmend.support import progress
from gapmend.support.arrays import Bools, Floats, Ints
from gapmend.support.errors import InputError, import_extra
from gapmend.support.text import aligned

if TYPE_CHECKING:
    from gapmend.live.service.broker import Broker

PATIENCE = 10.0  # seconds for a broker to answer
UNCONFIRMED = 500  # messages


@dataclass(frozen=True)
class Replay:
    """A record (its longest run), and what becomes of each of its readings."""

    record: Record
    clock: Clock
    lost: Bools
    delays: Ints  # steps
    note: str = ""  # on what was left out of a large record

    @classmethod
    def of(
        cls,
        data: Prepared,
        loss: float,
        late: float,
        delay: int,
        seed: int,
        sample_of: Callable[[Record], ScoringSample] = ScoringSample.whole,
    ) -> "Replay":
        if not (0 <= loss < 1 and 0 <= late <= 1 and delay >= 1 and seed >= 0):
            raise InputError(
                "--loss and --late are shares, such as 0.1, --delay is at least one step, "
                "and the seed is 0 or more."
            )
        if data.record.step is None:
            raise InputError("A stream has a regular step, and these readings have none.")
        rows = max(data.record.segments, key=lambda own: own.stop - own.start)
        sample = sample_of(data.record.window(rows.start, rows.stop))
        record, rng = sample.record, np.random.default_rng(seed)
        shape = record.values.shape
        lost = (rng.random(shape) < loss) & record.known
        delays = (rng.random(shape) < late) * rng.integers(1, delay + 1, shape)
        clock = data.grid.clock[data.grid.on_grid[rows][sample.rows]]
        return cls(record, clock, lost, delays, sample.note)

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.record.channels]

    @property
    def timeline(self) -> Timeline:
        return Timeline.starting(self.clock[:1].index()[0], self.record.step or 1.0)

    def deliveries(self) -> Iterator[tuple[int, int, Floats]]:
        """(the row at which they arrive, their own row, readings), as they arrive."""
        sent = self.record.without(self.lost).values
        held: dict[int, list[tuple[int, Floats]]] = {}
        with progress.task("Replaying", len(sent) // 256) as advance:
            for row, (values, delays) in enumerate(zip(sent, self.delays, strict=True)):
                for delay in {0, *delays[~np.isnan(values)].tolist()}:
                    part = np.where(delays == delay, values, np.nan)
                    held.setdefault(min(row + delay, len(sent) - 1), []).append((row, part))
                yield from ((row, *each) for each in held.pop(row))
                if row % 256 == 255:
                    advance()

    def through(self, stream: NumberedStream) -> "ReplayScores":
        columns = [self.names.index(name) for name in stream.channels if name in self.names]
        if len(columns) < max(len(stream.channels), len(self.names)):
            raise InputError(f"The model's channels are not the record's: {stream.channels}.")
        stream.window.timeline = self.timeline
        provisional, revised = np.full((2, len(self.record), 3, len(columns)), np.nan)

        def note(changes: list[Change]) -> None:
            for each in changes:
                if each.flag == "filled":
                    revised[each.row, :, columns[each.column]] = each.value, each.lower, each.upper

        for arrival, row, values in self.deliveries():
            result = stream.put(row, values[columns])
            if arrival == row:
                provisional[row][:, columns] = result.found
            note(result.changes)
        note(stream.settle())
        return ReplayScores(self, provisional, revised)

    def publish(self, address: Address, topic: str, rate: float) -> int:
        """Send plain JSON at `rate` rows a second, and count the messages."""
        if not topic or {"+", "#"} & set(topic) or not rate > 0:
            raise InputError("Give a topic without + or #, and a pace above 0.")
        broker = import_extra("gapmend.live.service.broker", "live").Broker(address)
        try:
            _connect(broker)
            unconfirmed: deque[Any] = deque()
            count, qos, started = 0, 1, time.monotonic()
            for count, (arrival, payload) in enumerate(self.messages(), 1):
                time.sleep(max(started + arrival / rate - time.monotonic(), 0))
                if count == 1 and not broker.deliver(topic, payload, qos):
                    qos = 0  # all that some brokers allow
                    _connect(broker)
                if not qos and not broker.deliver(topic, payload, qos):
                    raise _stopped(broker.name)
                if qos and count > 1:
                    unconfirmed.append(broker.publish(topic, payload))
                    _confirm(unconfirmed, UNCONFIRMED, broker.name)
            _confirm(unconfirmed, 0, broker.name)
        finally:
            broker.stop()
        return count

    def messages(self) -> Iterator[tuple[int, str]]:
        """Each with the row at which it arrives. Times without a zone are taken as UTC."""
        ticks, step = self.clock.ticks, (self.record.step or 1.0) * SECOND
        if not self.clock.dated:  # end now, on a row of the live store
            last = time.time_ns() // step
            ticks = np.round((last - np.arange(len(ticks))[::-1]) * step).astype(np.int64)
        stamps = np.datetime_as_string(ticks.view("M8[ns]"), "us", "UTC").tolist()
        for arrival, row, values in self.deliveries():
            pairs = zip(self.names, values.tolist(), strict=True)
            if readings := {name: value for name, value in pairs if not np.isnan(value)}:
                yield arrival, json.dumps({"time": stamps[row], **readings})


def _connect(broker: "Broker") -> None:
    if not broker.connect():
        raise InputError(f"Cannot use the broker {broker.name}: {broker.fault}.")


def _confirm(unconfirmed: "deque[Any]", leave: int, broker: str) -> None:
    while len(unconfirmed) > leave:
        message = unconfirmed.popleft()
        with suppress(RuntimeError):
            message.wait_for_publish(PATIENCE)
            if message.is_published():
                continue
        raise _stopped(broker)


def _stopped(broker: str) -> InputError:
    return InputError(
        f"The broker {broker} stopped taking messages. Replay again: repeats do no harm."
    )


@dataclass(frozen=True)
class ReplayScores:
    """A stream's estimates, as rows × (value, lower, upper) × channels."""

    replay: Replay
    provisional: Floats
    revised: Floats

    def summary(self) -> str:
        replay = self.replay
        truth = replay.record.values
        on_time = replay.record.without(replay.lost | (replay.delays > 0)).values
        held = pd.DataFrame(on_time).ffill().to_numpy()
        scored = replay.lost & ~np.isnan(held + self.provisional[:, 0] + self.revised[:, 0])
        lines = [["channel", "lost", "last value", "provisional", "inside", "revised", "inside"]]
        for column in np.flatnonzero(scored.any(axis=0)):
            rows = scored[:, column]
            real = truth[rows, column]
            line = [replay.names[column], f"{len(real):,}"]
            line.append(f"{np.abs(held[rows, column] - real).mean():.3g}")
            for estimates in (self.provisional, self.revised):
                value, lower, upper = estimates[rows, :, column].T
                inside = np.mean((lower <= real) & (real <= upper))
                line += [f"{np.abs(value - real).mean():.3g}", f"{inside:.0%}"]
            lines.append(line)
        opening = f"{replay.note}\nReplayed {len(truth):,} rows.".lstrip()
        if len(lines) == 1:
            return f"{opening} No lost reading was estimated, so there is nothing to score."
        heading = "Mean error on the lost readings, and the share of them inside the interval:"
        return "\n".join([f"{opening} {heading}", *aligned(lines)])
