"""Bytes into text, and back into the very same bytes."""

import codecs
import re
from dataclasses import dataclass, field
from functools import cache
from mmap import mmap

import numpy as np

from gapmend.io.table import TextLayout
from gapmend.support.errors import InputError

Bytes = bytes | mmap

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_STRETCH, _STRETCHES = 1 << 16, 8
_CELL = re.compile(rb"[^,;\t\r\n]+[,;\t\r\n]?")
_NOT_ASCII = re.compile(rb"[\x80-\xff]+")
# As in °C, ºC, µm, m³/s, ±2 and Ø 50, standing apart from any other byte above ASCII.
_UNIT_SIGN = re.compile(
    rb"(?<![\x80-\xff])(?:\xb5(?=[A-Za-z]+(?![\x80-\xff]))|"
    rb"(?:[\xb0\xba][CFK]|\xb0|(?<![a-z])[\xb1\xba\xd8]|(?<=[ms])[\xb2\xb3])(?![A-Za-z\x80-\xff]))"
)
_WORD = re.compile(rb"[\x80-\xff][0-9@-\xff]*")  # it holds only whole characters

# A byte that is no character, or a second spelling of one, is read as a character of private use.
_STAND_INS = 0x10FF00
_STAND_IN = f"[{chr(_STAND_INS)}-{chr(_STAND_INS + 255)}]"


@dataclass(frozen=True)
class Text:
    data: Bytes  # as UTF-8
    encoding: str  # the file's own
    byte_order_mark: bytes = b""
    spellings: dict[str, bytes] = field(default_factory=dict)  # where the codec has others


def is_ascii(data: Bytes) -> bool:
    return np.frombuffer(data, np.uint8).max(initial=0) < 128 and b"\0" not in data[:100]


def decoded(raw: bytes, stated: str | None, title: str) -> Text:
    if stated is None and is_ascii(raw):
        return Text(raw, "utf-8")
    mark = next((mark for mark in _MARKS if raw.startswith(mark)), b"")
    name, raw = _MARKS.get(mark) or stated or _detected(raw, title), raw[len(mark) :]
    try:
        encoding = codecs.lookup(name).name.removesuffix("-sig")
        is_wide = len("\n".encode(encoding)) > 1
        # Mostly only the header needs the work. Codecs that shift by escapes need all of it.
        own = raw if is_wide or raw.isascii() else raw[: _end_of_names(raw)]
        text = own.decode(encoding, "strict" if is_wide else "replace")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"Cannot read {title} as {name}: {error}. Name its encoding with --encoding, such as "
            "cp1250, gb18030 or cp932."
        ) from None
    is_exact = is_wide or text.encode(encoding, "replace") == own
    data, spellings = (text.encode(), {}) if is_exact else _losslessly(own, encoding)
    return Text(
        raw if data == own else data + memoryview(raw)[len(own) :], encoding, mark, spellings
    )


def _end_of_names(raw: bytes) -> int:
    """A line's end, after which all is ASCII."""
    stop = len(raw)
    while raw[max(stop - _STRETCH, 0) : stop].isascii() and stop > 0:
        stop -= _STRETCH
    return raw.find(b"\n", stop) + 1 or len(raw)


def _detected(raw: bytes, title: str) -> str:
    import chardet

    # The era leaves out mainframe and DOS code pages, any of which a lone "é" would suit.
    # With `prefer_superset`, names that are ASCII but for their units' signs give Windows-1252.
    found = chardet.detect(
        _names_in(raw),
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        compat_names=False,
    )
    if not found["encoding"]:
        raise InputError(f"{title} is not text, nor in a format that gapmend reads. Export CSV.")
    return found["encoding"]


def _names_in(raw: bytes) -> bytes:
    """What the detector is shown: each wording once, without the digits that would drown it."""
    if b"\0" in raw[:100]:
        return raw[:_STRETCH]
    cells: dict[bytes, bytes] = {}
    start = 0
    for _ in range(_STRETCHES):
        while start < len(raw) and raw[start : start + _STRETCH].isascii():
            start += _STRETCH
        first = max(raw.rfind(end, max(start - _STRETCH, 0), start) for end in (b"\n", b"\r")) + 1
        end = re.compile(rb"[\r\n]|\Z").search(raw, start + _STRETCH)
        start = end.end() if end else len(raw)
        for line in raw[first or max(start - 3 * _STRETCH, 0) : start].splitlines(keepends=True):
            for cell in () if line.isascii() else _CELL.findall(line):
                wording = b" ".join(_NOT_ASCII.findall(cell)) or re.sub(rb"[^A-Za-z]", b"", cell)
                cells.setdefault(wording, cell)
    cells.pop(b"", None)
    # Units' signs tell no language, and would pass for letters of a Romanian or Chinese word.
    return _UNIT_SIGN.sub(b" ", b"".join(cells.values()))


def _losslessly(raw: bytes, encoding: str) -> tuple[bytes, dict[str, bytes]]:
    """As UTF-8; and the characters that the file spells otherwise than the codec would."""
    seen: dict[str, bytes] = {}

    @cache
    def read(word: bytes) -> bytes:
        text, start = "", 0
        while start < len(word):
            spellings = (word[start : start + size] for size in range(1, 5))
            spelt = next((s for s in spellings if _character(s, encoding)), word[start : start + 1])
            character = _character(spelt, encoding)
            is_own = character and seen.setdefault(character, spelt) == spelt
            text += character if is_own else "".join(chr(_STAND_INS + byte) for byte in spelt)
            start += len(spelt)
        return text.encode()

    data = _WORD.sub(lambda match: read(match[0]), raw)
    return data, {c: spelt for c, spelt in seen.items() if c.encode(encoding, "ignore") != spelt}


def _character(spelt: bytes, encoding: str) -> str:
    try:
        return spelt.decode(encoding)
    except UnicodeError:
        return ""


def encoded(text: str, layout: TextLayout) -> bytes:
    def own_bytes(character: str) -> bytes:
        return layout.spellings.get(character) or bytes([ord(character) - _STAND_INS])

    is_wide = len("\n".encode(layout.encoding)) > 1
    special = "|".join([_STAND_IN, *map(re.escape, layout.spellings)])
    pieces = [text] if is_wide or text.isascii() else re.split(f"({special})", text)
    try:
        return b"".join(
            own_bytes(piece) if number % 2 else piece.encode(layout.encoding)
            for number, piece in enumerate(pieces)
        )
    except UnicodeEncodeError as error:
        raise InputError(
            f"The files are in different encodings, and {layout.encoding} cannot hold "
            f"{error.object[error.start]!r}. Write Parquet or xlsx instead."
        ) from None
