"""A record's offsets. They are settled from its readings before it is filled, so that the fill
and the stitched series agree."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from gapmend.engine.chunked.chunk_sizes import Opener
from gapmend.engine.offsets.neighbours import unseen_movement
from gapmend.engine.offsets.placing import Place, handover_place, places_of, resets_of
from gapmend.engine.offsets.sizing import offset_across, offset_in_overlap, shortest
from gapmend.engine.offsets.sound_readings import SoundReadings
from gapmend.record.channel import Channel
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Ruling
from gapmend.support.arrays import Ints

MISFIT = 4.0  # reaches of the estimate, by which a stated offset must differ from it
MISSTATED = (
    "The readings jump by more or less than the event's stated offset, and the difference stays "
    "in the stitched series. Check its sign and size: it is the new reading less the old."
)
MANY_RESETS = 50
RESET = "the total starts again"


@dataclass(frozen=True)
class Offset:
    """A jump in one channel's readings. All but the `undeclared` are taken out in stitching."""

    channel: int
    row: int  # the first at the new level
    ends: tuple[int, int]  # the rows of the sound readings on each side
    size: float  # the new level less the old
    reach: float  # of its interval
    basis: Literal["stated", "estimated", "undeclared"]
    reason: str = ""
    continues: int | None = None  # the channel whose readings stand for this one's before `row`
    time: Any = None  # of `row`

    def moved(self, rows: int) -> Self:
        return replace(self, row=self.row + rows, ends=(self.ends[0] + rows, self.ends[1] + rows))


@dataclass(frozen=True)
class SettledEvents:
    rulings: tuple[Ruling, ...]  # the record's, with each event at its row and with its size
    offsets: tuple[Offset, ...]
    findings: tuple[Finding, ...]  # timed in rows

    @classmethod
    def of(cls, source: Opener, level: float) -> Self:
        channels, rulings = source().channels, source().rulings
        events: dict[int, list[Ruling]] = defaultdict(list)
        kept, offsets = [], []
        findings: list[Finding] = []
        for ruling in rulings:
            if ruling.action == "event" and channels[ruling.channel].has_level:
                events[ruling.channel].append(ruling)
                continue
            kept.append(ruling)
            if ruling.continues is not None:
                offsets += _handover(source, ruling, ruling.continues, level)
        for column, channel in enumerate(channels):
            if column not in events and not channel.accumulates:
                continue
            readings = SoundReadings(source, column)
            own = cls._of_channel(readings, events[column], level)
            others = list(_of_total(readings, own.offsets, level))
            kept += [*own.rulings, *_resets_in_gaps(others)]
            offsets += [*own.offsets, *others]
            findings += own.findings
        kept.sort(key=lambda each: each.action != "event")
        return cls(tuple(kept), tuple(offsets), tuple(findings))

    @classmethod
    def _of_channel(cls, readings: SoundReadings, events: Sequence[Ruling], level: float) -> Self:
        """Events that share a gap, or that are declared twice, have one offset between them."""
        rulings, offsets, findings = [], [], []
        alike: dict[tuple[tuple[int, int], ...], list[Ruling]] = defaultdict(list)
        places: dict[tuple[tuple[int, int], ...], list[Place]] = {}
        for event in dict.fromkeys(events):
            found = places_of(readings, event)
            key = tuple(place.ends for place in found)
            alike[key].append(event)
            places.setdefault(key, found)
        for event in alike.pop((), []):  # the channel was read on one side of it only
            rulings.append(event)
            if event.offset:
                row = event.stop - 1
                place = readings.column, row, (row - 1, row)
                offsets.append(Offset(*place, event.offset, 0.0, "stated", event.reason))
        taken: set[tuple[int, int]] = set()
        for key, own in alike.items():
            found = [place for place in places[key] if place.ends not in taken]
            taken.update(key)
            sized = [_estimated(readings, place, own[0].reason, level) for place in found]
            if sized and all(event.offset is not None for event in own):
                stated = sum({event.start: event.offset or 0.0 for event in own}.values())
                findings += _misfit(readings, sized, stated)
                sized = _as_stated(sized, stated)
            offsets += sized
            rulings += [
                replace(event, start=each.row, stop=each.row + 1, offset=each.size)
                for event in own
                for each in sized
            ]
        return cls(tuple(rulings), tuple(offsets), tuple(findings))


