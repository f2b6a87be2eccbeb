"""The codes of findings, and of the reasons for a gap's fate. Programs never match on messages."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto
from math import nan
from typing import Any, Literal, Self

from gapmend.support.errors import Question

Severity = Literal["act", "check", "note"]


class Code(StrEnum):
    """What a finding is about. A code keeps its meaning in every release.

    `severity` is the usual one; what is at stake may alter it. Among codes of one severity, the
    earlier is the graver.
    """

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
    COVARIATES_UNUSED = "covariates_unused", "check"  # a file of them shares no time with it
    ASSUMED = "assumed", "note"  # what was taken for granted in reading, and can be overridden

    # A channel, or the record. With a channel, the size is in its unit.
    JUMP = "jump", "act"
    OFFSET_MISFIT = "offset_misfit", "check"  # the size is the jump that is left
    MODEL_MISFIT = "model_misfit", "act"  # the size is the error on hidden readings
    SILENT = "silent", "act"  # with no channel, the size is the steps lost
    CHANGED_SINCE_ISSUED = "changed_since_issued", "act"
    DRIFT = "drift", "check"  # the size is how far it has departed from its neighbours
    LATE_START = "late_start", "check"
    NOT_COMPARED = "not_compared", "check"
    DOUBTFUL_TRIGGER = "doubtful_trigger", "check"  # it may not be watched as was meant
    METHOD_FAILED = "method_failed", "check"
    NEW_EXTREME = "new_extreme", "check"  # the size is how far it lies beyond the measured one
    SUSPECT_EXTREME = "suspect_extreme", "note"  # in the table, part of their own finding
    UNUSED_ENTRY = "unused_entry", "note"  # of the site file: it touches no reading

    # A filled gap. The size is how far its interval reaches from the estimate.
    TRIGGER = "trigger", "act"
    JUMP_IN_GAP = "jump_in_gap", "check"
    LONG_BLACKOUT = "long_blackout", "check"
    NEIGHBOUR_UNUSUAL = "neighbour_unusual", "check"
    BESIDE_SUSPECTS = "beside_suspects", "check"
    RATE_CHANGE = "rate_change", "check"
    NEAR_EXTREME = "near_extreme", "check"
    NO_BETTER_THAN_MEAN = "no_better_than_mean", "check"
    UNCHECKED_INTERVAL = "unchecked_interval", "check"
    WIDE_INTERVAL = "wide_interval", "check"

    # A gap left missing. The size is how far the channel usually moves in that time.
    UNFILLED = "unfilled", "check"
    NOT_FOR_FILLING = "not_for_filling", "note"  # in rain, a status or a covariate
    # A run of suspect readings. The size is how far they lie from the sound ones around them.
    SUSPECT = "suspect", "note"


@dataclass(frozen=True)
class Finding:
    """`start` and `end` are as in `Clock.index`, or in the engine rows; both are inside it.

    Without them, it is about the whole record.
    """

    code: Code
    message: str
    size: float = nan
    channel: str = ""
    start: Any = None
    end: Any = None
    question: Question | None = None  # if a reading option would settle it


def warnings_in(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(each.message for each in findings if each.code.severity != "note")


class Reason(IntEnum):
    """Why a gap is left missing, or a reading is suspect."""

    NONE = 0
    TOO_LONG = auto()
    OVER_MAX_GAP = auto()
    BEFORE_FIRST_READING = auto()
    AFTER_LAST_READING = auto()
    SUSPECTS_AT_EDGE = auto()
    NO_READINGS = auto()
    VETOED = auto()
    NOT_FOR_FILLING = auto()
    DISPUTED = auto()
    OVER_TOLERANCE = auto()
    KEPT_AS_ISSUED = auto()
    OUT_OF_SERVICE = auto()
    HANDOVER = auto()
    SPIKE = auto()  # from here on, they are about suspect readings
    WILD = auto()
    STUCK = auto()
    OUT_OF_BOUNDS = auto()
    EXCLUDED = auto()
    READ_OUT_OF_SERVICE = auto()


OUT_OF_SERVICE = (Reason.OUT_OF_SERVICE, Reason.READ_OUT_OF_SERVICE)
