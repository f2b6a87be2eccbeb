"""What a column's name says of it: a time, a counter, a kind of channel, a unit."""

import re
import unicodedata
from collections.abc import Sequence

from gapmend.record.channel import Channel, ChannelKind

# All but UNIT match a name's `words_of`.
TIME_NAME = re.compile(
    r"\b(time(stamps?|r|s)?|date(time|num)?|datum|zeit(stempel)?|uhrzeit|temps|heure|fecha|tiempo|"
    r"hora|tempo|tijd|epoch|unix|yyyymmdd\w*|elapsed|tmstamp|decimal year|yyyy yyyy)\b"
    r"|^(t|ts|secs?|seconds?|days?|"
    r"hours?|minutes?|year|x value)$|^t (s|sec|ms|min|h|d)$"
)


SURELY_TIME = re.compile(
    r"(time|date)( ?stamps?)?( (\w\w?|m?secs?|seconds|min|minutes|hours|days|utc|unix|epoch))?"
)
COUNTER = re.compile(
    r"^(#|record|rec|row|index|idx|no|nr|sample|scan|seq|line|table|unnamed 0|index level 0)"
    r"( (no|nr|num|number|#|id|index))?$|^(recnbr|array #|f ?cnt( up)?|frame count(er)?)$"
    r"|^(sequence|round|cycle)( (no|nr|num|number|#|id))?$|^(lfd nr|序号|番号|번호|순번)$"
)
IDENTIFIER = re.compile(
    r"\b(id|uid|sn|nbr|no|nr)$|^(agency|site|station|stn|serial|tz)( (cd|name|code|number))?$"
)
QUALIFIER = re.compile(
    r"\b(cde?|code|qc|qa|qf|flags?|quality|qualifiers?)$|^(qc|qn|flag|quality)\b"
)
REMARK = re.compile(
    r"\b(remarks?|comments?|notes?|events?|bemerkung|kommentar|coupler|host connected|stopped|"
    r"end of file|button (up|down))\b"
)
KINDS: dict[ChannelKind, re.Pattern[str]] = {
    "rain": re.compile(r"\b(rain(fall)?|precip\w*|prcp|niederschlag|pluie|pluvio\w*|lluvia)\b"),
    "status": re.compile(r"\b(status|alarm)\b"),
    "angle": re.compile(r"\b(wind ?dir(ection)?|wdir|azimuth)\b(?!.*\b(sd|std|rad|gon)\b)"),
}
UNIT = re.compile(
    r"(?:[kcmµμunhMG]?(?:m|Pa|N|Nm|V|A|Hz|g|s|bar|rad|strain|ε|e|Ohm|Ω|W|S|l|L)|[°º]\s?[CF]?|deg\s?[CFT]?"
    r"|[CFK%‰-]|yr|mo|dy|hr|mn|psi|ft|in|volts?|millivolts?|digits?|counts?|ppm|degrees?|meters?|metres?|mH2O|gal)"
    r"[²³23]?(?:/\w{1,3}(?:\^?[23²³])?)?|\[.*\]|\(.*\)",
    re.IGNORECASE,
)


RUN = re.compile(r"^(run|test|trial|event|burst|load ?case|case)( (id|no|nr|number|name))?$")
SENSOR = re.compile(
    r"^(sensor|channel|tag|field|variable|parameter|instrument|device|node|point|station|site|well|"
    r"piezometer|gauge|prism|target|borehole|messstelle|name|series|signal|metric|measurement)"
    r"( (id|no|nr|number|name|code))?$"
)
UNIT_COLUMN = re.compile(r"^(units?|uom|einheit)$")

# Capitals that begin no new word, as in DoY, SoW, HhMm and TMStamp.
_ONE_WORD = re.compile(
    r"[A-Z]o[A-Z](?![a-z])|(?<![A-Za-z])(?i:hhmm(?:ss)?|(?:yy)?yymmdd|tmstamp|recnbr)(?![a-z])"
)
_BETWEEN_WORDS = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=[0-9])"
)


def words_of(name: str) -> str:
    """`airTemp_Avg(°C)` as `air temp avg c`, for matching whole words."""
    whole = _ONE_WORD.sub(lambda word: word[0].capitalize(), unicodedata.normalize("NFKC", name))
    spaced = _BETWEEN_WORDS.sub(" ", whole)
    return " ".join(re.findall(r"[^\W_]+|#", spaced)).lower()


def names_time(name: str) -> bool:
    return TIME_NAME.search(words_of(name)) is not None


def channel_named(name: str, unit: str = "") -> Channel:
    """A channel, of the kind and unit that its name shows. Values never decide a kind."""
    words = words_of(name)
    kind: ChannelKind = next(
        (kind for kind, pattern in KINDS.items() if pattern.search(words)), "level"
    )
    if not unit:
        written = re.findall(r"\[([^\]]+)\]|\(([^)]+)\)|, (\S+)|_([a-zA-Z]{2,4}|[mC])$", name)
        unit = next((text for parts in written if UNIT.fullmatch(text := "".join(parts))), "")
    return Channel(name, unit, kind)


def named_role(name: str) -> str:
    roles = {"a counter": COUNTER, "an identifier": IDENTIFIER, "a qualifier": QUALIFIER}
    return next((role for role, pattern in roles.items() if pattern.search(words_of(name))), "")


def units_in(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    return {
        name: unit
        for name, cell in zip(names, cells, strict=False)
        if (unit := cell.strip("[]() "))
    }
