from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
import scipy.io
import xlsxwriter
from logger_files import RAMP, TIMES, assert_is_ramp, fill_file, ramp_lines, run, save
from python_calamine import CalamineWorkbook

import gapmend
from gapmend import InputError

GAPPY = RAMP.drop(TIMES[[5, 6]])
WAVE = np.arange(40.0)


def test_parquet_keeps_its_types_and_index(tmp_path):
    path = tmp_path / "site.parquet"
    whole = RAMP.astype({"temp": "float32"}).tz_localize("Europe/Zurich")
    whole.drop(whole.index[5]).to_parquet(path)
    pd.testing.assert_frame_equal(pd.read_parquet(fill_file(path)), whole, check_freq=False)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "csv"])
@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_the_output_name_chooses_the_format(tmp_path, source, suffix):
    path = tmp_path / f"site.{source}"
    getattr(GAPPY, f"to_{source}")(path)
    assert_is_ramp(gapmend.read(fill_file(path, "-o", tmp_path / f"out.{suffix}")))


def test_a_workbook_comes_back_with_its_other_sheets_and_coloured_estimates(tmp_path):
    path = tmp_path / "site.xlsx"
    with xlsxwriter.Workbook(
        path, {"default_date_format": "yyyy-mm-dd", "strings_to_formulas": False}
    ) as book:
        book.add_worksheet("About").write_row(0, 0, ["Serial", 1234])
        sheet, clock = book.add_worksheet("Log"), book.add_format({"num_format": "hh:mm"})
        sheet.write_row(0, 0, ["Left bank"])
        sheet.write_row(2, 0, ["Date", "Time", "level", "temp", "Remarks"])
        for row, (time, values) in enumerate(GAPPY.iterrows(), 3):
            sheet.write_row(row, 0, [time.date(), None, *values, "=1+1" if row == 3 else None])
            sheet.write(row, 1, time.time(), clock)
        sheet.write(4, 2, "n/a")
    filled = fill_file(path)
    assert_is_ramp(gapmend.read(filled))
    book = CalamineWorkbook.from_path(filled)
    assert book.sheet_names == ["About", "Log", "Legend", "Estimates", "Findings"]
    rows = book.get_sheet_by_name("Log", load_merged_cells=False).to_python()
    assert rows[3] == [TIMES[0].date(), TIMES[0].time(), 1230.5, -3.25, "=1+1"]
    with ZipFile(filled) as parts:
        cells, styles = parts.read("xl/worksheets/sheet2.xml"), parts.read("xl/styles.xml")
    assert b"<f>" not in cells
    assert b"FFE699" in styles
    assert b'<c r="C5" s=' in cells
    assert b'<c r="C4" s=' not in cells
    assert run("fill", path, "--method", "linear") == 0  # the same bytes again


def test_matlab_with_serial_dates_and_labels(tmp_path):
    pytest.importorskip("pymatreader")
    days = GAPPY.index.as_unit("s").astype(np.int64) / 86400 + 719529
    content = {
        "timestamps": days,
        "values": GAPPY.to_numpy(),
        "labels": np.array(["level", "temp"], object),
    }
    scipy.io.savemat(tmp_path / "site.mat", {"data": content})
    frame = gapmend.read(fill_file(tmp_path / "site.mat"))
    assert list(frame.columns) == ["level", "temp"]
    assert_is_ramp(frame)


def test_matlab_with_a_sampling_rate(tmp_path):
    pytest.importorskip("pymatreader")
    scipy.io.savemat(tmp_path / "a.mat", {"acc": np.stack([WAVE, -WAVE]), "fs": 200})
    frame = gapmend.read(tmp_path / "a.mat")
    assert frame.iloc[3].to_dict() == {"acc 1": 3, "acc 2": -3}
    assert frame.index[3] == 0.015


