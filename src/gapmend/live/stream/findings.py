"""What a person should look at in a stream. Revisions overlap, yet each finding is told once."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
import pandas as pd

from gapmend.inputs.site import Site, against
from gapmend.live.stream.timeline import Timeline
from gapmend.record.clock import Clock, zone_named
from gapmend.record.codes import Code, Finding
from gapmend.results.findings import COLUMNS
from gapmend.results.rulings import acknowledged

MOST_KEPT = 1000


class Passing(Finding):
    """Readings past a trigger, as against a gap in which one may have been passed."""


class FindingLog:
    """`start` and `end` are rows.

    A misfit or an exceedance has no `end` while it lasts, and is told again when it has one.
    """

    def __init__(self) -> None:
        self._kept: deque[Finding] = deque(maxlen=MOST_KEPT)
        self._lasting: dict[str, Finding] = {}  # misfits, by channel
        self._ended: dict[str, Finding] = {}  # the latest that is over
        self._untold: list[Finding] = []
        self.passings: dict[tuple[str, str], Finding] = {}  # those that last, by the store's key

    @property
    def recent(self) -> list[Finding]:
        lasting = *self._lasting.values(), *self.passings.values()
        return sorted([*self._kept, *lasting], key=lambda each: each.start)

    @property
    def lasting(self) -> dict[str, Finding]:
        return self._lasting

    def take(self) -> list[Finding]:
        """Those that have not been told yet."""
        untold, self._untold = self._untold, []
        return untold

    def resume(self, told: Iterable[Finding]) -> None:
        for each in told:
            if each.end is None and each.code == Code.TRIGGER:
                self.passings[each.channel, each.message] = Passing(**vars(each))
            elif each.end is None:
                self._lasting[each.channel] = each
            else:
                self._kept.append(each)
                if each.code == Code.MODEL_MISFIT:
                    self._ended[each.channel] = each

    def add(self, findings: list[Finding]) -> None:
        first = min((each.start for each in findings), default=inf)
        near = [each for each in self._kept if each.end >= first]
        fresh = [each for each in findings if not any(_same(each, other) for other in near)]
        self._kept += fresh
        self._untold += fresh

    def has(self, finding: Finding) -> bool:
        return any(_same(finding, each) for each in self._kept)

    def passing(self, finding: Finding) -> None:
        """An exceedance has begun, gone further or ended."""
        key = finding.channel, finding.message
        self.passings[key] = finding
        self._untold.append(finding)
        if finding.end is not None:
            self._kept.append(self.passings.pop(key))

    def misfit_in(self, channel: str, start: int, end: int) -> list[Finding]:
        """The misfit, if there is one, that touches these rows."""
        lasting = self._lasting.get(channel)
        if lasting and lasting.start <= end:
            return [lasting]
        ended = self._ended.get(channel)
        return [ended] if ended and ended.start <= end and start <= ended.end else []

    def misfits(self, found: dict[str, Finding], now: int) -> None:
        """The model now fails in these channels, and in no others."""
        for name in [name for name in self._lasting if name not in found]:
            self._ended[name] = replace(self._lasting.pop(name), end=now)
            self._kept.append(self._ended[name])
            self._untold.append(self._ended[name])
        for name in [name for name in found if name not in self._lasting]:
            start = max(found[name].start, self._ended[name].end if name in self._ended else -inf)
            self._lasting[name] = replace(found[name], start=start, end=None)
            self._untold.append(self._lasting[name])


def _same(one: Finding, other: Finding) -> bool:
    alike = (one.code, one.channel, one.message) == (other.code, other.channel, other.message)
    return bool(alike and one.start <= other.end and other.start <= one.end)


class Acknowledged(Finding):
    """A finding that the site file has dealt with."""


class Acknowledgements:
    """A site file's entries, whose times are on the site's clock if it names one."""

    def __init__(self, site: Site, timeline: Timeline) -> None:
        self._entries = site.acknowledge
        if site.read.timezone and timeline.zone:
            timeline = replace(timeline, zone=zone_named(site.read.timezone))
        self._timeline = timeline
        clock = Clock(np.zeros(0, np.int64), timeline.dated, timeline.zone)
        for each in self._entries:  # refused now, rather than at the first finding
            for moment in {each.time, each.start, each.end} - {None}:
                against(moment, clock, "acknowledge")

    def applied(self, findings: list[Finding], now: int) -> list[Finding]:
        """One that lasts is judged as far as row `now`, and an exceedance by its last row alone."""
        if not (findings and self._entries):
            return findings
        so_far = [replace(each, end=now) if each.end is None else each for each in findings]
        so_far = [replace(f, start=f.end) if isinstance(f, Passing) else f for f in so_far]
        table = findings_table(so_far, self._timeline).assign(acknowledgement="", timed=True)
        return [
            Acknowledged(**vars(each)) if reason else each
            for each, reason in zip(findings, acknowledged(table, self._entries), strict=True)
        ]


def described(finding: Finding) -> dict[str, Any]:
    """A row of the table of findings, with its times still as rows."""
    told = {"code": str(finding.code), "severity": finding.code.severity}
    cells = vars(finding) | told | {"size": float(finding.size)}
    cells["acknowledged"] = isinstance(finding, Acknowledged)
    return {name: cells[name] for name in COLUMNS}


def findings_table(findings: Sequence[Finding], timeline: Timeline) -> pd.DataFrame:
    table = pd.DataFrame(map(described, findings), columns=COLUMNS)
    for name in ("start", "end"):
        rows = [getattr(each, name) for each in findings]
        times = timeline.times(np.array([row or 0 for row in rows], dtype=np.int64))
        table[name] = times.where(np.array([row is not None for row in rows], dtype=bool))
    return table.astype({"size": float, "acknowledged": bool})
