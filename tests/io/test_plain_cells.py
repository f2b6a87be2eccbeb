import uuid

import pandas as pd
import pyarrow as pa
import pytest

from gapmend.io.writing import write_csv


def lines_of(tmp_path, **columns):
    write_csv(tmp_path / "out.csv", pa.table(columns))
    return (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines()[1:]


@pytest.mark.parametrize(
    ("zone", "first", "second"),
    [
        ("UTC", "2024-10-27 00:30:00Z", "2024-10-27 01:30:00Z"),
        ("+01:00", "2024-10-27 01:30:00+0100", "2024-10-27 02:30:00+0100"),
        ("-03:30", "2024-10-26 21:00:00-0330", "2024-10-26 22:00:00-0330"),
        ("Europe/Zurich", "2024-10-27 02:30:00+0200", "2024-10-27 02:30:00+0100"),
    ],
)
def test_zoned_times_are_written_with_their_offsets_and_no_quotes(tmp_path, zone, first, second):
    start = pd.Timestamp("2024-10-27 00:30").value
    times = pa.array([start, None, start + 3600 * 10**9], pa.timestamp("ns", zone))
    lines = lines_of(tmp_path, time=times, note=['a "b"', "", None])
    assert lines == [f'{first},"a ""b"""', ',""', f"{second},"]


def test_bytes_and_identifiers_are_written_as_text(tmp_path):
    name = uuid.UUID(int=12345)
    lines = lines_of(
        tmp_path,
        raw=[b"\xff\x00", b"=pier"],
        uid=pa.array([name.bytes, None], pa.uuid()),
        kind=pa.array(["=1+1", "b"]).dictionary_encode(),
    )
    assert lines == [f'"\\xff00","{name}","\'=1+1"', '"\'=pier",,"b"']
