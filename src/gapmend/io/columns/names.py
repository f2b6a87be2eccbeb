"""What a column's name says of it: a time, a counter, a kind of channel, a unit."""

import math
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from gapmend.record.channel import Channel, ChannelKind

# All but UNIT match a name's `words_of`.
TIME_NAME = re.compile(
    r"\b(time(stamps?|r|s)?|date(time|num)?|datum|zeit(stempel)?|uhrzeit|temps|heure|fecha|tiempo|"
    r"hora|tempo|tijd|epoch|unix|yyyy(mmdd\w*|mm|ddd|doy)|yymmdd|"
    r"elapsed|tmstamp|decimal year|yyyy yyyy)\b"
    r"|^(t|ts|secs?|seconds?|days?|"
    r"hours?|minutes?|year|x value)$|^t (s|sec|ms|min|h|d)$"
)


SURELY_TIME = re.compile(
    r"(time|date)( ?stamps?)?( (\w\w?|m?secs?|seconds|min|minutes|hours|days|utc|unix|epoch))?"
)
DATE_NAME = re.compile(r"\b(date|datum|fecha|yyyy(ddd|doy|mm)|yymmdd)\b")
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
# Headings and cells that say how good a reading is, or who took it.
VERDICT_NAME = re.compile(
    r"\b(status|state|alarm|valid\w*|approv\w*|grade|check\w*|verified|result|error|origin|source|"
    r"operator|observer|who|by|qualit\w*|calidad|kwaliteit|güte|zustand|[eé]tat|estado|stato|"
    r"opmerking\w*|remarques?|observa\w*)\b|状态|狀態|状態|상태|质量|品質|품질|备注|備考|비고"
)
VERDICT = re.compile(
    r"\b(ok(ay)?|good|fair|poor|bad|(in)?valid\w*|normal|pass(ed)?|true|false|yes|no|success\w*|"
    r"measured|observed|approved|provisional|(un)?(checked|verified)|raw|estimated|gut|gültig|"
    r"geprüft|gemessen|bon(ne)?|buen[oa]|buon[oa]|goed)$|正常|良好|合格|实测|実測|정상|양호",
    re.IGNORECASE,
)
# Chinese, Japanese and Korean put no spaces between words, so theirs match anywhere in a name.
KINDS: dict[ChannelKind, re.Pattern[str]] = {
    "rain": re.compile(
        r"\b(rain(fall|gauge)?|pr[eé]cip\w*|prcp|ppt|niederschlag\w*|regen(menge|summe|val)?|"
        r"pluie|pluvi[oó]\w*|lluvia|pioggia|chuva|neerslag|nederbörd|nedbør|sademäärä|opady?|"
        r"srážky|zrážky|padavine|csapadék|yağış|осадки|βροχόπτωση)\b|雨量|降雨|降水|강수|강우|우량"
    ),
    "status": re.compile(
        r"\b(status|alarm|state|zustand|[eé]tat|estado|stato)\b|状态|狀態|状態|상태"
    ),
    "angle": re.compile(
        r"(\b(wind ?dir(ection)?|wdir|a[zc]imuth?|azimute|heading|compass|wind ?ri(chtung|chting)|"
        r"vind(riktning|retning)|dir\w* (d\w\w? )?(vento?|viento)|kierunek wiatru|"
        r"направление ветра)\b|风向|風向|풍향|方位|방위)(?!.*\b(sd|std|stdev|sigma)\b)"
    ),
}
_INTENSITY = re.compile(r"\b(rate|intensi\w+|per (h|hr|hour)|mm ?(h|hr|ph))\b")
# Rain's words are also those of these levels: salinity in ppt, and pore pressure transducers.
_NOT_RAIN = re.compile(r"\b(sal\w*|tds|[km]?pa|psi|bar)\b|\bppt \d|. ppt$")
TURNS = {"gon": 400.0, "grad": 400.0, "grads": 400.0, "rad": 2 * math.pi, "radians": 2 * math.pi}
UNIT = re.compile(
    r"(?:[kcmµμunhMG]?(?:m|Pa|N|Nm|V|A|Hz|g|s|bar|rad|strain|ε|e|Ohm|Ω|W|S|l|L)|[°º]\s?[CF]?|deg\s?[CFT]?"
    r"|[CFK%‰-]|yr|mo|dy|hr|mn|psi|ft|in|volts?|millivolts?|digits?|counts?|ppm|degrees?|meters?|metres?|mH2O|gal|gon)"
    r"[²³23]?(?:/\w{1,3}(?:\^?[23²³])?)?|\[.*\]|\(.*\)",
    re.IGNORECASE,
)


