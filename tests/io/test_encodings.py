"""Names are read in the file's own encoding, and its bytes come back even if that is misjudged."""

import pytest
from logger_files import fill_file, ramp_lines, save

import gapmend
from gapmend.io.text.head import read_text

NAMES = [
    ("gb18030", "时间,累计位移(mm),库水位(m)"),
    ("gb18030", "日期,应变(µε),温度(℃)"),
    ("cp949", "시간,변위(mm),수위(m)"),
    ("cp932", "日時,傾斜計①,沈下量"),
    ("cp950", "時間,累計位移(mm),水位(m)"),
    ("cp1250", "Čas,Teplota (°C),Průsak"),
    ("cp1251", "Время,Осадка (мм),Температура"),
    ("cp1252", "time,level,temp (°C)"),
    ("cp1252", "time,crack_µm,temp"),
    ("cp1252", "time,air [°C],water [°C]"),
    ("cp1252", "time,strain µm/m,T °C"),
    ("cp1252", "Zeit,Höhe,Rißweite"),
    ("cp1252", "time,Temp ºC,level"),
    ("cp1252", "time,µS/cm ºF,W/m² Ø 50"),
    ("cp1250", "Timp,Tasare în oraş,Umiditate şi presiune °C"),
    ("utf-16-be", "time,位移,温度"),
    ("utf-32", "time,位移,温度"),
]


@pytest.mark.parametrize(("encoding", "header"), NAMES, ids=range(len(NAMES)))
def test_a_few_names_among_digits_are_read(tmp_path, encoding, header):
    path = save(tmp_path, [header, *ramp_lines()], encoding=encoding)
    assert list(gapmend.read(path).columns) == header.split(",")[1:]


@pytest.mark.parametrize("encoding", ["gb18030", "cp932", "utf-8"])
def test_dates_in_characters_under_an_english_header(tmp_path, encoding):
    rows = [f"2020年1月{day}日,{day}.5" for day in range(1, 30)]
    assert gapmend.read(save(tmp_path, ["date,a", *rows], encoding=encoding)).index[-1].day == 29


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (b"\xfb\xfc\x8b\xb4 \xee\xe0\x8b\xb4 \x87\x90\x81\xe0", ["--encoding", "cp932"]),
        (b"\xa2\xcc\xa4\x51", ["--encoding", "cp950"]),
        (b"\xc2\xb0C and \xb0F", ["--encoding", "utf-8"]),
        (b"\x81\x8d\x8f\xff\xfe\x90", []),
    ],
    ids=["two spellings", "Big5", "mixed", "no encoding"],
)
def test_bytes_come_back_that_the_codec_would_change(tmp_path, name, options):
    def content(absent):
        rows = [line.encode() + b"," + name for line in ramp_lines(absent=absent)]
        return b"\n".join([b"time,level " + name + b",temp,site", *rows, b""])

    (path := tmp_path / "site.csv").write_bytes(content((4,)))
    assert fill_file(path, *options).read_bytes() == content(())


def test_the_only_name_may_come_late_in_a_large_file(tmp_path):
    rows = [f"{n},{n % 7}.5,{'传感器更换后重新测量' * (n == 19_000)}" for n in range(20_000)]
    path = save(tmp_path, ["time,a,remark", *rows], encoding="gb18030")
    assert read_text(path, None).encoding == "gb18030"
