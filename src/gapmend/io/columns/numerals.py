"""Numbers as people and loggers write them, and the marks that stand for no reading."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io.table import PADDING, Column, array_of, chunks_of, holds_text
from gapmend.support.arrays import Floats

PLAIN = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
USUAL_MARK = re.compile(
    r"|[-+]?nan|n[./]?a\.?|null|none|nil|missing|no ?data|[-–—?*./_ ]+|#.*|-?1\.#[a-z]+\d*"
    r"|err(or|eur)?\b.*|err(or)?\d+",
    re.IGNORECASE,
)
# These say that the value lay beyond what the sensor can read, so no estimate may replace them.
OUT_OF_RANGE = re.compile(
    r"dry|trocken|se[ck]o?|droog|flooded|artesian|overflow(ing)?|überlauf|trace|bdl|[<>]\D+"
    r"|[-+]?(over|under)[ _-]?(range|load)?|out of range",
    re.IGNORECASE,
)
INFINITY = re.compile(r"[-+]?(inf(inity)?|∞)", re.IGNORECASE)

_DRESSED = re.compile(
    r"(?P<open>\()?(?P<sign>[-+])?(?P<digits>[.,]?[0-9](?:[0-9.,' ’]*[0-9])?[.,]?)"
    r"(?P<power>[eEdD][-+]?[0-9]+)?(?P<close>[-)])? ?(?P<unit>(?:[^\W\d]|[%°‰])[\w%°/^.]{0,9})?"
)
_GROUPED = r"[1-9][0-9]{{0,2}}(?:[{0}' ’][0-9]{{3}})+"
_WHOLE = {mark: re.compile(rf"[0-9]*|{_GROUPED.format(other)}") for mark, other in (".,", ",.")}


def read_numeral(text: str, decimal: str) -> tuple[float, str] | None:
    """The number in one cell and the unit typed beside it, given the decimal mark."""
    match = _DRESSED.fullmatch(unicodedata.normalize("NFKC", text).replace("−", "-"))
    if not match or bool(match["open"]) != (match["close"] == ")"):
        return None
    whole, _, fraction = match["digits"].partition(decimal)
    if not _WHOLE[decimal].fullmatch(whole) or (fraction and not fraction.isdecimal()):
        return None
    sign = "-" if match["sign"] == "-" or match["close"] else ""
    power = f"e{match['power'][1:]}" if match["power"] else ""
    return float(f"{sign}0{re.sub(r'[^0-9]', '', whole)}.{fraction}{power}"), match["unit"] or ""


def is_numeral(text: str) -> bool:
    """Whether this is a number without a unit, under either decimal mark."""
    return any((read := read_numeral(text, mark)) and not read[1] for mark in ".,")


def decimal_evidence(cells: Iterable[str]) -> Counter[str]:
    """How many cells make sense only with "." as the decimal mark, only with ",", or with both.

    Those that make sense both ways are counted under "?." or "?,", by the mark that they hold.
    """
    votes: Counter[str] = Counter()
    for cell in cells:
        if "." in cell or "," in cell:
            fits = [mark for mark in ".," if read_numeral(cell, mark)]
            if fits:
                votes[fits[0] if len(fits) == 1 else "?," if "," in cell else "?."] += 1
    return votes


def thousands_mark(cells: Sequence[str]) -> str:
    """The mark in `1.002` or `1,002`, if the column also has several such as `998`; else none."""
    hundreds = {cell for cell in cells if 2 < len(cell) < 5 and re.fullmatch(r"-?[5-9]\d\d", cell)}
    if len(hundreds) < 3:
        return ""
    return next((m for m in ".," if re.search(rf" -?1[{m}]\d{{3}} ", f" {' '.join(cells)} ")), "")


@dataclass
class Numerals:
    """A column read as numbers: NaN wherever there is no reading."""

    values: Floats
    marks: Counter[str] = field(default_factory=Counter)  # what stood for no reading, how often
    strays: Counter[str] = field(default_factory=Counter)  # cells with digits that are no number
    unit: str = ""


def read_numerals(
    column: Column, decimal: str, missing: Sequence[str], out: Floats | None = None
) -> Numerals:
    """Read a column of text or numbers. `missing` lists further marks, as words or numbers."""
    out = np.empty(len(column)) if out is None else out
    read = _read_text(column, decimal, missing, out) if holds_text(column) else _cast(column, out)
    for mark in missing:
        for code in codes_in([mark]):
            with np.errstate(over="ignore"):
                coded = out == (float(np.float32(code)) if column.type == pa.float32() else code)
            out[coded] = np.nan
            read.marks[mark] += int(coded.sum())
    read.marks = +read.marks
    return read


def codes_in(marks: Iterable[str]) -> list[float]:
    """The numbers that some marks for no reading stand for."""
    codes = []
    for mark in marks:
        if INFINITY.fullmatch(mark):
            codes += [np.inf, -np.inf]
        elif (code := read_numeral(mark, "." if "." in mark else ",")) and not code[1]:
            codes.append(code[0])
    return codes


def _cast(column: Column, out: Floats) -> Numerals:
    start = 0
    for chunk in chunks_of(column):  # one by one, each stays in the cache
        out[start : start + len(chunk)] = array_of(chunk.cast(pa.float64(), safe=False))
        start += len(chunk)
    unknown = int(np.count_nonzero(np.isnan(out)))
    return Numerals(out, Counter(empty=column.null_count, NaN=unknown - column.null_count))


def _read_text(column: Column, decimal: str, missing: Sequence[str], out: Floats) -> Numerals:
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return _cast(column, out)
    cells = pc.utf8_trim(column, PADDING).fill_null("")
    is_plain = pc.match_substring_regex(cells, f"^{PLAIN.replace('.', decimal)}$")
    numbers = pc.if_else(is_plain, cells, None)
    read = Numerals(_cast(pc.replace_substring(numbers, decimal, "."), out).values)
    # What is left is rare, or a few marks over and over, so each spelling is read once.
    others = cells.filter(pc.invert(is_plain))
    spellings = pc.unique(others)
    which = array_of(pc.index_in(others, spellings))
    counts = np.bincount(which, minlength=len(spellings)).tolist()
    found = _read_spellings(
        dict(zip(spellings.to_pylist(), counts, strict=True)), decimal, missing, read
    )
    read.values[~array_of(is_plain)] = found[which]
    return read


def _read_spellings(
    counts: dict[str, int], decimal: str, missing: Sequence[str], read: Numerals
) -> Floats:
    """The value of each spelling. Marks, strays and the unit are entered in `read`."""
    declared = {mark.casefold() for mark in missing}
    numerals = {
        text: None if text.casefold() in declared else read_numeral(text, decimal)
        for text in counts
    }
    units: Counter[str] = Counter()
    for text, numeral in numerals.items():
        if numeral and numeral[1]:
            units[numeral[1]] += counts[text]
    # A unit counts only if it is the column's habit: one "12 ft" among metres is a stray.
    numbers = np.count_nonzero(~np.isnan(read.values)) + units.total()
    read.unit = next((unit for unit, count in units.items() if 2 * count > numbers), "")
    values = np.full(len(counts), np.nan)
    for position, (text, numeral) in enumerate(numerals.items()):
        if numeral and numeral[1] in ("", read.unit):
            values[position] = numeral[0]
        elif INFINITY.fullmatch(text):
            values[position] = np.inf
        elif (
            text.casefold() in declared or USUAL_MARK.fullmatch(text) or not re.search(r"\d", text)
        ):
            read.marks[text or "empty"] += counts[text]
        else:
            read.strays[text] += counts[text]
    return values
