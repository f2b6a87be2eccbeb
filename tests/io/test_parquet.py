from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from logger_files import fill_file

import gapmend
from gapmend.io.own_outputs import is_own_output

TIMES = pd.date_range("2024-03-13", periods=30, freq="h")
KEPT = np.delete(np.arange(30), 10)


def saved(tmp_path, metadata=None, **columns):
    table = pa.table({"time": TIMES[KEPT], "a": KEPT * 1.5, **columns}, metadata=metadata)
    pq.write_table(table, path := tmp_path / "site.parquet")
    return path


def test_types_names_and_metadata_are_kept(tmp_path):
    columns = {
        "exact": pa.array(
            [Decimal(int(k)) + Decimal("1e-20") for k in KEPT], pa.decimal128(24, 20)
        ),
        " half ": (KEPT / 4).astype(np.float16),
        "raw": [b"\xff\x00"] * len(KEPT),
        "frame": [b"12"] * len(KEPT),
        "site": pa.array(["dam"] * len(KEPT)).dictionary_encode(),
    }
    path = saved(tmp_path, {"calibration": "2024-01"}, **columns)
    source, filled = pq.read_table(path), pq.read_table(fill_file(path))
    assert filled.take(KEPT).to_pylist() == source.to_pylist()
    assert filled.schema == source.schema
    assert filled["exact"][10].as_py() == pytest.approx(10)
    assert filled.schema.metadata == {b"calibration": b"2024-01", b"gapmend": b"Filled by gapmend"}


def test_an_output_with_much_metadata_is_still_known(tmp_path):
    filled = fill_file(saved(tmp_path, {"log": "x" * 100_000}))
    (tmp_path / "moved").mkdir()
    assert is_own_output(filled.rename(tmp_path / "moved" / "other.parquet"))


@pytest.mark.parametrize(
    "names", [[0, 1], pd.MultiIndex.from_tuples([("p", "x"), ("p", "y")])], ids=["int", "tuple"]
)
def test_pandas_reads_flag_columns_beside_names_that_are_not_text(tmp_path, names):
    pd.DataFrame(np.c_[KEPT, KEPT] * 1.5, TIMES[KEPT], names).to_parquet(tmp_path / "site.parquet")
    frame = pd.read_parquet(fill_file(tmp_path / "site.parquet", "--flag-columns"))
    assert frame.iloc[10].tolist() == [15, "filled", 15, "filled"]


def test_an_index_of_months_is_the_time(tmp_path):
    whole = pd.DataFrame(
        {"a": np.zeros(30) + 1.5}, pd.period_range("2000-01", periods=30, freq="M")
    )
    whole["a"] += np.arange(30)
    whole.iloc[KEPT].to_parquet(tmp_path / "site.parquet")
    filled = pd.read_parquet(fill_file(tmp_path / "site.parquet"))
    pd.testing.assert_frame_equal(filled, whole, atol=0.1)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_bytes_do_not_stop_other_formats(tmp_path, suffix):
    path = saved(tmp_path, raw=[b"\xff\x00"] * len(KEPT))
    frame = gapmend.read(fill_file(path, "-o", tmp_path / f"out.{suffix}"))
    assert list(frame) == ["a"]
    assert frame["a"].tolist() == (np.arange(30) * 1.5).tolist()


@pytest.mark.parametrize("kind", [pa.binary(), pa.binary(16), pa.uuid()], ids=str)
def test_sensors_may_be_named_by_bytes(tmp_path, kind):
    names = [b"\xff" * 16, rb"\x-pier-1-sensor"]
    columns = {"time": TIMES[KEPT].repeat(2), "value": np.c_[KEPT * 1.5, KEPT + 0.25].ravel()}
    table = pa.table(columns | {"sensor": pa.array(names * len(KEPT), kind)})
    pq.write_table(table, path := tmp_path / "site.parquet")
    filled = pq.read_table(fill_file(path))
    assert filled["sensor"].combine_chunks() == pa.array(names * 30, kind)
    assert filled["value"].to_pylist()[20:22] == [15, 10.25]
