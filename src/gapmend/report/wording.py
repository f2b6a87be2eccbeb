"""Findings in a client's words.

A finding's message may tell whoever runs gapmend which option or key to use. So the report shows a
message only for the codes in `OWN_WORDS`. For the others it has a text of its own, and the message
goes to the appendix.
"""

from gapmend.engine.gap_table import CHECKS
from gapmend.record.codes import Code, Reason

GRADES = {"act": "Act", "check": "Check", "note": "Note", "acknowledged": "Seen"}
# A title, for the codes whose messages name no option.
OWN_WORDS: dict[str, str] = {
    Code.TRIGGER: "Trigger level",
    Code.SILENT: "Readings have stopped",
    Code.DRIFT: "Departure from other sensors",
    Code.LATE_START: "Readings start late",
    Code.NEW_EXTREME: "Estimate beyond all readings",
    Code.NOT_FOR_FILLING: "Gap left missing",
    Code.SUSPECT: "Suspect readings",
    **dict.fromkeys(CHECKS, "Filled gap in doubt"),
}
# A title and a text.
PLAIN_WORDS: dict[str, tuple[str, str]] = {
    Code.INCOMPLETE_FILE: ("Incomplete file", "It is cut short, or its export failed."),
    Code.DOUBTFUL_TIME: ("Doubtful times", "Some readings may carry the wrong time."),
    Code.HOLDS_ESTIMATES: (
        "Earlier estimates among the readings",
        "The data had been filled before, so some values counted as measured are estimates.",
    ),
    Code.LEFT_OUT: ("Readings left out", "The file holds readings that are not in this report."),
    Code.ROWS_SET_ASIDE: ("Rows set aside", "Some rows of the file could not be used."),
    Code.LIKELY_MISSING_CODE: (
        "Possible error code",
        "A value that was taken for a reading may be the logger's code for no reading.",
    ),
    Code.DOUBTFUL_READING: ("File possibly misread", "A column or cell may have been misread."),
    Code.ROWS_NOT_RESTORED: (
        "Break in the record",
        "The logger paused, and that time is not filled.",
    ),
    Code.ROWS_BETWEEN_STEPS: (
        "Readings off the schedule",
        "They are kept, but played no part in the estimates.",
    ),
    Code.CLOCK_CHANGE: (
        "Possible change of the clocks",
        "An apparent gap may be only summer time.",
    ),
    Code.COVARIATES_UNUSED: (
        "Other data not used",
        "Another file of the site has no readings at these times.",
    ),
    Code.DOUBTFUL_TRIGGER: ("Trigger in doubt", "It may not have been watched as was meant."),
    Code.ASSUMED: ("Assumption", "Something was taken for granted about the data."),
    Code.JUMP: (
        "Jump in level",
        "It may be real movement, or the sensor may have been disturbed or re-zeroed.",
    ),
    Code.OFFSET_MISFIT: (
        "Offset in doubt",
        "A jump is left after the offset stated for an event is taken out.",
    ),
    Code.MODEL_MISFIT: (
        "Estimates unreliable",
        "The model that was fitted to earlier data no longer suits this sensor.",
    ),
    Code.CHANGED_SINCE_ISSUED: (
        "Changed since the previous issue",
        "Some figures that were already issued no longer stand.",
    ),
    Code.NOT_COMPARED: (
        "Not compared",
        "Some readings could not be checked against the previous issue.",
    ),
    Code.METHOD_FAILED: ("A method failed", "The estimates were made without it."),
    Code.SUSPECT_EXTREME: (
        "Suspect extreme",
        "Suspect readings lie beyond the measured extremes. They may be real.",
    ),
    Code.UNUSED_ENTRY: ("Decision without effect", "It touches no reading."),
    Code.UNFILLED: ("Gap left missing", "No estimate was made."),
}
WHY_MISSING = {
    Reason.TOO_LONG: "It is too long for an estimate to be checked.",
    Reason.OVER_MAX_GAP: "It is longer than the limit that was set.",
    Reason.BEFORE_FIRST_READING: "It lies before the first reading.",
    Reason.AFTER_LAST_READING: "It lies after the last reading.",
    Reason.SUSPECTS_AT_EDGE: "Only suspect readings lie on one side of it.",
    Reason.NO_READINGS: "The sensor has no usable reading.",
    Reason.VETOED: "It was decided not to fill it.",
    Reason.DISPUTED: "An estimate would depend on whether the suspect readings beside it are real.",
    Reason.OVER_TOLERANCE: "An estimate would be less certain than was asked for.",
}


def title_of(code: str) -> str:
    plain = PLAIN_WORDS.get(code, (code.replace("_", " ").capitalize(),))
    return OWN_WORDS.get(code, plain[0])
