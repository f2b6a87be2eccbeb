import re

import pytest
from logger_files import RAMP, assert_is_ramp, fill_file, ramp_lines, save

import gapmend
from gapmend import InputError
from gapmend.jobs.planning import find_inputs

UNITS = {"LEVEL": "m", "TEMPERATURE": "°C"}
LOG = '<Log id="{n}"><Date>{time}</Time><ms>0</ms><ch1>{level}</ch1><ch2>{temp}</ch2></Log>'


def xle(first='<?xml version="1.0" ?>'):
    headers = [
        f"<Ch{n}_data_header><Identification>{name}</Identification><Unit>{unit}</Unit>"
        f'<Parameters><Offset Val="0.25" Unit="{unit}"/></Parameters></Ch{n}_data_header>'
        for n, (name, unit) in enumerate(UNITS.items(), 1)
    ]
    about = "<Instrument_info><Location>Weir, left & right</Location></Instrument_info>"
    logs = ramp_lines(LOG, "%Y/%m/%d</Date><Time>%H:%M:%S", absent=[5])
    return [first, "<Body_xle>", about, *headers, "<Data>", *logs, "</Data>", "</Body_xle>"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("decimal", [".", ","])
def test_it_comes_back_as_csv_with_its_units_and_settings(tmp_path, encoding, decimal):
    first, *rest = xle()
    lines = [first, *(line.replace(".", decimal) for line in rest)]
    path = save(tmp_path, lines, "well.xle", encoding=encoding)
    assert gapmend.read(path).attrs["units"] == UNITS
    filled = fill_file(path)
    assert filled.name == "well.filled.csv"
    assert_is_ramp(gapmend.read(filled))
    assert gapmend.read(filled).attrs["units"] == UNITS
    assert "Weir, left & right" in filled.read_text(encoding="utf-8")


def test_a_cut_file_gives_its_whole_readings_and_says_so(tmp_path):
    lines = xle()[:-2]
    frame = gapmend.read(save(tmp_path, [*lines[:-1], lines[-1][:-16]], "well.xle"))
    assert list(frame.iloc[-1]) == list(RAMP.iloc[-2])
    assert "cut short" in frame.attrs["warnings"][0]


def test_entities_are_never_expanded(tmp_path):
    path = save(tmp_path, xle('<!DOCTYPE Body_xle [<!ENTITY a "b">]>'), "well.xle")
    with pytest.raises(InputError, match="has a DOCTYPE"):
        gapmend.read(path)


def test_a_folder_s_xml_and_gnss_files_are_found(tmp_path):
    paths = [save(tmp_path, ["1,2"], f"a.{end}") for end in ("lev", "pos", "tenv3", "xle", "zip")]
    assert find_inputs([str(tmp_path)])[0] == paths[:-1]


@pytest.mark.parametrize("number", ["-1.5", "-1,5"])
def test_formulas_stay_text_and_negative_numbers_stay_numbers(tmp_path, number):
    lines = [line.replace("LEVEL", "=A1").replace(".", number[2]) for line in xle()[1:]]
    lines = [re.sub("<ch2>.*</ch2>", f"<ch2>{number}</ch2><x>-1+2</x>", line) for line in lines]
    filled = fill_file(save(tmp_path, lines, "well.xle"))
    assert gapmend.read(filled)["TEMPERATURE"].tolist() == [-1.5] * len(RAMP)
    text = filled.read_text("utf-8")
    assert ("'=A1" in text, text.splitlines()[-1][-5:]) == (True, "'-1+2")
