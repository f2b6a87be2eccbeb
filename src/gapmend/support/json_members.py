"""The first members of a JSON object, without reading all of a file that may run to gigabytes."""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

Enough = Callable[[dict[str, Any], str], bool]

FIRST_BYTES = 1 << 16
_KEY = re.compile(r'\s*[{,]\s*("(?:[^"\\]|\\.)*")\s*:\s*')
_END = re.compile(r"\s*}")


def _number(text: str) -> float:
    """Some programs save a time in nanoseconds with an exponent, and a float would round it."""
    number = float(text)
    return int(Decimal(text)) if 2**53 <= abs(number) < 2**63 else number


_DECODER = json.JSONDecoder(parse_float=_number)


def first_members(path: Path, enough: Enough) -> dict[str, Any]:
    """The members until `enough(those so far, the next key)`, or all of them.

    Any layout and any of JSON's encodings will do. What is not JSON gives a ValueError.
    """
    with path.open("rb") as file:
        head = file.read(FIRST_BYTES)
        while True:
            text = head.decode(json.detect_encoding(head), "replace")
            try:
                return _members(text, enough)
            except ValueError:
                if not (_KEY.match(text) and (more := file.read(3 * len(head)))):
                    raise
            head += more


def _members(text: str, enough: Enough) -> dict[str, Any]:
    found: dict[str, Any] = {}
    at = 0
    while lead := _KEY.match(text, at):
        key = json.loads(lead[1])
        if enough(found, key):
            return found
        found[key], at = _DECODER.raw_decode(text, lead.end())
    if not (found and _END.match(text, at)):
        raise ValueError("This is not a whole JSON object.")
    return found
