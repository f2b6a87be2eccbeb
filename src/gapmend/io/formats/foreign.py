"""Files that gapmend does not read: what each is, and what to export instead."""

import codecs
import re
from pathlib import Path

from gapmend.support.errors import InputError

_FROM_MAKER = "Export it as CSV from the program that wrote it"
_TO_MINISEED = "Convert it to miniSEED or CSV"
_TO_TABLE = "Save the readings as CSV, with a column of times and one for each sensor"
_FROM_SOURCE = "Ask for the readings as CSV or as a workbook"
_UNPACK = "Unpack it, and name the files or the folder"

# what it is: (a pattern for its first bytes, the suffixes that it has if it is binary, what to do)
_KINDS: dict[str, tuple[bytes, str, str]] = {
    "a Campbell binary file (TOB1, TOB2 or TOB3)": (
        rb'"TOB[123]"',
        "",
        "Convert it to TOA5 with CardConvert, which comes with LoggerNet and PC400",
    ),
    "an Onset HOBO file": (
        rb"HOBO[\0-\x08\x80-\xff]",
        ".hobo .hproj .dtf",
        "Export it as CSV from HOBOware or HOBOconnect",
    ),
    "a Dewesoft file": (
        rb"MULTI_STREAM_FILE",
        ".dxd .dxz .d7d .d7z .dsd",
        "Export it from DewesoftX as CSV, MATLAB, TDMS or UFF",
    ),
    "an imc FAMOS file": (rb"\|CF,\d,|\|imc3,", "", "Export it from FAMOS as CSV or MATLAB"),
    "an HBM catman file": (
        rb"[\x90-\x99]\x13..[\0-\x10]\0",
        "",
        "Export it from catman as ASCII, MATLAB or UFF58",
    ),
    "an ASAM MDF file": (rb"(MDF     |UnFinMF )\d", ".mf4 .mdf", _FROM_MAKER),
    "an In-Situ Win-Situ file": (b"", ".wsl", "Export it as CSV from Win-Situ"),
    "a RINEX file of raw GNSS observations": (
        rb"[^\n]{55,65}C?RINEX VERS",
        "",
        "Process it into a series of positions, and fill that",
    ),
    "a SEG-Y or SEG-2 seismic file": (b"", ".sgy .segy .sg2 .seg2", _TO_MINISEED),
    "a SAC seismic file": (rb".{440,630}-12345  -12345  .*\0", ".sac", _TO_MINISEED),
    "a full SEED volume": (rb"\d{6}V 0\d\d", "", _TO_MINISEED),
    "the index of a TDMS file": (b"TDSh", "", "Name the .tdms file beside it"),
    "an HDF4 file": (rb"\x0e\x03\x13\x01", "", "Convert it to HDF5 or NetCDF"),
    "a NumPy file": (rb"\x93NUMPY", ".npz", f"{_TO_TABLE}, or give the array to gapmend.fill"),
    "a Python pickle, which is unsafe to open": (b"", ".pkl .pickle", _TO_TABLE),
    "an Arrow or Feather file": (b"ARROW1\0", "", "Save it as Parquet"),
    "an Access database": (rb"\0\x01\0\0Standard ", "", "Export the table as CSV"),
    "a PDF document": (b"%PDF-", "", _FROM_SOURCE),
    "an image": (
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*",
        ".bmp .webp .heic",
        _FROM_SOURCE,
    ),
    "a Word or other office document": (
        rb"\{\\rtf",
        ".doc .docx .odt .ppt .pptx .msg",
        "Copy the table into a workbook, or ask for the readings as CSV",
    ),
    "a zip archive": (rb"PK\x03\x04|PK\x05\x06", "", _UNPACK),
    "an archive": (
        rb"7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar[ \0]",
        "",
        _UNPACK,
    ),
}
# The same for text that is no table: a pattern for its start, its suffixes, and what to do.
_MARKUP = {
    "a web page (HTML)": (
        r"(<\?xml[^>]*>\s*)?<(!doctype html|html|table|head|meta)[\s>]",
        ".html .htm",
        "Open it in a spreadsheet, and save it as .xlsx or CSV",
    ),
    "XML, but not a Solinst .xle file": (
        r"<\?xml|<!doctype|<!--|<[\w:]+ [^>]*xmlns|<\w+>\s*<\w+[^>]*>[^<]*</",
        "",
        _FROM_MAKER,
    ),
    "JSON": (r'(\[\s*)*\{\s*"[^"]*"\s*:|\[\s*\[', "", _TO_TABLE),
}
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_WIDE = ("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
# Loggers do put a few control characters in text, and runs of zeros where the power failed.
_NOT_TEXT = re.compile(r"[\x05-\x08\x0e-\x19\x7f]|\0+")


def opening_text(head: bytes) -> str:
    """The start of a file as text, near enough to know markup by."""
    encoding = "utf-16" if head.startswith(_WIDE_MARKS) else "utf-8-sig"
    return head.decode(encoding, errors="replace").lstrip()


def refuse_foreign(path: Path, head: bytes) -> None:
    """Let pass only what may be a table in text. `head` is the start of the file."""
    suffix, is_text = path.suffix.lower(), _is_text(head)
    for kind, (start, suffixes, advice) in _KINDS.items():
        if (start and re.match(start, head, re.DOTALL)) or (
            not is_text and suffix in suffixes.split()
        ):
            raise _not_read(path, kind, advice)
    if not is_text:
        raise _not_read(path, "a binary file of an unknown format", _FROM_MAKER)
    for kind, (opening, suffixes, advice) in _MARKUP.items():
        if re.match(opening, opening_text(head), re.IGNORECASE) or suffix in suffixes.split():
            raise _not_read(path, kind, advice)


def _not_read(path: Path, kind: str, advice: str) -> InputError:
    return InputError(f"{path.name} is {kind}. gapmend does not read that format. {advice}.")


def _is_text(head: bytes) -> bool:
    def is_clean(text: str) -> bool:
        return len(_NOT_TEXT.findall(text)) <= 1 + len(text) // 50

    if head.startswith(_WIDE_MARKS) or (head.strip(b"\0") and is_clean(head.decode("latin-1"))):
        return True
    wide = (head.decode(encoding, errors="replace") for encoding in _WIDE)
    return any(is_clean(text) and 4 * len(re.findall("[ -~]", text)) > len(text) for text in wide)
