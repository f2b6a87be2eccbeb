import numpy as np
import pandas as pd
import pytest
import scipy.io
from logger_files import fill_file

import gapmend
from gapmend import InputError

RAMP = np.arange(60.0)
HOURS = pd.date_range("2024-03-13", periods=60, freq="h")
HOLE = (RAMP > 9) & (RAMP < 13)


@pytest.fixture
def matlab(tmp_path):
    pytest.importorskip("pymatreader")

    def read(content, **options):
        scipy.io.savemat(tmp_path / "a.mat", content)
        return gapmend.read(tmp_path / "a.mat", **options)

    return read


@pytest.fixture
def netcdf(tmp_path):
    """An open file with a time and one channel."""
    with pytest.importorskip("netCDF4").Dataset(tmp_path / "a.nc", "w") as file:
        file.set_auto_maskandscale(False)
        file.createDimension("time", 60)
        add(file, "time", RAMP, units="hours since 2024-03-13")
        add(file, "tilt", RAMP)
        yield file


def add(file, name, values, along=("time",), **told):
    variable = file.createVariable(name, values.dtype, along, fill_value=told.pop("fill", None))
    variable[:] = values
    variable.setncatts(told)
    return variable


def read(file, **options):
    file.sync()
    return gapmend.read(file.filepath(), **options)


