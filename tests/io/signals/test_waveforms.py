import numpy as np
import pandas as pd
import pytest
from logger_files import run

import gapmend
from gapmend import InputError

RAMP = np.arange(40.0)
START = pd.Timestamp("2024-03-13 10:00Z")


@pytest.fixture
def uff(tmp_path):
    pyuff = pytest.importorskip("pyuff")
    usual = {"binary": 0, "func_type": 1, "rsp_node": 1, "rsp_dir": 3, "ref_node": 0, "ref_dir": 0}
    usual |= {"id1": "deck", "data": RAMP, "x": RAMP / 100, "abscissa_spacing": 1}
    usual |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}

    def save(*sets):
        whole = [pyuff.prepare_58(**usual, orddenom_spec_data_type=0) | each for each in sets]
        pyuff.UFF(str(tmp_path / "a.uff")).write_sets(whole, "add")
        return tmp_path / "a.uff"

    return save


@pytest.fixture
def seed(tmp_path):
    pymseed = pytest.importorskip("pymseed")

    def save(*pieces, name="a.mseed", version=2):
        for later, samples in pieces:
            traces, start = pymseed.MS3TraceList(), START + pd.Timedelta(seconds=later)
            counts = list(map(int, samples))
            traces.add_data("FDSN:XX_DAM__H_N_Z", counts, "i", 1.0, starttime=start.value)
            traces.to_file(str(tmp_path / name), max_record_length=256, format_version=version)
        return tmp_path / name

    return save


def seconds(frame):
    return list((frame.index - START).total_seconds())


def test_uff_uneven_sets_are_used_and_spectra_are_named(uff):
    kept = np.delete(RAMP, [9, 10])
    uneven = {"id1": "pier", "abscissa_spacing": 0, "x": kept / 100, "data": kept}
    result = gapmend.fill(uff({}, uneven, {"id1": "psd", "func_type": 9}), "linear")
    np.testing.assert_allclose(result.data, np.c_[RAMP, RAMP])
    assert "set 3 psd" in result.warnings[0]


def test_uff_times_in_milliseconds(uff):
    frame = gapmend.read(uff({"x": 500 + RAMP * 250, "abscissa_axis_units_lab": "ms"}))
    assert list(frame.index) == list(0.5 + RAMP / 4)


def test_uff_names_tell_sets_apart(uff):
    sets = ({"rsp_node": node, "ordinate_axis_lab": "Acceleration"} for node in (11, 12, 13, 13))
    assert list(gapmend.read(uff(*sets))) == ["11:3", "12:3", "set 3", "set 4"]


def test_uff_a_later_set_continues_its_channel(uff):
    path = uff({}, {"x": (RAMP + 42) / 100, "data": RAMP + 42})
    np.testing.assert_allclose(gapmend.fill(path, "linear").data["deck"], np.arange(82))


def test_uff_a_cut_set_gives_its_whole_lines(uff):
    path = uff({}, {"id1": "pier"})
    path.write_bytes(path.read_bytes()[:-130])
    frame = gapmend.read(path)
    assert list(frame["pier"].dropna()) == list(RAMP[:32])
    assert "cut short" in frame.attrs["warnings"][0]


def test_a_restart_between_the_steps_keeps_its_times(seed):
    assert seconds(gapmend.read(seed((0, RAMP), (50.4, RAMP)))) == pytest.approx(
        [*RAMP, *(50.4 + RAMP)]
    )


def test_a_clock_that_steps_back_sets_the_doubled_sample_aside(seed):
    frame = gapmend.read(seed((0, RAMP), (39, RAMP + 100)))
    assert list(frame.iloc[:, 0]) == [*RAMP, *(RAMP[1:] + 100)]
    assert [row["cells"] for row in frame.attrs["set_aside"]] == ["100"]


def test_two_recordings_at_the_same_time_are_refused(seed):
    with pytest.raises(InputError, match="two recordings"):
        gapmend.read(seed((0, RAMP), (5, RAMP + 100)))


@pytest.mark.parametrize("version", [2, 3])
def test_a_cut_last_record_is_reported(seed, version):
    path = seed((0, RAMP), (40, RAMP), version=version)
    assert gapmend.read(path).attrs["warnings"] == []
    path.write_bytes(path.read_bytes()[:-20])
    frame = gapmend.read(path)
    assert len(frame) == 40
    assert "cut short" in frame.attrs["warnings"][0]


@pytest.mark.parametrize("version", [2, 3])
def test_miniseed_is_known_by_its_content(seed, version):
    assert seconds(gapmend.read(seed((0, RAMP), name="DAM.HNZ", version=version))) == list(RAMP)


def test_an_archive_s_days_are_found_and_keep_their_names(seed, tmp_path):
    seed((0, RAMP), name="XX.DAM..HNZ.D.2024.073")
    assert run("fill", tmp_path, "--method", "linear") == 0
    assert (tmp_path / "XX.DAM..HNZ.D.2024.073.filled.parquet").exists()
