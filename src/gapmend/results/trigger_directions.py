"""Whether a trigger given as a bare number is an upper or a lower level.

It is passed by going away from zero. Only readings that begin and mostly lie beyond it, and that
also come back across it, turn that round. Readings that are all beyond it have passed it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gapmend.record.channel import Channel, Trigger
from gapmend.record.codes import Code, Finding
from gapmend.record.record import Record
from gapmend.support.arrays import Floats
from gapmend.support.text import listing

FIRST_READINGS = 5  # so that one wild reading does not decide where the record begins
SIDES = {1: "an upper level", -1: "a lower level"}


def away_from_zero(trigger: Trigger) -> int:
    return 1 if trigger.level >= 0 else -1


def directed(record: Record) -> tuple[Channel, ...]:
    """The record's channels, with a sign for every trigger."""
    channels = list(record.channels)
    for column, channel in enumerate(channels):
        if not all(each.sign for each in channel.triggers):
            readings = record.values[:, column]
            readings = readings[~np.isnan(readings)]
            triggers = (each if each.sign else _chosen(each, readings) for each in channel.triggers)
            channels[column] = replace(channel, triggers=tuple(triggers))
    return tuple(channels)


def _chosen(trigger: Trigger, readings: Floats) -> Trigger:
    sign = away_from_zero(trigger)
    beyond = sign * readings > sign * trigger.level
    comes_back = bool((sign * readings < sign * trigger.level).any())
    turned = comes_back and min(beyond[:FIRST_READINGS].mean(), beyond.mean()) > 0.5
    return replace(trigger, sign=-sign if turned else sign, assumed=True)


def assumptions(channels: Iterable[Channel]) -> Iterator[Finding]:
    """What was taken for granted. Where the readings overruled zero, a person must confirm it."""
    advice = "In the site file, a trigger's direction is stated with above or below."
    for channel in channels:
        for sign, side in SIDES.items():
            own = [each for each in channel.triggers if each.assumed and each.sign == sign]
            if usual := [each.label for each in own if sign == away_from_zero(each)]:
                which = "Each of the triggers" if len(usual) > 1 else "Trigger"
                message = f"{which} {listing(usual)} is taken for {side}. {advice}"
                yield Finding(Code.ASSUMED, message, 0, channel.name)
            for each in (each for each in own if sign != away_from_zero(each)):
                message = (
                    f"Trigger {each.label} is taken for {side}, from where the readings begin and "
                    f"mostly lie. If it is {SIDES[-sign]}, most of them have passed it. {advice}"
                )
                yield Finding(Code.DOUBTFUL_TRIGGER, message, 0, channel.name)
