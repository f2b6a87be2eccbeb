"""A text file's bytes, first lines and separator."""

import gzip
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from mmap import ACCESS_READ, mmap
from pathlib import Path

from gapmend.io.options import ReadOptions
from gapmend.io.text.encoding import Bytes, Text, decoded, is_ascii
from gapmend.io.text.row_shape import is_value, probes, weight_by_width
from gapmend.io.text.splitting import BLANKS, LONGEST_LINE, WHOLE_LINE, bare_cells
from gapmend.io.text.structure import HEAD_LINES
from gapmend.support.errors import InputError

GZIP_START = b"\x1f\x8b"

_OPENS_QUOTE = re.compile(rb'(^|[,;|\t]) *"([^"]|"")*$')
_CLOSES_QUOTE = re.compile(rb'([^"]|"")*" *([,;|\t\r\n]|$)')


def read_text(path: Path, stated: str | None) -> Text:
    with path.open("rb") as file:
        mapped = mmap(file.fileno(), 0, access=ACCESS_READ)
    if mapped[:2] == GZIP_START:
        return decoded(b"".join(unpacked(path)), stated, path.name)
    check_lines(mapped, path.name)
    if stated is None and is_ascii(mapped):
        return Text(mapped, "utf-8")  # nothing to unpack or decode, so nothing to copy
    return decoded(bytes(mapped), stated, path.name)


def unpacked(path: Path) -> Iterator[bytes]:
    """A gzipped text, a stretch at a time, so that one endless line is refused at its start."""
    try:
        with gzip.open(path) as file:
            while stretch := file.read(4 * LONGEST_LINE):
                check_lines(stretch, path.name)
                yield stretch
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot unpack {path.name}: {error}. It may be cut short.") from None


def check_lines(data: Bytes, title: str) -> None:
    """Hops from line end to line end, and so looks at little of the data."""
    start = 0
    while (stop := start + LONGEST_LINE) < len(data):
        start = data.rfind(b"\n", start, stop) + 1 or data.rfind(b"\r", start, stop) + 1
        if not start:
            raise InputError(
                f"{title} is no table: it has a line of more than {LONGEST_LINE:,} bytes."
            )


def first_lines(data: Bytes) -> list[bytes]:
    """All of a preamble and enough rows to show their form, each with its line end."""
    size = 1 << 15
    while True:
        lines = data[:size].splitlines(keepends=True)
        if size >= len(data):
            return _with_quoted_breaks(lines[:HEAD_LINES])
        last = b"".join(lines[-40:])
        in_rows = len(re.findall(rb"[0-9]", last)) > len(re.findall(rb"[A-Za-z]", last))
        if (in_rows and len(lines) > 100) or len(lines) > HEAD_LINES or size > 4 * LONGEST_LINE:
            return _with_quoted_breaks(lines[:-1][:HEAD_LINES])
        size *= 4


def _with_quoted_breaks(lines: list[bytes]) -> list[bytes]:
    """A line break between quotes, as in a name typed over two lines, ends no line."""
    joined, start = [], 0
    while start < len(lines):
        stop = start + 1
        while stop - start < 20 and _is_open(b"".join(lines[start:stop])):
            closing = next(
                (n for n in range(stop, min(stop + 20, len(lines))) if b'"' in lines[n]), 0
            )
            if not closing or not _CLOSES_QUOTE.match(lines[closing]):
                break
            stop = closing + 1
        joined.append(b"".join(lines[start:stop]))
        start = stop
    return joined


def _is_open(line: bytes) -> bool:
    return line.count(b'"') % 2 == 1 and _OPENS_QUOTE.search(line[-5000:]) is not None


def usual_newline(lines: list[bytes]) -> str:
    ends = Counter(line[len(line.rstrip(b"\r\n")) :] for line in lines)
    return max(
        ends.keys() & {b"\n", b"\r\n", b"\r"} or [b"\n"], key=lambda end: (ends[end], end)
    ).decode()


def find_separator(lines: list[str], options: ReadOptions) -> str:
    """The one that leaves the most digits in well-formed numbers and times."""
    if options.separator:
        return {"tab": "\t", "space": BLANKS, " ": BLANKS}.get(options.separator, options.separator)
    if lines and (told := re.fullmatch(r'"?sep=([,;|\t])"?', lines[0])):
        return told[1]
    written = [line for line in lines if line.strip()]
    if (
        len(written) > 1
        and not re.search(r"[,;|\t]", written[0])
        and all(map(is_value, written[1:]))
    ):
        return WHOLE_LINE  # "12,5" under a single name is one number
    sample = probes([line for line in lines[options.header_line or 0 :] if line.strip()])

    def merit(separator: str) -> float:
        weights = weight_by_width([bare_cells(line[:2000], separator) for line in sample])
        if separator != WHOLE_LINE:
            del weights[1]
        # Blanks also find the numbers in other files' remarks, so they must win clearly.
        return max(weights.values(), default=0) * (0.8 if separator == BLANKS else 1.0)

    glued = [
        any(re.search(r"[,;|]", c) and not is_value(c) for c in line.split())
        for line in sample[-16:]
    ]
    candidates = ["\t", ";", ",", "|", WHOLE_LINE]
    return max(candidates if 2 * sum(glued) > len(glued) else [*candidates, BLANKS], key=merit)
