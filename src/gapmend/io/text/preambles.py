"""What the lines above a table say of it: names, units and missing codes."""

import re
from collections.abc import Sequence

# Campbell loggers write these where a reading failed or overflowed its number format.
CAMPBELL_CODES = ("NAN", "INF", "-INF", "7999", "-7999", "6999", "-6999", "-2147483648")

# A unit given for the column called {name}.
_UNIT_LINES = (
    r"^{name}[ ,;\t]*\nUNIT: *([^,;\t\n]+)",  # Solinst
    r"Identification *= *{name} *\n.*level *= *\S+ +(\S+)",  # Diver
    r"^# +{parts} +[^\n]*?, ([^,(\n]+?)(?: \(.*)?$",  # USGS
    r"Identification *= *{name} *\n *Unit *= *(.+)",  # Solinst .lev
)


def is_campbell(above: Sequence[str]) -> bool:
    return bool(above) and above[0].lstrip('"').startswith("TOA5")


def listed_channels(above: Sequence[str]) -> list[str]:
    """Channel names given in blocks of settings, for a table that has no header."""
    names = re.findall(r"^ *Identification *= *(.*?) *$", "\n".join(above), re.MULTILINE)
    return list(dict.fromkeys(names))


def stated_units(above: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    text = "\n".join(above)
    units: dict[str, str] = {}
    if not re.search(r"^UNIT:|Identification|^# ", text, re.MULTILINE):
        return units  # spares compiling patterns for every name
    for name in names:
        if name.split("_")[0] in text:
            parts = " +".join(map(re.escape, name.split("_")))
            for line in _UNIT_LINES:
                if match := re.search(
                    line.format(name=re.escape(name), parts=parts), text, re.MULTILINE
                ):
                    units[name] = match[1].strip()
    return units
