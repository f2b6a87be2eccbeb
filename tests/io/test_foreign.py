import gzip
from zipfile import ZipFile

import numpy as np
import pytest
from logger_files import ramp_lines, save

import gapmend
from gapmend import InputError
from gapmend.io.formats.registry import format_of
from gapmend.jobs.planning import find_inputs

NUMBERS = np.sin(np.arange(500)).astype("f4").tobytes()
RINEX = b"     3.04           OBSERVATION DATA    M".ljust(60) + b"RINEX VERSION / TYPE\n"
FILES = {
    "tob1.dat": (b'"TOB1","weir","CR1000"\r\n' + NUMBERS, "Campbell.*CardConvert"),
    "a.hobo": (NUMBERS, "HOBOware"),
    "a.dxd": (NUMBERS, "Dewesoft"),
    "a.bin": (b"\x94\x13\x20\x03\0\0" + NUMBERS, "catman"),
    "imc.dat": (b"|CF,2,1,1;|CK,1,3,1,1;" + NUMBERS, "FAMOS"),
    "site0730.24o": (RINEX, "RINEX"),
    "site.rnx.gz": (gzip.compress(RINEX), "RINEX"),
    "a.sgy": (NUMBERS, "SEG-Y.*miniSEED"),
    "a.BHZ": (NUMBERS[:440] + b"DAM     " + b"-12345  " * 23 + NUMBERS, "SAC"),
    "pdf.csv": (b"%PDF-1.7\n", "PDF"),
    "a.png": (b"\x89PNG\r\n\x1a\n" + NUMBERS, "an image"),
    "a.doc": (b"\xd0\xcf\x11\xe0" + NUMBERS, "Word"),
    "a.xml": (b'<?xml version="1.0"?>\n<log><v>1</v></log>', "XML, but not"),
    "wide.xml": ("<log>\n<v>1</v></log>".encode("utf-16"), "XML, but not"),
    "page.xls": (b"<html><table><tr><td>1</td></tr></table></html>", "web page"),
    "a.json": (b'[\n {"time": 1, "level": 2}\n]', "JSON"),
    "a.nc.gz": (gzip.compress(b"CDF\x01" + NUMBERS), "gzipped NetCDF"),
    "floats.dat": (NUMBERS, "binary file of an unknown format"),
    "counts.dat": (np.arange(2000, dtype="i2").tobytes(), "binary file of an unknown format"),
    "whole.dat": (np.arange(2000.0).tobytes(), "binary file of an unknown format"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_format_that_is_not_read_is_named(tmp_path, name):
    content, message = FILES[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message) as refusal:
        gapmend.read(tmp_path / name)
    assert "--encoding" not in str(refusal.value)


@pytest.mark.parametrize(("name", "message"), [("a.zip", "Unpack it"), ("a.docx", "Word")])
def test_a_zip_is_no_workbook(tmp_path, name, message):
    with ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("site.csv", "time,level\n")
    with pytest.raises(InputError, match=message):
        gapmend.read(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be", "utf-32-le", "gb18030"])
@pytest.mark.parametrize("header", ["<DATE>,<A>,<B>", "[Time],Уровень,温度", "\x02time,a,b\0\0\0"])
def test_odd_text_is_still_text(tmp_path, encoding, header):
    path = save(tmp_path, [header, *ramp_lines()], "a.hobo", encoding=encoding)
    assert format_of(path) == "delimited text"


def test_a_folder_of_files_that_are_not_read_says_what_it_has(tmp_path):
    (tmp_path / "a.hobo").write_bytes(NUMBERS)
    with pytest.raises(InputError, match=r"It has \.hobo files"):
        find_inputs([str(tmp_path)])