def _estimated(
    readings: SoundReadings, place: Place, reason: str, level: float, briefly: bool = False
) -> Offset:
    size, reach = offset_across(
        readings, readings, place.ends, place.row if place.timed else None, level, briefly
    )
    reach += place.doubt
    if place.ends[1] - place.ends[0] > 1 and not briefly:
        rise = shortest(readings.channel, np.diff(readings.at(np.array(place.ends))))[0]
        reach += unseen_movement(readings, place.ends, rise - size)
    return Offset(readings.column, place.row, place.ends, size, reach, "estimated", reason)


def _as_stated(sized: list[Offset], stated: float) -> list[Offset]:
    """Of several jumps at one event, the largest takes up the difference."""
    largest = max(sized, key=lambda each: abs(each.size))
    others = sum(each.size for each in sized if each is not largest)
    sizes = (stated - others if each is largest else each.size for each in sized)
    return [
        replace(each, size=size * bool(stated), reach=0.0, basis="stated")
        for each, size in zip(sized, sizes, strict=True)
    ]


def _misfit(readings: SoundReadings, sized: list[Offset], stated: float) -> list[Finding]:
    """An offset of 0 says that a jump is real."""
    rest = float(shortest(readings.channel, np.array(sum(each.size for each in sized) - stated)))
    if not stated or abs(rest) <= MISFIT * sum(each.reach for each in sized):
        return []
    return [Finding(Code.OFFSET_MISFIT, MISSTATED, rest, readings.channel.name, *sized[0].ends)]


def _handover(source: Opener, event: Ruling, before: int, level: float) -> list[Offset]:
    old, new = SoundReadings(source, before), SoundReadings(source, event.channel)
    place, estimate = handover_place(old, new, event), (0.0, 0.0)
    if event.offset is not None:
        estimate = event.offset, 0.0
    elif place and new.channel.has_level:
        estimate = offset_in_overlap(old, new, place.row, level) or offset_across(
            old, new, place.ends, place.row, level
        )
    place = place or Place((event.start - 1, event.start), event.start)
    basis: Any = "estimated" if event.offset is None else "stated"
    return [Offset(event.channel, place.row, place.ends, *estimate, basis, event.reason, before)]


def _of_total(readings: SoundReadings, known: Sequence[Offset], level: float) -> Iterator[Offset]:
    """A cumulative channel's resets need no declaring. Its other jumps do."""
    if not readings.channel.accumulates:
        return
    taken = {each.ends[1] for each in known}
    for place in (resets := resets_of(readings)):
        if place.row not in taken:
            taken.add(place.row)
            yield _estimated(readings, place, RESET, level, len(resets) > MANY_RESETS)
    for row in set(readings.jump_rows().tolist()) - taken:
        ends = int(readings.rows_from(row - 1, -1, 1)[0]), row
        size = float(np.diff(readings.at(np.array(ends)))[0])
        yield Offset(readings.column, row, ends, size, 0.0, "undeclared")


def _resets_in_gaps(offsets: Sequence[Offset]) -> Iterator[Ruling]:
    for each in offsets:
        if each.basis == "estimated" and each.ends[1] - each.ends[0] > 1:
            yield Ruling("reset", each.channel, each.row, each.row + 1, RESET, offset=each.size)


def with_jumps(
    offsets: Sequence[Offset],
    findings: Sequence[Finding],
    channels: Sequence[Channel],
    times_at: Callable[[Ints], Any],
) -> tuple[Offset, ...]:
    """Timed and in order, with the jumps among a fill's `findings`, and with an old sensor's
    offsets also given to the channel that continues it."""
    names = [each.name for each in channels]
    taken = {(each.channel, each.ends[1]) for each in offsets}
    jumps = [
        Offset(
            names.index(each.channel), each.end, (each.start, each.end), each.size, 0, "undeclared"
        )
        for each in findings
        if each.code == Code.JUMP and each.channel in names
    ]
    every = [*offsets, *(each for each in jumps if (each.channel, each.row) not in taken)]
    every.sort(key=lambda each: each.row)
    for handover in [each for each in every if each.continues is not None]:
        earlier = [each for each in every if each.row < handover.row]
        every = [each for each in every if each.channel != handover.channel or each not in earlier]
        every += [
            replace(each, channel=handover.channel, continues=None)
            for each in earlier
            if each.channel == handover.continues
        ]
    every.sort(key=lambda each: each.row)
    times = times_at(np.array([each.row for each in every], dtype=np.int64)) if every else ()
    return tuple(replace(each, time=time) for each, time in zip(every, times, strict=True))