@pytest.fixture
def hdf5(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        yield file


def read_hdf5(file, **options):
    name = file.filename
    file.close()
    return gapmend.read(name, **options)


@pytest.mark.parametrize("name", ["T", "t1", "t_air"])
@pytest.mark.parametrize("time", [{"t": RAMP * 60}, {"dt": 60}], ids=["array", "step"])
def test_a_rising_temperature_called_t_is_a_channel(matlab, time, name):
    frame = matlab({name: 5 + np.sqrt(RAMP), **time, "strain": -RAMP})
    assert list(frame) == [name, "strain"]
    assert list(frame.index) == list(RAMP * 60)


def test_t_alone_is_the_time_only_if_it_counts_from_zero(matlab):
    assert list(matlab({"T": RAMP / 2, "y": RAMP}).index) == list(RAMP / 2)
    assert set(matlab({"T": 20 + RAMP / 2, "y": RAMP}, rate=1)) == {"T", "y"}


def test_arrays_that_fit_no_time_are_named(matlab):
    frame = matlab({"fs": 10, "acc": RAMP, "psd": RAMP[:17], "h": RAMP * 1j, "site": "pier 4"})
    assert list(frame) == ["acc"]
    assert set(frame.attrs["reading"]["left_out"]) == {"fs", "psd", "h", "site"}
    assert "psd (its 17 values" in frame.attrs["warnings"][0]


def test_a_reading_beyond_the_last_time_is_set_aside(matlab):
    frame = matlab({"time": RAMP[:-1], "a": RAMP})
    assert (len(frame), frame.attrs["set_aside"][0]["cells"]) == (59, ",59.0")


def test_each_series_goes_with_the_time_that_is_named_after_it(matlab):
    content = {"t_acc": RAMP, "t_tilt": RAMP + 1000, "acc": RAMP, "tilt": RAMP}
    with pytest.raises(InputError, match="different times"):
        matlab(content)
    assert matlab(content, dataset="tilt").index[0] == 1000


def test_two_times_that_differ_are_a_question(matlab):
    content = {"t1": RAMP, "t2": RAMP + 1000, "x": RAMP}
    with pytest.raises(InputError, match="t1, t2, which differ"):
        matlab(content)
    assert matlab(content, time="t2", dataset="x").index[0] == 1000


def test_each_column_of_a_matrix_has_its_own_unit(matlab):
    words = {"labels": np.array(["a", "b"], object), "units": np.array(["mm", "kN"], object)}
    frame = matlab({"t": RAMP, "values": np.c_[RAMP, RAMP], **words})
    assert frame.attrs["units"] == {"a": "mm", "b": "kN"}


def test_cells_and_arrays_of_structures(matlab):
    cell = np.empty(2, object)
    cell[:] = RAMP, -RAMP
    gauges = np.array([(RAMP * 2, "mm"), (RAMP * 3, "kN")], [("y", object), ("unit", object)])
    frame = matlab({"t": RAMP, "c": cell, "s": gauges})
    assert frame.iloc[1].to_dict() == {"c 1": 1, "c 2": -1, "s/1/y": 2, "s/2/y": 3}
    assert frame.attrs["units"] == {"s/1/y": "mm", "s/2/y": "kN"}


def test_a_matlab_object_is_named_as_such(matlab):
    with pytest.raises(InputError, match=r"when \(a MATLAB object.*datenum"):
        matlab({"when": np.uint32([0xDD000000, 2, 1, 1, 1, 1]), "a": RAMP})


def test_matlab_7_3_columns_are_in_the_order_of_their_names(tmp_path):
    pytest.importorskip("pymatreader")
    with pytest.importorskip("h5py").File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        for name in "tfedcba":
            file[name] = RAMP[None]
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert list(gapmend.read(tmp_path / "a.mat")) == list("abcdef")


@pytest.mark.parametrize(
    ("kind", "mark", "told"),
    [
        ("f4", 9.969209968386869e36, {}),
        ("i2", -32767, {}),
        ("f4", -99.9, {"missing_value": -99.9}),
        ("f4", 99, {"valid_range": np.float32([0, 70])}),
        ("i2", -5, {"valid_min": np.int16(0)}),
        ("i2", 7, {"fill": 7, "valid_max": np.int16(200)}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*cannot be safely cast")
def test_netcdf_marks_for_no_reading(netcdf, kind, mark, told):
    add(netcdf, "level", np.where(HOLE, mark, RAMP + 10).astype(kind), **told)
    np.testing.assert_array_equal(read(netcdf)["level"], np.where(HOLE, np.nan, RAMP + 10))


def test_packed_numbers_are_judged_as_stored_and_then_scaled(netcdf):
    told = {"scale_factor": np.float32(0.01), "add_offset": 400.0, "valid_max": np.int16(58)}
    add(netcdf, "level", RAMP.astype("i2"), **told)
    add(netcdf, "byte", (RAMP + 150).astype("u1").view("i1"), _Unsigned="true")
    frame = read(netcdf)
    np.testing.assert_array_equal(frame["level"], [*(RAMP[:-1] * 0.01 + 400), np.nan])
    assert list(frame["byte"]) == list(RAMP + 150)


@pytest.mark.parametrize(
    ("units", "zone", "second"),
    [
        ("hours since 2024-03-13", None, "2024-03-13 01:00"),
        ("hours since 2024-03-13", "+08:00", "2024-03-13 09:00+08:00"),
        ("minutes since 2024-03-13T00:00:00Z", None, "2024-03-13 00:01Z"),
        ("seconds since 2024-3-13 15:15:42.5 -6:00", None, "2024-03-13 21:15:43.5Z"),
        ("days since 2024-03-13 00:00 +0530", None, "2024-03-13 18:30Z"),
        ("months since 2024-01-01", None, "2024-02-01"),
    ],
)
def test_cf_times(netcdf, units, zone, second):
    netcdf["time"].units = units
    assert read(netcdf, timezone=zone).index[1].isoformat() == pd.Timestamp(second).isoformat()


def test_cf_days_from_year_one_follow_the_calendar(netcdf):
    netcdf["time"][:] = 738_959 + RAMP / 24  # two more than by today's calendar
    netcdf["time"].units = "days since 0001-01-01 00:00:00"
    assert list(read(netcdf).index) == list(HOURS)


def test_a_calendar_of_thirty_day_months_is_named(netcdf):
    netcdf["time"].calendar = "360_day"
    with pytest.raises(InputError, match="360_day calendar"):
        read(netcdf)


def test_groups_are_read_and_other_dimensions_are_not_taken_for_the_time(netcdf):
    netcdf.createDimension("depth", 60)
    add(netcdf, "profile", RAMP, ("depth",))
    add(netcdf.createGroup("pier"), "T", -RAMP)
    frame = read(netcdf)
    assert list(frame) == ["tilt", "T"]
    assert (list(frame.attrs["reading"]["left_out"]), frame.attrs["warnings"]) == (["profile"], [])


def test_flag_variables_are_carried_and_never_filled(netcdf, tmp_path):
    add(
        netcdf, "state", np.where(HOLE, -1, RAMP).astype("i1"), fill=-1, flag_values=np.int8([1, 4])
    )
    assert list(read(netcdf)) == ["tilt"]
    assert list(pd.read_parquet(fill_file(tmp_path / "a.nc"))["state"].isna()) == list(HOLE)


def test_stations_in_one_list_of_readings_stay_apart(netcdf):
    netcdf.createDimension("station", 2)
    netcdf.createDimension("letters", 2)
    add(netcdf, "name", np.array([list("P1"), list("P2")], "S1"), ("station", "letters"))
    add(netcdf, "row_size", np.int32([30, 30]), ("station",), sample_dimension="time")
    netcdf["time"][:] = RAMP % 30
    assert read(netcdf).iloc[1].to_dict() == {"P1": 1, "P2": 31}


@pytest.mark.parametrize("length", [60, None], ids=["fixed", "unlimited"])
def test_a_cut_classic_file_is_not_read_as_zeros(tmp_path, length):
    path = tmp_path / "a.nc"
    with pytest.importorskip("netCDF4").Dataset(path, "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("time", length)
        add(file, "time", RAMP)
        add(file, "tilt", RAMP.astype("i2"))
    assert list(gapmend.read(path)["tilt"]) == list(RAMP)
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="fewer values than its header"):
        gapmend.read(path)


def test_hdf5_obeys_the_same_attributes_and_its_own_fill_value(hdf5):
    hdf5["time"] = RAMP
    hdf5["time"].attrs["units"] = "hours since 2024-03-13"
    level = hdf5.create_dataset("level", data=np.where(HOLE, -7, RAMP).astype(">i2"), fillvalue=-7)
    level.attrs.update(scale_factor=0.5, add_offset=400.0)
    frame = read_hdf5(hdf5)
    assert list(frame.index) == list(HOURS)
    np.testing.assert_array_equal(frame["level"], np.where(HOLE, np.nan, 400 + RAMP / 2))


def test_hdf5_records_with_times_as_text(hdf5):
    hdf5["log"] = np.rec.fromarrays([np.array(HOURS.astype(str), "S19"), RAMP], names="stamp,a")
    assert list(read_hdf5(hdf5)["a"].items()) == list(zip(HOURS, RAMP, strict=True))


def test_hdf5_step_unit_and_start_from_a_group(hdf5):
    hdf5["run/a"], hdf5["run/dt"] = RAMP, 60
    hdf5["run"].attrs.update(time_unit="min", start_time="2024-03-13T01:00:00+01:00")
    assert list(read_hdf5(hdf5).index) == list(HOURS.tz_localize("UTC"))


def test_hdf5_links_and_unclear_scales_are_named(hdf5):
    hdf5["time"], hdf5["a"] = RAMP, RAMP.astype(int)
    hdf5["a"].attrs["gain"] = 2.5
    hdf5["b"] = pytest.importorskip("h5py").ExternalLink("other.h5", "b")
    scale, link = read_hdf5(hdf5).attrs["warnings"]
    assert "a has a scale" in scale
    assert "b (a link to the file other.h5)" in link
