"""Findings: anything that a person should look at. Programs match on codes, never on messages."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from math import nan
from typing import Any, Literal, Self

Severity = Literal["act", "check", "note"]


class Code(StrEnum):
    """What a finding is about. A code keeps its meaning in every release."""

    severity: Severity

    def __new__(cls, code: str, severity: Severity) -> Self:
        member = str.__new__(cls, code)
        member._value_, member.severity = code, severity
        return member

    # Reading. The size is a count of rows, columns or cells.
    INCOMPLETE_FILE = "incomplete_file", "act"  # it is cut short, or its export failed
    DOUBTFUL_TIME = "doubtful_time", "act"
    HOLDS_ESTIMATES = "holds_estimates", "act"
    LEFT_OUT = "left_out", "check"  # readings in the file that are in no output
    ROWS_SET_ASIDE = "rows_set_aside", "check"
    LIKELY_MISSING_CODE = "likely_missing_code", "check"  # the size is that code
    DOUBTFUL_READING = "doubtful_reading", "check"  # a column or cell may have been misread
    ROWS_NOT_RESTORED = "rows_not_restored", "check"
    ROWS_BETWEEN_STEPS = "rows_between_steps", "check"
    CLOCK_CHANGE = "clock_change", "check"
    ASSUMED = "assumed", "note"  # what was taken for granted in reading, and can be overridden


@dataclass(frozen=True)
class Finding:
    """`start` and `end` are as in `Clock.index`. Without them, it is about the whole record."""

    code: Code
    message: str
    size: float = nan
    channel: str = ""
    start: Any = None
    end: Any = None


def warnings_in(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(each.message for each in findings if each.code.severity != "note")