RUN = re.compile(r"^(run|test|trial|event|burst|load ?case|case)( (id|no|nr|number|name))?$")
SENSOR = re.compile(
    r"^(sensor|channel|tag|field|variable|parameter|instrument|device|node|point|station|site|well|"
    r"piezometer|gauge|prism|target|borehole|messstelle|name|series|signal|metric|measurement|"
    r"pt|punkt|punto|prisma|prisme|capteur|sensore)( ?(id|no|nr|number|nummer|name|code))?$"
    r"|^(dev ?eui|[测測]点(名称?|编号|番号|号)?|点[名号]|측점명?)$"
)
SUMMARY = re.compile(
    r"((grand|sub) ?)?totale?s?|sum(me|ma|a)?|somm[ea]|gesamt|totaal|mean|average|avg|median|"
    r"mittel(wert)?|moyenne|m[eé]dia|promedio|gemiddelde|(min|max)(imum)?|st(an)?d(ard)? ?dev\w*|"
    r"[合总總小][计計]|平均[值値]?|最[大小][值値]?|합계|평균|최[대소]"
)
FACE = re.compile(r"\b(faces?|lage|set|satz|shot)\b")
_SURVEY = re.compile(
    r"\b(prism[ae]?|slope dist\w*|zenith|h(orizontal|z)? angle|hz (dms|gon|deg|grad|rad))\b"
)
_POINT = re.compile(
    r"(point|pt|target|punkt|punto)( ?(id|no|nr|number|nummer|name))?|.*点.*|측점명?"
)
_COORDINATE = re.compile(
    r"\b(easting|northing|east|north|rechtswert|hochwert)\b|^d? ?[en]( mm?)?$|坐标|座標"
)
UNIT_COLUMN = re.compile(r"^(units?|uom|einheit)$")

# Capitals that begin no new word, as in DoY, SoW, HhMm and TMStamp.
_ONE_WORD = re.compile(
    r"[A-Z]o[A-Z](?![a-z])|(?<![A-Za-z])(?i:hhmm(?:ss)?|(?:yy)?yymmdd|tmstamp|recnbr)(?![a-z])"
)
_BETWEEN_WORDS = re.compile(
    r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z]{2})|(?<=[A-Za-z])(?=[0-9])"
)


@lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    """`airTemp_Avg(°C)` as `air temp avg c`, for matching whole words."""
    whole = _ONE_WORD.sub(lambda word: word[0].capitalize(), unicodedata.normalize("NFKC", name))
    spaced = _BETWEEN_WORDS.sub(" ", whole)
    return " ".join(re.findall(r"[^\W_]+|#", spaced)).lower()


def field_words(name: str) -> str:
    """`words_of` without a comment's mark, or the count of a repeated name."""
    return re.sub(r"^# | \d$", "", words_of(name))


def names_time(name: str) -> bool:
    return TIME_NAME.search(words_of(name)) is not None


def names_survey(names: Sequence[str]) -> bool:
    """Whether these are the columns of a total station: its angles, or points and coordinates."""
    words = [words_of(name) for name in names]
    has_points = any(map(_POINT.fullmatch, words)) and any(map(_COORDINATE.search, words))
    return has_points or {"hz", "v"} <= set(words) or any(map(_SURVEY.search, words))


def names_intensity(name: str, unit: str) -> bool:
    """Whether rain is given as a rate, such as mm/h, and not as what fell in each step."""
    return _INTENSITY.search(words_of(f"{name} {unit}".replace("/", " per "))) is not None


def channel_named(name: str, unit: str = "") -> Channel:
    """A channel, of the kind and unit that its name shows. Its values may yet change the kind."""
    words = words_of(name)
    kind: ChannelKind = next(
        (kind for kind, pattern in KINDS.items() if pattern.search(words)), "level"
    )
    if not unit:
        written = re.findall(r"\[([^\]]+)\]|\(([^)]+)\)|, (\S+)|_([a-zA-Z]{2,4}|[mC])$", name)
        unit = next((text for parts in written if UNIT.fullmatch(text := "".join(parts))), "")
    if "ppt" in words.split() and _NOT_RAIN.search(f"{words} {unit.lower()}".strip()):
        kind = "level"
    if kind == "level" and "gon" in words_of(f"{name} {unit}").split():
        kind = "angle"
    return Channel(name, unit, kind, turn=_turn(f"{name} {unit}") if kind == "angle" else 360.0)


def _turn(heading: str) -> float:
    """An angle's full circle. In German and the Nordic languages, a "Grad" is a degree."""
    words = words_of(heading).split()
    is_degrees = re.search(r"richtung|azimut\b|riktning|retning", " ".join(words))
    units = [word for word in words if word in TURNS and not (word == "grad" and is_degrees)]
    return TURNS[units[0]] if units else 360.0


def named_role(name: str) -> str:
    roles = {"a counter": COUNTER, "an identifier": IDENTIFIER, "a qualifier": QUALIFIER}
    return next((role for role, pattern in roles.items() if pattern.search(words_of(name))), "")


def units_in(names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    return {
        name: unit
        for name, cell in zip(names, cells, strict=False)
        if (unit := cell.strip("[]() "))
    }
