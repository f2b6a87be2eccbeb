"""Which columns are channels, their numbers, and what their names say of them."""

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gapmend.io import questions
from gapmend.io.columns.names import REMARK, named_role, names_time, words_of
from gapmend.io.columns.numerals import (
    INFINITY,
    USUAL_MARK,
    Numerals,
    decimal_evidence,
    read_numeral,
    read_numerals,
    thousands_mark,
)
from gapmend.io.columns.overflow import OVERFLOW_CODES, drop_overflows
from gapmend.io.options import ReadOptions
from gapmend.io.table import Table, TextLayout, holds_numbers, holds_text
from gapmend.support.arrays import Floats
from gapmend.support.errors import InputError

SEXAGESIMAL = "angles in degrees, minutes and seconds"
_DMS = re.compile(r"[-+]?\d{1,3} ?[°ºd] ?\d\d? ?['′’m] ?\d\d?([.,]\d+)?\W*s?\W*[NESW]?")


def unit_changes(place: str, earlier: str, later: str) -> InputError:
    return InputError(
        f"{place}: the unit changes from {earlier} to {later}. Convert the readings to one unit, "
        "or split the file there."
    )


def _decimal_mark(table: Table, columns: Sequence[int], options: ReadOptions) -> str:
    """The table's decimal mark."""
    samples = {column: table.samples[column] for column in columns}
    if not options.decimal and (marks := set(filter(None, map(thousands_mark, samples.values())))):
        votes = decimal_evidence(cell for cells in samples.values() for cell in cells)
        if len(marks) == 1 and not votes[grouping := marks.pop()]:
            return "," if grouping == "." else "."
    if options.decimal or not any("," in "".join(cells) for cells in samples.values()):
        return options.decimal or "."
    votes = decimal_evidence(cell for cells in samples.values() for cell in cells[::3] + cells[:9])
    if votes["."] or votes[","]:
        return "." if votes["."] >= votes[","] else ","
    if not votes["?,"]:
        return "."
    if isinstance(table.layout, TextLayout) and table.layout.separator == ";" and not votes["?."]:
        return ","
    column, cell = next(
        (column, cell)
        for column, cells in samples.items()
        for cell in cells
        if decimal_evidence([cell])["?,"]
    )
    raise InputError(
        f"{table.title}, column {table.names[column]!r}: the comma in {cell} is ambiguous, as it "
        "could mark decimals or thousands. Give the decimal mark: --decimal , or --decimal .",
        questions.decimal_comma(cell),
    )


@dataclass(frozen=True)
class Roles:
    """What the columns beside the time are."""

    channels: dict[int, Numerals]
    carried: dict[int, str]  # why each is no channel
    decimal: str
    block: Floats  # a row for each column that was read, which its `Numerals` look into
    order: tuple[int, ...]  # those columns

    def values(self) -> Floats:
        """Rows × channels, without a copy where the channels lie together."""
        rows = [self.order.index(column) for column in self.channels]
        together = rows[-1] - rows[0] == len(rows) - 1
        return (self.block[rows[0] : rows[-1] + 1] if together else self.block[rows]).T

    def carrying(self, reasons: dict[int, str]) -> Self:
        channels = {column: each for column, each in self.channels.items() if column not in reasons}
        return replace(self, channels=channels, carried=self.carried | reasons)


def read_channels(
    table: Table, columns: Sequence[int], time: Sequence[int], options: ReadOptions
) -> Roles:
    """Read those of `columns` that are channels. The columns in `time` are not among them."""
    wanted = {table.position(name) for name in options.channels}
    unwanted = {table.position(name) for name in options.carry}
    missing = (*options.missing, *table.codes)
    overflows = [code for code in table.codes if code in OVERFLOW_CODES]
    certain = (*options.missing, *(code for code in table.codes if code not in overflows))
    readings = [c for c in columns if c not in unwanted and not named_role(table.names[c])]
    decimal = _decimal_mark(table, readings, options)

    block = np.empty((len(columns), len(table)))

    def read(column: int, out: Floats) -> Numerals | str:
        if column in unwanted or (wanted and column not in wanted):
            return "as asked"
        if column not in wanted and (stated := table.carried.get(table.names[column])):
            return stated
        cells = table.columns[column]
        if not (holds_numbers(cells) or holds_text(cells)):
            return "not numbers"
        if column not in wanted and _is_sexagesimal(table, column):
            return SEXAGESIMAL
        if column not in wanted and _is_prose(table.samples[column], missing):
            return "text"
        numerals = read_numerals(cells, decimal, certain, out)
        drop_overflows(numerals, overflows)
        why_not = (
            "" if column in wanted else _why_no_channel(table, column, numerals, missing, time)
        )
        if not why_not:
            _check(table, column, numerals)
        return why_not or numerals

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        large = len(table) > 20_000
        found = dict(zip(columns, (pool.map if large else map)(read, columns, block), strict=True))
    return Roles(
        {column: each for column, each in found.items() if isinstance(each, Numerals)},
        {column: each for column, each in found.items() if isinstance(each, str)},
        decimal,
        block,
        tuple(columns),
    )