def test_hdf5_series_at_two_rates_must_be_chosen(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file["static/shape"] = np.ones((2, 9))
        for name, step in (("fast/force", 0.5), ("slow/heat", 60.0)):
            file[name] = WAVE
            file[name].attrs.update({"delta": step, "start": 1.0, "unit": "N"})
    with pytest.raises(InputError, match=r"several rates.*--dataset"):
        gapmend.read(tmp_path / "a.h5")
    frame = gapmend.read(tmp_path / "a.h5", dataset="fast")
    assert (frame.attrs["units"], frame.index[2], frame["force"].iloc[2]) == (
        {"force": "N"},
        2.0,
        2.0,
    )


def test_netcdf_with_a_second_dimension(tmp_path):
    xarray = pytest.importorskip("xarray")
    tilt = xarray.DataArray(
        GAPPY.to_numpy().T, {"depth": [2, 4], "time": GAPPY.index}, attrs={"units": "mm"}
    )
    xarray.Dataset({"tilt": tilt, "latitude": 46.5}).to_netcdf(tmp_path / "a.nc")
    frame = gapmend.read(fill_file(tmp_path / "a.nc"))
    assert frame.attrs["units"] == {"tilt 2": "mm", "tilt 4": "mm"}
    assert_is_ramp(frame)


def test_tdms_takes_its_time_from_the_waveform(tmp_path):
    nptdms = pytest.importorskip("nptdms")
    told = {
        "wf_start_time": np.datetime64("2024-03-13T10:00"),
        "wf_increment": 2e-5,
        "unit_string": "g",
    }
    with nptdms.TdmsWriter(tmp_path / "a.tdms") as file:
        file.write_segment([nptdms.ChannelObject("deck", "z", WAVE, told)])
    frame = gapmend.read(tmp_path / "a.tdms")
    assert (frame.index[3], frame["z"].iloc[3]) == (pd.Timestamp("2024-03-13 10:00:00.00006Z"), 3)


@pytest.mark.parametrize("x_columns", ["No", "One"])
def test_lvm(tmp_path, x_columns):
    head = [
        "LabVIEW Measurement\t",
        "Separator\tTab",
        "Decimal_Separator\t.",
        "Multi_Headings\tNo",
        f"X_Columns\t{x_columns}",
        "***End_of_Header***\t",
        "\t",
        "Channels\t2\t\t",
        "Samples\t9\t9\t",
        "Date\t2024/03/13\t2024/03/13\t",
        "Time\t10:00:00,5\t10:00:00,5\t",
        "Y_Unit_Label\tg\tN\t",
        "X0\t0\t0\t",
        "Delta_X\t0.25\t0.25\t",
        "***End_of_Header***\t\t\t",
        "X_Value\ta\tb\tComment",
    ]
    rows = [f"{n / 4 if x_columns == 'One' else ''}\t{n}\t{-n}" for n in range(9)]
    frame = gapmend.read(save(tmp_path, head + rows, "a.lvm"))
    assert frame.attrs["units"] == {"a": "g", "b": "N"}
    assert frame.loc["2024-03-13 10:00:01.000"].tolist() == [2, -2]
    assert len(list(tmp_path.iterdir())) == 1


def test_uff58(tmp_path):
    pyuff = pytest.importorskip("pyuff")
    history = pyuff.prepare_58(
        binary=0,
        func_type=1,
        rsp_node=1,
        rsp_dir=3,
        ref_node=0,
        ref_dir=0,
        id1="deck",
        data=WAVE,
        x=WAVE / 100,
        abscissa_spacing=1,
        abscissa_spec_data_type=17,
        ordinate_spec_data_type=12,
        orddenom_spec_data_type=0,
    )
    pyuff.UFF(str(tmp_path / "a.uff")).write_sets(history, "add")
    assert gapmend.read(tmp_path / "a.uff")["deck"].loc[0.07] == 7


def test_miniseed_with_an_absent_record(tmp_path):
    traces = pytest.importorskip("pymseed").MS3TraceList()
    for first in (0, 22):
        samples = list(range(first, first + 20))
        traces.add_data(
            "FDSN:XX_DAM__H_N_Z", samples, "i", 1.0, starttime_str=f"2024-03-13T10:00:{first:02}Z"
        )
    traces.to_file(str(tmp_path / "a.mseed"))
    assert list(gapmend.fill(tmp_path / "a.mseed", "linear").data["XX.DAM..HNZ"]) == list(range(42))


@pytest.mark.parametrize("suffix", ["parquet", "tdms", "uff", "mseed", "mat", "nc", "h5"])
def test_a_damaged_binary_file_is_an_input_error(tmp_path, suffix):
    with pytest.raises(InputError, match=f"a.{suffix}|pip install"):
        gapmend.read(save(tmp_path, ramp_lines(), f"a.{suffix}"))