def _is_sexagesimal(table: Table, column: int) -> bool:
    """As 119° 59' 58", or packed as 119.5958, between which no decimal estimate is right."""
    name, sample = table.names[column], table.samples[column][:9]
    is_headed = re.search(r"\b(dms|d+ ?mmss+)\b", words_of(f"{name} {table.units.get(name, '')}"))
    if is_headed and re.search(r"[\[(]|\b(hz|v|angle|azimuth)\b", name, re.I) and not sample:
        return True
    packed = is_headed and all(re.fullmatch(r"-?\d{1,3}\D[0-5]\d\D?[0-5]\d.*", c) for c in sample)
    return bool(sample and packed) or 2 * sum(bool(_DMS.fullmatch(c)) for c in sample) > len(sample)


def _is_prose(sample: list[str], missing: Sequence[str]) -> bool:
    """Spares reading a long column of varied text cell by cell."""
    spellings = set(sample) - set(missing)
    return len(spellings) > 20 and not any(read_numeral(s, m) for s in spellings for m in ".,")


def _why_no_channel(
    table: Table, column: int, read: Numerals, missing: Sequence[str], time: Sequence[int]
) -> str:
    name, values = table.names[column], read.values
    count = len(table) - read.marks.total() - read.strays.total()
    words = Counter({mark: n for mark, n in read.marks.items() if not _is_mark(mark, missing)})
    if read.strays.total() > count or words.total() > _most_words(count, len(words)):
        return "text"
    if REMARK.search(words_of(name)) and (2 * count < len(table) or words):
        return "remarks or events"
    if (
        table.layout
        and len(table) > 5
        and read.marks["empty"] == len(table) - 1
        and not np.isnan(values[0])
    ):
        return "given on the first row only"
    if role := named_role(name):
        numbers = values[np.isfinite(values)]
        measures = (numbers % 1).any() or (role != "a counter" and _wanders(numbers))
        return "" if measures and np.ptp(numbers) else role
    if len(cells := set(table.samples[column])) == 1 and re.fullmatch(r"0+[1-9]\d*", cells.pop()):
        return "an identifier"  # such as 001
    if not count:
        return "empty" if table.is_unnamed(column) else ""
    return "another form of the time" if time and _repeats_time(name, values) else ""


def _most_words(numbers: int, spellings: int) -> float:
    """The cells of words that a channel may have, as where a well is often dry or frozen."""
    if numbers < 2:
        return numbers
    return np.inf if spellings <= 3 else numbers * (4 if spellings <= 10 else 1)


def _wanders(numbers: Floats) -> bool:
    """Whether whole numbers move to and fro in small steps, as no code or identifier does."""
    steps = np.diff(numbers)
    moves = np.count_nonzero(steps)
    if 4 * moves <= len(steps) or abs(np.sign(steps).sum()) > 0.6 * moves:
        return False
    return len(np.unique(numbers)) > 20 and bool(np.abs(steps).mean() < 0.3 * numbers.std())


@np.errstate(invalid="ignore")  # infinities are refused later
def _repeats_time(name: str, numbers: Floats) -> bool:
    if re.fullmatch(r"year|month|day|hour|minute|doy", words_of(name)):
        return not (numbers % 1 > 0).any()
    return len(name) > 1 and names_time(name) and runs_one_way(numbers)


def _is_mark(text: str, missing: Sequence[str]) -> bool:
    return text == "empty" or text in missing or USUAL_MARK.fullmatch(text) is not None


def _check(table: Table, column: int, read: Numerals) -> None:
    """Refuse cells that may hold a reading, rather than write an estimate over them."""
    name = table.names[column]
    if read.strays:
        text = next(iter(read.strays))
        row = pc.index(table.text(column), text).as_py()
        other_mark = any(read_numeral(text, mark) and not INFINITY.search(text) for mark in ".,")
        raise InputError(
            f"{table.place(row)}, column {name!r}: {text[:60]!r} is not a number like the others. "
            + ("Check its decimal mark and unit. " if other_mark else "")
            + f'Correct it, count it as no reading with --missing "{text[:60]}", '
            f'or leave the column as it is with --carry "{name}".',
            questions.stray_text(text, name),
        )
    if (infinite := np.flatnonzero(np.isinf(read.values))).size:
        raise InputError(
            f"{table.place(infinite[0])}, column {name!r}: the value is infinite (inf). If that "
            'stands for no reading, give --missing inf, or missing="inf" in Python.',
            questions.stray_text("inf", name),
        )


def runs_one_way(values: Floats) -> bool:
    signs = np.sign(np.diff(values[np.isfinite(values)]))
    return bool(abs(signs.sum()) > 0.9 * np.count_nonzero(signs))
